"""The evidence that the vSphere checks require."""

from __future__ import annotations

from ....module_utils._addresses import normalize_address
from ....module_utils._models.dns import FORWARDED_QUERY_TYPE
from ....module_utils._observer import HOST_RESOLVERS
from ....module_utils._system.tcp import TcpTarget
from ..._evidence.model import DnsQuestion
from ..._evidence.queries import DnsQuery, ZoneQuery
from ..._evidence.vsphere import AUTHORITIES, INVENTORY
from ..._site.dns import build_address_questions
from ..._site.site import Site
from ..check import ObservationContext, Requirements
from ..requirements import (
    query_hosts,
    query_node_resolvers,
    require_installer_environment,
    require_node_network,
    require_zone_files,
    resolve_as_node,
)


def has_vcenter(site: Site) -> bool:
    return bool(site.vsphere.servers)


def _list_vcenter_names(site: Site) -> list[str]:
    return [server.host for server in site.vsphere.servers if not normalize_address(server.host)]


def require_vcenter_handshakes(site: ObservationContext) -> Requirements:
    yield AUTHORITIES
    for server in site.vsphere.servers:
        yield require_installer_environment
        yield site.plan.hosts.installer, site.vsphere.build_tls_request(server.host, server.port)


def require_inventory(site: ObservationContext) -> Requirements:
    """Require the inventory, and the TLS handshake that must verify vCenter before credentials are sent."""
    yield from (require_vcenter_handshakes, INVENTORY)


def require_esxi_handshakes(site: ObservationContext) -> Requirements:
    return query_hosts([site.plan.hosts.installer], *map(site.vsphere.build_tls_request, site.vsphere.esxi_names))


def _connect_as_node(site: ObservationContext, endpoints: list[tuple[str, int]]) -> Requirements:
    network = site.node_network
    yield from resolve_as_node(site, [name for name, _ in endpoints])
    for name, port in endpoints:
        yield require_node_network
        if not network.is_proxied(name, port):
            targets = [TcpTarget(address, port) for address in network.resolve_addresses(name)]
            yield from query_hosts([network.vantage.name], *targets)


def require_vcenter_connections(site: ObservationContext) -> Requirements:
    return _connect_as_node(site, [(server.host, server.port) for server in site.vsphere.servers])


def require_esxi_connections(site: ObservationContext) -> Requirements:
    return _connect_as_node(site, [(name, 443) for name in site.vsphere.esxi_names])


def _build_questions(names: list[str]) -> list[DnsQuestion]:
    return [question for name in names for question in build_address_questions(name)]


def require_vcenter_addresses(site: ObservationContext) -> Requirements:
    for name in _list_vcenter_names(site):
        yield from resolve_as_node(site, [name])
        yield from query_node_resolvers(site, _build_questions(site.vsphere.expand_search_names(name)))


def require_forwarders(site: ObservationContext) -> Requirements:
    """Query the candidate forwarders from each DNS server that cannot resolve vCenter, as forwarding would."""
    forwarding = site.forwarding
    queries = []
    for configured_name in _list_vcenter_names(site):
        for question in _build_questions(forwarding.expand_search_names(configured_name)):
            queries.append((site.plan.hosts.installer, HOST_RESOLVERS, question))
        name = forwarding.choose_search_name(configured_name)
        failing_views = forwarding.find_unresolving_views(configured_name)
        soa_question = DnsQuestion(name.partition(".")[2] or name, "SOA")
        if failing_views:
            yield require_zone_files
            yield from query_hosts(site.plan.hosts.dns_servers, ZoneQuery(name))
        for server in site.zones.find_resolver_servers(failing_views):
            questions = (*build_address_questions(name), DnsQuestion(name, FORWARDED_QUERY_TYPE), soa_question)
            queries.append((server.host.name, server.address, soa_question))
            for peer in forwarding.list_candidate_peers(server):
                queries += [(server.host.name, peer, question) for question in questions]
    for host, resolver, question in queries:
        if not site.dns.is_unresponsive(host, resolver):
            yield host, DnsQuery(resolver, question)
