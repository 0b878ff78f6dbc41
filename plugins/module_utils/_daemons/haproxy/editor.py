"""Repairs HAProxy's files."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from ..._balancer.desired import DesiredService
from ..._balancer.editing import BalancerEditor, collect_bind_endpoints, find_bind_error
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS
from ..._editing.workspace import Splice
from ..._models.balancer import Proxy
from ..._parsing.source import SourceLocation, SourceMessage
from ..._system.daemon import ValidationResult
from . import edit_removal, proxies, reader, syntax
from .edit_listeners import ListenerEditor
from .edit_pools import PoolEditor
from .layout import Layout
from .verifier import HaproxyVerifier


class HaproxyEditor(BalancerEditor):
    _original_endpoints: set[tuple[str, int]] | None = None

    def _list_config_paths(self) -> list[str]:
        return syntax.list_config_files(self.files, self.instance.config)

    def load_config(self) -> tuple[list[syntax.Section], list[Proxy]]:
        sections = reader.load_sections(self.instance)
        parsed_proxies = proxies.build_proxies(sections, self.files)
        if self._original_endpoints is None:
            self._original_endpoints = collect_bind_endpoints(parsed_proxies)
        return sections, parsed_proxies

    def apply_item(self, item: DesiredService) -> None:
        self.files.edit_until_stable(lambda: self._plan_next_edits(item))

    def _load_layout(self, service: DesiredService) -> Layout:
        sections, parsed_proxies = self.load_config()
        self._resolve_servers(parsed_proxies, service)
        return Layout(sections, parsed_proxies, service, self._accepts_connections)

    def _plan_next_edits(self, service: DesiredService) -> list[Splice]:
        layout = self._load_layout(service)
        if service.absent:
            return list(edit_removal.plan_removal_edits(layout))
        listener_editor = ListenerEditor(layout, self.files.read_file(self._list_config_paths()[-1]), self._can_resolve)
        for name in service.server_names or [""]:
            route = self._find_cluster_route(layout, name)
            if route and route.backend:
                splices = PoolEditor(layout, route, route.backend, self._can_resolve).plan_edits()
            else:
                splices = listener_editor.attach_backend(route) if route else listener_editor.add_listener()
            if splices:
                return splices
        return []

    def create_verifier(self, items: Sequence[DesiredService]) -> HaproxyVerifier:
        return HaproxyVerifier(self.instance, items, list(map(self._load_layout, items)))

    def _validate_paths(self, paths: list[str]) -> ValidationResult:
        return reader.check_config(self.instance, paths, VALIDATOR_TIMEOUT_SECONDS, self.validate_command)

    def validate_current_files(self) -> ValidationResult:
        return self._validate_paths(self.instance.config)

    def validate_edited_files(self) -> ValidationResult:
        with ExitStack() as stack:
            staged_paths = {
                source.path: stack.enter_context(self.stage_for_validation(source.path, source.text))
                for source in self.files.list_changed_sources()
            }
            accepted, validation_error = self._validate_paths(
                [staged_paths.get(path, path) for path in self._list_config_paths()]
            )
        if accepted and not self.validate_command:
            _, edited_proxies = self.load_config()
            bind_error = find_bind_error(self._original_endpoints or set(), collect_bind_endpoints(edited_proxies))
            if bind_error:
                return False, SourceMessage(SourceLocation(), bind_error)
        return accepted, validation_error
