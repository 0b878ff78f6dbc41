---
# The role validates all values itself, because a failure here prints this whole file. So no option has choices, and
# options with several forms are raw. Booleans and numbers are raw too: bool and float reject "" and, before
# ansible-core 2.19, omit. A str option has no default here, because it would then reject null.
argument_specs:
  main:
    short_description: Find what would make an OpenShift or OKD install fail
    description:
      - Checks install-config, the install directory, DNS, the load balancer, DHCP and access to the registry.
      - Prints a report, writes report.json, report.html, junit.xml and evidence.json, and stores the report in the
        variable preflight_report.
      - A list option also accepts one comma-separated string.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
      - name: Check the site
        hosts: localhost
        gather_facts: false
        roles:
          - groundcrew.openshift.preflight
    options:
      preflight_install_config:
        type: path
        description: >-
          Path of install-config.yaml or of the install directory, even after the installer has consumed the file.
          Defaults to the current directory.
      preflight_version:
        type: str
        description: >-
          The OpenShift or OKD version, in quotes. Defaults to the version in the install directory, then that of
          openshift-install, then the newest known version.
      preflight_nodes:
        type: raw
        description: >-
          A list of mappings with the keys name, role, ip and mac, or the path of a CSV file with these columns. The
          role is bootstrap, master, worker, infra or arbiter; ip is one address or a list; mac is optional, and so is
          bmc, a mapping of address, username and password. Defaults to the hosts in agent-config or install-config;
          without those, nodes are inferred from load balancer pools and DHCP reservations.
      preflight_ingress_nodes:
        type: list
        elements: str
        description: >-
          The nodes that must be in the ingress pools. Defaults to the infra nodes, then the workers, then the
          masters.
      preflight_addressing:
        type: str
        description: >-
          How nodes get their addresses: dhcp or static. By default it is read from agent-config or install-config, or
          else inferred from whether a DHCP server responds.
      preflight_boot:
        type: str
        description: >-
          How nodes boot: pxe, or iso, which disables the boot checks. Defaults to pxe if a DHCPOFFER contains a boot
          file name.
      preflight_api_address:
        type: list
        elements: str
        description: >-
          The IP addresses that the api record must resolve to. Defaults to the VIPs or floating IPs, then the current
          DNS answer.
      preflight_api_int_address:
        type: list
        elements: str
        description: >-
          The IP addresses that the api-int record must resolve to. Defaults to those of api.
      preflight_ingress_address:
        type: list
        elements: str
        description: >-
          The IP addresses that *.apps must resolve to. Defaults to the VIPs or floating IPs, then the current DNS
          answer.
      preflight_resolvers:
        type: list
        elements: str
        description: >-
          The DNS resolvers that the nodes will use. They are checked in addition to those in the static configuration
          or from DHCP. If no resolver is known, those of the host that sends the probes are used.
      preflight_gateway:
        type: list
        elements: str
        description: >-
          The default gateway that DHCP must announce. A repair sets a missing or wrong router option to this address.
      preflight_take_over:
        type: list
        elements: str
        version_added: 0.2.0
        description: >-
          Hostnames, IP addresses and MACs that a repair or a printed remedy may reassign although another machine
          uses them. The cluster's domain matches all names under it. Also accepts the absolute path of a file that may
          be edited although a tool generates it, or although it has changes that its daemon has not loaded.
      preflight_phase:
        type: str
        description: >-
          The phase of the install: before (the default), bootstrap or installed.
      preflight_only:
        type: list
        elements: str
        description: >-
          Check IDs, or areas such as dns, to run. Defaults to all.
      preflight_skip:
        type: list
        elements: str
        description: >-
          Check IDs or areas to skip.
      preflight_fail_on:
        type: str
        description: >-
          When the play fails: incomplete (the default; on any verdict but ready), fail (only on a failure or an
          error), warn (like incomplete, and also on a warning) or never.
      preflight_require:
        type: list
        elements: str
        version_added: 0.2.0
        description: >-
          The install steps that must be V(proved) (fully checked without a failure), or V(all). The play fails
          otherwise.
      preflight_timeout:
        type: raw
        default: 3
        description: >-
          Timeout in seconds for one stage of probes. The DHCP and SSH connection timeouts are one second longer.
      preflight_min_lease_seconds:
        type: raw
        default: 3600
        description: >-
          Minimum DHCP lease time in seconds. A shorter lease causes a warning.
      preflight_report_dir:
        type: path
        description: >-
          The directory on the controller to which the reports and evidence.json are written. Defaults to
          preflight-report.
      preflight_offline:
        type: raw
        default: false
        description: >-
          Boolean. If true, only files are checked and no packets are sent.
      preflight_files:
        type: raw
        description: >-
          Local copies of the servers' configuration files, which are checked instead of the servers. A mapping with
          the keys haproxy, nginx, dhcpd, kea, dnsmasq, named and zones. Each value is a path or a list of paths;
          zones can also map each zone name to its file.
      preflight_evidence:
        type: path
        description: >-
          The evidence.json of an earlier run. The checks evaluate it instead of probing the site.
      preflight_release_image:
        type: str
        description: >-
          The release image. Defaults to the image in the installer's state file or of openshift-install, then the
          standard tag for the version.
      preflight_ntp_servers:
        type: list
        elements: str
        description: >-
          The nodes' NTP servers. They are checked in addition to those in agent-config, install-config, chrony
          manifests and DHCP offers.
      preflight_nodes_config:
        type: path
        description: >-
          Path of the nodes-config.yaml that describes nodes to add to the running cluster.
      preflight_ignition_url:
        type: str
        description: >-
          The URL of bootstrap.ign, or of the directory that contains it.
      preflight_disk_path:
        type: path
        description: >-
          A directory on the disk that host.disk measures. If it is not set, no disk is measured.
      preflight_disk_host:
        type: str
        description: >-
          The inventory host on which preflight_disk_path is measured. Defaults to the installer host.
      preflight_installer_host:
        type: str
        description: >-
          The host that will run openshift-install. Overrides the inventory group installer.
      preflight_vantage_hosts:
        type: list
        elements: str
        description: >-
          The hosts or groups that send probes. Overrides the inventory group preflight_vantage.
      preflight_load_balancers:
        type: list
        elements: str
        description: >-
          The hosts or groups that run a load balancer. Overrides the inventory group load_balancers.
      preflight_dns_servers:
        type: list
        elements: str
        description: >-
          The hosts or groups that run a DNS server. Overrides the inventory group dns_servers.
      preflight_dhcp_servers:
        type: list
        elements: str
        description: >-
          The hosts or groups that run a DHCP server. Overrides the inventory group dhcp_servers.
      preflight_boot_servers:
        type: list
        elements: str
        description: >-
          The hosts or groups that serve boot files over TFTP or HTTP. Overrides the inventory group boot_servers.
      preflight_haproxy_config:
        type: list
        elements: str
        description: >-
          HAProxy's configuration files and directories. Overrides discovery. Can be set per host.
      preflight_haproxy_socket:
        type: str
        description: >-
          HAProxy's runtime API socket. Overrides the socket in its configuration. Can be set per host.
      preflight_nginx_config:
        type: list
        elements: str
        description: >-
          The main configuration file of nginx, if nginx is the load balancer and is not discovered. Can be set per
          host.
      preflight_retire:
        type: list
        elements: str
        description: >-
          For the playbook retire: the names of the nodes to remove, or the cluster's domain to remove the entire
          cluster.
      preflight_named_config:
        type: list
        elements: str
        description: >-
          BIND's main configuration file. Overrides discovery. Can be set per host.
      preflight_dnsmasq_config:
        type: list
        elements: str
        description: >-
          The configuration files and directories of dnsmasq. Overrides discovery. Can be set per host.
      preflight_dhcpd_config:
        type: list
        elements: str
        description: >-
          The configuration files of ISC dhcpd. Overrides discovery. Can be set per host.
      preflight_kea_config:
        type: list
        elements: str
        description: >-
          Kea's configuration files. Overrides discovery. Can be set per host.
      preflight_ca_file:
        type: path
        description: >-
          A file of CA certificates that the installer host trusts in addition to its system trust store. It can be on
          the controller or on the installer host.
      preflight_vsphere_user:
        type: str
        description: >-
          The vCenter user name. Overrides the one in install-config.
      preflight_vsphere_password:
        type: str
        description: >-
          The vCenter password. If none is set here or in install-config, the environment variables VMWARE_USER and
          VMWARE_PASSWORD are used.
      preflight_rehearse:
        type: raw
        default: false
        description: >-
          Boolean. If true, a rehearsal runs, in which the host that sends the probes temporarily uses the nodes' IP
          addresses to test the paths through the load balancer.
      preflight_probe_seconds:
        type: raw
        default: 10
        description: >-
          The load balancer's health check interval in seconds. The timeouts of preflight_rehearse are derived from it.
      preflight_ovn_hosts:
        type: list
        elements: str
        description: >-
          The hosts or groups that can reach the OVN databases. Overrides the inventory group ovn_central.
      preflight_ovn_switch:
        type: str
        description: >-
          The cluster's OVN logical switch. Overrides the lookup in Neutron.
      preflight_ovn_command_prefix:
        type: raw
        description: >-
          A command prefix for ovn-nbctl and ovn-sbctl, such as C(podman exec ovn_northd). A string or a list.
      preflight_ovn_northbound:
        type: str
        description: >-
          The address of the OVN northbound database. If there is no ovn_central host, the OVN tools run on the
          controller.
      preflight_ovn_southbound:
        type: str
        description: >-
          The address of the OVN southbound database.
