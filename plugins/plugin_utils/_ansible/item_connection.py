"""Verifies the connection plugin of each item of a loop over hosts, so that no server is taken for the controller."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.executor.task_executor import TaskExecutor
from ansible.plugins.action import ActionBase
from ansible.release import __version__

from .._errors import InputError
from .forked import is_local

# All items of a loop run in one process, which ends with the task.
_errors: list[str] = []


def verify_item_connection(action: ActionBase, task_vars: Mapping[str, Any]) -> None:
    """Raise InputError unless `action` has the connection plugin that its loop item's `connection` names."""
    _preserve_connection_template()
    target = task_vars[task_vars["ansible_loop_var"]]
    delegated_vars = task_vars.get("ansible_delegated_vars", {}).get(target["host"], {})
    if delegated_vars.get("ansible_connection") is not None:
        return  # This variable outranks the task's keyword, and is read anew for each item.
    expected = target["connection"]
    # An alias or a strategy such as Mitogen loads a plugin of another name for the same keyword.
    has_name = action._connection.matches_name([expected]) or action._task.connection == expected
    if has_name and is_local(action) == (expected.rpartition(".")[2] == "local"):
        return
    _errors.append(
        f"ansible-core {__version__} chose the connection plugin '{action._connection.transport}' "
        f"for {target['host']}, and '{expected}' was expected. Set ansible_connection for each host in the inventory."
    )
    raise InputError(_errors[-1])


def require_verified_connections() -> None:
    """Raise InputError if `verify_item_connection` has failed for any item of this task."""
    if _errors:
        raise InputError(_errors[0])


def _preserve_connection_template() -> None:
    """Keep ansible-core 2.22 from overwriting the task's `connection` template with the first item's value.

    No public interface selects a connection for each item: `vars: ansible_connection` cannot see the loop variable.
    """
    if hasattr(TaskExecutor, "_update_task_connection"):
        TaskExecutor._update_task_connection = lambda *_: None
