#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Implements the role fix_ovn."""

from __future__ import annotations

DOCUMENTATION = r"""
module: ovn_dns
short_description: Private to this collection
description: Sets DNS records on a logical switch. Use the role C(fix_ovn) instead.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: groundcrew.openshift._edit
options:
  switch: {description: The logical switch., type: str, required: true}
  records:
    description: The records to set.
    type: list
    elements: dict
    default: []
    suboptions:
      name: {description: The full name., type: str, required: true}
      addresses: {description: Its addresses., type: list, elements: str, required: true}
  attach: {description: DNS rows to put on the switch., type: list, elements: str, default: []}
  command_prefix: {description: A command prefix for ovn-nbctl and ovn-sbctl., type: raw}
  northbound: {description: The northbound database's address., type: str, default: ""}
  southbound: {description: The southbound database's address., type: str, default: ""}
"""
EXAMPLES = "\n[]  # Only this collection calls it.\n"

from typing import Any

from ...module_utils._editing import values
from ...module_utils._editing.module import run_module, split_command
from ...module_utils._editing.result import EditOptions, EditResult
from ...module_utils._ovn import edit
from ...module_utils._probes.ovn import OvnAccess

_RECORD_SPEC = {
    "name": {"type": "str", "required": True},
    "addresses": {"type": "list", "elements": "str", "required": True},
}
ARGUMENTS = {
    "switch": {"type": "str", "required": True},
    "records": {"type": "list", "elements": "dict", "default": [], "options": _RECORD_SPEC},
    "attach": {"type": "list", "elements": "str", "default": []},
    "command_prefix": {"type": "raw"},
    "northbound": {"type": "str", "default": ""},
    "southbound": {"type": "str", "default": ""},
}


def apply_changes(params: dict[str, Any], options: EditOptions) -> list[EditResult]:
    access = OvnAccess(split_command(params["command_prefix"]), params["northbound"], params["southbound"])
    records = {
        values.validate_name(record["name"]): values.validate_addresses(record["addresses"])
        for record in params["records"]
    }
    return [edit.apply_records(access, params["switch"], records, params["attach"], options)]


if __name__ == "__main__":
    run_module(ARGUMENTS, apply_changes)
