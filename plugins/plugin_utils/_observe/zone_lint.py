"""Finds the errors for which named rejects a zone file. dnspython validates each record's data."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...module_utils._addresses import is_in_domain
from ...module_utils._models.dns import Record, Zone
from ...module_utils._parsing import lint, zonefile
from ...module_utils._parsing.source import ConfigFiles, SourceLocation, SourceMessage
from .._libraries import is_installed

if is_installed("dns.message"):  # Otherwise the role stops before this is used.
    import dns.exception
    import dns.name
    import dns.rdata
    import dns.rdatatype
    import dns.ttl

_TYPES_ALLOWED_WITH_CNAME = ("RRSIG", "NSEC", "KEY")
_HOST_NAME = re.compile(r"(\*\.)?([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.|$))+")
# The index of the RDATA field that check-names requires to be a host name.
_HOST_NAME_FIELD_INDEX = {"NS": 0, "SOA": 0, "MX": 1, "SRV": 3, "PTR": 0}


def find_lint_errors(zone: Zone, files: ConfigFiles) -> Iterator[SourceMessage]:
    """Yield the errors of `zone`, whose records must already be loaded."""
    source = files.read_file(zone.file)
    yield from lint.find_non_ascii_whitespace(source, zonefile.TOKENS)
    for entry in zonefile.load_entries(files, source, zone.name):
        yield from _lint_entry(entry, zone)
    records_by_name: dict[str, list[Record]] = {}
    for record in zone.records:
        records_by_name.setdefault(record.name, []).append(record)
    for record in zone.records:
        if record.type != "CNAME":
            continue
        rdata = {
            (other.type, other.value)
            for other in records_by_name[record.name]
            if other.type not in _TYPES_ALLOWED_WITH_CNAME
        }
        if len(rdata) > 1:
            yield SourceMessage(record.location, f"{record.name} has a CNAME and other records")
    ns_records = [record for record in records_by_name.get(zone.name, []) if record.type == "NS"]
    if not ns_records:
        yield SourceMessage(SourceLocation(zone.file, 1), "the zone has no NS record")
    for ns_record in ns_records:
        server_name = ns_record.value
        if not is_in_domain(server_name, zone.name):
            continue
        records = records_by_name.get(server_name) or records_by_name.get(f"*.{server_name.partition('.')[2]}", [])
        if not any(record.type in ("A", "AAAA") for record in records):
            yield SourceMessage(ns_record.location, f"the name server {server_name} has no address record")


def _lint_entry(entry: zonefile.ZoneEntry, zone: Zone) -> Iterator[SourceMessage]:
    if entry.type == "$TTL" and not (len(entry.data) == 1 and _is_valid("TTL", entry.data)):
        yield SourceMessage(entry.location, "$TTL requires exactly one time value")
    elif entry.type == "$ORIGIN" and len(entry.data) > 1:
        yield SourceMessage(entry.location, "$ORIGIN requires exactly one name")
    if not entry.is_record:
        return
    if not _is_valid("type", (entry.type,)):
        yield SourceMessage(entry.location, "unknown record type (a comment must start with ;)")
    elif entry.type not in ("A", "AAAA") and not _is_valid(entry.type, entry.data):
        yield SourceMessage(entry.location, f"invalid data for a record of type {entry.type}")
    elif not _is_valid("NS", (f"{entry.owner}.",)):
        yield SourceMessage(entry.location, "this name has an empty label, or one that is too long")
    elif is_in_domain(entry.owner, zone.name):
        yield from _lint_names(entry, zone)


def _lint_names(entry: zonefile.ZoneEntry, zone: Zone) -> Iterator[SourceMessage]:
    if entry.type == "SOA" and entry.owner != zone.name:
        yield SourceMessage(entry.location, "an SOA record must be at the zone apex")
    names = [entry.owner] if entry.type in ("A", "AAAA", "MX") and "._msdcs." not in entry.owner else []
    is_service = entry.type == "PTR" and (not entry.owner.endswith(".arpa") or "._dns-sd." in entry.owner)
    if entry.type in _HOST_NAME_FIELD_INDEX and not is_service and entry.data[0] != "\\#":
        names.append(zonefile.make_absolute_name(entry.data[_HOST_NAME_FIELD_INDEX[entry.type]], entry.origin))
    for name in names:
        if name and zone.checks_names and not _HOST_NAME.fullmatch(name):
            yield SourceMessage(entry.location, f"{name} is not a valid host name, so check-names rejects it")


def _is_valid(kind: str, data: tuple[str, ...]) -> bool:
    text = " ".join(data).encode("ascii", "replace").decode()
    try:
        if kind == "type":
            dns.rdatatype.from_text(text)
        elif kind == "TTL":
            dns.ttl.from_text(text)
        elif kind in _HOST_NAME_FIELD_INDEX or kind == "CNAME":
            dns.rdata.from_text("IN", kind, text, dns.name.root)
    except (dns.exception.DNSException, ValueError):
        return False
    return True
