"""Checks for wildcard records that capture the lookups of external names."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._addresses import is_in_domain
from ....module_utils._models.dns import Record
from ..._site.dhcp import LeaseOptions
from ..._site.dns import ResolverView
from ..._site.inputs import ADD_FILES, get_dhcp_server_remedy, get_nodes_remedy
from ..._site.site import Site
from ..areas import DHCP_TEAM
from ..check import check
from ..dhcp.common import build_lease_options_fix, explain_missing_offer
from ..finding import FAIL, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .common import (
    ExpectedRecord,
    build_cluster_records,
    build_record_fix,
    filter_usable_views,
    format_address_answers,
    is_cluster_domain_unserved,
    report_unavailable_resolvers,
    report_uncovered_names,
)
from .requirements import require_records, require_search_domain_names

_ALL_FAMILIES = [4, 6]


def _find_covering_wildcards(site: Site, domain: str) -> list[tuple[str, Record]]:
    """Return the closest wildcard records that cover names under `domain`, each with its server's host name."""
    labels = domain.split(".")
    for start in range(len(labels) + 1):
        name = ".".join(["*", *labels[start:]])
        wildcards = [
            (hosted.host.name, record)
            for hosted in site.zones.servers
            for record in hosted.get_records(name, "A", "AAAA", "CNAME")
        ]
        if wildcards:
            return wildcards
    return []


def _has_unanswered_query(view: ResolverView, names: list[str]) -> bool:
    return not all(view.get_answer(name, "A").responded for name in names)


