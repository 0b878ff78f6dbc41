breaking_changes:
  - preflight - ``config.agent`` no longer reports undefined interfaces when ``config.host_network`` is not selected, and
    ``config.syntax`` no longer reports an unknown ``baselineCapabilitySet`` when ``config.capabilities`` is not selected.
    If ``preflight_only`` lists ``config.agent`` or ``config.syntax``, add ``config.host_network`` or
    ``config.capabilities``, or select the area ``config``. Evidence that was saved before those two checks existed no
    longer gives these findings; run preflight against the install directory again.
minor_changes:
  - preflight - CA files in UTF-32, or in UTF-16 without a byte order mark, are read too.
