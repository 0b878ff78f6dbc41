"""The DNS servers whose files were read, and their zones for the cluster's names."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ...module_utils._addresses import get_reverse_name, is_in_domain, is_in_network, remove_duplicates, split_endpoint
from ...module_utils._models.dns import DnsServer, Record, Zone, select_view
from ...module_utils._models.dns_access import find_zone
from .._evidence.model import FROM_FILES, DnsQuestion, HostEvidence
from .._plan.model import FILES
from .dns import DnsView, ResolverView
from .nodes import SiteNodes


@dataclass(eq=False)
class HostedDnsServer:
    host: HostEvidence
    server: DnsServer
    # The address at which the host can query its own server.
    address: str
    # The BIND view that matches the nodes.
    view: str

    @property
    def label(self) -> str:
        return f"{self.server.daemon.name} on {self.host.name}"

    def find_zone(self, name: str) -> Zone | None:
        return find_zone(self.server, self.view, name)

    def is_primary_for(self, name: str) -> bool:
        zone = self.find_zone(name)
        return bool(
            zone and zone.type == "primary" and (zone.name or self.get_records(name, "A", "AAAA", "PTR", "CNAME"))
        )

    def is_delegated(self, name: str) -> bool:
        """Return whether the closest zone for `name` gets its data from another server, as a forward zone does."""
        zones = [
            zone for zone in self.server.zones if zone.view == self.view and zone.name and is_in_domain(name, zone.name)
        ]
        closest = max(zones, key=lambda zone: len(zone.name), default=None)
        return bool(closest and closest.type not in ("primary", "local"))

    @cached_property
    def _records_by_name(self) -> dict[str, list[Record]]:
        index: dict[str, list[Record]] = {}
        for zone in self.server.zones:
            if zone.view != self.view:
                continue
            for record in zone.records:
                index.setdefault(record.name, []).append(record)
        return index

    def get_records(self, name: str, *types: str) -> list[Record]:
        return [record for record in self._records_by_name.get(name, []) if record.type in types]


class ZoneView:
    def __init__(self, site: SiteNodes, dns: DnsView) -> None:
        self.site = site
        self.plan = site.plan
        self.dns = dns

    @cached_property
    def required_names(self) -> list[str]:
        dns = self.dns
        names = [name.record for name in dns.names]
        names += [node.fqdn for node in self.site.nodes if dns.nodes_need_records]
        addresses = [address for node in self.site.nodes for address in node.addresses] + self.plan.api_addresses
        return remove_duplicates(names + [get_reverse_name(address) for address in addresses if dns.nodes_need_ptr])

    @cached_property
    def servers(self) -> list[HostedDnsServer]:
        """Each host's running daemons or, if none is running, the most recently configured one."""
        servers = []
        client_address = self.site.get_client_address(self.plan.families[0])
        for host in self.site.get_hosts(self.plan.hosts.dns_servers):
            address = self._select_query_address(host)
            daemons = [server for server in host.dns_servers if server.daemon.running or host.name == FILES]
            if not daemons:
                daemons = sorted(host.dns_servers, key=lambda server: server.daemon.modified)[-1:]
            candidates = [
                HostedDnsServer(host, server, address, select_view(server.views, client_address or address))
                for server in daemons
            ]
            if len(candidates) > 1:
                # A dnsmasq that runs next to named usually belongs to libvirt or NetworkManager.
                candidates = list(filter(self._has_cluster_records, candidates)) or candidates[:1]
            servers += candidates
        return servers

    def _select_query_address(self, host: HostEvidence) -> str:
        """Return the address of `host` that nodes are most likely to query."""
        addresses = [local.address for local in host.addresses]
        announced = [address for address in addresses if address in self.dns.get_resolvers(self.plan.hosts.vantages[0])]
        on_node_network = [address for address in addresses if is_in_network(address, *self.site.networks)]
        return [*announced, *on_node_network, *addresses, "127.0.0.1"][0]

    def _has_cluster_records(self, hosted: HostedDnsServer) -> bool:
        return bool(hosted.server.daemon.read_error) or any(
            is_in_domain(record.name, self.plan.domain) or (zone.name and is_in_domain(self.plan.domain, zone.name))
            for zone in hosted.server.zones
            for record in zone.records
            if record.location.file != "/etc/hosts" or hosted.server.daemon.name == "named"
        )

    def get_primary_zones(self, hosted: HostedDnsServer) -> list[Zone]:
        zones = {
            id(zone): zone for zone in map(hosted.find_zone, self.required_names) if zone and zone.type == "primary"
        }
        return list(zones.values())

    def build_comparison_questions(self, hosted: HostedDnsServer) -> list[DnsQuestion]:
        """Return the queries that show whether `hosted` serves the records in its files."""
        if hosted.server.daemon.running is False:
            return []
        questions = [DnsQuestion(zone.name, "SOA") for zone in self.get_primary_zones(hosted) if zone.name]
        for name in self.required_names:
            questions += [
                DnsQuestion(self.expand_wildcard(name), record.type)
                for record in hosted.get_records(name, "A", "AAAA", "PTR")
            ]
        return remove_duplicates(questions)

    def expand_wildcard(self, name: str) -> str:
        return name.replace("*", self.plan.random_label, 1)

    def find_resolver_servers(self, views: list[ResolverView]) -> list[HostedDnsServer]:
        """Return the servers that are the resolvers of `views`."""

        def is_resolver(hosted: HostedDnsServer, view: ResolverView) -> bool:
            address = split_endpoint(view.resolver, 53)[0]
            is_copy = address == FROM_FILES and hosted.host.name == FILES
            return (
                is_copy
                or hosted.host.has_address(address)
                or (hosted.host is view.host and address in ("127.0.0.1", "::1"))
            )

        return [hosted for hosted in self.servers if any(is_resolver(hosted, view) for view in views)]

    def find_owners(self, name: str, views: list[ResolverView]) -> list[HostedDnsServer]:
        """Return the servers on which `name` must be corrected, if the resolvers of `views` answer it wrongly."""
        resolver_servers = self.find_resolver_servers(views)
        primaries = [hosted for hosted in self.servers if hosted.is_primary_for(name)]
        if resolver_servers and all(hosted in primaries for hosted in resolver_servers):
            return resolver_servers
        return primaries or [hosted for hosted in resolver_servers if not hosted.is_delegated(name)]
