"""Runs the rehearsal. It runs after all other probes, so that none of them reaches a simulated node."""

from __future__ import annotations

import math
from collections.abc import Mapping, Set
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import Callable

from ...module_utils._observer import ObservationRequest
from ...module_utils._probes.catalogue import ProbeSettings
from ...module_utils._rehearsal.model import FAILOVER_SECONDS, RehearsalResult
from .._site.site import Site
from .channel import Channel, HostError


def run_rehearsal(
    site: Site, channels: Mapping[str, Channel], options: Set[str], print_message: Callable[[str], None]
) -> None:
    script = site.rehearsal.build_script(options)
    if not script or not site.rehearsal.location:
        return
    host = site.rehearsal.location[0]
    # Upper bound: members coming up, one state change for each member of a hashed pool, and the two later tests.
    minutes = math.ceil(((len(script.simulated_nodes) + 4) * script.state_change_timeout + FAILOVER_SECONDS) / 60)
    print_message(
        f"Rehearsing {len(script.simulated_nodes)} nodes on {host.name}. It ends when all paths are verified. "
        f"With health checks every {script.probe_seconds:g} s, "
        f"a misconfigured or hash-balanced pool may take about {minutes} min."
    )
    try:
        response = channels[host.name].call(
            ObservationRequest(
                ProbeSettings(site.plan.timeout), rehearsal=replace(script, identity=_generate_tls_identity())
            )
        )
    except HostError as error:
        host.rehearsal = RehearsalResult(problem=str(error))
    else:
        host.rehearsal = response.rehearsal
        host.errors.update(response.errors)


def _generate_tls_identity() -> str:
    """Return a self-signed certificate and its key in PEM, for the simulated nodes. It is never stored."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    now = datetime.now(timezone.utc)
    pem = serialization.Encoding.PEM
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "groundcrew stand-in")])
    validity = (now - timedelta(days=1), now + timedelta(days=1))
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *validity)
    key_pem = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (builder.sign(key, hashes.SHA256()).public_bytes(pem) + b"\n" + key_pem).decode()
