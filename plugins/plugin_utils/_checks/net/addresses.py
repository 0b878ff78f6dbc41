"""Checks for conflicts with the cluster's IP addresses and VRRP router IDs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import get_address_family, remove_duplicates
from ....module_utils._probes.vrrp import VrrpRequest, VrrpRouter
from ..._site.inputs import ADD_VANTAGE
from ..._site.site import Site
from ..access import is_before_install, make_privilege_skip, make_probe_error_finding
from ..check import ObservationContext, Requirements, check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..requirements import query_hosts, require_vips_from_dns
from .address_use import NODE_PORTS, VIP_PORTS, AddressUseIndex, require_use_probes

_PHASE_HINT = "If it belongs to this cluster's running install, set preflight_phase."


def _require_vip_probes(site: ObservationContext) -> Requirements:
    yield require_vips_from_dns
    if is_before_install(site):
        yield from require_use_probes(site, site.node_network.vips, VIP_PORTS)


@check(
    "net.vip_free",
    title="The cluster's VIPs are not in use",
    reason="Before the install, sends ARP or NDP requests for each cluster-managed VIP, which a host answers even if "
    "it ignores ping. If the vantage is on another L2 segment, it tries ping and five TCP ports, and looks for "
    "forward and PTR records of another host; if none of these finds a host, the result is skip. Fails if the VIP is "
    "in use. On OpenStack it only warns, because a port that was created for the VIP may answer.",
    remedy="Find the machine by its MAC and give it another address, or choose another VIP.",
    requirements=(_require_vip_probes,),
    applies=lambda site: is_before_install(site) and site.node_network.vips,
    live=True,
)
def check_vip_free(site: Site, causes: Causes) -> Iterator[Finding]:
    index = AddressUseIndex(site, causes, site.node_network.vips, VIP_PORTS)
    for address in site.node_network.vips:
        use = index.get_use(address)
        if not use.evidence:
            yield use.inconclusive_finding or replace(
                make_pass_finding(address, f"Nothing answers for the VIP {address}."), source=use.source
            )
            continue
        yield Finding(
            WARN if site.plan.platform == "openstack" else FAIL,
            address,
            f"Another machine uses the VIP {address}, so some client connections would reach it and be refused.",
            expected="no answer",
            observed=format_list(use.evidence),
            remedy=f"Give {format_list(use.macs, 'that machine')} another address, or choose another VIP. "
            f"{_PHASE_HINT}",
            cause_keys=[f"vip:{address}"],
            source=use.source,
        )


@check(
    "net.node_ip_free",
    title="No other machine uses a node's IP address",
    reason="Runs the probes of net.vip_free for the addresses of the listed nodes before the install, and for those "
    "of nodes to add after it. Warns if the reply comes from a MAC other than the node's.",
    remedy="Shut the other machine down, or give the node another address.",
    requirements=(lambda site: require_use_probes(site, site.node_network.pending_node_addresses, NODE_PORTS),),
    applies=lambda site: site.node_network.pending_node_addresses,
    live=True,
)
def check_node_ip_free(site: Site, causes: Causes) -> Iterator[Finding]:
    nodes_by_address = site.node_network.pending_node_addresses
    index = AddressUseIndex(site, causes, nodes_by_address, NODE_PORTS)
    conflicts = {}
    inconclusive_findings = {}
    for address, node in nodes_by_address.items():
        use = index.get_use(address)
        if use.evidence and set(use.macs) != {node.mac}:
            conflicts[address] = use
        elif not use.evidence and use.inconclusive_finding:
            inconclusive_findings[address] = use.inconclusive_finding
    for address, use in conflicts.items():
        node = nodes_by_address[address]
        yield Finding(
            WARN,
            address,
            f"{address}, the address of {node.name}, is already in use.",
            expected=f"no answer, or one from {node.mac}" if node.mac else "no answer",
            observed=format_list(use.evidence),
            remedy="Unless that is the node itself, shut it down or give one of the two another address.",
            uncertainty=f"Confirm that {node.name} is the host that uses {address}: set its mac in preflight_nodes.",
            source=use.source,
        )
    if inconclusive_findings:
        node_names = remove_duplicates(nodes_by_address[address].name for address in inconclusive_findings)
        yield replace(next(iter(inconclusive_findings.values())), nodes=node_names)
    elif not conflicts:
        finding = make_pass_finding(site.plan.domain, "No other machine answers for a node's address.")
        yield replace(finding, nodes=remove_duplicates(node.name for node in nodes_by_address.values()))


def compute_router_ids(cluster_name: str) -> dict[int, str]:
    """Return the VRRP router IDs that baremetal-runtimecfg derives from `cluster_name`, each with its VIP's label."""

    def compute_checksum(text: str) -> int:
        sums = list(itertools.accumulate(text.encode()))
        return sum(sums) % 15 * 16 + sums[-1] % 15 + 1

    api_id = compute_checksum(f"{cluster_name}-api")
    ingress_id = compute_checksum(f"{cluster_name}-ingress")
    if ingress_id == api_id:
        ingress_id += 1
    return {api_id: "the API", ingress_id: "ingress"}


