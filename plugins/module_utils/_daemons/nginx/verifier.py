"""Compares nginx's listening ports before and after a repair. nginx does not report upstream status."""

from __future__ import annotations

from collections.abc import Iterator

from ..._balancer.editing import get_local_targets
from ..._balancer.ownership import Ownership
from ..._editing.verifier import ReloadVerifier
from ..._models.routing import find_listeners
from ..._parsing.source import SourceLocation, SourceMessage
from ..._system.daemon import DaemonInstance
from ..._system.processes import list_listening_endpoints
from ..._system.tcp import connect_all
from . import reader
from .config import NginxConfig

_TIMEOUT_SECONDS = 2


class NginxVerifier(ReloadVerifier):
    def __init__(self, instance: DaemonInstance, edited_layouts: list[Ownership]) -> None:
        """`edited_layouts` has one layout of the edited files for each repaired service."""
        self.instance = instance.copy_without_edits()
        self.edited_layouts = edited_layouts
        self.file_proxies = NginxConfig(self.instance.files, instance.config[0]).proxies
        self.baseline_ports: set[int] = set()

    def _read_listening_ports(self) -> set[int]:
        ports: set[int] = set()
        for instance in reader.find_running_instances():
            if instance.process and instance.config == self.instance.config:
                ports.update(port for _, port in list_listening_endpoints(instance.process.pid))
        return ports

    def find_pending_config_changes(self) -> Iterator[SourceMessage]:
        changed_paths = self.instance.list_files_changed_since_start()
        if not changed_paths:
            return
        # An http server without a listen directive uses port 80.
        for port in self._read_listening_ports() - {80}:
            if not find_listeners(self.file_proxies, port):
                yield SourceMessage(
                    SourceLocation(changed_paths[0]),
                    f"nginx still listens on port {port}, which is no longer in its files; reload it first, or revert "
                    "that edit",
                )

    def capture_baseline(self) -> None:
        removed_ports = {layout.service.port for layout in self.edited_layouts if layout.service.absent}
        self.baseline_ports = self._read_listening_ports() - removed_ports

    def find_unmet_expectations(self) -> Iterator[str]:
        targets = []
        for layout in self.edited_layouts:
            for route in layout.list_required_routes():
                targets += get_local_targets(route, layout.service.port)
        for connection in connect_all(list(dict.fromkeys(targets)), _TIMEOUT_SECONDS):
            if not connection.accepted:
                yield f"port {connection.port} is {connection.state}"

    def find_regressions(self) -> Iterator[str]:
        for port in sorted(self.baseline_ports - self._read_listening_ports()):
            yield f"port {port} is no longer listening"
