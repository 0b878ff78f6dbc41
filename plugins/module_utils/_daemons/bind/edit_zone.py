"""Edits the records and the serial of one zone file."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator

from ..._addresses import count_shared_labels, is_in_domain, normalize_address
from ..._dns.desired import DesiredRecord
from ..._editing.workspace import (
    Splice,
    UnsafeEditError,
    find_line_end,
    find_line_start,
    insert_lines_after,
    remove_span,
    replace_token,
)
from ..._parsing.source import ConfigError, SourceFile, SourceLocation, Token
from ..._parsing.zonefile import ZoneEntry, iter_entries, make_absolute_name

_MAX_CNAMES = 8
_FIRST_EPOCH_SERIAL = 1_000_000_000


def compute_next_serial(serial: int, now: datetime.datetime) -> int:
    """Return the successor of `serial` in the same format: YYYYMMDDnn, UNIX time, or a counter."""
    if re.fullmatch(r"(199\d|20\d\d)(0[1-9]|1[0-2])[0-3]\d\d\d", str(serial)):
        return max(serial + 1, int(now.strftime("%Y%m%d00")))
    if _FIRST_EPOCH_SERIAL <= serial <= now.timestamp():
        return max(serial + 1, int(now.timestamp()))
    return (serial + 1) % 2**32 or 1


def advance_serial_past(old_source: SourceFile, current_source: SourceFile) -> str:
    """Return the text of `old_source` with its serial set to that of `current_source` plus one."""
    try:
        old_serial = _find_serial_token(old_source)
        current_serial = _find_serial_token(current_source)
    except ConfigError:  # Not a zone file.
        return old_source.text
    if not old_serial or not current_serial:
        return old_source.text
    new_serial = (int(current_serial.text) + 1) % 2**32 or 1
    return f"{old_source.text[: old_serial.start]}{new_serial}{old_source.text[old_serial.end :]}"


def _find_serial_token(source: SourceFile) -> Token | None:
    for entry in iter_entries(source):
        if len(entry.tokens) > 7 and entry.tokens[-8].text.upper() == "SOA":
            return entry.tokens[-5]
    return None


def get_record_value(entry: ZoneEntry) -> str:
    return normalize_address(entry.data[0]) or make_absolute_name(entry.data[0], entry.origin)


class ZoneText:
    def __init__(self, name: str, entries: list[ZoneEntry], full_names: bool = False) -> None:
        """If `full_names`, new records get absolute owner names, so that they do not depend on $ORIGIN."""
        self.name = name
        self.full_names = full_names
        self.records = [entry for entry in entries if entry.is_record]

    def find_records(self, name: str, *types: str) -> list[ZoneEntry]:
        return [entry for entry in self.records if entry.owner == name and entry.type in types]

    def get_soa(self) -> ZoneEntry:
        soa = next(iter(self.find_records(self.name, "SOA")), None)
        if not soa or len(soa.data) != 7 or not soa.data[2].isdigit():
            location = self.records[0].location if self.records else SourceLocation(self.name)
            raise UnsafeEditError(location, "the zone has no usable SOA record")
        return soa

    def increment_serial(self, now: datetime.datetime) -> Splice:
        soa = self.get_soa()
        serial_text = soa.data[2]
        next_serial = compute_next_serial(int(serial_text), now)
        return replace_token(soa.source, soa.tokens[-5], str(next_serial).zfill(len(serial_text)))

    def resolve_name(self, name: str, record_type: str) -> list[str]:
        for _ in range(_MAX_CNAMES):
            cnames = self.find_records(name, "CNAME") if record_type != "CNAME" else []
            if not cnames:
                break
            name = get_record_value(cnames[0])
        return [get_record_value(entry) for entry in self.find_records(name, record_type)]

    def plan_edits(self, record: DesiredRecord) -> list[Splice]:
        """Return the next edits towards `record`, or an empty list if the zone satisfies it."""
        entries = self.find_records(record.name, record.type)
        if record.is_satisfied_by(self.resolve_name(record.name, record.type)) or not (entries or record.values):
            return []
        self._require_editable(record)
        cnames = self.find_records(record.name, "CNAME") if record.values else []
        conflicting_entries = cnames or [entry for entry in entries if record.conflicts_with(get_record_value(entry))]
        missing_values = [value for value in record.values if value not in map(get_record_value, entries)]
        if not conflicting_entries:
            return [self._add_records(record, missing_values)]
        entry = conflicting_entries[0]
        if entry.generated:
            raise UnsafeEditError(
                entry.location, f"{record.name} comes from $GENERATE, which also creates other records"
            )
        if not missing_values:
            return list(self._remove_record(entry))
        splices = []
        if entry.type != record.type:
            splices.append(replace_token(entry.source, entry.tokens[-2], record.type))
        splices.append(replace_token(entry.source, entry.tokens[-1], _format_value(record.type, missing_values[0])))
        return splices

    def _require_editable(self, record: DesiredRecord) -> None:
        for entry in self.records:
            if entry.type == "RRSIG":
                raise UnsafeEditError(entry.location, "this zone file is signed, and would have to be signed again")
            if entry.type in ("NS", "DNAME") and entry.owner != self.name and is_in_domain(record.name, entry.owner):
                raise UnsafeEditError(entry.location, f"{entry.owner} is delegated to another server")

    def _remove_record(self, entry: ZoneEntry) -> Iterator[Splice]:
        next_entry = next(iter(self.records[self.records.index(entry) + 1 :]), None)
        if entry.has_owner and next_entry and not next_entry.has_owner and next_entry.owner == entry.owner:
            # The next record inherits its owner name from this one.
            offset = find_line_start(next_entry.source, next_entry.tokens[0].start)
            owner = entry.tokens[0].text if next_entry.origin == entry.origin else f"{entry.owner}."
            yield Splice(next_entry.source, offset, offset, owner)
        source = entry.source
        start = entry.tokens[0].start
        end = entry.last_token.end
        has_comment = source.text[end : find_line_end(source, end)].strip()
        yield remove_span(source, find_line_start(source, start) if has_comment else start, end)

    def _add_records(self, record: DesiredRecord, values: list[str]) -> Splice:
        """Insert a record for each of `values` after the most similar existing record, and in its format."""
        entries = [entry for entry in self.records if not entry.generated]
        main_path = self.get_soa().source.path

        def get_similarity(entry: ZoneEntry) -> tuple[int, bool, bool]:
            label_count = count_shared_labels(entry.owner, record.name)
            # Another zone may include the same file, so use it only for a record in the same subdomain.
            if entry.source.path != main_path and label_count <= self.name.count(".") + 1:
                label_count = -1
            return label_count, entry.type == record.type, entry.type in ("A", "AAAA", "PTR")

        anchor_index = max(reversed(range(len(entries))), key=lambda index: get_similarity(entries[index]))
        template = entries[anchor_index]
        # Records that inherit their owner name must stay directly below the record that has it.
        while anchor_index + 1 < len(entries) and not entries[anchor_index + 1].has_owner:
            anchor_index += 1
        anchor = entries[anchor_index]
        origin = "" if self.full_names else anchor.origin
        lines = [_format_record(record, value, template, origin) for value in values]
        return insert_lines_after(anchor.source, anchor.last_token.end, lines)


def _format_value(record_type: str, value: str) -> str:
    return f"{value}." if record_type == "PTR" else value


def _format_owner(name: str, origin: str) -> str:
    if not origin or not is_in_domain(name, origin):
        return f"{name}."
    return "@" if name == origin else name.removesuffix(f".{origin}")


def _format_record(record: DesiredRecord, value: str, template: ZoneEntry, origin: str) -> str:
    """Format one line of `record` with the TTL, class and spacing of `template`."""
    value_text = _format_value(record.type, value)
    if not template.has_owner or template.type not in ("A", "AAAA", "PTR", "CNAME"):
        return f"{_format_owner(record.name, origin)}\tIN\t{record.type}\t{value_text}"
    text = template.source.text
    owner_token, second_token = template.tokens[:2]
    type_token, value_token = template.tokens[-2:]
    owner = _format_owner(record.name, "" if owner_token.text.endswith(".") else origin)
    padding = text[owner_token.end : second_token.start]
    is_aligned_with_spaces = len(padding) > 1 and not padding.strip(" ")
    if is_aligned_with_spaces:
        padding = " " * max(1, len(owner_token.text) + len(padding) - len(owner))
    ttl_and_class = text[second_token.start : type_token.start]
    value_padding = text[type_token.end : value_token.start]
    return f"{owner}{padding}{ttl_and_class}{record.type}{value_padding}{value_text}"
