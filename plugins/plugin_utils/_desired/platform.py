"""Edits of install-config, and of objects in vCenter, Neutron and OVN. `changes` are options of the kind's plugin."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils._probes.ovn import OvnAccess
from .._plan.model import Node
from . import kinds
from .fix import ASSIGNS_IDENTIFIER, Edit, Footprint


@dataclass
class EditInstallConfig(Edit):
    kind = kinds.INSTALL_CONFIG
    path: str
    changes: dict[str, Any]

    def get_footprint(self) -> Footprint:
        return Footprint(files=[self.path])

    def to_options(self) -> dict[str, Any]:
        return {"path": self.path, **self.changes}


@dataclass
class TrustAuthority(Edit):
    kind = kinds.VSPHERE
    pem: str

    def get_footprint(self) -> Footprint:
        return Footprint()

    def to_options(self) -> dict[str, Any]:
        return {"authorities": [self.pem]}


@dataclass
class EditVcenter(Edit):
    kind = kinds.VSPHERE
    endpoint: dict[str, Any]
    install_config_path: str
    changes: dict[str, Any]
    # The planned node whose virtual machine is reconfigured, if any.
    node: Node | None

    def get_footprint(self) -> Footprint:
        if self.node is None:
            return Footprint()
        return Footprint([self.node.fqdn], self.node.addresses, [self.node.mac])

    def to_options(self) -> dict[str, Any]:
        return {"jobs": [{"door": self.endpoint, **self.changes}], "install_config": self.install_config_path}


@dataclass
class EditNeutron(Edit):
    """Its objects are named by their IDs in the user's own project."""

    kind = kinds.OPENSTACK
    cloud: str
    install_directory: str
    authorities_pem: str
    changes: dict[str, Any]

    def get_footprint(self) -> Footprint:
        return Footprint()

    def to_options(self) -> dict[str, Any]:
        connection_options = {
            "cloud": self.cloud,
            "folder": self.install_directory,
            "authorities": self.authorities_pem,
        }
        return {**connection_options, **self.changes}


@dataclass
class EditOvnRecords(Edit):
    kind = kinds.OVN
    switch_id: str
    access: OvnAccess
    # The addresses of each name that OVN will answer.
    records: dict[str, list[str]]
    # The row that already contains `records`, and only needs to be attached to the switch.
    row_id: str = ""

    def get_footprint(self) -> Footprint:
        addresses = [address for values in self.records.values() for address in values]
        return Footprint(list(self.records), addresses, effects=[ASSIGNS_IDENTIFIER])

    def to_options(self) -> dict[str, Any]:
        options = {
            "switch": self.switch_id,
            "northbound": self.access.northbound,
            "southbound": self.access.southbound,
            # A tuple is not merged with that of another edit, so repeated words stay.
            "command_prefix": tuple(self.access.prefix),
        }
        if self.row_id:
            return {**options, "attach": [self.row_id]}
        return {**options, "records": [{"name": name, "addresses": values} for name, values in self.records.items()]}
