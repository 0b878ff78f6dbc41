---
- name: Verify
  hosts: guest
  gather_facts: false
  tasks:
    - name: Ask from an OVN port
      ansible.builtin.command: dig +short +noedns @198.51.100.53 api-int.lab.example.test
      register: seen
      changed_when: false
      failed_when: seen.stdout != "198.51.100.5"
