"""The client for Kea's control socket. It sends only read-only commands."""

from __future__ import annotations

import json
import os
import socket
from typing import Any

from ..._parsing.source import ConfigError, SourceLocation
from ..._system.daemon import DaemonInstance
from ..._system.deadline import open_deadline_reader
from . import syntax
from .config import KeaConfig

_TIMEOUT_SECONDS = 10


def send_command(instance: DaemonInstance, command: str) -> Any:
    """Return the response's arguments, or None if the files define no control socket. Raise ConfigError."""
    document = syntax.load_document(instance.copy_without_edits().files, instance.config[0])
    root = KeaConfig(document, instance.family).root
    definitions = [*filter(None, [root.members.get("control-socket")]), *root.get_items("control-sockets")]
    name = next((str(node.get("socket-name")) for node in definitions if node.get("socket-name")), "")
    if not name:
        return None
    try:
        with socket.socket(socket.AF_UNIX) as stream, open_deadline_reader(stream, _TIMEOUT_SECONDS) as response:
            stream.settimeout(_TIMEOUT_SECONDS)
            stream.connect(instance.files.root + os.path.join("/run/kea", name))
            stream.sendall(json.dumps({"command": command}).encode())
            return json.load(response)["arguments"]
    except (OSError, ValueError, KeyError) as error:
        message = f"{command} failed on Kea's control socket: {type(error).__name__}"
        raise ConfigError(SourceLocation(name), message) from None
