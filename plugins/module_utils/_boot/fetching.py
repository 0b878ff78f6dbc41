"""Fetches files with a node's DNS resolvers. Each file is fetched once, however many nodes need it."""

from __future__ import annotations

import base64
import hashlib
import re
import socket
import ssl
import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Callable, TypeVar, cast
from urllib.parse import urljoin

from .._addresses import normalize_address, parse_address
from .._dns import wire
from .._http import client, trust
from . import tftp, urls
from .model import DENIED, FAILED, MISSING, NOT_FETCHED, SERVED, UNREACHABLE, UNTRUSTED, FetchResult

T = TypeVar("T")
_MAX_REDIRECTS = 10
_STATE_DESCRIPTIONS = {"refused": "connection refused", "filtered": client.TIMED_OUT, "no_route": "no route to host"}
_OUTCOME_BY_STATUS = {401: DENIED, 403: DENIED, 404: MISSING, 410: MISSING}


@dataclass(frozen=True)
class NodeResolver:
    servers: tuple[str, ...] = ()
    search: tuple[str, ...] = ()
    # If set, every host name resolves to this address.
    address: str = ""


@dataclass(frozen=True)
class FetchRequest:
    url: str = field(repr=False)
    max_bytes: int
    # The offset of a range request. A negative value requests the end of the file.
    start: int | None = None
    follows_redirects: bool = True
    # PEM CAs to trust in addition to the public roots. None disables verification.
    authorities: str | None = None
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)


@dataclass
class FetchResponse:
    fetch: FetchResult
    data: bytes = field(default=b"", repr=False)
    # The size of the complete file; 0 if unknown.
    size: int = 0
    is_complete: bool = False
    is_range: bool = False
    # The final URL after redirects, or the target of an unfollowed redirect.
    url: str = field(default="", repr=False)

    @property
    def is_served(self) -> bool:
        return self.fetch.outcome == SERVED


