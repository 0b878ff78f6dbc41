"""Minimal HTTP and TLS client. The caller supplies the addresses; no name is resolved and no redirect followed."""

from __future__ import annotations

import base64
import http.client
import io
import re
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Callable, Optional

from .._addresses import format_endpoint
from .._system.deadline import DeadlineReader
from .._system.tcp import classify_socket_error
from . import trust

# Stages at which a request can fail: connecting to the proxy, its CONNECT, connecting to the server, TLS, HTTP.
PROXY = "proxy"
TUNNEL = "tunnel"
CONNECT = "connect"
TLS = "tls"
HTTP = "http"
# Values of `RequestFailure.detail` that evidence.json stores and the checks compare. They must never change.
TIMED_OUT = "no answer in time"
CONNECTION_CLOSED = "it closed the connection"
# The deadline of a client, as a multiple of its timeout.
_TIMEOUT_MULTIPLIER = 10


@dataclass
class Hop:
    host: str
    port: int
    tls: bool = True
    # Empty behind a proxy, which resolves the name itself.
    addresses: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return format_endpoint(self.host, self.port)


@dataclass
class HttpRoute:
    server: Hop
    proxy: Optional[Hop] = None
    # The key of the proxy's credentials in `HttpClient.credentials`.
    credentials_name: str = ""

    JSON_KEYS = {"credentials_name": "login"}


@dataclass
class RequestFailure:
    stage: str
    hop: Hop
    # A TCP connection state, an HTTP status, TIMED_OUT, CONNECTION_CLOSED, or a TLS or protocol error message.
    detail: str
    # The certificate that failed verification, in base64.
    certificate: str = ""

    @property
    def is_closed(self) -> bool:
        """Whether the peer closed the connection. OpenSSL's messages for that all contain "eof" or "closed"."""
        return self.detail == CONNECTION_CLOSED or bool({"eof", "closed"} & set(self.detail.split()))

    @property
    def is_outside_validity_period(self) -> bool:
        """Whether OpenSSL reported the certificate as expired or not yet valid."""
        return "expired" in self.detail or "not yet valid" in self.detail


class RequestError(Exception):
    def __init__(self, failure: RequestFailure) -> None:
        super().__init__(failure.detail)
        self.failure = failure


@dataclass(repr=False)
class HttpResponse:
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class HttpClient:
    """Sends one request per connection. All methods raise RequestError."""

    def __init__(self, context: ssl.SSLContext, credentials: Mapping[str, str], timeout: float) -> None:
        self.context = context
        self.credentials = credentials
        self.timeout = timeout
        self.deadline = time.monotonic() + _TIMEOUT_MULTIPLIER * timeout

    def get(
        self, route: HttpRoute, path: str, headers: Mapping[str, str], max_bytes: int, method: str = "GET"
    ) -> HttpResponse:
        with self.open_connection(route) as stream, self._translate_errors(HTTP, route.server):
            host = route.server.label.removesuffix(":443" if route.server.tls else ":80")
            response = _send_request(stream, method, path, {"Host": host, "Connection": "close", **headers})
            return HttpResponse(response.status, response.headers, response.read(max_bytes))

    @contextmanager
    def open_connection(self, route: HttpRoute) -> Iterator[_Stream]:
        with ExitStack() as stack:
            stream = self.open_tunnel(route, stack) if route.proxy else self._connect(CONNECT, route.server, stack)
            yield self._start_tls(TLS, route, stream) if route.server.tls else stream

    def open_tunnel(self, route: HttpRoute, stack: ExitStack) -> _Stream:
        proxy = route.proxy or route.server
        stream = self._connect(PROXY, proxy, stack)
        stream = self._start_tls(PROXY, HttpRoute(proxy), stream) if proxy.tls else stream
        headers = {"Host": route.server.label}
        if credentials := self.credentials.get(route.credentials_name):
            headers["Proxy-Authorization"] = f"Basic {credentials}"
        with self._translate_errors(TUNNEL, proxy):
            status = _send_request(stream, "CONNECT", route.server.label, headers).status
        if status != 200:
            raise RequestError(RequestFailure(TUNNEL, proxy, str(status)))
        return stream

    def _connect(self, stage: str, hop: Hop, stack: ExitStack) -> _Stream:
        state = ""
        for address in hop.addresses:
            try:
                connection = socket.create_connection((address, hop.port), self.timeout / len(hop.addresses))
            except OSError as error:
                state = state or classify_socket_error(error, address)
            else:
                stack.enter_context(connection).settimeout(self.timeout)
                return _Stream(connection.recv, connection.sendall, self.deadline)
        raise RequestError(RequestFailure(stage, hop, state))

    def _start_tls(self, stage: str, route: HttpRoute, stream: _Stream) -> _Stream:
        with self._translate_errors(stage, route.server):
            try:
                return _TlsSession(self.context, route.server.host, stream).create_stream()
            except ssl.SSLCertVerificationError as error:
                failure = RequestFailure(stage, route.server, error.verify_message, self._fetch_certificate(route))
                raise RequestError(failure) from None

    def _fetch_certificate(self, route: HttpRoute) -> str:
        """Return the server's certificate from a second, unverified handshake. No data is sent."""
        with suppress(OSError, RequestError), ExitStack() as stack:
            stream = self.open_tunnel(route, stack) if route.proxy else self._connect(CONNECT, route.server, stack)
            return (
                _TlsSession(trust.create_unverified_context(), route.server.host, stream)
                .create_stream()
                .certificates[0]
            )
        return ""

    @contextmanager
    def _translate_errors(self, stage: str, hop: Hop) -> Iterator[None]:
        """Convert exceptions to RequestError. The server's data is omitted, because it could echo credentials."""
        try:
            yield
        except socket.timeout:
            raise RequestError(RequestFailure(stage, hop, TIMED_OUT)) from None
        except ssl.SSLError as error:
            is_plain = error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "UNKNOWN_PROTOCOL")
            detail = "the server does not speak TLS" if is_plain else str(error.reason or CONNECTION_CLOSED)
            raise RequestError(
                RequestFailure(stage, hop, detail.lower().replace("_", " ").replace("tls", "TLS"))
            ) from None
        except OSError:
            raise RequestError(RequestFailure(stage, hop, CONNECTION_CLOSED)) from None
        except (http.client.HTTPException, ValueError):
            raise RequestError(RequestFailure(stage, hop, "the response is not valid HTTP")) from None


