"""The user's settings for the locations of a host's daemon configuration files."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional


@dataclass
class DaemonPaths:
    # By `DaemonReader.key`. A path for one daemon disables discovery of all daemons of the same kind.
    config: dict[str, list[str]] = field(default_factory=dict)
    # The balancer's runtime socket.
    socket: str = ""
    # Only the zones that contain these names are loaded. None loads all.
    names: Optional[list[str]] = None
    # The files are copies, which no daemon on this host reads.
    detached: bool = False
