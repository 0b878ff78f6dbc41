"""Detects subnets and reservations that were set in the running Kea and are not in its files."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..._dhcp.verifier import DhcpVerifier, format_reservation
from ..._models.dhcp import DhcpServer
from ..._parsing.source import ConfigFiles, SourceFile, SourceLocation, SourceMessage
from ..._system.daemon import DaemonInstance
from . import syntax
from .config import KeaConfig
from .control import send_command


class KeaVerifier(DhcpVerifier):
    def find_runtime_only_state(self) -> Iterator[SourceMessage]:
        for server in self.servers:
            running_entries = self._index_entries(_read_running_config(self.instance, server.family))
            file_entries = self._index_entries(server)
            for label, value in running_entries.items():
                if file_entries.get(label) != value:
                    yield SourceMessage(
                        SourceLocation(self.instance.config[0]),
                        f"the running Kea's configuration of {label} differs from this file, and a reload would "
                        "discard it; save it with config-write, or reload Kea first",
                    )

    def _index_entries(self, server: DhcpServer) -> dict[str, Any]:
        """Return the subnets and reservations by label. Omit the edited reservations, which are expected to differ."""
        entries: dict[str, Any] = {f"the subnet {subnet.network}": True for subnet in server.subnets}
        for host in server.reservations:
            if not host.matches_any(self.edited_identifiers):
                entries[format_reservation(host)] = (host.macs, host.addresses)
        return entries


def _read_running_config(instance: DaemonInstance, family: int) -> DhcpServer:
    """Return the model from config-get. Without a control socket it is empty, since no runtime change is possible."""
    server = DhcpServer(instance.get_status(), family)
    config = send_command(instance, "config-get")
    if config is not None:
        files = ConfigFiles()
        path = instance.config[0]
        files.sources[files.resolve_path(path)] = SourceFile(path, json.dumps(config))
        KeaConfig(syntax.load_document(files, path), family).populate_server(server)
    return server
