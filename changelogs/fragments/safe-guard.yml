breaking_changes:
  - remediate - a boot menu entry that installs CoreOS is written only if ``preflight_fix`` lists ``boot.menu``. An
    Ignition config with credentials, such as ``bootstrap.ign``, is published only if it lists ``boot.ignition``. Add
    those IDs to keep the earlier behaviour. No such menu entry is written for an installed cluster.
  - remediate - an address is not assigned to a node if DNS has it under another name, even if that machine does not
    respond, or if a server query or an ARP or NDP probe for it could not be made. Add the address to
    ``preflight_take_over`` if it is free.
  - remediate - a second cluster gets a listener in addition to a ``*:PORT`` listener only if the DNS servers'
    configuration was read and the existing listener belongs to another cluster. Otherwise add the address to
    ``preflight_take_over``.
minor_changes:
  - Each name, address or MAC conflict that is detected before a repair is reported as a finding with the ID
    ``guard.conflict``.
bugfixes:
  - remediate - no boot menu entry that installs CoreOS is written for another machine's MAC.
  - remediate - no DNS record is written that gives a second cluster the first cluster's address, or an added node the
    address of another configured node.
  - remediate - each change in the report lists only the checks that it has repaired.
  - retire - entries are kept if they belong to a cluster that was reinstalled on other nodes, or to a configured node
    that has the retired node's address.
  - retire - an nginx listener is kept if its map has another target, such as a UNIX socket.
  - retire - the verdict is RETIRED for a node whose address has a second DNS name, and INCOMPLETE if a boot server's
    files were not read.
