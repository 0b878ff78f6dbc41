"""Decides which DNS names, reservations and pool members belong to the plan."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from ...module_utils._addresses import get_reverse_name, is_in_domain, remove_duplicates
from ...module_utils._models.dhcp import Reservation
from .._plan.model import Node
from .._site.cluster import NOT_READY, SERVING
from .conflict import Claim
from .usage import UsageLookup


class PlanIdentity:
    def __init__(self, lookup: UsageLookup) -> None:
        self.usage_lookup = lookup
        self.site = lookup.site
        self.plan = plan = lookup.plan
        # On OpenStack, the nodes' network may not exist yet, so any response comes from another network.
        reachable_addresses = self.site.node_network.node_addresses
        self.nodes = [
            node for node in plan.all_nodes if any(address in reachable_addresses for address in node.addresses)
        ]
        self.node_by_mac = {node.mac: node for node in plan.all_nodes if node.mac}
        self.macs = set(self.node_by_mac)
        self.node_by_address = {address: node for node in plan.all_nodes for address in node.addresses}
        self.addresses = set(self.node_by_address)
        self.names = {name for node in plan.all_nodes for name in (node.fqdn, node.name, node.short_name)}
        self.endpoint_addresses = remove_duplicates(
            [*plan.api_addresses, *plan.api_int_addresses, *plan.ingress_addresses]
        )

    def is_in_take_over(self, identifier: str) -> bool:
        """Return whether preflight_take_over covers `identifier`. The cluster's domain covers all names under it."""
        take_over = self.plan.take_over
        domain = self.plan.domain
        if identifier in take_over or (domain in take_over and is_in_domain(identifier, domain)):
            return True
        return f"api.{domain}" in take_over and (identifier == domain or self.is_cluster_name(identifier))

    def drop_overridden_claims(self, claims: list[Claim]) -> list[Claim]:
        return [claim for claim in claims if not self.is_in_take_over(claim.identifier)]

    def get_identifiers(self, node: Node) -> list[str]:
        """Return the name, addresses, reverse names and MACs of `node`.

        They include a MAC that was completed from the address's reservation, because it may be another machine's.
        """
        macs = remove_duplicates(filter(None, [node.mac, self._completed_macs.get(node.fqdn, "")]))
        return [node.fqdn, *node.addresses, *map(get_reverse_name, node.addresses), *macs]

    @cached_property
    def _completed_macs(self) -> dict[str, str]:
        return {node.fqdn: node.mac for node in self.site.nodes}

    def is_cluster_name(self, name: str) -> bool:
        return any(name == cluster_name.record for cluster_name in self.site.dns.names)

    def is_planned_name(self, name: str) -> bool:
        """Return whether `name` is a name of the cluster or of a planned node.

        A node's short name also counts under the base domain, or under a domain in two nodes' PTR records.
        It never counts under a domain with its own api record, which is another cluster's.
        """
        if name in self.names or self.is_cluster_name(name):
            return True
        label, _, domain = name.partition(".")
        if label not in self.names or self.usage_lookup.resolve_without_wildcard(f"api.{domain}", domain):
            return False
        return domain == self.plan.base_domain or self._node_count_by_domain[domain] >= min(2, len(self.nodes))

    @cached_property
    def _node_count_by_domain(self) -> Counter[str]:
        names: set[str] = set()
        for node in self.nodes:
            for address in node.addresses:
                names.update(
                    name for name in self.usage_lookup.resolve_ptr_names(address) if name.partition(".")[0] == node.name
                )
        return Counter(name.partition(".")[2] for name in names)

    def get_foreign_names(self, address: str, allow_missing_ptr: bool = False) -> list[str]:
        """Return the DNS names of `address`, unless one is planned.

        If `allow_missing_ptr` is true, an A record counts even if no PTR record confirms it.
        """
        names = self.usage_lookup.find_confirmed_names(address)
        if not names and allow_missing_ptr:
            names = self.usage_lookup.names_by_address.get(address, [])
        return [] if any(map(self.is_planned_name, names)) else names

    def has_planned_name(self, reservation: Reservation) -> bool:
        name = reservation.settings.hostname or reservation.name
        return bool(name) and self.is_planned_name(name.lower())

    def is_listed_under_planned_name(self, node: Node, address: str) -> bool:
        """Return whether DNS, DHCP or one of the cluster's pools has `address` under a planned name."""
        lookup = self.usage_lookup
        member_names = [
            entry.server.name.lower() for entry in lookup.backend_entries.get(address, []) if entry.is_cluster_pool
        ]
        return (
            address in lookup.resolve_addresses(node.fqdn)
            or any(map(self.is_planned_name, lookup.resolve_ptr_names(address)))
            or any(map(self.has_planned_name, lookup.reservations.get(address, [])))
            or not {node.short_name, node.fqdn}.isdisjoint(member_names)
        )

    def is_reserved_for(self, node: Node, address: str) -> bool:
        return any(node.mac in reservation.macs for reservation in self.usage_lookup.reservations.get(address, []))

    def is_address_owner(self, node: Node, address: str) -> bool:
        """Return whether the site associates `address` with a second identifier of `node`: its name or its MAC."""
        return (
            self.is_listed_under_planned_name(node, address)
            or self.is_reserved_for(node, address)
            or node.mac in self.usage_lookup.probe_liveness(address).macs
        )

    @cached_property
    def owns_domain(self) -> bool:
        """Whether a node's name under the cluster's domain already resolves to its planned address."""
        nodes = [node for node in self.nodes if is_in_domain(node.fqdn, self.plan.domain)]
        return any(set(node.addresses).intersection(self.usage_lookup.resolve_addresses(node.fqdn)) for node in nodes)

    def is_serving_api(self, node: Node) -> bool:
        if node.role not in ("master", "bootstrap") or not node.addresses:
            return False
        attempt = self.usage_lookup.probe_api(node.addresses[0])
        return bool(attempt and attempt.state in (SERVING, NOT_READY))
