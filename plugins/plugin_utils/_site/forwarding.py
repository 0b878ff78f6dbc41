"""Finds a forwarder for a name that one of the nodes' resolvers cannot resolve."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._addresses import (
    is_in_domain,
    normalize_address,
    normalize_host_name,
    parse_address,
    remove_duplicates,
    split_endpoint,
)
from ...module_utils._models.dns import FORWARDED_QUERY_TYPE
from .._evidence.model import DnsAnswer, DnsQuestion
from .dns import RECORD_TYPES, DnsView, ResolverView
from .node_network import NodeNetworkView
from .nodes import SiteNodes
from .zones import HostedDnsServer, ZoneView

_MAX_PEERS = 3


@dataclass
class ForwardingPlan:
    peers: list[str]
    # Each zone to forward, with a name to query for verification.
    zones: dict[str, str]


class ForwardingView:
    def __init__(self, site: SiteNodes, dns: DnsView, node_network: NodeNetworkView, zones: ZoneView) -> None:
        self.site = site
        self.plan = site.plan
        self.dns = dns
        self.node_network = node_network
        self.zones = zones

    def find_unresolving_views(self, name: str) -> list[ResolverView]:
        return [view for view in self.dns.node_views if not self.node_network.resolve_in_view(view, name)]

    def expand_search_names(self, name: str) -> list[str]:
        """Return the names that the installer host's resolver would try for `name`."""
        search = self.site.evidence[self.plan.hosts.installer].resolver_config.search if "." not in name else []
        return list(filter(normalize_host_name, [*(f"{name}.{domain}" for domain in search), name]))

    def choose_search_name(self, name: str) -> str:
        return next(filter(self.dns.get_installer_addresses, self.expand_search_names(name)), name)

    def list_candidate_peers(self, hosted: HostedDnsServer) -> list[str]:
        """Return the resolvers to which `hosted` could forward."""
        installer = self.site.evidence[self.plan.hosts.installer]
        peers = [*installer.resolver_config.nameservers, *installer.resolver_config.upstreams]
        # A resolver on the installer host's loopback may also listen on its other addresses.
        if any(map(_is_local, installer.resolver_config.nameservers)):
            peers += [local.address for local in installer.addresses[:2]]
        peers += [view.resolver for view in self.dns.node_views]
        peers += [server.address for server in self.zones.servers]
        return [
            peer
            for peer in remove_duplicates(peers)
            if not _is_local(peer) and not hosted.host.has_address(split_endpoint(peer, 53)[0])
        ]

    def _get_answer(self, hosted: HostedDnsServer, resolver: str, question: DnsQuestion) -> DnsAnswer:
        answers = (answer for answer in hosted.host.dns if (answer.resolver, answer.question) == (resolver, question))
        return next(answers, DnsAnswer(resolver, question, "not asked"))

    def get_peer_answers(self, hosted: HostedDnsServer, peer: str, name: str) -> list[DnsAnswer]:
        return [
            self._get_answer(hosted, peer, DnsQuestion(name, RECORD_TYPES[family])) for family in self.plan.families
        ]

    def plan_forwarding(self, hosted: HostedDnsServer, name: str) -> ForwardingPlan | None:
        """Return the forwarders and zones with which `hosted` could resolve `name`, or None if no peer resolves it."""
        expected_addresses = set(self.dns.get_installer_addresses(name))
        answers_by_peer = {
            peer: self.get_peer_answers(hosted, peer, name) for peer in self.list_candidate_peers(hosted)
        }
        peers = []
        for peer, answers in answers_by_peer.items():
            addresses = {value for answer in answers for value in answer.values}
            is_correct = addresses & expected_addresses if expected_addresses else addresses
            if is_correct and not self._may_cause_loop(hosted, peer, name):
                peers.append(peer)
        if not peers:
            return None
        peers = peers[:_MAX_PEERS]
        zone = name.partition(".")[2] if self._can_forward_parent(hosted, peers, name) else name
        test_name_by_zone = {zone: name}
        for answer in answers_by_peer[peers[0]]:
            for alias in answer.cnames:
                if not is_in_domain(alias, zone) and not hosted.is_primary_for(alias):
                    test_name_by_zone[alias] = alias
        return ForwardingPlan(peers, test_name_by_zone)

    def _can_forward_parent(self, hosted: HostedDnsServer, peers: list[str], name: str) -> bool:
        """Return whether forwarding the parent zone of `name` hides no local name and cannot cause a loop."""
        parent = name.partition(".")[2]
        if "." not in parent or is_in_domain(self.plan.domain, parent):
            return False
        soa_question = DnsQuestion(parent, "SOA")
        local_answer = self._get_answer(hosted, hosted.address, soa_question)
        is_unknown_locally = (
            local_answer.responded and local_answer.status != "NOERROR" and not local_answer.authoritative
        )
        if not is_unknown_locally or hosted.server.forwarders:
            return False
        zone_names = [zone.name for zone in hosted.server.zones if zone.name]
        if any(is_in_domain(name, zone_name) or is_in_domain(zone_name, parent) for zone_name in zone_names):
            return False
        peer_answers = [self._get_answer(hosted, peer, soa_question) for peer in peers]
        return all(answer.authoritative and answer.values for answer in peer_answers)

    def _may_cause_loop(self, hosted: HostedDnsServer, peer: str, name: str) -> bool:
        """Return whether `peer` may forward other query types for `name` back to `hosted`."""
        if not self._get_answer(hosted, peer, DnsQuestion(name, FORWARDED_QUERY_TYPE)).responded:
            return True  # A forwarding loop also appears as a timeout.
        for other in self.zones.servers:
            if not other.host.has_address(split_endpoint(peer, 53)[0]):
                continue
            zones = [
                zone
                for zone in other.server.zones
                if zone.name and zone.type != "hint" and is_in_domain(name, zone.name)
            ]
            if zones:
                targets = max(zones, key=lambda zone: len(zone.name)).forwarders
            elif other.server.uses_resolv_conf:
                targets = other.server.forwarders + other.host.resolver_config.nameservers
            else:
                targets = other.server.forwarders
            if any(hosted.host.has_address(normalize_address(target.partition("#")[0]) or "") for target in targets):
                return True
        return False


def _is_local(resolver: str) -> bool:
    address = parse_address(split_endpoint(resolver, 53)[0])
    return address.is_loopback or address.is_link_local
