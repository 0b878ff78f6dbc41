"""Predicts whether a pool's health check succeeds on a running node."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import dataclass

from .._node_services import (
    CONTROL_PORTS,
    PLAIN_PORTS,
    ROUTER_PORTS,
    SERVICE_NAMES,
    NodeReply,
    NodeRequest,
    simulate_reply,
)
from .._parsing.source import SourceLocation, SourceMessage
from .._ports import HTTP, HTTPS
from .balancer import BackendServer, ProbeExpectation, ProbeStep, Proxy
from .routing import search_pattern


@dataclass
class HealthCheckFailure:
    """The reason why a health check always fails or, unless `is_certain`, may fail."""

    source_message: SourceMessage
    is_certain: bool = True


def get_probe_steps(backend: Proxy) -> list[ProbeStep]:
    if backend.probe or not backend.check_path:
        return backend.probe or [ProbeStep(backend.location)]
    # Older evidence has only `check_path`.
    uses_tls = backend.check_connects_tls
    location = backend.locations.get("check_path", backend.location)
    return [ProbeStep(location, not uses_tls, tls=uses_tls, request=NodeRequest(path=backend.check_path))]


def predict_health_check_failure(
    backend: Proxy, server: BackendServer, port: int, open_ports: Container[int]
) -> HealthCheckFailure | None:
    """Return why the health check of `backend` fails for `server`, or None if it passes.

    `port` is the server's traffic port. `open_ports` are the standard node ports on which this node listens.
    """
    if uncertainty := backend.probe_uncertainty or server.probe_uncertainty:
        return HealthCheckFailure(uncertainty, is_certain=False)
    results = [_evaluate_step(step, server, port, open_ports) for step in get_probe_steps(backend)]
    return max(filter(None, results), key=lambda failure: failure.is_certain, default=None)


def _make_failure(location: SourceLocation, message: str, is_certain: bool = True) -> HealthCheckFailure:
    return HealthCheckFailure(SourceMessage(location, message), is_certain)


def _evaluate_step(
    step: ProbeStep, server: BackendServer, traffic_port: int, open_ports: Container[int]
) -> HealthCheckFailure | None:
    port = step.port or server.check_port or traffic_port
    options_location = server.location if step.uses_server_options else step.connect_location or step.location
    # A health check with a separate port does not inherit ssl from the server line.
    inherits_tls = step.uses_server_options and not server.check_port and server.tls
    uses_tls = step.tls or (step.uses_server_options and server.check_tls) or inherits_tls
    sends_proxy_header = step.sends_proxy_protocol or (step.uses_server_options and server.check_sends_proxy_protocol)
    if port not in (*CONTROL_PORTS, *ROUTER_PORTS):
        if port == traffic_port and not step.request and not uses_tls:
            return None
        return _make_failure(options_location, f"the service on port {port} is not known", is_certain=False)
    if port not in open_ports:
        return _make_failure(step.connect_location or server.location, f"nothing listens on port {port} of this node")
    if not uses_tls and not step.request and not step.sends_tls_hello:
        return None
    if sends_proxy_header:
        message = f"{SERVICE_NAMES[port]} does not accept the PROXY protocol"
        return _make_failure(options_location, message, is_certain=port not in (HTTPS, HTTP))
    if (uses_tls or step.sends_tls_hello) and port == HTTP:
        return _make_failure(
            step.location if step.sends_tls_hello else options_location, f"port {port} does not accept TLS"
        )
    if step.sends_tls_hello and uses_tls:
        return _make_failure(step.location, "ssl-hello-chk sends its ClientHello inside the TLS session of check-ssl")
    failure = _evaluate_request(step, step.request, port, uses_tls, options_location) if step.request else None
    if not failure and uses_tls and server.ca_file_location:
        message = "it is not known whether this CA signs the nodes' certificates"
        return _make_failure(server.ca_file_location, message, is_certain=False)
    return failure


def _evaluate_request(
    step: ProbeStep, request: NodeRequest, port: int, uses_tls: bool, options_location: SourceLocation
) -> HealthCheckFailure | None:
    reply = simulate_reply(port, request, uses_tls)
    results: dict[SourceLocation, bool | None] = {}
    if reply:
        results = {expected.location: _evaluate_expectation(expected, reply, step) for expected in step.expectations}
    unmet_locations = [location for location, result in results.items() if not result]
    if reply and not unmet_locations and (step.expectations or step.is_raw or 200 <= reply.status < 400):
        return None
    if not reply or (not uses_tls and port not in PLAIN_PORTS):
        return _make_failure(options_location, f"port {port} requires TLS, but the health check uses plain HTTP")
    if port in (HTTPS, HTTP) and step.has_route_host:
        return _make_failure(step.location, "it is not known whether this route responds", is_certain=False)
    if unmet_locations and False not in results.values():
        return _make_failure(unmet_locations[0], "this expect rule is not evaluated", is_certain=False)
    request_text = f"{request.method} {request.path}"
    if reply.status == 400 and request.version != "HTTP/1.0":
        request_text += f" {request.version}"
        if not request.has_host:
            request_text += " without a Host header"
    message = f"{SERVICE_NAMES[port]} answers {request_text} on port {port} with {reply.status}"
    if unmet_locations and reply.status < 400:
        return _make_failure(unmet_locations[0], f"{message}, which does not match this expect rule")
    return _make_failure(step.location, message)


def _evaluate_expectation(expected: ProbeExpectation, reply: NodeReply, step: ProbeStep) -> bool | None:
    """Return whether `reply` satisfies `expected`, or None if that cannot be evaluated."""
    if expected.kind == "status":
        result = _match_status(expected.pattern, reply.status)
    elif expected.kind == "rstatus":
        result = search_pattern(expected.pattern, str(reply.status))
    elif expected.kind in ("string", "rstring"):
        result = _match_body(expected, reply, step)
    else:
        result = None
    return result if result is None else result != expected.negated


def _match_status(pattern: str, status: int) -> bool | None:
    ranges = [re.fullmatch(r"(\d+)(?:-(\d+))?", text) for text in pattern.split(",")]
    if not all(ranges):
        return None
    return any(int(match[1]) <= status <= int(match[2] or match[1]) for match in ranges if match)


def _match_body(expected: ProbeExpectation, reply: NodeReply, step: ProbeStep) -> bool | None:
    text = reply.body
    if step.is_raw and step.request:
        text = f"{step.request.version} {reply.status} {'OK' if reply.status == 200 else ''}\r\n\r\n{text}"
    result = expected.pattern in text if expected.kind == "string" else search_pattern(expected.pattern, text)
    # Headers are not modelled, so a mismatch on a raw response is conclusive only for a pattern with a status code.
    is_conclusive = bool(re.search(r"\b\d{3}\b", expected.pattern)) if step.is_raw else reply.is_complete
    return result if result or is_conclusive else None
