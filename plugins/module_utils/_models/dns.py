"""Daemon-independent model of a DNS server's configuration."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

from .._addresses import is_in_network
from .._parsing.source import SourceLocation, SourceMessage
from .._system.daemon import DaemonStatus

# A server that has only an address record for a name forwards queries of this type.
FORWARDED_QUERY_TYPE = "TXT"
# In a list of names whose zones are loaded, selects every zone.
ALL_ZONES = "*"


@dataclass
class Record:
    """A resource record. Names are absolute, in lower case and without the trailing dot."""

    name: str
    type: str
    value: str
    location: SourceLocation

    JSON_KEYS = {"location": "place"}


@dataclass
class AccessList:
    """A directive that restricts client or server addresses. `networks` has the format of `ServerView.clients`."""

    directive: str
    location: SourceLocation
    networks: list[str]
    matches_destination: bool = False
    uncertainty: Optional[SourceMessage] = None

    JSON_KEYS = {"location": "place", "matches_destination": "is_about_destination", "uncertainty": "doubt"}


@dataclass
class Zone:
    name: str
    # primary, secondary, forward or another of BIND's types. dnsmasq's records form one primary zone named "".
    type: str
    location: SourceLocation
    view: str = ""
    file: str = ""
    # Updated through a journal, so that the file may lag behind what is served.
    dynamic: bool = False
    forwarders: list[str] = field(default_factory=list)
    # The remaining fields are set only for the requested zones.
    loaded: bool = False
    serial: Optional[int] = None
    records: list[Record] = field(default_factory=list)
    read_error: Optional[SourceMessage] = None
    denied: bool = False
    accepted: Optional[bool] = None
    validation_error: Optional[SourceMessage] = None
    # The access lists that apply to the zone, including inherited ones.
    access: list[AccessList] = field(default_factory=list)
    checks_names: bool = True

    JSON_KEYS = {"location": "place", "read_error": "unread", "validation_error": "rejection"}


@dataclass
class ServerView:
    """A BIND view. `clients` lists networks in match order; a leading '!' excludes the network."""

    name: str
    clients: list[str]
    uncertainty: Optional[SourceMessage] = None
    location: Optional[SourceLocation] = None
    allows_recursion: bool = True

    JSON_KEYS = {"uncertainty": "doubt", "location": "place", "allows_recursion": "recurses"}


@dataclass
class DnsServer:
    daemon: DaemonStatus
    views: list[ServerView] = field(default_factory=list)
    zones: list[Zone] = field(default_factory=list)
    # The global allow-query, with its location as `name`. None if there is none, or if a zone or view overrides it.
    allow_query: Optional[ServerView] = None
    uses_resolv_conf: bool = False
    # dnsmasq options that may define names in addition to the parsed ones.
    unevaluated_options: list[str] = field(default_factory=list)
    forwarders: list[str] = field(default_factory=list)
    # Access lists for all zones. At least one of `listeners` must match the server's address.
    access: list[AccessList] = field(default_factory=list)
    listeners: list[AccessList] = field(default_factory=list)
    # Directives that may change answers, and are not evaluated.
    uncertainties: list[SourceMessage] = field(default_factory=list)

    JSON_KEYS = {"allow_query": "askers", "unevaluated_options": "gaps", "uncertainties": "doubts"}

    @property
    def primary_zones(self) -> list[Zone]:
        """The primary zones that have a zone file in text format."""
        return [zone for zone in self.zones if zone.type == "primary" and zone.file]


def allows_address(networks: list[str], address: str) -> bool:
    """Return whether `address` matches one of `networks`, and the first match is not negated."""
    for network in networks:
        if is_in_network(address, network.lstrip("!")):
            return not network.startswith("!")
    return False


def select_view(views: list[ServerView], client: str) -> str:
    """Return the name of the first of `views` that matches `client`, or "" if there is none."""
    return next((view.name for view in views if allows_address(view.clients, client)), "")
