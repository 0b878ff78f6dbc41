"""Checks of the nodes' gateway and path MTU."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import get_address_family
from ....module_utils._probes.ping import PathMtu
from ..._evidence.model import HostEvidence
from ..._site.inputs import ADD_VANTAGE
from ..._site.node_network import DEFAULT_MTU
from ..._site.site import Site
from ..access import make_privilege_skip, make_probe_error_finding
from ..check import ObservationContext, Requirements, check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..requirements import (
    query_hosts,
    require_balancer,
    require_dhcp_settings,
    require_external_names,
    require_gateways,
    require_node_network,
)

# With fewer replies to small pings, the loss of large ones could be ICMP rate limiting.
_MIN_SMALL_REPLIES = 2


@check(
    "net.gateway",
    title="The nodes' gateway answers",
    reason="Sends an ARP or NDP request for the gateway from the static configuration or DHCP, which a router answers "
    "even if it ignores ping. Fails if a vantage on the same link gets no reply.",
    remedy="Correct the gateway that nodes are given, or bring the router up on this VLAN.",
    requirements=(require_gateways,),
    applies=lambda site: site.node_network.gateways or site.plan.platform != "openstack",
    live=True,
)
def check_gateway(site: Site, causes: Causes) -> Iterator[Finding]:
    node_network = site.node_network
    hosts = site.get_hosts(site.plan.hosts.vantages)
    if not node_network.gateways:
        yield make_skip_finding(site.plan.domain, "The nodes' gateway is not known.", "Set preflight_gateway.")
    for address, source in node_network.gateways.items():
        results = [
            (host, neighbour)
            for host in hosts
            for neighbour in host.answers.neighbours
            if neighbour.question.address == address
        ]
        macs = [mac for _, neighbour in results for mac in neighbour.macs]
        conclusive_sources = [host.name for host, neighbour in results if not neighbour.is_uncertain]
        if macs:
            yield make_pass_finding(address, f"The gateway {address} answers as {format_list(macs)}.")
        elif any(host.has_address(address) for host in hosts):
            yield make_pass_finding(address, f"The gateway {address} answers.")
        elif conclusive_sources:
            yield Finding(
                FAIL,
                address,
                f"The gateway {address} does not answer, so nodes reach nothing outside their own network.",
                expected=f"an answer to {'ARP' if get_address_family(address) == 4 else 'NDP'}",
                observed=f"no reply to {format_list(conclusive_sources)}; nodes get the gateway from {source}",
                remedy=f"Correct the gateway in {source}, or bring {address} up on the nodes' VLAN.",
                cause_keys=[f"gateway:{address}"],
                source=conclusive_sources[0],
            )
        elif results:
            yield make_privilege_skip(results[0][0], "Probing the gateway by ARP or NDP")
        else:
            errors = filter(None, (make_probe_error_finding(causes, host, "neighbours") for host in hosts))
            yield next(errors, make_skip_finding(address, "No vantage is on the gateway's link.", ADD_VANTAGE))


def _require_pings(site: ObservationContext) -> Requirements:
    for host in site.get_hosts(site.plan.hosts.vantages):
        yield from query_hosts([host.name], *site.node_network.build_pings(host))


@check(
    "net.mtu",
    title="The path MTU is sufficient for the nodes",
    reason="Pings the gateway, the load balancer, the mirror and the proxy with the Don't Fragment bit set. Fails if "
    "small packets are answered but packets of the nodes' MTU (1500 by default) are dropped: connections then open "
    "and hang. Warns if a router reports a smaller MTU, or if only packets above 1500 bytes are dropped.",
    remedy="Set the same MTU on every interface and switch port on the path, or lower the nodes' MTU.",
    requirements=(
        require_node_network,
        require_dhcp_settings,
        require_balancer,
        require_external_names,
        _require_pings,
    ),
    live=True,
)
def check_mtu(site: Site, causes: Causes) -> Iterator[Finding]:
    hosts = site.get_hosts(site.plan.hosts.vantages)
    paths = [
        (host, path, label)
        for host in hosts
        for ping, label in site.node_network.build_pings(host).items()
        for path in host.answers.paths
        if path.question == ping
    ]
    for host, path, label in paths:
        finding = _evaluate_path(site, causes, host, path, label)
        yield replace(finding, source=host.name)
    yield from filter(None, (make_probe_error_finding(causes, host, "paths") for host in hosts))
    if not paths and not any(host.get_error("paths") for host in hosts):
        summary = "MTU not tested: no vantage on the machine network has a gateway or server to ping."
        yield make_skip_finding(site.plan.domain, summary, ADD_VANTAGE)


def _evaluate_path(site: Site, causes: Causes, host: HostEvidence, path: PathMtu, label: str) -> Finding:
    address = path.question.address
    required_size = path.question.size
    answered_size = path.largest_answered
    destination = address if label == address else f"{label} ({address})"
    if path.denied:
        return make_privilege_skip(host, "Sending pings")
    if not answered_size or (answered_size < path.limit and path.small_answers < _MIN_SMALL_REPLIES):
        summary = f"{destination} does not answer ping, so the path MTU is unknown."
        dependency_skip = causes.make_dependency_skip(address, f"gateway:{address}")
        return dependency_skip or make_skip_finding(address, summary, f"Allow ICMP echo requests to {address}.")
    fills_link_mtu = answered_size >= path.link_mtu
    if fills_link_mtu and path.link_mtu < required_size:
        summary = f"{host.name} cannot send packets of {required_size} bytes, the nodes' MTU."
        return make_skip_finding(address, summary, ADD_VANTAGE)
    is_reported = answered_size >= path.limit
    is_sufficient = answered_size >= required_size
    if fills_link_mtu or (is_sufficient and (is_reported or site.node_network.node_mtu)):
        return make_pass_finding(address, f"Packets of {answered_size} bytes reach {destination}.")

    if is_reported:
        impact = "A router reports the smaller MTU by ICMP, and TCP adapts as long as that message is not filtered."
    elif is_sufficient:
        impact = f"The nodes' connections will hang if their MTU is above {DEFAULT_MTU}, like that of {host.name}."
    elif answered_size >= DEFAULT_MTU:
        impact = "That is harmless only if the destination itself has the smaller MTU."
    else:
        impact = "Connections open, and hang on their first large response."
    dropped_size = path.link_mtu if is_sufficient else min(required_size, path.link_mtu)
    header_size = 28 if get_address_family(address) == 4 else 48
    return Finding(
        WARN if is_reported or answered_size >= min(required_size, DEFAULT_MTU) else FAIL,
        address,
        f"Packets of {dropped_size} bytes do not reach {destination}. {impact}",
        expected=f"replies to packets of {dropped_size} bytes",
        observed=f"from {host.name}, the largest answered packet had {answered_size} bytes",
        remedy="Set this MTU on every interface, switch port and tunnel on the path, or lower the nodes' MTU. "
        f"To test:\nping -M do -s {dropped_size - header_size} {address}",
    )
