"""Parses and redacts boot URLs, and detects those that must not be fetched."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

from .._addresses import normalize_host

DEFAULT_PORTS = {"tftp": 69, "http": 80, "https": 443}
_NON_SECRET_KEYS = ("mac", "role", "os", "arch", "hostname", "domain", "ip", "uuid", "serial", "cluster_id", "cluster")
# These servers treat some requests as a real boot: they switch the machine to disk boot, or sign its certificates.
_PROVISIONERS = {
    "Cobbler": r"/(cblr|cobbler)/+svc/",
    "Foreman": r"/(unattended|userdata)/",
    "MAAS": r"^\w+://[^/]+:(5240|5248)(/|$)|/MAAS/",
}


@dataclass(frozen=True)
class ParsedUrl:
    scheme: str
    host: str
    port: int
    # Includes the query string. For TFTP, the requested file name.
    path: str
    credentials: str = ""


def parse_url(url: str) -> ParsedUrl | None:
    """Parse `url`. Return None if it is malformed or its scheme is not in DEFAULT_PORTS."""
    try:
        parts = urlsplit(url)
        host = normalize_host(parts.hostname or "")
        port = parts.port or DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return None
    if not host or not port or parts.scheme not in DEFAULT_PORTS:
        return None
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    path = unquote(path[1:]) if parts.scheme == "tftp" else quote(path, safe="%/?&=:@!$'()*+,;~[]")
    return ParsedUrl(parts.scheme, host, port, path, unquote(parts.netloc.rpartition("@")[0]))


def build_tftp_url(server: str, name: str) -> str:
    return f"tftp://{server}/{quote(name, safe='/:')}"


def has_scheme(name: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]*://", name))


def get_directory(url: str) -> str:
    """Return the directory part of `url`, including the trailing slash."""
    return url.partition("?")[0].rpartition("/")[0] + "/"


def get_file_name(url: str) -> str:
    return unquote(posixpath.basename(url.partition("?")[0]))


def redact_url(url: str) -> str:
    if url[:5].lower() == "data:":
        return "data:"
    path, separator, query = re.sub(r"(?<=://).*@", "", url).partition("#")[0].partition("?")
    pairs = [pair if pair.partition("=")[0] in _NON_SECRET_KEYS else "***" for pair in query.split("&")]
    return (path + (separator and separator + "&".join(pairs)))[:400]


def detect_provisioner(url: str) -> str:
    return next((name for name, pattern in _PROVISIONERS.items() if re.search(pattern, unquote(url))), "")
