"""Registry of the daemon readers, and functions that read a host's daemons through it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from .._models.balancer import Balancer
from .._models.dhcp import DhcpServer
from .._models.dns import DnsServer
from .._models.paths import DaemonPaths
from .._models.routing import find_listeners
from .._module import PATH_LIST_SPEC
from .._ports import API, IGNITION
from .._system.daemon import DaemonInstance
from .bind.reader import BindReader
from .dhcpd.reader import DhcpdReader
from .dnsmasq.reader import DnsmasqReader
from .haproxy.reader import HaproxyReader
from .kea.reader import KeaReader
from .nginx.reader import NginxReader
from .reader import BALANCER, DHCP, DNS, DaemonReader

# Separate from DRIVERS, because Ansible copies all of a module's imports to the host, and a check needs no editor.
READERS: list[DaemonReader] = [
    HaproxyReader(),
    NginxReader(),
    BindReader(),
    DhcpdReader(),
    KeaReader(),
    DnsmasqReader(),
]

R = TypeVar("R", bound=DaemonReader)


def list_readers(kind: str) -> list[DaemonReader]:
    return [reader for reader in READERS if kind in reader.kinds]


def build_path_arguments(kind: str) -> dict[str, Any]:
    return {reader.option: PATH_LIST_SPEC for reader in list_readers(kind)}


def get_config_paths(kind: str, options: dict[str, Any]) -> dict[str, list[str]]:
    """Build `DaemonPaths.config` from the module parameters `options`."""
    return {reader.key: options[reader.option] for reader in list_readers(kind)}


def discover_daemons(daemons: Iterable[R], kind: str, paths: DaemonPaths) -> Iterator[tuple[R, DaemonInstance]]:
    selected_daemons = [daemon for daemon in daemons if kind in daemon.kinds]
    configured_daemons = [daemon for daemon in selected_daemons if paths.config.get(daemon.key)]
    if configured_daemons or paths.detached:
        selected_daemons = configured_daemons
    for daemon in selected_daemons:
        for instance in daemon.discover_instances(paths.config.get(daemon.key, []), paths.detached):
            yield daemon, instance


def _read_models(kind: str, paths: DaemonPaths, timeout: float) -> Iterator[Any]:
    for reader, instance in discover_daemons(READERS, kind, paths):
        yield from reader.read_models(kind, instance, paths, timeout)


def read_balancer(paths: DaemonPaths, timeout: float) -> Balancer | None:
    """Return the host's load balancer. Prefer a running one, and then one that listens on port 6443 or 22623."""

    def get_rank(balancer: Balancer) -> tuple[bool, bool]:
        return not balancer.daemon.running, not any(find_listeners(balancer.proxies, port) for port in (API, IGNITION))

    return min(_read_models(BALANCER, paths, timeout), key=get_rank, default=None)


def read_dns_servers(paths: DaemonPaths, timeout: float) -> list[DnsServer]:
    return list(_read_models(DNS, paths, timeout))


def read_dhcp_servers(paths: DaemonPaths, timeout: float) -> list[DhcpServer]:
    return list(_read_models(DHCP, paths, timeout))
