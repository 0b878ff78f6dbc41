"""The query and the evidence of an OpenStack cloud. Does not import openstacksdk."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

from ...module_utils._addresses import parse_network, remove_duplicates

# The states of a CloudFailure.
NO_LIBRARY = "no_library"
MISCONFIGURED = "misconfigured"
REFUSED = "refused"
UNTRUSTED = "untrusted"
UNREACHABLE = "unreached"
FORBIDDEN = "forbidden"
ABSENT = "absent"
BROKEN = "broken"
# The parts of a query, which fail independently. The prefix is the service type.
FLAVORS = "compute:flavors"
COMPUTE_QUOTA = "compute:quota"
VOLUME_QUOTA = "block-storage:quota"
EXTENSIONS = "network:extensions"
NETWORKS = "network:networks"
NETWORK_QUOTA = "network:quota"
FLOATING_IPS = "network:floating_ips"
PORTS = "network:ports"
GROUPS = "network:groups"
PARTS = (FLAVORS, COMPUTE_QUOTA, VOLUME_QUOTA, EXTENSIONS, NETWORKS, NETWORK_QUOTA, FLOATING_IPS, PORTS, GROUPS)
# Each part is also an option that a check can require. This option requires only the login.
KEYSTONE = "identity:login"
UNLIMITED = -1


@dataclass
class OpenstackQuery:
    parts: list[str]
    # Selects the floating IPs and ports with these addresses, and the ports whose dns_name has this prefix.
    addresses: list[str] = field(default_factory=list)
    dns_prefix: str = ""
    # Selects the security groups with these IDs, and the user-created ones whose name has this prefix.
    group_ids: list[str] = field(default_factory=list)
    group_prefix: str = ""


@dataclass
class CloudFailure:
    state: str
    detail: str = ""


@dataclass
class Flavor:
    id: str
    name: str
    vcpus: int
    memory_mb: int
    disk_gb: int
    is_bare_metal: bool = False


@dataclass
class Quota:
    limit: int
    used: int


@dataclass
class NeutronNetwork:
    id: str
    name: str
    is_external: bool = False
    mtu: int = 0


@dataclass
class NeutronSubnet:
    id: str
    name: str
    network_id: str
    cidr: str
    resolvers: list[str] = field(default_factory=list)
    # The first and last address of each allocation pool.
    pools: list[list[str]] = field(default_factory=list)


@dataclass
class FloatingIp:
    address: str
    network_id: str
    status: str
    port_id: str = ""
    fixed_address: str = ""


@dataclass
class NeutronPort:
    id: str
    name: str
    network_id: str
    addresses: list[str]
    device_owner: str = ""
    dns_name: str = ""


@dataclass
class SecurityGroupRule:
    """An ingress rule. An empty `protocol` matches all protocols."""

    family: int
    protocol: str
    first_port: int
    last_port: int
    source: str = ""
    source_group: str = ""

    def __str__(self) -> str:
        ports = "-".join(map(str, remove_duplicates([self.first_port, self.last_port])))
        return f"{ports}/{self.protocol}" if self.protocol in ("tcp", "udp") else f"the protocol {self.protocol}"

    def covers(self, other: SecurityGroupRule) -> bool:
        if self.family != other.family or self.source_group or self.protocol not in ("", other.protocol):
            return False
        source = parse_network(self.source) if self.source else None
        other_source = parse_network(other.source) if other.source else None
        if source and not (
            other_source and source.overlaps(other_source) and source.prefixlen <= other_source.prefixlen
        ):
            return False
        return self.first_port <= other.first_port and other.last_port <= self.last_port


@dataclass
class SecurityGroup:
    id: str
    name: str
    rules: list[SecurityGroupRule] = field(default_factory=list)


@dataclass
class Cloud:
    question: OpenstackQuery
    failure: Optional[CloudFailure] = None
    user: str = ""
    project: str = ""
    project_id: str = ""
    # The official service types in the service catalog.
    services: list[str] = field(default_factory=list)
    part_failures: dict[str, CloudFailure] = field(default_factory=dict)
    # The name of each Neutron extension, by alias.
    extensions: dict[str, str] = field(default_factory=dict)
    flavors: list[Flavor] = field(default_factory=list)
    quotas: dict[str, Quota] = field(default_factory=dict)
    networks: list[NeutronNetwork] = field(default_factory=list)
    subnets: list[NeutronSubnet] = field(default_factory=list)
    floating_ips: list[FloatingIp] = field(default_factory=list)
    ports: list[NeutronPort] = field(default_factory=list)
    groups: list[SecurityGroup] = field(default_factory=list)

    JSON_KEYS = {"failure": "trouble", "part_failures": "troubles"}
