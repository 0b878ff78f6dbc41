"""Repairs BIND's files: records, missing zones and conditional forwarders."""

from __future__ import annotations

import datetime
import os
import re
import socket
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from ..._addresses import (
    get_enclosing_zone,
    is_in_domain,
    normalize_address,
    parse_address,
    remove_duplicates,
    split_endpoint,
)
from ..._dns import served
from ..._dns.desired import DesiredAccess, DesiredForwarder, DesiredRecord
from ..._editing import blocks, disk
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS, Editor
from ..._editing.workspace import Splice, UnsafeEditError, append_lines, remove_paragraph
from ..._models.dns import DnsServer, Zone, select_view
from ..._parsing import braces, zonefile
from ..._parsing.braces import Statement
from ..._parsing.source import ConfigError, SourceFile, SourceLocation
from ..._system.daemon import DaemonInstance, ValidationResult, find_first_existing_path
from ..._system.network import list_local_addresses
from . import edit_access, edit_resolver
from .config import AddressLists, populate_server
from .edit_zone import ZoneText, get_record_value
from .reader import check_config, check_zone
from .verifier import BindVerifier, create_bind_verifier

_NEW_ZONE_TEMPLATE = """$TTL 300
@\tIN\tSOA\t{server}. hostmaster.{server}. ( {serial} 3600 600 604800 60 )
@\tIN\tNS\t{server}.
"""
_DEFAULT_ZONE_FILE = re.compile(r"(db\.(empty|local|127|0|255)|named\.(empty|localhost|loopback))")
_DEBIAN_LOCAL_FILE = "named.conf.local"


