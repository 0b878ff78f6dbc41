"""evidence.json: a run's plan and evidence, from which the checks can be evaluated again.

The file is these dataclasses as JSON. A renamed field must keep its key in JSON_KEYS, and a new field needs a default.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...module_utils._install.files import parse_json_object, read_limited
from ...module_utils._json import from_json
from ...module_utils._parsing.source import ConfigError
from .._errors import InputError
from .._plan.model import Plan
from .model import HostEvidence

SCHEMA = 1
FILE_NAME = "evidence.json"


@dataclass
class SavedRun:
    schema: int
    plan: Plan
    hosts: dict[str, HostEvidence]
    # A key for dynamic updates was given, which makes more findings fixable.
    can_update_dns: bool = False
    # The RepairReview as JSON: conflicts and edit previews.
    review: dict[str, Any] = field(default_factory=dict)


def load_saved_run(path: str) -> SavedRun:
    """Return the run that is saved at `path`. Raise InputError if the file is missing or invalid."""
    try:
        content = read_limited(path)
        stored = None if content is None else parse_json_object(path, content)
    except ConfigError as error:
        raise InputError(f"preflight_evidence: {error}.") from None
    if stored is None:
        raise InputError(f"preflight_evidence: {path}: no such file.")
    if isinstance(stored.get("schema"), int) and stored["schema"] > SCHEMA:
        raise InputError(f"preflight_evidence: {path} was written by a later release.")
    try:
        return from_json(SavedRun, stored)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"preflight_evidence: {path} is incomplete, or is not an {FILE_NAME}: {error}.") from None
