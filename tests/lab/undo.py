"""Runs undo.yml's plan and steps on a lab site without Ansible."""

from functools import partial

from ansible_collections.groundcrew.openshift.plugins.module_utils._json import from_json
from ansible_collections.groundcrew.openshift.plugins.module_utils._transaction import undo
from ansible_collections.groundcrew.openshift.plugins.module_utils._transaction.undo_model import RunOnHost
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._undo.plan import plan_undo

from .direct import run_on_host


def undo_site(site, after_step=None):
    """Undo the last run on the controller and all inventory hosts of `site`.

    Return `steps`, the names of the hosts in the order of their completed steps, and after an error `failed` and
    `msg`. `after_step` is called with the host's name after each step.
    """
    hosts = {host.name: host for host in site.hosts if host.name in site.inventory or host is site.controller}
    runs = {}
    for name, host in hosts.items():
        result = run_on_host(host, partial(undo.describe_detached, "", check_mode=False))
        if result.get("failed"):
            return {**result, "steps": []}
        runs[name] = from_json(RunOnHost, result["last_run"])
    plan = plan_undo(runs)
    if plan.errors:
        return {"failed": True, "msg": "; ".join(plan.errors), "steps": []}
    completed = []
    for step in plan.steps:
        result = run_on_host(hosts[step.label], partial(undo.undo_detached, step.directories, check_mode=False))
        if result.get("failed"):
            return {**result, "steps": completed}
        completed.append(step.label)
        if after_step:
            after_step(step.label)
    return {"steps": completed}
