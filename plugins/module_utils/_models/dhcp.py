"""Daemon-independent model of a DHCP server's configuration."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Optional

from .._addresses import is_in_network, normalize_mac
from .._parsing.source import SourceLocation, SourceMessage
from .._system.daemon import DaemonStatus

INFINITE = 0xFFFFFFFF
ADDRESS_LISTS = ("routers", "resolvers", "time_servers")
ALL = "all"
KNOWN = "known"
UNKNOWN = "unknown"
SOME = "some"
NOBODY = "nobody"


@dataclass
class DhcpSettings:
    """The options that a client receives. `locations` and `uncertainties` are keyed by the other fields' names."""

    lease_seconds: Optional[int] = None
    routers: list[str] = field(default_factory=list)
    resolvers: list[str] = field(default_factory=list)
    search: list[str] = field(default_factory=list)
    domain: str = ""
    hostname: str = ""
    time_servers: list[str] = field(default_factory=list)
    # Set only when parsed from an offer.
    mtu: int = 0
    locations: dict[str, SourceLocation] = field(default_factory=dict)
    uncertainties: dict[str, SourceMessage] = field(default_factory=dict)

    JSON_KEYS = {"locations": "places", "uncertainties": "doubts"}


@dataclass
class DhcpRange:
    first: str
    last: str
    location: SourceLocation
    settings: DhcpSettings
    # The clients that it serves: all, known, unknown, some (by class or tag) or nobody.
    clients: str = ALL

    JSON_KEYS = {"location": "place"}


@dataclass
class DhcpSubnet:
    network: str
    location: SourceLocation
    settings: DhcpSettings
    ranges: list[DhcpRange] = field(default_factory=list)

    JSON_KEYS = {"location": "place"}


@dataclass
class Reservation:
    name: str
    macs: list[str]
    addresses: list[str]
    location: SourceLocation
    settings: DhcpSettings
    client_id: str = ""
    # The server is configured to ignore this client.
    ignored: bool = False
    uncertainty: Optional[SourceMessage] = None

    JSON_KEYS = {"location": "place", "uncertainty": "doubt"}

    def is_in_network(self, network: str) -> bool:
        return any(is_in_network(address, network) for address in self.addresses)

    def matches_any(self, macs_and_addresses: set[str]) -> bool:
        return not macs_and_addresses.isdisjoint([*self.macs, *self.addresses])


@dataclass
class DhcpLease:
    address: str
    mac: str = ""


@dataclass
class DhcpServer:
    daemon: DaemonStatus
    family: int
    subnets: list[DhcpSubnet] = field(default_factory=list)
    reservations: list[Reservation] = field(default_factory=list)
    # None where the lease store could not be read.
    leases: Optional[list[DhcpLease]] = None
    # The host's interfaces on which it does not serve.
    excluded_interfaces: list[str] = field(default_factory=list)
    # Directives that let subnets or reservations come from elsewhere, such as a database.
    uncertainties: list[SourceMessage] = field(default_factory=list)
    # Hosts that were added through OMAPI, which dhcpd stores in its lease file.
    runtime_reservations: list[Reservation] = field(default_factory=list)

    JSON_KEYS = {"excluded_interfaces": "deaf_on", "uncertainties": "doubts"}

    @property
    def all_reservations(self) -> list[Reservation]:
        return [*self.reservations, *self.runtime_reservations]


def extract_duid_macs(duid: str) -> list[str]:
    """Return the MAC in `duid` if that is a DUID-LL or DUID-LLT, or else an empty list."""
    parts = [part.zfill(2) for part in duid.lower().split(":")]
    has_mac = (len(parts), parts[:4]) in ((10, ["00", "03", "00", "01"]), (14, ["00", "01", "00", "01"]))
    return [":".join(parts[-6:])] if has_mac else []


def extract_client_id_macs(client_id: str) -> list[str]:
    """Return the MAC in a DHCPv4 or DHCPv6 `client_id`. A DHCPv4 client ID may start with the hardware type."""
    duid_macs = extract_duid_macs(client_id)
    if duid_macs:
        return duid_macs
    mac = normalize_mac(re.sub("^0?1:(?=(.*:){5})", "", client_id))
    return [mac] if mac else []


@dataclass
class Offer:
    server: str
    # Empty from a PXE proxy, or from an IPv6 server that has no address available.
    address: str = ""
    # IPv4 only.
    network: str = ""
    settings: DhcpSettings = field(default_factory=DhcpSettings)
