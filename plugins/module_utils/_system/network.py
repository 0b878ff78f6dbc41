"""Reads the host's addresses and neighbour table from netlink, and its resolver configuration."""

from __future__ import annotations

import socket
import struct
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from .._addresses import normalize_name, normalize_network, normalize_resolver, parse_address, remove_duplicates
from .._parsing import hosts
from .._parsing.source import SourceFile
from .processes import read_or_empty

_GET_ADDRESSES = 22
_GET_NEIGHBOURS = 30
_DUMP = 0x301
_ERROR = 2
_DONE = 3
_ADDRESS = 1
_LOCAL_ADDRESS = 2
_LINK_ADDRESS = 2
# Neighbour states: NUD_INCOMPLETE | NUD_FAILED, and NUD_REACHABLE.
NEIGHBOUR_UNRESOLVED = 0x21
NEIGHBOUR_REACHABLE = 0x02
_MAX_NAMESERVERS = 3
_STUB_UPSTREAMS = ("/run/systemd/resolve/resolv.conf", "/run/NetworkManager/no-stub-resolv.conf")


@dataclass(frozen=True)
class LocalAddress:
    interface: str
    address: str
    network: str


@dataclass
class ResolverConfig:
    nameservers: list[str] = field(default_factory=list)
    search: list[str] = field(default_factory=list)
    hosts: dict[str, list[str]] = field(default_factory=dict)
    # The servers to which a local stub resolver forwards.
    upstreams: list[str] = field(default_factory=list)


def list_local_addresses() -> list[LocalAddress]:
    """Return the host's addresses, except loopback and link-local ones."""
    local_addresses = []
    for header, attributes in _dump_netlink(_GET_ADDRESSES, "BBBBI"):
        family, prefix, _, _, index = header
        address = socket.inet_ntop(family, attributes.get(_LOCAL_ADDRESS) or attributes[_ADDRESS])
        parsed = parse_address(address)
        if not parsed.is_loopback and not parsed.is_link_local:
            with suppress(OSError):  # The interface can be removed after the dump.
                local_addresses.append(
                    LocalAddress(socket.if_indextoname(index), address, normalize_network(f"{address}/{prefix}") or "")
                )
    return local_addresses


def is_absent_neighbour(address: str) -> bool:
    """Return whether an ARP or NDP request of this host for `address` went unanswered."""
    return bool(read_neighbour_table().get(str(parse_address(address)), (0, ""))[0] & NEIGHBOUR_UNRESOLVED)


def read_neighbour_table() -> dict[str, tuple[int, str]]:
    """Return the state and MAC of each address in the kernel's neighbour table."""
    return {
        socket.inet_ntop(header[0], attributes[_ADDRESS]): (header[2], attributes.get(_LINK_ADDRESS, b"").hex(":"))
        for header, attributes in _dump_netlink(_GET_NEIGHBOURS, "BxxxiHBB")
        if header[0] in (socket.AF_INET, socket.AF_INET6) and _ADDRESS in attributes
    }


def _dump_netlink(request: int, layout: str) -> Iterator[tuple[tuple[int, ...], dict[int, bytes]]]:
    size = struct.calcsize(layout)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as sock:
        sock.send(struct.pack("IHHII", 16 + size, request, _DUMP, 1, 0) + bytes(size))
        while True:
            data = sock.recv(1 << 16)
            while data:
                length, kind = struct.unpack_from("IH", data)
                if kind in (_ERROR, _DONE):
                    return
                yield struct.unpack_from(layout, data, 16), _parse_attributes(data[16 + size : length])
                data = data[(length + 3) & ~3 :]


def _parse_attributes(data: bytes) -> dict[int, bytes]:
    attributes = {}
    while data:
        length, kind = struct.unpack_from("HH", data)
        attributes[kind] = data[4:length]
        data = data[(length + 3) & ~3 :]
    return attributes


def read_resolver_config(names: Iterable[str] = ()) -> ResolverConfig:
    """Read resolv.conf, and the entries of /etc/hosts for `names`."""
    config = ResolverConfig()
    for _, (keyword, *values) in hosts.iter_rows(_read_system_file("/etc/resolv.conf")):
        if keyword == "nameserver" and len(config.nameservers) < _MAX_NAMESERVERS:
            config.nameservers += filter(None, map(normalize_resolver, values[:1]))
        elif keyword in ("search", "domain"):
            config.search = list(filter(None, map(normalize_name, values)))
    config.nameservers = remove_duplicates(config.nameservers) or ["127.0.0.1"]
    upstream_rows = (
        row for path in _STUB_UPSTREAMS for _, row in hosts.iter_rows(_read_system_file(path)) if row[0] == "nameserver"
    )
    config.upstreams = remove_duplicates(filter(None, (normalize_resolver("".join(row[1:2])) for row in upstream_rows)))
    requested_names = set(names)
    for _, address, host_names in hosts.parse_hosts(_read_system_file("/etc/hosts")):
        for name in requested_names.intersection(host_names):
            config.hosts.setdefault(name, []).append(address)
    return config


def _read_system_file(path: str) -> SourceFile:
    return SourceFile(path, read_or_empty(path))


def resolve_names(names: Iterable[str], timeout: float) -> dict[str, list[str]]:
    """Resolve `names` with getaddrinfo. Names that fail or exceed `timeout` are omitted."""
    answers: dict[str, list[str]] = {}
    pending_names = remove_duplicates(names)
    deadline = time.monotonic() + timeout

    def resolve_pending() -> None:
        with suppress(IndexError):
            while time.monotonic() < deadline:
                name = pending_names.pop()
                with suppress(OSError, UnicodeError):
                    answers[name] = remove_duplicates(str(row[4][0]) for row in socket.getaddrinfo(name, None))

    # getaddrinfo cannot be interrupted; daemon threads let the module end without it.
    threads = [threading.Thread(target=resolve_pending, daemon=True) for _ in pending_names[:32]]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    return dict(answers)
