"""Checks of DHCP reservations and dynamic ranges."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import filter_by_family, is_in_range, parse_address, remove_duplicates, split_range
from ....module_utils._models.dhcp import ALL, NOBODY, SOME, UNKNOWN, DhcpRange, Reservation
from ....module_utils._parsing.source import SourceLocation, SourceMessage
from ..._desired.dhcp import ExcludeFromRange
from ..._desired.fix import Fix
from ..._plan.model import FILES, Node
from ..._site.dhcp import DhcpClientConfig, NodeDhcpState
from ..._site.dhcp_servers import HostedDhcpServer
from ..._site.inputs import get_dhcp_server_remedy, get_nodes_remedy
from ..._site.site import Site
from ..access import ADDRESS_IS_INFERRED, NODES_ARE_INFERRED, make_unused_file_skip
from ..check import NOT_NEEDED, check
from ..finding import FAIL, NOT_APPLICABLE, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .common import (
    build_reservation_fix,
    format_reservation,
    get_daemon_name,
    report_missing_configs,
    report_unknown_leases,
    require_files_and_offers,
    uses_dhcp,
)


@check(
    "dhcp.reservation",
    title="Each node gets its planned address",
    reason="DNS records and balancer pools refer to a node by its address. Fails if the DHCP offer or the server's "
    "configuration gives a node another address, or if its address or MAC is reserved twice. Warns about duplicate "
    "reservations of other hosts in the network.",
    remedy="Add or correct the reservation.",
    requirements=(require_files_and_offers,),
    applies=uses_dhcp,
)
def check_reservation(site: Site, causes: Causes) -> Iterator[Finding]:
    duplicates = [finding for hosted in site.dhcp.servers for finding in _find_duplicate_reservations(site, hosted)]
    yield from duplicates
    planned_names = {node.name for node in site.plan.all_nodes if node.addresses}
    if planned_names:
        yield from _compare_planned_addresses(site, causes, planned_names)
    elif site.plan.method != "ipi":
        summary = "The planned addresses of the nodes are not known."
        yield make_skip_finding(site.plan.domain, summary, get_nodes_remedy(site.plan))
    elif not site.dhcp.servers:
        yield NOT_APPLICABLE
    elif not duplicates:
        yield make_pass_finding(site.plan.domain, "No address or MAC is reserved twice.")


def _compare_planned_addresses(site: Site, causes: Causes, node_names: set[str]) -> Iterator[Finding]:
    states = [
        state
        for state in site.dhcp.node_states
        if state.node and state.node.name in node_names and state.planned_addresses
    ]
    if not states:
        yield NOT_APPLICABLE  # All nodes with a planned address use static configuration.
    yield from report_unknown_leases(site, causes)
    states_by_result: dict[str, list[NodeDhcpState]] = {}
    for state in states:
        if state.lease_options:
            states_by_result.setdefault(_classify_address(causes, state), []).append(state)
    if "unknown" in states_by_result:
        yield make_skip_finding(
            format_list(state.label for state in states_by_result["unknown"]),
            "The reservations of these nodes cannot be checked without their MACs or the server's configuration.",
            "Give each node its mac in preflight_nodes.",
        )
    for result in ("wrong", "uncertain"):
        if result in states_by_result:
            yield _make_wrong_address_finding(
                site, states_by_result[result], is_certain=result == "wrong", affects_all=len(states_by_result) == 1
            )
    if correct_states := states_by_result.get("correct"):
        names = format_list(state.label for state in correct_states)
        finding = make_pass_finding(names, f"The planned addresses go to {names}.")
        yield finding.downgrade_if_uncertain(_find_config_uncertainty(correct_states))


def _find_config_uncertainty(states: list[NodeDhcpState]) -> SourceMessage | None:
    """Return the first unevaluated directive that affects one of `states` for which no offer was received."""
    for state in states:
        for options in state.lease_options:
            config = options.client_config
            if not config or options.offer:
                continue
            if config.reservation and config.reservation.uncertainty:
                return config.reservation.uncertainty
            if not config.reservation and config.hosted.server.uncertainties:
                return config.hosted.server.uncertainties[0]
    return None


def _find_mismatched_config(state: NodeDhcpState) -> DhcpClientConfig | None:
    """Return the first server configuration that gives `state` none of its planned addresses."""
    planned_addresses = set(state.planned_addresses)
    return next((config for config in state.client_configs if planned_addresses.isdisjoint(config.addresses)), None)


def _classify_address(causes: Causes, state: NodeDhcpState) -> str:
    """Return "correct", "wrong", "uncertain", "unknown" or "duplicate" for the address that `state` gets."""
    if state.node and causes.find_cause(f"duplicate:{state.node.name}"):
        return "duplicate"
    offer = state.lease_options[0].offer
    if offer and not state.uses_probe_mac:
        if offer.address in state.planned_addresses:
            return "correct"
        # A DHCPv6 reservation may use a client ID that the probe does not send.
        return "wrong" if state.family == 4 or state.client_configs else "uncertain"
    if not state.client_configs:
        return "unknown"
    return "wrong" if _find_mismatched_config(state) else "correct"


def _describe_assigned_address(state: NodeDhcpState, names_by_address: dict[str, str]) -> str:
    options = state.lease_options[0]
    config = _find_mismatched_config(state)
    if options.offer and not state.uses_probe_mac:
        addresses = [options.offer.address]
    else:
        addresses = config.addresses if config else []
    if config:
        source = str(config.reservation.location) if config.reservation else "no reservation"
    elif state.client_configs:
        source = "the configuration is correct, so the server needs a restart"
    else:
        source = options.server
    owners = "".join(
        f", which is {names_by_address[address]}'s" for address in addresses if address in names_by_address
    )
    mac = (state.node and state.node.mac) or "MAC not known"
    return f"{state.label} ({mac}) gets {format_list(addresses, 'a dynamic address')}{owners} ({source})"


def _make_wrong_address_finding(
    site: Site, states: list[NodeDhcpState], is_certain: bool, affects_all: bool
) -> Finding:
    names_by_address = {address: node.short_name for node in site.nodes for address in node.addresses}
    names = format_list(state.label for state in states)
    options = states[0].lease_options[0]
    reservations = [format_reservation(get_daemon_name(options), state) for state in states]
    finding = Finding(
        FAIL,
        names,
        f"DHCP gives {names} a different address than planned, so the DNS records and pools do not reach the node.",
        expected=format_list(f"{state.label} gets {state.planned_addresses[0]}" for state in states),
        observed="\n".join(_describe_assigned_address(state, names_by_address) for state in states[:8]),
        remedy="\n".join([f"For {options.server}, set these and restart it:", *reservations]),
        fix=build_reservation_fix(site, states),
    )
    may_be_static = affects_all and not site.plan.addressing and all(state.uses_probe_mac for state in states)
    finding = finding.downgrade_if_inferred(
        may_be_static, "If the nodes have static addresses, set preflight_addressing=static."
    )
    finding = finding.downgrade_if_inferred(
        not is_certain, "The server may identify the node by a DHCPv6 client ID, which cannot be predicted."
    )
    return finding.downgrade_if_uncertain(_find_config_uncertainty(states))


def _get_distinct_reservations(reservations: list[Reservation]) -> list[Reservation]:
    """Drop the `reservations` that cannot conflict: exact repetitions, uncertain ones, and those without an address."""
    distinct_reservations = {
        (tuple(reservation.macs), reservation.client_id, tuple(reservation.addresses)): reservation
        for reservation in reservations
        if reservation.addresses and not reservation.uncertainty
    }
    return list(distinct_reservations.values())


def _has_common_mac(reservations: list[Reservation]) -> bool:
    return bool(set.intersection(*(set(reservation.macs) for reservation in reservations)))


def _find_duplicate_reservations(site: Site, hosted: HostedDhcpServer) -> Iterator[Finding]:
    for address, reservations in hosted.reservations_by_address.items():
        distinct_reservations = _get_distinct_reservations(reservations)
        if len(distinct_reservations) > 1 and not _has_common_mac(distinct_reservations):
            yield _make_duplicate_finding(site, hosted, "address", address, reservations)
    for mac, reservations in hosted.reservations_by_mac.items():
        if len(_get_distinct_reservations(reservations)) > 1:
            yield _make_duplicate_finding(site, hosted, "MAC", mac, reservations)


def _find_planned_node(site: Site, identifiers: list[str]) -> Node | None:
    """Return the planned node for the first of `identifiers` that is a node's MAC or address."""
    nodes_by_identifier = {
        identifier: node for node in site.plan.all_nodes for identifier in (node.mac, *node.addresses) if identifier
    }
    return next(filter(None, map(nodes_by_identifier.get, identifiers)), None)


