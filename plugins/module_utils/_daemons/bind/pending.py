"""Finds the files that have changed since named last loaded them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime

from ..._dns import served
from ..._editing import disk, history
from ..._models.dns import DnsServer, Zone
from ..._parsing import braces, zonefile
from ..._parsing.braces import Statement
from ..._parsing.source import ConfigError
from ..._system import commands
from ..._system.daemon import DaemonInstance
from ..._system.processes import Process, read_or_empty
from .config import populate_server
from .verifier import read_serial

_TIMEOUT_SECONDS = 30
_DEFAULT_PID_FILES = ("/run/named/named.pid", "/var/run/named/named.pid", "/run/named.pid", "/var/run/named.pid")
_EDITED_TYPES = ("A", "AAAA", "PTR", "CNAME")
_SIGNING_TYPES = ("RRSIG", "NSEC", "NSEC3", "NSEC3PARAM", "DNSKEY", "CDS", "CDNSKEY", "TYPE65534")
# Owner, TTL, type and data.
_Record = tuple[str, str, str, str]


def find_pending_paths(named: DaemonInstance, process: Process, edited_names: Collection[str]) -> Iterator[str]:
    """Yield the paths with pending changes, ignoring the records of `edited_names`, which the repair sets."""
    statements = braces.load_statements(named.files, named.config[0], braces.NAMED)
    server = DnsServer(named.get_status())
    populate_server(server, statements, named.files)
    configured_at = _get_configuration_time(named, process, statements)
    yield from history.find_changed_paths(named.files, configured_at)
    for zone in server.primary_zones:
        # `rndc reconfig` loads no zone file, and `rndc reload ZONE` no configuration.
        zone_paths = _list_zone_files(named, zone)
        paths = [path for path in zone_paths if history.is_changed_by_others(named.files, path, process.started)]
        if not paths:
            continue
        addresses = served.list_local_view_addresses(server.views, zone.view)
        address, served_zone, _ = served.find_authoritative_zone(addresses, zone.name)
        if served_zone != zone.name:
            address = ""
        differences = _compare_with_transfer(named, zone, address) if address else None
        # Read after the transfer, so that an update during the transfer shows in it.
        serial_lead = _get_serial_lead(named, zone, address) if address else 0
        if zone.dynamic and (serial_lead < 0 or (differences is None and serial_lead == 0)):
            continue  # named writes this file itself, some time after each update.
        if differences is None:
            yield from _find_unloaded_by_time(named, zone, paths, configured_at, serial_lead > 0)
        elif any(
            owner not in edited_names or record_type not in _EDITED_TYPES for owner, _, record_type, _ in differences
        ):
            yield from paths


def _get_serial_lead(named: DaemonInstance, zone: Zone, address: str) -> int:
    """Return how far the file's serial is ahead of the served one, in the arithmetic of RFC 1982."""
    served_serial = served.find_authoritative_zone([address], zone.name)[2]
    if not served_serial:
        return 0
    return (read_serial(named, zone) - int(served_serial) + 2**31) % 2**32 - 2**31


def _get_configuration_time(named: DaemonInstance, process: Process, statements: list[Statement]) -> float:
    """Return when named last loaded named.conf. It then rewrites its PID file, a more precise source than rndc."""
    options = next((statement for statement in statements if statement.keyword == "options"), None)
    pid_file = options.find_child("pid-file") if options else None
    # In a container, the file has the PID of the innermost namespace.
    pids = re.findall(r"(?m)^NSpid:.*\s(\d+)$", read_or_empty(f"/proc/{process.pid}/status")) or [str(process.pid)]
    pid_paths = [named.files.resolve_path(pid_file.get_argument())] if pid_file else _DEFAULT_PID_FILES
    for path in pid_paths:
        for root in (f"/proc/{process.pid}/root", named.files.root):
            if read_or_empty(root + path).strip() in pids:
                return max(os.stat(root + path).st_mtime, process.started)
    return _get_rndc_time(["status"], "last configured") or process.started


def _get_rndc_time(arguments: list[str], label: str) -> float | None:
    """Return the end of the second that rndc prints after `label`."""
    result = commands.run_command(["rndc", *arguments], _TIMEOUT_SECONDS)
    match = re.search(rf"(?m)^{label}: (.+ GMT)$", result.stdout if result else "")
    return parsedate_to_datetime(match[1]).timestamp() + 1 if match else None


def _list_zone_files(named: DaemonInstance, zone: Zone) -> list[str]:
    paths = [zone.file]
    with suppress(ConfigError):
        source = named.files.read_file(zone.file)
        if "$INCLUDE" in source.text.upper():
            for entry in zonefile.load_entries(named.files, source, zone.name):
                if entry.type == "$INCLUDE":
                    paths.append(named.files.resolve_path(entry.data[0].strip('"')))
    return paths


def _compare_with_transfer(named: DaemonInstance, zone: Zone, address: str) -> set[_Record] | None:
    """Return the records that are only in the file or only served, or None if either side cannot be listed."""
    transfer_command = ["dig", f"@{address}", "-q", f"{zone.name}.", "-t", "AXFR", "+noall", "+answer", "+tries=1"]
    served_records = _parse_records(commands.run_command(transfer_command, _TIMEOUT_SECONDS))
    if not served_records:
        return None
    chroot = ["-t", named.files.root] if named.files.root else []
    dump_command = ["named-checkzone", "-q", "-i", "none", *chroot, "-w", named.files.directory, "-D", "-o", "-"]
    file_records = _parse_records(commands.run_command([*dump_command, f"{zone.name}.", zone.file], _TIMEOUT_SECONDS))
    if not file_records:
        return None
    differences = served_records ^ file_records
    if any(record_type == "RRSIG" for _, _, record_type, _ in file_records):
        return differences
    return {record for record in differences if record[2] not in _SIGNING_TYPES}


def _parse_records(result: commands.CommandResult | None) -> set[_Record]:
    """Parse BIND's presentation format. The SOA's serial is left out, since inline signing changes it."""
    if not result or result.status != 0:
        return set()
    records = set()
    for line in result.stdout.splitlines():
        fields = line.split()
        if len(fields) < 5 or fields[2] != "IN" or line.startswith(";"):
            continue
        owner, ttl, _, record_type, *data = fields
        if record_type == "SOA":
            del data[2:3]
        records.add((owner.lower().removesuffix("."), ttl, record_type, "".join(data)))
    return records


def _find_unloaded_by_time(
    named: DaemonInstance, zone: Zone, paths: list[str], configured_at: float, is_serial_ahead: bool
) -> list[str]:
    view = ["IN", zone.view] if zone.view else []
    # This is the mtime that the zone's file had when named loaded it.
    loaded_mtime = _get_rndc_time(["zonestatus", zone.name or ".", *view], "last loaded")
    main_path = named.files.get_host_path(zone.file)
    # With inline signing, that is the time of the signed copy.
    if loaded_mtime is None or os.path.exists(f"{main_path}.signed"):
        loaded_at = configured_at
    elif os.path.exists(main_path) and os.stat(main_path).st_mtime < loaded_mtime:
        loaded_at = max(configured_at, disk.get_change_time(main_path))
    else:
        loaded_at = loaded_mtime
    if is_serial_ahead and disk.get_change_time(main_path) <= loaded_at:
        return paths
    return [path for path in paths if history.is_changed_by_others(named.files, path, loaded_at)]
