---
argument_specs:
  main:
    short_description: Check the site, repair the faults, and check again
    description: >-
      Accepts every variable of the role preflight, and stores the report, including the changes, in preflight_report.
      Only inventory hosts are modified. With --check --diff it shows the edits without applying them.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
      - name: Check the site, repair it, and check again
        hosts: localhost
        gather_facts: false
        roles:
          - groundcrew.openshift.remediate
    options:
      preflight_fix:
        type: list
        elements: str
        description: >-
          Check IDs or areas to repair in addition to the defaults. By default, failures are repaired, and so are the
          warnings of C(dhcp.lease_time) and C(ovn.dns_records).
      preflight_start_services:
        type: raw
        description: >-
          Boolean. If true, stopped daemons are started and enabled, and newly installed ones are configured with a
          subnet, an interface and client access. Defaults to false.
      preflight_dns_update:
        type: raw
        description: >-
          Dynamic update settings for zones that no inventory host serves. A mapping with C(server) and credentials:
          C(key_name) and C(key_secret) for TSIG, or C(principal) and either C(keytab) or C(password) for GSS-TSIG.
          C(key_algorithm) and C(ttl) are optional. See M(groundcrew.openshift.dns_update).
      preflight_haproxy_service:
        type: str
        description: >-
          The name of the service that runs HAProxy. Overrides discovery. Can be set per host.
      preflight_haproxy_reload_command:
        type: raw
        description: >-
          A command that reloads HAProxy, as a string or a list. It is run instead of reloading the service. Can be
          set per host.
      preflight_dns_service:
        type: str
        description: >-
          The name of the service that runs the DNS server. Overrides discovery. Can be set per host.
      preflight_dns_reload_command:
        type: raw
        description: >-
          A command that reloads the DNS server, as a string or a list. It is run instead of reloading the service.
          Can be set per host.
      preflight_dhcp_service:
        type: str
        description: >-
          The name of the service that runs the DHCP server. Overrides discovery. Can be set per host.
      preflight_dhcp_reload_command:
        type: raw
        description: >-
          A command that reloads the DHCP server, as a string or a list. It is run instead of reloading the service.
          Can be set per host.
      preflight_haproxy_validate_command:
        type: raw
        description: >-
          A command that replaces C(haproxy -c), as a string or a list; C(-f FILE) is appended for each configuration
          file. Can be set per host.
      preflight_vsphere_fingerprints:
        type: list
        elements: str
        description: >-
          The SHA-256 fingerprints of the CA certificates that may be added to the installer host's trust store.
      preflight_vsphere_admin_user:
        type: str
        description: >-
          The vCenter administrator account that grants the privileges that vsphere.privileges reports as missing.
      preflight_vsphere_admin_password:
        type: str
        description: >-
          The password of preflight_vsphere_admin_user.
