"""Checks that each node gets a DHCP offer, and that all answering servers agree."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._addresses import filter_by_family, is_in_network
from ....module_utils._models.dhcp import Offer
from ..._plan.model import FILES
from ..._site.dhcp import NodeDhcpState
from ..._site.dhcp_servers import HostedDhcpServer
from ..._site.site import Site
from ..access import NETWORK_IS_INFERRED, NODES_ARE_INFERRED, make_files_key, make_host_error_finding
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding
from .common import (
    build_reservation_fix,
    explain_missing_offer,
    format_reservation,
    report_missing_configs,
    require_files_and_offers,
    uses_dhcp,
)


def _describe_offer(offer: Offer) -> str:
    routers = f", router {format_list(offer.settings.routers)}" if offer.network else ""
    prefix = "/" + offer.network.partition("/")[2] if offer.network else ""
    return f"{offer.server} offers {offer.address}{prefix}{routers}, resolvers {format_list(offer.settings.resolvers)}"


@check(
    "dhcp.servers",
    title="All DHCP servers that answer agree",
    reason="A node accepts the first offer that arrives. Fails if servers offer different subnets, routers or "
    "resolvers, or if one offers an address other than the node's reservation. Failover pairs and PXE proxies pass.",
    remedy="Stop the unintended server, or give both the same settings.",
    requirements=(require_files_and_offers,),
    applies=uses_dhcp,
    live=True,
)
def check_servers(site: Site, causes: Causes) -> Iterator[Finding]:
    for family in site.plan.families:
        states = [state for state in site.dhcp.node_states if state.family == family]
        answered_states = [state for state in states if state.offers]
        conflicting_states = [state for state in answered_states if _has_conflicting_offers(site, state)]
        names = format_list(offer.server for state in conflicting_states or answered_states for offer in state.offers)
        if conflicting_states:
            state = conflicting_states[0]
            intended_offer = state.lease_options[0].offer if state.lease_options else None
            other_servers = format_list(offer.server for offer in state.offers if offer is not intended_offer)
            yield Finding(
                FAIL,
                names,
                f"The DHCP servers {names} disagree, and a node accepts the first offer that arrives.",
                expected="one server, or the same offer from each",
                observed="\n".join(f"to {state.label}: {_describe_offer(offer)}" for offer in state.offers),
                remedy=f"Stop the DHCP server on {other_servers} from answering on this network, or give both "
                "the same settings and reservations.",
                cause_keys=[f"conflicting_offers:{family}"],
            ).downgrade_if_inferred(not site.known_networks, NETWORK_IS_INFERRED)
        elif answered_states:
            yield make_pass_finding(names, f"Offers come from {names}, and agree.")
        elif states:
            yield explain_missing_offer(site, states)


def _has_conflicting_offers(site: Site, state: NodeDhcpState) -> bool:
    distinct_settings = {
        (
            offer.network,
            frozenset(offer.settings.routers),
            frozenset(offer.settings.resolvers),
            site.dhcp.is_in_node_network(state, offer),
        )
        for offer in state.offers
    }
    if len(distinct_settings) > 1:
        return True
    # Different addresses are a conflict only for a node's real MAC, and if one of them is its reservation.
    if state.family != 4 or state.uses_probe_mac:
        return False
    offered_addresses = {offer.address for offer in state.offers}
    reserved_addresses = {address for config in state.client_configs for address in config.addresses}
    reserved_addresses.update(state.planned_addresses)
    return len(offered_addresses) > 1 and bool(offered_addresses & reserved_addresses)


@check(
    "dhcp.offer",
    title="Each node gets an offer in its network",
    reason="Sends a DHCPDISCOVER or DHCPv6 Solicit with each node's MAC, and never accepts the lease. Fails if the "
    "offer is outside the nodes' network. A missing offer fails only if the server's configuration or state explains "
    "it. Without an offer, the configuration files are evaluated instead.",
    remedy="Start the server, or give it a subnet, and a reservation or range, for the nodes.",
    requirements=(require_files_and_offers,),
    applies=uses_dhcp,
)
def check_offer(site: Site, causes: Causes) -> Iterator[Finding]:
    for host in site.get_hosts(site.plan.hosts.vantages):
        if error_finding := make_host_error_finding(causes, "dhcp", host, "dhcp"):
            yield error_finding
    for family in site.plan.families:
        states = [state for state in site.dhcp.node_states if state.family == family]
        answered_states = [state for state in states if state.offers]
        unanswered_states = [state for state in states if not state.offers]
        yield from _evaluate_offers(site, causes, answered_states)
        invalid_copies = [
            hosted
            for hosted in site.dhcp.all_servers
            if hosted.host.name == FILES and hosted.server.family == family and hosted.server.daemon.validation_error
        ]
        for hosted in invalid_copies:
            yield _make_invalid_copy_finding(causes, hosted)
        if invalid_copies:
            continue
        servers = [hosted for hosted in site.dhcp.servers if hosted.server.family == family]
        for hosted in servers:
            if finding := _evaluate_daemon(site, hosted, servers, has_offers=bool(answered_states)):
                yield finding
        if unanswered_states and not causes.find_cause(f"offer:{family}"):
            yield from _evaluate_missing_offers(site, unanswered_states, servers)
    yield from report_missing_configs(site, causes)


def _make_invalid_copy_finding(causes: Causes, hosted: HostedDhcpServer) -> Finding:
    daemon = hosted.server.daemon
    location = daemon.validation_error and daemon.validation_error.location
    files_key = make_files_key(hosted.host, daemon)
    return causes.make_dependency_skip(f"{FILES}:{location}", files_key) or Finding(
        FAIL,
        f"{FILES}:{location}",
        f"{daemon.name} rejects its configuration, so it cannot start.",
        expected="files that the daemon accepts",
        observed=str(daemon.validation_error),
        remedy=f"Correct {location}.",
        cause_keys=[f"offer:{hosted.server.family}", files_key],
    )


def _get_expected_networks(site: Site, state: NodeDhcpState) -> list[str]:
    """Return the nodes' networks in the family of `state`, or else its planned addresses."""
    return filter_by_family(state.family, site.networks) or state.planned_addresses


