"""The workflow of preflight.yml: observe the site, evaluate the checks, preview the remedies and build the report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._json import from_json
from ...module_utils._models.paths import DaemonPaths
from .._checks.catalogue import CHECKS, evaluate_checks
from .._checks.finding import Finding
from .._errors import InputError
from .._evidence.saved import SavedRun
from .._plan.variables import Variables
from .._repair import steps
from .._repair.interrupted import find_interrupted_changes
from .._repair.review import RepairReview, select_due_findings
from .._repair.steps import RepairStep
from .._report.build import build_report
from .._site.site import Site
from .observation import SiteAccess, load_saved_site, observe_site
from .state import RunState


@dataclass
class RunResult:
    site: Site
    review: RepairReview
    report: dict[str, Any]
    paths: Mapping[str, DaemonPaths]
    # The repairs to make before the next round.
    steps: list[RepairStep] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def is_dns_update_enabled(variables: Variables) -> bool:
    return bool(variables.values.get("dns_update")) and not variables.get_bool("offline")


def select_requested_fixes(variables: Variables, site: Site, findings: list[Finding]) -> list[str]:
    """Return the IDs of the checks whose on-request repairs preflight_fix enables."""
    return steps.narrow_request(variables.expand_check_ids("fix", list(CHECKS)), findings, site.plan.requested_fixes)


def run_checks(variables: Variables, access: SiteAccess, state: RunState) -> RunResult:
    collector = observe_site(variables, access.hosts, access.channels, access.paths, state, access.print_message)
    site = collector.build_site()
    review_collector = collector.fork_collector()
    findings = [*find_interrupted_changes(site), *evaluate_checks(site)]
    due_findings = select_due_findings(findings, select_requested_fixes(variables, site, findings))
    review = RepairReview()
    review.collect_conflicts(review_collector, due_findings)
    review.collect_previews(review_collector, due_findings)
    report = _build_reviewed_report(site, findings, review, is_dns_update_enabled(variables))
    return RunResult(site, review, report, collector.paths)


def evaluate_saved_run(variables: Variables) -> tuple[dict[str, Any], SavedRun]:
    """Return a new report on the run that preflight_evidence names, and that run. No host is contacted."""
    site, saved_run = load_saved_site(variables)
    try:
        review = from_json(RepairReview, saved_run.review)
        findings = [*find_interrupted_changes(site), *evaluate_checks(site)]
        return _build_reviewed_report(site, findings, review, saved_run.can_update_dns), saved_run
    except (TypeError, ValueError, LookupError):
        raise InputError(f"preflight_evidence: {variables.get_text('evidence')} is damaged.") from None


def _build_reviewed_report(
    site: Site, findings: list[Finding], review: RepairReview, can_update_dns: bool
) -> dict[str, Any]:
    all_findings = [*review.build_conflict_findings(findings), *findings]
    return build_report(site, review.apply_to_findings(all_findings), can_update_dns)
