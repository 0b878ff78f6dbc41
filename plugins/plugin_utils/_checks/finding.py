"""The Finding type, with helpers that create findings and format their text."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ...module_utils._addresses import remove_duplicates
from ...module_utils._parsing.source import SourceMessage
from .._desired.fix import Fix
from .abbreviations import record_abbreviation

PASS = "pass"
WARN = "warn"
FAIL = "fail"
SKIP = "skip"
ERROR = "error"
FIX_AND_RERUN = "Fix this, and run again."
_MAX_LISTED_ITEMS = 8


@dataclass
class BlockedFix:
    """A fix that conflict detection has blocked, completely or in part."""

    fix: Fix
    owners: list[str]
    reasons: list[str]


@dataclass
class Finding:
    status: str
    subject: str
    summary: str
    expected: str = ""
    observed: str = ""
    remedy: str = ""
    fix: Fix | None = None
    # Keys under which dependent checks look this finding up in Causes.
    cause_keys: list[str] = field(default_factory=list)
    id: str = ""
    # The part of the remedy that remains when an edit preview replaces the rest.
    advice: str = ""
    blocked_fix: BlockedFix | None = None
    # The configuration editor would refuse `fix`.
    is_refused: bool = False
    dhcp_option: str = ""
    # The load balancer ports that the finding concerns. Empty means all.
    ports: list[int] = field(default_factory=list)
    # How to confirm a pass or warning that may hide a failure. If set, the finding does not count towards coverage.
    uncertainty: str = ""
    # The inventory host that sent the probe. Empty for a result that was read from files or an API.
    source: str = ""
    # The names of the planned nodes that the finding concerns.
    nodes: list[str] = field(default_factory=list)
    # `uncertainty` also makes the verdict incomplete.
    blocks_ready: bool = False
    # `remedy` is written for HAProxy, and must be replaced for another load balancer daemon.
    has_haproxy_remedy: bool = False

    def restrict_to_ports(self, *ports: int) -> Finding:
        return replace(self, ports=list(ports))

    def downgrade_if_inferred(self, inferred: bool, advice: str) -> Finding:
        """If `inferred`, turn a failure into a warning, remove its fix, and append `advice` to the summary."""
        if not inferred or self.status not in (FAIL, WARN):
            return self
        return replace(
            self,
            status=WARN,
            fix=None,
            summary=f"{self.summary} {advice}",
            uncertainty=advice if self.status == FAIL else self.uncertainty,
        )

    def downgrade_if_uncertain(self, uncertainty: SourceMessage | str | None) -> Finding:
        """Turn a pass into a skip and a failure into a warning if there is an `uncertainty`.

        That is usually a directive which is not evaluated, and which could change the result in either direction.
        """
        if not uncertainty or self.status in (SKIP, ERROR):
            return self
        if self.status == PASS:
            summary = f"No fault was found, but this cannot be confirmed: {uncertainty}."
            return make_skip_finding(self.subject, summary, "Check that line by hand.")
        summary = f"{self.summary} This is not certain: {uncertainty}."
        return replace(self, status=WARN, fix=None, summary=summary, uncertainty=f"Check by hand: {uncertainty}.")


# A rule yields this if the evidence shows that there is nothing to check. The report omits it.
NOT_APPLICABLE = Finding(SKIP, "", "")


def make_pass_finding(subject: str, summary: str) -> Finding:
    return Finding(PASS, subject, summary)


def make_skip_finding(subject: str, summary: str, remedy: str = "") -> Finding:
    return Finding(SKIP, subject, summary, remedy=remedy)


class Causes:
    """The findings of earlier checks by cause key, so that one root cause is reported only once."""

    def __init__(self) -> None:
        self._causes: dict[str, Finding] = {}

    def add(self, finding: Finding) -> None:
        for key in finding.cause_keys:
            self._causes.setdefault(key, finding)

    def find_cause(self, *keys: str) -> Finding | None:
        return next((self._causes[key] for key in keys if key in self._causes), None)

    def make_dependency_skip(self, subject: str, *keys: str) -> Finding | None:
        """Return a skip that refers to the first earlier finding with one of `keys`, or None if there is none."""
        cause = self.find_cause(*keys)
        return cause and make_skip_finding(subject, f"Depends on {cause.id} ({cause.subject}).", FIX_AND_RERUN)

    def make_error_or_skip(self, key: str, subject: str, summary: str, observed: str, remedy: str) -> Finding:
        """Return an error for the first check that reports `key`, and a dependency skip for later checks."""
        return self.make_dependency_skip(subject, key) or Finding(
            ERROR, subject, summary, observed=observed, remedy=remedy, cause_keys=[key]
        )


def format_timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def format_list(items: Iterable[object], default: str = "none") -> str:
    """Join the distinct `items` with commas, and abbreviate a long list. Return `default` if there are none."""
    labels = remove_duplicates(map(str, items))
    text = ", ".join(labels[:_MAX_LISTED_ITEMS]) if labels else default
    if omitted := labels[_MAX_LISTED_ITEMS:]:
        text += f" and {len(omitted)} more"
        record_abbreviation(text, omitted)
    return text
