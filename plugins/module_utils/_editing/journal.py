"""The write-ahead journal. An entry exists while a change is in progress, so that the next run can recover from a kill.

_transaction/recovery.py describes how an entry is recovered.
"""

from __future__ import annotations

import glob
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field

from .._json import from_json, to_json
from . import backups, disk
from .services import DaemonService

SCHEMA = 1


@dataclass
class JournalEntry:
    run: str
    daemon: str
    lock_directory: str
    # Recorded before each freeze, so some of these zones may not be frozen.
    frozen_zones: list[list[str]] = field(default_factory=list)
    # The changes to revert, and the Change.state to give them: ROLLED_BACK in a repair, UNDONE in an undo.
    backup_directories: list[str] = field(default_factory=list)
    state: str = backups.ROLLED_BACK
    # Set as soon as the daemon may need a reload or a start.
    services: list[DaemonService] = field(default_factory=list)
    schema: int = SCHEMA

    JSON_KEYS = {"lock_directory": "lock", "frozen_zones": "frozen", "backup_directories": "folders"}

    @property
    def path(self) -> str:
        directory_digest = disk.compute_digest(os.fsencode(self.lock_directory))[:8]
        return os.path.join(backups.get_state_directory(), f"unfinished-{self.daemon}-{directory_digest}.json")

    def save(self) -> None:
        os.makedirs(backups.get_state_directory(), mode=0o700, exist_ok=True)
        disk.write_file(self.path, json.dumps(to_json(self), indent=2).encode() + b"\n")

    def delete(self) -> None:
        with suppress(FileNotFoundError, PermissionError):
            os.unlink(self.path)


@dataclass
class InterruptedRun:
    """The summary of a journal entry that is stored in the evidence."""

    run: str
    daemon: str


def load_journal_entries() -> list[JournalEntry]:
    entries = []
    for path in sorted(glob.glob(os.path.join(glob.escape(backups.get_state_directory()), "unfinished-*.json"))):
        # A concurrent run may delete its entry.
        with suppress(FileNotFoundError), open(path, encoding="utf-8") as stream:
            entries.append(from_json(JournalEntry, json.load(stream)))
    return entries
