"""Reads ovirt-config.yaml, without its password."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import Callable, Optional

from ...module_utils._parsing.source import ConfigError, SourceLocation, SourceMessage
from ...module_utils._probes.tls import EMPTY_STORE, PUBLIC_STORE, TlsRequest
from . import certificates, document
from .vsphere import split_server

# Returns None if the file does not exist. Raises ConfigError.
ReadFile = Callable[[str], Optional[bytes]]
# The requirement option that causes the file to be read.
ENGINE = "ovirt:engine"
_DEFAULT_PATH = "~/.ovirt/ovirt-config.yaml"


@dataclass
class EngineConfig:
    # The location of the CA setting, or else of the file.
    location: SourceLocation = field(default_factory=SourceLocation)
    missing: bool = False
    problem: Optional[SourceMessage] = None
    host: str = ""
    port: int = 443
    insecure: bool = False
    # Certificates in base64. None if no CA is configured.
    authorities: Optional[list[str]] = None

    JSON_KEYS = {"location": "place"}

    @property
    def has_invalid_ca(self) -> bool:
        return self.authorities == []

    @property
    def tls_request(self) -> TlsRequest | None:
        """The request that verifies the engine. Without a CA, the cluster trusts only the public root CAs."""
        if not self.host or self.insecure or self.has_invalid_ca:
            return None
        return TlsRequest(
            self.host, self.port, self.authorities or [], PUBLIC_STORE if self.authorities is None else EMPTY_STORE
        )


def read_engine_config(read_file: ReadFile, is_controller: bool) -> EngineConfig:
    path = (os.environ.get("OVIRT_CONFIG") if is_controller else None) or _DEFAULT_PATH
    try:
        content = read_file(path)
        if content is None:
            return EngineConfig(SourceLocation(path), missing=True)
        return _parse_engine_config(document.parse_document(path, document.decode_text(path, content)[0]), read_file)
    except ConfigError as error:
        return EngineConfig(SourceLocation(path), problem=error.source_message)


def _parse_engine_config(config: document.Field, read_file: ReadFile) -> EngineConfig:
    url = config.get("ovirt_url")
    ca_bundle = config.get("ovirt_ca_bundle")
    ca_file = config.get("ovirt_cafile")
    url_match = re.fullmatch(r"https://([^/@\s]+)(/\S*)?", url.text)
    host, port = split_server(url_match[1] if url_match else "")
    if not host:
        raise ConfigError(url.location, "ovirt_url is not an https URL")
    pem = ca_bundle.text
    if ca_file.text and not pem:
        content = read_file(ca_file.text)
        if content is None:
            raise ConfigError(ca_file.location, "the file in ovirt_cafile does not exist")
        pem = content.decode("ascii", "replace").strip() or "empty"
    location = next(setting for setting in (ca_bundle, ca_file, url) if setting.text).location
    insecure = config.get("ovirt_insecure").text.lower() in ("true", "yes", "on")
    return EngineConfig(
        location,
        host=host,
        port=port,
        insecure=insecure,
        authorities=certificates.extract_strict_pem_certificates(pem) if pem else None,
    )
