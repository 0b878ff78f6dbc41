"""Queries to the running DNS server, which may serve names that are not in its files."""

from __future__ import annotations

from collections.abc import Iterable

from .._addresses import get_address_family, get_enclosing_zone, get_reverse_name, is_in_domain, remove_duplicates
from .._editing.workspace import UnsafeEditError
from .._models.dns import ServerView, select_view
from .._parsing.source import SourceLocation
from .._system.network import list_local_addresses, read_neighbour_table
from . import wire
from .desired import DesiredForwarder
from .wire import Question

TIMEOUT_SECONDS = 2
_COMMON_LABELS = (
    "www", "ns", "ns1", "dns", "mail", "gw", "lb", "ntp", "proxy", "helper", "bastion", "registry", "mirror", "quay",
    "vcenter", "nfs", "git",
)  # fmt: skip


def list_local_view_addresses(views: list[ServerView], view: str) -> list[str]:
    """Return the local addresses at which a query from this host is answered from `view`."""
    addresses = [local.address for local in list_local_addresses()]
    return [address for address in (*addresses, "127.0.0.1") if select_view(views, address) == view]


def find_authoritative_zone(addresses: list[str], name: str) -> tuple[str, str, str]:
    """Return the first of `addresses` that is authoritative for `name`, the zone and its serial; or empty strings."""
    for address in addresses:
        reply = wire.send_queries(address, [(name, "SOA")], TIMEOUT_SECONDS, recurse=False)[name, "SOA"]
        zone, serial = reply.get_zone_and_serial()
        if reply.authoritative and serial and is_in_domain(name, zone):
            return address, zone, serial
    return "", "", ""


def make_sample_questions(zone: str, known_names: Iterable[str] = ()) -> list[Question]:
    """Return queries for names that a new `zone` would shadow. They are exhaustive only for an IPv4 /24."""
    candidate_names = [*map(get_reverse_name, read_neighbour_table()), *known_names]
    names = [zone, *(name for name in candidate_names if is_in_domain(name, zone))]
    if zone.endswith(".arpa"):
        if zone.endswith(".in-addr.arpa") and zone.count(".") == 4:
            names += [f"{octet}.{zone}" for octet in range(256)]
        return [(name, "PTR") for name in remove_duplicates(names)]
    names += [f"{label}.{zone}" for label in _COMMON_LABELS]
    return [*_make_address_questions(remove_duplicates(names)), (zone, "MX"), (zone, "TXT")]


def _make_address_questions(names: Iterable[str]) -> list[Question]:
    return [(name, record_type) for name in names for record_type in ("A", "AAAA")]


def query_existing_records(
    addresses: list[str], questions: list[Question], recurse: bool = True
) -> tuple[str, wire.Records]:
    """Return the first of `addresses` that answers `questions`, and its records whose owner is a queried name."""
    if not questions:
        return "", {}
    for address in addresses:
        replies = wire.send_queries(address, questions, TIMEOUT_SECONDS, recurse)
        if any(reply.status in ("NOERROR", "NXDOMAIN") for reply in replies.values()):
            records: wire.Records = {}
            for (name, _), reply in replies.items():
                records.update({key: values for key, values in reply.answers.items() if key[0] == name})
            return address, records
    return "", {}


def make_neighbor_questions(addresses: list[str]) -> list[Question]:
    """Return queries for the existing PTR records in the /24 networks of `addresses`, and for their target names."""
    ipv4_addresses = [address for address in addresses if get_address_family(address) == 4]
    zones = remove_duplicates(get_enclosing_zone(get_reverse_name(address)) for address in ipv4_addresses)
    ptr_questions = [question for zone in zones for question in make_sample_questions(zone)]
    _, ptr_records = query_existing_records(addresses, ptr_questions, recurse=False)
    return [*ptr_records, *_make_address_questions(name for names in ptr_records.values() for name in names)]


def require_no_loop(forwarder: DesiredForwarder, location: SourceLocation) -> None:
    local_addresses = {local.address for local in list_local_addresses()} | {"127.0.0.1", "::1"}
    for server in local_addresses.intersection(forwarder.servers):
        raise UnsafeEditError(
            location, f"{server} is this server itself, so forwarding {forwarder.zone} there would loop"
        )
