---
# meta/argument_specs.yml describes each variable.
fix_firewall_ports: []
fix_firewall_selinux: false
fix_firewall_strict: true
