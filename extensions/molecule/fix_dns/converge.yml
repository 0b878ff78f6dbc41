---
- name: Add A and PTR records for the registry
  hosts: helper
  gather_facts: false
  roles:
    - role: groundcrew.openshift.fix_dns
      vars:
        fix_dns_records:
          - {name: registry.example.test, type: A, values: [198.51.100.9]}
          - {name: 198.51.100.9, type: PTR, values: [registry.example.test]}
