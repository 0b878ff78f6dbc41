"""Detects later changes to what a backup reverts by command: OVN records, firewalld ports, modes, labels and links.

A firewalld rich rule and an SELinux boolean are only on or off, so reverting them overwrites no other value.
"""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from .._editing import backups
from .._editing.backups import Change
from .._editing.workspace import UnsafeEditError
from .._parsing.source import SourceLocation
from .._system import commands

_ABSENT = "absent"
_TIMEOUT_SECONDS = 60
# In an ovn-nbctl command, the first argument after the connection's options.
_OVN_TRANSACTION = "--no-wait"


@dataclass
class _Setting:
    """`name` and `value` are stored in change.json and compared_names at undo, so their wording must not change."""

    name: str
    value: str
    # Whether the undo command would leave it unchanged.
    is_reverted: bool


def read_setting_values(change: Change) -> dict[str, str]:
    """Return the current value of each setting that `change.undo_commands` revert. Raise UnsafeEditError."""
    return {setting.name: setting.value for setting in _read_settings(change)}


def record_settings(directory: str) -> None:
    """Store in the backup `directory` the values that its change has just set. Raise UnsafeEditError or OSError."""
    change = backups.load_change(directory)
    change.settings = read_setting_values(change)
    if change.settings:
        backups.save_change(directory, change)


def require_unchanged_settings(changes: Iterable[Change]) -> None:
    """Raise UnsafeEditError if reverting `changes`, newest first, would overwrite a value that was set after them."""
    compared_names = set()
    for change in changes:
        if not change.settings:
            continue
        for setting in _read_settings(change):
            expected = change.settings.get(setting.name, setting.value)
            if setting.name not in compared_names and setting.value != expected and not setting.is_reverted:
                message = f"{setting.name} has changed since the repair: expected {expected}, found {setting.value}"
                raise UnsafeEditError(SourceLocation(), message)
            compared_names.add(setting.name)


def _read_settings(change: Change) -> Iterator[_Setting]:
    for command in change.undo_commands:
        if _OVN_TRANSACTION in command:
            yield from _read_ovn_records(command)
        elif command[-1].startswith("--remove-port="):
            yield _read_firewall_port(command)
        elif command[:2] == ["chmod", "o-r"]:
            yield _read_mode(command[-1])
        elif command[0] == "chcon":
            yield _read_label(command[-1], original_label=command[-2])
        elif command[0] == "ln":
            yield _read_link(command[-1], original_target=command[-2])


def _run_query(command: list[str]) -> str:
    result = commands.run_command(command, _TIMEOUT_SECONDS)
    if not result or result.status:
        raise UnsafeEditError(SourceLocation(), commands.format_failure(" ".join(command), result))
    return result.stdout.strip()


def _read_ovn_records(command: list[str]) -> Iterator[_Setting]:
    index = command.index(_OVN_TRANSACTION)
    original_values = {}
    for _, words in groupby(command[index:], key=lambda word: word == "--"):
        operation = list(words)
        if operation[1:3] == ["remove", "DNS"]:
            original_values[operation[3], operation[5]] = _ABSENT
        elif operation[1:3] == ["set", "DNS"]:
            key, _, value = operation[4].removeprefix("records:").partition("=")
            original_values[operation[3], key] = json.loads(value)
    for (row, key), original_value in original_values.items():
        value = _run_query([*command[:index], "--if-exists", "get", "DNS", row, f"records:{key}"]).strip('"') or _ABSENT
        yield _Setting(f"the OVN record {json.loads(key)} in the DNS row {row}", value, value == original_value)


def _read_firewall_port(command: list[str]) -> _Setting:
    # firewalld merges a port into a range that is opened later, and removing the port would split that range.
    port, _, protocol = command[-1].removeprefix("--remove-port=").partition("/")
    value = _ABSENT
    for entry in _run_query([*command[:-1], "--list-ports"]).split():
        port_range, _, entry_protocol = entry.partition("/")
        bounds = port_range.split("-")
        is_numeric = all(map(str.isdecimal, bounds))
        if entry_protocol == protocol and is_numeric and int(bounds[0]) <= int(port) <= int(bounds[-1]):
            value = entry
    return _Setting(f"the entry for port {port}/{protocol} in {' '.join(command[:-1])}", value, value == _ABSENT)


def _read_mode(path: str) -> _Setting:
    name = f"the mode of {path}"
    if not os.path.exists(path):
        return _Setting(name, _ABSENT, is_reverted=False)
    mode = stat.S_IMODE(os.stat(path).st_mode)
    return _Setting(name, f"{mode:04o}", is_reverted=not mode & stat.S_IROTH)


def _read_label(path: str, original_label: str) -> _Setting:
    try:
        label = os.getxattr(path, "security.selinux").rstrip(b"\0").decode("ascii", "replace")
    except OSError:
        label = _ABSENT
    return _Setting(f"the SELinux label of {path}", label, label == original_label)


def _read_link(path: str, original_target: str) -> _Setting:
    name = f"the path {path}"
    if os.path.islink(path):
        return _Setting(name, f"a link to {os.readlink(path)}", os.readlink(path) == original_target)
    return _Setting(name, "a file" if os.path.exists(path) else _ABSENT, is_reverted=False)
