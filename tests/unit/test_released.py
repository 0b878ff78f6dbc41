"""Old playbooks and stored files stay valid. Unknown keys are dropped on reading, so renaming one loses data."""

import re

from tests.unit import released

PINNED = set(released.PINNED.read_text().splitlines())
CURRENT = released.describe_interface()


def get_parent_path(line):
    path = line.rpartition(" ")[0].removesuffix(" is")
    return re.sub(r"(\[\]|\{\})*\.[^.]*$", "", path)


def test_released_names_and_types_are_unchanged():
    assert sorted(line for line in PINNED - CURRENT if not line.endswith(" is required")) == []


def test_released_objects_gain_no_required_key():
    released_parents = {get_parent_path(line) for line in PINNED}
    newly_required = [line for line in CURRENT - PINNED if line.endswith(" is required")]
    assert [line for line in newly_required if get_parent_path(line) in released_parents] == []


def test_new_names_are_pinned():
    assert sorted(CURRENT - PINNED) == [], released.__doc__
