"""Loads a zone file into the DNS model."""

from __future__ import annotations

import os

from .._addresses import is_in_domain, normalize_address
from .._models.dns import Record, Zone
from .._parsing import zonefile
from .._parsing.source import AccessDeniedError, ConfigError, ConfigFiles, SourceLocation

_NAME_VALUED_TYPES = ("CNAME", "PTR", "NS", "DNAME")


def load_zone(zone: Zone, files: ConfigFiles) -> None:
    zone.loaded = True
    try:
        for entry in zonefile.load_entries(files, files.read_file(zone.file, zone.location), zone.name):
            if not entry.is_record or not is_in_domain(entry.owner, zone.name):
                continue  # named ignores a record that is out of its zone.
            if entry.type == "SOA":
                if len(entry.data) != 7 or not entry.data[2].isdecimal():
                    raise ConfigError(entry.location, "an SOA record needs two names, a serial and four timer values")
                zone.serial = int(entry.data[2])
            zone.records.append(Record(entry.owner, entry.type, _get_record_value(entry), entry.location))
        if zone.serial is None:
            raise ConfigError(SourceLocation(zone.file, 1), f"has no SOA record for {zone.name}")
    except ConfigError as error:
        zone.read_error = error.source_message
        zone.denied = isinstance(error, AccessDeniedError)
        zone.records = []
    zone.dynamic = zone.dynamic or os.path.exists(files.get_host_path(zone.file + ".jnl"))


def _get_record_value(entry: zonefile.ZoneEntry) -> str:
    """Return the address or name in `entry`, or "" for other record types, which can contain secrets."""
    if entry.type in ("A", "AAAA"):
        address = normalize_address(entry.data[0])
        if not address or (":" in address) != (entry.type == "AAAA") or len(entry.data) > 1:
            raise ConfigError(entry.location, f"{' '.join(entry.data)} is not the value of an {entry.type} record")
        return address
    return zonefile.make_absolute_name(entry.data[0], entry.origin) if entry.type in _NAME_VALUED_TYPES else ""
