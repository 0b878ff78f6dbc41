"""Restores files from their backups, provided that nobody has modified them since the change."""

from __future__ import annotations

import os
from contextlib import ExitStack
from dataclasses import replace
from typing import Callable

from .._daemons.drivers import find_driver, mask_line
from .._editing import backups, diff, disk
from .._editing.backups import Change, SavedFile
from .._editing.journal import JournalEntry
from .._editing.workspace import UnsafeEditError
from .._parsing.source import SourceLocation, decode_text
from .._system import commands
from .running import freeze_zones

_COMMAND_TIMEOUT_SECONDS = 120
# These get no diff: only the controller can mask an install-config's secrets, and Ignition files contain keys.
_SECRET_FILE_KINDS = (backups.INSTALL_CONFIG, backups.BOOT)
# Pairs of a backup directory and its change, newest first.
Changes = list[tuple[str, Change]]
# File contents by path; None if the file does not exist.
Contents = dict[str, "bytes | None"]


def load_applied_changes(backup_directories: list[str]) -> Changes:
    """Return the changes in `backup_directories` that are still applied.

    Some may be reverted already, because the inventory can list one machine under two names.
    """
    changes = [(directory, backups.load_change(directory)) for directory in sorted(backup_directories, reverse=True)]
    return [(directory, change) for directory, change in changes if change.state == backups.WRITTEN]


def build_restore_diffs(changes: Changes) -> list[str]:
    """Return the diffs and commands that revert `changes`. Raise UnsafeEditError if they cannot be reverted."""
    current, restored = read_contents(changes)
    moves = _list_revertible_moves(changes)
    secret_paths = {file.path for _, change in changes for file in change.files if change.daemon in _SECRET_FILE_KINDS}
    diffs = []
    for path, content in restored.items():
        if path not in secret_paths:
            current_text = decode_text(current[path] or b"")
            diffs.append(diff.format_unified_diff(path, current_text, decode_text(content or b""), mask_line))
    diffs += [f"restored: {path}\n" for path in sorted(secret_paths)]
    diffs += [f"restored: {source}\n" for source, _ in moves]
    diffs += [" ".join(command) + "\n" for _, change in changes for command in change.undo_commands]
    return list(filter(None, diffs))


def restore_backups(entry: JournalEntry) -> None:
    """Revert the changes of `entry`, and set their state to `entry.state`. The caller must have the lock.

    All files are checked before the first is written.
    """
    changes = load_applied_changes(entry.backup_directories)
    with freeze_zones(list_dynamic_zones(changes), entry):
        current, restored = read_contents(changes)
        moves = _list_revertible_moves(changes)
        # Record the digests first, so that recovery recognizes the contents if the process is killed after the write.
        _record_restored_digests(changes, restored)
        _write_contents(current, restored)
        disk.revert_moves(moves)
    for directory, change in changes:
        _run_in_reverse(change.undo_commands)
        change.state = entry.state
        backups.save_change(directory, change)


def _record_restored_digests(changes: Changes, restored: Contents) -> None:
    """Store the digest of each restored content that has a new serial in the oldest backup of its file."""
    older_paths: set[str] = set()
    for directory, change in reversed(changes):
        for file in change.files:
            if file.path in older_paths:
                continue
            digest = disk.compute_digest(restored[file.path])
            if digest not in (file.before_digest, *file.restored_digests):
                file.restored_digests.append(digest)
                backups.save_change(directory, change)
        older_paths.update(file.path for file in change.files)


def capture_applied_state(changes: Changes) -> Callable[[], None]:
    """Return a function that applies a daemon's `changes` again after `restore_backups`."""
    applied, restored = read_contents(changes)
    created_paths = [path for path in applied if applied[path] is not None and restored[path] is None]
    ownership_commands = [command for path in created_paths for command in disk.build_ownership_commands(path)]

    def reapply_changes() -> None:
        for directory, _ in changes:
            backups.save_change(directory, replace(backups.load_change(directory), state=backups.WRITTEN))
        _write_contents({path: disk.read_file(path) for path in applied}, applied)
        _run_in_reverse(ownership_commands)

    return reapply_changes


