#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# The action plugin of the same name does the work.

from __future__ import annotations

DOCUMENTATION = r"""
module: dns_info
short_description: Query DNS resolvers from a host
description:
  - Sends all queries to all resolvers concurrently, over UDP with retries. Truncated answers are retried over TCP.
  - Messages are encoded on the controller, so the host needs no DNS library.
  - If a resolver does not respond, that is reported in C(status), and the task does not fail.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: groundcrew.openshift._info
requirements:
  - dnspython on the controller
options:
  names:
    description: Names to look up. For an IP address, its PTR record is queried.
    type: list
    elements: str
    required: true
  types:
    description: Record types to query.
    type: list
    elements: str
    default: [A, AAAA]
  resolvers:
    description: >-
      Addresses, each with an optional port as in V(192.0.2.2:5353). By default, those of the host's resolv.conf.
    type: list
    elements: str
    default: []
  search:
    description: Search domains, as in resolv.conf. They are not appended to a name that ends with a dot.
    type: list
    elements: str
    default: []
  ndots:
    description: A name with fewer dots is tried under the search domains first. Pods use V(5).
    type: int
    default: 1
  tcp:
    description: Query over TCP only.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Query the nodes' resolver for the API address and a node's PTR record
  groundcrew.openshift.dns_info:
    names: [api.lab.example.test, 192.0.2.11]
    types: [A]
    resolvers: [192.0.2.2]
  register: dns
"""

RETURN = r"""
answers:
  description: One entry for each resolver, name and type, in that order.
  returned: success
  type: list
  elements: dict
  contains:
    name: {description: The name as given., type: str}
    asked: {description: "The name that was queried for this answer, including any search domain.", type: str}
    type: {description: The record type., type: str}
    resolver: {description: The resolver that was queried., type: str}
    status:
      description: >-
        A response code such as V(NOERROR) or V(NXDOMAIN); or V(timeout), V(refused), V(no_route), V(closed) or
        V(malformed).
      type: str
    records: {description: "The record values, after following CNAMEs.", type: list, elements: str}
    cnames: {description: The CNAME targets that were followed., type: list, elements: str}
    ttl: {description: Seconds for which the answer may be cached., type: int}
    authoritative: {description: Whether the response has the AA (authoritative answer) flag., type: bool}
"""
