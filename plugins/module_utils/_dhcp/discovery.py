"""Finds DHCP servers that run one process for each address family."""

from __future__ import annotations

import re
import socket
from contextlib import suppress

from .._parsing.source import ConfigError, ConfigFiles
from .._system.daemon import DaemonInstance, find_first_existing_path
from .._system.processes import Process


def find_instances(
    name: str,
    family: int,
    processes: list[Process],
    config_flag: str,
    configured_paths: list[str],
    default_paths: list[str],
) -> list[DaemonInstance]:
    """Return the instances for `configured_paths`; else for `processes`; else for the first existing default path.

    `config_flag` is the command-line option with which a process names its configuration file.
    """
    default_path = find_first_existing_path(default_paths)
    processes_by_path = {}
    for process in processes:
        paths = process.get_option_values(config_flag) or [default_path or default_paths[0]]
        processes_by_path[paths[-1]] = process
    if configured_paths:
        newest_process = next(iter(processes), None)
        return [
            DaemonInstance(name, [path], ConfigFiles(), processes_by_path.get(path) or newest_process, family)
            for path in configured_paths
        ]
    if processes_by_path:
        return [
            DaemonInstance(name, [path], process.get_file_view(path), process, family)
            for path, process in processes_by_path.items()
        ]
    return [DaemonInstance(name, [default_path], ConfigFiles(), family=family)] if default_path else []


def detect_file_family(path: str, ipv6_pattern: str) -> int:
    """Return 6 if the file `path` matches `ipv6_pattern`, and otherwise 4."""
    with suppress(ConfigError):
        return 6 if re.search(ipv6_pattern, ConfigFiles().read_file(path).text) else 4
    return 4


def list_excluded_interfaces(arguments: list[str]) -> list[str]:
    """Return the host's interfaces that are not in `arguments`, or none if `arguments` name no interface."""
    interfaces = [name for _, name in socket.if_nameindex()]
    if set(arguments).isdisjoint(interfaces):
        return []
    return [name for name in interfaces if name not in arguments]