def _evaluate_offers(site: Site, causes: Causes, states: list[NodeDhcpState]) -> Iterator[Finding]:
    wrong_states = [
        state for state in states if not any(site.dhcp.is_in_node_network(state, offer) for offer in state.offers)
    ]
    if wrong_states:
        first_state = wrong_states[0]
        networks = format_list(_get_expected_networks(site, first_state))
        names = format_list(state.label for state in wrong_states)
        yield causes.make_dependency_skip(names, f"conflicting_offers:{first_state.family}") or Finding(
            FAIL,
            names,
            f"DHCP offers {names} an address outside the nodes' network.",
            expected=f"an address in {networks}",
            observed="\n".join(f"to {state.label}: {_describe_offer(state.offers[0])}" for state in wrong_states[:8]),
            remedy=f"Have {first_state.offers[0].server} serve {networks} on this link, or correct machineNetwork or "
            "the nodes' VLAN.",
            cause_keys=[f"offer:{first_state.family}"],
        ).downgrade_if_inferred(not site.known_networks and not site.plan.nodes, NETWORK_IS_INFERRED)
    if correct_states := [state for state in states if state not in wrong_states]:
        server_names = format_list(
            offer.server
            for state in correct_states
            for offer in state.offers
            if site.dhcp.is_in_node_network(state, offer)
        )
        names = format_list(state.label for state in correct_states)
        yield make_pass_finding(server_names, f"{server_names} makes offers in the nodes' network to {names}.")


def _is_optional_family(site: Site, family: int) -> bool:
    """Return whether nodes can do without DHCP for `family`: dual-stack nodes may use SLAAC or static IPv6."""
    return family == 6 and 4 in site.plan.families


