"""Compares BIND's responses before and after a repair."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from ..._addresses import is_in_domain, normalize_address
from ..._dns import served, wire
from ..._dns.verifier import UNKNOWN_VALUE, DesiredDnsEntry, DnsBaseline, DnsVerifier
from ..._dns.wire import Records
from ..._models.dns import DnsServer, Zone
from ..._parsing import braces, zonefile
from ..._parsing.source import ConfigError, SourceLocation
from ..._system import commands
from ..._system.daemon import DaemonInstance
from .config import populate_server


class BindVerifier(DnsVerifier):
    daemon = "named"

    def flush_cache(self) -> bool:
        # A reload keeps the cache, including NXDOMAIN responses.
        return self.is_reloaded and all(_flush_zone_cache(forwarder.zone) for forwarder in self.forwarders)

    def is_loading(self) -> bool:
        return any(baseline.get_serial_lead() < 0 for baseline in self.baselines if baseline.zone)


def _flush_zone_cache(zone: str) -> bool:
    result = commands.run_command(["rndc", "flushtree", zone], 10)
    return bool(result and result.status == 0)


def create_bind_verifier(
    named: DaemonInstance,
    edited_paths: list[str],
    added_zones: list[Zone],
    items: Sequence[DesiredDnsEntry],
    verifiable_items: Sequence[DesiredDnsEntry] = (),
) -> BindVerifier:
    """Create a verifier for an edit of the zone files `edited_paths`.

    It also covers the zones that a reload would reread, every zone's SOA, and the names that `added_zones` shadow.
    """
    named = named.copy_without_edits()
    server = DnsServer(named.get_status())
    populate_server(server, braces.load_statements(named.files, named.config[0], braces.NAMED), named.files)
    baselines = []
    target_names: list[str] = []
    for zone in server.primary_zones:
        if not zone.name:
            continue
        previously_read_paths = set(named.files.sources)
        try:
            file_records = _read_file_records(named, zone)
        except ConfigError:
            continue
        for (_, record_type), values in file_records.items():
            if record_type in ("CNAME", "PTR"):
                target_names += values
        changed_paths = named.list_files_changed_since_start()
        is_changed = any(path not in previously_read_paths or path == zone.file for path in changed_paths)
        may_have_pending_changes = is_changed and not zone.dynamic
        if zone.file in edited_paths or may_have_pending_changes:
            baseline = DnsBaseline(
                served.list_local_view_addresses(server.views, zone.view),
                list(file_records),
                zone=zone.name,
                file_records=file_records if may_have_pending_changes else None,
                location=SourceLocation(zone.file),
                read_file_serial=partial(read_serial, named, zone),
                is_dynamic=zone.dynamic,
            )
            baselines.append(baseline)
    for view in {zone.view for zone in server.zones}:
        zones = [zone for zone in server.zones if zone.view == view and zone.type in ("primary", "secondary")]
        soa_questions = [(zone.name, "SOA") for zone in zones]
        baselines.append(DnsBaseline(served.list_local_view_addresses(server.views, view), soa_questions))
    for zone in added_zones:
        addresses = served.list_local_view_addresses(server.views, zone.view)
        baselines.append(DnsBaseline(addresses, served.make_sample_questions(zone.name, target_names), recurse=True))
    return BindVerifier(baselines, items, verifiable_items)


def read_serial(named: DaemonInstance, zone: Zone) -> int:
    files = named.copy_without_edits().files
    with suppress(ConfigError, ValueError, IndexError):
        entries = zonefile.load_entries(files, files.read_file(zone.file), zone.name)
        return next((int(entry.data[2]) for entry in entries if entry.type == "SOA"), 0)
    return 0


def _read_file_records(named: DaemonInstance, zone: Zone) -> Records:
    records: Records = {}
    for entry in zonefile.load_entries(named.files, named.files.read_file(zone.file), zone.name):
        if entry.type in wire.TYPES and is_in_domain(entry.owner, zone.name):
            records.setdefault((entry.owner, entry.type), set()).add(_format_record_data(entry))
    return records


def _format_record_data(entry: zonefile.ZoneEntry) -> str:
    """Format the data of `entry` as _dns/wire.py decodes it, or return UNKNOWN_VALUE."""
    *numbers, last_field = entry.data
    if "\\" in "".join(entry.data):
        return UNKNOWN_VALUE
    if entry.type in ("A", "AAAA"):
        return normalize_address(last_field) or UNKNOWN_VALUE
    if entry.type in ("NS", "CNAME", "PTR", "DNAME", "MX", "SRV") and all(map(str.isdecimal, numbers)):
        return " ".join(
            [*(str(int(number)) for number in numbers), zonefile.make_absolute_name(last_field, entry.origin)]
        )
    with suppress(ValueError):
        strings = [text.strip('"').encode() for text in entry.data if entry.type == "TXT"]
        return b"".join(bytes([len(text)]) + text for text in strings).hex() or UNKNOWN_VALUE
    return UNKNOWN_VALUE
