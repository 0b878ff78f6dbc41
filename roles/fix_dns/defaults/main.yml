---
# meta/argument_specs.yml describes each variable.
fix_dns_records: []
fix_dns_forwarders: []
fix_dns_clients: []
fix_dns_named_config: []
fix_dns_dnsmasq_config: []
fix_dns_update: {}
fix_dns_service: ""
fix_dns_reload_command: ""
fix_dns_strict: true
