"""Checks of the lease time and the options that DHCP gives to the nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import (
    filter_by_family,
    is_in_network,
    normalize_address,
    parse_address,
    remove_duplicates,
)
from ..._site.dhcp import LeaseOptions, NodeDhcpState
from ..._site.site import Site
from ..._site.work_order import LEASE_SECONDS
from ..access import NETWORK_IS_INFERRED, NODES_ARE_INFERRED
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .common import (
    LeaseCases,
    build_lease_options_fix,
    format_client_names,
    get_daemon_name,
    report_unknown_leases,
    require_files_and_offers,
    uses_dhcp,
)

# The option's name in ISC dhcpd, Kea and dnsmasq, by setting and address family.
_OPTION_NAMES = {
    ("routers", 4): ("routers", "routers", "option:router"),
    ("resolvers", 4): ("domain-name-servers", "domain-name-servers", "option:dns-server"),
    ("resolvers", 6): ("dhcp6.name-servers", "dns-servers", "option6:dns-server"),
}
_INFINITE_LEASE_SECONDS = 2**32


def _select_lease_options(state: NodeDhcpState, causes: Causes) -> list[LeaseOptions]:
    """Return the options to evaluate, omitting those of a conflicting server that dhcp.servers has reported."""
    has_conflict = causes.find_cause(f"conflicting_offers:{state.family}")
    return state.lease_options[:1] if has_conflict else state.lease_options


def _append_location(text: str, location: object) -> str:
    return f"{text} ({location})" if location else text


@check(
    "dhcp.lease_time",
    title="Leases outlast the wait for Ignition",
    reason="A node does not renew its lease while it waits for its Ignition config, and loses its network when the "
    "lease expires. Warns if the effective lease time is under preflight_min_lease_seconds (3600).",
    remedy="Set the lease time of this cluster's nodes to 86400 s.",
    requirements=(require_files_and_offers,),
    applies=uses_dhcp,
)
def check_lease_time(site: Site, causes: Causes) -> Iterator[Finding]:
    states = site.dhcp.node_states
    if not all(state.lease_options or _get_subnet_options(state) for state in states):
        yield from report_unknown_leases(site, causes)
    groups: dict[tuple[str, int, str], LeaseCases] = {}
    for state in states:
        for options in _select_lease_options(state, causes) or _get_subnet_options(state):
            seconds = options.settings.lease_seconds or _INFINITE_LEASE_SECONDS
            uncertainty = str(options.get_uncertainty("lease_seconds") or "")
            groups.setdefault((options.server, seconds, uncertainty), []).append((state, options))
    for (_, seconds, uncertainty), cases in groups.items():
        yield _evaluate_lease_time(site, seconds, cases).downgrade_if_uncertain(uncertainty)


def _get_subnet_options(state: NodeDhcpState) -> list[LeaseOptions]:
    """Return the subnet's options for an unknown client: a reservation-only subnet still defines a lease time."""
    if state.node:
        return []
    return [LeaseOptions(config.settings, config.subnet.network, None, config) for config in state.client_configs]


def _evaluate_lease_time(site: Site, seconds: int, cases: LeaseCases) -> Finding:
    first_state, first_options = cases[0]
    server = first_options.server
    names = format_client_names(cases)
    min_seconds = site.plan.min_lease_seconds
    if seconds >= min_seconds:
        return make_pass_finding(server, f"{server} leases to {names} for {seconds} s.")
    desired_seconds = max(LEASE_SECONDS, min_seconds)
    locations = format_list(filter(None, (options.get_location("lease_seconds") for _, options in cases)), "")
    source = "as offered" if first_options.offer else "as configured"
    return Finding(
        WARN,
        f"{server}: {names}",
        f"Leases last {seconds} s, so a node that waits longer for its Ignition config loses its network.",
        expected=f"at least {min_seconds} s",
        observed=_append_location(f"{seconds} s, {source}", locations),
        remedy=_format_lease_remedy(first_options, first_state.family, desired_seconds),
        fix=build_lease_options_fix(site, cases, {"lease_seconds": desired_seconds}),
    )


def _format_lease_remedy(options: LeaseOptions, family: int, seconds: int) -> str:
    dhcpd_lines = f"default-lease-time {seconds};"
    if family == 4:
        dhcpd_lines += f"\nmax-lease-time {seconds};"
    lines_by_daemon = {
        "dhcpd": dhcpd_lines,
        "kea": f'"valid-lifetime": {seconds},',
        "dnsmasq": f"{seconds}, as the last field of dhcp-range or dhcp-host",
    }
    lines = lines_by_daemon.get(get_daemon_name(options))
    if not lines or not options.client_config:
        return f"On {options.server}, set the lease time of these nodes to {seconds} s."
    location = options.client_config.subnet.location
    return f"For {options.server}, set in the nodes' entries or their subnet ({location}), and restart it:\n{lines}"


