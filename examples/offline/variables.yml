---
# In this directory: ansible-playbook ../../preflight.yml -e @variables.yml
# The files have three faults: no api-int record, no listener for port 22623, and leases of 600 s.
preflight_offline: true
# Without packets nothing of these areas can be checked, which would make the verdict INCOMPLETE.
preflight_skip: [net, time, registry]
preflight_install_config: ../install-config.yaml
preflight_version: "4.16"
preflight_files:
  haproxy: haproxy.cfg
  dhcpd: dhcpd.conf
  zones: [example.test.zone, 192.0.2.zone]
preflight_api_address: 192.0.2.2
preflight_ingress_address: 192.0.2.2
preflight_nodes:
  - {name: bootstrap, role: bootstrap, ip: 192.0.2.10, mac: "52:54:00:00:00:10"}
  - {name: master-0, role: master, ip: 192.0.2.11, mac: "52:54:00:00:00:11"}
  - {name: master-1, role: master, ip: 192.0.2.12, mac: "52:54:00:00:00:12"}
  - {name: master-2, role: master, ip: 192.0.2.13, mac: "52:54:00:00:00:13"}
