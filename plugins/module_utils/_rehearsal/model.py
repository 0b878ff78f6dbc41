"""The input and the results of a rehearsal."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

FAILOVER_SECONDS = 30


class RehearsalAbortedError(Exception):
    pass


@dataclass
class SimulatedNode:
    name: str
    addresses: list[str]
    ports: list[int]
    is_master: bool = False


@dataclass(frozen=True)
class FrontendEndpoint:
    """A load balancer address and port, and the host name that clients request there."""

    name: str
    address: str
    port: int


@dataclass
class RehearsalScript:
    interface: str
    simulated_nodes: list[SimulatedNode]
    frontends: list[FrontendEndpoint]
    probe_seconds: float
    # A PEM certificate and key that are generated for this run.
    identity: str = field(default="", repr=False)
    # The tests to run. `failover` and `hairpin` name the frontend to test.
    paths: bool = False
    failover: Optional[FrontendEndpoint] = None
    hairpin: Optional[FrontendEndpoint] = None

    @property
    def state_change_timeout(self) -> float:
        """Seconds for a member to be marked up or down: three health checks, one just missed, and its timeout."""
        return 4 * self.probe_seconds + 5


@dataclass
class PathResult:
    frontend: FrontendEndpoint
    reached: list[str] = field(default_factory=list)
    # Each "node:port" that was reached on a different port than the frontend's.
    wrong_port_targets: list[str] = field(default_factory=list)
    # The TLS handshake returned a certificate that is not from a simulated node.
    foreign: bool = False

    JSON_KEYS = {"frontend": "front", "wrong_port_targets": "astray"}


@dataclass
class Failover:
    node: str
    # How long the unready node kept receiving traffic, and whether the balancer then removed it.
    seconds: float
    was_removed: bool
    # The HTTP paths that the balancer's health checks requested on the API port.
    probes: list[str]

    JSON_KEYS = {"was_removed": "left"}


@dataclass
class Hairpin:
    node: str
    works: bool


@dataclass
class RehearsalResult:
    denied: bool = False
    # Why the rehearsal did not start or was aborted.
    problem: str = ""
    # The current owner of each address that is already in use.
    address_owners: dict[str, str] = field(default_factory=dict)
    simulated_nodes: list[str] = field(default_factory=list)
    paths: list[PathResult] = field(default_factory=list)
    # Each "node:port" that accepted a connection, including health checks.
    connected_ports: list[str] = field(default_factory=list)
    # Each "node:port" where a node outside the control plane received a connection to a control-plane port.
    unexpected_connections: list[str] = field(default_factory=list)
    # By port, or "" for all ports: why a simulated node may be missed although the real node would be reached.
    uncertainties: dict[str, str] = field(default_factory=dict)
    failover: Optional[Failover] = None
    hairpin: Optional[Hairpin] = None

    JSON_KEYS = {
        "address_owners": "held",
        "simulated_nodes": "taken",
        "connected_ports": "touched",
        "unexpected_connections": "knocks",
        "uncertainties": "doubts",
    }
