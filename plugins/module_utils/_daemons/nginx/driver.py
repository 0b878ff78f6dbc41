"""The driver that repairs nginx."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from ..._editing import history
from ..._editing.diff import NAME
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS, Editor
from ..._editing.module import split_command
from ..._editing.services import RELOADED, ServiceDefinition
from ..._editing.verifier import ReloadVerifier
from ..._models.routing import find_listeners
from ..._parsing import braces
from ..._parsing.source import SourceMessage
from ..._system.daemon import DaemonInstance
from ..._system.processes import Process
from ..driver import DaemonDriver
from .config import NginxConfig
from .editor import NginxEditor
from .reader import CHECK_FLAG, NginxReader, check_config, find_running_instances, get_load_time
from .verifier import NginxVerifier

_DATA_FILE_DIRECTIVE = re.compile(r"(?:proxy_)?ssl_(?:(?:client_|trusted_)?certificate(?:_key)?|crl|dhparam)")


class NginxDriver(NginxReader, DaemonDriver):
    names = ("nginx",)
    check_flag = CHECK_FLAG
    non_secret_patterns = (
        rf"(?:upstream|proxy_pass)\s+{NAME}|stream|server(?=\s*\{{)|server\s+[\w.:\[\]-]+:\d+|listen\s+[\w.*:\[\]-]+",
        r"proxy_(?:ssl|protocol|next_upstream(?:_tries)?|(?:connect_)?timeout)\s+(?:on|off|\d+\w*)|least_conn|down",
        r"hash\s+\$(?:binary_)?remote_addr|consistent|(?:max_fails|fail_timeout|weight)=\d+\w*",
    )

    def create_editor(self, kind: str, instance: DaemonInstance, options: dict[str, Any], check_mode: bool) -> Editor:
        return NginxEditor(instance, split_command(options["validate"]), check_mode)

    def validate_config(self, instance: DaemonInstance) -> SourceMessage | None:
        return check_config(instance, instance.config[0], VALIDATOR_TIMEOUT_SECONDS)[1]

    def find_lint_errors(self, instance: DaemonInstance) -> Iterable[SourceMessage]:
        config = NginxConfig(instance.files, instance.config[0])
        for source in instance.files.sources.values():
            if source.text.startswith("\ufeff"):
                first_token = next(source.iter_tokens(braces.NGINX))
                yield SourceMessage(source.locate_token(first_token), "nginx does not accept a byte-order mark")
            yield from braces.find_stray_semicolons(source, braces.NGINX)
        stream_binds = [bind for proxy in config.proxies if proxy.mode == "tcp" for bind in proxy.binds]
        for bind in stream_binds:
            listeners = find_listeners(config.proxies, bind.first_port)
            if any(proxy.mode != "tcp" and other_bind.address == bind.address for proxy, other_bind in listeners):
                yield SourceMessage(bind.location, f"an http server also listens on port {bind.first_port}")
        yield from _find_upstream_errors(config)

    def find_pending_paths(self, instance: DaemonInstance, process: Process, items: Sequence[Any]) -> Iterable[str]:
        statements = NginxConfig(instance.files, instance.config[0]).top_statements
        loaded_at = get_load_time(process)
        yield from history.find_changed_paths(instance.files, loaded_at)
        nested_statements = [child for parent in statements for child in parent.iter_descendants()]
        for statement in nested_statements:
            is_data_file = _DATA_FILE_DIRECTIVE.fullmatch(statement.keyword) and len(statement.words) > 1
            if is_data_file and history.is_changed_by_others(instance.files, statement.get_argument(), loaded_at):
                yield instance.files.resolve_path(statement.get_argument())

    def describe_interruptions(self, instance: DaemonInstance) -> Iterable[SourceMessage]:
        for statement in NginxConfig(instance.copy_without_edits().files, instance.config[0]).top_statements:
            if statement.keyword == "worker_shutdown_timeout" and not re.fullmatch(r"0+\D*", statement.get_argument()):
                yield SourceMessage(
                    statement.location,
                    "worker_shutdown_timeout closes the connections of every service that are still open "
                    f"{statement.get_argument()} after the reload",
                )

    def get_unit(self, instance: DaemonInstance) -> ServiceDefinition:
        return ServiceDefinition(["nginx"], [RELOADED], r"/etc/nginx/nginx\.conf")

    def create_verifiers(self, instance: DaemonInstance) -> list[ReloadVerifier]:
        return [NginxVerifier(instance, [])]

    def find_candidate_instances(self) -> list[DaemonInstance]:
        return find_running_instances()

    def is_loading(self, instances: list[DaemonInstance], is_same_process: bool) -> bool:
        return is_same_process


def _find_upstream_errors(config: NginxConfig) -> Iterable[SourceMessage]:
    pools = {proxy.name: proxy for proxy in config.proxies if proxy.kind == "upstream"}
    for proxy in config.proxies:
        if proxy.default_backend and proxy.default_backend not in pools:
            yield SourceMessage(proxy.location, f"there is no upstream {proxy.default_backend}")
    for pool in pools.values():
        if not pool.servers:
            yield SourceMessage(pool.location, "this upstream has no server")
        for server in pool.servers:
            if server.host.startswith("unix:"):
                continue
            if not server.port:
                yield SourceMessage(server.location, "this server has no port")
            elif "server" in config.statements[id(server)].words[2:]:
                yield SourceMessage(server.location, "a semicolon is missing")
