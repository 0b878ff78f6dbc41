"""Sends and captures DHCP on raw sockets. No UDP port is bound, so the host's DHCP client is not affected."""

from __future__ import annotations

import socket
import struct
from contextlib import closing

from .._system.processes import read_or_empty
from .._system.tap import IPV4, IPV6, open_packet_capture

_ALL_DHCPV6_SERVERS = "ff02::1:2"
# A classic BPF program that accepts UDP to port 68 (IPv4) or 546 (IPv6).
_REPLIES_ONLY = (
    (0x28, 0, 0, 0xFFFFF000),  # The frame's protocol.
    (0x15, 0, 5, IPV4),
    (0x30, 0, 0, 9),
    (0x15, 0, 9, socket.IPPROTO_UDP),
    (0xB1, 0, 0, 0),  # The length of the IP header.
    (0x48, 0, 0, 2),
    (0x15, 5, 6, 68),
    (0x15, 0, 5, IPV6),
    (0x30, 0, 0, 6),
    (0x15, 0, 3, socket.IPPROTO_UDP),
    (0x28, 0, 0, 42),
    (0x15, 0, 1, 546),
    (0x06, 0, 0, 0xFFFF),  # Accept.
    (0x06, 0, 0, 0),  # Drop.
)


def open_tap() -> socket.socket:
    """Open a capture of DHCP replies. Raise PermissionError without CAP_NET_RAW."""
    return open_packet_capture(_REPLIES_ONLY)


def receive_message(tap: socket.socket) -> tuple[int, str, bytes]:
    """Return the address family, the source address and the UDP payload of the next packet on `tap`."""
    packet = tap.recv(65535).ljust(48, b"\0")
    if packet[0] >> 4 == 6:
        return 6, socket.inet_ntop(socket.AF_INET6, packet[8:24]), packet[48:]
    return 4, socket.inet_ntoa(packet[12:16]), packet[(packet[0] & 15) * 4 + 8 :]


def send_messages(family: int, interface: str, messages: list[bytes]) -> None:
    if family == 4:
        _send_ipv4(interface, messages)
    else:
        _send_ipv6(interface, messages)


def _send_ipv4(interface: str, messages: list[bytes]) -> None:
    datagrams = [_build_udp_datagram(68, 67, message) for message in messages]
    with closing(socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)) as packet_socket:
        for datagram in datagrams:
            packet_socket.sendto(
                _build_broadcast_ip_header(len(datagram)) + datagram, (interface, IPV4, 0, 0, b"\xff" * 6)
            )
    # A server on this host may receive only packets that pass through the IP stack.
    if _has_local_server():
        with closing(socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)) as raw_socket:
            raw_socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            raw_socket.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
            for datagram in datagrams:
                raw_socket.sendto(datagram, ("255.255.255.255", 0))


def _has_local_server() -> bool:
    """Return whether a socket is bound to UDP port 67 (0x43)."""
    return any(line.split()[1].endswith(":0043") for line in read_or_empty("/proc/net/udp").splitlines()[1:])


def _send_ipv6(interface: str, messages: list[bytes]) -> None:
    with closing(socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_UDP)) as raw_socket:
        raw_socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_CHECKSUM, 6)
        for message in messages:
            raw_socket.sendto(
                _build_udp_datagram(546, 547, message), (_ALL_DHCPV6_SERVERS, 0, 0, socket.if_nametoindex(interface))
            )


def _build_udp_datagram(source_port: int, destination_port: int, payload: bytes) -> bytes:
    return struct.pack("!4H", source_port, destination_port, 8 + len(payload), 0) + payload


def _build_broadcast_ip_header(length: int) -> bytes:
    header = struct.pack("!BBHIBBH4s4s", 0x45, 0, 20 + length, 0, 64, socket.IPPROTO_UDP, 0, bytes(4), b"\xff" * 4)
    checksum = -sum(struct.unpack("!10H", header)) % 0xFFFF
    return header[:10] + struct.pack("!H", checksum) + header[12:]
