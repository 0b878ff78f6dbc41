"""Access to HAProxy's runtime socket. Only 'show' commands are sent."""

from __future__ import annotations

import csv
import socket

from ..._addresses import normalize_address, split_endpoint
from ..._models.balancer import Proxy
from ..._parsing.source import ConfigFiles
from ..._system.deadline import open_deadline_reader
from .syntax import split_address

ERRORS = (OSError, ValueError, OverflowError)
_MAX_RESPONSE_BYTES = 128 << 20


def add_states(proxies: list[Proxy], sockets: list[str], files: ConfigFiles, timeout: float) -> str:
    """Set the servers' status from the first of `sockets` that responds. Return the error, or "" on success."""
    reason = "the configuration has no 'stats socket'"
    for name in sockets:
        try:
            text = send_command(name, files, "show stat", timeout)
        except ERRORS as error:
            reason = f"{name}: {getattr(error, 'strerror', None) or error}"
            continue
        if text.startswith("# pxname"):
            apply_stat(proxies, text)
            return ""
        reason = f"{name} did not answer 'show stat'"
    return reason


def parse_stat_rows(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(text[2:].splitlines()))


def apply_stat(proxies: list[Proxy], text: str) -> None:
    rows = {(row.get("pxname"), row.get("svname")): row for row in parse_stat_rows(text)}
    for proxy in proxies:
        for server in proxy.servers:
            row = rows.get((proxy.name, server.name), {})
            server.status = row.get("status") or ""
            server.check_result = " ".join(filter(None, (row.get("check_status"), row.get("last_chk")))).lstrip("* ")
            current_address = normalize_address(split_endpoint(row.get("addr") or "", 0)[0])
            server.addresses = server.addresses or ([current_address] if current_address else [])


def send_command(name: str, files: ConfigFiles, command: str, timeout: float) -> str:
    """Send `command` to the socket `name`, and return the response. Raises one of ERRORS."""
    path = name.removeprefix("unix@")
    if path.startswith(("/", "abns@")) or ":" not in path:
        stream = socket.socket(socket.AF_UNIX)
        peer: str | tuple[str, int] = (
            f"\0{path[5:]}".ljust(108, "\0") if path.startswith("abns@") else files.get_host_path(path)
        )
    else:
        host, port = split_address(path)
        stream = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        peer = host, int(port)
    with stream, open_deadline_reader(stream, timeout) as response_reader:
        stream.settimeout(timeout)
        stream.connect(peer)
        stream.sendall(f"{command}\n".encode())
        # The master socket waits for more commands until the client shuts down its side.
        if command.startswith("@"):
            stream.shutdown(socket.SHUT_WR)
        text = response_reader.read(_MAX_RESPONSE_BYTES + 1)
    if len(text) > _MAX_RESPONSE_BYTES:
        raise ValueError(f"its response is larger than {_MAX_RESPONSE_BYTES >> 20} MB")
    return text.decode("utf-8", "replace")
