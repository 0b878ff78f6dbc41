"""The guard: every fix passes through it before it is dispatched, or previewed as a remedy.

It compares each edit's footprint with the conflicts that `_ownership` has found, and knows nothing about particular
kinds of edit:

- A conflict with `effects` concerns only the edits that have one of those effects.
- A conflict with identifiers removes the part of an edit that touches one of them.
- A conflict without identifiers concerns the whole cluster, and removes the edit.

The remaining edits of a fix are approved, unless all are templates, or one is safe only together with a removed edit.
`steps.list_pending_steps` raises for a fix that is not approved.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._addresses import remove_duplicates
from .._checks.finding import FAIL, WARN, BlockedFix, Finding
from .._desired.fix import Edit
from .._ownership.conflict import Conflict

_MAX_REASONS_IN_REMEDY = 3


def has_server_fix(finding: Finding) -> bool:
    return bool(finding.fix and finding.status in (FAIL, WARN) and finding.fix.kind.is_shared)


@dataclass
class _ConflictIndex:
    cluster_conflicts: list[Conflict] = field(default_factory=list)
    by_identifier: dict[str, list[Conflict]] = field(default_factory=lambda: defaultdict(list))


class Guard:
    def __init__(self, conflicts: Sequence[Conflict]) -> None:
        self._conflicts = conflicts
        self._index_by_effects: dict[frozenset[str], _ConflictIndex] = {}

    def restrict_finding(self, finding: Finding) -> Finding:
        """Return `finding` with only the approved edits in its fix, and the reasons for the others in `blocked_fix`."""
        fix = finding.fix
        if fix is None:
            return finding
        if not fix.kind.is_shared or not self._conflicts:
            return replace(finding, fix=replace(fix, is_approved=True))
        approved_edits: list[Edit] = []
        blocking: dict[int, Conflict] = {}
        for edit in fix.edits:
            approved_edit, conflicts = self._restrict_edit(edit)
            if approved_edit:
                approved_edits.append(approved_edit)
            if not edit.is_template:
                blocking.update((id(conflict), conflict) for conflict in conflicts)
        is_useful = not all(edit.is_template for edit in approved_edits)
        is_incomplete = bool(blocking) and any(edit.requires_complete_fix() for edit in approved_edits)
        approved = replace(fix, edits=approved_edits, is_approved=True) if is_useful and not is_incomplete else None
        if not blocking:
            return replace(finding, fix=approved)
        reasons = remove_duplicates(map(str, blocking.values()))
        blocked_fix = BlockedFix(fix, remove_duplicates(conflict.owner for conflict in blocking.values()), reasons)
        return replace(
            finding, fix=approved, blocked_fix=blocked_fix, remedy=" ".join(reasons[:_MAX_REASONS_IN_REMEDY])
        )

    def _restrict_edit(self, edit: Edit) -> tuple[Edit | None, list[Conflict]]:
        """Return the approved part of `edit`, and the conflicts that block the rest."""
        footprint = edit.get_footprint()
        index = self._get_index(frozenset(footprint.effects))
        if index.cluster_conflicts:
            return None, index.cluster_conflicts[:1]
        conflicts = [conflict for value in footprint.identifiers for conflict in index.by_identifier.get(value, [])]
        return edit.exclude_identifiers(index.by_identifier.keys()), conflicts

    def _get_index(self, effects: frozenset[str]) -> _ConflictIndex:
        if effects not in self._index_by_effects:
            index = self._index_by_effects[effects] = _ConflictIndex()
            for conflict in self._conflicts:
                if conflict.effects and effects.isdisjoint(conflict.effects):
                    continue
                if not conflict.identifiers:
                    index.cluster_conflicts.append(conflict)
                for identifier in conflict.identifiers:
                    index.by_identifier[identifier].append(conflict)
        return self._index_by_effects[effects]
