"""Edits ISC dhcpd's configuration."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ..._addresses import overlaps_any_network, parse_network
from ..._dhcp.desired import DesiredReservation, DesiredSetting, find_subnet, list_candidate_names
from ..._dhcp.editing import DhcpEditor
from ..._editing import blocks
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS
from ..._editing.workspace import Splice, UnsafeEditError, append_lines, remove_paragraph
from ..._models.dhcp import DhcpRange, DhcpServer, DhcpSubnet, Reservation
from ..._parsing import braces
from ..._parsing.braces import Statement
from ..._system.daemon import ValidationResult
from . import reader
from .config import (
    DEFAULT_LEASE_SECONDS,
    DEFAULT_MAX_LEASE_SECONDS,
    OPTIONS,
    ScopeChain,
    parse_range_bounds,
    walk_scopes,
)

_DEBIAN_DEFAULTS_PATH = "/etc/default/isc-dhcp-server"


class DhcpdEditor(DhcpEditor):
    @property
    def _address_keyword(self) -> str:
        return "fixed-address6" if self.family == 6 else "fixed-address"

    def load_config(self) -> None:
        self.config = self.files.parse_cached("config", lambda: reader.load_config(self.instance))

    def read_model(self) -> DhcpServer:
        self.load_config()
        self.server = self.build_cached_model(self.config.populate_server)
        # Keyed by object identity, because several hosts on one line have the same location.
        self._host_chains = {id(host): chain for host, chain in zip(self.server.reservations, self.config.hosts)}
        return self.server

    def validate_current_files(self) -> ValidationResult:
        return reader.run_validator(self.instance, self.instance.config[0], VALIDATOR_TIMEOUT_SECONDS)

    def validate_edited_files(self) -> ValidationResult:
        main_path = self.instance.config[0]
        text = blocks.flatten_includes(self.files, main_path, braces.DHCPD)
        with self.stage_for_validation(main_path, text) as staged_path:
            return reader.run_validator(self.instance, staged_path, VALIDATOR_TIMEOUT_SECONDS)

    def needs_new_process(self) -> bool:
        return True

    def serve_network(self, network: str, interfaces: list[str]) -> Iterator[Splice]:
        if not any(overlaps_any_network(existing, network) for existing, _ in self.config.subnets):
            parsed = parse_network(network)
            declaration = f"subnet {parsed.network_address} netmask {parsed.netmask} {{"
            yield append_lines(self.files.read_file(self.instance.config[0]), ["", declaration, "}"])
        if interfaces and os.path.isfile(self.files.get_host_path(_DEBIAN_DEFAULTS_PATH)):
            yield from self._add_debian_interfaces(interfaces)

    def _add_debian_interfaces(self, interfaces: list[str]) -> Iterator[Splice]:
        """Add `interfaces` to INTERFACESv4. If it is empty, Debian's service also starts the IPv6 server, and fails."""
        source = self.files.read_file(_DEBIAN_DEFAULTS_PATH)
        matches = list(re.finditer(r'(?m)^INTERFACESv4="([^"\n]*)"', source.text))
        if not matches:
            return
        match = matches[-1]
        configured = match[1].split()
        missing = [name for name in interfaces if name not in configured and re.fullmatch(r"[\w.-]+", name)]
        if missing and (configured or not self.instance.process):
            yield Splice(source, match.start(1), match.end(1), " ".join([*configured, *missing]))

    def _get_subnet_chain(self, subnet: DhcpSubnet) -> ScopeChain:
        return next(chain for network, chain in self.config.subnets if network == subnet.network)

    def _get_host_statement(self, host: Reservation) -> Statement:
        return self._host_chains[id(host)][-1]

    def set_in_subnet(self, subnet: DhcpSubnet, setting: DesiredSetting) -> list[Splice]:
        subnet_chain = self._get_subnet_chain(subnet)
        if not setting.is_satisfied_by(subnet.settings):
            return self._set_in_scope(subnet_chain, setting)
        splices = []
        for chain in walk_scopes(subnet_chain):
            if chain[-1].keyword.startswith("pool") and not setting.is_satisfied_by(
                self.config.resolve_settings(chain)
            ):
                splices += self._set_in_scope(chain, setting)
        return splices

    def set_in_host(self, host: Reservation, setting: DesiredSetting) -> list[Splice]:
        subnet_chain = self._get_subnet_chain(find_subnet(self.server, setting.network))
        effective_chain = tuple(dict.fromkeys((*subnet_chain, *self._host_chains[id(host)])))
        return self._set_in_scope(effective_chain, setting)

    def _set_in_scope(self, chain: ScopeChain, setting: DesiredSetting) -> list[Splice]:
        if setting.name == "lease_seconds":
            return self._increase_lease_time(chain, setting.value)
        option = next(option for option, name in OPTIONS[self.family].items() if name == setting.name)
        values = setting.value if isinstance(setting.value, list) else [setting.value]
        if setting.name in ("search", "domain"):
            values = [f'"{value}"' for value in values]
        return self._set_parameters(chain[-1], {f"option {option}": ", ".join(values)})

    def _increase_lease_time(self, chain: ScopeChain, min_seconds: int) -> list[Splice]:
        current_seconds = {"default-lease-time": DEFAULT_LEASE_SECONDS}
        if self.family == 4:
            current_seconds["max-lease-time"] = DEFAULT_MAX_LEASE_SECONDS
        for scope in chain:
            for statement in scope.children:
                if statement.keyword in current_seconds and statement.get_argument().isdigit():
                    current_seconds[statement.keyword] = int(statement.get_argument())
        keywords = [keyword for keyword, seconds in current_seconds.items() if seconds < min_seconds]
        return self._set_parameters(chain[-1], dict.fromkeys(keywords, str(min_seconds)))

    def _set_parameters(self, block: Statement, parameters: dict[str, str]) -> list[Splice]:
        """Set `parameters` in `block`. Update an existing statement, unless it is in an included file."""
        splices = []
        new_lines = []
        for name, value in parameters.items():
            name_words = name.split()
            word_count = len(name_words)
            existing = [
                child for child in block.children if [word.lower() for word in child.words[:word_count]] == name_words
            ]
            if existing and existing[-1].source is block.source and len(existing[-1].tokens) > word_count:
                splices.append(blocks.replace_values(existing[-1], word_count, value))
            else:
                new_lines.append(f"{name} {value};")
        if new_lines:
            splices.append(blocks.insert_into(block, new_lines))
        return splices

    def _find_template_host(self, subnet: DhcpSubnet) -> Statement | None:
        """Return the host after which new hosts are inserted, and whose format they copy.

        That is the cluster's last host, or else the last host outside any group, which could be another cluster's.
        """
        for host in reversed(self.server.reservations):
            if self.peer_macs.intersection(host.macs):
                return self._get_host_statement(host)
        for host in reversed(self.server.reservations):
            chain = self._host_chains[id(host)]
            if host.is_in_network(subnet.network) and all(scope.keyword != "group" for scope in chain):
                return chain[-1]
        return None

    def add_hosts(self, subnet: DhcpSubnet, reservations: list[DesiredReservation]) -> Iterator[Splice]:
        subnet_chain = self._get_subnet_chain(subnet)
        template = self._find_template_host(subnet)
        used_names = {chain[-1].get_argument().lower() for chain in self.config.hosts}
        used_names |= {host.name.lower() for host in self.runtime_reservations}
        lines = []
        for desired in reservations:
            if template and "." in template.get_argument():
                preferred_name = desired.name
            else:
                preferred_name = list_candidate_names(desired, reservations)[0]
            candidates = (preferred_name, desired.name, f"{preferred_name}-{desired.mac.replace(':', '')}")
            name = next(candidate for candidate in candidates if candidate not in used_names)
            used_names.add(name)
            body = [f"hardware ethernet {desired.mac};", f"{self._address_keyword} {desired.address};"]
            if template and any(child.words[:2] == ["option", "host-name"] for child in template.children):
                body.append(f'option host-name "{desired.name}";')
            if template and template.first_token.line == template.last_token.line:
                lines.append(f"host {name} {{ {' '.join(body)} }}")
            else:
                indent = blocks.get_inner_indent(template or subnet_chain[-1])
                lines += ["", f"host {name} {{", *(indent + line for line in body), "}"]
        yield blocks.insert_after(template or subnet_chain[1], lines)

    def update_host(self, host: Reservation, desired: DesiredReservation) -> list[Splice]:
        if len(host.addresses) > 1:
            raise UnsafeEditError(host.location, "this host has addresses in several networks")
        parameters = {}
        if desired.mac not in host.macs:
            if host.client_id:
                message = "this host is identified by a client ID, which cannot be derived from a MAC address"
                raise UnsafeEditError(host.location, message)
            parameters["hardware ethernet"] = desired.mac
        if desired.address not in host.addresses:
            parameters[self._address_keyword] = desired.address
        return self._set_parameters(self._get_host_statement(host), parameters)

    def remove_host(self, host: Reservation) -> Iterator[Splice]:
        statement = self._get_host_statement(host)
        if statement.first_token.line == statement.last_token.line:
            yield blocks.remove_statement(statement)
        else:
            yield remove_paragraph(statement.source, statement.first_token.start, statement.last_token.end)

    def replace_range(self, dhcp_range: DhcpRange, spans: list[tuple[str, str]]) -> Iterator[Splice]:
        statement = next(
            statement
            for statement in self.config.root.iter_descendants()
            if statement.keyword in ("range", "range6")
            and statement.location == dhcp_range.location
            and parse_range_bounds(statement) == (dhcp_range.first, dhcp_range.last)
        )
        if "temporary" in statement.words:
            raise UnsafeEditError(statement.location, "a range of temporary addresses cannot be split")
        keywords = " ".join(word for word in statement.words if word.lower() in ("range", "range6", "dynamic-bootp"))
        lines = [f"{keywords} {first} {last};" for first, last in spans]
        yield blocks.replace_statement(statement, lines[0]) if lines else blocks.remove_statement(statement)
        if len(lines) > 1:
            yield blocks.insert_after(statement, lines[1:])
