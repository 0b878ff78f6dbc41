"""Explains why a repair that preflight_fix requests was not made."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import replace

from .._checks.catalogue import CHECKS, is_check_applicable
from .._checks.finding import FAIL, PASS, WARN, Finding
from .._plan.model import PHASES
from .._site.site import Site


def find_unmet_requests(site: Site, findings: list[Finding], attempted_checks: Set[str]) -> Iterator[dict[str, str]]:
    """Yield the ID and the reason for each check in preflight_fix that is not in `attempted_checks`."""
    for check_id in site.plan.requested_fixes:
        if check_id in CHECKS and check_id not in attempted_checks:
            check_findings = [finding for finding in findings if finding.id == check_id]
            yield {"id": check_id, "reason": _explain_unmet_request(site, check_id, check_findings)}


def _explain_unmet_request(site: Site, check_id: str, findings: list[Finding]) -> str:
    plan = site.plan
    if check_id not in plan.checks:
        return "preflight_only or preflight_skip leaves this check out."
    if not findings:
        phases = [
            phase
            for phase in PHASES
            if is_check_applicable(CHECKS[check_id], Site(replace(plan, phase=phase), site.evidence))
        ]
        if phases and plan.phase not in phases:
            return f"It applies only with preflight_phase={' or '.join(phases)}."
        return f"It does not apply to this install ({plan.method.upper()} on platform {plan.platform})."
    worst = min(findings, key=lambda finding: (finding.status not in (FAIL, WARN), finding.status == PASS))
    if worst.status == PASS:
        return f"There is nothing to repair: {worst.summary}"
    if worst.status not in (FAIL, WARN):
        return f"It could not be checked: {worst.summary} {worst.remedy}".strip()
    if worst.fix:
        return f"The server to repair is not in the inventory: {worst.summary}"
    return f"No repair is safe for this: {worst.summary}"
