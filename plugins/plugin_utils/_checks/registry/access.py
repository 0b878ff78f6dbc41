"""Checks of the registries from which nodes pull the release, over the nodes' network path."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import remove_duplicates
from ....module_utils._http.client import CONNECT, HTTP, PROXY, TLS, TUNNEL, RequestFailure
from ....module_utils._http.registry_session import DENIED, LOGIN_REFUSED, LOGIN_UNSAFE, UNROUTED
from ....module_utils._probes.registry import FOUND, MISSING, ImageLookup, RegistryResult
from ..._plan import certificates
from ..._site.registries import OTHER, PAYLOAD, ImageSource, Registry
from ..._site.site import Site
from ..access import make_probe_error_finding
from ..areas import DNS_TEAM, INSTALLER
from ..check import ObservationContext, Requirements, check
from ..finding import FAIL, NOT_APPLICABLE, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..local_firewall import apply_local_firewall, require_vantage_firewall
from ..outbound import (
    allow_fallback,
    describe_request_failure,
    downgrade_if_unreachable_from_outside,
    make_certificate_finding,
    make_gateway_dependency_skip,
    make_resolution_finding,
)
from ..proxy.proxy import PROXY_KEY, make_proxy_finding
from ..requirements import PULL_SECRET, require_image_pulls

_REGISTRY_IS_INFERRED = "This registry is the default; if the release comes from another, set preflight_release_image."


def _adjust_severity(
    site: Site, registry: Registry, finding: Finding, sources: list[ImageSource] | None = None
) -> Finding:
    """Downgrade `finding` if nodes have an alternative. Without `sources`, it applies to all of `registry`."""
    if finding.status not in (FAIL, WARN):
        return finding
    if sources is None:
        finding.cause_keys.append(f"registry:{registry.label}")
    sources = sources or registry.sources
    if site.pulls.is_redundant(sources):
        return replace(finding, status=WARN, summary=f"{finding.summary} The release is pulled from another location.")
    if all(source.has_fallback for source in sources):
        return allow_fallback(finding)
    return finding.downgrade_if_inferred(registry.is_inferred, _REGISTRY_IS_INFERRED)


@check(
    "registry.dns",
    title="The nodes' resolvers resolve the registry",
    reason="Fails if the nodes' resolvers cannot resolve the mirror (or, without a mirror, the release registry) or "
    "its token service. Names that are reached through a proxy are resolved by the proxy.",
    remedy="Add the record, or a forwarder, to the nodes' resolver.",
    requirements=(require_image_pulls,),
    live=True,
    responsible_team=DNS_TEAM,
)
def check_dns(site: Site, causes: Causes) -> Iterator[Finding]:
    network = site.node_network
    for registry in site.registries.all:
        direct_hosts = [hop.host for hop in site.pulls.get_hops(registry) if not network.is_proxied(hop.host, hop.port)]
        if not direct_hosts:
            yield NOT_APPLICABLE
        for name in remove_duplicates(direct_hosts):
            failure = make_resolution_finding(site, causes, name, "they cannot pull images")
            addresses = network.resolve_addresses(name)
            if not failure:
                yield make_pass_finding(name, f"The nodes resolve {name} to {format_list(addresses)}.")
            elif addresses:
                yield failure
            else:
                yield _adjust_severity(site, registry, failure)


def _describe_interruption(result: RegistryResult) -> str:
    """Return why a registry that had responded sent an incomplete response later, or an empty string."""
    failure = result.failure
    if result.reached and failure and failure.stage == HTTP and not failure.detail.isdigit():
        return describe_request_failure(failure)
    return ""


def _make_no_result_finding(site: Site, causes: Causes, registry: Registry) -> Finding:
    label = registry.label
    result = site.pulls.get_result(registry)
    if result and (interruption := _describe_interruption(result)):
        remedy = "Run again. For a slow registry, raise preflight_timeout."
        return causes.make_error_or_skip(
            f"unclear:{label}", label, f"{label} stopped responding.", interruption, remedy
        )
    keys = [f"registry:{label}"]
    if site.node_network.is_proxied(registry.host, registry.port):
        keys.append(PROXY_KEY)
    return (
        causes.make_dependency_skip(label, *keys)
        or make_probe_error_finding(causes, site.node_network.vantage, "visits")
        or make_skip_finding(
            label, "The registry was not reached.", "See registry.dns, registry.tls and the proxy checks."
        )
    )


def _get_direct_addresses(site: Site, registry: Registry) -> list[str]:
    is_proxied = site.node_network.is_proxied(registry.host, registry.port)
    return [] if is_proxied else site.node_network.resolve_addresses(registry.host)


def _require_registry_firewall(site: ObservationContext) -> Requirements:
    for registry in site.registries.all:
        yield from require_vantage_firewall(site, _get_direct_addresses(site, registry))


@check(
    "registry.tls",
    title="The registry responds with a certificate that nodes trust",
    reason="Connects through the nodes' proxy, and verifies against the public root CAs and additionalTrustBundle. The "
    "vantage's trust store is not used. Fails if the port does not respond, the chain does not verify, or the "
    "certificate has no subject alternative name (SAN) for the registry; Go ignores the common name.",
    remedy="Add the CA to additionalTrustBundle, or issue a certificate with the name as a SAN.",
    requirements=(require_image_pulls, _require_registry_firewall),
    live=True,
)
def check_tls(site: Site, causes: Causes) -> Iterator[Finding]:
    for registry in site.registries.all:
        result = site.pulls.get_result(registry)
        failure = result.failure if result and not _describe_interruption(result) else None
        if result is None:
            yield _make_no_result_finding(site, causes, registry)
        elif failure is None or failure.stage == UNROUTED:
            finding = make_pass_finding(registry.label, f"{registry.label} responds, and its certificate verifies.")
            addresses = _get_direct_addresses(site, registry)
            finding = apply_local_firewall(site, finding, site.node_network.vantage, addresses, registry.port)
            yield _adjust_severity(site, registry, finding)
        elif failure.stage in (PROXY, TUNNEL):
            target = site.pulls.get_hops(registry)[-1 if result.reached else 0].label
            blocked = causes.make_dependency_skip(registry.label, PROXY_KEY, f"tunnel:{target}")
            yield blocked or _adjust_severity(site, registry, make_proxy_finding(site, registry, target, failure))
        else:
            yield _adjust_severity(site, registry, _make_connection_finding(site, causes, failure))


def _make_connection_finding(site: Site, causes: Causes, failure: RequestFailure) -> Finding:
    label = failure.hop.label
    certificate = certificates.parse_certificate(failure.certificate)
    if failure.stage == TLS and failure.certificate and certificate:
        remedy = f"Add the certificate of {certificate.issuer} and its issuing CAs to additionalTrustBundle."
        return make_certificate_finding(failure, "nodes trust", "nodes cannot pull from it", remedy)
    is_unreachable = failure.stage == CONNECT
    finding = Finding(
        FAIL,
        label,
        f"Nodes cannot reach {label}." if is_unreachable else f"{label} does not respond as a registry over TLS.",
        expected="a response to GET /v2/ over TLS",
        observed=describe_request_failure(failure),
        remedy="Check the port in the mirror list, the registry's TLS configuration, and the firewalls on the path.",
    )
    blocked = make_gateway_dependency_skip(site, causes, label, failure.hop.addresses) if is_unreachable else None
    return blocked or downgrade_if_unreachable_from_outside(site, finding, failure.detail)


def _list_lookups(site: Site, registry: Registry) -> list[tuple[ImageSource, ImageLookup]]:
    return [(source, lookup) for source in registry.sources if (lookup := site.pulls.get_lookup(registry, source))]


def _is_auth_failure(source: ImageSource, lookup: ImageLookup) -> bool:
    # Some mirrors return "denied" for a missing repository even though they accepted the credentials.
    may_be_missing = source.image.credentials_name and source.mirror
    return lookup.outcome == LOGIN_REFUSED or (lookup.outcome == DENIED and not may_be_missing)


@check(
    "registry.auth",
    title="The registry accepts the pull secret",
    reason="Fails if the credentials are rejected, or if the registry requires authentication and the pull secret has "
    "no entry for it. Credentials are sent only to their registry and its token service, over verified TLS, and are "
    "not retried after a rejection.",
    remedy="Add valid credentials for the registry, including its port, to pullSecret.",
    requirements=(require_image_pulls, PULL_SECRET),
    live=True,
    responsible_team=INSTALLER,
)
def check_auth(site: Site, causes: Causes) -> Iterator[Finding]:
    for registry in site.registries.all:
        label = registry.label
        lookups = _list_lookups(site, registry)
        if rejected := [(source, lookup) for source, lookup in lookups if _is_auth_failure(source, lookup)]:
            source, lookup = rejected[0]
            blocked = None if _has_credentials(site, source) else causes.make_dependency_skip(label, "pullSecret")
            finding = blocked or _adjust_severity(site, registry, _make_auth_finding(site, registry, source, lookup))
            finding.cause_keys.append(f"registry:{label}")
            yield finding
        elif any(lookup.outcome == LOGIN_UNSAFE for _, lookup in lookups):
            yield Finding(
                WARN,
                label,
                f"The token service of {label} has no TLS, so the credentials were not sent to it.",
                expected="an https:// token service",
                observed="an http:// token service",
                remedy="Enable TLS on the token service. Otherwise, nodes send their credentials in clear text.",
                cause_keys=[f"registry:{label}"],
            )
        elif any(lookup.outcome in (FOUND, MISSING, DENIED) for _, lookup in lookups):
            has_credentials = any(source.image.credentials_name for source, _ in lookups)
            result = "does not reject the credentials" if has_credentials else "requires no authentication"
            yield make_pass_finding(label, f"{label} {result}.")
        elif lookups:
            yield _make_unexpected_response_finding(causes, registry, lookups[0][1])
        else:
            yield _make_no_result_finding(site, causes, registry)


def _has_credentials(site: Site, source: ImageSource) -> bool:
    secret = site.plan.inputs.pull_secret
    return bool(secret and source.image.credentials_name and source.image.credentials_name not in secret.entry_errors)


def _make_auth_finding(site: Site, registry: Registry, source: ImageSource, lookup: ImageLookup) -> Finding:
    label = registry.label
    secret = site.plan.inputs.pull_secret
    if _has_credentials(site, source):
        summary = f"{label} rejects the pull secret's credentials for {source.name.repository}."
    else:
        summary = f"{label} requires authentication, and the pull secret has no entry for it."
    registries = format_list(secret.registries if secret else [], "no registry")
    return Finding(
        FAIL,
        label,
        summary,
        expected=f"permission to pull {source.name}",
        observed=f"HTTP {lookup.status}; the pull secret has entries for {registries}",
        remedy=f"Run this, and copy the file into pullSecret:\npodman login --authfile pull-secret.json {label}",
    )


def _make_unexpected_response_finding(causes: Causes, registry: Registry, lookup: ImageLookup) -> Finding:
    summary = f"{registry.label} returned an unexpected response."
    observed = f"HTTP {lookup.status}" if lookup.status else "a response that could not be parsed"
    remedy = "Check the registry's log, and run again."
    return causes.make_error_or_skip(f"unclear:{registry.label}", registry.label, summary, observed, remedy)


@check(
    "registry.release",
    title="The release image exists at the path in the mirror list",
    reason="Fails if the mirrored repository is missing or does not contain the release image. The image reference is "
    "taken from preflight_release_image, the state file or openshift-install, or else from a tag of "
    "preflight_version. Only warns if another mirror has it, if sourcePolicy explicitly allows the source, or if the "
    "payload repository lists no tags and the registry's catalog does not show that it is missing.",
    remedy="Copy the mirror list that oc-mirror printed, or mirror this release.",
    requirements=(require_image_pulls, PULL_SECRET),
    live=True,
)
def check_release(site: Site, causes: Causes) -> Iterator[Finding]:
    for registry in site.registries.all:
        for source in registry.sources:
            if source.purpose != OTHER:
                yield _evaluate_source(site, causes, registry, source)


def _evaluate_source(site: Site, causes: Causes, registry: Registry, source: ImageSource) -> Finding:
    lookup = site.pulls.get_lookup(registry, source)
    if lookup and lookup.outcome == FOUND:
        return _make_present_finding(source)
    if blocked := causes.make_dependency_skip(registry.label, f"registry:{registry.label}"):
        return blocked
    if not lookup:
        return _make_no_result_finding(site, causes, registry)
    if lookup.outcome == MISSING or (lookup.outcome == DENIED and source.image.credentials_name):
        blocked = causes.make_dependency_skip(str(source.name), f"path:{registry.label}")
        return blocked or _make_missing_finding(site, registry, source, lookup)
    if lookup.outcome in (DENIED, LOGIN_REFUSED, LOGIN_UNSAFE):
        return make_skip_finding(registry.label, "The registry denies access.", "See registry.auth.")
    return _make_unexpected_response_finding(causes, registry, lookup)


def _make_present_finding(source: ImageSource) -> Finding:
    name = str(source.name)
    if source.required_reference:
        return make_pass_finding(name, f"{name} contains {source.required_reference}.")
    if source.purpose == PAYLOAD or not source.mirror:
        return make_pass_finding(name, f"{name} exists.")
    summary = f"{name} exists, but the required release is unknown."
    return make_skip_finding(name, summary, "Set preflight_version or preflight_release_image.")


def _make_missing_finding(site: Site, registry: Registry, source: ImageSource, lookup: ImageLookup) -> Finding:
    reference = source.required_reference
    summary = f"{source.name} does not contain {source.purpose}"
    if reference:
        summary += f" {reference}"
    if lookup.outcome == DENIED:
        summary += ", or these credentials may not read it"
    if lookup.tags:
        observed = f"its tags are {format_list(lookup.tags)}"
        remedy = f"Mirror this release to {source.name}."
    else:
        observed = f"HTTP {lookup.status} for this repository"
        if lookup.repositories:
            observed += f"; the registry has {format_list(lookup.repositories)}"
        remedy = "Correct the release image."
        if source.mirror:
            remedy = f"Correct {source.mirror.location} to the path that the mirroring tool printed."
    finding = Finding(
        WARN if source.purpose == PAYLOAD and not lookup.uncatalogued else FAIL,
        str(source.name),
        f"{summary}.",
        expected=f"{reference or 'images'} in {source.name}",
        observed=observed,
        remedy=remedy,
        cause_keys=[] if lookup.tags else [f"path:{registry.label}"],
    )
    return _adjust_severity(site, registry, finding, [source])
