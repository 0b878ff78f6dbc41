---
- name: Verify for good
  hosts: helper
  gather_facts: false
  tasks:
    - name: Reload, which keeps only what is permanent
      ansible.builtin.command: firewall-cmd --reload
      register: seen
      changed_when: false
      failed_when: seen.rc != 0

    - name: See that 22623 is not open to all
      ansible.builtin.command: firewall-cmd --query-port=22623/tcp
      register: seen
      changed_when: false
      failed_when: seen.stdout != 'no'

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
