"""TFTP client that reads the first bytes of a file (RFC 1350, 2347 to 2349)."""

from __future__ import annotations

import select
import socket
import struct
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from .._addresses import get_address_family
from .._system.tap import IPV4, open_packet_capture

PORT = 69
NOT_FOUND = 1
ACCESS_VIOLATION = 2
_READ = 1
_DATA = 3
_ACK = 4
_ERROR = 5
_OPTIONS = 6
_BLOCK_BYTES = 1408
_RETRY_SECONDS = 0.5
# From <linux/in.h>. Without it, an unconnected UDP socket does not receive ICMP port unreachable errors.
_IP_RECVERR = 11


class TftpError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass
class Transfer:
    data: bytearray
    # 0 if the server does not support the tsize option.
    size: int = 0
    is_complete: bool = False


class TftpClient:
    def __init__(self) -> None:
        # The server replies from a new port, which the local firewall may drop until a packet is sent to that port.
        # In that case the first reply is read from a packet capture.
        self._needs_capture = False

    def read(self, address: str, port: int, name: bytes, max_bytes: int, timeout: float) -> Transfer:
        """Read up to `max_bytes` of the file `name`. If `timeout` expires during the transfer, return the partial data.

        Raises TftpError for an error packet, and OSError if the server does not respond.
        """
        deadline = time.monotonic() + timeout
        with socket.socket(
            socket.AF_INET if get_address_family(address) == 4 else socket.AF_INET6, socket.SOCK_DGRAM
        ) as sock:
            sock.setsockopt(socket.IPPROTO_IP, _IP_RECVERR, 1)
            sock.bind(("", 0))
            words = [name, b"octet", b"tsize", b"0", b"blksize", b"%d" % _BLOCK_BYTES, b""]
            request = struct.pack("!H", _READ) + b"\0".join(words)
            packet, peer = self._send_request(sock, (address, port), request, deadline)
            sock.connect(peer)
            return _receive_blocks(sock, packet, max_bytes, deadline)

    def _send_request(
        self, sock: socket.socket, server: tuple[str, int], request: bytes, deadline: float
    ) -> tuple[bytes, tuple[str, int]]:
        with ExitStack() as stack:
            sockets = [sock]
            needs_capture = self._needs_capture
            while (remaining := deadline - time.monotonic()) > 0:
                if needs_capture and len(sockets) == 1:
                    with suppress(PermissionError):
                        sockets.append(stack.enter_context(_open_capture(sock.getsockname()[1])))
                sock.sendto(request, server)
                ready = select.select(sockets, [], [], min(remaining, _RETRY_SECONDS))[0]
                needs_capture = True
                if sock in ready:
                    packet, peer = sock.recvfrom(65535)
                    return packet, peer[:2]
                if ready:
                    self._needs_capture = True
                    packet = ready[0].recv(65535)
                    udp = packet[(packet[0] & 15) * 4 :]
                    return udp[8:], (socket.inet_ntoa(packet[12:16]), int.from_bytes(udp[:2], "big"))
        raise socket.timeout


def _open_capture(port: int) -> socket.socket:
    """Capture UDP over IPv4 with the destination `port`."""
    return open_packet_capture(
        (
            (0x28, 0, 0, 0xFFFFF000),
            (0x15, 0, 6, IPV4),
            (0x30, 0, 0, 9),
            (0x15, 0, 4, socket.IPPROTO_UDP),
            (0xB1, 0, 0, 0),
            (0x48, 0, 0, 2),
            (0x15, 0, 1, port),
            (0x06, 0, 0, 0xFFFF),
            (0x06, 0, 0, 0),
        )
    )


def _receive_blocks(sock: socket.socket, packet: bytes, max_bytes: int, deadline: float) -> Transfer:
    transfer = Transfer(bytearray())
    block_bytes = 512
    block_count = 0
    sock.settimeout(_RETRY_SECONDS)
    while time.monotonic() < deadline:
        opcode, block_number = struct.unpack("!HH", packet[:4].ljust(4, b"\0"))
        if opcode == _ERROR:
            raise TftpError(block_number, packet[4:].strip(b"\0").decode("ascii", "replace"))
        is_new = opcode == _DATA and block_number == (block_count + 1) & 0xFFFF
        if opcode == _OPTIONS and not block_count:
            words = packet[2:].lower().split(b"\0")
            options = {name: int(value) for name, value in zip(words[::2], words[1::2]) if value[:18].isdigit()}
            block_bytes = options.get(b"blksize", 512)
            transfer.size = options.get(b"tsize", 0)
        elif is_new:
            block_count += 1
            transfer.data += packet[4:]
            transfer.is_complete = len(packet) - 4 < block_bytes
        if len(transfer.data) >= max_bytes and not transfer.is_complete:
            break
        # Acknowledging a duplicate block would duplicate all later blocks (RFC 1123, section 4.2.3.1).
        if is_new or opcode == _OPTIONS or not packet:
            sock.send(struct.pack("!HH", _ACK, block_count & 0xFFFF))
        if transfer.is_complete:
            transfer.size = len(transfer.data)
            return transfer
        try:
            packet = sock.recv(65535)
        except socket.timeout:
            packet = b""
    with suppress(OSError):
        sock.send(struct.pack("!HH", _ERROR, 0) + b"groundcrew has read enough\0")
    return transfer
