"""Detects whether someone other than this collection has changed a file since a given time."""

from __future__ import annotations

import os
from contextlib import suppress

from .._parsing.source import ConfigFiles
from . import backups, disk

# The kernel gives a process's start time in ticks of this length, rounded down.
CLOCK_TICK_SECONDS = 0.01
# The maximum interval between the creation of a directory entry and the last write that belongs to it.
_CREATION_SECONDS = 1.0


def is_changed_by_others(files: ConfigFiles, path: str, since: float) -> bool:
    """Return whether `path` has changed after `since`, other than by a recorded repair or its rollback."""
    if path == os.devnull or disk.get_change_time(files.get_host_path(path)) <= since + CLOCK_TICK_SECONDS:
        return False
    # The main file was loaded at this path, so a newer ctime alone is a chmod, chown or relabel. Any other file may
    # have been moved or copied into an include pattern with its old mtime.
    if files.resolve_path(path) == next(iter(files.sources), "") and files.read_file(path).modified_at <= since:
        return False
    target = disk.resolve_symlink(files.resolve_path(path), files.root)
    recorded_digests = _collect_recorded_digests(target, since + CLOCK_TICK_SECONDS)
    return not recorded_digests or disk.compute_digest(disk.read_file(target)) not in recorded_digests


def find_changed_paths(files: ConfigFiles, since: float) -> list[str]:
    """Return the files that `files` has read and others have changed, and the include directories that lost a file."""
    paths = [path for path in files.sources if is_changed_by_others(files, path, since)]
    return paths + [path for path in sorted(files.include_directories) if may_have_lost_file(files, path, since)]


def may_have_lost_file(files: ConfigFiles, directory: str, since: float) -> bool:
    """Return whether `directory` has changed after `since`, other than by the creation of an entry.

    A deleted file leaves no trace but the directory's mtime.
    """
    try:
        modified_at = os.stat(files.get_host_path(directory)).st_mtime
        names = os.listdir(files.get_host_path(directory))
    except OSError:
        return False
    if modified_at <= since + CLOCK_TICK_SECONDS:
        return False
    return not any(_is_created_at(files, os.path.join(directory, name), modified_at) for name in names)


def _is_created_at(files: ConfigFiles, path: str, timestamp: float) -> bool:
    try:
        status = os.lstat(files.get_host_path(path))
    except OSError:
        return False
    if not timestamp - CLOCK_TICK_SECONDS <= status.st_ctime <= timestamp + _CREATION_SECONDS:
        return False
    # A file that was renamed out of the include pattern keeps its old mtime, as does a backup made with `cp -p`.
    is_loaded_or_backup = any(path.startswith(source_path) for source_path in files.sources)
    return is_loaded_or_backup or status.st_mtime >= timestamp - CLOCK_TICK_SECONDS


def _collect_recorded_digests(target: str, since: float) -> set[str]:
    """Return the digests of the contents that recorded changes alone have given `target` after `since`."""
    digests: set[str] = set()
    for directory, change in backups.load_readable_changes().items():
        with suppress(OSError):
            if backups.get_save_time(directory) <= since:
                continue
            for file in change.files:
                if file.path == target and (file.before_changed_at <= since or file.before_digest in digests):
                    digests.update([file.before_digest, file.after_digest, *file.restored_digests])
    return digests
