"""Detects DHCP servers that are still pinging the address that they are about to offer."""

from __future__ import annotations

import socket
from collections.abc import Collection
from contextlib import suppress

from .._system.tap import open_packet_capture

_ETHERTYPE_ARP = 0x0806
_ARP_REQUEST = 1
_ARP_BYTES = 28
# A classic BPF program.
_ARP_REQUESTS_ONLY = (
    (0x28, 0, 0, 0xFFFFF000),  # The frame's protocol.
    (0x15, 0, 3, _ETHERTYPE_ARP),
    (0x28, 0, 0, 6),  # The operation.
    (0x15, 0, 1, _ARP_REQUEST),
    (0x06, 0, 0, _ARP_BYTES),  # Accept.
    (0x06, 0, 0, 0),  # Drop.
)
_MAX_PACKETS = 10_000


def open_tap() -> socket.socket:
    """Open a non-blocking capture of ARP requests. Raise PermissionError without CAP_NET_RAW."""
    tap = open_packet_capture(_ARP_REQUESTS_ONLY)
    tap.setblocking(False)
    return tap


def has_pending_probe(tap: socket.socket, interfaces: Collection[str], known_addresses: Collection[str]) -> bool:
    """Return whether `tap` has captured an ARP request that involves none of `known_addresses`, as such a ping does."""
    with suppress(BlockingIOError):
        for _ in range(_MAX_PACKETS):
            packet, (interface, *_) = tap.recvfrom(_ARP_BYTES)
            if interface not in interfaces or len(packet) < _ARP_BYTES:
                continue
            sender = socket.inet_ntoa(packet[14:18])
            target = socket.inet_ntoa(packet[24:28])
            if sender not in known_addresses and target not in known_addresses:
                return True
    return False
