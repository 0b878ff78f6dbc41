"""Converts named.conf to the DNS server model: views, zones and access lists."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator

from ..._addresses import get_address_family, is_in_domain, normalize_name, normalize_network, remove_duplicates
from ..._models.dns import ALL_ZONES, AccessList, DnsServer, ServerView, Zone
from ..._parsing.braces import Statement
from ..._parsing.source import ConfigFiles, SourceMessage, check_depth
from ..._system.network import LocalAddress, list_local_addresses

ALL_NETWORKS = ["0.0.0.0/0", "::/0"]
BUILT_IN_LISTS = ("any", "none", "localhost", "localnets")
_UNEVALUATED = ("response-policy", "dns64", "plugin", "dlz", "dyndb", "match-recursive-only", "deny-answer-addresses")
_ZONE_TYPE_ALIASES = {"master": "primary", "slave": "secondary"}


def populate_server(
    server: DnsServer, statements: list[Statement], files: ConfigFiles, local: list[LocalAddress] | None = None
) -> None:
    """Fill `server` from the `statements` of named.conf. `local` are its addresses; by default, this host's."""
    options = next((statement for statement in statements if statement.keyword == "options"), None)
    server.forwarders = _list_forwarders(options)
    address_lists = AddressLists(statements, local)
    view_blocks = [statement for statement in statements if statement.keyword == "view" and _is_class_in(statement)]
    server.views = [address_lists.build_view(block) for block in view_blocks]
    for view, block in zip(server.views, view_blocks):
        recursion = _find_setting("recursion", block, options)
        view.allows_recursion = not recursion or recursion.get_argument().lower() not in ("no", "false", "0")

    nested_statements = [child for statement in statements for child in statement.iter_descendants()]
    overrides_check_names = any(statement.keyword == "check-names" for statement in nested_statements)
    allow_query_lists = [statement for statement in nested_statements if statement.keyword == "allow-query"]
    if options:
        if allow_query_lists == [options.find_child("allow-query")]:
            server.allow_query = address_lists.evaluate_list(allow_query_lists[0])
        server.listeners = _build_listeners(options, address_lists)
        blackholes = [child for child in options.children if child.keyword == "blackhole"]
        server.access = [address_lists.build_access_list(blackhole) for blackhole in blackholes]

    scopes = [statements, *(block.children for block in (options, *view_blocks) if block)]
    server.uncertainties = [
        SourceMessage(statement.location, f"{statement.keyword} is not evaluated")
        for scope in scopes
        for statement in scope
        if statement.keyword in _UNEVALUATED
    ]

    for view_block in (None, *view_blocks):
        scope = view_block.children if view_block else statements
        for statement in scope:
            if statement.keyword == "zone" and _is_class_in(statement):
                zone = _build_zone(statement, view_block, options, files, server.zones)
                zone.access = zone.access or _build_zone_access(address_lists, statement, view_block, options)
                zone.checks_names = not overrides_check_names
                server.zones.append(zone)


def _build_zone_access(address_lists: AddressLists, *scopes: Statement | None) -> list[AccessList]:
    settings = [_find_setting(keyword, *scopes) for keyword in ("allow-query", "allow-query-on")]
    return [address_lists.build_access_list(setting) for setting in settings if setting]


def filter_zones_by_names(zones: list[Zone], names: list[str] | None) -> Iterator[Zone]:
    for zone in zones:
        parent_zone_name = re.sub(r"^\d+[-/][\d-]+\.(?=.*in-addr\.arpa$)", "", zone.name)  # RFC 2317
        if names is None or ALL_ZONES in names or any(is_in_domain(name, parent_zone_name) for name in names):
            yield zone


def _build_listeners(options: Statement, address_lists: AddressLists) -> list[AccessList]:
    """Return the listen-on lists. A list that is not for plain DNS on port 53 has no networks."""
    port_setting = options.find_child("port")
    listeners = []
    for keyword, family in (("listen-on", 4), ("listen-on-v6", 6)):
        directives = [child for child in options.children if child.keyword == keyword]
        for statement in directives or [options]:
            if directives:
                listener = address_lists.build_access_list(statement)
            else:
                # Without a directive, named listens on all addresses of the family.
                listener = AccessList(keyword, (port_setting or options).location, ALL_NETWORKS, True)
            parameters = dict(zip(statement.words[1::2], statement.words[2::2]))
            default_port = port_setting.get_argument() if port_setting else "53"
            is_plain_dns = parameters.get("port", default_port) == "53" and not {"tls", "http"} & set(parameters)
            networks = listener.networks if is_plain_dns else []
            listener.networks = [network for network in networks if get_address_family(network.lstrip("!")) == family]
            listeners.append(listener)
    return listeners


def _find_setting(keyword: str, *scopes: Statement | None) -> Statement | None:
    """Return the statement `keyword` from the first of `scopes` that has one."""
    return next(filter(None, (scope.find_child(keyword) for scope in scopes if scope)), None)


def _is_class_in(statement: Statement) -> bool:
    return [word.upper() for word in statement.words[2:]] in ([], ["IN"])


def _list_forwarders(scope: Statement | None) -> list[str]:
    block = scope.find_child("forwarders") if scope else None
    return [child.words[0] for child in block.children if child.words] if block else []


