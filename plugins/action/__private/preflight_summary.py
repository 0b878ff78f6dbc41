"""Summarizes all clusters of the play, including failed ones, and sets the job's artifacts."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...plugin_utils._ansible import display
from ...plugin_utils._ansible.publishing import load_published_result
from ...plugin_utils._ansible.task_variables import get_fleet_hosts, load_variables
from ...plugin_utils._errors import InputError
from ...plugin_utils._report import files, summary

_NO_REPORT_MESSAGE = "The play did not get as far as this cluster's report."


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        task_vars = task_vars or {}
        clusters = set(get_fleet_hosts(task_vars))
        active_hosts = set(task_vars["ansible_play_hosts"])
        results = {
            name: load_published_result(task_vars["hostvars"][name]) for name in task_vars["ansible_play_hosts_all"]
        }
        # Under run_once, a cluster may have received another cluster's result.
        unchecked_clusters = {
            name for name in clusters.intersection(results) if results[name].get("member", name) != name
        }
        # A cluster that failed before its report still counts. A host that the play left out does not.
        results = {
            name: result
            for name, result in results.items()
            if result or (name in clusters and name not in active_hosts)
        }
        results |= {name: {} for name in unchecked_clusters}
        problems = {name: result.get("problem") if result else _NO_REPORT_MESSAGE for name, result in results.items()}
        reports = {name: result["report"] for name, result in results.items() if not problems[name]}
        fleet_summary = summary.build_summary(reports, {name: problem for name, problem in problems.items() if problem})
        if clusters.intersection(results):
            Display().display(summary.render_summary(fleet_summary, display.apply_color))
            try:
                directory = load_variables(self._templar, task_vars).get_report_root()
                Display().display(
                    f"Summary: {files.write_file(directory, 'summary.json', files.format_json(fleet_summary))}"
                )
            except (OSError, InputError) as error:
                # The clusters have failed for the same reason, and a failure here would lose the artifacts.
                Display().warning(f"Cannot write summary.json: {error}")
        # This is the result format of set_stats, which is not called because it would template the values again.
        stats = {"data": summary.build_artifacts(fleet_summary, reports), "per_host": False, "aggregate": False}
        return {"changed": False, "ansible_stats": stats}
