"""Recognises other clusters by their certificates, their names and their pools."""

from __future__ import annotations

from ...module_utils._addresses import is_in_domain, normalize_address, normalize_host_name, remove_duplicates
from ...module_utils._models.balancer import Proxy
from .._plan import certificates
from .._site.cluster import NOT_READY, SERVING
from .usage import UsageLookup

CLUSTER_LABELS = ("api", "api-int", "console-openshift-console.apps")
_API_PREFIXES = ("api.", "api-int.")
_SAMPLED_MEMBER_COUNT = 3


def get_certificate_names(lookup: UsageLookup, address: str) -> list[str]:
    """Return the api and api-int names in the certificate of the API at `address`."""
    attempt = lookup.probe_api(address)
    if not attempt or not attempt.result.verification_failure:
        return []
    certificate = certificates.parse_certificate(attempt.result.verification_failure.certificate)
    return [name for name in certificate.names if name.startswith(_API_PREFIXES)] if certificate else []


def is_api_serving(lookup: UsageLookup, address: str) -> bool:
    attempt = lookup.probe_api(address)
    return bool(attempt and attempt.state in (SERVING, NOT_READY))


def has_foreign_certificate(lookup: UsageLookup, address: str) -> bool:
    """Return whether the certificate at `address` names another cluster. A wildcard certificate names none."""
    names = get_certificate_names(lookup, address)
    return bool(names) and not any(is_in_domain(name, lookup.plan.domain) for name in names)


def find_pool_cluster(lookup: UsageLookup, pool: Proxy) -> str:
    """Return the domain of the other cluster whose nodes are in `pool`, or "" if DNS shows none."""
    names = []
    for server in pool.servers[:_SAMPLED_MEMBER_COUNT]:
        names.append(server.host)
        for address in server.addresses:
            names += [*lookup.resolve_ptr_names(address), *lookup.names_by_address.get(address, [])]
    domains = remove_duplicates(
        name.partition(".")[2] for name in names if normalize_host_name(name) and not normalize_address(name)
    )
    if lookup.plan.domain in domains:
        return ""
    return next((domain for domain in domains if is_cluster_domain(lookup, domain)), "")


def is_cluster_domain(lookup: UsageLookup, domain: str) -> bool:
    """Return whether `domain` has an api record, and an api-int or *.apps record."""
    if not domain:
        return False
    # Querying all three also lets `UsageLookup.find_names` find them.
    resolved = [lookup.resolve_without_wildcard(f"{label}.{domain}", domain) for label in CLUSTER_LABELS]
    return bool(resolved[0] and any(resolved[1:]))


def is_foreign_cluster_name(name: str, domain: str) -> bool:
    return not is_in_domain(name, domain) and (name.startswith((*_API_PREFIXES, "*.apps.")) or ".apps." in name)
