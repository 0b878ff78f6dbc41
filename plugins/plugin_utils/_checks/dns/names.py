"""Checks of the cluster's DNS names: api, api-int and *.apps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import filter_by_family, get_address_family, remove_duplicates
from ..._site.dns import RECORD_TYPES, ClusterName, ResolverView
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding
from .common import (
    PLACEHOLDER,
    RESOLVERS_ARE_INFERRED,
    ExpectedRecord,
    are_resolvers_inferred_outside,
    build_address_records,
    build_cluster_records,
    build_forwarding_fix,
    build_record_fix,
    filter_usable_views,
    format_address_answers,
    format_record_locations,
    format_record_remedy,
    is_cluster_domain_unserved,
    is_unusable_address,
    report_unavailable_resolvers,
    report_uncovered_names,
)
from .requirements import require_records

_IMPACT_BY_NAME = {
    "api": "so the installer cannot reach the API",
    "api-int": "so no node can fetch its Ignition config or join the cluster",
    "apps": "so the console and authentication never come up",
}
_VARIABLE_BY_NAME = {
    "api": "preflight_api_address",
    "api-int": "preflight_api_int_address",
    "apps": "preflight_ingress_address",
}


@check(
    "dns.api",
    title="api resolves to the API address",
    reason="The installer waits for the API under this name. Fails if the name does not resolve, or if its addresses, "
    "after following CNAMEs, are not the planned ones. Queries the resolvers of the nodes and of the installer host.",
    remedy="Set the record.",
    requirements=(require_records,),
)
def check_api(site: Site, causes: Causes) -> Iterator[Finding]:
    return _evaluate_name(site, causes, "api")


@check(
    "dns.api_int",
    title="api-int resolves to the internal API address",
    reason="Nodes fetch their Ignition config and reach the API under this name. Queries only the nodes' resolvers. "
    "Does not apply if the nodes serve the name themselves.",
    remedy="Set the record.",
    requirements=(require_records,),
    applies=lambda site: site.plan.needs_api_int,
)
def check_api_int(site: Site, causes: Causes) -> Iterator[Finding]:
    return _evaluate_name(site, causes, "api-int")


@check(
    "dns.apps",
    title="*.apps is a wildcard for the ingress address",
    reason="The console and authentication operators check their own routes. Fails if the wildcard record is missing, "
    "if only individual names resolve, or if an answer is not the planned address.",
    remedy="Set the wildcard record.",
    requirements=(require_records,),
)
def check_apps(site: Site, causes: Causes) -> Iterator[Finding]:
    return _evaluate_name(site, causes, "apps")


def _evaluate_name(site: Site, causes: Causes, key: str) -> Iterator[Finding]:
    name = next(name for name in site.dns.names if name.key == key)
    yield from report_unavailable_resolvers(site, causes, name.for_installer)
    yield from _check_hosts_file(site, name)
    faults: dict[tuple[str, str], list[ResolverView]] = {}
    correct_views = []
    for view in filter_usable_views(site, site.dns.get_views(name)):
        if not view.for_nodes and key == "api" and site.dns.get_installer_override(name.record):
            continue
        if not all(map(view.covers, name.samples)):
            yield from report_uncovered_names(causes, [name.record])
            continue
        fault = _classify_fault(site, name, view)
        dependency_skip = (
            fault
            and is_cluster_domain_unserved(site, view)
            and causes.make_dependency_skip(name.record, f"zone:{name.record}", f"unserved:{view.resolver}")
        )
        if dependency_skip:
            yield dependency_skip
        elif fault:
            faults.setdefault(fault, []).append(view)
        else:
            correct_views.append(view)
    for (fault_kind, sample), views in faults.items():
        yield _make_name_finding(site, name, fault_kind, sample, views)
    if correct_views and not faults:
        addresses = format_list(
            address for view in correct_views for address in view.get_addresses(name.samples[0], site.plan.families)
        )
        if not site.dns.get_planned_addresses(key) and not site.dns.single_node:
            addresses += f" (inferred: {_VARIABLE_BY_NAME[key]} is not set)"
        resolvers = format_list(view.label for view in correct_views)
        yield make_pass_finding(name.record, f"{name.record} resolves to {addresses} at {resolvers}.")


def _classify_fault(site: Site, name: ClusterName, view: ResolverView) -> tuple[str, str] | None:
    """Return the kind of fault that `view` has for `name` and the sample name that shows it, or None."""
    answers = {sample: view.get_addresses(sample, site.plan.families) for sample in name.samples}
    if not any(answers.values()) and is_cluster_domain_unserved(site, view):
        return "unserved", name.samples[0]
    for sample, addresses in answers.items():
        status = view.get_answer(sample, RECORD_TYPES[site.plan.families[0]]).status
        if not addresses and status not in ("NOERROR", "NXDOMAIN", "REFUSED"):
            return "failing", sample
    if not any(answers.values()):
        return "missing", name.samples[0]
    planned_addresses = site.dns.get_planned_addresses(name.key)
    node_addresses = {address for node in site.plan.nodes for address in node.addresses}
    for sample, addresses in reversed(answers.items()):
        if not addresses:
            return "no_wildcard" if sample == name.samples[-1] else "missing", sample
        is_at_balancer = any(host.has_address(address) for host in site.lb.hosts for address in addresses)
        if planned_addresses:
            if not _matches_planned_addresses(addresses, planned_addresses):
                return "wrong", sample
        elif any(map(is_unusable_address, addresses)) and view.for_nodes:
            return "wrong", sample
        elif site.dns.single_node and not set(addresses) <= node_addresses and not is_at_balancer:
            return "not_the_node", sample
        # config.vips reports a VIP that is a node's address.
        is_planned_vip = planned_addresses and site.plan.has_vips
        if not site.plan.single_node and set(addresses) <= node_addresses and not is_planned_vip:
            return "a_node", sample
    return None


def _matches_planned_addresses(addresses: list[str], planned_addresses: list[str]) -> bool:
    """Compare the address families that both lists have. dns.family reports a family without any record."""
    families = set(map(get_address_family, addresses)) & set(map(get_address_family, planned_addresses))
    return bool(families) and all(
        set(filter_by_family(family, addresses)) == set(filter_by_family(family, planned_addresses))
        for family in families
    )


def _make_name_finding(
    site: Site, name: ClusterName, fault_kind: str, sample: str, views: list[ResolverView]
) -> Finding:
    plan = site.plan
    dns = site.dns
    expected_addresses = dns.get_planned_addresses(name.key) or (dns.single_node.addresses if dns.single_node else [])
    if fault_kind == "a_node":
        expected_addresses = []
    has_any_answer = any(views[0].get_addresses(other_sample, plan.families) for other_sample in name.samples)
    subject = name.record if plan.random_label in sample or not has_any_answer else sample
    resolvers = format_list(view.resolver for view in views)
    impact = _IMPACT_BY_NAME[name.key]
    summaries = {
        "unserved": f"The resolver {resolvers} has no answers for {plan.domain}, {impact}.",
        "failing": f"The resolver {resolvers} fails to look up {subject}, {impact}.",
        "missing": f"{subject} does not resolve at {resolvers}, {impact}.",
        "no_wildcard": f"{subject} is not a wildcard at {resolvers}: only individual names resolve, so other routes "
        "fail.",
        "wrong": f"{subject} resolves to the wrong address at {resolvers}, {impact}.",
        "not_the_node": f"{subject} does not resolve to the cluster's only node.",
        "a_node": f"{subject} resolves directly to a node, not to a load balancer.",
    }
    answers = "; ".join(f"{view.label}: {format_address_answers(view, sample, plan.families)}" for view in views)
    finding = Finding(
        FAIL,
        subject,
        summaries[fault_kind],
        expected=format_list(expected_addresses, "the address of the load balancer"),
        observed=answers + format_record_locations(site, subject, "A", "AAAA", "CNAME"),
        cause_keys=[f"name:{name.key}"],
        source=views[0].host.name,
    )
    if fault_kind == "unserved":
        finding.cause_keys += [f"unserved:{view.resolver}" for view in views]
    peers = remove_duplicates(view.resolver for view in dns.node_views if view.get_addresses(sample, plan.families))
    if fault_kind == "failing":
        finding.remedy = f"Check the servers to which {resolvers} forwards {plan.domain}: they are down or unreachable."
    elif fault_kind == "unserved" and peers:
        peer_list = format_list(peers)
        finding.remedy = f"Have {resolvers} forward {plan.domain} to {peer_list}, or use only {peer_list}."
        finding.fix = build_forwarding_fix(site, views, peers, build_cluster_records(site))
    else:
        addresses = expected_addresses
        if not addresses and fault_kind != "a_node":
            resolved_addresses = dns.get_name_target(name.key).addresses or dns.get_name_target("api").addresses
            addresses = [address for address in resolved_addresses if not is_unusable_address(address)]
        records = build_address_records(subject, addresses)
        if fault_kind == "unserved":
            records = build_cluster_records(site) or records
        placeholder = ExpectedRecord(subject, RECORD_TYPES[plan.families[0]], [PLACEHOLDER])
        finding.remedy = format_record_remedy(site, records or [placeholder], views)
        if not expected_addresses:
            finding.remedy += f"\n(The address is not confirmed: set {_VARIABLE_BY_NAME[name.key]}.)"
        elif fault_kind != "not_the_node":
            finding.fix = build_record_fix(site, records, views)
    return _downgrade_if_nonfatal(site, name, fault_kind, sample, views, finding)


def _downgrade_if_nonfatal(
    site: Site, name: ClusterName, fault_kind: str, sample: str, views: list[ResolverView], finding: Finding
) -> Finding:
    """Turn `finding` into a warning if the install can succeed despite it."""
    plan = site.plan
    addresses = views[0].get_addresses(sample, plan.families)
    if fault_kind == "not_the_node":
        is_listening = any(
            connection.accepted and connection.host in addresses for view in views for connection in view.host.tcp
        )
        advice = f"That address accepts connections; if it is a load balancer, set {_VARIABLE_BY_NAME[name.key]}."
        return finding.downgrade_if_inferred(is_listening, advice)
    if fault_kind == "a_node":
        # A single address cannot reach both the bootstrap node and the masters.
        can_succeed = plan.method != "agent" and (
            name.key == "apps" or len(filter_by_family(get_address_family(addresses[0]), addresses)) > 1
        )
        return replace(finding, status=WARN) if can_succeed else finding
    if name.key == "api-int" and plan.single_node and plan.method == "agent":
        summary = (
            f"{finding.subject} is missing or wrong at {views[0].resolver}, but the node also resolves it locally."
        )
        return replace(finding, status=WARN, summary=summary)
    is_installer_only = not any(view.for_nodes for view in views)
    if name.key == "apps" and is_installer_only and site.dns.get_installer_override(name.samples[0]):
        summary = f"The installer host resolves the console only by /etc/hosts, and no other name of {name.record}."
        return replace(finding, status=WARN, summary=summary)
    is_inferred = name.key == "api-int" and are_resolvers_inferred_outside(site, views)
    return finding.downgrade_if_inferred(is_inferred, RESOLVERS_ARE_INFERRED)


def _check_hosts_file(site: Site, name: ClusterName) -> Iterator[Finding]:
    if not name.for_installer:
        return
    planned_addresses = site.dns.get_planned_addresses(name.key)
    installer = site.plan.hosts.installer
    for sample in name.samples:
        override_addresses = site.dns.get_installer_override(sample)
        if override_addresses and planned_addresses and not set(override_addresses) <= set(planned_addresses):
            yield Finding(
                FAIL,
                sample,
                f"/etc/hosts on {installer} maps {sample} to the wrong address, and the installer reads that "
                "file before DNS.",
                expected=format_list(planned_addresses),
                observed=f"{installer}:/etc/hosts: {format_list(override_addresses)}",
                remedy=f"Remove or correct the line for {sample} in /etc/hosts on {installer}.",
                source=installer,
            )
