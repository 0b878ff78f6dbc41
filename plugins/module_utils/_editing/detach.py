"""Runs a change in a new process session, so that a lost connection or Ctrl-C on the controller cannot interrupt it."""

from __future__ import annotations

import json
import os
import signal
import traceback
from typing import Any, Callable

_KILLED_MESSAGE = "The process that made the change was killed. The next run recovers the interrupted change."


def run_detached(function: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Call `function` in a detached child process, and return the Ansible module result that it returns."""
    read_descriptor, write_descriptor = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.close(read_descriptor)
            _detach_from_session()
            with open(write_descriptor, "w", encoding="utf-8") as stream:
                json.dump(_call_and_report_crash(function), stream)
        finally:
            os._exit(0)
    os.close(write_descriptor)
    with open(read_descriptor, encoding="utf-8") as stream:
        output = stream.read()
    os.waitpid(pid, 0)
    try:
        return dict(json.loads(output))
    except ValueError:
        return {"failed": True, "msg": _KILLED_MESSAGE}


def _detach_from_session() -> None:
    os.setsid()
    for signal_number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        # Unlike SIG_IGN, a handler is not inherited by a daemon that this process starts.
        signal.signal(signal_number, lambda *_: None)
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null_descriptor, descriptor)


def _call_and_report_crash(function: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    try:
        return function()
    except Exception as error:
        # The exception's message is omitted, because it could quote a secret from a configuration file.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} in {os.path.basename(frame.filename)}:{frame.lineno}"
        return {"failed": True, "msg": f"The change crashed, which is a bug in groundcrew.openshift: {cause}."}
