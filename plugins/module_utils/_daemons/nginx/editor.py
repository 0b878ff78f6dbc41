"""Repairs nginx's stream blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._addresses import format_endpoint, get_address_family
from ..._balancer.desired import DesiredService, Member, allocate_name, matches_identifiers
from ..._balancer.editing import BalancerEditor
from ..._balancer.ownership import Ownership
from ..._editing import blocks
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS
from ..._editing.workspace import Splice, UnsafeEditError, append_lines, remove_paragraph, replace_token
from ..._models.balancer import BackendServer, Proxy, is_member_port
from ..._models.routing import WILDCARDS, BalancerRoute, find_listeners
from ..._parsing import braces
from ..._parsing.braces import Statement
from ..._parsing.source import SourceLocation
from ..._ports import CLUSTER_PORTS, INGRESS_PORTS
from ..._system.daemon import ValidationResult
from . import reader
from .config import NginxConfig
from .verifier import NginxVerifier


class NginxEditor(BalancerEditor):
    def load_config(self) -> None:
        self.config = NginxConfig(self.files, self.instance.config[0])

    def _load_layout(self, service: DesiredService) -> Ownership:
        self.load_config()
        self._resolve_servers(self.config.proxies, service)
        return Ownership(self.config.proxies, service, self._accepts_connections)

    def apply_item(self, item: DesiredService) -> None:
        self.files.edit_until_stable(lambda: self._plan_next_edits(self._load_layout(item)))

    def _get_statement(self, element: Proxy | BackendServer) -> Statement:
        return self.config.statements[id(element)]

    def _plan_next_edits(self, layout: Ownership) -> list[Splice]:
        if layout.service.absent:
            return list(self._remove_service(layout))
        steps = (
            self._ensure_members,
            self._remove_absent_members,
            self._enable_passthrough,
            self._enable_retries,
            self._enable_round_robin,
        )
        for name in layout.service.server_names or [""]:
            route = self._find_cluster_route(layout, name)
            if route is None:
                return self._add_listener(layout)
            if route.backend is None:
                for uncertainty in route.uncertainties:
                    raise UnsafeEditError(uncertainty.location, uncertainty.message)
                message = f"this routes {name or 'the port'} to no upstream; add the route manually"
                raise UnsafeEditError((route.rule or route.frontend).location, message)
            for step in steps:
                if splices := list(step(layout, route, route.backend)):
                    layout.require_dedicated_backend(route, route.backend)
                    return splices
        return []

    def _add_listener(self, layout: Ownership) -> list[Splice]:
        service = layout.service
        for frontend, _ in layout.iter_cluster_pools(service.port):
            layout.require_dedicated_frontend(frontend)
            listen_lines = [child for child in self._get_statement(frontend).children if child.keyword == "listen"]
            return [
                blocks.insert_after(listen_lines[-1], [f"listen {format_endpoint(service.address, service.port)};"])
            ]
        if not service.members:
            location = SourceLocation(self.instance.config[0])
            raise UnsafeEditError(location, f"no members were given for port {service.port}")
        for proxy, _ in find_listeners(layout.proxies, service.port):
            if proxy.mode == "http":
                message = f"this http server has port {service.port}, which stream cannot share"
                raise UnsafeEditError(proxy.location, message)
        return [self._add_blocks(layout)]

    def _add_blocks(self, layout: Ownership) -> Splice:
        """Add an upstream and a server block, if possible after another server block of the cluster."""
        service = layout.service
        sibling = next((frontend for frontend, _ in layout.iter_cluster_pools(*CLUSTER_PORTS)), None)
        name = allocate_name([service.name], {proxy.name for proxy in layout.proxies})
        upstream_lines = [_format_server(member, member.address, service.port, [], True) for member in service.members]
        server_lines = [f"listen {_choose_listen_endpoint(layout, sibling)};", f"proxy_pass {name};"]
        # With the default of 60 s, each member that is powered off delays connections by a minute.
        if not self.config.list_stream_directives("proxy_connect_timeout"):
            server_lines.append("proxy_connect_timeout 2s;")

        server_blocks = self.config.list_stream_directives("server")
        template = self._get_statement(sibling) if sibling else next(reversed(server_blocks), None)
        indent = blocks.get_inner_indent(template) if template else "    "
        lines = []
        for header, body in ((f"upstream {name}", upstream_lines), ("server", server_lines)):
            lines += ["", f"{header} {{", *(indent + line for line in body), "}"]
        if sibling and template:
            return blocks.insert_after(template, lines)
        if self.config.stream:
            return blocks.insert_at_end(self.config.stream, lines)
        indented_lines = [indent + line if line else "" for line in lines[1:]]
        return append_lines(self.files.read_file(self.instance.config[0]), ["", "stream {", *indented_lines, "}"])

    def _ensure_members(self, layout: Ownership, route: BalancerRoute, pool: Proxy) -> Iterator[Splice]:
        port = layout.service.port
        new_members = []
        for member in layout.service.members:
            servers = [server for server in pool.servers if matches_identifiers(server, member.identifiers)]
            if any(is_member_port(server.port or 0, port) and not server.disabled for server in servers):
                continue
            if not servers:
                new_members.append(member)
            elif servers[0].disabled:
                yield from _remove_word(self._get_statement(servers[0]), "down")
            else:
                statement = self._get_statement(servers[0])
                yield replace_token(statement.source, statement.tokens[1], format_endpoint(servers[0].host, port))
        if new_members:
            yield self._add_servers(pool, new_members, port)

    def _add_servers(self, pool: Proxy, members: list[Member], port: int) -> Splice:
        """Add a server line for each of `members`, in the style of the last enabled server of `pool`."""
        block = self._get_statement(pool)
        if not block.opening_brace:
            raise UnsafeEditError(pool.location, "this passes to a single server; create an upstream block first")
        template = next((server for server in reversed(pool.servers) if not server.disabled), None)
        options = [word for word in self._get_statement(template).words[2:] if word != "backup"] if template else []
        uses_names = template and template.addresses != [template.host]
        supports_backup = pool.balance not in ("hash", "random")
        lines = []
        for member in members:
            host = member.fqdn if uses_names and member.fqdn and self._can_resolve(member) else member.address
            lines.append(_format_server(member, host, port, options, supports_backup))
        return blocks.insert_into(block, lines)

    def _remove_absent_members(self, layout: Ownership, route: BalancerRoute, pool: Proxy) -> Iterator[Splice]:
        for server in layout.find_servers_to_remove(pool):
            yield blocks.remove_statement_with_comment(self._get_statement(server))

    def _enable_passthrough(self, layout: Ownership, route: BalancerRoute, pool: Proxy) -> Iterator[Splice]:
        if not layout.service.passthrough:
            return
        block = self._get_statement(route.frontend)
        splices = list(self._override_setting(block, "proxy_ssl", "on", "off"))
        if layout.service.port not in INGRESS_PORTS:
            splices += self._override_setting(block, "proxy_protocol", "on", "off")
        for child in block.children:
            if child.keyword == "listen" and child.location == route.bind.location:
                splices += _remove_word(child, "ssl")
        if splices:
            layout.require_dedicated_frontend(route.frontend)
        yield from splices

    def _enable_retries(self, layout: Ownership, route: BalancerRoute, pool: Proxy) -> Iterator[Splice]:
        if layout.service.health_check:
            block = self._get_statement(route.frontend)
            yield from self._override_setting(block, "proxy_next_upstream", "off", "on")
            yield from self._override_setting(block, "proxy_next_upstream_tries", "1", "0")

    def _override_setting(self, block: Statement, keyword: str, old_value: str, new_value: str) -> Iterator[Splice]:
        """If `keyword` is `old_value` in `block`, even by inheritance, set it to `new_value` in `block` only."""
        setting = self.config.find_setting(block, keyword)
        if not setting or setting.get_argument().lower() != old_value:
            return
        if setting in block.children:
            yield blocks.replace_values(setting, 1, new_value)
        else:
            yield blocks.insert_into(block, [f"{keyword} {new_value};"])

    def _enable_round_robin(self, layout: Ownership, route: BalancerRoute, pool: Proxy) -> Iterator[Splice]:
        if layout.service.roundrobin:
            for child in self._get_statement(pool).children:
                if child.keyword == "hash":
                    yield blocks.remove_statement(child)

    def _remove_service(self, layout: Ownership) -> Iterator[Splice]:
        pool = layout.find_retired_pool()
        if pool is None:
            return
        map_blocks = self.config.list_stream_directives("map")
        entries = [entry for map_block in map_blocks for entry in map_block.children if _is_entry_for(entry, pool)]
        listeners = [proxy for proxy in layout.proxies if pool in layout.list_backends(proxy) and proxy is not pool]
        dedicated_listeners = [listener for listener in listeners if self._is_dedicated_listener(listener, pool)]
        yield from map(blocks.remove_statement, entries)
        for proxy in (*dedicated_listeners, pool):
            block = self._get_statement(proxy)
            if block.opening_brace:
                yield remove_paragraph(block.source, block.first_token.start, block.last_token.end)

    def _is_dedicated_listener(self, listener: Proxy, pool: Proxy) -> bool:
        """Return whether `listener` passes only to `pool`."""
        # Read the map itself, because the model omits targets such as a UNIX socket.
        proxy_pass = self._get_statement(listener).find_child("proxy_pass")
        map_blocks = [
            map_block
            for map_block in self.config.list_stream_directives("map")
            if proxy_pass and map_block.words[2:] == [proxy_pass.get_argument()]
        ]
        entries = [entry for map_block in map_blocks for entry in map_block.children if len(entry.words) > 1]
        if not all(_is_entry_for(entry, pool) for entry in entries):
            return False
        for uncertainty in listener.uncertainties:
            message = f"{uncertainty.message}, so this listener may serve others; remove it manually"
            raise UnsafeEditError(uncertainty.location, message)
        return True

    def create_verifier(self, items: Sequence[DesiredService]) -> NginxVerifier:
        return NginxVerifier(self.instance, list(map(self._load_layout, items)))

    def _validate_file(self, path: str) -> ValidationResult:
        return reader.check_config(self.instance, path, VALIDATOR_TIMEOUT_SECONDS, self.validate_command)

    def validate_current_files(self) -> ValidationResult:
        return self._validate_file(self.instance.config[0])

    def validate_edited_files(self) -> ValidationResult:
        main_path = self.instance.config[0]
        with self.stage_for_validation(main_path, blocks.flatten_includes(self.files, main_path, braces.NGINX)) as path:
            return self._validate_file(path)


def _choose_listen_endpoint(layout: Ownership, sibling: Proxy | None) -> str:
    """Use the service's address if `sibling` binds no wildcard or the port is in use, and else a wildcard."""
    service = layout.service
    binds_specific_addresses = sibling and all(bind.address not in WILDCARDS for bind in sibling.binds)
    if service.address and (binds_specific_addresses or find_listeners(layout.proxies, service.port)):
        return format_endpoint(service.address, service.port)
    if get_address_family(service.address) == 6:
        return format_endpoint("::", service.port)
    return str(service.port)


def _is_entry_for(entry: Statement, pool: Proxy) -> bool:
    return [word.lower() for word in entry.words[1:]] == [pool.name]


def _format_server(member: Member, host: str, port: int, options: list[str], supports_backup: bool) -> str:
    words = ["server", format_endpoint(host, port), *options]
    if member.backup and supports_backup:
        words.append("backup")
    return " ".join(words) + ";"


def _remove_word(statement: Statement, word: str) -> list[Splice]:
    token_pairs = zip(statement.tokens[1:], statement.tokens[2:])
    return [Splice(statement.source, previous.end, token.end) for previous, token in token_pairs if token.text == word]
