"""Sets a logical switch's DNS records in one northbound transaction, and waits until they appear southbound."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from dataclasses import dataclass, field

from .._addresses import normalize_name
from .._editing import backups
from .._editing.backups import Change
from .._editing.result import EditAbortedError, EditOptions, EditResult
from .._editing.workspace import UnsafeEditError
from .._parsing.source import AccessDeniedError, SourceLocation
from .._probes import ovn
from .._probes.ovn import (
    GROUNDCREW_OWNER_KEY,
    NEUTRON_OWNER_KEY,
    NORTH,
    DatabaseError,
    DnsRow,
    LogicalSwitch,
    OvnAccess,
)
from .._transaction.settings import read_setting_values

_TIMEOUT_SECONDS = 10
_SYNC_TIMEOUT_SECONDS = 15
_POLL_INTERVAL_SECONDS = 0.2
Command = list[str]


def _build_record_command(row_id: str, key: str, value: str | None) -> Command:
    """Return the ovn-nbctl command that sets the record `key` to `value`, or removes it if `value` is None."""
    if value is None:
        return ["--if-exists", "remove", "DNS", row_id, "records", json.dumps(key)]
    return ["--if-exists", "set", "DNS", row_id, f"records:{json.dumps(key)}={json.dumps(value)}"]


@dataclass
class _NorthboundEdits:
    switch: LogicalSwitch
    commands: list[Command] = field(default_factory=list)
    undo_commands: list[Command] = field(default_factory=list)
    diff: list[str] = field(default_factory=list)
    # The records for this collection's own row, if that row does not exist yet.
    new_records: dict[str, str] = field(default_factory=dict)
    changed_keys: list[str] = field(default_factory=list)

    @property
    def attached_rows(self) -> list[DnsRow]:
        return [row for row in self.switch.rows if row.attached]

    def update_row(self, row: DnsRow, key: str, value: str | None) -> None:
        old_value = row.records.pop(key, None)
        if old_value is not None:
            self.diff.append(f"-{key} {old_value} (row {row.id})")
        if value is not None:
            row.records[key] = value
            self.diff.append(f"+{key} {value} (row {row.id})")
        self.changed_keys.append(key)
        self.commands.append(_build_record_command(row.id, key, value))
        self.undo_commands.insert(0, _build_record_command(row.id, key, old_value))

    def attach_row(self, row_id: str) -> None:
        row = next((row for row in self.switch.rows if row.id == row_id), None)
        if row is None:
            raise UnsafeEditError(SourceLocation(), f"the DNS row {row_id} was deleted, or belongs to another switch")
        if row.attached:
            return
        row.attached = True
        self.changed_keys += row.records
        self.commands.append(["add", "Logical_Switch", self.switch.id, "dns_records", row_id])
        self.undo_commands.insert(0, ["--if-exists", "remove", "Logical_Switch", self.switch.id, "dns_records", row_id])
        self.diff.append(f"+row {row_id} on {self.switch.matches[0]}")
        self.diff += [f"+{name} {value} (row {row_id})" for name, value in row.records.items()]

    def remove_record(self, name: str) -> None:
        for row in self.attached_rows:
            if row.owner == GROUNDCREW_OWNER_KEY and name in row.records:
                self.update_row(row, name, None)

    def set_record(self, name: str, addresses: list[str]) -> None:
        for row in self.attached_rows:
            self._update_existing_record(row, name, addresses)
        if any(name in row.records for row in self.attached_rows):
            return
        managed_row = next((row for row in self.attached_rows if row.owner == GROUNDCREW_OWNER_KEY), None)
        if managed_row:
            self.update_row(managed_row, name, " ".join(addresses))
        else:
            self.new_records[name] = " ".join(addresses)

    def _update_existing_record(self, row: DnsRow, name: str, addresses: list[str]) -> None:
        is_neutron_row = row.owner == NEUTRON_OWNER_KEY
        is_correct = name in row.records and set(ovn.parse_record_addresses(row.records[name])) == set(addresses)
        matching_keys = [key for key in row.records if normalize_name(key) == name]
        port = self.switch.ports.get(name) if is_neutron_row else None
        if not matching_keys or (is_correct and (port or not is_neutron_row)):
            return
        if port:
            message = f"{name} comes from the dns_name of the port {port}; change it in Neutron"
            raise UnsafeEditError(SourceLocation(), message)
        for key in matching_keys:
            if key != name or is_neutron_row:
                self.update_row(row, key, None)
        # Neutron's database sync would delete the record from Neutron's row.
        if not is_neutron_row:
            self.update_row(row, name, " ".join(addresses))

    def create_missing_rows(self) -> None:
        switch_name = self.switch.matches[0]
        if self.new_records:
            records = [f"records:{json.dumps(key)}={json.dumps(value)}" for key, value in self.new_records.items()]
            self.commands.append(["--id=@own", "create", "DNS", f"external_ids:{GROUNDCREW_OWNER_KEY}=dns", *records])
            self.commands.append(["add", "Logical_Switch", self.switch.id, "dns_records", "@own"])
            self.diff += [f"+{key} {value} (a new row on {switch_name})" for key, value in self.new_records.items()]
        # Neutron detaches all other rows when it creates its row, so create that row in advance.
        has_neutron_row = any(row.owner == NEUTRON_OWNER_KEY for row in self.attached_rows)
        if self.commands and switch_name.startswith("neutron-") and not has_neutron_row:
            external_id = f"external_ids:{NEUTRON_OWNER_KEY}={json.dumps(switch_name)}"
            self.commands.append(["--id=@neutron", "create", "DNS", external_id])
            self.commands.append(["add", "Logical_Switch", self.switch.id, "dns_records", "@neutron"])


def apply_records(
    access: OvnAccess, switch_name: str, records: dict[str, list[str]], attach: list[str], options: EditOptions
) -> EditResult:
    """Attach the rows `attach` to `switch_name`, and set `records`.

    A record without addresses is removed, but only from this collection's row.
    """
    switch = ovn.read_switch(ovn.SwitchQuery(access, switch_name), _TIMEOUT_SECONDS)
    problem = switch.problem or switch.southbound_problem
    if problem or not switch.id:
        message = problem or f"{len(switch.matches) or 'no'} logical switches are named {switch_name}"
        error_type = AccessDeniedError if switch.denied else UnsafeEditError
        raise error_type(SourceLocation(), message)
    edits = _NorthboundEdits(switch)
    for row_id in attach:
        edits.attach_row(row_id)
    for name, addresses in records.items():
        if addresses:
            edits.set_record(name, addresses)
        else:
            edits.remove_record(name)
    edits.create_missing_rows()
    result = EditResult(backups.OVN)
    if edits.diff:
        result.diffs.append("".join(f"{line}\n" for line in edits.diff))
    if edits.commands and not options.check_mode:
        result.backup_directory = _commit_edits(edits, options)
    return result


def _join_commands(commands: list[Command]) -> Command:
    """Return the ovn-nbctl arguments that run `commands` as one transaction."""
    arguments = ["--no-wait"]
    for command in commands:
        arguments += ["--", *command]
    return arguments


def _commit_edits(edits: _NorthboundEdits, options: EditOptions) -> str:
    access = edits.switch.question.access
    try:
        created_row_ids = access.run_tool(NORTH, _TIMEOUT_SECONDS, *_join_commands(edits.commands)).split()
    except DatabaseError as error:
        raise UnsafeEditError(SourceLocation(), str(error)) from None
    # Undo keeps the new rows, because Neutron or a later run may have added records to them.
    removal_commands = [_build_record_command(created_row_ids[0], key, None) for key in edits.new_records]
    undo_arguments = _join_commands(removal_commands + edits.undo_commands)
    try:
        _wait_for_southbound(edits)
        change = Change(options.run, backups.OVN, requested_at=options.requested_at)
        change.undo_commands = [access.build_command(NORTH, _TIMEOUT_SECONDS) + undo_arguments]
        change.settings = read_setting_values(change)
        return backups.create_backup(change, [])
    except (DatabaseError, UnsafeEditError, OSError) as error:
        with suppress(DatabaseError):
            access.run_tool(NORTH, _TIMEOUT_SECONDS, *undo_arguments)
            raise EditAbortedError(str(error)) from None
        message = f"{error}, and the change to the northbound database could not be rolled back"
        raise UnsafeEditError(SourceLocation(), message) from None


def _wait_for_southbound(edits: _NorthboundEdits) -> None:
    expected_records = set(edits.new_records.items())
    for row in edits.attached_rows:
        expected_records.update(row.records.items())
    changed_keys = {*edits.changed_keys, *edits.new_records}
    deadline = time.monotonic() + _SYNC_TIMEOUT_SECONDS
    while True:
        southbound_rows = ovn.read_southbound_records(edits.switch, _TIMEOUT_SECONDS)
        actual_records = {record for row_records in southbound_rows for record in row_records.items()}
        if not any(key in changed_keys for key, _ in actual_records ^ expected_records):
            return
        if time.monotonic() > deadline:
            raise DatabaseError(
                f"the records did not reach the southbound database within {_SYNC_TIMEOUT_SECONDS} s; "
                "is ovn-northd running?"
            )
        time.sleep(_POLL_INTERVAL_SECONDS)
