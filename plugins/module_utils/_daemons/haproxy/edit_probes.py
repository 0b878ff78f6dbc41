"""Edits a pool's health check so that its nodes pass it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._editing.workspace import Splice, UnsafeEditError, replace_token
from ..._models.balancer import MAX_DETECTION_SECONDS, READYZ_DIRECTIVE, BackendServer, Proxy
from ..._models.probing import predict_health_check_failure
from ..._node_services import CONTROL_PORTS, ROUTER_PORTS
from ..._ports import API
from . import probes
from .layout import Layout
from .splices import append_text, remove_directive, remove_options, replace_words

EXPECT_OK = "http-check expect status 200"


class ProbeEditor:
    def __init__(self, layout: Layout, backend: Proxy) -> None:
        self.layout = layout
        self.backend = backend
        self.port = layout.service.port
        self.directives = list(filter(probes.is_health_check_directive, layout.get_section(backend).directives))

    def plan_edits(self) -> Iterator[Splice]:
        servers = [server for server in self.backend.servers if not server.disabled and not server.tracks]
        desired_servers = list(map(self._find_passing_variant, servers))
        if self.port == API and self.backend.check_path != "/readyz":
            yield from self._set_readyz_path()
        elif None in desired_servers:
            yield from self._replace_health_check()
        else:
            for server, desired in zip(servers, filter(None, desired_servers)):
                yield from self._update_server_options(server, desired)

    def _find_passing_variant(self, server: BackendServer) -> BackendServer | None:
        """Return the variant of `server` with the fewest changed options that passes the pool's health check."""
        open_ports = CONTROL_PORTS if self.port in CONTROL_PORTS else ROUTER_PORTS
        traffic_port = server.port or self.port + server.port_offset
        without_proxy_protocol = replace(server, check_sends_proxy_protocol=False)
        for base in (server, without_proxy_protocol, replace(without_proxy_protocol, check_port=None)):
            for variant in (base, replace(base, check_tls=not base.check_tls)):
                failure = predict_health_check_failure(self.backend, variant, traffic_port, open_ports)
                if not failure or (variant is server and not failure.is_certain):
                    return variant
        return None

    def _update_server_options(self, server: BackendServer, desired: BackendServer) -> Iterator[Splice]:
        directive = self.layout.get_directive(server.location)
        added_options = [] if server.check else ["check"]
        removed_options: dict[str, int] = {}

        def disable_option(option: str, value_count: int, override: str) -> None:
            removed_options[option] = value_count
            if option not in directive.words:  # It is inherited from default-server.
                added_options.append(override)

        if desired.check_tls and not server.check_tls:
            removed_options["no-check-ssl"] = 0
            added_options.append("check-ssl")
            if "verify" not in directive.words and not server.ca_file_location:
                added_options.append("verify none")
        if server.check_tls and not desired.check_tls:
            disable_option("check-ssl", 0, "no-check-ssl")
        if server.check_sends_proxy_protocol and not desired.check_sends_proxy_protocol:
            disable_option("check-send-proxy", 0, "no-check-send-proxy")
        if server.check_port != desired.check_port:
            disable_option("port", 1, f"port {server.port or self.port}")
        if self.port == API and server.detection_seconds > MAX_DETECTION_SECONDS:
            removed_options.update(inter=1, rise=1, fall=1)
            added_options.append("inter 10s fall 2 rise 3")
        yield from remove_options(directive, 3, removed_options)
        if added_options:
            yield append_text(directive, " ".join(added_options))

    def _set_readyz_path(self) -> Iterator[Splice]:
        """Change the request's path to /readyz, and keep its headers."""
        self._require_single_step()
        sends = self.layout.find_directives(self.backend, "http-check", "send")
        send = next((directive for directive in reversed(sends) if "uri" in directive.words[:-1]), None)
        if not send or not self.backend.check_path:
            yield from self._replace_health_check()
            return
        yield replace_token(send.source, send.tokens[send.words.index("uri") + 1], "/readyz")
        # The expect rules for the old path do not apply to /readyz.
        expect_rules = self.layout.find_directives(self.backend, "http-check", "expect")
        if expect_rules:
            yield replace_words(expect_rules[0], 0, EXPECT_OK)
            yield from map(remove_directive, expect_rules[1:])

    def _build_default_lines(self) -> list[str]:
        """Return the health check directives: /readyz for the API, and a TCP connect for the other ports."""
        layout = self.layout
        if self.port != API:
            inherits_health_check = any(map(probes.is_health_check_directive, layout.find_inherited_directives()))
            return ["option tcp-check"] if inherits_health_check else []
        # Before HAProxy 2.2, an expect rule in `defaults` still applies after the pool's own `option httpchk`.
        inherits_expect_rule = layout.find_inherited_directives("http-check", "expect")
        if inherits_expect_rule or layout.find_directives(self.backend, "http-check", "expect"):
            return [READYZ_DIRECTIVE, EXPECT_OK]
        return [READYZ_DIRECTIVE]

    def _replace_health_check(self) -> Iterator[Splice]:
        self._require_single_step()
        new_lines = self._build_default_lines()
        old_directives = [directive for directive in self.directives if directive.words[1:2] != ["send-state"]]
        if [" ".join(directive.words) for directive in old_directives] == new_lines:
            message = f"no health check was found that the servers of {self.backend.name} pass"
            raise UnsafeEditError(self.backend.location, message)
        for directive, text in zip(old_directives, new_lines):
            if " ".join(directive.words) != text:
                yield replace_words(directive, 0, text)
        yield from map(remove_directive, old_directives[len(new_lines) :])
        additional_lines = new_lines[len(old_directives) :]
        if additional_lines:
            yield self.layout.build_insertion(
                self.backend, additional_lines, old_directives[-1] if old_directives else None
            )

    def _require_single_step(self) -> None:
        additional_sends = self.layout.find_directives(self.backend, "http-check", "send")[1:]
        script_lines = self.layout.find_directives(self.backend, "tcp-check") or additional_sends
        if script_lines:
            reason = "sends several requests" if additional_sends else "is scripted"
            message = f"this pool's health check {reason}, and a repair would replace it"
            raise UnsafeEditError(script_lines[0].location, message)
