"""The cluster's nodes: planned nodes completed from DHCP, or else nodes inferred from pools and reservations."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property

from ...module_utils._addresses import (
    filter_by_family,
    get_address_family,
    is_in_domain,
    is_in_network,
    normalize_address,
    remove_duplicates,
)
from ...module_utils._boot.model import KernelArguments
from ...module_utils._models.dhcp import Reservation
from ...module_utils._ports import API
from .._plan.model import Node
from .._plan.nodes import annotate_shared_labels, make_fqdn
from .dhcp_servers import DhcpServers
from .networks import SiteNetworks

_ROLE_PATTERNS = {
    "bootstrap": r"boot-?strap",
    "master": r"master|control|ctrl|leader|(?<![a-z])cp(?![a-z])",
    "infra": r"infra",
    "worker": r"work|compute|(?<![a-z])wk?(?![a-z])",
}


class SiteNodes(SiteNetworks):
    @cached_property
    def nodes(self) -> list[Node]:
        """All nodes. Those that are being added to an existing cluster come last."""
        return [*self._initial_nodes, *_complete_nodes(self, self.plan.new_nodes)]

    @cached_property
    def _initial_nodes(self) -> list[Node]:
        if self.plan.nodes:
            return _complete_nodes(self, self.plan.nodes)
        new_identifiers = {
            identifier
            for node in self.plan.new_nodes
            for identifier in (node.fqdn, node.mac, *node.addresses)
            if identifier
        }
        inferred = [
            node for node in _infer_nodes(self) if new_identifiers.isdisjoint((node.fqdn, node.mac, *node.addresses))
        ]
        arguments_by_mac = _find_static_arguments(self)
        return annotate_shared_labels(
            [_apply_kernel_arguments(node, arguments_by_mac.get(node.mac)) for node in inferred]
        )

    @cached_property
    def active_nodes(self) -> list[Node]:
        """The nodes that still need DNS records and reservations, which excludes a finished bootstrap node."""
        return [node for node in self.nodes if node.role != "bootstrap" or self.plan.phase != "installed"]

    def get_nodes_by_role(self, *roles: str) -> list[Node]:
        return [node for node in self._initial_nodes if node.role in roles]

    @cached_property
    def ingress_nodes(self) -> list[Node]:
        """The nodes that run the routers. Empty if there will be workers, but none is known."""
        if self.plan.ingress_nodes:
            return [node for node in self.nodes if node.name in self.plan.ingress_nodes]
        is_compact = self.plan.worker_count == 0
        return (
            self.get_nodes_by_role("infra")
            or self.get_nodes_by_role("worker")
            or (self.get_nodes_by_role("master") if is_compact else [])
        )

    def get_client_address(self, family: int) -> str:
        """Return a representative source address of a node in `family`, or "" if none is known."""
        addresses = filter_by_family(family, (address for node in self.nodes for address in node.addresses))
        if not addresses:
            addresses = [network.partition("/")[0] for network in filter_by_family(family, self.networks)]
        return next(iter(addresses), "")


def infer_role(*names: str) -> str:
    labels = " ".join(name.partition(".")[0].lower() for name in names)
    return next((role for role, pattern in _ROLE_PATTERNS.items() if re.search(pattern, labels)), "")


def _list_reservations(site: SiteNodes) -> list[Reservation]:
    return [reservation for hosted in DhcpServers(site).servers for reservation in hosted.server.reservations]


def _infer_nodes(site: SiteNodes) -> list[Node]:
    reservation_by_address = {
        address: reservation
        for reservation in reversed(_list_reservations(site))
        for address in reservation.addresses
        if is_in_network(address, *site.networks)
    }
    nodes: list[Node] = []
    used_addresses: set[str] = set()

    def add_node(name: str, role: str, addresses: list[str]) -> None:
        node_addresses = [address for address in addresses if get_address_family(address) in site.plan.families]
        if node_addresses and not used_addresses.intersection(node_addresses):
            macs = [
                mac
                for address in node_addresses
                if address in reservation_by_address
                for mac in reservation_by_address[address].macs
            ]
            used_addresses.update(node_addresses)
            nodes.append(
                Node(name, role, make_fqdn(name, site.plan.domain), node_addresses, next(iter(macs), ""), inferred=True)
            )

    for default_role, port, label in (("master", API, "api"), ("worker", 443, "console-openshift-console.apps")):
        for server in site.get_pool_servers(port, label):
            names = [
                server.name,
                server.host,
                *(
                    reservation_by_address[address].name
                    for address in server.addresses
                    if address in reservation_by_address
                ),
            ]
            role = "bootstrap" if infer_role(*names) == "bootstrap" else default_role
            add_node(server.name.lower() if normalize_address(server.host) else server.host, role, server.addresses)
    has_pool_nodes = bool(nodes)
    for address, reservation in reversed(reservation_by_address.items()):
        name = (reservation.settings.hostname or reservation.name).lower()
        # A subnet often has several clusters, so a short name is accepted only if no pool lists any node.
        is_cluster_node = is_in_domain(name, site.plan.domain) if "." in name else not has_pool_nodes
        if is_cluster_node and infer_role(name):
            add_node(name, infer_role(name), [address])
    return nodes


def _complete_nodes(site: SiteNodes, planned: list[Node]) -> list[Node]:
    """Return the `planned` nodes, with missing MACs and addresses filled in from reservations and offers."""
    mac_by_address: dict[str, str] = {}
    addresses_by_mac: dict[str, list[str]] = {}
    for reservation in _list_reservations(site):
        for mac in reservation.macs:
            addresses_by_mac.setdefault(mac, []).extend(reservation.addresses)
            mac_by_address.update({address: mac for address in reservation.addresses if address not in mac_by_address})
    for host in site.get_hosts(site.plan.hosts.vantages):
        for probe in host.dhcp:
            if not addresses_by_mac.get(probe.client.mac):
                addresses_by_mac[probe.client.mac] = [offer.address for offer in probe.offers if offer.address][:1]
    planned_macs = {node.mac for node in site.plan.all_nodes}

    def complete_node(node: Node) -> Node:
        if not node.addresses:
            addresses = [
                address
                for address in remove_duplicates(addresses_by_mac.get(node.mac, []))
                if is_in_network(address, *site.networks)
            ]
            return replace(node, addresses=addresses, inferred=True)
        mac = next(
            (
                mac_by_address[address]
                for address in node.addresses
                if address in mac_by_address and mac_by_address[address] not in planned_macs
            ),
            "",
        )
        return replace(node, mac=node.mac or mac)

    arguments_by_mac = _find_static_arguments(site)
    return [_apply_kernel_arguments(node, arguments_by_mac.get(node.mac)) for node in map(complete_node, planned)]


def _find_static_arguments(site: SiteNodes) -> dict[str, KernelArguments]:
    """Return the kernel arguments of each MAC whose CoreOS boot entries all configure a static address."""
    arguments_by_mac = {}
    for host in site.get_hosts(site.plan.hosts.vantages):
        for trace in host.answers.boot_traces:
            entries = [path.entry for path in trace.boot_paths if path.entry and path.entry.is_coreos]
            argument_sets = [entry.arguments for entry in entries if entry.arguments]
            if argument_sets and all(arguments.is_static for arguments in argument_sets):
                arguments_by_mac[trace.question.mac] = argument_sets[0]
    return arguments_by_mac


def _apply_kernel_arguments(node: Node, arguments: KernelArguments | None) -> Node:
    if not arguments or node.static:
        return node
    ip_configs = [ip_config for ip_config in arguments.addressing if ip_config.address]
    return replace(
        node,
        static=True,
        addresses=[ip_configs[0].address] if node.inferred else node.addresses,
        has_static_hostname=any(ip_config.hostname for ip_config in ip_configs),
        resolvers=arguments.resolvers,
    )
