---
- name: Open port 6443 to all clients, and port 22623 to the nodes
  hosts: helper
  gather_facts: false
  roles:
    - role: groundcrew.openshift.fix_firewall
      vars:
        fix_firewall_ports:
          - port: 6443
          - {port: 22623, sources: [192.0.2.0/24]}
