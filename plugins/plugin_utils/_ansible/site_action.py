"""The base class of the actions that reach all hosts of a site from one looped task."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ansible import context
from ansible.plugins.action import ActionBase

from ...module_utils._daemons.readers import READERS
from ...module_utils._models.paths import DaemonPaths
from ...module_utils._system.memory import raise_gc_threshold
from .._errors import InputError
from .._libraries import require_libraries
from .._observe.channel import Channel, LocalChannel
from .._plan import inventory
from .._plan.model import CONTROLLER, FILES, Hosts
from .._plan.variables import Variables
from .._plan.vsphere import VcenterCredentials
from .._repair.calls import RELOAD_VARIABLES
from .._repair.result import RepairResult
from .._repair.steps import RepairStep
from .._report.formatting import sanitize_text
from .._workflows.check import RunResult, run_checks
from .._workflows.observation import SiteAccess
from .._workflows.remediate import RepairState, build_step_call, plan_repair_round, run_remediation
from .._workflows.retire import Retirement
from .._workflows.state import PlanOverrides, RunState
from .display import print_message
from .forked import ForkedChannel, is_local
from .item_connection import verify_item_connection
from .play import get_default_connection
from .task_variables import load_variables, render_variable

PATH_VARIABLES = (*(f"{reader.key}_config" for reader in READERS), "haproxy_socket")
_VSPHERE_CREDENTIAL_KEYS = ("user", "password", "admin_user", "admin_password")


def get_site_hosts(templar: Any, task_vars: Mapping[str, Any]) -> Hosts:
    """Return the hosts to contact. For invalid input, return only the controller, which then reports the error."""
    try:
        require_libraries()
        return inventory.resolve_hosts(load_variables(templar, task_vars), task_vars["groups"])
    except InputError:
        return Hosts()


def build_loop_targets(labels: list[str], play_connection: str, hostvars: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the task's loop item for each host in `labels`."""
    return [
        {
            "label": label,
            "host": name,
            "connection": _select_connection(name, play_connection, hostvars),
            "last": label == labels[-1],
        }
        for label, name in zip(labels, map(inventory.get_inventory_name, labels))
    ]


def _select_connection(name: str, play_connection: str, hostvars: Mapping[str, Any]) -> str:
    """Return the connection plugin for the host `name`. A local play does not make a remote server local."""
    if name in inventory.LOCAL_NAMES:
        return "local"
    if play_connection.rpartition(".")[2] != "local":
        return play_connection
    default = get_default_connection()
    if default == "local" and hostvars[name].get("ansible_host", "localhost") not in inventory.LOCAL_NAMES:
        return "ssh"
    return default


def get_host_variables(
    task_vars: Mapping[str, Any], label: str, variables: Variables, keys: tuple[str, ...]
) -> Variables:
    """Return the variables `keys` for the host `label`. Its host variables override `variables`."""
    host_vars = task_vars["hostvars"][inventory.get_inventory_name(label)] if label not in (CONTROLLER, FILES) else {}
    return Variables({key: host_vars.get(f"preflight_{key}") or variables.values.get(key) for key in keys})


def get_vsphere_credentials(templar: Any, task_vars: Mapping[str, Any], prefix: str) -> VcenterCredentials:
    values = (render_variable(templar, task_vars, prefix + key) for key in ("user", "password"))
    return VcenterCredentials(*("" if value is None else str(value) for value in values))


