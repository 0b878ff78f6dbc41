"""Writes the files of the report directory."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any


def format_json(content: Mapping[str, Any]) -> str:
    return json.dumps(content, indent=2) + "\n"


def write_file(directory: str, name: str, text: str) -> str:
    """Write `text` atomically to the file `name` in `directory`, and return its path. Raise OSError on failure."""
    os.makedirs(directory, exist_ok=True)
    path = os.path.join(directory, name)
    temporary_path = f"{path}.{os.getpid()}.tmp"
    try:
        with open(temporary_path, "w", encoding="utf-8") as stream:
            stream.write(text)
        os.replace(temporary_path, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary_path)
    return path
