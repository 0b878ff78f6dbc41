"""Selects the run to undo and the order of its steps, and fails unless every host can revert its part."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._editing import backups
from ...module_utils._json import from_json
from ...module_utils._transaction.undo import describe_detached
from ...module_utils._transaction.undo_model import RunOnHost
from ...plugin_utils._plan.model import CONTROLLER
from ...plugin_utils._repair.result import format_module_error
from ...plugin_utils._report.formatting import sanitize_text
from ...plugin_utils._undo.edited_hosts import get_list_path, read_edited_hosts
from ...plugin_utils._undo.plan import plan_undo


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        results = {result["__undo_target"]["label"]: result for result in self._task.args["hosts"]}
        targets = {label: {**result["__undo_target"], "is_here": False} for label, result in results.items()}
        if CONTROLLER not in results:
            # The controller's files were edited without become, so their backups belong to its user.
            targets[CONTROLLER] = {"label": CONTROLLER, "host": "localhost", "connection": "local", "is_here": True}
            results[CONTROLLER] = describe_detached(self._task.args["run"], self._task.check_mode)
        hosts = {
            label: from_json(RunOnHost, result["last_run"]) for label, result in results.items() if "last_run" in result
        }
        for label, host in hosts.items():
            for message in host.recovered:
                _print_message(f"{label}: {message}")

        updates = _list_updates(self._task.args["run"])
        plan = plan_undo(hosts, max(updates, default=""), self._task.check_mode)
        errors = [f"{label}: {format_module_error(result)}" for label, result in results.items() if label not in hosts]
        errors += plan.errors
        omitted = sorted(read_edited_hosts(plan.run) - results.keys()) if plan.steps else []
        if omitted:
            errors.append(
                f"the run {plan.run} also edited {', '.join(omitted)}, which the inventory and the preflight_* "
                f"variables no longer name as a server; name it again, or delete its line in {get_list_path(plan.run)}"
            )
        if not plan.run and not errors:
            errors.append(f"no such run is on record on {', '.join(hosts)}")
        if plan.run in updates and not plan.steps and not errors:
            errors.append(f"the run {plan.run} made only changes that cannot be undone: {', '.join(updates[plan.run])}")
        if errors:
            return {"failed": True, "msg": f"Nothing was undone: {'; '.join(errors)}."}

        if plan.steps:
            _print_message(f"Undoing the run {plan.run} on {', then '.join(step.label for step in plan.steps)}.")
        else:
            _print_message(f"The run {plan.run} is already undone.")
        if plan.run in updates:
            _print_message(f"These changes stay: {', '.join(updates[plan.run])}")
        steps = [{**targets[step.label], "folders": step.directories} for step in plan.steps]
        return {"changed": False, "steps": steps}


def _print_message(message: str) -> None:
    Display().display(sanitize_text(message))


def _list_updates(run: str) -> dict[str, list[str]]:
    """Return the dynamic updates and the changes in vCenter and Neutron that this controller sent, by run."""
    updates: dict[str, list[str]] = {}
    for directory in backups.list_backup_directories(run):
        with suppress(OSError, ValueError):
            change = backups.load_change(directory)
            if change.updates:
                updates.setdefault(change.run, []).extend(change.updates)
    return updates
