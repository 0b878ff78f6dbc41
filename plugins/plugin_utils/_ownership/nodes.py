"""Finds the machines that own a planned node's address, name or MAC.

One identifier (an address, name or MAC) in the plan can match the site because of a typo. A node therefore owns an
identifier only if the site's DNS, DHCP, load balancer or ARP data associates it with a second identifier of that node.
If the data associates it with another machine, the result is a `Claim`. A stale or mistyped entry yields no claim, and
is repaired.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._addresses import is_in_domain
from ...module_utils._models.balancer import BackendServer
from ...module_utils._models.dhcp import Reservation
from .._plan.model import Node
from .._site.nodes import infer_role
from .conflict import Claim
from .identity import PlanIdentity
from .other_clusters import get_certificate_names, has_foreign_certificate, is_cluster_domain
from .usage import ALIVE, SILENT, UNKNOWN, Liveness

_UNKNOWN_OWNER = "another machine"
_NOT_PROBED_REASON = "no host on its L2 segment could probe it by ARP or NDP"


class _OwnerEvidence(NamedTuple):
    """One observation that an address belongs to `owner` instead of the planned node."""

    owner: str
    description: str


class NodeClaimFinder:
    def __init__(self, identity: PlanIdentity) -> None:
        self.identity = identity
        self.usage_lookup = identity.usage_lookup
        self.plan = identity.plan

    def find_claims(self, node: Node) -> list[Claim]:
        """Return the claims of other machines on `node`, except those that preflight_take_over covers."""
        claims = [claim for address in node.addresses for claim in self._find_address_claims(node, address)]
        claims += self._find_name_claims(node)
        claims += list(self.find_mac_claims(node))[:1]
        return self.identity.drop_overridden_claims(claims)

    def _find_address_claims(self, node: Node, address: str) -> Iterator[Claim]:
        """Yield one claim that combines all evidence of another owner of `address`, if there is any."""
        identity = self.identity
        liveness = self.usage_lookup.probe_liveness(address)
        has_planned_name = identity.is_listed_under_planned_name(node, address)
        has_planned_mac = not identity.macs.isdisjoint(liveness.macs)
        is_foreign_host = liveness.state == ALIVE and not has_planned_name and not has_planned_mac
        names = identity.get_foreign_names(address, allow_missing_ptr=is_foreign_host)
        outside_names = self._get_names_outside_cluster(address)
        link_evidence = list(self._find_link_evidence(node, address, liveness, bool(names), has_planned_name))
        evidence = [
            *link_evidence,
            *self._find_planned_owner(node, address, liveness),
            *self._find_cluster_evidence(node, address, names),
            *self._find_dhcp_evidence(node, address, bool(names or outside_names), is_foreign_host),
            *self._find_pool_evidence(address, bool(names), has_planned_name or has_planned_mac),
        ]
        names = names or outside_names
        if not evidence and liveness.state != ALIVE and not identity.is_address_owner(node, address):
            names = names or self._get_unverifiable_ptr_names(address)
            if names:
                evidence.append(_OwnerEvidence(names[0], "it does not respond, but may be powered off"))
        if evidence:
            # Prefer a name to a MAC, which is recognized by its colons.
            owner = names[0] if names else min((item.owner for item in evidence), key=lambda label: ":" in label)
            reasons = ["DNS has that name"] if names else []
            reasons += [item.description for item in evidence]
            description = f"{address}, planned for {node.name}, belongs to {owner}: {'; '.join(reasons)}"
            # The node may answer from another NIC, such as the second port of a bond.
            may_be_node = has_planned_name and not names and evidence == link_evidence
            yield Claim(address, owner, description, is_certain=not may_be_node)

    def _get_names_outside_cluster(self, address: str) -> list[str]:
        """Return the foreign names of `address` outside the cluster's domain.

        Inside it, an A record without a PTR record is usually an alias such as etcd-0.
        """
        names = self.identity.get_foreign_names(address, allow_missing_ptr=True)
        return [name for name in names if not is_in_domain(name, self.plan.domain)]

    def _get_unverifiable_ptr_names(self, address: str) -> list[str]:
        """Return the unplanned PTR names of `address` whose forward lookup has no definitive answer."""
        if self.plan.offline:
            return []
        lookup = self.usage_lookup
        names = [name for name in lookup.resolve_ptr_names(address) if name and not lookup.has_definitive_answer(name)]
        return [name for name in names if not self.identity.is_planned_name(name)]

    def _find_cluster_evidence(self, node: Node, address: str, foreign_names: list[str]) -> Iterator[_OwnerEvidence]:
        """Yield evidence that `address` is a node of another cluster.

        A copied node list has the right MAC for each address, so only the certificate or DNS shows the error.
        """
        lookup = self.usage_lookup
        if self.plan.domain in self.plan.take_over:
            return
        if (
            address == node.addresses[0]
            and self.identity.is_serving_api(node)
            and has_foreign_certificate(lookup, address)
        ):
            name = get_certificate_names(lookup, address)[0]
            yield _OwnerEvidence(name, f"it serves the API of {name}")
        if address in lookup.resolve_addresses(node.fqdn):
            return
        for name in foreign_names:
            domain = name.partition(".")[2]
            if domain != self.plan.domain and is_cluster_domain(lookup, domain):
                yield _OwnerEvidence(name, f"it is a node of the cluster {domain}")

    def _find_link_evidence(
        self, node: Node, address: str, liveness: Liveness, has_foreign_name: bool, has_planned_name: bool
    ) -> Iterator[_OwnerEvidence]:
        """Yield evidence that a machine other than `node` responds at `address`, or cannot be ruled out."""
        if liveness.state == UNKNOWN and has_foreign_name:
            yield _OwnerEvidence(_UNKNOWN_OWNER, _NOT_PROBED_REASON)
        foreign_macs = [mac for mac in liveness.macs if mac not in self.identity.macs]
        if liveness.state != ALIVE or (liveness.macs and not foreign_macs):
            return
        host = self.usage_lookup.find_inventory_owner(address)
        is_infrastructure = host is not None and host.name in self.plan.hosts.servers and not has_planned_name
        is_unexpected = has_foreign_name or (self.plan.phase == "before" and not has_planned_name)
        if is_infrastructure or is_unexpected or (node.mac and foreign_macs):
            owner = host.name if host else next(iter(foreign_macs), _UNKNOWN_OWNER)
            planned_mac = f"the MAC {node.mac}" if node.mac else "no MAC"
            yield _OwnerEvidence(owner, f"{liveness.evidence}, and the plan gives {planned_mac}")

    def _find_planned_owner(self, node: Node, address: str, liveness: Liveness) -> Iterator[_OwnerEvidence]:
        """Yield another planned node whose MAC responds at `address`, and whose name resolves to it."""
        for mac in liveness.macs:
            other = self.identity.node_by_mac.get(mac)
            if other and other.fqdn != node.fqdn and address in self.usage_lookup.resolve_addresses(other.fqdn):
                yield _OwnerEvidence(other.name, f"{other.fqdn} resolves to it, and {liveness.evidence}")

    def _find_dhcp_evidence(
        self, node: Node, address: str, has_foreign_name: bool, is_foreign_host: bool
    ) -> Iterator[_OwnerEvidence]:
        """Yield the reservations and leases that assign `address` to a MAC that is not planned."""
        identity = self.identity
        for reservation in self.usage_lookup.reservations.get(address, []):
            if not identity.macs.isdisjoint(reservation.macs):
                continue
            # Name and address agree, so only the entry's MAC is mistyped.
            is_node_entry = identity.has_planned_name(reservation) or (
                not reservation.name and node.fqdn in self.usage_lookup.find_confirmed_names(address)
            )
            has_other_mac = bool(node.mac and reservation.macs)
            has_other_role = is_foreign_host and _is_named_for_other_role(reservation, node)
            if has_foreign_name or (not is_node_entry and (has_other_mac or has_other_role)):
                label = " ".join(filter(None, [reservation.name, *reservation.macs[:1]])) or _UNKNOWN_OWNER
                yield _OwnerEvidence(reservation.name or label, f"it is reserved for {label} ({reservation.location})")
        if node.mac and not identity.is_reserved_for(node, address):
            for lease in self.usage_lookup.leases.get(address, []):
                if lease.mac not in identity.macs:
                    yield _OwnerEvidence(lease.mac, f"it is leased to {lease.mac}")

    def _is_up(self, server: BackendServer) -> bool:
        """Return whether `server` is up.

        After a reload, HAProxy reports every server as up until its first health check. Until then, use ARP or NDP.
        """
        if not server.status.startswith(("UP", "no check")):
            return False
        result = server.check_result.partition(" ")[0]
        if result in ("", "INI", "UNK"):
            return any(self.usage_lookup.probe_liveness(address).state != SILENT for address in server.addresses)
        return "OK" in result

    def _find_pool_evidence(
        self, address: str, has_foreign_name: bool, is_planned_node: bool
    ) -> Iterator[_OwnerEvidence]:
        """Yield the foreign pools that use `address`. A member that is down counts while another member is up."""
        for proxy, server in self.usage_lookup.find_foreign_pools(address):
            others = [other for other in proxy.servers if self.identity.addresses.isdisjoint(other.addresses)]
            is_member_up = self._is_up(server) and (has_foreign_name or not is_planned_node)
            if is_member_up or (not is_planned_node and any(map(self._is_up, others))):
                description = f"it is {server.name} in the pool {proxy.name} ({server.location})"
                yield _OwnerEvidence(f"{proxy.name}/{server.name}", description)

    def _find_name_claims(self, node: Node) -> Iterator[Claim]:
        """Yield a claim if the name of `node` belongs to a machine at an unplanned address."""
        for address in self.usage_lookup.resolve_without_wildcard(node.fqdn, node.fqdn.partition(".")[2]):
            if address not in self.identity.addresses and (evidence := self._describe_name_conflict(node, address)):
                yield Claim(node.fqdn, address, f"{node.fqdn} is the name of the machine at {address}: {evidence}")

    def _describe_name_conflict(self, node: Node, address: str) -> str:
        """Return why the node's name belongs to the unplanned `address`, or "" for a stale or mistyped record."""
        identity = self.identity
        liveness = self.usage_lookup.probe_liveness(address)
        if not identity.macs.isdisjoint(liveness.macs):
            return ""
        ptr_names = self.usage_lookup.resolve_ptr_names(address)
        has_ptr = node.fqdn in ptr_names
        is_in_cluster_domain = is_in_domain(node.fqdn, self.plan.domain)
        if liveness.state == ALIVE:
            is_infrastructure = bool(self.usage_lookup.find_inventory_owner(address)) or address in (
                *identity.endpoint_addresses,
                *identity.site.node_network.gateways,
            )
            is_mistyped = is_in_cluster_domain and not has_ptr and (ptr_names or is_infrastructure)
            return "" if is_mistyped else liveness.evidence
        if has_ptr and not is_in_cluster_domain and liveness.state == UNKNOWN:
            return _NOT_PROBED_REASON
        if identity.is_reserved_for(node, address) or any(
            identity.is_address_owner(node, planned_address) for planned_address in node.addresses
        ):
            return ""
        if not is_in_cluster_domain:
            return "it does not respond, and the name is outside the cluster's domain"
        reservations = [
            entry for entry in self.usage_lookup.reservations.get(address, []) if identity.macs.isdisjoint(entry.macs)
        ]
        # Without a planned MAC, the reservation may be the node's own, from before its address changed.
        may_be_node_entry = not node.mac and identity.owns_domain
        if reservations and (has_ptr or not ptr_names) and not may_be_node_entry:
            return f"it does not respond, but has a reservation ({reservations[0].location})"
        return _NOT_PROBED_REASON if has_ptr and liveness.state == UNKNOWN and not self.plan.offline else ""

    def find_mac_claims(self, node: Node) -> Iterator[Claim]:
        """Yield a claim if DHCP associates the MAC of `node` with another machine.

        An unplanned address is not a conflict by itself, because the node may have booted with a wrong address. It is
        a conflict if that address has another machine's name.
        """
        # (address, reservation) pairs. The reservation is None for a lease.
        assignments: list[tuple[str, Reservation | None]] = []
        for reservation in self.usage_lookup.reservations.get(node.mac, []):
            assignments += [(address, reservation) for address in reservation.addresses]
        assignments += [(lease.address, None) for lease in self.usage_lookup.leases.get(node.mac, [])]
        for address, entry in assignments:
            if address in self.identity.addresses:
                # Before the install, swapped reservations are repaired. Afterwards, the running nodes depend on them.
                if entry and address not in node.addresses and self.plan.phase == "installed":
                    owner = self.identity.node_by_address[address].name
                    evidence_text = f"{address} is reserved for it ({entry.location})"
                    yield Claim(
                        node.mac, owner, f"{node.mac}, planned for {node.name}, belongs to {owner}: {evidence_text}"
                    )
                continue
            liveness = self.usage_lookup.probe_liveness(address)
            is_responding = liveness.state == ALIVE and node.mac in (liveness.macs or [node.mac])
            owners = self._get_live_owners(address) if is_responding else []
            if entry:
                owners += self._get_reservation_owners(node, entry, address)
            if owners:
                evidence = [
                    f"{address} is reserved for it ({entry.location})" if entry else f"{address} is leased to it"
                ]
                if is_responding:
                    evidence.append(liveness.evidence)
                description = f"{node.mac}, planned for {node.name}, belongs to {owners[0]}: {'; '.join(evidence)}"
                yield Claim(node.mac, owners[0], description)

    def _get_live_owners(self, address: str) -> list[str]:
        members = self.usage_lookup.find_foreign_pools(address)
        pool_members = [f"{proxy.name}/{server.name}" for proxy, server in members if self._is_up(server)]
        return [*self.identity.get_foreign_names(address, allow_missing_ptr=True), *pool_members]

    def _get_reservation_owners(self, node: Node, reservation: Reservation, address: str) -> list[str]:
        """Return the owners of a `reservation` that has the node's MAC and the unplanned `address`."""
        identity = self.identity
        if identity.has_planned_name(reservation):
            # Another cluster can have a node with the same short name.
            label = (reservation.settings.hostname or reservation.name).lower().partition(".")[0]
            names = identity.get_foreign_names(address, allow_missing_ptr=True)
            return [name for name in names if name.partition(".")[0] == label]
        owners = identity.get_foreign_names(address) or self._get_names_outside_cluster(address)
        # Where the node's address is reserved under another MAC, the planned MAC is likely a typo.
        planned_entries = [
            entry
            for planned_address in node.addresses
            for entry in self.usage_lookup.reservations.get(planned_address, [])
        ]
        has_other_entry = any(node.mac not in entry.macs for entry in planned_entries)
        # An entry under an alias, such as ocp-w1, matches only by its MAC, so a second identifier is required.
        matches_second_identifier = identity.is_listed_under_planned_name(node, address) or any(
            identity.is_address_owner(node, planned) for planned in node.addresses
        )
        if has_other_entry or not matches_second_identifier or _is_named_for_other_role(reservation, node):
            return [*owners, reservation.name or f"the machine at {address}"]
        return owners


def _is_named_for_other_role(reservation: Reservation, node: Node) -> bool:
    return bool(reservation.name) and infer_role(reservation.name) != infer_role(node.role)
