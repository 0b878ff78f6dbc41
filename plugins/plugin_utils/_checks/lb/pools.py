"""Checks of the members of the load balancer's pools."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._models.balancer import BackendServer, is_member_port
from ....module_utils._parsing.source import SourceMessage
from ....module_utils._ports import API, IGNITION
from ..._plan.model import FILES, Node
from ..._site.inputs import get_nodes_remedy
from ..._site.lb import BackendPool
from ..._site.site import Site
from ..access import NODES_ARE_INFERRED
from ..check import BY_FILES, NOT_NEEDED, check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .common import (
    IMPACT_BY_PORT,
    adapt_remedy_to_daemon,
    build_member,
    build_service_fix,
    format_pool,
    format_server,
    format_server_line,
    report_missing_pools,
    require_pools,
    uses_balancer,
)

_OUT_OF_SERVICE_STATES = ("MAINT", "DRAIN")
_MAKE_MASTERS_UNSCHEDULABLE = (
    "Set mastersSchedulable: false in manifests/cluster-scheduler-02-config.yml (if you do that later, name the "
    "workers in preflight_ingress_nodes)"
)
_ADD_DEDICATED_LISTENERS = (
    "If this pool belongs to another cluster, do not change it, and give this cluster listeners that bind a separate "
    "address."
)


def _is_out_of_service(server: BackendServer) -> bool:
    # HAProxy reports "MAINT (resolution)" until a server's name resolves, which is not an operator's decision.
    return server.disabled or (server.status.startswith(_OUT_OF_SERVICE_STATES) and "resolution" not in server.status)


def _get_enabled_servers(pool: BackendPool) -> list[BackendServer]:
    return [server for server in pool.backend.servers if not server.disabled]


def _filter_missing_nodes(site: Site, nodes: list[Node], servers: list[BackendServer]) -> list[Node]:
    """Return the `nodes` that none of `servers` refers to."""
    present_names = {node.name for node in map(site.lb.find_node, servers) if node}
    return [node for node in nodes if node.name not in present_names]


def _format_servers(pool: BackendPool, servers: list[BackendServer]) -> str:
    return format_list(format_server(pool, server) for server in servers)


@check(
    "lb.members",
    title="Each pool contains the nodes that serve its port",
    reason="6443 and 22623 need the bootstrap node and the masters; 443 and 80 need the ingress nodes, which are the "
    "masters if there are no workers. Fails if a node is missing, disabled or on the wrong port, or if a pool is "
    "empty or has fewer masters than controlPlane.replicas. Warns about servers that are not nodes or are listed "
    "twice, and about schedulable masters that are missing from the ingress pools. If preflight_fix lists lb.members, "
    "the repair removes nodes that are no longer ingress nodes from those pools.",
    remedy="Add or correct the server lines.",
    requirements=(require_pools,),
    applies=uses_balancer,
    coverage_group=BY_FILES,
)
def check_members(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_pools(site, causes)
    for pool in site.lb.pools:
        findings = [
            *_find_misresolved_members(site, causes, pool),
            *_find_missing_members(site, pool),
            *_find_unexpected_members(site, pool),
            *_find_missing_schedulable_masters(site, pool),
            *_find_former_ingress_nodes(site, pool),
        ]
        # These can share one cause, so only the first is reported.
        if not _has_failure(findings) and (
            finding := _check_master_count(site, pool) or _check_duplicates(pool) or _check_bootstrap(site, pool)
        ):
            findings.append(finding)
        uncertainty = pool.uncertainty
        if not uncertainty and findings and pool.listener.host.name == FILES:
            uncertainty = _find_unresolved_server(site, pool)
        # Warnings alone must not hide that the completeness of the pool is unknown.
        if not findings or (not _are_members_known(site, pool) and not _has_failure(findings)):
            findings.append(_make_completeness_finding(site, pool))
        for finding in findings:
            yield adapt_remedy_to_daemon(site, pool.listener, finding.downgrade_if_uncertain(uncertainty))


def _has_failure(findings: list[Finding]) -> bool:
    return any(finding.status == FAIL for finding in findings)


def _find_unresolved_server(site: Site, pool: BackendPool) -> SourceMessage | None:
    for server in _get_enabled_servers(pool):
        if not server.addresses and not site.lb.find_node(server):
            return SourceMessage(server.location, f"the address of {server.host} is not in the files")
    return None


def _are_members_known(site: Site, pool: BackendPool) -> bool:
    """Return whether the plan lists all members of `pool`. Nodes that are inferred from a pool cannot confirm it."""
    required_nodes = site.lb.get_required_members(pool.listener.service)
    if not site.plan.nodes or not required_nodes:
        return False
    needs_masters = any(node.role == "master" for node in required_nodes)
    return not needs_masters or len(site.get_nodes_by_role("master")) >= site.plan.master_count


def _make_completeness_finding(site: Site, pool: BackendPool) -> Finding:
    if not _are_members_known(site, pool):
        summary = "Not all nodes that belong in the pools are known."
        return make_skip_finding(pool.listener.subject, summary, get_nodes_remedy(site.plan))
    names = format_list(node.short_name for node in site.lb.get_required_members(pool.listener.service))
    return make_pass_finding(pool.listener.subject, f"{pool.backend.name} contains {names}.")


def _check_bootstrap(site: Site, pool: BackendPool) -> Finding | None:
    """Return a warning if neither the node list nor `pool` has a bootstrap node that the install needs."""
    plan = site.plan
    if pool.listener.service.is_ingress or plan.method != "upi" or plan.phase != "before" or plan.single_node:
        return None
    servers = _get_enabled_servers(pool)
    has_bootstrap = site.get_nodes_by_role("bootstrap") or any(map(site.lb.is_bootstrap, servers))
    if has_bootstrap or len(servers) != plan.master_count:
        return None
    return Finding(
        WARN,
        pool.listener.subject,
        f"The pool for port {pool.port} seems to have no bootstrap node. Only an agent-based install needs none.",
        expected="the bootstrap node and the masters",
        observed=f"{format_pool(pool)}: {format_list(server.name for server in servers)}",
        remedy=f"Add the bootstrap node to preflight_nodes and to {format_pool(pool)}.",
    )


def _group_by_target(pool: BackendPool) -> list[list[BackendServer]]:
    """Group the enabled servers of `pool` by address and port."""
    groups: dict[tuple[str, int], list[BackendServer]] = {}
    for server in _get_enabled_servers(pool):
        address = server.addresses[0] if server.addresses else server.host
        groups.setdefault((address, pool.get_server_port(server)), []).append(server)
    return list(groups.values())


def _check_master_count(site: Site, pool: BackendPool) -> Finding | None:
    """Compare `pool` with controlPlane.replicas, which the bootstrap waits for regardless of the node list."""
    groups = [group for group in _group_by_target(pool) if not all(map(site.lb.is_bootstrap, group))]
    servers = [server for group in groups for server in group]
    master_count = site.plan.master_count
    if pool.listener.service.is_ingress or len(groups) >= master_count:
        return None
    if any(len(server.addresses) > 1 for server in servers):
        return None
    # A server that is not a listed node may be another load balancer.
    are_listed_nodes = all(node and not node.inferred for node in map(site.lb.find_node, servers))
    is_certain = are_listed_nodes or len(servers) > len(groups)
    return Finding(
        FAIL,
        pool.listener.subject,
        f"controlPlane has {master_count} replicas, but the pool for port {pool.port} has only {len(groups)} of them.",
        expected=f"{master_count} masters with distinct addresses",
        observed=f"{format_pool(pool)}: {_format_servers(pool, servers)}",
        remedy=f"Put each master in preflight_nodes and in {format_pool(pool)}, or correct controlPlane.replicas.",
    ).downgrade_if_inferred(not is_certain, NODES_ARE_INFERRED)


def _check_duplicates(pool: BackendPool) -> Finding | None:
    duplicates = next((group for group in _group_by_target(pool) if len(group) > 1), None)
    if not duplicates:
        return None
    return Finding(
        WARN,
        pool.listener.subject,
        f"{duplicates[0].host} appears {len(duplicates)} times in the pool for port {pool.port}; other nodes may "
        "have been intended.",
        expected="each node once",
        observed=_format_servers(pool, duplicates),
        remedy=f"On {pool.listener.host.name}, correct or remove those lines, and reload HAProxy.",
        has_haproxy_remedy=True,
    )


def _get_usable_servers(pool: BackendPool) -> list[BackendServer]:
    return [
        server
        for server in pool.backend.servers
        if not _is_out_of_service(server) and is_member_port(pool.get_server_port(server), pool.port)
    ]


def _is_misresolved(site: Site, causes: Causes, server: BackendServer) -> bool:
    """Return whether the balancer's host resolves a node's name to a wrong address that dns.node has not reported."""
    node = site.lb.find_node(server)
    if not node or not node.addresses or not server.addresses or causes.find_cause(f"node:{node.name}"):
        return False
    return set(server.addresses).isdisjoint(node.addresses)


def _find_misresolved_members(site: Site, causes: Causes, pool: BackendPool) -> Iterator[Finding]:
    servers = [server for server in _get_usable_servers(pool) if _is_misresolved(site, causes, server)]
    if not servers:
        return
    names = format_list(server.name for server in servers)
    is_inferred = any(node and node.inferred for node in map(site.lb.find_node, servers))
    yield Finding(
        FAIL,
        pool.listener.subject,
        f"On {pool.listener.host.name}, the names of {names} do not resolve to the nodes' addresses.",
        expected="the nodes' own addresses",
        observed=format_list(
            f"{server.host} is {format_list(server.addresses)} ({server.location})" for server in servers
        ),
        remedy=f"Correct /etc/hosts or the resolver of {pool.listener.host.name}, and reload HAProxy.",
        has_haproxy_remedy=True,
    ).downgrade_if_inferred(is_inferred, NODES_ARE_INFERRED)


def _find_missing_members(site: Site, pool: BackendPool) -> Iterator[Finding]:
    servers = pool.backend.servers
    usable_servers = _get_usable_servers(pool)
    required_nodes = site.lb.get_required_members(pool.listener.service)
    missing_nodes = _filter_missing_nodes(site, required_nodes, usable_servers)
    if usable_servers and not missing_nodes:
        return
    if usable_servers:
        summary = f"The pool for port {pool.port} lacks {format_list(node.short_name for node in missing_nodes)}."
    else:
        summary = f"The pool for port {pool.port} has no usable server, so {IMPACT_BY_PORT[pool.port]}."
    servers_by_node = {node.name: server for server in servers if (node := site.lb.find_node(server))}
    servers_by_name = {name: server for server in servers for name in _get_server_names(server)}
    reasons = [
        _explain_missing_member(pool, node, servers_by_node.get(node.name), servers_by_name.get(node.short_name))
        for node in missing_nodes[:8]
    ]
    finding = Finding(
        FAIL,
        pool.listener.subject,
        summary,
        expected=f"{format_list((node.short_name for node in required_nodes), 'the nodes')} on port {pool.port}",
        observed=f"{format_pool(pool)}: {'; '.join(reasons) or _format_servers(pool, servers)}",
    )
    if _is_foreign_pool(site, pool):
        finding.remedy = _ADD_DEDICATED_LISTENERS
        finding.advice = _ADD_DEDICATED_LISTENERS
    else:
        probes_readyz = pool.backend.check_path == "/readyz"
        lines = [format_server_line(site, node, pool.port, probes_readyz) for node in missing_nodes]
        lines = lines or [f"server <node> <address>:{pool.port} check"]
        instruction = f"On {pool.listener.host.name}, set in {format_pool(pool)} and reload HAProxy:"
        finding.remedy = "\n".join([instruction, *lines])
        finding.has_haproxy_remedy = True
    is_inferred = any(node.inferred for node in missing_nodes)
    if missing_nodes and not is_inferred:
        members = [build_member(site, node) for node in missing_nodes]
        finding.fix = build_service_fix(site, pool.listener, {"members": members})
    yield finding.downgrade_if_inferred(is_inferred and bool(usable_servers), NODES_ARE_INFERRED)


def _get_server_names(server: BackendServer) -> tuple[str, str]:
    return server.name, server.name.partition(".")[0]


def _is_foreign_pool(site: Site, pool: BackendPool) -> bool:
    """Return whether the majority of the servers in `pool` are not nodes of this cluster."""
    servers = pool.backend.servers
    return bool(site.plan.nodes) and 2 * sum(not site.lb.find_node(server) for server in servers) > len(servers)


def _explain_missing_member(
    pool: BackendPool, node: Node, server: BackendServer | None, same_name_server: BackendServer | None
) -> str:
    """Return why `node` is not a usable member. `server` refers to the node; `same_name_server` only has its name."""
    if server and not server.weight:
        return f"{node.short_name} has weight 0, on its line or from default-server ({server.location})"
    if server and server.disabled:
        return f"{node.short_name} is disabled ({server.location})"
    if server and _is_out_of_service(server):
        return f"{node.short_name} is disabled (at run time: {server.status})"
    if server:
        return f"{node.short_name} is on port {pool.get_server_port(server)} ({server.location})"
    if same_name_server:
        return (
            f"{node.short_name} is {format_list(node.addresses)}, but its line has {same_name_server.host} "
            f"({same_name_server.location})"
        )
    return f"{node.short_name} is missing"


def _is_allowed_member(site: Site, pool: BackendPool, server: BackendServer) -> bool:
    node = site.lb.find_node(server)
    if pool.listener.service.is_ingress:
        return bool(node and node.role in ("master", "worker", "infra"))
    if node and node.role in ("master", "bootstrap"):
        return True
    # The node list may omit the bootstrap node, and lb.bootstrap_removed reports it after the install.
    is_bootstrap_listed = site.get_nodes_by_role("bootstrap") and site.plan.phase != "installed"
    return site.lb.is_bootstrap(server) and not is_bootstrap_listed


def _find_unexpected_members(site: Site, pool: BackendPool) -> Iterator[Finding]:
    required_nodes = site.lb.get_required_members(pool.listener.service)
    if not _are_members_known(site, pool) or any(node.inferred for node in required_nodes):
        return
    # A server with a node's name and a wrong address is already reported as a missing member.
    missing_names = {node.short_name for node in _filter_missing_nodes(site, required_nodes, pool.backend.servers)}
    servers = [
        server
        for server in _get_enabled_servers(pool)
        if missing_names.isdisjoint(_get_server_names(server)) and not _is_allowed_member(site, pool, server)
    ]
    if not servers:
        return
    if _is_foreign_pool(site, pool):
        remedy = _ADD_DEDICATED_LISTENERS
    else:
        remedy = (
            f"If they serve no other cluster, remove them from {format_pool(pool)}; or add them to preflight_nodes."
        )
    yield Finding(
        WARN,
        pool.listener.subject,
        f"The pool for port {pool.port} also contains {format_list(server.name for server in servers)}, which should "
        "not get this traffic.",
        expected=f"only {format_list(node.short_name for node in required_nodes)}",
        observed=_format_servers(pool, servers),
        remedy=remedy,
    )


def _has_dedicated_ingress_nodes(site: Site) -> bool:
    return bool(site.plan.ingress_nodes or site.get_nodes_by_role("infra"))


def _find_former_ingress_nodes(site: Site, pool: BackendPool) -> Iterator[Finding]:
    """Report members that are not ingress nodes, only on request: many working sites list all nodes in these pools."""
    plan = site.plan
    if "lb.members" not in plan.requested_fixes or not pool.listener.service.is_ingress:
        return
    if not _are_members_known(site, pool):
        return
    expected_nodes = list(site.ingress_nodes)
    if not _has_dedicated_ingress_nodes(site):
        if plan.masters_schedulable:
            expected_nodes += site.get_nodes_by_role("master")
        expected_nodes += site.nodes[len(plan.nodes) :]
    former_members = [
        (server, node)
        for server in pool.backend.servers
        if (node := site.lb.find_node(server)) and node not in expected_nodes and not node.inferred
    ]
    if not former_members:
        return
    names = format_list(node.short_name for _, node in former_members)
    finding = Finding(
        WARN,
        pool.listener.subject,
        f"The pool for port {pool.port} still contains {names}.",
        expected=f"only {format_list(node.short_name for node in expected_nodes)}",
        observed=_format_servers(pool, [server for server, _ in former_members]),
    )
    healthy_nodes = [site.lb.find_node(server) for server in pool.backend.servers if server.status.startswith("UP")]
    if plan.phase == "installed" and healthy_nodes and not any(node in expected_nodes for node in healthy_nodes):
        finding.summary = f"The pool for port {pool.port} still contains {names}, and no ingress node is up yet."
        finding.remedy = "Move the routers first."
    else:
        members = [build_member(site, node) for _, node in former_members]
        finding.remedy = "Remove those lines, and reload HAProxy."
        finding.has_haproxy_remedy = True
        finding.fix = build_service_fix(site, pool.listener, {"absent_members": members}, on_request=True)
    yield finding


def _find_missing_schedulable_masters(site: Site, pool: BackendPool) -> Iterator[Finding]:
    if not pool.listener.service.is_ingress or not site.plan.masters_schedulable or _has_dedicated_ingress_nodes(site):
        return
    missing_nodes = _filter_missing_nodes(site, site.get_nodes_by_role("master"), pool.backend.servers)
    if missing_nodes and site.get_nodes_by_role("worker"):
        members = [build_member(site, node) for node in missing_nodes]
        yield Finding(
            WARN,
            pool.listener.subject,
            f"With compute replicas 0 the masters are schedulable and may run the routers, but port {pool.port} "
            "goes only to workers.",
            expected="masters that are not schedulable, or that are in the pool",
            observed=f"{format_pool(pool)} lacks {format_list(node.short_name for node in missing_nodes)}",
            remedy=f"{_MAKE_MASTERS_UNSCHEDULABLE}. Or, if only this cluster uses {pool.backend.name}, add the masters "
            "to it; with lb.members in preflight_fix, this remedy shows the lines.",
            fix=build_service_fix(site, pool.listener, {"members": members}, on_request=True),
            advice=f"{_MAKE_MASTERS_UNSCHEDULABLE}, or put the masters in the pool.",
        ).downgrade_if_inferred(missing_nodes[0].inferred, NODES_ARE_INFERRED)


@check(
    "lb.bootstrap_removed",
    title="The bootstrap node is removed from the pools",
    reason="Warns if the bootstrap node is still a pool member after the install, because the next host with its "
    "address would receive API traffic.",
    remedy="Remove its server lines.",
    requirements=(require_pools,),
    applies=lambda site: site.lb.applies and site.plan.phase == "installed",
    coverage_group=NOT_NEEDED,
)
def check_bootstrap_removed(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_pools(site, causes, API, IGNITION)
    for pool in site.lb.pools:
        if not pool.listener.service.is_ingress:
            finding = _evaluate_bootstrap_removal(site, pool).downgrade_if_uncertain(pool.uncertainty)
            yield adapt_remedy_to_daemon(site, pool.listener, finding)


def _evaluate_bootstrap_removal(site: Site, pool: BackendPool) -> Finding:
    servers = list(filter(site.lb.is_bootstrap, _get_enabled_servers(pool)))
    if not servers:
        return make_pass_finding(pool.listener.subject, f"{pool.backend.name} contains no bootstrap node.")
    members = [build_member(site, node) for node in map(site.lb.find_node, servers) if node and not node.inferred]
    locations = format_list(server.location for server in servers)
    return Finding(
        WARN,
        pool.listener.subject,
        f"The bootstrap node is still in the pool for port {pool.port}.",
        expected="only the masters",
        observed=_format_servers(pool, servers),
        remedy=f"On {pool.listener.host.name}, remove {locations} and reload HAProxy.",
        has_haproxy_remedy=True,
        fix=build_service_fix(site, pool.listener, {"absent_members": members}) if members else None,
    )
