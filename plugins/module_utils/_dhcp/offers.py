"""Sends DHCPDISCOVER and SOLICIT messages with other machines' MACs, and collects the offers of all servers."""

from __future__ import annotations

import os
import select
import socket
import time
from collections.abc import Collection
from dataclasses import dataclass, field

from .._addresses import get_address_family, is_in_network, overlaps_any_network, parse_network
from .._models.dhcp import Offer
from .._system.network import LocalAddress, list_local_addresses
from . import conflict_probes, packets, wire

# The values of OfferProbe.not_sent.
NO_PRIVILEGE = "no_privilege"
OFF_NETWORK = "off_network"
SEND_FAILED = "send_failed"
# dhcpd pings an address before it offers it, so it answers just over a second after a server that does not.
_LINGER_SECONDS = 1.25
# dnsmasq pings for 3 s.
_CONFLICT_PROBE_SECONDS = 3.5
_RETRY_INTERVAL_SECONDS = 1.5
_POLL_INTERVAL_SECONDS = 0.01
_BURST_SIZE = 50
_BURST_PAUSE_SECONDS = 0.02


@dataclass(frozen=True)
class DhcpClient:
    """A client to simulate. Without `interface`, the network or address `network` selects the interface."""

    mac: str
    family: int = 4
    network: str = ""
    interface: str = ""


@dataclass
class OfferProbe:
    client: DhcpClient
    interface: str = ""
    # Why no message was sent; empty if one was.
    not_sent: str = ""
    offers: list[Offer] = field(default_factory=list)


@dataclass
class DhcpExchange:
    probe: OfferProbe
    # Additional options for the DHCPDISCOVER.
    options: dict[int, bytes] = field(default_factory=dict)
    # The raw message of each of `probe.offers`.
    messages: list[bytes] = field(default_factory=list)


def choose_interface(client: DhcpClient, local_addresses: list[LocalAddress]) -> str:
    """Return the interface on which to send for `client`, or an empty string."""
    if client.interface:
        return client.interface
    candidates = [local for local in local_addresses if get_address_family(local.address) == client.family]
    if not client.network:
        interfaces = {local.interface for local in candidates}
        return interfaces.pop() if len(interfaces) == 1 else ""
    if parse_network(client.network).num_addresses == 1:
        candidates = [local for local in candidates if overlaps_any_network(local.network, client.network)]
    else:
        candidates = [local for local in candidates if is_in_network(local.address, client.network)]
    return next((local.interface for local in candidates if local.interface != "lo"), "")


def probe_offers(
    clients: list[DhcpClient], timeout: float, waits_for_all_servers: bool = True, servers: Collection[str] = ()
) -> list[OfferProbe]:
    """Collect the offers for `clients`, only from the addresses `servers` if there are any.

    Without `waits_for_all_servers`, return as soon as each client has an offer.
    """
    exchanges = [DhcpExchange(OfferProbe(client)) for client in clients]
    linger_seconds = _LINGER_SECONDS if waits_for_all_servers else 0
    run_exchanges(exchanges, timeout, linger_seconds, servers, awaits_conflict_probes=waits_for_all_servers)
    probes = [exchange.probe for exchange in exchanges]
    if servers:
        for probe in probes:
            probe.offers = [offer for offer in probe.offers if offer.server in servers]
    return probes


def run_exchanges(
    exchanges: list[DhcpExchange],
    timeout: float,
    linger_seconds: float,
    servers: Collection[str] = (),
    awaits_conflict_probes: bool = False,
) -> None:
    """Fill in the offers of `exchanges`. After each has an offer, keep receiving for `linger_seconds`.

    With `awaits_conflict_probes`, also wait for a server that may still be pinging the address that it will offer.
    """
    local_addresses = list_local_addresses()
    exchanges_by_id = {}
    for exchange in exchanges:
        probe = exchange.probe
        probe.interface = choose_interface(probe.client, local_addresses)
        probe.not_sent = "" if probe.interface else OFF_NETWORK
        if probe.interface:
            transaction_id = os.urandom(4 if probe.client.family == 4 else 3)
            exchanges_by_id[transaction_id] = exchange
    if not exchanges_by_id:
        return
    try:
        tap = wire.open_tap()
    except PermissionError:
        for exchange in exchanges_by_id.values():
            exchange.probe.not_sent = NO_PRIVILEGE
        return
    with tap, conflict_probes.open_tap() as arp_tap:
        started_at = time.monotonic()
        _send_until_answered(tap, exchanges_by_id, timeout, linger_seconds, servers)
        offers = [offer for exchange in exchanges for offer in exchange.probe.offers]
        if not offers or not awaits_conflict_probes:
            return
        known_addresses = {address for offer in offers for address in (offer.server, offer.address)}
        known_addresses.update(local.address for local in local_addresses)
        interfaces = {exchange.probe.interface for exchange in exchanges}
        if conflict_probes.has_pending_probe(arp_tap, interfaces, known_addresses):
            _receive_offers(tap, exchanges_by_id, started_at + _CONFLICT_PROBE_SECONDS)


