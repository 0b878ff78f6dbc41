"""Summarizes all clusters of a play, for the terminal, summary.json and a job's artifacts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._addresses import remove_duplicates
from .build import STATUSES
from .formatting import FAULT_STATUSES, VERDICT_LABELS, format_counts, format_selection_suffix, sanitize_text
from .terminal import Colorizer

SCHEMA = 1


def build_summary(reports: Mapping[str, Mapping[str, Any]], problems: Mapping[str, str]) -> dict[str, Any]:
    """Return the summary of `reports` and `problems`, both by inventory name. A problem counts as incomplete."""
    clusters = [_summarize_cluster(name, report) for name, report in reports.items()]
    empty_report = {"cluster": "", "verdict": "incomplete", "counts": dict.fromkeys(STATUSES, 0), "findings": []}
    empty_report.update(reason="", steps=[])
    clusters += [{**_summarize_cluster(name, empty_report), "problem": problem} for name, problem in problems.items()]
    clusters.sort(key=lambda cluster: list(VERDICT_LABELS).index(cluster["verdict"]))
    return {"schema": SCHEMA, "verdict": clusters[0]["verdict"], "clusters": clusters}


def _summarize_cluster(name: str, report: Mapping[str, Any]) -> dict[str, Any]:
    faults = remove_duplicates(finding["id"] for finding in report["findings"] if finding["status"] in FAULT_STATUSES)
    copied_fields = {key: report[key] for key in ("cluster", "verdict", "reason", "counts", "steps")}
    selection = report.get("selection") or {"only": [], "skip": []}
    return {"name": name, **copied_fields, "selection": selection, "faults": faults, "problem": ""}


def build_artifacts(summary: Mapping[str, Any], reports: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Return the job's artifacts. They become extra vars of later jobs, so none is named like an input."""

    def collect_entries(key: str) -> list[dict[str, Any]]:
        return [{**entry, "cluster": report["cluster"]} for report in reports.values() for entry in report.get(key, [])]

    return {
        "preflight_verdict": summary["verdict"],
        "preflight_clusters": summary["clusters"],
        "preflight_findings": [finding for finding in collect_entries("findings") if finding["status"] != "pass"],
        "preflight_changes": collect_entries("changes"),
    }


def render_summary(summary: Mapping[str, Any], colorize: Colorizer) -> str:
    clusters = summary["clusters"]
    lines = [""]
    width = max(len(cluster["name"]) for cluster in clusters)
    for cluster in clusters:
        label, status = VERDICT_LABELS[cluster["verdict"]]
        counts = format_counts(cluster["counts"]) + format_selection_suffix(cluster)
        details = cluster["problem"] or f"{counts}  {cluster['reason'] or ', '.join(cluster['faults'])}".strip()
        lines.append(colorize(sanitize_text(f"{label:10}  {cluster['name']:{width}}  {details}"), status))
    label, status = VERDICT_LABELS[summary["verdict"]]
    ready_count = sum(cluster["verdict"] == "ready" for cluster in clusters)
    last_line = f"{label}: {ready_count} of {len(clusters)} clusters are ready{_format_selections(clusters)}"
    return "\n".join([*lines, "", colorize(sanitize_text(last_line), status)])


def _format_selections(clusters: list[Mapping[str, Any]]) -> str:
    suffixes = [format_selection_suffix(cluster) for cluster in clusters if not cluster["problem"]]
    if len(set(suffixes)) > 1:
        return f", {sum(map(bool, suffixes))} limited by preflight_only or preflight_skip"
    return suffixes[0] if suffixes else ""
