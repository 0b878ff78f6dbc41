"""Connects to TCP ports without sending data, and classifies connection failures."""

from __future__ import annotations

import errno
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .._addresses import get_address_family, normalize_address
from .network import is_absent_neighbour, resolve_names

OPEN = "open"
CLOSED = "closed"
REFUSED = "refused"
FILTERED = "filtered"
NO_ROUTE = "no_route"
UNRESOLVED = "unresolved"
_WAIT_FOR_CLOSE_SECONDS = 0.2
_MAX_CONCURRENCY = 256


@dataclass(frozen=True)
class TcpTarget:
    host: str
    port: int


@dataclass
class Connection:
    host: str
    port: int
    state: str
    address: str = ""
    source: str = ""

    @property
    def accepted(self) -> bool:
        return self.state in (OPEN, CLOSED)


def connect_all(targets: list[TcpTarget], timeout: float) -> list[Connection]:
    """Connect to every address of every target in `targets`, and return one result per address."""
    resolved = resolve_names((target.host for target in targets if not normalize_address(target.host)), timeout)
    attempts = [
        Connection(target.host, target.port, UNRESOLVED, address)
        for target in targets
        for address in resolved.get(target.host) or [normalize_address(target.host) or ""]
    ]
    with ThreadPoolExecutor(_MAX_CONCURRENCY) as pool:
        list(pool.map(lambda attempt: _connect(attempt, timeout), [attempt for attempt in attempts if attempt.address]))
    return attempts


def open_socket(address: str, kind: int) -> socket.socket:
    return socket.socket(socket.AF_INET6 if get_address_family(address) == 6 else socket.AF_INET, kind)


def classify_socket_error(error: OSError, address: str) -> str:
    if isinstance(error, socket.timeout) or error.errno == errno.ETIMEDOUT:
        return NO_ROUTE if is_absent_neighbour(address) else FILTERED
    if error.errno == errno.ECONNREFUSED:
        return REFUSED
    return CLOSED if error.errno in (errno.ECONNRESET, errno.EPIPE) else NO_ROUTE


def _connect(attempt: Connection, timeout: float) -> None:
    try:
        with open_socket(attempt.address, socket.SOCK_STREAM) as stream:
            stream.settimeout(timeout)
            stream.connect((attempt.address, attempt.port))
            attempt.source = stream.getsockname()[0]
            stream.settimeout(_WAIT_FOR_CLOSE_SECONDS)
            try:
                attempt.state = OPEN if stream.recv(1) else CLOSED
            except socket.timeout:
                attempt.state = OPEN
    except OSError as error:
        attempt.state = classify_socket_error(error, attempt.address)
