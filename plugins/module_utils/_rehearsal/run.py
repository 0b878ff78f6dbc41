"""Runs a rehearsal: checks that the addresses are free, starts the simulated nodes and runs the tests."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from .._addresses import is_in_network
from .._node_services import CONTROL_PORTS, ROUTER_PORTS
from .._ports import API, ROUTER_HEALTH
from .._probes import neighbours
from .._system import network, tcp
from .model import RehearsalAbortedError, RehearsalResult, RehearsalScript
from .namespace import Namespace
from .relay import Relay
from .scenarios import Scenarios
from .simulated_nodes import SimulatedNodes

_KUBELET_PORT = 10250
_CLUSTER_NODE_PORTS = (*CONTROL_PORTS, ROUTER_HEALTH, _KUBELET_PORT)


def run_rehearsal(script: RehearsalScript, timeout: float) -> RehearsalResult:
    result = RehearsalResult()
    try:
        with ExitStack() as stack:
            _run_tests(stack, script, result, timeout)
    except PermissionError:
        result.denied = True
    except (RehearsalAbortedError, OSError) as error:
        result.problem = str(error)
    return result


def _find_address_owners(script: RehearsalScript, sources: dict[str, str]) -> dict[str, str]:
    local_addresses = {local.address for local in network.list_local_addresses()}
    results = neighbours.probe_neighbours(
        [neighbours.NeighbourRequest(address, script.interface, source) for address, source in sources.items()]
    )
    if any(neighbour.is_uncertain for neighbour in results):
        raise PermissionError
    owners = {neighbour.question.address: neighbour.macs[0] for neighbour in results if neighbour.macs}
    return owners | {address: "the vantage itself" for address in sources if address in local_addresses}


def _run_tests(stack: ExitStack, script: RehearsalScript, result: RehearsalResult, timeout: float) -> None:
    interface_addresses = [
        local_address for local_address in network.list_local_addresses() if local_address.interface == script.interface
    ]
    sources = {
        address: local_address.address
        for node in script.simulated_nodes
        for address in node.addresses
        for local_address in reversed(interface_addresses)
        if is_in_network(address, local_address.network)
    }
    result.address_owners = _find_address_owners(script, sources)
    targets = [tcp.TcpTarget(address, port) for address in result.address_owners for port in _CLUSTER_NODE_PORTS]
    for connection in tcp.connect_all(targets, timeout):
        if connection.state == tcp.OPEN:
            raise RehearsalAbortedError(
                f"{connection.host} listens on port {connection.port}, so a cluster may be running "
                "and simulated nodes could receive its traffic"
            )
    free_nodes = [
        node for node in script.simulated_nodes if set(node.addresses) <= set(sources) - set(result.address_owners)
    ]
    sources = {address: sources[address] for node in free_nodes for address in node.addresses}
    if not free_nodes or not (script.paths or script.failover or script.hairpin):
        return
    namespace = Namespace(stack, sources)
    relay = Relay(stack, namespace, script.interface, list(sources))
    nodes = SimulatedNodes(namespace, script, free_nodes)
    stack.callback(nodes.set_listeners, CONTROL_PORTS + ROUTER_PORTS, set())
    result.simulated_nodes = list(nodes.members)
    scenarios = Scenarios(script, nodes, relay, stack.enter_context(ThreadPoolExecutor(32)))
    foreign_frontends = scenarios.find_foreign_frontends()
    result.paths = scenarios.check_paths(foreign_frontends) if script.paths else []
    unusable_frontends = {
        path.frontend for path in result.paths if path.foreign or not scenarios.masters & set(path.reached)
    }
    if any(frontend.port in CONTROL_PORTS for frontend in foreign_frontends):
        unusable_frontends.update(script.frontends)
    if script.failover and script.failover not in unusable_frontends and len(scenarios.masters) > 1:
        result.failover = scenarios.check_failover(script.failover)
    if script.hairpin and script.hairpin not in unusable_frontends and scenarios.masters:
        result.hairpin = scenarios.check_hairpin(script.hairpin, result.failover.node if result.failover else "")
    result.connected_ports = sorted(nodes.connected_ports)
    result.uncertainties = dict(nodes.uncertainties)
    workers = [node for node in free_nodes if API not in node.ports]
    result.unexpected_connections = sorted(
        {
            f"{node.name}:{port}"
            for node in workers
            for address, port in relay.connection_attempts
            if address in node.addresses
        }
    )
    if relay.may_reject_packets:
        result.uncertainties[""] = (
            "the vantage has IP forwarding enabled, and its firewall may reject packets for the simulated nodes"
        )