def _require_advertisements(site: ObservationContext) -> Requirements:
    yield require_vips_from_dns
    if site.node_network.vips:
        yield from query_hosts(site.plan.hosts.vantages, VrrpRequest(site.node_network.vips))


@check(
    "net.vrrp",
    title="No other router on the link uses the cluster's VRRP IDs",
    reason="The VRRP router IDs of the API and ingress VIPs are checksums of the cluster's name. Captures "
    "advertisements for preflight_timeout seconds, and fails if another router uses one of these IDs in the VIPs' "
    "address family. Unicast VRRP is not detected.",
    remedy="Rename the cluster, or give the other router another ID.",
    requirements=(_require_advertisements,),
    applies=lambda site: site.node_network.vips,
    live=True,
)
def check_vrrp(site: Site, causes: Causes) -> Iterator[Finding]:
    plan = site.plan
    vips = site.node_network.vips
    hosts = site.get_hosts(plan.hosts.vantages)
    results = [(host, result) for host in hosts for result in host.answers.advertisements if result.interfaces]
    if all(result.denied for _, result in results):
        findings = [make_probe_error_finding(causes, host, "advertisements") for host in hosts]
        findings += [make_privilege_skip(host, "Listening for VRRP") for host, _ in results]
        default_skip = make_skip_finding(plan.domain, "No vantage is on the VIPs' link.", ADD_VANTAGE)
        yield next(filter(None, findings), default_skip)
        return
    families = set(map(get_address_family, vips))
    routers = [
        router for _, result in results for router in result.routers if get_address_family(router.address) in families
    ]
    router_ids = compute_router_ids(plan.name)
    conflicting_routers = [
        router for router in routers if router.id in router_ids and not _is_cluster_router(site, router)
    ]
    for router in conflicting_routers:
        vip_keys = [f"vip:{address}" for address in router.virtual_addresses]
        dependency_skip = causes.make_dependency_skip(router.address, *vip_keys)
        yield dependency_skip or _make_collision_finding(plan.name, router, routers)
    if not conflicting_routers:
        summary = f"In {plan.timeout:g} s, no other router advertised the VRRP IDs {format_list(router_ids)}."
        yield make_pass_finding(plan.domain, summary)


def _is_cluster_router(site: Site, router: VrrpRouter) -> bool:
    return not is_before_install(site) and any(vip in router.virtual_addresses for vip in site.node_network.vips)


def _find_free_cluster_name(cluster_name: str, routers: list[VrrpRouter]) -> str:
    """Return a variant of `cluster_name` whose router IDs none of `routers` uses."""
    used_ids = {router.id for router in routers}
    for suffix in range(1, 1000):
        candidate = f"{cluster_name}{suffix}"
        if used_ids.isdisjoint(compute_router_ids(candidate)):
            return candidate
    return "another name"


def _make_collision_finding(cluster_name: str, router: VrrpRouter, all_routers: list[VrrpRouter]) -> Finding:
    vip_label = compute_router_ids(cluster_name)[router.id]
    return Finding(
        FAIL,
        router.address,
        f"{router.address} uses the VRRP ID {router.id}, which this cluster uses for {vip_label}, "
        "so the two would compete in one VRRP election.",
        expected=f"no other router with the ID {router.id}",
        observed=f"{router.address} ({router.mac}) advertises it for {format_list(router.virtual_addresses)}",
        remedy=f"Change virtual_router_id on {router.address}, or rename the cluster: "
        f"{_find_free_cluster_name(cluster_name, all_routers)} has no collision on this link.",
    )
