"""Reads the entries of preflight_nodes from a variable or a CSV file."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils._addresses import normalize_address, normalize_host_name, normalize_mac
from ...module_utils._parsing.source import SourceLocation
from ...module_utils._redaction import format_value_safely
from .._errors import InputError
from . import bmc_address, node_table
from .credentials import encode_credentials
from .host_network import TRUE_VALUES
from .model import ROLES, ListedNode, Node
from .nodes import ROLE_ALIASES, make_fqdn
from .variables import format_suggestion, is_unset, parse_values, parse_yaml_value, restore_base_60_mac

_KEYS = ("name", "role", "ip", "mac", "bmc")
_REQUIRED_BMC_KEYS = ("address", "username", "password")
_BMC_EXAMPLES = "redfish://host/redfish/v1/Systems/1 or ipmi://host"
_SKIP_VERIFICATION_KEY = "disableCertificateVerification"


@dataclass(repr=False)
class BmcAccess:
    """The credentials and TLS setting for the BMC of a listed node. They are never stored in the plan."""

    # The base64 of user:password.
    credentials: str
    verifies_certificate: bool


def read_node_list(
    value: Any, domain: str, origins: Sequence[SourceLocation] = ()
) -> tuple[list[ListedNode], dict[str, BmcAccess]]:
    """Return the entries of preflight_nodes, and the access to their BMCs by FQDN. Raises InputError.

    `origins` has the file and line of each entry, as far as Ansible knows them.
    """
    listed_nodes = []
    bmc_access = {}
    owners: dict[str, Node] = {}
    entries = _get_entries(value)
    for index, entry in enumerate(entries):
        label = f"preflight_nodes entry {index + 1}"
        origin = origins[index] if len(origins) == len(entries) else SourceLocation()
        location = f"{label} ({origin})" if origin.file else label
        if isinstance(entry, node_table.NodeRow):
            location = entry.location
            label = f"preflight_nodes: {location}"
            _validate_cells(label, entry)
        node = _read_node(label, entry, domain)
        for identifier in filter(None, (node.fqdn, node.mac, *node.addresses)):
            if owners.setdefault(identifier, node) is not node:
                raise InputError(f"{label}: {owners[identifier].name} and {node.name} both have {identifier}.")
        listed_node = ListedNode(node, location)
        if entry.get("bmc"):
            listed_node.bmc_address, bmc_access[node.fqdn] = _read_bmc(label, entry["bmc"])
        listed_nodes.append(listed_node)
    return listed_nodes, bmc_access


def _get_entries(value: Any) -> Sequence[Any]:
    if is_unset(value):
        return []
    if isinstance(value, str) and node_table.is_path(value):
        return node_table.read_node_table(value)
    entries = parse_yaml_value("preflight_nodes", value) if isinstance(value, str) else value
    if isinstance(entries, str) or not isinstance(entries, Sequence):
        raise InputError("preflight_nodes must be a list of {name, role, ip, mac}.")
    return entries


def _validate_cells(label: str, row: node_table.NodeRow) -> None:
    """Raise InputError with the column of the first invalid cell, and without any text of `row`."""
    role = row["role"].lower()
    rules = [
        ("name", normalize_host_name(row["name"]), "a host name"),
        ("role", ROLE_ALIASES.get(role, role) in ROLES, f"one of the roles {', '.join(ROLES)}"),
        ("ip", row["ip"].strip() and all(map(normalize_address, row["ip"].split())), "an IP address"),
        ("mac", not row["mac"] or normalize_mac(row["mac"]), "a MAC address"),
    ]
    if "bmc" in row:
        rules += [
            ("address", _is_bmc_address(row["bmc"]["address"]), f"a BMC address like {_BMC_EXAMPLES}"),
            ("username", row["bmc"]["username"], "the BMC's user name"),
            ("password", row["bmc"]["password"], "the BMC's password"),
        ]
    for key, is_valid, expected in rules:
        if not is_valid:
            raise InputError(f"{label}: {row.column_labels[key] or f'a column BMC {key}'} must contain {expected}.")


def _is_bmc_address(text: str) -> bool:
    return "@" not in text and bool(bmc_address.parse_bmc_address(text))


def _read_node(label: str, entry: Any, domain: str) -> Node:
    if not isinstance(entry, Mapping):
        raise InputError(f"{label} must be a mapping of name, role, ip and mac.")
    absent_keys = [key for key in _KEYS if key not in entry]
    unknown_keys = [key for key in map(str, entry) if key not in _KEYS]
    for key in unknown_keys:
        suggestions = difflib.get_close_matches(key.lower()[:4], absent_keys, cutoff=0.7)
        if suggestions:
            raise InputError(f"{label} has the key {format_value_safely(key)}. Did you mean {suggestions[0]}?")
    if is_unset(entry.get("name")):
        raise InputError(f"{label} has no name.")
    name = normalize_host_name(str(entry["name"]))
    if not name or str(entry["name"]) != str(entry["name"]).strip("\r\n"):
        raise InputError(f"{label}: the name {format_value_safely(entry['name'])} is not a valid host name.")
    label = f"{label} ({name})"
    for key in ("role", "ip"):
        if is_unset(entry.get(key)):
            raise InputError(f"{label} has no {key}.")
    role = str(entry["role"]).lower()
    role = ROLE_ALIASES.get(role, role)
    if role not in ROLES:
        raise InputError(f"{label}: {format_value_safely(role)} is not a role. {format_suggestion(role, ROLES)}")
    addresses = parse_values(label, entry["ip"], normalize_address, "an IP address")
    return Node(name, role, make_fqdn(name, domain), addresses, _read_mac(label, entry.get("mac")))


def _read_mac(label: str, value: Any) -> str:
    if is_unset(value):
        return ""
    mac = normalize_mac(str(restore_base_60_mac(value)))
    if not mac:
        raise InputError(f"{label}: {format_value_safely(value)} is not a MAC address.")
    return mac


def _read_bmc(label: str, bmc: Any) -> tuple[str, BmcAccess]:
    is_complete = isinstance(bmc, Mapping) and all(map(bmc.get, _REQUIRED_BMC_KEYS))
    if not is_complete or not set(bmc) <= {*_REQUIRED_BMC_KEYS, _SKIP_VERIFICATION_KEY}:
        raise InputError(f"{label}: bmc must be a mapping of address, username and password.")
    address = str(bmc["address"])
    if not _is_bmc_address(address):
        raise InputError(f"{label}: bmc.address must be like {_BMC_EXAMPLES}.")
    credentials = encode_credentials(str(bmc["username"]), str(bmc["password"]))
    return address, BmcAccess(credentials, str(bmc.get(_SKIP_VERIFICATION_KEY)).lower() not in TRUE_VALUES)
