#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dhcp_offer_info
short_description: Collect the DHCP offers for a list of MAC addresses
description:
  - Sends a DISCOVER (IPv4) or SOLICIT (IPv6) for each MAC, and lists the offer of every server. It does not request a
    lease.
  - It binds no port, so it works while a DHCP client or server runs on the host. It needs root or CAP_NET_RAW.
  - It waits up to one second longer than O(timeout), because dnsmasq pings an address for three seconds before
    offering it. It returns 1.25 s after every MAC has an offer, unless ARP traffic shows that another server may
    still be pinging.
  - For IPv6 the client ID is the MAC's DUID-LL.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: groundcrew.openshift._info
options:
  macs:
    description: The client MAC addresses to request offers for.
    type: list
    elements: str
    required: true
  family:
    description: The address family.
    type: int
    choices: [4, 6]
    default: 4
  network:
    description: Send from the interface that has an address in this network. Not needed on a host with one interface.
    type: str
  interface:
    description: Send from this interface.
    type: str
"""

EXAMPLES = r"""
- name: Collect the DHCP offers for a master
  become: true
  groundcrew.openshift.dhcp_offer_info:
    macs: ["52:54:00:00:00:11"]
    network: 192.0.2.0/24
  register: dhcp
"""

RETURN = r"""
clients:
  description: One entry for each MAC.
  returned: success
  type: list
  elements: dict
  contains:
    mac: {description: The MAC., type: str}
    interface: {description: The interface that was selected for the request., type: str}
    not_sent:
      description: "Empty, or why nothing was sent: V(no_privilege), V(off_network) or V(send_failed)."
      type: str
    offers:
      description: One entry for each server that answered.
      type: list
      elements: dict
      contains:
        server: {description: The server's address., type: str}
        address: {description: The offered address. Empty in an offer from a PXE proxy., type: str}
        network: {description: The offered subnet (IPv4)., type: str}
        settings:
          description: >-
            The keys C(lease_seconds), C(routers), C(resolvers), C(search), C(domain), C(hostname), C(time_servers)
            and C(mtu).
          type: dict
"""

from typing import Any

from ..module_utils._addresses import normalize_mac, normalize_network
from ..module_utils._dhcp.offers import DhcpClient, probe_offers
from ..module_utils._dhcp.timing import DHCP_EXTRA_SECONDS
from ..module_utils._module import parse_argument, run_info_module

ARGUMENTS = {
    "macs": {"type": "list", "elements": "str", "required": True},
    "family": {"type": "int", "choices": [4, 6], "default": 4},
    "network": {"type": "str"},
    "interface": {"type": "str"},
}


def collect_info(options: dict[str, Any]) -> dict[str, Any]:
    network = parse_argument(options["network"], normalize_network, "a network") if options["network"] else ""
    macs = [parse_argument(mac, normalize_mac, "a MAC address (put it in quotes)") for mac in options["macs"]]
    clients = [DhcpClient(mac, options["family"], network, options["interface"] or "") for mac in macs]
    probes = probe_offers(clients, options["timeout"] + DHCP_EXTRA_SECONDS)
    return {
        "clients": [
            {"mac": probe.client.mac, "interface": probe.interface, "not_sent": probe.not_sent, "offers": probe.offers}
            for probe in probes
        ]
    }


if __name__ == "__main__":
    run_info_module(ARGUMENTS, collect_info)
