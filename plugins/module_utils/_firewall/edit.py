"""Opens ports in firewalld's runtime and permanent configuration, and sets HAProxy's SELinux boolean."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._addresses import get_address_family, parse_network
from .._editing import backups, disk, values
from .._editing.journal import JournalEntry
from .._editing.result import EditAbortedError, EditOptions, EditResult
from .._editing.workspace import UnsafeEditError
from .._models.firewall import Firewall
from .._module import BadArgumentError, validate_port
from .._parsing.source import SourceLocation
from .._ports import IGNITION
from .._redaction import format_value_safely
from .._system import commands
from .._system.network import list_local_addresses
from .._transaction.settings import record_settings
from . import host, selinux
from .verdict import PacketVerdict, build_incoming_packet, evaluate_packet

# setsebool -P rebuilds the policy.
_TIMEOUT_SECONDS = 120


@dataclass
class PortOpening:
    port: int
    zone: str
    sources: list[str]
    protocol: str = "tcp"


@dataclass
class _Step:
    command: list[str]
    undo_command: list[str]


def parse_opening(params: dict[str, Any]) -> PortOpening:
    opening = PortOpening(
        validate_port(params["port"]), params["zone"] or "", list(map(values.validate_network, params["sources"]))
    )
    opening.protocol = params.get("protocol", "tcp")
    if not re.fullmatch(r"[\w-]*", opening.zone):
        raise BadArgumentError(f"{format_value_safely(opening.zone)} is not a valid firewalld zone name.")
    if opening.port == IGNITION and not (
        opening.sources and all(parse_network(source).prefixlen for source in opening.sources)
    ):
        raise BadArgumentError("Port 22623 serves the cluster's secrets: set its sources to the machine network.")
    return opening


def _evaluate_source(firewall: Firewall, source: str, opening: PortOpening) -> PacketVerdict:
    network = parse_network(source)
    client = str(network[1] if network.num_addresses > 2 else network[0])
    return evaluate_packet(
        firewall, build_incoming_packet(list_local_addresses(), client, "", opening.port, opening.protocol)
    )


def _plan_firewalld_steps(firewall: Firewall, opening: PortOpening) -> Iterator[_Step]:
    if not firewall.firewalld:
        raise UnsafeEditError(
            SourceLocation(), firewall.read_error or "firewalld is not running, and other firewalls are not edited"
        )
    for source in opening.sources or [""]:
        zone = (
            opening.zone
            or (source and _evaluate_source(firewall, source, opening).zone)
            or firewall.firewalld.default_zone
        )
        rule = (
            f'rule family="ipv{get_address_family(source)}" source address="{source}" port port="{opening.port}" '
            f'protocol="{opening.protocol}" accept'
        )
        option = f"rich-rule={rule}" if source else f"port={opening.port}/{opening.protocol}"
        # Change runtime and permanent state separately, because a reload would discard other runtime rules.
        for base_command in (["firewall-cmd", f"--zone={zone}"], ["firewall-cmd", "--permanent", f"--zone={zone}"]):
            command_result = commands.run_command([*base_command, f"--query-{option}"], _TIMEOUT_SECONDS)
            if not command_result or command_result.status not in (0, 1):
                raise UnsafeEditError(SourceLocation(), commands.format_failure("firewall-cmd", command_result))
            if command_result.status:
                yield _Step([*base_command, f"--add-{option}"], [*base_command, f"--remove-{option}"])


def apply_firewall_edits(openings: list[PortOpening], connect_any: bool, options: EditOptions) -> EditResult:
    firewall = host.read_firewall(_TIMEOUT_SECONDS)
    if firewall.denied:
        raise UnsafeEditError(SourceLocation(), "changing the firewall needs root; use become")
    steps = [step for opening in openings for step in _plan_firewalld_steps(firewall, opening)]
    if connect_any and firewall.selinux.haproxy_connect_any is False:
        setsebool = ["setsebool", "-P", "haproxy_connect_any"]
        steps.append(_Step([*setsebool, "1"], [*setsebool, "0"]))
    steps = list({tuple(step.command): step for step in steps}.values())
    result = EditResult(
        "firewall", diffs=["".join(f"+{shlex.join(step.command)}\n" for step in steps)] if steps else []
    )
    if steps and not options.check_mode:
        change = backups.Change(
            options.run,
            "firewall",
            undo_commands=[step.undo_command for step in steps],
            requested_at=options.requested_at,
        )
        try:
            result.backup_directory = backups.create_backup(change, [])
        except OSError as error:
            raise EditAbortedError(f"{error.filename}: {error.strerror}") from error
        entry = JournalEntry(
            options.run, change.daemon, change.lock_directory, backup_directories=[result.backup_directory]
        )
        with disk.lock_directory(change.lock_directory):
            entry.save()
            try:
                _run_steps(steps, openings, connect_any, result.backup_directory)
            finally:
                entry.delete()
    return result


def _run_steps(steps: list[_Step], openings: list[PortOpening], connect_any: bool, backup_directory: str) -> None:
    completed_steps: list[_Step] = []
    try:
        for step in steps:
            command_result = commands.run_command(step.command, _TIMEOUT_SECONDS)
            if not command_result or command_result.status:
                raise EditAbortedError(commands.format_failure(shlex.join(step.command), command_result))
            completed_steps.append(step)
        firewall = host.read_firewall(_TIMEOUT_SECONDS)
        for opening in openings:
            for source in opening.sources:
                verdict = _evaluate_source(firewall, source, opening)
                if verdict.open is False and verdict.tool == "firewalld":
                    raise EditAbortedError(f"port {opening.port} is still closed by {verdict.cause}")
        if connect_any and selinux.read_selinux(_TIMEOUT_SECONDS).haproxy_connect_any is False:
            raise EditAbortedError("haproxy_connect_any is still off")
        record_settings(backup_directory)
    except (EditAbortedError, UnsafeEditError, OSError):
        for step in reversed(completed_steps):
            commands.run_command(step.undo_command, _TIMEOUT_SECONDS)
        backups.discard_backup(backup_directory)
        raise