@check(
    "dhcp.options",
    title="Offers contain a router and a usable resolver",
    reason="Fails if the offer has no resolver, no router (IPv4 only), a router outside the subnet, or a loopback "
    "resolver. Also fails if DHCP gives a node the hostname localhost, or gives several nodes the same hostname.",
    remedy="Set the options for the nodes' subnet.",
    requirements=(require_files_and_offers,),
    applies=uses_dhcp,
)
def check_options(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_unknown_leases(site, causes)
    yield from _find_invalid_host_names(site)
    # A resolver from either address family is enough.
    labels_with_resolver = {
        state.label
        for state in site.dhcp.node_states
        if any(options.settings.resolvers for options in state.lease_options)
    }
    groups: dict[tuple[str, str, str, str], LeaseCases] = {}
    for state in site.dhcp.node_states:
        for options in _select_lease_options(state, causes):
            faults = {}
            # IPv6 routers are announced by router advertisements, not by DHCPv6.
            if state.family == 4:
                faults["routers"] = _describe_router_fault(options)
            faults["resolvers"] = _describe_resolver_fault(options, state.label in labels_with_resolver)
            for setting, fault in faults.items():
                uncertainty = str(options.get_uncertainty(setting) or "")
                groups.setdefault((options.server, setting, fault, uncertainty), []).append((state, options))
    for (_, setting, fault, uncertainty), cases in groups.items():
        finding = _evaluate_option(site, setting, fault, uncertainty, cases)
        yield replace(finding.downgrade_if_uncertain(uncertainty), dhcp_option=setting)


def _evaluate_option(site: Site, setting: str, fault: str, uncertainty: str, cases: LeaseCases) -> Finding:
    """Return the finding for `setting`, "routers" or "resolvers". `fault` is empty if its value is usable."""
    first_state, options = cases[0]
    server = options.server
    names = format_client_names(cases)
    is_router = setting == "routers"
    addresses = options.settings.routers if is_router else options.settings.resolvers
    if not fault:
        return make_pass_finding(server, f"{server} gives {names} the {setting} {format_list(addresses)}.")
    # By default, dnsmasq announces its own address, which its files do not contain.
    if not addresses and get_daemon_name(options) == "dnsmasq" and setting in options.settings.uncertainties:
        summary = f"The {setting} cannot be determined from the files: {uncertainty}."
        return make_skip_finding(server, summary, "Check that line by hand.")
    desired_addresses = [
        address
        for address in filter_by_family(first_state.family, site.plan.gateways if is_router else site.plan.resolvers)
        if normalize_address(address) and not parse_address(address).is_loopback
    ]
    finding = Finding(
        FAIL,
        f"{server}: {names}",
        f"DHCP gives {names} {fault}.",
        expected=f"a router in {options.network}" if is_router else "a resolver that nodes can reach",
        observed=_append_location(f"{setting}: {format_list(addresses)}", options.get_location(setting)),
        remedy=_format_option_remedy(options, first_state.family, setting, desired_addresses),
        fix=build_lease_options_fix(site, cases, {setting: desired_addresses}) if desired_addresses else None,
    ).downgrade_if_inferred(not site.known_networks and not site.plan.nodes, NETWORK_IS_INFERRED)
    # A fault in only some inferred nodes' entries may concern hosts outside this cluster.
    is_subset = len(cases) < len(site.dhcp.node_states) / len(site.plan.families)
    is_inferred = is_subset and all(state.node and state.node.inferred for state, _ in cases)
    return finding.downgrade_if_inferred(is_inferred, NODES_ARE_INFERRED)


def _find_invalid_host_names(site: Site) -> Iterator[Finding]:
    for name, states in site.dhcp.host_names.items():
        labels = remove_duplicates(state.label for state in states)
        options = states[0].lease_options[0]
        if len(labels) > 1 or name.startswith("localhost"):
            yield Finding(
                FAIL,
                f"{options.server}: {format_list(labels)}",
                f"DHCP gives {format_list(labels)} the hostname '{name}', but each node needs a unique hostname.",
                expected="a unique hostname other than localhost",
                observed=_append_location(f"hostname: {name}", options.get_location("hostname")),
                remedy=f"On {options.server}, give each node its own hostname, or none.",
            ).downgrade_if_inferred(not site.plan.nodes, NODES_ARE_INFERRED)


def _describe_router_fault(options: LeaseOptions) -> str:
    routers = options.settings.routers
    if not routers:
        return "no router, and OpenShift's network does not start without a default route"
    if options.network and not options.network.endswith("/32") and not is_in_network(routers[0], options.network):
        return "a router outside the subnet, so there will be no default route"
    return ""


def _describe_resolver_fault(options: LeaseOptions, has_resolver: bool) -> str:
    if any(address.is_loopback or address.is_unspecified for address in map(parse_address, options.settings.resolvers)):
        return "a loopback resolver, which on a node is the node itself"
    return "" if has_resolver else "no resolver, so no name can be looked up"


def _format_option_remedy(options: LeaseOptions, family: int, setting: str, addresses: list[str]) -> str:
    value = ", ".join(addresses) or "<address>"
    dnsmasq_value = ",".join(f"[{address}]" if family == 6 else address for address in addresses) or value
    dhcpd_name, kea_name, dnsmasq_name = _OPTION_NAMES[setting, family]
    lines_by_daemon = {
        "dhcpd": f"option {dhcpd_name} {value};",
        "kea": f'"option-data": [ {{ "name": "{kea_name}", "data": "{value}" }} ]',
        "dnsmasq": f"dhcp-option={dnsmasq_name},{dnsmasq_value}",
    }
    line = lines_by_daemon.get(get_daemon_name(options))
    if not line or not options.client_config:
        return f"On {options.server}, set the option {kea_name} of {options.network} to {value}."
    location = options.get_location(setting) or options.client_config.subnet.location
    return f"For {options.server}, set at {location}, and restart it:\n{line}"
