"""Resolves preflight_retire to the nodes to retire."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._addresses import (
    get_reverse_name,
    is_in_domain,
    normalize_host_name,
    normalize_name,
    remove_duplicates,
)
from ...module_utils._redaction import format_value_safely
from .._errors import InputError
from .._evidence.queries import ZoneQuery
from .._ownership.usage import UsageLookup
from .._plan.model import Node
from .._plan.nodes import make_fqdn
from .._plan.variables import format_suggestion
from .._site.nodes import infer_role


@dataclass
class RetirementTargets:
    nodes: list[Node]
    is_entire_cluster: bool


def _list_identifiers(node: Node) -> list[str]:
    return [node.name, node.short_name, node.fqdn, *node.addresses]


def select_targets(lookup: UsageLookup, names: list[str]) -> RetirementTargets:
    """Return the targets for `names`. A node that is no longer in the plan is found by its DNS record."""
    plan = lookup.plan
    if plan.domain in map(normalize_name, names):
        return RetirementTargets(plan.all_nodes, True)
    node_by_identifier = {identifier: node for node in plan.all_nodes for identifier in _list_identifiers(node)}
    nodes = []
    for name in map(normalize_name, names):
        fqdn = make_fqdn(name, plan.domain)
        if name in node_by_identifier:
            nodes.append(node_by_identifier[name])
        elif (
            normalize_host_name(fqdn) and is_in_domain(fqdn, plan.domain) and infer_role(fqdn) and ".apps." not in fqdn
        ):
            addresses = lookup.resolve_without_wildcard(fqdn, plan.domain)
            for host in plan.hosts.dns_servers:
                lookup.query_plan.add_queries(host, *map(ZoneQuery, (fqdn, *map(get_reverse_name, addresses))))
            if addresses:
                nodes.append(Node(name, infer_role(fqdn), fqdn, addresses))
    return RetirementTargets(remove_duplicates(nodes), False)


def require_known_targets(lookup: UsageLookup, names: list[str], retired: RetirementTargets) -> None:
    """Raise InputError unless all `names` were resolved, and all addresses of `retired` are known."""
    plan = lookup.plan
    if retired.is_entire_cluster and not plan.nodes and (lookup.site.dns.nodes_need_records or not plan.managed_vips):
        raise InputError("To retire a cluster, list its nodes in preflight_nodes: only their entries are removed.")
    if retired.is_entire_cluster and not all(lookup.site.work_order.get_addresses(key) for key in ("api", "apps")):
        raise InputError("To retire a cluster, set preflight_api_address and preflight_ingress_address.")
    identifiers = {identifier for node in retired.nodes for identifier in _list_identifiers(node)}
    for name in map(normalize_name, names):
        if name not in identifiers and name != plan.domain:
            suggestion = format_suggestion(name, [plan.domain, *(node.name for node in plan.all_nodes)])
            raise InputError(
                f"preflight_retire: {format_value_safely(name)} is not a node in the plan or in DNS. {suggestion}"
            )
    for node in retired.nodes:
        if not node.addresses:
            raise InputError(f"preflight_retire: give {node.name} its ip in preflight_nodes.")


def is_released(lookup: UsageLookup, node: Node) -> bool:
    """Return whether preflight_take_over names `node` or its cluster."""
    identifiers = (*_list_identifiers(node), node.mac, lookup.plan.domain)
    return any(identifier in lookup.plan.take_over for identifier in identifiers)
