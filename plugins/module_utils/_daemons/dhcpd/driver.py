"""The driver for ISC dhcpd."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..._dhcp.verifier import READ_TIMEOUT_SECONDS, DhcpVerifier
from ..._editing import history
from ..._editing.diff import DHCP_OPTION, NAME
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS, Editor
from ..._editing.services import RESTARTED, ServiceDefinition
from ..._editing.verifier import ReloadVerifier
from ..._parsing.source import SourceMessage
from ..._system.daemon import DaemonInstance
from ..._system.processes import Process
from ..driver import DaemonDriver
from . import lint
from .editor import DhcpdEditor
from .reader import CHECK_FLAG, DhcpdReader, load_config, read_server


class DhcpdDriver(DhcpdReader, DaemonDriver):
    names = ("dhcpd",)
    check_flag = CHECK_FLAG
    non_secret_patterns = (
        rf"host\s+{NAME}|hardware\s+ethernet|fixed-address6?|range6?|dynamic-bootp|subnet6?|netmask|pool|group",
        r'INTERFACESv[46]="[\w. -]*"',
        rf'(?:default|max)-lease-time|authoritative|option\s+{DHCP_OPTION}\s+"?{NAME}"?(?:,\s*"?{NAME}"?)*',
    )

    def create_editor(self, kind: str, instance: DaemonInstance, options: dict[str, Any], check_mode: bool) -> Editor:
        return DhcpdEditor(instance)

    def validate_config(self, instance: DaemonInstance) -> SourceMessage | None:
        return read_server(instance, VALIDATOR_TIMEOUT_SECONDS).daemon.validation_error

    def find_lint_errors(self, instance: DaemonInstance) -> Iterable[SourceMessage]:
        return lint.find_lint_errors(instance)

    def find_pending_paths(self, instance: DaemonInstance, process: Process, items: Sequence[Any]) -> Iterable[str]:
        load_config(instance)
        return history.find_changed_paths(instance.files, process.started)

    def get_unit(self, instance: DaemonInstance) -> ServiceDefinition:
        names = ["dhcpd6", "isc-dhcp-server6"] if instance.family == 6 else ["dhcpd"]
        return ServiceDefinition([*names, "isc-dhcp-server"], [RESTARTED], r"/etc/(dhcp/)?dhcpd6?\.conf")

    def create_verifiers(self, instance: DaemonInstance) -> list[ReloadVerifier]:
        server = read_server(instance.copy_without_edits(), READ_TIMEOUT_SECONDS)
        return [DhcpVerifier(instance, [server], [], set())]
