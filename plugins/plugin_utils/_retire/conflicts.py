"""Finds the conflicts that block a retirement.

A node or a cluster is retired only if it is powered off, and the site agrees with the plan about its names, addresses
and MACs. Otherwise a typo or a copied plan could remove the entries of another machine.
"""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._addresses import is_in_domain
from ...module_utils._ports import API
from ...module_utils._system.tcp import CLOSED, REFUSED
from .._checks.finding import format_list
from .._ownership.conflict import UNKNOWN_OWNER, Conflict
from .._ownership.conflicts import find_input_conflicts
from .._ownership.identity import PlanIdentity
from .._ownership.nodes import NodeClaimFinder
from .._ownership.other_clusters import find_pool_cluster, has_foreign_certificate, is_api_serving
from .._ownership.usage import ALIVE, UNKNOWN, UsageLookup
from .._plan.model import Node
from .._site.nodes import infer_role
from .boot_files import list_foreign_boot_clusters
from .targets import RetirementTargets, is_released


def find_retirement_conflicts(
    lookup: UsageLookup, retired: RetirementTargets, added_nodes: list[Node]
) -> list[Conflict]:
    """Return the conflicts of `retired`. `added_nodes`, from preflight_nodes_config, can own an address too."""
    identity = PlanIdentity(lookup)
    retired_names = {node.name for node in retired.nodes}
    conflicts = []
    for conflict in find_input_conflicts(identity):
        if retired_names.intersection(conflict.nodes) or (retired.is_entire_cluster and not conflict.nodes):
            conflict.subject = conflict.owner
            conflicts.append(conflict)
    retired_fqdns = {node.fqdn for node in retired.nodes}
    remaining = [node for node in (*lookup.plan.all_nodes, *added_nodes) if node.fqdn not in retired_fqdns]
    remaining_by_address = {address: node for node in remaining for address in node.addresses}
    for node in retired.nodes:
        conflicts += list(_find_node_conflicts(identity, node, remaining_by_address))[:1]
    if retired.is_entire_cluster and lookup.plan.domain not in lookup.plan.take_over:
        conflicts += list(_find_cluster_conflicts(identity))[:1]
    return conflicts


def _find_node_conflicts(identity: PlanIdentity, node: Node, remaining: dict[str, Node]) -> Iterator[Conflict]:
    """Yield the reasons not to retire `node`.

    `remaining` maps addresses to the planned nodes that stay. preflight_take_over does not override those.
    """
    lookup = identity.usage_lookup

    def make_conflict(owner: str, fact: str, advice: str) -> Conflict:
        return Conflict(owner, fact, advice, identity.get_identifiers(node), [], node.name, [node.name])

    for address in node.addresses:
        if owner := remaining.get(address):
            fact = f"{address}, the address of {node.name}, now belongs to the planned node {owner.name}."
            yield make_conflict(owner.name, fact, f"Remove the entries that name {node.fqdn} by hand.")
    if is_released(lookup, node):
        return
    for address in node.addresses:
        if usage := _describe_usage(lookup, address):
            yield make_conflict(address, f"{node.name} may still be in use: {usage}.", _format_advice(node.short_name))
    for lease in lookup.leases.get(node.mac, []):
        liveness = lookup.probe_liveness(lease.address)
        if node.mac in liveness.macs:
            fact = f"{node.name} may still be in use: at {lease.address}, {liveness.evidence}."
            yield make_conflict(lease.address, fact, _format_advice(node.short_name))
    if _has_entries(lookup, node):
        advice = f"Correct the plan or, if it is right, add {node.short_name} to preflight_take_over."
        for contradiction in _find_contradictions(identity, node):
            yield make_conflict(UNKNOWN_OWNER, f"The plan may be wrong about {node.name}: {contradiction}.", advice)


def _format_advice(identifier: str) -> str:
    return f"Power it off or, to retire it anyway, add {identifier} to preflight_take_over."


def _describe_usage(lookup: UsageLookup, address: str) -> str:
    """Return why `address` may be in use, or "" if it is silent on its own link."""
    liveness = lookup.probe_liveness(address)
    if liveness.state == ALIVE:
        return f"at {address}, {liveness.evidence}"
    if liveness.state != UNKNOWN:
        return ""
    for backend_entry in lookup.backend_entries.get(address, []):
        if backend_entry.server.status.startswith("UP") and "OK" in backend_entry.server.check_result:
            return f"{backend_entry.proxy.name}/{backend_entry.server.name} is up"
    return f"no host on its L2 segment could probe {address} by ARP or NDP"


def _has_entries(lookup: UsageLookup, node: Node) -> bool:
    if lookup.resolve_without_wildcard(node.fqdn, node.fqdn.partition(".")[2]) or node.mac in lookup.reservations:
        return True
    return any(
        address in lookup.backend_entries
        or address in lookup.reservations
        or node.fqdn in lookup.resolve_ptr_names(address)
        for address in node.addresses
    )


