"""Serves one connection to a simulated node."""

from __future__ import annotations

import re
import socket
import ssl
import time
from dataclasses import dataclass
from http import HTTPStatus

from .._node_services import ROUTER_PORTS, NodeRequest, parse_request, simulate_reply
from .._ports import HTTP, HTTPS
from .._system.deadline import DeadlineReader

TIMEOUT_SECONDS = 2
REHEARSAL_PATH = "/rehearsal"
_TLS_RECORD = b"\x16"
_PROXY_HEADERS = (b"PROXY", b"\r\n\r\n\0")


@dataclass
class NodeExchange:
    request: NodeRequest | None = None
    status: int = 0
    # Why a real node may have responded differently.
    uncertainty: str = ""


def read_head(connection: socket.socket) -> str:
    head = b""
    reader = DeadlineReader(connection.recv, time.monotonic() + TIMEOUT_SECONDS)
    while b"\r\n\r\n" not in head and len(head) < 8192 and (chunk := reader.read(4096)):
        head += chunk
        if head.count(b" ") == 1 and head.endswith(b"\n"):  # HTTP 0.9, as in F5's default monitor.
            break
    return head.decode("latin-1")


def serve_connection(
    connection: socket.socket, port: int, context: ssl.SSLContext, node_id: str, ready: bool = True
) -> NodeExchange:
    """Respond as a node does on `port`, then close `connection`. A response header identifies the node as `node_id`."""
    exchange = NodeExchange()
    connection.settimeout(TIMEOUT_SECONDS)
    try:
        first_bytes = connection.recv(5, socket.MSG_PEEK)
        tls = first_bytes.startswith(_TLS_RECORD)
        if first_bytes in _PROXY_HEADERS:
            if port in ROUTER_PORTS:
                exchange.uncertainty = (
                    "the balancer sends the PROXY protocol, which the router must be configured to accept"
                )
        elif first_bytes and not (tls and port == HTTP):
            connection = context.wrap_socket(connection, server_side=True) if tls else connection
            if head := read_head(connection):
                connection.sendall(_build_response(exchange, head, port, tls, node_id, ready).encode())
    except OSError as error:
        if re.search("UNKNOWN_CA|CERTIFICATE", str(error)):
            exchange.uncertainty = "the health check verifies certificates, and simulated nodes use a self-signed one"
    finally:
        connection.close()
    return exchange


def _build_response(exchange: NodeExchange, head: str, port: int, tls: bool, node_id: str, ready: bool) -> str:
    request = exchange.request = parse_request(head)
    reply = simulate_reply(port, request, tls, ready)
    if not reply:
        return ""
    if port in (HTTPS, HTTP) and request.path != REHEARSAL_PATH and re.search(r"(?im)^host:.*\.apps\.", head):
        exchange.uncertainty = "the health check requests an OpenShift route, and simulated nodes have no routes"
    exchange.status = reply.status
    version = "HTTP/1.1" if request.version == "HTTP/1.1" else "HTTP/1.0"
    lines = [f"{version} {reply.status} {HTTPStatus(reply.status).phrase}"]
    # A request that a real node would reject must not count as having reached the node.
    if reply.status != HTTPStatus.BAD_REQUEST:
        lines.append(f"X-Simulated-Node: {node_id}")
    lines += ["Connection: close", f"Content-Length: {len(reply.body)}"]
    return "\r\n".join([*lines, "", reply.body])
