"""The data model of an edit preview: a repair that is computed in memory and printed as manual instructions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class EditLocation:
    """The context that the role remediate passes to a module about the files to edit."""

    # The files are offline copies, which no daemon on this host reads.
    detached: bool = False
    # For offline copies, the path of each zone file, keyed by zone name.
    zones: dict[str, str] = field(default_factory=dict)
    on_controller: bool = False
    offline: bool = False
    take_over: list[str] = field(default_factory=list)


@dataclass
class PreviewRequest:
    key: str
    role: str
    # The arguments of the role's module.
    arguments: dict[str, Any]
    location: EditLocation
    # As in DaemonPaths.config.
    config: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Instruction:
    text: str
    lines: list[str] = field(default_factory=list)


@dataclass
class EditPreview:
    key: str
    daemon: str = ""
    instructions: list[Instruction] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    # Side effects of the reload, such as lost runtime state.
    warnings: list[str] = field(default_factory=list)
    has_serial: bool = False
    # The zones to freeze during the edit, each as rndc arguments.
    frozen_zones: list[str] = field(default_factory=list)

    JSON_KEYS = {"warnings": "cautions"}
