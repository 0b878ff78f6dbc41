"""Groups the fixes of findings into repair steps, and selects the steps of the next round."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .._checks.finding import FAIL, WARN, Finding
from .._desired import kinds
from .._desired.fix import Edit, Fix, merge_options
from .._desired.kinds import REPAIR_KINDS, RepairKind
from .._plan.model import CONTROLLER
from .._site.site import Site
from .result import RepairResult

_WARNINGS_REPAIRED = ("dhcp.lease_time", "ovn.dns_records")


@dataclass
class RepairStep:
    """One call of one kind on one host."""

    kind: RepairKind
    host: str
    by_update: bool = False
    edits_by_check: dict[str, list[Edit]] = field(default_factory=dict)
    # One for each fix, so that none is tried twice.
    fix_keys: list[str] = field(default_factory=list)

    @property
    def checks(self) -> list[str]:
        return list(self.edits_by_check)

    @property
    def role(self) -> str:
        return self.kind.role

    @property
    def desired(self) -> dict[str, Any]:
        return merge_options(edit for edits in self.edits_by_check.values() for edit in edits)


@dataclass
class CompletedRepair:
    step: RepairStep
    result: RepairResult


def should_repair(finding: Finding, requested: Sequence[str]) -> bool:
    if not finding.fix or finding.status not in (FAIL, WARN):
        return False
    by_default = finding.status == FAIL or finding.id in _WARNINGS_REPAIRED
    return finding.id in requested or (by_default and not finding.fix.on_request)


def narrow_request(requested: list[str], findings: list[Finding], explicit_ids: list[str]) -> list[str]:
    """Return `requested` without the checks that have an irreversible fix, unless `explicit_ids` has their exact ID."""
    irreversible = {finding.id for finding in findings if finding.fix and finding.fix.is_irreversible}
    return [check_id for check_id in requested if check_id in explicit_ids or check_id not in irreversible]


def get_target_hosts(fix: Fix, can_update: bool) -> list[tuple[str, bool]]:
    return [(CONTROLLER, True)] if fix.by_update and can_update else [(host, False) for host in fix.hosts]


def get_fix_key(fix: Fix) -> str:
    return json.dumps(fix.desired, sort_keys=True)


def list_pending_steps(
    findings: list[Finding], requested: Sequence[str], can_update: bool, completed: list[CompletedRepair]
) -> list[RepairStep]:
    """Return the steps that are not yet tried. A repair can reveal findings that its cause had hidden."""
    attempted = {(repair.step.host, key) for repair in completed for key in repair.step.fix_keys}
    failed = {(repair.step.kind, repair.step.host) for repair in completed if repair.result.has_failed}
    steps: dict[tuple[RepairKind, str, bool], RepairStep] = {}
    for finding in findings:
        fix = finding.fix
        if not fix or not should_repair(finding, requested):
            continue
        if not fix.is_approved:
            raise RuntimeError(f"The fix of {finding.id} has not passed the guard.")
        key = get_fix_key(fix)
        for host, by_update in get_target_hosts(fix, can_update):
            if (host, key) in attempted or (fix.kind, host) in failed:
                continue
            step = steps.setdefault((fix.kind, host, by_update), RepairStep(fix.kind, host, by_update))
            step.edits_by_check.setdefault(finding.id, []).extend(fix.edits)
            step.fix_keys.append(key)
    return sorted(steps.values(), key=lambda step: REPAIR_KINDS.index(step.kind))


def list_recovery_steps(site: Site, run: str, completed: list[CompletedRepair]) -> list[RepairStep]:
    """Return a step for each host on which an earlier run was interrupted."""
    attempted = {repair.step.host for repair in completed if repair.step.kind is kinds.RECOVERY}
    hosts = [host.name for host in site.evidence.values() if any(entry.run != run for entry in host.interrupted_runs)]
    return [
        RepairStep(kinds.RECOVERY, name) for name in hosts if name in site.plan.hosts.servers and name not in attempted
    ]


def select_next_steps(steps: list[RepairStep], completed: list[CompletedRepair]) -> list[RepairStep]:
    """Return the `steps` to execute before the site is checked again.

    A round edits at most one load balancer, and none after one has failed, so that a redundant pair keeps one working.
    """
    if steps and steps[0].kind is kinds.RECOVERY:
        # Until recovery is complete, the running configuration may differ from the files.
        return [step for step in steps if step.kind is kinds.RECOVERY]
    if steps and steps[0].kind is kinds.INSTALL_CONFIG:
        return steps[:1]  # The desired state of the servers follows from it.
    selected = [step for step in steps if step.kind is not kinds.BALANCER]
    if not any(repair.step.kind is kinds.BALANCER and repair.result.has_failed for repair in completed):
        selected += [step for step in steps if step.kind is kinds.BALANCER][:1]
    return selected
