"""Helpers for the config checks: findings that refer to a line of a config file, and fixes for install-config."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..._desired.fix import Fix
from ..._desired.platform import EditInstallConfig
from ..._plan.tree import Value
from ..._site.site import Site
from ..abbreviations import record_abbreviation
from ..finding import FIX_AND_RERUN, Causes, Finding, make_pass_finding, make_skip_finding

MOVE_OR_REMOVE = "Move its content to the documented key, or remove it."
_MAX_DISPLAY_LENGTH = 120
_MAX_FINDINGS = 20


def format_config_value(value: Value) -> str:
    if not value:
        return f"no {value.path}"
    text = value.text or ", ".join(filter(None, (entry.text or entry.get("cidr").text for entry in value.items)))
    return f"{value.path}: {text[:_MAX_DISPLAY_LENGTH]}" if text else value.path


def make_config_finding(
    status: str, value: Value, summary: str, expected: str, remedy: str = "", fix: Fix | None = None
) -> Finding:
    """Return a finding at the location of `value`. Its cause key for later checks is `value.path`."""
    remedy = remedy or f"{'Correct' if value else 'Set'} {value.path}."
    return Finding(
        status,
        str(value.location),
        summary,
        expected=expected,
        observed=format_config_value(value),
        remedy=remedy,
        fix=fix,
        cause_keys=[value.path],
    )


def make_config_fix(site: Site, on_request: bool = False, **desired: Any) -> Fix | None:
    inputs = site.plan.inputs
    if inputs.config.is_from_state_file or inputs.cluster_instance:
        return None
    return Fix([inputs.host], [EditInstallConfig(inputs.path, desired)], on_request)


def prepend_host_names(hosts: list[Value], findings: Iterable[Finding]) -> list[Finding]:
    """Return `findings`, with the host's name before the summary of those that concern one of `hosts`."""
    names = {host.path: (host.get("hostname") or host.get("name")).text[:_MAX_DISPLAY_LENGTH] for host in hosts}
    named_findings = []
    for finding in findings:
        path_prefix, bracket, _ = finding.cause_keys[0].partition("]")
        name = names.get(path_prefix + bracket)
        named_findings.append(replace(finding, summary=f"{name}: {finding.summary}") if name else finding)
    return named_findings


def limit_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Truncate a long list of `findings`, failures first. The last one inherits the omitted ones' cause keys."""
    retained = list(findings)
    if len(retained) <= _MAX_FINDINGS:
        return retained
    retained.sort(key=lambda finding: finding.status != "fail")
    last, *omitted = retained[_MAX_FINDINGS - 1 :]
    summary = f"{last.summary} {len(omitted)} more findings of this check are not listed."
    record_abbreviation(summary, (f"{finding.subject}\n{finding.summary}" for finding in omitted))
    cause_keys = [key for finding in (last, *omitted) for key in finding.cause_keys]
    return [*retained[: _MAX_FINDINGS - 1], replace(last, summary=summary, cause_keys=cause_keys)]


def complete_findings(
    site: Site, findings: Iterable[Finding], checked_values: list[Value], pass_summary: str
) -> Iterator[Finding]:
    """Yield `findings`, then a skip if any of `checked_values` has a type error, or a pass if there is no finding."""
    retained = limit_findings(findings)
    mistyped = next((value for root in checked_values for value in (root, *root.walk()) if value.has_wrong_type), None)
    yield from retained
    if mistyped:
        location = mistyped.location
        yield make_skip_finding(str(location), f"Depends on config.syntax ({location}).", FIX_AND_RERUN)
    elif not retained:
        yield make_pass_finding(site.plan.source, pass_summary)


def skip_if_reported(causes: Causes, value: Value, finding: Finding) -> Finding:
    return causes.make_dependency_skip(str(value.location), value.path) or finding
