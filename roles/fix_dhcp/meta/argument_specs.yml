---
argument_specs:
  main:
    short_description: Repair the DHCP server's files in place
    description: >-
      Edits the configuration in place, reloads the daemon once and verifies the result. Rolls back if verification
      fails. Registers the result in
      fix_dhcp_result.outcome.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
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
    options:
      fix_dhcp_scopes:
        type: list
        elements: dict
        description: As O(groundcrew.openshift.dhcp_config#module:scopes).
      fix_dhcp_reservations:
        type: list
        elements: dict
        description: As O(groundcrew.openshift.dhcp_config#module:reservations).
      fix_dhcp_excluded:
        type: list
        elements: str
        description: As O(groundcrew.openshift.dhcp_config#module:excluded).
      fix_dhcp_dhcpd_config:
        type: list
        elements: str
        description: As O(groundcrew.openshift.dhcp_config#module:dhcpd).
      fix_dhcp_kea_config:
        type: list
        elements: str
        description: As O(groundcrew.openshift.dhcp_config#module:kea).
      fix_dhcp_dnsmasq_config:
        type: list
        elements: str
        description: As O(groundcrew.openshift.dhcp_config#module:dnsmasq).
      fix_dhcp_service:
        type: str
        description: >-
          The name of the service to reload. By default, it is detected.
      fix_dhcp_reload_command:
        type: raw
        description: >-
          A command that reloads the daemon, as a string or a list of arguments. It is used instead of the service.
      fix_dhcp_strict:
        type: bool
        default: true
        description: >-
          Fail without changing anything if an entry cannot be applied, and fail after a rollback. If false, apply the
          other entries and report the problems in fix_dhcp_result.
