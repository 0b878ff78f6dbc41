"""Edits dnsmasq's DNS records and forwarders."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from ..._addresses import (
    count_shared_labels,
    is_in_domain,
    normalize_address,
    normalize_name,
    remove_duplicates,
    split_endpoint,
)
from ..._dhcp import other_servers
from ..._dns.desired import DesiredAccess, DesiredForwarder, DesiredRecord
from ..._dns.served import require_no_loop
from ..._dns.verifier import DnsVerifier
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS
from ..._editing.workspace import Splice, UnsafeEditError, remove_span
from ..._models.dns import Record
from ..._parsing.source import SourceLocation
from . import dns_config, reader
from .editing import DnsmasqEditor
from .syntax import Option
from .verifier import create_dns_verifier

_RECORD_OPTIONS = ("address", "host-record", "cname", "ptr-record")
_DNS_PORT = 53


class DnsmasqDnsEditor(DnsmasqEditor):
    def apply_item(self, item: DesiredRecord | DesiredForwarder | DesiredAccess) -> None:
        if isinstance(item, DesiredAccess):
            self.files.edit_until_stable(lambda: self.build_listen_edits(item.network))
        elif isinstance(item, DesiredForwarder):
            self.files.edit_until_stable(lambda: self._build_forwarder_edits(item))
        else:
            self._apply_record(item)

    def _apply_record(self, desired: DesiredRecord) -> None:
        old_targets = self._read_ptr_targets()
        self.files.edit_until_stable(lambda: self._build_record_edits(desired))
        if desired.type == "PTR":
            return
        # An address record implies a PTR record, which must not replace the address's existing one.
        for reverse_name, target in self._read_ptr_targets().items():
            old_target = old_targets.get(reverse_name, target)
            if target == desired.name and old_target != target and not self._has_ptr_option(reverse_name):
                old_record = DesiredRecord(reverse_name, "PTR", [old_target])
                self.files.edit_until_stable(partial(self._build_record_edits, old_record))

    def _filter_options(self, *names: str) -> list[Option]:
        return [option for option in self.options if option.name in names]

    def _has_ptr_option(self, reverse_name: str) -> bool:
        return any(normalize_name(option.fields[0]) == reverse_name for option in self._filter_options("ptr-record"))

    def create_verifier(self, items: Sequence[DesiredRecord | DesiredForwarder | DesiredAccess]) -> DnsVerifier:
        return create_dns_verifier(self.instance, [item for item in items if not isinstance(item, DesiredAccess)])

    def require_no_other_dhcp_server(self, items: Sequence[Any]) -> None:
        # Starting dnsmasq for DNS also activates any DHCP ranges in its files.
        if self.instance.process:
            return
        networks = [item.network for item in items if isinstance(item, DesiredAccess)]
        for server in reader.read_dhcp_servers(self.instance.copy_without_edits(), VALIDATOR_TIMEOUT_SECONDS):
            other_servers.require_startable(server, networks)

    def _read_records(self) -> list[Record]:
        self.load_config()
        return list(dns_config.iter_records(self.options, self.files))

    def _read_ptr_targets(self) -> dict[str, str]:
        """Return the first PTR target of each reverse name. dnsmasq serves only the first implied PTR record."""
        return {record.name: record.value for record in reversed(self._read_records()) if record.type == "PTR"}

    def _build_record_edits(self, desired: DesiredRecord) -> list[Splice]:
        records = self._read_records()
        options_by_location = {option.location: option for option in self._filter_options(*_RECORD_OPTIONS)}
        existing = _filter_records(records, desired.name, desired.type)
        if desired.type == "PTR":
            return self._build_ptr_edits(desired, existing, options_by_location)
        aliases = _filter_records(records, desired.name, "CNAME") if desired.values else []
        if aliases:
            target_records = _filter_records(records, aliases[0].value, desired.type)
            if desired.is_satisfied_by([record.value for record in target_records]):
                return []
        conflicting = aliases or [record for record in existing if desired.conflicts_with(record.value)]
        missing_values = _list_missing_values(desired, existing)
        if conflicting:
            record = conflicting[0]
            new_value = missing_values[0] if missing_values else ""
            option = options_by_location.get(record.location)
            if option is None:
                return [self._update_hosts_line(record, new_value)]
            if option.name == "address":
                return [self._update_address_option(option, record, new_value)]
            return [self._update_name_list_option(option, record, new_value)]
        if desired.absent and desired.name.startswith("*.") and all(record.name != desired.name for record in records):
            local_value = f"/{desired.name.removeprefix('*.')}/"
            return [
                self.remove_option(option) for option in self._filter_options("local") if option.value == local_value
            ]
        return self._add_records(desired, missing_values) if missing_values else []

    def _update_address_option(self, option: Option, record: Record, new_value: str) -> Splice:
        """Remove the name of `record` from a shared line. Otherwise set `new_value`, or remove the line without one."""
        *domains, _ = option.value[1:].split("/")
        record_domain = record.name.removeprefix("*.")
        other_domains = [domain for domain in domains if normalize_name(domain).lstrip("*.") != record_domain]
        if other_domains:
            return self.replace_value(option, f"/{'/'.join(other_domains)}/{record.value}")
        if new_value:
            return self.replace_value(option, f"/{'/'.join(domains)}/{new_value}")
        return self.remove_option(option)

    def _update_name_list_option(self, option: Option, record: Record, new_value: str) -> Splice:
        """Edit a host-record or cname `option` in the same way as `_update_address_option`."""
        fields = option.fields
        names = [field for field in fields if field and not normalize_address(field) and not field.isdigit()]
        if option.name == "cname":
            names = names[:-1]
        if not all(_is_same_host(normalize_name(name), record.name) for name in names):
            other_fields = [field for field in fields if normalize_name(field) != record.name]
            return self.replace_value(option, ",".join(other_fields))
        new_fields = [new_value if normalize_address(field) == record.value else field for field in fields]
        if option.name == "cname" or not any(map(normalize_address, new_fields)):
            return self.remove_option(option)
        return self.replace_value(option, ",".join(filter(None, new_fields)))

    def _update_hosts_line(self, record: Record, new_value: str) -> Splice:
        """Edit the hosts file line of `record` in the same way as `_update_address_option`."""
        source = self.files.read_file(record.location.file)
        line_start = sum(len(line) + 1 for line in source.text.split("\n")[: record.location.line - 1])
        line = source.text[line_start:].partition("\n")[0].partition("#")[0]
        address, *names = re.finditer(r"[^\s\ufeff]+", line)
        host_names = [name for name in names if _is_same_host(normalize_name(name[0]), record.name)]
        if len(host_names) < len(names):
            removed = next((name for name in host_names if normalize_name(name[0]) == record.name), host_names[0])
            return Splice(source, line_start + len(line[: removed.start()].rstrip()), line_start + removed.end())
        if new_value:
            return Splice(source, line_start + address.start(), line_start + address.end(), new_value)
        return remove_span(source, line_start + address.start(), line_start + names[-1].end())

    def _find_anchor(self, name: str) -> Option | None:
        """Return the last record option whose name shares the most labels with `name`."""

        def count_matching_labels(option: Option) -> int:
            option_names = [record.name for record in dns_config.iter_option_records(option)]
            return count_shared_labels(option_names[0] if option_names else "", name)

        candidates = [option for option in self._filter_options(*_RECORD_OPTIONS) if option.token]
        return max(reversed(candidates), key=count_matching_labels, default=None)

    def _filter_domain_options(self, domain: str) -> list[Option]:
        options = self._filter_options("server", "local")
        return [option for option in options if domain in dns_config.split_domains(option)[0]]

    def _add_records(self, desired: DesiredRecord, values: list[str]) -> list[Splice]:
        anchor = self._find_anchor(desired.name)
        if not desired.name.startswith("*."):
            return [self.insert_options(anchor, "host-record", [f"{desired.name},{value}" for value in values])]
        domain = desired.name.removeprefix("*.")
        splices = [self.insert_options(anchor, "address", [f"/{domain}/{value}" for value in values])]
        # Without local=, dnsmasq forwards or refuses queries for the other address family.
        if not self._filter_domain_options(domain):
            splices.append(self.insert_options(anchor, "local", [f"/{domain}/"]))
        return splices

    def _build_ptr_edits(
        self, desired: DesiredRecord, existing: list[Record], options_by_location: dict[SourceLocation, Option]
    ) -> list[Splice]:
        # ptr-record options take precedence over the single PTR record that an address record implies.
        explicit = [
            record
            for record in existing
            if record.location in options_by_location and options_by_location[record.location].name == "ptr-record"
        ]
        served_values = [record.value for record in explicit or existing[:1]]
        if desired.is_satisfied_by(served_values):
            return []
        conflicting = [record for record in explicit if desired.conflicts_with(record.value)]
        missing_values = _list_missing_values(desired, explicit)
        if conflicting:
            option = options_by_location[conflicting[0].location]
            if missing_values:
                return [self.replace_value(option, f"{desired.name},{missing_values[0]}")]
            return [self.remove_option(option)]
        if not missing_values and desired.absent:
            return []  # The implied PTR record disappears with its address record.
        if not missing_values:
            message = "this PTR record is implied by the address record, and cannot be removed separately"
            raise UnsafeEditError(existing[0].location, message)
        retained_values = [] if desired.exclusive or explicit else served_values
        values = [f"{desired.name},{value}" for value in remove_duplicates(retained_values + missing_values)]
        return [self.insert_options(self._find_anchor(desired.name), "ptr-record", values)]

    def _build_forwarder_edits(self, forwarder: DesiredForwarder) -> list[Splice]:
        self.load_config()
        require_no_loop(forwarder, SourceLocation(self.instance.config[0]))
        zone = forwarder.zone
        desired_targets = list(map(_format_server_target, forwarder.servers))
        zone_options = self._filter_domain_options(zone)
        existing_targets = []
        for option in zone_options:
            domains, target = dns_config.split_domains(option)
            if target in desired_targets:
                existing_targets.append(target)
                continue
            if not target:
                raise UnsafeEditError(
                    option.location, f"this server answers for {zone} itself, and does not forward it"
                )
            other_domains = [domain for domain in domains if domain != zone]
            if other_domains:
                return [self.replace_value(option, f"/{'/'.join(other_domains)}/{target}")]
            return [self.remove_option(option)]
        rebind_options = self._filter_options("stop-dns-rebind")
        if rebind_options and forwarder.private and not self._is_rebind_allowed(zone):
            return [self.insert_options(rebind_options[0], "rebind-domain-ok", [f"/{zone}/"])]
        values = [f"/{zone}/{target}" for target in desired_targets if target not in existing_targets]
        if not values:
            return []
        anchors = zone_options or self._filter_options("server", "local")
        return [self.insert_options(anchors[-1] if anchors else None, "server", values)]

    def _is_rebind_allowed(self, zone: str) -> bool:
        domains = [domain for option in self._filter_options("rebind-domain-ok") for domain in option.value.split("/")]
        return any(is_in_domain(zone, domain) for domain in domains if domain)


def _filter_records(records: list[Record], name: str, record_type: str) -> list[Record]:
    return [record for record in records if record.name == name and record.type == record_type]


def _list_missing_values(desired: DesiredRecord, records: list[Record]) -> list[str]:
    existing_values = {record.value for record in records}
    return [value for value in desired.values if value not in existing_values]


def _format_server_target(endpoint: str) -> str:
    host, port = split_endpoint(endpoint, _DNS_PORT)
    return host if port == _DNS_PORT else f"{host}#{port}"


def _is_same_host(name: str, full_name: str) -> bool:
    return name in (full_name, full_name.partition(".")[0])
