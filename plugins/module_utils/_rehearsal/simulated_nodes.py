"""The listeners of the simulated nodes, and the client that finds out which node a frontend reaches."""

from __future__ import annotations

import os
import re
import secrets
import socket
import ssl
import threading
from contextlib import suppress

from .._node_services import TLS_PORTS
from .._ports import API
from .._system.tcp import open_socket
from .model import FrontendEndpoint, RehearsalScript, SimulatedNode
from .namespace import Namespace
from .node import REHEARSAL_PATH, TIMEOUT_SECONDS, read_head, serve_connection

# The result of `probe_frontend` if the server's certificate is not from a simulated node.
FOREIGN = ("", 0)


class SimulatedNodes:
    def __init__(self, namespace: Namespace, script: RehearsalScript, nodes: list[SimulatedNode]) -> None:
        self._namespace = namespace
        self.members = {node.name: node for node in nodes}
        self._listeners: dict[tuple[str, int], list[socket.socket]] = {}
        self._token = secrets.token_hex(8)
        self.unready = set[str]()
        self.probes = set[str]()
        self.connected_ports = set[str]()
        self.has_reported_unready = False
        self.uncertainties: dict[str, str] = {}
        self._server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._client_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._client_context.check_hostname = False
        self._client_context.verify_mode = ssl.CERT_NONE
        self._certificate = ssl.PEM_cert_to_DER_cert(script.identity.partition("\n\n")[0])
        with open(os.memfd_create("identity"), "w") as file:
            print(script.identity, file=file, flush=True)
            self._server_context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")

    def get_listening_nodes(self, ports: tuple[int, ...]) -> set[str]:
        return {name for name, port in self._listeners if port in ports}

    def set_listeners(self, ports: tuple[int, ...], names: set[str]) -> bool:
        """Make exactly the nodes in `names` listen on `ports`. Return whether any listener changed."""
        desired = {(name, port) for name in names for port in ports if port in self.members[name].ports}
        current = {key for key in self._listeners if key[1] in ports}
        for key in current - desired:
            for listener in self._listeners.pop(key):
                listener.shutdown(socket.SHUT_RDWR)
        for name, port in desired - current:
            self._listeners[name, port] = [
                self._namespace.create_socket(address, port) for address in self.members[name].addresses
            ]
            for listener in self._listeners[name, port]:
                listener.listen()
                threading.Thread(target=self._accept_connections, args=(listener, name, port), daemon=True).start()
        return desired != current

    def _accept_connections(self, listener: socket.socket, name: str, port: int) -> None:
        with listener, suppress(OSError):
            while True:
                threading.Thread(
                    target=self._serve_connection, args=(listener.accept()[0], name, port), daemon=True
                ).start()

    def _serve_connection(self, connection: socket.socket, name: str, port: int) -> None:
        self.connected_ports.add(f"{name}:{port}")
        exchange = serve_connection(
            connection, port, self._server_context, f"{self._token} {name} {port}", name not in self.unready
        )
        if exchange.uncertainty:
            self.uncertainties[str(port)] = exchange.uncertainty
        if port == API and exchange.request and exchange.request.path != REHEARSAL_PATH:
            self.probes.add(exchange.request.path)
            self.has_reported_unready |= exchange.status >= 500

    def probe_frontend(self, frontend: FrontendEndpoint, source: str = "") -> tuple[str, int] | None:
        """Connect to `frontend` from the simulated address `source`, or from this host if it is empty.

        Return the node and port that respond, FOREIGN, or None if no node responds.
        """
        connection = (
            self._namespace.create_socket(source) if source else open_socket(frontend.address, socket.SOCK_STREAM)
        )
        try:
            connection.settimeout(TIMEOUT_SECONDS)
            connection.connect((frontend.address, frontend.port))
            if frontend.port in TLS_PORTS:
                connection = self._client_context.wrap_socket(connection, server_hostname=frontend.name or None)
                if connection.getpeercert(binary_form=True) != self._certificate:
                    return FOREIGN
            connection.sendall(f"GET {REHEARSAL_PATH} HTTP/1.0\r\nHost: {frontend.name}\r\n\r\n".encode())
            match = re.search(rf"(?i)x-simulated-node: {self._token} (\S+) (\d+)", read_head(connection))
        except OSError:
            return None
        finally:
            connection.close()
        return (match[1], int(match[2])) if match else None
