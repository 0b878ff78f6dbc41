---
argument_specs:
  main:
    short_description: Repair the DNS server's files in place
    description: >-
      Edits the configuration in place, reloads the daemon once and verifies the result. Rolls back if verification
      fails. Registers the result in
      fix_dns_result.outcome.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
      - name: Add A and PTR records for the registry
        hosts: helper
        gather_facts: false
        roles:
          - role: groundcrew.openshift.fix_dns
            vars:
              fix_dns_records:
                - {name: registry.example.test, type: A, values: [198.51.100.9]}
                - {name: 198.51.100.9, type: PTR, values: [registry.example.test]}
    options:
      fix_dns_records:
        type: list
        elements: dict
        description: As O(groundcrew.openshift.dns_config#module:records).
      fix_dns_forwarders:
        type: list
        elements: dict
        description: As O(groundcrew.openshift.dns_config#module:forwarders).
      fix_dns_clients:
        type: list
        elements: str
        description: As O(groundcrew.openshift.dns_config#module:clients).
      fix_dns_named_config:
        type: list
        elements: str
        description: As O(groundcrew.openshift.dns_config#module:named).
      fix_dns_dnsmasq_config:
        type: list
        elements: str
        description: As O(groundcrew.openshift.dns_config#module:dnsmasq).
      fix_dns_update:
        type: raw
        description: >-
          Send the records as dynamic updates from the controller, instead of editing files. A dictionary with the
          options C(server), C(key_name), C(key_secret), C(key_algorithm), C(principal), C(keytab), C(password) and
          C(ttl) of M(groundcrew.openshift.dns_update).
      fix_dns_service:
        type: str
        description: >-
          The name of the service to reload. By default, it is detected.
      fix_dns_reload_command:
        type: raw
        description: >-
          A command that reloads the daemon, as a string or a list of arguments. It is used instead of the service.
      fix_dns_strict:
        type: bool
        default: true
        description: >-
          Fail without changing anything if an entry cannot be applied, and fail after a rollback. If false, apply the
          other entries and report the problems in fix_dns_result.
