"""The desired state of a DHCP server, and the rules that decide which of its entries belong to the cluster."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Optional, Union

from .._addresses import filter_by_family, get_address_family, is_in_network, normalize_mac, overlaps_any_network
from .._editing import values
from .._editing.workspace import UnsafeEditError
from .._models.dhcp import INFINITE, DhcpServer, DhcpSettings, DhcpSubnet, Reservation
from .._module import BadArgumentError
from .._parsing.source import SourceLocation

_MIN_LEASE_SECONDS = 120
_STRING_LIST = {"type": "list", "elements": "str"}
SCOPES = {
    "type": "list",
    "elements": "dict",
    "default": [],
    "options": {
        "network": {"type": "str", "required": True},
        "nodes": _STRING_LIST,
        "lease_seconds": {"type": "int"},
        "routers": _STRING_LIST,
        "resolvers": _STRING_LIST,
        "search": _STRING_LIST,
        "domain": {"type": "str"},
    },
}
RESERVATIONS = {
    "type": "list",
    "elements": "dict",
    "default": [],
    "options": {key: {"type": "str", "required": True} for key in ("name", "mac", "address")},
}


@dataclass
class DesiredSetting:
    """The `value` of the DhcpSettings field `name` for the cluster's nodes in `network`."""

    network: str
    name: str
    value: Any
    # The MACs and addresses of the nodes. None selects the entire subnet, including all of its reservations.
    nodes: Optional[list[str]] = None

    def is_satisfied_by(self, settings: DhcpSettings) -> bool:
        actual = getattr(settings, self.name)
        if self.name == "lease_seconds":
            return bool(actual is not None and actual >= self.value)
        return bool(actual == self.value)


@dataclass
class DesiredReservation:
    name: str
    mac: str
    address: str


@dataclass
class DesiredReservations:
    """Reservations to create or correct. They form one item, because the entries of two nodes may be swapped."""

    entries: list[DesiredReservation] = field(default_factory=list)


@dataclass
class DesiredSubnet:
    network: str


@dataclass
class AbsentReservations:
    """Reservations to remove. They form one item, because one entry may contain both of a node's addresses."""

    entries: list[DesiredReservation]


@dataclass
class RangeExclusion:
    """An address to remove from the dynamic ranges."""

    address: str


@dataclass
class ExpectedOffer:
    """The offer that `mac` should get after the repair. With `is_released`, it must no longer get `address`."""

    mac: str
    address: str
    setting: Optional[DesiredSetting] = None
    is_released: bool = False


DhcpItem = Union[DesiredSetting, DesiredReservations, RangeExclusion, DesiredSubnet, AbsentReservations]


def parse_items(params: dict[str, Any]) -> list[DhcpItem]:
    """Convert the module's `params` to items. Settings come last, so that they also apply to new reservations."""
    networks = list(map(values.validate_network, params["subnets"]))
    if filter_by_family(6, networks):
        raise BadArgumentError("subnets: only IPv4 subnets can be added.")
    items: list[DhcpItem] = [DesiredSubnet(network) for network in networks]
    items += map(AbsentReservations, _parse_reservations_by_family(params["absent_reservations"]))
    items += map(DesiredReservations, _parse_reservations_by_family(params["reservations"]))
    items += map(RangeExclusion, values.validate_addresses(params["excluded"]))
    for scope in params["scopes"]:
        items += _parse_scope(scope)
    return items


def _parse_reservations_by_family(entries: list[dict[str, Any]]) -> list[list[DesiredReservation]]:
    """Return the IPv4 and the IPv6 reservations of `entries`, omitting an empty group."""
    groups: dict[int, list[DesiredReservation]] = {4: [], 6: []}
    for entry in entries:
        name = values.validate_name(entry["name"])
        mac = values.validate_mac(entry["mac"])
        address = values.validate_address(entry["address"])
        groups[get_address_family(address)].append(DesiredReservation(name, mac, address))
    return [group for group in groups.values() if group]


