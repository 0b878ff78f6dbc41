"""Converts the configuration of nginx's stream module to the load balancer model."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._addresses import normalize_address, normalize_host, split_endpoint
from ..._models.balancer import AclTerm, AclTest, BackendServer, Bind, Proxy, ProxyRule
from ..._parsing import braces
from ..._parsing.braces import Statement
from ..._parsing.source import ConfigError, ConfigFiles, SourceMessage, UnreadableError

_SNI_VARIABLE = "$ssl_preread_server_name"
_UNEVALUATED = re.compile(r"server_name|pass|return|js_.*|.*_by_lua.*|limit_conn|proxy_bind|health_check")


class NginxConfig:
    def __init__(self, files: ConfigFiles, path: str) -> None:
        missing_includes: list[Statement] = []
        self.top_statements = braces.load_statements(files, path, braces.NGINX, missing_includes)
        stream_blocks = _filter_statements(self.top_statements, "stream")[:1]
        self.stream = stream_blocks[0] if stream_blocks else None
        self.http_blocks = _filter_statements(self.top_statements, "http")
        for include in missing_includes:
            is_optional = "*" in include.get_argument() and not _is_within(include, stream_blocks)
            if not is_optional and not _is_within(include, self.http_blocks):
                raise UnreadableError(include.location, f"the included file {include.get_argument()} is missing")
        self.proxies: list[Proxy] = []
        # By id() of a proxy or a server. The implicit upstream of `proxy_pass HOST:PORT` maps to that statement.
        self.statements: dict[int, Statement] = {}
        self._build_proxies()

    def list_stream_directives(self, keyword: str) -> list[Statement]:
        return _filter_statements(self.stream.children, keyword) if self.stream else []

    def find_setting(self, server: Statement, keyword: str) -> Statement | None:
        """Return the directive `keyword` of the block `server`, or else the one inherited from `stream`."""
        return server.find_child(keyword) or (self.stream.find_child(keyword) if self.stream else None)

    def _is_enabled(self, server: Statement, keyword: str) -> bool:
        setting = self.find_setting(server, keyword)
        return bool(setting and setting.get_argument().lower() == "on")

    def _add_proxy(self, proxy: Proxy, statement: Statement) -> None:
        self.proxies.append(proxy)
        self.statements[id(proxy)] = statement

    def _build_proxies(self) -> None:
        for block in self.list_stream_directives("upstream"):
            pool = Proxy(block.get_argument().lower(), "upstream", block.location, is_passive=True)
            self._add_proxy(pool, block)
            pool.servers = [self._build_server(line) for line in _filter_statements(block.children, "server")]
            method = next(filter(None, map(block.find_child, ("hash", "least_conn", "least_time", "random"))), None)
            if method:
                pool.balance = method.keyword
                pool.locations["balance"] = method.location
        for block in self.list_stream_directives("server"):
            self._add_listener(block)
        self._add_http_listeners()
        for http_block in self.http_blocks:
            self._add_http_targets(http_block)

    def _add_http_listeners(self) -> None:
        """Add a frontend for each `http` server, with only its ports."""
        bound_endpoints: set[tuple[str, int]] = set()
        server_blocks = [block for http in self.http_blocks for block in _filter_statements(http.children, "server")]
        for block in server_blocks:
            binds = [bind for bind in _parse_binds(block) if (bind.address, bind.first_port) not in bound_endpoints]
            bound_endpoints.update((bind.address, bind.first_port) for bind in binds)
            if not binds:
                continue
            proxy = Proxy(f"http:{binds[0].first_port}", "frontend", block.location, "http", binds=binds)
            self._add_proxy(proxy, block)
            if any(map(_list_pass_directives, self.http_blocks)):
                message = "proxying in the http block is not evaluated"
                proxy.uncertainties.append(SourceMessage(block.location, message))

    def _add_http_targets(self, http_block: Statement) -> None:
        """Add one proxy with all hosts to which `http_block` passes requests."""
        upstreams = {block.get_argument(): block for block in _filter_statements(http_block.children, "upstream")}
        server_lines = [line for block in upstreams.values() for line in _filter_statements(block.children, "server")]
        servers = []
        for statement in (*server_lines, *_list_pass_directives(http_block)):
            target = re.sub(r"^\w+://|/.*", "", statement.get_argument())
            if target not in upstreams and normalize_host(split_endpoint(target, 0)[0]):
                servers.append(self._build_server(statement, target))
        if servers:
            self._add_proxy(Proxy("http", "web", http_block.location, servers=servers), http_block)

    def _build_server(self, statement: Statement, target: str = "") -> BackendServer:
        target = target or statement.get_argument()
        host, port = split_endpoint(target, 0)
        address = normalize_address(host)
        server = BackendServer(target, address or host.lower(), port or None, statement.location)
        server.addresses = [address] if address else []
        server.backup = "backup" in statement.words[2:]
        server.disabled = "down" in statement.words[2:]
        self.statements[id(server)] = statement
        return server

    def _add_listener(self, block: Statement) -> None:
        binds = list(_parse_binds(block))
        if not binds:
            return
        listener = Proxy(f"stream:{binds[0].first_port}", "frontend", block.location, binds=binds)
        self._add_proxy(listener, block)
        listener.rules = list(self._parse_access_rules(block))
        for child in block.children:
            if _UNEVALUATED.fullmatch(child.keyword):
                listener.uncertainties.append(SourceMessage(child.location, f"{child.keyword} is not evaluated"))
        proxy_pass = block.find_child("proxy_pass")
        if proxy_pass and "$" in proxy_pass.get_argument():
            self._add_map_rules(listener, block, proxy_pass)
        elif proxy_pass:
            listener.default_backend = self._configure_pool(block, proxy_pass, proxy_pass.get_argument())

    def _configure_pool(self, block: Statement, statement: Statement, target: str) -> str:
        """Apply the settings of the server block `block` to the upstream `target`, and return the upstream's name."""
        name = target.lower()
        pool = next((proxy for proxy in self.proxies if (proxy.kind, proxy.name) == ("upstream", name)), None)
        if pool is None and split_endpoint(target, 0)[1]:
            pool = Proxy(name, "upstream", statement.location, is_passive=True)
            self._add_proxy(pool, statement)
            pool.servers = [self._build_server(statement, target)]
        servers = pool.servers if pool else []
        for server in servers:
            server.tls = server.tls or self._is_enabled(block, "proxy_ssl")
            server.sends_proxy_protocol = server.sends_proxy_protocol or self._is_enabled(block, "proxy_protocol")
        for keyword, no_retry_value in (("proxy_next_upstream", "off"), ("proxy_next_upstream_tries", "1")):
            setting = self.find_setting(block, keyword)
            if pool and setting and setting.get_argument().lower() == no_retry_value:
                pool.locations["gives_up"] = setting.location
        return name

    def _parse_access_rules(self, block: Statement) -> Iterator[ProxyRule]:
        directives = _filter_statements(block.children, "allow", "deny")
        if not directives and self.stream:
            directives = _filter_statements(self.stream.children, "allow", "deny")
        for directive in directives:
            source = directive.get_argument()
            if source == "unix:":
                continue
            test = AclTest("source", directive.location, "ip", values=[source])
            condition = [] if source == "all" else [[AclTerm(False, [test])]]
            action = "accept" if directive.keyword == "allow" else "reject"
            yield ProxyRule(action, directive.location, stage="connection", condition=condition)

    def _add_map_rules(self, listener: Proxy, block: Statement, proxy_pass: Statement) -> None:
        """Add a rule to `listener` for each entry of the SNI map that defines the variable in `proxy_pass`."""
        variable = proxy_pass.get_argument()
        map_blocks = self.list_stream_directives("map")
        sni_map = next(
            (candidate for candidate in map_blocks if candidate.words[1:] == [_SNI_VARIABLE, variable]), None
        )
        entries = [entry for entry in sni_map.children if len(entry.words) == 2] if sni_map else []
        if not sni_map or any("$" in entry.words[1] for entry in entries):
            listener.uncertainties.append(SourceMessage(proxy_pass.location, f"{variable} is not evaluated"))
            return
        listener.waits_for_content = True
        ranked_rules = []
        for entry in entries:
            pool_name = self._configure_pool(block, entry, entry.words[1])
            self.statements[id(entry)] = entry
            if entry.words[0] == "default":
                listener.default_backend = pool_name
            elif self._is_enabled(block, "ssl_preread"):
                rank, tests = _parse_map_key(entry, bool(sni_map.find_child("hostnames")))
                rule = ProxyRule("use_backend", entry.location, pool_name, condition=[[AclTerm(False, tests)]])
                ranked_rules.append((rank, rule))
        listener.rules.append(ProxyRule("sample", sni_map.location, stage="content"))
        listener.rules += [rule for _, rule in sorted(ranked_rules, key=lambda pair: pair[0])]


