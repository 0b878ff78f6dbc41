"""Measures the path MTU with ICMP echo requests of several sizes that must not be fragmented."""

from __future__ import annotations

import fcntl
import os
import select
import socket
import struct
import time
from contextlib import suppress
from dataclasses import dataclass

from .._addresses import get_address_family, normalize_address
from .._system.network import list_local_addresses

SMALL_PACKET_BYTES = 84
_COMMON_MTUS = (1280, 1400, 1450, 1492, 1500)
_MAX_PACKET_BYTES = 9216
_MAX_ATTEMPTS = 4
_PAUSE_SECONDS = 0.25
_DONT_FRAGMENT = 2
_GET_MTU = 0x8921


@dataclass(frozen=True)
class _Family:
    domain: int
    protocol: int
    level: int
    # Socket options, ICMP types, and the size of the IP and ICMP headers.
    discover: int
    mtu: int
    request: int
    reply: int
    overhead: int


_FAMILIES = {
    4: _Family(socket.AF_INET, socket.IPPROTO_ICMP, socket.IPPROTO_IP, 10, 14, 8, 0, 28),
    6: _Family(socket.AF_INET6, socket.IPPROTO_ICMPV6, socket.IPPROTO_IPV6, 23, 24, 128, 129, 48),
}


@dataclass(frozen=True)
class PingRequest:
    address: str
    # The size of the whole IP packet, in bytes.
    size: int


@dataclass
class PathMtu:
    question: PingRequest
    denied: bool = False
    link_mtu: int = 0
    # The kernel's path MTU: the link MTU, or less if a router reported a smaller one.
    limit: int = 0
    largest_answered: int = 0
    small_answers: int = 0


def measure_path_mtu(question: PingRequest) -> PathMtu:
    path = PathMtu(question)
    family = _FAMILIES[get_address_family(question.address)]
    try:
        with _open_icmp_socket(family) as sock:
            sock.setsockopt(family.level, family.discover, _DONT_FRAGMENT)
            _send_pings(sock, family, path)
    except OSError as error:
        path.denied = isinstance(error, PermissionError)
    return path


def _open_icmp_socket(family: _Family) -> socket.socket:
    with suppress(PermissionError):
        return socket.socket(family.domain, socket.SOCK_DGRAM, family.protocol)
    return socket.socket(family.domain, socket.SOCK_RAW, family.protocol)


def _send_pings(sock: socket.socket, family: _Family, path: PathMtu) -> None:
    token = os.urandom(8)
    for _ in range(_MAX_ATTEMPTS):
        sock.connect((path.question.address, 0))
        path.limit = min(sock.getsockopt(family.level, family.mtu), _MAX_PACKET_BYTES)
        path.link_mtu = max(path.link_mtu or _get_link_mtu(sock), path.limit)
        # Send the largest first, because a router that rate-limits ICMP drops the later packets.
        for size in sorted({SMALL_PACKET_BYTES, *_COMMON_MTUS, path.question.size, path.limit}, reverse=True):
            if size == SMALL_PACKET_BYTES or path.largest_answered < size <= path.limit:
                with suppress(OSError):
                    sock.send(_build_echo_request(family, size, token))
        deadline = time.monotonic() + _PAUSE_SECONDS
        while path.largest_answered < path.limit and (remaining := deadline - time.monotonic()) > 0:
            size = _receive_reply_size(sock, family, token, remaining)
            path.largest_answered = max(path.largest_answered, size)
            path.small_answers += size == SMALL_PACKET_BYTES
        if path.largest_answered >= path.limit:
            return


def _get_link_mtu(sock: socket.socket) -> int:
    source = normalize_address(sock.getsockname()[0])
    for local_address in list_local_addresses():
        if local_address.address == source:
            ifreq = fcntl.ioctl(sock, _GET_MTU, struct.pack("16s24x", local_address.interface.encode()))
            return min(int(struct.unpack_from("i", ifreq, 16)[0]), _MAX_PACKET_BYTES)
    return 0


def _build_echo_request(family: _Family, size: int, token: bytes) -> bytes:
    """Build an echo request of `size` bytes, with `size` as its sequence number."""
    body = struct.pack("!HH", 0, size) + token.ljust(size - family.overhead, b"\0")
    total = (family.request << 8) + sum(struct.unpack_from("!6H", body))
    return struct.pack("!BBH", family.request, 0, -total % 0xFFFF) + body


def _receive_reply_size(sock: socket.socket, family: _Family, token: bytes, timeout: float) -> int:
    with suppress(OSError):  # An ICMP error from a router raises OSError.
        if select.select([sock], [], [], timeout)[0]:
            packet = sock.recv(65535, socket.MSG_DONTWAIT)
            has_header = sock.type == socket.SOCK_RAW and family.domain == socket.AF_INET
            packet = packet[(packet[0] & 15) * 4 :] if has_header else packet
            if packet[8:16] == token and packet[0] == family.reply:
                return int.from_bytes(packet[6:8], "big")
    return 0
