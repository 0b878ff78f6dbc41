#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dhcp_config
short_description: Edit the leases, reservations, options and ranges of ISC dhcpd, Kea or dnsmasq in place
description:
  - Makes a minimal edit under a lock, runs the daemon's configuration validator, saves a backup and replaces the file
    atomically.
  - Does not reload the daemon. The role C(groundcrew.openshift.fix_dhcp) also reloads it, verifies the result, and
    rolls back on failure.
  - Each change is applied to the daemon that serves its network.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment:
  - groundcrew.openshift._edit
  - groundcrew.openshift._edit.take_over
  - groundcrew.openshift._files.dhcp
options:
  scopes:
    description: The DHCP options and lease time for the clients in a subnet.
    type: list
    elements: dict
    default: []
    suboptions:
      network: {description: The subnet., type: str, required: true}
      nodes:
        description:
          - The MAC and IP addresses of the cluster's nodes. If other machines also have reservations in the subnet,
            only the nodes' entries are changed. By default, the settings apply to the entire subnet.
        type: list
        elements: str
      lease_seconds: {description: The minimum lease time in seconds., type: int}
      routers: {description: The default gateways (IPv4)., type: list, elements: str}
      resolvers: {description: The DNS servers., type: list, elements: str}
      search: {description: The search domains., type: list, elements: str}
      domain: {description: The domain name (IPv4)., type: str}
  reservations:
    description: Reservations to add or update. An address that is reserved for another machine is not reassigned.
    type: list
    elements: dict
    default: []
    suboptions: &reservation
      name: {description: The machine's name., type: str, required: true}
      mac: {description: The machine's MAC address., type: str, required: true}
      address: {description: The IPv4 or IPv6 address to reserve., type: str, required: true}
  absent_reservations:
    description: Reservations to remove. A reservation is removed only if both its MAC and its IP address match.
    type: list
    elements: dict
    default: []
    suboptions: *reservation
  subnets:
    description: >-
      IPv4 networks to serve. A missing subnet is added without a dynamic range, and the daemon is set to listen on
      its interface.
    type: list
    elements: str
    default: []
  excluded:
    description: Addresses to exclude from dynamic ranges.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Lease for a day, and keep the VIP out of the range
  become: true
  groundcrew.openshift.dhcp_config:
    scopes:
      - {network: 192.0.2.0/24, lease_seconds: 86400}
    excluded: [192.0.2.105]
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

from ..module_utils._daemons.reader import DHCP
from ..module_utils._editing.module import run_module
from ..module_utils._transaction.daemon_module import make_change_function
from ..module_utils._transaction.jobs import build_argument_spec

ARGUMENTS = build_argument_spec(DHCP)

if __name__ == "__main__":
    run_module(ARGUMENTS, make_change_function(DHCP))
