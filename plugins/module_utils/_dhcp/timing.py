"""Timing constants of DHCP probes. This module has no imports, so that it adds nothing to a module's payload."""

from __future__ import annotations

# Added to the timeout, because dnsmasq pings an address for 3 s before it offers it.
DHCP_EXTRA_SECONDS = 1