class BindEditor(Editor):
    def __init__(self, instance: DaemonInstance, clients: list[str]) -> None:
        super().__init__(instance)
        self.clients = clients
        self._initial_directory = self.files.directory
        # The zones that contain a desired record, by file path.
        self._target_zones: dict[str, Zone] = {}
        self._views_by_name: dict[str, list[str]] = {}
        # The name and view of each new zone and each forward zone that was set.
        self._added_zones: set[tuple[str, str]] = set()
        # The zones to remove if they end up empty, by file path.
        self._retired_zones: dict[str, Zone] = {}
        self.statements: list[Statement] = []
        self.server = DnsServer(instance.get_status())

    @property
    def _main_location(self) -> SourceLocation:
        return SourceLocation(self.instance.config[0])

    def load_config(self) -> None:
        self.files.directory = self._initial_directory
        self.statements = braces.load_statements(self.files, self.instance.config[0], braces.NAMED)
        self.server = DnsServer(self.server.daemon)
        populate_server(self.server, self.statements, self.files)

    def load_for_validation(self, targets: Collection[str]) -> None:
        self.load_config()
        root = self.files.root
        referenced_paths = [*self.files.sources, *(zone.file for zone in self.server.primary_zones)]
        # A target that named.conf does not reference can be included by any zone through $INCLUDE.
        has_included_target = not {disk.resolve_symlink(path, root) for path in referenced_paths}.issuperset(targets)
        for zone in self.server.primary_zones:
            if disk.resolve_symlink(zone.file, root) in targets:
                self._load_zone(zone)
                self._target_zones[zone.file] = zone
            elif has_included_target:
                with suppress(ConfigError):
                    self._load_zone(zone)
                    self._target_zones[zone.file] = zone

    def _load_zone(self, zone: Zone) -> ZoneText:
        def parse_zone() -> ZoneText:
            entries = zonefile.load_entries(self.files, self.files.read_file(zone.file, zone.location), zone.name)
            return ZoneText(zone.name, list(entries), full_names=self.is_preview)

        return self.files.parse_cached((zone.file, zone.name, self.is_preview), parse_zone)

    def _iter_all_statements(self) -> Iterator[Statement]:
        for statement in self.statements:
            yield statement
            yield from statement.iter_descendants()

    def apply_item(self, item: DesiredRecord | DesiredForwarder | DesiredAccess) -> None:
        self.load_config()
        if isinstance(item, DesiredAccess):
            is_unused = not self.instance.process and not self._list_custom_zones()
            self.files.edit_until_stable(partial(self._plan_access_edits, item.network, is_unused))
            return
        name = item.name if isinstance(item, DesiredRecord) else item.zone
        self._views_by_name[name] = self._select_views(name)
        for view in self._views_by_name[name]:
            if isinstance(item, DesiredRecord):
                self._set_record(item, view)
            else:
                self.files.edit_until_stable(partial(self._plan_forwarder_edits, item, view))
                self._added_zones.add((item.zone, view))

    def _list_custom_zones(self) -> list[Zone]:
        return [zone for zone in self.server.primary_zones if not _has_default_file(zone)]

    def _plan_access_edits(self, network: str, is_unused: bool) -> list[Splice]:
        self.load_config()
        return edit_access.plan_access_edits(network, self.server, self.statements, is_unused)

    def _select_views(self, name: str) -> list[str]:
        """Return the views to edit: those of the clients or, without clients, the only one with a zone for `name`."""
        views = self.server.views
        uncertainty = next((view.uncertainty for view in views if view.uncertainty), None)
        if uncertainty and self.clients:
            message = f"the clients' view cannot be determined: {uncertainty.message}"
            raise UnsafeEditError(uncertainty.location, message)
        if len(views) < 2:
            return [view.name for view in views] or [""]
        view_names = remove_duplicates(select_view(views, client) for client in self.clients)
        view_names = view_names or [view.name for view in views if self._find_enclosing_zone(name, view.name)]
        if len(view_names) != 1 and (not self.clients or "" in view_names):
            raise UnsafeEditError(self._main_location, "it has several views; set clients to select the view to edit")
        if "" in view_names:
            raise UnsafeEditError(self._main_location, "no view matches these clients")
        return view_names

    def create_verifier(self, items: Sequence[DesiredRecord | DesiredForwarder | DesiredAccess]) -> BindVerifier:
        self.load_config()
        entries = [item for item in items if not isinstance(item, DesiredAccess)]
        verifiable_entries = list(filter(None, map(self._get_verifiable_entry, entries)))
        records = [entry for entry in entries if isinstance(entry, DesiredRecord)]
        delegated_records = [
            self._follow_classless_delegation(record, view)
            for record in records
            for view in self._views_by_name[record.name]
        ]
        added_zones = [zone for zone in self.server.zones if (zone.name, zone.view) in self._added_zones]
        verifier = create_bind_verifier(
            self.instance, list(self._target_zones), added_zones, [*entries, *delegated_records], verifiable_entries
        )
        verifier.removed_zones = {zone.name for zone in self._retired_zones.values() if zone.file in self.files.deleted}
        return verifier

    def _get_verifiable_entry(self, entry: DesiredRecord | DesiredForwarder) -> DesiredRecord | DesiredForwarder | None:
        """Return what to query for `entry`, or None if this host cannot query the edited view."""
        addresses = [local.address for local in list_local_addresses()]
        local_views = {select_view(self.server.views, address) for address in addresses}
        edited_views = self._views_by_name[entry.name if isinstance(entry, DesiredRecord) else entry.zone]
        if not local_views <= set(edited_views):
            return None
        allow_query = self.server.allow_query
        if allow_query and not any(select_view([allow_query], address) for address in ("127.0.0.1", *addresses)):
            return None
        return self._follow_classless_delegation(entry, edited_views[0]) if isinstance(entry, DesiredRecord) else entry

    def _find_enclosing_zone(self, name: str, view: str) -> Zone | None:
        """Return the most specific zone for `name` in `view`.

        A zone with a default file or a shared file cannot be edited: it is ignored if reverse, and refused otherwise.
        """
        zones = [
            zone
            for zone in self.server.zones
            if zone.view == view and zone.type != "hint" and is_in_domain(name, zone.name)
        ]
        zone = max(zones, key=lambda zone: len(zone.name), default=None)
        if zone and zone.file:
            is_shared = any(other.file == zone.file and other.name != zone.name for other in self.server.zones)
            if is_shared or _has_default_file(zone):
                if name.endswith(".arpa"):
                    return None
                raise UnsafeEditError(zone.location, f"other zones use the file {zone.file} too")
        return zone

    def _set_record(self, record: DesiredRecord, view: str) -> None:
        record = self._follow_classless_delegation(record, view)
        self._require_zone_in_files(record.name, view)
        zone = self._find_enclosing_zone(record.name, view)
        if zone is None or (zone.type == "forward" and not zone.name):
            if not record.values:
                return
            zone = self._add_zone(record, view)
        if zone.type != "primary" or not zone.file:
            raise UnsafeEditError(
                zone.location,
                f"the zone {zone.name} is {zone.type} here, or has no text file; its primary must be changed",
            )
        self.files.edit_until_stable(lambda: self._load_zone(zone).plan_edits(record))
        self._target_zones.setdefault(zone.file, zone)
        if record.absent and record.zone and is_in_domain(zone.name, record.zone):
            self._retired_zones[zone.file] = zone
        referenced_paths = {other_zone.file for other_zone in self.server.zones}
        referenced_paths |= {statement.source.path for statement in self._iter_all_statements()}
        if any(source.path not in referenced_paths for source in self.files.list_changed_sources()):
            self._load_all_zones()

    def _list_query_addresses(self, view: str) -> list[str]:
        return served.list_local_view_addresses(self.server.views, view) if self.instance.process else []

    def _require_zone_in_files(self, name: str, view: str) -> None:
        _, zone_name, serial = served.find_authoritative_zone(self._list_query_addresses(view), name)
        # BIND's built-in empty zones have the serial 0.
        if serial not in ("", "0") and all((zone.name, zone.view) != (zone_name, view) for zone in self.server.zones):
            raise UnsafeEditError(
                self._main_location,
                f"named serves {name} from the zone {zone_name}, which is not in its files (rndc addzone, a catalog "
                "zone or a database); change it there, or by dynamic update",
            )

    def _load_all_zones(self) -> None:
        """Load every zone, so that the workspace detects an edited $INCLUDE file that another zone also includes."""
        for zone in self.server.primary_zones:
            with suppress(ConfigError):
                self._load_zone(zone)

    def list_zone_files(self) -> list[str]:
        return [zone.file for zone in self._list_edited_zones()]

    def _follow_classless_delegation(self, record: DesiredRecord, view: str) -> DesiredRecord:
        """Return `record` with its name in the RFC 2317 zone, if it is a PTR record that is delegated to one."""
        if record.type != "PTR":
            return record
        parent_zone = self._find_enclosing_zone(record.name, view)
        if parent_zone:
            cnames = (
                self._load_zone(parent_zone).find_records(record.name, "CNAME") if parent_zone.type == "primary" else []
            )
            if not cnames:
                return record
            target_name = get_record_value(cnames[0])
            if not self._find_enclosing_zone(target_name, view):
                raise UnsafeEditError(cnames[0].location, f"{record.name} is delegated to another server")
            return replace(record, name=target_name, zone="")
        octet, _, parent_name = record.name.partition(".")
        if not octet.isdigit():
            return record
        for zone in self.server.zones:
            match = re.fullmatch(rf"(\d+)[-/](\d+)\.{re.escape(parent_name)}", zone.name)
            if match and zone.view == view:
                first_octet = int(match[1])
                if first_octet <= int(octet) <= _compute_last_octet(first_octet, int(match[2])):
                    return replace(record, name=f"{octet}.{zone.name}", zone="")
        return record

    def _choose_new_zone_name(self, record: DesiredRecord, view: str) -> str:
        """Choose the zone to create for `record`.

        A zone shadows other servers' records under its name, so by default it covers only the record's name.
        """
        record_name = record.name.removeprefix("*.")
        if record.zone or record.type != "PTR":
            return record.zone or record_name
        forwarders = list(self.server.forwarders)
        view_block = self._find_view_block(view)
        if view_block:
            forwarder_blocks = [child for child in view_block.children if child.keyword == "forwarders"]
            forwarders += [element.words[0] for block in forwarder_blocks for element in block.children]
        forwarders += [address for zone in self.server.zones if not zone.name for address in zone.forwarders]
        has_private_forwarder = any(
            normalize_address(address) and not parse_address(address).is_global for address in forwarders
        )
        return record_name if has_private_forwarder else get_enclosing_zone(record_name)

    def _find_view_block(self, view: str) -> Statement | None:
        view_blocks = (statement for statement in self.statements if statement.keyword == "view")
        return next((block for block in view_blocks if block.get_argument() == view), None)

    def _list_zone_blocks(self, view: str) -> list[Statement]:
        view_block = self._find_view_block(view)
        statements = view_block.children if view_block else self.statements
        return [statement for statement in statements if statement.keyword == "zone"]

    def _add_zone(self, record: DesiredRecord, view: str) -> Zone:
        name = self._choose_new_zone_name(record, view)
        record_name = record.name.removeprefix("*.")
        if name != record_name:
            addresses = self._list_query_addresses(view)
            _, shadowed_records = served.query_existing_records(addresses, served.make_sample_questions(name))
            if shadowed_records:
                name = record_name
        for zone in self.server.zones:
            if (zone.name, zone.view) == (name, view):
                raise UnsafeEditError(zone.location, f"the zone {name} uses a file that other zones share")

        siblings = [zone for zone in self._list_custom_zones() if os.path.exists(self.files.get_host_path(zone.file))]
        static_siblings = [zone for zone in siblings if not zone.dynamic]
        template = next(reversed(static_siblings or siblings), None)
        path = self._choose_zone_path(name, view, template)
        name_server = get_record_value(self._load_zone(template).get_soa()) if template else _get_local_fqdn()
        if is_in_domain(name_server, name):
            name_server = "localhost"
        text = _NEW_ZONE_TEMPLATE.format(server=name_server, serial=_get_utc_now().strftime("%Y%m%d00"))
        self.files.create_file(path, text, template.file if template else self.instance.config[0])

        body = ["type master;", f'file "{path}";']
        if self._has_inherited_allow_update(view):
            body.append("allow-update { none; };")
        self.files.apply_splices([self._insert_zone_block(name, view, body)])
        self._added_zones.add((name, view))
        self.load_config()
        return next(zone for zone in self.server.zones if (zone.name, zone.view) == (name, view))

    def _choose_zone_path(self, name: str, view: str, template: Zone | None) -> str:
        """Return the path for the new zone `name`, with the directory and naming convention of `template`."""
        directory = os.path.dirname(template.file) if template else self._get_default_directory()
        stem = name + re.sub(r"[^\w.-]", "_", f".{view}") if view else name
        has_db_prefix = template and os.path.basename(template.file).startswith("db.")
        path = os.path.join(directory, f"db.{stem}" if has_db_prefix else f"{stem}.zone")
        if os.path.lexists(self.files.get_host_path(path)) or re.search(r'["\\\n]', path):
            message = "exists, but no zone uses it; add the zone manually, or move the file away"
            raise UnsafeEditError(SourceLocation(path), message)
        return path

    def _has_inherited_allow_update(self, view: str) -> bool:
        statements = filter(None, (*self.statements, self._find_view_block(view)))
        return any(
            statement.keyword in ("options", "view") and statement.find_child("allow-update")
            for statement in statements
        )

    def _get_default_directory(self) -> str:
        is_debian = find_first_existing_path([self.files.get_host_path(f"/etc/bind/{_DEBIAN_LOCAL_FILE}")])
        return "/etc/bind" if is_debian and self.instance.config[0].startswith("/etc/bind/") else self.files.directory

    def _insert_zone_block(self, name: str, view: str, body: list[str]) -> Splice:
        """Insert a zone statement after the last custom zone, and never into a file that the package owns."""
        view_block = self._find_view_block(view)
        custom_blocks = [
            block
            for block in self._list_zone_blocks(view)
            if not re.search("default-zones|rfc1912|rfc1918|root-hints", block.source.path)
        ]
        indent = blocks.get_inner_indent(custom_blocks[-1]) if custom_blocks else "    "
        lines = [f'zone "{name}" {{', *(indent + line for line in body), "};"]
        if custom_blocks:
            return blocks.insert_after(custom_blocks[-1], lines if view_block else ["", *lines])
        if view_block:
            return blocks.insert_into(view_block, lines)
        local_sources = [source for source in self.files.sources.values() if source.path.endswith(_DEBIAN_LOCAL_FILE)]
        source = local_sources[0] if local_sources else self.files.read_file(self.instance.config[0])
        return append_lines(source, ["", *lines])

    def _is_blocking_clients(self, statement: Statement) -> bool:
        acl = AddressLists(self.statements).evaluate_list(statement)
        return not acl.uncertainty and any(not select_view([acl], client) for client in self.clients)

    def _plan_forwarder_edits(self, forwarder: DesiredForwarder, view: str) -> list[Splice]:
        self.load_config()
        options = next((statement for statement in self.statements if statement.keyword == "options"), None)
        scopes = [scope for scope in (self._find_view_block(view), options) if scope]
        served.require_no_loop(forwarder, self._main_location)
        resolver_edits = edit_resolver.plan_resolver_edits(forwarder, scopes, self._is_blocking_clients)
        if resolver_edits:
            return resolver_edits

        endpoints = [split_endpoint(server, 53) for server in forwarder.servers]
        elements = "".join(f"{host}; " if port == 53 else f"{host} port {port}; " for host, port in endpoints)
        forwarders_line = f"forwarders {{ {elements}}};"
        zone_block = next(
            (block for block in self._list_zone_blocks(view) if _get_zone_name(block) == forwarder.zone), None
        )
        enclosing_zone = self._find_enclosing_zone(forwarder.zone, view)
        if enclosing_zone and enclosing_zone.type != "forward":
            raise UnsafeEditError(
                enclosing_zone.location,
                f"this server is authoritative for {enclosing_zone.name}, so it would never forward {forwarder.zone}",
            )
        if zone_block is None:
            return [self._insert_zone_block(forwarder.zone, view, ["type forward;", "forward only;", forwarders_line])]
        forwarders_block = zone_block.find_child("forwarders")
        current_endpoints = list(map(_parse_forwarder, forwarders_block.children)) if forwarders_block else []
        if current_endpoints == endpoints:
            return []
        if forwarders_block:
            return [blocks.replace_statement(forwarders_block, forwarders_line)]
        return [blocks.insert_into(zone_block, [forwarders_line])]

    def _list_edited_zones(self) -> list[Zone]:
        changed_paths = {source.path for source in self.files.list_changed_sources()}
        # The file of a zone that a refused item added has been discarded.
        existing_paths = self.files.sources.keys() - self.files.deleted
        zones = [zone for zone in self._target_zones.values() if zone.file in existing_paths]
        return [
            zone
            for zone in zones
            if zone.file in changed_paths
            or any(entry.source.path in changed_paths for entry in self._load_zone(zone).records)
        ]

    def _is_new_zone(self, zone: Zone) -> bool:
        return not self.files.originals.get(zone.file, True)

    def _remove_zone_if_empty(self, zone: Zone) -> None:
        self.load_config()
        is_empty = all(
            entry.owner == zone.name and entry.type in ("SOA", "NS") and entry.source.path == zone.file
            for entry in self._load_zone(zone).records
        )
        declarations = [other for other in self.server.zones if zone.name == other.name or zone.file == other.file]
        if (
            not is_empty
            or len(declarations) != 1
            or zone.dynamic
            or os.path.islink(self.files.get_host_path(zone.file))
        ):
            return
        for statement in self._iter_all_statements():
            is_declaration = statement.keyword == "zone" and statement.location == declarations[0].location
            if is_declaration and _get_zone_name(statement) == zone.name:
                splice = remove_paragraph(statement.source, statement.first_token.start, statement.last_token.end)
                self.files.apply_splices([splice])
                self.files.delete_file(zone.file)
                return

    def finish_edits(self) -> None:
        for zone in self._retired_zones.values():
            self._remove_zone_if_empty(zone)
        for zone in self._list_edited_zones():
            # A new zone already has today's serial.
            if not self._is_new_zone(zone) and not self.is_preview:
                self.files.apply_splices([self._load_zone(zone).increment_serial(_get_utc_now())])

    def list_dynamic_zones(self) -> list[list[str]]:
        """Include unedited zones with a journal: their file may look correct and differ from what is served."""
        journaled_zones = [
            zone for zone in self._target_zones.values() if os.path.exists(self.files.get_host_path(f"{zone.file}.jnl"))
        ]
        if not self.instance.process:
            for zone in journaled_zones:
                raise UnsafeEditError(zone.location, "this zone has a journal, which only a running named can merge")
            return []
        zones = [*journaled_zones, *(zone for zone in self._list_edited_zones() if zone.dynamic)]
        names_and_views = remove_duplicates((zone.name, zone.view) for zone in zones)
        return [[name, "IN", view] if view else [name] for name, view in names_and_views]

    def _validate_zone(self, zone: Zone, path: str) -> ValidationResult:
        return check_zone(self.instance, zone, path, VALIDATOR_TIMEOUT_SECONDS)

    def validate_current_files(self) -> ValidationResult:
        results = [check_config(self.instance, self.instance.config[0], VALIDATOR_TIMEOUT_SECONDS)]
        for zone in self._list_edited_zones():
            if not self._is_new_zone(zone):
                results.append(self._validate_zone(zone, zone.file))
        return _combine_results(results)

    def validate_edited_files(self) -> ValidationResult:
        main_path = self.instance.config[0]
        self.files.directory = self._initial_directory
        with self.stage_for_validation(main_path, blocks.flatten_includes(self.files, main_path, braces.NAMED)) as path:
            results = [check_config(self.instance, path, VALIDATOR_TIMEOUT_SECONDS)]
        self.load_config()
        for zone in self._list_edited_zones():
            with ExitStack() as stack:
                results.append(self._validate_zone(zone, self._stage_zone_file(self.files.read_file(zone.file), stack)))
        return _combine_results(results)

    def _stage_zone_file(self, source: SourceFile, stack: ExitStack) -> str:
        """Write `source` and, recursively, its $INCLUDE files to temporary files. Return the path for `source`."""
        text = source.text
        entries = zonefile.iter_entries(source) if "$INCLUDE" in text.upper() else ()
        includes = [entry for entry in entries if entry.tokens[0].text.upper() == "$INCLUDE"]
        for include in reversed(includes):
            token = include.tokens[1]
            staged_path = self._stage_zone_file(self.files.read_file(token.text.strip('"')), stack)
            text = f'{text[: token.start]}"{staged_path}"{text[token.end :]}'
        return stack.enter_context(self.stage_for_validation(source.path, text))


