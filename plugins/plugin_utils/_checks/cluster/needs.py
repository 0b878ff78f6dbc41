"""The evidence that the checks of a running cluster require."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._ports import API, IGNITION
from ....module_utils._probes.kubernetes import ListQuery
from ..._evidence.queries import KUBECONFIG, ReadQuery
from ..._site.cluster import COLLECTIONS
from ..check import ObservationContext, Requirement, Requirements
from ..requirements import query_hosts, require_endpoints, require_nodes


def _require_health(site: ObservationContext, port: int) -> Requirements:
    cluster = site.cluster
    for host in cluster.hosts:
        services = [service for service in cluster.get_services(port) if cluster.may_connect(host, service)]
        requests = [cluster.build_health_request(service.address, port, service.is_internal) for service in services]
        if port == API or services:
            requests += [cluster.build_health_request(address, port) for address in cluster.masters]
        yield from query_hosts([host.name], ReadQuery.ADDRESSES, *requests)


def require_api_health(site: ObservationContext) -> Requirements:
    yield from (KUBECONFIG, require_nodes, require_endpoints)
    yield from _require_health(site, API)
    for host in site.cluster.hosts:
        untrusted = [result.question.address for result in host.answers.health_results if result.verification_failure]
        retries = [site.cluster.build_health_request(address, API, internal=True) for address in untrusted]
        yield from query_hosts([host.name], *retries)


def require_mcs_health(site: ObservationContext) -> Requirements:
    return _require_health(site, IGNITION)


def require_collections(*collections: str) -> Requirement:
    def require_lists(site: ObservationContext) -> Requirements:
        yield require_api_health
        attempt = site.cluster.verified_api_attempt
        for name in collections:
            path, fields = COLLECTIONS[name]
            object_list = site.cluster.get_object_list(name)
            if attempt and (not object_list or object_list.problem):
                yield attempt.host.name, ListQuery(replace(attempt.result.question, path=path), fields)

    return require_lists


def require_vip_owners(site: ObservationContext) -> Requirements:
    """Require ARP or NDP for the VIPs, and for the nodes, whose MACs identify a VIP's owner."""
    network = site.node_network
    if not network.vips or site.openstack.applies:
        return
    for host in site.cluster.hosts:
        if host.contacted:
            addresses = [*network.vips, *site.cluster.node_addresses]
            requests = [network.build_neighbour_request(host, address) for address in addresses]
            yield from query_hosts([host.name], *filter(None, requests))
