breaking_changes:
  - remediate, retire and the ``fix_*`` roles - a repair is refused if a file of the daemon has changes that it has not
    loaded. Reload the daemon first, or add the file's path to ``preflight_take_over``.
  - remediate, retire, the ``fix_*`` roles and the editing modules - an edit of a file or block that a configuration
    tool generates is refused. Add the printed lines to the tool's template, or add the file's path to
    ``preflight_take_over``.
minor_changes:
  - remediate - the dry run and the report state when a reload closes connections, as with ``hard-stop-after``,
    ``worker_shutdown_timeout`` or a restart.
bugfixes:
  - remediate - if a host runs several DNS or DHCP daemons, the repair edits the one that serves the nodes, or is
    refused.
  - remediate - a certificate that was set in the running HAProxy is no longer lost in the reload.
  - fix_boot - a file that someone changes during the repair is no longer overwritten.
  - fix_install_config, fix_vsphere - if a run is killed while it changes files, the next run rolls the change back.
