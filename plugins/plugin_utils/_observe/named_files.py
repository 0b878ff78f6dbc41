"""Reads a local copy of named.conf, and the local copies of the zone files that it refers to."""

from __future__ import annotations

import os

from ...module_utils._daemons.drivers import find_driver
from ...module_utils._models.dns import DnsServer, Zone
from ...module_utils._parsing.source import ConfigFiles, SourceLocation, SourceMessage
from ...module_utils._system.daemon import DaemonInstance
from .._plan.local_files import ZoneFile
from .zone_files import NOT_USED, load_and_lint_zone


def read_named_config(paths: list[str], zone_files: list[ZoneFile], required_names: list[str]) -> DnsServer:
    all_paths = [*paths, *(file.path for file in zone_files)]
    instance = DaemonInstance.create_detached("named", list(all_paths))
    instance.config = paths[:1]
    driver = find_driver("named")
    files = instance.files
    server, required_zones = (
        driver.read_copy(instance, required_names) if driver else (DnsServer(instance.get_status()), [])
    )
    for zone in server.primary_zones:
        zone.file = _find_local_copy(zone, zone_files, files)
    for zone in required_zones:
        if zone.file:
            load_and_lint_zone(zone, files)
    used_paths = {zone.file for zone in server.zones if zone.loaded} | set(files.sources)
    referenced_paths = {zone.file for zone in server.zones}
    for path in all_paths:
        if path not in used_paths:
            reason = NOT_USED if path in referenced_paths else f"{os.path.basename(paths[0])} does not refer to it"
            server.daemon.unused.append(SourceMessage(SourceLocation(path), reason))
    return server


def _find_local_copy(zone: Zone, zone_files: list[ZoneFile], files: ConfigFiles) -> str:
    """Return the path of the local copy of the file of `zone`, or "" if there is none."""
    name = os.path.basename(zone.file)
    default_paths = [zone.file, files.resolve_path(f"/{os.path.relpath(zone.file, files.directory)}")]
    by_file_name = [file.path for file in zone_files if not file.name and os.path.basename(file.path) == name]
    by_zone_name = [file.path for file in zone_files if file.name == zone.name and zone.name]
    by_zone_name.sort(key=lambda path: os.path.basename(path) != name)
    return next(
        filter(os.path.isfile, [*by_zone_name, *(by_file_name if len(by_file_name) == 1 else []), *default_paths]), ""
    )
