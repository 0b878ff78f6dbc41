#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# The action plugin of the same name does the work.

from __future__ import annotations

DOCUMENTATION = r"""
module: install_config
short_description: Edit install-config.yaml in place, or move an earlier attempt aside
description:
  - Makes a minimal edit. Comments, key order, quoting, line endings and encoding are preserved.
  - Parses the result to verify each edit, saves a private backup and replaces the file atomically. The host needs no
    YAML library.
  - An edit is refused if it would also change another value through a YAML anchor.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: [groundcrew.openshift._edit, groundcrew.openshift._edit.take_over]
options:
  path:
    description: install-config.yaml, or its directory.
    type: str
    required: true
  network_type:
    description: The value for C(networking.networkType).
    type: str
  machine_networks:
    description: The networks that C(networking.machineNetwork) should list, and no others.
    type: list
    elements: str
    default: []
  primary_family:
    description: The address family that comes first in each list of networks and of VIPs.
    type: int
    choices: [4, 6]
  no_proxy:
    description: Entries that C(proxy.noProxy) must contain. Other entries are kept.
    type: list
    elements: str
    default: []
  external_dns:
    description: The resolvers that C(platform.openstack.externalDNS) should list.
    type: list
    elements: str
    default: []
  rewrite:
    description: The paths of deprecated fields to write in their new form, such as C(networking.machineCIDR).
    type: list
    elements: str
    default: []
  normalise_trust_bundle:
    description: If C(additionalTrustBundle) is not well-formed PEM, rewrite its certificates as valid PEM.
    type: bool
    default: false
  move_state_aside:
    description:
      - Move the files of an earlier install attempt into a new subdirectory. Nothing is deleted.
      - Refused if those files include credentials, and either the installer's log says that the cluster started or
        its API may still be responding.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Put IPv4 first, and bypass the proxy for the cluster's domain
  groundcrew.openshift.install_config:
    path: /srv/clusters/lab
    primary_family: 4
    no_proxy: [.lab.example.test]
"""

RETURN = r"""
files:
  description: The files that were changed or moved, or would be in check mode.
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
