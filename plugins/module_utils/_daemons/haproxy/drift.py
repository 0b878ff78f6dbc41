"""Finds differences between the running HAProxy and its files, caused by runtime commands or unloaded edits."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..._addresses import normalize_address
from ..._models.balancer import BackendServer, Proxy
from ..._parsing.source import SourceLocation, SourceMessage
from ..._system.network import resolve_names
from .runtime_client import LiveServer, ServerKey
from .syntax import Directive, Section

_RESOLVE_TIMEOUT_SECONDS = 5
_MAX_TEMPLATE_SLOTS = 10_000


def expand_server_templates(sections: list[Section]) -> list[Section]:
    """Return `sections` with each server-template replaced by one server line per slot."""
    return [
        replace(section, directives=[line for directive in section.directives for line in _expand_template(directive)])
        for section in sections
    ]


def _expand_template(directive: Directive) -> list[Directive]:
    keyword, prefix, slot_range, *arguments = [*directive.words, "", ""]
    match = re.fullmatch(r"(?:(\d+)-)?(\d+)", slot_range)
    if keyword != "server-template" or not match:
        return [directive]
    numbers = range(int(match[1] or 1), int(match[2]) + 1)[:_MAX_TEMPLATE_SLOTS]
    return [replace(directive, words=["server", f"{prefix}{number}", *filter(None, arguments)]) for number in numbers]


def map_servers_by_key(proxies: list[Proxy]) -> dict[ServerKey, BackendServer]:
    return {(proxy.name, server.name): server for proxy in proxies if not proxy.disabled for server in proxy.servers}


def find_server_drift(
    foreign_servers: Mapping[ServerKey, LiveServer],
    proxies: list[Proxy],
    identifiers: set[str],
    main_location: SourceLocation,
) -> Iterator[SourceMessage]:
    """Report where the running `foreign_servers` differ from `proxies`. `identifiers` are the cluster's nodes."""
    file_servers = map_servers_by_key(proxies)
    uncertain_backends = {proxy.name for proxy in proxies if proxy.uncertainties}
    static_names = [
        server.host
        for key, server in file_servers.items()
        if key in foreign_servers and not normalize_address(server.host) and not server.has_resolver
    ]
    addresses_by_name = resolve_names(static_names, _RESOLVE_TIMEOUT_SECONDS)
    for key, live_server in foreign_servers.items():
        if live_server.backend in uncertain_backends:
            continue
        difference = describe_server_difference(live_server, file_servers.get(key), addresses_by_name)
        if difference:
            location = file_servers[key].location if key in file_servers else main_location
            message = f"{live_server.label} {difference}, which a reload would change; make the two agree first"
            yield SourceMessage(location, message)
    foreign_backends = {backend for backend, _ in foreign_servers} - uncertain_backends
    for (backend, name), server in file_servers.items():
        is_cluster_node = identifiers & {server.host, *server.addresses}
        if backend in foreign_backends and (backend, name) not in foreign_servers and not is_cluster_node:
            yield SourceMessage(
                server.location, f"someone has added {backend}/{name} without a reload; reload HAProxy first"
            )


def find_port_drift(
    listening_ports: set[int], sections: list[Section], proxies: list[Proxy], main_location: SourceLocation
) -> Iterator[SourceMessage]:
    """Report each of `listening_ports` that is no longer in the files."""
    binds = [bind for proxy in proxies if not proxy.disabled for bind in proxy.binds]
    # Peers, log forwarders and the stats socket also listen.
    other_sections = [section for section in sections if section.kind not in ("listen", "frontend")]
    other_words = [word for section in other_sections for directive in section.directives for word in directive.words]
    other_text = " ".join(other_words) + " "
    for port in sorted(listening_ports):
        if not any(bind.first_port <= port <= bind.last_port for bind in binds) and f":{port} " not in other_text:
            message = f"HAProxy listens on port {port}, which is no longer in its files; reload it first"
            yield SourceMessage(main_location, message)


def describe_server_difference(
    live_server: LiveServer, file_server: BackendServer | None, addresses_by_name: Mapping[str, list[str]]
) -> str:
    """Describe the first difference between `live_server` and `file_server`, or return "" if they agree."""
    if file_server is None:
        return "is running but is not in the file"
    addresses = [file_server.host] if normalize_address(file_server.host) else addresses_by_name.get(file_server.host)
    if addresses and live_server.address and live_server.address not in addresses:
        return f"runs with the address {live_server.address}, but the file has {addresses[0]}"
    if live_server.is_from_srv:
        return ""
    if file_server.port and live_server.port != file_server.port:
        return f"runs with the port {live_server.port}, but the file has {file_server.port}"
    if live_server.initial_weight != file_server.weight:
        return f"runs with the weight {live_server.initial_weight}, but the file has {file_server.weight}"
    is_disabled = live_server.is_disabled_in_file or not live_server.initial_weight
    if is_disabled == file_server.disabled:
        return ""
    return "is enabled only in the file" if is_disabled else "is disabled only in the file"
