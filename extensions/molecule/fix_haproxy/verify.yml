---
- name: Verify
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Connect to port 22623
      ansible.builtin.command: bash -c "true < /dev/tcp/192.0.2.2/22623"
      register: seen
      changed_when: false
      failed_when: seen.rc != 0

    - name: Connect to port 6443
      ansible.builtin.command: bash -c "true < /dev/tcp/192.0.2.2/6443"
      register: seen
      changed_when: false
      failed_when: seen.rc != 0
