"""The result of one repair on one host."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...module_utils._editing import result
from ...module_utils._json import from_json

UNCHANGED = "unchanged"
CHANGED = "changed"
WOULD_CHANGE = "would_change"
REFUSED = "refused"
ROLLED_BACK = result.ROLLED_BACK
FAILED = result.FAILED
HELD_BACK = "held_back"


@dataclass
class RepairResult:
    status: str = UNCHANGED
    messages: list[str] = field(default_factory=list)
    # The entries that were not modified, even if others were.
    refused: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    backups: list[str] = field(default_factory=list)
    diff: str = ""

    @property
    def has_failed(self) -> bool:
        return self.status in (ROLLED_BACK, FAILED)


def format_module_error(module_result: dict[str, Any]) -> str:
    text = " ".join(str(module_result.get(key) or "") for key in ("msg", "stderr", "module_stderr"))
    return " ".join(text.split())[:600] or "no reason was given"


def parse_repair_result(module_result: dict[str, Any], check_mode: bool) -> RepairResult:
    """Combine the edit results in an editing module's `module_result`. The worst status wins."""
    if "internal" not in module_result:
        messages = [format_module_error(module_result)]
        if module_result.get("unreachable"):
            messages.append("A change that has started continues on the host; run again to see its result.")
        return RepairResult(FAILED, messages)
    internal = module_result["internal"]
    edits = [from_json(result.EditResult, data) for data in internal["results"]]
    repair = RepairResult()
    for edit in edits:
        repair.messages += edit.messages
        repair.refused += [f"Not modified: {reason}" for reason in edit.refused]
        repair.diff += "".join(edit.diffs)
        repair.files += edit.files
        if edit.backup_directory:
            repair.backups.append(edit.backup_directory)
    if internal["failure"] and internal["abandoned"]:
        repair.messages.append(internal["failure"])
    elif internal["failure"]:
        repair.refused.append(internal["failure"])

    if any(edit.status == FAILED for edit in edits):
        repair.status = FAILED
    elif internal["abandoned"] or any(edit.status == ROLLED_BACK for edit in edits):
        repair.status = ROLLED_BACK
    elif any(edit.diffs or edit.reloaded for edit in edits):
        repair.status = WOULD_CHANGE if check_mode else CHANGED
    elif repair.refused:
        repair.status = REFUSED
    return repair
