"""Determines which install steps the findings prove, and which input would prove the others."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass

from ...module_utils._addresses import remove_duplicates
from .._checks.areas import get_area
from .._checks.catalogue import CHECKS, get_check_steps, is_check_applicable
from .._checks.check import ALWAYS, Check
from .._checks.finding import FAIL, FIX_AND_RERUN, PASS, WARN, Finding, make_skip_finding
from .._checks.missing_evidence import MissingEvidence
from .._checks.sources import describe_outside_source
from .._plan.steps import (
    ADDRESS,
    BOOT,
    BROKEN,
    PARTIAL,
    PORT_STEPS,
    PROVED,
    STEP_OF_PORT,
    STEPS,
    UNSEEN,
)
from .._site.inputs import ADD_VANTAGE
from .._site.site import Site
from .step_gaps import find_step_gaps

_NO_CHECK = "No check covers this step, so check it by hand."
_RUN_DESELECTED_CHECKS = "Run the checks that preflight_only or preflight_skip leaves out."
_RUN_ONLINE = "Run it without preflight_offline."
_HOST_CHECKS = ("config.host_network", "config.host_route", "config.host_resolver")
# These read the nodes' static settings.
_STATIC_ADDRESS_CHECKS = ("config.syntax", "config.machine_network", "config.agent", *_HOST_CHECKS)


@dataclass
class InstallStep:
    name: str
    title: str
    state: str
    # Set if the state is partial or unseen.
    next_action: str = ""

    JSON_KEYS = {"next_action": "to_prove"}


def evaluate_install_steps(site: Site, findings: list[Finding], missing_evidence: MissingEvidence) -> list[InstallStep]:
    """Return the state of each step that applies to this install."""
    findings_by_check: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        # A conflict that the guard finds breaks the same step as an address that is in use.
        findings_by_check[finding.id if finding.id in CHECKS else "net.node_ip_free"].append(finding)
    for name, check in CHECKS.items():
        if name not in site.plan.checks and is_check_applicable(check, site):
            findings_by_check[name].append(make_skip_finding(name, "", _RUN_DESELECTED_CHECKS))
    return list(filter(None, (_evaluate_step(site, name, findings_by_check, missing_evidence) for name in STEPS)))


def _evaluate_step(
    site: Site, name: str, findings_by_check: dict[str, list[Finding]], missing_evidence: MissingEvidence
) -> InstallStep | None:
    """Return the state of the step `name`, or None if it does not apply to this install."""
    results = [
        (CHECKS[check_id], finding)
        for check_id, findings in findings_by_check.items()
        if get_area(check_id).applies(site.plan) and name in get_check_steps(CHECKS[check_id])
        for finding in findings
        if not finding.ports or name in map(STEP_OF_PORT.get, finding.ports)
    ]
    if any(finding.status == FAIL for _, finding in results):
        return InstallStep(name, STEPS[name], BROKEN)
    gaps = find_step_gaps(site, name)
    if name == ADDRESS and site.dhcp.is_replaced_by_kernel_arguments:
        results = [(CHECKS["boot.arguments"], finding) for finding in findings_by_check["boot.arguments"]]
    elif name == ADDRESS and site.plan.addressing == "static":
        check_ids = _STATIC_ADDRESS_CHECKS if any(node.static for node in site.nodes) else ()
        results = [(CHECKS[check_id], finding) for check_id in check_ids for finding in findings_by_check[check_id]]
    missing = missing_evidence.describe(check.id for check in CHECKS.values() if name in get_check_steps(check))
    if not (results or gaps or missing) or (name in PORT_STEPS and not _has_port(site, name)):
        return None
    inconclusive = _find_inconclusive_results(results)
    covering_findings = [finding for check, finding in results if check.coverage_group]
    if covering_findings and not inconclusive and not gaps and not missing:
        return InstallStep(name, STEPS[name], PROVED)
    has_evidence = any(finding.status in (PASS, WARN) for finding in covering_findings)
    is_partial = has_evidence or (name == BOOT and site.boot.is_sampled)
    actions = [_get_next_action(site, check, finding) for check, finding in inconclusive]
    next_action = _choose_next_action(site, [*actions, *gaps] or missing)
    return InstallStep(name, STEPS[name], PARTIAL if is_partial else UNSEEN, next_action)


def _find_inconclusive_results(results: list[tuple[Check, Finding]]) -> list[tuple[Check, Finding]]:
    """Return the inconclusive `results` of the coverage group that has the fewest.

    Any one group proves the step, together with the checks whose group is ALWAYS.
    """
    groups = remove_duplicates(check.coverage_group for check, _ in results)
    alternatives = [group for group in groups if group and group != ALWAYS] or [ALWAYS]
    inconclusive = [(check, finding) for check, finding in results if not _is_conclusive(finding)]
    by_group = [
        [(check, finding) for check, finding in inconclusive if check.coverage_group in (group, ALWAYS)]
        for group in alternatives
    ]
    return min(by_group, key=len)


def _choose_next_action(site: Site, actions: list[str]) -> str:
    """Return the most frequent of `actions`. Adding a vantage takes precedence, as no other input replaces it."""
    outside_source = describe_outside_source(site)
    if outside_source and (outside_source in actions or ADD_VANTAGE in actions):
        return outside_source
    return Counter(actions).most_common(1)[0][0] if actions else _NO_CHECK


def _has_port(site: Site, step: str) -> bool:
    return any(STEP_OF_PORT[service.port] == step for service in site.lb.services)


def _is_conclusive(finding: Finding) -> bool:
    return finding.status in (PASS, WARN) and not finding.uncertainty


def _get_next_action(site: Site, check: Check, finding: Finding) -> str:
    if finding.uncertainty:
        return finding.uncertainty
    if finding.remedy == FIX_AND_RERUN or finding.status == FAIL:
        return f"{finding.summary} {FIX_AND_RERUN}"
    if site.plan.offline and not finding.remedy:
        return _RUN_ONLINE
    return finding.remedy.partition("\n")[0] or f"{check.id}: {finding.summary}"


def find_unproved_steps(steps: list[dict[str, str]], required: list[str]) -> list[dict[str, str]]:
    """Return the `required` steps that are not proved. One that does not apply is absent from `steps`."""
    return [step for step in steps if step["name"] in required and step["state"] != PROVED]
