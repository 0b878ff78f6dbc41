"""Checks of the nodes' forward and reverse DNS records."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ....module_utils._addresses import filter_by_family, get_address_family, get_reverse_name, remove_duplicates
from ..._plan.model import Node
from ..._site.dns import ResolverView
from ..._site.inputs import get_nodes_remedy
from ..._site.site import Site
from ..access import NODES_ARE_INFERRED
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..requirements import require_dhcp_settings
from .common import (
    RESOLVERS_ARE_INFERRED,
    ExpectedRecord,
    are_resolvers_inferred_outside,
    build_address_records,
    build_forwarding_fix,
    build_record_fix,
    filter_usable_views,
    format_address_answers,
    format_answer,
    format_record_locations,
    format_record_remedy,
    is_cluster_domain_unserved,
    report_unavailable_resolvers,
    report_uncovered_names,
)
from .requirements import require_api_ptr, require_records


@dataclass
class _FaultGroup:
    """The nodes that have the same kind of fault, and are reported in one finding."""

    nodes: list[Node] = field(default_factory=list)
    views: list[ResolverView] = field(default_factory=list)
    observed: list[str] = field(default_factory=list)
    records: dict[tuple[str, str], ExpectedRecord] = field(default_factory=dict)

    def add(self, node: Node, view: ResolverView, observed: str, records: list[ExpectedRecord]) -> None:
        self.nodes.append(node)
        if view not in self.views:
            self.views.append(view)
        self.observed.append(observed)
        self.records.update({(record.name, record.type): record for record in records})

    def make_finding(self, site: Site, status: str, subject: str, summary: str, expected: str) -> Finding:
        records = list(self.records.values())
        observed = "\n".join(self.observed[:8])
        if len(self.observed) > 8:
            observed += f"\nand {len(self.observed) - 8} more"
        finding = Finding(
            status,
            subject,
            summary,
            expected=expected,
            observed=observed,
            remedy=format_record_remedy(site, records, self.views),
            fix=build_record_fix(site, records, self.views),
            cause_keys=[f"node:{node.name}" for node in self.nodes if records[0].type != "PTR"],
            source=self.views[0].host.name,
        )
        peers = remove_duplicates(
            view.resolver
            for view in site.dns.node_views
            if all(view.get_answer(record.name, record.type).values == record.values for record in records)
        )
        has_answer = any(view.get_answer(record.name, record.type).values for view in self.views for record in records)
        if peers and not has_answer and records[0].type == "PTR":
            resolvers = format_list(view.resolver for view in self.views)
            finding.remedy = f"Have {resolvers} forward the reverse zone to {format_list(peers)}."
            finding.fix = build_forwarding_fix(site, self.views, peers, records)
        finding = finding.downgrade_if_inferred(self.nodes[0].inferred, NODES_ARE_INFERRED)
        return finding.downgrade_if_inferred(are_resolvers_inferred_outside(site, self.views), RESOLVERS_ARE_INFERRED)


def _get_nodes_with_addresses(site: Site) -> list[Node]:
    return [node for node in site.active_nodes if node.addresses]


def _skip_unaddressed(site: Site) -> Iterator[Finding]:
    """Yield a skip if some nodes have no address. If none has one, the calling check yields its own skip."""
    names = [node.name for node in site.active_nodes if not node.addresses]
    if names and len(names) < len(site.active_nodes):
        yield make_skip_finding(
            format_list(names), f"No address is known for {format_list(names)}.", get_nodes_remedy(site.plan)
        )


@check(
    "dns.node",
    title="Each node's hostname resolves to its address",
    reason="The API server reaches each kubelet by its hostname. On user-provisioned clusters without VIPs, fails if "
    "the name does not resolve or resolves to another address. For a single-node cluster, a missing record causes "
    "only a warning.",
    remedy="Set the record.",
    requirements=(require_records,),
    applies=lambda site: site.dns.nodes_need_records,
)
def check_node_names(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_unavailable_resolvers(site, causes, include_installer=False)
    nodes = _get_nodes_with_addresses(site)
    views = filter_usable_views(site, site.dns.node_views)
    if views and not nodes:
        yield make_skip_finding(site.plan.domain, "No node's address is known.", get_nodes_remedy(site.plan))
        return
    yield from _skip_unaddressed(site)
    uncovered_nodes = [node for node in nodes if not all(view.covers(node.fqdn) for view in views)]
    yield from report_uncovered_names(causes, [node.fqdn for node in uncovered_nodes])
    nodes = [node for node in nodes if node not in uncovered_nodes]
    if not nodes:
        return
    groups: dict[tuple[str, bool], _FaultGroup] = {}
    has_evaluated_view = False
    for view in views:
        cause_keys = (f"unserved:{view.resolver}", f"zone:{nodes[0].fqdn}")
        dependency_skip = causes.make_dependency_skip(view.resolver, *cause_keys)
        if dependency_skip and is_cluster_domain_unserved(site, view):
            yield dependency_skip
            continue
        has_evaluated_view = True
        for node in nodes:
            if fault_kind := _classify_forward_fault(site, view, node):
                answers = format_address_answers(view, node.fqdn, site.plan.families)
                locations = format_record_locations(site, node.fqdn, "A", "AAAA", "CNAME")
                observed = f"{node.fqdn} at {view.resolver}: {answers}{locations}"
                group = groups.setdefault((fault_kind, node.inferred), _FaultGroup())
                group.add(node, view, observed, build_address_records(node.fqdn, node.addresses))
    for (fault_kind, _), group in groups.items():
        names = format_list(node.fqdn for node in group.nodes)
        is_missing = fault_kind == "missing"
        summary = f"No address record for {names}." if is_missing else f"DNS has the wrong address for {names}."
        expected = format_list(f"{node.fqdn} is {' and '.join(node.addresses)}" for node in group.nodes)
        is_optional = site.plan.single_node and len(nodes) == 1 and is_missing
        yield group.make_finding(site, WARN if is_optional else FAIL, names, summary, expected)
    if has_evaluated_view and not groups:
        names = format_list(node.short_name for node in nodes)
        yield make_pass_finding(site.plan.domain, f"The names of {names} resolve to their addresses.")


def _classify_forward_fault(site: Site, view: ResolverView, node: Node) -> str:
    families = [family for family in site.plan.families if filter_by_family(family, node.addresses)]
    for name in site.dns.list_candidate_names(node):
        addresses = view.get_addresses(name, families or site.plan.families)
        if addresses and set(addresses) <= set(node.addresses):
            return ""
        if addresses and not node.inferred:
            return "wrong"
    return "wrong" if view.get_addresses(node.fqdn, site.plan.families) else "missing"


@check(
    "dns.ptr",
    title="Each node's address has a PTR record with its hostname",
    reason="A node that gets no hostname from DHCP or its static configuration takes it from reverse DNS, and falls "
    "back to localhost. Fails if the PTR record is missing or names another host. Only warns if the node has another "
    "source for its hostname, or if the record is for the node's second address family or for the API address.",
    remedy="Set the PTR record, and add the reverse zone if there is none.",
    requirements=(require_records, require_dhcp_settings, require_api_ptr),
    applies=lambda site: site.dns.nodes_need_ptr,
)
def check_ptr_records(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_unavailable_resolvers(site, causes, include_installer=False)
    nodes = _get_nodes_with_addresses(site)
    views = filter_usable_views(site, site.dns.node_views)
    if views and not nodes:
        yield make_skip_finding(site.plan.domain, "No node's address is known.", get_nodes_remedy(site.plan))
    yield from _skip_unaddressed(site)
    node_addresses = [
        (node, address)
        for node in nodes
        for address in node.addresses
        if get_address_family(address) in site.plan.families
    ]
    groups: dict[tuple[str, str, bool], _FaultGroup] = {}
    skips: list[Finding] = []
    uncovered_names: list[str] = []
    for view in views:
        for node, address in node_addresses:
            name = get_reverse_name(address)
            answer = view.get_answer(name, "PTR")
            if any(site.dns.is_name_of(node, value) for value in answer.values):
                continue
            if not view.covers(name, "PTR"):
                uncovered_names.append(name)
                continue
            mitigation = _describe_mitigation(site, view, node, address, bool(answer.values))
            dependency_skip = causes.make_dependency_skip(view.resolver, f"zone:{name}", f"unserved:{view.resolver}")
            if dependency_skip and not answer.values:
                skips.append(dependency_skip)
            elif not mitigation or site.dns.nodes_need_records or answer.values:
                locations = format_record_locations(site, name, "PTR")
                observed = f"{address} at {view.resolver}: {format_answer(answer)}{locations}"
                fault_kind = "wrong" if answer.values else "missing"
                group = groups.setdefault((fault_kind, mitigation, node.inferred), _FaultGroup())
                group.add(node, view, observed, [ExpectedRecord(name, "PTR", [node.fqdn])])
    skips += report_uncovered_names(causes, uncovered_names)
    yield from skips
    for (fault_kind, mitigation, _), group in groups.items():
        yield _make_ptr_finding(site, fault_kind, mitigation, group)
    if skips:
        return
    if views and nodes and not groups:
        names = format_list(node.short_name for node in nodes)
        yield make_pass_finding(site.plan.domain, f"Each of {names} will get its correct hostname.")
    yield from _check_api_ptr(site, views)


def _describe_mitigation(site: Site, view: ResolverView, node: Node, address: str, has_other_name: bool) -> str:
    """Return why `node` gets a usable hostname without a correct PTR record for `address`, or ""."""
    if node.has_static_hostname:
        return "Static configuration sets the hostname"
    if site.dhcp.has_host_name(node):
        return "DHCP sets the hostname"
    if not site.dns.nodes_need_records and has_other_name:
        return "This platform accepts any unique hostname"
    if site.plan.single_node and len(site.nodes) == 1:
        return "The hostname of a single node cannot conflict with another"
    primary_addresses = filter_by_family(site.plan.families[0], node.addresses)
    if primary_addresses and address != primary_addresses[0]:
        ptr_names = site.dns.get_ptr_names(view, primary_addresses[0])
        if any(site.dns.is_name_of(node, name) for name in ptr_names):
            return "The node's primary address has the correct PTR record"
    return ""


def _make_ptr_finding(site: Site, fault_kind: str, mitigation: str, group: _FaultGroup) -> Finding:
    names = format_list(node.short_name for node in group.nodes)
    reverse_names = {record.name for record in group.records.values()}
    targets = remove_duplicates(
        (node.fqdn, address)
        for node in group.nodes
        for address in node.addresses
        if get_reverse_name(address) in reverse_names
    )
    if len(targets) == 1:
        fqdn, address = targets[0]
        subject = f"{address} ({fqdn})"
    else:
        subject = format_list(address for _, address in targets)
    if fault_kind == "missing":
        fault = f"No PTR record for {names}"
        impact = "such a node gets the hostname localhost"
    else:
        fault = f"The PTR record of {names} names another host"
        impact = "such a node gets the wrong hostname"
    if site.plan.addressing == "static":
        impact += ", unless a kernel argument sets it"
    summary = f"{fault}. {mitigation}, so the install can succeed." if mitigation else f"{fault}, so {impact}."
    expected = format_list(f"{address} is {fqdn}" for fqdn, address in targets)
    return group.make_finding(site, WARN if mitigation else FAIL, subject, summary, expected)


def _check_api_ptr(site: Site, views: list[ResolverView]) -> Iterator[Finding]:
    if not site.dns.nodes_need_records or site.plan.single_node:
        return
    api_target = site.dns.get_name_target("api")
    api_name = f"api.{site.plan.domain}"
    accepted_names = {api_name, f"api-int.{site.plan.domain}"}
    for address in api_target.addresses:
        reverse_name = get_reverse_name(address)
        failed_views = [view for view in views if accepted_names.isdisjoint(site.dns.get_ptr_names(view, address))]
        if failed_views and failed_views[0].covers(reverse_name, "PTR"):
            records = [ExpectedRecord(reverse_name, "PTR", [api_name], exclusive=False)]
            yield Finding(
                WARN,
                f"{address} ({api_name})",
                "The API address has no PTR record for api. The OpenShift documentation requires one, but installs "
                "succeed without it.",
                expected=f"{address} is {api_name}",
                observed="; ".join(
                    f"{view.resolver}: {format_answer(view.get_answer(reverse_name, 'PTR'))}" for view in failed_views
                ),
                remedy=format_record_remedy(site, records, failed_views),
                fix=None if api_target.inferred else build_record_fix(site, records, failed_views),
            )
