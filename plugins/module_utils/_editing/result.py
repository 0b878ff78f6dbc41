"""The options and the result of every module that makes changes."""

from __future__ import annotations

from dataclasses import dataclass, field

# The values of EditResult.status; see _transaction/transaction.py.
ROLLED_BACK = "rolled_back"
FAILED = "failed"


class EditAbortedError(Exception):
    """The edit was attempted and failed. The files are unchanged."""


@dataclass
class EditOptions:
    run: str
    check_mode: bool = False
    # Continue with the other items if one is refused.
    partial: bool = False
    # The user's service name or reload command, which overrides discovery.
    service: str = ""
    reload_command: list[str] = field(default_factory=list)
    will_reload: bool = False
    take_over: list[str] = field(default_factory=list)
    may_start: bool = False
    # The controller's clock when it requested this change; see Change.requested_at.
    requested_at: float = 0.0


@dataclass
class EditResult:
    daemon: str
    files: list[str] = field(default_factory=list)
    diffs: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    backup_directory: str = ""
    reloaded: bool = False
    # Empty unless the reload or its verification failed.
    status: str = ""
