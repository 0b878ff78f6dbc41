"""The workflow of remediate.yml: rounds of checks and repairs, until no repair is left."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Callable

from ...module_utils._json import to_json
from ...module_utils._models.paths import DaemonPaths
from .._checks.catalogue import evaluate_checks
from .._evidence.queries import QueryPlan, ReadQuery
from .._observe.channel import Channel
from .._observe.collector import EvidenceCollector
from .._observe.installer_host import InstallerHost
from .._plan.model import CONTROLLER, FILES, Hosts
from .._plan.variables import Variables
from .._platforms.catalogue import get_platform_driver
from .._repair import requests, service_setup, stale_dns, steps
from .._repair.calls import CallContext, PluginCall, build_call
from .._repair.interrupted import find_interrupted_changes
from .._repair.result import RepairResult
from .._repair.review import RepairReview, select_due_findings
from .._repair.steps import CompletedRepair, RepairStep
from .._report import changes
from .._report.build import build_report
from .._site.site import Site
from .check import RunResult, is_dns_update_enabled, select_requested_fixes
from .observation import SiteAccess, observe_site
from .state import RunState

# Each fix is attempted once, so this limit only stops a site that keeps producing new findings.
_MAX_REPAIRS = 40


@dataclass
class RepairState:
    run: str
    completed: list[CompletedRepair]
    check_mode: bool = False
    # Once a conflict was reported, conflict detection also runs in a round that has nothing to repair.
    has_conflict: bool = False


RoundPlanner = Callable[[Variables, SiteAccess, RunState, RepairState], RunResult]


def plan_repair_round(variables: Variables, access: SiteAccess, state: RunState, repairs: RepairState) -> RunResult:
    """Check the site, and return its report with the repair steps to execute next."""
    collector = observe_site(variables, access.hosts, access.channels, access.paths, state, access.print_message)
    site = collector.build_site()
    review_collector = collector.fork_collector()
    refreshed_site, stale_findings = stale_dns.replace_stale_answers(site, repairs.completed)
    findings = [*find_interrupted_changes(site, repairs.run), *stale_findings, *evaluate_checks(refreshed_site)]
    if variables.get_bool("start_services"):
        review_collector.collect_evidence(service_setup.plan_queries)
        findings = [*service_setup.build_findings(review_collector.build_site()), *findings]

    requested = select_requested_fixes(variables, site, findings)
    can_update_dns = is_dns_update_enabled(variables)
    due_findings = select_due_findings(findings, requested)
    review = RepairReview()
    review.collect_conflicts(review_collector, due_findings, is_forced=repairs.has_conflict)
    findings = [*review.build_conflict_findings(findings), *findings]
    repairs.has_conflict = any(conflict.subject for conflict in review.conflicts)

    pending_steps = _list_recovery_steps(review_collector, access.hosts, repairs)
    pending_steps += steps.list_pending_steps(
        review.apply_to_findings(findings), requested, can_update_dns, repairs.completed
    )
    if len(repairs.completed) >= _MAX_REPAIRS:
        pending_steps = []
    next_steps = pending_steps if repairs.check_mode else steps.select_next_steps(pending_steps, repairs.completed)
    if repairs.check_mode or not next_steps:
        # This is the last round, so its remedies are printed.
        review.collect_previews(review_collector, due_findings)
    findings = review.apply_to_findings(findings)

    report = build_report(refreshed_site, findings, can_update_dns, requested)
    skipped_steps = [] if next_steps else pending_steps
    entries = [
        *changes.build_change_entries(repairs.completed, skipped_steps, findings),
        *changes.build_blocked_entries(findings, requested, can_update_dns),
    ]
    report.update(run=repairs.run, changes=to_json(entries))
    attempted_steps = [*next_steps, *(repair.step for repair in repairs.completed)]
    attempted_checks = {check_id for step in attempted_steps for check_id in step.checks}
    attempted_checks.update(check_id for entry in entries for check_id in entry["checks"])
    unmet_requests = list(requests.find_unmet_requests(site, findings, attempted_checks))
    if unmet_requests:
        report["not_repaired"] = unmet_requests
    return RunResult(site, review, report, collector.paths, next_steps, findings)


def _list_recovery_steps(collector: EvidenceCollector, hosts: Hosts, repairs: RepairState) -> list[RepairStep]:
    """Contact the servers that no selected check needed, because each response lists the interrupted runs."""
    uncontacted = [name for name in hosts.servers if name != FILES and not collector.evidence[name].contacted]
    collector.collect_evidence(lambda site, is_first: QueryPlan({name: [ReadQuery.ADDRESSES] for name in uncontacted}))
    return steps.list_recovery_steps(collector.build_site(), repairs.run, repairs.completed)


def build_step_call(
    result: RunResult,
    step: RepairStep,
    repairs: RepairState,
    variables: Variables,
    host_variables: Variables,
    channels: Mapping[str, Channel],
) -> PluginCall:
    """Return the plugin call for `step`. `host_variables` contains the RELOAD_VARIABLES of its host."""
    site = result.site
    installer_name = site.plan.hosts.installer
    installer = InstallerHost(variables, channels[installer_name], site.evidence[installer_name])
    is_on_controller = site.plan.inputs.host == CONTROLLER
    paths = result.paths.get(step.host, DaemonPaths())
    context = CallContext(
        site, repairs.run, variables, paths, host_variables, lambda path: installer.read_file(path, is_on_controller)
    )
    return build_call(step, context)


def run_remediation(
    variables: Variables,
    access: SiteAccess,
    state: RunState,
    repairs: RepairState,
    execute_step: Callable[[RunResult, RepairStep], RepairResult],
    plan_round: RoundPlanner = plan_repair_round,
) -> RunResult:
    """Alternate `plan_round` and `execute_step` until a round has no steps. Check mode runs only one round."""
    while True:
        result = plan_round(variables, access, state, repairs)
        state = _record_logins(state, result.site)
        repairs.completed += [CompletedRepair(step, execute_step(result, step)) for step in result.steps]
        if repairs.check_mode:
            entries = changes.build_change_entries(repairs.completed, [], result.findings)
            blocked_entries = [entry for entry in result.report["changes"] if entry["holders"]]
            result.report["changes"] = [*to_json(entries), *blocked_entries]
        if repairs.check_mode or not result.steps:
            return result


def _record_logins(state: RunState, site: Site) -> RunState:
    """Return `state` with the logins in the evidence of `site` that the next round must not repeat."""
    bmc_results = {
        name: [bmc for bmc in host.answers.bmcs if bmc.is_login_sent or bmc.login]
        for name, host in site.evidence.items()
    }
    failed_logins = get_platform_driver(site.plan).get_failed_logins(site.evidence[site.plan.hosts.installer])
    return replace(state, failed_logins=failed_logins, bmc_results=bmc_results)
