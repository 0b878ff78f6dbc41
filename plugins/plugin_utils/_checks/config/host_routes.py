"""Validates the routes and DNS resolvers of hosts with static addresses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Callable

from ....module_utils._addresses import (
    get_address_family,
    is_in_network,
    normalize_network,
    parse_address,
    parse_network,
)
from ..._plan.host_network import HostInterface, HostNetwork, HostRoute
from ..._plan.platforms import extract_addresses
from ..._plan.steps import ADDRESS
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list
from .common import complete_findings, make_config_finding, prepend_host_names
from .host_network import get_host_key, get_nmstate_violations


def _get_static_hosts(site: Site) -> list[HostNetwork]:
    """Return the hosts that have a static node address, or that ignore the resolvers or gateway from DHCP."""
    return [
        network
        for network in site.config.host_networks
        if network.get_node_addresses(site.plan.machine_networks) or _has_disabled_dhcp_options(network)
    ]


def _has_disabled_dhcp_options(network: HostNetwork) -> bool:
    uses_options = network.is_dynamic(0, "auto-dns") and network.is_dynamic(0, "auto-gateway")
    return network.is_dynamic() and not uses_options


def _validate_static_hosts(
    site: Site, causes: Causes, validate: Callable[[Site, HostNetwork], Iterator[Finding]], pass_summary: str
) -> Iterator[Finding]:
    """Run `validate` for each static host. Findings that may follow from an interface error become one skip."""
    findings = []
    dependency_skips = []
    for network in _get_static_hosts(site):
        host_findings = prepend_host_names([network.host], validate(site, network))
        if not host_findings:
            continue
        node_addresses = network.get_node_addresses(site.plan.machine_networks)
        if any(address.interface.unsupported_type for address in node_addresses):
            host_findings = [replace(finding, status=WARN) for finding in host_findings]
        has_violations = get_nmstate_violations(site.config, network)
        if has_violations or (validate is _validate_routes and _has_reported_route_input(causes, network)):
            dependency_skip = causes.make_dependency_skip(network.name, get_host_key(network))
            if dependency_skip:
                dependency_skips.append(dependency_skip)
                continue
        findings += host_findings
    yield from dependency_skips[:1]
    if findings or not dependency_skips:
        yield from complete_findings(site, findings, [], pass_summary)


def _has_reported_route_input(causes: Causes, network: HostNetwork) -> bool:
    """Return whether an earlier check reported an address, next hop or route interface of `network`."""
    values = [value for route in network.routes for value in (route.interface, route.next_hop)]
    values += [address.value for address in network.addresses]
    for value in values:
        cause = causes.find_cause(value.path)
        if cause and cause.subject == str(value.location):
            return True
    return False


@check(
    "config.host_route",
    title="Each static host has a usable default route",
    reason="OVN-Kubernetes requires a default route, even on an isolated network. Fails if a host with a static "
    "address has none, or if a route's next hop is not on a subnet of its next-hop-interface. In a dual-stack "
    "cluster, a missing default route for the secondary family causes only a warning. Secondary networks need no "
    "route.",
    remedy="Add or correct the route.",
    step=ADDRESS,
    applies=_get_static_hosts,
)
def check_host_route(site: Site, causes: Causes) -> Iterator[Finding]:
    summary = "Each static host has a default route, and each next hop is on-link."
    return _validate_static_hosts(site, causes, _validate_routes, summary)


def _validate_routes(site: Site, network: HostNetwork) -> Iterator[Finding]:
    findings = [finding for route in network.routes for finding in _validate_route(site, network, route)]
    if findings:
        yield from findings
        return
    interfaces = _get_node_interfaces(site, network)
    # Only these families depend on a static default route.
    interfaces = {family: interfaces[family] for family in interfaces if not network.is_dynamic(family, "auto-gateway")}
    default_routes = [route for route in network.routes if route.is_default]
    if site.plan.machine_networks and not network.device:
        route_interface_names = {route.interface.text for route in default_routes}
        for route in default_routes:
            interface = interfaces.get(get_address_family(route.destination))
            if interface and interface.name not in route_interface_names:
                summary = f"The default route is not on {interface.name}, so OVN-Kubernetes may use another interface."
                yield make_config_finding(WARN, route.interface, summary, interface.name)
    routed_families = {get_address_family(route.destination) for route in default_routes}
    for family in site.plan.families:
        if family in interfaces and family not in routed_families:
            yield _make_missing_route_finding(site, network, family, interfaces[family].name)


def _get_node_interfaces(site: Site, network: HostNetwork) -> dict[int, HostInterface]:
    """Return, by address family, the interface with the first static node address, or else one that uses DHCP."""
    interfaces = {}
    for interface in network.all_interfaces:
        for family in filter(interface.is_dynamic, site.plan.families):
            interfaces[family] = interface
    for address in reversed(network.get_node_addresses(site.plan.machine_networks)):
        interfaces[address.family] = address.interface
    return interfaces


def _make_missing_route_finding(site: Site, network: HostNetwork, family: int, interface_name: str) -> Finding:
    destination = "0.0.0.0/0" if family == 4 else "::/0"
    if network.device:
        value = network.device.get("gateway")
        remedy = ""
    else:
        value = network.state.get("routes", "config")
        remedy = (
            f"Add under routes.config:\n- destination: {destination}\n"
            f"  next-hop-address: <the gateway>\n  next-hop-interface: {interface_name}"
        )
    # A route to the unspecified address with another prefix length or table was probably intended as the default.
    for route in network.routes:
        if route.destination.startswith(destination.removesuffix("/0")):
            value = route.value.get("table-id" if route.destination == destination else "destination")
            remedy = f"Set the route's destination to {destination}, in the main routing table."
    # On vSphere, the IPv6 default route comes from router advertisements.
    is_fatal = family == site.plan.families[0] and not (network.device and family == 6)
    summary = f"The host has no default route for IPv{family}."
    return make_config_finding(FAIL if is_fatal else WARN, value, summary, f"a route to {destination}", remedy)


def _validate_route(site: Site, network: HostNetwork, route: HostRoute) -> Iterator[Finding]:
    gateway = route.gateway
    if not network.device and not normalize_network(route.destination):
        summary = "The route's destination is not a network."
        yield make_config_finding(FAIL, route.value.get("destination"), summary, "a network in CIDR notation")
    elif not network.device and not route.interface:
        summary = "nmstate rejects a route without next-hop-interface."
        yield make_config_finding(FAIL, route.interface, summary, "an interface")
    elif route.is_default and not route.next_hop:
        summary = "The default route has no next hop, so it works only with proxy ARP."
        yield make_config_finding(WARN, route.next_hop, summary, "the gateway")
    elif gateway and get_address_family(gateway) != get_address_family(route.destination):
        summary = f"The next hop and the destination {route.destination} have different address families."
        yield make_config_finding(FAIL, route.next_hop, summary, "the same address family")
    elif gateway and _has_known_subnets(network, route):
        yield from _validate_next_hop(site, network, route)


def _has_known_subnets(network: HostNetwork, route: HostRoute) -> bool:
    interface = network.interfaces.get(route.interface.text)
    if interface and (interface.unsupported_type or interface.is_dynamic(get_address_family(route.gateway))):
        return False
    return all(address.network for address in network.addresses)


def _validate_next_hop(site: Site, network: HostNetwork, route: HostRoute) -> Iterator[Finding]:
    """Yield a finding if the next hop of `route` is not on-link, or is an address that cannot be a gateway."""
    gateway = route.gateway
    name = route.interface.text
    addresses = [address for address in network.addresses if address.family == get_address_family(gateway)]
    subnets = [address.network for address in addresses if network.device or address.interface.name == name]
    link_destinations = [
        normalize_network(other.destination)
        for other in network.routes
        if not other.gateway and not other.is_default and other.interface.text == name
    ]
    # For a /32 or /128 address, NetworkManager adds a host route to the next hop.
    has_host_prefix = any(parse_network(subnet).num_addresses == 1 for subnet in subnets)
    is_link_local = subnets and parse_address(gateway).is_link_local
    if has_host_prefix or is_link_local or is_in_network(gateway, *filter(None, link_destinations)):
        return
    local_address = next((address for address in addresses if is_in_network(gateway, address.network)), None)
    if not local_address:
        summary = f"The next hop {gateway} is not on a subnet of {name or 'the NIC'}, which has {format_list(subnets)}."
        remedy = "Correct the next hop, or the prefix length."
        yield make_config_finding(FAIL, route.next_hop, summary, "an address on the interface's subnet", remedy)
        return
    if not is_in_network(gateway, *subnets):
        other = local_address.interface.name
        summary = f"The route's next-hop-interface is {name}, but its next hop {gateway} is on the subnet of {other}."
        yield make_config_finding(FAIL, route.interface, summary, other)
        return
    description = local_address.reserved_addresses.get(gateway)
    if not description and site.config.is_outlier_gateway(gateway):
        description = site.config.address_owners.get(gateway)
    if description:
        summary = f"The next hop {gateway} is {description}."
        yield make_config_finding(FAIL, route.next_hop, summary, "the gateway's address")


@check(
    "config.host_resolver",
    title="Each static host has a DNS resolver",
    reason="Fails if a host with a static address has no resolver in any of its address families, and gets none from "
    "DHCP.",
    remedy="List the resolvers under dns-resolver.config.server.",
    step=ADDRESS,
    applies=_get_static_hosts,
)
def check_host_resolver(site: Site, causes: Causes) -> Iterator[Finding]:
    return _validate_static_hosts(site, causes, _validate_resolvers, "Each static host has a DNS resolver.")


def _validate_resolvers(site: Site, network: HostNetwork) -> Iterator[Finding]:
    value = network.resolvers
    resolvers = extract_addresses(value.items)
    static_families = {address.family for address in network.addresses}
    is_reachable = any(
        family in static_families or network.is_dynamic(family) for family in map(get_address_family, resolvers)
    )
    if not value.items and not any(network.is_dynamic(family, "auto-dns") for family in site.plan.families):
        remedy = "" if network.device else "Add:\ndns-resolver:\n  config:\n    server:\n      - <the resolver>"
        yield make_config_finding(FAIL, value, "The host has no DNS resolver.", "a resolver", remedy)
    elif resolvers and all(parse_address(resolver).is_loopback for resolver in resolvers):
        summary = "The host's only resolver is a loopback address, but CoreOS runs no local DNS server."
        yield make_config_finding(WARN, value, summary, "one of the site's resolvers")
    elif resolvers and static_families and not is_reachable:
        summary = "The host has no address in the address family of its resolvers."
        yield make_config_finding(FAIL, value, summary, f"an IPv{min(static_families)} resolver")
