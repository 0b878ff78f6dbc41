"""Confirms the causes from the logs by running their checks against the site."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any, Callable

from ...module_utils._ports import CLUSTER_PORTS
from .._checks.finding import ERROR, FAIL, PASS, SKIP, WARN, Finding, format_list
from .._errors import InputError
from .findings import CAUSE, Diagnosis

# These would fail because of the install attempt itself, or because of the time since.
_PRE_INSTALL_CHECKS = ("assets.stale_dir", "assets.cert_expiry", "net.vip_free", "net.node_ip_free", "net.vrrp")
_SITE_SUBJECT = "the site"
_TEXT_KEYS = ("subject", "summary", "expected", "observed", "remedy")
# A finding as it appears in report.json.
FindingRow = dict[str, Any]
# Takes check IDs. Raises InputError.
RunChecks = Callable[[list[str]], list[FindingRow]]


def confirm_diagnoses(
    diagnoses: list[Diagnosis], selected_ids: Collection[str], run_checks: RunChecks
) -> list[Diagnosis]:
    """Merge `diagnoses` with the results of their checks. If none of those fails, run all `selected_ids`."""
    conclusion = next((diagnosis for diagnosis in diagnoses if diagnosis.finding.id == CAUSE), None)
    if conclusion and conclusion.finding.status == PASS:
        return diagnoses
    usable_ids = [check_id for check_id in selected_ids if check_id not in _PRE_INSTALL_CHECKS]
    suspects = {diagnosis.finding.id: diagnosis for diagnosis in diagnoses if diagnosis.finding.id in usable_ids}

    def find_suspect(row: FindingRow) -> Diagnosis | None:
        suspect = suspects.get(row["id"])
        return suspect if suspect and _matches_logged_port(row, suspect) else None

    try:
        rows = run_checks(list(suspects)) if suspects else []
        if usable_ids and not any(row["status"] == FAIL and find_suspect(row) for row in rows):
            rows = run_checks(usable_ids)
    except InputError as error:
        return [*diagnoses, Diagnosis(Finding(ERROR, _SITE_SUBJECT, f"Nothing was confirmed: {error}", id=CAUSE))]

    rank_by_id = {check_id: rank for rank, check_id in enumerate(suspects)}
    failed_rows = [row for row in rows if row["status"] == FAIL]
    failed_rows.sort(key=lambda row: rank_by_id[row["id"]] if find_suspect(row) else len(rank_by_id))
    statuses_by_id = {
        check_id: {row["status"] for row in rows if row["id"] == check_id and find_suspect(row)}
        for check_id in suspects
    }
    passing_ids = [check_id for check_id, statuses in statuses_by_id.items() if statuses == {PASS}]
    decided_ids = {check_id for check_id, statuses in statuses_by_id.items() if FAIL in statuses}.union(passing_ids)
    if failed_rows:
        decided_ids.add(CAUSE)
    undecided = [diagnosis for diagnosis in diagnoses if diagnosis.finding.id not in decided_ids]
    # An error may hide a failure, and a warning may be a failure that was downgraded because of an inferred value.
    inconclusive_statuses = (ERROR,) if failed_rows else (ERROR, WARN)
    inconclusive = [Diagnosis(_parse_finding(row)) for row in rows if row["status"] in inconclusive_statuses]
    failed_ids = {row["id"] for row in failed_rows}
    unreproduced = [
        _make_unreproduced_diagnosis(suspects[check_id]) for check_id in passing_ids if check_id not in failed_ids
    ]

    if failed_rows:
        confirmed = [_make_confirmed_diagnosis(row, find_suspect(row), conclusion) for row in failed_rows]
        undecided = [
            _downgrade_to_warning(diagnosis) if diagnosis.finding.id in suspects else diagnosis
            for diagnosis in undecided
        ]
        return [*confirmed, *undecided, *inconclusive, *unreproduced]
    has_cause = any(diagnosis.finding.status == FAIL for diagnosis in undecided)
    status = SKIP if has_cause or not passing_ids else ERROR
    return [*undecided, *inconclusive, _make_unconfirmed_diagnosis(rows, passing_ids, status), *unreproduced]


def _make_unreproduced_diagnosis(suspect: Diagnosis) -> Diagnosis:
    """Keep `suspect` as a skip, because the site may have been repaired after the logs were written."""
    location = f" at {suspect.matches[0].file}:{suspect.matches[0].line}" if suspect.matches else ""
    summary = (
        f"The logs{location} point at {suspect.finding.id}, which passes on the site now. "
        "It may have been repaired since, or fail only from the host that wrote the log."
    )
    return replace(suspect, finding=replace(suspect.finding, status=SKIP, summary=summary, remedy=""))


def _matches_logged_port(row: FindingRow, suspect: Diagnosis) -> bool:
    """Return False if `row` is about a different load balancer port than the logs of `suspect`."""
    connections = filter(None, (match.failed_connection for match in suspect.matches))
    logged_ports = {str(connection.port) for connection in connections if connection.port in CLUSTER_PORTS}
    port = row["subject"].rpartition(":")[2] if row["id"].startswith("lb.") else ""
    return not logged_ports or port in logged_ports or port not in map(str, CLUSTER_PORTS)


def _parse_finding(row: FindingRow) -> Finding:
    texts = {key: row[key] for key in _TEXT_KEYS}
    return Finding(row["status"], **texts, id=row["id"], source=row.get("source", ""), nodes=row.get("nodes", []))


def _make_unconfirmed_diagnosis(rows: list[FindingRow], passing_ids: list[str], status: str) -> Diagnosis:
    check_count = len({row["id"] for row in rows})
    incomplete_ids = sorted({row["id"] for row in rows if row["status"] in (SKIP, ERROR)})
    summary = f"The logs point at {format_list(passing_ids)}, which now passes. " if passing_ids else ""
    summary += f"Of {check_count} checks that ran on the site, none fails"
    summary += f", and {len(incomplete_ids)} are incomplete: {format_list(incomplete_ids)}." if incomplete_ids else "."
    remedy = "If the site has changed since the install, install again. preflight.yml reports why a check was skipped."
    return Diagnosis(Finding(status, _SITE_SUBJECT, summary, remedy=remedy, id=CAUSE))


def _downgrade_to_warning(diagnosis: Diagnosis) -> Diagnosis:
    return replace(diagnosis, finding=replace(diagnosis.finding, status=WARN))


def _make_confirmed_diagnosis(row: FindingRow, suspect: Diagnosis | None, conclusion: Diagnosis | None) -> Diagnosis:
    finding = _parse_finding(row)
    finding.summary += " Confirmed on the site." if suspect else " Confirmed on the site; the logs do not show it."
    diagnosis = suspect or conclusion or Diagnosis(finding)
    excerpts = [f"{match.file}:{match.line}\n  {match.excerpt}" for match in diagnosis.matches[:1]]
    finding.observed = "\n".join(filter(None, [finding.observed, *excerpts]))
    flags = {"confirmed": True, "fixable": row["fixable"], "on_request": row["on_request"]}
    return replace(diagnosis, finding=finding, report_flags=flags)
