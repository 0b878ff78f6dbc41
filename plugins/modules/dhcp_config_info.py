#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dhcp_config_info
short_description: Read the configuration of ISC dhcpd, Kea and dnsmasq
description:
  - Computes the effective options of each subnet, range and reservation, following all scopes, tags and includes.
  - Finds the files from the arguments of running processes, or else at the default paths. Specifying any file
    disables this discovery.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: [groundcrew.openshift._info, groundcrew.openshift._files.dhcp]
"""

EXAMPLES = r"""
- name: Read the DHCP server
  become: true
  groundcrew.openshift.dhcp_config_info:
  register: dhcp
"""

RETURN = r"""
servers:
  description: One entry for each daemon and address family, running or only configured.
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
    family: {description: V(4) or V(6)., type: int}
    subnets:
      description:
        - Each with C(network), C(place), C(settings) and C(ranges). A range has C(first), C(last), C(place) and
          C(settings).
        - Settings have C(lease_seconds), C(routers), C(resolvers), C(search), C(domain), C(hostname) and
          C(time_servers).
          For each of these keys, C(places) gives the file and line that set it, and C(doubts) gives any unevaluated
          directive that could change it.
      type: list
      elements: dict
    reservations:
      description: Each with C(name), C(macs), C(addresses), C(place) and C(settings).
      type: list
      elements: dict
    leases:
      description: The active leases, each with C(address) and C(mac). Null if they could not be read.
      type: list
      elements: dict
"""

from typing import Any

from ..module_utils._daemons.reader import DHCP
from ..module_utils._daemons.readers import build_path_arguments, get_config_paths, read_dhcp_servers
from ..module_utils._models.paths import DaemonPaths
from ..module_utils._module import run_info_module

ARGUMENTS = build_path_arguments(DHCP)


def collect_info(options: dict[str, Any]) -> dict[str, Any]:
    return {"servers": read_dhcp_servers(DaemonPaths(get_config_paths(DHCP, options)), options["timeout"])}


if __name__ == "__main__":
    run_info_module(ARGUMENTS, collect_info)
