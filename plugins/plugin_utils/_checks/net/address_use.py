"""Detects whether an IP address is in use: by ARP or NDP on its link, and otherwise by ping, TCP and DNS."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ....module_utils._addresses import get_address_family, get_reverse_name, is_in_domain, remove_duplicates
from ....module_utils._probes.neighbours import Neighbour
from ....module_utils._system.tcp import REFUSED, Connection, TcpTarget
from ..._evidence.model import DnsQuestion, HostEvidence
from ..._site.dns import RECORD_TYPES
from ..._site.inputs import ADD_VANTAGE
from ..._site.site import Site
from ..access import make_privilege_skip, make_probe_error_finding
from ..check import ObservationContext, Requirements
from ..finding import Causes, Finding, format_list, make_skip_finding
from ..requirements import query_from_vantage, query_node_resolvers, require_address_probes

VIP_PORTS = (22, 80, 443, 6443, 3389)
# Each port costs one timeout for every 256 unresponsive addresses.
NODE_PORTS = (22, 443)


def require_use_probes(site: ObservationContext, addresses: Collection[str], ports: Sequence[int]) -> Requirements:
    yield from require_address_probes(site, addresses)
    if not site.node_network.vantage.contacted:
        return
    routed_addresses = [address for address in addresses if not _is_on_link(site, address)]
    if routed_addresses:
        yield from query_from_vantage(
            site, [TcpTarget(address, port) for address in routed_addresses for port in ports]
        )
        questions = [DnsQuestion(get_reverse_name(address), "PTR") for address in routed_addresses]
        for address in routed_addresses:
            names = (name for view in site.dns.node_views for name in site.dns.get_ptr_names(view, address))
            questions += [DnsQuestion(name, RECORD_TYPES[get_address_family(address)]) for name in names]
        yield from query_node_resolvers(site, remove_duplicates(questions))


def _is_on_link(site: Site, address: str) -> bool:
    return any(
        site.node_network.build_neighbour_request(host, address) for host in site.get_hosts(site.plan.hosts.vantages)
    )


@dataclass
class AddressUse:
    macs: list[str] = field(default_factory=list)
    # The observations that show that the address is in use.
    evidence: list[str] = field(default_factory=list)
    # The skip or error to report if `evidence` is empty and the probes could have missed a user of the address.
    inconclusive_finding: Finding | None = None
    source: str = ""


class AddressUseIndex:
    """The probe results for the `addresses` and `ports` that one check passed to require_use_probes."""

    def __init__(self, site: Site, causes: Causes, addresses: Collection[str], ports: Sequence[int]) -> None:
        self._site = site
        self._causes = causes
        self._vantages = site.get_hosts(site.plan.hosts.vantages)
        self._neighbours: dict[str, list[tuple[HostEvidence, Neighbour]]] = defaultdict(list)
        self._ping_sources: dict[str, list[str]] = defaultdict(list)
        for host in self._vantages:
            for neighbour in host.answers.neighbours:
                self._neighbours[neighbour.question.address].append((host, neighbour))
            for path in host.answers.paths:
                if path.largest_answered:
                    self._ping_sources[path.question.address].append(host.name)
        self._connections: dict[str, list[Connection]] = defaultdict(list)
        for connection in site.node_network.vantage.tcp:
            if connection.host in addresses and connection.port in ports:
                self._connections[connection.host].append(connection)
        # A firewall's reject rule also causes ECONNREFUSED, but for all addresses alike.
        self._is_refusal_specific = any(
            all(connection.state != REFUSED for connection in connections) for connections in self._connections.values()
        )

    def get_use(self, address: str) -> AddressUse:
        answers = self._neighbours[address]
        use = AddressUse(macs=[mac for _, neighbour in answers for mac in neighbour.macs])
        use.evidence += [f"{mac} answers {'ARP' if get_address_family(address) == 4 else 'NDP'}" for mac in use.macs]
        use.evidence += [
            f"it is configured on {host.name}" for host in self._site.evidence.values() if host.has_address(address)
        ]
        if not use.evidence:
            use.evidence = [f"it answers a ping from {name}" for name in self._ping_sources[address]]
        if answers:
            use.source = answers[0][0].name
            if all(neighbour.is_uncertain for _, neighbour in answers):
                use.inconclusive_finding = make_privilege_skip(answers[0][0], "Sending ARP or NDP requests")
            return use
        if not _is_on_link(self._site, address):
            use.evidence = use.evidence or self._list_tcp_evidence(address) or self._list_dns_evidence(address)
        errors = filter(None, (make_probe_error_finding(self._causes, host, "neighbours") for host in self._vantages))
        summary = "No vantage is on that link to send ARP or NDP, and a host with the address may ignore ping and TCP."
        use.inconclusive_finding = next(errors, make_skip_finding(address, summary, ADD_VANTAGE))
        return use

    def _list_tcp_evidence(self, address: str) -> list[str]:
        connections = self._connections.get(address, [])
        if accepted_ports := [connection.port for connection in connections if connection.accepted]:
            return [f"it accepts connections on TCP port {format_list(accepted_ports)}"]
        refused_ports = [connection.port for connection in connections if connection.state == REFUSED]
        if refused_ports and self._is_refusal_specific:
            return [f"it refuses connections on TCP port {format_list(refused_ports)}"]
        return []

    def _list_dns_evidence(self, address: str) -> list[str]:
        site = self._site
        names = [
            name
            for view in site.dns.node_views
            for name in site.dns.get_ptr_names(view, address)
            if address in view.get_addresses(name, [get_address_family(address)])
            and not self._is_cluster_name(name, address)
        ]
        return [f"{name} has matching forward and PTR records for it" for name in remove_duplicates(names)]

    def _is_cluster_name(self, name: str, address: str) -> bool:
        site = self._site
        if node := site.node_network.node_addresses.get(address):
            return site.dns.is_name_of(node, name)
        samples = [cluster_name.samples[0] for cluster_name in site.dns.names]
        record_type = RECORD_TYPES[get_address_family(address)]
        is_alias = any(
            name in view.get_answer(sample, record_type).cnames for view in site.dns.node_views for sample in samples
        )
        # An IPAM often reserves a VIP under a name such as CLUSTER-api.
        return is_alias or is_in_domain(name, site.plan.domain) or site.plan.name in name.partition(".")[0].split("-")
