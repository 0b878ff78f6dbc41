#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: haproxy_config
short_description: Edit the listeners and pools of HAProxy or nginx in place
description:
  - Makes a minimal edit under a lock, runs the daemon's configuration validator, saves a backup and replaces the file
    atomically.
  - Does not reload the daemon. The role C(groundcrew.openshift.fix_haproxy) also reloads it, verifies the result, and
    rolls back on failure.
  - New lines follow the file's existing style. A section that another cluster or service uses is never changed.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: [groundcrew.openshift._edit, groundcrew.openshift._edit.take_over]
options:
  services:
    description: The ports that should be served. A missing listener is added if there are members for it.
    type: list
    elements: dict
    required: true
    suboptions:
      port: {description: The port., type: int, required: true}
      name: {description: The name for a new section., type: str}
      address: {description: The address that clients connect to. Needed if several listeners use the port., type: str}
      server_names:
        description: The host names that clients connect to. Needed if rules route by SNI or the Host header.
        type: list
        elements: str
        default: []
      nodes:
        description: >-
          The FQDNs and addresses of all the cluster's nodes. They distinguish the cluster's sections from those of
          other services.
        type: list
        elements: str
        default: []
      members:
        description: Servers that must be in the pool, enabled and on this port. Other servers are kept.
        type: list
        elements: dict
        default: []
        suboptions: &member
          name: {description: The server's name., type: str, required: true}
          address: {description: Its address or host name., type: str, required: true}
          fqdn: {description: "The server's FQDN, used if the file lists servers by name.", type: str}
          aliases: {description: Its other addresses., type: list, elements: str, default: []}
          backup: {description: "In O(services[].members), add it as a backup server.", type: bool, default: false}
      absent_members:
        description: Servers to remove from the pool.
        type: list
        elements: dict
        default: []
        suboptions: *member
      passthrough:
        description: Use mode tcp, and remove TLS from the bind and the servers.
        type: bool
        default: false
      health_check:
        description: Add a health check for each server. On port 6443 it requests /readyz.
        type: bool
        default: false
      roundrobin: {description: Replace persistence with balance roundrobin., type: bool, default: false}
      own_address:
        description: >-
          Set this if no other service uses the address. If another service listens on the port on all addresses, a
          separate listener is then added for this address.
        type: bool
        default: false
      absent: {description: Remove the listeners and pools that contain only these nodes., type: bool, default: false}
  nginx:
    description: The main configuration file of nginx. By default, that of an nginx instance that has a stream block.
    type: list
    elements: path
    default: []
  config:
    description: >-
      HAProxy's configuration files and directories, as for C(haproxy -f). By default, those of the running process.
    type: list
    elements: path
    default: []
  validate:
    description: >-
      A validation command to run instead of C(haproxy -c), for example if HAProxy runs in a container. C(-f FILE) is
      added for each file, or
      C(-c FILE) for nginx.
    type: str
"""

EXAMPLES = r"""
- name: Serve the Ignition port
  become: true
  groundcrew.openshift.haproxy_config:
    services:
      - port: 22623
        members:
          - {name: master-0, address: 192.0.2.11}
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

from ..module_utils._daemons.reader import BALANCER
from ..module_utils._editing.module import run_module
from ..module_utils._transaction.daemon_module import make_change_function
from ..module_utils._transaction.jobs import build_argument_spec

ARGUMENTS = build_argument_spec(BALANCER)

if __name__ == "__main__":
    run_module(ARGUMENTS, make_change_function(BALANCER))
