"""Finds the cluster or server that already uses this plan's api, api-int or *.apps name."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._models.routing import IncomingConnection, find_route
from ...module_utils._ports import API, HTTP, HTTPS
from ...module_utils._system.tcp import CLOSED, OPEN, REFUSED
from .._site.cluster import NOT_READY, SERVING, UNEXPECTED_RESPONSE, UNRESPONSIVE
from .conflict import Claim
from .identity import PlanIdentity
from .other_clusters import has_foreign_certificate
from .usage import ALIVE, UNKNOWN, UsageLookup


def find_cluster_name_claims(identity: PlanIdentity, is_node_serving: bool) -> Iterator[Claim]:
    """Yield a claim wherever one of the cluster's DNS names resolves to another live cluster or web server.

    An API at the planned address is expected if a planned node serves one (`is_node_serving`), or once the install has
    started. A `*.apps` record counts only together with a live API, because any web server accepts port 443.
    """
    lookup = identity.usage_lookup
    plan = identity.plan
    expects_api = is_node_serving or plan.phase != "before"
    has_live_api = False
    unprobed: dict[str, str] = {}
    for name in identity.site.dns.names:
        for address in lookup.resolve_without_wildcard(name.samples[-1], plan.base_domain):
            is_planned = address in (identity.site.dns.get_planned_addresses(name.key) or [address])
            if not is_planned and _is_unprobed(lookup, address):
                unprobed[name.record] = address
            if name.key == "apps":
                if has_live_api and not is_planned and lookup.probe_port(address, HTTPS) == OPEN:
                    yield Claim(
                        name.record, address, f"{name.record} resolves to a live cluster's ingress at {address}"
                    )
            elif _is_live_api(lookup, address, is_planned):
                has_live_api = True
                if not (is_planned and expects_api):
                    description = f"{name.record} resolves to a live cluster: its API answers at {address}"
                    yield Claim(plan.domain, f"the cluster at {address}", description)
            elif not is_planned and _is_live_web_server(lookup, name.record, address):
                yield Claim(plan.domain, address, f"{name.record} is the name of a live web server at {address}")
    # One wrong record is a typo. Several can be a cluster behind a firewall.
    if len(unprobed) > 1 and not identity.owns_domain:
        address = next(iter(unprobed.values()))
        description = f"{' and '.join(unprobed)} may belong to a cluster at {address}, which no probe has reached"
        yield Claim(plan.domain, f"the cluster at {address}", description)


def _is_unprobed(lookup: UsageLookup, address: str) -> bool:
    """Return whether no probe could determine if `address` is in use."""
    if lookup.plan.offline or lookup.probe_liveness(address).state != UNKNOWN:
        return False
    return lookup.probe_port(address, API) not in (OPEN, CLOSED, REFUSED)


def _is_live_api(lookup: UsageLookup, address: str, is_planned: bool) -> bool:
    """Return whether a cluster's API runs at `address`. `is_planned` says whether the plan has that address."""
    attempt = lookup.probe_api(address)
    if attempt is None or attempt.state not in (SERVING, NOT_READY, UNEXPECTED_RESPONSE, UNRESPONSIVE):
        return False
    if attempt.state in (SERVING, NOT_READY):
        # Another cluster's wildcard listener answers at the planned address too, under its own name.
        return not (is_planned and has_foreign_certificate(lookup, address))
    # A balancer whose members are all gone may still accept connections.
    host = lookup.find_inventory_owner(address)
    if is_planned or not host or not host.balancer:
        return not is_planned
    route = find_route(host.balancer.proxies, IncomingConnection(address, API, f"api.{lookup.plan.domain}"))
    if route is None:
        return True
    servers = route.backend.servers if route.backend else []
    return any(lookup.probe_liveness(member).state == ALIVE for server in servers for member in server.addresses)


def _is_live_web_server(lookup: UsageLookup, name: str, address: str) -> bool:
    """Return whether `address` has the PTR record `name` and accepts HTTP or HTTPS.

    A host of the inventory is excluded, because the load balancer of a removed cluster has such a record too.
    """
    if name not in lookup.resolve_ptr_names(address) or lookup.find_inventory_owner(address):
        return False
    if lookup.probe_liveness(address).state != ALIVE:
        return False
    return OPEN in [lookup.probe_port(address, port) for port in (HTTPS, HTTP)]
