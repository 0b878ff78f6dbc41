---
minor_changes:
  - undo - the daemon's own validator checks each restored file before it is replaced, and if the daemon does not start
    with the restored files, the repaired files are written back.
  - undo - an undo is refused if its reload would activate other pending changes in a file, unless
    ``preflight_take_over`` lists that file.
bugfixes:
  - undo - changes are reverted in reverse order across hosts. Previously, ``haproxy.cfg`` could be restored before a
    DNS record that it needs, and a second undo was then refused.
  - undo - an OVN record, a firewalld port range, a file mode, an SELinux label or a path that has changed since the repair is
    no longer overwritten. Backups of earlier releases do not contain the values to compare.
  - undo - the play fails if the inventory no longer names a host that the run edited. Previously, it reverted the other
    hosts and succeeded.
  - remediate, retire - Ansible shows ``changed`` for the hosts that were edited, and not for the last host of the loop.
  - preflight - the run fails if ansible-core selects a different connection plugin than the one that is configured for
    a host.
