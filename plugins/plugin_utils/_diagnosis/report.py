"""Builds the report.json content of a diagnosis."""

from __future__ import annotations

import re
import time
from typing import Any

from ...module_utils._logs.model import ScanResult
from .._report.build import assemble_report
from .findings import Diagnosis

_CLUSTER_DOMAIN_PATTERN = re.compile(r"(?:^api-int|^api(?!\.openshift)|//api|\.apps)\.([a-z0-9-]+(?:\.[a-z0-9-]+)+)")


def build_report(
    scan_result: ScanResult, paths: list[str], diagnoses: list[Diagnosis], cluster: str = ""
) -> dict[str, Any]:
    rows = [(diagnosis.finding, _build_details(diagnosis)) for diagnosis in diagnoses]
    logs = {"paths": paths, "files": scan_result.files, "lines": scan_result.lines}
    return assemble_report(cluster or _infer_cluster_domain(scan_result), rows, time.time(), [], logs=logs, steps=[])


def _build_details(diagnosis: Diagnosis) -> dict[str, Any]:
    evidence = [
        {"file": match.file, "line": match.line, "count": match.count, "excerpt": match.excerpt}
        for match in diagnosis.matches
    ]
    return {**diagnosis.report_flags, "names": diagnosis.names, "addresses": diagnosis.addresses, "evidence": evidence}


def _infer_cluster_domain(scan_result: ScanResult) -> str:
    for match in scan_result.matches:
        text = match.failed_connection.host if match.failed_connection else match.excerpt
        if domain := _CLUSTER_DOMAIN_PATTERN.search(text):
            return domain[1]
    return "an unnamed cluster"
