"""Parses the secrets in install-config into metadata that is safe to store, and a separate Secrets object."""

from __future__ import annotations

import base64
import json
import re
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from ...module_utils._addresses import format_endpoint, normalize_host
from .document import Field
from .openstack import OpenstackCredentials
from .vsphere import VcenterCredentials

# OKD's documentation uses these, because its images are public.
_PLACEHOLDER_REGISTRIES = ("fake", "dummy")
# The number of wire-format fields that follow the key type.
_SSH_KEY_FIELD_COUNTS = {
    "ssh-rsa": 2, "ssh-dss": 4, "ssh-ed25519": 1, "sk-ssh-ed25519@openssh.com": 2, "ecdsa-sha2-nistp256": 2,
    "ecdsa-sha2-nistp384": 2, "ecdsa-sha2-nistp521": 2, "sk-ecdsa-sha2-nistp256@openssh.com": 3,
}  # fmt: skip


@dataclass(repr=False)
class Secrets:
    """The credentials of a run. They are never stored in the plan or in evidence.json."""

    # Each value is the base64 of user:password.
    registry_credentials: dict[str, str] = field(default_factory=dict)
    proxy_credentials: dict[str, str] = field(default_factory=dict)
    bmc_credentials: dict[str, str] = field(default_factory=dict)
    # Keyed by the vCenter's label.
    vsphere_credentials: dict[str, VcenterCredentials] = field(default_factory=dict)
    # The results of logins that failed earlier in this run. They are not retried, to avoid an account lockout.
    failed_logins: dict[str, str] = field(default_factory=dict)
    cloud: OpenstackCredentials | None = None
    cluster_credentials: dict[str, str] = field(default_factory=dict)
    # From preflight_vsphere_user and preflight_vsphere_password.
    vsphere_override: VcenterCredentials | None = None


@dataclass
class PullSecret:
    problem: str = ""
    # An entry with a path applies only to the repositories under that path.
    registries: list[str] = field(default_factory=list)
    # The error of each invalid entry, by registry.
    entry_errors: dict[str, str] = field(default_factory=dict)
    is_placeholder: bool = False

    JSON_KEYS = {"entry_errors": "unusable", "is_placeholder": "placeholder"}


@dataclass
class SshKey:
    # The line number within sshKey.
    line: int
    kind: str = ""
    problem: str = ""


@dataclass
class ProxyUrl:
    scheme: str = ""
    host: str = ""
    port: int = 0
    has_credentials: bool = False
    problem: str = ""

    JSON_KEYS = {"has_credentials": "has_login"}

    @property
    def label(self) -> str:
        return f"{self.scheme}://{format_endpoint(self.host, self.port)}"


def parse_pull_secret(text: str, secrets: Secrets) -> PullSecret:
    """Parse the pull secret in `text`, and add its credentials to `secrets`."""
    try:
        parsed = json.loads(text)
    except json.JSONDecodeError as error:
        return PullSecret(f"is not JSON: {error.msg.removesuffix(' at').lower()} at character {error.pos + 1}")
    except (RecursionError, ValueError):
        return PullSecret("cannot be parsed as JSON")
    auths = {key.lower(): value for key, value in parsed.items()}.get("auths") if isinstance(parsed, dict) else None
    if not auths or not isinstance(auths, dict):
        return PullSecret('has no "auths" that names a registry')
    pull_secret = PullSecret()
    for number, (key, entry) in enumerate(auths.items(), 1):
        # A key with a scheme applies to the entire registry.
        name = urlsplit(key).netloc if re.fullmatch(r"https?://[\w./:-]+", key) else key.rstrip("/")
        name = name if re.fullmatch(r"[\w.*:/\[\]-]{1,255}", name) else f"entry {number}"
        pull_secret.registries.append(name)
        if not isinstance(entry, dict) or not {"auth", "credsStore"} & set(entry):
            pull_secret.entry_errors[name] = 'has no "auth"'
        elif "auth" in entry and (problem := _validate_auth(entry["auth"], name)):
            pull_secret.entry_errors[name] = problem
        elif "auth" in entry:
            secrets.registry_credentials[name] = re.sub(r"\s", "", entry["auth"])
    pull_secret.is_placeholder = all(name in _PLACEHOLDER_REGISTRIES for name in pull_secret.registries)
    return pull_secret


def _validate_auth(auth: object, registry: str) -> str:
    try:
        decoded = base64.b64decode(re.sub(r"[\r\n]", "", auth), validate=True) if isinstance(auth, str) else b""
    except ValueError:
        return 'has an "auth" that is not base64'
    if b":" not in decoded:
        return 'has an "auth" that is not the base64 of user:password'
    has_trailing_newline = decoded.endswith(b"\n") and registry not in _PLACEHOLDER_REGISTRIES
    return 'has an "auth" that ends in a newline, probably from echo without -n' if has_trailing_newline else ""


