#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dns_config_info
short_description: Read the configuration of BIND and dnsmasq
description:
  - Follows includes and views to the zone files, and validates them with C(named-checkconf) and C(named-checkzone).
  - Finds the files from the arguments of running processes, or else at the default paths. Specifying any file
    disables this discovery.
  - Keys are not returned, nor the values of records other than A, AAAA, CNAME, DNAME, NS and PTR.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: [groundcrew.openshift._info, groundcrew.openshift._files.dns]
options:
  names:
    description: Load only the zones that contain these names. By default, all primary zones.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Read the zone that contains the API's name
  become: true
  groundcrew.openshift.dns_config_info:
    names: [api.lab.example.test]
  register: dns
"""

RETURN = r"""
servers:
  description: One entry for each daemon, running or only configured.
  returned: success
  type: list
  elements: dict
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
    zones:
      description: The records of dnsmasq form one primary zone with an empty name.
      type: list
      elements: dict
      contains:
        name: {description: Its name., type: str}
        type: {description: "V(primary), V(secondary), V(forward) or another of BIND's types.", type: str}
        view: {description: "Its view, if any.", type: str}
        file: {description: Its file., type: str}
        serial: {description: The file's serial., type: int}
        records:
          description: Each with C(name), C(type), C(value) and C(place). Names are absolute, without the final dot.
          type: list
          elements: dict
        unread: {description: "A message that says why the zone file could not be read, or null.", type: dict}
        rejection: {description: "A message with the error from named-checkzone, or null.", type: dict}
"""

from typing import Any

from ..module_utils._addresses import normalize_name
from ..module_utils._daemons.reader import DNS
from ..module_utils._daemons.readers import build_path_arguments, get_config_paths, read_dns_servers
from ..module_utils._models.paths import DaemonPaths
from ..module_utils._module import run_info_module

ARGUMENTS = {**build_path_arguments(DNS), "names": {"type": "list", "elements": "str"}}


def collect_info(options: dict[str, Any]) -> dict[str, Any]:
    names = options["names"] and list(map(normalize_name, options["names"]))
    return {"servers": read_dns_servers(DaemonPaths(get_config_paths(DNS, options), names=names), options["timeout"])}


if __name__ == "__main__":
    run_info_module(ARGUMENTS, collect_info)
