"""Ends a run: prints the report, writes its files, and stores the result for the following tasks."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Callable

from ansible import constants
from ansible.plugins.action import ActionBase

from .._errors import InputError
from .._plan.variables import Variables
from .._report import files, formatting, gate, html, junit, terminal
from . import display
from .task_variables import check_input, get_fleet_hosts

_REPORT_FILE_NAMES = ("report.json", "report.html", "junit.xml")


def publish_report(
    action: ActionBase, variables: Variables, task_vars: Mapping[str, Any], build_report: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """Publish the report from `build_report`, or its InputError, and return the task's result.

    The result contains only a file name, because callback plugins print results.
    """
    result: dict[str, Any] = {"report": {"verdict": "incomplete", "findings": []}, "member": variables.fleet_member}
    try:
        discard_reports(variables)
        if action._task.args.get("is_own_play"):
            validate_limit(variables, task_vars)
        check_input(variables, task_vars)
        report = build_report()
        _print_and_write_report(report, variables, bool(action._task.diff))
        result.update(
            report=report,
            failure=gate.get_failure_message(report, variables.get_failure_threshold(), variables.get_required_steps()),
        )
    except InputError as error:
        result["problem"] = result["failure"] = formatting.sanitize_text(str(error))
    # Ansible removes this directory when it ends.
    with tempfile.NamedTemporaryFile("w", dir=constants.DEFAULT_LOCAL_TMP, suffix=".json", delete=False) as file:
        json.dump(result, file)
    return {"changed": False, "outcome": file.name}


def load_published_result(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Return what `publish_report` stored for a host: `report`, `failure` and, for invalid input, `problem`."""
    results = (variables.get("__preflight_observed") or {}).get("results") or [{}]
    if "outcome" not in results[-1]:
        return {}
    with open(results[-1]["outcome"], encoding="utf-8") as file:
        return dict(json.load(file))


def discard_reports(variables: Variables, members: Sequence[str] = ()) -> None:
    """Delete earlier reports, so that none is mistaken for this run's. With `members`, delete those of a fleet."""
    root = variables.get_report_root()
    clusters = [replace(variables, fleet_member=name) for name in members] or [variables]
    directories = [cluster.get_cluster_directory(root) for cluster in clusters]
    paths = [os.path.join(directory, name) for directory in directories for name in _REPORT_FILE_NAMES]
    if members:
        paths.append(os.path.join(root, "summary.json"))
    for path in paths:
        with suppress(OSError):
            os.unlink(path)


def validate_limit(variables: Variables, task_vars: Mapping[str, Any]) -> None:
    """Raise InputError if --limit excludes all checking hosts. The lookup play_hosts then substitutes another."""
    checking_hosts = get_fleet_hosts(task_vars) or ["localhost"]
    if task_vars.get("ansible_limit") and task_vars["inventory_hostname"] not in checking_hosts:
        discard_reports(variables, get_fleet_hosts(task_vars))
        advice = "Name a host of the group clusters in it" if get_fleet_hosts(task_vars) else "Add localhost to it"
        raise InputError(f"Nothing was checked, because --limit leaves out the hosts that check. {advice}, or drop it.")


def _print_and_write_report(report: dict[str, Any], variables: Variables, with_diffs: bool) -> None:
    output = terminal.render_terminal(report, display.apply_color, with_diffs)
    directory = variables.get_cluster_directory(variables.get_report_root())
    junit_xml = junit.render_junit(report, variables.get_failure_threshold(), variables.get_required_steps())
    try:
        contents = (files.format_json(report), html.render_html(report), junit_xml)
        paths = [files.write_file(directory, name, content) for name, content in zip(_REPORT_FILE_NAMES, contents)]
        output += f"\nReport: {paths[0]}, and report.html beside it"
    except OSError as error:
        raise InputError(
            f"Cannot write the report to {directory}: {error.strerror}. Set preflight_report_dir."
        ) from None
    finally:
        display.print_message(output)
