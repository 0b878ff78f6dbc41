"""Simulates how a load balancer's binds and rules route a connection to a backend.

Conditions have three values: True, False, and None for one that cannot be evaluated.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Callable

from .._addresses import get_address_family, is_in_network, normalize_address, normalize_network
from .._parsing.source import SourceMessage
from .balancer import AclTerm, AclTest, Bind, Proxy, ProxyRule

WILDCARDS = ("0.0.0.0", "::")
_PLAIN_HTTP_PORT = 80
# Sample fetches that read data from the client.
_CONTENT_FETCHES = ("sni", "hello", "host", "http", "content")
# Python does not support POSIX classes, and nested quantifiers can cause catastrophic backtracking.
_UNSAFE_PATTERN = re.compile(r"\[:|\[\[|[*+?]\)+[*+{]")


@dataclass(frozen=True)
class IncomingConnection:
    """A client's connection. An empty `address` means any local address; an empty `name`, no SNI or hostname."""

    address: str
    port: int
    name: str = ""
    source: str = ""
    # The balancer selects the backend before the client's first bytes arrive.
    is_before_content: bool = False


@dataclass
class BalancerRoute:
    frontend: Proxy
    bind: Bind
    connection: IncomingConnection
    backend: Proxy | None = None
    # The rule that chose the backend, or that rejects the connection.
    rule: ProxyRule | None = None
    uncertainties: list[SourceMessage] = field(default_factory=list)


def find_listeners(proxies: list[Proxy], port: int) -> list[tuple[Proxy, Bind]]:
    enabled_proxies = [proxy for proxy in proxies if not proxy.disabled]
    return [
        (proxy, bind) for proxy in enabled_proxies for bind in proxy.binds if bind.first_port <= port <= bind.last_port
    ]


def accepts_address(bind: Bind, address: str) -> bool:
    if not address or bind.address == address or not normalize_address(bind.address):
        return True
    if bind.address == "::":
        return get_address_family(address) == 6 or not bind.ipv6_only
    return bind.address == "0.0.0.0" and get_address_family(address) == 4


def find_route(proxies: list[Proxy], connection: IncomingConnection) -> BalancerRoute | None:
    return next(iter(find_routes(proxies, connection)), None)


def find_routes(proxies: list[Proxy], connection: IncomingConnection) -> list[BalancerRoute]:
    """Return every route that `connection` can take. The list is empty if nothing listens."""
    candidates = [
        (proxy, bind)
        for proxy, bind in find_listeners(proxies, connection.port)
        if accepts_address(bind, connection.address)
    ]
    if not candidates:
        return []

    # The kernel prefers an exact address to a wildcard, and the IPv4 wildcard to the IPv6 one.
    # It distributes connections among sockets with the same address (SO_REUSEPORT).
    def get_bind_rank(bind: Bind) -> tuple[bool, bool]:
        return bind.address != connection.address, bind.address == "::"

    best_bind = min((bind for _, bind in candidates), key=get_bind_rank)
    listeners = [(proxy, bind) for proxy, bind in candidates if bind.address == best_bind.address]
    routes = [_select_backend(proxies, BalancerRoute(frontend, bind, connection)) for frontend, bind in listeners]
    early_connection = replace(connection, is_before_content=True)
    for route in list(routes):
        route.uncertainties += [
            bind.uncertainty for _, bind in listeners if bind.uncertainty and bind is not route.bind
        ]
        waits_for_content = _is_waiting_for_content(route)
        if waits_for_content:
            continue
        early_route = _select_backend(proxies, BalancerRoute(route.frontend, route.bind, early_connection))
        if early_route.backend is not route.backend:
            if waits_for_content is None:
                message = "whether its rules wait for the client's first bytes is not evaluated"
                early_route.uncertainties.append(SourceMessage(route.frontend.location, message))
            routes.append(early_route)
    return routes


def _select_backend(proxies: list[Proxy], route: BalancerRoute) -> BalancerRoute:
    """Set the backend, rule and uncertainties of `route`, and return it."""
    frontend = route.frontend
    route.uncertainties = [*filter(None, [route.bind.uncertainty]), *frontend.uncertainties]
    if _is_rejected(route, frontend, "connection", "session", "content"):
        return route
    route.rule = _find_matching_rule(route, [rule for rule in frontend.rules if rule.action == "use_backend"])
    backends = {proxy.name: proxy for proxy in reversed(proxies) if proxy.kind != "frontend" and not proxy.disabled}
    backend_name = route.rule.backend if route.rule else frontend.default_backend
    backend = None
    if backend_name:
        backend = backends.get(backend_name)
    elif frontend.kind == "listen":
        backend = frontend
    if backend and backend is not frontend:
        route.uncertainties += backend.uncertainties
        if _is_rejected(route, backend, "content"):
            return route
    route.backend = backend
    return route


def _is_rejected(route: BalancerRoute, proxy: Proxy, *stages: str) -> bool:
    evaluated_route = route
    if proxy.waits_for_content:
        # With an inspect-delay, the proxy waits for the data that its rules need.
        evaluated_route = replace(route, connection=replace(route.connection, is_before_content=False))
    for stage in stages:
        stage_rules = [rule for rule in proxy.rules if rule.stage == stage and rule.action != "sample"]
        rule = _find_matching_rule(evaluated_route, stage_rules)
        if rule and rule.action == "reject":
            route.rule = rule
            return True
    return False


