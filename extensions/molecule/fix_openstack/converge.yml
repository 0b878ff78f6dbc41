---
- name: Set the DNS resolver of the nodes' subnet
  hosts: localhost
  gather_facts: false
  roles:
    - role: groundcrew.openshift.fix_openstack
      vars:
        fix_openstack_cloud: mine
        fix_openstack_subnets:
          - subnet: nodes
            resolvers: [198.51.100.53]
