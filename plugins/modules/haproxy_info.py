#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: haproxy_info
short_description: Read HAProxy's configuration and runtime state
description:
  - Finds the files from the running process's arguments, or else at the default paths, and validates them with
    C(haproxy -c).
  - Fills in what each proxy and server inherits from C(defaults) and C(default-server). Passwords are not returned.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: groundcrew.openshift._info
options:
  config:
    description: HAProxy's configuration files and directories, as for C(haproxy -f).
    type: list
    elements: path
    default: []
  nginx:
    description: The main configuration file of nginx. By default, that of an nginx instance that has a stream block.
    type: list
    elements: path
    default: []
  socket:
    description: The runtime socket. By default, each C(stats socket) of the files is tried.
    type: str
"""

EXAMPLES = r"""
- name: Read the load balancer
  become: true
  groundcrew.openshift.haproxy_info:
  register: balancer
"""

RETURN = r"""
haproxy:
  description: Null on a host without HAProxy.
  returned: success
  type: dict
  contains:
    daemon:
      description: >-
        The daemon and its configuration files. In this result, C(place) is a dictionary with C(file) and C(line), and
        a message is a dictionary with C(place) and C(message).
      type: dict
      contains:
        name: {description: The daemon's program name., type: str}
        running:
          description: Whether the daemon is running. Null if its process is not visible to the user.
          type: bool
        files: {description: The files that were read., type: list, elements: str}
        unread: {description: "A message that says why the files could not be read, or null.", type: dict}
        accepted:
          description: Whether the daemon's configuration validator accepts the files. Null if it could not be run.
          type: bool
        rejection: {description: "A message with the validator's error, or null.", type: dict}
    proxies:
      description: Each frontend, backend and listen section.
      type: list
      elements: dict
      contains:
        name: {description: Its name., type: str}
        kind: {description: "V(frontend), V(backend) or V(listen).", type: str}
        place: {description: The file and line at which the section starts., type: dict}
        mode: {description: The effective mode., type: str}
        balance: {description: The effective algorithm., type: str}
        default_backend: {description: The default backend., type: str}
        check_path: {description: "The path of its HTTP health check, if any.", type: str}
        binds:
          description: Each with C(address), C(first_port), C(last_port), C(tls) and C(place).
          type: list
          elements: dict
        servers:
          description: >-
            Each with C(name), C(host), C(port), C(addresses), C(check), C(backup), C(disabled), C(status) and C(place).
          type: list
          elements: dict
        doubts: {description: Messages about directives that are not evaluated., type: list, elements: dict}
    runtime_unread:
      description: Why the server states could not be read from the runtime socket, or empty.
      type: str
"""

from typing import Any

from ..module_utils._daemons.reader import BALANCER
from ..module_utils._daemons.readers import build_path_arguments, get_config_paths, read_balancer
from ..module_utils._models.paths import DaemonPaths
from ..module_utils._module import run_info_module

ARGUMENTS = {**build_path_arguments(BALANCER), "socket": {"type": "str"}}


def collect_info(options: dict[str, Any]) -> dict[str, Any]:
    paths = DaemonPaths(get_config_paths(BALANCER, options), socket=options["socket"] or "")
    return {"haproxy": read_balancer(paths, options["timeout"])}


if __name__ == "__main__":
    run_info_module(ARGUMENTS, collect_info)
