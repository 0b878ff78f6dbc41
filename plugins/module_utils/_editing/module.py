"""Argument handling and result building for the Ansible modules that make changes."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable
from typing import Any, Callable

from ansible.module_utils import basic

from .._json import from_json, to_json
from .._module import BadArgumentError
from .._parsing.source import AccessDeniedError, ConfigError
from .._redaction import format_value_safely
from .._system.memory import raise_gc_threshold
from . import backups
from .detach import run_detached
from .preview import EditLocation
from .result import EditAbortedError, EditOptions, EditResult

_PUBLIC_ARGUMENTS = {"partial": {"type": "bool", "default": False}}
# Only for the modules that edit files. It lists paths to edit even if they are generated or have pending changes.
TAKE_OVER_ARGUMENT = {"take_over": {"type": "list", "elements": "str", "default": []}}
COMMON_ARGUMENTS = {**_PUBLIC_ARGUMENTS, "_reload": {"type": "dict", "default": {}}}
ChangeFunction = Callable[[dict[str, Any], EditOptions], Iterable[EditResult]]


def parse_edit_location(params: dict[str, Any]) -> EditLocation:
    """Return the EditLocation that a role passes in `_reload.place`, or the default one."""
    return from_json(EditLocation, params["_reload"].get("place") or {})


def split_command(command: str | list[Any] | None) -> list[str]:
    """Return `command` as an argument vector, which is run without a shell."""
    try:
        return shlex.split(command) if isinstance(command, str) else list(map(str, command or []))
    except ValueError as error:
        raise BadArgumentError(f"A command cannot be split into arguments: {error}.") from None


def _parse_options(params: dict[str, Any], check_mode: bool) -> EditOptions:
    """Read `partial`, `take_over` and the private option `_reload`, which only this collection's roles pass."""
    reload_params = params["_reload"]
    run_id = str(reload_params.get("run") or backups.generate_run_id())
    if not re.fullmatch(r"\w[\w.-]*", run_id):
        raise BadArgumentError(f"{format_value_safely(run_id)} is not a valid run ID.")
    take_over_paths = [path for path in params.get("take_over") or [] if path.startswith("/")]
    return EditOptions(
        run=run_id,
        check_mode=check_mode,
        partial=params["partial"],
        service=str(reload_params.get("service") or ""),
        reload_command=split_command(reload_params.get("command")),
        will_reload=bool(reload_params),
        take_over=[*parse_edit_location(params).take_over, *take_over_paths],
        may_start=bool(reload_params.get("start")),
        requested_at=float(reload_params.get("requested_at") or 0),
    )


def build_module_result(
    apply_changes: ChangeFunction, params: dict[str, Any], check_mode: bool, with_diff: bool
) -> dict[str, Any]:
    """Call `apply_changes` with `params`, and convert its results or its error to an Ansible module result."""
    results: list[EditResult] = []
    reason = ""
    failure = ""
    is_aborted = False
    try:
        for result in apply_changes(params, _parse_options(params, check_mode)):
            results.append(result)
    except (BadArgumentError, ConfigError) as error:
        reason = f"{error}; use become" if isinstance(error, AccessDeniedError) else str(error)
        failure = f"Not modified: {reason}"
    except EditAbortedError as error:
        reason = str(error)
        failure = f"Rolled back, so nothing is changed: {error}"
        is_aborted = True
    diffs = [text for result in results for text in result.diffs]
    module_result = {
        "changed": bool(diffs) or any(result.reloaded for result in results),
        "files": [path for result in results for path in result.files],
        "backups": [result.backup_directory for result in results if result.backup_directory],
        "refused": [text for result in results for text in result.refused],
        "internal": {"results": results, "failure": failure, "reason": reason, "abandoned": is_aborted},
    }
    if with_diff:
        module_result["diff"] = [{"prepared": text} for text in diffs]
    # Only roles pass `_reload`. A role reports the changes that preceded the failure, and fails in a later task.
    if failure and not params["_reload"]:
        module_result.update(failed=True, msg=failure)
    return dict(to_json(module_result))


def run_module(arguments: dict[str, Any], apply_changes: ChangeFunction) -> None:
    raise_gc_threshold()
    # Ansible requires documentation for every declared option, so `_reload` is declared only when a role passes it.
    shared_arguments = COMMON_ARGUMENTS if "_reload" in (basic._load_params() or {}) else _PUBLIC_ARGUMENTS
    module = basic.AnsibleModule({**arguments, **shared_arguments}, supports_check_mode=True)
    params = {"_reload": {}, **module.params}
    module_result = run_detached(lambda: build_module_result(apply_changes, params, module.check_mode, module._diff))
    if module_result.pop("failed", False):
        module.fail_json(**module_result)
    else:
        module.exit_json(**module_result)
