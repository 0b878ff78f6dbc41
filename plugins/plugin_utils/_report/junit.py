"""Renders the report as JUnit XML, with a test case for each finding and for each other reason to fail the play."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

from .build import get_area_name
from .coverage import find_unproved_steps
from .formatting import CHANGE_LABELS, format_selection, sanitize_text
from .gate import get_incomplete_reason

_TAG_BY_STATUS = {"fail": "failure", "error": "error", "skip": "skipped"}


def render_junit(report: Mapping[str, Any], fail_on: str, required: list[str]) -> str:
    tag_by_status = {**_TAG_BY_STATUS, "warn": "failure"} if fail_on == "warn" else _TAG_BY_STATUS
    cluster = sanitize_text(report["cluster"])
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=cluster)
    if selection := format_selection(report):
        properties = ElementTree.SubElement(suite, "properties")
        ElementTree.SubElement(properties, "property", name="selection", value=sanitize_text(selection))
    name_counts: Counter[str] = Counter()
    for finding in (*report["findings"], *_iter_failed_repairs(report), *_iter_failed_gates(report, fail_on, required)):
        name = sanitize_text(f"{finding['id']} {finding['subject']}")
        status = finding["status"]
        name_counts[name] += 1
        # CI systems keep only one of two cases with the same name.
        if name_counts[name] > 1:
            name += f" ({name_counts[name]})"
        case = ElementTree.SubElement(
            suite, "testcase", classname=f"{cluster}.{get_area_name(finding['id'])}", name=name
        )
        details = [f"{key}: {finding[key]}" for key in ("source", "expected", "observed", "remedy") if finding.get(key)]
        result = ElementTree.SubElement(case, tag_by_status.get(status, "system-out"))
        result.text = sanitize_text("\n".join([f"{status.upper()}: {finding['summary']}", *details]))
        if status in tag_by_status:
            result.set("message", sanitize_text(finding["summary"]))
    path_by_attribute = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for element in (root, suite):
        element.attrib.update({key: str(len(suite.findall(path))) for key, path in path_by_attribute.items()})
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _iter_failed_repairs(report: Mapping[str, Any]) -> Iterator[dict[str, str]]:
    for change in report.get("changes", []):
        label, status = CHANGE_LABELS[change["status"]]
        if status == "fail":
            summary = f"{label}: {change['message']}"
            yield {"id": f"repair.{change['role']}", "status": status, "subject": change["host"], "summary": summary}


def _iter_failed_gates(report: Mapping[str, Any], fail_on: str, required: list[str]) -> Iterator[dict[str, str]]:
    for step in find_unproved_steps(report["steps"], required):
        summary = f"The step is {step['state']}. {step['to_prove']}".strip()
        yield {"id": f"step.{step['name']}", "status": "fail", "subject": step["title"], "summary": summary}
    if reason := get_incomplete_reason(report, fail_on):
        yield {"id": "verdict", "status": "fail", "subject": "incomplete", "summary": reason}
