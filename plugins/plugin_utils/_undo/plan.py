"""Selects the run to undo, and orders its changes across hosts. Does no I/O."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby

from ...module_utils._change.undo_model import AppliedChange, RunOnHost


@dataclass
class UndoStep:
    label: str
    # Backup directories on that host, the newest first.
    directories: list[str]


@dataclass
class UndoPlan:
    run: str
    steps: list[UndoStep] = field(default_factory=list)
    # If there are any, no step may run.
    errors: list[str] = field(default_factory=list)


def plan_undo(hosts: Mapping[str, RunOnHost], controller_run: str = "", check_mode: bool = False) -> UndoPlan:
    """Plan the undo of the latest run of `hosts`, which is keyed by label.

    `controller_run` is the latest run with changes that are only recorded on the controller, such as dynamic updates.
    """
    plan = UndoPlan(max([controller_run, *(host.run for host in hosts.values())]))
    involved = {label: host for label, host in hosts.items() if host.run == plan.run}
    plan.errors = [f"{label}: {host.refusal}" for label, host in involved.items() if host.refusal]
    ordered = order_changes({label: host.changes for label, host in involved.items()})
    for label, change in ordered:
        if change.resolution_error:
            plan.errors.append(f"{label}: {change.resolution_error}")
        if change.is_dns:
            break  # This may restore the name. Each later file is validated again before it is replaced.
    if any(change.is_dns and not change.is_removal for _, change in ordered):
        plan.errors += [
            f"{label}: the later run {host.later_balancer_run} changed its load balancer, which may need the DNS "
            "records of this run; undo that run first"
            for label, host in hosts.items()
            if host.later_balancer_run
        ]
    if check_mode:
        # No file changes between the steps of a dry run, so a host must preview all its changes together.
        labels = [label for label, _ in ordered]
        ordered.sort(key=lambda pair: labels.index(pair[0]))
    for label, pairs in groupby(ordered, key=lambda pair: pair[0]):
        plan.steps.append(UndoStep(label, [change.directory for _, change in pairs]))
    return plan


def order_changes(changes_by_label: Mapping[str, list[AppliedChange]]) -> list[tuple[str, AppliedChange]]:
    """Merge the hosts' changes into the order in which to revert them. Each host's own order is always kept."""
    stacks = {
        label: sorted(changes, key=lambda change: change.directory) for label, changes in changes_by_label.items()
    }
    ordered = []
    while any(stacks.values()):
        newest = {label: stack[-1] for label, stack in reversed(stacks.items()) if stack}
        if all(change.requested_at for change in newest.values()):
            label = max(newest, key=lambda label: newest[label].requested_at)
        else:
            label = max(newest, key=lambda label: _get_priority(newest[label]))
        ordered.append((label, stacks[label].pop()))
    return ordered


def _get_priority(change: AppliedChange) -> int:
    """Rank a change without a timestamp, so that a name resolves for as long as another daemon's file contains it."""
    if not change.is_dns:
        return 0
    return 1 if change.is_removal else -1
