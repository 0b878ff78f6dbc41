"""The workflow of retire.yml. Each round finds the remaining entries of the retired nodes, and removes one kind."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._json import to_json
from .._checks.abbreviations import record_abbreviations
from .._checks.attribution import NodeIndex
from .._checks.catalogue import CHECKS
from .._checks.finding import ERROR, FAIL, SKIP, WARN, Finding, format_list
from .._errors import InputError
from .._evidence.model import HostEvidence
from .._evidence.queries import QueryPlan
from .._observe.installer_host import InstallerHost
from .._ownership.usage import UsageLookup
from .._plan.model import Hosts, Node
from .._plan.variables import Variables
from .._repair import steps
from .._repair.review import RepairReview
from .._report import changes
from .._report.build import assemble_report
from .._retire import boot_files, targets
from .._retire.conflicts import find_retirement_conflicts
from .._retire.stale_entries import BOOT, REMOVAL_ORDER, StaleEntryFinder
from .._retire.targets import RetirementTargets
from .._site.site import Site
from .check import RunResult, is_dns_update_enabled
from .observation import SiteAccess, load_run_plan, observe_site
from .remediate import RepairState
from .state import PlanOverrides, RunState

IN_USE = "retire.in_use"


@dataclass
class _Decision:
    """The result of the first round. Later rounds reuse it, because the entries that it is based on are removed."""

    requested: RetirementTargets
    # The part of `requested` that has no conflict.
    approved: RetirementTargets
    review: RepairReview
    boot_findings: list[Finding]


class Retirement:
    def __init__(self, variables: Variables) -> None:
        self.names = [word for text in variables.get_strings("retire") for word in text.split()]
        if not self.names:
            raise InputError("Set preflight_retire to the names of nodes, or to the cluster's domain for all of it.")
        self.can_update = is_dns_update_enabled(variables)
        self.added_nodes: list[Node] = []
        self.decision: _Decision | None = None

    def plan_round(self, variables: Variables, access: SiteAccess, state: RunState, repairs: RepairState) -> RunResult:
        """Observe the site, and return its report with the removals to execute next."""
        hosts = access.hosts
        if self.decision is None and variables.get_text("nodes_config"):
            installer = InstallerHost(variables, access.channels[hosts.installer], HostEvidence(hosts.installer))
            plan, _ = load_run_plan(installer, variables, hosts, state)
            self.added_nodes = plan.new_nodes
        state = replace(state, overrides=self._build_overrides(variables, hosts))
        collector = observe_site(variables, hosts, access.channels, access.paths, state, access.print_message)
        if not collector.plan.has_site_checks:
            reason = collector.plan.blocking_error or "This platform is not supported"
            raise InputError(f"{reason}. Nothing was retired.")
        collector.collect_evidence(self._plan_queries)
        site = collector.build_site()
        lookup = UsageLookup(site)
        if self.decision is None:
            self.decision = self._make_decision(lookup)
            targets.require_known_targets(lookup, self.names, self.decision.requested)
        retired = self.decision.requested
        with record_abbreviations() as abbreviations:
            findings = self.decision.review.apply_to_findings(self._build_findings(lookup, self.decision))
        findings = NodeIndex(retired.nodes).assign_nodes(findings, abbreviations)
        recovery_steps = steps.list_recovery_steps(site, repairs.run, repairs.completed)
        next_steps = recovery_steps or self._select_steps(findings, repairs)
        report = self._build_report(site, retired, findings, repairs)
        return RunResult(site, RepairReview(), report, collector.paths, next_steps, findings)

    def _build_report(
        self, site: Site, retired: RetirementTargets, findings: list[Finding], repairs: RepairState
    ) -> dict[str, Any]:
        rows = [(finding, {"fixable": bool(finding.fix)}) for finding in findings]
        has_gap = any(finding.status in (SKIP, WARN) for finding in findings)
        uncertainties = ["The removal of some entries could not be verified."] if has_gap else []
        names = [site.plan.domain] if retired.is_entire_cluster else [node.name for node in retired.nodes]
        report = assemble_report(site.plan.domain, rows, site.plan.created_at, uncertainties, retired=names, steps=[])
        entries = [
            *changes.build_change_entries(repairs.completed, [], findings),
            *changes.build_blocked_entries(findings, [], self.can_update),
        ]
        report.update(run=repairs.run, changes=to_json(entries))
        return report

    def _build_overrides(self, variables: Variables, hosts: Hosts) -> PlanOverrides:
        """Select no site check except boot.menu, whose boot traces find the files that the nodes are served."""
        overrides = PlanOverrides(phase="before", rehearse=False, nodes_config="")
        without_boot_traces = replace(overrides, only=["config.syntax"], skip=["boot"])
        if "boot.menu" in variables.expand_check_ids("skip", list(CHECKS)) or variables.get_boot_method() == "iso":
            return replace(without_boot_traces, boot="iso")
        # Without a boot server no file is removed, so the traces of the first round are enough.
        if variables.get_bool("offline") or (self.decision and not hosts.boot_servers):
            return without_boot_traces
        return replace(
            overrides, only=["config.syntax", "boot.menu"], skip=[], boot="pxe" if hosts.boot_servers else None
        )

    def _plan_queries(self, site: Site, is_first: bool) -> QueryPlan:
        lookup = UsageLookup(site)
        self._build_findings(lookup, self.decision or self._make_decision(lookup))
        return lookup.query_plan

    def _make_decision(self, lookup: UsageLookup) -> _Decision:
        requested = targets.select_targets(lookup, self.names)
        conflicts = find_retirement_conflicts(lookup, requested, self.added_nodes)
        blocked_names = {name for conflict in conflicts for name in conflict.nodes}
        nodes = [node for node in requested.nodes if node.name not in blocked_names]
        approved = (
            RetirementTargets([], False)
            if requested.is_entire_cluster and conflicts
            else replace(requested, nodes=nodes)
        )
        boot_findings = list(boot_files.find_unremovable_files(lookup.site, approved, format_list(self.names)))
        return _Decision(
            requested, approved, RepairReview(conflicts), [replace(finding, id=BOOT) for finding in boot_findings]
        )

    def _build_findings(self, lookup: UsageLookup, decision: _Decision) -> list[Finding]:
        findings = decision.review.build_conflict_findings([], IN_USE)
        if decision.approved.nodes or decision.approved.is_entire_cluster:
            findings += StaleEntryFinder(
                lookup, decision.approved, self.can_update, decision.boot_findings
            ).find_entries()
        return findings

    def _select_steps(self, findings: list[Finding], repairs: RepairState) -> list[steps.RepairStep]:
        """Return the next removals. Each kind in REMOVAL_ORDER waits until the earlier kinds have no entry left."""
        if any(finding.status == ERROR for finding in findings):
            return []
        if any(repair.result.has_failed for repair in repairs.completed):
            return []
        remaining = [finding for finding in findings if finding.status == FAIL and finding.id in REMOVAL_ORDER]
        blocking = [finding for finding in remaining if not (repairs.check_mode and finding.fix)]
        last_index = min((REMOVAL_ORDER.index(finding.id) for finding in blocking), default=len(REMOVAL_ORDER))
        due_findings = [finding for finding in remaining if REMOVAL_ORDER.index(finding.id) <= last_index]
        pending_steps = steps.list_pending_steps(due_findings, [], self.can_update, repairs.completed)
        pending_steps.sort(key=lambda step: REMOVAL_ORDER.index(step.checks[0]))
        return pending_steps if repairs.check_mode else pending_steps[:1]
