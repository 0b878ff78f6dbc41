"""Edits an existing pool: its members, mode and balancing algorithm."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Callable

from ..._addresses import format_endpoint, normalize_address
from ..._balancer.desired import Member, allocate_name, matches_identifiers
from ..._editing.workspace import Splice, UnsafeEditError, replace_token
from ..._models.balancer import API_CHECK_OPTIONS, BackendServer, Proxy, is_member_port
from ..._models.routing import BalancerRoute
from ..._ports import API, INGRESS_PORTS
from .edit_probes import ProbeEditor
from .layout import Layout
from .splices import append_text, find_option_indexes, remove_directive, remove_options, replace_words
from .syntax import Directive

# The option tables map each option to its number of values.
_PER_SERVER_OPTIONS = {
    "backup": 0,
    "disabled": 0,
    "id": 1,
    "cookie": 1,
    "track": 1,
    "addr": 1,
    "guid": 1,
    "verifyhost": 1,
}
_TLS_OPTIONS = {
    "ssl": 0, "strict-sni": 0, "no-sslv3": 0, "no-tlsv10": 0, "no-tlsv11": 0, "no-tls-tickets": 0, "crt": 1,
    "crt-list": 1, "alpn": 1, "npn": 1, "ca-file": 1, "verify": 1, "ciphers": 1, "ciphersuites": 1, "ssl-min-ver": 1,
    "ssl-max-ver": 1,
}  # fmt: skip
# Returns whether a member's FQDN can be written instead of its address.
CanResolve = Callable[[Member], bool]


def format_server_address(member: Member, template: BackendServer | None, port: int, can_resolve: CanResolve) -> str:
    """Format the endpoint of `member` like that of `template`: by name or address family, with or without a port."""
    if template is None:
        return format_endpoint(member.address, port)
    if not normalize_address(template.host) and member.fqdn and can_resolve(member):
        host = member.fqdn
    else:
        addresses = filter(normalize_address, (member.address, *member.aliases))
        host = next((address for address in addresses if (":" in address) == (":" in template.host)), member.address)
    if template.port is None and not template.port_offset:
        return f"{host}:" if ":" in host else host
    return format_endpoint(host, port)


class PoolEditor:
    def __init__(self, layout: Layout, route: BalancerRoute, backend: Proxy, can_resolve: CanResolve) -> None:
        self.layout = layout
        self.route = route
        self.backend = backend
        self.can_resolve = can_resolve
        self.service = layout.service

    def plan_edits(self) -> list[Splice]:
        """Return the edits of the first step that has any. The caller applies them and parses the files again."""
        steps = (
            self._ensure_members,
            self._remove_absent_members,
            self._enable_passthrough,
            self._repair_health_check,
            self._enable_round_robin,
        )
        for step in steps:
            splices = list(step())
            if splices:
                self.layout.require_dedicated_backend(self.route, self.backend)
                return splices
        return []

    def _get_directive(self, server: BackendServer) -> Directive:
        return self.layout.get_directive(server.location)

    def _is_serving_port(self, server: BackendServer) -> bool:
        port = server.port or self.service.port + server.port_offset
        return is_member_port(port, self.service.port) and not server.disabled

    def _ensure_members(self) -> Iterator[Splice]:
        servers = self.backend.servers
        port = self.service.port
        new_members = []
        for member in self.service.members:
            member_servers = [server for server in servers if matches_identifiers(server, member.identifiers)]
            if any(map(self._is_serving_port, member_servers)):
                continue
            misaddressed_servers = [server for server in servers if self.layout.is_misaddressed_member(server, member)]
            if member_servers and member_servers[0].disabled:
                yield from self._enable_server(member_servers[0])
            elif member_servers:
                self._require_single_port()
                yield self._replace_endpoint(member_servers[0], format_endpoint(member_servers[0].host, port))
            elif misaddressed_servers:
                self._require_single_port()
                server = misaddressed_servers[0]
                yield self._replace_endpoint(server, format_server_address(member, server, port, self.can_resolve))
            else:
                new_members.append(member)
        if new_members:
            anchor = self._get_directive(servers[-1]) if servers else self.layout.find_last_directive(self.backend)
            used_names = {server.name for server in servers}
            lines = [self._format_server(member, used_names) for member in new_members]
            yield self.layout.build_insertion(self.backend, lines, anchor)

    def _replace_endpoint(self, server: BackendServer, endpoint: str) -> Splice:
        directive = self._get_directive(server)
        return replace_token(directive.source, directive.tokens[2], endpoint)

    def _require_single_port(self) -> None:
        """Refuse a backend that several ports share, such as 80 and 443, if its servers have a fixed port."""
        frontends = [proxy for proxy in self.layout.proxies if self.backend in self.layout.list_backends(proxy)]
        ports = {bind.first_port for frontend in frontends for bind in frontend.binds}
        has_several_backends = len(self.layout.list_backends(self.route.frontend)) > 1
        if len(ports) > 1 and not has_several_backends and any(server.port for server in self.backend.servers):
            message = f"{self.backend.name} serves several ports, but its servers have one fixed port"
            raise UnsafeEditError(self.backend.location, message)

    def _enable_server(self, server: BackendServer) -> list[Splice]:
        directive = self._get_directive(server)
        options = {"disabled": 0}
        if " weight 0 " in f" {' '.join(directive.words)} ":
            options["weight"] = 1
        return remove_options(directive, 3, options) or [append_text(directive, "enabled")]

    def _format_server(self, member: Member, used_names: set[str]) -> str:
        """Format the server line of `member` like the last working server, preferably a cluster node."""
        working_servers = list(filter(self._is_serving_port, self.backend.servers))
        cluster_servers = list(filter(self.layout.is_cluster_server, working_servers))
        template = next(reversed(cluster_servers or working_servers), None)
        if template:
            directive = self._get_directive(template)
            skipped_indexes = find_option_indexes(directive, 3, _PER_SERVER_OPTIONS)
            options = [
                token.text for index, token in enumerate(directive.tokens[3:], 3) if index not in skipped_indexes
            ]
        elif self.backend.check_path and self.service.port == API:
            options = [API_CHECK_OPTIONS]
        else:
            options = ["check"]
        if member.backup:
            options.append("backup")
        preferred_name = member.fqdn if template and member.fqdn and "." in template.name else member.name
        name = allocate_name([preferred_name], used_names)
        address = format_server_address(member, template, self.service.port, self.can_resolve)
        return " ".join(["server", name, address, *options])

    def _remove_absent_members(self) -> Iterator[Splice]:
        for server in self.layout.find_servers_to_remove(self.backend):
            yield remove_directive(self._get_directive(server))

    def _set_directive(self, proxy: Proxy, keyword: str, value: str) -> Splice:
        directive = self.layout.find_last_directive(proxy, keyword)
        if directive:
            return replace_words(directive, 1, value)
        return self.layout.build_insertion(proxy, [f"{keyword} {value}"])

    def _enable_passthrough(self) -> Iterator[Splice]:
        if not self.service.passthrough:
            return
        frontend = self.route.frontend
        bind = self.route.bind
        if frontend.mode != "tcp" or bind.tls:
            self.layout.require_dedicated_frontend(frontend)
        for proxy in (frontend, self.backend):
            if proxy.mode != "tcp":
                self._require_no_access_rule(proxy)
                yield self._set_directive(proxy, "mode", "tcp")
        if bind.tls:
            yield from remove_options(self.layout.get_directive(bind.location), 2, _TLS_OPTIONS)
        for server in self.backend.servers:
            directive = self._get_directive(server)
            # An option that is not on the line comes from default-server, and must be negated.
            if server.tls:
                yield from remove_options(directive, 3, {"ssl": 0}) or [append_text(directive, "no-ssl")]
                if server.check and not server.check_tls:
                    yield append_text(directive, "check-ssl")
            elif server.sends_proxy_protocol and self.service.port not in INGRESS_PORTS:
                options = {word: 0 for word in directive.words if word.startswith("send-proxy")}
                splices = remove_options(directive, 3, options)
                yield from splices or [append_text(directive, "no-send-proxy no-send-proxy-v2")]

    def _require_no_access_rule(self, proxy: Proxy) -> None:
        for action in ("deny", "auth", "reject", "tarpit", "silent-drop"):
            rule = self.layout.find_last_directive(proxy, "http-request", action)
            if rule:
                raise UnsafeEditError(rule.location, "mode tcp would disable this access rule")

    def _repair_health_check(self) -> Iterator[Splice]:
        if self.service.health_check:
            yield from ProbeEditor(self.layout, self.backend).plan_edits()

    def _enable_round_robin(self) -> Iterator[Splice]:
        if not self.service.roundrobin:
            return
        if not re.match("roundrobin|leastconn|static-rr|random|first", self.backend.balance):
            yield self._set_directive(self.backend, "balance", "roundrobin")
        yield from map(remove_directive, self.layout.find_directives(self.backend, "stick"))
