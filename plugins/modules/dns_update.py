#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# The action plugin of the same name does the work.

from __future__ import annotations

DOCUMENTATION = r"""
module: dns_update
short_description: Set records by dynamic update, on a server that you cannot log in to
description:
  - Sends RFC 2136 updates with TSIG or GSS-TSIG from the controller, so the key is never copied to a managed host.
    The zones must exist.
  - Queries the server afterwards, and rolls the updates back if it does not return the records.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: [groundcrew.openshift._edit, groundcrew.openshift._edit.records]
options:
  server:
    description:
      - The primary server's address, with an optional port.
      - With O(principal), this may be the server's name. If it is an address, the name is taken from the zone's SOA
        record.
    type: str
    required: true
  key_name:
    description: The TSIG key's name.
    type: str
  key_secret:
    description: The TSIG key's secret, in base64.
    type: str
  principal:
    description:
      - The Kerberos principal for GSS-TSIG, as used by Active Directory and IdM. Set it instead of a TSIG key.
      - The controller needs the Python library C(gssapi), and must find the realm's KDC.
    type: str
  keytab:
    description: The principal's keytab, on the controller.
    type: path
  password:
    description: The principal's password, instead of a keytab.
    type: str
  key_algorithm:
    description: The key's algorithm.
    type: str
    default: hmac-sha256
  ttl:
    description: The TTL of new records, in seconds.
    type: int
    default: 300
"""

EXAMPLES = r"""
- name: Add api-int to the corporate zone
  groundcrew.openshift.dns_update:
    server: 192.0.2.2
    key_name: update
    key_secret: "{{ tsig_secret }}"
    records:
      - {name: api-int.lab.example.test, type: A, values: [192.0.2.2]}
"""

RETURN = r"""
refused:
  description: With O(partial), the reason for each entry that was not applied.
  returned: always
  type: list
  elements: str
"""
