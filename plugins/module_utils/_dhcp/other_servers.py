"""Prevents a repair from adding a second DHCP server to a network."""

from __future__ import annotations

import os

from .._addresses import is_in_network, overlaps_any_network
from .._editing.workspace import UnsafeEditError
from .._models.dhcp import DhcpServer
from .._parsing.source import SourceLocation
from .._system.network import list_local_addresses
from .offers import DhcpClient, probe_offers

# dnsmasq pings an address for 3 s before it offers it.
_TIMEOUT_SECONDS = 4.5
_MAX_RESERVED_PROBES = 20


def require_startable(server: DhcpServer, intended_networks: list[str]) -> None:
    """Raise UnsafeEditError if `server` would serve a link outside `intended_networks`, or another server answers."""
    for subnet in server.subnets:
        if overlaps_any_network(subnet.network, *intended_networks):
            continue
        has_addresses = subnet.ranges or any(host.is_in_network(subnet.network) for host in server.reservations)
        if has_addresses and _is_attached(subnet.network):
            message = f"{server.daemon.name} would also serve {subnet.network}; start it manually"
            raise UnsafeEditError(subnet.location, message)
    require_no_other_server(server, [subnet.network for subnet in server.subnets])


def require_no_other_server(server: DhcpServer, networks: list[str]) -> None:
    """Raise UnsafeEditError if a DHCP server answers on one of `networks`, or if the probe cannot be sent."""
    random_mac = (b"\x02" + os.urandom(5)).hex(":")
    clients = []
    for network in filter(_is_attached, networks):
        # Also probe with the reserved MACs, because a server may answer only known clients.
        reserved_macs = [mac for host in server.reservations if host.is_in_network(network) for mac in host.macs]
        for mac in (random_mac, *reserved_macs[:_MAX_RESERVED_PROBES]):
            clients.append(DhcpClient(mac, server.family, network))
    if not clients:
        return
    for probe in probe_offers(clients, _TIMEOUT_SECONDS, waits_for_all_servers=False):
        other_server = next((offer.server for offer in probe.offers if offer.address), "")
        if other_server:
            cause = f"the DHCP server {other_server} already answers on that network"
        elif probe.not_sent:
            cause = "the probe for other DHCP servers on that network could not be sent"
        else:
            continue
        message = f"{server.daemon.name} was not configured to serve {probe.client.network}: {cause}"
        raise UnsafeEditError(SourceLocation(), message)


def _is_attached(network: str) -> bool:
    return any(is_in_network(local.address, network) for local in list_local_addresses())
