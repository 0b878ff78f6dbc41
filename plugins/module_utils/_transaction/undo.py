"""Reverts one run's changes on this host, and reloads the affected daemons.

An undo has two phases. `describe_run` checks on every host that the changes can be reverted. Only if all hosts pass,
the controller calls `undo_changes` for each step of its plan (plugin_utils/_undo/plan.py). Within a step, each daemon
passes through these states (`_revert_daemon`):

1. Checked. The validator accepts the restored files, no setting has changed since the repair, and a reload is safe.
2. Journalled. If the process is killed from here on, recovery.py completes the undo.
3. Restored. The files have their old content, and change.json has the state `undone`.
4. Reloaded. The journal entry is deleted. If the reload fails but the daemon is still running, the entry stays.
5. Reapplied, only if the reload stopped the daemon. The repaired files are written again, change.json returns to the
   state `written`, and the daemon is started.
"""

from __future__ import annotations

import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby
from typing import Any

from .._daemons.drivers import find_driver, list_drivers
from .._daemons.reader import BALANCER, DNS
from .._editing import backups, disk, journal, services
from .._editing.backups import Change
from .._editing.detach import run_detached
from .._editing.journal import JournalEntry
from .._editing.services import DaemonService
from .._editing.workspace import UnsafeEditError
from .._json import to_json
from .._parsing.source import ConfigError, SourceLocation
from . import running
from .pending import find_reload_blocker, require_no_pending_changes
from .recovery import recover_all, reload_after_restore
from .restore import (
    Changes,
    build_restore_diffs,
    capture_applied_state,
    list_dynamic_zones,
    load_applied_changes,
    read_contents,
    restore_backups,
)
from .settings import require_unchanged_settings
from .undo_model import AppliedChange, RunOnHost
from .validation import is_resolution_error, validate_restored_files

# A name that the previous step restored may not have been transferred to a secondary server yet.
_RESOLUTION_TIMEOUT_SECONDS = 5
_POLL_INTERVAL_SECONDS = 0.5


def describe_run(run: str, check_mode: bool = False, take_over: Sequence[str] = ()) -> RunOnHost:
    """Describe `run`, or else the last run that was not rolled back. Errors in other runs are ignored."""
    readable_changes = backups.load_readable_changes(run)
    journal_entries = journal.load_journal_entries()
    directories = [path for path in backups.list_backup_directories(run) if path not in readable_changes]
    for directory, change in readable_changes.items():
        if change.state != backups.ROLLED_BACK and not change.updates:
            directories.append(directory)
    run_ids = list(map(backups.get_run_id, directories))
    run_ids += [entry.run for entry in journal_entries if run in ("", entry.run)]
    host = RunOnHost(max(run_ids, default=""), later_balancer_run=_find_later_balancer_run(run))
    try:
        changes = load_applied_changes([path for path in directories if backups.get_run_id(path) == host.run])
        host.backup_directories = sorted(directory for directory, _ in changes)
        build_restore_diffs(changes)  # Raises if a file has changed since the repair.
        require_unchanged_settings(change for _, change in changes)
        interrupted_keys = {(entry.daemon, entry.lock_directory) for entry in journal_entries}
        for key, group in groupby(sorted(changes, key=_get_daemon_key), key=_get_daemon_key):
            daemon_changes = list(group)
            descriptions = _describe_changes(daemon_changes)
            host.changes += descriptions
            if key in interrupted_keys:
                continue
            _require_safe_reload(daemon_changes, take_over)
            if not check_mode:
                descriptions[-1].resolution_error = _validate_in_advance(daemon_changes)
    except (ConfigError, OSError, ValueError) as error:
        host.refusal = str(error)
    return host


def _find_later_balancer_run(run: str) -> str:
    daemons = [name for driver in list_drivers(BALANCER) for name in driver.names]
    changes = backups.load_readable_changes().values() if run else []
    applied_runs = [change.run for change in changes if change.state == backups.WRITTEN and change.daemon in daemons]
    return max((applied_run for applied_run in applied_runs if applied_run > run), default="")


