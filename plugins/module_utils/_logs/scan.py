"""Scans log files and archives for patterns and failed connections, in bounded memory."""

from __future__ import annotations

import re
import string
from collections import Counter
from dataclasses import dataclass
from itertools import compress

from .._redaction import redact_secrets
from .archives import ArchiveWalker
from .lines import is_binary, iter_line_blocks
from .matching import MAX_SIMILAR_TARGETS, LineMatcher, compute_shapes
from .model import FailedConnection, LogMatch, LogPattern, LogTimestamp, ScanResult
from .streams import ByteStream
from .timestamps import UPTIME, compute_elapsed_seconds, parse_timestamp

_MAX_TARGETS = 2000
_MAX_FILES_PER_KEY = 8
# Above _MAX_ERROR_SHAPES, only the _RETAINED_ERROR_SHAPES most frequent are retained.
_MAX_ERROR_SHAPES = 4000
_RETAINED_ERROR_SHAPES = 400
_MAX_REPEATED_ERRORS = 20
_MAX_BINARY_FILES = 20
# Bytes before and after a match that are searched for secrets.
_CONTEXT_BYTES = 1200
# Characters before and after a match that appear in its excerpt.
_EXCERPT_BEFORE = 320
_EXCERPT_AFTER = 280
_TIMESTAMP_PREFIX_BYTES = 120
# Only this many lines at the end of each block are searched for the file's last timestamp.
_TAIL_LINE_COUNT = 20
_BASE64_ALPHABET = f"{string.ascii_letters}{string.digits}+/=_-".encode()


@dataclass
class _FileEntry:
    """A match in the file that is being read."""

    match: LogMatch
    first_line_prefix: bytes
    last_line: bytes


@dataclass
class _RetainedEntry:
    """A match in a finished file, with the unredacted context of its last line."""

    match: LogMatch
    before: bytes
    after: bytes


def scan_logs(paths: list[str], patterns: list[LogPattern], exclude: list[str]) -> ScanResult:
    """Scan `paths` for `patterns`. Raises re.error or ValueError for an invalid pattern."""
    scanner = _Scanner(LineMatcher(patterns))
    walker = ArchiveWalker(exclude, scanner.scan_file, scanner.result)
    for path in paths:
        walker.walk_path(path)
    return scanner.finish_scan()