def _make_duplicate_finding(
    site: Site, hosted: HostedDhcpServer, kind: str, value: str, reservations: list[Reservation]
) -> Finding:
    """Return the finding for `reservations` that share `value`, whose `kind` is "address" or "MAC"."""
    macs = {mac for reservation in reservations for mac in reservation.macs}
    identifiers = [
        identifier for reservation in reservations for identifier in (*reservation.macs, *reservation.addresses)
    ]
    node = _find_planned_node(site, [value, *identifiers])
    family_states = [state for state in site.dhcp.node_states if state.family == hosted.server.family]
    states = [state for state in family_states if state.node and state.node.mac in macs]
    if node and not states:
        states = [state for state in family_states if state.node and state.node.name == node.name]
    fault = f"The {kind} {value} is reserved twice"
    finding = Finding(
        FAIL if node else WARN,
        f"{hosted.host.name}: {value}",
        f"{fault}. No known node is affected.",
        expected="one reservation",
        observed="\n".join(
            f"{reservation.location}: {reservation.name} {format_list(reservation.macs, reservation.client_id)} -> "
            f"{format_list(reservation.addresses)}"
            for reservation in _get_distinct_reservations(reservations)
        ),
        remedy=f"For {hosted.label}, correct or remove one of these entries, and restart it.",
        fix=build_reservation_fix(site, states),
    )
    if node:
        finding.summary = f"{fault}, which affects {node.short_name}."
        finding.cause_keys = [f"duplicate:{other.name}" for other in site.plan.all_nodes if other.mac in macs]
        return finding
    addresses = {address for reservation in reservations for address in reservation.addresses}
    if names := [other.short_name for other in site.nodes if other.inferred and addresses & set(other.addresses)]:
        finding.summary = f"{fault}, which affects {format_list(names)}. {NODES_ARE_INFERRED}"
        finding.uncertainty = NODES_ARE_INFERRED
    return finding


