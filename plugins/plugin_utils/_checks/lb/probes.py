"""Checks of the pools' health checks, balancing algorithm and runtime member states."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import format_endpoint, remove_duplicates
from ....module_utils._models.balancer import (
    API_CHECK_OPTIONS,
    MAX_DETECTION_SECONDS,
    READYZ_DIRECTIVE,
    BackendServer,
    Proxy,
    is_member_port,
)
from ....module_utils._models.probing import HealthCheckFailure, predict_health_check_failure
from ....module_utils._node_services import CONTROL_PORTS, ROUTER_PORTS
from ....module_utils._parsing.source import SourceMessage
from ....module_utils._ports import API, HTTP, IGNITION
from ..._plan import steps
from ..._site.lb import BackendPool
from ..._site.site import Site
from ..access import NODES_ARE_INFERRED
from ..check import BY_FILES, NOT_NEEDED, check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .common import build_service_fix, format_pool, format_server, report_missing_pools, require_pools, uses_balancer

# The replica count of the default IngressController.
_DEFAULT_ROUTER_COUNT = 2
_PERSISTENT_ALGORITHMS = ("source", "uri", "url_param", "hdr", "rdp-cookie", "hash")


@check(
    "lb.health_check",
    title="The health checks detect which nodes are ready",
    reason="Predicts how a ready node responds to the pool's health check, and fails if the method, path, port, TLS "
    "setting or expected response would mark the node as down. Also fails if a pool with the bootstrap node has no "
    "health check, because traffic then goes to nodes that are not up. Warns if 6443 is not checked at /readyz or an "
    "unready member takes over 30 s to be marked as down, and if an ingress pool with more nodes than routers has no "
    "health check. nginx has no active health checks, so it must retry with the next member.",
    remedy="Add or correct the health check.",
    requirements=(require_pools,),
    applies=uses_balancer,
    coverage_group=BY_FILES,
)
def check_health_check(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_pools(site, causes, API, IGNITION)
    for pool in site.lb.pools:
        servers = [server for server in pool.backend.servers if not server.disabled]
        if pool.backend.is_passive:
            finding: Finding | None = _evaluate_passive_check(site, pool, servers)
        else:
            finding = _evaluate_active_check(site, pool, servers)
        if finding:
            yield finding.downgrade_if_uncertain(pool.uncertainty).restrict_to_ports(pool.port)


def _evaluate_passive_check(site: Site, pool: BackendPool, servers: list[BackendServer]) -> Finding:
    subject = pool.listener.subject
    title = pool.listener.balancer.title
    location = pool.backend.locations.get("gives_up")
    if location and len(servers) > 1:
        is_fatal = site.plan.phase != "installed" and any(map(site.lb.is_bootstrap, servers))
        return Finding(
            FAIL if is_fatal else WARN,
            subject,
            f"On port {pool.port}, {title} does not try the next member, so some connections are lost.",
            expected="proxy_next_upstream on",
            observed=f"turned off at {location}",
            remedy=f"On {pool.listener.host.name}, remove that line, and reload {title}.",
            fix=build_service_fix(site, pool.listener, {"health_check": True}),
        )
    limitation = ", but cannot check /readyz" if pool.port == API else ""
    summary = f"{title} tries the next member of {pool.backend.name} when one is down{limitation}."
    return make_pass_finding(subject, summary)


def _evaluate_active_check(site: Site, pool: BackendPool, servers: list[BackendServer]) -> Finding | None:
    failures = [
        (server, failure) for server in servers if server.check and (failure := _predict_failure(site, pool, server))
    ]
    if certain_failures := [(server, failure) for server, failure in failures if failure.is_certain]:
        return _make_always_down_finding(site, pool, servers, certain_failures)
    finding = _evaluate_detection(site, pool, servers)
    if not failures or (finding and finding.status == FAIL):
        return finding
    failure = failures[0][1]
    if finding and finding.status == WARN:
        return finding.downgrade_if_uncertain(failure.source_message)
    return _make_unpredictable_finding(pool, failure)


def _find_tracked_server(pool: BackendPool, server: BackendServer) -> tuple[Proxy, BackendServer]:
    """Return the backend and the server that `server` tracks, or its own backend and itself if there is none."""
    backend_name, _, server_name = server.tracks.rpartition("/")
    for proxy in pool.listener.balancer.proxies:
        if proxy.name == (backend_name or pool.backend.name):
            for candidate in proxy.servers:
                if candidate.name == server_name:
                    return proxy, candidate
    return pool.backend, server


def _predict_failure(site: Site, pool: BackendPool, server: BackendServer) -> HealthCheckFailure | None:
    """Return why a ready node would fail the health check of `server`, or None."""
    backend = pool.backend
    checked_server = server
    if server.tracks:
        backend, checked_server = _find_tracked_server(pool, server)
        if checked_server.tracks or checked_server.host != server.host:
            message = SourceMessage(server.location, "this server tracks another server, which is not evaluated")
            return HealthCheckFailure(message, is_certain=False)
        if checked_server.disabled:
            return HealthCheckFailure(SourceMessage(checked_server.location, "the server that it tracks is disabled"))
    # lb.members reports a server on the wrong port.
    if not is_member_port(pool.get_server_port(server), pool.port):
        return None
    if pool.listener.service.is_ingress:
        node = site.lb.find_node(server)
        may_be_master = node is None or node.role == "master" or node.inferred
        open_ports = [*ROUTER_PORTS, *CONTROL_PORTS] if may_be_master else [*ROUTER_PORTS]
    else:
        # The routers start only after the API is up.
        open_ports = [*CONTROL_PORTS, *ROUTER_PORTS] if site.plan.phase == "installed" else [*CONTROL_PORTS]
    port = checked_server.port or pool.port + checked_server.port_offset
    return predict_health_check_failure(backend, checked_server, port, tuple(open_ports))


def _add_health_check_fix(site: Site, pool: BackendPool, finding: Finding) -> Finding:
    if pool.port == API:
        options = f"{READYZ_DIRECTIVE}\nand on each server line: {API_CHECK_OPTIONS}"
    elif pool.backend.check_path:
        options = "on each server line: check, with no option httpchk"
    else:
        options = "on each server line: check"
    remedy = f"On {pool.listener.host.name}, set in {format_pool(pool)} and reload HAProxy:\n{options}"
    fix = build_service_fix(site, pool.listener, {"health_check": True})
    return replace(finding, remedy=remedy, has_haproxy_remedy=True, fix=fix)


def _make_always_down_finding(
    site: Site,
    pool: BackendPool,
    servers: list[BackendServer],
    failures: list[tuple[BackendServer, HealthCheckFailure]],
) -> Finding:
    failed_servers = [server for server, _ in failures]
    required_names = {node.name for node in site.lb.get_required_members(pool.listener.service)}
    affects_required_node = any(node and node.name in required_names for node in map(site.lb.find_node, failed_servers))
    names = format_list(server.name for server in failed_servers)
    finding = Finding(
        FAIL if affects_required_node or len(failures) == len(servers) else WARN,
        pool.listener.subject,
        f"On port {pool.port}, {names} will never pass the health check: {failures[0][1].source_message.message}.",
        expected="a health check that a ready node passes",
        observed="\n".join(remove_duplicates(str(failure.source_message) for _, failure in failures)[:8]),
    )
    return _add_health_check_fix(site, pool, finding)


def _make_unpredictable_finding(pool: BackendPool, failure: HealthCheckFailure) -> Finding:
    return Finding(
        WARN,
        pool.listener.subject,
        f"The health check of the pool for port {pool.port} cannot be evaluated. If nodes fail it, all stay down.",
        expected="a health check of /readyz on 6443" if pool.port == API else f"a TCP health check of port {pool.port}",
        observed=str(failure.source_message),
        remedy=f"On {pool.listener.host.name}, check that line by hand.",
        uncertainty=f"Check by hand: {failure.source_message}.",
    )


def _evaluate_detection(site: Site, pool: BackendPool, servers: list[BackendServer]) -> Finding | None:
    """Evaluate whether the health check of `pool` detects the `servers` that are not ready."""
    backend = pool.backend
    subject = pool.listener.subject
    unchecked_servers = [server for server in servers if not server.check]
    names = format_list(server.name for server in unchecked_servers)
    expected = "check on every server"
    observed = f"no check on {format_list(format_server(pool, server) for server in unchecked_servers)}"
    if pool.listener.service.is_ingress:
        if not unchecked_servers or len(servers) <= _DEFAULT_ROUTER_COUNT:
            return None
        summary = (
            f"By default {_DEFAULT_ROUTER_COUNT} nodes run a router, and the pool for port {pool.port} has no health "
            f"check for {names}."
        )
        return _add_health_check_fix(site, pool, Finding(WARN, subject, summary, expected, observed))
    if not servers:
        return make_skip_finding(subject, "The pool is empty.", "See lb.members.")
    bootstrap_servers = [server for server in servers if site.lb.is_bootstrap(server)]
    # A single backup server needs no health check: it gets traffic only when all other servers are down.
    has_single_backup = sum(server.backup for server in servers) == 1
    is_check_missing = any(not (server.backup and has_single_backup) for server in unchecked_servers)
    if is_check_missing and bootstrap_servers and len(servers) > 1 and site.plan.phase != "installed":
        node = site.lb.find_node(bootstrap_servers[0])
        summary = (
            f"The pool for port {pool.port} contains the bootstrap node but has no health check for {names}, so "
            "traffic goes to nodes that are not up."
        )
        finding = _add_health_check_fix(site, pool, Finding(FAIL, subject, summary, expected, observed))
        return finding.downgrade_if_inferred(not node or node.inferred, NODES_ARE_INFERRED)
    if pool.port == API:
        return _evaluate_readyz_check(site, pool, servers)
    if unchecked_servers:
        return make_pass_finding(subject, f"{backend.name} needs no health check.")
    return make_pass_finding(subject, f"{backend.name} has a health check.")


def _evaluate_readyz_check(site: Site, pool: BackendPool, servers: list[BackendServer]) -> Finding:
    backend = pool.backend
    subject = pool.listener.subject
    unchecked_names = [server.name for server in servers if not server.check]
    if unchecked_names or backend.check_path != "/readyz":
        if unchecked_names:
            state = f"no check on {format_list(unchecked_names)}"
        else:
            state = f"probed at {backend.check_path}" if backend.check_path else "probed by connecting only"
        summary = "The API has no health check at /readyz, so requests go to servers that are starting or stopping."
        finding = Finding(WARN, subject, summary, "an HTTPS health check of /readyz", f"{format_pool(pool)}: {state}")
        return _add_health_check_fix(site, pool, finding)
    for server in servers:
        if server.detection_seconds > MAX_DETECTION_SECONDS:
            summary = f"HAProxy takes up to {server.detection_seconds:g} s to detect a change of /readyz."
            timing = f"inter {server.interval_ms / 1000:g}s, rise {server.rise}, fall {server.fall}"
            observed = f"{format_server(pool, server)}: {timing}"
            finding = Finding(WARN, subject, summary, f"at most {MAX_DETECTION_SECONDS} s", observed)
            return _add_health_check_fix(site, pool, finding)
    return make_pass_finding(subject, f"{backend.name} has a health check at /readyz.")


@check(
    "lb.balance",
    title="The API is balanced without persistence",
    reason="Warns about session persistence, which pins each client to one API server and loads the masters unevenly.",
    remedy="Use balance roundrobin, without stick rules.",
    requirements=(require_pools,),
    applies=uses_balancer,
    step=steps.API,
    coverage_group=NOT_NEEDED,
)
def check_balance(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_pools(site, causes, API)
    for pool in site.lb.pools:
        if pool.port == API:
            yield _evaluate_balance(site, pool).downgrade_if_uncertain(pool.uncertainty).restrict_to_ports(pool.port)


def _evaluate_balance(site: Site, pool: BackendPool) -> Finding:
    backend = pool.backend
    if backend.sticky:
        observed = f"a stick rule ({backend.locations['sticky']})"
        action = f"remove the stick rule and set in {format_pool(pool)}"
    elif backend.balance.startswith(_PERSISTENT_ALGORITHMS):
        observed = f"balance {backend.balance} ({backend.locations['balance']})"
        action = f"set in {format_pool(pool)}"
    else:
        return make_pass_finding(pool.listener.subject, f"{backend.name} uses {backend.balance}.")
    if backend.is_passive:
        remedy = f"Remove that line, and reload {pool.listener.balancer.title}."
    else:
        remedy = f"On {pool.listener.host.name}, {action}:\nbalance roundrobin"
    return Finding(
        WARN,
        pool.listener.subject,
        "The API pool pins clients to one server; the OpenShift documentation requires no session persistence.",
        expected="balance roundrobin",
        observed=observed,
        remedy=remedy,
        fix=build_service_fix(site, pool.listener, {"roundrobin": True}),
    )


@check(
    "lb.backend_health",
    title="The required pool members are up",
    reason="Reads the member states from HAProxy's runtime socket if preflight_phase is bootstrap or installed. "
    "During bootstrap, one member of each API pool must be up. After the install, every master must be up, and one "
    "member of each ingress pool, since routers run on only some nodes.",
    remedy="Use the health check result that HAProxy reports to find the fault on the node or in a firewall.",
    requirements=(require_pools,),
    applies=lambda site: site.lb.applies and site.plan.phase != "before",
    live=True,
    coverage_group=NOT_NEEDED,
)
def check_backend_health(site: Site, causes: Causes) -> Iterator[Finding]:
    ports = (API, IGNITION) if site.plan.phase == "bootstrap" else ()
    yield from report_missing_pools(site, causes, *ports)
    for pool in site.lb.pools:
        if not ports or pool.port in ports:
            yield _evaluate_backend_health(site, pool)


def _evaluate_backend_health(site: Site, pool: BackendPool) -> Finding:
    host_name = pool.listener.host.name
    balancer = pool.listener.balancer
    if pool.backend.is_passive:
        summary = f"{balancer.title} does not report which members are up."
        return make_skip_finding(host_name, summary, "See the cluster checks.")
    if balancer.runtime_read_error:
        return make_skip_finding(
            host_name,
            f"HAProxy's runtime socket returned no member states: {balancer.runtime_read_error}.",
            "Use --become, and have 'stats socket /run/haproxy.sock' in the global section, or set "
            "preflight_haproxy_socket.",
        )
    servers = [
        server for server in pool.backend.servers if server.status not in ("", "no check") and not server.disabled
    ]
    if not servers:
        summary = "The running HAProxy has no health check for any member of this pool."
        return make_skip_finding(pool.listener.subject, summary, "See lb.health_check and lb.config.")
    return _evaluate_member_states(site, pool, servers).restrict_to_ports(pool.port)


def _evaluate_member_states(site: Site, pool: BackendPool, servers: list[BackendServer]) -> Finding:
    down_servers = [server for server in servers if not server.status.startswith("UP")]
    is_pool_down = len(down_servers) == len(servers)
    needs_all_masters = site.plan.phase == "installed" and not pool.listener.service.is_ingress
    failed_servers = []
    if is_pool_down:
        failed_servers = down_servers
    elif needs_all_masters:
        failed_servers = [
            server for server in down_servers if (node := site.lb.find_node(server)) and node.role == "master"
        ]
    if not failed_servers:
        names = format_list(server.name for server in servers if server not in down_servers)
        return make_pass_finding(pool.listener.subject, f"Up: {names}.")
    scheme = "http" if pool.port == HTTP else "https"
    endpoint = format_endpoint(failed_servers[0].host, pool.get_server_port(failed_servers[0]))
    return Finding(
        FAIL,
        pool.listener.subject,
        f"On port {pool.port}, HAProxy reports {format_list(server.name for server in failed_servers)} as down.",
        expected="every master up" if needs_all_masters else "at least one member up",
        observed="\n".join(
            f"{format_server(pool, server)}: {server.status}, {server.check_result}" for server in failed_servers[:8]
        ),
        remedy=f"From {pool.listener.host.name}, try:\ncurl -k {scheme}://{endpoint}/",
        cause_keys=[f"down:{pool.port}"],
    ).downgrade_if_inferred(not is_pool_down and not site.plan.nodes, NODES_ARE_INFERRED)