def _is_waiting_for_content(route: BalancerRoute) -> bool | None:
    """Return whether the frontend waits for the client's first bytes before it selects a backend.

    In mode tcp, that requires an inspect-delay and a content rule that needs those bytes.
    """
    frontend = route.frontend
    if frontend.mode != "tcp":
        return True
    if not frontend.waits_for_content:
        return False
    for rule in frontend.rules:
        if rule.stage != "content":
            continue
        if rule.action == "sample":
            return True
        outcomes = {_evaluate_before_content(terms, route) for terms in rule.condition or [[]]}
        if "true" not in outcomes and "waits" in outcomes:
            return True
        if "unknown" in outcomes:
            return None
        if ("true" in outcomes) != rule.unless:
            return False
    return False


def _evaluate_before_content(terms: list[AclTerm], route: BalancerRoute) -> str:
    """Evaluate the AND of `terms` before the client has sent data. Return true, false, unknown or waits."""
    for term in terms:
        if any(test.fetch in _CONTENT_FETCHES for test in term.tests):
            return "waits"
        result = _evaluate_term(term, route)
        if not result:
            return "unknown" if result is None else "false"
    return "true"


def _find_matching_rule(route: BalancerRoute, rules: list[ProxyRule]) -> ProxyRule | None:
    """Return the first of `rules` that matches, and add an uncertainty to `route` for each that may match."""
    can_change_route = any(rule.action != "accept" for rule in rules)
    for rule in rules:
        result = _evaluate_rule(rule, route)
        if result is not False and can_change_route and (result is None or rule.uncertainty):
            uncertainty = rule.uncertainty or SourceMessage(rule.location, "this condition is not evaluated")
            route.uncertainties.append(uncertainty)
        if result:
            return rule
    return None


def _combine_or(results: Iterable[bool | None]) -> bool | None:
    values = set(results)
    if True in values:
        return True
    return None if None in values else False


def _combine_and(results: Iterable[bool | None]) -> bool | None:
    values = set(results)
    if False in values:
        return False
    return None if None in values else True


def _negate(result: bool | None, negated: bool = True) -> bool | None:
    return result if result is None else result != negated


def _evaluate_term(term: AclTerm, route: BalancerRoute) -> bool | None:
    return _negate(_combine_or(_evaluate_test(test, route) for test in term.tests), term.negated)


def _evaluate_rule(rule: ProxyRule, route: BalancerRoute) -> bool | None:
    if not rule.condition:
        return True
    alternatives = [_combine_and(_evaluate_term(term, route) for term in terms) for terms in rule.condition]
    return _negate(_combine_or(alternatives), rule.unless)


def _evaluate_test(test: AclTest, route: BalancerRoute) -> bool | None:
    connection = route.connection
    is_encrypted = connection.port != _PLAIN_HTTP_PORT
    if test.fetch in _CONTENT_FETCHES and connection.is_before_content:
        return False
    if test.fetch in ("true", "false", "content"):
        return test.fetch != "false"
    if test.fetch == "http":
        return not is_encrypted or route.bind.tls
    if test.fetch == "hello":
        return is_encrypted and _match_number(test, 1)
    if test.fetch == "port":
        return _match_number(test, connection.port)
    if test.fetch in ("source", "destination"):
        bind_address = "" if route.bind.address in WILDCARDS else route.bind.address
        address = connection.source if test.fetch == "source" else connection.address or bind_address
        networks = [normalize_network(value) for value in test.values]
        return is_in_network(address, *filter(None, networks)) if normalize_address(address) and all(networks) else None
    if test.fetch in ("sni", "tls_sni"):
        # ssl_fc_sni is available only if the bind terminates TLS, and req.ssl_sni only if it does not.
        is_sni_visible = is_encrypted and (test.fetch == "tls_sni") == route.bind.tls
        return bool(is_sni_visible and connection.name) and _match_text(test, connection.name)
    if test.fetch == "host":
        return (not is_encrypted or route.bind.tls) and _match_text(test, connection.name or connection.address)
    return None


def _match_number(test: AclTest, number: int) -> bool | None:
    results: list[bool | None] = []
    operator = "eq"
    for value in test.values:
        range_match = re.fullmatch(r"(\d*)([:-]?)(\d*)", value)
        if value in ("eq", "ge", "gt", "le", "lt"):
            operator = value
        elif not range_match or not value:
            results.append(None)
        elif range_match[2]:
            results.append(int(range_match[1] or 0) <= number <= int(range_match[3] or number))
        else:
            results.append(getattr(number, f"__{operator}__")(int(value)))
    return _combine_or(results)


def search_pattern(pattern: str, text: str, ignore_case: bool = False) -> bool | None:
    """Return whether the regular expression `pattern` matches in `text`, or None if it cannot be evaluated."""
    if _UNSAFE_PATTERN.search(pattern):
        return None
    try:
        return bool(re.search(pattern, text, re.I if ignore_case else 0))
    except (re.error, OverflowError, RecursionError):
        return None


def _match_text(test: AclTest, text: str) -> bool | None:
    if test.method == "found":
        return True
    if test.method == "reg":
        return _combine_or(search_pattern(value, text, test.ignore_case) for value in test.values)
    methods: dict[str, Callable[[str], bool]] = {
        "str": text.__eq__,
        "beg": text.startswith,
        "end": text.endswith,
        "sub": text.__contains__,
        "dom": lambda value: f".{value.strip('.')}." in f".{text}.",
    }
    compare = methods.get(test.method)
    if compare is None:
        return None
    return any(compare(value.lower() if test.ignore_case else value) for value in test.values)
