"""Generates test certificates."""

import base64
import ipaddress
from datetime import datetime, timedelta, timezone

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def _make_alternative_name(name):
    return x509.IPAddress(ipaddress.ip_address(name)) if name[0].isdigit() else x509.DNSName(name)


class Certificate:
    """A certificate with its key. Without `issuer`, it is a self-signed CA."""

    def __init__(self, name, issuer=None, names=(), hours_old=1, hours=240, organization=None):
        self.key = ec.generate_private_key(ec.SECP256R1())
        parts = {x509.NameOID.ORGANIZATION_NAME: organization, x509.NameOID.COMMON_NAME: name}
        self.subject = x509.Name([x509.NameAttribute(kind, text) for kind, text in parts.items() if text])
        start = datetime.now(timezone.utc) - timedelta(hours=hours_old)
        signer = issuer or self
        builder = x509.CertificateBuilder(
            signer.subject,
            self.subject,
            self.key.public_key(),
            x509.random_serial_number(),
            start,
            start + timedelta(hours=hours),
        ).add_extension(x509.BasicConstraints(issuer is None, None), critical=True)
        if names:
            builder = builder.add_extension(
                x509.SubjectAlternativeName(map(_make_alternative_name, names)), critical=False
            )
        signed = builder.sign(signer.key, hashes.SHA256())
        self.pem = signed.public_bytes(serialization.Encoding.PEM).decode()
        self.der = base64.b64encode(signed.public_bytes(serialization.Encoding.DER)).decode()
        self.key_pem = self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode()
