"""Reads a logical switch's DNS rows from the northbound and southbound databases."""

from __future__ import annotations

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Optional

from .._addresses import is_in_domain, normalize_address, normalize_name
from .._system import commands

NORTH = "ovn-nbctl"
SOUTH = "ovn-sbctl"
# Keys in external_ids that identify the owner of a DNS row.
NEUTRON_OWNER_KEY = "ls_name"
GROUNDCREW_OWNER_KEY = "groundcrew"
# Listing the tables of a large cloud takes several times the probe timeout.
_TIMEOUT_MULTIPLIER = 10


class DatabaseError(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.denied = "permission denied" in message.lower()


@dataclass
class OvnAccess:
    # A command prefix such as `podman exec`, and the database addresses if they are not the defaults.
    prefix: list[str] = field(default_factory=list)
    northbound: str = ""
    southbound: str = ""

    def build_command(self, tool: str, seconds: float) -> list[str]:
        address = self.northbound if tool == NORTH else self.southbound
        return [
            *self.prefix,
            tool,
            f"--timeout={int(seconds) + 1}",
            "--no-leader-only",
            *([f"--db={address}"] if address else []),
        ]

    def run_tool(self, tool: str, seconds: float, *arguments: str) -> str:
        """Run `tool` with `arguments` and return its output. Raises DatabaseError."""
        command = [*self.build_command(tool, seconds), *arguments]
        result = commands.run_command(command, seconds + 5)
        if result and not result.status:
            return result.stdout
        if not result and not commands.find_program(command[0]):
            raise DatabaseError(f"{command[0]} is not installed")
        has_timed_out = not result or "alarm" in result.stderr.lower()
        lines = [] if not result or has_timed_out else result.stderr.strip().splitlines()
        raise DatabaseError(lines[-1][:300] if lines else f"{tool} timed out")

    def read_table(self, tool: str, seconds: float, name: str, *columns: str) -> list[dict[str, Any]]:
        text = self.run_tool(tool, seconds, "--format=json", f"--columns={','.join(columns)}", "list", name)
        try:
            table = json.loads(text[text.index("{") :])
            return [dict(zip(table["headings"], map(_parse_cell, row))) for row in table["data"]]
        except (ValueError, KeyError, TypeError):
            raise DatabaseError(f"{tool} did not print a valid JSON table") from None


def _parse_cell(cell: Any) -> Any:
    """Convert an OVSDB JSON `cell`. A set of one UUID is encoded as a bare UUID, so every UUID becomes a list."""
    if not isinstance(cell, list):
        return cell
    kind, content = cell
    if kind == "map":
        return dict(content)
    if kind == "uuid":
        return [content]
    return [member[1] for member in content]


@dataclass
class SwitchQuery:
    access: OvnAccess
    # The name or ID of the switch, or of its Neutron network.
    switch: str
    # Only records in this domain are returned.
    domain: str = ""


@dataclass
class DnsRow:
    id: str
    records: dict[str, str]
    # True if the row is attached to this switch; false if it is attached to no switch.
    attached: bool
    owner: str = ""
    has_other_keys: bool = False


@dataclass
class LogicalSwitch:
    question: SwitchQuery
    problem: str = ""
    denied: bool = False
    # The names of all matching switches. The fields below are set only if exactly one matches.
    matches: list[str] = field(default_factory=list)
    id: str = ""
    rows: list[DnsRow] = field(default_factory=list)
    # By record name: the port whose dns_name created the record in Neutron's row.
    ports: dict[str, str] = field(default_factory=dict)
    # The records of the switch's southbound DNS rows, or why they could not be read.
    southbound: Optional[list[dict[str, str]]] = None
    southbound_problem: str = ""


def parse_record_addresses(value: str) -> list[str]:
    """Return the addresses that OVN serves for `value`. Spaces separate them, and OVN ignores text after a comma."""
    return list(filter(None, (normalize_address(word.partition(",")[0]) for word in value.split())))


def read_switch(question: SwitchQuery, timeout: float) -> LogicalSwitch:
    switch = LogicalSwitch(question)
    try:
        _read_northbound(switch, timeout)
    except DatabaseError as error:
        return LogicalSwitch(question, str(error), error.denied)
    try:
        switch.southbound = read_southbound_records(switch, timeout) if switch.id else None
    except DatabaseError as error:
        switch.southbound_problem = str(error)
    return switch


def _filter_records(records: dict[str, str], domain: str) -> dict[str, str]:
    """Return the `records` in `domain`, with lower-case values as ovn-northd copies them."""
    return {
        key: value.lower() for key, value in records.items() if not domain or is_in_domain(normalize_name(key), domain)
    }


def _read_northbound(switch: LogicalSwitch, timeout: float) -> None:
    access = switch.question.access
    identifier = switch.question.switch
    seconds = _TIMEOUT_MULTIPLIER * timeout
    access.run_tool(NORTH, timeout, "--columns=_uuid", "list", "NB_Global")
    switches = access.read_table(NORTH, seconds, "Logical_Switch", "_uuid", "name", "external_ids", "dns_records")
    matches = [
        row for row in switches if row["name"] in (identifier, f"neutron-{identifier}") or identifier in row["_uuid"]
    ]
    matches = matches or [row for row in switches if row["external_ids"].get("neutron:network_name") == identifier]
    switch.matches = [row["name"] for row in matches]
    if len(matches) != 1:
        return
    switch.id = matches[0]["_uuid"][0]
    attached_row_ids = {row_id for row in switches for row_id in row["dns_records"]}
    for row in access.read_table(NORTH, seconds, "DNS", "_uuid", "external_ids", "records"):
        row_id = row["_uuid"][0]
        external_ids = row["external_ids"]
        domain_records = _filter_records(row["records"], switch.question.domain)
        if external_ids.get(NEUTRON_OWNER_KEY) == matches[0]["name"]:
            owner = NEUTRON_OWNER_KEY
        elif GROUNDCREW_OWNER_KEY in external_ids:
            owner = GROUNDCREW_OWNER_KEY
        else:
            owner = ""
        # A detached row that names another switch belongs to a deleted network, and is ignored.
        is_detached = (
            row_id not in attached_row_ids
            and bool(domain_records)
            and external_ids.get(NEUTRON_OWNER_KEY) in (None, matches[0]["name"])
        )
        if row_id in matches[0]["dns_records"] or is_detached:
            switch.rows.append(
                DnsRow(row_id, domain_records, not is_detached, owner, len(domain_records) < len(row["records"]))
            )
        if row_id in matches[0]["dns_records"] and owner == NEUTRON_OWNER_KEY and domain_records:
            switch.ports.update(
                _find_port_names(access.run_tool(NORTH, seconds, "show", switch.id), row["records"], domain_records)
            )


def _find_port_names(show_output: str, records: dict[str, str], domain_records: dict[str, str]) -> dict[str, str]:
    """Map the `domain_records` that come from a port's dns_name to that port.

    Neutron writes several keys with the same first label for such a port. A single key was added manually.
    """
    key_counts = Counter((key.partition(".")[0], value.lower()) for key, value in records.items())
    port_by_address = {
        normalize_address(word): port
        for port, details in re.findall(r"(?m)^    port (\S+).*\n((?:        .*\n)*)", show_output)
        for word in re.findall(r"[0-9a-f:.]+", details)
    }
    return {
        key: port_by_address[address]
        for key, value in domain_records.items()
        for address in parse_record_addresses(value)
        if address in port_by_address and key_counts[key.partition(".")[0], value] > 1
    }


def read_southbound_records(switch: LogicalSwitch, timeout: float) -> list[dict[str, str]]:
    access = switch.question.access
    access.run_tool(SOUTH, timeout, "--columns=_uuid", "list", "SB_Global")
    bindings = access.read_table(SOUTH, _TIMEOUT_MULTIPLIER * timeout, "Datapath_Binding", "_uuid", "external_ids")
    datapath_ids = {
        binding["_uuid"][0] for binding in bindings if binding["external_ids"].get("logical-switch") == switch.id
    }
    rows = access.read_table(SOUTH, _TIMEOUT_MULTIPLIER * timeout, "DNS", "datapaths", "records")
    return [
        _filter_records(row["records"], switch.question.domain)
        for row in rows
        if datapath_ids.intersection(row["datapaths"])
    ]