class Fetcher:
    def __init__(self, timeout: float, is_node: bool = True) -> None:
        self.timeout = timeout
        self._is_node = is_node
        self._tftp = tftp.TftpClient()
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}
        self._unreachable: dict[tuple[str, str, int], FetchResult] = {}

    def compute_once(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = compute()
        return cast(T, self._results[key])

    def fetch(self, request: FetchRequest, resolver: NodeResolver) -> FetchResponse:
        current_request = request
        for _ in range(_MAX_REDIRECTS):
            response = self._fetch_without_redirects(current_request, resolver)
            if response.is_served or not response.url or not request.follows_redirects:
                return replace(response, fetch=replace(response.fetch, url=urls.redact_url(request.url)))
            # Like Ignition, drop the headers on a redirect, because they may contain credentials.
            current_request = replace(current_request, url=response.url, headers=())
        return FetchResponse(FetchResult(urls.redact_url(request.url), FAILED, f"more than {_MAX_REDIRECTS} redirects"))

    def _fetch_without_redirects(self, request: FetchRequest, resolver: NodeResolver) -> FetchResponse:
        if name := urls.detect_provisioner(request.url):
            return FetchResponse(FetchResult("", NOT_FETCHED, f"{name} could treat the request as a real boot"))
        url = urls.parse_url(request.url)
        if not url:
            return FetchResponse(FetchResult("", FAILED, "not a valid HTTP, HTTPS or TFTP URL"))
        address = normalize_address(url.host) or resolver.address or self._resolve_name(url.host, resolver)
        if not address:
            resolver_description = f"at {', '.join(resolver.servers)}" if resolver.servers else "without a resolver"
            return FetchResponse(FetchResult("", UNREACHABLE, f"{url.host} does not resolve {resolver_description}"))
        if self._is_node and parse_address(address).is_loopback:
            return FetchResponse(
                FetchResult(
                    "",
                    UNREACHABLE,
                    f"{url.host} is the loopback address {address}, which on a node refers to the node itself",
                )
            )
        server = url.scheme, address, url.port
        if server in self._unreachable:
            return FetchResponse(self._unreachable[server])
        fetch_file = self._fetch_tftp if url.scheme == "tftp" else self._fetch_http
        response = self.compute_once(
            (request, address), lambda: _add_address_and_digest(fetch_file(request, url, address), address)
        )
        if response.fetch.outcome == UNREACHABLE:
            self._unreachable[server] = response.fetch
        return response

    def _resolve_name(self, name: str, resolver: NodeResolver) -> str:
        names = [name]
        if "." not in name:
            names = [*(f"{name}.{domain}" for domain in resolver.search), name]
        questions = [(candidate, record_type) for candidate in names for record_type in ("A", "AAAA")]

        def query_servers() -> str:
            for server in resolver.servers:
                replies = wire.send_queries(server, questions, self.timeout / len(resolver.servers))
                if any(reply.responded for reply in replies.values()):
                    return next(
                        (value for question in questions for value in replies[question].get_values(question[1])), ""
                    )
            return ""

        return self.compute_once((name, resolver), query_servers)

    def _fetch_tftp(self, request: FetchRequest, url: urls.ParsedUrl, address: str) -> FetchResponse:
        try:
            name = url.path.encode(errors="replace")
            transfer = self._tftp.read(address, url.port, name, request.max_bytes, self.timeout)
        except tftp.TftpError as error:
            # tftpd-hpa reports an unreadable file only in the message, not in the error code.
            if error.code == tftp.ACCESS_VIOLATION or "permission" in str(error).lower():
                return FetchResponse(FetchResult("", DENIED, "TFTP: access denied"))
            if error.code == tftp.NOT_FOUND:
                return FetchResponse(FetchResult("", MISSING, "TFTP: file not found"))
            return FetchResponse(FetchResult("", FAILED, f"TFTP: error {error.code}"))
        except OSError as error:
            states = {socket.timeout: "filtered", ConnectionRefusedError: "refused"}
            return FetchResponse(FetchResult("", UNREACHABLE, _STATE_DESCRIPTIONS[states.get(type(error), "no_route")]))
        if not transfer.is_complete and len(transfer.data) < request.max_bytes:
            return FetchResponse(FetchResult("", NOT_FETCHED, "the TFTP transfer timed out"))
        return FetchResponse(
            FetchResult("", SERVED), bytes(transfer.data), transfer.size, transfer.is_complete, url=request.url
        )

    def _fetch_http(self, request: FetchRequest, url: urls.ParsedUrl, address: str) -> FetchResponse:
        headers = dict(request.headers)
        start = request.start
        if start is not None:
            headers["Range"] = f"bytes={start}" + ("" if start < 0 else f"-{start + request.max_bytes - 1}")
        if url.credentials:
            headers["Authorization"] = f"Basic {base64.b64encode(url.credentials.encode()).decode()}"
        is_tls = url.scheme == "https"
        http_client = client.HttpClient(
            self._get_tls_context(request.authorities if is_tls else None), {}, self.timeout
        )
        http_client.deadline = time.monotonic() + self.timeout
        try:
            route = client.HttpRoute(client.Hop(url.host, url.port, is_tls, [address]))
            response = http_client.get(route, url.path, headers, request.max_bytes)
        except client.RequestError as error:
            failure = error.failure
            if failure.stage == client.CONNECT or failure.detail == client.TIMED_OUT:
                outcome = UNREACHABLE
            elif failure.certificate:
                outcome = UNTRUSTED
            else:
                outcome = FAILED
            return FetchResponse(FetchResult("", outcome, _STATE_DESCRIPTIONS.get(failure.detail, failure.detail)))
        if response.status == 416:
            return FetchResponse(FetchResult("", SERVED), is_complete=True, url=request.url)
        if response.status not in (200, 204, 206):
            target = response.headers.get("Location", "") if 300 <= response.status < 400 else ""
            fetch = FetchResult("", _OUTCOME_BY_STATUS.get(response.status, FAILED), f"HTTP {response.status}")
            return FetchResponse(fetch, url=target and join_url(request.url, target))
        size_match = re.search(
            r"\d{1,18}$", response.headers.get("Content-Range") or response.headers.get("Content-Length") or ""
        )
        if size_match:
            size = int(size_match[0])
        elif len(response.body) < request.max_bytes:
            size = len(response.body)
        else:
            size = 0
        is_complete = len(response.body) == size
        return FetchResponse(
            FetchResult("", SERVED), response.body, size, is_complete, response.status == 206, request.url
        )

    def _get_tls_context(self, authorities: str | None) -> ssl.SSLContext:
        return self.compute_once(
            ("trust", authorities),
            lambda: (
                trust.create_unverified_context()
                if authorities is None
                else trust.create_verifying_context(trust.read_public_roots() + authorities)
            ),
        )


def join_url(base: str, reference: str) -> str:
    """Resolve `reference` against `base`. Unlike urljoin, this also supports tftp:// URLs."""
    scheme, _, rest = base.partition(":")
    try:
        return reference if urls.has_scheme(reference) else scheme + urljoin(f"http:{rest}", reference)[4:]
    except ValueError:
        return reference


def _add_address_and_digest(response: FetchResponse, address: str) -> FetchResponse:
    response.fetch.address = address
    response.fetch.digest = hashlib.sha256(response.data).hexdigest() if response.is_complete else ""
    return response
