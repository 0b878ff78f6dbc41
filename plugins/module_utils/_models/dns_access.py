"""Evaluates whether a DNS server's access lists allow a client to query a name."""

from __future__ import annotations

from collections.abc import Iterator

from .._addresses import get_address_family, is_in_domain, parse_network
from .._parsing.source import SourceLocation, SourceMessage
from .dns import AccessList, DnsServer, Zone, allows_address, select_view


def find_blocking_acl(server: DnsServer, client: str, addresses: list[str], name: str) -> AccessList | None:
    """Return the access list that blocks `client` from querying `name` or, if it has an uncertainty, may block it.

    `addresses` are the server addresses that the client queries; empty if they are not known.
    """
    blocking_acls = iter_blocking_acls(server, client, addresses, name)
    return min(blocking_acls, key=lambda acl: bool(acl.uncertainty), default=None)


def find_zone(server: DnsServer, view: str, name: str) -> Zone | None:
    """Return the most specific zone in `view` that contains `name`."""
    enclosing_zones = [
        zone for zone in server.zones if zone.view == view and is_in_domain(name, zone.name) and zone.type != "hint"
    ]
    usable_zones = [zone for zone in enclosing_zones if server.daemon.name == "named" or zone.type == "primary"]
    return max(usable_zones, key=lambda zone: len(zone.name), default=None)


def find_view_uncertainty(server: DnsServer, client: str) -> SourceMessage | None:
    """Return the first uncertainty of the views up to and including the one that matches `client`."""
    for view in server.views:
        if view.uncertainty or allows_address(view.clients, client):
            return view.uncertainty
    return None


def iter_blocking_acls(server: DnsServer, client: str, addresses: list[str], name: str) -> Iterator[AccessList]:
    listeners = [acl for acl in server.listeners if acl.directive.endswith("-v6") == (get_address_family(client) == 6)]
    if listeners and all(_may_block(acl, client, addresses) for acl in listeners):
        yield max(listeners, key=lambda acl: bool(acl.uncertainty))
    view_name = select_view(server.views, client)
    zone = find_zone(server, view_name, name)
    zone_acls = zone.access if zone else []
    for acl in (*server.access, *zone_acls, *_iter_legacy_acls(server)):
        if _may_block(acl, client, addresses):
            yield acl

    zone_view = next((view for view in server.views if find_zone(server, view.name, name)), None)
    uncertainty = find_view_uncertainty(server, client)
    if zone_view and zone_view.location and (uncertainty or not zone):
        client_view = next((view for view in server.views if view.name == view_name), None)
        # Views are matched in order, so the earlier of the two is the one to change.
        first_view = next(view for view in server.views if view is client_view or view is zone_view)
        location = first_view.location or zone_view.location
        if not uncertainty and client_view and client_view.allows_recursion:
            uncertainty = SourceMessage(location, f"the view {view_name} may resolve the name by recursion")
        yield AccessList("match-clients", location, zone_view.clients, uncertainty=uncertainty)


def _iter_legacy_acls(server: DnsServer) -> Iterator[AccessList]:
    """Yield the global allow-query from evidence that was stored without `listeners` and `access`."""
    allow_query = server.allow_query
    if allow_query and not server.listeners:
        file, _, line = allow_query.name.rpartition(":")
        location = SourceLocation(file, int(line))
        yield AccessList("allow-query", location, allow_query.clients, uncertainty=allow_query.uncertainty)


def _may_block(acl: AccessList, client: str, addresses: list[str]) -> bool:
    networks = acl.networks
    if not acl.matches_destination:
        is_allowed = allows_address(networks, client)
    elif addresses:
        is_allowed = any(allows_address(networks, address) for address in addresses)
    else:
        is_allowed = any(network[0] != "!" and not parse_network(network).is_loopback for network in networks)
    if not is_allowed:
        return True
    # An unevaluated element can only allow more clients, unless the list has a negation.
    return bool(acl.uncertainty) and any(network[0] == "!" for network in networks)
