"""Models ISC dhcpd's configuration, and resolves each setting through its nested scopes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..._addresses import (
    is_in_network,
    normalize_address,
    normalize_mac,
    normalize_name,
    normalize_network,
    parse_network,
    remove_duplicates,
)
from ..._models import dhcp
from ..._models.dhcp import DhcpRange, DhcpServer, DhcpSettings, DhcpSubnet, Reservation
from ..._parsing.braces import Statement
from ..._parsing.source import ConfigError, SourceFile, SourceLocation, SourceMessage, Token

# Nested scopes, from the outermost to the innermost.
ScopeChain = tuple[Statement, ...]

DEFAULT_LEASE_SECONDS = 43200
DEFAULT_MAX_LEASE_SECONDS = 86400
DEFAULT_MIN_LEASE_SECONDS = 300
_SCOPE_KEYWORDS = ("shared-network", "subnet", "subnet6", "group", "pool", "pool6", "host")
_CONDITION_KEYWORDS = ("if", "elsif", "else", "switch")
_PERMIT_KEYWORDS = ("allow", "deny", "ignore")
# The result of these depends on the value from the client or from another scope.
_MODIFIER_KEYWORDS = ("default", "append", "prepend")
_CLASS_KEYWORDS = ("class", "subclass")
_LEASE_KEYWORDS = ("default-lease-time", "max-lease-time", "min-lease-time")
# For each address family, the DhcpSettings field of each option.
OPTIONS = {
    4: {"routers": "routers", "domain-name-servers": "resolvers", "domain-search": "search", "domain-name": "domain",
        "host-name": "hostname", "ntp-servers": "time_servers"},
    6: {"dhcp6.name-servers": "resolvers", "dhcp6.domain-search": "search"},
}  # fmt: skip
_HOSTNAME_UNCERTAINTY = "this address is a hostname, which dhcpd resolves through DNS"


class _LeaseTime(NamedTuple):
    seconds: int
    # None for dhcpd's default.
    location: SourceLocation | None


def walk_scopes(chain: ScopeChain) -> Iterator[ScopeChain]:
    """Yield the chain of each scope inside `chain[-1]`, depth first."""
    for child in chain[-1].children:
        if child.opening_brace and child.keyword in _SCOPE_KEYWORDS:
            yield (*chain, child)
            yield from walk_scopes((*chain, child))


def parse_subnet_network(subnet: Statement) -> str:
    text = subnet.get_argument()
    if subnet.keyword != "subnet6":
        text += f"/{subnet.get_argument(3)}"
    network = normalize_network(text)
    if not network:
        raise ConfigError(subnet.location, f"{text} is not a network")
    return network


def parse_range_bounds(statement: Statement) -> tuple[str, str]:
    """Return the lowest and the highest address of a range or range6 `statement`."""
    words = [word for word in statement.words[1:] if word.lower() not in ("dynamic-bootp", "temporary")]
    prefix = normalize_network(words[0]) if len(words) == 1 else None
    if prefix:
        return str(parse_network(prefix)[0]), str(parse_network(prefix)[-1])
    addresses = [normalize_address(word) for word in words]
    if len(addresses) != 2 or not addresses[0] or not addresses[1]:
        raise ConfigError(statement.location, "a range needs its first and last address")
    first, last = sorted((addresses[0], addresses[1]), key=lambda address: int(parse_network(address)[0]))
    return first, last


class DhcpdConfig:
    def __init__(self, source: SourceFile, statements: list[Statement], family: int) -> None:
        self.family = family
        self._setting_name_cache: dict[Statement, str | None] = {}
        self._parameter_cache: dict[Statement, list[tuple[Statement, bool]]] = {}
        self.root = Statement(source, [], Token("space", "", 0, 0), children=statements)
        chains = list(walk_scopes((self.root,)))
        self.subnets = [
            (parse_subnet_network(chain[-1]), chain) for chain in chains if chain[-1].keyword in ("subnet", "subnet6")
        ]
        self.hosts = [chain for chain in chains if chain[-1].keyword == "host"]
        self._class_settings: list[Statement] = []
        for statement in self.root.iter_descendants():
            if statement.keyword in _CLASS_KEYWORDS:
                self._class_settings += filter(self.get_setting_name, statement.iter_descendants())

    def populate_server(self, server: DhcpServer) -> None:
        server.subnets = [self._build_subnet(network, chain) for network, chain in self.subnets]
        server.reservations = [self.build_reservation(chain) for chain in self.hosts]
        server.uncertainties = [
            SourceMessage(statement.location, "hosts and subnets may also come from LDAP")
            for statement in self.root.children
            if statement.keyword == "ldap-server"
        ]

    def _build_subnet(self, network: str, chain: ScopeChain) -> DhcpSubnet:
        subnet = DhcpSubnet(network, chain[-1].location, self.resolve_settings(chain))
        # A pool can be inside the subnet, or next to it in a shared network.
        shared_chains = (chain[: index + 1] for index, scope in enumerate(chain) if scope.keyword == "shared-network")
        search_root = next(shared_chains, chain)
        for parent_chain in (search_root, *walk_scopes(search_root)):
            for statement in parent_chain[-1].children:
                # Nodes do not request temporary addresses.
                if statement.keyword not in ("range", "range6") or statement.words[-1].lower() == "temporary":
                    continue
                first, last = parse_range_bounds(statement)
                if is_in_network(first, network):
                    range_chain = tuple(remove_duplicates((*chain, *parent_chain)))
                    settings = self.resolve_settings(range_chain)
                    clients = _classify_permitted_clients(range_chain)
                    subnet.ranges.append(DhcpRange(first, last, statement.location, settings, clients))
        return subnet

    def build_reservation(self, chain: ScopeChain) -> Reservation:
        reservation = _parse_host(chain[-1])
        subnet_chain = next((scopes for network, scopes in self.subnets if reservation.is_in_network(network)), ())
        # dhcpd applies the subnet's scopes, and then the host's scopes that do not enclose the subnet.
        effective_chain = tuple(remove_duplicates((*subnet_chain, *chain)))
        if subnet_chain:
            reservation.settings = self.resolve_settings(effective_chain)
        else:
            reservation.settings = self.resolve_settings(chain[1:], with_defaults=False)
        for scope in effective_chain:
            for statement, is_conditional in self.list_parameters(scope):
                is_boot_permit = statement.keyword in _PERMIT_KEYWORDS and statement.words[-1].lower() == "booting"
                if is_boot_permit and not is_conditional:
                    reservation.ignored = statement.keyword != "allow"
        return reservation

    def get_setting_name(self, statement: Statement) -> str | None:
        """Return the DhcpSettings field that `statement` sets, if any."""
        if statement not in self._setting_name_cache:
            self._setting_name_cache[statement] = self._parse_setting_name([word.lower() for word in statement.words])
        return self._setting_name_cache[statement]

    def _parse_setting_name(self, words: list[str]) -> str | None:
        # Skip the labels of a switch statement.
        while words[:1] in (["case"], ["default:"]) or words[:2] == ["default", ":"]:
            label_end = next((index for index, word in enumerate(words) if word.endswith(":")), len(words))
            words = words[label_end + 1 :]
        if words and words[0] in _LEASE_KEYWORDS:
            return "lease_seconds"
        if len(words) > 2 and words[0] in ("option", "supersede", *_MODIFIER_KEYWORDS) and words[2] != "code":
            return OPTIONS[self.family].get(words[1].removeprefix("dhcp."))
        return None

    def list_parameters(self, scope: Statement) -> list[tuple[Statement, bool]]:
        """Return the statements of `scope` outside its nested scopes, each with whether it is inside a condition."""
        if scope not in self._parameter_cache:
            parameters = []
            for child in scope.children:
                if child.keyword in _CONDITION_KEYWORDS:
                    parameters += [(statement, True) for statement in child.iter_descendants()]
                elif not child.opening_brace:
                    parameters.append((child, False))
            self._parameter_cache[scope] = parameters
        return self._parameter_cache[scope]

    def resolve_settings(self, chain: ScopeChain, with_defaults: bool = True) -> DhcpSettings:
        """Return the settings in effect in `chain`. Without `with_defaults`, omit dhcpd's default lease time."""
        settings = DhcpSettings()
        uncertainties = settings.uncertainties
        last_by_keyword: dict[str, Statement] = {}
        for scope in chain:
            for statement, is_conditional in self.list_parameters(scope):
                name = self.get_setting_name(statement)
                if name and (is_conditional or "=" in statement.words or statement.keyword in _MODIFIER_KEYWORDS):
                    message = "this condition or expression is not evaluated"
                    uncertainties[name] = SourceMessage(statement.location, message)
                elif name and name != "lease_seconds":
                    _set_option(settings, name, statement)
                elif "classless" in "".join(statement.words[1:2]) and "code" not in statement.words:
                    message = "these classless static routes may include the default route"
                    uncertainties["routers"] = SourceMessage(statement.location, message)
                elif not is_conditional:
                    last_by_keyword[statement.keyword] = statement
        for statement in self._class_settings:
            uncertainty = SourceMessage(statement.location, "classes are not evaluated")
            uncertainties.setdefault(self.get_setting_name(statement) or "", uncertainty)
        if with_defaults or "default-lease-time" in last_by_keyword:
            self._set_lease_time(settings, last_by_keyword)
        name_switch = last_by_keyword.get("use-host-decl-names")
        if name_switch and name_switch.get_argument().lower() in ("on", "true") and chain[-1].keyword == "host":
            settings.hostname = settings.hostname or normalize_name(chain[-1].get_argument())
        return settings

    def _set_lease_time(self, settings: DhcpSettings, last_by_keyword: dict[str, Statement]) -> None:
        lease = _parse_lease_time(last_by_keyword.get("default-lease-time"), DEFAULT_LEASE_SECONDS)
        if self.family == 4:
            maximum = _parse_lease_time(last_by_keyword.get("max-lease-time"), DEFAULT_MAX_LEASE_SECONDS)
            minimum = _parse_lease_time(last_by_keyword.get("min-lease-time"), DEFAULT_MIN_LEASE_SECONDS)
            if lease.seconds > maximum.seconds:
                lease = maximum
            # Only an explicit minimum takes precedence over the maximum.
            if minimum.seconds > maximum.seconds and "min-lease-time" not in last_by_keyword:
                minimum = maximum
            if lease.seconds < minimum.seconds:
                lease = minimum
        settings.lease_seconds = lease.seconds
        if lease.location:
            settings.locations["lease_seconds"] = lease.location


