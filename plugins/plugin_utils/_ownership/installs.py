"""Blocks the edits that would install over a machine, or put the bootstrap node back into a finished cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._desired.fix import ASSIGNS_IDENTIFIER, ENABLES_BOOT, ERASES_DISK, Fix
from .._plan.model import Node
from .conflict import UNKNOWN_OWNER, Conflict
from .identity import PlanIdentity
from .other_clusters import has_foreign_certificate, is_api_serving
from .usage import ALIVE, UNKNOWN

_INSTALLED_CLUSTER = "the installed cluster"


def find_install_conflicts(
    identity: PlanIdentity, serving_nodes: list[Node], fixes: Sequence[Fix]
) -> Iterator[Conflict]:
    """Yield the conflicts of `fixes` with a completed bootstrap, an installed cluster or a running machine.

    `serving_nodes` are the planned nodes that serve an API. preflight_take_over cannot mark a cluster as not installed.
    """
    plan = identity.plan
    evidence = _get_bootstrap_evidence(identity, serving_nodes)
    for node in plan.all_nodes:
        if evidence and node.role == "bootstrap":
            advice = f"{node.name} is never added again. Set preflight_phase=installed."
            fact = f"The bootstrap is complete: {evidence}."
            yield Conflict(_INSTALLED_CLUSTER, fact, advice, identity.get_identifiers(node), [ASSIGNS_IDENTIFIER])
    footprints = [edit.get_footprint() for fix in fixes for edit in fix.edits]
    if not any(ENABLES_BOOT in footprint.effects for footprint in footprints):
        return
    if evidence := evidence or _get_install_evidence(identity, serving_nodes):
        fact = f"The cluster is installed: {evidence}."
        advice = "No install entry is written, since a node that boots it loses its disk. Make that edit by hand."
        yield Conflict(_INSTALLED_CLUSTER, fact, advice, [], [ERASES_DISK])
        if not plan.new_nodes and not any(word.startswith("boot.") for word in plan.requested_fixes):
            advice = (
                "A repaired boot path can install over a node that boots from the network first. To repair it "
                "anyway, add the check's ID to preflight_fix."
            )
            yield Conflict(_INSTALLED_CLUSTER, fact, advice, [], [ENABLES_BOOT])
    erased_macs = {mac for footprint in footprints if ERASES_DISK in footprint.effects for mac in footprint.macs}
    for node in plan.all_nodes:
        if node.mac in erased_macs:
            yield from _find_entry_conflict(identity, node)


def _get_bootstrap_evidence(identity: PlanIdentity, serving_nodes: list[Node]) -> str:
    """Describe what shows that the bootstrap is complete, or return ""."""
    if identity.plan.inputs.assets.is_complete:
        return "the installer's log reports it"
    # The bootstrap node stops serving the API only when the bootstrap is complete.
    if serving_nodes and all(node.role == "master" for node in serving_nodes):
        return f"{serving_nodes[0].name} serves the API, and no bootstrap node does"
    return ""


def _get_install_evidence(identity: PlanIdentity, serving_nodes: list[Node]) -> str:
    if identity.plan.phase == "installed":
        return "the phase is installed"
    if serving_nodes:
        return ""
    lookup = identity.usage_lookup
    for address in lookup.resolve_without_wildcard(f"api.{identity.plan.domain}", identity.plan.base_domain):
        if is_api_serving(lookup, address) and not has_foreign_certificate(lookup, address):
            return f"its API answers at {address}, and no bootstrap node serves it"
    return ""


def _find_entry_conflict(identity: PlanIdentity, node: Node) -> Iterator[Conflict]:
    """Yield a conflict unless `node` is powered off, and DHCP assigns no unplanned address to its MAC."""
    lookup = identity.usage_lookup

    def make_conflict(owner: str, reason: str, advice: str) -> Conflict:
        fact = f"An install entry would erase the disk of {node.mac}, planned for {node.name}: {reason}."
        return Conflict(owner, fact, advice, [node.mac], [ERASES_DISK])

    dhcp_addresses = [lease.address for lease in lookup.leases.get(node.mac, [])]
    dhcp_addresses += [address for entry in lookup.reservations.get(node.mac, []) for address in entry.addresses]
    for address in (*node.addresses, *dhcp_addresses):
        liveness = lookup.probe_liveness(address)
        if liveness.state == ALIVE and (address in node.addresses or node.mac in (liveness.macs or [node.mac])):
            yield make_conflict(address, f"at {address}, {liveness.evidence}", "Power the machine off, and run again.")
            return
        if liveness.state == UNKNOWN:
            reason = f"no host of the inventory could send ARP or NDP for {address}"
            yield make_conflict(UNKNOWN_OWNER, reason, "Add a host on that network to the group preflight_vantage.")
            return
    if identity.is_in_take_over(node.mac) or any(identity.is_reserved_for(node, address) for address in node.addresses):
        return
    advice = f"if the MAC is right, add {node.mac} to preflight_take_over."
    if dhcp_addresses and not set(dhcp_addresses).intersection(node.addresses):
        yield make_conflict(
            dhcp_addresses[0],
            f"DHCP assigns {dhcp_addresses[0]} to that MAC",
            f"Correct the plan or DHCP; or, {advice}",
        )
    elif not identity.site.dhcp.servers and not _is_offered_planned_address(identity, node):
        reason = "no DHCP server was read that would show whose MAC it is"
        yield make_conflict(UNKNOWN_OWNER, reason, f"Add it to the inventory group dhcp_servers; or, {advice}")


def _is_offered_planned_address(identity: PlanIdentity, node: Node) -> bool:
    probes = [probe for host in identity.site.evidence.values() for probe in host.dhcp if probe.client.mac == node.mac]
    return any(offer.address in node.addresses for probe in probes for offer in probe.offers)
