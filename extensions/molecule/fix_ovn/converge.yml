---
- name: Add an OVN DNS record for api-int
  hosts: ovn_central
  gather_facts: false
  roles:
    - role: groundcrew.openshift.fix_ovn
      vars:
        fix_ovn_switch: nodes
        fix_ovn_records:
          - name: api-int.lab.example.test
            addresses: [198.51.100.5]
