"""The journalled commit through which every repair changes files.

A commit passes through these states:

1. Staged. Each new content is in a temporary file beside its target. No target has changed.
2. Backed up. The backup directory has the old contents and change.json, with the state `written`.
3. Journalled. unfinished-*.json names the backup directory. If the process is killed from here on, the next run
   restores the backup (_transaction/recovery.py).
4. Replaced. Each target was compared with the content that the editor read, and then replaced.
5. Verified. The body of the `with` statement has returned, and the journal entry is deleted.

An exception in states 1 to 4 or in the body restores the targets, and deletes the journal entry and the backup.
A caller that reloads a daemon passes its own journal entry, which stays open until the reload is verified.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from .._parsing.source import SourceLocation
from .._system import commands
from . import backups, disk
from .backups import Change, SavedFile
from .journal import JournalEntry
from .result import EditOptions
from .workspace import UnsafeEditError

_DEFAULT_MODE = 0o644
_COMMAND_TIMEOUT_SECONDS = 120


@dataclass
class FileWrite:
    """`before` is the content that the editor read. None means that the file does not exist."""

    path: str
    before: bytes | None = field(repr=False)
    after: bytes | None = field(repr=False)
    # The file whose owner, mode and label a new file gets. Without one, its mode is 0644.
    attributes_from: str = ""


@contextmanager
def commit_files(
    change: Change, writes: Sequence[FileWrite], options: EditOptions, journal_entry: JournalEntry | None = None
) -> Iterator[str]:
    """Apply `writes` and `change.moved`, and yield the backup directory. The caller must have the lock."""
    entry = journal_entry or JournalEntry(change.run, change.daemon, change.lock_directory)
    change.requested_at = options.requested_at
    change.files = [_describe_write(write) for write in writes]
    with ExitStack() as stack:
        staged_paths = [_stage_write(write, stack) for write in writes]
        backup_directory = backups.create_backup(change, [write.before for write in writes])
        has_started = False
        try:
            entry.backup_directories = [backup_directory]
            entry.save()
            for write in writes:
                _require_unmodified(write)
            has_started = True
            for write, staged_path in zip(writes, staged_paths):
                _replace_file(write, staged_path)
            for source, target in change.moved:
                _move_path(source, target)
            stack.close()
            yield backup_directory
        except Exception:
            if has_started:
                _restore_files(writes, backup_directory)
                disk.revert_moves(change.moved)
                _run_undo_commands(change)
            entry.delete()
            backups.discard_backup(backup_directory)
            raise
    if journal_entry is None:
        entry.delete()


def _describe_write(write: FileWrite) -> SavedFile:
    saved_file = SavedFile(write.path, disk.compute_digest(write.before), disk.compute_digest(write.after))
    saved_file.before_changed_at = disk.get_change_time(write.path)
    return saved_file


def _stage_write(write: FileWrite, stack: ExitStack) -> str:
    if write.after is None:
        return ""
    attributes_from = write.attributes_from if write.before is None else write.path
    staged_path = stack.enter_context(disk.create_staged_file(write.path, write.after, attributes_from))
    if not attributes_from:
        os.chmod(staged_path, _DEFAULT_MODE)
    return staged_path


def _require_unmodified(write: FileWrite) -> None:
    # The lock is advisory, so another program may have written the file since the editor read it.
    if disk.read_file(write.path) != write.before:
        raise OSError(errno.EBUSY, "was changed by someone else during the repair", write.path)


def _replace_file(write: FileWrite, staged_path: str) -> None:
    if write.after is None:
        os.unlink(write.path)
    else:
        disk.install_staged_file(staged_path, write.path)


def _move_path(source: str, target: str) -> None:
    directory = os.path.dirname(target)
    if not os.path.isdir(directory):
        os.mkdir(directory, 0o700)
        # Under become, the new directory must belong to the owner of its parent.
        if os.geteuid() == 0:
            parent_status = os.stat(os.path.dirname(directory))
            os.chown(directory, parent_status.st_uid, parent_status.st_gid)
    os.rename(source, target)


def _restore_files(writes: Sequence[FileWrite], backup_directory: str) -> None:
    """Revert `writes`. Raise UnsafeEditError, which keeps the backup and journal entry, if a file has changed since."""
    for write in reversed(writes):
        content = disk.read_file(write.path)
        if content == write.before:
            continue
        if content != write.after:
            message = f"the repair failed, and this file has changed since; its backup is in {backup_directory}"
            raise UnsafeEditError(SourceLocation(write.path), message)
        if write.before is None:
            os.unlink(write.path)
        else:
            disk.write_file(write.path, write.before)


def _run_undo_commands(change: Change) -> None:
    for command in reversed(change.undo_commands):
        commands.run_command(command, _COMMAND_TIMEOUT_SECONDS)
