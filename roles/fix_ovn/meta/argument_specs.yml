---
argument_specs:
  main:
    short_description: Repair OVN's internal DNS records
    description: >-
      Runs on a host where ovn-nbctl and ovn-sbctl work. Writes the records to the northbound database and waits until
      they appear in the southbound database. Rolls back if they do not appear. Registers the result in
      fix_ovn_result.outcome.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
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
    options:
      fix_ovn_switch:
        type: str
        description: The logical switch's name or ID, or the name or ID of its network in Neutron.
      fix_ovn_records:
        type: list
        elements: dict
        description: >-
          Records to set, each with C(name) and C(addresses). An empty list of addresses removes the record, if this
          role added it.
      fix_ovn_attach:
        type: list
        elements: str
        description: The IDs of DNS rows that are not attached to any switch, to attach to this switch.
      fix_ovn_command_prefix:
        type: raw
        description: >-
          A command prefix for ovn-nbctl and ovn-sbctl, such as C(podman exec ovn_northd), as a string or a list of
          arguments. It is not run through a shell.
      fix_ovn_northbound:
        type: str
        description: The northbound database's address, such as tcp:192.0.2.20:6641. By default, that of ovn-nbctl.
      fix_ovn_southbound:
        type: str
        description: The southbound database's address.
      fix_ovn_strict:
        type: bool
        default: true
        description: Fail if the records cannot be set. If false, only report the problem in fix_ovn_result.
