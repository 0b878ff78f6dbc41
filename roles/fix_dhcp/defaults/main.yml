---
# meta/argument_specs.yml describes each variable.
fix_dhcp_scopes: []
fix_dhcp_reservations: []
fix_dhcp_excluded: []
fix_dhcp_dhcpd_config: []
fix_dhcp_kea_config: []
fix_dhcp_dnsmasq_config: []
fix_dhcp_service: ""
fix_dhcp_reload_command: ""
fix_dhcp_strict: true
