#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dns_config
short_description: Edit the records of BIND or dnsmasq in place
description:
  - Makes a minimal edit under a lock, runs the daemon's configuration validator, saves a backup and replaces the file
    atomically.
  - Does not reload the daemon. The role C(groundcrew.openshift.fix_dns) also reloads it, verifies the result, and
    rolls back on failure.
  - On BIND, the zone's serial is incremented in its existing format, and a dynamic zone is frozen and thawed with
    C(rndc).
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment:
  - groundcrew.openshift._edit
  - groundcrew.openshift._edit.records
  - groundcrew.openshift._edit.take_over
  - groundcrew.openshift._files.dns
options:
  forwarders:
    description: Zones whose queries are forwarded to other servers.
    type: list
    elements: dict
    default: []
    suboptions:
      zone: {description: The zone., type: str, required: true}
      servers: {description: "Addresses, each with an optional port.", type: list, elements: str, required: true}
      test_name:
        description: >-
          A name whose address or PTR record is queried to verify the forwarder. By default, the zone's SOA record is
          queried.
        type: str
      private:
        description: >-
          The zone is not in the public DNS, so it is exempted from BIND's DNSSEC validation and from dnsmasq's
          C(stop-dns-rebind).
        type: bool
        default: false
      recursion_for:
        description: If recursion is disabled in BIND, enable it for only these networks and the server itself.
        type: list
        elements: str
        default: []
  networks:
    description: >-
      Networks that must be able to query the server. It is configured to listen on them and to allow their queries.
    type: list
    elements: str
    default: []
  clients:
    description: >-
      Client addresses. If BIND has views, the views that match these addresses are edited. By default, the view that
      contains the name is edited.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Add the api-int record and a node's PTR record
  become: true
  groundcrew.openshift.dns_config:
    records:
      - {name: api-int.lab.example.test, type: A, values: [192.0.2.2]}
      - {name: 192.0.2.11, type: PTR, values: [master-0.lab.example.test]}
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

from ..module_utils._daemons.reader import DNS
from ..module_utils._editing.module import run_module
from ..module_utils._transaction.daemon_module import make_change_function
from ..module_utils._transaction.jobs import build_argument_spec

ARGUMENTS = build_argument_spec(DNS)

if __name__ == "__main__":
    run_module(ARGUMENTS, make_change_function(DNS))
