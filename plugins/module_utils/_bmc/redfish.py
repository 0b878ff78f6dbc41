"""Read-only Redfish client. It uses basic authentication, so it never leaves a session open."""

from __future__ import annotations

import base64
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from .._http import trust
from .._http.client import HTTP, TIMED_OUT, HttpClient, HttpRoute, RequestError, RequestFailure
from .._install.files import get_nested, get_nested_list

ROOT = "/redfish/v1"
_MAX_BYTES = 2 << 20
_MAX_REDIRECTS = 3
_MAX_MEMBERS = 48
_MAX_CONCURRENCY = 3
# The deadline for all requests to one BMC, as a multiple of the timeout.
_TIMEOUT_MULTIPLIER = 4


@dataclass
class Resource:
    status: int
    path: str
    body: dict[str, Any] = field(default_factory=dict)
    # The body of an error response.
    message: str = ""


class RedfishClient:
    """Sends no further requests after a request fails or the credentials are rejected."""

    def __init__(self, route: HttpRoute, context: Any, timeout: float) -> None:
        self.route = route
        self.context = context or trust.create_unverified_context()
        self.timeout = timeout
        self.deadline = time.monotonic() + _TIMEOUT_MULTIPLIER * timeout
        self.credentials = b""
        self.failure: RequestFailure | None = None
        self._is_refused = self._needs_trailing_slash = False
        self._semaphore = threading.Semaphore(_MAX_CONCURRENCY)

    def get(self, path: str) -> Resource:
        """Return the resource at `path`. Its status is 0 if there was no response."""
        with self._semaphore:
            if self._needs_trailing_slash and path and not path.endswith("/"):
                path += "/"
            return self._get_following_redirects(path)

    def _get_following_redirects(self, path: str) -> Resource:
        for _ in range(_MAX_REDIRECTS):
            if not self.failure and time.monotonic() > self.deadline:
                self.failure = RequestFailure(HTTP, self.route.server, TIMED_OUT)
            if self.failure or self._is_refused or not path.startswith("/"):
                break
            client = HttpClient(self.context, {}, self.timeout)
            client.deadline = time.monotonic() + self.timeout
            headers = {"Accept": "application/json", "OData-Version": "4.0"}
            if self.credentials:
                headers["Authorization"] = f"Basic {base64.b64encode(self.credentials).decode()}"
            try:
                response = client.get(self.route, quote(path.partition("#")[0], "/%:?=&"), headers, _MAX_BYTES)
            except RequestError as error:
                self.failure = error.failure
                break
            self._is_refused = self._is_refused or bool(self.credentials and response.status == 401)
            if not 300 <= response.status < 400:
                return _parse_resource(response.status, path, response.body)
            target = self._get_same_origin_path(response.headers.get("Location", ""))
            if not target:
                return Resource(response.status, path)
            self._needs_trailing_slash = target == f"{path}/"
            path = target
        return Resource(0, path)

    def _get_same_origin_path(self, url: str) -> str:
        """Return the path of `url`, or "" if it is on another server, which must not get the credentials."""
        with suppress(ValueError):
            parts = urlsplit(url)
            hop = self.route.server
            is_same = (parts.hostname, parts.scheme) == (hop.host, "https" if hop.tls else "http")
            return parts.path if is_same or not parts.netloc else ""
        return ""

    def follow_link(self, resource: Any, *keys: str) -> Resource:
        return self.get(str(get_nested(resource, *keys, "@odata.id") or ""))

    def fetch_links(self, links: list[Any]) -> list[dict[str, Any]] | None:
        """Return the bodies of all `links`, or None if any of them cannot be read."""
        if len(links) > _MAX_MEMBERS:
            return None
        with ThreadPoolExecutor(_MAX_CONCURRENCY) as pool:
            bodies = [resource.body for resource in pool.map(self.follow_link, links)]
        return bodies if all(bodies) else None

    def fetch_members(self, collection: Resource) -> list[dict[str, Any]] | None:
        is_complete = (
            isinstance(get_nested(collection.body, "Members"), list) and "Members@odata.nextLink" not in collection.body
        )
        return self.fetch_links(get_nested_list(collection.body, "Members")) if is_complete else None

    def get_safe_text(self, resource: Any, *keys: str) -> str:
        """Return the string at `keys` in `resource`, sanitized for display. Empty if it contains the password."""
        value = get_nested(resource, *keys)
        password = self.credentials.partition(b":")[2].decode(errors="replace")
        is_safe = isinstance(value, str) and not (len(password) > 5 and password in value)
        return re.sub(r"[^\w ./:+()-]", "", value).strip()[:120] if is_safe else ""


def _parse_resource(status: int, path: str, content: bytes) -> Resource:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    if status == 200:
        return Resource(status, path, body if isinstance(body, dict) else {})
    return Resource(status, path, message=content[:4000].decode("ascii", "replace"))
