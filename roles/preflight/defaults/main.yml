---
# meta/argument_specs.yml describes each variable. An empty value is discovered or inferred.
preflight_install_config: ""
preflight_version: ""
preflight_nodes: []
preflight_ingress_nodes: []
preflight_addressing: ""
preflight_boot: ""
preflight_api_address: []
preflight_api_int_address: []
preflight_ingress_address: []
preflight_resolvers: []
preflight_gateway: []
preflight_phase: before
preflight_take_over: []
preflight_only: []
preflight_skip: []
preflight_fail_on: incomplete
preflight_require: []
preflight_timeout: 3
preflight_min_lease_seconds: 3600
preflight_report_dir: preflight-report
preflight_offline: false
preflight_files: {}
preflight_evidence: ""
preflight_release_image: ""
preflight_ntp_servers: []
preflight_nodes_config: ""
preflight_ignition_url: ""
preflight_disk_path: ""
preflight_disk_host: ""
preflight_ca_file: ""
preflight_vsphere_user: ""
preflight_vsphere_password: ""
preflight_rehearse: false
preflight_probe_seconds: 10
preflight_ovn_hosts: []
preflight_ovn_switch: ""
preflight_ovn_command_prefix: ""
preflight_ovn_northbound: ""
preflight_ovn_southbound: ""
preflight_installer_host: ""
preflight_vantage_hosts: []
preflight_load_balancers: []
preflight_dns_servers: []
preflight_dhcp_servers: []
preflight_boot_servers: []
preflight_haproxy_config: []
preflight_haproxy_socket: ""
preflight_nginx_config: []
preflight_named_config: []
preflight_dnsmasq_config: []
preflight_dhcpd_config: []
preflight_kea_config: []

# Only the role remediate uses these. Its argument specs describe them.
preflight_fix: []
preflight_start_services: false
preflight_dns_update: {}
preflight_vsphere_fingerprints: []
preflight_vsphere_admin_user: ""
preflight_vsphere_admin_password: ""
preflight_haproxy_service: ""
preflight_haproxy_reload_command: ""
preflight_dns_service: ""
preflight_dns_reload_command: ""
preflight_dhcp_service: ""
preflight_dhcp_reload_command: ""
preflight_haproxy_validate_command: ""

# Only retire.yml reads this.
preflight_retire: []

# Only the role diagnose reads these.
preflight_logs: []
preflight_confirm: false
