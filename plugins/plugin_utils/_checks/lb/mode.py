"""The check that the load balancer uses TCP passthrough."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._ports import HTTP
from ..._site.lb import BackendPool
from ..._site.site import Site
from ..check import BY_FILES, check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding
from .common import (
    IMPACT_BY_PORT,
    adapt_remedy_to_daemon,
    build_service_fix,
    report_missing_pools,
    require_pools,
    uses_balancer,
)


@check(
    "lb.mode",
    title="The balancer uses TCP passthrough",
    reason="Nodes and clients need end-to-end TLS. Fails if the effective mode on 6443, 22623 or 443 is http, if the "
    "balancer terminates or originates TLS, or if it sends the PROXY protocol to the API. Warns for mode http on 80, "
    "and for uses of the PROXY protocol that need a matching setting in the router or in an upstream balancer.",
    remedy="Set mode tcp in the frontend and its backend, and remove ssl from the bind and server lines.",
    requirements=(require_pools,),
    applies=uses_balancer,
    coverage_group=BY_FILES,
)
def check_mode(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_pools(site, causes)
    for pool in site.lb.pools:
        finding = _evaluate_mode(site, pool).downgrade_if_uncertain(pool.uncertainty)
        yield adapt_remedy_to_daemon(site, pool.listener, finding)


def _evaluate_mode(site: Site, pool: BackendPool) -> Finding:
    listener = pool.listener
    bind = pool.route.bind
    # A listen section is both frontend and backend.
    proxies = {(proxy.kind, proxy.name): proxy for proxy in (pool.route.frontend, pool.backend)}.values()
    http_proxies = [proxy for proxy in proxies if proxy.mode != "tcp"]
    tls_server = next((server for server in pool.backend.servers if server.tls), None)
    send_proxy_server = next((server for server in pool.backend.servers if server.sends_proxy_protocol), None)
    expects_header = bind.expects_proxy_protocol and listener.owns_address

    observations = [
        f"{proxy.kind} {proxy.name} has mode {proxy.mode} ({proxy.locations.get('mode')})" for proxy in http_proxies
    ]
    actions = []
    if http_proxies:
        sections = format_list(f"{proxy.kind} {proxy.name} ({proxy.location})" for proxy in http_proxies)
        actions.append(f"set 'mode tcp' in {sections}")
    if bind.tls:
        observations.append(f"bind has ssl ({bind.location})")
        actions.append(f"remove 'ssl crt ...' from {bind.location}")
    if tls_server:
        observations.append(f"server {tls_server.name} has ssl ({tls_server.location})")
        actions.append("remove 'ssl' from the servers")
    if send_proxy_server and not listener.service.is_ingress:
        observations.append(f"server {send_proxy_server.name} has send-proxy ({send_proxy_server.location})")
        actions.append("remove 'send-proxy' from the servers")
    if expects_header:
        observations.append(f"bind has accept-proxy ({bind.location})")
        actions.append(f"remove 'accept-proxy' from {bind.location}")
    if not observations:
        summary = f"Port {pool.port} is passed through as TCP."
        return _make_proxy_protocol_warning(pool) or make_pass_finding(listener.subject, summary)

    uses_tls = bind.tls or bool(tls_server)
    is_tolerable = pool.port == HTTP and not uses_tls and not expects_header
    if is_tolerable and (warning := _make_proxy_protocol_warning(pool)):
        return warning
    if uses_tls:
        fault = "terminates or originates TLS"
    elif http_proxies:
        fault = "is proxied as HTTP"
    else:
        fault = "uses the PROXY protocol"
    impact = "; the OpenShift documentation requires plain TCP" if is_tolerable else f", so {IMPACT_BY_PORT[pool.port]}"
    return Finding(
        WARN if is_tolerable else FAIL,
        listener.subject,
        f"Port {pool.port} {fault} at the balancer{impact}.",
        expected="mode tcp, with no TLS or PROXY protocol at the balancer",
        observed="; ".join(observations),
        remedy=f"On {listener.host.name}, {', '.join(actions)}, and reload HAProxy.",
        has_haproxy_remedy=True,
        fix=None if expects_header else build_service_fix(site, listener, {"passthrough": True}, on_request=uses_tls),
    )


def _make_proxy_protocol_warning(pool: BackendPool) -> Finding | None:
    """Return a warning if `pool` uses the PROXY protocol, since the peer's configuration cannot be checked."""
    senders = [server for server in pool.backend.servers if server.sends_proxy_protocol and not server.disabled]
    if pool.route.bind.expects_proxy_protocol:
        observed = f"bind has accept-proxy ({pool.route.bind.location})"
        condition = "a balancer in front of this one sends it"
    elif senders:
        observed = f"server {senders[0].name} has send-proxy ({senders[0].location})"
        condition = "a manifest sets protocol: PROXY for the default IngressController"
    else:
        return None
    return Finding(
        WARN,
        pool.listener.subject,
        f"Port {pool.port} uses the PROXY protocol, so {IMPACT_BY_PORT[pool.port]} unless {condition}.",
        expected="plain TCP, or the PROXY protocol at both ends",
        observed=observed,
        remedy=f"On {pool.listener.host.name}, remove that option and reload HAProxy, unless {condition}.",
        has_haproxy_remedy=True,
        uncertainty=f"Check by hand that {condition}.",
    )
