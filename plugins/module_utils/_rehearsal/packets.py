"""Parses and builds the packets that the relay handles itself."""

from __future__ import annotations

import struct

from .._probes.neighbours import ADVERTISEMENT, ARP, SOLICITATION

IPV4 = 0x0800
IPV6 = 0x86DD
_ICMP = 1
_TCP = 6
_ICMP6 = 58
_LOAD_WORD = 0x20
_LOAD_BYTE = 0x30
_IF_EQUAL = 0x15
_RETURN = 0x06


def get_addresses(packet: bytes) -> tuple[bytes, bytes]:
    """Return the source and destination addresses of the IP `packet`."""
    return (packet[12:16], packet[16:20]) if packet[0] >> 4 == 4 else (packet[8:24], packet[24:40])


def _locate_payload(packet: bytes) -> tuple[int, int, int]:
    """Return the IP protocol of `packet`, and the start and end offsets of its payload."""
    if packet[0] >> 4 == 4:
        return packet[9], 4 * (packet[0] & 15), int.from_bytes(packet[2:4], "big")
    return packet[6], 40, 40 + int.from_bytes(packet[4:6], "big")


def _compute_checksum(source: bytes, destination: bytes, protocol: int, payload: bytes) -> bytes:
    data = source + destination + struct.pack("!HH", protocol, len(payload)) + payload + bytes(len(payload) % 2)
    return (-int.from_bytes(data, "big") % 0xFFFF).to_bytes(2, "big")


def prepare_for_delivery(packet: bytes) -> bytes | None:
    """Return `packet` with a valid TCP checksum, or None if it is neither TCP nor ICMP.

    With checksum offloading the checksum can be incomplete, and a TUN device then drops the packet.
    """
    protocol, start, end = _locate_payload(packet)
    if protocol != _TCP or len(packet) < start + 20:
        return packet if protocol in (_ICMP, _ICMP6) else None
    head = packet[start : start + 16]
    tail = packet[start + 18 : end]
    return packet[:start] + head + _compute_checksum(*get_addresses(packet), _TCP, head + bytes(2) + tail) + tail


def get_tcp_port(packet: bytes) -> int:
    """Return the TCP destination port of `packet`, or 0 if it is not TCP."""
    protocol, start, _ = _locate_payload(packet)
    return int.from_bytes(packet[start + 2 : start + 4], "big") if protocol == _TCP else 0


def parse_neighbour_message(ethertype: int, packet: bytes) -> tuple[bytes, bytes] | None:
    """Return the address that an ARP or NDP `packet` claims and the one that it queries, which may be empty."""
    if ethertype == ARP and len(packet) >= 28:
        sender = packet[14:18]
        target = packet[24:28] if packet[7] == 1 else b""
    elif (
        ethertype == IPV6 and len(packet) >= 64 and packet[6] == _ICMP6 and packet[40] in (SOLICITATION, ADVERTISEMENT)
    ):
        sender, target = (packet[8:24], packet[48:64]) if packet[40] == SOLICITATION else (packet[48:64], b"")
    else:
        return None
    return (sender, target) if any(sender) else (target, b"")


def build_neighbour_reply(requester: bytes, requester_mac: bytes, address: bytes, mac: bytes) -> bytes:
    if len(address) == 4:
        return struct.pack("!HHBBH", 1, IPV4, 6, 4, 2) + mac + address + requester_mac + requester
    head = bytes([ADVERTISEMENT, 0])
    tail = b"\x60\0\0\0" + address + b"\2\1" + mac
    message = head + _compute_checksum(address, requester, _ICMP6, head + bytes(2) + tail) + tail
    return struct.pack("!IHBB", 6 << 28, len(message), _ICMP6, 255) + address + requester + message


def build_filter(ethertype: int, addresses: list[bytes]) -> bytes:
    """Build a BPF filter for packets to `addresses`, so that the host's other traffic is not copied to the relay."""
    accept = (_RETURN, 0, 0, 0x40000)
    program = [(_LOAD_BYTE, 0, 0, 6), (_IF_EQUAL, 0, 1, _ICMP6), accept] if ethertype == IPV6 else []
    if ethertype == ARP:
        program.append(accept)
    else:
        program.append((_LOAD_WORD, 0, 0, 16 if ethertype == IPV4 else 36))
    for address in addresses:
        program += [(_IF_EQUAL, 0, 1, int.from_bytes(address[-4:], "big")), accept]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*program, (_RETURN, 0, 0, 0)])
