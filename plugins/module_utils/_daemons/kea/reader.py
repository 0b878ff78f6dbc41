"""Finds a host's Kea, and reads its files."""

from __future__ import annotations

import re
import socket
import time
from collections.abc import Iterator
from contextlib import suppress

from ..._addresses import normalize_address
from ..._dhcp import discovery
from ..._models.dhcp import DhcpLease, DhcpServer
from ..._models.paths import DaemonPaths
from ..._parsing.source import ConfigError
from ..._system import processes
from ..._system.daemon import DaemonInstance, ValidationResult
from ..reader import DHCP, DaemonReader
from . import syntax
from .config import KeaConfig

CHECK_FLAG = "-t"
_VALIDATOR_ERROR = re.compile(
    r"^(?:Syntax check failed with|Error encountered): (?P<message>(?:.*?(?P<file>/[^\s:()]+):(?P<line>\d+)[:.])?.*)",
    re.M,
)
# Without this, Kea's validator leaves a lock file behind.
_VALIDATOR_ENVIRONMENT = {"KEA_LOCKFILE_DIR": "none"}
_IPV6_CONFIG_PATTERN = r'(?m)^[^#/\n]*"Dhcp6"\s*:'


class KeaReader(DaemonReader):
    key = "kea"
    title = "Kea"
    kinds = (DHCP,)

    def discover_instances(self, config: list[str], detached: bool = False) -> Iterator[DaemonInstance]:
        for instance in self._find_instances(config, detached):
            if config or instance.process or not _has_sample_config(instance):
                yield instance

    def _find_instances(self, config: list[str], detached: bool) -> Iterator[DaemonInstance]:
        for family in (4, 6):
            name = f"kea-dhcp{family}"
            default_paths = [f"/etc/kea/{name}.conf", f"/usr/local/etc/kea/{name}.conf"]
            paths = [path for path in config if discovery.detect_file_family(path, _IPV6_CONFIG_PATTERN) == family]
            if detached:
                for path in paths:
                    yield DaemonInstance.create_detached(name, [path], family)
            elif paths or not config:
                family_processes = processes.find_processes(name, check_flag=CHECK_FLAG)
                yield from discovery.find_instances(name, family, family_processes, "-c", paths, default_paths)

    def read_models(self, kind: str, instance: DaemonInstance, paths: DaemonPaths, timeout: float) -> list[DhcpServer]:
        return [read_server(instance, timeout)]


def _has_sample_config(instance: DaemonInstance) -> bool:
    """Return whether the interface list of `instance` is empty, as in the package's sample configuration."""
    with suppress(ConfigError):
        section = load_config(instance).root.members.get("interfaces-config")
        return bool(section and not section.get_items("interfaces"))
    return False


def load_config(instance: DaemonInstance) -> KeaConfig:
    return KeaConfig(syntax.load_document(instance.files, instance.config[0]), instance.family)


def run_validator(instance: DaemonInstance, path: str, timeout: float) -> ValidationResult:
    return instance.run_validator([instance.name, CHECK_FLAG, path], _VALIDATOR_ERROR, timeout, _VALIDATOR_ENVIRONMENT)


def read_server(instance: DaemonInstance, timeout: float) -> DhcpServer:
    server = DhcpServer(instance.get_status(), instance.family)
    with instance.record_reads(server.daemon):
        config = load_config(instance)
        config.populate_server(server)
        if not instance.is_detached:
            server.excluded_interfaces = _list_excluded_interfaces(config)
        server.leases = _read_leases(instance, config)
    # Kea reloads its files without a restart.
    server.daemon.changed_since_start = []
    if not server.daemon.denied:
        server.daemon.accepted, server.daemon.validation_error = run_validator(instance, instance.config[0], timeout)
    return server


def _list_excluded_interfaces(config: KeaConfig) -> list[str]:
    section = config.root.members.get("interfaces-config")
    interface_nodes = section.get_items("interfaces") if section else []
    interfaces = [str(node.scalar).partition("/")[0] for node in interface_nodes]
    if not interfaces:
        return [name for _, name in socket.if_nameindex()]
    return [] if "*" in interfaces else discovery.list_excluded_interfaces(interfaces)


def _read_leases(instance: DaemonInstance, config: KeaConfig) -> list[DhcpLease] | None:
    """Return None if the leases are in a database, or if the lease file cannot be read."""
    database = config.root.members.get("lease-database")
    if database and database.get("type") != "memfile":
        return None
    path = str((database and database.get("name")) or f"kea-leases{instance.family}.csv")
    if not path.startswith("/"):
        path = f"/var/lib/kea/{path}"
    # Kea's lease file cleanup moves older leases to the files .2 and .1.
    lease_files = [instance.read_state_file([path + suffix]) for suffix in (".2", ".1", "")]
    if not lease_files[-1]:
        return None
    return parse_active_leases("\n".join(file.text for file in lease_files if file), time.time())


def parse_active_leases(text: str, now: float) -> list[DhcpLease]:
    """Parse `text`, which may be several CSV lease files, oldest first. Kea escapes commas and uses no quotes."""
    header: list[str] = []
    rows_by_address = {}
    for line in text.lstrip("\ufeff").splitlines():
        fields = line.split(",")
        if fields[0] == "address":
            header = fields
        rows_by_address[fields[0]] = dict(zip(header, fields))
    return [
        DhcpLease(address, row.get("hwaddr") or "")
        for address, row in rows_by_address.items()
        if normalize_address(address)
        and row.get("valid_lifetime") != "0"
        and row.get("expire", "").isdecimal()
        and int(row["expire"]) > now
    ]
