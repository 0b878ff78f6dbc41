"""Converts a module's parameters to jobs: selects the daemon to edit for each desired item."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._addresses import get_address_family, is_in_domain, overlaps_any_network, remove_duplicates
from .._balancer.desired import SERVICE_OPTIONS, parse_service
from .._daemons.drivers import DRIVERS, list_drivers
from .._daemons.reader import BALANCER, DHCP, DNS
from .._daemons.readers import (
    build_path_arguments,
    discover_daemons,
    get_config_paths,
    read_balancer,
    read_dhcp_servers,
)
from .._dhcp.desired import RESERVATIONS, SCOPES, DhcpItem, get_item_network, parse_items
from .._dhcp.editing import DhcpEditor
from .._dns.desired import (
    FORWARDERS_OPTION,
    RECORDS_OPTION,
    DesiredRecord,
    parse_access,
    parse_forwarder,
    parse_record,
)
from .._editing import values
from .._editing.editor import EditJobs, Editor
from .._editing.generated import is_libvirt_file
from .._editing.module import TAKE_OVER_ARGUMENT, parse_edit_location
from .._editing.workspace import UnsafeEditError
from .._models.dhcp import DhcpServer
from .._models.paths import DaemonPaths
from .._parsing.source import ConfigError, SourceLocation
from .._system.network import list_local_addresses
from .listeners import find_listener, is_forwarded_to, is_loopback_only, list_resolver_addresses

# Keyed by the area in the role name fix_<area> and the module name <area>_config.
DAEMON_KIND_BY_AREA = {"haproxy": BALANCER, "dns": DNS, "dhcp": DHCP}
_STRING_LIST = {"type": "list", "elements": "str", "default": []}
_ARGUMENTS: dict[str, dict[str, Any]] = {
    BALANCER: {
        "services": {"type": "list", "elements": "dict", "required": True, "options": SERVICE_OPTIONS},
        "validate": {"type": "str"},
    },
    DNS: {
        "records": RECORDS_OPTION,
        "forwarders": FORWARDERS_OPTION,
        "clients": _STRING_LIST,
        "networks": _STRING_LIST,
    },
    DHCP: {
        "scopes": SCOPES,
        "reservations": RESERVATIONS,
        "excluded": _STRING_LIST,
        "subnets": _STRING_LIST,
        "absent_reservations": RESERVATIONS,
    },
}
_READ_TIMEOUT_SECONDS = 5
_SPECIFY_CONFIG = "specify the configuration file to edit"


def build_argument_spec(kind: str) -> dict[str, Any]:
    return {**_ARGUMENTS[kind], **build_path_arguments(kind), **TAKE_OVER_ARGUMENT}


def build_jobs(kind: str, params: dict[str, Any], check_mode: bool) -> EditJobs:
    builder = _JobBuilder(kind, params, check_mode)
    if kind == BALANCER:
        return builder.build_balancer_jobs()
    if kind == DNS:
        return builder.build_dns_jobs()
    return builder.build_dhcp_jobs()


class _JobBuilder:
    def __init__(self, kind: str, params: dict[str, Any], check_mode: bool) -> None:
        self.kind = kind
        self.params = params
        self.check_mode = check_mode
        self.location = parse_edit_location(params)
        self.paths = DaemonPaths(get_config_paths(kind, params), detached=self.location.detached)
        self.daemon_titles = [driver.title for driver in list_drivers(kind)]

    def _create_editors(self) -> Iterator[Any]:
        for driver, instance in discover_daemons(DRIVERS, self.kind, self.paths):
            yield driver.create_editor(self.kind, instance, self.params, self.check_mode)

    def build_balancer_jobs(self) -> EditJobs:
        services = list(map(parse_service, self.params["services"]))
        editors = list(self._create_editors())
        selected = read_balancer(self.paths, _READ_TIMEOUT_SECONDS) if len(editors) > 1 else None
        for editor in editors:
            if not selected or editor.instance.config == selected.daemon.config:
                return [(editor, services)]
        raise UnsafeEditError(SourceLocation(), f"no {' or '.join(self.daemon_titles)} was found on this host")

    def build_dns_jobs(self) -> EditJobs:
        records = list(map(parse_record, self.params["records"]))
        forwarders = list(map(parse_forwarder, self.params["forwarders"]))
        items = [*map(parse_access, self.params["networks"]), *records, *forwarders]
        if self.paths.detached:
            return self._build_detached_dns_jobs(records)
        return [(self._select_dns_editor([record.name for record in records]), items)]

    def _select_dns_editor(self, names: list[str]) -> Editor:
        """Return the editor of the daemon that answers the clients or, if none does, of the only likely one."""
        editors: list[Editor] = list(self._create_editors())
        dns_only_names = [name for driver in DRIVERS if driver.kinds == (DNS,) for name in driver.names]
        dns_only = [editor for editor in editors if editor.instance.name in dns_only_names]
        non_libvirt = [editor for editor in editors if not is_libvirt_file(editor.instance.config[0])]
        # In order of preference: a daemon that serves only DNS first, and libvirt's dnsmasq last.
        running = [editor for editor in (*dns_only, *non_libvirt, *editors) if editor.instance.process]
        clients = values.validate_addresses(self.params["clients"])
        if clients:
            addresses = list_resolver_addresses(clients[0])
        else:
            addresses = [local.address for local in list_local_addresses()]
        listener = find_listener(running, addresses)
        if listener and (clients or listener in non_libvirt):
            return next((editor for editor in dns_only if is_forwarded_to(editor, listener, names)), listener)
        if len(non_libvirt) == 1 and dns_only:
            return dns_only[0]
        if running:
            # A daemon that listens only on loopback, such as NetworkManager's dnsmasq, answers no other host.
            return min(running, key=is_loopback_only)
        if len(editors) != 1:
            message = f"neither {' nor '.join(self.daemon_titles)} is running on this host; {_SPECIFY_CONFIG}"
            raise UnsafeEditError(SourceLocation(), message)
        return editors[0]

    def _build_detached_dns_jobs(self, records: list[DesiredRecord]) -> EditJobs:
        """Assign each of `records` to the copied zone file for its name, or else to the copied server configuration."""
        zones = self.location.zones
        server_editor = next(self._create_editors(), None)
        zone_records = [
            record for record in records if not server_editor or any(is_in_domain(record.name, zone) for zone in zones)
        ]
        if zone_records and zones:
            zone_editors = (driver.create_zone_file_editor(zones) for driver in DRIVERS)
            yield next(filter(None, zone_editors)), zone_records
        other_records = [record for record in records if record not in zone_records]
        if server_editor and other_records:
            yield server_editor, other_records

    def build_dhcp_jobs(self) -> EditJobs:
        items = parse_items(self.params)
        networks = remove_duplicates(map(get_item_network, items))
        editors_by_network = {network: self._select_dhcp_editor(network) for network in networks}
        # Keyed by the daemon's name and configuration paths.
        jobs: dict[tuple[str, ...], tuple[DhcpEditor, list[DhcpItem]]] = {}
        for item in items:
            editor = editors_by_network[get_item_network(item)]
            _, job_items = jobs.setdefault((editor.instance.name, *editor.instance.config), (editor, []))
            job_items.append(item)
        if not jobs:
            return []
        for server in read_dhcp_servers(self.paths, _READ_TIMEOUT_SECONDS):
            key = (server.daemon.name, *server.daemon.config)
            if key in jobs:
                editor, _ = jobs[key]
                editor.leases = [*(editor.leases or []), *(server.leases or [])]
                editor.runtime_reservations = [*editor.runtime_reservations, *server.runtime_reservations]
        return list(jobs.values())

    def _select_dhcp_editor(self, network: str) -> DhcpEditor:
        """Return the editor of the running daemon that has a subnet for `network`, or else the last modified one."""
        family = get_address_family(network)
        editors: list[DhcpEditor] = [
            editor for editor in self._create_editors() if editor.instance.family in (0, family)
        ]
        serving = []
        running_errors = []
        stopped_errors = []
        for editor in editors:
            editor.family = family
            try:
                if any(overlaps_any_network(subnet.network, network) for subnet in editor.read_model().subnets):
                    serving.append(editor)
            except ConfigError as error:
                if editor.instance.process:
                    running_errors.append(error)
                else:
                    stopped_errors.append(error)
        if not serving and overlaps_any_network(network, *map(values.validate_network, self.params["subnets"])):
            return self._select_editor_for_new_subnet(editors)
        running = [editor for editor in serving if editor.instance.process]
        if len(running) > 1:
            return _select_dhcp_listener(running, network)
        if running:
            return running[0]
        if running_errors:
            raise running_errors[0]
        if serving:
            return max(serving, key=_get_modification_time)
        if stopped_errors:
            raise stopped_errors[0]
        raise UnsafeEditError(SourceLocation(), f"no DHCP server on this host has a subnet for {network}")

    def _select_editor_for_new_subnet(self, editors: list[Any]) -> DhcpEditor:
        """Prefer a DHCP-only daemon, because a dnsmasq next to one is presumably for DNS; then a running daemon."""
        drivers = list_drivers(DHCP)
        if not any(self.paths.config.values()):
            editors = [
                driver.create_editor(DHCP, instance, self.params, self.check_mode)
                for driver in drivers
                for instance in driver.find_installed_instances()
                if instance.family != 6
            ]
        dhcp_only_names = [name for driver in drivers if driver.kinds == (DHCP,) for name in driver.names]
        candidates: list[DhcpEditor] = [editor for editor in editors if not is_libvirt_file(editor.instance.config[0])]
        candidates = [editor for editor in candidates if editor.instance.name in dhcp_only_names] or candidates
        candidates = [editor for editor in candidates if editor.instance.process] or candidates
        if not candidates:
            raise UnsafeEditError(SourceLocation(), "no DHCP server is installed")
        if len(candidates) > 1:
            names = " and ".join(editor.instance.name for editor in candidates)
            raise UnsafeEditError(SourceLocation(), f"{names} are installed; {_SPECIFY_CONFIG}")
        return candidates[0]


def _get_modification_time(editor: Editor) -> float:
    return max(source.modified_at for source in editor.files.sources.values())


def _select_dhcp_listener(editors: list[DhcpEditor], network: str) -> DhcpEditor:
    """Return the only one of the running `editors` that listens on the interface of `network`."""
    interfaces = {local.interface for local in list_local_addresses() if overlaps_any_network(local.network, network)}
    listeners = []
    for editor in editors:
        driver = next(driver for driver in DRIVERS if editor.instance.name in driver.names)
        excluded_interfaces = set()
        for server in driver.read_models(
            DHCP, editor.instance.copy_without_edits(), DaemonPaths(), _READ_TIMEOUT_SECONDS
        ):
            if isinstance(server, DhcpServer):
                excluded_interfaces.update(server.excluded_interfaces)
        if not interfaces or interfaces - excluded_interfaces:
            listeners.append(editor)
    if len(listeners) != 1:
        paths = " and ".join(editor.instance.config[0] for editor in editors)
        message = f"several running DHCP servers ({paths}) have a subnet for {network}; {_SPECIFY_CONFIG}"
        raise UnsafeEditError(SourceLocation(), message)
    return listeners[0]
