"""The DHCP options that each node will get, from live offers if there are any and otherwise from config files."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...module_utils._addresses import filter_by_family, is_in_network, overlaps_any_network
from ...module_utils._dhcp.offers import DhcpClient, OfferProbe
from ...module_utils._models.dhcp import (
    ALL,
    KNOWN,
    SOME,
    UNKNOWN,
    DhcpRange,
    DhcpSettings,
    DhcpSubnet,
    Offer,
    Reservation,
)
from ...module_utils._parsing.source import SourceLocation, SourceMessage
from .._plan.model import Node
from .dhcp_servers import DhcpServers, HostedDhcpServer
from .nodes import SiteNodes


@dataclass
class DhcpClientConfig:
    """One server's configuration for one client."""

    hosted: HostedDhcpServer
    subnet: DhcpSubnet
    settings: DhcpSettings
    reservation: Reservation | None = None
    ranges: list[DhcpRange] = field(default_factory=list)

    @property
    def addresses(self) -> list[str]:
        if not self.reservation:
            return []
        return [address for address in self.reservation.addresses if is_in_network(address, self.subnet.network)]

    @property
    def is_served(self) -> bool:
        return bool(self.addresses or self.ranges) and not (self.reservation and self.reservation.ignored)


@dataclass
class LeaseOptions:
    """The options that one server gives one client."""

    settings: DhcpSettings
    network: str
    offer: Offer | None
    client_config: DhcpClientConfig | None

    @property
    def server(self) -> str:
        if self.client_config:
            return self.client_config.hosted.label
        return self.offer.server if self.offer else ""

    def get_location(self, setting: str) -> SourceLocation | None:
        """Return where `setting` is configured, or None if the config files disagree with the offer."""
        if self.client_config and getattr(self.client_config.settings, setting) == getattr(self.settings, setting):
            return self.client_config.settings.locations.get(setting)
        return None

    def get_uncertainty(self, setting: str) -> SourceMessage | None:
        if self.offer or not self.client_config:
            return None
        return self.settings.uncertainties.get(setting) or next(
            iter(self.client_config.hosted.server.uncertainties), None
        )


@dataclass
class NodeDhcpState:
    """The DHCP state of one node in one address family. If `node` is None, that of any unknown client."""

    node: Node | None
    family: int
    probes: list[OfferProbe]
    client_configs: list[DhcpClientConfig]
    # The offers were requested with `DhcpView.probe_mac`, because the node's MAC is unknown.
    uses_probe_mac: bool
    lease_options: list[LeaseOptions] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.node.name if self.node else "a new machine"

    @property
    def planned_addresses(self) -> list[str]:
        return filter_by_family(self.family, self.node.addresses) if self.node else []

    @cached_property
    def offers(self) -> list[Offer]:
        by_server = {offer.server: offer for probe in self.probes for offer in probe.offers if offer.address}
        return sorted(by_server.values(), key=lambda offer: offer.server)


