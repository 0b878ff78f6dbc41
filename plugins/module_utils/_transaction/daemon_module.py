"""The entry point of the Ansible modules that edit a daemon's files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._daemons.drivers import list_drivers
from .._editing import journal
from .._editing.module import ChangeFunction, parse_edit_location
from .._editing.result import EditOptions, EditResult
from .._parsing.source import ConfigError
from .._system.daemon import redact_config_secrets
from . import recovery
from .jobs import build_jobs
from .transaction import run_transaction


def make_change_function(kind: str) -> ChangeFunction:
    """Return the function that runs one transaction for each affected daemon of `kind`."""

    def apply_changes(params: dict[str, Any], options: EditOptions) -> Iterator[EditResult]:
        # Recover before discovering the daemons, because an interrupted run may have left one stopped.
        entries = [] if parse_edit_location(params).detached else journal.load_journal_entries()
        for entry in entries:
            if any(entry.daemon in driver.names for driver in list_drivers(kind)):
                result = recovery.recover_daemon(
                    entry.daemon, entry.lock_directory, options.check_mode, options.reload_command, options.take_over
                )
                yield result
                if result.status:
                    return
        for editor, items in build_jobs(kind, params, options.check_mode):
            try:
                yield run_transaction(editor, items, options)
            except ConfigError as error:
                message = redact_config_secrets(error.source_message.message, editor.files.sources.values())
                raise type(error)(error.source_message.location, message) from None

    return apply_changes
