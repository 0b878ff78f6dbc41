"""The requirements of the DNS checks."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._addresses import get_reverse_name
from ..._evidence.model import DnsQuestion
from ..._evidence.queries import DnsQuery, ReadQuery
from ..._plan.model import FILES
from ..._site.dns import CANARY_QUESTION, build_address_questions
from ..check import ObservationContext, Requirements
from ..requirements import (
    query_installer_resolvers,
    query_node_resolvers,
    require_balancer_files,
    require_cluster_names,
    require_dhcp_settings,
    require_nodes,
    require_zone_files,
)


def require_zones(site: ObservationContext) -> Requirements:
    """Require the DNS servers' files, so that a finding can name the line and a fix can select the server."""
    yield from (require_nodes, require_zone_files)


def require_served_zones(site: ObservationContext) -> Requirements:
    """Query each DNS server for the records in its own files."""
    for server in site.zones.servers:
        if server.host.name != FILES and not site.dns.is_unresponsive(server.host.name, server.address):
            for question in site.zones.build_comparison_questions(server):
                yield server.host.name, DnsQuery(server.address, question)


def require_records(site: ObservationContext) -> Requirements:
    """Query all cluster and node names, since only together do they tell a missing record from an unserved zone."""
    dns = site.dns
    yield from (require_zones, require_cluster_names)
    if site.plan.single_node:
        yield require_balancer_files
    yield from dns.list_connection_targets()
    names = [dns.random_name]
    if dns.nodes_need_records:
        names += [name for node in site.nodes for name in dns.list_candidate_names(node)]
    questions = [question for name in names for question in build_address_questions(name)]
    if dns.nodes_need_ptr:
        addresses = [address for node in site.nodes for address in node.addresses]
        questions += [DnsQuestion(get_reverse_name(address), "PTR") for address in addresses]
    yield from query_node_resolvers(site, questions)


def require_resolver_health(site: ObservationContext) -> Requirements:
    api_question = DnsQuestion(f"api.{site.plan.domain}", "A")
    yield from query_node_resolvers(
        site, [api_question, replace(api_question, tcp=True), replace(CANARY_QUESTION, tcp=True)]
    )
    yield from query_installer_resolvers(site, [api_question])
    for host in site.get_hosts(site.plan.hosts.vantages):
        if any(map(host.has_address, site.dns.get_resolvers(host.name))):
            yield host.name, ReadQuery.FIREWALL


def require_api_ptr(site: ObservationContext) -> Requirements:
    if site.dns.nodes_need_ptr:
        addresses = site.dns.get_name_target("api").addresses
        yield from query_node_resolvers(site, [DnsQuestion(get_reverse_name(address), "PTR") for address in addresses])


def require_search_domain_names(site: ObservationContext) -> Requirements:
    yield require_dhcp_settings
    names = [name for domain in site.dns.search_domains for name in site.dns.build_search_probe_names(domain)]
    yield from query_node_resolvers(site, [question for name in names for question in build_address_questions(name)])


def require_edns_comparison(site: ObservationContext) -> Requirements:
    """Query the API names with and without EDNS, since OVN intercepts only queries without it."""
    if site.openstack.may_intercept_dns and not site.plan.offline:
        names = (f"api.{site.plan.domain}", f"api-int.{site.plan.domain}")
        questions = [question for name in names for question in build_address_questions(name)]
        yield from query_node_resolvers(site, questions + [replace(question, edns=True) for question in questions])
