"""Runs one repair of one daemon's files as a transaction, with their directory locked.

The transaction passes through these states:

1. Edited (`edit_in_memory`). The editor has changed the files in memory.
2. Prepared (`_prepare_reload`, `_prepare_start`). A reload would neither activate a foreign pending change nor lose
   runtime state, and the verifiers have captured what the daemon serves. A dry run ends here.
3. Committed (`_commit_edit`). The daemon's validator has accepted the edit, and _editing/commit.py has backed up and
   replaced the files.
4. Activated (`_activate_edit`). The daemon is reloaded, serves the edit, and serves everything else as before.
5. Rolled back (`_roll_back`), only if activation fails. The backup is restored, and the daemon is reloaded again.

States 3 and 5 are skipped if the files are already correct and the daemon only has not loaded them. States 2 and 4 are
skipped if no reload was requested, or if the daemon is not running and may not be started.

The caller sees one of these results:

- ConfigError: the edit was refused before state 3, and nothing was written.
- EditAbortedError: the validator rejected the edit or a write failed in state 3, and the files are unchanged.
- An empty EditResult.status: success.
- ROLLED_BACK: state 5 succeeded.
- FAILED: the rollback or a reload without an edit failed, so an administrator must inspect the daemon.

The journal entry is saved before the first zone is frozen or file is replaced. It is deleted at the end, unless the
daemon is down. recovery.py handles an entry that is left over, whether from a stopped daemon or a killed process.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import Any

from .._daemons.drivers import mask_line
from .._editing import diff, disk, services
from .._editing.backups import Change
from .._editing.commit import FileWrite, commit_files
from .._editing.editor import Editor
from .._editing.generated import LIBVIRT, GeneratedFile, detect_generated_file, is_libvirt_file, require_take_over
from .._editing.instructions import build_instructions
from .._editing.journal import JournalEntry
from .._editing.preview import Instruction
from .._editing.result import FAILED, ROLLED_BACK, EditAbortedError, EditOptions, EditResult
from .._editing.services import DaemonService
from .._editing.verifier import ReloadVerifier, StartVerifier, TakeOverVerifier
from .._editing.workspace import UnsafeEditError, Workspace
from .._parsing.source import ConfigError, SourceFile, SourceLocation, encode_text
from .._system.daemon import DaemonInstance, redact_config_secrets
from . import pending, running
from .activation import Activation
from .recovery import recover_daemon
from .restore import restore_backups

# Part of HAProxy's own error message for a server's hostname.
_HAPROXY_RESOLUTION_ERROR = "could not resolve"
# Words that identify a user's reload command as a restart. -st is HAProxy's hard stop.
_RESTART_ARGUMENTS = ("restart", "try-restart", "-st")


def run_transaction(editor: Editor, items: Sequence[Any], options: EditOptions) -> EditResult:
    """Apply `items` with `editor`. Raise ConfigError or EditAbortedError, as the module docstring describes."""
    lock_directory = running.get_lock_directory(editor.instance)
    try:
        with ExitStack() as stack:
            if not options.check_mode and os.path.isdir(lock_directory):
                stack.enter_context(disk.lock_directory(lock_directory))
            return _Transaction(editor, items, options, lock_directory).run()
    except PermissionError as error:
        location = SourceLocation(error.filename or lock_directory)
        raise UnsafeEditError(location, "cannot be written (permission denied); use become") from error
    except OSError as error:
        raise EditAbortedError(f"{error.filename or lock_directory}: {error.strerror}") from error


class _Transaction:
    def __init__(self, editor: Editor, items: Sequence[Any], options: EditOptions, lock_directory: str) -> None:
        self.editor = editor
        self.items = items
        self.options = options
        self.lock_directory = lock_directory
        self.daemon = editor.instance.name
        self.files = editor.files
        self.driver = running.require_driver(self.daemon)
        self.journal_entry = JournalEntry(options.run, self.daemon, lock_directory)
        self.service = DaemonService()
        # Stays empty if the daemon needs no reload or start.
        self.verifiers: list[ReloadVerifier] = []

    def run(self) -> EditResult:
        options = self.options
        # The previous owner of the lock may have been killed while this process was waiting.
        recovery_result = recover_daemon(
            self.daemon, self.lock_directory, options.check_mode, options.reload_command, options.take_over
        )
        if recovery_result.status:
            return recovery_result
        try:
            result = self._edit_and_commit()
        except (ConfigError, EditAbortedError, OSError):
            if not options.check_mode:
                self.journal_entry.delete()
            raise
        if self.journal_entry.services:
            self._activate_edit(result)
        elif not options.check_mode:
            self.journal_entry.delete()
        return result

    def _edit_and_commit(self) -> EditResult:
        """Run states 1 to 3."""
        editor = self.editor
        options = self.options
        self.files.sources = {}  # Files that were read before the lock was acquired may be stale.
        result, applied_items = edit_in_memory(editor, self.items, options)
        self._find_service()
        dynamic_zones = [] if options.check_mode else editor.list_dynamic_zones()
        if dynamic_zones:
            # Check now, because freezing rewrites a zone's file and thawing loads it.
            pending.require_no_pending_changes(editor.instance, options.take_over, items=applied_items)
        with running.freeze_zones(dynamic_zones, self.journal_entry):
            if dynamic_zones:
                # Freezing has rewritten the zone files, so repeat the edit.
                self.files.sources = {}
                self.files.originals = {}
                self.files.deleted = set()
                result, applied_items = edit_in_memory(editor, self.items, options)
            if self.service.is_start or (self.service and options.will_reload and editor.instance.process):
                editor.require_no_other_dhcp_server(applied_items)
            if self.service.is_start:
                self._prepare_start(applied_items, result)
            elif self.service and options.will_reload and applied_items:
                self._prepare_reload(applied_items, result)
            if (self.files.list_changed_sources() or self.service.is_start) and not options.check_mode:
                result.backup_directory = self._commit_edit(dynamic_zones)
        if result.diffs and options.will_reload and not options.check_mode and not self.service:
            if editor.instance.is_detached:
                message = f"Only the local copies were changed. {self.daemon}'s configuration validator was not run."
            else:
                message = f"{self.daemon} is not running, and was not started."
            result.messages.append(message)
        return result

    def _find_service(self) -> None:
        """Set `self.service`, unless the daemon will be neither reloaded nor started."""
        instance = self.editor.instance
        options = self.options
        if instance.is_detached:
            return
        if options.may_start and instance.get_status().running is False:
            self.service = services.find_service_to_start(instance, self.driver.get_unit(instance), options.service)
            return
        try:
            if not options.reload_command:
                self.service = running.find_instance_service(instance, options.service)
            elif running.may_run(self.daemon):
                self.service = DaemonService(command=options.reload_command)
        except UnsafeEditError:
            if options.will_reload and self.files.list_changed_sources():
                raise

    def _prepare_start(self, applied_items: list[Any], result: EditResult) -> None:
        if not self.files.list_changed_sources():
            _require_editable(self.editor, self.options)
        self.verifiers = [StartVerifier(self.editor.create_verifier(applied_items))]
        result.reloaded = True
        verb = "would be" if self.options.check_mode else "is"
        result.messages.append(f"The service {self.service.name} {verb} {' and '.join(self.service.states)}.")

    def _prepare_reload(self, applied_items: list[Any], result: EditResult) -> None:
        """Raise UnsafeEditError if the reload is unsafe. Otherwise set `self.verifiers` and capture their baselines."""
        editor = self.editor
        instance = editor.instance
        edit_verifier = editor.create_verifier(applied_items)
        if not self.files.list_changed_sources() and not self._has_unloaded_items(edit_verifier):
            return
        self.verifiers = [edit_verifier]
        # One dnsmasq process serves both DNS and DHCP, so verify the protocol that was not edited too.
        if len(self.driver.kinds) > 1 and instance.process:
            for verifier in self.driver.create_verifiers(instance):
                if type(verifier) is not type(edit_verifier):
                    self.verifiers.append(verifier)
        accepted_paths = pending.require_no_pending_changes(instance, self.options.take_over, items=applied_items)
        blocker = pending.find_reload_blocker(self.verifiers, accepted_paths)
        if blocker:
            raise UnsafeEditError(blocker.location, blocker.message)
        if accepted_paths:
            self.verifiers = [TakeOverVerifier(verifier) for verifier in self.verifiers]
            result.messages.append(pending.describe_take_over(instance, accepted_paths))
        result.messages += [f"{text}." for text in describe_interruptions(instance, self.service)]
        if self.options.check_mode:
            return
        for verifier in self.verifiers:
            verifier.capture_baseline()
        if not self.files.list_changed_sources():
            # No commit follows, so journal the reload here.
            self.journal_entry.services = [self.service]
            self.journal_entry.save()

    def _has_unloaded_items(self, verifier: ReloadVerifier) -> bool:
        """Return whether the daemon does not serve the items, although its files contain them and are valid."""
        if not next(verifier.find_unmet_expectations(), ""):
            return False
        is_accepted, _ = self.editor.validate_current_files()
        return bool(is_accepted)

    def _require_valid_edit(self) -> None:
        """Raise EditAbortedError if the validator, or the linter for offline copies, rejects the edited files."""
        if self.editor.instance.is_detached:
            error = self.driver.find_first_lint_error(self.editor.instance)
            is_accepted: bool | None = not error
        elif self.files.list_changed_sources():
            is_accepted, error = self.editor.validate_edited_files()
        else:
            return
        if not is_accepted:
            reason = error.message if error else "its configuration validator returned no result"
            raise EditAbortedError(f"{self.daemon} rejects the edit: {reason}")

    def _commit_edit(self, dynamic_zones: list[list[str]]) -> str:
        """Validate and write the edited files, and return the backup directory."""
        editor = self.editor
        self._require_valid_edit()
        change = Change(
            self.options.run,
            self.daemon,
            self.lock_directory,
            service=self.service,
            dynamic_zones=dynamic_zones,
            transferred_zones=[disk.resolve_symlink(path, self.files.root) for path in editor.list_zone_files()],
            config=[] if editor.instance.is_detached else list(editor.instance.config),
            validate_command=list(editor.validate_command),
        )
        writes = [_build_write(self.files, source) for source in self.files.list_changed_sources()]
        for write in writes:
            if write.after is None:
                change.undo_commands += disk.build_ownership_commands(write.path)
        self.journal_entry.services = [self.service] if self.verifiers else []
        with commit_files(change, writes, self.options, self.journal_entry) as backup_directory:
            return backup_directory

    def _activate_edit(self, result: EditResult) -> None:
        """Run state 4, and state 5 if it fails."""
        activation = Activation(self.daemon, self.lock_directory, self.service, self.verifiers)
        error = activation.reload_and_verify(self.editor.needs_new_process())
        result.reloaded = True
        if not result.backup_directory:
            message = f"The files of {self.daemon} were already correct, so it was only reloaded"
            result.messages.append(f"{message}, without success: {error}." if error else f"{message}.")
            result.status = FAILED if error else ""
        elif error:
            self._roll_back(activation, error, result)
        # If the daemon is down, keep the journal entry so that the next run starts it.
        if self.service.is_start or not activation.is_down():
            self.journal_entry.delete()
        result.messages = [redact_config_secrets(text, self.files.sources.values()) for text in result.messages]

    def _roll_back(self, activation: Activation, activation_error: str, result: EditResult) -> None:
        try:
            restore_backups(self.journal_entry)
        except (UnsafeEditError, OSError) as error:
            result.messages.append(f"After the edit, {activation_error}. The files could NOT be restored: {error}")
            result.status = FAILED
            return
        reload_error, verification_error = activation.reload_after_restore()
        if self.service.is_start:
            result.messages = [f"{self.daemon} is stopped again."]
        result.messages.append(f"Rolled back to the original files: after the edit, {activation_error}.")
        if reload_error or verification_error:
            result.messages.append(f"Check {self.daemon} now: {verification_error or reload_error}.")
        result.status = FAILED if verification_error else ROLLED_BACK


def describe_interruptions(instance: DaemonInstance, service: DaemonService) -> list[str]:
    """Return how reloading `instance` through `service` closes established connections."""
    is_restart_command = any(word in _RESTART_ARGUMENTS for word in service.command)
    if is_restart_command or service.states[:1] == [services.RESTARTED]:
        return [f"{instance.name} is restarted, which closes its connections and briefly interrupts its service"]
    return list(map(str, running.require_driver(instance.name).describe_interruptions(instance)))


def edit_in_memory(editor: Editor, items: Iterable[Any], options: EditOptions) -> tuple[EditResult, list[Any]]:
    """Apply `items` to `editor.files`. Return the result and the items that were not refused."""
    files = editor.files
    result = EditResult(editor.instance.name)
    editor.take_over = frozenset(options.take_over)
    editor.load_config()
    applied_items = []
    for item in items:
        restore_snapshot = files.take_snapshot()
        try:
            editor.apply_item(item)
            _require_included_once(files)
        except ConfigError as error:
            restore_snapshot()
            if not options.partial:
                raise
            result.refused.append(redact_config_secrets(str(error), files.sources.values()))
        else:
            applied_items.append(item)
    # A later item can invalidate an earlier one, for example by replacing a CNAME that both depended on.
    if files.list_changed_sources():
        for item in applied_items[:-1]:
            editor.apply_item(item)
    editor.finish_edits()
    if files.list_changed_sources():
        result.messages += _require_not_generated(editor, options.take_over)
        _require_editable(editor, options)
    for source in files.list_changed_sources():
        original = files.originals[source.path]
        original_text = original.text if original else ""
        result.files.append(source.path)
        result.diffs.append(diff.format_unified_diff(source.path, original_text, source.text, mask_line))
    return result, applied_items


def _require_included_once(files: Workspace) -> None:
    for source in files.list_changed_sources():
        include_pattern = re.compile(
            rf'(?im)^[^#;\n]*include\s*"?(?:[^\s"]*/)?{re.escape(os.path.basename(source.path))}(?![\w.-])'
        )
        if sum(len(include_pattern.findall(other.text)) for other in files.sources.values()) > 1:
            message = "is included in several places, so an edit would affect all of them"
            raise UnsafeEditError(SourceLocation(source.path), message)


def _require_editable(editor: Editor, options: EditOptions) -> None:
    """Raise UnsafeEditError if a file was edited through two paths, or the current files are not known to be valid."""
    instance = editor.instance
    sources = editor.files.list_changed_sources()
    identities = [disk.get_file_identity(disk.resolve_symlink(source.path, editor.files.root)) for source in sources]
    for source, identity in zip(sources, identities):
        if identities.count(identity) > 1:
            message = "is loaded through two different paths, which would get conflicting edits"
            raise UnsafeEditError(SourceLocation(source.path), message)
    is_accepted, error = editor.validate_current_files()
    if instance.is_detached:
        error = running.require_driver(instance.name).find_first_lint_error(instance.copy_without_edits())
    # A dry run has not applied the earlier DNS repair that would make the hostname resolve.
    if error and not (options.check_mode and _HAPROXY_RESOLUTION_ERROR in error.message):
        raise UnsafeEditError(error.location, f"{instance.name} already rejects this: {error.message}")
    if is_accepted is None and not instance.is_detached and not editor.is_preview:
        message = f"the configuration validator of {instance.name} could not be run, so an edit cannot be validated"
        raise UnsafeEditError(SourceLocation(instance.config[0]), message)


def _require_not_generated(editor: Editor, take_over: list[str]) -> list[str]:
    """Raise UnsafeEditError, or return a message for each generated file that `take_over` lists."""
    files = editor.files
    generated_files = []
    instructions: list[Iterable[Instruction]] = []
    for source in files.list_changed_sources():
        original = files.originals[source.path]
        original_text = original.text if original else None
        generated_file = detect_generated_file(source.path, original_text or "", source.text)
        if generated_file:
            generated_files.append(generated_file)
        instructions.append(build_instructions(source.path, original_text, source.text, mask_line))
    main_path = editor.instance.config[0]
    if not generated_files and is_libvirt_file(main_path):
        # libvirt also manages the process, and the files that the main file references.
        generated_files.append(GeneratedFile(SourceLocation(main_path, 1), LIBVIRT))
    return require_take_over(generated_files, take_over, chain.from_iterable(instructions))


def _build_write(files: Workspace, source: SourceFile) -> FileWrite:
    original = files.originals[source.path]
    return FileWrite(
        path=disk.resolve_symlink(source.path, files.root),
        before=encode_text(original.text) if original else None,
        after=None if source.path in files.deleted else encode_text(source.text),
        attributes_from=files.get_host_path(files.attribute_sources.get(source.path, source.path)),
    )
