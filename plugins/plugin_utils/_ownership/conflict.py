"""Conflicts, which block edits, and the claims from which they are derived."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

UNKNOWN_OWNER = "unknown"


@dataclass
class Conflict:
    """A reason to block edits. `_repair/guard.py` applies it, and evidence.json stores it."""

    owner: str
    # What was observed, and what would allow the edit.
    fact: str
    advice: str
    # The names, addresses and MACs that no edit may touch. Empty for the whole cluster.
    identifiers: list[str] = field(default_factory=list)
    # It blocks only edits with one of these effects. Empty for all edits.
    effects: list[str] = field(default_factory=list)
    # The subject of its own finding. Empty where only evidence is missing, or another check reports it.
    subject: str = ""
    nodes: list[str] = field(default_factory=list)
    # False if the machine may be the node itself. Edits are still blocked, but the finding only warns.
    is_certain: bool = True

    JSON_KEYS = {"owner": "holder", "identifiers": "marks"}

    def __str__(self) -> str:
        return f"{self.fact} {self.advice}"


class Claim(NamedTuple):
    """Evidence that `owner` uses a planned name, address or MAC."""

    identifier: str
    owner: str
    description: str
    is_certain: bool = True
