"""Verifies IPMI 2.0 credentials with the first half of the RMCP+ handshake, without opening a session.

The BMC signs its RAKP 2 message with the account's password. IPMI libraries are not used because they retry
rejected credentials with other cipher suites.
"""

from __future__ import annotations

import hmac
import os
import socket
import struct
import time

from .._addresses import get_address_family
from .._http.client import CONNECT, HTTP, RequestError, RequestFailure
from .._system.tcp import FILTERED, classify_socket_error
from .model import ACCEPTED, FORBIDDEN, REFUSED, BmcResult

_RMCP = b"\x06\x00\xff\x07"
# Get Channel Authentication Capabilities, outside any session.
_CAPABILITIES = _RMCP + bytes(9) + b"\x09\x20\x18\xc8\x81\x00\x38\x8e\x04\xb5"
_OPEN = 0x10
_RAKP_1 = 0x12
_RAKP_3 = 0x14
# Cipher suites 17 and 3: the hash name, and the IDs of the authentication, integrity and encryption algorithms.
_SUITES = {"sha256": (3, 4, 1), "sha1": (1, 1, 1)}
_ADMINISTRATOR = 4
_BY_NAME = 0x10
_UNKNOWN_NAME = (0x0C, 0x0D)
_WRONG_ROLE = (0x09, 0x0A)
_ABORT_STATUS = 1
_RETRY_SECONDS = 0.5


def probe_ipmi(result: BmcResult, credentials: bytes, timeout: float) -> None:
    """Probe the BMC and fill in `result`. `credentials` is user:password, or empty. Raises RequestError."""
    hop = result.question.server
    address = hop.addresses[0]
    with socket.socket(
        socket.AF_INET if get_address_family(address) == 4 else socket.AF_INET6, socket.SOCK_DGRAM
    ) as sock:
        try:
            sock.connect((address, hop.port))
            reply = _send_and_receive(sock, _CAPABILITIES, b"\x00", timeout)
            result.reached = reply[19:20] == b"\x38"
            if not result.reached:
                raise RequestError(RequestFailure(HTTP, hop, "the response is not valid IPMI"))
            if credentials:
                _log_in(sock, result, credentials, timeout)
        except socket.timeout:
            raise RequestError(RequestFailure(CONNECT, hop, FILTERED)) from None
        except OSError as error:
            raise RequestError(RequestFailure(CONNECT, hop, classify_socket_error(error, address))) from None


def _send_and_receive(
    sock: socket.socket, packet: bytes, reply_prefix: bytes, timeout: float, should_retry: bool = True
) -> bytes:
    """Send `packet`, and return the first reply that has `reply_prefix` after its RMCP header or is not RMCP."""
    deadline = time.monotonic() + timeout
    sock.send(packet)
    while (remaining := deadline - time.monotonic()) > 0:
        sock.settimeout(min(remaining, _RETRY_SECONDS))
        try:
            reply = sock.recv(2048)
        except socket.timeout:
            if should_retry:
                sock.send(packet)
            continue
        if reply[4:].startswith(reply_prefix) or not reply.startswith(_RMCP[:1]):
            return reply
    raise socket.timeout


def _build_packet(payload_type: int, payload: bytes) -> bytes:
    return _RMCP + struct.pack("<BB8xH", 6, payload_type, len(payload)) + payload


def _send_handshake_message(sock: socket.socket, payload_type: int, payload: bytes, timeout: float) -> bytes:
    """Send one message without retries, which would open another session or count as another login attempt."""
    return _send_and_receive(
        sock, _build_packet(payload_type, payload), bytes([6, payload_type + 1]), timeout, should_retry=False
    )[16:]


def _log_in(sock: socket.socket, result: BmcResult, credentials: bytes, timeout: float) -> None:
    user, _, password = credentials.partition(b":")
    console_session_id = b"\x01" + os.urandom(3)
    console_random = os.urandom(16)
    for algorithm in _SUITES:
        proposals = b"".join(
            struct.pack("B2xBB3x", payload_type, 8, algorithm_id)
            for payload_type, algorithm_id in enumerate(_SUITES[algorithm])
        )
        open_reply = _send_handshake_message(sock, _OPEN, bytes(4) + console_session_id + proposals, timeout)
        if open_reply[1:2] == b"\0" and len(open_reply) >= 12:
            break
    else:
        result.detail = "the BMC accepts neither cipher suite 17 nor 3, or has no free session"
        return
    session = open_reply[8:12]
    account = bytes([_ADMINISTRATOR | _BY_NAME, len(user[:16])]) + user[:16]
    result.is_login_sent = True
    try:
        request = bytes(4) + session + console_random + account[:1] + bytes(2) + account[1:]
        reply = _send_handshake_message(sock, _RAKP_1, request, timeout)
    finally:
        sock.send(_build_packet(_RAKP_3, bytes([0, _ABORT_STATUS, 0, 0]) + session))
    status = reply[1] if len(reply) > 1 else None
    if status == 0 and len(reply) >= 52:
        signed = console_session_id + session + console_random + reply[8:40] + account
        is_password_correct = reply[40:].startswith(hmac.digest(password[:20], signed, algorithm))
        result.login, result.detail = (ACCEPTED, "") if is_password_correct else (REFUSED, "the password is wrong")
    elif status in _UNKNOWN_NAME:
        result.login = REFUSED
        result.detail = "the user does not exist"
    elif status in _WRONG_ROLE:
        result.login = FORBIDDEN
        result.detail = "the user is not an administrator"
    else:
        result.detail = f"RMCP+ status {status}"
