"""Renders the report for a terminal: failures first, then condensed skips and passes, then the verdict."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Callable

from ...module_utils._addresses import remove_duplicates
from . import formatting
from .build import get_area_name
from .formatting import FAULT_STATUSES, sanitize_text

# Takes a text and a status.
Colorizer = Callable[[str, str], str]

_WIDTH = 110
_INDENT = " " * 6


def render_terminal(
    report: Mapping[str, Any], colorize: Colorizer = lambda text, status: text, with_diffs: bool = False
) -> str:
    def format_line(text: str, status: str) -> str:
        return colorize(sanitize_text(text), status)

    findings = report["findings"]
    header = [formatting.format_title(report)]
    header += [f"  {label:10} {value}" for label, value in formatting.list_header_rows(report)]
    lines = ["", *map(sanitize_text, header), ""]
    for change in report.get("changes", []):
        label, status = formatting.CHANGE_LABELS[change["status"]]
        lines.append(format_line(f"{label}  {', '.join(change['checks'])}  {change['host']}", status))
        lines += map(sanitize_text, _format_change_details(change, with_diffs))
        lines.append("")
    for request in report.get("not_repaired", []):
        lines.append(format_line(f"NOT REPAIRED  {request['id']}", "warn"))
        lines += map(sanitize_text, _wrap_text(request["reason"], _INDENT, _INDENT))
        lines.append("")
    for finding in findings:
        status = finding["status"]
        if status not in FAULT_STATUSES:
            continue
        lines.append(format_line(f"{status.upper():5} {finding['id']}  {finding['subject']}", status))
        lines += map(sanitize_text, _format_finding_details(finding))
        if hint := formatting.format_repair_hint(finding, report):
            lines.append(f"{_INDENT}repair:   {hint}")
        lines.append("")
    for reason, check_ids in formatting.group_skips(findings).items():
        lines.append(format_line(f"SKIP  {_format_check_ids(check_ids)}", "skip"))
        lines += map(sanitize_text, _wrap_text(reason, _INDENT, _INDENT))
    lines += [format_line(line, "pass") for line in _format_passes(findings)]
    for finding in findings:
        if finding["id"] in formatting.CHECKS_WITH_TABLE and finding["status"] in ("pass", "skip"):
            lines += [_INDENT + sanitize_text(row) for row in finding["observed"].splitlines()]
    lines.append("")
    if report["steps"]:
        lines.append("Steps of the install")
        for (state, action), names in formatting.group_steps(report).items():
            text = f"{', '.join(names)}: {action}" if action else ", ".join(names)
            status = formatting.STATUS_BY_STEP_STATE[state]
            lines += [format_line(line, status) for line in _wrap_text(text, f"  {state:10} ", " " * 13)]
        lines.append("")
    _, verdict_status = formatting.VERDICT_LABELS[report["verdict"]]
    closing_lines = [formatting.format_closing_line(report), *_wrap_text(report["reason"], "", "")]
    lines += [format_line(line, verdict_status) for line in closing_lines]
    return "\n".join(lines)


def _wrap_text(text: str, first_indent: str, hanging_indent: str) -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=first_indent,
        subsequent_indent=hanging_indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _format_finding_details(finding: Mapping[str, Any]) -> Iterator[str]:
    yield from _wrap_text(finding["summary"], _INDENT, _INDENT)
    hanging_indent = _INDENT + " " * 10
    if finding.get("source"):
        yield f"{_INDENT}{'from:':10}{finding['source']}"
    for key in ("expected", "observed", "remedy"):
        first_line, *lines_to_paste = finding[key].split("\n")
        yield from _wrap_text(first_line, f"{_INDENT}{key + ':':10}", hanging_indent)
        # The other lines are for pasting, so they are not wrapped.
        yield from (hanging_indent + line for line in lines_to_paste)


def _format_change_details(change: Mapping[str, Any], with_diffs: bool) -> Iterator[str]:
    for text in filter(None, [change["message"], *change["refused"]]):
        first_line, *lines_to_paste = text.split("\n")
        yield from _wrap_text(first_line, _INDENT, _INDENT)
        yield from (_INDENT + line for line in lines_to_paste)
    if change["status"] in ("changed", "would_change"):
        yield from (f"{_INDENT}file:     {path}" for path in change["files"])
        yield from (f"{_INDENT}backup:   {path}" for path in change["backups"])
        yield from (_INDENT + line for line in change["diff"].splitlines() if with_diffs or not change["files"])


def _format_check_ids(check_ids: list[str]) -> str:
    count_by_area = Counter(map(get_area_name, check_ids))
    joined_ids = ", ".join(check_ids)
    return (
        joined_ids
        if len(joined_ids) < _WIDTH
        else ", ".join(f"{area} ({count})" for area, count in count_by_area.items())
    )


def _format_passes(findings: list[Mapping[str, Any]]) -> Iterator[str]:
    failing_ids = {finding["id"] for finding in findings if finding["status"] in FAULT_STATUSES}
    passed_ids = remove_duplicates(
        finding["id"] for finding in findings if finding["status"] == "pass" and finding["id"] not in failing_ids
    )
    for area in remove_duplicates(map(get_area_name, passed_ids)):
        names = [check_id.partition(".")[2] for check_id in passed_ids if get_area_name(check_id) == area]
        yield f"PASS  {area}: {', '.join(names)}"
