"""Models dnsmasq's DHCP configuration, and resolves each setting through its tags."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..._addresses import (
    filter_by_family,
    get_address_family,
    is_in_network,
    is_in_range,
    normalize_address,
    normalize_mac,
    normalize_name,
    normalize_network,
    parse_address,
)
from ..._models import dhcp
from ..._models.dhcp import DhcpRange, DhcpServer, DhcpSettings, DhcpSubnet, Reservation
from ..._parsing.source import ConfigError, SourceMessage
from ..._system.network import LocalAddress
from .syntax import Option, is_dns_enabled, is_in_domain_range, make_syntax_error

DEFAULT_LEASE_SECONDS = {4: 3600, 6: 86400}
_MIN_LEASE_SECONDS = 120
_SECONDS_BY_UNIT = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
# For each address family, the option name and the option code of each DhcpSettings field.
OPTIONS = {
    4: {"routers": ("option:router", "3"), "resolvers": ("option:dns-server", "6"),
        "search": ("option:domain-search", "119"), "domain": ("option:domain-name", "15"),
        "hostname": ("option:hostname", "12"), "time_servers": ("option:ntp-server", "42")},
    6: {"resolvers": ("option6:dns-server", "option6:23"), "search": ("option6:domain-search", "option6:24")},
}  # fmt: skip
# In an option's value, dnsmasq replaces these with its own address.
_SERVER_ADDRESS_PLACEHOLDERS = ("0.0.0.0", "::", "fd00::")
_SERVER_ADDRESS_UNCERTAINTY = "dnsmasq sends its own address, which depends on the interface or DHCP relay"
# These options set a tag from the client's request, so the files do not determine it.
_CLIENT_MATCH_OPTIONS = (
    "dhcp-match", "dhcp-vendorclass", "dhcp-userclass", "dhcp-circuitid", "dhcp-remoteid", "dhcp-subscrid",
    "dhcp-name-match", "tag-if",
)  # fmt: skip
# The prefixes that negate a tag condition.
_NEGATIONS = "!#"


def parse_lease_time(text: str) -> int | None:
    """Return the lease time `text` in seconds, or None if it is not a lease time."""
    if text == "infinite":
        return dhcp.INFINITE
    match = re.fullmatch(r"(\d+)([smhdw]?)", text.lower())
    if not match:
        return None
    return max(int(match[1]) * _SECONDS_BY_UNIT[match[2]], _MIN_LEASE_SECONDS)


@dataclass
class RangeEntry:
    """A dhcp-range option. It sets `tags`, and applies only to clients that match the tag `conditions`."""

    option: Option
    first: str = ""
    last: str = ""
    network: str = ""
    lease_seconds: int | None = None
    tags: set[str] = field(default_factory=set)
    conditions: list[str] = field(default_factory=list)
    is_dynamic: bool = False


@dataclass
class HostEntry:
    """A dhcp-host option."""

    option: Option
    name: str = ""
    macs: list[str] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    client_id: str = ""
    lease_seconds: int | None = None
    tags: set[str] = field(default_factory=lambda: {"known"})
    ignored: bool = False
    uncertainty: SourceMessage | None = None

    def build_reservation(self, addresses: list[str], settings: DhcpSettings) -> Reservation:
        location = self.option.location
        return Reservation(
            self.name, self.macs, addresses, location, settings, self.client_id, self.ignored, self.uncertainty
        )


@dataclass
class OptionEntry:
    """A dhcp-option or dhcp-option-force option."""

    option: Option
    conditions: list[str]
    code: str
    values: list[str]


def parse_range_entry(option: Option, host_addresses: list[LocalAddress]) -> RangeEntry | None:
    """Return None for a range that assigns no address: a PXE proxy, or router advertisements only."""
    entry = RangeEntry(option)
    words = list(option.fields)
    while words and not normalize_address(words[0]):
        prefix, _, tag = words.pop(0).rpartition(":")
        if prefix == "tag":
            entry.conditions.append(tag)
        else:
            entry.tags.add(tag)
    if not words:
        raise make_syntax_error(option, "has no start address")
    words = [normalize_address(word) or word for word in words]
    first = words.pop(0)
    family = get_address_family(first)
    has_end_address = bool(words and normalize_address(words[0]))
    last = words.pop(0) if has_end_address else first
    if "proxy" in words or not (has_end_address or "static" in words or family == 4):
        return None
    if get_address_family(last) != family:
        raise make_syntax_error(option, "mixes address families")
    entry.is_dynamic = "static" not in words
    if family == 4:
        mask = next(filter(normalize_address, words), None)
    else:
        mask = next((word for word in words if word.isdecimal() and 0 < int(word) <= 128), "64")
        words = [word for word in words if word != mask]
        interface = next((word.removeprefix("constructor:") for word in words if word.startswith("constructor:")), "")
        prefix_network = _find_ipv6_network(interface, host_addresses)
        if interface and not prefix_network:
            return None
        first = _add_ipv6_prefix(first, prefix_network)
        last = _add_ipv6_prefix(last, prefix_network)
    entry.first, entry.last = map(str, sorted([parse_address(first), parse_address(last)], key=int))
    entry.network = _infer_network(entry, mask, host_addresses)
    entry.lease_seconds = parse_lease_time(words[-1]) if words else None
    entry.tags |= {local.interface for local in host_addresses if is_in_network(local.address, entry.network)}
    return entry


def _find_ipv6_network(interface_pattern: str, host_addresses: list[LocalAddress]) -> str | None:
    for local in host_addresses:
        if get_address_family(local.address) == 6 and fnmatch.fnmatch(local.interface, interface_pattern):
            return local.network
    return None


def _infer_network(entry: RangeEntry, mask: str | None, host_addresses: list[LocalAddress]) -> str:
    if not mask:
        for local in host_addresses:
            if is_in_network(entry.first, local.network):
                return local.network
    # Without a netmask or an interface in the network, dnsmasq uses the classful netmask.
    network = normalize_network(f"{entry.first}/{mask or _get_classful_prefix_length(entry.first)}")
    if not network:
        raise make_syntax_error(entry.option, f"has the invalid netmask {mask}")
    return network


def _get_classful_prefix_length(address: str) -> int:
    first_octet = int(parse_address(address)) >> 24
    if first_octet < 128:
        return 8
    return 16 if first_octet < 192 else 24


def _add_ipv6_prefix(address: str, network: str | None) -> str:
    """Add the prefix of `network` to an IPv6 `address` that has only its low 64 bits."""
    number = int(parse_address(address))
    if network is None or get_address_family(address) == 4 or number >> 64:
        return address
    return str(parse_address(network.partition("/")[0]) + number)


def parse_host_entry(option: Option) -> HostEntry:
    host = HostEntry(option)
    for word in filter(None, option.fields):
        prefix, _, suffix = word.partition(":")
        may_be_address = word.startswith("[") or ":" not in word
        address = normalize_address(word.strip("[]").partition("/")[0]) if may_be_address else None
        if address:
            host.addresses.append(address)
        elif suffix and prefix in ("set", "net"):
            host.tags.add(suffix)
        elif suffix and prefix.lower() == "id":
            host.client_id = suffix.strip("*")
            host.macs += dhcp.extract_client_id_macs(suffix)
        elif suffix and (prefix == "tag" or "*" in word):
            host.uncertainty = SourceMessage(option.location, "this entry depends on a tag or a wildcard")
        elif suffix:
            if not re.fullmatch(r"[0-9a-fA-F:-]+", word):
                raise make_syntax_error(option, f"has {word}, which is not a MAC address")
            mac = normalize_mac(word.rpartition("-")[2])
            if mac:
                host.macs.append(mac)
        elif word == "ignore":
            host.ignored = True
        elif lease_seconds := parse_lease_time(word):
            host.lease_seconds = lease_seconds
        else:
            host.name = normalize_name(word)
    return host


def parse_option_entry(option: Option) -> OptionEntry:
    words = list(option.fields)
    conditions = []
    while words and not re.fullmatch(r"\d+|(option6?|vendor|encap|vi-encap):.*", words[0]):
        conditions.append(re.sub("^(tag|net):", "", words.pop(0)))
    if not words:
        raise make_syntax_error(option, "has no option name or code")
    entry = OptionEntry(option, conditions, words[0].lower(), list(filter(None, words[1:])))
    if entry.code in (*OPTIONS[4]["routers"], *OPTIONS[4]["resolvers"], *OPTIONS[6]["resolvers"]):
        for value in entry.values:
            if not normalize_address(value):
                raise make_syntax_error(option, f"has {value}, which is not an address")
    return entry


class DnsmasqDhcpConfig:
    def __init__(
        self, options: list[Option], host_addresses: list[LocalAddress], addresses_by_name: dict[str, list[str]]
    ) -> None:
        """`addresses_by_name` comes from the hosts files, and supplies the address of a dhcp-host that has none."""
        self.options = options
        self.host_addresses = host_addresses
        self.ranges: list[RangeEntry] = []
        self.hosts: list[HostEntry] = []
        self.option_entries: list[OptionEntry] = []
        for option in options:
            try:
                self._add_option(option)
            except ConfigError:
                if not option.is_bare_value:
                    raise
        for host in self.hosts:
            host.addresses = host.addresses or addresses_by_name.get(host.name, [])
        self.client_dependent_tags: set[str] = set()
        for option in self.filter_options(*_CLIENT_MATCH_OPTIONS):
            tag_fields = option.fields[:1] + [word for word in option.fields if word.startswith("set:")]
            self.client_dependent_tags.update(map(_strip_set_prefix, tag_fields))
        self._mac_tag_rules = [option.fields for option in self.filter_options("dhcp-mac") if len(option.fields) == 2]
        host_tags = {tag for host in self.hosts for tag in self._get_host_tags(host)}
        range_tags = {tag for entry in self.ranges for tag in entry.tags}
        self._static_tags = (host_tags | range_tags) - self.client_dependent_tags
        # A domain for an address range takes precedence over the global one, regardless of their order.
        self._domain_options = sorted(self.filter_options("domain"), key=lambda option: len(option.fields) > 1)
        self._is_dns_enabled = is_dns_enabled(options)
        self._ignore_conditions = [
            [word.removeprefix("tag:") for word in option.fields] for option in self.filter_options("dhcp-ignore")
        ]

    def _add_option(self, option: Option) -> None:
        if option.name == "dhcp-range":
            entry = parse_range_entry(option, self.host_addresses)
            if entry:
                self.ranges.append(entry)
        elif option.name == "dhcp-host":
            self.hosts.append(parse_host_entry(option))
        elif option.name in ("dhcp-option", "dhcp-option-force"):
            self.option_entries.append(parse_option_entry(option))

    def filter_options(self, *names: str) -> Iterator[Option]:
        return (option for option in self.options if option.name in names)

    def _list_host_addresses(self, network: str) -> list[LocalAddress]:
        return [local for local in self.host_addresses if is_in_network(local.address, network)]

    def populate_server(self, server: DhcpServer) -> None:
        ranges = [entry for entry in self.ranges if get_address_family(entry.first) == server.family]
        subnets: dict[str, DhcpSubnet] = {}
        for entry in ranges:
            location = entry.option.location
            settings = self.resolve_settings(entry, None, entry.first)
            subnet = subnets.setdefault(entry.network, DhcpSubnet(entry.network, location, settings))
            if entry.is_dynamic:
                clients = self._classify_permitted_clients(entry)
                subnet.ranges.append(DhcpRange(entry.first, entry.last, location, settings, clients))
        server.subnets = list(subnets.values())
        server.reservations = [
            self._build_reservation(host, ranges, server.family)
            for host in self.hosts
            if filter_by_family(server.family, host.addresses) or not host.addresses
        ]
        server.uncertainties = [
            SourceMessage(option.location, f"{option.name} can add hosts, and is not evaluated")
            for option in self.filter_options("read-ethers", "conf-script")
        ]
        for entry in ranges:
            option = self._find_disabling_option(entry.network)
            if option:
                message = f"this option disables DHCP on the interface for {entry.network}"
                server.uncertainties.append(SourceMessage(option.location, message))
                server.excluded_interfaces += [local.interface for local in self._list_host_addresses(entry.network)]

    def _find_disabling_option(self, network: str) -> Option | None:
        """Return the first option that prevents dnsmasq from serving DHCP on this host's interfaces in `network`."""
        interfaces = {local.interface for local in self._list_host_addresses(network)}
        if not interfaces:
            return None

        def matches_interface(option: Option) -> bool:
            return any(fnmatch.filter(interfaces, pattern) for pattern in option.fields)

        for option in self.filter_options("except-interface", "no-dhcp-interface"):
            if matches_interface(option):
                return option
        if any(map(matches_interface, self.filter_options("interface"))):
            return None
        interface_addresses = {local.address for local in self.host_addresses if local.interface in interfaces}
        for option in self.filter_options("listen-address"):
            if interface_addresses.intersection(map(normalize_address, option.fields)):
                return None
        return next(self.filter_options("interface", "listen-address"), None)

    def find_range(self, address: str, host: HostEntry | None = None) -> RangeEntry | None:
        """Return the range whose settings apply to `host` at `address`."""

        def get_rank(entry: RangeEntry) -> tuple[bool, bool]:
            # dnsmasq prefers the range that contains the address, and then a static range.
            contains_address = entry.is_dynamic and is_in_range(address, entry.first, entry.last)
            return not contains_address, entry.is_dynamic

        host_tags = self._get_host_tags(host)
        candidates = [entry for entry in reversed(self.ranges) if is_in_network(address, entry.network)]
        matching = [entry for entry in candidates if _matches_tags(entry.conditions, host_tags | entry.tags)]
        return min(matching or candidates, key=get_rank, default=None)

    def _build_reservation(self, host: HostEntry, ranges: list[RangeEntry], family: int) -> Reservation:
        prefix_network = ranges[0].network if ranges else None
        addresses = [_add_ipv6_prefix(address, prefix_network) for address in filter_by_family(family, host.addresses)]
        range_entry = self.find_range(addresses[0], host) if addresses else None
        tags = self._get_host_tags(host)
        if range_entry:
            settings = self.resolve_settings(range_entry, host, addresses[0])
            tags |= range_entry.tags
        else:
            settings = DhcpSettings(host.lease_seconds, hostname=host.name)
        reservation = host.build_reservation(addresses, settings)
        for option, conditions in zip(self.filter_options("dhcp-ignore"), self._ignore_conditions):
            unknown_conditions = [tag for tag in conditions if tag.lstrip(_NEGATIONS) not in self._static_tags]
            known_conditions = [tag for tag in conditions if tag not in unknown_conditions]
            if not _matches_tags(known_conditions, tags):
                continue
            if not unknown_conditions:
                reservation.ignored = True
            # A rule for a tag that only some clients get, such as bootp, is assumed not to match unless it is negated.
            elif not reservation.uncertainty and any(tag[:1] in _NEGATIONS for tag in unknown_conditions):
                message = "whether this line ignores the node is not evaluated"
                reservation.uncertainty = SourceMessage(option.location, message)
        return reservation

    def _classify_permitted_clients(self, entry: RangeEntry) -> str:
        """Return DhcpRange.clients for `entry`."""
        conditions = set(entry.conditions) - entry.tags
        ignores_unknown = ["!known"] in self._ignore_conditions or ["#known"] in self._ignore_conditions
        if conditions == {"known"} or ignores_unknown:
            return dhcp.KNOWN
        if not conditions:
            return dhcp.ALL
        return dhcp.UNKNOWN if conditions == {"!known"} else dhcp.SOME

    def resolve_settings(self, range_entry: RangeEntry, host: HostEntry | None, address: str) -> DhcpSettings:
        """Return the settings that `host`, or a client without a dhcp-host, gets with `address` in `range_entry`."""
        family = get_address_family(address)
        settings = DhcpSettings(hostname=host.name if host else "")
        lease_source = host if host and host.lease_seconds else range_entry
        settings.lease_seconds = lease_source.lease_seconds or DEFAULT_LEASE_SECONDS[family]
        settings.locations["lease_seconds"] = lease_source.option.location
        server_addresses = [local.address for local in self._list_host_addresses(range_entry.network)[:1]]
        # By default, dnsmasq sends its own address as the router and the DNS server.
        default_names = ["routers"] if family == 4 else []
        if self._is_dns_enabled:
            default_names.append("resolvers")
        for name in default_names:
            setattr(settings, name, server_addresses)
            if not server_addresses:
                settings.uncertainties[name] = SourceMessage(range_entry.option.location, _SERVER_ADDRESS_UNCERTAINTY)
        if family == 4:
            self._apply_domain_options(settings, address)
        for name, codes in OPTIONS[family].items():
            entries = [entry for entry in self.option_entries if entry.code in codes]
            self._apply_option_entries(settings, name, entries, range_entry, host, server_addresses)
        if family == 4:
            self._record_classless_routes(settings)
        return settings

    def _apply_domain_options(self, settings: DhcpSettings, address: str) -> None:
        for option in self._domain_options:
            if is_in_domain_range(option.fields, address):
                settings.domain = normalize_name(option.fields[0])
                settings.locations["domain"] = option.location

    def _record_classless_routes(self, settings: DhcpSettings) -> None:
        for entry in self.option_entries:
            if entry.code in ("121", "option:classless-static-route") and "0.0.0.0/0" in entry.values:
                message = "these classless static routes may include the default route"
                settings.uncertainties["routers"] = SourceMessage(entry.option.location, message)

    def _get_host_tags(self, host: HostEntry | None) -> set[str]:
        if host is None:
            return set()
        tags = set(host.tags)
        for tag, mac_pattern in self._mac_tag_rules:
            if any(fnmatch.fnmatch(mac, mac_pattern.lower()) for mac in host.macs):
                tags.add(_strip_set_prefix(tag))
        return tags

    def _apply_option_entries(
        self,
        settings: DhcpSettings,
        name: str,
        entries: list[OptionEntry],
        range_entry: RangeEntry,
        host: HostEntry | None,
        server_addresses: list[str],
    ) -> None:
        """Set the field `name` of `settings` from the one of `entries` that takes precedence."""
        host_tags = self._get_host_tags(host)
        uncertain_entries = []
        matching_entries = []
        for entry in entries:
            if any(tag.lstrip(_NEGATIONS) in self.client_dependent_tags for tag in entry.conditions):
                uncertain_entries.append(entry)
            elif _matches_tags(entry.conditions, host_tags | range_entry.tags):
                matching_entries.append(entry)
        if matching_entries:
            # The order of precedence is the host's tags, the range's tags, no tags; and then the last line.
            selected = max(
                reversed(matching_entries),
                key=lambda entry: (bool(entry.conditions), _matches_tags(entry.conditions, host_tags)),
            )
            _set_option(settings, name, selected, server_addresses)
        if uncertain_entries:
            location = uncertain_entries[0].option.location
            settings.uncertainties[name] = SourceMessage(location, "its tag depends on what the client sends")


def _set_option(settings: DhcpSettings, name: str, entry: OptionEntry, server_addresses: list[str]) -> None:
    settings.locations[name] = entry.option.location
    settings.uncertainties.pop(name, None)
    if name not in dhcp.ADDRESS_LISTS:
        domains = list(map(normalize_name, entry.values))
        setattr(settings, name, domains if name == "search" else next(iter(domains), ""))
        return
    addresses = []
    for value in entry.values:
        address = normalize_address(value) or ""
        addresses += server_addresses if address in _SERVER_ADDRESS_PLACEHOLDERS else [address]
    setattr(settings, name, addresses)
    if entry.values and not addresses:
        settings.uncertainties[name] = SourceMessage(entry.option.location, _SERVER_ADDRESS_UNCERTAINTY)


def _strip_set_prefix(word: str) -> str:
    return re.sub("^(set|net):", "", word)


def _matches_tags(conditions: list[str], tags: set[str]) -> bool:
    for condition in conditions:
        is_negated = condition.startswith(tuple(_NEGATIONS))
        if (condition.lstrip(_NEGATIONS) in tags) == is_negated:
            return False
    return True
