"""Summarizes Ignition configs. Certificates are the only embedded content that is returned."""

from __future__ import annotations

import base64
import glob
import hashlib
import json
import os
import re
import zlib
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote_to_bytes

from .._parsing.source import ConfigError, decode_text
from .files import get_nested, get_nested_list, parse_json_object, read_limited

_MAX_FILES = 64
_MAX_DECOMPRESSED_BYTES = 8 << 20
MACHINE_CONFIG = re.compile(r"https?://(?P<host>[\w.-]+|\[[\da-fA-F:]+\]):2262[34]/config/(?P<pool>[\w-]+)", re.A)
_ROOT_CA = "/opt/openshift/tls/root-ca.crt"
_KUBECONFIG = "/opt/openshift/auth/kubeconfig"
_BOOTSTRAP_PATHS = ("/opt/openshift/tls/", "/opt/openshift/auth/", "/usr/local/bin/bootkube.sh")
# Contains the user's trust bundle, which config.trust_bundle checks.
_USER_TRUST_DIRECTORY = "/etc/pki/"


@dataclass
class Ignition:
    name: str
    problem: str = ""
    spec: str = ""
    # The SHA-256 of the JSON, independent of formatting and key order.
    digest: str = ""
    # Certificates in base64. Files from the same installer run have the same root CA.
    root_cas: list[str] = field(default_factory=list)
    certificates: dict[str, str] = field(default_factory=dict)
    # The URLs of referenced configs, except those that may contain a secret.
    sources: list[str] = field(default_factory=list)
    # "bootstrap", or the pool that the config requests from the Machine Config Server.
    role: str = ""
    # The host name of the cluster's API or Machine Config Server.
    cluster: str = ""
    # Whether the config contains more than references to other configs.
    has_content: bool = False
    # The number of merged configs other than the Machine Config Server's, and the paths written under /etc.
    merges: int = 0
    settings: list[str] = field(default_factory=list)
    # Whether its `ignition` section embeds a config, or has a URL, HTTP header or proxy that can carry a credential.
    has_secret_references: bool = False

    def has_additions_to(self, original: Ignition) -> bool:
        has_extra_content = self.has_content and not original.has_content and self.role != "bootstrap"
        return (
            has_extra_content
            or self.merges > original.merges
            or (self.role == original.role and not set(self.settings) <= set(original.settings))
        )


def read_ignition_files(directory: str) -> list[Ignition]:
    summaries = []
    for path in sorted(glob.glob(f"{glob.escape(directory)}/*.ign"), key=len)[:_MAX_FILES]:
        try:
            summaries.append(describe_ignition(os.path.basename(path), read_limited(path) or b""))
        except ConfigError as error:
            summaries.append(Ignition(os.path.basename(path), error.source_message.message))
    return summaries


def describe_ignition(name: str, content: bytes) -> Ignition:
    try:
        config = parse_json_object(name, content)
    except ConfigError as error:
        return Ignition(name, f"{error.source_message.message}, on line {error.source_message.location.line}")
    spec = re.fullmatch(r"\d{1,2}\.\d{1,2}\.\d{1,2}(-experimental)?", str(get_nested(config, "ignition", "version")))
    if not spec:
        return Ignition(name, "has no ignition.version")
    summary = Ignition(
        name, spec=spec[0], digest=hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()
    )
    for file in get_nested_list(config, "storage", "files"):
        path = str(get_nested(file, "path"))
        if path.endswith(".crt") and not path.startswith(_USER_TRUST_DIRECTORY):
            certificates = extract_certificates(str(get_nested(file, "contents", "source")))
            for number, certificate in enumerate(certificates, 1):
                label = path if number == 1 else f"{path} ({number})"
                summary.certificates[label] = certificate
            if path == _ROOT_CA:
                summary.root_cas += certificates
        if path.startswith("/etc/") and len(summary.settings) < 200:
            summary.settings.append(path[:200])
        if path.startswith(_BOOTSTRAP_PATHS):
            summary.role = "bootstrap"
        if path == _KUBECONFIG:
            server = re.search(
                r"server: https://([\w.-]+)",
                decode_text(decompress_data_url(str(get_nested(file, "contents", "source")))),
            )
            summary.cluster = server[1].lower() if server else ""
    for authority in get_nested_list(config, "ignition", "security", "tls", "certificateAuthorities"):
        summary.root_cas += extract_certificates(str(get_nested(authority, "source")))
    urls = [str(get_nested(reference, "source")) for reference in list_references(config)]
    summary.sources = list(filter(is_plain_url, urls))
    for pointer in filter(None, map(MACHINE_CONFIG.match, urls)):
        summary.cluster = pointer["host"].strip("[]").lower()
        summary.role = pointer["pool"]
    summary.merges = sum(not MACHINE_CONFIG.match(url) for url in urls)
    summary.has_content = any(_has_value(value) for key, value in config.items() if key != "ignition")
    summary.has_secret_references = _has_secret_references(config)
    return summary


def _has_secret_references(config: dict[str, Any]) -> bool:
    authorities = get_nested_list(config, "ignition", "security", "tls", "certificateAuthorities")
    if any(get_nested(resource, "httpHeaders") for resource in (*list_references(config), *authorities)):
        return True
    urls = [get_nested(resource, "source") for resource in list_references(config)]
    urls += [get_nested(config, "ignition", "proxy", key) for key in ("httpProxy", "httpsProxy")]
    for authority in authorities:
        source = str(get_nested(authority, "source"))
        if not source.startswith("data:"):
            urls.append(source)
        elif b"PRIVATE KEY" in decompress_data_url(source):
            return True
    return any(url and not is_plain_url(str(url)) for url in urls)


def list_references(config: dict[str, Any]) -> list[Any]:
    """Return the references to the configs that `config` merges or is replaced by."""
    section = get_nested(config, "ignition", "config")
    if get_nested(section, "replace", "source"):
        return [get_nested(section, "replace")]
    return [*get_nested_list(section, "merge"), *get_nested_list(section, "append")]


def _has_value(value: Any) -> bool:
    return any(value.values()) if isinstance(value, dict) else bool(value)


def is_plain_url(url: str) -> bool:
    return bool(re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w./~%+-]*)?", url, re.A))


def decode_data_url(url: str) -> bytes:
    """Return the content of the data URL `url`, or nothing if it is not a valid data URL."""
    head, _, body = url.partition(",")
    try:
        data = base64.b64decode(body) if head.endswith(";base64") else unquote_to_bytes(body)
    except ValueError:
        return b""
    return data if head.startswith("data:") else b""


def decompress_data_url(url: str) -> bytes:
    data = decode_data_url(url)
    try:
        return (
            zlib.decompressobj(31).decompress(data, _MAX_DECOMPRESSED_BYTES) if data.startswith(b"\x1f\x8b") else data
        )
    except zlib.error:
        return b""


def extract_certificates(url: str) -> list[str]:
    blocks = re.findall(
        r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END", decode_text(decompress_data_url(url))
    )
    return [re.sub(r"\s", "", block) for block in blocks]
