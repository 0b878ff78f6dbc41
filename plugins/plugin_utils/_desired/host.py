"""Edits of a server's firewall, SELinux policy and services. They touch no machine's name, address or MAC."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import kinds
from .fix import ENABLES_BOOT, Edit, Footprint
from .kinds import RepairKind


@dataclass
class OpenPort(Edit):
    port: int
    protocol: str
    zone: str
    # Empty for all sources.
    sources: list[str]
    kind: RepairKind = kinds.FIREWALL

    def get_footprint(self) -> Footprint:
        return Footprint(effects=[ENABLES_BOOT] if self.kind is kinds.BOOT else [])

    def to_options(self) -> dict[str, Any]:
        return {"ports": [{"port": self.port, "protocol": self.protocol, "zone": self.zone, "sources": self.sources}]}


@dataclass
class AllowHaproxyInSelinux(Edit):
    kind = kinds.FIREWALL

    def get_footprint(self) -> Footprint:
        return Footprint()

    def to_options(self) -> dict[str, Any]:
        return {"selinux": True}


@dataclass
class StartDaemon(Edit):
    kind: RepairKind

    def get_footprint(self) -> Footprint:
        return Footprint()

    def to_options(self) -> dict[str, Any]:
        # `services` is a required option of the balancer's module.
        return {"start": True, "services": []} if self.kind is kinds.BALANCER else {"start": True}
