"""The evidence that is collected from each host."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

from ...module_utils._dhcp.offers import OfferProbe
from ...module_utils._editing.journal import InterruptedRun
from ...module_utils._models.balancer import Balancer
from ...module_utils._models.dhcp import DhcpServer
from ...module_utils._models.dns import DnsServer
from ...module_utils._models.firewall import Firewall
from ...module_utils._probes.catalogue import Answers
from ...module_utils._probes.environment import ProxySettings
from ...module_utils._rehearsal.model import RehearsalResult
from ...module_utils._system.network import LocalAddress, ResolverConfig
from ...module_utils._system.tcp import Connection
from .openstack import Cloud
from .vsphere import Vcenter

# The resolver name of an answer that is computed offline from preflight_files.
FROM_FILES = "local-files"
# The status of such an answer if the files do not contain the name's zone.
UNCOVERED = "uncovered"


@dataclass(frozen=True)
class DnsQuestion:
    name: str
    type: str
    tcp: bool = False
    edns: bool = False


@dataclass
class DnsAnswer:
    resolver: str
    question: DnsQuestion
    # A response code such as NOERROR, or why no response came: timeout, refused, no_route, closed, malformed.
    status: str
    values: list[str] = field(default_factory=list)
    cnames: list[str] = field(default_factory=list)
    authoritative: bool = False
    ttl: Optional[int] = None
    # The zone that a negative answer comes from.
    zone: str = ""

    @property
    def responded(self) -> bool:
        return self.status.isupper()


@dataclass
class HostEvidence:
    name: str
    # Why the host could not be queried at all.
    failure: str = ""
    # Why become failed, so that the host was queried without privilege.
    become_failure: str = ""
    contacted: bool = False
    addresses: list[LocalAddress] = field(default_factory=list)
    resolver_config: ResolverConfig = field(default_factory=ResolverConfig)
    # The results of the DNS queries, TCP connections and DHCP probes that this host sent.
    dns: list[DnsAnswer] = field(default_factory=list)
    tcp: list[Connection] = field(default_factory=list)
    dhcp: list[OfferProbe] = field(default_factory=list)
    balancer: Optional[Balancer] = None
    firewall: Optional[Firewall] = None
    dhcp_servers: list[DhcpServer] = field(default_factory=list)
    dns_servers: list[DnsServer] = field(default_factory=list)
    environment: Optional[ProxySettings] = None
    answers: Answers = field(default_factory=Answers)
    # What the controller has read from the platform's API, on this host's behalf.
    vcenters: list[Vcenter] = field(default_factory=list)
    cloud: Optional[Cloud] = None
    rehearsal: Optional[RehearsalResult] = None
    # The minimum and maximum seconds by which the host's clock is ahead of the controller's.
    clock_offset_range: list[float] = field(default_factory=list)
    # The error of each probe or reader that crashed, by `ObservationKind.key` or the platform's field name.
    errors: dict[str, str] = field(default_factory=dict)
    interrupted_runs: list[InterruptedRun] = field(default_factory=list)

    JSON_KEYS = {
        "resolver_config": "resolving",
        "balancer": "haproxy",
        "clock_offset_range": "clock",
        "interrupted_runs": "cut_off",
    }

    def has_address(self, address: str) -> bool:
        return any(local.address == address for local in self.addresses)

    def get_error(self, json_key: str) -> str:
        return self.failure or self.errors.get(json_key, "")
