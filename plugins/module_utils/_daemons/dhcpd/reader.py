"""Finds a host's ISC dhcpd, and reads its files."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator

from ..._dhcp import discovery
from ..._models.dhcp import DhcpServer
from ..._models.paths import DaemonPaths
from ..._parsing import braces
from ..._system import processes
from ..._system.daemon import DaemonInstance, ValidationResult
from ..reader import DHCP, DaemonReader
from . import leases
from .config import DhcpdConfig

CHECK_FLAG = "-t"
_VALIDATOR_ERROR = re.compile(
    r"^(?:(?P<file>.+?) line (?P<line>\d+): |(?=bad range|Can't open|.* not on network))(?P<message>.+)", re.M
)
_IPV6_CONFIG_PATTERN = r"(?m)^\s*subnet6\b"


class DhcpdReader(DaemonReader):
    key = "dhcpd"
    title = "dhcpd"
    kinds = (DHCP,)

    def discover_instances(self, config: list[str], detached: bool = False) -> Iterator[DaemonInstance]:
        all_processes = processes.find_processes("dhcpd", check_flag=CHECK_FLAG)
        for family, file_name in ((4, "dhcpd.conf"), (6, "dhcpd6.conf")):
            family_processes = [process for process in all_processes if ("-6" in process.arguments) == (family == 6)]
            default_paths = [f"/etc/dhcp/{file_name}", f"/etc/{file_name}"]
            paths = [path for path in config if discovery.detect_file_family(path, _IPV6_CONFIG_PATTERN) == family]
            if detached:
                for path in paths:
                    yield DaemonInstance.create_detached("dhcpd", [path], family)
            elif paths or not config:
                yield from discovery.find_instances("dhcpd", family, family_processes, "-cf", paths, default_paths)

    def read_models(self, kind: str, instance: DaemonInstance, paths: DaemonPaths, timeout: float) -> list[DhcpServer]:
        return [read_server(instance, timeout)]


def load_config(instance: DaemonInstance) -> DhcpdConfig:
    path = instance.config[0]
    source = instance.files.read_file(path)
    return DhcpdConfig(source, braces.load_statements(instance.files, path, braces.DHCPD), instance.family)


def run_validator(instance: DaemonInstance, path: str, timeout: float) -> ValidationResult:
    return instance.run_validator(["dhcpd", CHECK_FLAG, f"-{instance.family}", "-cf", path], _VALIDATOR_ERROR, timeout)


def read_server(instance: DaemonInstance, timeout: float) -> DhcpServer:
    server = DhcpServer(instance.get_status(), instance.family)
    with instance.record_reads(server.daemon):
        config = load_config(instance)
        config.populate_server(server)
        if instance.process:
            server.excluded_interfaces = discovery.list_excluded_interfaces(instance.process.arguments)
        lease_file = instance.read_state_file(_list_lease_paths(instance, config))
        if lease_file:
            server.leases = leases.parse_active_leases(lease_file.text, time.time())
            server.runtime_reservations = leases.parse_omapi_hosts(lease_file)
    if not server.daemon.denied:
        server.daemon.accepted, server.daemon.validation_error = run_validator(instance, instance.config[0], timeout)
    return server


def _list_lease_paths(instance: DaemonInstance, config: DhcpdConfig) -> list[str]:
    statement = config.root.find_child("lease-file-name")
    if statement:
        return [statement.get_argument()]
    command_line_paths = instance.process.get_option_values("-lf") if instance.process else []
    file_name = "dhcpd6.leases" if instance.family == 6 else "dhcpd.leases"
    return [*command_line_paths, f"/var/lib/dhcpd/{file_name}", f"/var/lib/dhcp/{file_name}"]