class ZoneFilesEditor(BindEditor):
    """Edits copies of zone files without named.conf, so it cannot add a zone."""

    def __init__(self, zones: dict[str, str]) -> None:
        super().__init__(DaemonInstance.create_detached("named", list(zones.values())), [])
        self.zones = zones

    def load_config(self) -> None:
        self.server.zones = [
            Zone(name, "primary", SourceLocation(path), file=path) for name, path in self.zones.items()
        ]

    def _add_zone(self, record: DesiredRecord, view: str) -> Zone:
        raise UnsafeEditError(SourceLocation(), f"none of the zone files is authoritative for {record.name}")

    def list_zone_files(self) -> list[str]:
        return []


def _has_default_file(zone: Zone) -> bool:
    return bool(_DEFAULT_ZONE_FILE.fullmatch(os.path.basename(zone.file)))


def _get_zone_name(zone_block: Statement) -> str:
    return zone_block.get_argument().lower().rstrip(".")


def _parse_forwarder(element: Statement) -> tuple[str | None, int]:
    words = element.words
    return normalize_address(words[0]), int(words[2]) if words[1:2] == ["port"] else 53


def _combine_results(results: list[ValidationResult]) -> ValidationResult:
    """Return the first of `results` that is not a success, or else the first."""
    return next((result for result in results if not result[0]), results[0])


def _compute_last_octet(first_octet: int, suffix: int) -> int:
    """Return the last octet of an RFC 2317 zone. `suffix` is a prefix length (64/26, 64-26) or that octet (64-127)."""
    is_prefix_length = 25 <= suffix <= 32 and suffix != first_octet + 31
    return first_octet + 2 ** (32 - suffix) - 1 if is_prefix_length else suffix


def _get_local_fqdn() -> str:
    name = socket.gethostname().lower()
    return name if re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+", name) else "localhost"


def _get_utc_now() -> datetime.datetime:
    return datetime.datetime.now(datetime.timezone.utc)
