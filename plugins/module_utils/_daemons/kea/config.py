"""Models Kea's configuration, and resolves each setting through its nested scopes."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator

from ..._addresses import (
    is_in_domain,
    is_in_network,
    is_in_range,
    normalize_address,
    normalize_mac,
    normalize_name,
    normalize_network,
    parse_address,
    parse_network,
    remove_duplicates,
)
from ..._models import dhcp
from ..._models.dhcp import DhcpRange, DhcpServer, DhcpSettings, DhcpSubnet, Reservation
from ..._parsing.source import ConfigError, SourceMessage
from .syntax import JsonNode

# Nested scopes, from the outermost to the innermost.
ScopeChain = tuple[JsonNode, ...]

DEFAULT_LEASE_SECONDS = 7200
# For each address family, the option name and the option code of each DhcpSettings field.
OPTIONS = {
    4: {"routers": ("routers", 3), "resolvers": ("domain-name-servers", 6), "search": ("domain-search", 119),
        "domain": ("domain-name", 15), "hostname": ("host-name", 12), "time_servers": ("ntp-servers", 42)},
    6: {"resolvers": ("dns-servers", 23), "search": ("domain-search", 24)},
}  # fmt: skip
_DATABASE_KEYS = ("hosts-database", "hosts-databases", "config-control")
_OFFER_CHANGING_HOOKS = re.compile(r"flex_id|flex_option|radius|host_cache")
_CLASS_UNCERTAINTY = "classes are not evaluated"


def parse_subnet_network(subnet: JsonNode) -> str:
    network = normalize_network(str(subnet.get("subnet", "")))
    if not network:
        raise ConfigError(subnet.location, "this subnet has no valid 'subnet' prefix")
    return network


def parse_pool_bounds(pool: JsonNode) -> tuple[str, str]:
    text = str(pool.get("pool", ""))
    prefix = normalize_network(text.replace(" ", "")) if "/" in text else None
    if prefix:
        return str(parse_network(prefix)[0]), str(parse_network(prefix)[-1])
    first_text, _, last_text = text.partition("-")
    first = normalize_address(first_text)
    last = normalize_address(last_text)
    if not first or not last:
        raise ConfigError(pool.location, "a pool needs 'first - last' or a prefix")
    return first, last


def _find_inherited(chain: ScopeChain, key: str) -> JsonNode | None:
    return next((scope.members[key] for scope in reversed(chain) if key in scope.members), None)


def _is_reservation_type_enabled(chain: ScopeChain, flag: str, default: bool, legacy_modes: tuple[str, ...]) -> bool:
    """Return the value of `flag`; else whether the deprecated reservation-mode is in `legacy_modes`; else `default`."""
    flag_node = _find_inherited(chain, flag)
    if flag_node:
        return bool(flag_node.scalar)
    mode_node = _find_inherited(chain, "reservation-mode")
    return mode_node.scalar in legacy_modes if mode_node else default


def uses_subnet_reservations(chain: ScopeChain) -> bool:
    return _is_reservation_type_enabled(chain, "reservations-in-subnet", True, ("all", "out-of-pool"))


def _uses_global_reservations(chain: ScopeChain) -> bool:
    return _is_reservation_type_enabled(chain, "reservations-global", False, ("global",))


class KeaConfig:
    def __init__(self, document: JsonNode, family: int) -> None:
        if f"Dhcp{family}" not in document.members:
            raise ConfigError(document.location, f"has no Dhcp{family} section")
        self.family = family
        self.root = document.members[f"Dhcp{family}"]
        parent_chains: list[ScopeChain] = [(self.root,)]
        parent_chains += [(self.root, shared_network) for shared_network in self.root.get_items("shared-networks")]
        self.subnets: list[tuple[str, ScopeChain]] = [
            (parse_subnet_network(subnet), (*chain, subnet))
            for chain in parent_chains
            for subnet in chain[-1].get_items(f"subnet{family}")
        ]

    def populate_server(self, server: DhcpServer) -> None:
        for network, chain in self.subnets:
            ranges = [self._build_range((*chain, pool)) for pool in chain[-1].get_items("pools")]
            server.subnets.append(DhcpSubnet(network, chain[-1].location, self.resolve_settings(chain), ranges))
        server.reservations = [reservation for reservation, _ in self.iter_reservations()]
        external_sources = [self.root.members[key] for key in _DATABASE_KEYS if key in self.root.members]
        for hook in self.root.get_items("hooks-libraries"):
            if _OFFER_CHANGING_HOOKS.search(str(hook.get("library"))):
                external_sources.append(hook)
        server.uncertainties = [
            SourceMessage(node.location, "this database or hook can add subnets, hosts or options")
            for node in external_sources
        ]

    def _build_range(self, chain: ScopeChain) -> DhcpRange:
        pool = chain[-1]
        first, last = parse_pool_bounds(pool)
        return DhcpRange(first, last, pool.location, self.resolve_settings(chain), _classify_permitted_clients(chain))

    def iter_reservations(self) -> Iterator[tuple[Reservation, JsonNode]]:
        """Yield each reservation that is in effect, with its JSON node."""
        subnet_reservation_keys = set()
        for _, chain in self.subnets:
            if uses_subnet_reservations(chain):
                for host in chain[-1].get_items("reservations"):
                    reservation = self._build_reservation(chain, host)
                    subnet_reservation_keys |= _get_reservation_keys(chain, reservation)
                    yield reservation, host
        global_subnets = [(network, chain) for network, chain in self.subnets if _uses_global_reservations(chain)]
        if not global_subnets:
            return
        for host in self.root.get_items("reservations"):
            chain = _select_subnet(global_subnets, _parse_reserved_addresses(host))
            reservation = self._build_reservation(chain, host)
            # A subnet's reservation takes precedence over a global one for the same client.
            if subnet_reservation_keys.isdisjoint(_get_reservation_keys(chain, reservation)):
                yield reservation, host

    def _build_reservation(self, subnet_chain: ScopeChain, host: JsonNode) -> Reservation:
        addresses = _parse_reserved_addresses(host)
        client_id = str(
            host.get("duid") or host.get("client-id") or host.get("circuit-id") or host.get("flex-id") or ""
        )
        macs = _parse_reserved_macs(host, client_id)
        # A reserved address inside a pool gets that pool's options.
        pools = [
            pool
            for pool in subnet_chain[-1].get_items("pools")
            if any(is_in_range(address, *parse_pool_bounds(pool)) for address in addresses)
        ]
        settings = self.resolve_settings((*subnet_chain, *pools[:1], host))
        name = normalize_name(str(host.get("hostname") or ""))
        if name:
            suffix = _find_inherited(subnet_chain, "ddns-qualifying-suffix")
            domain = normalize_name(str(suffix.scalar or "")) if suffix else ""
            settings.hostname = name if is_in_domain(name, domain) else f"{name}.{domain}"
        return Reservation(name or settings.hostname, macs, addresses, host.location, settings, client_id)

    def get_setting_name(self, option: JsonNode) -> str | None:
        """Return the DhcpSettings field that the option-data entry `option` sets, if any."""
        if option.get("space", f"dhcp{self.family}") != f"dhcp{self.family}":
            return None
        for setting_name, (option_name, code) in OPTIONS[self.family].items():
            if option.get("name") == option_name or option.get("code") == code:
                return setting_name
        return None

    def resolve_settings(self, chain: ScopeChain) -> DhcpSettings:
        settings = DhcpSettings(DEFAULT_LEASE_SECONDS)
        assigned_classes = self._list_assigned_classes(chain[-1])
        for scope in chain:
            self._apply_option_data(settings, scope)
            if scope is self.root:  # A class takes precedence only over the global options.
                self._record_class_uncertainties(settings)
                for client_class in reversed(assigned_classes):
                    self._apply_option_data(settings, client_class)
        # The first class that has a lifetime takes precedence over the subnet.
        lifetime = _find_inherited((*chain, *reversed(assigned_classes)), "valid-lifetime")
        if lifetime:
            if not isinstance(lifetime.scalar, int):
                raise ConfigError(lifetime.location, "valid-lifetime needs a number of seconds")
            settings.lease_seconds = lifetime.scalar
            settings.locations["lease_seconds"] = lifetime.location
        return settings

    def _list_assigned_classes(self, scope: JsonNode) -> list[JsonNode]:
        """Return the class definitions that `scope` assigns. In a subnet or pool, client-classes is only a filter."""
        if "subnet" in scope.members or "pool" in scope.members:
            return []
        return [
            client_class
            for name in scope.get_items("client-classes")
            for client_class in self.root.get_items("client-classes")
            if client_class.get("name") == name.scalar
        ]

    def _record_class_uncertainties(self, settings: DhcpSettings) -> None:
        for client_class in filter(_is_matched_automatically, self.root.get_items("client-classes")):
            names = [self.get_setting_name(option) for option in client_class.get_items("option-data")]
            if "valid-lifetime" in client_class.members:
                names.append("lease_seconds")
            for name in filter(None, names):
                settings.uncertainties[name] = SourceMessage(client_class.location, _CLASS_UNCERTAINTY)

    def _apply_option_data(self, settings: DhcpSettings, scope: JsonNode) -> None:
        for option in scope.get_items("option-data"):
            self._set_option(settings, option)

    def _set_option(self, settings: DhcpSettings, option: JsonNode) -> None:
        name = self.get_setting_name(option)
        if option.get("code") == 121 or option.get("name") == "classless-static-route":
            message = "these classless static routes may include the default route"
            settings.uncertainties["routers"] = SourceMessage(option.location, message)
        if not name:
            return
        if option.get_items("client-classes"):
            settings.uncertainties[name] = SourceMessage(option.location, _CLASS_UNCERTAINTY)
            return
        settings.locations[name] = option.location
        settings.uncertainties.pop(name, None)
        data = "" if option.get("never-send") else str(option.get("data", ""))
        if name in dhcp.ADDRESS_LISTS:
            setattr(settings, name, self._parse_addresses(option, data))
        elif option.get("csv-format") is False:
            settings.uncertainties[name] = SourceMessage(option.location, "this hexadecimal value is not decoded")
        elif name == "search":
            settings.search = [normalize_name(domain) for domain in data.split(",") if domain.strip()]
        else:
            setattr(settings, name, normalize_name(data))

    def _parse_addresses(self, option: JsonNode, data: str) -> list[str]:
        try:
            if option.get("csv-format") is not False:
                return [str(parse_address(part.strip())) for part in data.split(",") if part.strip()]
            packed = bytes.fromhex(re.sub(r"0x|:", "", data))
            size = 4 if self.family == 4 else 16
            return [str(ipaddress.ip_address(packed[start : start + size])) for start in range(0, len(packed), size)]
        except ValueError:
            raise ConfigError(option.location, "this option's data is not a list of addresses") from None


def _get_reservation_keys(chain: ScopeChain, reservation: Reservation) -> set[tuple[ScopeChain, str]]:
    return {(chain, identifier) for identifier in reservation.macs or [reservation.client_id]}


def _select_subnet(subnets: list[tuple[str, ScopeChain]], addresses: list[str]) -> ScopeChain:
    """Return the first of `subnets` that contains one of `addresses`, or else the first of all."""
    for network, chain in subnets:
        if any(is_in_network(address, network) for address in addresses):
            return chain
    return subnets[0][1]


def _normalize_hex(text: str) -> str:
    """Return `text` with colons between its octets. Kea also accepts spaces or no separator."""
    match = re.fullmatch(r"(?:0x)?((?:[0-9a-fA-F]{2})+)", text)
    return bytes.fromhex(match[1]).hex(":") if match else text.replace(" ", ":")


def _is_matched_automatically(client_class: JsonNode) -> bool:
    """Return whether `client_class` can contain clients other than the reservations that assign it."""
    is_built_in = re.match("ALL$|KNOWN$|UNKNOWN$|VENDOR_CLASS_|HA_", str(client_class.get("name")))
    return bool(is_built_in or client_class.get("test") or client_class.get("template-test"))


def _parse_reserved_macs(host: JsonNode, client_id: str) -> list[str]:
    """Return the MAC addresses in the hw-address of `host` and in `client_id`."""
    hardware_address = _normalize_hex(str(host.get("hw-address") or ""))
    client_id_octets = _normalize_hex(client_id)
    # A client ID may be the hardware type 01 followed by the MAC.
    mac = normalize_mac(hardware_address or re.sub("^01:(?=(.*:){5})", "", client_id_octets))
    is_hexadecimal = re.fullmatch(r"(0x)?[0-9a-fA-F: ]+", str(host.get("hw-address")))
    if "hw-address" in host.members and not mac and not is_hexadecimal:
        raise ConfigError(host.members["hw-address"].location, "hw-address is not a MAC address")
    macs = [mac] if mac else []
    return remove_duplicates(macs + dhcp.extract_duid_macs(client_id_octets))


def _parse_reserved_addresses(host: JsonNode) -> list[str]:
    nodes = [host.members["ip-address"]] if host.get("ip-address") else host.get_items("ip-addresses")
    addresses = []
    for node in nodes:
        address = normalize_address(str(node.scalar))
        if not address:
            raise ConfigError(node.location, f"{node.scalar} is not an address")
        addresses.append(address)
    return addresses


def _classify_permitted_clients(chain: ScopeChain) -> str:
    """Return DhcpRange.clients for the class filters in `chain`."""
    class_names = {scope.get("client-class") for scope in chain[1:]} - {None, "", "ALL"}
    class_names |= {name.scalar for scope in chain[1:] for name in scope.get_items("client-classes")}
    if not class_names:
        return dhcp.ALL
    if class_names == {"KNOWN"}:
        return dhcp.KNOWN
    return dhcp.UNKNOWN if class_names == {"UNKNOWN"} else dhcp.SOME
