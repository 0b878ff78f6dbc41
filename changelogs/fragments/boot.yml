minor_changes:
  - New checks ``boot.offer``, ``boot.loader``, ``boot.menu``, ``boot.files``, ``boot.arguments`` and ``boot.ignition``
    trace each node's network boot from DHCP to its Ignition config. A boot file in a DHCP offer enables them, so set
    ``preflight_boot=iso`` if that file is for other machines.
  - New check ``assets.release``, inventory group ``boot_servers``, and role ``fix_boot``.
bugfixes:
  - The UDP ports of firewalld services are also evaluated.
