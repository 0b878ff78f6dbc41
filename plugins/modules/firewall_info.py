#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: firewall_info
short_description: Report whether a host's firewall allows incoming connections
description:
  - Evaluates the firewalld, nftables and iptables rules for a new TCP connection. It sends no packets, and needs root.
  - Also returns the state of SELinux.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: groundcrew.openshift._info
options:
  source:
    description: The connection's source address.
    type: str
    required: true
  ports:
    description: The TCP ports on this host.
    type: list
    elements: int
    required: true
"""

EXAMPLES = r"""
- name: See whether a node could fetch its Ignition config
  become: true
  groundcrew.openshift.firewall_info:
    source: 192.0.2.11
    ports: [22623]
  register: firewall
"""

RETURN = r"""
ports:
  description: One entry for each port.
  returned: success
  type: list
  elements: dict
  contains:
    port: {description: The port., type: int}
    open: {description: Whether the connection is allowed. Null if unknown., type: bool}
    cause: {description: "What blocks the port, or why the result is unknown.", type: str}
    zone: {description: "The firewalld zone that applies, if any.", type: str}
selinux:
  description: The state of SELinux.
  returned: success
  type: dict
  contains:
    mode: {description: "V(enforcing), V(permissive) or V(disabled).", type: str}
    haproxy_connect_any:
      description: The value of this SELinux boolean. Null if the policy does not have it.
      type: bool
"""

from typing import Any

from ..module_utils._addresses import normalize_address
from ..module_utils._firewall.host import read_firewall
from ..module_utils._firewall.verdict import build_incoming_packet, evaluate_packet
from ..module_utils._module import parse_argument, run_info_module, validate_port
from ..module_utils._system.network import list_local_addresses

ARGUMENTS = {
    "source": {"type": "str", "required": True},
    "ports": {"type": "list", "elements": "int", "required": True},
}


def collect_info(options: dict[str, Any]) -> dict[str, Any]:
    source = parse_argument(options["source"], normalize_address, "an IP address")
    firewall = read_firewall(options["timeout"])
    local_addresses = list_local_addresses()
    verdicts = {
        port: evaluate_packet(firewall, build_incoming_packet(local_addresses, source, "", validate_port(port)))
        for port in options["ports"]
    }
    ports = [
        {"port": port, "open": verdict.open, "cause": verdict.cause, "zone": verdict.zone}
        for port, verdict in verdicts.items()
    ]
    return {"ports": ports, "selinux": firewall.selinux}


if __name__ == "__main__":
    run_info_module(ARGUMENTS, collect_info)
