"""Edits of a load balancer."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any, Final, TypedDict

from ...module_utils._addresses import normalize_address
from ...module_utils._balancer.desired import Member
from ...module_utils._json import to_json
from . import kinds
from .fix import ASSIGNS_IDENTIFIER, Edit, Footprint

_MEMBER_KEYS: Final = ("members", "absent_members")


class PoolChanges(TypedDict, total=False):
    """The options of `haproxy_config` that change one service."""

    members: list[Member]
    absent_members: list[Member]
    passthrough: bool
    health_check: bool
    roundrobin: bool
    own_address: bool
    absent: bool


@dataclass
class SetService(Edit):
    kind = kinds.BALANCER
    port: int
    name: str
    address: str
    server_names: list[str]
    # The names and addresses by which the editor recognises the cluster's own servers.
    node_identifiers: list[str]
    changes: PoolChanges

    def get_footprint(self) -> Footprint:
        identifiers = [value for member in _list_members(self.changes) for value in sorted(member.identifiers)]
        if self.changes.get("absent"):
            identifiers += self.node_identifiers
        names = [value for value in identifiers if not normalize_address(value)]
        addresses = [value for value in identifiers if normalize_address(value)]
        effects = [ASSIGNS_IDENTIFIER] if self.changes.get("members") else []
        return Footprint(names, [self.address, *addresses], effects=effects)

    def to_options(self) -> dict[str, Any]:
        service = {"port": self.port, "name": self.name, "address": self.address, "server_names": self.server_names}
        return {"services": [{**service, "nodes": self.node_identifiers, **to_json(self.changes)}]}

    def exclude_identifiers(self, identifiers: Set[str]) -> Edit | None:
        node_identifiers = [value for value in self.node_identifiers if value not in identifiers]
        if self.address in identifiers or (self.changes.get("absent") and node_identifiers != self.node_identifiers):
            return None
        changes = self.changes.copy()
        for key in _MEMBER_KEYS:
            if key in changes:
                changes[key] = [member for member in changes[key] if identifiers.isdisjoint(member.identifiers)]
        if _list_members(self.changes) and not _list_members(changes):
            return None
        return replace(self, node_identifiers=node_identifiers, changes=changes)


def _list_members(changes: PoolChanges) -> list[Member]:
    return [*changes.get("members", []), *changes.get("absent_members", [])]