class DhcpView(DhcpServers):
    def __init__(self, site: SiteNodes) -> None:
        super().__init__(site)
        self.site: SiteNodes = site

    @property
    def applies(self) -> bool:
        """Whether DHCP is checked. On OpenStack, Neutron runs DHCP and drops requests with another client's MAC."""
        if self.plan.platform == "openstack" and not self.plan.hosts.dhcp_servers:
            return False
        return self.plan.addressing != "static" and not self.is_replaced_by_kernel_arguments

    @property
    def is_replaced_by_kernel_arguments(self) -> bool:
        """Whether each node boots with a static address in its kernel arguments."""
        nodes = self.site.active_nodes
        return (
            bool(nodes) and all(node.static for node in nodes) and not any(node.static for node in self.plan.all_nodes)
        )

    @cached_property
    def probe_mac(self) -> str:
        """A locally administered MAC that is the same in every run, so a server holds at most one address for it."""
        return (b"\x02" + hashlib.sha256(self.plan.domain.encode()).digest()[:5]).hex(":")

    @cached_property
    def _clients(self) -> list[tuple[Node | None, int]]:
        nodes: list[Node | None] = [node for node in self.site.active_nodes if not node.static]
        return [(node, family) for family in self.plan.families for node in nodes or [None]]

    def list_probe_clients(self) -> list[DhcpClient]:
        clients = []
        for node, family in self._clients:
            networks = filter_by_family(family, node.addresses) if node else []
            networks = networks or filter_by_family(family, self.site.networks)
            if not networks and not self.site.networks and not self.plan.nodes:
                networks = filter_by_family(family, self.site.resolved_api_addresses)[:1] or [""]
            if node and node.addresses:
                networks = networks[:1]
            mac = node.mac if node and node.mac else self.probe_mac
            clients += [DhcpClient(mac, family, network) for network in networks]
        # One request for each network represents all nodes whose MAC is unknown.
        shared_clients = {
            self._get_network_key(client): client for client in reversed(clients) if client.mac == self.probe_mac
        }
        return [client for client in clients if client.mac != self.probe_mac] + list(shared_clients.values())

    def _get_network_key(self, client: DhcpClient) -> str:
        overlapping = (
            network
            for network in self.site.networks
            if client.network and overlaps_any_network(client.network, network)
        )
        return next(overlapping, str(client.family))

    @cached_property
    def node_states(self) -> list[NodeDhcpState]:
        if not self.applies:
            return []
        probes_by_client: dict[tuple[str, int], list[OfferProbe]] = {}
        for host in self.site.get_hosts(self.plan.hosts.vantages):
            for probe in host.dhcp:
                probes_by_client.setdefault((probe.client.mac, probe.client.family), []).append(probe)
        states = []
        for node, family in self._clients:
            mac = node.mac if node and node.mac else self.probe_mac
            probes = probes_by_client.get((mac, family), [])
            configs = [_build_client_config(hosted, node) for hosted in self.servers if hosted.server.family == family]
            state = NodeDhcpState(node, family, probes, list(filter(None, configs)), mac == self.probe_mac)
            state.lease_options = self._build_lease_options(state)
            states.append(state)
        return states

    def is_in_node_network(self, state: NodeDhcpState, offer: Offer) -> bool:
        """Return whether the address of `offer` is in the network of the node of `state`."""
        if offer.network and any(is_in_network(address, offer.network) for address in state.planned_addresses):
            return True
        networks = filter_by_family(state.family, self.site.networks)
        return is_in_network(offer.address, *networks) if networks else not state.planned_addresses or not offer.network

    def _build_lease_options(self, state: NodeDhcpState) -> list[LeaseOptions]:
        """Return the options from each server for the node of `state`, with the intended server first."""
        has_reservation = any(config.reservation for config in state.client_configs)
        # A probe misses the reservation if it used another MAC, or if DHCPv6 identifies the node by another DUID.
        should_prefer_config = has_reservation and (state.uses_probe_mac or state.family == 6)
        lease_options = []
        for offer in state.offers:
            if not self.is_in_node_network(state, offer):
                continue
            if should_prefer_config and offer.address not in state.planned_addresses:
                continue
            configs = [
                config
                for config in state.client_configs
                if config.hosted.host.has_address(offer.server) or offer.address in config.addresses
            ]
            if not configs and state.family == 6 and len(state.offers) == 1:
                configs = state.client_configs
            matching_networks = (network for network in self.site.networks if is_in_network(offer.address, network))
            offered_network = offer.network or next(matching_networks, "")
            lease_options.append(LeaseOptions(offer.settings, offered_network, offer, next(iter(configs), None)))
        if not lease_options:
            served_configs = [config for config in state.client_configs if config.is_served]
            return [LeaseOptions(config.settings, config.subnet.network, None, config) for config in served_configs]

        def get_sort_key(options: LeaseOptions) -> tuple[bool, bool]:
            has_planned_address = options.offer and options.offer.address in state.planned_addresses
            return not has_planned_address, options.client_config is None

        return sorted(lease_options, key=get_sort_key)

    def has_host_name(self, node: Node) -> bool:
        """Return whether DHCP gives `node` a host name."""
        return node.name in self._nodes_with_host_name

    @cached_property
    def host_names(self) -> dict[str, list[NodeDhcpState]]:
        """The nodes that get each host name from DHCP."""
        states_by_name: dict[str, list[NodeDhcpState]] = {}
        for state in self.node_states:
            if (
                state.node
                and state.lease_options
                and state.lease_options[0].settings.hostname
                and not state.node.has_static_hostname
            ):
                states_by_name.setdefault(state.lease_options[0].settings.hostname, []).append(state)
        return states_by_name

    @cached_property
    def _nodes_with_host_name(self) -> set[str]:
        return {state.label for states in self.host_names.values() for state in states}


def _find_reservation(hosted: HostedDhcpServer, node: Node, planned_addresses: list[str]) -> Reservation | None:
    """Return the last reservation for `node`, preferring one that has an address."""
    matches = hosted.reservations_by_mac.get(node.mac, [])
    if not matches:
        # A reservation by client ID or by name has no MAC to match.
        matches = [
            reservation
            for address in planned_addresses
            for reservation in hosted.reservations_by_address.get(address, [])
            if not reservation.macs or not node.mac
        ]
    candidates = [reservation for reservation in matches if reservation.addresses] or matches
    return candidates[-1] if candidates else None


def _find_subnet(hosted: HostedDhcpServer, addresses: list[str]) -> DhcpSubnet | None:
    for subnet in hosted.subnets:
        if any(is_in_network(address, subnet.network) for address in addresses):
            return subnet
    return None


def _build_client_config(hosted: HostedDhcpServer, node: Node | None) -> DhcpClientConfig | None:
    """Return the configuration of `hosted` for `node`, or None if it has no subnet for the node's addresses."""
    planned_addresses = filter_by_family(hosted.server.family, node.addresses) if node else []
    reservation = _find_reservation(hosted, node, planned_addresses) if node else None
    reserved_addresses = reservation.addresses if reservation else []
    subnet = _find_subnet(hosted, reserved_addresses) or _find_subnet(hosted, planned_addresses)
    if not subnet and planned_addresses:
        return None
    subnet = subnet or hosted.subnets[0]
    if reservation and reservation.addresses:
        return DhcpClientConfig(hosted, subnet, reservation.settings, reservation)
    client_class = KNOWN if reservation else UNKNOWN
    ranges = [pool for pool in subnet.ranges if pool.clients in (ALL, SOME, client_class)]
    ranges.sort(key=lambda pool: pool.clients == SOME)
    settings = ranges[0].settings if ranges else subnet.settings
    if reservation:
        overrides = {name: value for name, value in vars(reservation.settings).items() if value}
        overrides["locations"] = {**settings.locations, **reservation.settings.locations}
        settings = replace(settings, **overrides)
    return DhcpClientConfig(hosted, subnet, settings, reservation, ranges)
