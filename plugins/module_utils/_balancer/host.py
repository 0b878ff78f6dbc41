"""Host information for the load balancer model: name resolution, keepalived addresses and the SELinux domain."""

from __future__ import annotations

import glob
import re
from dataclasses import replace

from .._addresses import normalize_address, remove_duplicates
from .._models.balancer import Proxy
from .._parsing.source import SourceMessage
from .._system import processes
from .._system.network import resolve_names


def resolve_proxy_names(proxies: list[Proxy], timeout: float) -> None:
    """Resolve the server and bind host names of `proxies` in place. A `timeout` of 0 disables the DNS lookups."""
    servers = [server for proxy in proxies for server in proxy.servers if not server.addresses]
    bind_names = [bind.address for proxy in proxies for bind in proxy.binds if not normalize_address(bind.address)]
    addresses_by_name = resolve_names([*bind_names, *(server.host for server in servers)], timeout) if timeout else {}
    for server in servers:
        server.addresses = addresses_by_name.get(server.host, [])
    for proxy in proxies:
        proxy.binds = [
            replace(bind, address=addresses_by_name.get(bind.address, [bind.address])[0]) for bind in proxy.binds
        ]
        for bind in proxy.binds:
            if not normalize_address(bind.address):
                bind.uncertainty = bind.uncertainty or SourceMessage(bind.location, f"{bind.address} does not resolve")


def read_keepalived_addresses() -> list[str]:
    """Return the virtual IP addresses in keepalived's configuration, without their prefix lengths."""
    text = "\n".join(map(processes.read_or_empty, glob.glob("/etc/keepalived/**/*.conf", recursive=True)))
    blocks = re.findall(r"virtual_ipaddress(?:_excluded)?\s*\{([^}]*)\}", re.sub(r"[#!].*", "", text))
    cidrs = [line.split()[0] for block in blocks for line in block.splitlines() if line.strip()]
    return remove_duplicates(filter(None, (normalize_address(cidr.partition("/")[0]) for cidr in cidrs)))


def read_selinux_domain(process: processes.Process | None) -> str:
    """Return the type in the SELinux context (user:role:type:level) of `process`, or an empty string."""
    context_fields = processes.read_or_empty(f"/proc/{process.pid}/attr/current").split(":") if process else []
    return context_fields[2] if len(context_fields) > 2 else ""
