"""Maps log matches to signatures, drops the errors that were resolved later, and ranks the remaining causes."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ...module_utils._addresses import format_endpoint
from ...module_utils._logs.connections import STAGE_BY_FAILURE
from ...module_utils._logs.model import LogMatch, ScanResult
from ...module_utils._logs.timestamps import compute_elapsed_seconds
from .signatures import CERTAIN, STAGES, WEIGHTS, ConnectionTarget, Signature, Signatures

COMPLETE = "complete"
FAILED = "failed"
# An error has stopped if its file continues without it for all three of these: seconds, retry intervals and lines.
_QUIET_SECONDS = 300
_QUIET_INTERVALS = 5
_QUIET_LINES = 5
# A file that ends this long before the rest of its archive belongs to a replaced container.
_STALE_SECONDS = 1200
# The time that healthy machines need to boot and pull their images.
_STARTUP_GRACE_SECONDS = 600


@dataclass
class Cause:
    signature: Signature
    target: ConnectionTarget | None = None
    # The most significant match is first.
    matches: list[LogMatch] = field(default_factory=list)
    # The error was still occurring at the end of the logs.
    is_active: bool = False

    @property
    def count(self) -> int:
        return sum(match.count for match in self.matches)

    @property
    def sort_key(self) -> tuple[bool, int, bool, int, int, int]:
        """Sorts the most likely cause first."""
        weight_index = WEIGHTS.index(self.signature.weight)
        stage_index = STAGES.index(self.signature.stage)
        is_inactive_and_uncertain = not self.is_active and self.signature.weight != CERTAIN
        return (
            is_inactive_and_uncertain,
            weight_index,
            not self.is_active,
            stage_index,
            -self.count,
            self.matches[0].column,
        )


class InstallTimeline:
    """The milestones and errors of an install, as far as its logs show them."""

    def __init__(self, scan_result: ScanResult, signatures: Signatures) -> None:
        self._scan_result = scan_result
        self._signatures = signatures
        self._milestones = [
            (signatures.milestones[match.pattern], match)
            for match in scan_result.matches
            if match.pattern in signatures.milestones
        ]
        # Keyed by file and target host.
        self._connection_matches: dict[tuple[str, str], list[LogMatch]] = {}
        for match in scan_result.matches:
            if match.failed_connection and match.failed_connection.host:
                self._connection_matches.setdefault((match.file, match.failed_connection.host), []).append(match)
        # The start or completion of an attempt makes all earlier errors irrelevant.
        self._attempt_boundaries = [
            match for milestone, match in self._milestones if "install" in milestone.resolved_stages
        ]
        self.completion = self._find_completion()
        # The installer gathers a log bundle only after a failure.
        has_log_bundle = any(
            "log-bundle" in match.file for match in (*scan_result.matches, *scan_result.frequent_errors)
        )
        self.has_failed = not self.completion and (bool(self._list_outcome_matches(FAILED)) or has_log_bundle)

    def _list_outcome_matches(self, outcome: str) -> list[LogMatch]:
        return [match for milestone, match in self._milestones if milestone.outcome == outcome]

    def _find_completion(self) -> LogMatch | None:
        """Return the line that reports completion, unless another attempt started or failed after it."""
        completions = self._list_outcome_matches(COMPLETE)
        superseding_matches = [
            match
            for match in (*self._list_outcome_matches(FAILED), *self._attempt_boundaries)
            if match not in completions
        ]
        return next(
            (match for match in completions if not any(_is_before(match, other) for other in superseding_matches)), None
        )

    def rank_causes(self) -> list[Cause]:
        """Return the unresolved causes, most likely first."""
        causes: dict[Signature, Cause] = {}
        for match in sorted(self._scan_result.matches, key=lambda match: (self._has_stopped(match), -match.count)):
            signature, target = self._classify_match(match)
            if signature and not self._is_resolved(match, signature):
                cause = causes.setdefault(signature, Cause(signature, target, is_active=not self._has_stopped(match)))
                cause.matches.append(match)
        return sorted(causes.values(), key=lambda cause: cause.sort_key)

    def is_after_completion(self, cause: Cause) -> bool:
        return bool(self.completion and _is_before(self.completion, cause.matches[0]))

    def is_in_startup_grace_period(self, cause: Cause) -> bool:
        """Return whether all matches of `cause` are in files that end shortly after the installer began to wait."""
        if cause.signature.weight == CERTAIN or self.has_failed:
            return False
        early_files = {
            match.file
            for milestone, match in self._milestones
            if milestone.starts_wait and match.timestamp and 0 < match.seconds_to_eof < _STARTUP_GRACE_SECONDS
        }
        return all(match.file in early_files for match in cause.matches)

    def is_bootstrapped(self) -> bool:
        """Return whether bootstrap completed, and no other attempt started afterwards."""
        completions = [
            match
            for milestone, match in self._milestones
            if "bootstrap" in milestone.resolved_stages and "install" not in milestone.resolved_stages
        ]
        return any(
            not any(_is_before(match, boundary) for boundary in self._attempt_boundaries) for match in completions
        )

    def find_unresolved_errors(self) -> list[LogMatch]:
        """Return the most frequent errors that no milestone follows in the same file."""
        milestone_matches = [match for milestone, match in self._milestones if milestone.resolved_stages]
        return [
            error
            for error in self._scan_result.frequent_errors
            if not any(match.file == error.file and match.line > error.line for match in milestone_matches)
        ]

    def _classify_match(self, match: LogMatch) -> tuple[Signature | None, ConnectionTarget | None]:
        connection = match.failed_connection
        if not connection:
            return self._signatures.messages.get(match.pattern), None
        line = match.excerpt.lower()
        url = f"{connection.scheme}://{format_endpoint(connection.host, connection.port)}{connection.path}"
        target = next(
            target for target in self._signatures.targets if re.search(target.url, url) and re.search(target.line, line)
        )
        for signature in self._signatures.connections:
            if (
                {"any", target.name}.intersection(signature.targets)
                and {"any", connection.failure}.intersection(signature.failures)
                and re.search(signature.line, line)
                and not (signature.unless and re.search(signature.unless, line))
            ):
                return signature, target
        return None, target

    def _is_resolved(self, match: LogMatch, signature: Signature) -> bool:
        for milestone, milestone_match in self._milestones:
            # Timestamps from a machine with a wrong clock cannot be compared across files.
            applies_across_files = milestone.applies_across_files and (
                signature.checks[0] != "time.skew" or milestone.outcome == COMPLETE
            )
            is_in_scope = applies_across_files or milestone_match.file == match.file
            if is_in_scope and signature.stage in milestone.resolved_stages and _is_before(match, milestone_match):
                return True
        # A later connection that failed at a later stage, such as TLS after TCP, has passed the stage of `match`.
        return any(
            _get_connection_stage(later) > _get_connection_stage(match) for later in self._list_later_failures(match)
        )

    def _list_later_failures(self, match: LogMatch) -> list[LogMatch]:
        """Return the failed connections to the same server that began after the last line of `match`."""
        connection = match.failed_connection
        if not connection:
            return []
        return [
            other
            for other in self._connection_matches.get((match.file, connection.host), [])
            if other.failed_connection
            and other.first_line > match.line
            and connection.port in (0, other.failed_connection.port)
        ]

    def _has_stopped(self, match: LogMatch) -> bool:
        if any(
            _get_connection_stage(later) < _get_connection_stage(match) for later in self._list_later_failures(match)
        ):
            return False  # Later connections fail before they reach the stage of `match`, so its error may persist.
        for milestone, milestone_match in self._milestones:
            if milestone.resolved_stages and milestone_match.file == match.file and _is_before(match, milestone_match):
                return True
        retry_interval = (compute_elapsed_seconds(match.first_timestamp, match.timestamp) or 0) / max(
            match.count - 1, 1
        )
        quiet_seconds = max(_QUIET_SECONDS, _QUIET_INTERVALS * retry_interval)
        is_quiet = match.seconds_to_eof > quiet_seconds and match.lines_to_eof >= _QUIET_LINES
        seconds_to_source_end = (
            compute_elapsed_seconds(match.timestamp, self._scan_result.end_timestamps.get(match.source)) or 0
        )
        is_stale_file = seconds_to_source_end - match.seconds_to_eof > _STALE_SECONDS
        is_event_history = "events." in match.file.rpartition("/")[2]
        return is_event_history or is_quiet or is_stale_file


def _get_connection_stage(match: LogMatch) -> int:
    return STAGE_BY_FAILURE[match.failed_connection.failure] if match.failed_connection else 0


def _is_before(earlier: LogMatch, later: LogMatch) -> bool:
    """Return whether `earlier` is known to precede `later`.

    Pasted text can mix several programs' logs in any order, so lines with different timestamp styles are compared by
    time even within one file.
    """
    seconds = compute_elapsed_seconds(earlier.timestamp, later.timestamp)
    has_mixed_styles = earlier.timestamp and later.timestamp and earlier.timestamp.style != later.timestamp.style
    if earlier.file == later.file and (seconds is None or not has_mixed_styles):
        return (earlier.line, earlier.column) < (later.line, later.column)
    return seconds is not None and seconds > 0
