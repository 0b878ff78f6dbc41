"""Reads the user's SSH configuration for a host."""

from __future__ import annotations

import re
import shlex
import subprocess
from typing import Any, Callable

_TIMEOUT_SECONDS = 5


def has_keepalive(get_option: Callable[[str], Any]) -> bool:
    """Return whether ssh_config sets ServerAliveInterval, which a command-line option would override.

    `get_option` returns an option of the connection, or None if the connection has no such option.
    """
    executable = get_option("ssh_executable")
    host = get_option("host")
    if not executable or not host:
        return False
    arguments = " ".join(get_option(name) or "" for name in ("ssh_args", "ssh_common_args", "ssh_extra_args"))
    try:
        # In batch mode Debian's ssh has a default interval of its own.
        command = [executable, "-G", "-o", "BatchMode=no", *shlex.split(arguments), "--", host]
        output = subprocess.run(command, input=b"", capture_output=True, timeout=_TIMEOUT_SECONDS, check=False).stdout
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return False
    return bool(re.search(rb"(?m)^serveraliveinterval [1-9]", output))
