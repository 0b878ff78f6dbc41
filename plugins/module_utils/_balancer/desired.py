"""The desired state of one load balancer port, and its parsing from module parameters."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._editing import values
from .._models.balancer import BackendServer
from .._module import validate_port

_MEMBERS = {
    "type": "list",
    "elements": "dict",
    "default": [],
    "options": {
        "name": {"type": "str", "required": True},
        "address": {"type": "str", "required": True},
        "fqdn": {"type": "str"},
        "aliases": {"type": "list", "elements": "str", "default": []},
        "backup": {"type": "bool", "default": False},
    },
}
SERVICE_OPTIONS = {
    "port": {"type": "int", "required": True},
    "name": {"type": "str"},
    "address": {"type": "str"},
    "server_names": {"type": "list", "elements": "str", "default": []},
    "nodes": {"type": "list", "elements": "str", "default": []},
    "members": _MEMBERS,
    "absent_members": _MEMBERS,
    "passthrough": {"type": "bool", "default": False},
    "health_check": {"type": "bool", "default": False},
    "roundrobin": {"type": "bool", "default": False},
    "own_address": {"type": "bool", "default": False},
    "absent": {"type": "bool", "default": False},
}


@dataclass
class Member:
    name: str
    address: str
    fqdn: str = ""
    aliases: list[str] = field(default_factory=list)
    backup: bool = False

    @property
    def identifiers(self) -> set[str]:
        return {self.address, self.fqdn, *self.aliases} - {""}


@dataclass
class DesiredService:
    port: int
    name: str
    address: str = ""
    server_names: list[str] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)
    members: list[Member] = field(default_factory=list)
    absent_members: list[Member] = field(default_factory=list)
    passthrough: bool = False
    health_check: bool = False
    roundrobin: bool = False
    own_address: bool = False
    absent: bool = False

    @property
    def identifiers(self) -> set[str]:
        """The hostnames and addresses of the cluster's nodes."""
        return set(self.nodes).union(*(member.identifiers for member in self.members + self.absent_members))


def matches_identifiers(server: BackendServer, identifiers: set[str]) -> bool:
    """Return whether `server` has one of `identifiers` as its host or address.

    Different clusters use the same short hostnames, so a short name matches only if it does not resolve.
    """
    if identifiers.intersection([server.host, *server.addresses]):
        return True
    short_names = {name.partition(".")[0] for name in identifiers if not name[0].isdigit() and ":" not in name}
    return server.host in short_names and not server.addresses


def allocate_name(candidates: list[str], used_names: set[str]) -> str:
    """Return the first of `candidates` that is not in `used_names`, with a suffix if all are, and add it there."""
    name = next((name for name in candidates if name and name not in used_names), candidates[0])
    while name in used_names:
        name += "-2"
    used_names.add(name)
    return name


def parse_service(params: dict[str, Any]) -> DesiredService:
    def parse_members(key: str) -> list[Member]:
        return [
            Member(
                values.validate_name(member["name"]),
                values.validate_host(member["address"]),
                values.validate_name(member["fqdn"]) if member["fqdn"] else "",
                list(map(values.validate_host, member["aliases"])),
                member["backup"],
            )
            for member in params[key]
        ]

    return DesiredService(
        port=validate_port(params["port"]),
        name=values.validate_name(params["name"] or f"openshift-{params['port']}"),
        address=values.validate_address(params["address"]) if params["address"] else "",
        server_names=values.validate_names(params["server_names"]),
        nodes=list(map(values.validate_host, params["nodes"])),
        members=parse_members("members"),
        absent_members=parse_members("absent_members"),
        passthrough=params["passthrough"],
        health_check=params["health_check"],
        roundrobin=params["roundrobin"],
        own_address=params["own_address"] and bool(params["address"]),
        absent=params["absent"],
    )
