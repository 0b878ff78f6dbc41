---
# meta/argument_specs.yml describes each variable.
fix_install_config_path: .
fix_install_config_network_type: ""
fix_install_config_machine_networks: []
fix_install_config_primary_family: ""
fix_install_config_no_proxy: []
fix_install_config_external_dns: []
fix_install_config_rewrite: []
fix_install_config_normalise_trust_bundle: false
fix_install_config_move_state_aside: false
fix_install_config_strict: true
