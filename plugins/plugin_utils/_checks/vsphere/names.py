"""The check of vCenter's name resolution on the nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict

from ....module_utils._addresses import normalize_address, remove_duplicates
from ..._desired.dns import AddForwarder, SetRecord
from ..._desired.fix import Fix
from ..._plan.vsphere import VcenterServer
from ..._site.dns import ResolverView
from ..._site.site import Site
from ..areas import DNS_TEAM
from ..check import check
from ..dns.common import (
    RESOLVERS_ARE_INFERRED,
    are_resolvers_inferred_outside,
    build_address_records,
    format_address_answers,
    get_client_addresses,
    report_unavailable_resolvers,
)
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..outbound import make_resolution_finding
from .common import DNS, NO_MACHINES, find_first_access_failure, get_vcenter_key
from .needs import has_vcenter, require_forwarders, require_vcenter_addresses, require_vcenter_handshakes

_SET_RESOLVERS = "Set preflight_resolvers, or enable the DHCP probe."


@check(
    DNS,
    title="The nodes' resolvers resolve vCenter",
    reason="The installer resolves vCenter only on its own host, but the cluster uses the nodes' resolvers. Fails if "
    "one of those resolvers or the installer host cannot resolve the name, or if a search domain gives pods a "
    "different address. Warns if the nodes and the installer host get different addresses. Needs no credentials.",
    remedy="Forward the name from the nodes' resolver to a server that resolves it.",
    requirements=(require_vcenter_handshakes, require_vcenter_addresses, require_forwarders),
    applies=has_vcenter,
    live=True,
    responsible_team=DNS_TEAM,
)
def check_dns(site: Site, causes: Causes) -> Iterator[Finding]:
    for server in site.vsphere.servers:
        if normalize_address(server.host):
            yield make_pass_finding(server.host, "vCenter is specified by IP address.")
            continue
        check_id, installer_finding = find_first_access_failure(site, causes, server) or ("", None)
        node_finding = _evaluate_node_resolution(site, causes, server)
        if installer_finding and check_id == DNS:
            if node_finding.status == FAIL:
                node_finding.cause_keys.append(get_vcenter_key(server))
            else:
                yield installer_finding
        yield node_finding
        if site.dns.node_views:
            yield from report_unavailable_resolvers(site, causes, include_installer=False)


def _evaluate_node_resolution(site: Site, causes: Causes, server: VcenterServer) -> Finding:
    name = server.host
    if not site.dns.node_views:
        finding = make_resolution_finding(site, causes, name, NO_MACHINES)
        return finding or make_skip_finding(name, "No node resolver was queried.")
    if failing_views := site.forwarding.find_unresolving_views(name):
        finding = _make_unresolved_finding(site, name, failing_views)
    else:
        finding = _find_search_domain_conflict(site, name)
    if finding:
        is_inferred = are_resolvers_inferred_outside(site, site.dns.node_views)
        finding = finding.downgrade_if_inferred(is_inferred, RESOLVERS_ARE_INFERRED)
        is_proxied = site.node_network.is_proxied(name, server.port)
        return finding.downgrade_if_inferred(is_proxied, "The proxy may still resolve it.")
    if site.dns.are_resolvers_inferred:
        summary = f"{name} resolves on the vantage, but the nodes' resolvers are unknown."
        return make_skip_finding(name, summary, _SET_RESOLVERS)
    return _compare_with_installer(site, name)


def _compare_with_installer(site: Site, name: str) -> Finding:
    network = site.node_network
    views = site.dns.node_views
    installer_addresses = site.dns.get_installer_addresses(site.forwarding.choose_search_name(name))
    differing_views = [
        view
        for view in views
        if installer_addresses and set(installer_addresses).isdisjoint(network.resolve_in_view(view, name))
    ]
    if differing_views:
        return Finding(
            WARN,
            name,
            f"The nodes and the installer host resolve {name} to different addresses. Unless vCenter has both, "
            f"{NO_MACHINES}.",
            expected=f"{format_list(installer_addresses)}, as on the installer host",
            observed="; ".join(
                f"{view.label}: {format_list(network.resolve_in_view(view, name))}" for view in differing_views
            ),
            remedy="Remove the stale record.",
        )
    unanswered_names = [
        search_name
        for search_name in site.vsphere.expand_search_names(name)
        if not all(view.get_answer(search_name, "A").responded for view in views)
    ]
    if unanswered_names:
        summary = f"Pods query {format_list(unanswered_names)} first, and that query got no response."
        return make_skip_finding(name, summary, "Check the search domains.")
    return make_pass_finding(name, f"The nodes resolve {name} to {format_list(network.resolve_addresses(name))}.")


def _make_unresolved_finding(site: Site, name: str, failing_views: list[ResolverView]) -> Finding:
    full_name = site.forwarding.choose_search_name(name)
    addresses = site.dns.get_installer_addresses(full_name)
    families = site.plan.families
    observed = [f"{view.label}: {format_address_answers(view, name, families)}" for view in failing_views]
    for view in site.dns.views:
        if view.for_installer and view not in failing_views:
            observed.append(f"{view.label}: {format_address_answers(view, full_name, families)}")
    if site.dns.get_installer_override(name):
        observed.append(f"/etc/hosts of the installer host: {format_list(addresses)}")
    if full_name in site.node_network.expand_search_names(name):
        remedy, fix = _plan_repair(site, full_name, failing_views, addresses)
    else:
        remedy = f"Use the full name {full_name} in install-config."
        fix = None
    resolvers = format_list(view.resolver for view in failing_views)
    contrast = ", although the installer host can" if addresses else ""
    return Finding(
        FAIL,
        name,
        f"The nodes' resolver {resolvers} cannot resolve {name}{contrast}, so {NO_MACHINES}.",
        expected=format_list(addresses, "vCenter's address"),
        observed="; ".join(observed),
        remedy=remedy,
        fix=fix,
        cause_keys=[f"name:{name}"],
    )


def _plan_repair(
    site: Site, name: str, failing_views: list[ResolverView], addresses: list[str]
) -> tuple[str, Fix | None]:
    """Return the remedy and the fix that make `failing_views` resolve `name`, preferably by forwarding."""
    servers = site.zones.find_resolver_servers(failing_views)
    clients = get_client_addresses(site, failing_views)
    plans = [
        (server, site.forwarding.plan_forwarding(server, name)) for server in servers if not server.is_primary_for(name)
    ]
    if selected := next((plan for _, plan in plans if plan), None):
        forwarders = [
            AddForwarder(zone, selected.peers, test_name, clients, site.known_networks)
            for zone, test_name in selected.zones.items()
        ]
        hosts = remove_duplicates(server.host.name for server, plan in plans if plan == selected)
        remedy = _format_forwarder_remedy(next(iter(selected.zones)), selected.peers[0], failing_views)
        return remedy, Fix(hosts, forwarders)
    working_resolvers = [view.resolver for view in site.dns.views if view.get_addresses(name, site.plan.families)]
    if working_resolvers and not servers:
        return _format_forwarder_remedy(name, working_resolvers[0], failing_views), None
    resolver = failing_views[0].resolver
    if records := build_address_records(name, addresses):
        # A static record becomes stale when vCenter's address changes, so it is added only on request.
        edits = [SetRecord(**asdict(record), zone=name, clients=clients) for record in records]
        fix = Fix(remove_duplicates(server.host.name for server in servers), edits, on_request=True)
        lines = [f"{name}. IN {record.type} {value}" for record in records for value in record.values]
        return "\n".join([f"Forwarding is not possible here. On {resolver}, add:", *lines]), fix
    return f"Check the name. If it is correct, add a record for it on {resolver}, or forward its zone.", None


def _format_forwarder_remedy(zone: str, peer: str, failing_views: list[ResolverView]) -> str:
    resolvers = format_list(view.resolver for view in failing_views)
    return (
        f"On {resolvers}, forward {zone} to {peer}. The first line is for BIND, the second for dnsmasq:\n"
        f'zone "{zone}" {{ type forward; forward only; forwarders {{ {peer}; }}; }};\nserver=/{zone}/{peer}'
    )


def _find_search_domain_conflict(site: Site, name: str) -> Finding | None:
    for view in site.dns.node_views:
        for search_name in site.vsphere.expand_search_names(name):
            expected = site.node_network.resolve_in_view(view, name)
            actual = view.get_addresses(search_name, site.plan.families)
            if set(actual) - set(expected):
                domain = search_name.removeprefix(f"{name}.")
                return Finding(
                    FAIL,
                    name,
                    f"Pods query {search_name} first, which resolves to {format_list(actual)} instead of vCenter, "
                    f"so {NO_MACHINES}.",
                    expected=format_list(expected),
                    observed=f"{view.resolver}: {search_name} is {format_list(actual)}",
                    remedy=f"Remove the wildcard under {domain}, or remove that domain from the nodes' search list.",
                )
    return None