def _evaluate_daemon(
    site: Site, hosted: HostedDhcpServer, servers: list[HostedDhcpServer], has_offers: bool
) -> Finding | None:
    """Return a finding about the state of `hosted`, one of the `servers` for the nodes' network."""
    daemon = hosted.server.daemon
    host_name = hosted.host.name
    offer_key = f"offer:{hosted.server.family}"
    is_network_served = has_offers or any(other.server.daemon.running is not False for other in servers)
    cause_keys = [] if is_network_served else [offer_key]
    if daemon.validation_error:
        impact = "it cannot start" if daemon.running is False else "it will not survive a restart"
        return Finding(
            WARN if is_network_served else FAIL,
            f"{host_name}:{daemon.validation_error.location}",
            f"{hosted.label} rejects its configuration, so {impact}.",
            expected="files that the daemon accepts",
            observed=str(daemon.validation_error),
            remedy=f"Correct {daemon.validation_error.location} on {host_name}, then restart {daemon.name}.",
            cause_keys=[*cause_keys, make_files_key(hosted.host, daemon)],
        )
    if daemon.running is False:
        is_fatal = not is_network_served and not _is_optional_family(site, hosted.server.family)
        impact = ", so no node gets an address" if is_fatal else ""
        return Finding(
            FAIL if is_fatal else WARN,
            host_name,
            f"{hosted.label} is not running{impact}.",
            expected=f"a running {daemon.name}",
            observed=f"no such process, though {hosted.subnets[0].location} serves {hosted.subnets[0].network}",
            remedy=f"Start and enable {daemon.name} on {host_name}.",
            cause_keys=cause_keys,
        )
    networks = [subnet.network for subnet in hosted.subnets]
    interfaces = [
        host_address.interface
        for host_address in hosted.host.addresses
        if is_in_network(host_address.address, *networks)
    ]
    if interfaces and not has_offers and set(interfaces) <= set(hosted.server.excluded_interfaces):
        names = format_list(interfaces)
        return Finding(
            FAIL if len(servers) == 1 else WARN,
            host_name,
            f"{hosted.label} does not listen on {names}, the interface in the nodes' network.",
            expected=f"DHCP on {names}",
            observed="its command line or configuration excludes that interface",
            remedy=f"Add {names} to the interfaces of {daemon.name} on {host_name}, and restart it.",
            cause_keys=[offer_key],
        )
    if daemon.changed_since_start:
        return Finding(
            WARN,
            host_name,
            f"{hosted.label} was started before its files last changed, so its offers may not match them.",
            expected="a restart after the last edit",
            observed=f"changed since: {format_list(daemon.changed_since_start)}",
            remedy=f"Restart {daemon.name} on {host_name}.",
        )
    return None


def _evaluate_missing_offers(
    site: Site, states: list[NodeDhcpState], servers: list[HostedDhcpServer]
) -> Iterator[Finding]:
    unserved_states = [
        state for state in states if not state.lease_options and (state.node or site.plan.method == "ipi")
    ]
    if servers:
        # A node in a subnet that none of `servers` has may be served by an unknown server.
        unserved_states = [state for state in unserved_states if state.client_configs]
    if (
        unserved_states
        and _are_all_configs_read(site)
        and (finding := _explain_unserved(site, unserved_states, servers))
    ):
        yield finding
        states = [state for state in states if state not in unserved_states]
    if states:
        skip = explain_missing_offer(site, states)
        if all(state.lease_options for state in states):
            server_names = format_list(options.server for state in states for options in state.lease_options)
            skip.summary += f" According to its configuration, {server_names} serves the nodes."
        yield skip


def _is_dhcp_file_copy(hosted: HostedDhcpServer) -> bool:
    """Return whether `hosted` is a readable DHCP configuration in preflight_files. dnsmasq's may be for DNS only."""
    return hosted.host.name == FILES and hosted.server.daemon.name != "dnsmasq" and not hosted.server.daemon.read_error


