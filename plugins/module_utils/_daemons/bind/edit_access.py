"""Edits listen-on and allow-query so that a network can query BIND."""

from __future__ import annotations

from ..._addresses import get_address_family, is_in_network, parse_network
from ..._editing import blocks
from ..._editing.workspace import Splice, UnsafeEditError
from ..._models.dns import DnsServer, allows_address
from ..._parsing.braces import Statement
from ..._parsing.source import SourceLocation
from ..._system.network import list_local_addresses
from .config import AddressLists


def plan_access_edits(network: str, server: DnsServer, statements: list[Statement], is_unused: bool) -> list[Splice]:
    """Return the next edit that lets `network` query `server`. If `is_unused`, the server has no clients yet."""
    options = next((statement for statement in statements if statement.keyword == "options"), None)
    if options is None:
        return []
    keyword = "listen-on-v6" if get_address_family(network) == 6 else "listen-on"
    addresses = [local.address for local in list_local_addresses() if is_in_network(local.address, network)]
    listeners = [listener for listener in server.listeners if listener.directive == keyword]
    if addresses and not any(allows_address(listener.networks, addresses[0]) for listener in listeners):
        for child in options.children:
            if child.keyword == keyword and child.words[1:] in ([], ["port", "53"]):
                return [_extend_list(child, addresses[0])]
        location = listeners[0].location if listeners else SourceLocation()
        raise UnsafeEditError(location, "named does not listen on port 53")
    allow_query = options.find_child("allow-query")
    hosts = parse_network(network)
    if allow_query is None:
        return [blocks.insert_into(options, [f"allow-query {{ localhost; {network}; }};"])] if is_unused else []
    allowed_networks = AddressLists(statements).evaluate_list(allow_query).clients
    if all(allows_address(allowed_networks, str(address)) for address in (hosts[0], hosts[-1])):
        return []
    return [_extend_list(allow_query, network)]


def _extend_list(address_list: Statement, entry: str) -> Splice:
    if [element.words for element in address_list.children] == [["none"]]:
        return blocks.replace_statement(address_list.children[0], f"{entry};")
    if any(element.words[:1] == ["!"] for element in address_list.children):
        raise UnsafeEditError(address_list.location, f"this list has negated entries; add {entry} manually")
    return blocks.insert_into(address_list, [f"{entry};"])
