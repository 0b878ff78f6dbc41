"""Runs the checks on files, as an offline run does."""

import copy
import json

from ansible_collections.groundcrew.openshift.plugins.module_utils._models.paths import DaemonPaths
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import evaluate_checks
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._observe.channel import LocalChannel
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan import inventory
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.model import CONTROLLER
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.variables import Variables
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._workflows.observation import observe_site

from tests.lab.configs import Cluster


def apply_overrides(data, changes):
    """Return a copy of `data` with `changes`, whose keys are dotted paths. The value None deletes the key."""
    data = copy.deepcopy(data)
    for path, value in changes.items():
        *parent_keys, last_key = (int(key) if key.isdigit() else key for key in path.split("."))
        parent = data
        for key in parent_keys:
            parent = parent[key] if isinstance(key, int) else parent.setdefault(key, {})
        if value is None:
            del parent[last_key]
        else:
            parent[last_key] = copy.deepcopy(value)
    return data


def build_install_config(changes=None, families=(4,)):
    return apply_overrides(Cluster(families=families).build_install_config(), changes or {})


def build_offline_site(directory, install_config=None, agent_config=None, **variables):
    for name, content in (("install-config.yaml", install_config), ("agent-config.yaml", agent_config)):
        if content is not None:
            text = json.dumps(content, indent=1) if isinstance(content, dict) else content
            (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    run_variables = Variables(
        {"install_config": str(directory), "offline": True, "only": "config,assets", "version": "4.16", **variables}
    )
    channels = {CONTROLLER: LocalChannel()}
    paths = {CONTROLLER: DaemonPaths()}
    return observe_site(run_variables, inventory.resolve_hosts(run_variables, {}), channels, paths).build_site()


def run_offline_checks(*arguments, **variables):
    return evaluate_checks(build_offline_site(*arguments, **variables))


def get_worst_statuses(findings):
    """Return the worst status of each check that has a warning, failure or error in `findings`."""
    statuses = {}
    for status in ("warn", "fail", "error"):
        statuses.update({finding.id: status for finding in findings if finding.status == status})
    return statuses


def get_failing_statuses(*arguments, **variables):
    return get_worst_statuses(run_offline_checks(*arguments, **variables))
