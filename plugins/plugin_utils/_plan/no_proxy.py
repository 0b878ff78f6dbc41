"""Evaluates noProxy lists in the same way as Go."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._addresses import (
    is_in_domain,
    is_in_network,
    normalize_address,
    normalize_name,
    parse_address,
    split_endpoint,
)
from .networks import normalize_cidr
from .schema import SUBDOMAIN


def is_valid_entry(entry: str) -> bool:
    """Return whether the installer, which is stricter than Go, accepts the noProxy `entry`."""
    is_domain = SUBDOMAIN.fullmatch(entry.removeprefix(".").removesuffix("."))
    return bool(is_domain or normalize_cidr(entry) or (normalize_address(entry) and entry == entry.strip("[] \n")))


def should_bypass_proxy(host: str, port: int, entries: Iterable[str]) -> bool:
    """Return whether `entries` match `host` and `port`. A CIDR matches only IP literals: names are not resolved."""
    address = normalize_address(host)
    if host == "localhost" or (address and parse_address(address).is_loopback):
        return True
    return any(_matches_entry(entry.strip().lower(), address or host, port) for entry in entries if entry.strip())


def _matches_entry(entry: str, host: str, port: int) -> bool:
    if entry == "*" or normalize_cidr(entry):
        return entry == "*" or bool(normalize_address(host) and is_in_network(host, entry))
    name, entry_port = split_endpoint(entry, port)
    if entry_port != port or normalize_address(name) or normalize_address(host):
        return entry_port == port and normalize_address(name) == host
    name = normalize_name(name.removeprefix("*"))
    return host.endswith(name) if name.startswith(".") else bool(name) and is_in_domain(host, name)
