"""Compares the network settings of hosts on the same subnet, and reports those that differ from the majority."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ....module_utils._addresses import filter_by_family, is_in_network, overlaps_any_network, remove_duplicates
from ..._plan.host_network import HostNetwork, InterfaceAddress
from ..._plan.platforms import extract_addresses
from ..._plan.tree import Value
from ..._site.node_network import DEFAULT_MTU
from ..._site.site import Site
from ..finding import WARN, Finding, format_list
from .common import make_config_finding

# Maps a setting's name to its text and its config value.
LinkSettings = dict[str, tuple[str, Value]]
_PREFIX = "prefix length"


def compare_sibling_hosts(site: Site, networks: list[HostNetwork]) -> Iterator[Finding]:
    hosts_by_subnet = _group_hosts_by_subnet(site, networks)
    # In a dual-stack cluster, both families yield the same VLAN finding.
    outliers = {}
    for hosts in hosts_by_subnet.values():
        for finding in _find_outliers(hosts):
            outliers[finding.subject, finding.observed] = finding
    yield from outliers.values()
    for subnet, hosts in hosts_by_subnet.items():
        cidr = next((cidr for cidr in site.plan.machine_networks if overlaps_any_network(subnet, cidr)), subnet)
        # One machine network may span the subnets of several racks.
        if cidr != subnet and sum(overlaps_any_network(other, cidr) for other in hosts_by_subnet) == 1:
            prefixes = [settings[_PREFIX] for settings in hosts.values()]
            value = next(value for length, value in prefixes if subnet.endswith(f"/{length}"))
            names = format_list(network.name for network in hosts)
            summary = f"{names}: the subnet is {subnet}, but machineNetwork is {cidr}."
            yield make_config_finding(WARN, value, summary, cidr.partition("/")[2], "Correct one of the two.")


def _group_hosts_by_subnet(site: Site, networks: list[HostNetwork]) -> dict[str, dict[HostNetwork, LinkSettings]]:
    """Assign each host's first address of each family to the most common subnet that contains it."""
    host_addresses = []
    for network in networks:
        node_addresses = network.get_node_addresses(site.plan.machine_networks)
        first_by_family = {address.family: address for address in reversed(node_addresses)}
        host_addresses += [(network, address) for address in first_by_family.values() if address.network]
    subnet_counts = Counter(address.network for _, address in host_addresses)
    subnets = [subnet for subnet, _ in subnet_counts.most_common()]
    hosts_by_subnet: dict[str, dict[HostNetwork, LinkSettings]] = defaultdict(dict)
    for network, address in host_addresses:
        subnet = next(subnet for subnet in subnets if is_in_network(address.text, subnet))
        hosts_by_subnet[subnet][network] = _get_link_settings(site, network, address)
    return hosts_by_subnet


def _find_outliers(hosts: dict[HostNetwork, LinkSettings]) -> Iterator[Finding]:
    for name in remove_duplicates(name for settings in hosts.values() for name in settings):
        entries = [(network, *settings[name]) for network, settings in hosts.items() if name in settings]
        majority_text = Counter(text for _, text, _ in entries).most_common(1)[0][0]
        majority_hosts = format_list(network.name for network, text, _ in entries if text == majority_text)
        for network, text, value in entries:
            if text != majority_text:
                summary = f"{network.name}: its {name} is {text}, but that of {majority_hosts} is {majority_text}."
                remedy = "Use the same value on all hosts, unless the difference is intentional."
                yield make_config_finding(WARN, value, summary, majority_text, remedy)


def _get_link_settings(site: Site, network: HostNetwork, address: InterfaceAddress) -> LinkSettings:
    settings = {_PREFIX: (address.network.partition("/")[2], address.prefix)}
    resolvers = sorted(filter_by_family(address.family, extract_addresses(network.resolvers.items)))
    if resolvers:
        settings["resolver"] = ", ".join(resolvers), network.resolvers
    for route in network.routes:
        if not route.is_default or not route.gateway:
            continue
        # config.host_route reports a next hop that cannot be a gateway.
        is_reserved = route.gateway in address.reserved_addresses or route.gateway in site.config.address_owners
        if is_in_network(route.gateway, address.network) and not is_reserved:
            settings["gateway"] = route.gateway, route.next_hop
    stack = list(network.iter_interface_stack(address.interface))
    if network.device or any(interface.unsupported_type for interface in stack):
        return settings
    vlan_id = next((interface.value.get("vlan", "id") for interface in stack if interface.kind == "vlan"), None)
    settings["VLAN"] = (vlan_id.text, vlan_id) if vlan_id else ("none", address.interface.value.get("name"))
    mtu_interface = next((interface for interface in stack if interface.mtu), stack[0])
    settings["MTU"] = str(mtu_interface.mtu or DEFAULT_MTU), mtu_interface.value.get("mtu")
    for interface in stack:
        if interface.kind == "bond":
            settings["bond mode"] = interface.bond_mode, interface.value.get("link-aggregation", "mode")
    return settings
