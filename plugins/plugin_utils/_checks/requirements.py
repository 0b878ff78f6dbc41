"""Requirements that checks of several areas share: the queries from which the site's views are built."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ...module_utils._addresses import get_enclosing_zone, remove_duplicates
from ...module_utils._observer import HOST_RESOLVERS
from ...module_utils._probes.ping import SMALL_PACKET_BYTES, PingRequest
from ...module_utils._system.tcp import TcpTarget
from .._evidence.model import DnsQuestion
from .._evidence.openstack import NETWORKS
from .._evidence.queries import DnsQuery, ReadQuery, ZoneQuery
from .._plan.model import FILES
from .._site.boot import may_boot_from_network
from .._site.dns import CANARY_QUESTION, build_address_questions
from .check import ObservationContext, Requirements

PULL_SECRET = "the pull secret"


def query_hosts(hosts: Iterable[str], *queries: object) -> Requirements:
    return ((host, query) for host in hosts for query in queries)


def require_node_network(site: ObservationContext) -> Requirements:
    """Require the evidence that identifies the nodes' network, and the vantages on it."""
    plan = site.plan
    yield from query_hosts(plan.hosts.vantages, ReadQuery.ADDRESSES)
    if not plan.machine_networks and plan.addressing != "static":
        yield require_dhcp_files


def require_nodes(site: ObservationContext) -> Requirements:
    """Require the pools and reservations from which unlisted nodes and addresses are inferred."""
    plan = site.plan
    yield require_node_network
    if not plan.nodes:
        yield require_balancer_files
    if plan.addressing != "static" and not (plan.nodes and all(node.addresses for node in plan.nodes)):
        yield require_dhcp_files


def require_balancer_files(site: ObservationContext) -> Requirements:
    hosts = [] if site.plan.managed_vips else site.plan.hosts.load_balancers
    yield from query_hosts(hosts, ReadQuery.BALANCER)
    # Offline, the zone files resolve the pool members that are listed by hostname.
    if FILES in site.plan.hosts.dns_servers:
        yield require_zone_files


def require_dhcp_files(site: ObservationContext) -> Requirements:
    return query_hosts(site.plan.hosts.dhcp_servers, ReadQuery.DHCP_SERVERS)


def require_zone_files(site: ObservationContext) -> Requirements:
    return query_hosts(site.plan.hosts.dns_servers, *map(ZoneQuery, site.zones.required_names))


def require_dhcp_offers(site: ObservationContext) -> Requirements:
    plan = site.plan
    if not site.dhcp.applies:
        return
    yield require_nodes
    is_network_known = bool(plan.machine_networks or plan.nodes)
    if not is_network_known:
        yield require_endpoints
    are_macs_known = bool(plan.nodes) and all(node.mac for node in plan.nodes)
    if not site.is_first_round or are_macs_known or (is_network_known and not plan.hosts.dhcp_servers):
        yield from query_hosts(plan.hosts.vantages, *site.dhcp.list_probe_clients())
    yield require_boot_paths


def require_boot_paths(site: ObservationContext) -> Requirements:
    """Require the network boot traces, since kernel arguments can override all DHCP settings.

    A MAC is traced after its plain DHCP probe, which absorbs the delay of the server's ping check.
    """
    if site.plan.boot_probes_allowed and may_boot_from_network(site.plan):
        yield from (require_nodes, require_dhcp_offers)
        yield from site.boot.iter_machines_to_trace()


def require_dhcp_settings(site: ObservationContext) -> Requirements:
    """Require the nodes' DHCP settings. If the dhcp checks are skipped, no DHCP probe is sent for other checks."""
    if site.plan.addressing != "static":
        yield from (require_nodes, require_dhcp_files)
    if site.plan.dhcp_probes_allowed:
        yield from (require_dhcp_offers, require_boot_paths)


def require_node_resolvers(site: ObservationContext) -> Requirements:
    """Require the evidence that identifies the resolvers that the nodes will use."""
    yield require_node_network
    yield require_dhcp_settings
    if site.openstack.subnet_values:
        yield NETWORKS


def query_node_resolvers(site: ObservationContext, questions: list[DnsQuestion]) -> Requirements:
    plan = site.plan
    dns = site.dns
    if not questions:
        return
    yield from (require_node_resolvers, require_missing_zones)
    if site.is_first_round and not plan.resolvers and site.dhcp.applies:
        return
    for vantage in plan.hosts.vantages:
        for resolver in dns.get_resolvers(vantage) or [HOST_RESOLVERS]:
            if not dns.is_unresponsive(vantage, resolver):
                yield from ((vantage, DnsQuery(resolver, question)) for question in (CANARY_QUESTION, *questions))


def query_installer_resolvers(site: ObservationContext, questions: list[DnsQuestion]) -> Requirements:
    queries = [DnsQuery(HOST_RESOLVERS, question) for question in (CANARY_QUESTION, *questions)]
    return query_hosts([site.plan.hosts.installer], *queries)


def require_missing_zones(site: ObservationContext) -> Requirements:
    """Query the SOA for each unresolved name, to learn whether a new zone would shadow an existing one."""
    plan = site.plan
    required_names = [*(name.samples[0] for name in site.dns.names), *(node.fqdn for node in site.nodes)]
    # Without a DNS server in the inventory, no zone can be added.
    views = site.dns.views if plan.hosts.dns_servers else []
    zones = []
    for view in views:
        for question, answer in view.answers.items():
            if question.type == "PTR" and not answer.values:
                zones.append(get_enclosing_zone(question.name))
        queried_names = [name for name in required_names if DnsQuestion(name, "A") in view.answers]
        if not all(view.get_addresses(name, plan.families) for name in queried_names):
            zones.append(plan.domain)
    return query_node_resolvers(site, [DnsQuestion(zone, "SOA") for zone in remove_duplicates(zones)])