def list_dynamic_zones(changes: Changes) -> list[list[str]]:
    zones = {tuple(zone) for _, change in changes for zone in change.dynamic_zones}
    return [list(zone) for zone in sorted(zones)]


def _list_revertible_moves(changes: Changes) -> list[list[str]]:
    """Return the moves of `changes`. Raise UnsafeEditError unless exactly one path of each move exists."""
    moves = [move for _, change in changes for move in change.moved]
    for source, target in moves:
        if os.path.lexists(source) == os.path.lexists(target):
            raise UnsafeEditError(SourceLocation(source), f"exists again, or {target} no longer exists")
    return moves


def read_contents(changes: Changes) -> tuple[Contents, Contents]:
    """Return the current and the restored content of each file of `changes`. Raise UnsafeEditError."""
    versions_by_path: dict[str, list[tuple[str, SavedFile]]] = {}
    for directory, change in changes:
        for file in reversed(change.files):
            versions_by_path.setdefault(file.path, []).append((directory, file))
    current: Contents = {}
    restored: Contents = {}
    for path, versions in versions_by_path.items():
        current[path] = disk.read_file(path)
        restored[path] = _read_original_content(path, current[path], versions)
    for _, change in changes:
        driver = find_driver(change.daemon)
        for file in change.files:
            current_content = current[file.path]
            old_content = restored[file.path]
            if driver and current_content and old_content and current_content != old_content:
                restored[file.path] = driver.prepare_restored_content(change, file.path, old_content, current_content)
    return current, restored


def _read_original_content(path: str, content: bytes | None, versions: list[tuple[str, SavedFile]]) -> bytes | None:
    """Follow `versions`, newest first, from the current `content` of `path` back to the oldest backup."""
    _, oldest_file = versions[-1]
    # A killed run may not have written the file yet, or may have restored it already.
    if oldest_file.before_digest in _compute_equivalent_digests(path, content):
        versions = versions[-1:]
    for directory, file in versions:
        if _compute_equivalent_digests(path, content).isdisjoint([file.after_digest, file.before_digest]):
            raise UnsafeEditError(SourceLocation(path), f"has changed since the repair; its backup is in {directory}")
        copy_path = os.path.join(directory, file.copy_name)
        content = disk.read_file(copy_path) if file.copy_name else None
        if disk.compute_digest(content) != file.before_digest:
            raise UnsafeEditError(SourceLocation(copy_path), "this backup is missing or damaged")
    return content


def _compute_equivalent_digests(path: str, content: bytes | None) -> set[str]:
    """Return the digests of `content` and of each earlier content of `path` that it restores with a higher serial."""
    digests = set(map(disk.compute_digest, disk.list_unpadded_contents(content)))
    for change in reversed(backups.load_readable_changes().values()):
        for file in change.files:
            if file.path == path and digests.intersection(file.restored_digests):
                digests.add(file.before_digest)
    return digests


def _write_contents(current: Contents, desired: Contents) -> None:
    """Stage every file whose `desired` content differs from `current`, then replace them all, then delete files."""
    changed = {path: content for path, content in desired.items() if content != current[path]}
    staged_paths = {}
    with ExitStack() as stack:
        for path, content in changed.items():
            if content is not None:
                attributes_from = None if current[path] is None else path
                staged_paths[path] = stack.enter_context(disk.create_staged_file(path, content, attributes_from))
        for path, staged_path in staged_paths.items():
            disk.install_staged_file(staged_path, path)
    for path in changed.keys() - staged_paths.keys():
        os.unlink(path)


def _run_in_reverse(command_list: list[list[str]]) -> None:
    for command in reversed(command_list):
        result = commands.run_command(command, _COMMAND_TIMEOUT_SECONDS)
        if not result or result.status:
            raise UnsafeEditError(SourceLocation(), commands.format_failure(" ".join(command), result))
