"""The API endpoints of a cluster that is installing or installed, and their responses."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...module_utils._addresses import is_in_network, normalize_address, remove_duplicates
from ...module_utils._http.client import CONNECT, TIMED_OUT
from ...module_utils._ports import API, IGNITION
from ...module_utils._probes.health import HealthRequest, HealthResult
from ...module_utils._probes.kubernetes import ObjectList
from ...module_utils._system.tcp import CLOSED
from .._evidence.model import HostEvidence
from .._plan.model import CONTROLLER, Node
from .lb import BalancedService, BalancerView
from .nodes import SiteNodes

# States of a HealthAttempt, in addition to the TCP connection states.
SERVING = "serving"
NOT_READY = "not_ready"
UNRESPONSIVE = "mute"
UNEXPECTED_RESPONSE = "strange"
_MACHINE_API = "/apis/machine.openshift.io/v1beta1/namespaces/openshift-machine-api"
_NAME = "metadata.name"
_CREATED = "metadata.creationTimestamp"
_CONDITIONS = "status.conditions"
_ERROR = "status.errorMessage"
# The API path of each collection, and the fields to store in the evidence.
COLLECTIONS = {
    "nodes": ("/api/v1/nodes", [_NAME, "metadata.labels", "status.addresses"]),
    "services": (
        "/api/v1/namespaces/default/services?fieldSelector=metadata.name=kubernetes",
        ["spec.clusterIP"],
    ),
    "endpoints": ("/api/v1/namespaces/default/endpoints?fieldSelector=metadata.name=kubernetes", ["subsets"]),
    "requests": (
        "/apis/certificates.k8s.io/v1/certificatesigningrequests",
        [_NAME, _CREATED, _CONDITIONS, "spec.signerName", "spec.request"],
    ),
    "machinesets": (f"{_MACHINE_API}/machinesets", [_NAME, _CREATED, _ERROR, "spec.replicas"]),
    "machines": (
        f"{_MACHINE_API}/machines",
        [
            _NAME, _CREATED, _CONDITIONS, _ERROR, "metadata.labels", "status.phase", "status.nodeRef.name",
            "status.providerStatus.conditions",
        ],
    ),
    "events": (
        "/api/v1/namespaces/openshift-machine-api/events?fieldSelector=type=Warning",
        ["involvedObject.name", "message", "lastTimestamp"],
    ),
}  # fmt: skip
_MAX_FAILED_ENDPOINTS = 3
_CONTROL_PLANE_LABELS = ("node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane")


@dataclass
class HealthAttempt:
    host: HostEvidence
    result: HealthResult

    @property
    def address(self) -> str:
        return self.result.question.address

    @property
    def state(self) -> str:
        failure = self.result.failure
        if not failure:
            # An API server may deny anonymous access to its health endpoint.
            if self.result.status in (200, 401, 403):
                return SERVING
            return NOT_READY if self.result.status >= 500 else UNEXPECTED_RESPONSE
        if failure.stage == CONNECT:
            return failure.detail
        if failure.detail == TIMED_OUT:
            return UNRESPONSIVE
        return CLOSED if failure.is_closed else UNEXPECTED_RESPONSE


class ClusterView:
    def __init__(self, site: SiteNodes, lb: BalancerView) -> None:
        self.site = site
        self.plan = site.plan
        self.lb = lb
        self.authorities = self.plan.kubeconfig.authorities if self.plan.kubeconfig else []

    @property
    def hosts(self) -> list[HostEvidence]:
        return self.site.get_hosts(remove_duplicates([self.plan.hosts.installer, *self.plan.hosts.vantages]))

    def get_services(self, port: int) -> list[BalancedService]:
        return [service for service in self.lb.services if service.port == port]

    def may_connect(self, host: HostEvidence, service: BalancedService) -> bool:
        """Return whether `host` should be able to reach `service`. Cluster nodes cannot reach the Ignition port."""
        is_node = any(map(host.has_address, self.node_addresses))
        is_blocked = service.port == IGNITION and is_node
        return bool(
            service.address and not is_blocked and (not service.is_internal or self.site.is_on_machine_network(host))
        )

    def build_health_request(self, address: str, port: int, internal: bool = False) -> HealthRequest:
        if port == IGNITION:  # Never request /config, which contains the pull secret.
            return HealthRequest(f"api-int.{self.plan.domain}", address, port, "/healthz")
        return HealthRequest(
            f"api{'-int' if internal else ''}.{self.plan.domain}", address, port, "/readyz", self.authorities
        )

    def get_attempts(self, address: str, port: int, internal: bool = False) -> list[HealthAttempt]:
        request = self.build_health_request(address, port, internal)
        return [
            HealthAttempt(host, result)
            for host in self.hosts
            for result in host.answers.health_results
            if result.question == request
        ]

    def get_service_attempts(self, service: BalancedService) -> list[HealthAttempt]:
        return self.get_attempts(service.address, service.port, service.is_internal)

    def is_cluster_api(self, address: str) -> bool:
        """Return whether this install's API responds at `address`.

        Both names are tried, because the certificate for api can be replaced and the one for api-int cannot.
        """
        return any(
            attempt.result.is_verified
            for internal in (False, True)
            for attempt in self.get_attempts(address, API, internal)
        )

    @cached_property
    def joined_nodes(self) -> list[Node]:
        node_list = self.get_object_list("nodes")
        return [_parse_node(node_object) for node_object in node_list.items] if node_list else []

    @cached_property
    def node_addresses(self) -> dict[str, Node]:
        return {address: node for node in (*self.site.nodes, *self.joined_nodes) for address in node.addresses}

    @cached_property
    def masters(self) -> dict[str, Node]:
        """The machines that should run an API server, by address. A vantage may be one of them."""
        roles = ("master", "bootstrap") if self.plan.phase == "bootstrap" else ("master",)
        frontend_addresses = {*self.plan.vips, *(service.address for service in self.get_services(API))}
        non_node_hosts = {CONTROLLER, self.plan.hosts.installer, *self.plan.hosts.servers}
        inferred_nodes = {
            local.address: Node(host.name, "master", host.name, [local.address], inferred=True)
            for host in self.hosts
            for local in host.addresses
            if host.name not in non_node_hosts and is_in_network(local.address, *self.site.networks)
        }
        node_by_address = {**inferred_nodes, **self.node_addresses}
        return {
            address: node
            for address, node in node_by_address.items()
            if node.role in roles and address not in frontend_addresses
        }

    def get_master_attempts(self, port: int) -> list[tuple[Node, HealthAttempt]]:
        return [
            (node, attempt) for address, node in self.masters.items() for attempt in self.get_attempts(address, port)
        ]

    @property
    def verified_api_attempt(self) -> HealthAttempt | None:
        """An attempt with a verified certificate, whose endpoint may therefore receive the client credentials.

        The installer host is preferred, because it already has the credentials.
        """
        # A VIP that several hosts claim can move between two connections.
        failed_endpoints = {
            (host.name, object_list.question.request.address)
            for host in self.hosts
            for object_list in host.answers.object_lists
            if object_list.problem
        }
        if len(failed_endpoints) >= _MAX_FAILED_ENDPOINTS:
            return None
        attempts = [HealthAttempt(host, result) for host in self.hosts for result in host.answers.health_results]
        usable = [
            attempt
            for attempt in attempts
            if attempt.result.is_verified and (attempt.host.name, attempt.address) not in failed_endpoints
        ]
        return min(usable, key=lambda attempt: attempt.state != SERVING, default=None)

    def get_object_list(self, collection: str) -> ObjectList | None:
        path = COLLECTIONS[collection][0]
        results = (
            result
            for host in self.hosts
            for result in host.answers.object_lists
            if result.question.request.path == path
        )
        return min(results, key=lambda result: bool(result.problem), default=None)


def _parse_node(node_object: dict[str, Any]) -> Node:
    labels = node_object["metadata.labels"] or {}
    name = str(node_object[_NAME])
    internal_addresses = [
        normalize_address(entry["address"])
        for entry in node_object["status.addresses"] or []
        if entry["type"] == "InternalIP"
    ]
    role = "master" if any(label in labels for label in _CONTROL_PLANE_LABELS) else "worker"
    return Node(name, role, name, list(filter(None, internal_addresses)))