def resolve_as_node(site: ObservationContext, names: Iterable[str]) -> Requirements:
    """Query the nodes' resolvers for the addresses of `names`, under each search domain that could apply."""
    candidates = remove_duplicates(
        candidate for name in names for candidate in site.node_network.expand_search_names(name)
    )
    if candidates:
        yield require_dhcp_settings
    questions = [question for name in candidates for question in build_address_questions(name)]
    yield from query_node_resolvers(site, questions)


def require_external_names(site: ObservationContext) -> Requirements:
    return resolve_as_node(site, site.node_network.external_names)


def require_cluster_names(site: ObservationContext) -> Requirements:
    for name in site.dns.names:
        questions = [question for sample in name.samples for question in build_address_questions(sample)]
        yield from query_node_resolvers(site, questions)
        if name.for_installer:
            yield from query_installer_resolvers(site, questions)


def require_endpoints(site: ObservationContext) -> Requirements:
    """Require the addresses of api and *.apps from DNS, unless the plan has both."""
    if not (site.plan.api_addresses and site.plan.ingress_addresses):
        yield require_cluster_names


def require_vips_from_dns(site: ObservationContext) -> Requirements:
    if site.node_network.takes_vips_from_dns:
        yield require_cluster_names


def require_balancer(site: ObservationContext) -> Requirements:
    """Require the evidence that shows whether a load balancer is used, and at which addresses."""
    plan = site.plan
    if not plan.managed_vips:
        yield from (require_node_network, require_endpoints)
    if plan.single_node:
        yield from (require_balancer_files, require_balancer_connections)


def require_balancer_connections(site: ObservationContext) -> Requirements:
    yield require_balancer
    if site.lb.should_probe:
        targets = [TcpTarget(service.address, service.port) for service in site.lb.services if service.address]
        yield from query_hosts(site.plan.hosts.vantages, *targets)
        yield from query_hosts([site.plan.hosts.installer], *site.lb.list_installer_targets())


def require_installer_environment(site: ObservationContext) -> Requirements:
    """Require the proxy environment variables of the installer host."""
    yield site.plan.hosts.installer, ReadQuery.ENVIRONMENT


def query_from_vantage(site: ObservationContext, queries: Iterable[object | None]) -> Requirements:
    """Send `queries` from the best vantage only, so that credentials are never tried twice.

    With several vantages, this waits until their addresses have been collected.
    """
    yield require_node_network
    vantage = site.node_network.vantage
    if len(site.plan.hosts.vantages) == 1 or vantage.contacted:
        yield from query_hosts([vantage.name], *filter(None, queries))


def require_gateways(site: ObservationContext) -> Requirements:
    yield from (require_node_network, require_dhcp_settings)
    for host in site.get_hosts(site.plan.hosts.vantages):
        for address in site.node_network.gateways:
            if not host.has_address(address) and (request := site.node_network.build_neighbour_request(host, address)):
                yield host.name, request


def require_address_probes(site: ObservationContext, addresses: Collection[str]) -> Requirements:
    """Probe `addresses` by ARP or NDP from vantages on the same link, and by ping from the others."""
    if not addresses:
        return
    yield require_node_network
    for host in site.get_hosts(site.plan.hosts.vantages):
        if not host.contacted:
            continue
        for address in addresses:
            neighbour_request = site.node_network.build_neighbour_request(host, address)
            if not neighbour_request:
                yield host.name, PingRequest(address, SMALL_PACKET_BYTES)
            elif not host.has_address(address):
                yield host.name, neighbour_request


def require_proxy_tunnel(site: ObservationContext) -> Requirements:
    if site.plan.inputs.proxies:
        yield require_external_names
        yield from query_from_vantage(site, [site.pulls.build_tunnel_request()])


def require_registry_names(site: ObservationContext) -> Requirements:
    hops = [hop for registry in site.registries.all for hop in site.pulls.get_hops(registry)]
    return resolve_as_node(site, [site.node_network.get_first_hop(hop.host, hop.port) for hop in hops])


def require_image_pulls(site: ObservationContext) -> Requirements:
    """Require a pull from each registry, with the pull secret only if a check declares the option PULL_SECRET.

    If the registry checks are skipped, no registry is contacted for other checks.
    """
    if not site.plan.registry_probes_allowed:
        return
    yield require_registry_names
    tunnel = site.pulls.build_tunnel_request()
    # The proxy credentials are not sent again until the tunnel probe has shown that they are not rejected.
    results = [result for result in site.node_network.vantage.answers.registry_results if result.question == tunnel]
    may_use_proxy = not tunnel or any(not result.failure or result.failure.detail != "407" for result in results)
    for registry in site.registries.all:
        request = site.pulls.build_request(registry, PULL_SECRET in site.options)
        if not request:
            continue
        is_proxied = any(route.proxy for route in request.routes)
        if is_proxied:
            yield require_proxy_tunnel
        if may_use_proxy or not is_proxied:
            yield from query_from_vantage(site, [request])
