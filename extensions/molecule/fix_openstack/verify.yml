---
- name: Verify
  hosts: ovn_central
  gather_facts: false
  tasks:
    - name: See what OVN hands out by DHCP
      ansible.builtin.command: ovn-nbctl --bare --columns=options list DHCP_Options
      register: seen
      changed_when: false
      failed_when: "'dns_server={198.51.100.53}' not in seen.stdout"
