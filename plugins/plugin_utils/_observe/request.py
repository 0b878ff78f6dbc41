"""Builds the observation request that carries one host's queries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Set
from typing import Any

from ...module_utils._bmc.model import BmcRequest
from ...module_utils._dns.exchange import EncodedQuery
from ...module_utils._http.trust import format_pem
from ...module_utils._models.paths import DaemonPaths
from ...module_utils._observer import OBSERVATION_KINDS, ObservationRequest, RequestContext
from ...module_utils._probes.catalogue import PROBES, ProbeSettings
from ...module_utils._probes.kubernetes import ListQuery
from ...module_utils._probes.payload import PresenceRequest, ReleaseRequest
from ...module_utils._probes.registry import RegistryRequest
from .._evidence.queries import ALL_OFFERS, DnsQuery, ReadQuery
from .._plan.credentials import Secrets
from .._plan.model import CONTROLLER, Plan
from .._site.config import ConfigView
from .dns_codec import DnsCodec


def build_request(
    plan: Plan,
    secrets: Secrets,
    host: str,
    paths: DaemonPaths,
    queries: list[object],
    options: Set[str],
    codec: DnsCodec,
) -> ObservationRequest:
    """Return the request for `queries` on `host`. Raise TypeError for a query that no ObservationKind handles."""
    route_names = [f"{route}.apps.{plan.domain}" for route in ("console-openshift-console", "oauth-openshift")]
    request = ObservationRequest(
        _build_settings(plan, secrets, queries),
        host_names=[f"api.{plan.domain}", *route_names, *ConfigView(plan).platform_api_hosts],
        all_offers=ALL_OFFERS in options,
        questions={name: [] for name in PROBES},
    )
    context = RequestContext(paths, is_controller=host == CONTROLLER)
    queries_by_type = _group_queries(queries, codec)
    for kind in OBSERVATION_KINDS:
        if kind.query_type in queries_by_type:
            kind.set_argument(request, kind.build_argument(queries_by_type.pop(kind.query_type), context))
    if queries_by_type:
        raise TypeError(f"No ObservationKind has the query_type {next(iter(queries_by_type))}.")
    return request


def _group_queries(queries: list[object], codec: DnsCodec) -> dict[object, list[Any]]:
    """Return `queries` by their `ObservationKind.query_type`, with the DNS queries encoded by `codec`."""
    queries_by_type: dict[object, list[Any]] = defaultdict(list)
    for query in queries:
        if isinstance(query, DnsQuery):
            queries_by_type[EncodedQuery].append(codec.encode(query.resolver, query.question))
        elif not isinstance(query, ReadQuery):
            queries_by_type[type(query)].append(query)
        elif query is not ReadQuery.ADDRESSES:  # Every response contains the addresses.
            queries_by_type[query].append(query)
    return queries_by_type


def _build_settings(plan: Plan, secrets: Secrets, queries: list[object]) -> ProbeSettings:
    """Return the probe settings with only the credentials that `queries` need."""
    pulls = [query for query in queries if isinstance(query, (RegistryRequest, ReleaseRequest, PresenceRequest))]
    bundle = plan.inputs.trust_bundle
    settings = ProbeSettings(plan.timeout, format_pem(bundle.certificates) if bundle and pulls else "")
    registry_names = {image.credentials_name for pull in pulls for image in pull.images}
    proxy_names = {route.credentials_name for pull in pulls for route in pull.routes}
    for names, available in ((registry_names, secrets.registry_credentials), (proxy_names, secrets.proxy_credentials)):
        settings.credentials.update({name: value for name, value in available.items() if name in names})
    if any(isinstance(query, ListQuery) for query in queries):
        settings.credentials.update(secrets.cluster_credentials)
    for query in queries:
        if isinstance(query, BmcRequest):
            settings.credentials[query.key] = secrets.bmc_credentials.get(query.key, "")
    return settings
