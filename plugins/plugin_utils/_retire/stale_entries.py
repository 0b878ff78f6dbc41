"""Finds the entries of retired nodes on the servers. Only an entry that is verified to be theirs gets a fix."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...module_utils._addresses import get_reverse_name, is_in_domain, remove_duplicates
from ...module_utils._models.balancer import BackendServer
from ...module_utils._models.dhcp import Reservation
from ...module_utils._system.daemon import DaemonStatus
from .._checks.finding import ERROR, FAIL, WARN, Finding, format_list, make_pass_finding, make_skip_finding
from .._checks.lb.common import build_member, build_service_fix
from .._desired.dhcp import RemoveReservation
from .._desired.dns import RemoveRecordValue
from .._desired.fix import Fix
from .._ownership.usage import UsageLookup
from .._plan.model import Node
from .._site.lb import BackendPool
from .._site.zones import HostedDnsServer
from . import boot_files
from .targets import RetirementTargets, is_released

BALANCER = "retire.balancer"
BOOT = "retire.boot"
DHCP = "retire.dhcp"
DNS = "retire.dns"
# A balancer needs the DNS names of its members, and a boot menu is found through DHCP.
REMOVAL_ORDER = (BALANCER, BOOT, DHCP, DNS)
# Only for these does a file that is newer than the process show that it was not loaded.
_DAEMONS_LOADING_AT_START = ("haproxy", "nginx", "dhcpd")
_MANUAL_REMEDY = "If it is no longer needed, remove it by hand."


class StaleEntryFinder:
    def __init__(
        self, lookup: UsageLookup, retired: RetirementTargets, can_update: bool, boot_findings: list[Finding]
    ) -> None:
        """`boot_findings` are the first round's findings about files on boot servers outside the inventory."""
        self.retired = retired
        self.boot_findings = boot_findings
        self.usage_lookup = lookup
        self.site = lookup.site
        self.plan = lookup.plan
        self.can_update = can_update
        self.nodes = retired.nodes
        self.is_entire_cluster = retired.is_entire_cluster
        self.label = self.plan.domain if self.is_entire_cluster else format_list(node.short_name for node in self.nodes)

    def find_entries(self) -> Iterator[Finding]:
        hosts = self.plan.hosts
        has_balancer = not self.plan.managed_vips and self.site.lb.should_probe
        services = (
            (BALANCER, hosts.load_balancers, has_balancer, self._check_balancers),
            (BOOT, hosts.boot_servers if self.plan.boot_probes_allowed else [], False, self._check_boot_servers),
            (DHCP, hosts.dhcp_servers, self.site.dhcp.applies, self._check_dhcp_servers),
            (DNS, hosts.dns_servers or ["DNS"], True, self._check_dns),
        )
        for finding_id, host_names, is_used, check_service in services:
            findings = list(check_service()) if host_names else []
            if finding_id == BOOT and not any(finding.status == FAIL for finding in findings):
                findings += self.boot_findings or boot_files.find_published_ignition(
                    self.usage_lookup, self.retired, self.label
                )
            if host_names and not findings:
                findings = [make_pass_finding(format_list(host_names), f"No entry of {self.label} is left.")]
            elif is_used and not host_names:
                summary = f"No {'DHCP server' if finding_id == DHCP else 'balancer'} was read."
                findings = [make_skip_finding(self.label, summary, f"Have its owner remove {self.label}.")]
            yield from (replace(finding, id=finding_id) for finding in findings)

    def _check_daemons(self, name: str, error_key: str, daemons: list[DaemonStatus]) -> Iterator[Finding]:
        """Yield a finding if the host `name` was not read, or one of its `daemons` has not loaded its files."""
        read_errors = (str(daemon.read_error) for daemon in daemons if daemon.read_error)
        cause = self.site.evidence[name].get_error(error_key) or next(read_errors, "")
        if cause or not daemons:
            remedy = "Nothing is removed until each server is read. Use --become, or correct the inventory."
            yield Finding(ERROR, name, f"{name} could not be read.", "", cause or "no daemon was found", remedy)
        for daemon in daemons:
            if daemon.changed_since_start and daemon.name in _DAEMONS_LOADING_AT_START:
                summary = f"{daemon.name} on {name} may still serve {self.label}: it has not loaded its changed files."
                paths = format_list(daemon.changed_since_start)
                yield Finding(WARN, name, summary, "", paths, "Reload it, and run again.")

    def _make_removal_finding(self, host: str, entries: list[str], fix: Fix | None) -> Finding:
        summary = f"{host} still has entries for {self.label}."
        return Finding(FAIL, host, summary, "no entry", format_list(entries), "Remove them.", fix)

    def _find_retired_node(self, server: BackendServer) -> Node | None:
        identifiers = {server.host, *server.addresses}
        return next((node for node in self.nodes if identifiers.intersection([node.fqdn, *node.addresses])), None)

    def _is_cluster_pool(self, pool: BackendPool) -> bool:
        """Return whether at least half of the members of `pool` are planned or retired nodes."""
        servers = pool.backend.servers
        node_count = sum(bool(self.site.lb.find_node(server) or self._find_retired_node(server)) for server in servers)
        return 2 * node_count >= len(servers)

    def _check_balancers(self) -> Iterator[Finding]:
        for host in self.site.lb.hosts:
            yield from self._check_daemons(host.name, "haproxy", [host.balancer.daemon] if host.balancer else [])
            pools = [pool for pool in self.site.lb.pools if pool.listener.host is host and self._is_cluster_pool(pool)]
            yield from filter(None, map(self._check_pool, pools))
            if not host.balancer:
                continue
            for proxy in host.balancer.proxies:
                servers = [server for server in proxy.servers if self._find_retired_node(server)]
                if servers and all(pool.backend is not proxy for pool in pools):
                    # FAIL keeps the DNS records, without which a balancer with named members would not start again.
                    status = FAIL if any(server.addresses != [server.host] for server in servers) else WARN
                    members = format_list(server.host for server in servers)
                    summary = f"{proxy.name} has {members}, but may not belong to this cluster."
                    locations = format_list(server.location for server in servers)
                    yield Finding(status, host.name, summary, "", locations, _MANUAL_REMEDY)

    def _check_pool(self, pool: BackendPool) -> Finding | None:
        servers = [server for server in pool.backend.servers if self._find_retired_node(server)]
        if not servers:
            return None
        nodes = remove_duplicates(filter(None, map(self._find_retired_node, servers)))
        members = [build_member(self.site, node) for node in nodes]
        unplanned = [server for server in pool.backend.servers if server not in servers]
        if self.is_entire_cluster and unplanned:
            names = format_list(server.name for server in unplanned)
            summary = f"{pool.backend.name} also has members that are not in the plan: {names}."
            locations = format_list(server.location for server in unplanned)
            remedy = "Add them to preflight_nodes, or remove those lines."
            return Finding(FAIL, pool.listener.subject, summary, "", locations, remedy)
        fix = build_service_fix(
            self.site, pool.listener, {"absent": True} if self.is_entire_cluster else {"absent_members": members}
        )
        entries = [f"{pool.backend.name}/{server.name} ({server.location})" for server in servers]
        return self._make_removal_finding(pool.listener.host.name, entries, fix)

    def _check_boot_servers(self) -> Iterator[Finding]:
        for host in self.site.get_hosts(self.plan.hosts.boot_servers):
            yield from self._check_daemons(host.name, "served_files", [DaemonStatus("boot")])
        yield from boot_files.find_removable_files(self.usage_lookup, self.retired, self.label)

    def _is_node_reservation(self, node: Node, reservation: Reservation) -> bool:
        """Return whether `reservation`, which has an address of `node`, also matches it by MAC, name or DNS."""
        if node.mac in reservation.macs or (is_released(self.usage_lookup, node) and reservation.macs):
            return True
        has_node_name = {reservation.name.lower(), reservation.settings.hostname} & {node.short_name, node.fqdn}
        matches_by_dns = not reservation.name and set(reservation.addresses) <= set(
            self.usage_lookup.resolve_addresses(node.fqdn)
        )
        return bool(reservation.macs and not node.mac and (has_node_name or matches_by_dns))

    def _check_dhcp_servers(self) -> Iterator[Finding]:
        for host in self.site.get_hosts(self.plan.hosts.dhcp_servers):
            running = [server for server in host.dhcp_servers if server.daemon.running is not False]
            servers = running or host.dhcp_servers
            yield from self._check_daemons(host.name, "dhcp_servers", [server.daemon for server in servers])
            reservations = [reservation for server in servers for reservation in server.all_reservations]
            yield from self._check_reservations(host.name, reservations)

    def _check_reservations(self, host: str, reservations: list[Reservation]) -> Iterator[Finding]:
        removals = []
        entries = []
        for reservation in reservations:
            for node in self.nodes:
                if not reservation.matches_any({node.mac, *node.addresses}):
                    continue
                addresses = [address for address in reservation.addresses if address in node.addresses]
                if addresses and self._is_node_reservation(node, reservation):
                    removals += [RemoveReservation(node.fqdn, reservation.macs[0], address) for address in addresses]
                    entries.append(f"{node.short_name} ({reservation.location})")
                else:
                    summary = f"A reservation has only the {'address' if addresses else 'MAC'} of {node.name}."
                    yield Finding(WARN, host, summary, "", str(reservation.location), _MANUAL_REMEDY)
        if removals:
            yield self._make_removal_finding(host, entries, Fix([host], removals))

    def _get_addresses_by_name(self) -> dict[str, list[str]]:
        """Return the DNS names to remove, each with its planned addresses."""
        addresses_by_name = {node.fqdn: node.addresses for node in self.nodes}
        if self.is_entire_cluster:
            for name in self.site.dns.names:
                addresses_by_name[name.record] = self.site.work_order.get_addresses(name.key)
        return addresses_by_name

    def _make_record_removal(self, name: str, record_type: str, value: str) -> RemoveRecordValue:
        is_cluster_zone = self.is_entire_cluster and is_in_domain(name, self.plan.domain)
        zone = self.plan.domain if is_cluster_zone else name.removeprefix("*.")
        client = self.site.get_client_address(self.plan.families[0])
        return RemoveRecordValue(name, record_type, value, zone, [client] if client else [])

    def _check_dns(self) -> Iterator[Finding]:
        addresses_by_name = self._get_addresses_by_name()
        file_findings: list[Finding] = []
        for host in self.site.get_hosts(self.plan.hosts.dns_servers):
            servers = [hosted for hosted in self.site.zones.servers if hosted.host is host]
            yield from self._check_daemons(host.name, "dns_servers", [hosted.server.daemon for hosted in servers])
            for hosted in servers:
                file_findings += self._check_zones(hosted, addresses_by_name)
        yield from file_findings
        served_records = list(self._find_served_records(addresses_by_name))
        if served_records and all(finding.status == WARN for finding in file_findings):
            yield self._make_served_records_finding(served_records)
        elif not self.plan.hosts.dns_servers and not self.usage_lookup.has_resolver:
            summary = "No DNS server was read, and no resolver answers."
            yield make_skip_finding(self.label, summary, "Set preflight_resolvers.")

    def _find_served_records(self, addresses_by_name: dict[str, list[str]]) -> Iterator[RemoveRecordValue]:
        """Yield a removal for each planned A, AAAA or PTR record that still resolves."""
        for name, addresses in addresses_by_name.items():
            query_name = self.site.zones.expand_wildcard(name)
            for address in self.usage_lookup.resolve_without_wildcard(query_name, self.plan.base_domain):
                if address in addresses:
                    yield self._make_record_removal(name, "AAAA" if ":" in address else "A", address)
        for name, addresses in addresses_by_name.items():
            for address in addresses:
                if name in self.usage_lookup.resolve_ptr_names(address):
                    yield self._make_record_removal(get_reverse_name(address), "PTR", name)

    def _make_served_records_finding(self, records: list[RemoveRecordValue]) -> Finding:
        lines = [f"{record.name}. IN {record.type} {record.value}" for record in records]
        servers = self.site.zones.servers
        external_records = [
            record for record in records if not any(hosted.is_primary_for(record.name) for hosted in servers)
        ]
        if external_records and self.can_update:
            return self._make_removal_finding("DNS", lines, Fix([], external_records, by_update=True))
        remedy = "\n".join(["Wait for the resolvers' caches, or have the zones' owner remove the records.", *lines])
        source = self.site.node_network.vantage.name
        return Finding(WARN, self.label, "The retired names still resolve.", remedy=remedy, source=source)

    def _check_zones(self, hosted: HostedDnsServer, addresses_by_name: dict[str, list[str]]) -> Iterator[Finding]:
        host = hosted.host.name
        for zone in hosted.server.zones:
            if zone.read_error or zone.denied:
                cause = str(zone.read_error or "use --become")
                summary = f"The zone {zone.name} could not be read."
                yield Finding(ERROR, host, summary, "", cause, "Make the zone readable, and run again.")
        removals = []
        entries = []
        for name, addresses in addresses_by_name.items():
            for record in hosted.get_records(name, "A", "AAAA", "CNAME"):
                resolved = (
                    self.usage_lookup.resolve_addresses(record.value) if record.type == "CNAME" else [record.value]
                )
                if resolved and set(resolved) <= set(addresses):
                    removals.append(self._make_record_removal(name, record.type, record.value))
                    entries.append(f"{name} ({record.location})")
                else:
                    summary = f"{name} resolves to {record.value}, which is not its planned address."
                    yield Finding(WARN, host, summary, format_list(addresses), str(record.location), _MANUAL_REMEDY)
        for name, addresses in addresses_by_name.items():
            for address in addresses:
                reverse_name = get_reverse_name(address)
                # RFC 2317 delegates a reverse name by a CNAME record.
                owners = [reverse_name, *(alias.value for alias in hosted.get_records(reverse_name, "CNAME"))]
                ptr_records = [
                    record for owner in owners for record in hosted.get_records(owner, "PTR") if record.value == name
                ]
                removals += [self._make_record_removal(record.name, "PTR", name) for record in ptr_records]
                entries += [f"{record.name} ({record.location})" for record in ptr_records]
        aliases = [record for zone in hosted.server.zones for record in zone.records if record.type == "CNAME"]
        for alias in aliases:
            if alias.value in addresses_by_name and alias.name not in addresses_by_name:
                summary = f"{alias.name} is an alias of {alias.value}, and will no longer resolve."
                yield Finding(WARN, host, summary, "", str(alias.location), _MANUAL_REMEDY)
        if removals:
            yield self._make_removal_finding(host, entries, Fix([host], removals))