def parse_ssh_keys(text: str) -> list[SshKey]:
    if "PRIVATE KEY" in text:
        return [SshKey(1, problem="is a private key")]
    return [_parse_ssh_key(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def _parse_ssh_key(number: int, line: str) -> SshKey:
    # authorized_keys options may precede the key type, so any word but the first can be the key.
    words = [] if line.lstrip().startswith("#") else line.split()[1:]
    for word in words:
        try:
            kind, *fields = _split_wire_fields(base64.b64decode(word, validate=True))
            name = kind.decode("ascii")
        except (ValueError, struct.error):
            continue
        if len(fields) == _SSH_KEY_FIELD_COUNTS.get(name) and (name != "ssh-ed25519" or len(fields[0]) == 32):
            return SshKey(number, name)
    return SshKey(number, problem="is not a complete public key on one line")


def _split_wire_fields(blob: bytes) -> list[bytes]:
    fields: list[bytes] = []
    while blob and len(fields) < 10:
        (length,) = struct.unpack_from("!I", blob)
        if len(blob) < 4 + length:
            raise ValueError
        fields.append(blob[4 : 4 + length])
        blob = blob[4 + length :]
    return fields


def parse_proxies(section: Field, secrets: Secrets) -> dict[str, ProxyUrl]:
    """Return the proxy URLs in `section` by key, and add their credentials to `secrets`."""
    proxies = {}
    for key in ("httpProxy", "httpsProxy"):
        if section.get(key).text:
            proxies[key], secrets.proxy_credentials[key] = _parse_proxy_url(section.get(key).text)
    return proxies


def _parse_proxy_url(url: str) -> tuple[ProxyUrl, str]:
    """Return the parsed `url` and its base64 credentials. No part of an invalid URL is kept: it could be a password."""
    scheme, _, rest = url.partition("://")
    if not rest or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]{1,7}", scheme):
        return ProxyUrl(problem="does not start with http://"), ""
    userinfo, _, host_and_path = rest.rpartition("@")
    if not re.fullmatch(r"([\w.~!$&'()*+,;=:@-]|%[0-9A-Fa-f]{2})*", userinfo, re.A):
        return ProxyUrl(problem="has a character in its user name or password that must be percent-encoded"), ""
    parts = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([^:/]+))(?::([0-9]{1,5})?)?(?:/\S*)?", host_and_path)
    host = parts and normalize_host(parts[1] or parts[2])
    if not parts or not host or int(parts[3] or 0) > 65535 or re.search(r"\s", host_and_path):
        return ProxyUrl(problem="does not end in a host and a port"), ""
    user, _, password = userinfo.partition(":")
    encoded = base64.b64encode(f"{unquote(user)}:{unquote(password)}".encode()).decode() if userinfo else ""
    port = int(parts[3] or (443 if scheme.lower() == "https" else 80))
    return ProxyUrl(scheme.lower(), host, port, bool(userinfo)), encoded


def encode_credentials(user: str, password: str) -> str:
    return base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode() if user and password else ""


def read_bmc_credentials(config: Field) -> dict[str, str]:
    """Return the base64 BMC credentials in `config`, keyed by the path of their host or fencing entry."""
    sections = {}
    for index, host in enumerate(config.get("platform", "baremetal", "hosts").get_items()):
        sections[f"platform.baremetal.hosts[{index}]"] = host.get("bmc")
    for index, entry in enumerate(config.get("controlPlane", "fencing", "credentials").get_items()):
        sections[f"controlPlane.fencing.credentials[{index}]"] = entry
    return {
        path: encode_credentials(section.get("username").text, section.get("password").text)
        for path, section in sections.items()
    }


def read_bmc_credentials_from_secrets(instance: Field, documents: list[Field]) -> dict[str, str]:
    """Return the base64 BMC credentials of the nodes of `instance` by path, from the Secrets among `documents`."""
    secrets_by_name = {
        document.get("metadata", "name").text: document
        for document in documents
        if document.get("kind").text == "Secret"
    }
    credentials = {}
    for index, node in enumerate(instance.get("spec", "nodes").get_items()):
        secret = secrets_by_name.get(node.get("bmcCredentialsName", "name").text)
        if secret:
            user = _read_secret_key(secret, "username")
            credentials[f"spec.nodes[{index}]"] = encode_credentials(user, _read_secret_key(secret, "password"))
    return credentials


def _read_secret_key(secret: Field, key: str) -> str:
    with suppress(ValueError):
        return secret.get("stringData", key).text or base64.b64decode(secret.get("data", key).text).decode().strip()
    return ""
