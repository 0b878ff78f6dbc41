"""Model of a host's firewall rules for incoming connections."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

ACCEPT = "accept"
DROP = "drop"
RETURN = "return"
JUMP = "jump"
GOTO = "goto"
DIVERT = "divert"


@dataclass
class PacketMatch:
    """One condition of a filter rule.

    `field` is protocol, port, source, destination, interface, state, family, address_type, packet_type or syn. It is
    empty if the condition is not evaluated.
    In `values`, ports are 'first-last', addresses are networks or 'first-last', and interfaces may end in '*'.
    """

    field: str
    values: list[str]
    negated: bool = False


@dataclass
class FilterRule:
    matches: list[PacketMatch]
    verdict: str
    target: str = ""
    # Identifies the rule in messages.
    label: str = ""


@dataclass
class FilterTable:
    """An nftables or iptables table. Every base chain (the keys of `policies`) must accept a packet."""

    tool: str
    name: str
    families: list[int]
    policies: dict[str, str] = field(default_factory=dict)
    chains: dict[str, list[FilterRule]] = field(default_factory=dict)


@dataclass
class FirewalldZone:
    name: str
    target: str = "default"
    interfaces: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    # Its rich rules, services and ports, in the order in which firewalld applies them.
    rules: list[FilterRule] = field(default_factory=list)
    priority: int = 0


@dataclass
class Firewalld:
    default_zone: str
    zones: list[FirewalldZone] = field(default_factory=list)
    # AllowZoneDrifting: a packet that the source's zone does not match continues to the interface's zone.
    # The default on RHEL 8; removed in firewalld 1.0.
    drifting: bool = False


@dataclass
class Selinux:
    mode: str = "disabled"
    haproxy_connect_any: Optional[bool] = None
    # Ports that local policy labels http_port_t or http_cache_port_t, as 'first-last'.
    http_ports: list[str] = field(default_factory=list)


@dataclass
class Firewall:
    firewalld: Optional[Firewalld] = None
    tables: list[FilterTable] = field(default_factory=list)
    # Why the rules could not be read, and whether the cause is missing privileges.
    read_error: str = ""
    denied: bool = False
    selinux: Selinux = field(default_factory=Selinux)

    JSON_KEYS = {"read_error": "unread"}


def make_syn_match(mask: set[str], required_flags: set[str], negated: bool) -> PacketMatch:
    """Convert a test of the TCP flags in `mask` to a match that a SYN packet either passes or fails."""
    return PacketMatch("syn", ["yes"] if mask & {"syn"} == required_flags else [], negated)


def normalize_port_range(text: str) -> str:
    """Convert a port or a range, such as '80', '80-90' or '1024:', to 'first-last'."""
    first, separator, last = text.replace(":", "-").partition("-")
    default_last = "65535" if separator else first
    return f"{first or 0}-{last or default_last}"
