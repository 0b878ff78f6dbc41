"""Finds the owners of addresses on the local L2 segment with ARP or NDP, since a host may ignore ping."""

from __future__ import annotations

import select
import socket
import struct
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from .._addresses import get_address_family, parse_address, remove_duplicates
from .._system.network import NEIGHBOUR_REACHABLE, NEIGHBOUR_UNRESOLVED, read_neighbour_table
from .._system.tcp import open_socket

ARP = 0x0806
SOLICITATION = 135
ADVERTISEMENT = 136
_DISCARD_PORT = 9
_MAX_ATTEMPTS = 4
_PAUSE_SECONDS = 0.2


@dataclass(frozen=True)
class NeighbourRequest:
    address: str
    interface: str
    # This host's address on `interface`.
    source: str


@dataclass
class Neighbour:
    question: NeighbourRequest
    macs: list[str] = field(default_factory=list)
    # Without root, a stale entry in the kernel's neighbour table can hide the current state.
    is_uncertain: bool = False
    # The result comes from the neighbour table, which shows only one MAC per address.
    first_only: bool = False

    JSON_KEYS = {"is_uncertain": "unsure"}


def probe_neighbours(questions: list[NeighbourRequest]) -> list[Neighbour]:
    neighbours = [Neighbour(question) for question in questions]
    try:
        _probe_with_raw_sockets(neighbours)
    except PermissionError:
        _probe_with_kernel_table(neighbours)
    return neighbours


def _probe_with_raw_sockets(neighbours: list[Neighbour]) -> None:
    by_address = {neighbour.question.address: neighbour for neighbour in neighbours}
    with ExitStack() as stack:
        sockets = {
            key: stack.enter_context(_open_raw_socket(*key))
            for key in remove_duplicates(_get_socket_key(neighbour.question) for neighbour in neighbours)
        }
        for _ in range(_MAX_ATTEMPTS):
            unanswered = [neighbour.question for neighbour in neighbours if not neighbour.macs]
            for question in unanswered:
                _send_request(sockets[_get_socket_key(question)], question)
            deadline = time.monotonic() + (_PAUSE_SECONDS if unanswered else 0)
            while (remaining := deadline - time.monotonic()) > 0:
                for sock in select.select(list(sockets.values()), [], [], remaining)[0]:
                    address, mac = _receive_owner(sock)
                    if address in by_address:
                        by_address[address].macs = remove_duplicates([*by_address[address].macs, mac])


def _get_socket_key(question: NeighbourRequest) -> tuple[str, int]:
    return question.interface, get_address_family(question.address)


def _open_raw_socket(interface: str, family: int) -> socket.socket:
    if family == 4:
        sock = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)
        sock.bind((interface, ARP))
        return sock
    sock = socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6)
    sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_HOPS, 255)
    return sock


def _get_interface_mac(interface: str) -> bytes:
    with _open_raw_socket(interface, 4) as sock:
        return bytes(sock.getsockname()[4])


def get_solicited_node_group(address: bytes) -> bytes:
    return parse_address("ff02::1:ff00:0").packed[:13] + address[13:]


def _send_request(sock: socket.socket, question: NeighbourRequest) -> None:
    target = parse_address(question.address).packed
    if sock.family == socket.AF_PACKET:
        sender = sock.getsockname()[4] + parse_address(question.source).packed
        request = struct.pack("!HHBBH", 1, 0x0800, 6, 4, 1) + sender + bytes(6) + target
        sock.sendto(request, (question.interface, ARP, 0, 0, b"\xff" * 6))
    else:
        group = socket.inet_ntop(socket.AF_INET6, get_solicited_node_group(target))
        request = struct.pack("!B7x", SOLICITATION) + target + b"\1\1" + _get_interface_mac(question.interface)
        sock.sendto(request, (group, 0, 0, socket.if_nametoindex(question.interface)))


def _receive_owner(sock: socket.socket) -> tuple[str, str]:
    """Read one packet from `sock`, and return the IP address and MAC that it announces, or two empty strings."""
    packet, sender = sock.recvfrom(1500)
    if sock.family == socket.AF_PACKET:
        is_incoming = len(packet) >= 28 and sender[2] != socket.PACKET_OUTGOING
        return (socket.inet_ntoa(packet[14:18]), packet[8:14].hex(":")) if is_incoming else ("", "")
    if len(packet) < 24 or packet[0] != ADVERTISEMENT:
        return "", ""
    address = str(parse_address(socket.inet_ntop(socket.AF_INET6, packet[8:24])))
    return address, packet[26:32].hex(":") or "an unknown MAC"


def _probe_with_kernel_table(neighbours: list[Neighbour]) -> None:
    """Send an empty UDP datagram to each of `neighbours`, so that the kernel resolves it, and read the table."""
    for neighbour in neighbours:
        question = neighbour.question
        neighbour.first_only = True
        scope = (0, socket.if_nametoindex(question.interface)) if get_address_family(question.address) == 6 else ()
        with open_socket(question.address, socket.SOCK_DGRAM) as sock, suppress(OSError):
            sock.sendto(b"", (question.address, _DISCARD_PORT, *scope))
    for _ in range(2 * _MAX_ATTEMPTS):
        time.sleep(_PAUSE_SECONDS)
        table = read_neighbour_table()
        for neighbour in neighbours:
            state, mac = table.get(neighbour.question.address, (0, ""))
            neighbour.macs = [mac] if state & NEIGHBOUR_REACHABLE else []
            neighbour.is_uncertain = not state & (NEIGHBOUR_REACHABLE | NEIGHBOUR_UNRESOLVED)
        if all(neighbour.macs for neighbour in neighbours):
            return
