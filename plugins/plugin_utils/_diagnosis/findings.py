"""Converts causes to findings, under the IDs of the checks that would have detected them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ...module_utils._addresses import (
    format_endpoint,
    normalize_address,
    normalize_host,
    normalize_host_name,
    remove_duplicates,
)
from ...module_utils._logs.model import FailedConnection, LogMatch, ScanResult
from .._checks.check import Check
from .._checks.finding import ERROR, FAIL, PASS, SKIP, WARN, Finding, format_list
from .causes import Cause, InstallTimeline
from .signatures import CERTAIN, HINT, VAGUE, Signatures

LOGS = "diagnose.logs"
CAUSE = "diagnose.cause"
_MAX_CAUSES = 5
_MAX_MATCHES = 3
_MAX_ERRORS = 5
_DNS_FAILURES = ("no_such_host", "servfail", "resolver_silent")
_FAILURE_DESCRIPTIONS = {
    "unreachable": "cannot be reached: the network is unreachable",
    "resolver_silent": "cannot be resolved: no response from the resolver",
    "servfail": "cannot be resolved: SERVFAIL from the resolver",
    "no_such_host": "does not resolve",
    "no_route": "cannot be reached: there is no route to the host",
    "refused": "refuses connections",
    "timeout": "does not respond (timeout)",
    "eof": "accepts connections and closes them",
    "stalled": "accepts connections, but the TLS handshake times out",
    "not_tls": "does not use TLS",
    "tls_alert": "aborts the connection with a TLS alert",
    "unknown_authority": "has a certificate signed by an unknown authority",
    "out_of_date": "has a certificate that has expired or is not yet valid",
    "expired": "has a certificate that has expired",
    "not_yet_valid": "has a certificate that is not yet valid",
    "wrong_name": "has a certificate for another name",
    "no_san": "has a certificate without subject alternative names",
    "proxy_login": "is behind a proxy that requires authentication",
    "proxy_refusal": "cannot be reached: the request returns an HTTP error",
}
# The preflight_phase in which a check runs. Other cluster.* checks use bootstrap.
_PHASE_BY_CHECK = {
    "lb.backend_health": "bootstrap",
    "lb.bootstrap_removed": "installed",
    "cluster.machines": "installed",
    "cluster.csr": "installed",
}


@dataclass
class Diagnosis:
    finding: Finding
    matches: list[LogMatch] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    # Additional keys of the finding in report.json.
    report_flags: dict[str, bool] = field(default_factory=dict)


def diagnose_logs(scan_result: ScanResult, signatures: Signatures, checks: Mapping[str, Check]) -> list[Diagnosis]:
    """Return the diagnoses for `scan_result`, most likely first."""
    timeline = InstallTimeline(scan_result, signatures)
    causes = _select_causes(timeline.rank_causes())
    statuses = [_determine_status(timeline, cause, causes[:index]) for index, cause in enumerate(causes)]
    diagnosis_by_check: dict[str, Diagnosis] = {}
    for cause, status in zip(causes, statuses):
        primary_id, *alternative_ids = cause.signature.checks
        existing = diagnosis_by_check.get(primary_id)
        if not existing or (status == FAIL and existing.finding.status != FAIL):
            diagnosis_by_check[primary_id] = _make_diagnosis(cause, checks[primary_id], status, is_primary=True)
        # Alternative checks are listed only for the first cause and for failures.
        if status == FAIL or cause is causes[0]:
            for check_id in alternative_ids:
                if check_id not in diagnosis_by_check:
                    diagnosis_by_check[check_id] = _make_diagnosis(cause, checks[check_id], WARN, is_primary=False)
    diagnoses = list(diagnosis_by_check.values())
    if FAIL not in statuses:
        diagnoses.append(_make_conclusion(timeline, scan_result, causes))
    return [*diagnoses, *map(Diagnosis, _report_read_errors(scan_result))]


def _select_causes(causes: list[Cause]) -> list[Cause]:
    """Drop the stopped and vague `causes` if the first one is active or certain, because they are its symptoms."""
    best = causes[0] if causes else None
    if best and (best.is_active or best.signature.weight == CERTAIN) and best.signature.weight != HINT:
        causes = [cause for cause in causes if cause.is_active or cause.signature.weight in (CERTAIN, HINT)]
        if best.signature.weight != VAGUE:
            causes = [cause for cause in causes if cause.signature.weight != VAGUE]
    return causes[:_MAX_CAUSES]


def _determine_status(timeline: InstallTimeline, cause: Cause, higher_ranked: list[Cause]) -> str:
    is_certain = cause.signature.weight == CERTAIN
    may_be_transient = cause.signature.transient and not timeline.has_failed
    if cause.signature.weight == HINT:
        return WARN
    if timeline.completion and not (is_certain and timeline.is_after_completion(cause)):
        return WARN
    if timeline.is_in_startup_grace_period(cause) or (may_be_transient and not is_certain):
        return WARN
    if not higher_ranked:
        return FAIL if cause.is_active or (is_certain and not may_be_transient) else WARN
    reported_lines = {(match.file, match.line) for other in higher_ranked for match in other.matches}
    is_reported = (cause.matches[0].file, cause.matches[0].line) in reported_lines
    return FAIL if is_certain and cause.is_active and not is_reported else WARN


def _make_diagnosis(cause: Cause, check: Check, status: str, is_primary: bool) -> Diagnosis:
    matches = cause.matches[:_MAX_MATCHES]
    connection = matches[0].failed_connection
    location = f"{matches[0].file}:{matches[0].line}"
    remedy_lines = [f"{check.remedy} To confirm:"]
    if is_primary:
        summary = f"{_describe_connection(cause)} {cause.signature.explanation}".strip()
        if not cause.is_active:
            summary += " The error stopped before the end of the logs."
        observed = "\n".join(map(_format_match, matches))
        if connection and normalize_host(connection.host):
            remedy_lines.append(_format_probe_command(connection))
    else:
        summary = f"If {cause.signature.checks[0]} passes, this is an alternative cause of the same log lines."
        observed = location
    remedy_lines.append(_format_check_command(check.id))
    subject = _format_target(connection) if connection and connection.host else location
    finding = Finding(status, subject, summary, check.title, observed, "\n".join(remedy_lines), id=check.id)
    return Diagnosis(finding, matches, *_extract_hosts(matches))


def _format_target(connection: FailedConnection) -> str:
    if connection.port and connection.failure not in _DNS_FAILURES:
        return format_endpoint(connection.host, connection.port)
    return connection.host


def _describe_connection(cause: Cause) -> str:
    connection = cause.matches[0].failed_connection
    if not connection or not cause.target:
        return ""
    target = cause.target.label
    if connection.host:
        address = "" if connection.address in ("", connection.host) else f" at {connection.address}"
        target += f" ({_format_target(connection)}{address})"
    resolver = f" at {connection.resolver}" if connection.resolver else ""
    return f"{target} {_FAILURE_DESCRIPTIONS[connection.failure]}{resolver}."


def _format_match(match: LogMatch) -> str:
    occurrences = f" (the last of {match.count})" if match.count > 1 else ""
    return f"{match.file}:{match.line}{occurrences}\n  {match.excerpt}"


def _extract_hosts(matches: list[LogMatch]) -> tuple[list[str], list[str]]:
    """Return the host names and the IP addresses that `matches` mention."""
    words = []
    for match in matches:
        if connection := match.failed_connection:
            words += [connection.host, connection.address, connection.resolver]
    for match in matches:
        if not match.failed_connection:
            words += re.findall(r"(?://| in |name )([\w-]+(?:\.[\w-]+)+)", match.excerpt)
            words += re.findall(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?![\w.]\w)|(?<=\[)[\da-f:]+(?=\])", match.excerpt)
    names = [normalize_host_name(word) for word in words if not normalize_address(word)]
    return remove_duplicates(filter(None, names)), remove_duplicates(filter(None, map(normalize_address, words)))


def _format_probe_command(connection: FailedConnection) -> str:
    """Return a command that reproduces `connection` on the host that logged it."""
    if connection.failure in _DNS_FAILURES:
        command = ["dig", connection.host]
        if connection.resolver:
            command.append(f"@{connection.resolver}")
        return shlex.join(command)
    scheme = "http" if connection.scheme in ("http", "proxy") else "https"
    return shlex.join(["curl", "-kv", "--max-time", "5", f"{scheme}://{_format_target(connection)}/"])


def _format_check_command(check_id: str) -> str:
    command = f"ansible-playbook groundcrew.openshift.preflight -e preflight_only={check_id}"
    if check_id in _PHASE_BY_CHECK or check_id.startswith("cluster."):
        command += f" -e preflight_phase={_PHASE_BY_CHECK.get(check_id, 'bootstrap')}"
    if check_id == "host.disk":
        command += " -e preflight_disk_path=/var/tmp"
    return command


def _make_conclusion(timeline: InstallTimeline, scan_result: ScanResult, causes: list[Cause]) -> Diagnosis:
    """Return the diagnose.cause finding for logs without a failing cause."""
    if match := timeline.completion:
        summary = "The install completed, and the earlier errors were resolved."
        return Diagnosis(
            Finding(PASS, f"{match.file}:{match.line}", summary, observed=match.excerpt, id=CAUSE), [match]
        )
    errors = timeline.find_unresolved_errors()[:_MAX_ERRORS]
    if not scan_result.lines:
        summary = "The logs contain no text."
    elif causes and timeline.is_in_startup_grace_period(causes[0]):
        summary = "The logs end too early: the installer had only begun to wait, and these retries are normal."
    elif errors:
        summary = "No known cause was found. These are the most frequent errors."
    else:
        summary = "No known cause and no unresolved error were found."
    missing_logs = "a must-gather, or the console output of a node that hangs"
    if timeline.is_bootstrapped():
        summary += " Bootstrap had completed."
    else:
        missing_logs = f"the bootstrap machine's journal ('openshift-install gather bootstrap'), {missing_logs}"
    finding = Finding(
        ERROR if timeline.has_failed or not scan_result.lines else SKIP,
        f"{scan_result.lines} lines",
        summary,
        expected="an error that identifies its cause",
        observed="\n".join(map(_format_match, errors)),
        remedy=f"Add {missing_logs}. Also check the site and the cluster directly:\n"
        "ansible-playbook groundcrew.openshift.preflight -e preflight_phase=bootstrap",
        id=CAUSE,
    )
    return Diagnosis(finding, errors)


def _report_read_errors(scan_result: ScanResult) -> Iterator[Finding]:
    for problem in scan_result.problems:
        summary = f"The file could not be read completely: {problem.message}. The part before the error was used."
        yield Finding(ERROR, problem.file, summary, remedy="Download it again, or unpack the logs from it.", id=LOGS)
    if scan_result.binary:
        yield Finding(
            SKIP if scan_result.files else ERROR,
            format_list(scan_result.binary),
            f"Binary files were skipped: {format_list(name.rpartition('/')[2] for name in scan_result.binary)}.",
            remedy="Export a binary journal with 'journalctl --file'.",
            id=LOGS,
        )
