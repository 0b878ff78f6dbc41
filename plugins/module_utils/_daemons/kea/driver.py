"""The driver for Kea."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..._dhcp.verifier import READ_TIMEOUT_SECONDS
from ..._editing.diff import DHCP_OPTION, NUMBERS
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS, Editor
from ..._editing.services import RELOADED, RESTARTED, ServiceDefinition
from ..._editing.verifier import ReloadVerifier
from ..._parsing.source import SourceMessage
from ..._system.daemon import DaemonInstance
from ..._system.processes import Process
from ..driver import DaemonDriver
from . import lint, pending
from .editor import KeaEditor
from .reader import CHECK_FLAG, KeaReader, read_server, run_validator
from .verifier import KeaVerifier


class KeaDriver(KeaReader, DaemonDriver):
    names = ("kea-dhcp4", "kea-dhcp6")
    check_flag = CHECK_FLAG
    non_secret_patterns = (
        r'"(?:reservations|option-data|pools|client-classes|ip-addresses|subnet[46]|(?:max-)?valid-lifetime|id)"\s*:',
        r'"interfaces"\s*:\s*\[[\w"., /*-]*\]|"interfaces-config"',
        rf'"(?:hw-address|ip-address|hostname|pool|subnet|interface)"\s*:\s*"[\w.:/ -]*"|"{NUMBERS}"|"lease-\d+"',
        rf'"name"\s*:\s*"(?:lease-\d+|{DHCP_OPTION})"|"csv-format"\s*:\s*\w+',
        r'"data"\s*:\s*"[\w-]*[.:][\w.:-]+(?:,\s*[\w-]*[.:][\w.:-]+)*"',
    )

    def create_editor(self, kind: str, instance: DaemonInstance, options: dict[str, Any], check_mode: bool) -> Editor:
        return KeaEditor(instance)

    def find_installed_instances(self) -> Iterable[DaemonInstance]:
        return self._find_instances([], detached=False)

    def validate_config(self, instance: DaemonInstance) -> SourceMessage | None:
        _, error = run_validator(instance, instance.config[0], VALIDATOR_TIMEOUT_SECONDS)
        return error

    def find_lint_errors(self, instance: DaemonInstance) -> Iterable[SourceMessage]:
        return lint.find_lint_errors(instance)

    def find_pending_paths(self, instance: DaemonInstance, process: Process, items: Sequence[Any]) -> Iterable[str]:
        return pending.find_pending_paths(instance, process)

    def get_unit(self, instance: DaemonInstance) -> ServiceDefinition:
        names = [instance.name, f"{instance.name}-server", f"isc-{instance.name}-server"]
        # Debian's unit cannot reload.
        return ServiceDefinition(names, [RELOADED, RESTARTED], r"/etc/(kea/)?kea-dhcp[46]\.conf")

    def create_verifiers(self, instance: DaemonInstance) -> list[ReloadVerifier]:
        server = read_server(instance.copy_without_edits(), READ_TIMEOUT_SECONDS)
        return [KeaVerifier(instance, [server], [], set())]