def _parse_lease_time(statement: Statement | None, default_seconds: int) -> _LeaseTime:
    if statement is None:
        return _LeaseTime(default_seconds, None)
    text = statement.get_argument()
    if not re.fullmatch(r"-?\d+|infinite", text):
        raise ConfigError(statement.location, f"{statement.keyword} needs a number of seconds")
    return _LeaseTime(int(text.replace("infinite", "-1")) & dhcp.INFINITE, statement.location)


def _parse_host(host: Statement) -> Reservation:
    """Return the identifiers and addresses of the `host` declaration, with empty settings."""
    reservation = Reservation(host.get_argument(), [], [], host.location, DhcpSettings())
    for statement in host.children:
        words = [word.lower() for word in statement.words]
        if statement.keyword == "hardware" and words[1:2] == ["ethernet"]:
            mac = normalize_mac(statement.get_argument(2))
            if not mac:
                raise ConfigError(statement.location, f"{words[2]} is not a MAC address")
            reservation.macs.append(mac)
        elif statement.keyword in ("fixed-address", "fixed-address6"):
            addresses = list(map(normalize_address, words[1:]))
            reservation.addresses += filter(None, addresses)
            if not all(addresses):
                reservation.uncertainty = SourceMessage(statement.location, _HOSTNAME_UNCERTAINTY)
        elif statement.keyword == "host-identifier" or words[:2] == ["option", "dhcp-client-identifier"]:
            reservation.client_id = statement.words[-1]
            reservation.macs += dhcp.extract_client_id_macs(words[-1])
    reservation.macs = remove_duplicates(reservation.macs)
    return reservation


