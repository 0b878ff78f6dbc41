"""Models the responses of a node's API server, machine config server and router to an unauthenticated client."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ._ports import API, HTTP, HTTPS, IGNITION, ROUTER_HEALTH

CONTROL_PORTS = (API, IGNITION)
ROUTER_PORTS = (HTTPS, HTTP, ROUTER_HEALTH)
TLS_PORTS = (API, IGNITION, HTTPS)
# The router's health port accepts both TLS and plain HTTP.
PLAIN_PORTS = (HTTP, ROUTER_HEALTH)
SERVICE_NAMES = {
    API: "the API",
    IGNITION: "the machine config server",
    HTTPS: "the router",
    HTTP: "the router",
    ROUTER_HEALTH: "the router",
}
_ROUTER_MONITOR = "/_______internal_router_healthz"


@dataclass
class NodeRequest:
    method: str = "GET"
    path: str = "/"
    version: str = "HTTP/1.0"
    has_host: bool = False
    has_query: bool = False


@dataclass(frozen=True)
class NodeReply:
    status: int
    body: str = ""
    # False if the real response contains more than `body`.
    is_complete: bool = True


def parse_request(head: str) -> NodeRequest:
    request_line = head.partition("\n")[0]
    method, target, version = [*request_line.split(), "", "", ""][:3]
    # The query string is discarded because it can contain a token.
    path, query_separator, _query = re.sub(r"^https?://[^/]*/?", "/", target).partition("?")
    return NodeRequest(method, path, version, bool(re.search(r"(?im)^host:", head)), bool(query_separator))


def simulate_reply(port: int, request: NodeRequest, tls: bool, ready: bool = True) -> NodeReply | None:
    """Return a node's reply to `request` on `port`, or None if the node closes the connection without a reply.

    A request to the router is assumed to be for a host name without a route.
    """
    if port not in (TLS_PORTS if tls else PLAIN_PORTS) and port != ROUTER_HEALTH:
        is_recognized_as_http = port in CONTROL_PORTS and request.method in ("GET", "HEAD", "POST", "PUT", "OPTIONS")
        return NodeReply(400, "Client sent an HTTP request to an HTTPS server.\n") if is_recognized_as_http else None
    if port in (HTTPS, HTTP):
        reply = _simulate_router_reply(port, request)
    else:
        reply = _simulate_go_server_reply(request) or _simulate_service_reply(port, request, ready)
    return NodeReply(reply.status) if request.method == "HEAD" else reply


def _simulate_router_reply(port: int, request: NodeRequest) -> NodeReply:
    if not re.fullmatch(r"HTTP/\d\.\d", request.version):
        return NodeReply(400, is_complete=False)
    if port == HTTP and request.path == _ROUTER_MONITOR:
        return NodeReply(200, "Service ready.", False)
    return NodeReply(503, "Application is not available", False)


def _simulate_go_server_reply(request: NodeRequest) -> NodeReply | None:
    """Return the reply that Go's HTTP server sends before any handler runs, or None if `request` reaches a handler."""
    if not re.fullmatch(r"HTTP/1\.\d", request.version) or not re.match(r"/|\*$", request.path):
        return NodeReply(400, "400 Bad Request")
    if request.version != "HTTP/1.0" and not request.has_host:
        return NodeReply(400, "400 Bad Request: missing required Host header")
    return NodeReply(200) if (request.method, request.path) == ("OPTIONS", "*") else None


def _simulate_service_reply(port: int, request: NodeRequest, ready: bool) -> NodeReply:
    path = request.path
    healthy_reply = NodeReply(200, "ok", not request.has_query)
    if port == ROUTER_HEALTH:
        return (
            healthy_reply
            if re.fullmatch(r"/healthz(/ready)?(/backend-http)?", path)
            else NodeReply(401, is_complete=False)
        )
    if port == IGNITION:
        if request.method not in ("GET", "HEAD"):
            return NodeReply(405)
        if path.startswith("/config/"):
            return NodeReply(200, '{"ignition": {}}', False)
        return NodeReply(200 if path == "/healthz" else 404)
    # RBAC uses the HTTP method as the verb, and allows anonymous clients only to get these paths.
    if request.method.upper() == "GET" and path in ("/readyz", "/healthz", "/livez"):
        return healthy_reply if ready or path != "/readyz" else NodeReply(500, "readyz check failed", False)
    if request.method.upper() == "GET" and re.match(r"/version/?$|/\.well-known/oauth-authorization-server$", path):
        return NodeReply(200, '{"major": "1", "minor": "", "gitVersion": "v1."}' if "version" in path else "{}", False)
    return NodeReply(403, '{"kind":"Status","status":"Failure","reason":"Forbidden","code":403}', False)
