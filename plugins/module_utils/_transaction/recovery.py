"""Rolls back an interrupted repair, or completes an interrupted undo, from its journal entry.

The process may have been killed at any point, so every step is idempotent. The entry's fields determine the steps:

- `frozen_zones` accept dynamic updates again (`rndc thaw`).
- `backup_directories` are restored, and their changes get the entry's `state`: `rolled_back` for a repair, `undone`
  for an undo. If a file or setting has changed since, or the validator rejects the restored files, nothing is
  restored, and the daemon is reloaded with its current files.
- `services` are reloaded, or started if they are down.

The entry is deleted after a successful reload. If the reload is unsafe or fails, the entry stays for the next run.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from .._daemons.drivers import list_drivers
from .._editing import backups, disk, journal
from .._editing.journal import JournalEntry
from .._editing.module import split_command
from .._editing.result import FAILED, EditOptions, EditResult
from .._editing.services import DaemonService
from .._editing.verifier import ReloadVerifier
from .._editing.workspace import UnsafeEditError
from .._parsing.source import ConfigError, SourceMessage
from .._system.daemon import DaemonInstance
from . import running
from .activation import Activation
from .jobs import DAEMON_KIND_BY_AREA
from .pending import require_no_pending_changes
from .restore import load_applied_changes, restore_backups
from .settings import require_unchanged_settings
from .validation import validate_restored_files


def run_recovery(params: dict[str, Any], options: EditOptions) -> list[EditResult]:
    """Recover all daemons with the module parameters `params`.

    `params["_reload"]["commands"]` maps each area (haproxy, dns or dhcp) to its current reload command.
    """
    commands_by_daemon = {}
    for area, command in (params["_reload"].get("commands") or {}).items():
        if command:
            for driver in list_drivers(DAEMON_KIND_BY_AREA[area]):
                commands_by_daemon.update(dict.fromkeys(driver.names, split_command(command)))
    return recover_all(options.check_mode, commands_by_daemon, options.take_over)


def recover_all(check_mode: bool, commands: Mapping[str, list[str]], take_over: Sequence[str] = ()) -> list[EditResult]:
    """Recover each journal entry, newest first as in an undo. An error in one daemon does not stop the others."""
    entries = journal.load_journal_entries()
    entries.sort(key=lambda entry: max(entry.backup_directories, default=""), reverse=True)
    results = []
    for entry in entries:
        command = commands.get(entry.daemon, [])
        try:
            results.append(recover_daemon(entry.daemon, entry.lock_directory, check_mode, command, take_over))
        except ConfigError as error:
            results.append(EditResult(entry.daemon, refused=[str(error)]))
    return results


def recover_daemon(
    daemon: str, lock_directory: str, check_mode: bool, command: list[str], take_over: Sequence[str] = ()
) -> EditResult:
    """Recover the journal entry of `daemon`, if it has one. Raise UnsafeEditError if the reload is unsafe.

    `command` replaces a reload command that is recorded in the entry.
    """
    with ExitStack() as stack:
        # The edit may still be running after its controller disconnected. It holds the lock until it deletes its entry.
        if not check_mode and os.path.isdir(lock_directory):
            stack.enter_context(disk.lock_directory(lock_directory))
        entry = _find_journal_entry(daemon, lock_directory)
        if entry is None:
            return EditResult(daemon)
        is_undo = entry.state == backups.UNDONE
        summary = f"The {'undo' if is_undo else 'repair'} of {daemon} in the run {entry.run} was interrupted"
        action = "completed" if is_undo else "rolled back"
        if check_mode:
            return EditResult(daemon, messages=[f"{summary}, and would be {action} first."], reloaded=True)
        if command:
            replacement = DaemonService(command=command)
            entry.services = [replacement if service.command else service for service in entry.services]
        restore_error = _restore_entry(entry, summary, take_over)
        reload_error = reload_after_restore(entry)
        if reload_error:
            message = (
                f"{summary}, and {reload_error}. Correct that and run again, or delete {entry.path} "
                f"after {daemon} has loaded its current files."
            )
            return EditResult(daemon, messages=[message], reloaded=True, status=FAILED)
        entry.delete()
        if restore_error:
            message = f"{summary}. {daemon} now runs with its current files, which were not restored: {restore_error}."
        else:
            message = f"{summary}, and is now {action}."
        return EditResult(daemon, messages=[message], reloaded=True)


def _find_journal_entry(daemon: str, lock_directory: str) -> JournalEntry | None:
    for entry in journal.load_journal_entries():
        if entry.daemon == daemon and entry.lock_directory == lock_directory:
            return entry
    return None


def _restore_entry(entry: JournalEntry, summary: str, take_over: Sequence[str]) -> str:
    """Restore the backups of `entry`. Return why that was impossible, or an empty string.

    Raise UnsafeEditError, with `summary` in its message, if the following reload would be unsafe.
    """

    def make_unsafe_reload_error(blocker: SourceMessage) -> UnsafeEditError:
        return UnsafeEditError(blocker.location, f"{blocker.message}. {summary}, and needs a reload")

    running.thaw_zones(entry)
    instances = _find_instances_to_reload(entry)
    for instance in instances:
        validation_error = running.find_validation_error(instance)
        if validation_error:
            raise make_unsafe_reload_error(validation_error)
    for verifier in _create_verifiers(entry):
        for runtime_state in verifier.find_runtime_only_state():
            raise make_unsafe_reload_error(runtime_state)
    # A file may already be restored while the daemon still runs with its edited content. Ignore that pending change.
    ignored_paths = _find_restored_paths(entry)
    for instance in instances:
        try:
            ignored_paths.update(require_no_pending_changes(instance, take_over, ignored_paths))
        except UnsafeEditError as error:
            raise make_unsafe_reload_error(error.source_message) from None
    root = instances[0].files.root if instances else ""
    differences_before_restore = {
        difference.message
        for difference in _find_pending_config_changes(entry)
        if disk.resolve_symlink(difference.location.file, root) not in ignored_paths
    }
    restore_error = _try_restore(entry)
    # The daemon has loaded either the edited or the original files. A difference from both is an external change.
    for difference in _find_pending_config_changes(entry):
        if difference.message in differences_before_restore:
            raise make_unsafe_reload_error(difference)
    return restore_error


def _find_restored_paths(entry: JournalEntry) -> set[str]:
    paths = set()
    for directory in entry.backup_directories:
        for file in backups.load_change(directory).files:
            if disk.compute_digest(disk.read_file(file.path)) in (file.before_digest, *file.restored_digests):
                paths.add(file.path)
    return paths


def _try_restore(entry: JournalEntry) -> str:
    """Validate and restore the backups of `entry`. Return an error message, or an empty string."""
    try:
        changes = load_applied_changes(entry.backup_directories)
        require_unchanged_settings(change for _, change in changes)
        validation_error = validate_restored_files(changes) if changes else None
        if validation_error:
            raise UnsafeEditError(validation_error.location, validation_error.message)
        restore_backups(entry)
    except UnsafeEditError as error:
        return str(error)
    return ""


def reload_after_restore(entry: JournalEntry) -> str:
    """Reload the services of `entry`. Return their error messages, or an empty string."""
    for verifier in _create_verifiers(entry):
        verifier.prepare_reload()
    errors = []
    for service in entry.services:
        reload_error, verification_error = Activation(
            entry.daemon, entry.lock_directory, service
        ).reload_after_restore()
        errors.append(reload_error or verification_error)
    return "; ".join(filter(None, errors))


def _find_instances_to_reload(entry: JournalEntry) -> list[DaemonInstance]:
    return running.find_running_instances(entry.daemon, entry.lock_directory) if entry.services else []


def _create_verifiers(entry: JournalEntry) -> list[ReloadVerifier]:
    verifiers = []
    for instance in _find_instances_to_reload(entry):
        verifiers += running.create_baseline_verifiers(instance)
    return verifiers


def _find_pending_config_changes(entry: JournalEntry) -> Iterator[SourceMessage]:
    for verifier in _create_verifiers(entry):
        yield from verifier.find_pending_config_changes()
