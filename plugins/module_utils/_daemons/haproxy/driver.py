"""The driver that repairs HAProxy."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..._editing.diff import NAME
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS, Editor
from ..._editing.module import split_command
from ..._editing.services import RELOADED, ServiceDefinition
from ..._editing.verifier import ReloadVerifier
from ..._parsing.source import SourceMessage
from ..._system.daemon import DaemonInstance
from ..._system.processes import Process
from ..driver import DaemonDriver
from . import lint, pending
from .editor import HaproxyEditor
from .reader import CHECK_FLAG, HaproxyReader, check_config, find_running_instances, load_sections
from .verifier import HaproxyVerifier


class HaproxyDriver(HaproxyReader, DaemonDriver):
    names = ("haproxy",)
    check_flag = CHECK_FLAG
    non_secret_patterns = (
        rf"(?:listen|frontend|backend|default_backend|use_backend|from)\s+{NAME}|global|defaults",
        rf"server\s+{NAME}\s+{NAME}|bind\s+[\w.*:@,\[\]-]+|mode\s+\w+|balance\s+\w+|(?:timeout\s+\S+|maxconn)\s+\d+\w*",
        r"(?:inter|fastinter|downinter|rise|fall|weight|port|maxconn)\s+\d+\w*|verify\s+\w+",
        rf"(?:ca-file|crt|alpn|check-sni|verifyhost|init-addr|resolvers|resolve-prefer|slowstart|on-marked-down)\s+{NAME}",
        r"(?:no-)?(?:check(?:-ssl)?|ssl|backup|send-proxy(?:-v2)?)|disabled|enabled|v4v6|v6only",
        r"option\s+(?:tcplog|httplog|tcp-check|ssl-hello-chk|log-health-checks|httpchk)|http-check\s+send|meth|uri",
        r"GET|HEAD|OPTIONS|/(?:readyz|healthz|livez|version)(?:/ready)?|HTTP/1\.[01]|http-check\s+expect|status\s+\d+",
        r"if\s+\{\s+(?:req[._]ssl_sni|hdr\(host\))(?:\s+-i|\s+-m\s+\w+)*(?:\s+[\w-]*\.[\w.-]+)+",
    )

    def create_editor(self, kind: str, instance: DaemonInstance, options: dict[str, Any], check_mode: bool) -> Editor:
        return HaproxyEditor(instance, split_command(options["validate"]), check_mode)

    def validate_config(self, instance: DaemonInstance) -> SourceMessage | None:
        return check_config(instance, instance.config, VALIDATOR_TIMEOUT_SECONDS)[1]

    def find_lint_errors(self, instance: DaemonInstance) -> Iterable[SourceMessage]:
        return lint.find_lint_errors(instance)

    def find_pending_paths(self, instance: DaemonInstance, process: Process, items: Sequence[Any]) -> Iterable[str]:
        return pending.find_pending_paths(instance, process)

    def describe_interruptions(self, instance: DaemonInstance) -> Iterable[SourceMessage]:
        for section in load_sections(instance.copy_without_edits()):
            for directive in section.directives:
                keyword = directive.words[0]
                if keyword == "hard-stop-after":
                    condition = f"that are still open {directive.words[-1]} after the reload"
                elif keyword == "mworker-max-reloads":
                    condition = f"that have outlived {directive.words[-1]} reloads"
                else:
                    continue
                yield SourceMessage(
                    directive.location, f"{keyword} closes the connections of every service {condition}"
                )

    def get_unit(self, instance: DaemonInstance) -> ServiceDefinition:
        return ServiceDefinition(["haproxy"], [RELOADED], r"/etc/(haproxy/)?haproxy\.cfg")

    def create_verifiers(self, instance: DaemonInstance) -> list[ReloadVerifier]:
        return [HaproxyVerifier(instance, [], [])]

    def find_candidate_instances(self) -> list[DaemonInstance]:
        return find_running_instances()

    def is_loading(self, instances: list[DaemonInstance], is_same_process: bool) -> bool:
        return is_same_process
