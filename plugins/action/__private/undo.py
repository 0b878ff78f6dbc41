"""Reverts the changes of one run on one host."""

from __future__ import annotations

from typing import Any

from ...module_utils._transaction.undo import undo_detached
from ...plugin_utils._ansible.host_action import HostAction
from ...plugin_utils._ansible.task_variables import load_variables
from ...plugin_utils._observe.channel import HostError


class ActionModule(HostAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self.task_vars = task_vars or {}
        directories = self._task.args["folders"]
        take_over = load_variables(self._templar, self.task_vars).get_take_over_identifiers()
        if self._task.args["is_here"]:
            result = undo_detached(directories, self._task.check_mode, take_over)
        else:
            try:
                result = self.run_module(
                    "groundcrew.openshift.__private.backups", {"undo": directories, "take_over": take_over}
                )
            except HostError as error:
                result = {"failed": True, "msg": str(error)}
        if result.get("failed"):
            message = f"The undo stopped on {self._task.delegate_to}: {result['msg']}. Correct that and run it again."
            return {"failed": True, "msg": message}
        return {"changed": result["changed"], "diff": result["diff"] if self._task.diff else []}
