"""Model of a load balancer: its listeners and pools, with inherited settings resolved."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

from .._node_services import NodeRequest
from .._parsing.source import SourceLocation, SourceMessage
from .._ports import INGRESS_PORTS
from .._system.daemon import DaemonStatus

# The maximum time that the API health check may take to detect a state change.
MAX_DETECTION_SECONDS = 30
# The API health check that remedies print and repairs write.
READYZ_DIRECTIVE = "option httpchk GET /readyz HTTP/1.0"
API_CHECK_OPTIONS = "check check-ssl verify none inter 10s fall 2 rise 3"


@dataclass
class Bind:
    """A listening address and port range. `address` is 0.0.0.0 or :: for a wildcard, or a name that did not resolve."""

    address: str
    first_port: int
    last_port: int
    location: SourceLocation
    tls: bool = False
    ipv6_only: bool = False
    expects_proxy_protocol: bool = False
    uncertainty: Optional[SourceMessage] = None

    JSON_KEYS = {"location": "place", "uncertainty": "doubt"}


@dataclass
class BackendServer:
    name: str
    host: str
    # If None, the balancer connects to the client's destination port plus `port_offset`.
    port: Optional[int]
    location: SourceLocation
    port_offset: int = 0
    addresses: list[str] = field(default_factory=list)
    backup: bool = False
    disabled: bool = False
    tls: bool = False
    sends_proxy_protocol: bool = False
    check: bool = False
    check_tls: bool = False
    check_port: Optional[int] = None
    interval_ms: int = 2000
    rise: int = 2
    fall: int = 3
    weight: int = 1
    max_connections: int = 0
    # HAProxy re-resolves `host` at run time.
    has_resolver: bool = False
    # From the runtime socket.
    status: str = ""
    check_result: str = ""
    check_sends_proxy_protocol: bool = False
    # The server whose health check result this one uses, as "backend/server" or "server".
    tracks: str = ""
    # The line with the ca-file against which the server's certificate is verified.
    ca_file_location: Optional[SourceLocation] = None
    is_ca_missing: bool = False
    # An unevaluated option that can change the result of the health check.
    probe_uncertainty: Optional[SourceMessage] = None

    JSON_KEYS = {
        "location": "place",
        "ca_file_location": "verifies",
        "is_ca_missing": "lacks_ca",
        "probe_uncertainty": "probe_doubt",
    }

    @property
    def detection_seconds(self) -> float:
        """The maximum time that the health check takes to detect a state change."""
        return self.interval_ms * max(self.rise, self.fall) / 1000


@dataclass
class AclTest:
    """One ACL line: sample fetch, match method and patterns. `fetch` is empty if the line is not evaluated."""

    fetch: str
    location: SourceLocation
    method: str = "str"
    ignore_case: bool = False
    values: list[str] = field(default_factory=list)

    JSON_KEYS = {"location": "place"}


@dataclass
class AclTerm:
    """A reference to an ACL, which is true if any of `tests` is true."""

    negated: bool
    tests: list[AclTest]


@dataclass
class ProxyRule:
    """A conditional rule. `condition` is an OR of ANDs; an empty one is always true.

    `action` is use_backend, accept, reject, or sample for a rule that only waits for the client's first bytes.
    """

    action: str
    location: SourceLocation
    backend: str = ""
    stage: str = ""
    unless: bool = False
    condition: list[list[AclTerm]] = field(default_factory=list)
    uncertainty: Optional[SourceMessage] = None

    JSON_KEYS = {"location": "place", "uncertainty": "doubt"}


@dataclass
class ProbeExpectation:
    kind: str
    pattern: str
    location: SourceLocation
    negated: bool = False

    JSON_KEYS = {"location": "place"}


@dataclass
class ProbeStep:
    """One connection of a health check. `location` is that of its request, if it has one."""

    location: SourceLocation
    # The server line determines whether TLS and the PROXY protocol are used.
    uses_server_options: bool = True
    port: Optional[int] = None
    tls: bool = False
    sends_proxy_protocol: bool = False
    connect_location: Optional[SourceLocation] = None
    # Only a ClientHello is sent (ssl-hello-chk).
    sends_tls_hello: bool = False
    request: Optional[NodeRequest] = None
    has_route_host: bool = False
    # The response is not parsed as HTTP (tcp-check).
    is_raw: bool = False
    expectations: list[ProbeExpectation] = field(default_factory=list)

    JSON_KEYS = {
        "location": "place",
        "uses_server_options": "follows_server",
        "connect_location": "connect_place",
        "sends_tls_hello": "says_hello",
        "has_route_host": "names_route",
    }


@dataclass
class Proxy:
    name: str
    kind: str
    location: SourceLocation
    mode: str = "tcp"
    disabled: bool = False
    binds: list[Bind] = field(default_factory=list)
    rules: list[ProxyRule] = field(default_factory=list)
    default_backend: str = ""
    waits_for_content: bool = False
    balance: str = "roundrobin"
    sticky: bool = False
    # The path of the HTTP health check; empty where the check is not HTTP.
    check_path: str = ""
    check_connects_tls: bool = False
    servers: list[BackendServer] = field(default_factory=list)
    # Where mode, balance, sticky and check_path were set.
    locations: dict[str, SourceLocation] = field(default_factory=dict)
    # Unevaluated directives that can turn a pass into a failure, or a failure into a pass.
    uncertainties: list[SourceMessage] = field(default_factory=list)
    # Unevaluated directives that can only cause a failure, by keyword.
    risks: dict[str, SourceMessage] = field(default_factory=dict)
    probe: list[ProbeStep] = field(default_factory=list)
    probe_uncertainty: Optional[SourceMessage] = None
    # There is no active health check. A failed connection is retried on the next server, unless `locations` has
    # the key gives_up.
    is_passive: bool = False

    JSON_KEYS = {
        "location": "place",
        "locations": "places",
        "uncertainties": "doubts",
        "probe_uncertainty": "probe_doubt",
    }


@dataclass
class Balancer:
    daemon: DaemonStatus
    proxies: list[Proxy] = field(default_factory=list)
    sockets: list[str] = field(default_factory=list)
    # Why the server states could not be read from the runtime socket; empty on success.
    runtime_read_error: str = ""
    # The SELinux domain of the running process.
    selinux_domain: str = ""
    # Addresses that keepalived may move to this host.
    floating_addresses: list[str] = field(default_factory=list)

    JSON_KEYS = {"runtime_read_error": "runtime_unread"}

    @property
    def title(self) -> str:
        return self.daemon.name.replace("haproxy", "HAProxy")


def is_member_port(port: int, service_port: int) -> bool:
    """Return whether a pool for `service_port` may use `port`. Ingress routers may be published as NodePorts."""
    return port == service_port or (service_port in INGRESS_PORTS and 30000 <= port <= 32767)
