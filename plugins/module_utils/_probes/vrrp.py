"""Captures VRRP advertisements. Nothing is sent."""

from __future__ import annotations

import select
import socket
import struct
import time
from dataclasses import dataclass, field

from .._addresses import is_in_network, normalize_address, remove_duplicates
from .._system.network import list_local_addresses
from .._system.tap import IPV4, IPV6, open_packet_capture

_VRRP = 112
_VRRP_ONLY = (
    (0x28, 0, 0, 0xFFFFF000),  # The frame's protocol.
    (0x15, 0, 2, IPV4),
    (0x30, 0, 0, 9),
    (0x15, 3, 4, _VRRP),
    (0x15, 0, 3, IPV6),
    (0x30, 0, 0, 6),
    (0x15, 0, 1, _VRRP),
    (0x06, 0, 0, 0xFFFF),  # Accept.
    (0x06, 0, 0, 0),  # Drop.
)
_SOL_PACKET = 263
_ADD_MEMBERSHIP = 1
_GROUP_MACS = ("01005e000012", "333300000012")


@dataclass
class VrrpRequest:
    """Selects the L2 segment that contains `addresses`."""

    addresses: list[str]


@dataclass
class VrrpRouter:
    address: str
    mac: str
    id: int
    virtual_addresses: list[str]


@dataclass
class VrrpResult:
    question: VrrpRequest
    # Empty if this host is not on that segment.
    interfaces: list[str] = field(default_factory=list)
    denied: bool = False
    routers: list[VrrpRouter] = field(default_factory=list)


def capture_advertisements(question: VrrpRequest, seconds: float) -> VrrpResult:
    segment_addresses = [
        local_address
        for local_address in list_local_addresses()
        if any(is_in_network(address, local_address.network) for address in question.addresses)
    ]
    result = VrrpResult(question, remove_duplicates(local_address.interface for local_address in segment_addresses))
    deadline = time.monotonic() + seconds
    if not segment_addresses:
        return result
    try:
        tap = open_packet_capture(_VRRP_ONLY)
    except PermissionError:
        return VrrpResult(question, result.interfaces, denied=True)
    with tap:
        for interface in result.interfaces:
            for mac in _GROUP_MACS:
                membership = struct.pack("iHH8s", socket.if_nametoindex(interface), 0, 6, bytes.fromhex(mac))
                tap.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, membership)
        while (remaining := deadline - time.monotonic()) > 0 and select.select([tap], [], [], remaining)[0]:
            packet, sender = tap.recvfrom(65535)
            router = parse_advertisement(packet, sender[4].hex(":")) if sender[0] in result.interfaces else None
            if router and router not in result.routers:
                result.routers.append(router)
    return result


def parse_advertisement(packet: bytes, mac: str) -> VrrpRouter | None:
    """Parse the IP `packet` as a VRRP advertisement. Versions 2 and 3 have the same layout for these fields."""
    is_ipv6 = packet[:1] >= b"\x60"
    if len(packet) < 28 or packet[6 if is_ipv6 else 9] != _VRRP:
        return None
    if is_ipv6:
        family = socket.AF_INET6
        size = 16
        sender = packet[8:24]
        body = packet[40:]
    else:
        family = socket.AF_INET
        size = 4
        sender = packet[12:16]
        body = packet[(packet[0] & 15) * 4 :]
    if len(body) < 8 or len(body) < 8 + body[3] * size:
        return None
    packed = [sender, *(body[8 + index * size :][:size] for index in range(body[3]))]
    address, *virtual_addresses = (
        normalize_address(socket.inet_ntop(family, packed_address)) or "" for packed_address in packed
    )
    return VrrpRouter(address, mac, body[1], virtual_addresses)
