"""Runs the diagnosis workflow."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ...module_utils._json import from_json, to_json
from ...module_utils._logs.model import ScanResult
from ...plugin_utils._ansible.forked import is_local
from ...plugin_utils._ansible.item_connection import require_verified_connections
from ...plugin_utils._ansible.publishing import publish_report
from ...plugin_utils._ansible.site_action import SiteAction
from ...plugin_utils._ansible.task_variables import load_variables
from ...plugin_utils._diagnosis import signatures
from ...plugin_utils._errors import InputError
from ...plugin_utils._plan.variables import Variables
from ...plugin_utils._workflows.diagnose import LogHost, run_diagnosis


class ActionModule(SiteAction):
    """Runs once for each host, and last on the installer host."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        task_vars = task_vars or {}
        variables = load_variables(self._templar, task_vars)
        with suppress(InputError):  # The last item reports it.
            if variables.get_bool("confirm"):
                self.open_channel(variables, task_vars)
        if not self._task.args["last"]:
            return {"changed": False}
        try:
            return publish_report(self, variables, task_vars, partial(self._build_report, variables, task_vars))
        finally:
            self.close_channels()

    def _build_report(self, variables: Variables, task_vars: dict[str, Any]) -> dict[str, Any]:
        require_verified_connections()
        log_host = LogHost(is_local(self), bool(self._connection.become), partial(self._scan_on_host, task_vars))
        return run_diagnosis(variables, log_host, partial(self.run_workflow, variables, task_vars))

    def _scan_on_host(
        self, task_vars: dict[str, Any], paths: list[str], log_signatures: signatures.Signatures
    ) -> ScanResult:
        arguments = {"paths": paths, "patterns": to_json(log_signatures.patterns), "exclude": signatures.EXCLUDED_FILES}
        try:
            result = self._execute_module("groundcrew.openshift.log_info", arguments, task_vars=task_vars)
        except AnsibleConnectionFailure as error:
            result = {"msg": str(error)}
        if "sightings" not in result:
            raise InputError(f"The logs on {self._task.delegate_to} could not be read: {result.get('msg')}")
        return from_json(ScanResult, result)
