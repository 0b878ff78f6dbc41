"""Finds the files that have changed since the newest HAProxy worker started."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ..._editing import history
from ..._system.daemon import DaemonInstance
from ..._system.processes import Process
from . import reader, runtime_state
from .runtime_client import RuntimeClient
from .syntax import Section

_FILE_ARGUMENT = re.compile(
    r"(?:^|\s)(?:-f|crt|crt-list|ca-file|crl-file|lua-load|config|file|errorfile\s+\d+)\s+(/\S+)|\bmap\w*\((/[^,)]+)"
)


def find_pending_paths(instance: DaemonInstance, process: Process) -> Iterator[str]:
    sections = reader.load_sections(instance)
    # Cancel the tolerance of one clock tick: HAProxy forks the worker more than a tick after it reads its files.
    loaded_at = process.started - history.CLOCK_TICK_SECONDS
    yield from history.find_changed_paths(instance.files, loaded_at)
    changed_paths = [
        path
        for path in _list_data_files(instance, sections)
        if history.is_changed_by_others(instance.files, path, loaded_at)
    ]
    if changed_paths:
        # Maps, ACLs and certificates are often updated both on disk and through the stats socket.
        loaded_paths = set(runtime_state.list_synchronized_files(RuntimeClient(instance, sections)))
        yield from (path for path in changed_paths if path not in loaded_paths)


def _list_data_files(instance: DaemonInstance, sections: list[Section]) -> Iterator[str]:
    for section in sections:
        for directive in section.directives:
            for match in _FILE_ARGUMENT.finditer(" ".join(directive.words)):
                path = match[1] or match[2]
                if os.path.isdir(instance.files.get_host_path(path)):
                    yield from instance.files.list_files(path)
                else:
                    yield path
