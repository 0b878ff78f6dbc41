---
argument_specs:
  main:
    short_description: Repair HAProxy's files in place
    description: >-
      Edits the configuration in place, reloads the daemon once and verifies the result. Rolls back if verification
      fails. Registers the result in
      fix_haproxy_result.outcome.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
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
    options:
      fix_haproxy_services:
        type: list
        elements: dict
        description: As O(groundcrew.openshift.haproxy_config#module:services).
      fix_haproxy_config:
        type: list
        elements: str
        description: As O(groundcrew.openshift.haproxy_config#module:config).
      fix_haproxy_validate_command:
        type: str
        description: As O(groundcrew.openshift.haproxy_config#module:validate).
      fix_haproxy_service:
        type: str
        description: >-
          The name of the service to reload. By default, it is detected.
      fix_haproxy_reload_command:
        type: raw
        description: >-
          A command that reloads the daemon, as a string or a list of arguments. It is used instead of the service.
      fix_haproxy_strict:
        type: bool
        default: true
        description: >-
          Fail without changing anything if an entry cannot be applied, and fail after a rollback. If false, apply the
          other entries and report the problems in fix_haproxy_result.