@check(
    "dns.wildcard",
    title="No wildcard record exists directly under the cluster's domain",
    reason="Pods look up every name under the cluster's domain first, so such a wildcard redirects their connections "
    "to vCenter, registries and other external services. Fails if a random name directly under the domain resolves.",
    remedy="Give api, api-int, *.apps and the nodes their own records, then remove the wildcard.",
    requirements=(require_records,),
)
def check_wildcard(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_unavailable_resolvers(site, causes, include_installer=False)
    domain = site.plan.domain
    name = site.dns.random_name
    subject = f"*.{domain}"
    views = filter_usable_views(site, site.dns.node_views)
    if wildcard_views := [view for view in views if view.get_addresses(name, _ALL_FAMILIES)]:
        yield _make_wildcard_finding(site, wildcard_views)
        return
    if not all(view.covers(name) for view in views):
        yield from report_uncovered_names(causes, [f"api.{domain}"])
        return
    for view in views:
        if is_cluster_domain_unserved(site, view) or _has_unanswered_query(view, [name]):
            dependency_skip = causes.make_dependency_skip(subject, f"unserved:{view.resolver}", f"zone:api.{domain}")
            answers = format_address_answers(view, name, [4])
            summary = f"{view.resolver} gave no conclusive answer for a random name: {answers}."
            remedy = f"Make the resolver answer for all of {domain}. On dnsmasq, add: local=/{domain}/"
            yield dependency_skip or make_skip_finding(subject, summary, remedy)
            return
    if views:
        yield make_pass_finding(subject, f"A random name under {domain} does not resolve.")


def _make_wildcard_finding(site: Site, views: list[ResolverView]) -> Finding:
    domain = site.plan.domain
    subject = f"*.{domain}"
    wildcards = _find_covering_wildcards(site, domain)
    locations = format_list((f"{record.name} at {host}:{record.location}" for host, record in wildcards), "")
    observed = "; ".join(
        f"{view.label}: {format_address_answers(view, site.dns.random_name, _ALL_FAMILIES)}" for view in views
    )
    if locations:
        observed += f" [{locations}]"
    # A wildcard of a parent domain is shared with other users, so it is never removed.
    is_cluster_wildcard = not wildcards or wildcards[0][1].name == subject
    required_records = build_cluster_records(site)
    fix = None
    if is_cluster_wildcard and required_records:
        absent_records = [ExpectedRecord(subject, record_type, []) for record_type in ("A", "AAAA", "CNAME")]
        fix = build_record_fix(site, required_records + absent_records, views, on_request=True)
    wildcard_label = locations or f"that covers {subject}"
    return Finding(
        FAIL,
        subject,
        f"Any name under {domain} resolves, so pods' connections to external services go to that address.",
        expected="NXDOMAIN",
        observed=observed,
        remedy=f"Give api, api-int, *.apps and the nodes their own records, then remove the wildcard {wildcard_label}.",
        fix=fix,
        cause_keys=["wildcard"],
        source=views[0].host.name,
    )


@check(
    "dns.search_domain",
    title="No search domain has a wildcard record",
    reason="Pods have ndots:5, so they try quay.io and service names under each of the node's search domains "
    "first. Fails if such a name resolves, as it does when DHCP announces the apps domain.",
    remedy="Stop announcing that domain to the nodes, or remove the wildcard.",
    requirements=(require_records, require_search_domain_names),
    responsible_team=DHCP_TEAM,
)
def check_search_domain(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_unavailable_resolvers(site, causes, include_installer=False)
    views = filter_usable_views(site, site.dns.node_views)
    domains = site.dns.search_domains
    findings = []
    for domain, source in domains.items():
        names = site.dns.build_search_probe_names(domain)
        matches = [(view, name) for view in views for name in names if view.get_addresses(name, _ALL_FAMILIES)]
        if not matches:
            continue
        # dns.wildcard reports a wildcard at or above the cluster's domain.
        dependency_skip = is_in_domain(site.plan.domain, domain) and causes.make_dependency_skip(domain, "wildcard")
        findings.append(dependency_skip or _make_search_domain_finding(site, domain, source, matches))
    yield from findings
    if findings or not views:
        return
    unanswered_domains = [
        domain
        for domain in domains
        if any(_has_unanswered_query(view, site.dns.build_search_probe_names(domain)) for view in views)
    ]
    if site.dhcp.applies and not any(node_state.lease_options for node_state in site.dhcp.node_states):
        remedy = explain_missing_offer(site, site.dhcp.node_states).remedy if site.plan.dhcp_probes_allowed else ""
        remedy = remedy or get_dhcp_server_remedy(site.plan)
        yield make_skip_finding(site.plan.domain, "The search domains that DHCP gives to nodes are not known.", remedy)
    elif not domains and not site.dhcp.applies and not site.plan.nodes:
        remedy = get_nodes_remedy(site.plan)
        yield make_skip_finding(site.plan.domain, "The nodes' search domains are not known.", remedy)
    elif unanswered_domains:
        yield make_skip_finding(
            format_list(unanswered_domains),
            "Queries for names under this search domain got no answer.",
            ADD_FILES if site.plan.offline else "Check the resolver's forwarders.",
        )
    else:
        yield make_pass_finding(site.plan.domain, f"No search domain ({format_list(domains)}) has a wildcard record.")


def _make_search_domain_finding(
    site: Site, domain: str, source: LeaseOptions | str, matches: list[tuple[ResolverView, str]]
) -> Finding:
    first_view, name = matches[0]
    fix = None
    if isinstance(source, LeaseOptions):
        location = source.get_location("search" if domain in source.settings.search else "domain")
        origin = f"DHCP ({source.server}, {location})" if location else f"DHCP ({source.server})"
        cases = [
            (node_state, options)
            for node_state in site.dhcp.node_states
            for options in node_state.lease_options
            if domain in (*options.settings.search, *options.settings.domain.split())
        ]
        fix = build_lease_options_fix(site, cases, _build_domain_removal(site, source, domain), on_request=True)
    else:
        origin = source
    resolvers = format_list(view.resolver for view, _ in matches)
    answers = format_address_answers(first_view, name, _ALL_FAMILIES)
    return Finding(
        FAIL,
        domain,
        f"Nodes will search {domain}, where a wildcard matches external names, so pods never reach the real hosts.",
        expected=f"NXDOMAIN for {name}",
        observed=f"{resolvers}: {name} is {answers}; the domain comes from {origin}",
        remedy=f"Remove {domain} from the search domains and domain name in {origin}, or remove the wildcard under it.",
        fix=fix,
        advice=f"Remove the wildcard under {domain}, or stop announcing that domain.",
    )


def _build_domain_removal(site: Site, options: LeaseOptions, domain: str) -> dict[str, object]:
    """Return the option changes that remove `domain`. An option that would become empty gets the cluster's domain."""
    changes: dict[str, object] = {}
    if domain in options.settings.search:
        changes["search"] = [search_domain for search_domain in options.settings.search if search_domain != domain] or [
            site.plan.domain
        ]
    if domain in options.settings.domain.split():
        changes["domain"] = site.plan.domain
    return changes
