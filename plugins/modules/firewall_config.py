#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: firewall_config
short_description: Open ports in firewalld, and let HAProxy use them under SELinux
description:
  - Changes the runtime and the permanent configuration, without a reload. If a step fails, the earlier steps are
    rolled back.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: groundcrew.openshift._edit
options:
  ports:
    description: The ports to open.
    type: list
    elements: dict
    default: []
    suboptions:
      port: {description: The port., type: int, required: true}
      protocol: {description: Its protocol., type: str, default: tcp, choices: [tcp, udp]}
      sources:
        description: Open it to these networks only. Required for 22623.
        type: list
        elements: str
        default: []
      zone:
        description: The firewalld zone. By default, the zone that matches the sources, or else the default zone.
        type: str
  selinux:
    description: Enable the SELinux boolean haproxy_connect_any, if the policy has it.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Open the API to all, and Ignition to the nodes
  become: true
  groundcrew.openshift.firewall_config:
    ports:
      - port: 6443
      - {port: 22623, sources: [192.0.2.0/24]}
    selinux: true
"""

RETURN = r"""
files:
  description: The files that were changed, or would be in check mode.
  returned: always
  type: list
  elements: str
backups:
  description: The backup directories that contain the replaced files.
  returned: always
  type: list
  elements: str
refused:
  description: With O(partial), the reason for each entry that was not applied.
  returned: always
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._editing.module import run_module
from ..module_utils._editing.result import EditOptions, EditResult
from ..module_utils._firewall.edit import apply_firewall_edits, parse_opening

_PORT_SPEC = {
    "port": {"type": "int", "required": True},
    "sources": {"type": "list", "elements": "str", "default": []},
    "zone": {"type": "str"},
    "protocol": {"type": "str", "default": "tcp", "choices": ["tcp", "udp"]},
}
ARGUMENTS = {
    "ports": {"type": "list", "elements": "dict", "default": [], "options": _PORT_SPEC},
    "selinux": {"type": "bool", "default": False},
}


def apply_changes(params: dict[str, Any], options: EditOptions) -> list[EditResult]:
    return [apply_firewall_edits(list(map(parse_opening, params["ports"])), params["selinux"], options)]


if __name__ == "__main__":
    run_module(ARGUMENTS, apply_changes)