class SiteAction(ActionBase):
    _supports_check_mode = True
    _requires_connection = True
    # The items of a loop run in one process, so these class attributes persist across them.
    _channels: dict[str, Channel] = {}
    _forked_channels: dict[str, ForkedChannel] = {}

    @property
    def is_repair_run(self) -> bool:
        return bool(self._task.args.get("repairs"))

    @property
    def is_retire_run(self) -> bool:
        return bool(self._task.args.get("retires"))

    def open_channel(self, variables: Variables, task_vars: dict[str, Any]) -> None:
        """Open the channel to the host of the current loop item. Raises InputError."""
        verify_item_connection(self, task_vars)
        raise_gc_threshold()
        label = self._task.args["target"]
        needs_no_become = not self._connection.become or os.geteuid() == 0
        is_direct = is_local(self) and needs_no_become and not any(self._task.environment or [])
        if self.is_repair_run or not is_direct:
            # vsphere_config reads its credentials from the variables of the role fix_vsphere.
            credentials = {
                f"fix_vsphere_{key}": task_vars.get(f"preflight_vsphere_{key}") for key in _VSPHERE_CREDENTIAL_KEYS
            }
            self._forked_channels[label] = ForkedChannel(self, {**task_vars, **credentials}, variables.get_timeout())
        self._channels[label] = LocalChannel() if is_direct else self._forked_channels[label]

    def close_channels(self) -> None:
        self._channels.clear()
        while self._forked_channels:
            self._forked_channels.popitem()[1].close()

    def run_workflow(
        self, variables: Variables, task_vars: dict[str, Any], overrides: PlanOverrides | None = None
    ) -> RunResult:
        """Check, repair or retire over the channels of all loop items. Raises InputError."""
        hosts = inventory.resolve_hosts(variables, task_vars["groups"])
        channels = {name: self._channels[name] for name in hosts.contacted}
        paths = {
            name: _get_daemon_paths(get_host_variables(task_vars, name, variables, PATH_VARIABLES)) for name in channels
        }
        access = SiteAccess(hosts, channels, paths, print_message)
        state = self._build_run_state(task_vars, overrides or PlanOverrides())
        if not self.is_repair_run:
            return run_checks(variables, access, state)
        repairs = RepairState(_get_run_id(task_vars), [], self._task.check_mode)

        def execute_step(result: RunResult, step: RepairStep) -> RepairResult:
            if step.host == FILES:
                # Local copies are edited on the controller, and no daemon is reloaded.
                channel = self._forked_channels[CONTROLLER]
                reload_variables = Variables(dict.fromkeys(RELOAD_VARIABLES))
            else:
                channel = self._forked_channels[step.host]
                reload_variables = get_host_variables(task_vars, step.host, variables, RELOAD_VARIABLES)
            call = build_step_call(result, step, repairs, variables, reload_variables, channels)
            if not repairs.check_mode:
                subject = ", ".join(step.checks) or "an interrupted change"
                print_message(sanitize_text(f"Repairing {subject} on {step.host}"))
            return channel.run_repair(call)

        plan_round = Retirement(variables).plan_round if self.is_retire_run else plan_repair_round
        return run_remediation(variables, access, state, repairs, execute_step, plan_round)

    def _build_run_state(self, task_vars: dict[str, Any], overrides: PlanOverrides) -> RunState:
        credentials = get_vsphere_credentials(self._templar, task_vars, "preflight_vsphere_")
        admin = get_vsphere_credentials(self._templar, task_vars, "preflight_vsphere_admin_")
        return RunState(
            vsphere_credentials=credentials,
            has_vsphere_admin=bool(admin.user and admin.password),
            rehearsal_skip_reason=self._get_rehearsal_skip_reason(),
            overrides=overrides,
        )

    def _get_rehearsal_skip_reason(self) -> str:
        if self._task.check_mode or context.CLIARGS.get("check"):
            return "in check mode"
        return "during repairs" if self.is_repair_run else ""


def _get_run_id(task_vars: Mapping[str, Any]) -> str:
    """Return the run ID of the first cluster in the batch, so that one undo reverts all clusters."""
    current_result = task_vars["__preflight_hosts"]
    for name in task_vars["ansible_play_batch"]:
        result = task_vars["hostvars"][name].get("__preflight_hosts") or {}
        if result.get("task") == current_result["task"]:
            return str(result["run"])
    return str(current_result["run"])


def _get_daemon_paths(variables: Variables) -> DaemonPaths:
    return DaemonPaths(
        {reader.key: variables.get_paths(f"{reader.key}_config") for reader in READERS},
        variables.get_text("haproxy_socket"),
    )
