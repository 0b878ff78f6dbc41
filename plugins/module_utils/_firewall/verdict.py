"""Evaluates a host's firewall rules for the first packet of a connection."""

from __future__ import annotations

import fnmatch
from dataclasses import dataclass

from .._addresses import (
    get_address_family,
    is_in_network,
    is_in_range,
    normalize_address,
    normalize_network,
    parse_network,
)
from .._models.firewall import (
    ACCEPT,
    DIVERT,
    DROP,
    GOTO,
    JUMP,
    RETURN,
    FilterRule,
    FilterTable,
    Firewall,
    Firewalld,
    PacketMatch,
)
from .._system.network import LocalAddress

_MAX_JUMPS = 32


@dataclass(frozen=True)
class Packet:
    """An empty field means that the value is unknown."""

    source: str
    destination: str
    port: int
    interface: str = ""
    protocol: str = "tcp"


@dataclass
class PacketVerdict:
    # None if the result depends on an unsupported rule.
    open: bool | None
    # The rule or policy that blocks the port, or the unsupported rule.
    cause: str = ""
    tool: str = ""
    zone: str = ""
    # The label of that rule; empty for a policy.
    rule: str = ""


def build_incoming_packet(
    local_addresses: list[LocalAddress], source: str, destination: str, port: int, protocol: str = "tcp"
) -> Packet:
    """Build the packet from `source`. It arrives on the interface in that network, or else on that of `destination`."""
    same_family = [
        address for address in local_addresses if get_address_family(address.address) == get_address_family(source)
    ]
    candidates = [address for address in same_family if is_in_network(source, address.network)]
    candidates = candidates or [address for address in same_family if address.address == destination]
    candidates = candidates or (same_family if len({address.interface for address in same_family}) == 1 else [])
    if not candidates:
        return Packet(source, destination, port, "", protocol)
    return Packet(source, destination or candidates[0].address, port, candidates[0].interface, protocol)


def evaluate_packet(firewall: Firewall, packet: Packet) -> PacketVerdict:
    if firewall.read_error:
        return PacketVerdict(None, firewall.read_error)
    verdicts = [_evaluate_firewalld(firewall.firewalld, packet)] if firewall.firewalld else []
    family = get_address_family(packet.source or packet.destination)
    verdicts += [
        _evaluate_chain(table, chain, packet)
        for table in firewall.tables
        if family in table.families
        for chain in table.policies
    ]
    return select_strictest_verdict(verdicts or [PacketVerdict(True)])


def select_strictest_verdict(verdicts: list[PacketVerdict]) -> PacketVerdict:
    return min(verdicts, key=lambda verdict: [False, None, True].index(verdict.open))


def _evaluate_firewalld(firewalld: Firewalld, packet: Packet) -> PacketVerdict:
    zones = sorted(firewalld.zones, key=lambda zone: (zone.priority, zone.name))
    by_source = [
        zone
        for zone in zones
        if _evaluate_match(PacketMatch("source", list(filter(normalize_network, zone.sources))), packet)
    ]
    by_interface = [
        zone
        for zone in zones
        if any(fnmatch.fnmatch(packet.interface, pattern.replace("+", "*")) for pattern in zone.interfaces)
    ]
    candidate_zones = (
        by_source[:1] + (by_interface or [zone for zone in zones if zone.name == firewalld.default_zone])[:1]
    )
    if not candidate_zones:
        return PacketVerdict(None, "firewalld lists no zone", "firewalld")
    # Only the first matching zone applies, unless zone drifting is enabled.
    zone = min(candidate_zones if by_interface else candidate_zones[:1], key=lambda zone: zone.priority)
    traversed_zones = candidate_zones if firewalld.drifting and zone.target == "default" else [zone]
    rules = [rule for traversed_zone in traversed_zones for rule in traversed_zone.rules]
    table = FilterTable(
        "firewalld", zone.name, [4, 6], {"": ACCEPT if traversed_zones[-1].target == "ACCEPT" else DROP}, {"": rules}
    )
    verdict = _evaluate_chain(table, "", packet)
    verdict.zone = zone.name
    verdict.cause = f"firewalld zone {zone.name}: {verdict.rule or 'no port, service or rule opens it'}"
    unsupported_zones = [
        other.name for other in zones if other is not zone and not all(map(normalize_network, other.sources))
    ]
    if verdict.open is False and (unsupported_zones or not (by_source or packet.interface)):
        verdict.open = None
        verdict.cause = "firewalld selects the zone by an ipset, a MAC or an unknown interface"
    return verdict


