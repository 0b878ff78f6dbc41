"""Runs a repair's editor in memory, and converts the edit to manual instructions. Writes nothing."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._daemons.drivers import list_drivers, mask_line
from .._editing.editor import Editor
from .._editing.instructions import build_instructions
from .._editing.module import COMMON_ARGUMENTS
from .._editing.preview import EditPreview, PreviewRequest
from .._editing.result import EditOptions
from .._editing.services import RESTARTED, DaemonService
from .._editing.workspace import UnsafeEditError
from .._json import to_json
from .._module import BadArgumentError
from .._parsing.source import AccessDeniedError, ConfigError
from .._system.daemon import redact_config_secrets
from . import running
from .jobs import DAEMON_KIND_BY_AREA, build_argument_spec, build_jobs
from .pending import require_no_pending_changes
from .transaction import describe_interruptions, edit_in_memory

# For all previews together, so that many edits of a large file do not slow down a check.
_TIMEOUT_SECONDS = 8


def build_previews(requests: list[PreviewRequest]) -> list[EditPreview]:
    """Return the previews for `requests`, omitting those that fail or time out."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    previews = [_build_preview(request, deadline) for request in requests]
    return list(filter(None, previews))


def _build_preview(request: PreviewRequest, deadline: float) -> EditPreview | None:
    kind = DAEMON_KIND_BY_AREA[request.role.removeprefix("fix_")]
    config_paths = {driver.option: request.config.get(driver.key, []) for driver in list_drivers(kind)}
    arguments = {**request.arguments, **config_paths, "_reload": {"place": to_json(request.location)}}
    validator = ArgumentSpecValidator({**build_argument_spec(kind), **COMMON_ARGUMENTS})
    params = validator.validate(arguments).validated_parameters
    preview = EditPreview(request.key)
    try:
        for editor, items in build_jobs(kind, params, check_mode=False):
            _add_job_to_preview(preview, editor, _iter_until_deadline(items, deadline), request.location.take_over)
    except (BadArgumentError, ConfigError, OSError):
        return None
    return preview


def _iter_until_deadline(items: Sequence[Any], deadline: float) -> Iterator[Any]:
    for item in items:
        if time.monotonic() > deadline:
            raise TimeoutError
        yield item


def _add_job_to_preview(preview: EditPreview, editor: Editor, items: Iterator[Any], take_over: list[str]) -> None:
    editor.is_preview = True
    files = editor.files
    options = EditOptions("", check_mode=True, partial=True, take_over=take_over)
    accepted_paths = []
    try:
        result, applied_items = edit_in_memory(editor, items, options)
        needs_reload = bool(files.list_changed_sources() and editor.instance.process)
        if needs_reload:
            accepted_paths = require_no_pending_changes(editor.instance, take_over, items=applied_items)
        preview.frozen_zones += [" ".join(zone) for zone in editor.list_dynamic_zones()]
    except UnsafeEditError as error:
        preview.refusals.append(redact_config_secrets(str(error), files.sources.values()))
        return
    preview.daemon = editor.instance.name
    preview.refusals += result.refused
    if any(files.originals.get(path, True) for path in editor.list_zone_files()):
        preview.has_serial = True
    for source in files.list_changed_sources():
        original = files.originals[source.path]
        original_text = original.text if original else None
        preview.instructions += build_instructions(source.path, original_text, source.text, mask_line)
    if accepted_paths:
        preview.warnings.append(f"the reload also activates the pending changes in {', '.join(accepted_paths)}")
    if needs_reload:
        states = running.require_driver(preview.daemon).get_unit(editor.instance).states
        if states[0] != RESTARTED:  # The remedy text already mentions a restart.
            preview.warnings += describe_interruptions(editor.instance, DaemonService(states=states))
        with suppress(AccessDeniedError):
            runtime_state = list(editor.create_verifier(applied_items).find_runtime_only_state())
            preview.warnings += map(str, runtime_state[:1])
