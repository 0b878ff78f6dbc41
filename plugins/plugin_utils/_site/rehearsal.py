"""Decides whether a rehearsal can run, on which vantage, and which nodes it simulates."""

from __future__ import annotations

from collections.abc import Set
from functools import cached_property

from ...module_utils._addresses import is_in_network, remove_duplicates
from ...module_utils._node_services import CONTROL_PORTS, ROUTER_PORTS
from ...module_utils._ports import API
from ...module_utils._rehearsal.model import FrontendEndpoint, RehearsalResult, RehearsalScript, SimulatedNode
from .._evidence.model import HostEvidence
from .inputs import ADD_VANTAGE, get_nodes_remedy
from .lb import BalancerView
from .nodes import SiteNodes

# Query options. The first enables the rehearsal, and the others select its tests.
SIMULATE_NODES = "rehearsal:stand-ins"
PATHS = "rehearsal:paths"
FAILOVER = "rehearsal:failover"
HAIRPIN = "rehearsal:hairpin"
_MAX_SIMULATED_NODES = 64


class RehearsalView:
    def __init__(self, site: SiteNodes, lb: BalancerView) -> None:
        self.site = site
        self.plan = site.plan
        self.lb = lb

    @cached_property
    def planned_nodes(self) -> list[SimulatedNode]:
        """The nodes to simulate, API servers first. An inferred address is never used."""
        router_names = {node.name for node in self.site.ingress_nodes}
        simulated_nodes = []
        for node in self.plan.nodes:
            if not node.addresses or node.inferred:
                continue
            ports: list[int] = []
            if node.role in ("bootstrap", "master"):
                ports += CONTROL_PORTS
            if node.name in router_names:
                ports += ROUTER_PORTS
            if ports:
                simulated_nodes.append(SimulatedNode(node.name, node.addresses, ports, node.role == "master"))
        return sorted(simulated_nodes, key=lambda node: API not in node.ports)

    def _list_nodes_on_link(self, host: HostEvidence, interface: str) -> list[SimulatedNode]:
        networks = [local.network for local in host.addresses if local.interface == interface]
        return [
            node for node in self.planned_nodes if all(is_in_network(address, *networks) for address in node.addresses)
        ]

    @cached_property
    def location(self) -> tuple[HostEvidence, str] | None:
        """The vantage and interface that share an L2 segment with the most nodes."""
        hosts = (host for host in self.site.get_hosts(self.plan.hosts.vantages) if not host.failure)
        candidates = [
            (host, local.interface)
            for host in hosts
            for local in host.addresses
            if self._list_nodes_on_link(host, local.interface)
        ]
        return max(candidates, key=lambda candidate: len(self._list_nodes_on_link(*candidate)), default=None)

    @cached_property
    def frontends(self) -> list[FrontendEndpoint]:
        return remove_duplicates(
            FrontendEndpoint(name, service.address, service.port)
            for service in self.lb.services
            for name in service.names
            if service.address
        )

    @property
    def skip_reason(self) -> tuple[str, str] | None:
        """The summary and remedy that explain why no rehearsal can run, or None if one can."""
        plan = self.plan
        if plan.rehearsal_skip_reason:
            return f"The rehearsal does not run {plan.rehearsal_skip_reason}.", "Run preflight.yml, without --check."
        if plan.phase != "before":
            return "The rehearsal runs only before the install.", ""
        if not self.lb.applies:
            return "This cluster has no load balancer to test.", ""
        if not self.planned_nodes:
            return "The nodes' addresses are not known.", get_nodes_remedy(plan)
        if not self.frontends:
            return "The balancer's address is not known.", "Set preflight_api_address."
        if not self.location:
            return "No vantage has an interface in the nodes' network.", ADD_VANTAGE
        return None

    def build_script(self, options: Set[str]) -> RehearsalScript | None:
        if SIMULATE_NODES not in options or self.skip_reason or not self.location:
            return None
        api_frontends = [frontend for frontend in self.frontends if frontend.port == API]
        internal_api = next((frontend for frontend in api_frontends if frontend.name.startswith("api-int.")), None)
        return RehearsalScript(
            self.location[1],
            self._list_nodes_on_link(*self.location)[:_MAX_SIMULATED_NODES],
            self.frontends,
            self.plan.probe_seconds,
            paths=PATHS in options,
            failover=internal_api if FAILOVER in options else None,
            hairpin=internal_api if HAIRPIN in options else None,
        )

    @property
    def result(self) -> RehearsalResult | None:
        return self.location[0].rehearsal if self.location else None
