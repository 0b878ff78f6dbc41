#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Implements the role fix_boot."""

from __future__ import annotations

DOCUMENTATION = r"""
module: boot_files
short_description: Private to this collection
description: Edits the files on a boot server. Use the role C(fix_boot) instead, which describes the options.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: [groundcrew.openshift._edit, groundcrew.openshift._edit.take_over]
options:
  ignition:
    description: Ignition files to serve.
    type: list
    elements: dict
    default: []
  contents:
    description: The content of each file in O(ignition), in base64.
    type: list
    elements: str
    default: []
  entries:
    description: Boot menu files to create from existing ones.
    type: list
    elements: dict
    default: []
  readable:
    description: Files that their server must be able to read.
    type: list
    elements: dict
    default: []
  absent:
    description: Files to remove.
    type: list
    elements: dict
    default: []
  ports:
    description: Ports to open in firewalld.
    type: list
    elements: dict
    default: []
"""
EXAMPLES = "\n[]  # Only this collection calls it.\n"

from collections.abc import Iterator
from typing import Any

from ...module_utils._boot import edit
from ...module_utils._editing.module import TAKE_OVER_ARGUMENT, run_module
from ...module_utils._editing.result import EditOptions, EditResult
from ...module_utils._firewall import edit as firewall

ARGUMENTS = {
    **{name: {"type": "list", "elements": "dict", "default": []} for name in edit.ITEM_SPECS},
    "contents": {"type": "list", "elements": "str", "default": [], "no_log": True},
    **TAKE_OVER_ARGUMENT,
}


def apply_changes(params: dict[str, Any], options: EditOptions) -> Iterator[EditResult]:
    items = edit.validate_items(params)
    openings = [firewall.parse_opening(port) for port in items["ports"]]
    if openings:
        yield firewall.apply_firewall_edits(openings, False, options)
    yield edit.apply_boot_edits(items, options)


if __name__ == "__main__":
    run_module(ARGUMENTS, apply_changes)