def _find_contradictions(identity: PlanIdentity, node: Node) -> Iterator[str]:
    """Yield a description of each entry on the site that contradicts the plan about `node`.

    A pool member is matched by its address alone, so that address must match the node's name or MAC.
    """
    lookup = identity.usage_lookup
    node_names = (node.short_name, node.fqdn)
    resolved = lookup.resolve_without_wildcard(node.fqdn, node.fqdn.partition(".")[2])
    if resolved and set(resolved).isdisjoint(node.addresses):
        yield f"{node.fqdn} is {resolved[0]}, and not {format_list(node.addresses, 'in the plan')}"
    for claim in NodeClaimFinder(identity).find_mac_claims(node):
        yield claim.description
    for cluster in list_foreign_boot_clusters(identity.site, node):
        yield f"its boot menu installs {cluster}"
    for address in node.addresses:
        has_ptr = node.fqdn in lookup.resolve_ptr_names(address)
        is_reserved = identity.is_reserved_for(node, address)
        if address in resolved and has_ptr:
            continue
        for name in identity.get_foreign_names(address):
            if name != node.fqdn:
                yield f"{address} is {name}"
        reservations = lookup.reservations.get(address, [])
        for entry in reservations:
            # Without a planned MAC, an entry such as ocp-w1 is the node's if DNS has the node there.
            is_alias = not node.mac and address in resolved and infer_role(entry.name) == infer_role(node.role)
            if entry.macs and entry.name and entry.name.lower() not in node_names and not is_alias and not is_reserved:
                yield f"{address} is reserved for {entry.name} ({entry.location})"
        if (
            address in resolved
            or has_ptr
            or is_reserved
            or any(entry.name.lower() in node_names for entry in reservations)
        ):
            continue
        for backend_entry in lookup.backend_entries.get(address, []):
            has_node_name = not {backend_entry.server.name.lower(), backend_entry.server.host}.isdisjoint(node_names)
            # nginx has no member names, so the cluster's name in the pool's counts too.
            has_cluster_name = f"-{identity.plan.name}-" in f"-{backend_entry.proxy.name.replace('_', '-')}-"
            if backend_entry.is_cluster_pool and not has_node_name and not has_cluster_name:
                server = backend_entry.server
                yield f"only the address {address} ties {server.name} ({server.location}) to it"


def _find_cluster_conflicts(identity: PlanIdentity) -> Iterator[Conflict]:
    domain = identity.plan.domain
    for usage in _find_cluster_usage(identity):
        yield Conflict(domain, f"{domain} may still be in use: {usage}.", _format_advice(domain), subject=domain)
    for evidence in _find_unplanned_nodes(identity):
        fact = f"{domain} has nodes that are not in the plan: {evidence}."
        advice = (
            f"List its present nodes in preflight_nodes or, if the plan is right, add {domain} to preflight_take_over."
        )
        yield Conflict(domain, fact, advice, subject=domain)


def _find_cluster_usage(identity: PlanIdentity) -> Iterator[str]:
    """Yield evidence that the cluster runs. A responding API counts, unless its certificate or pool is foreign."""
    lookup = identity.usage_lookup
    site = identity.site
    if site.plan.managed_vips:
        yield from filter(None, [_describe_usage(lookup, address) for address in site.plan.vips])
    for address in site.work_order.get_addresses("api"):
        listeners = [listener for listener in site.lb.expected_listeners if listener.service.address == address]
        attempt = lookup.probe_api(address)
        if is_api_serving(lookup, address):
            routes = [route for listener in listeners for route in listener.routes.values() if route]
            pools = [route.backend for route in routes if route.backend and route.connection.port == API]
            is_foreign_pool = bool(pools) and all(find_pool_cluster(lookup, pool) for pool in pools)
            if not has_foreign_certificate(lookup, address) and not is_foreign_pool:
                yield f"its API answers at {address}"
        elif attempt and not listeners and attempt.state not in (CLOSED, REFUSED):
            yield f"the API at {address} gave no answer, and its balancer is not in the inventory group load_balancers"


def _find_unplanned_nodes(identity: PlanIdentity) -> Iterator[str]:
    """Yield evidence of nodes that are not in the plan, which may be powered off."""
    site = identity.site
    for listener in site.lb.expected_listeners:
        for route in listener.routes.values():
            if not route or not route.backend:
                continue
            unplanned = [server for server in route.backend.servers if not site.lb.find_node(server)]
            # Behind the ingress ports, a pool without any planned node can be any web service.
            is_other_service = listener.service.is_ingress and unplanned == route.backend.servers
            if unplanned and not is_other_service and not find_pool_cluster(identity.usage_lookup, route.backend):
                server_names = format_list(server.name for server in unplanned)
                yield f"{route.backend.name} has {server_names} ({unplanned[0].location})"
    for address, names in identity.usage_lookup.names_by_address.items():
        if address in identity.addresses:
            continue
        for name in names:
            if is_in_domain(name, site.plan.domain) and infer_role(name) == "master" and name not in identity.names:
                yield f"DNS has {name} at {address}"
