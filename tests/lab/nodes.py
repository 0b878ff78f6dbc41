"""Mock nodes that respond like the rehearsal's simulated nodes, served by threads of the test process."""

import socket
import ssl
import threading
from contextlib import suppress

from ansible_collections.groundcrew.openshift.plugins.module_utils._rehearsal.node import serve_connection

from .certificates import Certificate

PORTS = {"bootstrap": (6443, 22623), "master": (6443, 22623), "worker": (443, 80, 1936), "infra": (443, 80, 1936)}


class MockNodes:
    def __init__(self, host, directory):
        """`host` must have the addresses of all nodes. The certificate is written to `directory`."""
        self.host = host
        self.certificate = Certificate("node")
        self._listeners = {}
        (directory / "node.pem").write_text(self.certificate.pem + self.certificate.key_pem)
        self._server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._client_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._server_context.load_cert_chain(directory / "node.pem")
        self._server_context.num_tickets = 0
        self._client_context.check_hostname = False
        self._client_context.verify_mode = ssl.CERT_NONE

    def set_running(self, *nodes):
        """Make exactly `nodes` listen."""
        desired = {(node, port) for node in nodes for port in PORTS[node.role]}
        for key in set(self._listeners) - desired:
            self._listeners.pop(key).shutdown(socket.SHUT_RDWR)
        for node, port in desired - set(self._listeners):
            with self.host.enter_network():
                listener = self._listeners[node, port] = socket.create_server((node.get_ip(), port), reuse_port=True)
            threading.Thread(target=self._accept_connections, args=(listener, node, port), daemon=True).start()

    def _accept_connections(self, listener, node, port):
        with listener, suppress(OSError):
            while True:
                arguments = (listener.accept()[0], port, self._server_context, f"{node.name}:{port}")
                threading.Thread(target=serve_connection, args=arguments, daemon=True).start()

    def send_request(self, source, address, port, name, delay=0, seconds=5):
        """Connect from `source`, wait `delay` seconds, and return the "node:port" that responds or an error name."""
        with self.host.enter_network():
            connection = socket.socket()
        try:
            connection.settimeout(seconds)
            connection.bind((source, 0))
            connection.connect((address, port))
            threading.Event().wait(delay)
            if port != 80:
                connection = self._client_context.wrap_socket(connection, server_hostname=name)
                if connection.getpeercert(True) != ssl.PEM_cert_to_DER_cert(self.certificate.pem):
                    return "another certificate"
            connection.sendall(f"GET / HTTP/1.0\r\nHost: {name}\r\n\r\n".encode())
            head = connection.recv(4096).decode("latin-1").lower()
        except OSError as error:
            return type(error).__name__
        finally:
            connection.close()
        return head.partition("x-simulated-node: ")[2].partition("\r")[0] or "no node"
