"""Helpers shared by the DHCP checks: skips for missing offers, and remedies and fixes for each daemon."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils._addresses import remove_duplicates
from ....module_utils._dhcp.offers import NO_PRIVILEGE, OFF_NETWORK
from ..._desired.dhcp import SetLeaseOptions, SetReservation
from ..._desired.fix import Fix
from ..._evidence.queries import ALL_OFFERS
from ..._site.dhcp import LeaseOptions, NodeDhcpState
from ..._site.inputs import ADD_FILES, ADD_VANTAGE, get_dhcp_server_remedy, get_nodes_remedy
from ..._site.site import Site
from ..access import make_host_error_finding, make_privilege_skip, make_read_error_finding
from ..check import ObservationContext, Requirements
from ..finding import Causes, Finding, format_list, make_skip_finding
from ..requirements import require_dhcp_files, require_dhcp_offers, require_nodes

LeaseCases = list[tuple[NodeDhcpState, LeaseOptions]]


def uses_dhcp(site: Site) -> bool:
    return site.dhcp.applies


def require_files_and_offers(site: ObservationContext) -> Requirements:
    yield from (require_nodes, require_dhcp_files, require_dhcp_offers, ALL_OFFERS)


def report_missing_configs(site: Site, causes: Causes) -> Iterator[Finding]:
    """Yield a finding for each DHCP server whose configuration was not read."""
    for host in site.get_hosts(site.plan.hosts.dhcp_servers):
        if error_finding := make_host_error_finding(causes, "dhcp", host, "dhcp_servers"):
            yield error_finding
        elif not host.dhcp_servers:
            remedy = "Set preflight_dhcpd_config, preflight_kea_config or preflight_dnsmasq_config."
            yield make_skip_finding(host.name, f"No DHCP server was found on {host.name}.", remedy)
        serves_nodes = any(hosted.host is host for hosted in site.dhcp.servers)
        # The files of a stopped daemon do not matter if another daemon on the host serves the nodes.
        daemons = [
            server.daemon for server in host.dhcp_servers if server.daemon.running is not False or not serves_nodes
        ]
        yield from filter(None, [make_read_error_finding(causes, host, daemon) for daemon in daemons])


def explain_missing_offer(site: Site, states: list[NodeDhcpState]) -> Finding:
    """Return a skip that explains why no DHCP offer was received for `states`."""
    subject = format_list((state.label for state in states if state.node), site.plan.domain)
    if site.plan.offline:
        return _make_offline_skip(site, subject)
    vantages = site.get_hosts(site.plan.hosts.vantages)
    # A probe that was sent has an empty reason.
    unsent_reasons = {probe.not_sent for state in states for probe in state.probes}
    protocol = "DHCPv6" if all(state.family == 6 for state in states) else "DHCP"
    if "" in unsent_reasons:
        if protocol == "DHCPv6" and 4 in site.plan.families:
            hint = "If the nodes get IPv6 addresses by SLAAC or static configuration, nothing is wrong."
        else:
            hint = "If the nodes have static addresses, set preflight_addressing=static."
        summary = (
            f"No {protocol} server answered. That is not conclusive: DHCP snooping may drop a request with another "
            f"client's MAC. {hint}"
        )
        return make_skip_finding(subject, summary, get_dhcp_server_remedy(site.plan))
    if NO_PRIVILEGE in unsent_reasons:
        vantage = next(host for host in vantages if any(probe.not_sent == NO_PRIVILEGE for probe in host.dhcp))
        return make_privilege_skip(vantage, "Sending DHCP requests")
    names = format_list(host.name for host in vantages)
    if all(host.get_error("dhcp") for host in vantages):
        summary = f"No {protocol} request was sent: the probe could not run on {names}."
        return make_skip_finding(subject, summary, "See dhcp.offer.")
    if unsent_reasons - {OFF_NETWORK}:
        return make_skip_finding(subject, f"{names} could not send {protocol} requests on its interface.", ADD_VANTAGE)
    summary = f"No {protocol} request was sent: {names} is not on the machine network."
    return make_skip_finding(subject, summary, ADD_VANTAGE)


def _make_offline_skip(site: Site, subject: str) -> Finding:
    files = format_list(path for hosted in site.dhcp.all_servers for path in hosted.server.daemon.config)
    summary = "Offline mode sends no DHCP request."
    if site.dhcp.all_servers and not site.dhcp.servers:
        networks = format_list(site.networks, "the nodes' network")
        return make_skip_finding(subject, f"{summary} No subnet for {networks} is in {files}.", ADD_FILES)
    if site.dhcp.servers and not any(state.lease_options for state in site.dhcp.node_states):
        return make_skip_finding(
            subject, f"{summary} {files} serves only the machines that it lists.", get_nodes_remedy(site.plan)
        )
    return make_skip_finding(subject, summary, "" if site.dhcp.servers else ADD_FILES)


def report_unknown_leases(site: Site, causes: Causes) -> Iterator[Finding]:
    """Yield a skip for the nodes whose lease options are known from neither an offer nor a configuration file."""
    for family in site.plan.families:
        states = [state for state in site.dhcp.node_states if not state.lease_options and state.family == family]
        if states:
            skip = explain_missing_offer(site, states)
            yield causes.make_dependency_skip(skip.subject, f"offer:{family}") or skip


def format_client_names(cases: LeaseCases) -> str:
    return format_list(state.label for state, _ in cases)


def get_daemon_name(options: LeaseOptions) -> str:
    return options.client_config.hosted.server.daemon.name.partition("-")[0] if options.client_config else ""


def build_lease_options_fix(
    site: Site, cases: LeaseCases, changes: dict[str, Any], on_request: bool = False
) -> Fix | None:
    """Return a fix that applies `changes` to this cluster's nodes, on each server that serves `cases`."""
    configs = [config for state, _ in cases for config in state.client_configs]
    if not configs or not site.known_networks or any(state.node and state.node.inferred for state, _ in cases):
        return None
    identifiers = [identifier for node in site.active_nodes for identifier in (node.mac, *node.addresses) if identifier]
    networks = remove_duplicates(config.subnet.network for config in configs)
    edits = [SetLeaseOptions(network, identifiers, changes) for network in networks]
    return Fix(remove_duplicates(config.hosted.host.name for config in configs), edits, on_request)


