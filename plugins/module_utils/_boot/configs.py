"""Fetches an Ignition config and the configs that it merges, like Ignition's fetch stage. No content is stored."""

from __future__ import annotations

import gzip
import hashlib
import io
import zlib
from dataclasses import replace
from typing import Any

from .._install import ignition
from .._install.files import get_nested, get_nested_list, parse_json_object
from . import urls
from .fetching import Fetcher, FetchRequest, FetchResponse, NodeResolver
from .model import FAILED, NOT_FETCHED, SERVED, FetchedConfig, FetchResult

MAX_IGNITION_BYTES = 32 << 20
_MAX_CONFIGS = 32
_CLOUD_SCHEMES = ("s3:", "gs:", "arn:")


def fetch_config_chain(fetcher: Fetcher, url: str, resolver: NodeResolver) -> list[FetchedConfig]:
    return fetcher.compute_once(("configs", url, resolver), lambda: _ConfigChain(fetcher, resolver).fetch_all(url))


class _ConfigChain:
    def __init__(self, fetcher: Fetcher, resolver: NodeResolver) -> None:
        self.fetcher = fetcher
        self.resolver = resolver
        self.configs: list[FetchedConfig] = []
        self.authorities = ""
        self.is_proxied = False

    def fetch_all(self, url: str) -> list[FetchedConfig]:
        self._add_config({"source": url}, ())
        return self.configs

    def _add_config(self, reference: Any, parent_urls: tuple[str, ...]) -> None:
        url = str(get_nested(reference, "source") or "")
        # The Machine Config Server is never contacted: it runs only after bootstrap starts, and it returns secrets.
        if ignition.MACHINE_CONFIG.match(url) and (parent_urls or url.startswith("https")):
            if parent_urls and url.startswith("http:") and ":22623/" in url:
                self.configs.append(
                    FetchedConfig(FetchResult(urls.redact_url(url), FAILED, "port 22623 requires https://"), None, True)
                )
            elif not parent_urls:
                self.configs.append(
                    FetchedConfig(
                        FetchResult(urls.redact_url(url), NOT_FETCHED, "the Machine Config Server is never contacted")
                    )
                )
            return
        if url in parent_urls:
            response = _make_error_response(url, FAILED, "the configs merge each other in a loop")
        elif len(self.configs) >= _MAX_CONFIGS:
            response = _make_error_response(url, NOT_FETCHED, f"more than {_MAX_CONFIGS} configs are merged")
        else:
            response = self._fetch_resource(reference)
        config = FetchedConfig(response.fetch, None, bool(parent_urls))
        self.configs.append(config)
        if not response.is_served or (parent_urls and not response.data):
            return
        config.ignition = replace(
            ignition.describe_ignition(urls.get_file_name(response.fetch.url), response.data), certificates={}
        )
        if b"\0" in response.data[:4] or response.data.startswith(b"\xef\xbb\xbf"):
            config.ignition.problem = "is UTF-16 or starts with a byte order mark, which Ignition rejects"
        if config.ignition.problem:
            return
        parsed = parse_json_object("", response.data)
        if config.ignition.spec.startswith("3.") and get_nested_list(parsed, "ignition", "config", "append"):
            config.ignition.problem = "has config.append, which spec 3 ignores: use config.merge"
            return
        self.is_proxied = self.is_proxied or any(
            get_nested(parsed, "ignition", "proxy", key) for key in ("httpProxy", "httpsProxy")
        )
        authorities = get_nested_list(parsed, "ignition", "security", "tls", "certificateAuthorities")
        for authority in authorities[:_MAX_CONFIGS]:
            self._add_authority(self._fetch_resource(authority))
        for child_reference in ignition.list_references(parsed)[: _MAX_CONFIGS + 1]:
            if len(self.configs) <= _MAX_CONFIGS:
                self._add_config(child_reference, (*parent_urls, url))

    def _add_authority(self, response: FetchResponse) -> None:
        if response.is_served:
            self.authorities += response.data.decode("ascii", "replace") + "\n"
        else:
            self.configs.append(FetchedConfig(response.fetch, None, True))

    def _fetch_resource(self, reference: Any) -> FetchResponse:
        url = str(get_nested(reference, "source") or "")
        if url.startswith(_CLOUD_SCHEMES):
            return _make_error_response(url, NOT_FETCHED, "cloud storage URLs are not supported")
        if url.startswith("http") and self.is_proxied:
            return _make_error_response(url, NOT_FETCHED, "the proxy in ignition.proxy is not supported")
        if url.startswith("data:"):
            response = FetchResponse(FetchResult("data:", SERVED), ignition.decode_data_url(url), is_complete=True)
        else:
            headers = tuple(
                (str(get_nested(header, "name")), str(get_nested(header, "value")))
                for header in get_nested_list(reference, "httpHeaders")
            )
            response = self.fetcher.fetch(
                FetchRequest(url, MAX_IGNITION_BYTES, None, True, self.authorities, headers), self.resolver
            )
        if not response.is_served:
            return response
        if not response.is_complete:
            return _make_error_response(
                url, NOT_FETCHED, f"the file is truncated or larger than {MAX_IGNITION_BYTES >> 20} MiB"
            )
        try:
            is_compressed = get_nested(reference, "compression") == "gzip"
            data = (
                gzip.GzipFile(fileobj=io.BytesIO(response.data)).read(MAX_IGNITION_BYTES)
                if is_compressed
                else response.data
            )
        except (OSError, EOFError, zlib.error):
            return _make_error_response(
                url, FAILED, "its reference sets compression: gzip, but the file is not valid gzip"
            )
        algorithm, _, digest = str(get_nested(reference, "verification", "hash") or "").partition("-")
        if algorithm and (
            algorithm not in ("sha256", "sha512") or hashlib.new(algorithm, data).hexdigest() != digest.lower()
        ):
            return _make_error_response(url, FAILED, "the file does not match verification.hash in its reference")
        return replace(response, data=data)


def _make_error_response(url: str, outcome: str, detail: str) -> FetchResponse:
    return FetchResponse(FetchResult(urls.redact_url(url), outcome, detail))
