---
# meta/argument_specs.yml describes each variable.
fix_openstack_cloud: ""
fix_openstack_subnets: []
fix_openstack_rules: []
fix_openstack_unnamed_ports: []
fix_openstack_strict: true
