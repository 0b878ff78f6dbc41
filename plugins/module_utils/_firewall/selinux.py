"""Reads the SELinux mode, and the boolean and port labels that affect HAProxy."""

from __future__ import annotations

import glob
import re

from .._models.firewall import Selinux
from .._system import commands
from .._system.processes import read_or_empty

_SELINUXFS = "/sys/fs/selinux"
_LOCAL_PORTS = ("/var/lib/selinux/*/active/ports.local", "/etc/selinux/*/active/ports.local")


def read_selinux(timeout: float) -> Selinux:
    def read_output(*command: str) -> str:
        result = commands.run_command(list(command), timeout)
        return result.stdout.strip().lower() if result and result.status == 0 else ""

    mode = {"1": "enforcing", "0": "permissive"}.get(read_or_empty(f"{_SELINUXFS}/enforce").strip()) or read_output(
        "getenforce"
    )
    if mode not in ("enforcing", "permissive"):
        return Selinux()
    value = read_or_empty(f"{_SELINUXFS}/booleans/haproxy_connect_any")[:1] or read_output(
        "getsebool", "haproxy_connect_any"
    )
    local_ports = "\n".join(read_or_empty(path) for pattern in _LOCAL_PORTS for path in glob.glob(pattern))
    return Selinux(mode, value.endswith(("1", "on")) if value else None, parse_http_ports(local_ports))


def parse_http_ports(text: str) -> list[str]:
    port_ranges = re.findall(r"^\s*portcon\s+tcp\s+(\d+)(?:\s*-\s*(\d+))?\s+\S*:http(?:_cache)?_port_t\b", text, re.M)
    return [f"{first}-{last or first}" for first, last in port_ranges]
