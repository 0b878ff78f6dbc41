"""Runs the check, remediate or retire workflow. Each loop item opens a channel, and the last item uses them all."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ...module_utils._addresses import remove_duplicates
from ...module_utils._editing.result import FAILED
from ...module_utils._json import to_json
from ...plugin_utils._ansible.display import print_warning
from ...plugin_utils._ansible.item_connection import require_verified_connections
from ...plugin_utils._ansible.publishing import publish_report
from ...plugin_utils._ansible.site_action import SiteAction
from ...plugin_utils._ansible.task_variables import load_variables
from ...plugin_utils._errors import InputError
from ...plugin_utils._evidence import saved
from ...plugin_utils._plan.inventory import get_inventory_name
from ...plugin_utils._plan.model import CONTROLLER, FILES
from ...plugin_utils._plan.variables import Variables
from ...plugin_utils._repair.result import CHANGED, WOULD_CHANGE
from ...plugin_utils._report import files
from ...plugin_utils._undo.edited_hosts import record_edited_hosts
from ...plugin_utils._workflows.check import evaluate_saved_run, is_dns_update_enabled


class ActionModule(SiteAction):
    _edited_hosts: Sequence[str] = ()

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        task_vars = task_vars or {}
        variables = load_variables(self._templar, task_vars)
        with suppress(InputError):  # The last item reports it.
            self.open_channel(variables, task_vars)
        if not self._task.args["last"]:
            return {"changed": False}
        try:
            result = publish_report(self, variables, task_vars, lambda: self._build_report(variables, task_vars))
        finally:
            self.close_channels()
        # This loop item represents only one host, so a later task reports `changed` for each that was edited.
        return {**result, "edited_hosts": list(self._edited_hosts)}

    def _build_report(self, variables: Variables, task_vars: dict[str, Any]) -> dict[str, Any]:
        require_verified_connections()
        if variables.get_text("evidence"):
            return self._replay_evidence(variables)
        result = self.run_workflow(variables, task_vars)
        changes = result.report.get("changes", [])
        self._edited_hosts = remove_duplicates(
            get_inventory_name(change["host"]) for change in changes if _is_edit(change)
        )
        _record_edited_servers(result.report)
        if not self.is_retire_run:
            site = result.site
            can_update_dns = is_dns_update_enabled(variables)
            run = saved.SavedRun(saved.SCHEMA, site.plan, dict(site.evidence), can_update_dns, to_json(result.review))
            _save_evidence(run, variables)
        return result.report

    def _replay_evidence(self, variables: Variables) -> dict[str, Any]:
        if self.is_repair_run:
            raise InputError(
                "Nothing is repaired on saved evidence, since the site may have changed. Unset preflight_evidence."
            )
        report, run = evaluate_saved_run(variables)
        _save_evidence(run, variables)
        return report


def _is_edit(change: dict[str, Any]) -> bool:
    """Return whether `change` edits its host. A failed repair with a backup was not rolled back."""
    return change["status"] in (CHANGED, WOULD_CHANGE) or (change["status"] == FAILED and bool(change["backups"]))


def _record_edited_servers(report: dict[str, Any]) -> None:
    edited = (change["host"] for change in report.get("changes", []) if _is_edit(change) and change["backups"])
    labels = [label for label in remove_duplicates(edited) if label not in (CONTROLLER, FILES)]
    if not labels:
        return
    try:
        record_edited_hosts(report["run"], labels)
    except OSError as error:
        print_warning(f"Cannot write the list of edited hosts to {error.filename}: {error.strerror}.")


def _save_evidence(run: saved.SavedRun, variables: Variables) -> None:
    directory = variables.get_cluster_directory(variables.get_report_root())
    try:
        files.write_file(directory, saved.FILE_NAME, json.dumps(to_json(run)))
    except OSError as error:
        print_warning(f"Cannot write {saved.FILE_NAME} to {directory}: {error.strerror}.")
