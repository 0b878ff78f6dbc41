"""For preflight_start_services: findings whose fixes configure and start the installed daemons."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...module_utils._addresses import (
    filter_by_family,
    is_in_domain,
    is_in_network,
    overlaps_any_network,
    remove_duplicates,
)
from ...module_utils._firewall.verdict import build_incoming_packet, evaluate_packet
from ...module_utils._models.dns_access import find_blocking_acl
from .._checks.finding import FAIL, WARN, Finding, format_list
from .._desired import kinds
from .._desired.dhcp import AddSubnet, SetLeaseOptions, SetReservation
from .._desired.dns import AllowQueries, SetRecord
from .._desired.fix import Edit, Fix
from .._desired.host import OpenPort, StartDaemon
from .._evidence.model import HostEvidence
from .._evidence.queries import QueryPlan, ReadQuery
from .._plan.model import FILES
from .._site.dhcp_servers import HostedDhcpServer
from .._site.site import Site
from .._site.work_order import LEASE_SECONDS, RequiredSubnet
from .._site.zones import HostedDnsServer

_EDITABLE_ACL_DIRECTIVES = ("listen-on", "listen-on-v6", "allow-query")


def plan_queries(site: Site, is_first: bool) -> QueryPlan:
    hosts = site.plan.hosts
    return QueryPlan(
        {name: [ReadQuery.FIREWALL] for name in (*hosts.dns_servers, *hosts.dhcp_servers) if name != FILES}
    )


def build_findings(site: Site) -> list[Finding]:
    if not site.plan.has_site_checks or site.plan.offline:
        return []
    rules = {"dns.zone": _check_dns_servers, "dhcp.offer": _check_dhcp_servers, "lb.config": _check_balancers}
    return [
        replace(finding, id=check_id)
        for check_id, rule in rules.items()
        if check_id in site.plan.checks
        for finding in rule(site)
    ]


def _check_balancers(site: Site) -> Iterator[Finding]:
    for host in remove_duplicates(listener.host.name for listener in site.lb.expected_listeners if site.lb.applies):
        balancer = site.evidence[host].balancer
        if balancer and balancer.daemon.running is False and not balancer.daemon.validation_error:
            fix = Fix([host], [StartDaemon(kinds.BALANCER)])
            yield Finding(FAIL, host, f"{balancer.title} on {host} is not running.", remedy="Start it.", fix=fix)


def _check_dns_servers(site: Site) -> Iterator[Finding]:
    for hosted in site.zones.servers:
        daemon = hosted.server.daemon
        host = hosted.host.name
        networks = site.known_networks
        if host == FILES or daemon.read_error or daemon.validation_error or not networks:
            continue
        yield from _check_firewall(site, hosted.host, [(53, "udp"), (53, "tcp")])
        if daemon.running is False or _is_closed_to_nodes(site, hosted):
            client = site.get_client_address(site.plan.families[0])
            edits = [AllowQueries(networks, [client]), *_build_records(site, hosted, client), StartDaemon(kinds.DNS)]
            yield Finding(
                FAIL,
                host,
                f"{hosted.label} {'is not running' if daemon.running is False else 'is closed to the nodes'}.",
                expected=f"a server that answers {format_list(networks)}",
                remedy=f"Let it listen for {format_list(networks)}, and start it.",
                fix=Fix([host], edits),
            )


def _is_closed_to_nodes(site: Site, hosted: HostedDnsServer) -> bool:
    client = site.get_client_address(site.plan.families[0])
    access = find_blocking_acl(hosted.server, client, [hosted.address], f"api.{site.plan.domain}")
    if hosted.server.listeners:
        return bool(access and access.directive in _EDITABLE_ACL_DIRECTIVES and not access.uncertainty)
    return any(view.resolver == hosted.address and not view.is_responsive for view in site.dns.views)


def _build_records(site: Site, hosted: HostedDnsServer, client: str) -> list[SetRecord]:
    """Return the cluster's records, if `hosted` is the only DNS server and has no zone or delegation for them.

    Among several servers, the right one is known only once they respond.
    """
    domain = site.plan.domain
    values: dict[tuple[str, str], list[str]] = {}
    if len(site.zones.servers) > 1 or hosted.is_primary_for(f"api.{domain}") or hosted.is_delegated(f"api.{domain}"):
        return []
    for record in site.work_order.records:
        values.setdefault((record.name, record.type), []).append(record.value)
    zones = {name: domain if is_in_domain(name, domain) and not hosted.server.forwarders else "" for name, _ in values}
    return [
        SetRecord(name, record_type, record_values, exclusive=record_type != "PTR", zone=zones[name], clients=[client])
        for (name, record_type), record_values in values.items()
    ]


def _check_firewall(site: Site, host: HostEvidence, ports: list[tuple[int, str]]) -> Iterator[Finding]:
    source = site.get_client_address(site.plan.families[0])
    if not source:
        return
    for port, protocol in ports:
        rules = host.firewall if host.firewall and not host.firewall.denied else None
        verdict = rules and evaluate_packet(rules, build_incoming_packet(host.addresses, source, "", port, protocol))
        if verdict and verdict.open is False and verdict.tool == "firewalld" and not verdict.rule:
            # A DHCP client has no address yet.
            sources = site.known_networks if port == 53 else []
            opening = OpenPort(port, protocol, verdict.zone, sources)
            yield Finding(
                FAIL,
                f"{host.name}:{port}/{protocol}",
                f"The firewall of {host.name} closes {protocol.upper()} port {port} to the nodes.",
                observed=verdict.cause,
                remedy=f"Open it in the zone {verdict.zone}.",
                fix=Fix([host.name], [opening]),
            )


def _check_dhcp_servers(site: Site) -> Iterator[Finding]:
    hosts = [host for host in site.get_hosts(site.plan.hosts.dhcp_servers) if host.name != FILES]
    if not hosts or not site.dhcp.applies or any(host.get_error("dhcp_servers") for host in hosts):
        return
    for subnet in site.work_order.subnets:
        if not filter_by_family(4, [subnet.network]):
            continue
        configured = [hosted for hosted in site.dhcp.all_servers if _has_subnet(hosted, subnet.network)]
        listening = [hosted for hosted in configured if not _is_network_excluded(hosted, subnet.network)]
        for hosted in listening:
            # dhcpd and Kea use raw sockets, which bypass the firewall.
            if hosted.server.daemon.name == "dnsmasq":
                yield from _check_firewall(site, hosted.host, [(67, "udp")])
        if all(hosted.server.daemon.running is False for hosted in listening):
            names = remove_duplicates(hosted.host.name for hosted in configured) or [host.name for host in hosts]
            yield _build_subnet_finding(site, subnet, names, bool(listening))


def _has_subnet(hosted: HostedDhcpServer, network: str) -> bool:
    return any(overlaps_any_network(subnet.network, network) for subnet in hosted.subnets)


def _is_network_excluded(hosted: HostedDhcpServer, network: str) -> bool:
    """Return whether the daemon excludes all of its host's interfaces on `network`."""
    interfaces = {entry.interface for entry in hosted.host.addresses if is_in_network(entry.address, network)}
    return bool(interfaces) and interfaces <= set(hosted.server.excluded_interfaces)


