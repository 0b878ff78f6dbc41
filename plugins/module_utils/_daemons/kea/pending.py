"""Finds the files that have changed since Kea last loaded them. Kea keeps its process in a reload, and only logs it."""

from __future__ import annotations

import datetime
import glob
import json
import os
import re
import time
from contextlib import suppress

from ..._editing import history
from ..._parsing.source import ConfigError, decode_text
from ..._system import journald
from ..._system.daemon import DaemonInstance
from ..._system.processes import Process
from . import syntax
from .control import send_command

_LOG_TAIL_BYTES = 16 << 20
_LOG_TIMESTAMP = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}"


def find_pending_paths(instance: DaemonInstance, process: Process) -> list[str]:
    syntax.load_document(instance.files, instance.config[0])
    if not history.find_changed_paths(instance.files, process.started):
        return []
    paths = history.find_changed_paths(instance.files, _get_load_time(instance, process))
    return [] if paths and _is_written_by_kea(instance) else paths


def _get_load_time(instance: DaemonInstance, process: Process) -> float:
    # Kea logs the second message after each load too, and older releases do so at the severity WARN.
    pattern = rf"DHCP{instance.family}_(?:CONFIG_COMPLETE|MULTI_THREADING_INFO)"
    loaded_at = max(
        process.started,
        journald.find_last_message_time(process.pid, pattern, process.started),
        _search_open_log_files(process, pattern),
    )
    with suppress(ConfigError, KeyError, TypeError):
        # `reload` counts whole seconds, so it replaces only a time that is certainly too early.
        seconds_since_load = send_command(instance, "status-get")["reload"]
        earliest = int(time.time()) - seconds_since_load
        if earliest > loaded_at + 1:
            return float(earliest + 1)
    return loaded_at


def _search_open_log_files(process: Process, pattern: str) -> float:
    """Return the time of the last match of `pattern` in the files that `process` has open, or 0."""
    timestamps = [0.0]
    for path in filter(os.path.isfile, glob.glob(f"/proc/{process.pid}/fd/*")):
        with suppress(OSError, ValueError), open(path, "rb") as stream:
            stream.seek(max(os.fstat(stream.fileno()).st_size - _LOG_TAIL_BYTES, 0))
            matches = re.findall(rf"({_LOG_TIMESTAMP}) .*{pattern}", decode_text(stream.read()))
            timestamps += [datetime.datetime.fromisoformat(text).timestamp() for text in matches[-1:]]
    return max(timestamp for timestamp in timestamps if timestamp <= time.time())


def _is_written_by_kea(instance: DaemonInstance) -> bool:
    """Return whether the file equals the running configuration, as it does after `config-write`."""
    with suppress(ConfigError, KeyError, TypeError, ValueError):
        key = f"Dhcp{instance.family}"
        document = json.loads(instance.files.read_file(instance.config[0]).text)
        return bool(document[key] == send_command(instance, "config-get")[key])
    return False