def _are_all_configs_read(site: Site) -> bool:
    hosts = site.get_hosts(site.plan.hosts.dhcp_servers)
    daemons = [server.daemon for host in hosts for server in host.dhcp_servers]
    has_unreadable_config = any(daemon.denied or (daemon.read_error and daemon.running) for daemon in daemons)
    return bool(hosts) and not has_unreadable_config and not any(host.get_error("dhcp_servers") for host in hosts)


def _make_cannot_start_finding(servers: list[HostedDhcpServer]) -> Finding | None:
    """Return a finding for the most recently edited of `servers` that is stopped and has an invalid configuration."""
    invalid_servers = [
        hosted for hosted in servers if hosted.server.daemon.validation_error and not hosted.server.daemon.running
    ]
    if not invalid_servers:
        return None
    latest = max(invalid_servers, key=lambda hosted: hosted.server.daemon.modified)
    daemon = latest.server.daemon
    location = daemon.validation_error and daemon.validation_error.location
    files_keys = [make_files_key(hosted.host, hosted.server.daemon) for hosted in servers]
    return Finding(
        FAIL,
        f"{latest.host.name}:{location}",
        f"{latest.label} rejects its configuration and is not running, so no node gets an address.",
        expected="files that the daemon accepts",
        observed=str(daemon.validation_error),
        remedy=f"Correct {location} on {latest.host.name}, then start {daemon.name}.",
        cause_keys=[f"offer:{latest.server.family}", *files_keys],
    )


def _explain_unserved(site: Site, states: list[NodeDhcpState], servers: list[HostedDhcpServer]) -> Finding | None:
    """Return a finding if the configurations explain why `states` got no offer. `servers` have the nodes' subnet."""
    family = states[0].family
    names = format_list(state.label for state in states)
    expected_networks = _get_expected_networks(site, states[0])
    networks = format_list(expected_networks)
    host_names = format_list(site.plan.hosts.dhcp_servers)
    family_servers = [hosted for hosted in site.dhcp.all_servers if hosted.server.family == family]
    active_servers = [hosted for hosted in family_servers if hosted.server.daemon.running or hosted.host.name == FILES]
    if servers:
        observed = (
            f"{servers[0].label}: no reservation for {names}, and no range for unknown clients in "
            f"{servers[0].subnets[0].location}"
        )
        reservations = [format_reservation(servers[0].server.daemon.name, state) for state in states if state.node]
        instruction = f"On {host_names}, add a range that unknown machines may use"
        remedy = "\n".join([f"{instruction}, or:", *reservations]) if reservations else f"{instruction}."
    elif _is_optional_family(site, family) or not expected_networks:
        return None
    elif start_finding := _make_cannot_start_finding(family_servers):
        return start_finding
    elif site.plan.addressing or any(hosted.server.subnets or _is_dhcp_file_copy(hosted) for hosted in active_servers):
        subnets = format_list(subnet.network for hosted in active_servers for subnet in hosted.server.subnets)
        paths = [path for hosted in active_servers if hosted.host.name == FILES for path in hosted.server.daemon.config]
        observed = (
            f"subnets in {format_list(paths)}: {subnets}" if paths else f"subnets served on {host_names}: {subnets}"
        )
        remedy = f"On {host_names}, add a subnet for {networks}; or set preflight_addressing=static."
    else:
        return None
    finding = Finding(
        FAIL,
        names,
        f"DHCP has no address for {names}.",
        expected=f"an offer in {networks}",
        observed=observed,
        remedy=remedy,
        fix=build_reservation_fix(site, states) if servers else None,
        cause_keys=[f"offer:{family}"],
    )
    uncertainties = (message for hosted in servers or family_servers for message in hosted.server.uncertainties)
    finding = finding.downgrade_if_uncertain(next(uncertainties, None))
    finding = finding.downgrade_if_inferred(
        _is_optional_family(site, family), "The nodes may get IPv6 addresses by SLAAC or static configuration."
    )
    is_inferred = not site.plan.nodes and (any(state.node for state in states) or not site.known_networks)
    return finding.downgrade_if_inferred(is_inferred, NODES_ARE_INFERRED)
