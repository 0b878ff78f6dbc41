"""Prepares findings for repair or for printing: applies the guard, and then adds the editors' previews."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._editing.preview import EditPreview
from .._checks.finding import FAIL, WARN, Finding
from .._evidence.queries import QueryPlan
from .._observe.collector import EvidenceCollector
from .._ownership.conflict import Conflict
from .._ownership.conflicts import find_conflicts
from .._ownership.usage import UsageLookup
from .._site.site import Site
from . import guard, remedies

CONFLICT_ID = "guard.conflict"
_OWNERSHIP_CHECKS = ("dhcp.reservation", "net.node_ip_free", "net.vip_free")


@dataclass
class RepairReview:
    """Conflicts and previews. They are separate from the checks' evidence, so that they change no check's result."""

    conflicts: list[Conflict] = field(default_factory=list)
    previews: list[EditPreview] = field(default_factory=list)

    JSON_KEYS = {"previews": "drafts"}

    def apply_to_findings(self, findings: list[Finding]) -> list[Finding]:
        previews = {preview.key: preview for preview in self.previews}
        site_guard = guard.Guard(self.conflicts)
        return [remedies.apply_previews(site_guard.restrict_finding(finding), previews) for finding in findings]

    def build_conflict_findings(self, findings: Sequence[Finding], finding_id: str = CONFLICT_ID) -> list[Finding]:
        """Return a finding for each conflict, unless one of `findings` already fails for the same two owners."""
        reports = [finding for finding in findings if finding.status == FAIL and finding.id in _OWNERSHIP_CHECKS]
        return [
            _build_finding(conflict, finding_id)
            for conflict in self.conflicts
            if conflict.subject and not any(_is_report_of(finding, conflict) for finding in reports)
        ]

    def collect_conflicts(self, collector: EvidenceCollector, findings: list[Finding], is_forced: bool = False) -> None:
        """Query the site if one of `findings` would edit a server, or if `is_forced`."""
        fixes = [finding.fix for finding in findings if finding.fix and guard.has_server_fix(finding)]

        def plan_queries(site: Site, is_first: bool) -> QueryPlan:
            lookup = UsageLookup(site)
            self.conflicts = find_conflicts(lookup, fixes)
            return lookup.query_plan

        if collector.plan.has_site_checks and (fixes or is_forced):
            collector.collect_evidence(plan_queries)

    def collect_previews(self, collector: EvidenceCollector, findings: list[Finding]) -> None:
        query_plan = remedies.plan_preview_queries(
            collector.build_site(), self.apply_to_findings(findings), collector.paths
        )
        collector.collect_evidence(lambda site, is_first: query_plan)
        self.previews = collector.previews


def _build_finding(conflict: Conflict, finding_id: str) -> Finding:
    finding = Finding(
        FAIL, conflict.subject, conflict.fact, remedy=conflict.advice, id=finding_id, nodes=conflict.nodes
    )
    return finding if conflict.is_certain else replace(finding, status=WARN, uncertainty=conflict.advice)


def _is_report_of(finding: Finding, conflict: Conflict) -> bool:
    return conflict.subject in finding.subject.split() and conflict.owner in f"{finding.summary} {finding.observed}"


def select_due_findings(findings: list[Finding], requested: Sequence[str]) -> list[Finding]:
    """Return `findings` without the warnings whose on-request repair is not in `requested`.

    Correct sites have such warnings too, and should not pay for conflict detection or previews.
    """
    return [
        finding
        for finding in findings
        if finding.status != WARN or not finding.fix or not finding.fix.on_request or finding.id in requested
    ]
