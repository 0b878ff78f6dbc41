"""Discovers a host's BIND, and reads its files."""

from __future__ import annotations

import re

from ..._dns.zones import load_zone
from ..._models.dns import DnsServer, Zone
from ..._models.paths import DaemonPaths
from ..._parsing import braces
from ..._parsing.source import ConfigFiles, SourceLocation, SourceMessage
from ..._system import processes
from ..._system.daemon import DaemonInstance, ValidationResult, find_first_existing_path
from ..reader import DNS, DaemonReader
from .config import filter_zones_by_names, populate_server

_ERROR_PATTERN = re.compile(
    r"^(?!.*(?:warning|deprecated|obsolete|no TTL specified|TTL set to|ignoring|TTL semantics|end with newline))"
    r"(?:.*?(?P<file>[^\s:]+):(?P<line>\d+): )?(?P<message>.+)",
    re.M,
)
PROCESS_NAMES = ("named", "named-pkcs11", "isc-net-0000")
_DEFAULT_CONFIGS = ("/etc/named.conf", "/etc/bind/named.conf")


class BindReader(DaemonReader):
    key = "named"
    title = "BIND"
    kinds = (DNS,)

    def discover_instances(self, config: list[str], detached: bool = False) -> list[DaemonInstance]:
        if detached:
            return []  # The controller reads the copies, and only their zone files are edited.
        process = next(iter(processes.find_processes(*PROCESS_NAMES)), None)
        chroot = "".join(process.get_option_values("-t")[-1:]) if process else ""
        paths = config
        if not paths and process:
            paths = process.get_option_values("-c")[-1:]
        if not paths:
            default_path = find_first_existing_path(chroot + path for path in _DEFAULT_CONFIGS)
            if not default_path:
                return []
            paths = [default_path.removeprefix(chroot)]
        if chroot:
            return [DaemonInstance("named", [paths[0].removeprefix(chroot)], ConfigFiles(chroot, "/"), process)]
        files = process.get_file_view(paths[0]) if process and not config else ConfigFiles()
        return [DaemonInstance("named", paths, files, process)]

    def read_models(self, kind: str, instance: DaemonInstance, paths: DaemonPaths, timeout: float) -> list[DnsServer]:
        server = DnsServer(instance.get_status())
        instance.config = server.daemon.config
        main_path = instance.config[0]
        with instance.record_reads(server.daemon):
            statements = braces.load_statements(instance.files, main_path, braces.NAMED)
            populate_server(server, statements, instance.files)
        # named reloads its files without a restart.
        server.daemon.changed_since_start = []
        if not server.daemon.denied:
            server.daemon.accepted, server.daemon.validation_error = check_config(instance, main_path, timeout)
        for zone in filter_zones_by_names(server.primary_zones, paths.names):
            load_zone(zone, instance.files)
            if zone.loaded and not zone.denied:
                zone.accepted, zone.validation_error = check_zone(instance, zone, zone.file, timeout, zone.checks_names)
                if zone.validation_error and zone.validation_error.location == SourceLocation(main_path):
                    zone.validation_error = SourceMessage(SourceLocation(zone.file), zone.validation_error.message)
        return [server]


def check_config(named: DaemonInstance, path: str, timeout: float) -> ValidationResult:
    chroot_options = ["-t", named.files.root] if named.files.root else []
    return named.run_validator(["named-checkconf", *chroot_options, path], _ERROR_PATTERN, timeout)


def check_zone(named: DaemonInstance, zone: Zone, path: str, timeout: float, strict: bool = False) -> ValidationResult:
    # `-i local` prevents DNS queries, and `-k fail` applies named's default check-names policy.
    options = [*(["-k", "fail"] if strict else []), "-i", "local"]
    chroot_options = ["-t", named.files.root, "-w", named.files.directory] if named.files.root else []
    return named.run_validator(
        ["named-checkzone", *options, *chroot_options, zone.name or ".", path], _ERROR_PATTERN, timeout
    )