class _Stream:
    def __init__(self, receive: Callable[[int], bytes], send: Callable[[bytes], Any], deadline: float) -> None:
        self._receive = receive
        self.send = send
        self.deadline = deadline
        # The server's certificate chain in base64, if TLS is used.
        self.certificates: list[str] = []

    def receive(self, size: int) -> bytes:
        if time.monotonic() > self.deadline:
            raise socket.timeout
        return self._receive(size)

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(DeadlineReader(self._receive, self.deadline))


class _TlsSession:
    """TLS over any stream. ssl.SSLSocket cannot be nested inside the TLS connection to an HTTPS proxy."""

    def __init__(self, context: ssl.SSLContext, name: str, transport: _Stream) -> None:
        self.transport = transport
        self.incoming = ssl.MemoryBIO()
        self.outgoing = ssl.MemoryBIO()
        self.session = context.wrap_bio(self.incoming, self.outgoing, server_hostname=name)
        self._run_operation(self.session.do_handshake)

    def create_stream(self) -> _Stream:
        stream = _Stream(
            self._receive, lambda data: self._run_operation(self.session.write, data), self.transport.deadline
        )
        # Before Python 3.13, only the leaf certificate is available.
        chain = getattr(self.session, "get_unverified_chain", list)() or [self.session.getpeercert(binary_form=True)]
        stream.certificates = [base64.b64encode(certificate or b"").decode() for certificate in chain]
        return stream

    def _receive(self, size: int) -> bytes:
        with suppress(ssl.SSLEOFError, ssl.SSLZeroReturnError):
            return bytes(self._run_operation(self.session.read, size))
        return b""

    def _run_operation(self, operation: Callable[..., Any], *arguments: Any) -> Any:
        while True:
            try:
                result = operation(*arguments)
            except ssl.SSLWantReadError:
                self._flush()
                data = self.transport.receive(1 << 16)
                if data:
                    self.incoming.write(data)
                else:
                    self.incoming.write_eof()
            else:
                self._flush()
                return result

    def _flush(self) -> None:
        if self.outgoing.pending:
            self.transport.send(self.outgoing.read())


def _send_request(stream: Any, method: str, target: str, headers: Mapping[str, str]) -> http.client.HTTPResponse:
    lines = [
        f"{method} {target} HTTP/1.1",
        "User-Agent: groundcrew",
        *(f"{name}: {value}" for name, value in headers.items()),
    ]
    if re.search(r"\s", target) or any(re.search(r"[\r\n]", line) for line in lines):
        raise ValueError
    stream.send("\r\n".join([*lines, "", ""]).encode())
    response = http.client.HTTPResponse(stream, method=method)
    response.begin()
    return response
