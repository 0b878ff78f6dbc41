"""Blocks the assignment of a name, address or MAC unless the evidence shows that it is the plan's or is free."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._addresses import get_reverse_name
from .._desired.fix import ASSIGNS_IDENTIFIER, Fix
from .._plan.model import Node
from .conflict import UNKNOWN_OWNER, Conflict
from .endpoints import EndpointClaimFinder
from .identity import PlanIdentity
from .usage import UNKNOWN, UnreadableServer

_READ_ADVICE = "Make it readable (--become, SSH access), or remove it from the inventory"


def _make_conflict(fact: str, advice: str, identifier: str, identifiers: list[str]) -> Conflict:
    advice = f"{advice}; or, if {identifier} is free, add it to preflight_take_over."
    return Conflict(UNKNOWN_OWNER, f"{fact}.", advice, identifiers, [ASSIGNS_IDENTIFIER])


def _describe_unreadable_server(subject: str, server: UnreadableServer) -> str:
    return f"{subject} may belong to another machine: {server.host} was not read ({server.reason})"


def find_unverified_node(identity: PlanIdentity, node: Node) -> Iterator[Conflict]:
    """Yield a conflict if a source that could show another owner of the node's address or MAC is missing."""
    lookup = identity.usage_lookup
    identifiers = identity.get_identifiers(node)
    unreadable_dhcp_servers = [
        server for server in lookup.unreadable_servers if server.host in identity.plan.hosts.dhcp_servers
    ]
    is_reserved = any(identity.is_reserved_for(node, address) for address in node.addresses)
    is_mac_unverified = (
        node.mac and unreadable_dhcp_servers and not is_reserved and not identity.is_in_take_over(node.mac)
    )
    if is_mac_unverified:
        fact = _describe_unreadable_server(f"{node.mac}, planned for {node.name},", unreadable_dhcp_servers[0])
        yield _make_conflict(fact, _READ_ADVICE, node.mac, [node.mac])
    for address in node.addresses:
        if identity.is_in_take_over(address) or identity.is_address_owner(node, address):
            continue
        subject = f"{address}, planned for {node.name},"
        if lookup.unreadable_servers:
            fact = _describe_unreadable_server(subject, lookup.unreadable_servers[0])
            advice = _READ_ADVICE
        elif identity.plan.offline:
            continue  # Only copies are edited, and no probe is possible.
        elif lookup.probe_liveness(address).state == UNKNOWN:
            fact = f"{subject} may be in use: no host of the inventory could send ARP or NDP on its network"
            advice = "Add a host on that network to the inventory group preflight_vantage, with --become"
        elif not lookup.is_dns_available:
            fact = f"{subject} may belong to another machine: no resolver answers, and no DNS server was read"
            advice = "Set preflight_resolvers, or add the server to the inventory group dns_servers"
        else:
            continue
        if is_mac_unverified:
            advice = f"{advice}; or add both {address} and {node.mac} to preflight_take_over, if they are free."
            yield Conflict(UNKNOWN_OWNER, f"{fact}.", advice, identifiers, [ASSIGNS_IDENTIFIER])
        else:
            yield _make_conflict(fact, advice, address, identifiers)
        return


def find_unverified_endpoints(identity: PlanIdentity) -> Iterator[Conflict]:
    """Yield a conflict for each API or ingress address that the cluster does not use yet, if a server is unreadable."""
    finder = EndpointClaimFinder(identity)
    for server in identity.usage_lookup.unreadable_servers[:1]:
        for address in identity.endpoint_addresses:
            if (
                identity.is_in_take_over(address)
                or finder.is_in_use_by_plan(address)
                or finder.is_routed_to_nodes(address)
            ):
                continue
            fact = _describe_unreadable_server(f"{address}, planned for this cluster,", server)
            yield _make_conflict(fact, _READ_ADVICE, address, [address])


def find_unplanned_identifiers(identity: PlanIdentity, fixes: Sequence[Fix]) -> Iterator[Conflict]:
    """Yield a conflict for each identifier that a default repair would assign, but that is not in the plan.

    The other rules search for owners of planned identifiers only.
    """
    site = identity.site
    verified_identifiers = {value for node in identity.plan.all_nodes for value in identity.get_identifiers(node)}
    for name in site.dns.names:
        addresses = [*site.dns.get_name_target(name.key).addresses, *identity.endpoint_addresses, *identity.plan.vips]
        verified_identifiers.update([name.record, *addresses, *map(get_reverse_name, addresses)])
    verified_identifiers.add(f"api-int.{identity.plan.domain}")
    for fix in fixes:
        if fix.on_request:
            continue
        for edit in fix.edits:
            footprint = edit.get_footprint()
            if ASSIGNS_IDENTIFIER not in footprint.effects:
                continue
            for value in footprint.identifiers:
                if value not in verified_identifiers and not identity.is_in_take_over(value):
                    verified_identifiers.add(value)
                    yield _make_conflict(f"{value} is not in the plan", "Add it to preflight_nodes", value, [value])