def _get_daemon_key(directory_and_change: tuple[str, Change]) -> tuple[str, str]:
    _, change = directory_and_change
    return change.daemon, change.lock_directory


@contextmanager
def _lock_files(changes: Changes) -> Iterator[None]:
    directories = {change.lock_directory for _, change in changes if change.files or change.moved}
    with ExitStack() as stack:
        for directory in sorted(filter(os.path.isdir, directories)):
            stack.enter_context(disk.lock_directory(directory))
        yield


def _validate_in_advance(changes: Changes) -> str:
    """Return a name resolution error, which an earlier step may fix. Raise UnsafeEditError for any other error."""
    _, change = changes[0]
    zones = list_dynamic_zones(changes)
    entry = JournalEntry(change.run, change.daemon, change.lock_directory, state=backups.UNDONE)
    with _lock_files(changes):
        try:
            # BIND writes recent dynamic updates to the zone file only when the zone is frozen.
            with running.freeze_zones(zones, entry):
                error = validate_restored_files(changes)
        finally:
            if zones:
                entry.delete()
    if error and not is_resolution_error(error):
        raise UnsafeEditError(error.location, error.message)
    return f"{error.location}: {error.message}" if error else ""


def _describe_changes(changes: Changes) -> list[AppliedChange]:
    """Describe the `changes` of one daemon for the controller, which orders them across hosts."""
    _, newest_change = changes[0]
    driver = find_driver(newest_change.daemon)
    is_dns = bool(driver and DNS in driver.kinds)
    is_removal = is_dns and _is_removal(changes)
    return [AppliedChange(directory, change.requested_at, is_dns, is_removal) for directory, change in changes]


def _is_removal(changes: Changes) -> bool:
    """Return whether `changes` added no word to their files. Integers are ignored, because a zone's serial changes."""

    def count_words(content: bytes | None) -> Counter[bytes]:
        return Counter(word for word in re.findall(rb"[\w.*-]+", content or b"") if not word.isdigit())

    current, restored = read_contents(changes)
    return not any(count_words(current[path]) - count_words(restored[path]) for path in current)


def recover_and_describe(run: str, check_mode: bool, take_over: Sequence[str] = ()) -> RunOnHost:
    """Start a daemon that an interrupted run has left stopped, even if nothing can be undone, and describe `run`."""
    if not journal.load_journal_entries():
        return describe_run(run, check_mode, take_over)
    # Select the run first: after recovery has rolled it back, the last run would be the one before it.
    run = describe_run(run, check_mode=True).run
    results = recover_all(check_mode, {}, take_over)
    host = describe_run(run, check_mode, take_over) if run else RunOnHost()
    host.run = run
    errors = []
    for result in results:
        errors += result.refused
        if result.status:
            errors += result.messages
        else:
            host.recovered += result.messages
    host.refusal = "; ".join(errors) or host.refusal
    return host


def describe_detached(run: str, check_mode: bool, take_over: Sequence[str] = ()) -> dict[str, Any]:
    """Run `recover_and_describe` in a detached process, and return an Ansible module result."""
    return run_detached(lambda: {"last_run": to_json(recover_and_describe(run, check_mode, take_over))})


def undo_detached(backup_directories: list[str], check_mode: bool, take_over: Sequence[str] = ()) -> dict[str, Any]:
    """Run `undo_changes` in a detached process, and return an Ansible module result."""

    def run_undo() -> dict[str, Any]:
        try:
            is_changed = bool(load_applied_changes(backup_directories))
            diffs = to_json(undo_changes(backup_directories, check_mode, take_over))
        except (ConfigError, OSError, ValueError) as error:
            return {"failed": True, "msg": str(error)}
        return {"changed": is_changed, "diff": [{"prepared": text} for text in diffs]}

    return run_detached(run_undo)


def undo_changes(backup_directories: list[str], check_mode: bool, take_over: Sequence[str] = ()) -> list[str]:
    """Revert the changes in `backup_directories`, newest first, and return the diffs. Raise UnsafeEditError."""
    if check_mode:
        return build_restore_diffs(load_applied_changes(backup_directories))
    with _lock_files(load_applied_changes(backup_directories)):
        changes = load_applied_changes(backup_directories)
        diffs = build_restore_diffs(changes)
        for _, group in groupby(changes, key=_get_daemon_key):
            _revert_daemon(list(group), take_over)
    return diffs


