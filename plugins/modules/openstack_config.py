#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# The action plugin of the same name does the work.

from __future__ import annotations

DOCUMENTATION = r"""
module: openstack_config
short_description: Set a subnet's resolvers, open security groups and clear ports' names in Neutron
description:
  - The controller calls the Neutron API, which needs only the member role, and reads each change back to verify it.
  - It is in the action group C(groundcrew.openshift.openstack).
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
requirements: [openstacksdk on the controller]
extends_documentation_fragment: groundcrew.openshift._edit
options:
  cloud:
    description: >-
      The cloud in clouds.yaml, on the task's host or the controller. By default, the C(OS_*) environment variables
      are used.
    type: str
    default: ""
  subnets:
    description: The DNS servers that subnets give to their DHCP clients.
    type: list
    elements: dict
    default: []
    suboptions:
      subnet: {description: The subnet's name or ID., type: str, required: true}
      resolvers: {description: The addresses of the DNS servers., type: list, elements: str, required: true}
  rules:
    description: Ingress rules to add to security groups.
    type: list
    elements: dict
    default: []
    suboptions:
      group: {description: The security group's name or ID., type: str, required: true}
      protocol: {description: Such as C(tcp)., type: str, required: true}
      source: {description: The source network to allow., type: str, required: true}
      first_port: {description: The first port; 0 for all., type: int, default: 0}
      last_port: {description: The last port., type: int, default: 0}
  unnamed_ports:
    description: The names or IDs of ports whose C(dns_name) should be empty.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Give the nodes a resolver
  groundcrew.openshift.openstack_config:
    cloud: mine
    subnets:
      - subnet: nodes
        resolvers: [198.51.100.53]
"""

RETURN = r"""
refused:
  description: With O(partial), the reason for each entry that was not applied.
  returned: always
  type: list
  elements: str
"""
