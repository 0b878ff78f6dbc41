"""The data that a host reports to the controller about the run to undo."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class AppliedChange:
    # Its backup directory. These sort in the order in which the host applied the changes.
    directory: str
    # By the controller's clock; 0 if it was not recorded.
    requested_at: float = 0.0
    is_dns: bool = False
    # A DNS change that only removed entries, so that reverting it makes no name unresolvable.
    is_removal: bool = False
    # The validator's message, if the restored file contains a hostname that does not resolve yet.
    resolution_error: str = ""


@dataclass
class RunOnHost:
    run: str = ""
    # The backup directories of the changes that are still applied.
    backup_directories: list[str] = field(default_factory=list)
    changes: list[AppliedChange] = field(default_factory=list)
    # The messages from the recovery of an interrupted repair or undo.
    recovered: list[str] = field(default_factory=list)
    # Why the changes cannot be reverted.
    refusal: str = ""
    # The newest run after the requested one whose change of a load balancer is still applied.
    later_balancer_run: str = ""

    JSON_KEYS = {"backup_directories": "folders"}
