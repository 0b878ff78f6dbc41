"""Performs TLS handshakes and verifies certificates as a Go program on this host would. No secret is sent."""

from __future__ import annotations

import base64
import io
import ssl
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Callable, Optional

from .._addresses import normalize_address, remove_duplicates
from .._http import trust
from .._http.client import Hop, HttpClient, HttpRoute, RequestError, RequestFailure
from .._system.network import resolve_names

HOST_STORE = "own"
PUBLIC_STORE = "public"
EMPTY_STORE = "nothing"
_MAX_BYTES = 1 << 20
_MAX_CANDIDATES = 16
_MAX_CONCURRENCY = 128


@dataclass
class TlsRequest:
    host: str
    port: int
    # Certificates in base64 to trust in addition to `store`.
    authorities: list[str] = field(default_factory=list)
    store: str = HOST_STORE
    # The URL path of a zip file with the server's CA certificates.
    ca_archive_path: str = ""

    JSON_KEYS = {"ca_archive_path": "offer"}


@dataclass
class Handshake:
    question: TlsRequest
    # Empty if the name does not resolve.
    addresses: list[str] = field(default_factory=list)
    failure: Optional[RequestFailure] = None
    # The server's certificate in base64, if verification succeeded.
    certificate: str = ""
    # If verification failed: certificates from the server that would make it succeed if they were trusted.
    trust_anchors: list[str] = field(default_factory=list)

    JSON_KEYS = {"failure": "obstacle", "trust_anchors": "cures"}


def perform_handshakes(questions: list[TlsRequest], timeout: float) -> list[Handshake]:
    """Perform the handshakes in `questions`. Those with the same CAs share a context, which is slow to load."""
    stores: dict[str, Callable[[], str]] = {
        HOST_STORE: trust.read_host_trust_store,
        PUBLIC_STORE: trust.read_public_roots,
        EMPTY_STORE: str,
    }
    keys = [(question.store, trust.format_pem(question.authorities)) for question in questions]
    contexts = {
        (store, extra_pem): trust.create_verifying_context(stores[store]() + extra_pem)
        for store, extra_pem in remove_duplicates(keys)
    }
    with ThreadPoolExecutor(_MAX_CONCURRENCY) as pool:
        return list(
            pool.map(lambda question, key: _perform_handshake(question, contexts[key], timeout), questions, keys)
        )


def _perform_handshake(question: TlsRequest, context: ssl.SSLContext, timeout: float) -> Handshake:
    host = question.host
    handshake = Handshake(question, [host] if normalize_address(host) else resolve_names([host], timeout).get(host, []))
    route = HttpRoute(Hop(host, question.port, True, handshake.addresses))
    try:
        handshake.certificate = _fetch_chain(context, route, timeout)[0] if handshake.addresses else ""
    except RequestError as error:
        handshake.failure = error.failure
    if handshake.failure and handshake.failure.certificate:
        handshake.trust_anchors = [
            certificate
            for certificate in _fetch_anchor_candidates(route, question.ca_archive_path, timeout)
            if _is_trust_anchor(certificate, route, timeout)
        ]
    return handshake


def _fetch_chain(context: ssl.SSLContext, route: HttpRoute, timeout: float) -> list[str]:
    with HttpClient(context, {}, timeout).open_connection(route) as stream:
        return stream.certificates


def _fetch_anchor_candidates(route: HttpRoute, path: str, timeout: float) -> list[str]:
    """Return the certificates from the zip file at `path` and from the server's chain, CAs first."""
    certificates: list[str] = []
    with suppress(RequestError):
        certificates += reversed(_fetch_chain(trust.create_unverified_context(), route, timeout))
    with suppress(RequestError, zipfile.BadZipFile, RuntimeError, ValueError):
        body = (
            HttpClient(trust.create_unverified_context(), {}, timeout).get(route, path, {}, _MAX_BYTES).body
            if path
            else b""
        )
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            files = [archive.open(name).read(_MAX_BYTES) for name in archive.namelist()[:256]]
        blocks = trust.PEM_CERTIFICATE_PATTERN.findall(b"".join(files).decode("ascii", "ignore"))
        certificates[:0] = (base64.b64encode(ssl.PEM_cert_to_DER_cert(block)).decode() for block in blocks)
    return remove_duplicates(certificates)[-_MAX_CANDIDATES:]


def _is_trust_anchor(certificate: str, route: HttpRoute, timeout: float) -> bool:
    with suppress(RequestError):
        return bool(_fetch_chain(trust.create_verifying_context(trust.format_pem([certificate])), route, timeout))
    return False
