"""Decides whether a report fails the play, and builds the failure message."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._checks.finding import ERROR, FAIL, FIX_AND_RERUN, PASS, SKIP, WARN
from .._repair.result import FAILED, REFUSED, ROLLED_BACK, WOULD_CHANGE
from . import formatting, gaps
from .coverage import find_unproved_steps

_FAILING_STATUSES = {"fail": (FAIL, ERROR), "incomplete": (FAIL, ERROR), "warn": (FAIL, ERROR, WARN), "never": ()}
_MODES_REQUIRING_READY = ("incomplete", "warn")
_MAX_NAMED_FAULTS = 3


def get_failure_message(report: Mapping[str, Any], fail_on: str, required: list[str]) -> str:
    """Return the play's failure message, or an empty string if the play succeeds."""
    faults = _list_faults(report, _FAILING_STATUSES[fail_on])
    unproved_steps = find_unproved_steps(report["steps"], required)
    incomplete_reason = get_incomplete_reason(report, fail_on)
    if not faults and not unproved_steps and not incomplete_reason:
        return ""
    verdict = [
        f"{formatting.format_closing_line(report)}.",
        incomplete_reason or report["reason"],
        *faults[:_MAX_NAMED_FAULTS],
    ]
    if len(faults) > _MAX_NAMED_FAULTS:
        verdict.append(f"And {len(faults) - _MAX_NAMED_FAULTS} more, above.")
    steps = [
        f"The required step {step['name']} is {step['state']}. {step['to_prove']}".strip() for step in unproved_steps
    ]
    sentences = [*verdict, *steps] if faults else [*steps, *verdict]
    return formatting.sanitize_text(" ".join(filter(None, sentences)))


def get_incomplete_reason(report: Mapping[str, Any], fail_on: str) -> str:
    """Return why the result is incomplete, if `fail_on` makes that a failure.

    For a dry run, the result is the one that is predicted after its repairs.
    """
    if fail_on not in _MODES_REQUIRING_READY:
        return ""
    if report["verdict"] != "not_ready":
        return str(report["reason"])
    findings = _predict_findings(report)
    if any(finding["status"] == FAIL for finding in findings):
        return ""
    reasons = [*report.get("unverified", []), *gaps.list_gaps(findings)]
    return " ".join(["After these changes the result would be INCOMPLETE.", *reasons]) if reasons else ""


def _predict_findings(report: Mapping[str, Any]) -> list[gaps.FindingRow]:
    """Return the findings, with `pass` for those that a dry run would repair and for the skips that await them."""
    changes = report.get("changes", [])
    planned_checks = {
        check
        for change in changes
        if change["status"] == WOULD_CHANGE and not change["refused"]
        for check in change["checks"]
    }
    # A check that is repaired on one host and refused on another still fails.
    planned_checks -= {check for change in changes if change["status"] == REFUSED for check in change["checks"]}

    def is_resolved(finding: gaps.FindingRow) -> bool:
        if finding["status"] == SKIP:
            return bool(planned_checks) and finding["remedy"] == FIX_AND_RERUN
        return finding["id"] in planned_checks and finding["fixable"] and not finding["on_request"]

    return [{**finding, "status": PASS} if is_resolved(finding) else finding for finding in report["findings"]]


def _list_faults(report: Mapping[str, Any], statuses: tuple[str, ...]) -> list[str]:
    if not statuses:
        return []
    stopped_repairs = [
        f"{formatting.CHANGE_LABELS[change['status']][0]}: {change['role']} on {change['host']}."
        for change in report.get("changes", [])
        if change["status"] in (ROLLED_BACK, FAILED) or change["holders"]
    ]
    findings = [finding for finding in _predict_findings(report) if finding["status"] in statuses]
    return [*stopped_repairs, *(f"{finding['id']}: {finding['summary']}" for finding in findings)]
