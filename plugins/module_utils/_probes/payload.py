"""Reads a release's image list from its last layer, and checks that a registry has each image by digest."""

from __future__ import annotations

import io
import re
import tarfile
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Optional

from .._http.client import HttpClient, HttpResponse, HttpRoute, RequestError, RequestFailure
from .._http.registry_session import LoginError, RegistrySession, parse_json_body
from .._install.files import get_nested, get_nested_list, parse_json_object
from .._parsing.source import ConfigError
from .registry import ImageQuery

# The value in `PresenceResult.missing_parts` for an image without a manifest. evidence.json stores it and the checks
# compare it, so it must never change.
MISSING_IMAGE = "the image"

_IMAGE_REFERENCES_PATH = "release-manifests/image-references"
_MAX_LAYER_BYTES = 32 << 20
_MAX_DECOMPRESSED_BYTES = 256 << 20
_MAX_IMAGES = 1000
_MAX_CONCURRENCY = 8
_MAX_ATTEMPTS = 3
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


@dataclass
class ReleaseRequest:
    """A request for the release image, which is the only element of `images`."""

    routes: list[HttpRoute]
    images: list[ImageQuery]
    architectures: list[str]


@dataclass
class Release:
    question: ReleaseRequest
    failure: Optional[RequestFailure] = None
    # Why the image list could not be read.
    problem: str = ""
    # The architectures for which the release is available.
    architectures: list[str] = field(default_factory=list)
    # The pull spec of each image, by its name in the release.
    images: dict[str, str] = field(default_factory=dict)
    is_layer_missing: bool = False

    JSON_KEYS = {"failure": "obstacle", "is_layer_missing": "lacks_layer"}


@dataclass
class PresenceRequest:
    routes: list[HttpRoute]
    images: list[ImageQuery]
    architectures: list[str]


@dataclass
class PresenceResult:
    question: PresenceRequest
    failure: Optional[RequestFailure] = None
    # Why the remaining images were not checked.
    problem: str = ""
    # By repository@digest: MISSING_IMAGE, a description of the missing parts, or "" if the image is complete.
    missing_parts: dict[str, str] = field(default_factory=dict)
    # Repositories that the nodes' credentials cannot read.
    denied_repositories: list[str] = field(default_factory=list)

    JSON_KEYS = {"failure": "obstacle", "missing_parts": "lacks", "denied_repositories": "closed"}


class _InconclusiveError(Exception):
    pass


class _MissingBlobError(_InconclusiveError):
    pass


class _ImageReader(RegistrySession):
    def __init__(self, routes: list[HttpRoute], client: HttpClient) -> None:
        super().__init__(routes, client)
        self._authorizations: dict[str, str] = {}
        self._lock = threading.Lock()
        self._resume_at = 0.0
        # By repository and digest. Most layers are shared by many images.
        self._blob_presence: dict[tuple[str, str], bool] = {}

    def send_request(self, image: ImageQuery, path: str, method: str = "GET") -> HttpResponse:
        """Request `path` in the repository of `image`. After HTTP 429, all threads wait for the Retry-After time."""
        path = f"/v2/{image.repository}/{path}"
        with self._lock:
            if image.repository not in self._authorizations:
                self._authorizations[image.repository] = self.get_pull_authorization(
                    image.repository, image.credentials_name, path
                )
        for _ in range(_MAX_ATTEMPTS):
            time.sleep(max(self._resume_at - time.monotonic(), 0))
            response = self.get(path, self._authorizations[image.repository], method, _MAX_LAYER_BYTES)
            if response.status != 429:
                return response
            retry_after = response.headers.get("Retry-After", "1")
            if not re.fullmatch(r"[0-9]{1,6}", retry_after) or int(retry_after) > self.client.timeout:
                break
            self._resume_at = max(self._resume_at, time.monotonic() + int(retry_after))
        raise _InconclusiveError("the registry rate-limits requests (HTTP 429)")

    def fetch_manifest(self, image: ImageQuery, reference: str) -> dict[str, Any]:
        """Return the manifest `reference` of `image`, or an empty dict if it does not exist."""
        response = self.send_request(image, f"manifests/{reference}")
        if response.status != 404 and not parse_json_body(response):
            raise _InconclusiveError(f"HTTP {response.status} for a manifest")
        return parse_json_body(response)

    def has_blobs(self, image: ImageQuery, manifest: dict[str, Any]) -> bool:
        """Return whether the config and all layers of `manifest` exist. Layers with `urls` are external and skipped."""
        descriptors = [get_nested(manifest, "config"), *get_nested_list(manifest, "layers")]
        return all(
            self._has_blob(image, _get_digest(blob)) for blob in descriptors if blob and not get_nested(blob, "urls")
        )

    def _has_blob(self, image: ImageQuery, digest: str) -> bool:
        key = (image.repository, digest)
        if key not in self._blob_presence:
            status = self.send_request(image, f"blobs/{digest}", "HEAD").status
            # A registry redirects to its storage only for a blob that it has.
            if status != 404 and not 200 <= status < 400:
                raise _InconclusiveError(f"HTTP {status} for a blob of {image.repository}")
            self._blob_presence[key] = status != 404
        return self._blob_presence[key]

    def fetch_blob(self, image: ImageQuery, descriptor: Any) -> HttpResponse:
        response = self.send_request(image, f"blobs/{_get_digest(descriptor)}")
        is_direct = not 300 <= response.status < 400
        if not is_direct:  # A redirect to the storage backend, which gets no credentials.
            target = response.headers.get("Location", "")
            route, path = (self.routes[0], target) if target.startswith("/") else self.find_route(target)
            response = self.client.get(route, path, {}, _MAX_LAYER_BYTES)
        if response.status != 200:
            error = _MissingBlobError if response.status == 404 and is_direct else _InconclusiveError
            raise error(f"HTTP {response.status} for a blob of the release image")
        return response


