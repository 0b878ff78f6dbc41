"""Captures packets before the host's firewall filters them."""

from __future__ import annotations

import ctypes
import socket
import struct
from collections.abc import Sequence

IPV4 = 0x0800
IPV6 = 0x86DD
_ALL_PROTOCOLS = 0x0003
_SO_ATTACH_FILTER = 26


def open_packet_capture(instructions: Sequence[tuple[int, int, int, int]]) -> socket.socket:
    """Open a packet socket for incoming and outgoing traffic on all interfaces. Raises PermissionError.

    `instructions` is a classic BPF filter, so that the kernel discards unrelated traffic.
    """
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(_ALL_PROTOCOLS))
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in instructions))
    tap.setsockopt(
        socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(instructions), ctypes.addressof(program))
    )
    tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
    return tap
