minor_changes:
  - New playbook ``handover`` writes a work order, which lists the required DNS, load balancer, firewall and DHCP
    settings for the teams that manage them.
  - New playbook ``retire`` removes the entries of nodes, or of the entire cluster, from the servers' configuration.
  - With ``preflight_start_services``, ``remediate`` configures and starts daemons that are installed but not
    configured.
  - A second cluster with its own address gets its own listeners. Until those exist, ``lb.listener`` fails instead of
    ``lb.members``.
  - With ``lb.members`` in ``preflight_fix``, former ingress nodes are removed from the ingress pools.
  - nginx's ``stream`` block is read and repaired, ``preflight_nodes`` accepts a CSV file, and ``dns_update`` supports
    GSS-TSIG.
