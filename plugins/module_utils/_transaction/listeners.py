"""Finds which of a host's DNS daemons answers a client."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from contextlib import suppress

from .._addresses import get_address_family, parse_address
from .._dns import served, wire
from .._editing.editor import Editor
from .._system.network import list_local_addresses, read_resolver_config
from .._system.processes import list_listening_endpoints

_DNS_PORT = 53
_WILDCARD_ADDRESSES = {"0.0.0.0", "::"}


def list_resolver_addresses(client: str) -> list[str]:
    """Return the addresses of this host to which `client` may send its queries, the most likely first."""
    addresses = []
    if client in [local.address for local in list_local_addresses()]:
        addresses += read_resolver_config().nameservers
    family = socket.AF_INET if get_address_family(client) == 4 else socket.AF_INET6
    # Connecting a UDP socket performs a route lookup, and sends nothing.
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as udp_socket:
        udp_socket.connect((client, _DNS_PORT))
        addresses.append(udp_socket.getsockname()[0])
    return addresses


def find_listener(editors: Sequence[Editor], addresses: Sequence[str]) -> Editor | None:
    """Return the first of `editors` that is bound to one of `addresses`, or else to the wildcard address."""
    address_sets = [{address} for address in addresses]
    for address_set in (*address_sets, _WILDCARD_ADDRESSES):
        for editor in editors:
            if address_set.intersection(_list_bound_addresses(editor)):
                return editor
    return None


def is_loopback_only(editor: Editor) -> bool:
    addresses = _list_bound_addresses(editor)
    return bool(addresses) and all(parse_address(address).is_loopback for address in addresses)


def is_forwarded_to(primary: Editor, forwarder: Editor, names: Sequence[str]) -> bool:
    """Return whether `forwarder` answers with the SOA record of the zone of `primary` that contains `names[0]`."""
    addresses = [address for address in _list_bound_addresses(forwarder) if get_address_family(address) == 4]
    if primary is forwarder or not addresses or not names:
        return False
    zone = served.find_authoritative_zone(_list_bound_addresses(primary), names[0])[1]
    if not zone:
        return False
    address = "127.0.0.1" if addresses[0] in _WILDCARD_ADDRESSES else addresses[0]
    reply = wire.send_queries(address, [(zone, "SOA")], served.TIMEOUT_SECONDS)[zone, "SOA"]
    answered_zone, _ = reply.get_zone_and_serial()
    return answered_zone == zone


def _list_bound_addresses(editor: Editor) -> list[str]:
    process = editor.instance.process
    if process is None:
        return []
    return [address for address, port in list_listening_endpoints(process.pid) if port == _DNS_PORT]
