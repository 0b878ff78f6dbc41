---
- name: Replace deprecated settings in install-config
  hosts: helper
  gather_facts: false
  roles:
    - role: groundcrew.openshift.fix_install_config
      vars:
        fix_install_config_path: /var/home/root/lab
        fix_install_config_network_type: OVNKubernetes
        fix_install_config_rewrite: [networking.machineCIDR]