def _parse_scope(scope: dict[str, Any]) -> list[DesiredSetting]:
    network = values.validate_network(scope["network"])
    family = get_address_family(network)
    lease_seconds = scope["lease_seconds"]
    settings = {
        "lease_seconds": lease_seconds,
        "routers": values.validate_addresses(scope["routers"]),
        "resolvers": values.validate_addresses(scope["resolvers"]),
        "search": values.validate_names(scope["search"]),
        "domain": scope["domain"] and values.validate_name(scope["domain"]),
    }
    if lease_seconds is not None and not _MIN_LEASE_SECONDS <= lease_seconds < INFINITE:
        raise BadArgumentError(
            f"lease_seconds must be from {_MIN_LEASE_SECONDS} to {INFINITE - 1}, not {lease_seconds}."
        )
    addresses = settings["routers"] + settings["resolvers"]
    if filter_by_family(family, addresses) != addresses:
        raise BadArgumentError(f"The routers and resolvers for {network} must be IPv{family} addresses.")
    if family == 6 and (settings["routers"] or settings["domain"]):
        raise BadArgumentError(f"routers and domain cannot be set for {network}, because DHCPv6 has no such options.")
    nodes = scope["nodes"] and [normalize_mac(node) or values.validate_address(node) for node in scope["nodes"]]
    return [DesiredSetting(network, name, value, nodes) for name, value in settings.items() if value]


def get_item_network(item: DhcpItem) -> str:
    """Return the network or address that selects the server for `item`."""
    if isinstance(item, (DesiredReservations, AbsentReservations)):
        return item.entries[0].address
    return item.address if isinstance(item, RangeExclusion) else item.network


def find_subnet(server: DhcpServer, network: str) -> DhcpSubnet:
    """Return the only subnet of `server` that overlaps `network`, which may be an address. Raise UnsafeEditError."""
    subnets = [subnet for subnet in server.subnets if overlaps_any_network(subnet.network, network)]
    if len(subnets) != 1:
        message = f"{network} matches {len(subnets)} subnets in this configuration, but must match exactly one"
        raise UnsafeEditError(SourceLocation(server.daemon.config[0]), message)
    if server.uncertainties:
        raise UnsafeEditError(server.uncertainties[0].location, server.uncertainties[0].message)
    return subnets[0]


@dataclass
class SettingScope:
    """The parts of a subnet that do not have a desired setting yet."""

    subnet: DhcpSubnet
    # No foreign client depends on the subnet's value, so it may be changed at subnet level.
    is_exclusive: bool
    # The nodes' reservations that have a wrong value.
    wrong_hosts: list[Reservation]
    # Some nodes use a dynamic range, and a range has a wrong value.
    has_wrong_ranges: bool


def find_setting_scope(server: DhcpServer, setting: DesiredSetting) -> SettingScope:
    """Raise UnsafeEditError if `setting` needs a subnet-level edit that would also affect foreign reservations."""
    subnet = find_subnet(server, setting.network)
    identifiers = set(setting.nodes or [])
    node_hosts, foreign_hosts = _partition_reservations(server, subnet, setting)
    node_addresses = [
        identifier
        for identifier in identifiers
        if not normalize_mac(identifier) and get_address_family(identifier) == server.family
    ]
    has_dynamic_nodes = setting.nodes is None or len(node_hosts) < max(len(node_addresses), 1)
    range_settings = [dhcp_range.settings for dhcp_range in subnet.ranges]
    if not range_settings and not node_hosts:
        range_settings = [subnet.settings]
    has_wrong_ranges = has_dynamic_nodes and not all(map(setting.is_satisfied_by, range_settings))
    if has_wrong_ranges and foreign_hosts:
        example = foreign_hosts[0].name or foreign_hosts[0].addresses[0]
        message = f"nodes without a reservation share this subnet with other machines, such as {example}"
        raise UnsafeEditError(subnet.location, message)
    # If every node has a reservation, the ranges serve foreign clients, which may depend on their search domains.
    has_foreign_leases = any(
        is_in_network(lease.address, subnet.network) and lease.mac not in identifiers for lease in server.leases or []
    )
    changes_range_domains = bool(subnet.ranges) and setting.name in ("search", "domain")
    affects_foreign_clients = not has_dynamic_nodes and (has_foreign_leases or changes_range_domains)
    wrong_hosts = []
    for host in node_hosts:
        has_resolved_value = host.addresses or getattr(host.settings, setting.name)
        if not setting.is_satisfied_by(host.settings if has_resolved_value else subnet.settings):
            wrong_hosts.append(host)
    return SettingScope(subnet, not foreign_hosts and not affects_foreign_clients, wrong_hosts, has_wrong_ranges)


