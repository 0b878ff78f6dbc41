"""The controller's list of the hosts that a run edited, so that an undo notices when the inventory omits one."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ...module_utils._editing import backups, disk


def get_list_path(run: str) -> str:
    return os.path.join(backups.get_state_directory(), f"{run}.hosts")


def record_edited_hosts(run: str, labels: Iterable[str]) -> None:
    """Append `labels`, because each cluster of a fleet adds its own. Raise OSError."""
    os.makedirs(backups.get_state_directory(), mode=0o700, exist_ok=True)
    with open(get_list_path(run), "a", encoding="utf-8") as stream:
        stream.writelines(f"{label}\n" for label in labels)


def read_edited_hosts(run: str) -> set[str]:
    """Return no labels for a run that was made from another controller."""
    return set((disk.read_file(get_list_path(run)) or b"").decode().splitlines())
