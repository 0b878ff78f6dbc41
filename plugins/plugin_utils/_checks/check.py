"""The @check decorator, which declares a rule function together with its metadata and requirements."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any, Callable, Union

from .._site.site import Site
from .finding import Causes, Finding


class ObservationContext(Site):
    """The site with the evidence that was collected before the current round of queries."""

    def __init__(self, site: Site, is_first_round: bool, options: Set[str]) -> None:
        super().__init__(site.plan, site.evidence)
        # The first round omits probes that the servers' configuration files could make unnecessary.
        self.is_first_round = is_first_round
        # The collection options that the selected checks declare.
        self.options = options


# A requirement function yields (host name, query) pairs, and other requirements that it depends on.
Requirements = Iterator[Union[tuple[str, object], Callable[[ObservationContext], Any], str]]
# A string names a collection option.
Requirement = Union[Callable[[ObservationContext], Requirements], str]

# Values of Check.coverage_group: when a check must have run for its install step to be "proved".
ALWAYS = "always"
# A port step is proved by all checks of any one of these three groups.
BY_FILES = "files"
BY_REHEARSAL = "rehearsal"
BY_CLUSTER = "cluster"
NOT_NEEDED = ""

CheckRule = Callable[[Site, Causes], Iterator[Finding]]


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    reason: str
    remedy: str
    rule: CheckRule
    requirements: tuple[Requirement, ...]
    applies: Callable[[Site], object]
    live: bool
    responsible_team: str
    step: str
    coverage_group: str


def check(
    check_id: str,
    *,
    title: str,
    reason: str,
    remedy: str,
    requirements: tuple[Requirement, ...] = (),
    applies: Callable[[Site], object] = lambda site: True,
    live: bool = False,
    responsible_team: str = "",
    step: str = "",
    coverage_group: str = ALWAYS,
) -> Callable[[CheckRule], Check]:
    """Return a decorator that turns a rule function into a Check.

    If `applies` is true, the rule must yield at least one finding or NOT_APPLICABLE. `applies` may use the evidence
    that `requirements` collect. A `live` check needs network probes or a running daemon, and is skipped offline.
    `responsible_team` and `step` default to those of the check's area.
    """
    return lambda rule: Check(
        check_id, title, reason, remedy, rule, requirements, applies, live, responsible_team, step, coverage_group
    )
