---
# meta/argument_specs.yml describes each variable.
fix_haproxy_services: []
fix_haproxy_config: []
fix_haproxy_validate_command: ""
fix_haproxy_service: ""
fix_haproxy_reload_command: ""
fix_haproxy_strict: true
