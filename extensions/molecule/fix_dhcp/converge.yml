---
- name: Reserve a worker's address, and set the lease time to one day
  hosts: helper
  gather_facts: false
  roles:
    - role: groundcrew.openshift.fix_dhcp
      vars:
        fix_dhcp_reservations:
          - {name: worker-9, mac: "52:54:00:00:00:29", address: 192.0.2.29}
        fix_dhcp_scopes:
          - {network: 192.0.2.0/24, lease_seconds: 86400}
