"""Reads facts about the play and the command line from Ansible's internal objects."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ansible import context
from ansible.inventory.manager import InventoryManager
from ansible.plugins.action import ActionBase


def list_hosts_within_limit(loader: Any, variables: Mapping[str, Any], pattern: str) -> list[str]:
    """Return the hosts that match both `pattern` and --limit."""
    inventory = InventoryManager(loader, parse=False)
    for group, hosts in variables["groups"].items():
        inventory.add_group(group)
        for host in hosts:
            inventory.add_host(host, group=group)
    inventory.subset(variables["ansible_limit"])
    return [host.name for host in inventory.get_hosts(pattern)]


def is_run_directly(playbook: str, variables: Mapping[str, Any]) -> bool:
    """Return whether `playbook` is named on the command line, and not imported by another playbook."""
    playbook_path = os.path.realpath(os.path.join(variables["playbook_dir"], f"{playbook}.yml"))
    # The clone has a preflight.yml at its top too.
    paths = (playbook_path, os.path.join(os.path.dirname(os.path.dirname(playbook_path)), f"{playbook}.yml"))
    names = (f"groundcrew.openshift.{playbook}", f"groundcrew.openshift.{playbook}.yml")
    return any(
        argument in names or os.path.realpath(argument) in paths for argument in context.CLIARGS.get("args") or ()
    )


def get_default_connection() -> str:
    return str(context.CLIARGS.get("connection") or "ssh")


def is_run_once(action: ActionBase) -> bool:
    """Return whether the role was called with run_once, which included tasks do not inherit."""
    task_or_block = action._task
    while task_or_block is not None:
        if action._templar.template(task_or_block.run_once):
            return True
        task_or_block = task_or_block._parent
    return False


def make_failed_result(action: ActionBase, message: str) -> dict[str, Any]:
    """Return a failed result with `message`, without the YAML excerpt that ansible-core 2.19 and later add."""
    action._task._ds = None
    return {"failed": True, "msg": message}