def _set_option(settings: DhcpSettings, name: str, statement: Statement) -> None:
    values = statement.words[2:]
    settings.locations[name] = statement.location
    settings.uncertainties.pop(name, None)
    if name in dhcp.ADDRESS_LISTS:
        addresses = list(map(normalize_address, values))
        setattr(settings, name, list(filter(None, addresses)))
        if not all(addresses):
            settings.uncertainties[name] = SourceMessage(statement.location, _HOSTNAME_UNCERTAINTY)
    elif name == "search":
        settings.search = [normalize_name(domain) for value in values for domain in value.split()]
    else:
        setattr(settings, name, normalize_name(values[0]))


def _classify_permitted_clients(chain: ScopeChain) -> str:
    """Return DhcpRange.clients for the allow, deny and ignore statements in `chain`."""
    is_allowed_by_group: dict[str, bool] = {}
    for scope in chain:
        for statement in scope.children:
            if statement.keyword not in _PERMIT_KEYWORDS:
                continue
            group = " ".join(statement.words[1:]).lower().replace(" clients", "-clients")
            if scope.keyword.startswith("pool") or statement.keyword != "allow":
                is_allowed_by_group[group] = statement.keyword == "allow"
            else:
                # Outside a pool, allow only cancels a deny.
                is_allowed_by_group.pop(group, None)
    allowed_groups = {group for group, is_allowed in is_allowed_by_group.items() if is_allowed}
    denied_groups = set(is_allowed_by_group) - allowed_groups

    def is_served(kind: str) -> bool:
        groups = {f"{kind}-clients", "all-clients"}
        return not groups & denied_groups and (not allowed_groups or bool(groups & allowed_groups))

    served_kinds = list(filter(is_served, (dhcp.KNOWN, dhcp.UNKNOWN)))
    if served_kinds:
        return served_kinds[0] if len(served_kinds) == 1 else dhcp.ALL
    return dhcp.SOME if allowed_groups else dhcp.NOBODY
