"""Runs a daemon's own validator on the files that an undo would restore, before any of them is replaced."""

from __future__ import annotations

import re
from dataclasses import replace

from .._daemons.drivers import find_driver
from .._editing import disk
from .._editing.backups import Change
from .._editing.workspace import Workspace
from .._parsing.source import ConfigFiles, SourceFile, SourceLocation, SourceMessage, decode_text
from .._system.daemon import DaemonInstance, ValidationResult
from . import running
from .restore import Changes, Contents, read_contents

# The messages of HAProxy and nginx, which resolve their members' hostnames while they parse.
_RESOLUTION_ERROR = re.compile(r"could not resolve|host not found")


class _RestoredWorkspace(Workspace):
    """Returns the restored text of each file in `restored`, as if an editor had written it."""

    def __init__(self, files: ConfigFiles, current: Contents, restored: Contents) -> None:
        super().__init__(files.root, files.directory, files.search_directories)
        self._current = current
        self._restored = restored

    def _load(self, path: str) -> SourceFile:
        target = disk.resolve_symlink(path, self.root)
        if self._restored.get(target) == self._current.get(target):
            return super()._load(path)
        current = self._current[target]
        self.originals[path] = None if current is None else SourceFile(path, decode_text(current))
        return SourceFile(path, decode_text(self._restored[target] or b""))


def is_resolution_error(error: SourceMessage) -> bool:
    return bool(_RESOLUTION_ERROR.search(error.message))


def validate_restored_files(changes: Changes) -> SourceMessage | None:
    """Return the validation error of the files without `changes`, which belong to one daemon. Raise ConfigError.

    The caller must have the lock, because the validator reads temporary files beside the originals.
    """
    _, change = changes[0]
    if any(change.service.is_start for _, change in changes):
        return None  # The daemon is stopped again, and loads nothing.
    current, restored = read_contents(changes)
    if current == restored:
        return None
    location = SourceLocation(next(path for path in restored if restored[path] != current[path]))
    for instance in _find_instances(change):
        is_accepted, error = _run_validator(instance, change, current, restored)
        if error:
            return SourceMessage(location, f"{change.daemon} rejects the restored configuration: {error.message}")
        # Without `config`, the backup is too old to name the validate command that a container needs.
        if not is_accepted and change.config:
            return SourceMessage(location, f"the configuration validator of {change.daemon} could not be run")
    return None


def _find_instances(change: Change) -> list[DaemonInstance]:
    """Return the running or else the stopped daemon. Offline copies and other kinds of change have none."""
    driver = find_driver(change.daemon)
    if driver is None:
        return []
    instances = running.find_running_instances(change.daemon, change.lock_directory)
    if not instances:
        instances = [
            instance
            for instance in driver.discover_instances(change.config)
            if instance.name == change.daemon and running.get_lock_directory(instance) == change.lock_directory
        ]
    # After a reload, older processes may still run on the same files.
    return list({tuple(instance.config): instance for instance in reversed(instances)}.values())


def _run_validator(instance: DaemonInstance, change: Change, current: Contents, restored: Contents) -> ValidationResult:
    driver = running.require_driver(change.daemon)
    params = {"validate": change.validate_command, "clients": []}
    editor = driver.create_editor(driver.kinds[0], replace(instance), params, False)
    # Load the current files first: an editor takes their listeners as the ones that the daemon has already bound.
    editor.load_config()
    editor.files = _RestoredWorkspace(instance.files, current, restored)
    editor.instance.files = editor.files
    editor.load_for_validation(list(restored))
    return editor.validate_edited_files() if editor.files.list_changed_sources() else editor.validate_current_files()
