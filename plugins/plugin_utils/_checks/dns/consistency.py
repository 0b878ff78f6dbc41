"""Checks that DNS answers are consistent across address families and resolvers."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._addresses import filter_by_family, get_address_family, remove_duplicates
from ..._evidence.model import DnsQuestion
from ..._site.dns import RECORD_TYPES, ResolverView
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .common import (
    PLACEHOLDER,
    ExpectedRecord,
    build_address_records,
    build_record_fix,
    filter_usable_views,
    format_address_answers,
    format_answer,
    format_record_locations,
    format_record_remedy,
    report_unavailable_resolvers,
)
from .requirements import require_edns_comparison, require_records


@check(
    "dns.family",
    title="Names have records in the cluster's address families",
    reason="Fails if a name that resolves has no A or AAAA record for an address family that the cluster uses. Warns "
    "about a record for a family that the cluster does not use. Also warns if one record type returns NXDOMAIN while "
    "the other has an answer, because caches apply NXDOMAIN to all types of the name.",
    remedy="Add or remove the record.",
    requirements=(require_records,),
)
def check_family(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_unavailable_resolvers(site, causes, include_installer=True)
    plan = site.plan
    dns = site.dns
    subjects = []
    for name in dns.names:
        addresses = dns.get_planned_addresses(name.key)
        required_families = plan.families
        if plan.has_vips and addresses:
            required_families = remove_duplicates(map(get_address_family, addresses))
        subjects.append((name.record, name.samples[-1], required_families, addresses, dns.get_views(name)))
    if dns.nodes_need_records:
        for node in site.active_nodes:
            node_families = [family for family in plan.families if filter_by_family(family, node.addresses)]
            required_families = [] if node.inferred else node_families
            subjects.append((node.fqdn, node.fqdn, required_families, node.addresses, dns.node_views))

    faults: dict[tuple[str, int], list[tuple[str, list[str], ResolverView]]] = {}
    has_resolved_name = False
    for record_name, sample, required_families, addresses, views in subjects:
        for view in views:
            if not view.get_addresses(sample, plan.families):
                continue
            has_resolved_name = True
            for family in RECORD_TYPES:
                if fault := _classify_family_fault(site, view, sample, family, required_families):
                    case = (record_name, filter_by_family(family, addresses), view)
                    faults.setdefault((fault, family), []).append(case)
    for (fault, family), cases in faults.items():
        yield _make_family_finding(site, fault, family, cases)
    if has_resolved_name and not faults:
        record_types = " and ".join(RECORD_TYPES[family] for family in plan.families)
        yield make_pass_finding(plan.domain, f"Names have {record_types} records, and no others.")
    elif not has_resolved_name and dns.node_views:
        dependency_skip = causes.make_dependency_skip(plan.domain, "name:api")
        yield dependency_skip or make_skip_finding(plan.domain, "None of the cluster's names resolves.", "Run dns.api.")


def _classify_family_fault(site: Site, view: ResolverView, name: str, family: int, required_families: list[int]) -> str:
    """Return "unexpected", "missing" or "nxdomain" for the `family` record of `name`, or "" if it is correct."""
    answer = view.get_answer(name, RECORD_TYPES[family])
    if answer.values:
        return "" if family in site.plan.families else "unexpected"
    # The installer host needs only the primary family.
    if family in required_families and (view.for_nodes or family == site.plan.families[0]):
        return "missing"
    return "nxdomain" if answer.status == "NXDOMAIN" else ""


def _make_family_finding(
    site: Site, fault: str, family: int, cases: list[tuple[str, list[str], ResolverView]]
) -> Finding:
    record_type = RECORD_TYPES[family]
    names = format_list(name for name, _, _ in cases)
    views = remove_duplicates(view for _, _, view in cases)
    addresses_by_name = {name: addresses for name, addresses, _ in cases}
    resolvers = format_list(view.label for view in views)
    if fault == "missing":
        records = [
            ExpectedRecord(name, record_type, addresses or [PLACEHOLDER])
            for name, addresses in addresses_by_name.items()
        ]
        # A new record overrides the CNAME or wildcard that answered so far, so the fix must set both families.
        all_addresses = {name.record: site.dns.get_planned_addresses(name.key) for name in site.dns.names}
        all_addresses.update({node.fqdn: node.addresses for node in site.plan.all_nodes})
        fix_records = []
        for name, addresses in addresses_by_name.items():
            if addresses:
                fix_records += build_address_records(name, all_addresses.get(name, []))
        return Finding(
            FAIL,
            names,
            f"The cluster uses IPv{family}, but there is no {record_type} record for {names}.",
            expected=f"an {record_type} record for each name",
            observed=f"{resolvers}: none",
            remedy=format_record_remedy(site, records, views),
            fix=build_record_fix(site, fix_records, views),
        )
    if fault == "unexpected":
        absent_records = [ExpectedRecord(name, record_type, []) for name in addresses_by_name]
        return Finding(
            WARN,
            names,
            f"The cluster has no IPv{family}, but there is an {record_type} record for {names}, "
            "which clients may try first.",
            expected=f"no {record_type} record",
            observed=f"{resolvers}: an {record_type} record" + format_record_locations(site, cases[0][0], record_type),
            remedy=f"Remove the {record_type} record of {names}.",
            fix=build_record_fix(site, absent_records, views, on_request=True),
        )
    lines = [f"local=/{name.removeprefix('*.')}/" for name in addresses_by_name]
    return Finding(
        WARN,
        names,
        f"The resolver returns NXDOMAIN for the {record_type} query of {names}, although the name has an address. "
        "Caches may then discard that address too.",
        expected=f"an empty answer (NOERROR) for {record_type}",
        observed=f"{resolvers}: NXDOMAIN",
        remedy="\n".join(["Make the server authoritative for all record types of the name. On dnsmasq, add:", *lines]),
    )


@check(
    "dns.agreement",
    title="All resolvers and vantages agree",
    reason="A name that resolves differently depending on the resolver makes an install fail intermittently. Fails if "
    "resolvers disagree on a required name. Warns if only a fallback resolver differs, or if split DNS returns two "
    "addresses that both accept connections. Where OVN may intercept DNS, api and api-int are queried with and "
    "without EDNS: fails if the answers differ, and warns if only one of the queries is answered.",
    remedy="Make the resolvers serve or forward the same zone, or use only those that do.",
    requirements=(require_records, require_edns_comparison),
    live=True,
)
def check_agreement(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_unavailable_resolvers(site, causes, include_installer=True)
    dns = site.dns
    families = site.plan.families
    views = filter_usable_views(site, (view for view in dns.views if view.is_responsive))
    subjects = [(name.record, name.samples[0], name.for_installer) for name in dns.names]
    if site.plan.nodes and dns.nodes_need_records:
        subjects += [(node.fqdn, node.fqdn, False) for node in site.active_nodes]
    disagreements = {}
    is_fatal = False
    for record_name, sample, for_installer in subjects:
        includes_installer = for_installer and not dns.get_installer_override(sample)
        compared_views = [view for view in views if view.for_nodes or includes_installer]
        answers = {view: frozenset(view.get_addresses(sample, families)) for view in compared_views}
        if len(set(answers.values())) > 1:
            disagreements[record_name] = "; ".join(
                f"{view.label} returns {format_address_answers(view, sample, families)}" for view in compared_views
            )
            primary_answers = {view: addresses for view, addresses in answers.items() if not view.is_fallback}
            if len(set(primary_answers.values())) > 1 and not _is_split_dns(primary_answers):
                is_fatal = True
    edns_findings = [finding for view in dns.node_views for finding in _compare_edns_answers(site, view)]
    yield from edns_findings
    if disagreements:
        impact = ", so the result depends on which one a client queries" if is_fatal else ""
        yield Finding(
            FAIL if is_fatal else WARN,
            format_list(disagreements),
            f"Resolvers disagree on {format_list(disagreements)}{impact}.",
            expected="the same answer everywhere",
            observed="\n".join(f"{name}: {description}" for name, description in list(disagreements.items())[:8]),
            remedy=f"Make all resolvers serve or forward the same zone {site.plan.domain}, or stop using the one "
            "that is wrong.",
        )
    elif views and not edns_findings:
        yield make_pass_finding(site.plan.domain, f"No disagreement among {format_list(view.label for view in views)}.")


def _compare_edns_answers(site: Site, view: ResolverView) -> Iterator[Finding]:
    """Report API names whose answer depends on EDNS: OVN intercepts plain queries, and passes EDNS queries upstream."""
    plan = site.plan
    for label in ("api", "api-int"):
        name = f"{label}.{plan.domain}"
        questions = [DnsQuestion(name, RECORD_TYPES[family], edns=True) for family in plan.families]
        edns_answers = [view.answers[question] for question in questions if question in view.answers]
        plain_addresses = set(view.get_addresses(name, plan.families))
        edns_addresses = {address for answer in edns_answers for address in answer.values}
        if not edns_answers or plain_addresses == edns_addresses:
            continue
        # Inside the cloud, both the VIP and the floating IP reach the API.
        are_all_valid = plain_addresses | edns_addresses <= {*plan.api_addresses, *plan.api_int_addresses}
        yield Finding(
            WARN if are_all_valid or not (plain_addresses and edns_addresses) else FAIL,
            name,
            f"Clients on one node can get different answers for {name}, as when OVN intercepts queries without EDNS.",
            expected="the same answer with and without EDNS",
            observed=f"{view.label} returns {format_address_answers(view, name, plan.families)} without EDNS, and "
            f"{format_list(map(format_answer, edns_answers))} with it",
            remedy=f"Give {view.resolver} the same record that OVN has; see ovn.dns_records.",
        )


def _is_split_dns(answers: dict[ResolverView, frozenset[str]]) -> bool:
    """Return whether the nodes' resolvers agree, and every address accepts connections from the host that got it."""
    if len({addresses for view, addresses in answers.items() if view.for_nodes}) > 1:
        return False
    for view, addresses in answers.items():
        reachable_addresses = {connection.host for connection in view.host.tcp if connection.accepted}
        if not addresses or not addresses <= reachable_addresses:
            return False
    return True
