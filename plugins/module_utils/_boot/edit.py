"""Edits the files on a boot server, and verifies each change by fetching the file from the server."""

from __future__ import annotations

import base64
import os
import re
import stat
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Callable

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._editing import backups, disk, values
from .._editing.backups import Change
from .._editing.commit import FileWrite, commit_files
from .._editing.generated import detect_generated_file, is_in_take_over, require_take_over
from .._editing.instructions import build_instructions
from .._editing.result import EditAbortedError, EditOptions, EditResult
from .._editing.workspace import UnsafeEditError
from .._firewall import selinux
from .._install import ignition
from .._module import BadArgumentError
from .._parsing.source import AccessDeniedError, ConfigError, SourceFile, SourceLocation, decode_text, encode_text
from .._redaction import format_value_safely
from .._system import commands, network
from .._system.daemon import redact_config_secrets
from .._transaction.recovery import recover_daemon
from .._transaction.settings import record_settings
from . import server, urls
from .configs import MAX_IGNITION_BYTES
from .fetching import Fetcher, FetchRequest, NodeResolver
from .menus import MAX_MENU_BYTES

_TIMEOUT_SECONDS = 10
_REMOVED = "removed"
_FILE_SPEC = {"path": {"required": True}, "url": {"required": True}, "address": {"default": ""}}
ITEM_SPECS: dict[str, dict[str, Any]] = {
    "ignition": {**_FILE_SPEC, "src": {"required": True}},
    "entries": {
        **_FILE_SPEC,
        "like": {"required": True},
        "line": {"type": "int", "default": 1},
        "replace": {"type": "dict", "default": {}},
    },
    "readable": _FILE_SPEC,
    "absent": _FILE_SPEC,
    "ports": {
        "port": {"type": "int", "required": True},
        "protocol": {"default": "tcp", "choices": ["tcp", "udp"]},
        "zone": {"default": ""},
        "sources": {"type": "list", "elements": "str", "default": []},
    },
}


@dataclass
class _Edit:
    path: str
    url: str
    resolver: NodeResolver
    # The file's content when the edit was planned.
    before: bytes | None = field(default=None, repr=False)
    # The menu that a new entry is copied from.
    template: SourceFile | None = None
    # None keeps the current content.
    content: bytes | None = field(default=None, repr=False)
    summary: str = ""
    is_removal: bool = False
    # Pairs of a command and the command that reverts it.
    commands: list[tuple[list[str], list[str]]] = field(default_factory=list)


def validate_items(params: dict[str, Any]) -> dict[str, Any]:
    """Validate the items in `params` and fill in their defaults. Raises BadArgumentError."""
    spec = {name: {"type": "list", "elements": "dict", "options": options} for name, options in ITEM_SPECS.items()}
    validation = ArgumentSpecValidator(spec).validate({name: params[name] for name in ITEM_SPECS})
    if validation.error_messages:
        raise BadArgumentError(validation.error_messages[0])
    return {**validation.validated_parameters, "contents": params["contents"]}


def apply_boot_edits(params: dict[str, Any], options: EditOptions) -> EditResult:
    result = recover_daemon(backups.BOOT, "/", options.check_mode, [])
    if len(params["contents"]) != len(params["ignition"]):
        raise BadArgumentError("contents must have one element for each item of ignition.")
    requests: list[tuple[Callable[[_Edit, dict[str, Any]], _Edit], dict[str, Any]]] = []
    requests += [
        (_plan_ignition_copy, {**item, "content": content})
        for item, content in zip(params["ignition"], params["contents"])
    ]
    requests += [(_plan_menu_entry, item) for item in params["entries"]]
    requests += [(_plan_permissions, item) for item in params["readable"]]
    removed_paths = [item["path"] for item in params["absent"]]
    requests += [(partial(_plan_removal, removed_paths), item) for item in params["absent"]]
    with disk.lock_directory("/"):
        edits = []
        for plan_edit, item in requests:
            try:
                edit = plan_edit(_create_edit(item), item)
                result.messages += _require_not_generated(edit, options.take_over)
                edits.append(edit)
            except ConfigError as error:
                if not options.partial:
                    raise
                result.refused.append(str(error))
        edits = [edit for edit in edits if edit.content is not None or edit.commands or edit.is_removal]
        result.files = [edit.path for edit in edits]
        result.diffs = [f"{edit.path}: {edit.summary}\n" for edit in edits]
        if edits and not options.check_mode:
            result.backup_directory = _commit_edits(edits, options)
    return result


