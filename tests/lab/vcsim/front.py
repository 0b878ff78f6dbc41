"""A reverse proxy for the simulator that terminates TLS and logs each call to /run/calls.

It adds what the simulator does not implement, following VMware's API reference: paging, missing privileges, faults,
hangs and the CA download.
"""

import http.client
import io
import itertools
import json
import re
import ssl
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ENVELOPE = (
    '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns:xsd="http://www.w3.org/2001/XMLSchema" '
    'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><s:Body>{}</s:Body></s:Envelope>'
)
FAULT = (
    "<s:Fault><faultcode>ServerFaultCode</faultcode><faultstring>no</faultstring>"
    '<detail><{0}Fault xmlns="urn:vim25" xsi:type="{0}">{1}</{0}Fault></detail></s:Fault>'
)
DETAILS = {
    "NoPermission": '<object type="Folder">group-d1</object><privilegeId>System.View</privilegeId>',
    "SystemError": "<reason>no</reason>",
}
page_tokens = itertools.count(1)
remaining_pages = {}
last_role_privileges = []
granted_privileges = {}


def build_page(method, objects, page_size):
    """Return the response to `method` with the first `page_size` of `objects`, and store the rest under a token."""
    token = str(next(page_tokens))
    token_element = ""
    if len(objects) > page_size:
        remaining_pages[token] = (objects[page_size:], page_size)
        token_element = f"<token>{token}</token>"
    value = f"<returnval>{token_element}{''.join(objects[:page_size])}</returnval>" if objects else ""
    return ENVELOPE.format(f'<{method}Response xmlns="urn:vim25">{value}</{method}Response>')


def remove_privileges(response_body, withheld):
    """Remove the privileges in `withheld` (by object type) from `response_body`, unless they were granted since."""

    def filter_entity(match):
        text = match[0]
        entity_type, entity_id = re.search(r'<entity type="(\w+)">([^<]+)', text).groups()
        for name in set(withheld.get(entity_type, [])) - set(granted_privileges.get(entity_id, [])):
            text = text.replace(f"<privileges>{name}</privileges>", "")
            text = text.replace(f"{name}</privId><isGranted>true", f"{name}</privId><isGranted>false")
        return text

    return re.sub("<returnval>.*?</returnval>", filter_entity, response_body, flags=re.S)


class ProxyHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def send_reply(self, status, body, cookie=None):
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        if cookie:
            self.send_header("Set-Cookie", cookie)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        rules = json.loads(Path("/etc/vcenter/rules.json").read_text())
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        soap_method = re.search(r"Body>\s*<(\w+)", body)
        method = soap_method[1] if soap_method else f"{self.command} {self.path.partition('?')[0]}"
        with open("/run/calls", "a") as calls:
            calls.write(f"{method}\n")
        rule = rules.get(method)
        if rule == "hang":
            time.sleep(3600)
        elif isinstance(rule, int) and rule:
            self.send_reply(rule, "<html>no</html>")
        elif rule:
            self.send_reply(500, ENVELOPE.format(FAULT.format(rule, DETAILS[rule])))
        elif self.path == "/certs/download.zip":
            with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
                archive.write("/etc/vcenter/ca.pem", "certs/lin/ca.0")
            self.send_reply(200, content.getvalue())
        elif method == "ContinueRetrievePropertiesEx":
            token = re.search("<token[^>]*>(.*)</token>", body)[1]
            self.send_reply(200, build_page(method, *remaining_pages.pop(token)))
        else:
            self.send_to_simulator(method, body, rules)

    def send_to_simulator(self, method, body, rules):
        simulator = http.client.HTTPConnection("127.0.0.1", 8989)
        simulator.request(self.command, self.path, body.encode(), dict(self.headers))
        response = simulator.getresponse()
        response_body = response.read().decode()
        max_objects = re.search(r"<maxObjects>(\d+)", body)
        if max_objects and response.status == 200:
            objects = re.findall("<objects>.*?</objects>", response_body, re.S)
            response_body = build_page(method, objects, min(int(max_objects[1]), rules["page"]))
        elif "PrivilegeOnEntities" in method:
            response_body = remove_privileges(response_body, rules["withheld"])
        elif method == "AddAuthorizationRole":
            last_role_privileges[:] = re.findall("<privIds[^>]*>([^<]+)", body)
        elif method == "SetEntityPermissions":
            granted_privileges[re.search("<entity [^>]*>([^<]+)", body)[1]] = list(last_role_privileges)
        self.send_reply(response.status, response_body, response.headers.get("Set-Cookie"))

    do_GET = do_DELETE = do_POST


def serve_tls(port):
    server = ThreadingHTTPServer(("", port), ProxyHandler)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("/etc/vcenter/tls.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()


Path("/run/calls").touch()
serve_tls(443)
