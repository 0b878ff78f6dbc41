"""Looks up who currently uses a name, an address or a MAC."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ...module_utils._addresses import get_address_family, get_reverse_name, remove_duplicates
from ...module_utils._models.balancer import BackendServer, Proxy
from ...module_utils._models.dhcp import DhcpLease, Reservation
from ...module_utils._observer import HOST_RESOLVERS
from ...module_utils._ports import API
from ...module_utils._probes.health import HealthRequest
from ...module_utils._probes.neighbours import Neighbour
from ...module_utils._probes.ping import SMALL_PACKET_BYTES, PingRequest
from ...module_utils._system.tcp import CLOSED, OPEN, REFUSED, TcpTarget
from .._evidence.model import FROM_FILES, DnsQuestion, HostEvidence
from .._evidence.queries import DnsQuery, QueryPlan, ReadQuery, ZoneQuery
from .._plan.model import CONTROLLER, FILES
from .._site.cluster import HealthAttempt
from .._site.dns import RECORD_TYPES
from .._site.site import Site

ALIVE = "alive"
# No response to ARP or NDP on the address's own L2 segment.
SILENT = "silent"
# No response, but no host could send ARP or NDP.
UNKNOWN = "unknown"
_SSH_PORT = 22


@dataclass
class Liveness:
    state: str
    macs: list[str] = field(default_factory=list)
    # Describes the response.
    evidence: str = ""


@dataclass
class BackendServerEntry:
    proxy: Proxy
    server: BackendServer
    # Whether one of the cluster's listeners routes to `proxy`.
    is_cluster_pool: bool


class UnreadableServer(NamedTuple):
    host: str
    reason: str


class UsageLookup:
    """Reads from the evidence, and adds each query to `query_plan`, so that the next round has the missing results."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.plan = site.plan
        self.query_plan = QueryPlan()
        hosts = self.plan.hosts
        # The vantages come first, because the checks may already have sent the same probes from them.
        candidates = [] if self.plan.offline else site.get_hosts(remove_duplicates([*hosts.vantages, *hosts.contacted]))
        self._probe_hosts = [host for host in candidates if not host.failure]
        for host in self._probe_hosts:
            if not host.contacted:
                self.query_plan.add_queries(host.name, ReadQuery.ADDRESSES)
        for name in hosts.load_balancers:
            self.query_plan.add_queries(name, ReadQuery.BALANCER)
        for name in hosts.dhcp_servers:
            self.query_plan.add_queries(name, ReadQuery.DHCP_SERVERS)
        node_names = [
            name for node in self.plan.all_nodes for name in (node.fqdn, *map(get_reverse_name, node.addresses))
        ]
        for name in hosts.dns_servers:
            self.query_plan.add_queries(name, *map(ZoneQuery, [*site.zones.required_names, *node_names]))

    @cached_property
    def _resolvers(self) -> list[tuple[str, str]]:
        """The pairs of querying host and responsive resolver."""
        if self.plan.offline:
            return [(CONTROLLER, FROM_FILES)] if FILES in self.plan.hosts.dns_servers else []
        dns = self.site.dns
        vantage = self.site.node_network.vantage.name
        pairs = [(vantage, resolver) for resolver in dns.get_resolvers(vantage) or [HOST_RESOLVERS]]
        servers = [server for server in self.site.zones.servers if server.host.name != FILES]
        pairs += [(server.host.name, server.address) for server in servers if (vantage, server.address) not in pairs]
        return [
            (host, resolver) for host, resolver in remove_duplicates(pairs) if not dns.is_unresponsive(host, resolver)
        ]

    @property
    def has_resolver(self) -> bool:
        return bool(self._resolvers)

    @cached_property
    def is_dns_available(self) -> bool:
        """Whether a DNS server's files were read, or a resolver has responded."""
        answers = (answer for host in self.site.evidence.values() for answer in host.dns)
        return bool(self.site.zones.servers) or any(answer.responded for answer in answers)

    @cached_property
    def unreadable_servers(self) -> list[UnreadableServer]:
        """The DNS servers, DHCP servers and balancers of the inventory whose entries are not known."""
        site = self.site
        hosts = self.plan.hosts
        groups = {"dns_servers": hosts.dns_servers, "dhcp_servers": hosts.dhcp_servers, "haproxy": hosts.load_balancers}
        servers = []
        for error_key, names in groups.items():
            servers += [
                UnreadableServer(host.name, host.get_error(error_key))
                for host in site.get_hosts(names)
                if host.get_error(error_key)
            ]
        daemons = [(hosted.host, hosted.server.daemon) for hosted in site.zones.servers]
        daemons += [(hosted.host, hosted.server.daemon) for hosted in site.dhcp.all_servers]
        daemons += [(host, host.balancer.daemon) for host in site.lb.hosts if host.balancer]
        servers += [
            UnreadableServer(host.name, str(daemon.read_error)) for host, daemon in daemons if daemon.read_error
        ]
        for hosted in site.zones.servers:
            servers += [
                UnreadableServer(hosted.host.name, str(zone.read_error))
                for zone in hosted.server.zones
                if zone.read_error
            ]
        return servers

    def find_names(self, address: str) -> list[str]:
        """Return all names that are known to resolve to `address`, including wildcards."""
        record_names = [question.name for question, values in self._records.items() if address in values]
        return remove_duplicates([*self.find_confirmed_names(address), *record_names])

    @cached_property
    def _records(self) -> dict[DnsQuestion, list[str]]:
        """The values in all DNS responses and zone files."""
        records: dict[DnsQuestion, list[str]] = defaultdict(list)
        for host in self.site.evidence.values():
            for answer in host.dns:
                records[answer.question] += answer.values
        for hosted in self.site.zones.servers:
            zones = [zone for zone in hosted.server.zones if zone.view == hosted.view]
            for zone in zones:
                for record in zone.records:
                    records[DnsQuestion(record.name, record.type)].append(record.value)
        return records

    def _resolve_records(self, name: str, record_type: str) -> list[str]:
        for host, resolver in self._resolvers:
            self.query_plan.add_queries(host, DnsQuery(resolver, DnsQuestion(name, record_type)))
        return remove_duplicates(self._records.get(DnsQuestion(name, record_type), []))

    def resolve_addresses(self, name: str) -> list[str]:
        return [value for family in self.plan.families for value in self._resolve_records(name, RECORD_TYPES[family])]

    def has_definitive_answer(self, name: str) -> bool:
        """Return whether a server has `name`, or has stated that it does not exist."""
        if self.resolve_addresses(name) or any(hosted.is_primary_for(name) for hosted in self.site.zones.servers):
            return True
        return name in self._negative_names

    @cached_property
    def _negative_names(self) -> set[str]:
        answers = (answer for host in self.site.evidence.values() for answer in host.dns)
        return {answer.question.name for answer in answers if answer.status in ("NXDOMAIN", "NOERROR")}

    def resolve_without_wildcard(self, name: str, parent: str) -> list[str]:
        """Return the addresses of `name`, except those that a wildcard under `parent` returns for any name."""
        wildcard_addresses = self.resolve_addresses(f"{self.plan.random_label}.{parent}")
        return [address for address in self.resolve_addresses(name) if address not in wildcard_addresses]

    def resolve_ptr_names(self, address: str) -> list[str]:
        return self._resolve_records(get_reverse_name(address), "PTR")

    def find_confirmed_names(self, address: str) -> list[str]:
        """Return the PTR names of `address` that resolve back to it."""
        record_type = RECORD_TYPES[get_address_family(address)]
        return [
            name
            for name in self.resolve_ptr_names(address)
            if name and address in self._resolve_records(name, record_type)
        ]

    @cached_property
    def names_by_address(self) -> dict[str, list[str]]:
        """The names of the A and AAAA records in the servers' files, without wildcards."""
        index: dict[str, list[str]] = defaultdict(list)
        zones = [zone for hosted in self.site.zones.servers for zone in hosted.server.zones]
        for zone in zones:
            for record in zone.records:
                if record.type in ("A", "AAAA") and not record.name.startswith("*"):
                    index[record.value].append(record.name)
        return index

    @cached_property
    def reservations(self) -> dict[str, list[Reservation]]:
        """The DHCP reservations, by MAC and by address."""
        index: dict[str, list[Reservation]] = defaultdict(list)
        for hosted in self.site.dhcp.servers:
            for reservation in hosted.server.all_reservations:
                for identifier in (*reservation.macs, *reservation.addresses):
                    index[identifier].append(reservation)
        return index

    @cached_property
    def leases(self) -> dict[str, list[DhcpLease]]:
        """The DHCP leases, by MAC and by address."""
        index: dict[str, list[DhcpLease]] = defaultdict(list)
        for hosted in self.site.dhcp.servers:
            for lease in hosted.server.leases or []:
                if lease.mac:
                    index[lease.mac].append(lease)
                    index[lease.address].append(lease)
        return index

    @cached_property
    def backend_entries(self) -> dict[str, list[BackendServerEntry]]:
        """The members of all load balancer pools, by address."""
        index: dict[str, list[BackendServerEntry]] = defaultdict(list)
        cluster_backends = [pool.backend for pool in self.site.lb.pools]
        proxies = [proxy for host in self.site.lb.hosts if host.balancer for proxy in host.balancer.proxies]
        for proxy in proxies:
            is_cluster_pool = any(proxy is backend for backend in cluster_backends)
            for server in proxy.servers:
                for address in server.addresses:
                    index[address].append(BackendServerEntry(proxy, server, is_cluster_pool))
        return index

    def find_foreign_pools(self, address: str) -> list[tuple[Proxy, BackendServer]]:
        return [
            (entry.proxy, entry.server) for entry in self.backend_entries.get(address, []) if not entry.is_cluster_pool
        ]

    def find_inventory_owner(self, address: str) -> HostEvidence | None:
        return next((host for host in self.site.evidence.values() if host.has_address(address)), None)

    @cached_property
    def _neighbours(self) -> dict[tuple[str, str], Neighbour]:
        """The ARP and NDP results, by probe host and address."""
        return {
            (host.name, neighbour.question.address): neighbour
            for host in self._probe_hosts
            for neighbour in host.answers.neighbours
        }

    def probe_liveness(self, address: str) -> Liveness:
        """Return whether a machine responds at `address`.

        Only ARP or NDP on its L2 segment can show that none does. While that probe is queued, the state is SILENT.
        """
        owner = self.find_inventory_owner(address)
        for host in self._probe_hosts:
            if host is owner or host.get_error("neighbours"):
                continue
            request = self.site.node_network.build_neighbour_request(host, address)
            neighbour = self._neighbours.get((host.name, address))
            if request and not neighbour:
                self.query_plan.add_queries(host.name, request)
                return Liveness(SILENT)
            if neighbour and neighbour.macs:
                protocol = "ARP" if get_address_family(address) == 4 else "NDP"
                evidence = f"{owner.name} has it" if owner else f"{neighbour.macs[0]} answers {protocol}"
                return Liveness(ALIVE, neighbour.macs, evidence)
            if neighbour and not neighbour.is_uncertain and not owner:
                return Liveness(SILENT)
        if owner:
            return Liveness(ALIVE, evidence=f"{owner.name} has it")
        if not all(host.contacted for host in self._probe_hosts):
            # A host whose addresses are not known yet may be on the segment.
            return Liveness(SILENT)
        return self._probe_through_router(address)

    def _probe_through_router(self, address: str) -> Liveness:
        """Try ping and SSH. A firewall can drop both, so no response means UNKNOWN."""
        if not self._probe_hosts:
            return Liveness(UNKNOWN)
        host = self.site.node_network.vantage
        ping = PingRequest(address, SMALL_PACKET_BYTES)
        self.query_plan.add_queries(host.name, ping)
        if any(result.question == ping and result.largest_answered for result in host.answers.paths):
            return Liveness(ALIVE, evidence="it answers ping")
        if self.probe_port(address, _SSH_PORT) in (OPEN, CLOSED, REFUSED):
            return Liveness(ALIVE, evidence=f"it answers on port {_SSH_PORT}")
        return Liveness(UNKNOWN)

    def probe_port(self, address: str, port: int) -> str:
        """Return the state of the TCP `port` as seen from the vantage, or "" if there is no result yet."""
        if not self._probe_hosts:
            return ""
        host = self.site.node_network.vantage
        self.query_plan.add_queries(host.name, TcpTarget(address, port))
        return next((result.state for result in host.tcp if (result.host, result.port) == (address, port)), "")

    def probe_api(self, address: str) -> HealthAttempt | None:
        """Return the result of GET /readyz at `address`, or None if it is silent or there is no result yet."""
        if not self._probe_hosts or self.probe_liveness(address).state == SILENT:
            return None
        host = self.site.node_network.vantage
        request = HealthRequest(f"api.{self.plan.domain}", address, API, "/readyz", identify=True)
        self.query_plan.add_queries(host.name, request)
        results = host.answers.health_results
        return next((HealthAttempt(host, result) for result in results if result.question == request), None)
