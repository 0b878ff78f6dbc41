"""Detects, without running Kea, common errors for which it rejects its configuration."""

from __future__ import annotations

from collections.abc import Iterator

from ..._addresses import is_in_network
from ..._models.dhcp import DhcpServer
from ..._parsing import lint
from ..._parsing.source import SourceMessage
from ..._system.daemon import DaemonInstance
from . import reader, syntax
from .config import parse_pool_bounds
from .syntax import JsonNode

_INTEGER_KEYS = lint.make_word_set(
    "id valid-lifetime max-valid-lifetime min-valid-lifetime renew-timer rebind-timer code"
)
_LIST_KEYS = lint.make_word_set(
    "subnet4 subnet6 pools option-data reservations interfaces shared-networks client-classes loggers"
)
_KNOWN_KEYS = _INTEGER_KEYS | _LIST_KEYS
_KNOWN_KEYS |= lint.make_word_set("""
    Dhcp4 Dhcp6 interfaces-config interface lease-database type persist name data subnet pool hw-address ip-address
    ip-addresses hostname client-class next-server boot-file-name authoritative severity output output_options
    output-options lfc-interval control-socket control-sockets socket-type socket-name test host port space
    csv-format always-send
""")
_OPTION_NAMES = lint.make_word_set("routers domain-name-servers domain-name domain-search dns-servers host-name")
_IDENTIFIER_KEYS = {"hw-address", "duid", "client-id", "circuit-id", "flex-id"}
# Kea does not validate the contents of these.
_FREE_FORM_KEYS = ("user-context", "parameters")


def find_lint_errors(instance: DaemonInstance) -> Iterator[SourceMessage]:
    yield from lint.find_non_ascii_whitespace(instance.files.read_file(instance.config[0]), syntax.TOKENS)
    yield from _check_node(syntax.load_document(instance.files, instance.config[0]))
    config = reader.load_config(instance)
    config.populate_server(DhcpServer(instance.get_status(), instance.family))  # Raises ConfigError for a bad value.
    subnets = [(network, chain[-1]) for network, chain in config.subnets]
    yield from lint.find_duplicates((network, f"the subnet {network}", subnet.location) for network, subnet in subnets)
    yield from lint.find_duplicates(
        (subnet.get("id"), "this id", subnet.location) for _, subnet in subnets if subnet.get("id")
    )
    unique_keys = ["hw-address", "ip-address"] if config.root.get("ip-reservations-unique", True) else ["hw-address"]
    for network, subnet in subnets:
        yield from _check_pools(subnet.get_items("pools"), network)
        yield from _check_reservations(subnet.get_items("reservations"), network, unique_keys)


def _check_pools(pools: list[JsonNode], network: str) -> Iterator[SourceMessage]:
    for pool in pools:
        if not all(is_in_network(address, network) for address in parse_pool_bounds(pool)):
            yield SourceMessage(pool.location, "this pool is outside its subnet")
    yield from lint.find_duplicates((parse_pool_bounds(pool), "this pool", pool.location) for pool in pools)


def _check_reservations(hosts: list[JsonNode], network: str, unique_keys: list[str]) -> Iterator[SourceMessage]:
    for host in hosts:
        if host.get("ip-address") and not is_in_network(host.get("ip-address"), network):
            yield SourceMessage(host.location, "this reservation's address is outside its subnet")
        if _IDENTIFIER_KEYS.isdisjoint(host.members):
            yield SourceMessage(host.location, "this reservation has no hw-address or other identifier")
    for key in unique_keys:
        yield from lint.find_duplicates(
            (str(host.get(key)).lower(), f"this {key}", host.location) for host in hosts if host.get(key)
        )


def _check_node(node: JsonNode) -> Iterator[SourceMessage]:
    for key, member in node.members.items():
        yield from lint.find_misspelling(key, _KNOWN_KEYS, member.location)
        if member.duplicate_location and key in _KNOWN_KEYS:
            yield SourceMessage(member.location, f"{key} is already defined at {member.duplicate_location}")
        if key in _LIST_KEYS and member.first.text != "[":
            yield SourceMessage(member.location, f"{key} must be a list")
        if key in _INTEGER_KEYS and not isinstance(member.scalar, int):
            yield SourceMessage(member.location, f"{key} must be an integer")
        if key == "option-data":
            for option in member.items:
                yield from _check_option(option)
        if key not in _FREE_FORM_KEYS:
            yield from _check_node(member)
    for item in node.items:
        yield from _check_node(item)


def _check_option(option: JsonNode) -> Iterator[SourceMessage]:
    if "code" not in option.members and "space" not in option.members:
        yield from lint.find_misspelling(str(option.get("name")), _OPTION_NAMES, option.location)
    if "code" not in option.members and "name" not in option.members:
        yield SourceMessage(option.location, "this option has no name or code")
