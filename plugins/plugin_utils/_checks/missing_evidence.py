"""Finds observations that a selected check requires and that are missing from the evidence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ...module_utils._addresses import format_endpoint, remove_duplicates
from ...module_utils._dhcp.offers import DhcpClient
from ...module_utils._observer import HOST_RESOLVERS
from ...module_utils._probes.catalogue import PROBES
from ...module_utils._system.daemon import DaemonStatus
from ...module_utils._system.tcp import TcpTarget
from .._evidence import openstack, vsphere
from .._evidence.model import FROM_FILES, HostEvidence
from .._evidence.queries import DnsQuery, ReadQuery, ZoneQuery
from .._plan.model import CONTROLLER, FILES
from .._site.rehearsal import FAILOVER, HAIRPIN, PATHS, SIMULATE_NODES
from .._site.site import Site
from .areas import get_area
from .catalogue import CHECKS
from .check import ObservationContext, Requirement
from .finding import format_list
from .requirements import require_dhcp_offers, require_missing_zones

_PROBE_NAMES = {probe.question_type: probe.name for probe in PROBES.values()}
_RUN_AGAIN = "Run again without preflight_evidence."


class MissingEvidence:
    def __init__(self, site: Site) -> None:
        self._site = site
        plan = site.plan
        self._check_ids = [check_id for check_id in plan.checks if get_area(check_id).applies(plan)]
        self._options = {
            requirement
            for check_id in self._check_ids
            for requirement in CHECKS[check_id].requirements
            if isinstance(requirement, str)
        }
        self._context = ObservationContext(site, False, self._options)
        self._answered = {name: _index_answers(host) for name, host in site.evidence.items()}
        self._expansions: dict[Requirement, tuple[list[Requirement], list[str]]] = {}

    def describe(self, check_ids: Iterable[str]) -> list[str]:
        """Return one message for each host and kind of observation that is missing for `check_ids`."""
        if not self._site.plan.has_site_checks:
            return []
        requirements = remove_duplicates(
            requirement
            for check_id in check_ids
            if check_id in self._check_ids
            for requirement in CHECKS[check_id].requirements
        )
        # The answers to require_missing_zones only select a repair, and cannot reveal a fault.
        visited = {*requirements, require_missing_zones}
        messages = []
        for requirement in requirements:  # The loop appends the dependencies of each requirement.
            if requirement not in self._expansions:
                self._expansions[requirement] = self._expand(requirement)
            dependencies, requirement_messages = self._expansions[requirement]
            requirements += [dependency for dependency in dependencies if dependency not in visited]
            visited.update(dependencies)
            messages += requirement_messages
        return remove_duplicates(messages)

    def _expand(self, requirement: Requirement) -> tuple[list[Requirement], list[str]]:
        """Return the dependencies of `requirement`, and the messages for its own unanswered queries."""
        if isinstance(requirement, str):
            return [], [] if self._site.plan.offline else list(self._describe_option(requirement))
        dependencies: list[Requirement] = []
        messages = []
        unanswered: dict[str, list[str]] = {}
        for entry in requirement(self._context):
            if not isinstance(entry, tuple):
                dependencies.append(entry)
                continue
            host_name, query = entry
            if self._site.plan.offline and host_name != FILES:
                if not isinstance(query, DnsQuery) or query.resolver != FROM_FILES:
                    continue
                host_name = CONTROLLER
            host = self._site.evidence[host_name]
            if host.failure:
                messages.append(f"{host_name} could not be reached. Restore the connection, and run again.")
            elif isinstance(query, (ReadQuery, ZoneQuery)):
                messages += self._describe_missing_read(host, query)
            elif host_name != FILES and (label := self._label_unanswered(host, query)):
                unanswered.setdefault(host_name, []).append(label)
        for host_name, labels in unanswered.items():
            messages.append(f"The evidence of {host_name} lacks {format_list(labels)}. {_RUN_AGAIN}")
        if requirement is require_dhcp_offers:
            messages += _describe_missing_offers(self._site)
        return remove_duplicates(dependencies), remove_duplicates(messages)

    def _label_unanswered(self, host: HostEvidence, query: object) -> str:
        """Return a label for `query`, or "" if `host` has an answer to it. A timeout counts as an answer."""
        answered = self._answered[host.name]
        if isinstance(query, DnsQuery):
            resolvers = host.resolver_config.nameservers if query.resolver == HOST_RESOLVERS else [query.resolver]
            if resolvers and all(DnsQuery(resolver, query.question) in answered for resolver in resolvers):
                return ""
            return f"the DNS answer for {query.question.name}"
        if repr(query) in answered:
            return ""
        if isinstance(query, TcpTarget):
            return f"the TCP connection to {format_endpoint(query.host, query.port)}"
        if isinstance(query, DhcpClient):
            return f"the DHCP probe for {query.mac}"
        return f"an answer of the probe '{_PROBE_NAMES[type(query)]}'"

    def _describe_missing_read(self, host: HostEvidence, query: ReadQuery | ZoneQuery) -> Iterator[str]:
        site = self._site
        if isinstance(query, ZoneQuery):
            yield from _describe_daemons(host, [server.daemon for server in host.dns_servers], "dns_servers")
            for hosted in site.zones.servers:
                if hosted.host is host and (zone := hosted.find_zone(query.name)) and zone.denied:
                    yield f"Reading the zone files on {host.name} needs root. Run with --become."
        elif query is ReadQuery.DHCP_SERVERS:
            if site.dhcp.applies:
                yield from _describe_daemons(host, [server.daemon for server in host.dhcp_servers], "dhcp_servers")
        elif query is ReadQuery.BALANCER:
            if site.lb.applies:
                yield from _describe_daemons(host, [host.balancer.daemon] if host.balancer else [], "load_balancers")
        elif host.name != FILES:
            observations: dict[ReadQuery, Any] = {
                ReadQuery.ADDRESSES: host.addresses and host.clock_offset_range,
                ReadQuery.FIREWALL: host.firewall,
                ReadQuery.ENVIRONMENT: host.environment,
            }
            if not observations[query]:
                yield f"The evidence of {host.name} lacks its {query.name.lower()}. {_RUN_AGAIN}"

    def _describe_option(self, option: str) -> Iterator[str]:
        site = self._site
        if option in (SIMULATE_NODES, PATHS, FAILOVER, HAIRPIN):
            if site.rehearsal.build_script(self._options) and not site.rehearsal.result:
                yield f"The evidence lacks the rehearsal. {_RUN_AGAIN}"
        elif option in (openstack.KEYSTONE, *openstack.PARTS):
            yield from _describe_cloud_part(site, option)
        elif option in (vsphere.INVENTORY, vsphere.PRIVILEGES, vsphere.TAGS, vsphere.MACHINES):
            yield from _describe_vcenter_part(site, option)


def _index_answers(host: HostEvidence) -> set[object]:
    """Return the queries that `host` has answers to. All but DNS queries are unhashable, so their repr is used."""
    questions = [
        *(TcpTarget(connection.host, connection.port) for connection in host.tcp),
        *(probe.client for probe in host.dhcp),
        *(answer.question for answers in vars(host.answers).values() for answer in answers),
    ]
    return {*map(repr, questions), *(DnsQuery(answer.resolver, answer.question) for answer in host.dns)}


def _describe_missing_offers(site: Site) -> Iterator[str]:
    """Report IPv4 clients that a known DHCP server did not answer. With SLAAC, no DHCPv6 reply is normal."""
    node_states = [node_state for node_state in site.dhcp.node_states if node_state.family == 4]
    if "dhcp.offer" not in site.plan.checks or not any(node_state.lease_options for node_state in node_states):
        return
    unanswered_clients = []
    for node_state in node_states:
        was_sent = any(not probe.not_sent for probe in node_state.probes)
        # A server without a dynamic range ignores the synthetic probe MAC.
        may_be_ignored = node_state.uses_probe_mac and not any(
            client_config.ranges for client_config in node_state.client_configs
        )
        if was_sent and not node_state.offers and not may_be_ignored:
            unanswered_clients.append(node_state.label)
    if unanswered_clients:
        yield (
            f"No DHCP offer arrived for {format_list(unanswered_clients)}. Check the VLAN and the DHCP relay. "
            "If the switch drops requests with another host's MAC, add dhcp.offer to preflight_skip."
        )


def _describe_daemons(host: HostEvidence, daemons: list[DaemonStatus], group: str) -> Iterator[str]:
    if host.name == FILES:
        return
    if not daemons:
        yield (
            f"No supported daemon was found on {host.name}. Set the path of its configuration file, or remove "
            f"{host.name} from the inventory group {group}."
        )
    # An installed but stopped daemon matters only if there is no other daemon.
    active_daemons = [daemon for daemon in daemons if daemon.running is not False]
    for daemon in active_daemons or daemons:
        if daemon.denied:
            yield f"Reading the files of {daemon.name} on {host.name} needs root. Run with --become."


def _describe_cloud_part(site: Site, part: str) -> Iterator[str]:
    cloud = site.openstack.cloud
    if not cloud:
        if site.plan.cloud_credentials_info and site.plan.cloud_credentials_info.source:
            yield f"The evidence lacks the OpenStack API results. {_RUN_AGAIN}"
    elif part != openstack.KEYSTONE and part not in cloud.question.parts:
        yield f"The OpenStack API results lack {part}. {_RUN_AGAIN}"
    elif part == openstack.VOLUME_QUOTA:
        return  # openstack.quota reports its own error if the nodes need volumes.
    elif part in cloud.part_failures and cloud.part_failures[part].state != openstack.ABSENT:
        state = cloud.part_failures[part].state
        yield f"OpenStack did not return {part} ({state}). Give the account read access to it, and run again."


def _describe_vcenter_part(site: Site, part: str) -> Iterator[str]:
    for server in site.vsphere.servers:
        vcenter = site.vsphere.get_vcenter(server)
        if not vcenter:
            if site.vsphere.get_verified_endpoint(server) and server.label in site.plan.vsphere_accounts:
                yield f"The evidence lacks the API results of {server.label}. {_RUN_AGAIN}"
        elif vcenter.state == vsphere.READ and not _has_vcenter_part(site, vcenter, part):
            yield (
                f"The API results of {server.label} lack {part}. "
                "Give the account the Read-only role on the root object, and run again."
            )


def _has_vcenter_part(site: Site, vcenter: vsphere.Vcenter, part: str) -> bool:
    if part == vsphere.PRIVILEGES:
        return any(entity.privileges is not None for entity in vcenter.entities)
    if part == vsphere.TAGS and len(site.vsphere.domains) > 1:
        return vcenter.question.tags and not vcenter.tag_error
    if part == vsphere.MACHINES and site.plan.method != "ipi":
        return bool(vcenter.question.machine_prefix)
    return bool(vcenter.entities)
