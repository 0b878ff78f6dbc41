"""Compares what HAProxy serves before and after a repair."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from ..._addresses import normalize_address
from ..._balancer.desired import DesiredService
from ..._balancer.editing import get_local_targets
from ..._editing import disk
from ..._editing.verifier import ReloadVerifier
from ..._models.balancer import BackendServer, Proxy
from ..._models.routing import find_listeners
from ..._parsing.source import SourceLocation, SourceMessage
from ..._ports import CLUSTER_PORTS
from ..._system.daemon import DaemonInstance
from ..._system.processes import list_listening_endpoints
from ..._system.tcp import OPEN, TcpTarget, connect_all
from . import drift, proxies, reader, runtime_state
from .layout import Layout
from .runtime_client import LiveServer, RuntimeClient, ServerKey

_TIMEOUT_SECONDS = 2
# Added to one check interval, within which HAProxy starts each server's first health check.
_HEALTH_CHECK_GRACE_SECONDS = 3
_MAX_WAIT_SECONDS = 60


class HaproxyVerifier(ReloadVerifier):
    def __init__(self, instance: DaemonInstance, items: Sequence[DesiredService], edited_layouts: list[Layout]) -> None:
        """`edited_layouts` has one layout of the edited files for each of `items`."""
        self.instance = instance.copy_without_edits()
        self.items = items
        self.sections = reader.load_sections(self.instance)
        self.proxies = proxies.build_proxies(drift.expand_server_templates(self.sections), self.instance.files)
        self.runtime_client = RuntimeClient(self.instance, self.sections)
        self.routes = [(layout.service, route) for layout in edited_layouts for route in layout.list_required_routes()]
        self.edited_proxy_names = {proxy.name for layout in edited_layouts for proxy in layout.proxies}
        self.identifiers = {identifier for service in items for identifier in service.identifiers}
        self.cluster_backends = {route.backend.name for _, route in self.routes if route.backend}
        for layout in edited_layouts:
            self.cluster_backends.update(backend.name for _, backend in layout.iter_cluster_pools(*CLUSTER_PORTS))
        # The servers whose health check may change, which can mark a working server as down.
        self.reprobed_servers = {
            (route.backend.name, server.name): (route, server)
            for service, route in self.routes
            if route.backend and (service.health_check or service.passthrough)
            for server in route.backend.servers
            if server.check and not server.disabled
        }
        self.baseline_servers: dict[ServerKey, LiveServer] | None = None
        self.healthy_server_keys: list[ServerKey] = []
        self.open_targets: list[TcpTarget] = []
        self._reloaded_at = 0.0

    def find_runtime_only_state(self) -> Iterator[SourceMessage]:
        return runtime_state.find_runtime_only_state(
            self.runtime_client, self.sections, self.proxies, self.cluster_backends
        )

    def _is_cluster_server(self, server: LiveServer) -> bool:
        return server.backend in self.cluster_backends or server.address in self.identifiers

    def find_pending_config_changes(self) -> Iterator[SourceMessage]:
        main_location = SourceLocation(self.instance.config[0])
        live_servers = self.runtime_client.read_servers() or {}
        foreign_servers = {key: server for key, server in live_servers.items() if not self._is_cluster_server(server)}
        yield from drift.find_server_drift(foreign_servers, self.proxies, self.identifiers, main_location)
        ports: set[int] = set()
        if self.instance.process and self.instance.list_files_changed_since_start():
            ports = {port for _, port in list_listening_endpoints(self.instance.process.pid)}
        # If a pending edit moves a listener to a repaired port, its old port is expected to close.
        if all(service.port in ports or not find_listeners(self.proxies, service.port) for service in self.items):
            yield from drift.find_port_drift(ports, self.sections, self.proxies, main_location)

    def capture_baseline(self) -> None:
        self.baseline_servers = self.runtime_client.read_servers()
        live_servers = self.baseline_servers or {}
        # A server without a health check result counts as healthy if it accepts a connection.
        unchecked_targets = {
            key: TcpTarget(server.host, server.port or route.bind.first_port)
            for key, (route, server) in self.reprobed_servers.items()
            if key not in live_servers or not live_servers[key].is_probed or not live_servers[key].is_checked_once
        }
        connections = connect_all(list(unchecked_targets.values()), _TIMEOUT_SECONDS)
        open_endpoints = {(connection.host, connection.port) for connection in connections if connection.accepted}
        self.healthy_server_keys = [
            key for key, target in unchecked_targets.items() if (target.host, target.port) in open_endpoints
        ]
        self.healthy_server_keys += [
            key for key in self.reprobed_servers if key not in unchecked_targets and live_servers[key].passes_probe
        ]
        if self.baseline_servers is None:
            self.open_targets = self._find_open_targets()

    def _find_open_targets(self) -> list[TcpTarget]:
        """Return the healthy servers' listeners that keep a connection open. HAProxy closes it if no server is up."""
        routes = [self.reprobed_servers[key][0] for key in self.healthy_server_keys]
        targets = [target for route in routes for target in get_local_targets(route, route.bind.first_port)]
        connections = connect_all(targets, _TIMEOUT_SECONDS)
        return [TcpTarget(connection.host, connection.port) for connection in connections if connection.state == OPEN]

    def prepare_reload(self) -> None:
        self._reloaded_at = time.monotonic()
        if not runtime_state.find_state_file_backends(self.sections):
            return
        state = self.runtime_client.run_show_command("servers state")
        if state:
            lines = [line for line in state.splitlines() if self._should_persist_state(line.split())]
            path = self.instance.files.get_host_path(runtime_state.get_state_file_path(self.sections))
            disk.write_file(path, "\n".join([*lines, ""]).encode())

    def _should_persist_state(self, fields: list[str]) -> bool:
        """Omit a cluster server without runtime changes, so that it starts as configured and is checked again."""
        server = (self.baseline_servers or {}).get((fields[1], fields[3])) if len(fields) > 3 else None
        return not server or not self._is_cluster_server(server) or bool(server.describe_runtime_change())

    def find_unmet_expectations(self) -> Iterator[str]:
        targets = [target for service, route in self.routes for target in get_local_targets(route, service.port)]
        for connection in connect_all(list(dict.fromkeys(targets)), _TIMEOUT_SECONDS):
            if not connection.accepted:
                yield f"port {connection.port} is {connection.state}"
        live_servers = self.runtime_client.read_servers()
        if live_servers is None:
            return
        if any(service.absent for service in self.items):
            for server in live_servers.values():
                if server.backend not in self.edited_proxy_names:
                    yield f"{server.label} is still loaded"
        backends = {route.backend.name: route.backend for _, route in self.routes if route.backend}
        for backend in backends.values():
            if not backend.uncertainties:
                yield from _compare_backend(backend, live_servers)

    def find_regressions(self) -> Iterator[str]:
        yield from self.find_edited_entry_regressions()
        if self.baseline_servers is None:
            return
        live_servers = self.runtime_client.read_servers()
        if live_servers is None:
            yield "its stats socket no longer answers"
            return
        file_servers = drift.map_servers_by_key(self.proxies)
        for key, old_server in self.baseline_servers.items():
            if not self._is_cluster_server(old_server) or old_server.describe_runtime_change():
                yield from _compare_server(old_server, live_servers.get(key), file_servers.get(key))

    def find_edited_entry_regressions(self) -> Iterator[str]:
        """Wait for the first health checks, because a new process reports every server as up until then."""
        intervals = [self.reprobed_servers[key][1].interval_ms / 1000 for key in self.healthy_server_keys]
        deadline = self._reloaded_at + min(max(intervals, default=0) + _HEALTH_CHECK_GRACE_SECONDS, _MAX_WAIT_SECONDS)
        while self.healthy_server_keys:
            live_servers = self.runtime_client.read_servers() or {}
            is_past_deadline = time.monotonic() > deadline
            servers = [live_servers[key] for key in self.healthy_server_keys if key in live_servers]
            regressions = [
                f"{server.label} accepted connections, and is DOWN" for server in servers if server.fails_probe
            ]
            open_targets = self._find_open_targets() if self.open_targets else []
            for target in self.open_targets:
                if target not in open_targets:
                    regressions.append(f"port {target.port} no longer reaches any server")
            yield from regressions
            are_all_checked = self.baseline_servers is not None and all(server.is_checked_once for server in servers)
            if regressions or is_past_deadline or are_all_checked:
                return
            time.sleep(0.1)


def _compare_server(
    old_server: LiveServer, new_server: LiveServer | None, file_server: BackendServer | None
) -> Iterator[str]:
    if new_server is None:
        yield f"{old_server.label} is missing"
        return
    if old_server.passes_probe and new_server.fails_probe:
        yield f"{old_server.label} was UP, and is DOWN"
    field_names = ["state"]
    # A hostname may resolve to another of its addresses after a reload.
    if file_server is None or normalize_address(file_server.host):
        field_names.append("address")
    if not old_server.has_external_weight:
        field_names += ["port", "weight"]
    for name in field_names:
        old_value = getattr(old_server, name)
        new_value = getattr(new_server, name)
        if old_value != new_value:
            yield f"the {name} of {old_server.label} changed from {old_value} to {new_value}"


def _compare_backend(backend: Proxy, live_servers: dict[ServerKey, LiveServer]) -> Iterator[str]:
    file_servers = {server.name: server for server in backend.servers}
    for name in file_servers:
        if (backend.name, name) not in live_servers:
            yield f"{backend.name}/{name} is not loaded"
    for server in live_servers.values():
        if server.backend == backend.name:
            difference = drift.describe_server_difference(server, file_servers.get(server.name), {})
            if difference:
                yield f"{server.label} {difference}"
