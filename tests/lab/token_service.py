"""A mock of a registry's token service. Appends each Authorization header to /run/logins."""

import json
import ssl
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class TokenHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        authorization = self.headers.get("Authorization", "")
        with open("/run/logins", "a") as log:
            log.write(f"{authorization}\n")
        token = json.loads(Path("/etc/tokens.json").read_text()).get(authorization)
        self.send_response(200 if token else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"token": token}).encode())


Path("/run/logins").touch()
server = HTTPServer(("", 5001), TokenHandler)
if Path("/etc/tokens.pem").read_text():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("/etc/tokens.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
