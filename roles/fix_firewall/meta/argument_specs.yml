---
argument_specs:
  main:
    short_description: Open ports in firewalld and SELinux
    description: >-
      Applies the changes and verifies the result. Rolls back if verification fails. Registers the result in
      fix_firewall_result.outcome.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
      - name: Open port 6443 to all clients, and port 22623 to the nodes
        hosts: helper
        gather_facts: false
        roles:
          - role: groundcrew.openshift.fix_firewall
            vars:
              fix_firewall_ports:
                - port: 6443
                - {port: 22623, sources: [192.0.2.0/24]}
    options:
      fix_firewall_ports:
        type: list
        elements: dict
        description: As O(groundcrew.openshift.firewall_config#module:ports).
      fix_firewall_selinux:
        type: bool
        default: false
        description: As O(groundcrew.openshift.firewall_config#module:selinux).
      fix_firewall_strict:
        type: bool
        default: true
        description: >-
          Fail without changing anything if an entry cannot be applied, and fail after a rollback. If false, apply the
          other entries and report the problems in fix_firewall_result.