def _filter_statements(statements: list[Statement], *keywords: str) -> list[Statement]:
    return [statement for statement in statements if statement.keyword in keywords]


def _is_within(include: Statement, outer_blocks: list[Statement]) -> bool:
    blocks = (block for outer_block in outer_blocks for block in (outer_block, *outer_block.iter_descendants()))
    offset = include.first_token.start
    return any(
        block.source is include.source and block.first_token.start < offset < block.last_token.end for block in blocks
    )


def _list_pass_directives(block: Statement) -> list[Statement]:
    return [statement for statement in block.iter_descendants() if statement.keyword.endswith("_pass")]


def _parse_map_key(entry: Statement, has_wildcards: bool) -> tuple[tuple[int, int], list[AclTest]]:
    """Return the sort key and the SNI tests of the map entry `entry`.

    nginx tries exact names, then the longest leading wildcard, the longest trailing one, and regular expressions.
    """
    key = entry.words[0]
    location = entry.location
    if key.startswith("~"):
        pattern = key.lstrip("~*").replace("(?<", "(?P<")
        return (3, 0), [AclTest("sni", location, "reg", key.startswith("~*"), [pattern])]
    if has_wildcards and key.startswith(("*.", ".")):
        suffix = key.lstrip("*")
        tests = [AclTest("sni", location, "end", True, [suffix])]
        if key.startswith("."):
            tests.append(AclTest("sni", location, "str", True, [key[1:]]))
        return (1, -len(suffix)), tests
    if has_wildcards and key.endswith(".*"):
        return (2, -len(key)), [AclTest("sni", location, "beg", True, [key[:-1]])]
    return (0, 0), [AclTest("sni", location, "str", True, [key])]


def _parse_binds(block: Statement) -> Iterator[Bind]:
    for listen in _filter_statements(block.children, "listen"):
        text = listen.get_argument()
        options = listen.words[2:]
        if text.startswith("unix:") or {"udp", "quic"} & set(options):
            continue
        match = re.fullmatch(r"(?:(.+):)?([0-9]{1,5})(?:-([0-9]{1,5}))?|(.+)", text)
        if not match:
            raise ConfigError(listen.location, "'listen' requires a value")
        host = (match[1] or match[4] or "*").replace("*", "0.0.0.0")
        first_port = int(match[2] or 80)
        yield Bind(
            address=normalize_address(host) or host,
            first_port=first_port,
            last_port=int(match[3] or first_port),
            location=listen.location,
            tls="ssl" in options,
            ipv6_only="ipv6only=off" not in options,
            expects_proxy_protocol="proxy_protocol" in options,
        )
