"""Finds the machine, service or cluster that already uses an address planned for the API or the ingress."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._addresses import is_in_domain
from ...module_utils._models.balancer import Proxy
from ...module_utils._models.dns import ALL_ZONES
from ...module_utils._ports import API, HTTPS
from ...module_utils._system.tcp import CLOSED, OPEN
from .._evidence.queries import ZoneQuery
from .._site.lb import ExpectedListener
from .conflict import Claim
from .identity import PlanIdentity
from .other_clusters import (
    CLUSTER_LABELS,
    find_pool_cluster,
    get_certificate_names,
    has_foreign_certificate,
    is_foreign_cluster_name,
)
from .usage import ALIVE, SILENT


class EndpointClaimFinder:
    def __init__(self, identity: PlanIdentity) -> None:
        self.identity = identity
        self.usage_lookup = identity.usage_lookup
        self.site = identity.site
        self.plan = identity.plan

    def find_claims(self, is_node_serving: bool) -> Iterator[Claim]:
        """Yield the claims on the API and ingress addresses.

        If a planned node serves an API (`is_node_serving`), the cluster itself may already use its VIPs.
        """
        if self.plan.phase == "before" and not is_node_serving and self.plan.platform != "openstack":
            yield from self._find_vip_claims()
        for address in self.identity.endpoint_addresses:
            if address not in self.identity.addresses:
                yield from self._find_machine_claims(address)
                yield from self._find_cluster_claims(address)
        for listener in self.site.lb.expected_listeners:
            if self.site.lb.needs_dedicated_listener(listener):
                yield from self._find_shadowing_claims(listener)

    def is_in_use_by_plan(self, address: str) -> bool:
        """Return whether one of the cluster's names already resolves to `address`."""
        return any(address in self.usage_lookup.resolve_addresses(name.samples[0]) for name in self.site.dns.names)

    def is_routed_to_nodes(self, address: str) -> bool:
        """Return whether a balancer routes `address` to a planned node. Nodes inferred from its pools do not count."""
        pools = [pool for listener in self._get_listeners(address) for pool in _get_routed_pools(listener)]
        return bool(self.plan.nodes) and any(map(self._has_planned_node, pools))

    def _get_listeners(self, address: str) -> list[ExpectedListener]:
        return [listener for listener in self.site.lb.expected_listeners if listener.service.address == address]

    def _has_planned_node(self, pool: Proxy) -> bool:
        return any(map(self.site.lb.find_node, pool.servers))

    def _find_vip_claims(self) -> Iterator[Claim]:
        """Yield a claim for each VIP that responds from a MAC that is not planned."""
        for address in self.site.node_network.vips:
            liveness = self.usage_lookup.probe_liveness(address)
            if liveness.state == ALIVE and self.identity.macs.isdisjoint(liveness.macs):
                owner = [*self.identity.get_foreign_names(address), *liveness.macs, "another machine"][0]
                yield Claim(address, owner, f"The VIP {address} belongs to {owner}: {liveness.evidence}")

    def _find_machine_claims(self, address: str) -> Iterator[Claim]:
        """Yield a claim if the planned endpoint `address` belongs to an unrelated machine.

        A load balancer is expected to respond, so a response alone is no conflict. It also takes a foreign DNS name,
        reservation or lease. A machine that is powered off needs both a name and a reservation.
        """
        lookup = self.usage_lookup
        reservations = lookup.reservations.get(address, [])
        has_balancer = any(host.balancer for host in self.site.lb.hosts) and not self.plan.managed_vips
        is_balancer_address = any(listener.owns_address for listener in self._get_listeners(address))
        if is_balancer_address or not (reservations or (has_balancer and not self.is_in_use_by_plan(address))):
            return
        port = API if has_balancer or address not in self.plan.ingress_addresses else HTTPS
        liveness = lookup.probe_liveness(address)
        names = self.identity.get_foreign_names(address)
        if liveness.state == SILENT and names and reservations:
            description = f"{address}, planned for the cluster, belongs to {names[0]}: DNS has that name"
            yield Claim(address, names[0], f"{description}, and it is reserved ({reservations[0].location})")
        owners = [*names, *(entry.name for entry in reservations if entry.name)]
        owners += [lease.mac for lease in lookup.leases.get(address, [])]
        if liveness.state != ALIVE or not owners or self.is_in_use_by_plan(address):
            return
        # A balancer that is not in the inventory has a name too, but it accepts one of the cluster's ports.
        if (has_balancer or names) and lookup.probe_port(address, port) not in (OPEN, CLOSED):
            description = f"{address}, planned for the balancer, belongs to {owners[0]}: {liveness.evidence}"
            yield Claim(address, owners[0], f"{description}, and it does not accept port {port}")

    def _find_cluster_claims(self, address: str) -> Iterator[Claim]:
        """Yield a claim if another cluster uses `address`, by its pool, its certificate or its DNS names.

        Two clusters can share an address only if a load balancer of the inventory routes by host name.
        """
        listeners = self._get_listeners(address)
        if self.is_routed_to_nodes(address) or any(map(self.site.lb.needs_dedicated_listener, listeners)):
            return
        prefix = f"{address}, planned for this cluster,"
        if listeners and self.plan.nodes:
            for listener in listeners:
                for pool in _get_routed_pools(listener):
                    if pool.servers and self.site.lb.get_required_members(listener.service):
                        description = (
                            f"{prefix} is routed to the pool {pool.name} ({pool.location}), "
                            "which has none of the nodes, so it may belong to another service"
                        )
                        yield Claim(address, find_pool_cluster(self.usage_lookup, pool) or pool.name, description)
                        return
            return
        if has_foreign_certificate(self.usage_lookup, address):
            name = get_certificate_names(self.usage_lookup, address)[0]
            yield Claim(address, name, f"{prefix} serves the API of {name}")
        if not self.is_in_use_by_plan(address):
            self._request_all_zones()
        for name in self.usage_lookup.find_names(address):
            if is_foreign_cluster_name(name, self.plan.domain):
                yield Claim(address, name, f"{prefix} is also {name}, and no balancer was seen to route by name")
                return

    def _find_shadowing_claims(self, listener: ExpectedListener) -> Iterator[Claim]:
        """Yield a claim if adding `listener` could take traffic from an existing wildcard listener.

        A listener on one address receives all traffic for that address. That is safe only if all DNS names of the
        wildcard listener are known, and none resolves to the address.
        """
        lookup = self.usage_lookup
        address = listener.service.address
        self._request_all_zones()
        for name in get_certificate_names(lookup, address):
            for label in CLUSTER_LABELS:
                lookup.resolve_addresses(f"{label}.{name.partition('.')[2]}")
        frontend = next(route.frontend for route in listener.routes.values() if route)
        pool_names = {frontend.name, frontend.default_backend, *(rule.backend for rule in frontend.rules)}
        pools = [proxy for proxy in listener.balancer.proxies if proxy.name in pool_names and proxy.servers]
        clusters = [find_pool_cluster(lookup, pool) for pool in pools]
        names = [name for name in lookup.find_names(address) if not is_in_domain(name, self.plan.domain)]
        if names:
            description = f"{address}, planned for this cluster, is also {names[0]}"
            yield Claim(address, names[0], f"{description}, whose traffic a listener there would take")
            return
        if not self.site.zones.servers or lookup.unreadable_servers:
            reason = "the DNS servers were not read (add them to the inventory group dns_servers)"
        elif not clusters or not all(clusters) or frontend.uncertainties:
            reason = "the names by which its clients reach it are not known"
        else:
            return
        description = (
            f"A listener on {listener.service.label} would take that address from {frontend.name} "
            f"({frontend.location}), which may have clients there: {reason}"
        )
        yield Claim(address, frontend.name, description)

    def _request_all_zones(self) -> None:
        for host in self.plan.hosts.dns_servers:
            self.usage_lookup.query_plan.add_queries(host, ZoneQuery(ALL_ZONES))


def _get_routed_pools(listener: ExpectedListener) -> list[Proxy]:
    pools = {route.backend.name: route.backend for route in listener.routes.values() if route and route.backend}
    return list(pools.values())
