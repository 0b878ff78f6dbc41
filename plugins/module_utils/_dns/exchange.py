"""Sends DNS queries that the controller has encoded, so that the host needs no DNS library."""

from __future__ import annotations

import base64
import heapq
import select
import socket
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from .._addresses import remove_duplicates, split_endpoint
from .._system.tcp import classify_socket_error, open_socket

TIMEOUT = "timeout"
_FIRST_RETRY_SECONDS = 0.25
# Resolvers drop bursts, so limit the unanswered queries that were sent within _BURST_SECONDS.
_MAX_BURST_SIZE = 64
_BURST_SECONDS = 0.05
_MAX_TCP_CONCURRENCY = 16


@dataclass
class EncodedQuery:
    """A query in base64. Its ID must be unique among those for one resolver."""

    resolver: str
    query: str
    tcp: bool = False


@dataclass
class EncodedReply:
    response: str = ""
    # TIMEOUT or a TCP connection state; empty on success.
    failure: str = TIMEOUT


@dataclass
class _PendingQuery:
    wire: bytes
    tcp: bool
    reply: EncodedReply = field(default_factory=EncodedReply)
    first_sent_at: float = 0.0

    def set_response(self, response: bytes) -> None:
        self.reply = EncodedReply(base64.b64encode(response).decode(), "")


def send_encoded_queries(messages: list[EncodedQuery], timeout: float) -> list[EncodedReply]:
    """Send `messages` to their resolvers in parallel, and return the replies in the same order."""
    queries = [_PendingQuery(base64.b64decode(message.query), message.tcp) for message in messages]
    resolvers = remove_duplicates(message.resolver for message in messages)

    def query_resolver(resolver: str) -> None:
        resolver_queries = [query for query, message in zip(queries, messages) if message.resolver == resolver]
        _ResolverClient(resolver, timeout).send_queries(resolver_queries)

    with ThreadPoolExecutor(max(1, len(resolvers))) as pool:
        list(pool.map(query_resolver, resolvers))
    return [query.reply for query in queries]


class _ResolverClient:
    def __init__(self, resolver: str, timeout: float) -> None:
        self.peer = split_endpoint(resolver, 53)
        self.timeout = timeout
        self.deadline = time.monotonic() + timeout
        self.tcp_pool = ThreadPoolExecutor(_MAX_TCP_CONCURRENCY)
        self.unanswered: dict[bytes, _PendingQuery] = {}

    def send_queries(self, queries: list[_PendingQuery]) -> None:
        with self.tcp_pool:
            for query in queries:
                if query.tcp:
                    self.tcp_pool.submit(self._exchange_tcp, query, self.deadline)
                else:
                    self.unanswered[query.wire[:2]] = query
            try:
                with open_socket(self.peer[0], socket.SOCK_DGRAM) as udp_socket:
                    udp_socket.connect(socket.getaddrinfo(*self.peer, flags=socket.AI_NUMERICHOST)[0][4])
                    self._exchange_udp(udp_socket)
            except OSError as error:
                state = classify_socket_error(error, self.peer[0])
                for query in self.unanswered.values():
                    query.reply = EncodedReply(failure=state)

    def _exchange_udp(self, udp_socket: socket.socket) -> None:
        send_schedule = [(0.0, order, query_id, _FIRST_RETRY_SECONDS) for order, query_id in enumerate(self.unanswered)]
        recent_sends: deque[tuple[float, bytes]] = deque()
        while self.unanswered:
            now = time.monotonic()
            recent_sends = deque(
                (sent_at, query_id)
                for sent_at, query_id in recent_sends
                if query_id in self.unanswered and now - sent_at < _BURST_SECONDS
            )
            while send_schedule and send_schedule[0][0] <= now and len(recent_sends) < _MAX_BURST_SIZE:
                _, order, query_id, retry_delay = heapq.heappop(send_schedule)
                query = self.unanswered.get(query_id)
                if query is None:
                    continue
                query.first_sent_at = query.first_sent_at or now
                if now >= query.first_sent_at + self.timeout:
                    del self.unanswered[query_id]
                    continue
                udp_socket.send(query.wire)
                recent_sends.append((now, query_id))
                heapq.heappush(
                    send_schedule,
                    (
                        min(now + retry_delay, query.first_sent_at + self.timeout),
                        order,
                        query_id,
                        min(retry_delay * 2, 1.0),
                    ),
                )
            if self.unanswered:
                self._receive_responses(udp_socket, min(max(send_schedule[0][0] - now, 0.005), _BURST_SECONDS))

    def _receive_responses(self, udp_socket: socket.socket, timeout: float) -> None:
        while select.select([udp_socket], [], [], timeout)[0]:
            timeout = 0
            response = udp_socket.recv(65535)
            query = self.unanswered.pop(response[:2], None) if len(response) >= 12 else None
            if query and response[2] & 0x02:  # Truncated.
                self.tcp_pool.submit(self._exchange_tcp, query, time.monotonic() + self.timeout)
            elif query:
                query.set_response(response)

    def _exchange_tcp(self, query: _PendingQuery, deadline: float) -> None:
        try:
            with socket.create_connection(self.peer, max(deadline - time.monotonic(), 0.01)) as stream:
                stream.sendall(len(query.wire).to_bytes(2, "big") + query.wire)
                received = b""
                while len(received) < 2 + int.from_bytes(received[:2], "big"):
                    stream.settimeout(max(deadline - time.monotonic(), 0.01))
                    chunk = stream.recv(65535)
                    if not chunk:
                        query.reply = EncodedReply(failure="closed")
                        return
                    received += chunk
                query.set_response(received[2:])
        except socket.timeout:
            query.reply = EncodedReply()
        except OSError as error:
            query.reply = EncodedReply(failure=classify_socket_error(error, self.peer[0]))
