#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: tcp_info
short_description: Test TCP connections from a host
description: >-
  Connects to every port of every host concurrently, and reports the state of each connection. It sends no data.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: groundcrew.openshift._info
options:
  hosts:
    description: Addresses or names. Each address of a name is tried.
    type: list
    elements: str
    required: true
  ports:
    description: The ports to connect to on each host.
    type: list
    elements: int
    required: true
"""

EXAMPLES = r"""
- name: Try the load balancer
  groundcrew.openshift.tcp_info:
    hosts: [api.lab.example.test]
    ports: [6443, 22623]
  register: tcp
"""

RETURN = r"""
connections:
  description: One entry for each address and port.
  returned: success
  type: list
  elements: dict
  contains:
    host: {description: The host as given., type: str}
    address: {description: The address that was tried., type: str}
    port: {description: The port., type: int}
    state:
      description:
        - V(open), V(closed) (accepted, then closed within 0.2 s), V(refused), V(filtered) (no answer), V(unresolved).
        - V(no_route) if there is no route, no host on the L2 segment has the address, or a firewall replies with ICMP
          "administratively prohibited".
      type: str
"""

from typing import Any

from ..module_utils._module import run_info_module, validate_port
from ..module_utils._system.tcp import TcpTarget, connect_all

ARGUMENTS = {
    "hosts": {"type": "list", "elements": "str", "required": True},
    "ports": {"type": "list", "elements": "int", "required": True},
}


def collect_info(options: dict[str, Any]) -> dict[str, Any]:
    targets = [TcpTarget(host, validate_port(port)) for host in options["hosts"] for port in options["ports"]]
    return {"connections": connect_all(targets, options["timeout"])}


if __name__ == "__main__":
    run_info_module(ARGUMENTS, collect_info)
