"""Requests a health endpoint from one address. No secret is sent."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

from .._http import trust
from .._http.client import Hop, HttpClient, HttpRoute, RequestError, RequestFailure


@dataclass
class HealthRequest:
    # The host name for SNI, by which the server selects its certificate.
    name: str
    address: str
    port: int
    path: str
    # CA certificates in base64. If empty, the certificate is not verified.
    authorities: list[str] = field(default_factory=list)
    # Record the server's certificate even if `authorities` is empty.
    identify: bool = False

    @property
    def route(self) -> HttpRoute:
        return HttpRoute(Hop(self.name, self.port, True, [self.address]))


@dataclass
class HealthResult:
    question: HealthRequest
    status: int = 0
    # Why there is no status.
    failure: Optional[RequestFailure] = None
    # Why certificate verification failed.
    verification_failure: Optional[RequestFailure] = None

    JSON_KEYS = {"failure": "obstacle", "verification_failure": "distrust"}

    @property
    def is_verified(self) -> bool:
        return bool(self.question.authorities and self.status and not self.verification_failure)


def probe_health(request: HealthRequest, timeout: float) -> HealthResult:
    result = HealthResult(request)
    contexts = [trust.create_unverified_context()]
    if request.authorities or request.identify:
        contexts.insert(0, trust.create_verifying_context(trust.format_pem(request.authorities)))
    for context in contexts:
        try:
            result.status = HttpClient(context, {}, timeout).get(request.route, request.path, {}, 1).status
        except RequestError as error:
            if error.failure.certificate:
                result.verification_failure = error.failure
                continue
            result.failure = error.failure
        break
    return result
