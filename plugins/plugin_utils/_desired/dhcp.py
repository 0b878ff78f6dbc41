"""Edits of a DHCP server."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._addresses import normalize_mac
from . import kinds
from .fix import ASSIGNS_IDENTIFIER, Edit, Footprint


@dataclass
class SetReservation(Edit):
    kind = kinds.DHCP
    name: str
    mac: str
    address: str
    is_template: bool = False

    def get_footprint(self) -> Footprint:
        return Footprint([self.name], [self.address], [self.mac], effects=[ASSIGNS_IDENTIFIER])

    def to_options(self) -> dict[str, Any]:
        return {"reservations": [{"name": self.name, "mac": self.mac, "address": self.address}]}


@dataclass
class RemoveReservation(Edit):
    kind = kinds.DHCP
    name: str
    mac: str
    address: str

    def get_footprint(self) -> Footprint:
        return Footprint([self.name], [self.address], [self.mac])

    def to_options(self) -> dict[str, Any]:
        return {"absent_reservations": [{"name": self.name, "mac": self.mac, "address": self.address}]}


@dataclass
class SetLeaseOptions(Edit):
    kind = kinds.DHCP
    network: str
    # The MACs and addresses of the nodes that get `settings`.
    node_identifiers: list[str]
    settings: dict[str, Any]

    def get_footprint(self) -> Footprint:
        macs = [value for value in self.node_identifiers if normalize_mac(value)]
        addresses = [value for value in self.node_identifiers if not normalize_mac(value)]
        return Footprint(addresses=addresses, macs=macs)

    def to_options(self) -> dict[str, Any]:
        return {"scopes": [{"network": self.network, "nodes": self.node_identifiers, **self.settings}]}

    def exclude_identifiers(self, identifiers: Set[str]) -> Edit | None:
        remaining = [value for value in self.node_identifiers if value not in identifiers]
        if self.node_identifiers and not remaining:
            return None
        return replace(self, node_identifiers=remaining)


@dataclass
class ExcludeFromRange(Edit):
    kind = kinds.DHCP
    address: str

    def get_footprint(self) -> Footprint:
        return Footprint(addresses=[self.address])

    def to_options(self) -> dict[str, Any]:
        return {"excluded": [self.address]}


@dataclass
class AddSubnet(Edit):
    kind = kinds.DHCP
    network: str

    def get_footprint(self) -> Footprint:
        return Footprint()

    def to_options(self) -> dict[str, Any]:
        return {"subnets": [self.network]}
