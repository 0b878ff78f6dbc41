---
- name: Verify
  hosts: helper
  gather_facts: false
  tasks:
    - name: Read the file
      ansible.builtin.slurp:
        src: /var/home/root/lab/install-config.yaml
      register: seen
      failed_when: >-
        (seen.content | b64decode | from_yaml).networking
        != {'networkType': 'OVNKubernetes', 'machineNetwork': [{'cidr': '192.0.2.0/24'}]}
