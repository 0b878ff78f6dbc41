"""Measures fdatasync latency with etcd's write pattern."""

from __future__ import annotations

import os
import tempfile
import time
from dataclasses import dataclass

from .._system import commands

# The values of the fio command in the OpenShift documentation.
_BLOCK_BYTES = 2300
_TOTAL_BYTES = 22 << 20
_IN_MEMORY = ("tmpfs", "ramfs")


@dataclass(frozen=True)
class DiskRequest:
    path: str


@dataclass
class DiskLatency:
    question: DiskRequest
    problem: str = ""
    denied: bool = False
    samples: int = 0
    milliseconds_99: float = 0.0


def measure_latency(question: DiskRequest, seconds: float) -> DiskLatency:
    """Write in `question.path` for up to `seconds`. The file is unnamed, so it cannot outlive the process."""
    file_system = commands.run_command(["stat", "--file-system", "--format=%T", "--", question.path], seconds)
    if file_system and file_system.stdout.strip() in _IN_MEMORY:
        return DiskLatency(question, "the directory is in memory (tmpfs or ramfs), not on a disk")
    latencies: list[float] = []
    deadline = time.monotonic() + seconds
    block = os.urandom(_BLOCK_BYTES)
    try:
        with tempfile.TemporaryFile(dir=question.path, buffering=0) as file:
            while not latencies or (len(latencies) * _BLOCK_BYTES < _TOTAL_BYTES and time.monotonic() < deadline):
                file.write(block)
                start = time.monotonic()
                os.fdatasync(file.fileno())
                latencies.append(time.monotonic() - start)
    except OSError as error:
        return DiskLatency(question, str(error.strerror), isinstance(error, PermissionError))
    return DiskLatency(
        question, samples=len(latencies), milliseconds_99=sorted(latencies)[(len(latencies) - 1) * 99 // 100] * 1000
    )
