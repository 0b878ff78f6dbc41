"""Compares dnsmasq's DNS answers and DHCP offers before and after a reload."""

from __future__ import annotations

from collections.abc import Sequence

from ..._addresses import is_in_network
from ..._dhcp.verifier import DhcpVerifier
from ..._dns import served
from ..._dns.desired import DesiredForwarder
from ..._dns.verifier import DesiredDnsEntry, DnsBaseline, DnsVerifier
from ..._dns.wire import Records
from ..._parsing.source import SourceLocation
from ..._system.daemon import DaemonInstance
from . import dns_config, syntax


class DnsmasqDhcpVerifier(DhcpVerifier):
    # After a DHCPDISCOVER from an unreserved MAC, dnsmasq answers no client for 3 s.
    may_probe_unreserved_macs = False

    def is_serving_reservations(self) -> bool:
        """Return whether the offers match the files, also for leased MACs that have no reservation in the files."""
        if any(self.find_pending_config_changes()):
            return False
        # A network that is served through a relay gives this host no offer at all.
        networks = {offer.network for offer in self.baseline_offers.values() if offer.network}
        unanswered = [host for mac, host in self.other_reservations.items() if mac not in self.baseline_offers]
        for host in unanswered:
            if not host.ignored and not host.uncertainty and is_in_network(host.addresses[0], *networks):
                return False
        reserved = {address for server in self.servers for host in server.reservations for address in host.addresses}
        leases = [lease for server in self.servers if server.family == 4 for lease in server.leases or []]
        static_leases = {
            lease.mac: lease.address
            for lease in leases
            if lease.mac and lease.address not in reserved and not self._is_dynamic(lease.address)
        }
        return all(offer.address != static_leases[mac] for mac, offer in self._probe_offers(static_leases).items())


class DnsmasqDnsVerifier(DnsVerifier):
    daemon = "dnsmasq"

    def get_source_names(self, name: str) -> set[str]:
        return {name, f"*.{name}"}

    def matches_file_values(self, file_values: set[str], served_values: set[str]) -> bool:
        # Of several sources for a name, only one is served.
        return bool(file_values & served_values)


def create_dns_verifier(instance: DaemonInstance, items: Sequence[DesiredDnsEntry]) -> DnsVerifier:
    instance = instance.copy_without_edits()
    options = syntax.load_options(instance.files, instance.arguments)
    if not syntax.is_dns_enabled(options):
        return DnsmasqDnsVerifier([], items, items)
    file_records = Records()
    for record in dns_config.iter_records(options, instance.files):
        file_records.setdefault((record.name, record.type), set()).add(record.value)
    addresses = served.list_local_view_addresses([], "")
    # Hosts files are read again without a restart; pending.py covers them.
    config_paths = {option.location.file for option in options if not option.is_bare_value}
    changed_paths = [path for path in instance.list_files_changed_since_start() if path in config_paths]
    baseline = DnsBaseline(
        addresses,
        list(file_records),
        file_records=file_records if changed_paths else None,
        location=SourceLocation(changed_paths[0] if changed_paths else ""),
    )
    zones = [item.zone for item in items if isinstance(item, DesiredForwarder)]
    zone_baselines = [DnsBaseline(addresses, served.make_sample_questions(zone), recurse=True) for zone in zones]
    return DnsmasqDnsVerifier([baseline, *zone_baselines], items, items)
