"""Builds the edits that make Kea serve a network."""

from __future__ import annotations

import re
from typing import Any

from ..._addresses import overlaps_any_network
from ..._editing.workspace import Splice
from . import editing
from .config import KeaConfig
from .syntax import JsonNode

# These values identify the entries of the sample configuration in Kea's packages.
_SAMPLE_MAC = "1a:1b:1c:1d:1e:1f"
_SAMPLE_SERVER_HOSTNAME = "hal9000"
_SAMPLE_OPTION_DATA = re.compile(r"192\.0\.2\.1, 192\.0\.2\.2|example\.org|mydomain\.example\.com.*|EST5EDT.*|0xf0")


def build_subnet_edits(config: KeaConfig, network: str, interfaces: list[str]) -> list[Splice]:
    """Return the next step: remove the sample entries, then add a subnet for `network`, then add `interfaces`."""
    root = config.root
    section = root.members.get("interfaces-config")
    interface_nodes = section.get_items("interfaces") if section else []
    configured_interfaces = [str(node.scalar).partition("/")[0] for node in interface_nodes]
    if not configured_interfaces:
        splices = _remove_sample_entries(root)
        if splices:
            return splices
    if not any(overlaps_any_network(existing, network) for existing, _ in config.subnets):
        return _append_subnet(config, network)
    missing_interfaces = [name for name in interfaces if name not in configured_interfaces]
    if not missing_interfaces or "*" in configured_interfaces:
        return []
    if section:
        return editing.prepend_items(section, "interfaces", missing_interfaces)
    return editing.set_members(root, {"interfaces-config": {"interfaces": missing_interfaces}})


def _append_subnet(config: KeaConfig, network: str) -> list[Splice]:
    # Kea numbers subnets without an ID by position, and leases reference that number, so the new subnet goes last.
    subnet_ids = [chain[-1].get("id") for _, chain in config.subnets]
    members: dict[str, Any] = {}
    if all(subnet_ids):
        members["id"] = max(subnet_ids, default=0) + 1
    members["subnet"] = network
    return editing.append_object(config.root, "subnet4", members)


def _is_sample_entry(key: str, node: JsonNode) -> bool:
    if key == "option-data":
        return bool(_SAMPLE_OPTION_DATA.fullmatch(str(node.get("data"))))
    if key == "client-classes":
        return bool(node.get("server-hostname") == _SAMPLE_SERVER_HOSTNAME)
    return any(host.get("hw-address") == _SAMPLE_MAC for host in node.get_items("reservations"))


def _remove_sample_entries(root: JsonNode) -> list[Splice]:
    """Remove the package's sample entries, which would send example options and a boot file to the nodes."""
    splices = []
    for key in ("option-data", "client-classes", "subnet4"):
        samples = [node for node in root.get_items(key) if _is_sample_entry(key, node)]
        if not samples:
            continue
        if samples != root.get_items(key):
            splices += editing.remove_item(root.members[key], samples[0])
        elif key == "client-classes":
            splices += editing.remove_member(root, key)  # Kea rejects an empty list of classes.
        else:
            splices += editing.set_members(root, {key: []})
    return splices
