"""The base class of all edits, what each must declare, and the fix that a finding carries."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Any

from .kinds import REPAIR_KINDS, RepairKind

# The effects of an edit. Conflicts in evidence.json store these values.
ASSIGNS_IDENTIFIER = "assigns_identifier"
ENABLES_BOOT = "enables_boot"
ERASES_DISK = "erases_disk"
PUBLISHES_CREDENTIALS = "publishes_credentials"
_IRREVERSIBLE_EFFECTS = frozenset((ERASES_DISK, PUBLISHES_CREDENTIALS))


@dataclass
class Footprint:
    """What an edit touches. The guard decides on this alone."""

    names: Sequence[str] = ()
    addresses: Sequence[str] = ()
    macs: Sequence[str] = ()
    # Only the daemon's editor knows which of its files an edit reaches; the transaction decides on those.
    files: Sequence[str] = ()
    effects: Sequence[str] = ()

    @property
    def identifiers(self) -> list[str]:
        return [value for value in (*self.names, *self.addresses, *self.macs, *self.files) if value]


class Edit(ABC):
    """One piece of desired state. A subclass that declares no footprint cannot be instantiated."""

    kind: RepairKind
    # It is correct already, and only shows the editor where the other edits of its fix belong.
    is_template: bool = False

    @abstractmethod
    def get_footprint(self) -> Footprint:
        """Return the names, addresses, MACs and files that this edit touches, and its effects."""

    @abstractmethod
    def to_options(self) -> dict[str, Any]:
        """Return this edit as options of the plugin of its kind."""

    def exclude_identifiers(self, identifiers: Set[str]) -> Edit | None:
        """Return the part of this edit that touches none of `identifiers`, or None if no part is left."""
        if identifiers.isdisjoint(self.get_footprint().identifiers):
            return self
        return None

    def requires_complete_fix(self) -> bool:
        """Return whether this edit is safe only together with all other edits of its fix."""
        return False


@dataclass
class Fix:
    """The edits that would resolve a finding, and the hosts that need them."""

    hosts: list[str]
    edits: Sequence[Edit]
    on_request: bool = False
    # No host in the inventory serves the zone, so a dynamic update is preferred.
    by_update: bool = False
    # Set by the guard alone. A fix without it is never dispatched.
    is_approved: bool = False

    def __post_init__(self) -> None:
        kinds = {edit.kind for edit in self.edits}
        if len(kinds) != 1 or not kinds.issubset(REPAIR_KINDS):
            roles = sorted(kind.role for kind in kinds)
            raise TypeError(f"A fix needs edits of exactly one kind in REPAIR_KINDS, and has {roles}.")
        self.on_request = self.on_request or self.is_irreversible

    @property
    def kind(self) -> RepairKind:
        return self.edits[0].kind

    @property
    def is_irreversible(self) -> bool:
        """Whether it can erase a disk or publish credentials, which undo cannot revert."""
        return any(_IRREVERSIBLE_EFFECTS.intersection(edit.get_footprint().effects) for edit in self.edits)

    @property
    def desired(self) -> dict[str, Any]:
        return merge_options(self.edits)


def merge_options(edits: Iterable[Edit]) -> dict[str, Any]:
    """Return the options of all `edits` for one call. Lists are concatenated without duplicates."""
    options: dict[str, Any] = {}
    merged_items: set[tuple[str, str]] = set()
    for edit in edits:
        for name, value in edit.to_options().items():
            if not isinstance(value, list):
                options[name] = value
                continue
            items = options.setdefault(name, [])
            for item in value:
                key = (name, json.dumps(item, sort_keys=True))
                if key not in merged_items:
                    merged_items.add(key)
                    items.append(item)
    return options
