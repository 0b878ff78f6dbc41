"""Edits dnsmasq's DHCP configuration."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._addresses import (
    get_address_family,
    is_in_network,
    normalize_address,
    normalize_mac,
    overlaps_any_network,
    parse_network,
)
from ..._dhcp.desired import DesiredReservation, DesiredSetting, list_candidate_names
from ..._dhcp.editing import DhcpEditor
from ..._editing.workspace import Splice, UnsafeEditError
from ..._models.dhcp import DhcpRange, DhcpServer, DhcpSettings, DhcpSubnet, Reservation
from ..._parsing.source import SourceLocation
from . import dhcp_config, reader
from .dhcp_config import HostEntry, RangeEntry
from .editing import DnsmasqEditor
from .syntax import Option
from .verifier import DnsmasqDhcpVerifier


def _format_lease_time(seconds: int) -> str:
    return f"{seconds // 3600}h" if seconds % 3600 == 0 else str(seconds)


def _format_address(address: str) -> str:
    return f"[{address}]" if get_address_family(address) == 6 else address


def _make_network_tag(network: str) -> str:
    return "openshift-" + re.sub(r"[^0-9a-f]+", "-", network)


class DnsmasqDhcpEditor(DnsmasqEditor, DhcpEditor):
    verifier_type = DnsmasqDhcpVerifier

    def read_model(self) -> DhcpServer:
        self.load_config()
        self.config = reader.load_dhcp_config(self.instance, self.options)
        server = DhcpServer(self.instance.get_status(), self.family)
        self.config.populate_server(server)
        # A dhcp-host that has only an address of the other family is still the entry to edit for its MAC.
        modelled_locations = {reservation.location for reservation in server.reservations}
        for host in self.config.hosts:
            if host.option.location not in modelled_locations:
                server.reservations.append(host.build_reservation([], DhcpSettings()))
        return server

    def serve_network(self, network: str, interfaces: list[str]) -> list[Splice]:
        if any(entry.network and overlaps_any_network(entry.network, network) for entry in self.config.ranges):
            return self.build_listen_edits(network)
        parsed = parse_network(network)
        return [self.insert_options(None, "dhcp-range", [f"{parsed.network_address},static,{parsed.netmask}"])]

    def _get_host_entry(self, host: Reservation) -> HostEntry:
        return next(entry for entry in self.config.hosts if entry.option.location == host.location)

    def _list_ranges(self, subnet: DhcpSubnet) -> list[RangeEntry]:
        return [entry for entry in self.config.ranges if entry.network == subnet.network]

    def _resolve_range_settings(self, entry: RangeEntry) -> DhcpSettings:
        return self.config.resolve_settings(entry, None, entry.first)

    def _replace_fields(self, option: Option, fields: list[str]) -> Splice:
        if '"' in option.value:
            raise UnsafeEditError(option.location, "this line contains quotes, which an edit would not preserve")
        return self.replace_value(option, ",".join(fields))

    def set_in_subnet(self, subnet: DhcpSubnet, setting: DesiredSetting) -> Iterator[Splice]:
        wrong_ranges = [
            entry
            for entry in self._list_ranges(subnet)
            if not setting.is_satisfied_by(self._resolve_range_settings(entry))
        ]
        if not wrong_ranges:
            return
        other_ranges = [entry for entry in self.config.ranges if entry.network != subnet.network]
        if setting.name == "lease_seconds":
            for entry in wrong_ranges:
                fields = entry.option.fields[:-1] if entry.lease_seconds else entry.option.fields
                yield self._replace_fields(entry.option, [*fields, _format_lease_time(setting.value)])
        elif any(get_address_family(entry.first) == self.family for entry in other_ranges):
            yield self._set_in_tagged_range(wrong_ranges[0], other_ranges, setting)
        else:
            location = self._resolve_range_settings(wrong_ranges[0]).locations.get(setting.name)
            yield self._set_dhcp_option(setting, current_location=location)

    def _set_in_tagged_range(
        self, entry: RangeEntry, other_ranges: list[RangeEntry], setting: DesiredSetting
    ) -> Splice:
        """Limit `setting` to `entry` with a tag. If `entry` has none, add it; the next pass adds the option."""
        fields = entry.option.fields
        tag = next((field.removeprefix("set:") for field in fields if field.startswith("set:")), "")
        if any(tag in other.tags for other in other_ranges):
            raise UnsafeEditError(entry.option.location, f"the tag {tag} is also used by another network")
        if tag:
            return self._set_dhcp_option(setting, tag=tag)
        index = next(index for index, field in enumerate(fields) if not field.startswith("tag:"))
        tag_field = f"set:{_make_network_tag(entry.network)}"
        return self._replace_fields(entry.option, [*fields[:index], tag_field, *fields[index:]])

    def set_in_host(self, host: Reservation, setting: DesiredSetting) -> Iterator[Splice]:
        entry = self._get_host_entry(host)
        fields = entry.option.fields
        if setting.name == "lease_seconds":
            other_fields = [field for field in fields if not dhcp_config.parse_lease_time(field)]
            yield self._replace_fields(entry.option, [*other_fields, _format_lease_time(setting.value)])
            return
        tag = self._choose_node_tag(setting)
        if tag in entry.tags:
            yield self._set_dhcp_option(setting, tag=tag)
        else:
            yield self._replace_fields(entry.option, [*fields, f"set:{tag}"])

    def _choose_node_tag(self, setting: DesiredSetting) -> str:
        """Return a tag for `setting.nodes` that no other host uses, such as a node of another cluster."""
        identifiers = set(setting.nodes or [])
        foreign_tags = set()
        for host in self.config.hosts:
            if identifiers and identifiers.isdisjoint([*host.macs, *host.addresses]):
                foreign_tags |= host.tags
        tag = _make_network_tag(setting.network) + "-nodes"
        while tag in foreign_tags:
            tag += "-2"
        return tag

    def _set_dhcp_option(
        self, setting: DesiredSetting, current_location: SourceLocation | None = None, tag: str | None = None
    ) -> Splice:
        """Update the dhcp-option for `tag` or at `current_location`, or add one last, so that it takes effect."""
        codes = dhcp_config.OPTIONS[self.family][setting.name]
        values = setting.value if isinstance(setting.value, list) else [setting.value]
        values = [_format_address(value) if normalize_address(value) else value for value in values]
        entries = [entry for entry in self.config.option_entries if entry.code in codes]
        if tag:
            existing = [entry for entry in entries if entry.conditions == [tag]]
        else:
            existing = [entry for entry in entries if entry.option.location == current_location]
        if existing:
            entry = existing[-1]
            tags_and_code = entry.option.fields[: len(entry.conditions) + 1]
            return self._replace_fields(entry.option, [*tags_and_code, *values])
        anchor = (entries or self.config.option_entries or self.config.ranges)[-1].option
        tag_fields = [f"tag:{tag}"] if tag else []
        return self.insert_options(anchor, "dhcp-option", [",".join([*tag_fields, codes[0], *values])])

    def add_hosts(self, subnet: DhcpSubnet, reservations: list[DesiredReservation]) -> Iterator[Splice]:
        subnet_hosts = [
            host
            for host in self.config.hosts
            if any(is_in_network(address, subnet.network) for address in host.addresses)
        ]
        # The subnet's last dhcp-host determines whether new entries have a full name, a short name or none.
        template = subnet_hosts[-1] if subnet_hosts else None
        used_names = {host.name for host in self.config.hosts}
        values = []
        for desired in reservations:
            fields = [desired.mac, _format_address(desired.address)]
            if template and template.name:
                names = [desired.name] if "." in template.name else list_candidate_names(desired, reservations)
                fields += [name for name in names if name not in used_names][:1]
            values.append(",".join(fields))
        anchor = template.option if template else self._list_ranges(subnet)[0].option
        yield self.insert_options(anchor, "dhcp-host", values)

    def _is_family_address(self, field: str) -> bool:
        address = normalize_address(field)
        return bool(address and get_address_family(address) == self.family)

    def update_host(self, host: Reservation, desired: DesiredReservation) -> Iterator[Splice]:
        option = self._get_host_entry(host).option
        fields = list(option.fields)
        mac_indexes = [index for index, field in enumerate(fields) if normalize_mac(field)]
        address_indexes = [index for index, field in enumerate(fields) if self._is_family_address(field)]
        if desired.address not in host.addresses:
            if address_indexes:
                fields[address_indexes[0]] = _format_address(desired.address)
            else:
                fields.insert(mac_indexes[-1] + 1 if mac_indexes else 0, _format_address(desired.address))
        if desired.mac not in host.macs:
            if mac_indexes:
                old_mac = option.fields[mac_indexes[0]]
                fields = [desired.mac if field == old_mac else field for field in fields]
            else:
                fields.insert(0, desired.mac)
        yield self._replace_fields(option, fields)

    def remove_host(self, host: Reservation) -> Iterator[Splice]:
        entry = self._get_host_entry(host)
        if len(entry.macs) > 1 or len(entry.addresses) > len(host.addresses):
            raise UnsafeEditError(host.location, "this conflicting entry also contains other MAC or IP addresses")
        yield self.remove_option(entry.option)

    def remove_host_address(self, host: Reservation, address: str) -> Iterator[Splice]:
        entry = self._get_host_entry(host)
        if len(entry.macs) > 1:
            raise UnsafeEditError(host.location, "this entry also contains other MAC addresses")
        if len(entry.addresses) > 1:
            fields = [field for field in entry.option.fields if normalize_address(field) != address]
            yield self._replace_fields(entry.option, fields)
        else:
            yield self.remove_option(entry.option)

    def replace_range(self, dhcp_range: DhcpRange, spans: list[tuple[str, str]]) -> Iterator[Splice]:
        option = next(entry.option for entry in self.config.ranges if entry.option.location == dhcp_range.location)
        fields = option.fields
        if any(field.startswith("constructor:") for field in fields):
            raise UnsafeEditError(option.location, "this range takes its prefix from an interface (constructor:)")
        start_index = next(index for index, field in enumerate(fields) if normalize_address(field))
        # dnsmasq serves reservations only in a network that has a range, so an emptied range becomes static.
        spans = spans or [(dhcp_range.first, "static")]
        field_lists = [[*fields[:start_index], *span, *fields[start_index + 2 :]] for span in spans]
        yield self._replace_fields(option, field_lists[0])
        if len(field_lists) > 1:
            yield self.insert_options(option, "dhcp-range", list(map(",".join, field_lists[1:])))
