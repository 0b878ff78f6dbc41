"""Socket reads with a total deadline. A socket's own timeout restarts with every byte received."""

from __future__ import annotations

import http.client
import io
import socket
import time
from typing import Any, Callable


class DeadlineReader(io.RawIOBase):
    def __init__(self, receive: Callable[[int], bytes], deadline: float, close: Callable[[], None] | None = None):
        self._receive = receive
        self._deadline = deadline
        self._close = close

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if time.monotonic() > self._deadline:
            raise socket.timeout("timed out")
        data = self._receive(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        super().close()
        if self._close:
            self._close()


def open_deadline_reader(sock: socket.socket, seconds: float) -> io.BufferedReader:
    raw = sock.makefile("rb", 0)
    return io.BufferedReader(DeadlineReader(lambda size: raw.read(size) or b"", time.monotonic() + seconds, raw.close))


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        if seconds := sock.gettimeout():
            self.fp.close()
            self.fp = open_deadline_reader(sock, seconds)


def limit_http_responses() -> None:
    """Make the timeout of http.client apply to the whole response. pyvmomi and openstacksdk have no such option."""
    http.client.HTTPConnection.response_class = _Response
