#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The part of fix_vsphere that runs on the installer host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: trust_anchors
short_description: Private to this collection
description: Adds CAs to the host's trust store. Use the role C(fix_vsphere) instead.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: groundcrew.openshift._edit
options:
  authorities:
    description: Certificates in PEM.
    type: list
    elements: str
    required: true
"""
EXAMPLES = "\n[]  # Only this collection calls it.\n"

from typing import Any

from ...module_utils._editing import anchors
from ...module_utils._editing.module import run_module
from ...module_utils._editing.result import EditOptions, EditResult


def apply_changes(params: dict[str, Any], options: EditOptions) -> list[EditResult]:
    return [anchors.install_certificates(list(map(anchors.parse_certificate, params["authorities"])), options)]


if __name__ == "__main__":
    run_module({"authorities": {"type": "list", "elements": "str", "required": True}}, apply_changes)
