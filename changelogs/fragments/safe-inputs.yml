breaking_changes:
  - >-
    preflight - ``preflight_nodes`` and the ``preflight_*_address`` variables no longer override agent-config,
    install-config or a ClusterInstance. The new check ``config.sources`` fails if they differ, and a host that only
    the installer's file lists is checked too. Correct the source that is wrong, or remove the variable.
  - >-
    preflight - ``preflight_resolvers`` and ``preflight_ntp_servers`` add to the servers that the nodes get from their
    static configuration or DHCP, and no longer replace them. Correct a wrong server in the static configuration or in
    DHCP.
  - >-
    preflight - a CSV node list with an ambiguous MAC or IP column is rejected. Name the column of the machine network's
    NIC ``Boot MAC``, and that of its address ``IP``.
minor_changes:
  - preflight - ``config.bmc`` reports ``user:password@`` in a BMC's address.
  - handover - if the masters are schedulable, the ingress pools contain them in addition to the workers.
  - handover - nothing is written while the inputs contradict each other.
bugfixes:
  - preflight - a BMC's column in a CSV node list, such as ``MAC (iDRAC)``, is no longer mistaken for the node's column.
  - preflight - a CSV node list with an unmatched quote is rejected immediately, regardless of its size.
  - preflight - the ``rootDeviceHints`` of agent-config are compared with the disks of a BMC from ``preflight_nodes``.
  - preflight - ``preflight_addressing=static`` no longer omits the DHCP checks for a host that uses DHCP according to
    the installer's files.
  - preflight - ``api`` or ``*.apps`` resolving directly to a node is reported even if a ``preflight_*_address``
    variable is set.
security_fixes:
  - preflight - errors in a CSV node list name the line and column, and never the cell, which could be a BMC's password.