def _create_edit(item: dict[str, Any]) -> _Edit:
    if not os.path.isabs(item["path"]) or not urls.parse_url(item["url"]):
        raise BadArgumentError(
            f"{format_value_safely(item['path'])}: path must be absolute, and url must be an HTTP, HTTPS or TFTP URL."
        )
    address = values.validate_address(item["address"]) if item["address"] else ""
    return _Edit(
        item["path"], item["url"], NodeResolver(tuple(network.read_resolver_config([]).nameservers), (), address)
    )


def _read_file(path: str) -> bytes | None:
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise UnsafeEditError(SourceLocation(path), "is not a regular file")
        return disk.read_file(path)
    except PermissionError:
        raise AccessDeniedError(SourceLocation(path), "cannot be read") from None


def _set_content(edit: _Edit, content: bytes, summary: str) -> _Edit:
    if edit.before == content:
        return edit
    if os.path.islink(edit.path) or (os.path.exists(edit.path) and os.stat(edit.path).st_nlink > 1):
        raise UnsafeEditError(SourceLocation(edit.path), "is a link, so editing it would affect other machines")
    if not os.path.isdir(os.path.dirname(edit.path)):
        raise UnsafeEditError(SourceLocation(os.path.dirname(edit.path)), "no such directory")
    if not os.access(os.path.dirname(edit.path), os.W_OK):
        raise AccessDeniedError(SourceLocation(os.path.dirname(edit.path)), "cannot be written")
    edit.content = content
    edit.summary = summary
    return edit


def _plan_ignition_copy(edit: _Edit, item: dict[str, Any]) -> _Edit:
    content = base64.b64decode(item["content"])
    edit.before = _read_file(edit.path)
    new = ignition.describe_ignition("", content)
    old = ignition.describe_ignition("", edit.before or b"")
    if new.problem:
        raise UnsafeEditError(SourceLocation(item["src"]), new.problem)
    if old.cluster and new.cluster and old.cluster != new.cluster:
        raise UnsafeEditError(SourceLocation(edit.path), f"is the config of another cluster, {old.cluster}")
    return _set_content(edit, content, f"the content of {item['src']}")


def _plan_menu_entry(edit: _Edit, item: dict[str, Any]) -> _Edit:
    template = _read_file(item["like"])
    if template is None or not os.path.isdir(os.path.dirname(edit.path)):
        raise UnsafeEditError(SourceLocation(edit.path if template else item["like"]), "no such file or directory")
    is_copy = item["like"] != edit.path
    edit.before = _read_file(edit.path) if is_copy else template
    edit.template = SourceFile(item["like"], decode_text(template))
    lines = decode_text(template).split("\n")
    start = max(item["line"] - 1, 0)
    head = "".join(f"{line}\n" for line in lines[:start])
    tail = "\n".join(lines[start:])
    for old, new in item["replace"].items():
        if not re.fullmatch(r"[\w.:-]+", str(new), re.A):
            raise BadArgumentError(
                f"{format_value_safely(new)} is not a host name or IP address, so nothing was written."
            )
        tail, count = re.subn(_build_word_pattern(str(old)), str(new), tail, count=1)
        if not count and not re.search(_build_word_pattern(str(new)), tail):
            raise UnsafeEditError(
                SourceLocation(item["like"], item["line"]),
                f"{format_value_safely(old)} was not found at or after this line",
            )
    content = encode_text(head + tail)
    if is_copy and edit.before not in (None, content):
        raise UnsafeEditError(SourceLocation(edit.path), "already exists")
    if edit.before != content and not os.path.islink(edit.path):
        _require_unshared(edit.path)
    changes = "".join(f", {new} instead of {old}" for old, new in item["replace"].items())
    return _set_content(edit, content, f"a copy of {item['like']}{changes}" if is_copy else changes[2:])


def _plan_removal(removed: list[str], edit: _Edit, item: dict[str, Any]) -> _Edit:
    if os.path.islink(edit.path):
        edit.commands.append((["rm", "--", edit.path], ["ln", "-sfn", "--", os.readlink(edit.path), edit.path]))
    elif (content := _read_file(edit.path)) is not None:
        edit.before = content
        _require_unshared(edit.path, removed)
        edit.is_removal = True
    edit.summary = _REMOVED
    return edit