def _build_subnet_finding(site: Site, subnet: RequiredSubnet, hosts: list[str], is_configured: bool) -> Finding:
    network = subnet.network
    finding = Finding(FAIL, format_list(hosts), f"No DHCP server on {format_list(hosts)} serves {network}.")
    offers = [offer for node_state in site.dhcp.node_states if node_state.family == 4 for offer in node_state.offers]
    if other_servers := remove_duplicates(offer.server for offer in offers if is_in_network(offer.address, network)):
        remedy = f"None is started, since {format_list(other_servers)} already answers there. Stop that one, or use it."
        return replace(finding, status=WARN, remedy=remedy)
    resolvers = subnet.resolvers or filter_by_family(
        4, (hosted.address for hosted in site.zones.servers if hosted.host.name != FILES)
    )
    reservations = [
        SetReservation(node.fqdn, node.mac, address)
        for node in subnet.nodes
        for address in node.addresses
        if node.mac and is_in_network(address, network)
    ]
    advice = []
    if not subnet.routers:
        advice.append("Set preflight_gateway.")
    if not resolvers:
        advice.append("Set preflight_resolvers.")
    if len(reservations) < max(len(subnet.nodes), 1):
        advice.append("Give each node its mac and ip in preflight_nodes.")
    if len(hosts) > 1:
        advice.append("Keep only the intended server in the group dhcp_servers.")
    if advice and not is_configured:
        return replace(finding, remedy=" ".join(advice))
    edits: list[Edit] = [AddSubnet(network), *reservations, StartDaemon(kinds.DHCP)]
    if not is_configured:
        identifiers = [value for reservation in reservations for value in (reservation.mac, reservation.address)]
        settings = {"lease_seconds": LEASE_SECONDS, "routers": subnet.routers, "resolvers": resolvers}
        edits.append(SetLeaseOptions(network, identifiers, {**settings, "domain": site.plan.domain}))
    return replace(finding, remedy="Add the subnet to the DHCP server, and start it.", fix=Fix(hosts[:1], edits))
