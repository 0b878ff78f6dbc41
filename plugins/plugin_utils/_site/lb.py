"""The four services that a load balancer must provide, and the listeners and pools that provide them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

from ...module_utils._addresses import (
    filter_by_family,
    format_endpoint,
    get_address_family,
    is_in_network,
    remove_duplicates,
)
from ...module_utils._models.balancer import BackendServer, Balancer, Proxy, is_member_port
from ...module_utils._models.routing import (
    WILDCARDS,
    BalancerRoute,
    IncomingConnection,
    find_listeners,
    find_route,
    find_routes,
)
from ...module_utils._parsing.source import SourceMessage
from ...module_utils._ports import API, HTTP, HTTPS, IGNITION
from ...module_utils._system.tcp import CLOSED, OPEN, REFUSED, Connection, TcpTarget
from .._evidence.model import HostEvidence
from .._plan.model import FILES, Node
from .dns import DnsView
from .nodes import SiteNodes, infer_role

_OTHER_ROUTES = ("oauth-openshift", "canary-openshift-ingress-canary")


@dataclass
class BalancedService:
    port: int
    # Empty if the address is neither planned nor resolved.
    address: str
    inferred: bool
    # The host names that clients connect to. An empty name means that they connect by IP address.
    names: list[str]

    @property
    def label(self) -> str:
        return format_endpoint(self.address, self.port) if self.address else f"port {self.port}"

    @property
    def routed_names(self) -> list[str]:
        """The names that SNI or Host rules must match, including the other routes that the install waits for."""
        apps = self.names[0].partition(".")[2]
        return [*self.names, *(f"{route}.{apps}" for route in _OTHER_ROUTES if self.port == HTTPS)]

    @property
    def is_internal(self) -> bool:
        """Whether only the nodes need to reach this service."""
        return self.port == IGNITION or (bool(self.names) and all(name.startswith("api-int.") for name in self.names))

    @property
    def is_ingress(self) -> bool:
        return self.port in (HTTPS, HTTP)


@dataclass(eq=False)
class ExpectedListener:
    """One service on one balancer host that should provide it."""

    host: HostEvidence
    balancer: Balancer
    service: BalancedService
    # The host has the service's address, or can acquire it by failover.
    owns_address: bool
    routes: dict[str, BalancerRoute | None] = field(default_factory=dict)
    # Routes that some connections take instead: another section on the same port, a decision before the SNI
    # arrives, or a rule for another source address.
    other_routes: list[BalancerRoute] = field(default_factory=list)

    @property
    def subject(self) -> str:
        return f"{self.host.name}:{self.service.port}"


@dataclass(eq=False)
class BackendPool:
    listener: ExpectedListener
    route: BalancerRoute
    backend: Proxy

    @property
    def port(self) -> int:
        return self.listener.service.port

    @property
    def uncertainty(self) -> SourceMessage | None:
        return next(iter(self.route.uncertainties), None)

    def get_server_port(self, server: BackendServer) -> int:
        return server.port or self.port + server.port_offset


class BalancerView:
    def __init__(self, site: SiteNodes, dns: DnsView) -> None:
        self.site = site
        self.plan = site.plan
        self.dns = dns

    @cached_property
    def services(self) -> list[BalancedService]:
        api_name = f"api.{self.plan.domain}"
        internal_name = f"api-int.{self.plan.domain}"
        console_name = f"console-openshift-console.apps.{self.plan.domain}"
        required = [(API, "api", api_name), (API, "api-int", internal_name)]
        # A self-bootstrapping node reads its Ignition config from its installation medium.
        if not self._is_self_bootstrapping:
            required.append((IGNITION, "api-int", "" if self.plan.has_vips else internal_name))
        required += [(HTTPS, "apps", console_name), (HTTP, "apps", console_name)]
        services: dict[tuple[int, str], BalancedService] = {}
        for port, key, name in required:
            target = self.dns.get_name_target(key)
            if key == "api-int" and not target.addresses:
                target = self.dns.get_name_target("api")
            for address in target.addresses or [""]:
                service = services.setdefault((port, address), BalancedService(port, address, target.inferred, []))
                service.names.append(name)
        return list(services.values())

    @cached_property
    def _resolves_to_nodes(self) -> bool:
        node_addresses = {address for node in self.plan.nodes for address in node.addresses}
        addresses = {service.address for service in self.services} - {""}
        return addresses <= node_addresses if addresses else bool(node_addresses)

    @property
    def _is_self_bootstrapping(self) -> bool:
        """Whether a single node installs itself. Otherwise it may use a bootstrap node and a balancer."""
        return self.plan.single_node and (self.plan.bootstrap_in_place or self.plan.method == "agent")

    @property
    def _is_balancer_configured(self) -> bool:
        has_owner = any(host.has_address(service.address) for host in self.hosts for service in self.services)
        return has_owner or FILES in self.plan.hosts.load_balancers or bool(self.plan.api_addresses and self.plan.nodes)

    @property
    def should_probe(self) -> bool:
        if self.plan.managed_vips or not self.plan.single_node:
            return not self.plan.managed_vips
        return not self._resolves_to_nodes and (not self._is_self_bootstrapping or self._is_balancer_configured)

    @cached_property
    def applies(self) -> bool:
        """Whether the balancer is checked. A single-node cluster needs none, so there it requires evidence of one."""
        if not self.should_probe or not self.plan.single_node:
            return self.should_probe
        # Before the install, a host that responds at the API address cannot be the node.
        states = {connection.state for service in self.services for _, connection in self.get_connections(service)}
        is_responding = self.plan.phase == "before" and bool(states & {OPEN, CLOSED, REFUSED})
        is_owner_unknown = any(host.failure for host in self.hosts) or not any(
            service.address for service in self.services
        )
        return self._is_balancer_configured or is_responding or (bool(self.hosts) and is_owner_unknown)

    @property
    def hosts(self) -> list[HostEvidence]:
        return self.site.get_hosts(self.plan.hosts.load_balancers)

    def list_installer_targets(self) -> list[TcpTarget]:
        """Return the API endpoints as the installer host resolves them. With split DNS, the nodes' differ."""
        names = [service.names[0] for service in self.services if service.port == API][:1]
        addresses = self.plan.api_addresses or self.dns.get_installer_addresses(names[0])
        return [TcpTarget(address, API) for address in addresses]

    def get_connections(
        self, service: BalancedService, accepted: bool | None = None
    ) -> list[tuple[HostEvidence, Connection]]:
        return [
            (host, connection)
            for host in self.site.get_hosts(remove_duplicates([*self.plan.hosts.vantages, self.plan.hosts.installer]))
            for connection in host.tcp
            if (connection.host, connection.port) == (service.address, service.port)
            and accepted in (None, connection.accepted)
        ]

    @cached_property
    def expected_listeners(self) -> list[ExpectedListener]:
        readable = [
            (host, host.balancer) for host in self.hosts if host.balancer and not host.balancer.daemon.read_error
        ]
        addresses = [service.address for service in self.services]
        non_owners = [host for host in self.hosts if not any(_may_own_address(host, address) for address in addresses)]
        listeners = []
        for service in self.services:
            owners = [host for host in self.hosts if _may_own_address(host, service.address)]
            responsible_hosts = owners + [host for host in non_owners if self._is_standby(host, service)]
            if not responsible_hosts and len(readable) == len(self.hosts):
                # A wildcard bind may receive the traffic through NAT, so any host is a candidate.
                responsible_hosts = self._find_listening_hosts(service) or self.hosts
            for host, balancer in readable:
                if host in responsible_hosts:
                    listeners.append(self._build_listener(host, balancer, service, host in owners))
        return listeners

    def _find_listening_hosts(self, service: BalancedService) -> list[HostEvidence]:
        return [host for host in self.hosts if host.balancer and find_listeners(host.balancer.proxies, service.port)]

    def _is_standby(self, host: HostEvidence, service: BalancedService) -> bool:
        """Return whether `host`, which has no service address, routes the ports of `service` to the nodes."""
        ports = [
            other.port
            for other in self.services
            if other.address == service.address and other.is_ingress == service.is_ingress
        ]
        routes = [
            find_route(host.balancer.proxies, IncomingConnection("", port, service.names[0]))
            for port in ports
            if host.balancer
        ]
        servers = [server for route in routes if route and route.backend for server in route.backend.servers]
        return any(self.find_node(server) for server in servers)

    def _build_listener(
        self, host: HostEvidence, balancer: Balancer, service: BalancedService, owns_address: bool
    ) -> ExpectedListener:
        listener = ExpectedListener(host, balancer, service, owns_address)
        is_behind_nat = not any(_may_own_address(other, service.address) for other in self.hosts) and (
            service.inferred or bool(self.get_connections(service, accepted=True))
        )
        sources = self._list_source_addresses(balancer, service)
        for name in service.routed_names:
            connection = IncomingConnection(service.address, service.port, name)
            if is_behind_nat and not find_route(balancer.proxies, connection):
                connection = replace(connection, address="")
            routes = [
                route
                for source in sources
                for route in find_routes(balancer.proxies, replace(connection, source=source))
            ]
            main_route = max(
                routes,
                key=lambda route: (not route.connection.is_before_content, self.is_routed_to_nodes(route)),
                default=None,
            )
            listener.routes[name] = main_route
            other_routes = {
                (id(route.frontend), id(route.backend), route.bind.location): route for route in reversed(routes)
            }
            if main_route:
                del other_routes[id(main_route.frontend), id(main_route.backend), main_route.bind.location]
                main_route.uncertainties = remove_duplicates(
                    uncertainty for route in (main_route, *routes) for uncertainty in route.uncertainties
                )
            listener.other_routes += other_routes.values()
        return listener

    def _list_source_addresses(self, balancer: Balancer, service: BalancedService) -> list[str]:
        """Return the client addresses to simulate: all nodes if a rule matches on the source address, else one."""
        family = get_address_family(service.address)
        # The bootstrap node connects only to the API.
        clients = [node for node in self.site.nodes if service.port == API or node.role != "bootstrap"]
        sources = filter_by_family(family, (address for node in clients for address in node.addresses))
        rules = [rule for proxy in balancer.proxies for rule in proxy.rules]
        acl_terms = (term for rule in rules for conjunction in rule.condition for term in conjunction)
        if not any(test.fetch == "source" for term in acl_terms for test in term.tests):
            sources = sources[:1]
        return sources or [self.site.get_client_address(family)]

    def needs_dedicated_listener(self, listener: ExpectedListener) -> bool:
        """Return whether the cluster's address reaches only another service's wildcard listener."""
        service = listener.service
        routes = list(filter(None, listener.routes.values()))
        if (
            service.inferred
            or not routes
            or not self.plan.nodes
            or any(route.bind.address not in WILDCARDS for route in routes)
        ):
            return False
        names = {name for route in routes for name in (route.frontend.name, route.frontend.default_backend)}
        names |= {rule.backend for route in routes for rule in route.frontend.rules}
        servers = [server for proxy in listener.balancer.proxies if proxy.name in names for server in proxy.servers]
        if any(map(self.find_node, servers)) or not (servers or routes[0].frontend.mode == "http"):
            return False
        # Other clients may use the host's primary address. The kernel lists IPv6 addresses in reverse order.
        subnet_addresses = [
            local.address for local in listener.host.addresses if is_in_network(service.address, local.network)
        ]
        is_first = service.address in (
            subnet_addresses[-1:] if get_address_family(service.address) == 6 else subnet_addresses[:1]
        )
        return service.address in self.plan.take_over or (listener.owns_address and not is_first)

    def is_routed_to_nodes(self, route: BalancerRoute) -> bool:
        if not route.backend:
            return False
        port = route.connection.port
        return any(
            self.find_node(server) and is_member_port(server.port or port + server.port_offset, port)
            for server in route.backend.servers
        )

    @cached_property
    def pools(self) -> list[BackendPool]:
        pools: dict[tuple[str, int, str, str, bool, bool], BackendPool] = {}
        for listener in self.expected_listeners:
            if self.needs_dedicated_listener(listener):
                continue
            routes = [*listener.routes.values(), *filter(self.is_routed_to_nodes, listener.other_routes)]
            for route in routes:
                if route and route.backend:
                    route_key = (
                        route.frontend.name,
                        route.backend.name,
                        route.bind.tls,
                        route.bind.expects_proxy_protocol,
                    )
                    key = (listener.host.name, listener.service.port, *route_key)
                    pools.setdefault(key, BackendPool(listener, route, route.backend))
        return list(pools.values())

    @cached_property
    def _node_by_identifier(self) -> dict[str, Node]:
        return {
            identifier: node
            for node in self.site.nodes
            for identifier in (node.name, node.short_name, node.fqdn, *node.addresses)
        }

    def find_node(self, server: BackendServer) -> Node | None:
        """Return the node that `server` refers to. Its name takes precedence, since a wrong address is a DNS fault."""
        identifiers = [server.host, *server.addresses]
        return next(
            (
                self._node_by_identifier[identifier]
                for identifier in identifiers
                if identifier in self._node_by_identifier
            ),
            None,
        )

    def is_bootstrap(self, server: BackendServer) -> bool:
        node = self.find_node(server)
        return node.role == "bootstrap" if node else infer_role(server.name, server.host) == "bootstrap"

    def get_required_members(self, service: BalancedService) -> list[Node]:
        if service.is_ingress:
            return self.site.ingress_nodes
        if self.plan.phase == "installed":
            return self.site.get_nodes_by_role("master")
        return self.site.get_nodes_by_role("bootstrap", "master")


def _may_own_address(host: HostEvidence, address: str) -> bool:
    if not host.balancer:
        return host.has_address(address)
    is_bound = any(bind.address == address for proxy in host.balancer.proxies for bind in proxy.binds)
    return host.has_address(address) or is_bound or address in host.balancer.floating_addresses
