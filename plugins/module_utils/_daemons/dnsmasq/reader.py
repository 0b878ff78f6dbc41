"""Finds a host's dnsmasq daemons, which serve both DNS and DHCP, and reads their files."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..._addresses import get_address_family, normalize_address, normalize_mac
from ..._models.dhcp import DhcpLease, DhcpServer
from ..._models.dns import DnsServer
from ..._models.paths import DaemonPaths
from ..._parsing import hosts
from ..._parsing.source import ConfigError, ConfigFiles
from ..._system import processes
from ..._system.daemon import DaemonInstance, DaemonStatus, ValidationResult, find_first_existing_path
from ..._system.network import list_local_addresses
from ..reader import DHCP, DNS, DaemonReader, Model
from . import dhcp_config, dns_config, syntax

CHECK_FLAG = "--test"
_VALIDATOR_ERROR = re.compile(r"dnsmasq: (?P<message>.+?)(?: at line (?P<line>\d+) of (?P<file>.+))?$", re.M)
_DEBIAN_DEFAULTS_PATH = "/etc/default/dnsmasq"
# Debian's service passes this conf-dir on the command line. RHEL sets it in dnsmasq.conf.
_DEBIAN_CONF_DIR = "/etc/dnsmasq.d,.dpkg-dist,.dpkg-old,.dpkg-new"
_DEFAULT_LEASE_PATHS = ["/var/lib/dnsmasq/dnsmasq.leases", "/var/lib/misc/dnsmasq.leases"]


class DnsmasqReader(DaemonReader):
    key = "dnsmasq"
    title = "dnsmasq"
    kinds = (DNS, DHCP)

    def discover_instances(self, config: list[str], detached: bool = False) -> list[DaemonInstance]:
        if detached:
            return [replace(DaemonInstance.create_detached("dnsmasq", config), arguments=_build_arguments(config))]
        instances = _find_running_instances()
        if config:
            matching = [instance for instance in instances if config[0] in instance.config]
            if matching:
                return matching
            process = instances[0].process if instances else None
            return [DaemonInstance("dnsmasq", config, ConfigFiles(), process, arguments=_build_arguments(config))]
        is_default_running = any(syntax.DEFAULT_CONFIG in instance.config for instance in instances)
        if not is_default_running and find_first_existing_path([syntax.DEFAULT_CONFIG]):
            is_debian = os.path.exists(_DEBIAN_DEFAULTS_PATH) and os.path.isdir("/etc/dnsmasq.d")
            arguments = ["-7", _DEBIAN_CONF_DIR] if is_debian else []
            instances.append(DaemonInstance("dnsmasq", [syntax.DEFAULT_CONFIG], ConfigFiles(), arguments=arguments))
        return instances

    def read_models(self, kind: str, instance: DaemonInstance, paths: DaemonPaths, timeout: float) -> Sequence[Model]:
        return _read_dns_servers(instance, timeout) if kind == DNS else read_dhcp_servers(instance, timeout)


def _build_arguments(paths: list[str]) -> list[str]:
    """Return the command line with which dnsmasq loads only the files and directories `paths`."""
    arguments = ["--conf-file=/dev/null"]
    for path in paths:
        arguments.append(f"--conf-dir={path}" if os.path.isdir(path) else f"--conf-file={path}")
    return arguments


def _find_running_instances() -> list[DaemonInstance]:
    """Return one instance for each distinct command line."""
    all_processes = processes.find_processes("dnsmasq", check_flag=CHECK_FLAG)
    processes_by_arguments = {tuple(process.arguments): process for process in all_processes}
    instances = []
    for process in processes_by_arguments.values():
        options = syntax.parse_arguments(process.arguments)
        paths = [option.value for option in options if option.name == "conf-file"] or [syntax.DEFAULT_CONFIG]
        files = process.get_file_view(paths[0])
        instances.append(DaemonInstance("dnsmasq", paths, files, process, arguments=process.arguments))
    return instances


def run_validator(instance: DaemonInstance, arguments: list[str], timeout: float) -> ValidationResult:
    return instance.run_validator(["dnsmasq", CHECK_FLAG, *arguments], _VALIDATOR_ERROR, timeout)


def load_daemon(instance: DaemonInstance, timeout: float) -> tuple[DaemonStatus, list[syntax.Option]]:
    status = instance.get_status()
    options: list[syntax.Option] = []
    with instance.record_reads(status):
        options = syntax.load_options(instance.files, instance.arguments)
    # dnsmasq rereads files of bare values without a restart.
    reread_paths = {option.location.file for option in options if option.is_bare_value}
    status.changed_since_start = [path for path in status.changed_since_start if path not in reread_paths]
    # --test would execute a conf-script.
    if not status.denied and all(option.name != "conf-script" for option in options):
        status.accepted, status.validation_error = run_validator(instance, instance.arguments, timeout)
    return status, options


def _read_dns_servers(instance: DaemonInstance, timeout: float) -> list[DnsServer]:
    status, options = load_daemon(instance, timeout)
    if not syntax.is_dns_enabled(options):
        return []
    server = DnsServer(status)
    try:
        dns_config.populate_server(server, options, instance.files)
    except ConfigError as error:
        status.read_error = error.source_message
    return [server]


def load_dhcp_config(instance: DaemonInstance, options: list[syntax.Option]) -> dhcp_config.DnsmasqDhcpConfig:
    addresses_by_name: dict[str, list[str]] = {}
    files = instance.copy_without_edits().files
    for path in dns_config.list_hosts_files(options, files):
        with suppress(ConfigError):
            for _, address, names in hosts.parse_hosts(files.read_file(path)):
                for name in names:
                    addresses_by_name.setdefault(name, []).append(address)
    host_addresses = [] if instance.is_detached else list_local_addresses()
    return dhcp_config.DnsmasqDhcpConfig(options, host_addresses, addresses_by_name)


def read_dhcp_servers(instance: DaemonInstance, timeout: float) -> list[DhcpServer]:
    """Return a model for each address family that has a subnet, or else only the IPv4 model."""
    status, options = load_daemon(instance, timeout)
    servers = [DhcpServer(status, 4), DhcpServer(status, 6)]
    try:
        config = load_dhcp_config(instance, options)
    except ConfigError as error:
        status.read_error = error.source_message
    if status.read_error:
        return servers[:1]
    lease_paths = [option.value for option in config.filter_options("dhcp-leasefile")]
    lease_file = instance.read_state_file(lease_paths[-1:] or _DEFAULT_LEASE_PATHS)
    leases = parse_active_leases(lease_file.text, time.time()) if lease_file else None
    for server in servers:
        config.populate_server(server)
        if leases is not None:
            server.leases = [lease for lease in leases if get_address_family(lease.address) == server.family]
    return [server for server in servers if server.subnets] or servers[:1]


def parse_active_leases(text: str, now: float) -> list[DhcpLease]:
    leases = []
    for line in text.splitlines():
        fields = line.split()
        if len(fields) < 3:
            continue
        expiry, mac, address = fields[:3]
        is_active = expiry == "0" or (expiry.isdecimal() and int(expiry) > now)
        if normalize_address(address) and is_active:
            leases.append(DhcpLease(address, normalize_mac(mac) or ""))
    return leases
