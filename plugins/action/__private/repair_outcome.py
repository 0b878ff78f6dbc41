"""Converts the result of an editing module to the result of a fix_* role."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ...module_utils._json import to_json
from ...plugin_utils._repair.result import parse_repair_result


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        module_result = self._task.args["edited"]
        repair_result = parse_repair_result(module_result, self._task.check_mode)
        reloaded = any(result["reloaded"] for result in module_result.get("internal", {}).get("results", []))
        task_result = {"changed": reloaded, "outcome": to_json(repair_result)}
        if (repair_result.has_failed or repair_result.refused) and self._task.args["strict"]:
            task_result.update(failed=True, msg=" ".join([*repair_result.messages, *repair_result.refused]))
        return task_result