def _get_digest(descriptor: Any) -> str:
    digest = str(get_nested(descriptor, "digest"))
    if not _DIGEST.fullmatch(digest):
        raise _InconclusiveError("the manifest has no valid sha256 digest")
    return digest


def _index_by_architecture(manifest: dict[str, Any]) -> dict[str, Any]:
    entries = get_nested_list(manifest, "manifests")
    return {
        name: descriptor
        for descriptor in entries
        if re.fullmatch(r"\w{1,16}", name := str(get_nested(descriptor, "platform", "architecture")))
    }


def read_release(question: ReleaseRequest, client: HttpClient) -> Release:
    release = Release(question)
    reader = _ImageReader(question.routes, client)
    try:
        reader.probe_api_root()
        _read_release(release, reader, question.images[0])
    except RequestError as error:
        release.failure = error.failure
    except LoginError as error:
        release.problem = f"the registry's token service or storage cannot be used ({error.outcome})"
    except _InconclusiveError as error:
        release.problem = str(error)
        release.is_layer_missing = isinstance(error, _MissingBlobError)
    return release


def _read_release(release: Release, reader: _ImageReader, image: ImageQuery) -> None:
    architectures = release.question.architectures
    manifest = reader.fetch_manifest(image, image.reference)
    if get_nested_list(manifest, "manifests"):
        entries = _index_by_architecture(manifest)
        child_manifests = {
            name: reader.fetch_manifest(image, _get_digest(entries[name])) for name in architectures if name in entries
        }
        release.architectures = [name for name in entries if child_manifests.get(name, True)]
        if not child_manifests.get(architectures[0]):
            return
        manifest = child_manifests[architectures[0]]
    else:
        with suppress(_InconclusiveError):
            architecture = str(
                get_nested(parse_json_body(reader.fetch_blob(image, get_nested(manifest, "config"))), "architecture")
                or ""
            )
            release.architectures = re.findall(r"^\w{1,16}$", architecture)
    layer = next(reversed(get_nested_list(manifest, "layers")), None)
    size = get_nested(layer, "size")
    if isinstance(size, int) and size > _MAX_LAYER_BYTES:
        raise _InconclusiveError(f"the last layer exceeds {_MAX_LAYER_BYTES >> 20} MiB, so this is not a release image")
    if not reader.has_blobs(image, manifest):
        raise _MissingBlobError("HTTP 404 for a blob of the release image")
    release.images = _parse_image_references(reader.fetch_blob(image, layer).body)


def _parse_image_references(layer: bytes) -> dict[str, str]:
    with (
        suppress(tarfile.TarError, OSError, EOFError, zlib.error, ConfigError),
        tarfile.open(fileobj=io.BytesIO(layer)) as archive,
    ):
        for member in archive:
            if member.offset_data + member.size > _MAX_DECOMPRESSED_BYTES:
                break
            stream = (
                archive.extractfile(member)
                if member.isfile() and member.name.lstrip("./") == _IMAGE_REFERENCES_PATH
                else None
            )
            tags = get_nested_list(parse_json_object("", stream.read()), "spec", "tags") if stream else []
            if 0 < len(tags) <= _MAX_IMAGES:
                return {str(get_nested(tag, "name"))[:80]: str(get_nested(tag, "from", "name"))[:400] for tag in tags}
    raise _InconclusiveError(f"the last layer has no valid {_IMAGE_REFERENCES_PATH}")


def probe_image_presence(question: PresenceRequest, client: HttpClient) -> PresenceResult:
    result = PresenceResult(question)
    reader = _ImageReader(question.routes, client)

    def probe_image(image: ImageQuery) -> None:
        try:
            if not result.failure and not result.problem and image.repository not in result.denied_repositories:
                if image is question.images[0]:
                    reader.probe_api_root()
                missing_parts = _find_missing_parts(reader, image, question.architectures)
                if missing_parts is None:
                    result.denied_repositories.append(image.repository)
                else:
                    result.missing_parts[f"{image.repository}@{image.reference}"] = missing_parts
        except RequestError as error:
            result.failure = error.failure
        except LoginError as error:
            result.problem = f"the registry issued no token (HTTP {error.status})"
        except _InconclusiveError as error:
            result.problem = str(error)

    # Probe the first image alone, so that rejected credentials are sent only once.
    probe_image(question.images[0])
    with ThreadPoolExecutor(_MAX_CONCURRENCY) as pool:
        list(pool.map(probe_image, question.images[1:]))
    result.missing_parts = dict(sorted(result.missing_parts.items()))
    result.denied_repositories = sorted(set(result.denied_repositories))
    return result


def _find_missing_parts(reader: _ImageReader, image: ImageQuery, architectures: list[str]) -> str | None:
    """Return what is missing of `image`, an empty string if nothing is, or None if access is denied."""
    response = reader.send_request(image, f"manifests/{image.reference}")
    if response.status in (401, 403):
        return None
    if response.status == 404:
        return MISSING_IMAGE
    manifest = parse_json_body(response)
    if response.status != 200 or not manifest:
        raise _InconclusiveError(f"HTTP {response.status} for {image.repository}")
    if not get_nested_list(manifest, "manifests"):
        return "" if reader.has_blobs(image, manifest) else "a layer"
    entries = _index_by_architecture(manifest)
    missing_parts = []
    for architecture in architectures:
        child_manifest = (
            reader.fetch_manifest(image, _get_digest(entries[architecture])) if architecture in entries else {}
        )
        if not child_manifest:
            missing_parts.append(architecture)
        elif not reader.has_blobs(image, child_manifest):
            missing_parts.append(f"a layer for {architecture}")
    return ", ".join(missing_parts)
