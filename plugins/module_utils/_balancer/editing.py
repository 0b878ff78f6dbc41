"""Base class and helpers of the load balancer editors."""

from __future__ import annotations

import errno
import socket
from collections.abc import Sequence

from .._addresses import format_endpoint, normalize_address
from .._editing.editor import Editor
from .._editing.workspace import UnsafeEditError
from .._models.balancer import Proxy
from .._models.routing import WILDCARDS, BalancerRoute
from .._system.daemon import DaemonInstance
from .._system.network import list_local_addresses, resolve_names
from .._system.processes import list_connected_endpoints
from .._system.tcp import TcpTarget, connect_all, open_socket
from .desired import DesiredService, Member
from .ownership import Ownership

_RESOLVE_TIMEOUT_SECONDS = 5
_CONNECT_TIMEOUT_SECONDS = 0.5


class BalancerEditor(Editor):
    def __init__(self, instance: DaemonInstance, validate_command: list[str], check_mode: bool = False) -> None:
        super().__init__(instance)
        self.validate_command = validate_command
        self.check_mode = check_mode
        self._addresses_by_name: dict[str, list[str]] = {}
        self._connection_results: dict[TcpTarget, bool] = {}

    def _resolve_names(self, names: list[str]) -> None:
        new_names = [name for name in names if name not in self._addresses_by_name and not self.instance.is_detached]
        resolved_names = resolve_names(new_names, _RESOLVE_TIMEOUT_SECONDS)
        self._addresses_by_name.update({name: [] for name in new_names})
        self._addresses_by_name.update(resolved_names)

    def _can_resolve(self, member: Member) -> bool:
        self._resolve_names([member.fqdn])
        # In check mode, a DNS repair that was not applied may be what creates the name.
        return self.check_mode or self.instance.is_detached or bool(self._addresses_by_name[member.fqdn])

    def _resolve_servers(self, proxies: list[Proxy], service: DesiredService) -> None:
        servers = [server for proxy in proxies for server in proxy.servers if not server.addresses]
        self._resolve_names([server.host for server in servers if server.host not in service.identifiers])
        for server in servers:
            server.addresses = self._addresses_by_name.get(server.host, [])

    def _accepts_connections(self, target: TcpTarget) -> bool:
        if target not in self._connection_results:
            should_probe = not self.instance.is_detached and target.host not in self.take_over
            connections = connect_all([target], _CONNECT_TIMEOUT_SECONDS) if should_probe else []
            self._connection_results[target] = any(connection.accepted for connection in connections)
        return self._connection_results[target]

    def _find_cluster_route(self, layout: Ownership, name: str) -> BalancerRoute | None:
        """Return the route for the hostname `name`, or None if the cluster needs a new listener.

        With `own_address`, a foreign wildcard listener does not count: the cluster gets its own listener next to it.
        """
        route = layout.select_route(name)
        service = layout.service
        if not (route and service.own_address and service.members and layout.is_foreign_route(route)):
            return route
        should_probe = not self.instance.is_detached and service.address not in self.take_over
        if should_probe and (service.address, service.port) in list_connected_endpoints():
            endpoint = format_endpoint(service.address, service.port)
            raise UnsafeEditError(
                route.bind.location,
                f"clients of {route.frontend.name} are connected to {endpoint}, so a listener for this cluster there "
                "would take their traffic",
            )
        return None

    def needs_new_process(self) -> bool:
        return True


def collect_bind_endpoints(proxies: Sequence[Proxy]) -> set[tuple[str, int]]:
    binds = [bind for proxy in proxies for bind in proxy.binds]
    return {(bind.address, bind.first_port) for bind in binds if normalize_address(bind.address)}


def find_bind_error(old_endpoints: set[tuple[str, int]], new_endpoints: set[tuple[str, int]]) -> str:
    """Try to bind each added endpoint, and return the first error or "".

    This must precede the reload: while a new process retries a bind, the old process may stop listening.
    """
    for address, port in sorted(new_endpoints - old_endpoints):
        with open_socket(address, socket.SOCK_STREAM) as test_socket:
            test_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if any(port == old_port for _, old_port in old_endpoints):
                test_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            try:
                test_socket.bind((address, port))
            except OSError as error:
                if error.errno in (errno.EADDRINUSE, errno.EADDRNOTAVAIL):
                    return f"cannot bind {format_endpoint(address, port)}: {error.strerror}"
    return ""


def get_local_targets(route: BalancerRoute, port: int) -> list[TcpTarget]:
    """Return the local endpoint of the listener of `route`, or an empty list if its address is on another host."""
    bind_address = route.bind.address
    if bind_address in WILDCARDS:
        return [TcpTarget("::1" if bind_address == "::" else "127.0.0.1", port)]
    is_local = any(local.address == bind_address for local in list_local_addresses())
    return [TcpTarget(bind_address, port)] if is_local else []
