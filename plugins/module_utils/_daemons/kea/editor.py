"""Edits Kea's configuration."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._addresses import is_in_network
from ..._dhcp.desired import DesiredReservation, DesiredSetting
from ..._dhcp.editing import DhcpEditor
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS
from ..._editing.workspace import Splice, UnsafeEditError, get_indent, is_first_on_line, replace_token
from ..._models.dhcp import DhcpRange, DhcpServer, DhcpSubnet, Reservation
from ..._system.daemon import ValidationResult
from . import edit_subnet, editing, reader
from .config import OPTIONS, ScopeChain, parse_pool_bounds, uses_subnet_reservations
from .syntax import JsonNode
from .verifier import KeaVerifier


class KeaEditor(DhcpEditor):
    verifier_type = KeaVerifier

    def load_config(self) -> None:
        self.config = self.files.parse_cached("config", lambda: reader.load_config(self.instance))

    def read_model(self) -> DhcpServer:
        self.load_config()
        self.server = self.build_cached_model(self.config.populate_server)
        nodes = [node for _, node in self.config.iter_reservations()]
        self._host_nodes = {id(host): node for host, node in zip(self.server.reservations, nodes)}
        return self.server

    def validate_current_files(self) -> ValidationResult:
        return reader.run_validator(self.instance, self.instance.config[0], VALIDATOR_TIMEOUT_SECONDS)

    def validate_edited_files(self) -> ValidationResult:
        main_path = self.instance.config[0]
        text = editing.flatten_includes(self.files, self.files.read_file(main_path))
        with self.stage_for_validation(main_path, text) as staged_path:
            return reader.run_validator(self.instance, staged_path, VALIDATOR_TIMEOUT_SECONDS)

    def serve_network(self, network: str, interfaces: list[str]) -> list[Splice]:
        return edit_subnet.build_subnet_edits(self.config, network, interfaces)

    def _find_subnet_chain(self, network_or_address: str) -> ScopeChain:
        address = network_or_address.partition("/")[0]
        return next(chain for network, chain in self.config.subnets if is_in_network(address, network))

    def set_in_subnet(self, subnet: DhcpSubnet, setting: DesiredSetting) -> list[Splice]:
        chain = self._find_subnet_chain(subnet.network)
        subnet_node = chain[-1]
        if setting.is_satisfied_by(subnet.settings):
            splices = []
            for pool, dhcp_range in zip(subnet_node.get_items("pools"), subnet.ranges):
                if not setting.is_satisfied_by(dhcp_range.settings):
                    splices += self._set_option(pool, setting)
            return splices
        if setting.name != "lease_seconds":
            return self._set_option(subnet_node, setting)
        members = {"valid-lifetime": setting.value}
        limits = [scope.get("max-valid-lifetime") for scope in chain if "max-valid-lifetime" in scope.members]
        if limits and limits[-1] < setting.value:
            members["max-valid-lifetime"] = setting.value
        return editing.set_members(subnet_node, members)

    def set_in_host(self, host: Reservation, setting: DesiredSetting) -> list[Splice]:
        host_node = self._host_nodes[id(host)]
        if setting.name != "lease_seconds":
            return self._set_option(host_node, setting)
        # A reservation cannot set a lifetime, but it can assign a class that does.
        class_name = f"lease-{setting.value}"
        root = self.config.root
        if any(client_class.get("name") == class_name for client_class in root.get_items("client-classes")):
            return editing.prepend_items(host_node, "client-classes", [class_name])
        return editing.prepend_items(root, "client-classes", [{"name": class_name, "valid-lifetime": setting.value}])

    def _set_option(self, scope: JsonNode, setting: DesiredSetting) -> list[Splice]:
        data = ", ".join(setting.value) if isinstance(setting.value, list) else setting.value
        existing = [
            option for option in scope.get_items("option-data") if self.config.get_setting_name(option) == setting.name
        ]
        if not existing:
            option_name, _ = OPTIONS[self.family][setting.name]
            return editing.prepend_items(scope, "option-data", [{"name": option_name, "data": data}])
        members = {"data": data}
        if existing[-1].get("csv-format") is False:
            members["csv-format"] = True
        return editing.set_members(existing[-1], members)

    def _build_address_member(self, address: str) -> dict[str, Any]:
        return {"ip-address": address} if self.family == 4 else {"ip-addresses": [address]}

    def add_hosts(self, subnet: DhcpSubnet, reservations: list[DesiredReservation]) -> list[Splice]:
        chain = self._find_subnet_chain(subnet.network)
        parent = chain[-1] if uses_subnet_reservations(chain) else self.config.root
        uses_hostnames = any("hostname" in node.members for node in parent.get_items("reservations"))
        entries = []
        for desired in reservations:
            entry = {"hw-address": desired.mac, **self._build_address_member(desired.address)}
            if uses_hostnames:
                entry["hostname"] = desired.name
            entries.append(entry)
        return editing.prepend_items(parent, "reservations", entries)

    def update_host(self, host: Reservation, desired: DesiredReservation) -> list[Splice]:
        members = {}
        if desired.address not in host.addresses:
            members.update(self._build_address_member(desired.address))
        if desired.mac not in host.macs:
            if host.client_id:
                message = "this host is identified by a client ID, which cannot be derived from a MAC address"
                raise UnsafeEditError(host.location, message)
            members["hw-address"] = desired.mac
        return editing.set_members(self._host_nodes[id(host)], members)

    def remove_host(self, host: Reservation) -> list[Splice]:
        host_node = self._host_nodes[id(host)]
        scopes = [self.config.root, *(chain[-1] for _, chain in self.config.subnets)]
        parent = next(scope for scope in scopes if host_node in scope.get_items("reservations"))
        return editing.remove_item(parent.members["reservations"], host_node)

    def replace_range(self, dhcp_range: DhcpRange, spans: list[tuple[str, str]]) -> Iterator[Splice]:
        pools = self._find_subnet_chain(dhcp_range.first)[-1].members["pools"]
        pool = next(pool for pool in pools.items if parse_pool_bounds(pool) == (dhcp_range.first, dhcp_range.last))
        if not spans:
            yield from editing.remove_item(pools, pool)
            return
        source = pool.source
        bounds = pool.members["pool"]
        if len(spans) > 1 and ("pool-id" in pool.members or bounds.source is not source):
            raise UnsafeEditError(pool.location, "this pool has a pool-id or an include, so it cannot be split")
        dash = " - " if " " in str(bounds.scalar) else "-"
        texts = [editing.format_json(dash.join(span)) for span in spans]
        yield replace_token(bounds.source, bounds.first, texts[0])
        # Each additional span gets a copy of the pool's text.
        separator = "\n" + get_indent(source, pool.first) if is_first_on_line(source, pool.first) else " "
        prefix = source.text[pool.first.start : bounds.first.start]
        suffix = source.text[bounds.last.end : pool.last.end]
        for text in texts[1:]:
            yield Splice(source, pool.last.end, pool.last.end, f",{separator}{prefix}{text}{suffix}")
