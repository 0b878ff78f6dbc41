"""The check that each resolver answers the nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import (
    filter_by_family,
    get_address_family,
    normalize_address,
    remove_duplicates,
    split_endpoint,
)
from ....module_utils._firewall.verdict import build_incoming_packet, evaluate_packet
from ....module_utils._models.dns import AccessList, select_view
from ....module_utils._models.dns_access import find_blocking_acl, iter_blocking_acls
from ..._site.dns import ResolverView
from ..._site.site import Site
from ..._site.zones import HostedDnsServer
from ..access import OFFLINE, make_host_error_finding
from ..check import check
from ..finding import FAIL, SKIP, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..local_firewall import apply_local_firewall
from .common import (
    RESOLVERS_ARE_INFERRED,
    format_answer,
    is_outside_client_network,
    make_resolver_key,
    report_unavailable_resolvers,
)
from .requirements import require_records, require_resolver_health


@check(
    "dns.resolver",
    title="Every resolver answers, on UDP and on TCP",
    reason="A node that cannot resolve api-int never fetches its Ignition config. Fails if a resolver of the nodes, "
    "or every resolver of the installer host, does not answer. Also fails if BIND's listen-on, allow-query, blackhole "
    "or views block a node. Warns if a resolver answers on UDP only, or if a fallback resolver does not answer.",
    remedy="Start the server, open port 53 for UDP and TCP, or stop announcing that address.",
    requirements=(require_records, require_resolver_health),
)
def check_resolver(site: Site, causes: Causes) -> Iterator[Finding]:
    hosts = site.plan.hosts
    if site.plan.offline:
        findings = (_evaluate_acls(site, hosted, site.dns.resolver_addresses) for hosted in site.zones.servers)
        yield from list(filter(None, findings)) or [make_skip_finding(site.plan.domain, OFFLINE)]
        return
    for host in site.get_hosts(remove_duplicates([*hosts.vantages, hosts.installer])):
        if error_finding := make_host_error_finding(causes, "dns", host, "dns"):
            yield error_finding
    for address in remove_duplicates(view.resolver for view in site.dns.views):
        yield from _evaluate_resolver(site, causes, address)


def _evaluate_resolver(site: Site, causes: Causes, address: str) -> Iterator[Finding]:
    views = [view for view in site.dns.views if view.resolver == address]
    responsive_views = [view for view in views if view.is_responsive]
    failed_views = [view for view in views if not view.is_responsive and not is_outside_client_network(site, view)]
    udp_only_views = [view for view in responsive_views if view.for_nodes and not _has_tcp_response(view)]
    servers = site.zones.find_resolver_servers([view for view in views if view.for_nodes])
    acl_finding = next(filter(None, (_evaluate_acls(site, hosted, [address]) for hosted in servers)), None)
    if acl_finding and not (failed_views and acl_finding.uncertainty):
        yield replace(acl_finding, cause_keys=[make_resolver_key(views[0])] if failed_views else [])
    elif failed_views:
        cause_keys = [f"dns:stopped:{hosted.host.name}" for hosted in site.zones.find_resolver_servers(failed_views)]
        yield _make_unresponsive_finding(site, failed_views, causes.find_cause(*cause_keys))
    elif firewall_finding := _evaluate_firewall(site, views):
        yield firewall_finding
    elif udp_only_views:
        tcp_answers = [answer for view in udp_only_views for question, answer in view.answers.items() if question.tcp]
        yield Finding(
            WARN,
            address,
            f"The resolver {address} answers on UDP only, so answers that are too long for UDP are lost.",
            expected="an answer on TCP port 53",
            observed=format_list(map(format_answer, tcp_answers)),
            remedy=f"Open 53/tcp on {address} and in any firewall on the path to it.",
        )
    elif responsive_views:
        yield _make_responsive_finding(site, responsive_views)
    else:
        for finding in report_unavailable_resolvers(site, causes, include_installer=False):
            if finding.status == SKIP:
                yield finding


def _make_responsive_finding(site: Site, views: list[ResolverView]) -> Finding:
    address = views[0].resolver
    finding = make_pass_finding(address, f"{format_list(view.label for view in views)} answers.")
    # Prefer the probe whose path is most like a node's.
    view = min(
        views,
        key=lambda view: (
            not view.for_nodes,
            not site.is_on_machine_network(view.host),
            view.host.has_address(address),
        ),
    )
    finding.source = view.host.name
    if view.for_nodes:
        # Only the uncertainty is used: _evaluate_firewall reports a closed port.
        finding.uncertainty = apply_local_firewall(site, finding, view.host, [address], 53, "udp").uncertainty
    return finding


def _evaluate_firewall(site: Site, views: list[ResolverView]) -> Finding | None:
    """Return a finding if the resolver was queried only from its own host, and its firewall blocks the nodes."""
    node_views = [view for view in views if view.for_nodes and view.is_responsive]
    client_address = site.get_client_address(get_address_family(views[0].resolver))
    if not node_views or not client_address or not all(view.host.has_address(view.resolver) for view in node_views):
        return None
    host = node_views[0].host
    address = node_views[0].resolver
    if not host.firewall:
        return None
    verdict = evaluate_packet(host.firewall, build_incoming_packet(host.addresses, client_address, address, 53, "udp"))
    if verdict.open is not False:
        return None
    return Finding(
        FAIL,
        address,
        f"The resolver {address} answers its own host, but its firewall blocks the nodes.",
        expected=f"queries from {client_address} allowed",
        observed=verdict.cause,
        remedy=f"On {host.name}, open port 53 for UDP and TCP to {format_list(site.networks)}.",
    ).downgrade_if_inferred(site.dns.are_resolvers_inferred or not site.known_networks, RESOLVERS_ARE_INFERRED)


def _evaluate_acls(site: Site, hosted: HostedDnsServer, resolvers: list[str]) -> Finding | None:
    """Return a finding if the ACLs of `hosted` block a node's queries to `resolvers`.

    A probe cannot show this, because the ACLs may allow the vantage and deny a node.
    """
    server = hosted.server
    resolver_addresses = list(filter(None, map(normalize_address, resolvers)))
    family = get_address_family(resolver_addresses[0]) if resolver_addresses else site.plan.families[0]
    destinations = filter_by_family(family, resolver_addresses)
    nodes_by_address = {
        address: node for node in site.active_nodes for address in filter_by_family(family, node.addresses)
    }
    clients = list(filter(None, nodes_by_address or [site.get_client_address(family)]))
    if server.daemon.running is False or server.daemon.validation_error:
        return None
    if not clients or (resolvers and not resolver_addresses):
        return None

    # ACLs apply per zone, so the first required name of each zone is enough.
    names = list({id(hosted.find_zone(name)): name for name in reversed(site.zones.required_names)}.values())
    denials = [
        (acl, client)
        for name in names
        for client in clients
        if (acl := find_blocking_acl(server, client, destinations, name))
    ]
    if not denials:
        return _make_split_view_skip(hosted, clients)

    # Prefer an ACL that was evaluated completely.
    main_acl, first_client = min(denials, key=lambda denial: bool(denial[0].uncertainty))
    blocked_clients = remove_duplicates(client for acl, client in denials if acl.location == main_acl.location)
    if len(blocked_clients) == len(clients):
        node_names = "the nodes"
    else:
        node_names = format_list(nodes_by_address[client].short_name for client in blocked_clients)
    acls_by_location = {main_acl.location: main_acl}
    for name in names:
        for acl in iter_blocking_acls(server, first_client, destinations, name):
            if acl is main_acl or not acl.uncertainty:
                acls_by_location[acl.location] = acl
    destination_text = format_list(destinations, "the server's address")
    source_text = format_list(site.networks or blocked_clients)
    changes = [_describe_acl_change(acl, source_text, destination_text) for acl in acls_by_location.values()]
    finding = Finding(
        FAIL,
        format_list(destinations, hosted.host.name),
        f"{main_acl.directive} blocks queries from {node_names} to {hosted.label}.",
        expected=f"queries from {format_list(blocked_clients)} allowed",
        observed="; ".join(f"{acl.directive} at {acl.location}" for acl in acls_by_location.values()),
        remedy=f"On {hosted.host.name}, {'; '.join(changes)}, and reload named.",
    )
    if main_acl.uncertainty:
        finding = finding.downgrade_if_uncertain(main_acl.uncertainty)
    elif _has_answered_blocked_host(site, hosted, family, destinations):
        finding = finding.downgrade_if_uncertain("named answers a blocked host, so it runs another configuration")
    is_inferred = site.dns.are_resolvers_inferred or not (nodes_by_address or site.known_networks)
    return finding.downgrade_if_inferred(is_inferred, RESOLVERS_ARE_INFERRED)


def _make_split_view_skip(hosted: HostedDnsServer, clients: list[str]) -> Finding | None:
    """Return a skip if BIND selects another view for some of `clients` than for the first."""
    views = hosted.server.views
    other_clients = [client for client in clients if select_view(views, client) != select_view(views, clients[0])]
    if not other_clients:
        return None
    summary = (
        f"The nodes get different views from {hosted.label}; the view of {format_list(other_clients)} was not checked."
    )
    return make_skip_finding(hosted.host.name, summary, "Give all nodes one view.")


def _has_answered_blocked_host(site: Site, hosted: HostedDnsServer, family: int, destinations: list[str]) -> bool:
    """Return whether the server answered a host that its configuration files block."""
    api_name = f"api.{site.plan.domain}"
    for view in site.dns.views:
        if view.resolver not in destinations or not view.is_responsive:
            continue
        sources = filter_by_family(family, (host_address.address for host_address in view.host.addresses))
        if sources and all(find_blocking_acl(hosted.server, source, destinations, api_name) for source in sources):
            return True
    return False


def _describe_acl_change(acl: AccessList, sources: str, destinations: str) -> str:
    addresses = destinations if acl.matches_destination else sources
    if acl.directive == "match-clients":
        return f"make the view with the cluster's zone the first that matches {addresses} (see {acl.location})"
    if acl.directive == "blackhole":
        return f"remove {addresses} from blackhole at {acl.location}"
    port = ", on port 53" if acl.directive.startswith("listen-on") else ""
    return f"allow {addresses} in {acl.directive} at {acl.location}{port}"


def _has_tcp_response(view: ResolverView) -> bool:
    return any(answer.responded for question, answer in view.answers.items() if question.tcp)


def _classify_unresponsive_resolver(site: Site, views: list[ResolverView]) -> tuple[str, str]:
    """Return the status and the impact sentence for a resolver that did not answer in `views`."""
    if any(view.for_nodes for view in views):
        return FAIL, f"Nodes use it ({site.dns.resolvers_source}), so their lookups fail or time out."
    if site.dns.get_installer_override(f"api.{site.plan.domain}"):
        return WARN, "The installer host finds the API in its /etc/hosts."
    if any(view.for_installer for view in views):
        return FAIL, "The installer host has no working resolver."
    return WARN, f"{views[0].host.name} has another resolver that works."


def _make_unresponsive_finding(site: Site, views: list[ResolverView], cause: Finding | None) -> Finding:
    address = views[0].resolver
    status, impact = _classify_unresponsive_resolver(site, views)
    observations = []
    for view in views:
        udp_answers = [answer for question, answer in view.answers.items() if not question.tcp]
        observations.append(f"from {view.host.name}: {format_list(map(format_answer, udp_answers))}")
    if acl := views[0].blocking_acl:
        sources = format_list(host_address.address for host_address in views[0].host.addresses)
        observations.append(f"{acl.directive} at {acl.location}")
        remedy = f"On {address}, {_describe_acl_change(acl, sources, address)}, and reload named."
    else:
        host, port = split_endpoint(address, 53)
        port_option = f" -p {port}" if port != 53 else ""
        remedy = (
            f"Check that a server listens on {address} and that 53/udp is open, or stop using that address. To test:\n"
            f"dig @{host}{port_option} api.{site.plan.domain}"
        )
    servers = site.zones.find_resolver_servers(views)
    if stopped_servers := [hosted.label for hosted in servers if hosted.server.daemon.running is False]:
        observations += [f"{label} is not running" for label in stopped_servers]
        remedy = f"Start {format_list(stopped_servers)}."
    return Finding(
        SKIP if cause else status,
        address,
        f"Depends on {cause.id} ({cause.subject})." if cause else f"The resolver {address} does not answer. {impact}",
        expected="an answer on UDP port 53",
        observed="; ".join(observations),
        remedy=remedy,
        cause_keys=[make_resolver_key(views[0])],
        source=views[0].host.name,
    )
