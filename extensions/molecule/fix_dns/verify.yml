---
- name: Verify
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Ask for the name
      ansible.builtin.command: dig +short @192.0.2.2 registry.example.test
      register: seen
      changed_when: false
      failed_when: seen.stdout != '198.51.100.9'

    - name: Ask for the address
      ansible.builtin.command: dig +short @192.0.2.2 -x 198.51.100.9
      register: seen
      changed_when: false
      failed_when: seen.stdout != 'registry.example.test.'
