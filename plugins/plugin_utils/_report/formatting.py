"""Labels and text formatting that all report formats share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from ...module_utils._addresses import remove_duplicates
from .._checks.finding import FIX_AND_RERUN

FAULT_STATUSES = ("fail", "error", "warn")
# The label of each verdict or change status, and the finding status whose colour it uses.
VERDICT_LABELS = {"not_ready": ("NOT READY", "fail"), "incomplete": ("INCOMPLETE", "warn"), "ready": ("READY", "pass")}
CHANGE_LABELS = {
    "changed": ("REPAIRED", "pass"),
    "would_change": ("WOULD REPAIR", "warn"),
    "unchanged": ("NEEDS A MANUAL CHANGE", "warn"),
    "refused": ("LEFT ALONE", "warn"),
    "held_back": ("HELD BACK", "warn"),
    "rolled_back": ("ROLLED BACK", "fail"),
    "failed": ("REPAIR FAILED", "fail"),
}
# The `observed` value of these checks is printed regardless of their status.
CHECKS_WITH_TABLE = ("rehearsal.lb_path", "diagnose.cause")
STATUS_BY_STEP_STATE = {"broken": "fail", "proved": "pass", "partial": "warn", "unseen": "skip"}
_MAX_SUMMARIES = 3
_COUNT_LABELS = {"fail": "failed", "error": "unknown", "warn": "warned", "skip": "skipped", "pass": "passed"}
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def sanitize_text(text: str) -> str:
    """Replace the control characters in `text`, which could manipulate a terminal or make XML invalid."""
    return _UNPRINTABLE.sub("?", text.replace("\t", " "))


def format_counts(counts: Mapping[str, int]) -> str:
    statuses = (status for status, count in counts.items() if count or status in ("fail", "skip"))
    return ", ".join(f"{counts[status]} {_COUNT_LABELS[status]}" for status in statuses)


def format_verdict(report: Mapping[str, Any]) -> str:
    label = VERDICT_LABELS[report["verdict"]][0]
    return label.replace("READY", "RETIRED") if "retired" in report else label


def format_closing_line(report: Mapping[str, Any]) -> str:
    subject = ", ".join(report.get("retired", [report["cluster"]]))
    return sanitize_text(
        f"{format_verdict(report)}: {subject} ({format_counts(report['counts'])}){format_selection_suffix(report)}"
    )


def format_selection(report: Mapping[str, Any]) -> str:
    """Return the variables that left checks out, such as "preflight_only=config", or an empty string."""
    selection = report.get("selection") or {}
    return " and ".join(f"preflight_{key}={','.join(selection[key])}" for key in ("only", "skip") if selection.get(key))


def format_selection_suffix(report: Mapping[str, Any]) -> str:
    selection = format_selection(report)
    return f", limited by {selection}" if selection else ""


def format_title(report: Mapping[str, Any]) -> str:
    if "retired" in report:
        return f"Retirement in {report['cluster']}"
    if "logs" in report:
        line_count = report["logs"]["lines"]
        file_count = report["logs"]["files"]
        log_size = f"{_format_count(line_count, 'line')} in {_format_count(file_count, 'file')}"
        return f"Diagnosis of {report['cluster']}: {log_size}"
    plan = report["plan"]
    install_type = f"{plan['method'].upper()} on platform {plan['platform']}, " if plan["platform"] else ""
    return (
        f"Preflight of {report['cluster']}: {install_type}phase {plan['phase']}{', offline' if plan['offline'] else ''}"
    )


def list_header_rows(report: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return the label and value of each input that was read or inferred."""
    if "retired" in report:
        return [("to retire", ", ".join(report["retired"]))]
    if "logs" in report:
        return [("logs", path) for path in report["logs"]["paths"]]
    plan = report["plan"]
    roles = ", ".join(f"{count} {role}" for role, count in Counter(node["role"] for node in plan["nodes"]).items())
    addresses = [
        f"{key} {', '.join(target['addresses'])}{_format_inferred_suffix(target['inferred'])}"
        for key, target in plan["addresses"].items()
        if target["addresses"]
    ]
    rows = {
        "config": plan["install_config"],
        "version": f"{plan['version']} ({plan['version_source']})",
        "network": plan["networks"]
        and ", ".join(plan["networks"]) + _format_inferred_suffix(plan["networks_inferred"]),
        "nodes": roles and roles + _format_inferred_suffix(any(node["inferred"] for node in plan["nodes"])),
        "addresses": "; ".join(addresses),
        "resolvers": plan["resolvers"] and f"{', '.join(plan['resolvers'])} ({plan['resolvers_source']})",
    }
    return [(label, value) for label, value in rows.items() if value]


def format_repair_hint(finding: Mapping[str, Any], report: Mapping[str, Any]) -> str:
    if finding["on_request"]:
        return f"remediate.yml, with {finding['id']} in preflight_fix"
    return "remediate.yml" if finding["fixable"] and "changes" not in report else ""


def group_skips(findings: list[Mapping[str, Any]]) -> dict[str, list[str]]:
    """Return the IDs of the skipped checks by reason. Skips that the same input would resolve share one entry."""
    groups: dict[str, list[Mapping[str, Any]]] = {}
    for finding in findings:
        if finding["status"] == "skip":
            has_specific_remedy = finding["remedy"] not in ("", FIX_AND_RERUN)
            key = finding["remedy"] if has_specific_remedy else finding["summary"]
            groups.setdefault(key, []).append(finding)
    ids_by_reason = {}
    for key, group in groups.items():
        summaries = remove_duplicates(finding["summary"] for finding in group)
        reason = " ".join(remove_duplicates([*summaries[:_MAX_SUMMARIES], key]))
        ids_by_reason[reason] = remove_duplicates(finding["id"] for finding in group)
    return ids_by_reason


def group_steps(report: Mapping[str, Any]) -> dict[tuple[str, str], list[str]]:
    """Return the step names, grouped by state and next action, with the broken steps first."""
    groups: dict[tuple[str, str], list[str]] = {}
    for step in sorted(report["steps"], key=lambda step: list(STATUS_BY_STEP_STATE).index(step["state"])):
        groups.setdefault((step["state"], step["to_prove"]), []).append(step["name"])
    return groups


def list_next_actions(report: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return the user's next actions, each with the ID of its check or an empty string."""
    faults = [finding for finding in report["findings"] if finding["status"] in ("fail", "error")]
    actions = [(finding["summary"], finding["id"]) for finding in faults[:_MAX_SUMMARIES]]
    if len(faults) > _MAX_SUMMARIES:
        actions.append((f"And {len(faults) - _MAX_SUMMARIES} more, below.", ""))
    repairable = [finding for finding in faults if format_repair_hint(finding, report) and not finding["on_request"]]
    if repairable:
        check_ids = remove_duplicates(finding["id"] for finding in repairable)
        actions.append((f"Run remediate.yml: it repairs {', '.join(check_ids)}.", ""))
    if not faults:
        actions += [
            (f"To prove {', '.join(names)}: {action}", "")
            for (_, action), names in group_steps(report).items()
            if action
        ]
    return actions


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _format_inferred_suffix(is_inferred: bool) -> str:
    return " (inferred)" if is_inferred else ""
