"""Determines which listeners and pools of a load balancer belong exclusively to one cluster."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Callable

from .._addresses import is_in_domain, normalize_address
from .._editing.workspace import UnsafeEditError
from .._models.balancer import BackendServer, Proxy, ProxyRule
from .._models.routing import WILDCARDS, BalancerRoute, IncomingConnection, find_listeners, find_routes
from .._ports import CLUSTER_PORTS
from .._system.tcp import TcpTarget
from .desired import DesiredService, Member, matches_identifiers

_FOREIGN_NAME = "api.another-cluster.invalid"


class Ownership:
    def __init__(
        self, proxies: list[Proxy], service: DesiredService, accepts_connections: Callable[[TcpTarget], bool]
    ) -> None:
        self.proxies = proxies
        self.service = service
        self.accepts_connections = accepts_connections
        self.identifiers = service.identifiers

    def list_required_routes(self) -> list[BalancerRoute]:
        """Return the routes that must work after the repair."""
        if self.service.absent:
            return []
        routes = [self.select_route(name) for name in self.service.server_names or [""]]
        return [route for route in routes if route]

    def select_route(self, name: str) -> BalancerRoute | None:
        """Return the route for the hostname `name`. If several sections bind the port, prefer one to cluster nodes."""
        source_address = next(filter(normalize_address, sorted(self.identifiers)), "")
        connection = IncomingConnection(self.service.address, self.service.port, name, source_address)
        routes = [route for route in find_routes(self.proxies, connection) if not route.connection.is_before_content]
        return max(
            routes, key=lambda route: bool(route.backend and self._has_cluster_server(route.backend)), default=None
        )

    def is_cluster_server(self, server: BackendServer) -> bool:
        return matches_identifiers(server, self.identifiers)

    def _has_cluster_server(self, backend: Proxy) -> bool:
        return any(map(self.is_cluster_server, backend.servers))

    def list_backends(self, frontend: Proxy) -> list[Proxy]:
        names = {rule.backend for rule in frontend.rules} | {frontend.default_backend}
        return [
            proxy for proxy in self.proxies if proxy.kind != "frontend" and (proxy.name in names or proxy is frontend)
        ]

    def iter_cluster_pools(self, *ports: int) -> Iterator[tuple[Proxy, Proxy]]:
        """Yield each frontend on `ports` with each of its backends that contains a cluster node."""
        for port in ports:
            for frontend, _ in find_listeners(self.proxies, port):
                for backend in self.list_backends(frontend):
                    if self._has_cluster_server(backend):
                        yield frontend, backend

    @property
    def _cluster_domain(self) -> str:
        name = next(iter(self.service.server_names), "")
        return name.partition(".apps.")[2] or name.partition(".")[2]

    def _matches_foreign_domain(self, rule: ProxyRule) -> bool:
        """Return whether `rule` matches an SNI or Host header outside the cluster's domain."""
        tests = [test for terms in rule.condition for term in terms for test in term.tests]
        name_tests = [test for test in tests if test.fetch in ("sni", "host")]
        patterns = [value.replace("\\", "").lower() for test in name_tests for value in test.values]
        domain = self._cluster_domain
        return bool(domain) and any(f".{domain}" not in f".{pattern}" for pattern in patterns)

    def _is_foreign_server(self, server: BackendServer) -> bool:
        """Return whether `server` has an FQDN outside the domains of the cluster and its nodes."""
        domains = {name.partition(".")[2] for name in self.identifiers if not normalize_address(name)}
        domains.add(self._cluster_domain)
        domains.discard("")
        has_fqdn = not normalize_address(server.host) and "." in server.host
        if not has_fqdn or not domains or self.is_cluster_server(server):
            return False
        return not any(is_in_domain(server.host, domain) for domain in domains)

    def is_misaddressed_member(self, server: BackendServer, member: Member) -> bool:
        """Return whether `server` has the name of `member` but the address of no cluster node."""
        return server.name.lower() in (member.name, member.fqdn) and not self.is_cluster_server(server)

    def _has_cluster_majority(self, backend: Proxy) -> bool:
        """Return whether at least half of the servers of `backend` are cluster nodes.

        With exactly half, none of the other servers may accept connections. Different clusters use the same node
        names, so a name alone counts only for a single server, and only if the cluster has another pool here.
        """
        foreign_servers = [server for server in backend.servers if not self.is_cluster_server(server)]
        if len(foreign_servers) * 2 >= len(backend.servers):
            for server in foreign_servers:
                host = server.addresses[0] if server.addresses else server.host
                if self.accepts_connections(TcpTarget(host, server.port or self.service.port)):
                    return False
        members = self.service.members
        if len(backend.servers) == len(members) == 1 and self.is_misaddressed_member(backend.servers[0], members[0]):
            return any(self.iter_cluster_pools(*CLUSTER_PORTS))
        return len(foreign_servers) * 2 <= len(backend.servers)

    def _require_no_other_user(self, backend: Proxy) -> None:
        frontends = [proxy for proxy in self.proxies if backend in self.list_backends(proxy) and proxy.binds]
        ports = {bind.first_port for frontend in frontends for bind in frontend.binds}
        rules = [rule for frontend in frontends for rule in frontend.rules if rule.backend == backend.name]
        if (
            ports - {*CLUSTER_PORTS, self.service.port}
            or any(map(self._matches_foreign_domain, rules))
            or any(map(self._is_foreign_server, backend.servers))
        ):
            raise UnsafeEditError(backend.location, f"{backend.name} also serves another cluster or service")

    def require_dedicated_backend(self, route: BalancerRoute, backend: Proxy) -> None:
        """Raise UnsafeEditError unless `backend` serves only this cluster and `route` is certain."""
        self._require_no_other_user(backend)
        foreign_route = self.select_route(_FOREIGN_NAME)
        is_selected_by_name = not foreign_route or foreign_route.backend is not backend
        if self.identifiers and not is_selected_by_name and not self._has_cluster_majority(backend):
            raise UnsafeEditError(
                backend.location,
                f"few or none of the servers of {backend.name} are this cluster's nodes, so it may belong to another "
                "cluster or service",
            )
        if route.uncertainties:
            raise UnsafeEditError(route.uncertainties[0].location, route.uncertainties[0].message)

    def require_dedicated_frontend(self, frontend: Proxy) -> None:
        """Raise UnsafeEditError if `frontend` also routes to another cluster or service."""
        has_foreign_backend = bool(self.identifiers) and any(
            backend.servers and not self._has_cluster_server(backend) for backend in self.list_backends(frontend)
        )
        if has_foreign_backend or any(map(self._matches_foreign_domain, frontend.rules)):
            raise UnsafeEditError(frontend.location, f"{frontend.name} is shared with another cluster or service")

    def is_foreign_route(self, route: BalancerRoute) -> bool:
        """Return whether `route` uses a wildcard listener that is in use and has no cluster node behind it."""
        servers = [server for backend in self.list_backends(route.frontend) for server in backend.servers]
        is_in_use = bool(servers) or route.frontend.mode == "http"
        return route.bind.address in WILDCARDS and is_in_use and not any(map(self.is_cluster_server, servers))

    def find_servers_to_remove(self, backend: Proxy) -> list[BackendServer]:
        absent_members = self.service.absent_members
        servers = [
            server
            for server in backend.servers
            if any(matches_identifiers(server, member.identifiers) for member in absent_members)
        ]
        if servers and len(servers) == len(backend.servers):
            raise UnsafeEditError(backend.location, f"{backend.name} would be left empty")
        return servers

    def find_retired_pool(self) -> Proxy | None:
        """Return a backend on the service's port that contains only cluster nodes."""
        for _, backend in self.iter_cluster_pools(self.service.port):
            if all(map(self.is_cluster_server, backend.servers)):
                self._require_no_other_user(backend)
                for uncertainty in backend.uncertainties:
                    message = f"{uncertainty.message}, so {backend.name} may serve others too"
                    raise UnsafeEditError(uncertainty.location, message)
                return backend
        return None