class _Scanner:
    def __init__(self, matcher: LineMatcher) -> None:
        self.result = ScanResult()
        self._matcher = matcher
        self._retained: dict[str | FailedConnection, list[_RetainedEntry]] = {}
        self._similar_counts: Counter[tuple[str, int, bool]] = Counter()
        # By line shape: the count, and the file, source, line number and text of the last occurrence.
        self._error_counts: Counter[bytes] = Counter()
        self._error_examples: dict[bytes, tuple[str, str, int, bytes]] = {}

    def scan_file(self, name: str, source: str, stream: ByteStream) -> None:
        if is_binary(stream):
            if len(self.result.binary) < _MAX_BINARY_FILES:
                self.result.binary.append(name)
            return
        entries: dict[str | FailedConnection, _FileEntry] = {}
        end_by_style: dict[str, LogTimestamp] = {}
        line_count = 0
        try:
            for first_number, lines in iter_line_blocks(stream):
                self._scan_block(name, source, first_number, lines, entries)
                line_count = first_number + len(lines) - 1
                for timestamp in map(parse_timestamp, lines[-_TAIL_LINE_COUNT:]):
                    if timestamp:
                        end_by_style[timestamp.style] = timestamp
        finally:
            if line_count:
                self.result.files += 1
            self.result.lines += line_count
            self._retain_entries(entries, end_by_style, line_count)
            for end in end_by_style.values():
                source_end = self.result.end_timestamps.get(source, end)
                if end.style != UPTIME and (compute_elapsed_seconds(source_end, end) or 0) >= 0:
                    self.result.end_timestamps[source] = end

    def _scan_block(
        self,
        name: str,
        source: str,
        first_number: int,
        lines: list[bytes],
        entries: dict[str | FailedConnection, _FileEntry],
    ) -> None:
        shapes = compute_shapes(lines)
        templates = self._matcher.classify_lines(shapes, lines)
        find_hits = self._matcher.find_hits
        error_indexes = []
        # compress and filter skip the irrelevant lines without a Python-level loop.
        for index, template in zip(compress(range(len(lines)), templates), filter(None, templates)):
            if template.is_error:
                error_indexes.append(index)
            if not template.failures and not template.patterns:
                continue
            line = lines[index]
            for key, column in find_hits(template, line):
                entry = entries.get(key)
                if not entry:
                    if not self._register_key(key):
                        continue
                    entry = entries[key] = _create_entry(key, name, source, first_number + index, line)
                entry.last_line = line
                entry.match.count += 1
                entry.match.line = first_number + index
                entry.match.column = column
        error_shapes = [shapes[index][: 2 * _TIMESTAMP_PREFIX_BYTES] for index in error_indexes]
        self._error_counts.update(error_shapes)
        last_index_by_shape = dict(zip(error_shapes, error_indexes))
        for shape, index in last_index_by_shape.items():
            self._error_examples[shape] = (name, source, first_number + index, lines[index][:_CONTEXT_BYTES])
        if len(self._error_counts) > _MAX_ERROR_SHAPES:
            self._error_counts = Counter(dict(self._error_counts.most_common(_RETAINED_ERROR_SHAPES)))
            self._error_examples = {shape: self._error_examples[shape] for shape in self._error_counts}

    def _register_key(self, key: str | FailedConnection) -> bool:
        """Return whether `key` is tracked. The limits stop many similar failures from displacing a different one."""
        if isinstance(key, FailedConnection) and key not in self._retained:
            kind = (key.failure, key.port, key.host == key.address)
            max_targets = _MAX_TARGETS if self._similar_counts[kind] else 2 * _MAX_TARGETS
            if len(self._retained) > max_targets or self._similar_counts[kind] >= MAX_SIMILAR_TARGETS:
                return False
            self._similar_counts[kind] += 1
        self._retained.setdefault(key, [])
        return True

    def _retain_entries(
        self, entries: dict[str | FailedConnection, _FileEntry], end_by_style: dict[str, LogTimestamp], line_count: int
    ) -> None:
        for key, entry in entries.items():
            match = entry.match
            match.first_timestamp = parse_timestamp(entry.first_line_prefix)
            match.timestamp = parse_timestamp(entry.last_line)
            match.lines_to_eof = line_count - match.line
            if match.timestamp:
                match.seconds_to_eof = (
                    compute_elapsed_seconds(match.timestamp, end_by_style.get(match.timestamp.style)) or 0
                )
            before = entry.last_line[max(match.column - _CONTEXT_BYTES, 0) : match.column]
            after = entry.last_line[match.column : match.column + _CONTEXT_BYTES]
            retained = self._retained[key]
            retained.append(_RetainedEntry(match, before, after))
            if len(retained) > _MAX_FILES_PER_KEY:
                retained.sort(key=lambda other: (other.match.seconds_to_eof, -other.match.count))
                retained[0].match.count += retained.pop().match.count

    def finish_scan(self) -> ScanResult:
        for entries in self._retained.values():
            for entry in entries:
                entry.match.excerpt = _build_excerpt(entry.before, entry.after)
                self.result.matches.append(entry.match)
        for shape, count in self._error_counts.most_common(_MAX_REPEATED_ERRORS):
            name, source, number, line = self._error_examples[shape]
            self.result.frequent_errors.append(
                LogMatch(name, source, count, number, number, excerpt=_build_excerpt(b"", line))
            )
        return self.result


def _create_entry(key: str | FailedConnection, name: str, source: str, line_number: int, line: bytes) -> _FileEntry:
    match = LogMatch(name, source, first_line=line_number)
    if isinstance(key, FailedConnection):
        match.failed_connection = key
    else:
        match.pattern = key
    return _FileEntry(match, line[:_TIMESTAMP_PREFIX_BYTES], line)


def _redact_text(data: bytes) -> str:
    return redact_secrets(re.sub(r"\s+", " ", data.decode("utf-8", "replace")))


def _build_excerpt(before: bytes, after: bytes) -> str:
    """Redact the context of a match and then truncate it. Truncating first could separate a secret from its key."""
    if len(before) == _CONTEXT_BYTES:
        before = before.lstrip(_BASE64_ALPHABET)  # The context may start in the middle of a secret.
    text = _redact_text(before + after)
    column = len(_redact_text(before))
    start = max(column - _EXCERPT_BEFORE, 0)
    end = max(column, _EXCERPT_BEFORE) + _EXCERPT_AFTER
    prefix = "..." if start else ""
    suffix = "..." if len(text) > end else ""
    return prefix + text[start:end].strip() + suffix
