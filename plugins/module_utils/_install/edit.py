"""Modifies an install directory: replaces install-config, or moves an earlier attempt into a subdirectory."""

from __future__ import annotations

import base64
import os
from dataclasses import dataclass, field

from .._editing import backups, disk
from .._editing.backups import Change
from .._editing.commit import FileWrite, commit_files
from .._editing.result import EditAbortedError, EditOptions
from .._editing.workspace import UnsafeEditError
from .._parsing.source import SourceLocation
from .._system.tcp import connect_all
from . import attempt

_CONNECT_SECONDS = 3


@dataclass
class WriteRequest:
    path: str
    run: str
    check_mode: bool
    # The digest of the content that was read, and the new content in base64.
    before_digest: str = ""
    content: str = field(default="", repr=False)
    move_aside: bool = False
    # Whether a connection to the earlier cluster's API is allowed.
    may_probe: bool = True
    requested_at: float = 0.0

    JSON_KEYS = {"before_digest": "before"}


@dataclass
class WriteResult:
    backup_directory: str = ""
    # [source, destination] pairs.
    moved: list[list[str]] = field(default_factory=list)
    refusal: str = ""
    abort_reason: str = ""

    JSON_KEYS = {"backup_directory": "backup", "abort_reason": "abandoned"}


def execute_write(request: WriteRequest) -> WriteResult:
    directory = os.path.dirname(request.path)
    try:
        with disk.lock_directory(directory):
            change = Change(request.run, backups.INSTALL_CONFIG, directory)
            return _move_aside(request, change) if request.move_aside else _replace_config(request, change)
    except UnsafeEditError as error:
        return WriteResult(refusal=str(error))
    except PermissionError as error:
        return WriteResult(refusal=f"{error.filename or directory}: cannot be written without privileges; use become")
    except (EditAbortedError, OSError) as error:
        return WriteResult(abort_reason=str(error))


def _replace_config(request: WriteRequest, change: Change) -> WriteResult:
    target = disk.resolve_symlink(request.path)
    content = base64.b64decode(request.content)
    old_content = disk.read_file(target)
    if disk.compute_digest(old_content) != request.before_digest:
        raise EditAbortedError(f"{request.path} was modified by another process during the repair")
    if os.stat(target).st_nlink > 1:
        raise UnsafeEditError(
            SourceLocation(request.path), "has another hard link, which replacing the file would break"
        )
    if request.check_mode:
        return WriteResult()
    return WriteResult(_commit_writes(request, change, [FileWrite(target, old_content, content)]))


def _commit_writes(request: WriteRequest, change: Change, writes: list[FileWrite]) -> str:
    with commit_files(change, writes, EditOptions(request.run, requested_at=request.requested_at)) as backup_directory:
        return backup_directory


def _move_aside(request: WriteRequest, change: Change) -> WriteResult:
    directory = change.lock_directory
    earlier_attempt = attempt.find_attempt(directory)
    if earlier_attempt is None:
        return WriteResult()
    targets = (
        [earlier_attempt.api] if earlier_attempt.api and earlier_attempt.has_credentials and request.may_probe else []
    )
    liveness_reason = attempt.get_liveness_reason(earlier_attempt, connect_all(targets, _CONNECT_SECONDS))
    if liveness_reason:
        raise UnsafeEditError(
            SourceLocation(directory), f"contains the credentials of a cluster that may be running: {liveness_reason}"
        )
    archive_directory = os.path.join(directory, f"earlier-attempt-{request.run}")
    change.moved = [
        [os.path.join(directory, name), os.path.join(archive_directory, name)] for name in earlier_attempt.file_names
    ]
    if request.check_mode:
        return WriteResult(moved=change.moved)
    return WriteResult(_commit_writes(request, change, []), change.moved)
