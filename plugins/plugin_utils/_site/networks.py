"""Determines the networks that the nodes are in. `Site` and its views depend on them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from ...module_utils._addresses import filter_by_family, get_address_family, is_in_network, remove_duplicates
from ...module_utils._models.balancer import BackendServer
from ...module_utils._models.routing import IncomingConnection, find_route
from ...module_utils._ports import API
from .._evidence.model import HostEvidence
from .._plan.model import Plan
from .config import ConfigView


class SiteNetworks:
    def __init__(self, plan: Plan, evidence: Mapping[str, HostEvidence]) -> None:
        self.plan = plan
        self.evidence = evidence
        self.config = ConfigView(plan)

    def get_hosts(self, names: list[str]) -> list[HostEvidence]:
        return [self.evidence[name] for name in names]

    @cached_property
    def _planned_addresses(self) -> list[str]:
        """The planned addresses that must be in the nodes' network."""
        addresses = [address for node in self.plan.all_nodes for address in node.addresses]
        if self.plan.managed_vips:
            addresses += self.plan.vips
        return addresses

    def _find_enclosing_networks(self, addresses: list[str]) -> list[str]:
        """For each of `addresses`, return the first observed or configured network that contains it."""
        hosts = self.evidence.values()
        # Skip an interface address that equals its network address, such as a /32 virtual IP.
        candidates = [
            local.network
            for host in hosts
            for local in host.addresses
            if local.address != local.network.partition("/")[0]
        ]
        candidates += [subnet.network for host in hosts for server in host.dhcp_servers for subnet in server.subnets]
        candidates += [
            offer.network for host in hosts for probe in host.dhcp for offer in probe.offers if offer.network
        ]
        candidates += [network for node in self.plan.all_nodes for network in node.networks]
        candidates = remove_duplicates(candidates)
        networks = []
        for address in addresses:
            enclosing = next((network for network in candidates if is_in_network(address, network)), None)
            if enclosing:
                networks.append(enclosing)
        return remove_duplicates(networks)

    @cached_property
    def known_networks(self) -> list[str]:
        """The machineNetwork entries, plus the networks that contain the planned addresses outside them.

        The entries of an address family are omitted if all of its planned addresses are outside them.
        """
        networks = []
        for family in self.plan.families:
            addresses = filter_by_family(family, self._planned_addresses)
            machine_networks = filter_by_family(family, self.plan.machine_networks)
            outside_addresses = [address for address in addresses if not is_in_network(address, *machine_networks)]
            if not addresses or len(outside_addresses) < len(addresses):
                networks += machine_networks
            networks += self._find_enclosing_networks(outside_addresses)
        return networks

    @cached_property
    def resolved_api_addresses(self) -> list[str]:
        names = [f"{label}.{self.plan.domain}" for label in ("api-int", "api")]
        answers = [answer for host in self.evidence.values() for answer in host.dns]
        resolved = [
            value for name in names for answer in answers if answer.question.name == name for value in answer.values
        ]
        return remove_duplicates(self.plan.api_int_addresses + resolved)

    @cached_property
    def networks(self) -> list[str]:
        """The known networks or, if the plan has no addresses, those inferred from the evidence."""
        if self.known_networks or self._planned_addresses:
            return self.known_networks
        offered_addresses = [
            offer.address
            for host in self.evidence.values()
            for probe in host.dhcp
            for offer in probe.offers[:1]
            if offer.address
        ]
        pool_addresses = [address for server in self.get_pool_servers(API, "api") for address in server.addresses]
        for addresses in (pool_addresses, self.resolved_api_addresses[:1], offered_addresses):
            networks = [
                network
                for network in self._find_enclosing_networks(addresses)
                if get_address_family(network) in self.plan.families
            ]
            if networks:
                return networks
        return []

    def is_on_machine_network(self, host: HostEvidence) -> bool | None:
        """Return whether `host` has an address in the machine network, or None if that network is unknown."""
        if not self.networks and not self._planned_addresses:
            return None
        return any(is_in_network(local.address, *self.networks) for local in host.addresses)

    def get_pool_servers(self, port: int, subdomain: str) -> list[BackendServer]:
        """Return the enabled servers to which a balancer routes `subdomain` of the cluster's domain on `port`."""
        for host in self.get_hosts(self.plan.hosts.load_balancers):
            addresses = [
                address for address in self.resolved_api_addresses if port == API and host.has_address(address)
            ]
            destination_address = addresses[0] if addresses else ""
            connection = IncomingConnection(destination_address, port, f"{subdomain}.{self.plan.domain}")
            route = find_route(host.balancer.proxies, connection) if host.balancer else None
            if route and route.backend:
                return [server for server in route.backend.servers if not server.disabled]
        return []
