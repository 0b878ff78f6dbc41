"""The workflow of diagnose.yml: scan the install logs, identify the causes, and confirm them with checks."""

from __future__ import annotations

import glob
import os
from dataclasses import dataclass
from typing import Any, Callable

from ...module_utils._logs.model import ScanResult
from ...module_utils._logs.scan import scan_logs
from .._checks.catalogue import CHECKS
from .._diagnosis import confirmation, findings, report
from .._diagnosis.causes import InstallTimeline
from .._diagnosis.signatures import EXCLUDED_FILES, Signatures, load_signatures
from .._errors import InputError
from .._plan.variables import Variables
from .check import RunResult
from .state import PlanOverrides

# What the installer writes to the install directory, and what users usually store there.
_DEFAULT_LOG_PATTERNS = (".openshift_install.log", "log-bundle*", "agent-gather*", "must-gather*")


@dataclass
class LogHost:
    """The installer host, as a source of logs."""

    is_controller: bool
    uses_become: bool
    # Runs the module log_info on it, for a list of paths.
    scan_paths: Callable[[list[str], Signatures], ScanResult]


def run_diagnosis(
    variables: Variables, log_host: LogHost, run_checks: Callable[[PlanOverrides], RunResult]
) -> dict[str, Any]:
    """Return the report. `run_checks` is called only with preflight_confirm. Raises InputError."""
    signatures = load_signatures()
    scan_result, paths = _find_and_scan_logs(variables, log_host, signatures)
    diagnoses = findings.diagnose_logs(scan_result, signatures, CHECKS)
    cluster = ""
    if variables.get_bool("confirm"):
        phase = variables.get_phase()
        if phase == "before" and InstallTimeline(scan_result, signatures).is_bootstrapped():
            # After the bootstrap, the pools are correct without the bootstrap node.
            phase = "installed"

        def collect_findings(check_ids: list[str]) -> list[dict[str, Any]]:
            nonlocal cluster
            check_report = run_checks(PlanOverrides(only=check_ids, phase=phase, rehearse=False)).report
            cluster = check_report["cluster"]
            return list(check_report["findings"])

        diagnoses = confirmation.confirm_diagnoses(diagnoses, variables.select_checks(list(CHECKS)), collect_findings)
    return report.build_report(scan_result, paths, diagnoses, cluster)


def _find_and_scan_logs(
    variables: Variables, log_host: LogHost, signatures: Signatures
) -> tuple[ScanResult, list[str]]:
    """Return the scan result, and the paths to name in the report.

    As for install-config, a relative path is tried first on the controller, and an absolute path on `log_host`.
    """
    configured_paths = _get_configured_paths(variables)
    directory = variables.get_text("install_config") or "."
    if directory.endswith((".yaml", ".yml")):
        directory = os.path.dirname(directory) or "."
    paths = configured_paths or [os.path.join(glob.escape(directory), pattern) for pattern in _DEFAULT_LOG_PATTERNS]
    controller_paths = [os.path.abspath(os.path.expanduser(path)) for path in paths]
    if log_host.is_controller:
        attempts = [(controller_paths, log_host.uses_become)]
    else:
        attempts = [(controller_paths, False), (paths, True)]
        if paths[0].startswith(("/", "~")):
            attempts.reverse()
    for attempt_paths, uses_module in attempts:
        if uses_module:
            scan_result = log_host.scan_paths(attempt_paths, signatures)
        else:
            scan_result = scan_logs(attempt_paths, signatures.patterns, EXCLUDED_FILES)
        # All configured paths must exist, but one default pattern is enough.
        if configured_paths and not scan_result.missing:
            return scan_result, attempt_paths
        if not configured_paths and len(scan_result.missing) < len(paths):
            return scan_result, [os.path.abspath(directory) if attempt_paths is controller_paths else directory]
    if configured_paths:
        raise InputError(f"preflight_logs: {scan_result.missing[0]}: no such file or directory.")
    raise InputError(f"{directory} contains no install log. Set preflight_logs to a log, a bundle or a directory.")


def _get_configured_paths(variables: Variables) -> list[str]:
    """Return the paths in preflight_logs. An existing path is not split at its commas."""
    value = variables.values.get("logs")
    if isinstance(value, str) and os.path.exists(os.path.expanduser(value)):
        return [str(value)]
    return variables.get_strings("logs")
