"""Builds the report's `changes` list, which describes each repair."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...module_utils._addresses import remove_duplicates
from .._checks.finding import Finding
from .._desired import kinds
from .._desired.fix import Edit
from .._repair.result import CHANGED, HELD_BACK, REFUSED, UNCHANGED, WOULD_CHANGE, RepairResult
from .._repair.steps import CompletedRepair, RepairStep, get_target_hosts, should_repair


def build_change_entries(
    completed: list[CompletedRepair], held_back: list[RepairStep], findings: list[Finding]
) -> list[dict[str, Any]]:
    """Return an entry for each step. `findings` are those after the steps or, in a dry run, before them."""
    entries = []
    for repair in completed:
        if repair.step.kind is kinds.RECOVERY and repair.result.status == UNCHANGED:
            continue  # The run that seemed interrupted has ended by itself.
        entries.append(_build_entry(repair.step, repair.result, _list_repaired_checks(repair, findings)))
    result = RepairResult(HELD_BACK, ["Not tried, because the repair of another load balancer failed."])
    return entries + [_build_entry(step, result, step.checks) for step in held_back]


def _list_repaired_checks(repair: CompletedRepair, findings: list[Finding]) -> list[str]:
    """Return the checks of `repair`, without those whose edits were all refused."""
    step = repair.step
    status = repair.result.status
    if status not in (CHANGED, WOULD_CHANGE) or not repair.result.refused:
        return step.checks
    refused: set[tuple[str, ...]] = set()
    for finding in findings:
        if finding.fix and (status == CHANGED or finding.is_refused):
            refused.update(_get_edit_key(finding.id, edit) for edit in finding.fix.edits)
    repaired = [
        check_id
        for check_id, edits in step.edits_by_check.items()
        if any(_get_edit_key(check_id, edit) not in refused for edit in edits if not edit.is_template)
    ]
    return repaired or step.checks


def _get_edit_key(check_id: str, edit: Edit) -> tuple[str, ...]:
    return check_id, *edit.get_footprint().identifiers


def build_blocked_entries(findings: list[Finding], requested: Sequence[str], can_update: bool) -> list[dict[str, Any]]:
    """Return an entry for each kind and host of which the guard has blocked a repair."""
    entries: dict[tuple[kinds.RepairKind, str], dict[str, Any]] = {}
    for finding in findings:
        blocked = finding.blocked_fix
        if not blocked or not should_repair(replace(finding, fix=blocked.fix), requested):
            continue
        for host, _ in get_target_hosts(blocked.fix, can_update):
            step = RepairStep(blocked.fix.kind, host)
            entry = entries.setdefault((step.kind, host), _build_entry(step, RepairResult(REFUSED), []))
            for key, values in (("checks", [finding.id]), ("refused", blocked.reasons), ("holders", blocked.owners)):
                entry[key] = remove_duplicates([*entry[key], *values])
    return list(entries.values())


def _build_entry(step: RepairStep, result: RepairResult, checks: list[str]) -> dict[str, Any]:
    return {
        "role": step.role,
        "host": step.host,
        "checks": checks,
        "status": result.status,
        "message": " ".join(result.messages),
        "refused": result.refused,
        "holders": [],
        "files": result.files,
        "backups": result.backups,
        "diff": result.diff,
    }
