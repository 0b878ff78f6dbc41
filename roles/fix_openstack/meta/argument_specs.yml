---
argument_specs:
  main:
    short_description: Repair subnets, security groups and ports in Neutron
    description: >-
      The controller calls the Neutron API, which needs only the member role, and reads each change back to verify it.
      Registers the result in
      fix_openstack_result.outcome.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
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
    options:
      fix_openstack_cloud:
        type: str
        description: >-
          The cloud in clouds.yaml, on the play's host or the controller. By default, the C(OS_*) environment
          variables are used.
      fix_openstack_subnets:
        type: list
        elements: dict
        description: >-
          Subnets to update, each with C(subnet) (its name or ID) and C(resolvers) (the DNS servers for its DHCP
          clients).
      fix_openstack_rules:
        type: list
        elements: dict
        description: >-
          Ingress rules to add. Each has C(group) (the security group's name or ID), C(protocol), C(source) (a
          network), and optionally first_port and last_port.
      fix_openstack_unnamed_ports:
        type: list
        elements: str
        description: The names or IDs of ports whose dns_name should be empty.
      fix_openstack_strict:
        type: bool
        default: true
        description: Fail if an entry cannot be applied. If false, only report the problem in fix_openstack_result.
