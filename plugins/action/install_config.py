"""Edits install-config on the controller, which has the YAML library, and writes the result on the file's host."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..module_utils._editing import backups, disk
from ..module_utils._editing.generated import detect_generated_file, require_take_over
from ..module_utils._editing.module import TAKE_OVER_ARGUMENT, parse_edit_location
from ..module_utils._editing.preview import Instruction
from ..module_utils._editing.result import EditAbortedError, EditOptions, EditResult
from ..module_utils._editing.workspace import UnsafeEditError
from ..module_utils._install.directory import InstallFile
from ..module_utils._install.edit import WriteRequest, WriteResult, execute_write
from ..module_utils._json import from_json, to_json
from ..module_utils._parsing.source import SourceLocation
from ..plugin_utils._ansible.host_action import HostAction
from ..plugin_utils._libraries import require_libraries
from ..plugin_utils._plan import document
from ..plugin_utils._repair import config_edits

_STRING_LIST = {"type": "list", "elements": "str", "default": []}
ARGUMENTS = {
    "path": {"type": "str", "required": True},
    "network_type": {"type": "str"},
    "machine_networks": _STRING_LIST,
    "primary_family": {"type": "int", "choices": [4, 6]},
    "no_proxy": _STRING_LIST,
    "external_dns": _STRING_LIST,
    "rewrite": _STRING_LIST,
    "normalise_trust_bundle": {"type": "bool", "default": False},
    "move_state_aside": {"type": "bool", "default": False},
    **TAKE_OVER_ARGUMENT,
}


class ActionModule(HostAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self.task_vars = task_vars or {}
        with self.suppress_logging():
            return self.run_edit(ARGUMENTS, self._apply_changes)

    def _apply_changes(self, params: dict[str, Any], options: EditOptions) -> Iterator[EditResult]:
        require_libraries("cryptography.x509")
        # Files on the controller are both read and written without become.
        self._is_on_controller = parse_edit_location(params).on_controller
        edits = config_edits.build_edits(params)
        file = self.read_install_config(params["path"], self._is_on_controller)
        if file.is_from_state_file:
            raise UnsafeEditError(
                SourceLocation(params["path"]), "the installer has consumed install-config.yaml; edit your own copy"
            )
        request = WriteRequest(
            file.path, options.run, options.check_mode, may_probe=not parse_edit_location(params).offline
        )
        request.requested_at = options.requested_at
        if edits:
            yield self._edit_file(file, edits, request, options)
        if params["move_state_aside"]:
            result = EditResult(backups.INSTALL_CONFIG)
            write_result = self._execute_write(replace(request, move_aside=True), result, options.partial)
            result.files = [source for source, _ in write_result.moved]
            result.diffs = [f"moved: {source} -> {target}\n" for source, target in write_result.moved]
            yield result

    def _edit_file(
        self, file: InstallFile, edits: list[config_edits.YamlEdit], request: WriteRequest, options: EditOptions
    ) -> EditResult:
        before = base64.b64decode(file.content)
        result = EditResult(backups.INSTALL_CONFIG)
        after, diff, result.refused = config_edits.apply_edits(file.path, before, edits, options.partial)
        if after == before:
            return result
        texts = [document.decode_text(file.path, content)[0] for content in (before, after)]
        generated_file = detect_generated_file(file.path, *texts)
        if generated_file:
            # Show the diff, in which secrets are masked, without its two header lines.
            instruction = Instruction("apply this diff", diff.splitlines()[2:])
            result.messages += require_take_over([generated_file], options.take_over, [instruction])
        request = replace(request, before_digest=disk.compute_digest(before), content=base64.b64encode(after).decode())
        if not self._execute_write(request, result, options.partial).refusal:
            result.files = [file.path]
            result.diffs = [diff]
        return result

    def _execute_write(self, request: WriteRequest, result: EditResult, partial: bool) -> WriteResult:
        if self._is_on_controller:
            write_result = execute_write(request)
        else:
            module_result = self.run_module(
                "groundcrew.openshift.__private.install_directory", {"order": json.dumps(to_json(request))}
            )
            write_result = from_json(WriteResult, module_result["receipt"])
        if write_result.abort_reason:
            raise EditAbortedError(write_result.abort_reason)
        if write_result.refusal and not partial:
            raise UnsafeEditError(SourceLocation(), write_result.refusal)
        result.refused += filter(None, [write_result.refusal])
        result.backup_directory = write_result.backup_directory
        return write_result
