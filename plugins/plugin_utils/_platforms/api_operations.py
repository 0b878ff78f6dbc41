"""Applies changes through a platform's API. They cannot be reverted."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Callable

from ...module_utils._editing import backups
from ...module_utils._editing.backups import Change
from ...module_utils._editing.result import EditOptions, EditResult


@dataclass
class ApiOperation:
    description: str
    action: Callable[[], Any]


def apply_operations(operations: Iterable[ApiOperation], result: EditResult, options: EditOptions) -> bool:
    """Run `operations` unless in check mode, and add them to `result`. Return whether anything was changed."""
    initial_count = len(result.diffs)
    for operation in operations:
        if not options.check_mode:
            operation.action()
        result.diffs.append(f"{operation.description}\n")
    return len(result.diffs) > initial_count and not options.check_mode


def record_changes(result: EditResult, options: EditOptions) -> None:
    """Record the changes in `result`, so that undo.yml can list them as not reverted."""
    if result.diffs and not options.check_mode:
        with suppress(OSError):
            backups.create_backup(
                Change(options.run, result.daemon, updates=[text.strip() for text in result.diffs]), []
            )
