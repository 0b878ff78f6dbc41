"""Writes the work order for the teams that own DNS, the balancer, the firewall and DHCP."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ...plugin_utils._ansible import play
from ...plugin_utils._ansible.display import print_message
from ...plugin_utils._ansible.publishing import validate_limit
from ...plugin_utils._ansible.task_variables import check_input, load_variables
from ...plugin_utils._errors import InputError
from ...plugin_utils._report.formatting import sanitize_text
from ...plugin_utils._workflows.handover import write_handover


class ActionModule(ActionBase):
    _supports_check_mode = True
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        task_vars = task_vars or {}
        variables = load_variables(self._templar, task_vars)
        try:
            validate_limit(variables, task_vars)
            check_input(variables, task_vars)
            summary = write_handover(variables)
        except InputError as error:
            return play.make_failed_result(self, sanitize_text(str(error)))
        print_message(sanitize_text(summary))
        return {"changed": False}