def _build_zone(
    statement: Statement,
    view: Statement | None,
    options: Statement | None,
    files: ConfigFiles,
    earlier_zones: list[Zone],
) -> Zone:
    def get_value(keyword: str) -> str:
        child = statement.find_child(keyword)
        return child.get_argument() if child else ""

    zone_type = get_value("type").lower()
    zone = Zone(
        normalize_name(statement.get_argument()),
        _ZONE_TYPE_ALIASES.get(zone_type, zone_type),
        statement.location,
        view.get_argument() if view else "",
    )
    file_format = _find_setting("masterfile-format", statement, view, options)
    if get_value("file") and (not file_format or file_format.get_argument() == "text"):
        zone.file = files.resolve_path(get_value("file"))
    zone.forwarders = _list_forwarders(statement)
    allow_update = _find_setting("allow-update", statement, view, options)
    allows_updates = allow_update and [child.words for child in allow_update.children] not in ([], [["none"]])
    zone.dynamic = bool(statement.find_child("update-policy") or allows_updates)
    for shared_zone in earlier_zones:
        if (shared_zone.name, shared_zone.view) == (zone.name, get_value("in-view")) and shared_zone.view:
            zone.type = shared_zone.type
            zone.file = shared_zone.file
            zone.dynamic = shared_zone.dynamic
            zone.access = shared_zone.access
    return zone


class AddressLists:
    """Evaluates BIND's address match lists to ordered lists of networks."""

    def __init__(self, statements: list[Statement], local_addresses: list[LocalAddress] | None = None) -> None:
        self.acls = {
            statement.get_argument().lower(): statement for statement in statements if statement.keyword == "acl"
        }
        if local_addresses is None:
            local_addresses = list_local_addresses()
        self.has_local_networks = bool(local_addresses)
        self.flattened: dict[Statement, list[str]] = {}
        loopback = ["127.0.0.0/8", "::1"]
        self.built_in = {
            "any": ALL_NETWORKS,
            "none": [],
            "localhost": [*loopback, *(local.address for local in local_addresses)],
            "localnets": [*loopback, *(local.network for local in local_addresses)],
        }

    def build_view(self, statement: Statement) -> ServerView:
        view = ServerView(statement.get_argument(), ALL_NETWORKS, location=statement.location)
        clients = statement.find_child("match-clients")
        if clients:
            view.clients = self._flatten_list(clients, view, 0)
            view.location = clients.location
        destinations = statement.find_child("match-destinations")
        if destinations and self._flatten_list(destinations, view, 0) != ALL_NETWORKS:
            view.uncertainty = SourceMessage(destinations.location, "match-destinations is not evaluated")
        return view

    def evaluate_list(self, statement: Statement) -> ServerView:
        """Return the networks and the uncertainty of the list `statement`, as a view named after its location."""
        view = ServerView(str(statement.location), [])
        view.clients = self._flatten_list(statement, view, 0)
        return view

    def build_access_list(self, statement: Statement) -> AccessList:
        keyword = statement.keyword
        evaluator = copy.copy(self)
        matches_destination = keyword.endswith(("-on", "-v6"))
        if matches_destination:  # The destination address of a query is always local.
            evaluator.built_in = {**self.built_in, "localhost": ALL_NETWORKS, "localnets": ALL_NETWORKS}
            evaluator.has_local_networks = True
        result = evaluator.evaluate_list(statement)
        networks = result.clients
        if keyword == "blackhole":
            inverted_networks = [network[1:] if network[0] == "!" else f"!{network}" for network in networks]
            networks = [*inverted_networks, *ALL_NETWORKS]
        return AccessList(keyword, statement.location, networks, matches_destination, result.uncertainty)

    def _flatten_list(self, block: Statement, view: ServerView, depth: int) -> list[str]:
        """Return the networks of `block` with named and nested lists expanded. May set `view.uncertainty`."""
        check_depth(depth, block.location)
        if depth == 0:  # A cache hit would not set the uncertainty of an acl on the new `view`.
            self.flattened = {}
        if block in self.flattened:
            return self.flattened[block]
        all_networks = []
        for element in block.children:
            is_negated = element.words[:1] == ["!"]
            words = element.words[1:] if is_negated else element.words
            name = words[0].lower() if words else ""
            if element.opening_brace or name in self.acls:
                networks = self._flatten_list(element if element.opening_brace else self.acls[name], view, depth + 1)
                if any(network.startswith("!") for network in networks) and len(block.children) > 1:
                    message = "a negation inside a nested list is not evaluated exactly"
                    view.uncertainty = SourceMessage(element.location, message)
            elif name == "key":
                continue  # Nodes do not sign their queries.
            else:
                networks = self._resolve_element(name, element, view)
            if is_negated:
                networks = [f"!{network}" for network in networks if network[0] != "!"]
            all_networks += networks
        return self.flattened.setdefault(block, remove_duplicates(all_networks))

    def _resolve_element(self, name: str, element: Statement, view: ServerView) -> list[str]:
        if name == "localnets" and not self.has_local_networks:
            view.uncertainty = SourceMessage(element.location, "localnets cannot be determined from the files")
        if name in self.built_in:
            return self.built_in[name]
        network = parse_acl_network(name)
        if not network:
            view.uncertainty = SourceMessage(element.location, f"'{name}' is not evaluated")
        return [network] if network else []


def parse_acl_network(text: str) -> str | None:
    """Normalize the network `text`, which may be abbreviated: BIND accepts 10/8 for 10.0.0.0/8."""
    address, slash, prefix_length = text.partition("/")
    if ":" not in address:
        address += ".0" * (3 - address.count("."))
    return normalize_network(address + slash + prefix_length)