def _partition_reservations(
    server: DhcpServer, subnet: DhcpSubnet, setting: DesiredSetting
) -> tuple[list[Reservation], list[Reservation]]:
    """Return the reservations in `subnet` that belong to `setting.nodes`, and the foreign ones."""
    # An address that is configured as a hostname may be in this subnet too.
    hosts = [
        host
        for host in server.reservations
        if host.is_in_network(subnet.network) or (host.uncertainty and not host.addresses)
    ]
    if setting.nodes is None:
        return hosts, []
    identifiers = set(setting.nodes)
    runtime_hosts = [host for host in server.runtime_reservations if host.is_in_network(subnet.network)]
    node_hosts = [host for host in hosts if host.matches_any(identifiers)]
    foreign_hosts = [host for host in hosts + runtime_hosts if not host.matches_any(identifiers)]
    return node_hosts, foreign_hosts


def _require_no_runtime_entry(server: DhcpServer, desired: DesiredReservation, network: str) -> None:
    for host in server.runtime_reservations:
        if desired.address in host.addresses or (desired.mac in host.macs and host.is_in_network(network)):
            raise UnsafeEditError(
                host.location,
                f"{host.name} ({', '.join([*host.macs, *host.addresses])}) was added over OMAPI, and only the tool "
                f"that added it can assign {desired.address} to {desired.name}",
            )


def is_set_at_run_time(server: DhcpServer, desired: DesiredReservation) -> bool:
    return any(desired.mac in host.macs and desired.address in host.addresses for host in server.runtime_reservations)


def match_reservation(
    server: DhcpServer, desired: DesiredReservation, peers: list[DesiredReservation], take_over: Collection[str] = ()
) -> tuple[Reservation | None, list[Reservation]]:
    """Return the existing entry to use for `desired`, if any, and the conflicting entries to remove.

    `peers` are all reservations of the repair, including `desired`. Raise UnsafeEditError if the address is leased to
    or reserved for another machine, unless `take_over` lists it.
    """
    network = find_subnet(server, desired.address).network
    _require_no_runtime_entry(server, desired, network)
    hosts = [host for host in server.reservations if not host.addresses or host.is_in_network(network)]
    mac_matches = [host for host in hosts if desired.mac in host.macs]
    address_matches = [host for host in hosts if desired.address in host.addresses]
    exact_matches = [host for host in mac_matches if host in address_matches]
    peer_macs = {peer.mac for peer in peers}

    def has_node_name(host: Reservation) -> bool:
        hostname = host.settings.hostname
        has_other_fqdn = "." in hostname and "." in desired.name and hostname != desired.name
        return host.name.lower() in list_candidate_names(desired, peers) and not has_other_fqdn

    leased_macs = {lease.mac for lease in server.leases or [] if lease.mac and lease.address == desired.address}
    foreign_macs = leased_macs - peer_macs
    may_take_over = desired.address in take_over
    if foreign_macs and not may_take_over and not exact_matches:
        raise UnsafeEditError(SourceLocation(), f"{desired.address} is leased to another machine, {min(foreign_macs)}")

    foreign_hosts = [host for host in address_matches if not has_node_name(host) and peer_macs.isdisjoint(host.macs)]
    if foreign_hosts and not may_take_over:
        owner = foreign_hosts[0]
        raise UnsafeEditError(
            owner.location,
            f"{desired.address} is reserved for another machine, {owner.name or ', '.join(owner.macs)}; if that entry "
            f"is intended for {desired.name}, correct it, or add the address to preflight_take_over",
        )
    # If two nodes' MACs are swapped, an entry keeps its name, options and address, and gets the other MAC.
    peer_names = {name for peer in peers if peer is not desired for name in list_candidate_names(peer, peers)}
    candidates = [host for host in address_matches + mac_matches if has_node_name(host)]
    candidates += exact_matches
    candidates += [host for host in mac_matches if host.name.lower() not in peer_names]
    selected = next(iter(candidates), None)
    peer_identifiers = {peer.address for peer in peers} | peer_names
    duplicates = [
        host
        for host in mac_matches
        if host.addresses and peer_identifiers.isdisjoint([host.name.lower(), *host.addresses])
    ]
    return selected, [host for host in duplicates + foreign_hosts if host is not selected]


def list_candidate_names(desired: DesiredReservation, peers: list[DesiredReservation]) -> list[str]:
    """Return the short name of `desired`, unless one of `peers` shares it, and then its full name."""
    short_name, _, domain = desired.name.partition(".")
    is_shared = any(peer is not desired and peer.name.partition(".")[0] == short_name for peer in peers)
    return [desired.name] if is_shared or not domain else [short_name, desired.name]
