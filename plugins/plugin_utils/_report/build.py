"""Builds the report, in the structure of report.json."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ...module_utils._addresses import remove_duplicates
from ...module_utils._json import to_json
from ...module_utils._system.tcp import REFUSED
from .._checks.abbreviations import Abbreviations
from .._checks.attribution import NodeIndex
from .._checks.finding import ERROR, FAIL, PASS, SKIP, WARN, Finding
from .._checks.missing_evidence import MissingEvidence
from .._repair.steps import get_target_hosts, should_repair
from .._site.site import Site
from .coverage import evaluate_install_steps
from .gaps import list_gaps
from .selection import describe_selection

SCHEMA = 1
STATUSES = (FAIL, ERROR, WARN, SKIP, PASS)
_FINDING_KEYS = ("id", "status", "subject", "summary", "expected", "observed", "remedy", "source", "nodes")


def get_area_name(check_id: str) -> str:
    return check_id.partition(".")[0]


def _is_balancer_unverified(site: Site, findings: list[Finding]) -> bool:
    """Return whether the balancer refuses connections on every port, and no evidence shows that it has a pool."""
    states = {connection.state for service in site.lb.services for _, connection in site.lb.get_connections(service)}
    is_rehearsed = site.rehearsal.result and any(path.reached for path in site.rehearsal.result.paths)
    is_checked = any(finding.id == "lb.reachable" for finding in findings)
    return is_checked and states == {REFUSED} and not site.lb.pools and not is_rehearsed


def build_report(
    site: Site, findings: list[Finding], can_update: bool = False, requested: Sequence[str] = ()
) -> dict[str, Any]:
    # Not every finding comes from a check.
    findings = NodeIndex(site.nodes).assign_nodes(findings, Abbreviations())
    rows = [(finding, _build_extra_keys(finding, can_update, requested)) for finding in findings]
    uncertainties = []
    if _is_balancer_unverified(site, findings):
        uncertainties.append(
            "The balancer refuses connections on every port, and its pools were not read. "
            "Add it to the group load_balancers, or set preflight_rehearse=true."
        )
    missing_evidence = MissingEvidence(site)
    uncertainties += remove_duplicates(finding.uncertainty for finding in findings if finding.blocks_ready)
    uncertainties += missing_evidence.describe(site.plan.checks)
    sections = {
        "plan": _summarize_plan(site),
        "selection": describe_selection(site.plan),
        "steps": evaluate_install_steps(site, findings, missing_evidence),
    }
    return assemble_report(site.plan.domain, rows, site.plan.created_at, uncertainties, **sections)


def assemble_report(
    cluster: str,
    rows: list[tuple[Finding, dict[str, Any]]],
    created_at: float,
    uncertainties: list[str],
    **sections: Any,
) -> dict[str, Any]:
    """Return the report for `rows`, each of which is a finding with the extra keys for its entry.

    `uncertainties` are additional reasons for the verdict incomplete.
    """
    counts = Counter(finding.status for finding, _ in rows)
    findings = [
        {**{key: getattr(finding, key) for key in _FINDING_KEYS}, "fixable": False, "on_request": False, **extra_keys}
        for finding, extra_keys in sorted(rows, key=lambda row: STATUSES.index(row[0].status))
    ]
    reasons = [] if counts[FAIL] else [*uncertainties, *list_gaps(findings)]
    if counts[FAIL]:
        verdict = "not_ready"
    elif reasons:
        verdict = "incomplete"
    else:
        verdict = "ready"
    report = {
        "schema": SCHEMA,
        "cluster": cluster,
        "made_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(created_at)),
        "verdict": verdict,
        "reason": " ".join(reasons),
        "unverified": uncertainties,
        "counts": {status: counts[status] for status in STATUSES},
        **sections,
        "findings": findings,
    }
    return dict(to_json(report))


def _build_extra_keys(finding: Finding, can_update: bool, requested: Sequence[str]) -> dict[str, Any]:
    fixable = bool(finding.fix and finding.status in (FAIL, WARN) and get_target_hosts(finding.fix, can_update))
    fixable = fixable and not finding.is_refused
    keys = {"fixable": fixable, "on_request": fixable and not should_repair(finding, requested)}
    return {**keys, "setting": finding.dhcp_option} if finding.dhcp_option else keys


def _summarize_plan(site: Site) -> dict[str, Any]:
    plan = site.plan
    targets = {name.key: site.dns.get_name_target(name.key) for name in site.dns.names}
    router_names = {node.name for node in site.ingress_nodes}
    return {
        "install_config": plan.source,
        "platform": plan.platform,
        "method": plan.method,
        "phase": plan.phase,
        "offline": plan.offline,
        "version": plan.version,
        "version_source": plan.version_source,
        "networks": site.networks,
        "networks_inferred": not site.known_networks,
        "resolvers": remove_duplicates(view.resolver for view in site.dns.views if view.for_nodes),
        "resolvers_source": site.dns.resolvers_source,
        "addresses": {
            key: {"addresses": target.addresses, "inferred": target.inferred} for key, target in targets.items()
        },
        "nodes": [
            {
                "name": node.name,
                "role": node.role,
                "ip": node.addresses,
                "mac": node.mac,
                "inferred": node.inferred,
                "ingress": node.name in router_names,
            }
            for node in site.nodes
        ],
    }
