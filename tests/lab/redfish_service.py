"""Mock Redfish BMCs, one per port in /etc/bmcs.json. Each request is logged to /run/bmc.log."""

import base64
import json
import ssl
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BMCS = json.loads(Path("/etc/bmcs.json").read_text())
LOCK = threading.Lock()
ACTIVE_REQUESTS = Counter()


class Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        port = self.server.server_port
        bmc = BMCS[str(port)]
        path = self.path.rstrip("/")
        login = base64.b64decode(self.headers.get("Authorization", "Basic ")[6:]).decode()
        is_refused = path != "/redfish/v1" and login != bmc["login"]
        with LOCK, open("/run/bmc.log", "a") as log:
            ACTIVE_REQUESTS[port] += 1
            record = {
                "port": port,
                "method": self.command,
                "refused": is_refused,
                "login": login,
                "busy": ACTIVE_REQUESTS[port],
            }
            print(json.dumps(record), file=log)
        resource = 401 if is_refused else bmc["resources"].get(path, 404)
        time.sleep(60 if resource == "silence" else bmc["delay"])
        if isinstance(resource, int):
            status = resource
            body = {"error": {"message": login}}
        elif isinstance(resource, list):
            status, body = resource
        else:
            status = 200
            body = resource
        with LOCK:
            ACTIVE_REQUESTS[port] -= 1
        self.send_response(status)
        if bmc["requires_trailing_slash"] and status == 200 and not self.path.endswith("/"):
            self._headers_buffer = []
            self.send_response(308)
            self.send_header("Location", f"{path}/")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = handle_request

    def log_message(self, *_):
        pass


CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
CONTEXT.load_cert_chain("/etc/bmc.pem")
for number in BMCS:
    server = ThreadingHTTPServer(("", int(number)), Handler)
    server.socket = CONTEXT.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever).start()
