#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# The action plugin of the same name does the work.

from __future__ import annotations

DOCUMENTATION = r"""
module: vsphere_config
short_description: Add folders, privileges and disk.EnableUUID in vCenter
description:
  - The controller calls the vCenter API over verified TLS, and reads each change back to verify it. It never removes
    anything.
  - It is in the action group C(groundcrew.openshift.vsphere).
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
requirements: [pyvmomi on the controller]
extends_documentation_fragment: groundcrew.openshift._edit
options:
  server:
    description: vCenter's name or address, with an optional port.
    type: str
    default: ""
  user:
    description: >-
      The vCenter user name. If it and O(password) are not set, E(VMWARE_USER) and E(VMWARE_PASSWORD) are used.
    type: str
  password:
    description: The password of O(user).
    type: str
  folders:
    description: The full paths of VM folders that should exist.
    type: list
    elements: str
    default: []
  disk_uuid:
    description: The full paths of VMs that should have C(disk.EnableUUID). VMs that are powered on are not modified.
    type: list
    elements: str
    default: []
  grants:
    description: Privileges that a user should have. The user keeps all existing privileges.
    type: list
    elements: dict
    default: []
    suboptions:
      path: {description: The full path of an existing object., type: str, required: true}
      user: {description: The user that needs the privileges., type: str, required: true}
      privileges: {description: The privilege IDs., type: list, elements: str, required: true}
      propagate: {description: Also grant them on child objects., type: bool, default: false}
  authorities:
    description: >-
      CA certificates in PEM format to add to the trust store of the task's host, which requires root. They are also
      used to verify vCenter's certificate.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Make the cluster's folder
  groundcrew.openshift.vsphere_config:
    server: vcenter.corp.test
    folders: [/DC0/vm/ocp/lab]
"""

RETURN = r"""
refused:
  description: With O(partial), the reason for each entry that was not applied.
  returned: always
  type: list
  elements: str
"""
