---
- name: Publish master.ign, and make the rootfs readable
  hosts: boot_servers
  gather_facts: false
  vars_files:
    - "{{ lookup('env', 'LAB_SITE') }}/variables.json"
  roles:
    - role: groundcrew.openshift.fix_boot
      vars:
        fix_boot_ignition:
          - src: "{{ preflight_install_config }}/master.ign"
            path: /var/www/html/master.ign
            url: http://192.0.2.2:8080/master.ign
        fix_boot_readable:
          - path: /var/www/html/rootfs.img
            url: http://192.0.2.2:8080/rootfs.img
