"""The check of the CA with which an oVirt cluster verifies its engine."""

from __future__ import annotations

from collections.abc import Iterator

from ..._plan.ovirt import ENGINE
from ..._site.site import Site
from ..access import make_probe_error_finding
from ..check import ObservationContext, Requirements, check
from ..finding import ERROR, FAIL, WARN, Causes, Finding, make_pass_finding, make_skip_finding
from ..outbound import describe_request_failure, make_certificate_finding

_IMPACT = "the cluster cannot create workers"


def _require_handshake(site: ObservationContext) -> Requirements:
    if site.plan.engine and site.plan.engine.tls_request:
        yield site.plan.hosts.installer, site.plan.engine.tls_request


@check(
    "ovirt.ca",
    title="The CA in ovirt-config.yaml verifies the engine",
    reason="The cluster receives only this CA, not the installer host's trust store. Reads ~/.ovirt/ovirt-config.yaml "
    "on the installer host, or the file in OVIRT_CONFIG on the controller. Fails if the CA cannot be parsed or does "
    "not verify the engine's certificate. Warns if ovirt_insecure is set.",
    remedy="Put the engine's /etc/pki/ovirt-engine/apache-ca.pem into ovirt_ca_bundle.",
    requirements=(ENGINE, _require_handshake),
    live=True,
)
def check_ca(site: Site, causes: Causes) -> Iterator[Finding]:
    engine = site.plan.engine
    installer = site.evidence[site.plan.hosts.installer]
    if not engine or engine.missing:
        summary = f"{installer.name} has no ovirt-config.yaml."
        skip = make_skip_finding(installer.name, summary, "The installer creates it when it first prompts for oVirt.")
        yield make_probe_error_finding(causes, installer, "file") or skip
        return
    location = str(engine.location)
    remedy = f"Put the engine's /etc/pki/ovirt-engine/apache-ca.pem into ovirt_ca_bundle at {location}."
    handshake = next((result for result in installer.answers.handshakes if result.question == engine.tls_request), None)
    failure = handshake.failure if handshake else None
    if engine.problem:
        yield Finding(
            FAIL if engine.problem.location.line else ERROR,
            str(engine.problem.location),
            "ovirt-config.yaml cannot be used.",
            expected="a valid file",
            observed=str(engine.problem),
            remedy="Correct the file.",
        )
    elif engine.has_invalid_ca:
        summary = f"The CA cannot be parsed, so {_IMPACT}."
        yield Finding(FAIL, location, summary, "a PEM certificate", "no certificate that Go can parse", remedy)
    elif engine.insecure:
        yield Finding(
            WARN, location, "The engine's certificate is not verified.", "a CA", "ovirt_insecure: true", remedy
        )
    elif handshake and handshake.certificate:
        yield make_pass_finding(location, f"The CA verifies {engine.host}.")
    elif failure and failure.certificate:
        yield make_certificate_finding(failure, f"{location} specifies", _IMPACT, remedy)
    else:
        yield make_probe_error_finding(causes, installer, "handshakes") or Finding(
            ERROR,
            engine.host,
            f"{installer.name} cannot reach the engine.",
            observed=describe_request_failure(failure) if failure else "its name does not resolve",
            remedy="Check ovirt_url.",
        )
