"""Parses and normalizes IP addresses, MAC addresses and host names, which are passed around as canonical strings."""

from __future__ import annotations

import ipaddress
import itertools
import re
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import TypeVar, Union

Address = Union[ipaddress.IPv4Address, ipaddress.IPv6Address]
Network = Union[ipaddress.IPv4Network, ipaddress.IPv6Network]
H = TypeVar("H", bound=Hashable)
_PLAIN_IPV4 = re.compile(r"\.".join([r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"] * 4))
_HOST_NAME = re.compile(r"(?=.{1,253}$)([a-z0-9]([a-z0-9_-]{0,61}[a-z0-9])?(\.|$))+")


@lru_cache(maxsize=32768)
def parse_address(text: str) -> Address:
    return ipaddress.ip_address(text.partition("%")[0])


@lru_cache(maxsize=2048)
def parse_network(text: str) -> Network:
    return ipaddress.ip_network(text, strict=False)


def normalize_address(text: str) -> str | None:
    if _PLAIN_IPV4.fullmatch(text):  # Fast path: a zone can contain 100,000 addresses, and ipaddress is slow.
        return text
    try:
        return str(parse_address(text.strip().removeprefix("[").removesuffix("]")))
    except ValueError:
        return None


def normalize_network(text: str) -> str | None:
    try:
        return str(parse_network(text.strip()))
    except ValueError:
        return None


def normalize_mac(text: str) -> str | None:
    text = text.strip().lower()
    if re.fullmatch(r"[0-9a-f]{12}|[0-9a-f]{4}(\.[0-9a-f]{4}){2}", text):
        return bytes.fromhex(text.replace(".", "")).hex(":")
    if re.fullmatch(r"[0-9a-f]{1,2}([:-][0-9a-f]{1,2}){5}", text):
        return ":".join(part.zfill(2) for part in re.split("[:-]", text))
    return None


def normalize_name(text: str) -> str:
    return text.strip().rstrip(".").lower()


def normalize_host_name(text: str) -> str | None:
    return normalize_name(text) if _HOST_NAME.fullmatch(normalize_name(text)) else None


def normalize_host(text: str) -> str | None:
    return normalize_address(text) or normalize_host_name(text)


def get_address_family(address_or_network: str) -> int:
    return 6 if ":" in address_or_network else 4


def filter_by_family(family: int, addresses: Iterable[str]) -> list[str]:
    return [address for address in addresses if get_address_family(address) == family]


def is_in_network(address: str, *networks: str) -> bool:
    return any(parse_address(address) in parse_network(network) for network in networks)


def is_in_range(address: str, first: str, last: str) -> bool:
    if get_address_family(address) != get_address_family(first):
        return False
    return int(parse_address(first)) <= int(parse_address(address)) <= int(parse_address(last))


def overlaps_any_network(network: str, *others: str) -> bool:
    return any(
        parse_network(network).overlaps(parse_network(other))
        for other in filter_by_family(get_address_family(network), others)
    )


def is_in_domain(name: str, domain: str) -> bool:
    return not domain or name == domain or name.endswith("." + domain)


def count_shared_labels(name: str, other: str) -> int:
    """Return the number of trailing DNS labels that `name` and `other` have in common."""
    pairs = zip(reversed(name.split(".")), reversed(other.split(".")))
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))


def get_reverse_name(address: str) -> str:
    return parse_address(address).reverse_pointer


def get_enclosing_zone(pointer_name: str) -> str:
    """Return the reverse zone of the /24 or /64 that contains `pointer_name`."""
    return pointer_name.split(".", 1 if pointer_name.endswith(".in-addr.arpa") else 16)[-1]


def format_endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def split_endpoint(text: str, default_port: int) -> tuple[str, int]:
    match = re.fullmatch(r"\[(.+)\]:(\d+)|([^:]+):(\d+)", text)
    if not match:
        return text.strip("[]"), default_port
    return match[1] or match[3], int(match[2] or match[4])


def normalize_resolver(text: str) -> str | None:
    """Return `text` as "address" or "address:port", omitting port 53. Return None if it is invalid."""
    host, port = split_endpoint(text.strip(), 53)
    address = normalize_address(host)
    if address is None or not 0 < port < 65536:
        return None
    address += "".join(host.partition("%")[1:])
    return address if port == 53 else format_endpoint(address, port)


def remove_duplicates(items: Iterable[H]) -> list[H]:
    return list(dict.fromkeys(items))


def split_range(first: str, last: str, excluded: Iterable[str]) -> list[tuple[str, str]]:
    """Return the (first, last) pairs that remain of the range `first` to `last` without the addresses in `excluded`."""
    start = int(parse_address(first))
    address_type = type(parse_address(first))
    boundaries = sorted({int(parse_address(address)) for address in excluded if is_in_range(address, first, last)})
    ranges = []
    for boundary in [*boundaries, int(parse_address(last)) + 1]:
        if start < boundary:
            ranges.append((str(address_type(start)), str(address_type(boundary - 1))))
        start = boundary + 1
    return ranges
