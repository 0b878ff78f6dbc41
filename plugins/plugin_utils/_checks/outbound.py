"""Findings shared by the checks of external servers: failed requests, DNS resolution and TLS certificates."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._addresses import is_in_network, normalize_address
from ...module_utils._http.client import HTTP, TUNNEL, RequestFailure
from ...module_utils._system.tcp import CLOSED, FILTERED, NO_ROUTE, REFUSED
from .._plan import certificates
from .._site.inputs import ADD_VANTAGE
from .._site.site import Site
from .access import make_probe_error_finding
from .dns.common import (
    RESOLVERS_ARE_INFERRED,
    are_resolvers_inferred_outside,
    format_address_answers,
    make_resolver_key,
)
from .finding import FAIL, WARN, Causes, Finding, format_list, format_timestamp, make_skip_finding

TCP_STATE_DESCRIPTIONS = {
    REFUSED: "connection refused",
    FILTERED: "timed out",
    NO_ROUTE: "no route to host",
    CLOSED: "connection closed by the server",
}


def describe_request_failure(failure: RequestFailure) -> str:
    hop = failure.hop
    label = hop.label
    if hop.addresses not in ([], [hop.host]):
        label += f" ({format_list(hop.addresses)})"
    if failure.stage in (HTTP, TUNNEL) and failure.detail.isdigit():
        return f"{label}: HTTP {failure.detail}"
    return f"{label}: {TCP_STATE_DESCRIPTIONS.get(failure.detail, failure.detail)}"


def downgrade_if_probed_outside(site: Site, finding: Finding) -> Finding:
    """Downgrade `finding` if the vantage is not on the machine network, since the nodes may have another route."""
    vantage = site.node_network.vantage
    return finding.downgrade_if_inferred(
        not site.is_on_machine_network(vantage),
        f"This was probed from {vantage.name}, which may not be on the nodes' network. {ADD_VANTAGE}",
    )


def allow_fallback(finding: Finding) -> Finding:
    """Downgrade `finding`, a fault of a mirror whose sourcePolicy lets nodes fall back to the source registry."""
    summary = f"{finding.summary} Nodes may fall back to the source."
    uncertainty = f"{finding.summary} The source that nodes fall back to was not probed, so repair the mirror."
    return replace(finding, status=WARN, summary=summary, uncertainty=uncertainty)


def make_gateway_dependency_skip(site: Site, causes: Causes, subject: str, addresses: list[str]) -> Finding | None:
    """Return a skip if all `addresses` are behind a gateway that net.gateway has reported."""
    if any(is_in_network(address, *site.networks) for address in addresses):
        return None
    return causes.make_dependency_skip(subject, *(f"gateway:{gateway}" for gateway in site.node_network.gateways))


def downgrade_if_unreachable_from_outside(site: Site, finding: Finding, state: str) -> Finding:
    return downgrade_if_probed_outside(site, finding) if state in (FILTERED, NO_ROUTE) else finding


def make_resolution_finding(site: Site, causes: Causes, name: str, impact: str) -> Finding | None:
    """Return a finding unless `name` is an IP address or resolves at every resolver of the nodes.

    `impact` is a clause that states the consequence of the failure.
    """
    node_network = site.node_network
    families = site.plan.families
    error_finding = make_probe_error_finding(causes, node_network.vantage, "dns")
    if error_finding or normalize_address(name):
        return error_finding
    if not node_network.views:
        resolver_keys = [make_resolver_key(view) for view in site.dns.views if view.for_nodes]
        summary = f"{name} could not be looked up: no resolver of the nodes answers {node_network.vantage.name}."
        dependency_skip = causes.make_dependency_skip(name, *resolver_keys)
        return dependency_skip or make_skip_finding(name, summary, "See dns.resolver.")
    failed_views = [view for view in node_network.views if not node_network.resolve_in_view(view, name)]
    if not failed_views:
        return None
    resolvers = format_list(view.resolver for view in failed_views)
    is_fatal = failed_views[0] is node_network.views[0]
    if not is_fatal:
        impact = f"at times {impact}"
    finding = Finding(
        FAIL if is_fatal else WARN,
        name,
        f"{name} does not resolve at the nodes' resolver {resolvers}, so {impact}.",
        expected=f"an {' or '.join(f'IPv{family}' for family in families)} address",
        observed="; ".join(f"{view.resolver}: {format_address_answers(view, name, families)}" for view in failed_views),
        remedy=f"On {resolvers}, add a record for {name}, or forward its zone to a server that has the record.",
    )
    if not is_fatal:
        finding.uncertainty = finding.remedy
    return finding.downgrade_if_inferred(are_resolvers_inferred_outside(site, failed_views), RESOLVERS_ARE_INFERRED)


def make_certificate_finding(failure: RequestFailure, trust_clause: str, impact: str, trust_remedy: str) -> Finding:
    """Return the finding for a TLS verification `failure`.

    For an untrusted issuer, `trust_clause` completes "is not signed by a CA that", and `trust_remedy` is the remedy.
    """
    host = failure.hop.host
    certificate = certificates.parse_certificate(failure.certificate) or certificates.Certificate()
    reissue_remedy = f"Issue a certificate with subjectAltName={'IP' if normalize_address(host) else 'DNS'}:{host}"
    if not certificate.names:
        cause = "has no subject alternative name (SAN), and Go ignores the common name"
        remedy = reissue_remedy
    elif "mismatch" in failure.detail.lower():
        cause = f"is for {format_list(certificate.names)}"
        remedy = f"Use one of those names. Or: {reissue_remedy}"
    elif failure.is_outside_validity_period:
        cause = "or of its CA is expired or not yet valid"
        remedy = "Renew the certificate, or correct the clock of the probing host."
    else:
        cause = f"is not signed by a CA that {trust_clause}"
        remedy = trust_remedy
    expiry = format_timestamp(certificate.not_after)
    return Finding(
        FAIL,
        failure.hop.label,
        f"The certificate of {failure.hop.label} {cause}, so {impact}.",
        expected=f"a valid, trusted certificate for {host}",
        observed=f"{failure.detail}; {certificate.subject}, issued by {certificate.issuer}, valid until {expiry}",
        remedy=remedy,
    )
