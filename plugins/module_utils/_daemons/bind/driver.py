"""The driver that repairs BIND."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from ..._dns.desired import DesiredRecord
from ..._editing import values
from ..._editing.backups import Change
from ..._editing.diff import NAME, NUMBERS
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS, Editor
from ..._editing.journal import JournalEntry
from ..._editing.services import RELOADED, ServiceDefinition
from ..._editing.verifier import ReloadVerifier
from ..._editing.workspace import UnsafeEditError
from ..._models.dns import DnsServer, Zone
from ..._parsing.source import SourceFile, SourceLocation, SourceMessage, decode_text, encode_text
from ..._system import commands, processes
from ..._system.daemon import DaemonInstance
from ..._system.processes import Process
from ..driver import DaemonDriver
from . import copies, pending
from .edit_zone import advance_serial_past
from .editor import BindEditor, ZoneFilesEditor
from .reader import PROCESS_NAMES, BindReader, check_config
from .verifier import create_bind_verifier

_RNDC_TIMEOUT_SECONDS = 30


class BindDriver(BindReader, DaemonDriver):
    names = ("named",)
    # Zone files, hosts files and named.conf.
    non_secret_patterns = (
        rf"(?:{NAME}\s+)?(?:(?i:IN)\s+\d\w*\s+|(?:\d\w*\s+)?(?:(?i:IN)\s+)?)"
        rf"(?:(?:A|AAAA|PTR|CNAME|NS)\s+{NAME}|SOA\s+{NAME}\s+{NAME})",
        rf"\$(?:TTL|ORIGIN)\s+{NAME}|{NUMBERS}(?<![a-zA-Z])(?=\s*;)|(?=\S*[.:]){NUMBERS}(?:\s+[a-z0-9][a-z0-9.-]*)+$",
        rf'(?:zone|view|file)\s+"?{NAME}"?|IN|type\s+\w+|forward\s+only|forwarders|options|recursion\s+\w+|none|localhost',
        rf'allow-(?:update|recursion|query)|listen-on(?:-v6)?|validate-except|"[\w-]+(?:\.[\w-]+)+"(?=;)|(?=\S*[.:]){NUMBERS}',
    )

    def create_editor(self, kind: str, instance: DaemonInstance, options: dict[str, Any], check_mode: bool) -> Editor:
        return BindEditor(instance, values.validate_addresses(options["clients"]))

    def create_zone_file_editor(self, zones: dict[str, str]) -> Editor:
        return ZoneFilesEditor(zones)

    def read_copy(self, instance: DaemonInstance, names: list[str]) -> tuple[DnsServer, list[Zone]]:
        return copies.read_config_copy(instance, names)

    def validate_config(self, instance: DaemonInstance) -> SourceMessage | None:
        return check_config(instance, instance.config[0], VALIDATOR_TIMEOUT_SECONDS)[1]

    def find_pending_paths(self, instance: DaemonInstance, process: Process, items: Sequence[Any]) -> Iterable[str]:
        edited_names = {item.name for item in items if isinstance(item, DesiredRecord)}
        return pending.find_pending_paths(instance, process, edited_names)

    def get_unit(self, instance: DaemonInstance) -> ServiceDefinition:
        return ServiceDefinition(["named", "bind9"], [RELOADED], r"/etc/(bind/)?named\.conf")

    def create_verifiers(self, instance: DaemonInstance) -> list[ReloadVerifier]:
        return [create_bind_verifier(instance, [], [], [])]

    def find_processes(self, name: str) -> list[Process]:
        return processes.find_processes(*PROCESS_NAMES, any_network=True)

    def is_loading(self, instances: list[DaemonInstance], is_same_process: bool) -> bool:
        return any(create_bind_verifier(instance, [], [], []).is_loading() for instance in instances)

    def prepare_restored_content(
        self, change: Change, path: str, backup_content: bytes, current_content: bytes
    ) -> bytes:
        """Give a restored zone file a higher serial than the current one, so that secondaries transfer it."""
        # Older backups list only zones with secondaries in `transferred_zones`, so it cannot select the files.
        if not (change.service or change.transferred_zones):
            return backup_content
        backup_source = SourceFile(path, decode_text(backup_content))
        current_source = SourceFile(path, decode_text(current_content))
        return encode_text(advance_serial_past(backup_source, current_source))

    def freeze_zone(self, zone: list[str], entry: JournalEntry) -> None:
        """Freeze `zone` (name, class and view), which writes its journal to its file. Thawing reloads the file."""
        status = _run_rndc("zonestatus", zone).stdout
        if re.search(r"(?m)^frozen: yes", status):
            raise UnsafeEditError(
                SourceLocation(), f"someone has frozen the zone {zone[0]}, and may be editing it; thaw it first"
            )
        if re.search(r"(?m)^dynamic: no", status):
            return
        entry.frozen_zones.append(zone)
        entry.save()
        # `rndc freeze` returns before the file is written; `rndc sync` waits for it.
        _run_rndc("sync", zone)
        result = _run_rndc("freeze", zone)
        if result.status and "not dynamic" not in result.output:
            cause = result.output.strip().partition("\n")[0]
            raise UnsafeEditError(SourceLocation(), f"the zone {zone[0]} is dynamic, and could not be frozen: {cause}")

    def thaw_zone(self, zone: list[str]) -> None:
        _run_rndc("thaw", zone)


def _run_rndc(command: str, zone: list[str]) -> commands.CommandResult:
    result = commands.run_command(["rndc", command, *zone], _RNDC_TIMEOUT_SECONDS)
    return result or commands.CommandResult(1, "rndc is not installed or timed out", "")
