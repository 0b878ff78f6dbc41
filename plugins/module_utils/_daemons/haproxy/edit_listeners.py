"""Routes a port to a pool by adding a bind, a rule, or new sections in the style of the existing file."""

from __future__ import annotations

import re
from dataclasses import replace

from ..._addresses import get_address_family
from ..._balancer.desired import Member, allocate_name, matches_identifiers
from ..._editing.workspace import Splice, UnsafeEditError, append_lines, insert_lines_after
from ..._models.balancer import API_CHECK_OPTIONS, READYZ_DIRECTIVE
from ..._models.routing import WILDCARDS, BalancerRoute, find_listeners
from ..._parsing.source import SourceFile, SourceLocation
from ..._ports import API, CLUSTER_PORTS, INGRESS_PORTS
from .edit_pools import CanResolve, format_server_address
from .edit_probes import EXPECT_OK
from .layout import Layout

# The rest of a line, and the following indented comments or commented-out servers.
_TRAILING_COMMENTS = re.compile(r"[^\n]*(\n[ \t]*#[ \t]*server\b[^\n]*|\n[ \t]+#[^\n]*)*")


class ListenerEditor:
    def __init__(self, layout: Layout, last_file: SourceFile, can_resolve: CanResolve) -> None:
        self.layout = layout
        self.last_file = last_file
        self.can_resolve = can_resolve
        self.service = layout.service
        # New sections copy the style of another pool of the cluster, preferably one for the same kind of node.
        is_ingress = self.service.port in INGRESS_PORTS
        ports = sorted(CLUSTER_PORTS, key=lambda port: (port in INGRESS_PORTS) != is_ingress)
        sibling = next(layout.iter_cluster_pools(*ports), None)
        self._sibling_frontend = sibling[0] if sibling else None
        self._sibling_backend = sibling[1] if sibling else None

    def add_listener(self) -> list[Splice]:
        """Add a bind to the cluster's frontend for the service's port or, if there is none, new sections."""
        layout = self.layout
        service = self.service
        for frontend, _ in layout.iter_cluster_pools(service.port):
            layout.require_dedicated_frontend(frontend)
            last_bind = layout.find_last_directive(frontend, "bind")
            return [layout.build_insertion(frontend, [f"bind {service.address}:{service.port}"], last_bind)]
        self._require_members()
        listener_lines = [f"bind {self._choose_bind_arguments()}", "mode tcp"]
        if self._sibling_frontend and layout.find_directives(self._sibling_frontend, "option", "tcplog"):
            listener_lines.append("option tcplog")
        style_proxies = [self._sibling_frontend] if self._sibling_frontend else layout.proxies
        name = self._allocate_section_name()
        pool_lines = self._build_pool_lines()
        if not any(proxy.kind == "frontend" for proxy in style_proxies):
            return self._add_sections([(f"listen {name}", [*listener_lines, *pool_lines])])
        frontend_section = (f"frontend {name}", [*listener_lines, f"default_backend {name}"])
        backend_section = (f"backend {name}", ["mode tcp", *pool_lines])
        return self._add_sections([frontend_section, backend_section])

    def attach_backend(self, route: BalancerRoute) -> list[Splice]:
        """Add a backend to the frontend of `route`, which accepts the connection but selects no backend."""
        layout = self.layout
        frontend = route.frontend
        if route.rule or frontend.default_backend:
            raise UnsafeEditError(
                route.rule.location if route.rule else frontend.location,
                "this rejects the connection, or names a backend that is missing",
            )
        layout.require_dedicated_frontend(frontend)
        routes = filter(None, map(layout.select_route, self.service.server_names))
        backend = next((other_route.backend for other_route in routes if other_route.backend), None)
        if backend:
            name = backend.name
            section_splices = []
        else:
            self._require_members()
            name = self._allocate_section_name()
            section_splices = self._add_sections(
                [(f"backend {name}", [f"mode {frontend.mode}", *self._build_pool_lines()])]
            )
        if self.service.server_names and frontend.rules:
            line = f"use_backend {name} if {{ {self._format_name_acl()} }}"
        else:
            line = f"default_backend {name}"
        return [layout.build_insertion(frontend, [line], layout.find_last_directive(frontend)), *section_splices]

    def _format_name_acl(self) -> str:
        sample = "hdr(host)" if self.service.port == 80 else "req.ssl_sni"
        for name in self.service.server_names:
            if ".apps." in name:
                return f"{sample} -i -m end .apps.{name.partition('.apps.')[2]}"
        return f"{sample} -i {' '.join(self.service.server_names)}"

    def _require_members(self) -> None:
        if not self.service.members:
            raise UnsafeEditError(
                SourceLocation(self.last_file.path),
                f"no pool serves port {self.service.port}, and no members were given for one",
            )

    def _allocate_section_name(self) -> str:
        return allocate_name([self.service.name], {proxy.name for proxy in self.layout.proxies})

    def _choose_bind_arguments(self) -> str:
        """Bind the wildcard address unless the port is in use or the sibling binds only specific addresses."""
        port = self.service.port
        sibling = self._sibling_frontend
        sibling_addresses = [bind.address for bind in sibling.binds] if sibling else []
        specific_addresses = sibling_addresses if set(sibling_addresses).isdisjoint(WILDCARDS) else []
        address = self.service.address or next(iter(specific_addresses), "")
        if address and (specific_addresses or find_listeners(self.layout.proxies, port)):
            return f"{address}:{port}"
        if get_address_family(address) == 6 or sibling_addresses[:1] == ["::"]:
            return f":::{port} v4v6"
        last_bind = self.layout.find_last_directive(sibling, "bind") if sibling else None
        sibling_host = last_bind.words[1].partition(":")[0] if last_bind else "*"
        wildcard = sibling_host if sibling_host in ("", "0.0.0.0") else "*"
        return f"{wildcard}:{port}"

    def _build_pool_lines(self) -> list[str]:
        port = self.service.port
        lines = ["balance source" if port in INGRESS_PORTS else "balance roundrobin"]
        if port == API:
            lines.append(READYZ_DIRECTIVE)
            if self.layout.find_inherited_directives("http-check"):
                lines.append(EXPECT_OK)
        elif any(self.layout.find_inherited_directives("option", name) for name in ("httpchk", "ssl-hello-chk")):
            lines.append("option tcp-check")
        used_names: set[str] = set()
        return [*lines, *(self._format_server(member, used_names) for member in self.service.members)]

    def _format_server(self, member: Member, used_names: set[str]) -> str:
        """Format the server line of `member` like its line, or another node's, in the sibling backend."""
        port = self.service.port
        servers = self._sibling_backend.servers if self._sibling_backend else []
        same_node = next((server for server in servers if matches_identifiers(server, member.identifiers)), None)
        template = same_node or next(filter(self.layout.is_cluster_server, servers), None)
        address = format_server_address(member, template and replace(template, port=port), port, self.can_resolve)
        options = [API_CHECK_OPTIONS if port == API else "check inter 1s"]
        if member.backup and (same_node is None or same_node.backup):
            options.append("backup")
        # Routers that expect the PROXY protocol on one port also expect it on the other.
        if template and template.sends_proxy_protocol and port in INGRESS_PORTS and template.port in INGRESS_PORTS:
            template_words = self.layout.get_directive(template.location).words
            options.append("send-proxy-v2" if "send-proxy-v2" in template_words else "send-proxy")
        names = [member.name, member.fqdn]
        if same_node and re.fullmatch(r"[\w.:-]+", same_node.name):
            names.insert(0, same_node.name)
        return " ".join(["server", allocate_name(names, used_names), address, *options])

    def _add_sections(self, sections: list[tuple[str, list[str]]]) -> list[Splice]:
        """Insert `sections` (header and body) after the sibling backend, so that the same `defaults` apply."""
        sibling = self.layout.get_section(self._sibling_backend) if self._sibling_backend else None
        indent = self.layout.get_indent(sibling)
        from_clause = f" from {sibling.header.words[-1]}" if sibling and sibling.header.words[-2:-1] == ["from"] else ""
        lines = []
        for header, body in sections:
            lines += ["", header + from_clause, *(indent + line for line in body)]
        if sibling is None:
            return [append_lines(self.last_file, lines)]
        last_directive = sibling.directives[-1]
        end = last_directive.tokens[-1].end
        comments = _TRAILING_COMMENTS.match(last_directive.source.text, end)
        return [insert_lines_after(last_directive.source, comments.end() if comments else end, lines)]
