breaking_changes:
  - >-
    ``preflight_fail_on`` defaults to ``incomplete``, so that exit status 0 means READY, or RETIRED. A check, repair,
    retirement or diagnosis that ends INCOMPLETE now fails the play, as does a dry run whose result would be INCOMPLETE.
    To upgrade, provide the input that the message names, or list the area in ``preflight_skip``.
    ``preflight_fail_on=fail`` restores the earlier behaviour.
  - >-
    ``preflight_fail_on=warn`` also fails on the verdict INCOMPLETE, so the AWX workflow no longer succeeds on a site
    that could not be checked. To upgrade, provide the missing input, or list the area in ``preflight_skip``.
minor_changes:
  - The verdict INCOMPLETE names the input or option that is needed to complete the checks.
  - >-
    The verdict line, ``report.html``, ``junit.xml``, the failure message and the fleet summary show the values of
    ``preflight_only`` and ``preflight_skip``.
  - The console, ``report.html`` and ``junit.xml`` name the host from which a finding was probed.
bugfixes:
  - A dry run fails for a finding whose repair was not requested, even if it would repair another finding of the same
    check.
  - "``dhcp.servers`` detects a second server that pings for 3 s before its offer, as dnsmasq does."
  - "``registry.payload`` fails if a layer of a mirrored image is missing."
  - The boot checks follow a script that is built into a BIOS iPXE, for which ``boot.offer`` used to fail.
  - "``boot.menu`` reports an uncertain result instead of a pass or a failure if the boot server has menus that are
    named after machine UUIDs."
  - "``rehearsal.lb_path`` only warns if an ingress pool balances by source hash and none of the available source
    addresses maps to a member."
  - With ``preflight_confirm``, a cause that was found in the logs is reported as ``skip`` if its check now passes.
  - Log excerpts mask secrets in more commands, in prose, and in URLs with unescaped passwords.
  - A ``ServerAliveInterval`` in ssh_config is no longer overridden.