def _evaluate_chain(table: FilterTable, chain: str, packet: Packet) -> PacketVerdict:
    uncertainties: list[str] = []
    rule_by_verdict = _traverse_chain(table, chain, packet, uncertainties, 0)
    results = {table.policies[chain] if verdict == RETURN else verdict for verdict in rule_by_verdict}
    table_label = f"{table.tool} table {table.name}"
    if results == {ACCEPT}:
        return PacketVerdict(True, tool=table.tool)
    if results == {DROP} and DROP not in rule_by_verdict:
        return PacketVerdict(False, f"{table_label}, policy of chain {chain}", table.tool)
    if results == {DROP}:
        return PacketVerdict(False, f"{table_label}: {rule_by_verdict[DROP]}", table.tool, rule=rule_by_verdict[DROP])
    rule = (uncertainties or list(rule_by_verdict.values()))[0]
    return PacketVerdict(None, f"{table_label}: {rule}", table.tool, rule=rule)


def _traverse_chain(
    table: FilterTable, chain: str, packet: Packet, uncertainties: list[str], depth: int
) -> dict[str, str]:
    """Return every possible verdict of `chain` with its rule's label. Append unsupported rules to `uncertainties`."""
    rule_by_verdict: dict[str, str] = {}
    for rule in table.chains.get(chain, []):
        applies = _evaluate_rule(rule, packet)
        if applies is False:
            continue
        outcomes = {rule.verdict: rule.label}
        if rule.verdict in (JUMP, GOTO):
            outcomes = (
                _traverse_chain(table, rule.target, packet, uncertainties, depth + 1)
                if depth < _MAX_JUMPS
                else {DIVERT: rule.label}
            )
        may_continue = rule.verdict == JUMP and outcomes.pop(RETURN, None) is not None
        rule_by_verdict = {**outcomes, **rule_by_verdict}
        if applies is None and outcomes:
            uncertainties.append(rule.label)
        if applies and not may_continue:
            return rule_by_verdict
    return {RETURN: "", **rule_by_verdict}


def _evaluate_rule(rule: FilterRule, packet: Packet) -> bool | None:
    """Return whether `rule` matches `packet`, or None if that depends on an unsupported match."""
    is_uncertain = False
    for match in rule.matches:
        is_match = _evaluate_match(match, packet)
        if is_match is None:
            is_uncertain = True
        elif is_match == match.negated:
            return False
    return None if is_uncertain else True


def _evaluate_match(match: PacketMatch, packet: Packet) -> bool | None:
    packet_values = {
        "protocol": (packet.protocol, "6" if packet.protocol == "tcp" else "17", "all"),
        "state": ("new",),
        "address_type": ("local",),
        "packet_type": ("host", "unicast"),
        "syn": ("yes",),
        "family": (str(get_address_family(packet.source or packet.destination)),),
    }
    if match.field in packet_values:
        return any(value in packet_values[match.field] for value in match.values)
    if match.field == "port":
        spans = [value.split("-") for value in match.values]
        if not all(len(span) == 2 and span[0].isdecimal() and span[1].isdecimal() for span in spans):
            return None
        return any(int(first) <= packet.port <= int(last) for first, last in spans)
    if match.field == "interface":
        if not packet.interface:
            return False if match.values == ["lo"] else None
        return any(fnmatch.fnmatch(packet.interface, value) for value in match.values)
    address = {"source": packet.source, "destination": packet.destination}.get(match.field)
    spans = [_parse_address_range(value) for value in match.values]
    if not address or not all(spans):
        return None
    return any(is_in_range(address, *span) for span in spans)


def _parse_address_range(value: str) -> list[str]:
    if normalize_network(value):
        return [str(parse_network(value)[0]), str(parse_network(value)[-1])]
    bounds = value.split("-")
    return bounds if len(bounds) == 2 and all(map(normalize_address, bounds)) else []
