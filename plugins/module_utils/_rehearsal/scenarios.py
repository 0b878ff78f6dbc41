"""The rehearsal's tests: which nodes are reached, failover from an unready master, and hairpin connections."""

from __future__ import annotations

import random
import select
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .._addresses import filter_by_family, get_address_family, remove_duplicates
from .._node_services import CONTROL_PORTS, ROUTER_PORTS, TLS_PORTS
from .model import (
    FAILOVER_SECONDS,
    Failover,
    FrontendEndpoint,
    Hairpin,
    PathResult,
    RehearsalAbortedError,
    RehearsalScript,
)
from .relay import Relay
from .simulated_nodes import FOREIGN, SimulatedNodes

_PAUSE_SECONDS = 0.25
# This many consecutive responses from other masters show that the unready master was removed.
_MIN_RESPONSES_AFTER_REMOVAL = 18
_PINNED_BY_SOURCE = (
    "the pool hashes by source address without health checks or retries, and no tested source may map to that member"
)
ProbeResponse = tuple[FrontendEndpoint, str, tuple[str, int]]


@dataclass
class _PortGroup:
    """The paths of one group of ports that still have unreached nodes. The first path determines which nodes listen.

    A balancer may run the health check for one port on another port of the group, so they open and close together.
    """

    ports: tuple[int, ...]
    pending_paths: list[PathResult]
    last_progress_at: float


