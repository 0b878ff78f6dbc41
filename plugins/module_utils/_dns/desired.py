"""The desired state of a DNS server, and its parsing from module parameters."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._addresses import (
    get_address_family,
    get_reverse_name,
    is_in_domain,
    normalize_address,
    normalize_network,
    parse_network,
)
from .._editing import values
from .._module import BadArgumentError, parse_argument

_MIN_PREFIX_LENGTH = 8
RECORDS_OPTION = {
    "type": "list",
    "elements": "dict",
    "default": [],
    "options": {
        "name": {"type": "str", "required": True},
        "type": {"type": "str", "required": True, "choices": ["A", "AAAA", "PTR", "CNAME"]},
        "values": {"type": "list", "elements": "str", "required": True},
        "exclusive": {"type": "bool", "default": True},
        "zone": {"type": "str"},
        "absent": {"type": "list", "elements": "str", "default": []},
    },
}
FORWARDERS_OPTION = {
    "type": "list",
    "elements": "dict",
    "default": [],
    "options": {
        "zone": {"type": "str", "required": True},
        "servers": {"type": "list", "elements": "str", "required": True},
        "test_name": {"type": "str"},
        "private": {"type": "bool", "default": False},
        "recursion_for": {"type": "list", "elements": "str", "default": []},
    },
}


@dataclass
class DesiredRecord:
    """A record set. Empty `values` removes it. Other values of the same type are removed only if `exclusive`."""

    name: str
    type: str
    values: list[str]
    exclusive: bool = True
    # The zone to create if none contains the name. With `absent`, the zone to remove once it is empty.
    zone: str = ""
    absent: list[str] = field(default_factory=list)

    def conflicts_with(self, value: str) -> bool:
        return value in self.absent or (self.exclusive and value not in self.values)

    def is_satisfied_by(self, actual_values: list[str]) -> bool:
        return set(self.values) <= set(actual_values) and not any(map(self.conflicts_with, actual_values))


@dataclass
class DesiredAccess:
    network: str


@dataclass
class DesiredForwarder:
    zone: str
    servers: list[str] = field(default_factory=list)
    test_name: str = ""
    private: bool = False
    recursion_for: list[str] = field(default_factory=list)


def parse_record(params: dict[str, Any]) -> DesiredRecord:
    record_type = params["type"]
    address = normalize_address(params["name"])
    if address and record_type == "PTR":
        name = get_reverse_name(address)
    else:
        name = values.validate_name(params["name"], wildcard=True)
    is_address_record = record_type in ("A", "AAAA")
    validate_values = values.validate_addresses if is_address_record else values.validate_names
    record_values = validate_values(params["values"])
    absent_values = validate_values(params["absent"])
    if set(record_values) & set(absent_values):
        raise BadArgumentError(f"A value of {name} cannot be in both values and absent.")
    zone = values.validate_name(params["zone"]) if params["zone"] else ""
    if is_address_record and any(
        (get_address_family(value) == 6) != (record_type == "AAAA") for value in record_values
    ):
        raise BadArgumentError(
            f"The {record_type} record of {name} has the wrong address family: {', '.join(record_values)}."
        )
    if record_type == "CNAME" and record_values:
        raise BadArgumentError(f"A CNAME can only be removed: values must be empty for {name}.")
    if not is_in_domain(name, zone):
        raise BadArgumentError(f"{name} is not in the zone {zone}.")
    is_exclusive = params["exclusive"] and not absent_values
    return DesiredRecord(name, record_type, record_values, is_exclusive, zone, absent_values)


def parse_access(text: str) -> DesiredAccess:
    if parse_network(values.validate_network(text)).prefixlen < _MIN_PREFIX_LENGTH:
        raise BadArgumentError(f"networks: a prefix shorter than /{_MIN_PREFIX_LENGTH} would make an open resolver.")
    return DesiredAccess(values.validate_network(text))


def parse_forwarder(params: dict[str, Any]) -> DesiredForwarder:
    if not params["servers"]:
        raise BadArgumentError("A forwarder needs at least one server.")
    test_name = values.validate_name(params["test_name"]) if params["test_name"] else ""
    networks = [parse_argument(text, normalize_network, "a network") for text in params.get("recursion_for") or []]
    if any(parse_network(network).prefixlen < _MIN_PREFIX_LENGTH for network in networks):
        raise BadArgumentError(
            f"recursion_for: a prefix shorter than /{_MIN_PREFIX_LENGTH} would make an open resolver."
        )
    servers = list(map(values.validate_resolver, params["servers"]))
    return DesiredForwarder(
        values.validate_name(params["zone"]), servers, test_name, bool(params.get("private")), networks
    )
