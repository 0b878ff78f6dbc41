"""Reads a process's messages from the systemd journal."""

from __future__ import annotations

import re

from . import commands

_TIMEOUT_SECONDS = 10


def find_last_message_time(pid: int, pattern: str, since: float) -> float:
    """Return when process `pid` last logged a match of `pattern` after `since`, or 0 if the journal has none."""
    command = ["journalctl", "--boot", "--quiet", "--output=short-unix", f"--since=@{int(since)}", f"_PID={pid}"]
    result = commands.run_command(command, _TIMEOUT_SECONDS)
    matches = re.finditer(rf"(?m)^(\d+\.\d+) .*(?:{pattern})", result.stdout if result else "")
    return max((float(match[1]) for match in matches), default=0.0)
