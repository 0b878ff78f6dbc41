"""Runs programs on the host, without a shell and with a timeout."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass
class CommandResult:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr


def format_failure(command_name: str, result: CommandResult | None) -> str:
    reason = result.output.strip() if result else "it timed out or could not be started"
    return f"{command_name} failed: {reason}"


def find_program(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ.get('PATH') or _SYSTEM_PATH}:{_SYSTEM_PATH}")


def run_command(
    command: list[str],
    timeout: float,
    *,
    directory: str | None = None,
    environment: dict[str, str] | None = None,
    user: int | None = None,
) -> CommandResult | None:
    """Run `command`. Return None if the program is not installed, cannot be started or exceeds `timeout`."""
    program = find_program(command[0])
    if not program:
        return None
    try:
        process = subprocess.run(
            [program, *command[1:]],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            cwd=directory,
            env={**os.environ, **(environment or {}), "LC_ALL": "C"},
            user=user,
            group=user,
            extra_groups=None if user is None else [],
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return CommandResult(process.returncode, process.stdout, process.stderr)


def launch_command(command: list[str], timeout: float) -> CommandResult | None:
    """Run `command` like `run_command`, but capture its output in a file, because a daemon never closes a pipe."""
    program = find_program(command[0])
    if not program:
        return None
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.run(
                [program, *command[1:]],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=timeout,
                start_new_session=True,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
        output.seek(0)
        return CommandResult(process.returncode, output.read().decode("utf-8", "replace"), "")
