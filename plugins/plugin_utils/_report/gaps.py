"""Explains why a report without failures is still incomplete, and which input resolves each reason."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._checks.access import OFFLINE
from .._checks.finding import ERROR, FIX_AND_RERUN, SKIP, WARN, format_list

# A finding in the structure of report.json.
FindingRow = Mapping[str, Any]
_DIAGNOSIS_AREA = "diagnose"
_RETIREMENT_AREA = "retire"


def list_gaps(findings: Sequence[FindingRow]) -> list[str]:
    """Return the sentences that explain an incomplete verdict, or none if `findings` leave no gap."""
    if not findings:
        return ["No selected check applies to this install. Change preflight_only or preflight_skip."]
    is_retirement = get_area(findings[0]) == _RETIREMENT_AREA
    describe_skips = _describe_unretired_entries if is_retirement else _describe_skipped_areas
    return [*_describe_errors(findings), *describe_skips(findings)]


def get_area(finding: FindingRow) -> str:
    return str(finding["id"]).partition(".")[0]


def _describe_errors(findings: Sequence[FindingRow]) -> Iterator[str]:
    errors = [finding for finding in findings if finding["status"] == ERROR]
    if errors:
        check_ids = format_list(finding["id"] for finding in errors)
        yield f"The result of {check_ids} is unknown. {_get_main_remedy(errors)}".strip()


def _describe_skipped_areas(findings: Sequence[FindingRow]) -> Iterator[str]:
    evaluated_areas = {get_area(finding) for finding in findings if finding["status"] != SKIP}
    skips_by_area: dict[str, list[FindingRow]] = {}
    for finding in findings:
        if get_area(finding) not in evaluated_areas:
            skips_by_area.setdefault(get_area(finding), []).append(finding)
    if _DIAGNOSIS_AREA in skips_by_area:
        yield "No root cause was confirmed. Add more logs to preflight_logs, or see the remedy of diagnose.cause."
        return
    # The other areas of a diagnosis are candidate causes, not required checks.
    if not skips_by_area or _DIAGNOSIS_AREA in evaluated_areas:
        return
    yield f"All checks in {format_list(skips_by_area)} were skipped."
    areas_by_remedy: dict[str, list[str]] = {}
    for area, skips in skips_by_area.items():
        areas_by_remedy.setdefault(_get_area_remedy(skips), []).append(area)
    for remedy, areas in areas_by_remedy.items():
        yield f"For {', '.join(areas)}: {remedy}"
    yield f"To accept that gap, add {','.join(skips_by_area)} to preflight_skip."


def _describe_unretired_entries(findings: Sequence[FindingRow]) -> Iterator[str]:
    """Yield a sentence for each skip or warning of a retirement, since each may be a remaining entry."""
    open_findings = [finding for finding in findings if finding["status"] in (SKIP, WARN)]
    for check_id in dict.fromkeys(finding["id"] for finding in open_findings):
        first = next(finding for finding in open_findings if finding["id"] == check_id)
        yield f"{check_id}: {first['summary']} {_get_main_remedy([first])}".strip()
    if open_findings:
        yield "To accept that, set preflight_fail_on=fail."


def _get_area_remedy(skips: Sequence[FindingRow]) -> str:
    remedy = _get_main_remedy(skips)
    if remedy:
        return remedy
    if any(finding["summary"] == OFFLINE for finding in skips):
        return "Run without preflight_offline."
    return str(skips[0]["summary"])


def _get_main_remedy(findings: Sequence[FindingRow]) -> str:
    """Return the first line of the remedy that most of `findings` have, or an empty string."""
    first_lines = (finding["remedy"].partition("\n")[0] for finding in findings)
    counts = Counter(line for line in first_lines if line not in ("", FIX_AND_RERUN))
    return str(max(counts, key=counts.__getitem__, default=""))
