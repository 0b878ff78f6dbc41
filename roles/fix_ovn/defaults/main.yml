---
# meta/argument_specs.yml describes each variable.
fix_ovn_switch: ""
fix_ovn_records: []
fix_ovn_attach: []
fix_ovn_command_prefix: ""
fix_ovn_northbound: ""
fix_ovn_southbound: ""
fix_ovn_strict: true