def format_reservation(daemon_name: str, state: NodeDhcpState) -> str:
    name = state.node.short_name if state.node else state.label
    mac = (state.node and state.node.mac) or "<MAC>"
    address = state.planned_addresses[0] if state.planned_addresses else "<address>"
    is_ipv6 = state.family == 6
    if daemon_name.startswith("kea"):
        field = f'"ip-addresses": [ "{address}" ]' if is_ipv6 else f'"ip-address": "{address}"'
        return f'{{ "hw-address": "{mac}", {field} }},'
    if daemon_name == "dnsmasq":
        return f"dhcp-host={mac},[{address}]" if is_ipv6 else f"dhcp-host={mac},{address}"
    if daemon_name == "dhcpd":
        keyword = "fixed-address6" if is_ipv6 else "fixed-address"
        return f"host {name} {{ hardware ethernet {mac}; {keyword} {address}; }}"
    return f"{name}: {mac} -> {address}"


def _build_reservation_edits(states: list[NodeDhcpState], is_template: bool) -> list[SetReservation]:
    return [
        SetReservation(state.node.fqdn, state.node.mac, state.planned_addresses[0], is_template)
        for state in states
        if state.node and state.node.mac and state.planned_addresses and not state.node.inferred
    ]


def build_reservation_fix(site: Site, states: list[NodeDhcpState]) -> Fix | None:
    """Return a fix that reserves the planned addresses of `states`.

    It also names one node with a correct reservation as a template, so that new entries are inserted next to it.
    """
    edits = _build_reservation_edits(states, is_template=False)
    if not edits:
        return None
    configs = [config for state in states for config in state.client_configs]
    networks = {config.subnet.network for config in configs}
    correct_states = [
        state
        for state in site.dhcp.node_states
        if state not in states
        and state.client_configs
        and all(
            config.subnet.network in networks and config.addresses == state.planned_addresses[:1]
            for config in state.client_configs
        )
    ]
    edits += _build_reservation_edits(correct_states[:1], is_template=True)
    return Fix(remove_duplicates(config.hosted.host.name for config in configs), edits)
