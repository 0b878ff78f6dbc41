"""The check that the load balancer routes each of the cluster's ports to a pool."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import format_endpoint, get_address_family, remove_duplicates
from ....module_utils._models.routing import BalancerRoute, find_listeners
from ....module_utils._ports import HTTP
from ..._desired.balancer import PoolChanges
from ..._desired.fix import Fix
from ..._site.lb import ExpectedListener
from ..._site.site import Site
from ..access import ADDRESS_IS_INFERRED, NODES_ARE_INFERRED
from ..check import BY_FILES, check
from ..finding import FAIL, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..requirements import require_balancer_connections
from .common import (
    IMPACT_BY_PORT,
    adapt_remedy_to_daemon,
    build_member,
    build_service_edit,
    build_service_fix,
    describe_verification_options,
    format_listen_section,
    make_port_key,
    report_missing_configs,
    require_pools,
    uses_balancer,
)


@check(
    "lb.listener",
    title="A listener serves each of 6443, 22623, 443 and 80",
    reason="Traces a connection for each of the cluster's names through binds, ACLs and use_backend rules. Fails if "
    "nothing listens on the planned address, or if some connections reach no backend of this cluster. That happens if "
    "two sections bind one port, if a rule tests the SNI or Host header before the client has sent it, or if a rule "
    "rejects a node.",
    remedy="Add the listener with its pool, or the rule that leads to it.",
    requirements=(require_pools, require_balancer_connections),
    applies=uses_balancer,
    coverage_group=BY_FILES,
)
def check_listener(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_configs(site, causes)
    for listener in site.lb.expected_listeners:
        yield adapt_remedy_to_daemon(site, listener, _evaluate_listener(site, listener))


def _evaluate_listener(site: Site, listener: ExpectedListener) -> Finding:
    service = listener.service
    unrouted = {name: route for name, route in listener.routes.items() if not (route and route.backend)}
    routes = [route for route in listener.routes.values() if route]
    uncertainty = next((message for route in routes for message in route.uncertainties), None)
    accepted_connections = site.lb.get_connections(service, accepted=True)
    has_owner = any(other.owns_address for other in site.lb.expected_listeners if other.service is service)
    if not unrouted and not has_owner and not accepted_connections and site.lb.get_connections(service):
        summary = (
            f"{listener.balancer.title} has a listener, but it is not confirmed that {service.address} is routed to "
            f"{listener.host.name}."
        )
        return make_skip_finding(listener.subject, summary, "See lb.reachable.")
    if site.lb.needs_dedicated_listener(listener):
        return _make_foreign_listener_finding(site, listener, routes[0])
    if not unrouted:
        return _evaluate_routes(site, listener, routes).downgrade_if_uncertain(uncertainty)
    if not routes and accepted_connections and not any(host.has_address(service.address) for host in site.lb.hosts):
        summary = f"{service.label} is served by a balancer that is not in the inventory."
        return make_skip_finding(listener.subject, summary, describe_verification_options(site))
    if not routes:
        return _make_unbound_finding(site, listener)
    finding = _make_unrouted_finding(site, listener, list(unrouted), next(filter(None, unrouted.values())))
    return finding.downgrade_if_uncertain(uncertainty)


def _make_foreign_listener_finding(site: Site, listener: ExpectedListener, route: BalancerRoute) -> Finding:
    service = listener.service
    changes = _build_new_pool(site, listener)
    section = format_listen_section(site, service, service.label)
    return Finding(
        FAIL,
        listener.subject,
        f"{service.label} is served by {route.frontend.name}, which has none of the nodes, so "
        f"{IMPACT_BY_PORT[service.port]}.",
        expected=f"a dedicated listener for this cluster on {service.label}",
        observed=f"{route.frontend.name} binds all addresses ({route.bind.location})",
        remedy=f"On {listener.host.name}, keep that section, add this one, and reload HAProxy:\n{section}",
        has_haproxy_remedy=True,
        fix=build_service_fix(site, listener, {**changes, "own_address": True}) if changes else None,
        cause_keys=[make_port_key(service)],
    )


def _evaluate_routes(site: Site, listener: ExpectedListener, routes: list[BalancerRoute]) -> Finding:
    """Evaluate a `listener` whose `routes` all reach a backend. Other connections to it may still be misrouted."""
    for other_route in listener.other_routes:
        if not site.lb.is_routed_to_nodes(other_route):
            route = listener.routes[other_route.connection.name] or routes[0]
            return _make_misrouted_finding(site, listener, route, other_route)
    proxies = [
        proxy for route in (*routes, *listener.other_routes) for proxy in (route.frontend, route.backend) if proxy
    ]
    risks = remove_duplicates(str(risk) for proxy in proxies for risk in proxy.risks.values())
    frontend = routes[0].frontend
    finding = make_pass_finding(listener.subject, f"{frontend.kind} {frontend.name} serves {listener.service.label}.")
    return finding.downgrade_if_uncertain("; ".join(risks))


def _describe_route_result(route: BalancerRoute) -> str:
    if route.rule and route.rule.action == "reject":
        return "are rejected"
    return f"go to {route.backend.name}" if route.backend else "reach no backend"


def _make_misrouted_finding(
    site: Site, listener: ExpectedListener, route: BalancerRoute, wrong_route: BalancerRoute
) -> Finding:
    port = listener.service.port
    host_name = listener.host.name
    frontend = route.frontend
    result = _describe_route_result(wrong_route)
    is_inferred = False
    if wrong_route.frontend is not frontend:
        other_name = wrong_route.frontend.name
        cause = (
            f"{frontend.name} and {other_name} both bind port {port}, and the kernel distributes connections to both"
        )
        observed = f"{route.bind.location} and {wrong_route.bind.location}; connections for {other_name} {result}"
        remedy = f"On {host_name}, remove one of the two binds, or give each its own address, and reload HAProxy."
    elif wrong_route.connection.is_before_content:
        cause = f"{frontend.name} routes by the client's first bytes without waiting for them"
        location = (route.rule or wrong_route.rule or frontend).location
        observed = f"{location}: connections whose first bytes arrive late {result}"
        lines = [
            f"On {host_name}, add to {frontend.name} ({frontend.location}), before any other "
            "'tcp-request content accept', and reload HAProxy:"
        ]
        if not frontend.waits_for_content:
            lines.append("tcp-request inspect-delay 5s")
        condition = "HTTP" if port == HTTP else "{ req_ssl_hello_type 1 }"
        lines.append(f"tcp-request content accept if {condition}")
        remedy = "\n".join(lines)
    else:
        node = next(node for node in site.nodes if wrong_route.connection.source in node.addresses)
        is_inferred = node.inferred
        location = (wrong_route.rule or route.rule or frontend).location
        cause = f"{frontend.name} routes {node.short_name} differently from other nodes"
        observed = f"{location}: connections from {wrong_route.connection.source} {result}"
        remedy = f"On {host_name}, let the rule at {location} cover all the nodes' addresses, and reload HAProxy."
    return Finding(
        FAIL,
        listener.subject,
        f"{cause}, so only some connections to port {port} arrive.",
        expected=f"every connection routed to {route.backend and route.backend.name}",
        observed=observed,
        remedy=remedy,
        has_haproxy_remedy=True,
    ).downgrade_if_inferred(is_inferred, NODES_ARE_INFERRED)


def _build_new_pool(site: Site, listener: ExpectedListener) -> PoolChanges | None:
    """Return the changes that create the pool of `listener`, or None if its members are unknown or inferred."""
    nodes = site.lb.get_required_members(listener.service)
    if not nodes or any(node.inferred for node in nodes):
        return None
    return {"members": [build_member(site, node) for node in nodes]}


def _make_unbound_finding(site: Site, listener: ExpectedListener) -> Finding:
    service = listener.service
    host_name = listener.host.name
    config_files = listener.balancer.daemon.files
    other_binds = find_listeners(listener.balancer.proxies, service.port)
    changes = _build_new_pool(site, listener)
    fix = None
    if changes and not (other_binds and service.inferred):
        # A new section must not inherit TLS from the defaults, nor be bound to an address that is only inferred.
        edit = build_service_edit(site, service, {**changes, "passthrough": not other_binds})
        fix = Fix([host_name], [replace(edit, address="") if service.inferred else edit])
    if other_binds:
        target = f"port {service.port} on {service.address}"
        observed = format_list(
            f"{proxy.name} binds only {format_endpoint(bind.address, service.port)} ({bind.location})"
            for proxy, bind in other_binds
        )
    else:
        target = f"port {service.port}"
        observed = f"no bind for port {service.port} in {format_list(config_files)}"
    if len(other_binds) == 1:
        proxy, bind = other_binds[0]
        line = f"bind {service.address}:{service.port}"
        if get_address_family(service.address) == 6:
            line += " v6only"
        remedy = f"If {proxy.name} is this cluster's, add to it ({bind.location}) and reload HAProxy:\n{line}"
    else:
        section = format_listen_section(site, service)
        remedy = f"On {host_name}, add to {config_files[-1]} and reload HAProxy:\n{section}"
    finding = Finding(
        FAIL,
        listener.subject,
        f"Nothing serves {target}, so {IMPACT_BY_PORT[service.port]}.",
        expected=f"a listener on {service.label}",
        observed=observed,
        remedy=remedy,
        has_haproxy_remedy=True,
        fix=fix,
        cause_keys=[make_port_key(service)],
    )
    is_inferred = bool(other_binds) and service.inferred and not listener.owns_address
    return finding.downgrade_if_inferred(is_inferred, ADDRESS_IS_INFERRED)


def _format_routing_directive(site: Site, listener: ExpectedListener, names: list[str]) -> str:
    """Return the HAProxy directive that routes `names`. An empty name is a connection by IP address."""
    backend_names = (route.backend.name for route in listener.routes.values() if route and route.backend)
    backend_name = next(backend_names, "<this cluster's backend>")
    if not all(names):
        return f"default_backend {backend_name}"
    sample = "hdr(host)" if listener.service.port == HTTP else "req.ssl_sni"
    pattern = f"-m end -i .apps.{site.plan.domain}" if listener.service.is_ingress else f"-i {' '.join(names)}"
    return f"use_backend {backend_name} if {{ {sample} {pattern} }}"


def _make_unrouted_finding(site: Site, listener: ExpectedListener, names: list[str], route: BalancerRoute) -> Finding:
    frontend = route.frontend
    rule = route.rule
    service = listener.service
    targets = format_list(name or "the IP address (no hostname)" for name in names)
    finding = Finding(
        FAIL,
        listener.subject,
        f"Connections for {targets} on port {service.port} reach no backend, so {IMPACT_BY_PORT[service.port]}.",
        expected="a rule or default that routes to this cluster's pool",
        cause_keys=[make_port_key(service)],
    )
    if rule and rule.action == "reject":
        finding.observed = f"{rule.location} rejects the connection"
        finding.remedy = f"Let these connections pass the rule at {rule.location}."
        return finding
    finding.has_haproxy_remedy = True
    if rule or frontend.default_backend:
        backend_name = rule.backend if rule else frontend.default_backend
        finding.observed = f"{(rule or frontend).location}: the backend {backend_name} is missing or disabled"
        finding.remedy = f"Define or enable that backend on {listener.host.name}, and reload HAProxy."
        return finding
    frontend_label = f"{frontend.name} ({frontend.location})"
    directive = _format_routing_directive(site, listener, names)
    finding.observed = f"{frontend_label} has no use_backend rule that matches, and no default_backend"
    finding.remedy = f"On {listener.host.name}, add to {frontend_label} and reload HAProxy:\n{directive}"
    if changes := _build_new_pool(site, listener):
        finding.fix = build_service_fix(site, listener, changes)
    return finding
