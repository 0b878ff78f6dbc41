"""Reads the files of an install directory, with size limits."""

from __future__ import annotations

import base64
import json
import os
import stat
from dataclasses import dataclass, field
from typing import Any, Optional

from .._parsing.source import ConfigError, SourceLocation

MAX_CONFIG_BYTES = 4 << 20
MAX_STATE_BYTES = 128 << 20
CONFIG = "install-config.yaml"
STATE = ".openshift_install_state.json"
LOG = ".openshift_install.log"


def read_limited(path: str, limit: int = MAX_STATE_BYTES) -> bytes | None:
    """Return the content of `path`, or None if it does not exist. Raises ConfigError if it exceeds `limit` bytes."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as stream:
            status = os.fstat(stream.fileno())
            content = b"" if status.st_size > limit else stream.read(limit + 1) or b""
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise ConfigError(SourceLocation(path), str(error.strerror)) from error
    if len(content) > limit or (stat.S_ISREG(status.st_mode) and status.st_size > limit):
        raise ConfigError(SourceLocation(path), f"larger than {limit >> 20} MiB")
    return content


@dataclass
class PrivateFile:
    # In base64; None if there is no such file.
    content: Optional[str] = field(default=None, repr=False)
    problem: str = ""

    def decode_content(self, path: str) -> bytes | None:
        """Return the content, or None for a missing file. Raises ConfigError for `path` if it is unreadable."""
        if self.problem:
            raise ConfigError(SourceLocation(path), self.problem)
        return None if self.content is None else base64.b64decode(self.content)


def read_private_file(path: str) -> PrivateFile:
    """Read `path`. Under sudo, ~ expands to the home directory of the invoking user."""
    path = f"~{os.environ.get('SUDO_USER', '')}{path[1:]}" if path.startswith("~/") and os.geteuid() == 0 else path
    try:
        content = read_limited(os.path.expanduser(path), MAX_CONFIG_BYTES)
    except ConfigError as error:
        return PrivateFile(problem=error.source_message.message)
    return PrivateFile(None if content is None else base64.b64encode(content).decode())


def parse_json_object(path: str, content: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(content)
    except json.JSONDecodeError as error:
        raise ConfigError(
            SourceLocation(path, error.lineno), f"not valid JSON: {error.msg.removesuffix(' at')}"
        ) from None
    except RecursionError:
        raise ConfigError(SourceLocation(path, 1), "nested too deeply") from None
    except ValueError:
        raise ConfigError(SourceLocation(path, 1), "not JSON text") from None
    if not isinstance(parsed, dict):
        raise ConfigError(SourceLocation(path, 1), "not a JSON object")
    return parsed


def read_installer_state(directory: str) -> dict[str, Any]:
    """Return the assets in the state file in `directory`, by Go type name. Raises ConfigError."""
    path = os.path.join(directory, STATE)
    content = read_limited(path)
    return {} if content is None else parse_json_object(path, content)


def get_nested(data: Any, *keys: str) -> Any:
    """Return the value at `keys` in `data`, or None if it is missing. Keys are case-insensitive, as in Go."""
    for key in keys:
        members = data.items() if isinstance(data, dict) else ()
        data = next((value for name, value in members if name.lower() == key.lower()), None)
    return data


def get_nested_list(data: Any, *keys: str) -> list[Any]:
    value = get_nested(data, *keys)
    return value if isinstance(value, list) else []
