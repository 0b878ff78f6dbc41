"""Runs the module `backups` for one host of a loop, after verifying the item's connection."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.normal import ActionModule as ModuleAction

from ...plugin_utils._ansible.item_connection import verify_item_connection
from ...plugin_utils._ansible.task_variables import load_variables
from ...plugin_utils._errors import InputError


class ActionModule(ModuleAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        try:
            verify_item_connection(self, task_vars or {})
            self._task.args["take_over"] = load_variables(self._templar, task_vars or {}).get_take_over_identifiers()
        except InputError as error:
            return {"failed": True, "msg": str(error)}
        return dict(super().run(tmp, task_vars))
