"""The daemon-independent logic of a DHCP repair. Each subclass generates the splices in its daemon's syntax."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Callable

from .._addresses import get_address_family, is_in_network, is_in_range, remove_duplicates, split_range
from .._editing.editor import Editor
from .._editing.workspace import Splice, UnsafeEditError
from .._models.dhcp import DhcpLease, DhcpRange, DhcpServer, DhcpSubnet, Reservation
from .._system.daemon import DaemonInstance
from .._system.network import list_local_addresses
from . import other_servers
from .desired import (
    AbsentReservations,
    DesiredReservation,
    DesiredReservations,
    DesiredSetting,
    DesiredSubnet,
    DhcpItem,
    ExpectedOffer,
    SettingScope,
    find_setting_scope,
    find_subnet,
    get_item_network,
    is_set_at_run_time,
    match_reservation,
)
from .verifier import DhcpVerifier, format_reservation, get_transmitted_settings


class DhcpEditor(Editor):
    verifier_type = DhcpVerifier
    leases: list[DhcpLease] | None = None
    runtime_reservations: Sequence[Reservation] = ()
    # The MACs of the current item's reservations, which identify the cluster's existing entries.
    peer_macs: frozenset[str] = frozenset()

    def __init__(self, instance: DaemonInstance) -> None:
        super().__init__(instance)
        # If one process serves both address families, this is the family of the current item.
        self.family = instance.family or 4
        # The model before the first edit, keyed by address family.
        self._original_servers: dict[int, DhcpServer] = {}

    @abstractmethod
    def read_model(self) -> DhcpServer:
        """Return the model of the files, including the edits made so far."""

    def build_cached_model(self, populate: Callable[[DhcpServer], None]) -> DhcpServer:
        """Return a model that `populate` has filled in. It is cached until a file changes."""

        def build_model() -> DhcpServer:
            server = DhcpServer(self.instance.get_status(), self.family)
            populate(server)
            return server

        return self.files.parse_cached(self.family, build_model)

    @abstractmethod
    def serve_network(self, network: str, interfaces: list[str]) -> Iterable[Splice]:
        """Add a subnet without a range for `network` if there is none, and make the daemon listen on `interfaces`."""

    @abstractmethod
    def set_in_subnet(self, subnet: DhcpSubnet, setting: DesiredSetting) -> Iterable[Splice]:
        """Apply `setting` to `subnet` and its ranges. Return nothing if only narrower scopes have a wrong value."""

    @abstractmethod
    def set_in_host(self, host: Reservation, setting: DesiredSetting) -> Iterable[Splice]:
        """Apply `setting` to `host` only."""

    @abstractmethod
    def add_hosts(self, subnet: DhcpSubnet, reservations: list[DesiredReservation]) -> Iterable[Splice]:
        """Add `reservations` to `subnet`, formatted like the existing entries."""

    @abstractmethod
    def update_host(self, host: Reservation, desired: DesiredReservation) -> Iterable[Splice]:
        """Set the MAC and the address of `host` to those of `desired`."""

    @abstractmethod
    def remove_host(self, host: Reservation) -> Iterable[Splice]:
        """Remove `host`, and preserve the adjacent comments."""

    @abstractmethod
    def replace_range(self, dhcp_range: DhcpRange, spans: list[tuple[str, str]]) -> Iterable[Splice]:
        """Replace `dhcp_range` with one range for each of `spans`, all with the same settings."""

    def remove_host_address(self, host: Reservation, address: str) -> Iterable[Splice]:
        """Remove `address` from `host`. By default, this removes the entire entry."""
        if len(host.addresses) > 1 or len(host.macs) > 1:
            raise UnsafeEditError(host.location, "this entry also contains other MAC or IP addresses")
        return self.remove_host(host)

    def require_no_other_dhcp_server(self, items: Sequence[DhcpItem]) -> None:
        networks = [item.network for item in items if isinstance(item, DesiredSubnet)]
        if not self.instance.process:
            other_servers.require_startable(self.read_model(), networks)
        elif networks and self.files.list_changed_sources():
            other_servers.require_no_other_server(self.read_model(), networks)

    def apply_item(self, item: DhcpItem) -> None:
        self.family = self.instance.family or get_address_family(get_item_network(item))
        previous_server = self._read_model_with_state()
        self._original_servers.setdefault(self.family, previous_server)
        self.files.edit_until_stable(lambda: list(self._compute_splices(self._read_model_with_state(), item)))
        if not isinstance(item, DesiredSubnet):
            self._require_others_unchanged(previous_server, self._collect_identifiers([item]))

    def _read_model_with_state(self) -> DhcpServer:
        server = self.read_model()
        server.leases = self.leases
        server.runtime_reservations = list(self.runtime_reservations) if self.family == 4 else []
        return server

    def _collect_identifiers(self, items: Sequence[DhcpItem]) -> set[str]:
        """Return the MACs and addresses that `items` are intended to affect."""
        identifiers: set[str] = set()
        for item in items:
            for offer in self._list_expected_offers(item):
                identifiers.update([offer.mac, offer.address])
            if not isinstance(item, DesiredSetting):
                continue
            if item.nodes is not None:
                identifiers.update(item.nodes)
                continue
            for host in self.read_model().reservations:
                identifiers.update(address for address in host.addresses if is_in_network(address, item.network))
        return identifiers

    def _require_others_unchanged(self, previous_server: DhcpServer, edited_identifiers: set[str]) -> None:
        """Compare the other reservations in the files, which also covers those that this host cannot probe."""
        current_hosts = _index_reservations(self.read_model())
        for key, host in _index_reservations(previous_server).items():
            if not host.addresses or edited_identifiers.intersection(key):
                continue
            current = current_hosts.get(key)
            if not current or get_transmitted_settings(current.settings) != get_transmitted_settings(host.settings):
                message = f"the edit would also change the DHCP offer for {format_reservation(host)}"
                raise UnsafeEditError(host.location, message)

    def create_verifier(self, items: Sequence[DhcpItem]) -> DhcpVerifier:
        expected_offers = []
        for item in items:
            self.family = get_address_family(get_item_network(item))
            expected_offers += self._list_expected_offers(item)
        servers = list(self._original_servers.values())
        return self.verifier_type(self.instance, servers, expected_offers, self._collect_identifiers(items))

    def _list_expected_offers(self, item: DhcpItem) -> list[ExpectedOffer]:
        """Cover only reserved MACs, because a dynamic offer may legitimately differ, and it blocks an address."""
        if isinstance(item, (DesiredReservations, AbsentReservations)):
            is_released = isinstance(item, AbsentReservations)
            return [ExpectedOffer(entry.mac, entry.address, is_released=is_released) for entry in item.entries]
        if not isinstance(item, DesiredSetting):
            return []
        offers = []
        for host in self.read_model().reservations:
            if not host.macs or not host.addresses or not is_in_network(host.addresses[0], item.network):
                continue
            if not item.nodes or host.macs[0] in item.nodes:
                offers.append(ExpectedOffer(host.macs[0], host.addresses[0], item))
        return offers

    def _compute_splices(self, server: DhcpServer, item: DhcpItem) -> Iterator[Splice]:
        if isinstance(item, DesiredSetting):
            yield from self._apply_setting(find_setting_scope(server, item), item)
        elif isinstance(item, DesiredReservations):
            yield from self._apply_reservations(server, item.entries)
        elif isinstance(item, DesiredSubnet):
            yield from self.serve_network(item.network, self._list_interfaces(item.network))
        elif isinstance(item, AbsentReservations):
            yield from self._remove_reservations(server, item.entries)
        else:
            for dhcp_range in find_subnet(server, item.address).ranges:
                if is_in_range(item.address, dhcp_range.first, dhcp_range.last):
                    spans = split_range(dhcp_range.first, dhcp_range.last, [item.address])
                    yield from self.replace_range(dhcp_range, spans)

    def _list_interfaces(self, network: str) -> list[str]:
        if self.instance.is_detached:
            return []
        return remove_duplicates(
            local.interface for local in list_local_addresses() if is_in_network(local.address, network)
        )

    def _apply_setting(self, scope: SettingScope, setting: DesiredSetting) -> list[Splice]:
        # A value that is set in a reservation is corrected there, not in the subnet.
        subnet_location = scope.subnet.settings.locations.get(setting.name)
        is_inherited = any(
            host.settings.locations.get(setting.name) in (None, subnet_location) for host in scope.wrong_hosts
        )
        if scope.has_wrong_ranges or (scope.is_exclusive and is_inherited):
            splices = list(self.set_in_subnet(scope.subnet, setting))
            if splices:
                return splices
        if scope.has_wrong_ranges:
            raise UnsafeEditError(scope.subnet.location, f"{setting.name} cannot be set for this subnet's ranges")
        return [splice for host in scope.wrong_hosts for splice in self.set_in_host(host, setting)]

    def _apply_reservations(self, server: DhcpServer, entries: list[DesiredReservation]) -> Iterator[Splice]:
        additions_by_network: dict[str, list[DesiredReservation]] = {}
        self.peer_macs = frozenset(entry.mac for entry in entries)
        for desired in entries:
            if is_set_at_run_time(server, desired):
                continue
            host, conflicting_hosts = match_reservation(server, desired, entries, self.take_over)
            if host is None:
                additions_by_network.setdefault(find_subnet(server, desired.address).network, []).append(desired)
            elif host.uncertainty:
                raise UnsafeEditError(host.location, host.uncertainty.message)
            elif host.ignored:
                raise UnsafeEditError(host.location, "the server is configured to ignore this machine")
            elif desired.mac not in host.macs or desired.address not in host.addresses:
                yield from self.update_host(host, desired)
            for conflicting_host in conflicting_hosts:
                yield from self.remove_host(conflicting_host)
        for network, additions in additions_by_network.items():
            yield from self.add_hosts(find_subnet(server, network), additions)

    def _remove_reservations(self, server: DhcpServer, entries: list[DesiredReservation]) -> Iterator[Splice]:
        pairs = {(entry.mac, entry.address) for entry in entries}
        for host in server.reservations:
            addresses = [address for address in host.addresses if any((mac, address) in pairs for mac in host.macs)]
            if addresses:
                yield from self.remove_host_address(host, addresses[0])


def _index_reservations(server: DhcpServer) -> dict[tuple[str, ...], Reservation]:
    """Return the first reservation for each combination of MACs, addresses and client ID."""
    return {(*host.macs, *host.addresses, host.client_id): host for host in reversed(server.reservations)}
