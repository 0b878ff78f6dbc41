"""Builds remedies from the editors' previews, so that the printed lines are those that a repair would write."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace

from ...module_utils._editing import disk
from ...module_utils._editing.diff import HIDDEN
from ...module_utils._editing.preview import EditLocation, EditPreview, PreviewRequest
from ...module_utils._models.paths import DaemonPaths
from .._checks.finding import FAIL, WARN, Finding
from .._desired.fix import Fix
from .._evidence.queries import QueryPlan
from .._plan.model import CONTROLLER, FILES
from .._site.site import Site

_RELOAD_INSTRUCTIONS = {"haproxy": "reload HAProxy", "nginx": "reload nginx", "named": "reload named"}


def get_edit_location(site: Site, host: str) -> EditLocation:
    servers = [hosted for hosted in site.zones.servers if hosted.host.name == FILES] if host == FILES else []
    zones = {
        zone.name: zone.file
        for hosted in servers
        for zone in hosted.server.zones
        if zone.name and zone.loaded and zone.view == hosted.view
    }
    return EditLocation(host == FILES, zones, host == CONTROLLER, site.plan.offline, site.plan.take_over)


def _compute_preview_key(fix: Fix, host: str) -> str:
    """Return the key under which evidence.json stores the preview of `fix`. Changing it orphans saved previews."""
    return disk.compute_digest(json.dumps([fix.kind.role, host, fix.desired], sort_keys=True).encode())[:16]


def plan_preview_queries(site: Site, findings: list[Finding], paths: Mapping[str, DaemonPaths]) -> QueryPlan:
    query_plan = QueryPlan()
    for finding in findings:
        fix = finding.fix
        if not fix or finding.status not in (FAIL, WARN) or not fix.kind.daemon_kind:
            continue
        for host in fix.hosts:
            location = get_edit_location(site, host)
            query_plan.add_queries(
                host,
                PreviewRequest(
                    _compute_preview_key(fix, host), fix.kind.role, fix.desired, location, paths[host].config
                ),
            )
    return query_plan


def apply_previews(finding: Finding, previews: Mapping[str, EditPreview]) -> Finding:
    """Return `finding` with the remedy from its `previews`. Without a preview, the check's general remedy stays."""
    fix = finding.fix
    keys = {host: _compute_preview_key(fix, host) for host in fix.hosts} if fix and previews else {}
    host_previews = [(host, previews[key]) for host, key in keys.items() if key in previews]
    edits = [_format_instructions(host, preview) for host, preview in host_previews if preview.instructions]
    refusals = [
        f"On {host}, no edit is safe: {reason}." for host, preview in host_previews for reason in preview.refusals[:3]
    ]
    if not edits and not refusals:
        return finding
    warnings = [
        f"Before the reload, resolve this: {warning}." for _, preview in host_previews for warning in preview.warnings
    ]
    sentences = [finding.remedy if finding.blocked_fix else "", *refusals, finding.advice, *warnings]
    return replace(finding, remedy=" ".join(filter(None, [*sentences, "\n".join(edits)])), is_refused=not edits)


def _format_instructions(host: str, preview: EditPreview) -> str:
    location = "In the local files" if host == FILES else f"On {host}"
    preparation = "".join(f"run 'rndc freeze {zone}', " for zone in preview.frozen_zones)
    final_steps = ["raise the zone's serial"] if preview.has_serial else []
    final_steps += [f"run 'rndc thaw {zone}'" for zone in preview.frozen_zones]
    reload = _RELOAD_INSTRUCTIONS.get(preview.daemon, f"restart {preview.daemon}")
    activation = ", ".join([*final_steps, f"and {reload}"])
    if any(HIDDEN in line for instruction in preview.instructions for line in instruction.lines):
        activation += f" (for {HIDDEN}, copy the value from the existing lines)"
    if len(preview.instructions) == 1:
        (instruction,) = preview.instructions
        ending = f" this, {activation}:" if instruction.lines else f", {activation}."
        return "\n".join([f"{location}, {preparation}{instruction.text}{ending}", *instruction.lines])
    lines = [f"{location}, {preparation}make these edits in this order, {activation}:"]
    for instruction in preview.instructions:
        punctuation = ":" if instruction.lines else "."
        lines += [instruction.text[0].upper() + instruction.text[1:] + punctuation, *instruction.lines]
    return "\n".join(lines)