class Scenarios:
    def __init__(self, script: RehearsalScript, nodes: SimulatedNodes, relay: Relay, pool: ThreadPoolExecutor) -> None:
        self.script = script
        self.nodes = nodes
        self.relay = relay
        self.pool = pool
        self.masters = {name for name, node in nodes.members.items() if node.is_master}
        self._resolved_addresses = set[str]()

    def _list_source_addresses(self, frontend: FrontendEndpoint, names: set[str] | None = None) -> list[str]:
        if frontend.address not in self._resolved_addresses and not self.relay.resolve_next_hop(frontend.address):
            return []
        self._resolved_addresses.add(frontend.address)
        addresses = (address for name in names or self.nodes.members for address in self.nodes.members[name].addresses)
        return filter_by_family(get_address_family(frontend.address), addresses)

    def _probe_frontends(self, frontends: list[FrontendEndpoint], names: set[str] | None = None) -> list[ProbeResponse]:
        """Connect to `frontends` from this host and from two simulated nodes, since a balancer may hash the source."""
        time.sleep(_PAUSE_SECONDS)
        probes = []
        for frontend in frontends:
            sources = self._list_source_addresses(frontend, names)
            probes += [(frontend, source) for source in ["", *random.sample(sources, min(2, len(sources)))]]
        responses = list(self.pool.map(lambda probe: self.nodes.probe_frontend(*probe), probes))
        if self.relay.address_conflict:
            raise RehearsalAbortedError(self.relay.address_conflict)
        if _is_controller_disconnected():
            raise RehearsalAbortedError("the connection to the controller was closed")
        return [(*probe, response) for probe, response in zip(probes, responses) if response]

    def _get_unreached_nodes(self, path: PathResult) -> set[str]:
        expected = {name for name, node in self.nodes.members.items() if path.frontend.port in node.ports}
        return set() if path.foreign or path.wrong_port_targets else expected - set(path.reached)

    def find_foreign_frontends(self) -> list[FrontendEndpoint]:
        """Return the frontends that complete a TLS handshake before any simulated node listens.

        A running cluster may be behind them, and must not lose traffic to a simulated node.
        """
        frontends = [frontend for frontend in self.script.frontends if frontend.port in TLS_PORTS]
        return [
            frontend
            for frontend, response in zip(frontends, self.pool.map(self.nodes.probe_frontend, frontends))
            if response == FOREIGN
        ]

    def check_paths(self, foreign: list[FrontendEndpoint]) -> list[PathResult]:
        """Find the nodes that each frontend reaches, except for the port groups of the frontends in `foreign`.

        A node stops listening once it is reached, so that the balancer also uses backups and all members of a hash.
        """
        port_sets = [
            ports for ports in (CONTROL_PORTS, ROUTER_PORTS) if all(frontend.port not in ports for frontend in foreign)
        ]
        paths = {
            frontend: PathResult(frontend)
            for frontend in self.script.frontends
            if any(frontend.port in ports for ports in port_sets)
        }
        port_groups = [
            _PortGroup(ports, [path for path in paths.values() if path.frontend.port in ports], time.monotonic())
            for ports in port_sets
        ]
        for group in port_groups:
            self.nodes.set_listeners(group.ports, set(self.nodes.members))
        responses: list[ProbeResponse] = []
        while frontends := [path.frontend for group in port_groups for path in group.pending_paths]:
            new_responses = self._probe_frontends(frontends)
            responses += new_responses
            progressed_frontends = [
                frontend for frontend, _, response in new_responses if _record_response(paths[frontend], response)
            ]
            for group in port_groups:
                if group.pending_paths:
                    self._update_listeners(
                        group, any(frontend.port in group.ports for frontend in progressed_frontends)
                    )
        # A control-plane pool without failover stalls the install, so only ingress ports get this uncertainty.
        for path in paths.values():
            if (
                path.frontend.port in ROUTER_PORTS
                and self._get_unreached_nodes(path)
                and self._is_pinned_by_source(path, responses)
            ):
                self.nodes.uncertainties[str(path.frontend.port)] = _PINNED_BY_SOURCE
        self.nodes.set_listeners(ROUTER_PORTS, set())
        return [*paths.values(), *(PathResult(frontend, foreign=True) for frontend in foreign)]

    def _is_pinned_by_source(self, path: PathResult, responses: list[ProbeResponse]) -> bool:
        """Return whether the balancer keeps each source address on one member, even if only another member listens."""
        pairs = {(source, response[0]) for frontend, source, response in responses if frontend == path.frontend}
        members_by_source = dict(pairs)
        if len(path.reached) < 2 or len(members_by_source) < len(pairs):
            return False
        listening_member = path.reached[0]
        self.nodes.set_listeners(ROUTER_PORTS, {listening_member})
        deadline = time.monotonic() + self.script.state_change_timeout
        while time.monotonic() < deadline:
            for _, source, response in self._probe_frontends([path.frontend]):
                if members_by_source.get(source, response[0]) != response[0]:
                    return False
        return True

    def _update_listeners(self, group: _PortGroup, has_progress: bool) -> None:
        now = time.monotonic()
        if has_progress:
            group.last_progress_at = now
        if now - group.last_progress_at > self.script.state_change_timeout:
            timed_out_nodes = self._get_unreached_nodes(group.pending_paths.pop(0))
            # Paths with the same unreached nodes have waited equally long.
            group.pending_paths = [
                path for path in group.pending_paths if self._get_unreached_nodes(path) != timed_out_nodes
            ]
            group.last_progress_at = now
        group.pending_paths = [path for path in group.pending_paths if self._get_unreached_nodes(path)]
        if not group.pending_paths:
            return
        listening_nodes = self._get_unreached_nodes(group.pending_paths[0])
        # A node that only a later path needs keeps listening for one more health check interval.
        if now - group.last_progress_at < self.script.probe_seconds:
            unreached_nodes = {name for path in group.pending_paths for name in self._get_unreached_nodes(path)}
            listening_nodes |= unreached_nodes & self.nodes.get_listening_nodes(group.ports)
        if self.nodes.set_listeners(group.ports, listening_nodes):
            group.last_progress_at = now

    def _find_responding_nodes(self, frontend: FrontendEndpoint) -> list[str]:
        """Probe `frontend` until two nodes respond. Return them, starting with the last one this host reached."""
        responders = list[tuple[str, str]]()
        deadline = time.monotonic() + self.script.state_change_timeout
        while time.monotonic() < deadline and len({name for _, name in responders}) < 2:
            responders += [
                (source, response[0])
                for _, source, response in self._probe_frontends([frontend])
                if response != FOREIGN
            ]
        return remove_duplicates(
            [*(name for source, name in reversed(responders) if not source), *(name for _, name in responders)]
        )

    def check_failover(self, frontend: FrontendEndpoint) -> Failover | None:
        self.nodes.set_listeners(CONTROL_PORTS, self.masters)
        # A balancer without any healthy member may use all of them, so wait until a second master is up.
        responding_nodes = self._find_responding_nodes(frontend)
        if not responding_nodes:
            return None
        self.nodes.unready = {responding_nodes[0]}
        started = time.monotonic()
        last_traffic_seconds = 0.0
        other_response_count = 0
        while other_response_count < _MIN_RESPONSES_AFTER_REMOVAL and last_traffic_seconds <= FAILOVER_SECONDS + 1:
            elapsed = time.monotonic() - started
            if elapsed > FAILOVER_SECONDS + self.script.state_change_timeout:
                break
            names = [response[0] for _, _, response in self._probe_frontends([frontend])]
            if responding_nodes[0] in names:
                last_traffic_seconds = elapsed
                other_response_count = 0
            elif self.nodes.has_reported_unready:
                other_response_count += len(names)
        self.nodes.unready = set()
        was_removed = other_response_count >= _MIN_RESPONSES_AFTER_REMOVAL
        is_conclusive = was_removed or last_traffic_seconds > FAILOVER_SECONDS
        return (
            Failover(responding_nodes[0], round(last_traffic_seconds, 1), was_removed, sorted(self.nodes.probes)[:8])
            if is_conclusive
            else None
        )

    def check_hairpin(self, frontend: FrontendEndpoint, avoided_node: str) -> Hairpin | None:
        node = min(self.masters, key=lambda name: (name == avoided_node, name))
        self.nodes.set_listeners(CONTROL_PORTS, {node})
        deadline = time.monotonic() + self.script.state_change_timeout
        control_response_count = 0
        while time.monotonic() < deadline:
            sources = [
                source for _, source, response in self._probe_frontends([frontend], {node}) if response[0] == node
            ]
            if any(sources):
                return Hairpin(node, True)
            control_response_count += len(sources)
        # If the balancer is on this host, simulated packets arrive on another interface and match other firewall rules.
        is_conclusive = (
            control_response_count >= 3
            and self._list_source_addresses(frontend, {node})
            and not self.relay.is_local(frontend.address)
        )
        return Hairpin(node, False) if is_conclusive else None


def _is_controller_disconnected() -> bool:
    """Return whether standard output is closed, which happens when the SSH connection ends."""
    output = select.poll()
    output.register(1, 0)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in output.poll(0))


def _record_response(path: PathResult, response: tuple[str, int]) -> bool:
    """Record `response` in `path`, and return whether it added information."""
    before = (len(path.reached), len(path.wrong_port_targets), path.foreign)
    if response == FOREIGN:
        path.foreign = True
    elif response[1] == path.frontend.port:
        path.reached = remove_duplicates([*path.reached, response[0]])
    else:
        path.wrong_port_targets = remove_duplicates([*path.wrong_port_targets, f"{response[0]}:{response[1]}"])
    return before != (len(path.reached), len(path.wrong_port_targets), path.foreign)
