"""Reads the machine, cluster and service networks, with the installer's defaults and deprecated field conversions."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ...module_utils._addresses import get_address_family, normalize_network
from .tree import ConfigFile, Value

MACHINE = "machineNetwork"
CLUSTER = "clusterNetwork"
SERVICE = "serviceNetwork"
DEFAULTS = {MACHINE: "10.0.0.0/16", CLUSTER: "10.128.0.0/14", SERVICE: "172.30.0.0/16"}
_DEFAULT_HOST_PREFIX = 23


@dataclass
class NetworkEntry:
    kind: str
    value: Value
    # Empty if it is malformed.
    network: str
    host_prefix: int = 0
    is_default: bool = False
    # hostPrefix or hostSubnetLength has the wrong type.
    has_prefix_type_error: bool = False

    @property
    def label(self) -> str:
        return f"{'the default ' if self.is_default else ''}{self.kind} {self.network}"


def normalize_cidr(text: str) -> str:
    return (re.fullmatch(r"[0-9A-Fa-f:.]+/[0-9]{1,3}", text) and normalize_network(text)) or ""


def read_networks(config: ConfigFile) -> dict[str, list[NetworkEntry]]:
    networking = config.root.get("networking")

    def make_entries(kind: str, values: list[Value], deprecated_key: str) -> list[NetworkEntry]:
        values = values or list(filter(None, [networking.get(deprecated_key)]))
        return [NetworkEntry(kind, value, normalize_cidr(value.text)) for value in values]

    cluster_values = networking.get(CLUSTER).items or networking.get("clusterNetworks").items
    entries_by_kind = {
        MACHINE: make_entries(MACHINE, [entry.get("cidr") for entry in networking.get(MACHINE).items], "machineCIDR"),
        CLUSTER: list(map(_parse_cluster_network, cluster_values)),
        SERVICE: make_entries(SERVICE, networking.get(SERVICE).items, "serviceCIDR"),
    }
    # The installer writes its default machine network into the state file, so that value is not the user's.
    if config.is_from_state_file and [entry.network for entry in entries_by_kind[MACHINE]] == [DEFAULTS[MACHINE]]:
        entries_by_kind[MACHINE] = []
    for kind, entries in entries_by_kind.items():
        if not entries:
            value = networking.get(kind)
            network = "" if value.has_wrong_type else DEFAULTS[kind]
            entries.append(NetworkEntry(kind, value, network, _DEFAULT_HOST_PREFIX, is_default=True))
    return entries_by_kind


def _parse_cluster_network(entry: Value) -> NetworkEntry:
    network = normalize_cidr(entry.get("cidr").text)
    prefix_value = entry.get("hostPrefix")
    subnet_length_value = entry.get("hostSubnetLength")
    host_prefix = prefix_value.get_int(0)
    host_bits = subnet_length_value.get_int(0)
    if host_bits and not host_prefix:
        address_bits = 32 if get_address_family(network) == 4 else 128
        host_prefix = address_bits - host_bits
    has_type_error = prefix_value.has_wrong_type or subnet_length_value.has_wrong_type
    return NetworkEntry(CLUSTER, entry.get("cidr"), network, host_prefix, has_prefix_type_error=has_type_error)


def get_explicit_networks(entries: list[NetworkEntry]) -> list[str]:
    return [entry.network for entry in entries if entry.network and not entry.is_default]
