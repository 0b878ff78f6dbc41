"""Shared evaluation of the BMC checks, which merges the findings of hosts with the same result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Callable

from ....module_utils._bmc.model import BmcResult, BmcSystem
from ..._plan.model import HostBmc
from ..._site.site import Site
from ..check import ObservationContext, Requirements
from ..config.common import limit_findings
from ..finding import FIX_AND_RERUN, PASS, SKIP, Causes, Finding, format_list, make_skip_finding
from ..requirements import query_from_vantage, resolve_as_node

CHECK_MANUALLY = "Check it manually."


def require_bmcs(site: ObservationContext) -> Requirements:
    names = [address.host for address in site.bmc.addresses.values()]
    yield from resolve_as_node(site, names)
    # Hosts that share a BMC must be probed in one call, so that a failed account is not retried.
    if site.dns.views or not any(map(site.node_network.expand_search_names, names)):
        yield from query_from_vantage(site, map(site.bmc.build_request, site.plan.bmcs))


def get_bmc_key(bmc: HostBmc) -> str:
    return f"bmc:{bmc.key}"


def evaluate_bmcs(
    site: Site, causes: Causes, bmcs: Iterable[HostBmc], rule: Callable[[HostBmc, BmcResult | None], Iterable[Finding]]
) -> Iterator[Finding]:
    """Apply `rule` to each of `bmcs`, merge equal findings, and prefix each summary with the hosts' names."""
    groups: dict[tuple[str, ...], tuple[Finding, list[str]]] = {}
    for bmc in bmcs:
        findings: Iterable[Finding]
        if cause := causes.find_cause(get_bmc_key(bmc)):
            remedy = cause.remedy if cause.status == SKIP else FIX_AND_RERUN
            findings = [make_skip_finding("", f"this depends on {cause.id}.", remedy)]
        else:
            findings = rule(bmc, site.bmc.results.get(bmc.key))
        for finding in findings:
            subject = "" if finding.status in (PASS, SKIP) else finding.subject
            group_key = (finding.status, subject, finding.summary, finding.observed)
            first, node_names = groups.setdefault(group_key, (finding, []))
            first.cause_keys += [key for key in finding.cause_keys if key not in first.cause_keys]
            node_names.append(bmc.node)
    merged = []
    for finding, node_names in groups.values():
        names = format_list(node_names)
        merged.append(replace(finding, subject=finding.subject or names, summary=f"{names}: {finding.summary}"))
    yield from limit_findings(merged)


def evaluate_systems(
    site: Site, causes: Causes, bmcs: Iterable[HostBmc], rule: Callable[[HostBmc, BmcSystem], Iterable[Finding]]
) -> Iterator[Finding]:
    """Apply `rule` to the Redfish system of each of `bmcs`, and skip the hosts without one."""

    def evaluate_bmc(bmc: HostBmc, result: BmcResult | None) -> Iterable[Finding]:
        if result and result.system:
            return rule(bmc, result.system)
        if result and result.question.is_ipmi:
            return [make_ipmi_skip()]
        return [make_skip_finding("", "the system was not read.", "See bmc.reachable, bmc.login and bmc.system.")]

    return evaluate_bmcs(site, causes, bmcs, evaluate_bmc)


def make_ipmi_skip() -> Finding:
    return make_skip_finding("", "IPMI does not report this.", "Use a Redfish address, or check it manually.")


def make_unreported_finding(attribute: str) -> Finding:
    return make_skip_finding("", f"the BMC does not report {attribute}.", CHECK_MANUALLY)