@check(
    "dhcp.pool",
    title="Dynamic ranges exclude fixed addresses, and have enough free addresses",
    reason="Fails if a VIP or the load balancer's address is in a dynamic range, where it could be leased to another "
    "machine, or if too few addresses are free. Warns if a range contains a static node or an ISC dhcpd reservation.",
    remedy="Split the range around the address, or widen it.",
    requirements=(require_files_and_offers,),
    applies=lambda site: site.dhcp.applies or site.plan.hosts.dhcp_servers,
    coverage_group=NOT_NEEDED,
)
def check_pool(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_configs(site, causes)
    yield from _report_unused_files(site)
    if not site.dhcp.servers:
        yield from _find_offered_vips(site)
        if not site.dhcp.applies:
            yield NOT_APPLICABLE
        else:
            yield causes.make_dependency_skip(site.plan.domain, "offer:4", "offer:6") or make_skip_finding(
                site.plan.domain,
                "No DHCP server's ranges for the nodes' network were read.",
                get_dhcp_server_remedy(site.plan),
            )
    for hosted in site.dhcp.servers:
        ranges = [
            dhcp_range for subnet in hosted.subnets for dhcp_range in subnet.ranges if dhcp_range.clients != NOBODY
        ]
        findings = [
            *_check_service_addresses(site, hosted, ranges),
            *_check_node_addresses(site, hosted, ranges),
            *_check_capacity(site, hosted, ranges),
        ]
        if not findings:
            labels = format_list(map(_format_range, ranges))
            summary = f"The ranges ({labels}) contain no fixed address, and have enough free addresses."
            findings.append(make_pass_finding(hosted.label, summary))
        uncertainty = next(iter(hosted.server.uncertainties), None)
        for finding in findings:
            yield finding if finding.status == FAIL else finding.downgrade_if_uncertain(uncertainty)


def _report_unused_files(site: Site) -> Iterator[Finding]:
    """Yield a skip for each DHCP configuration in preflight_files that does not serve the nodes' network."""
    if FILES not in site.plan.hosts.dhcp_servers:
        return
    for server in site.evidence[FILES].dhcp_servers:
        daemon = server.daemon
        is_used = any(server is hosted.server for hosted in site.dhcp.servers)
        # The files of dnsmasq may have been provided for DNS only.
        if not is_used and daemon.name != "dnsmasq" and not daemon.read_error and not daemon.validation_error:
            reason = "it has no subnet for the nodes' network"
            yield make_unused_file_skip(SourceMessage(SourceLocation(daemon.config[0]), reason))


def _format_range(dhcp_range: DhcpRange) -> str:
    return f"{dhcp_range.first}-{dhcp_range.last}"


def _get_service_addresses(site: Site) -> dict[str, bool]:
    """Map each VIP and load balancer address to whether it is inferred."""
    node_addresses = {address for node in site.nodes for address in node.addresses}
    is_inferred_by_address = {}
    for key in ("apps", "api-int", "api"):
        target = site.dns.get_name_target(key)
        for address in target.addresses:
            if address not in node_addresses:
                is_inferred_by_address[address] = target.inferred
    is_inferred_by_address.update(dict.fromkeys(site.plan.vips, False))
    return is_inferred_by_address


def _make_overlap_finding(
    status: str, summary: str, expected: str, hosted: HostedDhcpServer, dhcp_range: DhcpRange, addresses: list[str]
) -> Finding:
    """Return a finding, with its fix, for fixed `addresses` inside `dhcp_range`."""
    subranges = split_range(dhcp_range.first, dhcp_range.last, addresses)
    remainder = ", ".join(f"{first} to {last}" for first, last in subranges) or "nothing"
    return Finding(
        status,
        format_list(addresses),
        summary,
        expected=expected,
        observed=f"{_format_range(dhcp_range)} ({hosted.host.name}:{dhcp_range.location})",
        remedy=f"For {hosted.label}, replace the range at {dhcp_range.location} with: {remainder}; then restart it.",
        fix=Fix([hosted.host.name], list(map(ExcludeFromRange, addresses))),
        advice=f"Of the range, {remainder} can stay.",
    )


def _check_service_addresses(site: Site, hosted: HostedDhcpServer, ranges: list[DhcpRange]) -> Iterator[Finding]:
    for address, is_inferred in _get_service_addresses(site).items():
        is_vip = site.plan.managed_vips and address in site.plan.vips
        is_reserved = address in hosted.reservations_by_address
        if is_vip:
            yield from _find_vip_reservations(site, hosted, address)
            # ISC dhcpd leases an address from a range even if it is reserved.
            is_protected = is_reserved and hosted.server.daemon.name != "dhcpd"
        else:
            # _check_node_addresses reports such a reservation of ISC dhcpd.
            is_protected = is_reserved or hosted.host.has_address(address)
        if is_protected:
            continue
        label = "a VIP" if is_vip else "the address of the balancer"
        summary = f"{address}, {label}, is in a dynamic range, so DHCP may lease it to another machine."
        expected = "an address outside every range"
        for dhcp_range in ranges:
            if is_in_range(address, dhcp_range.first, dhcp_range.last):
                finding = _make_overlap_finding(FAIL, summary, expected, hosted, dhcp_range, [address])
                yield finding.downgrade_if_inferred(is_inferred, ADDRESS_IS_INFERRED)


def _find_vip_reservations(site: Site, hosted: HostedDhcpServer, vip: str) -> Iterator[Finding]:
    for reservation in hosted.reservations_by_address.get(vip, []):
        node = _find_planned_node(site, reservation.macs)
        if node:
            summary = f"The VIP {vip} is reserved for the node {node.short_name}."
        else:
            summary = f"The VIP {vip} is reserved for a machine. That is safe only if the machine does not exist."
        yield Finding(
            FAIL if node else WARN,
            vip,
            summary,
            expected="an address that DHCP never assigns",
            observed=f"{hosted.host.name}:{reservation.location}: {reservation.name} {format_list(reservation.macs)}",
            remedy=f"Choose another VIP, or remove the reservation at {reservation.location}.",
        )


def _find_offered_vips(site: Site) -> Iterator[Finding]:
    offers = [offer for state in site.dhcp.node_states for offer in state.offers if offer.address in site.plan.vips]
    for offer in offers:
        yield Finding(
            FAIL,
            offer.address,
            f"DHCP offers the VIP {offer.address} to a node.",
            expected="an address outside every range",
            observed=f"offered by {offer.server}",
            remedy=f"On {offer.server}, exclude {offer.address} from the range.",
        )


def _check_node_addresses(site: Site, hosted: HostedDhcpServer, ranges: list[DhcpRange]) -> Iterator[Finding]:
    plan = site.plan
    daemon_name = hosted.server.daemon.name
    static_nodes = [node for node in site.nodes if node.static or (plan.addressing == "static" and not node.inferred)]
    addresses = [address for node in static_nodes for address in node.addresses]
    if daemon_name == "dhcpd":
        # ISC dhcpd leases an address from a range even if it is reserved.
        cluster_addresses = {address for node in plan.all_nodes for address in node.addresses}
        cluster_addresses.update(_get_service_addresses(site))
        addresses += [
            address
            for address in hosted.reservations_by_address
            if (address in cluster_addresses or not plan.nodes) and address not in plan.vips
        ]
    else:
        addresses = [address for address in addresses if address not in hosted.reservations_by_address]
    for dhcp_range in ranges:
        overlap = remove_duplicates(
            address for address in addresses if is_in_range(address, dhcp_range.first, dhcp_range.last)
        )
        if overlap:
            summary = (
                f"{format_list(overlap)}: fixed, but inside a dynamic range, so {daemon_name} may lease "
                "it to another machine while the node is off."
            )
            expected = "fixed addresses outside every range"
            finding = _make_overlap_finding(WARN, summary, expected, hosted, dhcp_range, overlap)
            yield finding if plan.nodes else replace(finding, fix=None)


def _count_required_leases(site: Site, family: int) -> int:
    """Return the number of machines of the install that have neither a reservation nor a static address."""
    plan = site.plan
    machine_count = plan.master_count + plan.worker_count
    if plan.method == "ipi":
        machine_count += 1  # The bootstrap machine.
    reserved_count = sum(
        any(config.addresses for config in state.client_configs)
        for state in site.dhcp.node_states
        if state.family == family and state.node
    )
    return machine_count - reserved_count - sum(node.static for node in plan.nodes)


def _check_capacity(site: Site, hosted: HostedDhcpServer, ranges: list[DhcpRange]) -> Iterator[Finding]:
    plan = site.plan
    family = hosted.server.family
    if not site.dhcp.applies or plan.method == "upi" or plan.phase != "before":
        return
    required_count = _count_required_leases(site, family)
    open_ranges = [dhcp_range for dhcp_range in ranges if dhcp_range.clients in (ALL, UNKNOWN, SOME)]
    node_macs = {node.mac for node in site.nodes if node.mac}
    used_addresses = {lease.address for lease in hosted.server.leases or [] if lease.mac not in node_macs}
    used_addresses.update(hosted.reservations_by_address, filter_by_family(family, plan.vips))
    total_count = sum(
        int(parse_address(dhcp_range.last)) - int(parse_address(dhcp_range.first)) + 1 for dhcp_range in open_ranges
    )
    used_count = sum(
        any(is_in_range(address, dhcp_range.first, dhcp_range.last) for dhcp_range in open_ranges)
        for address in used_addresses
    )
    free_count = total_count - used_count
    if open_ranges and free_count < required_count:
        labels = format_list(f"{_format_range(dhcp_range)} ({dhcp_range.location})" for dhcp_range in open_ranges)
        finding = Finding(
            FAIL,
            hosted.label,
            f"The install needs {required_count} dynamic addresses, but only {free_count} are free.",
            expected=f"{required_count} free addresses",
            observed=f"{labels}: {total_count} addresses, {used_count} leased or reserved",
            remedy=f"For {hosted.label}, widen the range by at least {required_count - free_count}, and restart it.",
        )
        if sum(other.server.family == family for other in site.dhcp.servers) > 1:
            finding = finding.downgrade_if_uncertain("another server has ranges too")
        yield finding.downgrade_if_inferred(not plan.nodes and plan.platform == "baremetal", NODES_ARE_INFERRED)
    elif required_count > 0 and not open_ranges:
        yield make_skip_finding(hosted.label, "No range is open to machines without a reservation.", "See dhcp.offer.")
    elif required_count > 0 and hosted.server.leases is None:
        summary = "The leases could not be read, so the number of free addresses is not known."
        yield make_skip_finding(hosted.label, summary, "Run with --become.")
