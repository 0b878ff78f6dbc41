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

    - name: Ask for api-int
      ansible.builtin.command: dig +short @192.0.2.2 api-int.lab.example.test
      register: seen
      changed_when: false
      failed_when: seen.stdout != '192.0.2.2'

    - name: Ask for an offer
      ansible.builtin.command: /usr/bin/python3 {{ playbook_dir }}/../../../tests/lab/dhcp_client.py 52:54:00:00:00:11
      register: seen
      changed_when: false
      failed_when: (seen.stdout | from_json).address != '192.0.2.11' or (seen.stdout | from_json).lease != 86400
