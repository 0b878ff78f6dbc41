"""The DHCP servers whose files were read, and which of them serve the nodes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ...module_utils._addresses import is_in_network, overlaps_any_network
from ...module_utils._models.dhcp import DhcpServer, DhcpSubnet, Reservation
from .._evidence.model import HostEvidence
from .._plan.model import FILES
from .networks import SiteNetworks


@dataclass(eq=False)
class HostedDhcpServer:
    host: HostEvidence
    server: DhcpServer
    # The server's subnets that overlap the nodes' network.
    subnets: list[DhcpSubnet]

    @property
    def label(self) -> str:
        return f"{self.server.daemon.name} on {self.host.name}"

    @cached_property
    def reservations_by_mac(self) -> dict[str, list[Reservation]]:
        return self._build_index("macs")

    @cached_property
    def reservations_by_address(self) -> dict[str, list[Reservation]]:
        return self._build_index("addresses")

    def _build_index(self, field_name: str) -> dict[str, list[Reservation]]:
        index: dict[str, list[Reservation]] = {}
        networks = [subnet.network for subnet in self.subnets]
        for reservation in self.server.reservations:
            if not reservation.addresses or any(is_in_network(address, *networks) for address in reservation.addresses):
                for value in getattr(reservation, field_name):
                    index.setdefault(value, []).append(reservation)
        return index


class DhcpServers:
    def __init__(self, site: SiteNetworks) -> None:
        self.site = site
        self.plan = site.plan

    @cached_property
    def all_servers(self) -> list[HostedDhcpServer]:
        return [
            HostedDhcpServer(
                host,
                server,
                [subnet for subnet in server.subnets if overlaps_any_network(subnet.network, *self.site.networks)],
            )
            for host in self.site.get_hosts(self.plan.hosts.dhcp_servers)
            for server in host.dhcp_servers
            if server.family in self.plan.families
        ]

    @cached_property
    def servers(self) -> list[HostedDhcpServer]:
        """The active servers that have a subnet for the nodes' network."""
        by_host: dict[tuple[str, int], list[HostedDhcpServer]] = {}
        for hosted in self.all_servers:
            by_host.setdefault((hosted.host.name, hosted.server.family), []).append(hosted)
        return [
            hosted
            for host_servers in by_host.values()
            for hosted in _select_active_servers(host_servers)
            if hosted.subnets
        ]


def _select_active_servers(host_servers: list[HostedDhcpServer]) -> list[HostedDhcpServer]:
    """Return the running daemons among `host_servers`, or else the most recently configured stopped one."""
    running = [hosted for hosted in host_servers if hosted.server.daemon.running or hosted.host.name == FILES]
    # A dnsmasq for other networks is usually libvirt's, and not the host's real DHCP server.
    if any(
        hosted.subnets or hosted.server.daemon.read_error or hosted.server.daemon.name != "dnsmasq"
        for hosted in running
    ):
        return running
    stopped = [hosted for hosted in host_servers if hosted.subnets or hosted.server.daemon.read_error]
    return sorted(stopped, key=lambda hosted: hosted.server.daemon.modified)[-1:]