def _revert_daemon(changes: Changes, take_over: Sequence[str]) -> None:
    """Restore the files of consecutive `changes` of one daemon, and reload it. Raise UnsafeEditError."""
    _require_valid_restored_files(changes)
    require_unchanged_settings(change for _, change in changes)
    _require_safe_reload(changes, take_over)
    _, newest_change = changes[0]
    daemon = newest_change.daemon
    entry = JournalEntry(
        newest_change.run,
        daemon,
        newest_change.lock_directory,
        backup_directories=[directory for directory, _ in changes],
        state=backups.UNDONE,
        services=_find_services(changes),
    )
    reapply_changes = capture_applied_state(changes)
    running_configs = running.get_pids(daemon, entry.lock_directory).keys()
    entry.save()
    try:
        restore_backups(entry)
    except UnsafeEditError:
        entry.delete()
        raise
    error = reload_after_restore(entry)
    if not error:
        entry.delete()
        return
    stopped_configs = running_configs - running.get_pids(daemon, entry.lock_directory).keys()
    if not stopped_configs or any(service.is_start for service in entry.services):
        raise UnsafeEditError(SourceLocation(), f"the files of {daemon} are restored, but {error}")
    # A validator does not detect every cause of a failed start, such as a missing interface.
    reapply_changes()
    if reload_after_restore(entry):
        message = f"{daemon} starts with neither the restored nor the repaired files: {error}"
        raise UnsafeEditError(SourceLocation(), message)
    entry.delete()
    message = f"{daemon} runs with the repaired files again; with the restored files, {error}"
    raise UnsafeEditError(SourceLocation(), message)


def _require_valid_restored_files(changes: Changes) -> None:
    deadline = time.monotonic() + _RESOLUTION_TIMEOUT_SECONDS
    while error := validate_restored_files(changes):
        if not is_resolution_error(error) or time.monotonic() > deadline:
            raise UnsafeEditError(error.location, error.message)
        time.sleep(_POLL_INTERVAL_SECONDS)


def _is_recorded_service_running(change: Change) -> bool:
    if change.service.command:
        return running.may_run(change.daemon)
    return bool(change.service.name) and services.is_active(change.service.name)


def _find_services(changes: Changes) -> list[DaemonService]:
    """Return the services to reload or stop. The daemon may have been stopped or started since the repair."""
    candidates = []
    for _, change in changes:
        if _is_recorded_service_running(change) or change.service.is_start:
            candidates.append(change.service)
            continue
        for instance in running.find_running_instances(change.daemon, change.lock_directory):
            try:
                candidates.append(running.find_instance_service(instance))
            except UnsafeEditError:
                if change.service:
                    raise
    candidates = [service for service in candidates if service.is_start] or candidates
    return [service for index, service in enumerate(candidates) if service not in candidates[:index]]


def _require_safe_reload(changes: Changes, take_over: Sequence[str]) -> None:
    """Raise UnsafeEditError if a reload would fail, lose runtime state, or activate foreign pending changes."""
    if not _find_services(changes):
        return
    _, newest_change = changes[0]
    restored_paths = {file.path for _, change in changes for file in change.files}
    for instance in running.find_running_instances(newest_change.daemon, newest_change.lock_directory):
        error = running.find_validation_error(instance)
        # The unresolvable hostname may be in a line that the undo removes.
        if error and not is_resolution_error(error):
            raise UnsafeEditError(error.location, error.message)
        accepted_paths = require_no_pending_changes(instance, take_over, restored_paths)
        ignored_paths = [path.removeprefix(instance.files.root) for path in restored_paths]
        blocker = find_reload_blocker(running.create_baseline_verifiers(instance), accepted_paths, ignored_paths)
        if blocker:
            raise UnsafeEditError(blocker.location, blocker.message)
