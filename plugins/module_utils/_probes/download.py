"""Downloads an Ignition file from the URL that the nodes use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional

from .._http import trust
from .._http.client import Hop, HttpClient, HttpRoute, RequestError, RequestFailure
from .._install import ignition
from .._install.files import MAX_STATE_BYTES


@dataclass
class DownloadRequest:
    server: Hop
    path: str


@dataclass
class DownloadResult:
    question: DownloadRequest
    failure: Optional[RequestFailure] = None
    status: int = 0
    digest: str = ""

    JSON_KEYS = {"failure": "obstacle"}


def fetch_ignition(question: DownloadRequest, timeout: float) -> DownloadResult:
    """Return the digest of the file. The certificate is not verified, because no secret is sent."""
    try:
        response = HttpClient(trust.create_unverified_context(), {}, timeout).get(
            HttpRoute(question.server), question.path, {}, MAX_STATE_BYTES
        )
    except RequestError as error:
        return DownloadResult(question, error.failure)
    return DownloadResult(question, status=response.status, digest=ignition.describe_ignition("", response.body).digest)
