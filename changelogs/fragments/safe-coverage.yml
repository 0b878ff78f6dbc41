breaking_changes:
  - preflight - the verdict is ``incomplete`` if the services that the nodes use were probed only from outside the
    machine network. Add a host on that network to the inventory group ``preflight_vantage``.
  - preflight - the verdict is ``incomplete`` if the files of a host in ``load_balancers``, ``dns_servers`` or
    ``dhcp_servers`` were not read. Run with ``--become``, or remove the host from that group.
  - preflight - the verdict is ``incomplete`` if a known DHCP server sends a node no offer. If the switch drops the
    probe, add ``dhcp.offer`` to ``preflight_skip``.
  - preflight - an install step is ``proved`` only if its checks verified everything that the step covers.
    ``preflight_require`` therefore fails for ``boot`` with ``preflight_boot=iso``, for ``platform`` with a
    ClusterInstance or on Nutanix, and for ``images`` from a public registry. List the other steps instead of ``all``.
minor_changes:
  - report.json - each finding has ``source`` and ``nodes``, and the report has ``selection``.
  - net.vip_free, net.node_ip_free - from another subnet, they also try TCP ports and look for another host's DNS records.
bugfixes:
  - remediate - a resolver that still gives the old answer after a repair now prevents the verdict ``ready``.
  - bmc.hardware, bmc.boot_mac - a root device hint or a link state that the BMC cannot confirm is reported as ``skip``.
  - vsphere.esxi - an ESXi host that was not probed is reported as ``skip``.
  - dns.node, dns.ptr - a node without an address is reported as ``skip``.
  - registry.tls, proxy.reachable, time.ntp - if the host that sends the probes also runs the probed server, its
    firewall rules are evaluated for connections from the nodes.
  - proxy.reachable - an ``httpProxy`` that differs from ``httpsProxy`` is reported as ``skip``.
