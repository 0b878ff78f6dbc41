"""Queries an NTP server. No clock is set."""

from __future__ import annotations

import os
import socket
import struct
import time
from contextlib import suppress
from dataclasses import dataclass

from .._system.tcp import classify_socket_error, open_socket

SYNCHRONISED = "synchronised"
UNSYNCHRONISED = "unsynchronised"
DENIED = "denied"
BUSY = "busy"
_SECONDS_BEFORE_1970 = 2208988800
_ERA = 2**32
_CLIENT_VERSION_4 = b"\x23"
_RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class TimeServer:
    address: str


@dataclass
class NtpResult:
    question: TimeServer
    # SYNCHRONISED, UNSYNCHRONISED, DENIED, BUSY, or a connection state from tcp.py.
    state: str
    # Seconds by which the server's clock is ahead of this host's.
    offset: float = 0.0
    # The server's maximum error in seconds: half its root delay plus its root dispersion.
    root_distance: float = 0.0


def probe_ntp(question: TimeServer, timeout: float) -> NtpResult:
    deadline = time.monotonic() + timeout
    send_times = {}
    try:
        with open_socket(question.address, socket.SOCK_DGRAM) as sock:
            sock.connect((question.address, 123))
            while (remaining := deadline - time.monotonic()) > 0:
                # The server echoes the transmit timestamp, which matches a reply to its request.
                nonce = os.urandom(8)
                send_times[nonce] = time.time()
                sock.send(_CLIENT_VERSION_4 + bytes(39) + nonce)
                sock.settimeout(min(remaining, _RETRY_SECONDS))
                with suppress(socket.timeout):
                    reply = sock.recv(1024)
                    if len(reply) >= 48 and reply[24:32] in send_times:
                        return _parse_reply(question, reply, (send_times[reply[24:32]] + time.time()) / 2)
            raise socket.timeout
    except OSError as error:
        return NtpResult(question, classify_socket_error(error, question.address))


def _parse_reply(question: TimeServer, reply: bytes, local_time: float) -> NtpResult:
    stratum = reply[1]
    code = reply[12:16]
    if stratum == 0 and code in (b"DENY", b"RSTR", b"RATE"):
        return NtpResult(question, BUSY if code == b"RATE" else DENIED)
    raw_offset = int.from_bytes(reply[40:48], "big") / 2**32 - _SECONDS_BEFORE_1970 - local_time
    is_synchronised = reply[0] >> 6 != 3 and 0 < stratum < 16
    delay, dispersion = (value / 2**16 for value in struct.unpack_from("!II", reply, 4))
    offset = (raw_offset + _ERA / 2) % _ERA - _ERA / 2
    return NtpResult(question, SYNCHRONISED if is_synchronised else UNSYNCHRONISED, offset, delay / 2 + dispersion)
