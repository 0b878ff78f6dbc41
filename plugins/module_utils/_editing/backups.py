"""Stores the record of each change with copies of the original files. docs/undo.md describes the format."""

from __future__ import annotations

import datetime
import glob
import json
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field

from .._json import from_json, to_json
from . import disk
from .services import DaemonService

SCHEMA = 1

# The values of Change.state. A change starts as WRITTEN, and is reverted only from that state.
# Applied, or about to be: the record is saved before the files are replaced.
WRITTEN = "written"
# Reverted automatically, after a failed reload or an interrupted repair.
ROLLED_BACK = "rolled_back"
# Reverted by undo.yml.
UNDONE = "undone"

# The values of Change.daemon for changes that have no daemon driver.
INSTALL_CONFIG = "install-config"
TRUST = "trust"
VSPHERE = "vsphere"
OPENSTACK = "openstack"
OVN = "ovn"
BOOT = "boot"

_MANIFEST = "change.json"


@dataclass
class SavedFile:
    path: str
    # SHA-256. A new file has no `before_digest` and no `copy_name`; a deleted file has no `after_digest`.
    before_digest: str
    after_digest: str
    copy_name: str = ""
    # For a zone file, the digest of each restored version: the old content with a higher serial.
    restored_digests: list[str] = field(default_factory=list)
    # When the file had last changed before this change, by the host's clock. 0 if unknown.
    before_changed_at: float = 0.0

    JSON_KEYS = {
        "before_digest": "before",
        "after_digest": "after",
        "copy_name": "copy",
        "restored_digests": "restored",
    }


@dataclass
class Change:
    run: str
    daemon: str
    # Locked while `files` change.
    lock_directory: str = "/"
    state: str = WRITTEN
    files: list[SavedFile] = field(default_factory=list)
    service: DaemonService = field(default_factory=DaemonService)
    # Zones that must be frozen while their files change, each as rndc arguments.
    dynamic_zones: list[list[str]] = field(default_factory=list)
    # Zone files whose serial must increase when they are restored.
    transferred_zones: list[str] = field(default_factory=list)
    # Diff lines for changes that undo only lists, such as dynamic DNS updates.
    updates: list[str] = field(default_factory=list)
    # Commands that revert the changes other than file contents. They run in reverse order.
    undo_commands: list[list[str]] = field(default_factory=list)
    # The [source, target] pair of each moved file or directory.
    moved: list[list[str]] = field(default_factory=list)
    # The controller's clock orders one run's changes across hosts, whose own clocks may differ. 0 if unknown.
    requested_at: float = 0.0
    # The daemon's main config files and the user's validate command, with which undo validates the restored files.
    config: list[str] = field(default_factory=list)
    validate_command: list[str] = field(default_factory=list)
    # The value that the change gave to each setting that `undo_commands` revert, keyed by the setting's name.
    settings: dict[str, str] = field(default_factory=dict)
    schema: int = SCHEMA

    JSON_KEYS = {"lock_directory": "lock", "undo_commands": "inverse"}


def get_state_directory() -> str:
    """Return the directory for backups and journal entries, which no daemon's include pattern matches."""
    return "/var/lib/groundcrew" if os.geteuid() == 0 else os.path.expanduser("~/.local/state/groundcrew")


def generate_run_id() -> str:
    """Return a UTC timestamp, so that run IDs sort chronologically."""
    return datetime.datetime.now(datetime.timezone.utc).strftime("%Y%m%dT%H%M%S.%fZ")


def create_backup(change: Change, contents: list[bytes | None]) -> str:
    """Store `change` and the old `contents` of its files. Return the new directory, or delete it on an error."""
    os.makedirs(get_state_directory(), mode=0o700, exist_ok=True)
    run_directory = os.path.join(get_state_directory(), change.run)
    os.makedirs(run_directory, mode=0o700, exist_ok=True)
    directory = os.path.join(run_directory, f"{len(os.listdir(run_directory)) + 1:03}-{change.daemon}")
    os.mkdir(directory, 0o700)
    try:
        for number, (file, content) in enumerate(zip(change.files, contents), 1):
            if content is not None:
                file.copy_name = f"{number}-{os.path.basename(file.path)}"
                disk.write_file(os.path.join(directory, file.copy_name), content)
        save_change(directory, change)
    except OSError:
        discard_backup(directory)
        raise
    return directory


def discard_backup(directory: str) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    if not os.listdir(os.path.dirname(directory)):
        os.rmdir(os.path.dirname(directory))


def save_change(directory: str, change: Change) -> None:
    disk.write_file(os.path.join(directory, _MANIFEST), json.dumps(to_json(change), indent=2).encode() + b"\n")


def get_save_time(directory: str) -> float:
    return os.stat(os.path.join(directory, _MANIFEST)).st_mtime


def load_change(directory: str) -> Change:
    """Read change.json in `directory`. Raise OSError or ValueError."""
    path = os.path.join(directory, _MANIFEST)
    with open(path, encoding="utf-8") as stream:
        try:
            record = json.load(stream)
            if record["schema"] > SCHEMA:
                raise ValueError("it was written by a later release")
            return from_json(Change, record)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} cannot be read: {error}") from None


def list_backup_directories(run: str = "") -> list[str]:
    """Return the backup directories of `run`, or of all runs, oldest first."""
    pattern = os.path.join(glob.escape(get_state_directory()), glob.escape(run) or "*", "*", _MANIFEST)
    return sorted(map(os.path.dirname, glob.glob(pattern)))


def get_run_id(directory: str) -> str:
    return os.path.basename(os.path.dirname(directory))


def load_readable_changes(run: str = "") -> dict[str, Change]:
    """Return the readable changes of `run`, or of all runs, keyed by backup directory, oldest first."""
    changes = {}
    for directory in list_backup_directories(run):
        with suppress(OSError, ValueError):
            changes[directory] = load_change(directory)
    return changes
