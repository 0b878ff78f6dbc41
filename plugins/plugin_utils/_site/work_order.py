"""The DNS records, listeners and DHCP subnets that the cluster requires, derived from the plan."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ...module_utils._addresses import (
    filter_by_family,
    format_endpoint,
    get_address_family,
    get_reverse_name,
    is_in_network,
    remove_duplicates,
)
from ...module_utils._ports import API, HTTP, HTTPS, IGNITION
from .._plan.model import Node
from .dns import RECORD_TYPES, DnsView
from .lb import BalancedService, BalancerView
from .nodes import SiteNodes

_PURPOSES = {
    "api": "Clients and nodes reach the API",
    "api-int": "Nodes reach the API, and fetch their Ignition config",
    "apps": "The console, OAuth and all application routes",
}
SERVICE_NAMES = {API: "api", IGNITION: "machine-config", HTTPS: "ingress-https", HTTP: "ingress-http"}
LEASE_SECONDS = 86400


@dataclass(frozen=True)
class RequiredRecord:
    name: str
    type: str
    value: str
    purpose: str
    # The record can be removed once the bootstrap is complete.
    is_temporary: bool = False


@dataclass
class RequiredListener:
    service: BalancedService
    members: list[Node]

    @property
    def mode(self) -> str:
        return "TCP" if self.service.port == HTTP else "TCP, with TLS passed through"

    @property
    def balancing(self) -> str:
        return "by source address" if self.service.is_ingress else "round robin, with no persistence"

    @property
    def health_check(self) -> str:
        if self.service.port == API:
            return f"HTTPS GET /readyz on {API}, expecting 200, without verifying the certificate"
        return f"TCP connection to {self.service.port}"

    @property
    def health_check_timing(self) -> str:
        return "every 10 s; down after 2 failures, up after 3 successes" if self.service.port == API else "every 1 s"

    @property
    def clients(self) -> str:
        return "the nodes only" if self.service.is_internal else "the nodes, the installer host and users"

    def list_targets(self) -> list[tuple[Node, str]]:
        """Return each member with its address, preferably in the service's address family, or else its FQDN."""
        family = get_address_family(self.service.address)
        targets = []
        for node in self.members:
            candidates = [*filter_by_family(family, node.addresses), *node.addresses, node.fqdn]
            targets.append((node, candidates[0]))
        return targets

    def format_request(self) -> str:
        """Return a vendor-neutral description of this listener for the load balancer team."""
        members = []
        for node, address in self.list_targets():
            note = " (remove it once the bootstrap is complete)" if node.role == "bootstrap" else ""
            members.append(f"    {node.short_name} {format_endpoint(address, self.service.port)}{note}")
        heading = f"{self.service.label}: {self.mode}, {self.balancing}; open to {self.clients}"
        placeholder = "the nodes that run the routers" if self.service.is_ingress else "bootstrap node and masters"
        health_check = f"    probe: {self.health_check}, {self.health_check_timing}"
        return "\n".join([heading, health_check, *(members or [f"    {placeholder}"])])


@dataclass
class RequiredSubnet:
    network: str
    nodes: list[Node]
    routers: list[str]
    resolvers: list[str]
    # Addresses that must not be in any dynamic range.
    excluded: list[str]


class WorkOrder:
    def __init__(self, site: SiteNodes, dns: DnsView, lb: BalancerView) -> None:
        self.site = site
        self.plan = site.plan
        self.dns = dns
        self.lb = lb

    @cached_property
    def nodes(self) -> list[Node]:
        """The nodes whose addresses the user has specified."""
        names = {node.name for node in self.plan.all_nodes if node.addresses}
        return [node for node in self.site.active_nodes if node.name in names]

    def get_addresses(self, key: str) -> list[str]:
        """Return the planned addresses of the cluster name `key`.

        In a single-node cluster they default to those of api, or else to the node's.
        """
        addresses = self.dns.get_planned_addresses(key)
        if addresses or not self.dns.single_node:
            return addresses
        return self.dns.get_planned_addresses("api") or self.dns.single_node.addresses

    @cached_property
    def records(self) -> list[RequiredRecord]:
        records = []
        node_addresses = {address for node in self.nodes for address in node.addresses}
        for name in self.dns.names:
            for address in self.get_addresses(name.key):
                record_type = RECORD_TYPES[get_address_family(address)]
                records.append(RequiredRecord(name.record, record_type, address, _PURPOSES[name.key]))
                # A node could take its host name from a second PTR record for its address.
                if self.dns.nodes_need_records and name.key != "apps" and address not in node_addresses:
                    records.append(
                        RequiredRecord(get_reverse_name(address), "PTR", name.record, f"Reverse lookup of {address}")
                    )
        for node in self.nodes:
            is_temporary = node.role == "bootstrap"
            for address in node.addresses:
                if self.dns.nodes_need_records:
                    record_type = RECORD_TYPES[get_address_family(address)]
                    records.append(RequiredRecord(node.fqdn, record_type, address, f"Node ({node.role})", is_temporary))
                if self.dns.nodes_need_ptr:
                    purpose = f"The node at {address} takes its host name from this record"
                    records.append(RequiredRecord(get_reverse_name(address), "PTR", node.fqdn, purpose, is_temporary))
        return sorted(remove_duplicates(records), key=lambda record: record.type == "PTR")

    def build_listener(self, service: BalancedService) -> RequiredListener:
        return RequiredListener(service, [node for node in self.lb.get_required_members(service) if node in self.nodes])

    @cached_property
    def listeners(self) -> list[RequiredListener]:
        return list(map(self.build_listener, self.lb.services)) if self.lb.applies else []

    @cached_property
    def subnets(self) -> list[RequiredSubnet]:
        """The required DHCP subnets. Empty if the nodes do not use the site's DHCP."""
        plan = self.plan
        if plan.addressing == "static" or plan.platform == "openstack":
            return []
        frontend_addresses = remove_duplicates(
            [*plan.vips, *plan.api_addresses, *plan.api_int_addresses, *plan.ingress_addresses]
        )
        dhcp_nodes = [node for node in self.nodes if not node.static]
        node_addresses = [address for node in self.nodes for address in node.addresses]
        return [
            RequiredSubnet(
                network,
                [node for node in dhcp_nodes if any(is_in_network(address, network) for address in node.addresses)],
                [gateway for gateway in filter_by_family(4, plan.gateways) if is_in_network(gateway, network)],
                filter_by_family(get_address_family(network), self.dns.resolver_addresses if plan.resolvers else []),
                [
                    address
                    for address in remove_duplicates([*frontend_addresses, *node_addresses])
                    if is_in_network(address, network)
                ],
            )
            for network in self.site.known_networks
        ]
