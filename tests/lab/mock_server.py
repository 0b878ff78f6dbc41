"""Serves as a simulated node over TLS or, without a certificate, as a web server.

Usage: mock_server.py ADDRESS PORT [CERTIFICATE_AND_KEY [unready]]
"""

import http.server
import socketserver
import ssl
import sys

from ansible_collections.groundcrew.openshift.plugins.module_utils._rehearsal.node import serve_connection

ADDRESS = sys.argv[1]
PORT = int(sys.argv[2])


class PageHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/" else 404)
        self.end_headers()
        self.wfile.write(ADDRESS.encode())

    def log_message(self, *_):
        pass


class NodeHandler(socketserver.BaseRequestHandler):
    def handle(self):
        serve_connection(self.request, PORT, context, ADDRESS, "unready" not in sys.argv)


if sys.argv[3:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[3])
socketserver.ThreadingTCPServer.allow_reuse_address = True
socketserver.ThreadingTCPServer((ADDRESS, PORT), NodeHandler if sys.argv[3:] else PageHandler).serve_forever()
