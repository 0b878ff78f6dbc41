"""Checks that all input sources describe the same cluster."""

from __future__ import annotations

from collections.abc import Iterator

from ..._plan.sources import SourceConflict, find_source_conflicts, group_plan_declarations
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding
from .common import limit_findings


def get_conflict_key(location: object) -> str:
    """Return the key under which later checks find the conflict about the value at `location`."""
    return f"sources:{location}"


def _has_comparable_inputs(site: Site) -> bool:
    plan = site.plan
    has_endpoints = any(site.config.vips.values()) or site.config.floating_ips
    return bool(
        site.config.all_hosts
        or site.config.root.get("controlPlane", "fencing")
        or any(entry.bmc_address for entry in plan.variable_inputs.nodes)
        or (has_endpoints and any(plan.variable_inputs.addresses.values()))
    )


@check(
    "config.sources",
    title="All inputs describe the same nodes",
    reason="Fails if preflight_nodes, agent-config, install-config, a ClusterInstance or nodes-config give one node "
    "different addresses, MACs, roles or BMCs, if two nodes share an address, MAC or BMC, or if a preflight_*_address "
    "variable conflicts with a VIP or floating IP. A source may add detail, such as a second address family. Warns if "
    "preflight_addressing is static but a host in the installer's files uses DHCP.",
    remedy="Correct the source that is wrong.",
    applies=_has_comparable_inputs,
)
def check_sources(site: Site, causes: Causes) -> Iterator[Finding]:
    plan = site.plan
    findings = [_make_finding(conflict, causes) for conflict in find_source_conflicts(plan)]
    if plan.variable_inputs.addressing == "static" and plan.addressing != "static":
        findings.append(_make_addressing_finding(site))
    yield from limit_findings(findings)
    if not findings:
        sources = [declaration.source for group in group_plan_declarations(plan) for declaration in group]
        sources += (
            f"preflight_{variable}" for variable, addresses in plan.variable_inputs.addresses.items() if addresses
        )
        yield make_pass_finding(
            plan.source, f"No address, MAC, role or BMC is in conflict or duplicated in: {format_list(sources)}."
        )


def _make_finding(conflict: SourceConflict, causes: Causes) -> Finding:
    first, second = conflict.attribute_pairs[0]
    attributes = [attribute for pair in conflict.attribute_pairs for attribute in pair]
    if conflict.is_within_one_source:
        # config.agent, config.syntax and config.bmc report a duplicate within one file.
        cause = causes.find_cause(second.path)
        dependency_skip = causes.make_dependency_skip(second.location, second.path)
        if cause and dependency_skip and cause.subject == second.location:
            dependency_skip.nodes = conflict.node_names
            return dependency_skip
    is_duplicate = first.text == second.text
    return Finding(
        FAIL,
        second.location if is_duplicate else first.location,
        conflict.description,
        expected=f"a different {first.kind} for each node" if is_duplicate else f"the same {first.kind} in each source",
        observed=format_list(f"{attribute.text} ({attribute.location})" for attribute in attributes),
        remedy=f"Correct {first.location} or {second.location}.",
        cause_keys=[get_conflict_key(attribute.location) for attribute in attributes],
        nodes=conflict.node_names,
    )


def _make_addressing_finding(site: Site) -> Finding:
    hosts = site.config.new_hosts or site.config.hosts
    names = [node.name for node in site.plan.new_nodes or site.plan.nodes if not node.static]
    return Finding(
        WARN,
        str(hosts[0].location),
        f"preflight_addressing is static, but {hosts[0].location.file} gives no static address to "
        f"{format_list(names, 'the hosts that it does not list')}, so DHCP is checked.",
        expected="a static address for each host",
        observed="preflight_addressing: static",
        remedy="Give each host its static address in that file, or unset preflight_addressing.",
        nodes=names,
    )
