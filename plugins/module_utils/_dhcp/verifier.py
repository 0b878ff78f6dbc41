"""Compares a DHCP server's offers before and after a reload."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from .._addresses import get_address_family, is_in_network, is_in_range
from .._editing.verifier import ReloadVerifier
from .._models.dhcp import DhcpServer, DhcpSettings, Offer, Reservation
from .._parsing.source import SourceLocation, SourceMessage
from .._system.daemon import DaemonInstance
from .._system.network import list_local_addresses, read_neighbour_table
from .desired import ExpectedOffer
from .offers import DhcpClient, probe_offers

# For reading the configuration from which a verifier is created.
READ_TIMEOUT_SECONDS = 10
_OFFER_TIMEOUT_SECONDS = 1
# Each probe is a broadcast on the production network, so their number is limited.
_MAX_RESERVED_PROBES = 250
_MAX_UNRESERVED_PROBES = 20
# dhcpd may offer the remaining time of an active lease, which decreases every second.
_LEASE_TOLERANCE_SECONDS = 60


def get_transmitted_settings(settings: DhcpSettings) -> dict[str, Any]:
    """Return the fields of `settings` that a client receives."""
    return {name: value for name, value in vars(settings).items() if name not in ("locations", "uncertainties")}


def format_reservation(host: Reservation) -> str:
    return host.name or next(iter([*host.macs, *host.addresses]), "")


class DhcpVerifier(ReloadVerifier):
    """Compares only the offers for reserved MACs, because a dynamic offer may differ, and it blocks an address."""

    # Whether MACs without a reservation may be probed, to detect a reservation that was removed from the files.
    may_probe_unreserved_macs = True

    def __init__(
        self,
        instance: DaemonInstance,
        servers: list[DhcpServer],
        expected_offers: list[ExpectedOffer],
        edited_identifiers: set[str],
    ) -> None:
        """`servers` model the files before the edit. `edited_identifiers` are the repair's MACs and addresses."""
        self.instance = instance
        self.servers = servers
        # IPv6 is not verified, because the server may identify a client by a DUID that cannot be predicted.
        self.expected_offers = [
            offer
            for offer in expected_offers
            if get_address_family(offer.address) == 4 and (self.may_probe_unreserved_macs or not offer.is_released)
        ]
        self.edited_identifiers = edited_identifiers
        hosts = [host for server in servers if server.family == 4 for host in server.all_reservations]
        other_hosts = [
            host for host in hosts if host.macs and host.addresses and not host.matches_any(edited_identifiers)
        ]
        sampling_step = len(other_hosts) // _MAX_RESERVED_PROBES + 1
        self.other_reservations = {host.macs[0]: host for host in other_hosts[::sampling_step]}

    def _probe_offers(self, addresses_by_mac: dict[str, str]) -> dict[str, Offer]:
        """Return this host's offer for each MAC. The addresses in `addresses_by_mac` select the interfaces."""
        if not addresses_by_mac:
            return {}
        server_addresses = {local.address for local in list_local_addresses()}
        clients = [DhcpClient(mac, 4, address) for mac, address in addresses_by_mac.items()]
        probes = probe_offers(clients, _OFFER_TIMEOUT_SECONDS, waits_for_all_servers=False, servers=server_addresses)
        return {probe.client.mac: offer for probe in probes for offer in probe.offers if offer.address}

    @cached_property
    def baseline_offers(self) -> dict[str, Offer]:
        return self._probe_offers({mac: host.addresses[0] for mac, host in self.other_reservations.items()})

    def find_pending_config_changes(self) -> Iterator[SourceMessage]:
        changed_paths = self.instance.list_files_changed_since_start()
        if not changed_paths:
            changed_paths = [path for server in self.servers for path in server.daemon.changed_since_start]
        if not changed_paths:
            return
        reserved_macs = [mac for server in self.servers for host in server.all_reservations for mac in host.macs]
        if self.may_probe_unreserved_macs:
            yield from self._find_removed_reservations(set(reserved_macs), SourceLocation(changed_paths[0]))
        is_uncertain = any(server.uncertainties for server in self.servers)
        for mac, offer in self.baseline_offers.items():
            host = self.other_reservations[mac]
            if not is_uncertain and not host.uncertainty and reserved_macs.count(mac) <= 1:
                yield from self._compare_with_reservation(offer, host)

    def _compare_with_reservation(self, offer: Offer, host: Reservation) -> Iterator[SourceMessage]:
        comparisons = [([offer.address], host.addresses)]
        for name in ("routers", "resolvers"):
            if name not in host.settings.uncertainties:
                comparisons.append((getattr(offer.settings, name), getattr(host.settings, name)))
        for offered, configured in comparisons:
            if configured and set(offered).isdisjoint(configured):
                yield SourceMessage(
                    host.location,
                    f"the settings for {format_reservation(host)} were edited, but {self.instance.name} still offers "
                    f"{', '.join(offered) or 'none'}; restart it first, or revert that edit",
                )

    def _find_removed_reservations(self, reserved_macs: set[str], location: SourceLocation) -> Iterator[SourceMessage]:
        """Yield the reservations that are served but not in the files. Only MACs in the ARP table can be checked."""
        leased_macs = {lease.mac for server in self.servers for lease in server.leases or []}
        known_macs = reserved_macs | leased_macs | self.edited_identifiers
        neighbours = {
            mac: address
            for address, (_, mac) in read_neighbour_table().items()
            if mac and mac not in known_macs and get_address_family(address) == 4
        }
        sample = dict(list(neighbours.items())[:_MAX_UNRESERVED_PROBES])
        for mac, offer in self._probe_offers(sample).items():
            is_reserved = offer.address == neighbours[mac] and not self._is_dynamic(offer.address)
            if is_reserved and offer.address not in self.edited_identifiers:
                yield SourceMessage(
                    location,
                    f"{self.instance.name} still reserves {offer.address} for {mac}, but its files no longer do; "
                    "restart it first, or revert that edit",
                )

    def capture_baseline(self) -> None:
        _ = self.baseline_offers

    def _is_dynamic(self, address: str) -> bool:
        ranges = [dhcp_range for server in self.servers for subnet in server.subnets for dhcp_range in subnet.ranges]
        return any(is_in_range(address, dhcp_range.first, dhcp_range.last) for dhcp_range in ranges)

    def find_unmet_expectations(self) -> Iterator[str]:
        if not self.expected_offers:
            return
        offers = self._probe_offers({expected.mac: expected.address for expected in self.expected_offers})
        # This host gets no offer for a network that is served through a relay, so require one only on these networks.
        answered_networks = {offer.network for offer in (*offers.values(), *self.baseline_offers.values())}
        for expected in self.expected_offers:
            offer = offers.get(expected.mac)
            setting = expected.setting
            if expected.is_released:
                if offer and offer.address == expected.address and not self._is_dynamic(expected.address):
                    yield f"{expected.mac} is still offered {expected.address}"
            elif offer is None:
                if any(network and is_in_network(expected.address, network) for network in answered_networks):
                    yield f"{expected.mac} gets no DHCPOFFER"
            elif offer.address != expected.address:
                yield f"{expected.mac} is offered {offer.address}, not {expected.address}"
            elif setting and not setting.is_satisfied_by(offer.settings):
                yield f"{expected.mac} is offered {setting.name} {getattr(offer.settings, setting.name)}"

    def find_regressions(self) -> Iterator[str]:
        old_offers = {
            mac: offer
            for mac, offer in self.baseline_offers.items()
            if offer.address in self.other_reservations[mac].addresses
        }
        new_offers = self._probe_offers({mac: offer.address for mac, offer in old_offers.items()})
        for mac, old_offer in old_offers.items():
            label = format_reservation(self.other_reservations[mac])
            if mac not in new_offers:
                yield f"{label} was offered {old_offer.address}, and now gets no DHCPOFFER"
                continue
            old_values = _get_offered_values(old_offer)
            new_values = _get_offered_values(new_offers[mac])
            if abs((old_values["lease_seconds"] or 0) - (new_values["lease_seconds"] or 0)) < _LEASE_TOLERANCE_SECONDS:
                del old_values["lease_seconds"]
            for name, old_value in old_values.items():
                if new_values[name] != old_value:
                    yield f"{label} was offered {name} {old_value}, and is offered {new_values[name]}"


def _get_offered_values(offer: Offer) -> dict[str, Any]:
    return {"address": offer.address, **get_transmitted_settings(offer.settings)}
