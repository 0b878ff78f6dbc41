"""Looks up images in a container registry, without downloading layers."""

from __future__ import annotations

import re
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Optional

from .._http.client import HTTP, HttpClient, HttpRoute, RequestError, RequestFailure
from .._http.registry_session import DENIED, LOGIN_REFUSED, UNCLEAR, LoginError, RegistrySession, parse_json_body

FOUND = "found"
MISSING = "missing"
_MAX_PAGES = 20
_MAX_LISTED_NAMES = 8


@dataclass
class ImageQuery:
    repository: str
    # The key of the image's credentials.
    credentials_name: str = ""
    # Either a tag or digest, or a pattern that at least one tag must match.
    reference: str = ""
    tag_pattern: str = ""

    JSON_KEYS = {"credentials_name": "login"}


@dataclass
class RegistryRequest:
    """`routes[0]` is the route to the registry. If `images` is empty, only the proxy's CONNECT is tested."""

    routes: list[HttpRoute]
    images: list[ImageQuery] = field(default_factory=list)


@dataclass
class ImageLookup:
    image: ImageQuery
    outcome: str
    status: int = 0
    # For a missing image: existing tags of the repository, and similar repositories, if the registry lists them.
    tags: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    # The registry's complete catalogue does not contain the repository.
    uncatalogued: bool = False
    # The tags that match `tag_pattern`.
    matches: list[str] = field(default_factory=list)


@dataclass
class RegistryResult:
    question: RegistryRequest
    # The registry responded over verified TLS.
    reached: bool = False
    failure: Optional[RequestFailure] = None
    lookups: list[ImageLookup] = field(default_factory=list)
    # Seconds by which the registry's clock is ahead of this host's.
    offset: Optional[float] = None

    JSON_KEYS = {"failure": "obstacle"}


def probe_registry(question: RegistryRequest, client: HttpClient) -> RegistryResult:
    result = RegistryResult(question)
    try:
        if question.images:
            _RegistryProbe(result, client).run()
        else:
            with ExitStack() as stack:
                client.open_tunnel(question.routes[0], stack)
    except RequestError as error:
        result.failure = error.failure
    return result


class _RegistryProbe(RegistrySession):
    def __init__(self, result: RegistryResult, client: HttpClient) -> None:
        super().__init__(result.question.routes, client)
        self.result = result
        # A path that requires credentials regardless of the repository; empty if there is none.
        self.auth_test_path = ""

    def run(self) -> None:
        response = self.probe_api_root()
        self.result.reached = True
        with suppress(TypeError, ValueError):
            self.result.offset = parsedate_to_datetime(response.headers["Date"]).timestamp() - time.time()
        if response.status not in (200, 401):
            raise RequestError(RequestFailure(HTTP, self.routes[0].server, str(response.status)))
        self.auth_test_path = "/v2/" if response.status == 401 else ""
        for image in self.result.question.images:
            try:
                self.result.lookups.append(self._look_up_image(image))
            except LoginError as error:
                self.result.lookups.append(ImageLookup(image, error.outcome, error.status))
                return  # Further attempts could lock the account.

    def _look_up_image(self, image: ImageQuery) -> ImageLookup:
        path = f"/v2/{image.repository}/" + (f"manifests/{image.reference}" if image.reference else "tags/list?n=1")
        authorization = self.get_pull_authorization(image.repository, image.credentials_name, path)
        # On a repository path, 401 can also mean that valid credentials have no access to it.
        if authorization.startswith("Basic") and self.get(self.auth_test_path or path, authorization).status == 401:
            raise LoginError(LOGIN_REFUSED, 401)
        status = self.get(path, authorization).status
        lookup = ImageLookup(image, {200: FOUND, 404: MISSING, 401: DENIED, 403: DENIED}.get(status, UNCLEAR), status)
        if lookup.outcome == MISSING or (lookup.outcome == FOUND and image.tag_pattern):
            tags, is_complete = self._list_names(f"/v2/{image.repository}/tags/list?n=1000", "tags", authorization)
            lookup.matches = [tag for tag in tags if image.tag_pattern and re.fullmatch(image.tag_pattern, tag)][-200:]
            if lookup.outcome == FOUND and not lookup.matches:
                lookup.outcome = MISSING if is_complete else UNCLEAR
            lookup.tags = tags[-_MAX_LISTED_NAMES:]
        if lookup.outcome in (MISSING, DENIED):
            self._search_catalogue(lookup)
        return lookup

    def _search_catalogue(self, lookup: ImageLookup) -> None:
        with suppress(RequestError, LoginError):
            authorization = self.get_authorization(lookup.image.credentials_name, "registry:catalog:*")
            repository = lookup.image.repository
            names, is_complete = self._list_names("/v2/_catalog?n=1000", "repositories", authorization, max_pages=1)
            similar_names = [name for name in names if name != repository and re.search("release|ocp|okd", name)]
            lookup.repositories = similar_names[:_MAX_LISTED_NAMES]
            lookup.uncatalogued = is_complete and bool(names) and repository not in names

    def _list_names(
        self, path: str, key: str, authorization: str, max_pages: int = _MAX_PAGES
    ) -> tuple[list[str], bool]:
        """Return the names under `key` from the paginated list at `path`, and whether the list is complete."""
        names: list[str] = []
        for _ in range(max_pages):
            response = self.get(path, authorization)
            page = parse_json_body(response).get(key)
            if isinstance(page, list):
                names += [name for name in page if re.fullmatch(r"[\w./-]{1,255}", str(name))]
            next_link = re.search(r"<(?:https://[^/>]+)?(/v2/[^>\s]+)>", response.headers.get("Link", ""))
            if not next_link:
                return list(map(str, names)), response.status == 200
            path = next_link[1]
        return list(map(str, names)), False