def _has_address_offer(probe: OfferProbe, servers: Collection[str]) -> bool:
    return any(offer.address and (not servers or offer.server in servers) for offer in probe.offers)


def _send_until_answered(
    tap: socket.socket,
    exchanges_by_id: dict[bytes, DhcpExchange],
    timeout: float,
    linger_seconds: float,
    servers: Collection[str],
) -> None:
    started_at = time.monotonic()
    deadline = started_at + timeout
    next_send_at = started_at
    while time.monotonic() < deadline:
        unanswered_ids = [
            transaction_id
            for transaction_id, exchange in exchanges_by_id.items()
            if not exchange.probe.not_sent and not _has_address_offer(exchange.probe, servers)
        ]
        if not unanswered_ids:
            if any(exchange.probe.offers for exchange in exchanges_by_id.values()):
                _receive_offers(tap, exchanges_by_id, min(deadline, time.monotonic() + linger_seconds))
            return
        if time.monotonic() >= next_send_at:
            _send_requests(tap, exchanges_by_id, unanswered_ids, int(time.monotonic() - started_at))
            next_send_at += _RETRY_INTERVAL_SECONDS
        _receive_offers(tap, exchanges_by_id, min(deadline, time.monotonic() + _POLL_INTERVAL_SECONDS))


def _send_requests(
    tap: socket.socket, exchanges_by_id: dict[bytes, DhcpExchange], transaction_ids: list[bytes], elapsed_seconds: int
) -> None:
    """Send a request for each of `transaction_ids` in bursts, and receive offers between the bursts."""
    messages_by_link: dict[tuple[int, str], dict[bytes, bytes]] = {}
    for transaction_id in transaction_ids:
        exchange = exchanges_by_id[transaction_id]
        client = exchange.probe.client
        if client.family == 4:
            message = packets.build_discover(client.mac, transaction_id, elapsed_seconds, exchange.options)
        else:
            message = packets.build_solicit(client.mac, transaction_id, elapsed_seconds)
        messages_by_link.setdefault((client.family, exchange.probe.interface), {})[transaction_id] = message
    for (family, interface), messages in messages_by_link.items():
        for start in range(0, len(messages), _BURST_SIZE):
            burst_ids = list(messages)[start : start + _BURST_SIZE]
            try:
                wire.send_messages(family, interface, [messages[transaction_id] for transaction_id in burst_ids])
            except OSError:
                for transaction_id in burst_ids:
                    exchanges_by_id[transaction_id].probe.not_sent = SEND_FAILED
            _receive_offers(tap, exchanges_by_id, time.monotonic() + _BURST_PAUSE_SECONDS)


def _receive_offers(tap: socket.socket, exchanges_by_id: dict[bytes, DhcpExchange], deadline: float) -> None:
    """Record offers until `deadline`. Keep each server's first offer with an address, and its first without one."""
    while time.monotonic() < deadline and select.select([tap], [], [], max(0.0, deadline - time.monotonic()))[0]:
        family, sender, message = wire.receive_message(tap)
        parsed = packets.parse_offer(message, sender) if family == 4 else packets.parse_advertise(message, sender)
        if parsed is None:
            continue
        transaction_id, offer = parsed
        exchange = exchanges_by_id.get(transaction_id)
        if exchange is None:
            continue
        recorded = {(previous.server, bool(previous.address)) for previous in exchange.probe.offers}
        if (offer.server, bool(offer.address)) not in recorded:
            exchange.probe.offers.append(offer)
            exchange.messages.append(message)
