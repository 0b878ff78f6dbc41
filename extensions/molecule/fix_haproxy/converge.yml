---
- name: Add a listener and a pool for port 22623
  hosts: helper
  gather_facts: false
  roles:
    - role: groundcrew.openshift.fix_haproxy
      vars:
        fix_haproxy_services:
          - port: 22623
            members:
              - {name: master-0, address: 192.0.2.11}
