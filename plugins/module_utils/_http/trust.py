"""Builds TLS contexts that verify certificates as Go does."""

from __future__ import annotations

import base64
import glob
import hashlib
import os
import re
import ssl
import textwrap
from contextlib import suppress

from .._addresses import remove_duplicates
from .._system.processes import read_or_empty

PEM_CERTIFICATE_PATTERN = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
# Only the public roots of Debian and RHEL. A node does not have the CAs that were added to this host.
_PUBLIC_ROOTS = ("/usr/share/ca-certificates/mozilla/*.crt", "/usr/share/pki/ca-trust-source/ca-bundle.trust.p11-kit")
# Go reads the first of these files that exists, and every file in _STORE_DIRECTORIES.
_STORE_FILES = (
    "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/cacert.pem", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
)  # fmt: skip
_STORE_DIRECTORIES = "/etc/ssl/certs:/etc/pki/tls/certs"
# X509_V_FLAG_PARTIAL_CHAIN: Go accepts any trusted certificate as the end of a chain, not only a root.
_PARTIAL_CHAIN = 0x80000


def format_pem(certificates: list[str]) -> str:
    """Return the base64-encoded `certificates` as one PEM bundle."""
    lines = (
        ["-----BEGIN CERTIFICATE-----", *textwrap.wrap(certificate, 64), "-----END CERTIFICATE-----"]
        for certificate in certificates
    )
    return "".join(f"{line}\n" for block in lines for line in block)


def compute_fingerprint(certificate: str) -> str:
    """Return the SHA-256 fingerprint of the base64-encoded `certificate`, in openssl's format."""
    return hashlib.sha256(base64.b64decode(certificate)).digest().hex(":").upper()


def create_verifying_context(pem: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.hostname_checks_common_name = False
    context.verify_flags |= _PARTIAL_CHAIN
    for certificate in remove_duplicates(PEM_CERTIFICATE_PATTERN.findall(pem)):
        with suppress(ssl.SSLError, TypeError):
            context.load_verify_locations(cadata=certificate)
    return context


def read_host_trust_store() -> str:
    """Return the certificates that a Go program on this host trusts, in PEM."""
    files = [os.environ["SSL_CERT_FILE"]] if os.environ.get("SSL_CERT_FILE") else _STORE_FILES
    directories = (os.environ.get("SSL_CERT_DIR") or _STORE_DIRECTORIES).split(":")
    paths = [
        path for directory in directories for path in glob.glob(f"{glob.escape(directory)}/*") if os.path.isfile(path)
    ]
    paths += list(filter(os.path.isfile, files))[:1]
    return "\n".join(map(read_or_empty, remove_duplicates(map(os.path.realpath, paths))))


def read_public_roots() -> str:
    """Return the public root certificates in PEM, or the host's trust store if they are not installed separately."""
    return (
        "".join(read_or_empty(path) for pattern in _PUBLIC_ROOTS for path in glob.glob(pattern))
        or read_host_trust_store()
    )


def create_unverified_context() -> ssl.SSLContext:
    """Create a context that accepts any certificate. Use it only for connections that carry no secret."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context
