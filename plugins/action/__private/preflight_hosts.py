"""Lists the hosts that a role must contact, and records how the role was called."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._addresses import remove_duplicates
from ...module_utils._editing.backups import generate_run_id
from ...plugin_utils._ansible import play
from ...plugin_utils._ansible.site_action import build_loop_targets, get_site_hosts
from ...plugin_utils._ansible.task_variables import check_input, get_fleet_hosts, load_variables
from ...plugin_utils._errors import InputError
from ...plugin_utils._plan import inventory
from ...plugin_utils._plan.model import CONTROLLER, FILES, Hosts


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        task_vars = task_vars or {}
        hosts = get_site_hosts(self._templar, task_vars)
        try:
            labels = self._list_labels(self._task.args["purpose"], hosts, task_vars)
        except InputError as error:
            return play.make_failed_result(self, str(error))
        return {
            "changed": False,
            "targets": build_loop_targets(labels, self._task.connection, task_vars["hostvars"]),
            "run": generate_run_id(),
            "task": self._task._uuid,
            "is_run_once": bool(self._task.run_once),
            "stops_all": play.is_run_once(self) and _should_stop_other_hosts(task_vars),
        }

    def _list_labels(self, purpose: str, hosts: Hosts, task_vars: dict[str, Any]) -> list[str]:
        if purpose == "check":
            return hosts.contacted
        if purpose in ("repair", "retire"):
            # The controller edits local files and sends dynamic DNS updates.
            return remove_duplicates([CONTROLLER, *hosts.contacted])
        if purpose == "diagnose":
            return self._list_diagnosis_hosts(hosts, task_vars)
        if purpose == "undo":
            return self._list_undo_hosts(hosts, task_vars)
        raise ValueError(f"Unknown purpose: {purpose}")

    def _list_diagnosis_hosts(self, hosts: Hosts, task_vars: dict[str, Any]) -> list[str]:
        """Return the installer host last, because the last loop item reads the logs."""
        check_hosts = []
        with suppress(InputError):  # The diagnosis reports it.
            check_hosts = hosts.contacted if load_variables(self._templar, task_vars).get_bool("confirm") else []
        return [*(name for name in check_hosts if name != hosts.installer), hosts.installer]

    def _list_undo_hosts(self, hosts: Hosts, task_vars: dict[str, Any]) -> list[str]:
        """Return the hosts of all clusters that a repair may have edited."""
        check_input(load_variables(self._templar, task_vars), task_vars)
        labels = []
        for cluster_hosts in list(self._resolve_fleet_hosts(task_vars)) or [hosts]:
            labels += cluster_hosts.servers
            if cluster_hosts.installer != CONTROLLER:
                labels.append(cluster_hosts.installer)
        return [label for label in remove_duplicates(labels) if label != FILES]

    def _resolve_fleet_hosts(self, task_vars: dict[str, Any]) -> Iterator[Hosts]:
        for name in get_fleet_hosts(task_vars):
            variables = load_variables(self._templar, task_vars, task_vars["hostvars"][name])
            try:
                yield inventory.resolve_hosts(variables, task_vars["groups"])
            except InputError as error:
                # A cluster with invalid variables cannot have been repaired, and must not block the others.
                Display().warning(f"The servers of the cluster {name} are left out: {error}")


def _should_stop_other_hosts(task_vars: dict[str, Any]) -> bool:
    """Return whether a failure under run_once stops the whole batch. The other clusters of a fleet continue."""
    batch = task_vars["ansible_play_batch"]
    clusters = get_fleet_hosts(task_vars)
    unchecked = [name for name in batch if name in clusters and name != task_vars["inventory_hostname"]]
    if unchecked:
        Display().warning(f"run_once leaves these clusters unchecked: {', '.join(unchecked)}. Drop it to check each.")
    return not set(batch) <= set(clusters)
