"""Reads zone files without named.conf, and therefore infers the name of each zone."""

from __future__ import annotations

import os
import re

from ...module_utils._addresses import is_in_domain, remove_duplicates
from ...module_utils._dns.zones import load_zone
from ...module_utils._models.dns import DnsServer, Zone
from ...module_utils._parsing import zonefile
from ...module_utils._parsing.source import (
    ConfigError,
    ConfigFiles,
    SourceLocation,
    SourceMessage,
    add_confusable_character_hint,
)
from ...module_utils._system.daemon import DaemonInstance
from .._plan.local_files import ZoneFile
from . import zone_lint

# Parsing with this origin shows whether a file sets its own.
_PLACEHOLDER_ORIGIN = "unknown.invalid"
_FILE_NAME_AFFIXES = ("db", "zone", "fwd", "forward", "named", "hosts", "txt", "conf")
NOT_USED = "its zone contains none of the cluster's names"
_NAMING_HINT = "in preflight_files, set named to named.conf, or set zones to a mapping of zone names to files"


def read_zone_files(zone_files: list[ZoneFile], required_names: list[str]) -> DnsServer:
    instance = DaemonInstance.create_detached("named", [file.path for file in zone_files])
    server = DnsServer(instance.get_status())
    with instance.record_reads(server.daemon):
        path_by_zone: dict[str, str] = {}
        for file in zone_files:
            name = file.name or _infer_zone_name(instance, file.path, required_names)
            if name and path_by_zone.setdefault(name, file.path) != file.path:
                raise ConfigError(
                    SourceLocation(file.path),
                    f"both this and {path_by_zone[name]} could be the zone {name}; {_NAMING_HINT}",
                )
            if not name:
                server.daemon.unused.append(
                    SourceMessage(SourceLocation(file.path), f"it seems to be another zone; if not, {_NAMING_HINT}")
                )
            elif not any(is_in_domain(required_name, name) for required_name in required_names):
                server.daemon.unused.append(SourceMessage(SourceLocation(file.path), f"{NOT_USED} (it is {name})"))
        server.zones = [Zone(name, "primary", SourceLocation(path), file=path) for name, path in path_by_zone.items()]
        for zone in server.zones:
            load_and_lint_zone(zone, instance.files)
    if not server.zones and not server.daemon.read_error:
        server.daemon.read_error = SourceMessage(
            SourceLocation(zone_files[0].path), f"it is not clear which zone this is; {_NAMING_HINT}"
        )
    return server


def load_and_lint_zone(zone: Zone, files: ConfigFiles) -> None:
    load_zone(zone, files)
    error = zone.read_error or next(zone_lint.find_lint_errors(zone, files), None)
    zone.read_error = error and add_confusable_character_hint(error, files.sources)


def _infer_zone_name(instance: DaemonInstance, path: str, required_names: list[str]) -> str:
    """Return the name of the zone in the file `path`, or "" if it is not one of the cluster's zones.

    Tries the SOA owner, then the file name, then the zone in which the file has the most `required_names`.
    """
    entries = [
        entry
        for entry in zonefile.load_entries(instance.files, instance.files.read_file(path), _PLACEHOLDER_ORIGIN)
        if entry.is_record
    ]
    soa = next((entry for entry in entries if entry.type == "SOA"), None)
    if soa and not is_in_domain(soa.owner, _PLACEHOLDER_ORIGIN):
        return soa.owner
    is_reverse = any(entry.type == "PTR" for entry in entries)
    names = [name for name in required_names if name.endswith(".arpa") == is_reverse]
    candidates = remove_duplicates(
        name.split(".", label_count)[-1] for name in names for label_count in range(1, name.count("."))
    )
    labels = [label for label in os.path.basename(path).lower().split(".") if label not in _FILE_NAME_AFFIXES]
    numbers = [word for word in re.split(r"[._-]", os.path.basename(path)) if word.isdigit()]
    # Relative names such as 11 or api fit any zone, so a file name that identifies a zone takes precedence.
    if (
        is_reverse
        and len(numbers) > 1
        and all(entry.owner.count(".") < 7 for entry in entries if _PLACEHOLDER_ORIGIN in entry.owner)
    ):
        return next(
            (zone for zone in candidates if zone.split(".")[:-2] in (numbers, numbers[::-1], numbers[-2::-1])), ""
        )
    if not is_reverse and len(labels) > 1:
        return next((zone for zone in candidates if zone.split(".")[: len(labels)] == labels), "")
    primary = zonefile.make_absolute_name(soa.data[0], _PLACEHOLDER_ORIGIN) if soa else ""

    def measure_fit(zone: str) -> tuple[int, bool]:
        owners = {entry.owner.replace(_PLACEHOLDER_ORIGIN, zone) for entry in entries}
        return sum(name in owners and is_in_domain(name, zone) for name in names), primary.partition(".")[2] == zone

    best = max(candidates, key=measure_fit, default="")
    return best if best and any(measure_fit(best)) else ""
