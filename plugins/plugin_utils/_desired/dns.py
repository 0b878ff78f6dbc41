"""Edits of a DNS server. `clients` are the addresses by which BIND selects the views to edit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import kinds
from .fix import ASSIGNS_IDENTIFIER, Edit, Footprint


def _get_record_footprint(name: str, record_type: str, values: list[str], effects: list[str]) -> Footprint:
    if record_type in ("A", "AAAA"):
        return Footprint(names=[name], addresses=values, effects=effects)
    return Footprint(names=[name, *values], effects=effects)


@dataclass
class SetRecord(Edit):
    """Without `values`, the record is removed. Unless `exclusive`, other values of its type stay."""

    kind = kinds.DNS
    name: str
    type: str
    values: list[str]
    exclusive: bool
    # The zone to create if none contains the name.
    zone: str
    clients: list[str]

    def get_footprint(self) -> Footprint:
        return _get_record_footprint(self.name, self.type, self.values, [ASSIGNS_IDENTIFIER])

    def to_options(self) -> dict[str, Any]:
        record = {"name": self.name, "type": self.type, "values": self.values, "exclusive": self.exclusive}
        return {"records": [{**record, "zone": self.zone}], "clients": self.clients}

    def requires_complete_fix(self) -> bool:
        # A wildcard must stay while a name that it answers cannot be set.
        return not self.values


@dataclass
class RemoveRecordValue(Edit):
    kind = kinds.DNS
    name: str
    type: str
    value: str
    # The zone to remove once it is empty.
    zone: str
    clients: list[str]

    def get_footprint(self) -> Footprint:
        return _get_record_footprint(self.name, self.type, [self.value], [])

    def to_options(self) -> dict[str, Any]:
        record = {"name": self.name, "type": self.type, "values": [], "absent": [self.value], "exclusive": False}
        return {"records": [{**record, "zone": self.zone}], "clients": self.clients}


@dataclass
class AddForwarder(Edit):
    kind = kinds.DNS
    zone: str
    servers: list[str]
    test_name: str
    clients: list[str]
    # The networks for which recursion may be turned on.
    recursion_for: list[str] | None = None

    def get_footprint(self) -> Footprint:
        return Footprint(names=[self.zone, self.test_name])

    def to_options(self) -> dict[str, Any]:
        forwarder = {"zone": self.zone, "servers": self.servers, "test_name": self.test_name, "private": True}
        if self.recursion_for is not None:
            forwarder["recursion_for"] = self.recursion_for
        return {"forwarders": [forwarder], "clients": self.clients}


@dataclass
class AllowQueries(Edit):
    kind = kinds.DNS
    networks: list[str]
    clients: list[str]

    def get_footprint(self) -> Footprint:
        return Footprint()

    def to_options(self) -> dict[str, Any]:
        return {"networks": self.networks, "clients": self.clients}
