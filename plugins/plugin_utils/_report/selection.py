"""The checks that a run selected, as values for preflight_only and preflight_skip."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils._addresses import remove_duplicates
from .._checks.catalogue import CHECKS
from .._plan.model import Plan


def describe_selection(plan: Plan) -> dict[str, list[str]]:
    """Return the `only` and `skip` lists from `plan.checks`, so that they also fit narrowed saved evidence."""
    skipped_ids = [check_id for check_id in plan.explicit_check_ids or CHECKS if check_id not in plan.checks]
    return {"only": _collapse_areas(plan.explicit_check_ids), "skip": _collapse_areas(skipped_ids)}


def _collapse_areas(check_ids: Collection[str]) -> list[str]:
    """Return `check_ids`, with the IDs of each fully included area replaced by the area's name."""
    areas = {check_id: check_id.partition(".")[0] for check_id in CHECKS}
    partial_areas = {area for check_id, area in areas.items() if check_id not in check_ids}
    return remove_duplicates(
        check_id if area in partial_areas else area for check_id, area in areas.items() if check_id in check_ids
    )
