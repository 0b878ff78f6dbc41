"""Registry of the daemon drivers, which repairs use."""

from __future__ import annotations

from .._editing import diff
from .bind.driver import BindDriver
from .dhcpd.driver import DhcpdDriver
from .dnsmasq.driver import DnsmasqDriver
from .driver import DaemonDriver
from .haproxy.driver import HaproxyDriver
from .kea.driver import KeaDriver
from .nginx.driver import NginxDriver

DRIVERS: list[DaemonDriver] = [
    HaproxyDriver(),
    NginxDriver(),
    BindDriver(),
    DhcpdDriver(),
    KeaDriver(),
    DnsmasqDriver(),
]


def list_drivers(kind: str) -> list[DaemonDriver]:
    return [driver for driver in DRIVERS if kind in driver.kinds]


def find_driver(name: str) -> DaemonDriver | None:
    """Return the driver of the daemon `name`, or None if a backup names something else, such as a firewall."""
    return next((driver for driver in DRIVERS if name in driver.names), None)


def mask_line(line: str) -> str:
    """Mask `line` from its first word that matches no driver's `non_secret_patterns`."""
    return diff.mask_line(line, tuple(pattern for driver in DRIVERS for pattern in driver.non_secret_patterns))
