"""Parses X.509 certificates, and PEM bundles in the same way as Go's encoding/pem."""

from __future__ import annotations

import base64
import datetime
import json
import re
import ssl
import warnings
from contextlib import suppress
from dataclasses import dataclass, field

from .._libraries import is_installed

if is_installed("cryptography.x509"):  # Otherwise the role stops before this is used.
    from cryptography import x509

_STRICT_BLOCK = re.compile(r"^-----BEGIN ([A-Z0-9 ]+)-----[ \t]*\n([A-Za-z0-9+/= \t\n]*)^-----END \1-----[ \t]*(\n|\Z)",
                           re.M)  # fmt: skip
_LOOSE_BLOCK = re.compile(r"-{3,} ?BEGIN\s+CERTIFICATE ?-{3,}((?:(?!BEGIN\s).)*?)-{3,} ?END\s+CERTIFICATE ?-{3,}", re.S)


@dataclass
class Certificate:
    subject: str = "a certificate"
    issuer: str = ""
    not_before: float = 0.0
    not_after: float = 0.0
    is_ca: bool = True
    # The subject alternative names.
    names: list[str] = field(default_factory=list)


@dataclass
class TrustBundle:
    # Why the installer rejects the bundle or ignores part of it.
    problem: str = ""
    is_rejected: bool = False
    # Base64 DER, including certificates that only a lenient parser finds.
    certificates: list[str] = field(default_factory=list)
    # Re-encoding `certificates` as PEM fixes `problem`, and removes only comments.
    is_fixable: bool = False

    JSON_KEYS = {"is_rejected": "refused", "is_fixable": "curable"}


def parse_certificate(encoded: str) -> Certificate | None:
    """Parse the base64 DER in `encoded`. Return None if it is not a certificate."""
    try:
        der = base64.b64decode(encoded, validate=True)
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=der)
    except (ValueError, ssl.SSLError):
        return None
    # cryptography rejects some old roots that Go and OpenSSL accept.
    with suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _convert_certificate(x509.load_der_x509_certificate(der))
    return Certificate()


def _convert_certificate(certificate: x509.Certificate) -> Certificate:
    def get_timestamp(name: str) -> float:
        value = getattr(certificate, f"{name}_utc", None) or getattr(certificate, name)
        return float(value.replace(tzinfo=datetime.timezone.utc).timestamp())

    extensions = [extension.value for extension in certificate.extensions]
    return Certificate(
        certificate.subject.rfc4514_string(),
        certificate.issuer.rfc4514_string(),
        get_timestamp("not_valid_before"),
        get_timestamp("not_valid_after"),
        any(isinstance(extension, x509.BasicConstraints) and extension.ca for extension in extensions),
        [
            str(name.value)
            for extension in extensions
            if isinstance(extension, x509.SubjectAlternativeName)
            for name in extension
            if isinstance(name, (x509.DNSName, x509.IPAddress))
        ],
    )


def get_csr_common_name(encoded: str) -> str:
    """Return the common name of the certificate signing request whose base64-encoded PEM is `encoded`."""
    try:
        subject = x509.load_pem_x509_csr(base64.b64decode(encoded)).subject
    except (ValueError, TypeError):
        return ""
    return "".join(str(name.value) for name in subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[:1])


def extract_certificates(content: bytes) -> list[str]:
    """Return the base64 DER of each certificate in `content`, which is PEM in UTF-8, UTF-16 or UTF-32, or DER."""
    text = content.decode(json.detect_encoding(content), "ignore")
    certificates = parse_trust_bundle(text).certificates
    if certificates:
        return certificates
    encoded = base64.b64encode(content).decode()
    return [encoded] if parse_certificate(encoded) else []


def extract_strict_pem_certificates(text: str) -> list[str]:
    """Return the base64 DER of each certificate that Go finds in `text`. Go ignores malformed blocks."""
    blocks = (re.sub(r"\s", "", block[2]) for block in _STRICT_BLOCK.finditer(text.replace("\r\n", "\n")))
    return [block for block in blocks if parse_certificate(block)]


def parse_trust_bundle(text: str) -> TrustBundle:
    """Parse `text` leniently, and record why the installer's strict parser would reject it or ignore part of it."""
    text = text.replace("\r\n", "\n")
    loose_blocks = [re.sub(r"#.*|\\[rn]|\s", "", match[1]) for match in _LOOSE_BLOCK.finditer(text)]
    begin_line_count = len(re.findall(r"BEGIN\s", text))
    bundle = TrustBundle(certificates=[block for block in loose_blocks if parse_certificate(block)])
    extra_text = re.sub(r"#.*|\\[rn]|[\s\"']", "", _LOOSE_BLOCK.sub("", text))
    blocks = list(_STRICT_BLOCK.finditer(text))
    invalid_block_numbers = [
        number for number, block in enumerate(blocks, 1) if re.sub(r"\s", "", block[2]) not in bundle.certificates
    ]
    if "PRIVATE KEY" in text:
        bundle.problem = "contains a private key"
    elif invalid_block_numbers:
        bundle.problem = f"has a PEM block (number {invalid_block_numbers[0]}) that is not a certificate"
    elif begin_line_count > len(blocks):
        bundle.problem = (
            "has a block that is not PEM: BEGIN and END must be on separate lines, with only base64 between them"
        )
    elif not blocks:
        bundle.problem = "contains no PEM certificate"
    elif blocks[-1].end() < len(text):
        bundle.problem = "has text or blank lines after its last certificate"
        if ":" in extra_text:
            bundle.problem += "; the YAML keys below it may be indented too far"
    # Go ignores any text that precedes a valid block.
    bundle.is_rejected = bool(invalid_block_numbers) or not blocks or blocks[-1].end() < len(text)
    bundle.is_fixable = bool(bundle.problem) and 0 < len(bundle.certificates) == begin_line_count and not extra_text
    return bundle
