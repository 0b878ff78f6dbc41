---
- name: Verify
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Ask for an offer
      ansible.builtin.command: /usr/bin/python3 {{ playbook_dir }}/../../../tests/lab/dhcp_client.py 52:54:00:00:00:29
      register: seen
      changed_when: false
      failed_when: (seen.stdout | from_json).address != '192.0.2.29' or (seen.stdout | from_json).lease != 86400
