"""Authenticates to a container registry. Credentials are sent only to the registry and its token service."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode, urlsplit

from .client import Hop, HttpClient, HttpResponse, HttpRoute, RequestError, RequestFailure

DENIED = "denied"
UNCLEAR = "unclear"
LOGIN_REFUSED = "login_refused"
LOGIN_UNSAFE = "login_unsafe"
# Failure stage: the registry refers to a host for which the caller supplied no route.
UNROUTED = "unrouted"
_MANIFEST_MEDIA_TYPES = ", ".join(
    f"application/vnd.{kind}+json"
    for kind in (
        "docker.distribution.manifest.v2", "docker.distribution.manifest.list.v2", "oci.image.manifest.v1",
        "oci.image.index.v1",
    )
)  # fmt: skip
_TIMEOUT_MULTIPLIER = 3
_MAX_BYTES = 8 << 20


class LoginError(Exception):
    def __init__(self, outcome: str, status: int = 0) -> None:
        self.outcome = outcome
        self.status = status


class RegistrySession:
    """`routes[0]` is the route to the registry. Methods raise RequestError and LoginError."""

    def __init__(self, routes: list[HttpRoute], client: HttpClient) -> None:
        self.routes = routes
        self.client = client
        self.challenges: dict[str, dict[str, str]] = {}

    def probe_api_root(self) -> HttpResponse:
        response = self.get("/v2/", "")
        self.client.timeout *= _TIMEOUT_MULTIPLIER
        self.challenges = _parse_challenges(response)
        return response

    def get(self, path: str, authorization: str, method: str = "GET", max_bytes: int = _MAX_BYTES) -> HttpResponse:
        headers = {"Accept": f"{_MANIFEST_MEDIA_TYPES}, application/json"}
        if authorization:
            headers["Authorization"] = authorization
        return self.client.get(self.routes[0], path, headers, max_bytes, method)

    def get_pull_authorization(self, repository: str, credentials_name: str, path: str) -> str:
        """Return the Authorization header for pulling `path` from `repository`."""
        if not self.challenges:  # Some registries send a challenge only for repository paths.
            self.challenges = _parse_challenges(self.get(path, ""))
        return self.get_authorization(credentials_name, f"repository:{repository}:pull")

    def get_authorization(self, credentials_name: str, scope: str) -> str:
        credentials = self.client.credentials.get(credentials_name)
        parameters = self.challenges.get("bearer")
        if parameters is None:
            return f"Basic {credentials}" if credentials and self.challenges else ""
        route, path = self.find_route(parameters.get("realm", ""))
        query = urlencode({"service": parameters.get("service", ""), "scope": scope})
        headers = {"Authorization": f"Basic {credentials}"} if credentials else {}
        response = self.client.get(route, f"{path}{'&' if '?' in path else '?'}{query}", headers, _MAX_BYTES)
        token = parse_json_body(response).get("token") or parse_json_body(response).get("access_token")
        if response.status in (401, 403):
            raise LoginError(LOGIN_REFUSED if credentials else DENIED, response.status)
        if not token:
            raise LoginError(UNCLEAR, response.status)
        return f"Bearer {token}"

    def find_route(self, address: str) -> tuple[HttpRoute, str]:
        try:
            url = urlsplit(address)
            hop = Hop(url.hostname or "", url.port or 443)
        except ValueError:
            raise LoginError(UNCLEAR) from None
        if url.scheme != "https" or not hop.host:
            raise LoginError(LOGIN_UNSAFE if url.scheme == "http" else UNCLEAR)
        for route in self.routes:
            if route.server.label == hop.label:
                return route, (url.path or "/") + (f"?{url.query}" if url.query else "")
        raise RequestError(RequestFailure(UNROUTED, hop, ""))


def _parse_challenges(response: HttpResponse) -> dict[str, dict[str, str]]:
    """Return the parameters of each WWW-Authenticate scheme in `response`. One header may list several schemes."""
    challenges: dict[str, dict[str, str]] = {}
    parameters: dict[str, str] = {}
    text = ", ".join(response.headers.get_all("WWW-Authenticate", []))
    for word, is_parameter, value in re.findall(r'([\w-]+)(\s*=\s*("[^"]*"|[^\s,]*))?', text):
        if is_parameter:
            parameters.setdefault(word.lower(), value.strip('"'))
        else:
            parameters = challenges.setdefault(word.lower(), {})
    return challenges


def parse_json_body(response: HttpResponse) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        parsed = json.loads(response.body)
        return parsed if isinstance(parsed, dict) and response.status == 200 else {}
    return {}
