"""Converts HAProxy's sections to proxies, applying `defaults` and `default-server`."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ..._models.balancer import Bind, Proxy, ProxyRule
from ..._parsing.source import ConfigError, ConfigFiles, SourceMessage
from . import keywords, probes, servers
from .conditions import ConditionParser
from .syntax import NOT_TCP, PROXY_KINDS, Directive, Section, parse_milliseconds, split_address

_MODES = ("tcp", "http", "log", "spop", "health", "cli", "haterm")
_DIVERTING_ACTIONS = ("set-dst", "switch-mode", "use-service", "expect-", "set-src", "lua.")
_PASSIVE_ACTIONS = ("capture", "set-var", "unset-var", "track-sc", "sc-", "set-log-level", "set-nice", "set-priority")
# For each timeout: the minimum plausible value in milliseconds, and the section kind that ignores it.
# A smaller value was probably intended as seconds.
_MIN_TIMEOUTS = {
    "client": (2000, "backend"), "server": (2000, "frontend"), "tunnel": (2000, "frontend"),
    "connect": (100, "frontend"), "check": (100, "frontend"), "inspect-delay": (100, ""),
}  # fmt: skip


@dataclass
class _Defaults:
    proxy: Proxy
    server_lines: list[Directive]
    probe: probes.HealthCheckConfig


def build_proxies(sections: list[Section], files: ConfigFiles) -> list[Proxy]:
    proxies = []
    map_rules: list[tuple[Proxy, ProxyRule]] = []
    defaults_by_name: dict[str, _Defaults] = {}
    latest_defaults: _Defaults | None = None
    for section in sections:
        if section.kind not in PROXY_KINDS:
            continue
        words = section.header.words
        parent = None
        if words[-2:-1] == ["from"]:
            parent = defaults_by_name.get(words[-1])
        elif section.kind != "defaults":
            parent = latest_defaults
        builder = _ProxyBuilder(section, parent, files)
        if section.kind == "defaults":
            latest_defaults = _Defaults(builder.proxy, builder.server_lines, builder.probe)
            defaults_by_name[section.name] = latest_defaults
        else:
            builder.finish_proxy()
            proxies.append(builder.proxy)
            map_rules += [(builder.proxy, rule) for rule in builder.conditions.map_rules]
    # HAProxy uses the default backend if a map entry names a nonexistent one.
    backend_names = {proxy.name for proxy in proxies if proxy.kind != "frontend"}
    for proxy, rule in map_rules:
        rule.backend = rule.backend if rule.backend in backend_names else proxy.default_backend
    return proxies


def list_runtime_sockets(sections: list[Section]) -> list[str]:
    word_lists = [
        directive.words for section in sections if section.kind == "global" for directive in section.directives
    ]
    return [words[2] for words in word_lists if words[:2] == ["stats", "socket"] and len(words) > 2]


class _ProxyBuilder:
    def __init__(self, section: Section, parent: _Defaults | None, files: ConfigFiles) -> None:
        base = parent.proxy if parent else Proxy("", "", section.header.location)
        self.proxy = replace(
            base,
            name=section.name,
            kind=section.kind,
            location=section.header.location,
            binds=[],
            servers=[],
            rules=list(base.rules),
            locations=dict(base.locations),
            uncertainties=[*base.uncertainties, *filter(None, [section.header.uncertainty])],
            risks=dict(base.risks),
        )
        self.server_lines = list(parent.server_lines) if parent else []
        inherited_probe = parent.probe if parent else probes.HealthCheckConfig()
        self.probe = inherited_probe.apply_overrides(list(filter(probes.is_health_check_directive, section.directives)))
        self.conditions = ConditionParser(files)
        words = section.header.words
        if section.kind in ("frontend", "listen") and len(words) > 2 and ":" in words[2]:
            self._add_binds(section.header, words[2:])  # The syntax of HAProxy 1.5.
        for directive in section.directives:
            if self._apply_directive(directive) and directive.uncertainty:
                self.proxy.uncertainties.append(directive.uncertainty)

    def finish_proxy(self) -> None:
        proxy = self.proxy
        proxy.probe, proxy.probe_uncertainty = self.probe.build_steps()
        requests = [(step.request.path, step.location) for step in proxy.probe if step.request]
        if requests:
            path, location = max(requests, key=lambda request: request[0] == "/readyz")
            proxy.check_path = path
            proxy.locations["check_path"] = location
        proxy.check_connects_tls = any(step.tls for step in proxy.probe)
        ignored_keywords = {name for name, (_, kind) in _MIN_TIMEOUTS.items() if kind == proxy.kind}
        if proxy.mode == "tcp":
            ignored_keywords |= keywords.HTTP_ONLY
        proxy.risks = {name: risk for name, risk in proxy.risks.items() if name not in ignored_keywords}

    def _apply_directive(self, directive: Directive) -> bool:
        """Apply `directive` to the proxy, and return whether it affects a modelled setting."""
        keyword, *values = directive.words
        if keyword == "bind" and values:
            self._add_binds(directive, values)
        elif keyword == "server":
            servers.add_server(self.proxy, directive, self.server_lines)
        elif keyword == "default-server":
            self.server_lines.append(directive)
        elif keyword == "acl":
            self.conditions.declare_acl(directive)
        elif keyword == "use_backend":
            self.proxy.rules += self.conditions.parse_use_backend(directive)
        elif keyword == "tcp-request" and len(values) > 1:
            self._apply_tcp_request(directive, values[0], values[1])
        elif keyword == "mode" and next(iter(values), "") not in _MODES and not directive.uncertainty:
            raise ConfigError(directive.location, "mode needs tcp or http")
        elif keyword in keywords.DIVERTING or values == ["transparent"]:
            self.proxy.uncertainties.append(SourceMessage(directive.location, f"{keyword} is not evaluated"))
        elif settings := _parse_settings(keyword, values):
            for name, value in settings.items():
                setattr(self.proxy, name, value)
                self.proxy.locations[name] = directive.location
        elif not probes.is_health_check_directive(directive):
            self._classify_unmodelled_directive(directive)
            return False
        return True

    def _classify_unmodelled_directive(self, directive: Directive) -> None:
        """Record an unmodelled `directive` as a risk, unless it is known to be neutral."""
        keyword = directive.words[0]
        first_argument = "".join(directive.words[1:2])
        second_argument = "".join(directive.words[2:3])
        if keyword == "timeout":
            self._apply_timeout(directive, first_argument, second_argument)
        elif keyword in ("no", "default") and first_argument == "option":
            self.proxy.risks.pop(f"option {second_argument}", None)
        elif keyword == "option" and first_argument not in keywords.NEUTRAL_OPTIONS:
            self._add_risk(directive, f"option {first_argument}" if first_argument in keywords.OPTIONS else keyword)
        elif keyword not in (*keywords.NEUTRAL_KEYWORDS, "option", "no") and not _is_header_rewrite(
            keyword, first_argument
        ):
            self._add_risk(directive, keyword if keyword in keywords.PROXY else "this line")

    def _add_risk(self, directive: Directive, name: str) -> None:
        self.proxy.risks.setdefault(name, SourceMessage(directive.location, f"{name} is not evaluated"))

    def _apply_timeout(self, directive: Directive, name: str, value: str) -> None:
        self.proxy.risks.pop(name, None)
        if name not in _MIN_TIMEOUTS:
            return
        min_timeout_ms, _ = _MIN_TIMEOUTS[name]
        timeout_ms = parse_milliseconds(value) or 0
        if 0 < timeout_ms < min_timeout_ms:
            message = (
                f"a timeout of {timeout_ms} ms may interrupt connections; a number without a unit is in milliseconds"
            )
            self.proxy.risks[name] = SourceMessage(directive.location, message)

    def _apply_tcp_request(self, directive: Directive, stage: str, action: str) -> None:
        if stage == "inspect-delay":
            self.proxy.waits_for_content = parse_milliseconds(action) != 0
            self._apply_timeout(directive, stage, action)
        elif action in ("accept", "reject", "silent-drop"):
            rule = self.conditions.parse_rule("accept" if action == "accept" else "reject", directive, 3)
            self.proxy.rules.append(replace(rule, stage=stage))
        elif action.startswith(_DIVERTING_ACTIONS):
            self.proxy.uncertainties.append(
                SourceMessage(directive.location, f"{action.partition('(')[0]} is not evaluated")
            )
        elif not action.startswith(_PASSIVE_ACTIONS):
            self._add_risk(directive, "tcp-request")
        elif stage == "content" and re.search(r"\breq[._]|\bhdr|payload", " ".join(directive.words[3:])):
            self.proxy.rules.append(ProxyRule("sample", directive.location, stage=stage))

    def _add_binds(self, directive: Directive, values: list[str]) -> None:
        uncertainty = directive.uncertainty
        scope_option = next((word for word in values[1:] if word in ("interface", "namespace")), None)
        if scope_option and not uncertainty:
            uncertainty = SourceMessage(directive.location, f"{scope_option} is not evaluated")
        remaining_words = iter([] if "ssl" in values else values[1:])
        for word in remaining_words:
            if word in keywords.BIND_VALUES:
                next(remaining_words, "")
            elif word not in keywords.BIND_FLAGS and not NOT_TCP.match(values[0]):
                self._add_risk(directive, "an option of this bind")
        for text in values[0].split(","):
            if NOT_TCP.match(text):
                continue
            host, ports = split_address(text)
            port_range = re.fullmatch(r"(\d+)(?:-(\d+))?", ports)
            if not port_range and not directive.uncertainty:
                raise ConfigError(directive.location, f"bind needs address:port, not '{text}'")
            bind = Bind(
                address=host,
                first_port=int(port_range[1]) if port_range else 1,
                last_port=int(port_range[2] or port_range[1]) if port_range else 65535,
                location=directive.location,
                tls="ssl" in values,
                ipv6_only="v6only" in values and "v4v6" not in values,
                expects_proxy_protocol="accept-proxy" in values,
                uncertainty=uncertainty,
            )
            self.proxy.binds.append(bind)


def _parse_settings(keyword: str, values: list[str]) -> dict[str, str | bool]:
    if keyword in ("mode", "default_backend", "balance") and values:
        return {keyword: values[0]}
    if keyword in ("disabled", "enabled"):
        return {"disabled": keyword == "disabled"}
    if keyword == "cookie" or (keyword == "stick" and values[:1] in (["on"], ["match"])):
        return {"sticky": True}
    return {}


def _is_header_rewrite(keyword: str, action: str) -> bool:
    return keyword.startswith("http-") and action in ("add-header", "set-header", "del-header", "capture")