def _require_unshared(path: str, ignored: Collection[str] = ()) -> None:
    """Raise UnsafeEditError if another file in the directory of `path`, except those in `ignored`, refers to it."""
    directory, name = os.path.split(path)
    for other_name in sorted(os.listdir(directory)):
        other = os.path.join(directory, other_name)
        if other_name == name or other in ignored:
            continue
        is_menu = os.path.isfile(other) and os.path.getsize(other) <= MAX_MENU_BYTES
        is_same_file = os.path.realpath(other) == os.path.realpath(path)
        if is_same_file or (is_menu and os.fsencode(name) in (_read_file(other) or b"")):
            raise UnsafeEditError(
                SourceLocation(path), f"{other} links to or includes it, so editing it would affect other machines"
            )
        if not os.path.lexists(path) and name.lower() in os.path.basename(other).lower():
            raise UnsafeEditError(
                SourceLocation(other), "is this machine's menu file under another name: rename or remove it"
            )


def _build_word_pattern(text: str) -> str:
    return rf"(?<![\w.-]){re.escape(text)}(?![\w.-])"


def _plan_permissions(edit: _Edit, item: dict[str, Any]) -> _Edit:
    if not os.path.isfile(edit.path):
        raise UnsafeEditError(SourceLocation(edit.path), "no such file")
    path = os.path.realpath(edit.path)
    mode = stat.S_IMODE(os.stat(edit.path).st_mode)
    if not mode & stat.S_IROTH:
        edit.commands.append((["chmod", "o+r", path], ["chmod", "o-r", path]))
    if label := server.get_wrong_label(path, selinux.read_selinux(_TIMEOUT_SECONDS).mode == "enforcing"):
        edit.commands.append((["restorecon", path], ["chcon", label, path]))
    edit.summary = " and ".join(" ".join(command[:-1]) for command, _ in edit.commands)
    return edit


def _require_not_generated(edit: _Edit, take_over: list[str]) -> list[str]:
    """Refuse to edit a generated menu unless it is in `take_over`. A new entry belongs to its template's generator."""
    if edit.is_removal:
        source = SourceFile(edit.path, decode_text(edit.before or b""))
    elif edit.template and edit.content is not None:
        source = edit.template
    else:
        return []
    after = decode_text(edit.content or b"")
    generated_file = detect_generated_file(source.path, source.text, after)
    if generated_file is None:
        return []
    before = None if edit.before is None else decode_text(edit.before)
    instructions = build_instructions(edit.path, before, after, lambda line: redact_config_secrets(line, [source]))
    if edit.before is None and is_in_take_over(edit.path, take_over):
        take_over = [source.path]
    return require_take_over([generated_file], take_over, instructions)


def _commit_edits(edits: list[_Edit], options: EditOptions) -> str:
    """Apply and verify all `edits`, or none. Return the backup directory."""
    file_edits = [edit for edit in edits if edit.content is not None or edit.is_removal]
    writes = {edit.path: FileWrite(edit.path, edit.before, edit.content) for edit in file_edits}
    change = Change(
        options.run, backups.BOOT, undo_commands=[undo_command for edit in edits for _, undo_command in edit.commands]
    )
    change.undo_commands += [
        command for edit in edits if edit.is_removal for command in disk.build_ownership_commands(edit.path)
    ]
    try:
        with commit_files(change, list(writes.values()), options) as backup_directory:
            for edit in edits:
                _run_commands(edit)
            for edit in edits:
                _verify_served(edit)
            record_settings(backup_directory)
    except OSError as error:
        raise EditAbortedError(f"{error.filename}: {error.strerror}") from error
    return backup_directory


def _run_commands(edit: _Edit) -> None:
    for command, _ in edit.commands:
        result = commands.run_command(command, _TIMEOUT_SECONDS)
        if not result or result.status:
            raise EditAbortedError(commands.format_failure(command[0], result))


def _verify_served(edit: _Edit) -> None:
    max_bytes = MAX_IGNITION_BYTES if edit.content is not None else 1024
    response = Fetcher(_TIMEOUT_SECONDS, is_node=False).fetch(FetchRequest(edit.url, max_bytes), edit.resolver)
    if edit.summary == _REMOVED:
        if response.is_served:
            raise EditAbortedError(f"{response.fetch.url} is still served, so it does not map to {edit.path}")
        return
    with open(edit.path, "rb") as stream:
        expected = stream.read(max_bytes)
    if not response.is_served or response.data[:max_bytes] != expected:
        raise EditAbortedError(
            f"{response.fetch.url} does not serve {edit.path}: {response.fetch.detail or 'the content differs'}"
        )
