"""The patterns and results of a log scan."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional


@dataclass
class LogPattern:
    """Matched against lower-case lines. Within a group, a line counts only for the first matching pattern."""

    name: str
    # Whole words, without significant numbers. The line must contain one phrase.
    phrases: list[str]
    # Regular expressions that the line must, and must not, match in addition.
    also: str = ""
    unless: str = ""
    group: str = ""


@dataclass(frozen=True)
class FailedConnection:
    failure: str
    scheme: str = ""
    # The host name, or else the IP address.
    host: str = ""
    address: str = ""
    port: int = 0
    path: str = ""
    resolver: str = ""


@dataclass
class LogTimestamp:
    # Different styles may come from different programs. The style "uptime" counts from boot.
    style: str
    # Since the start of the year, in UTC, because most timestamps have no year.
    seconds: int
    year: int = 0


@dataclass
class LogMatch:
    """Equivalent lines of one file. `line`, `column`, `excerpt` and `timestamp` describe the last one."""

    file: str
    # The outermost archive, or else the scanned path.
    source: str
    count: int = 0
    first_line: int = 0
    line: int = 0
    column: int = 0
    excerpt: str = ""
    pattern: str = ""
    failed_connection: Optional[FailedConnection] = None
    first_timestamp: Optional[LogTimestamp] = None
    timestamp: Optional[LogTimestamp] = None
    # The distance from the last line to the end of the file.
    lines_to_eof: int = 0
    seconds_to_eof: int = 0

    JSON_KEYS = {
        "failed_connection": "dial",
        "first_timestamp": "began",
        "timestamp": "moment",
        "lines_to_eof": "lines_after",
        "seconds_to_eof": "seconds_after",
    }


@dataclass
class FileProblem:
    file: str
    message: str


@dataclass
class ScanResult:
    files: int = 0
    lines: int = 0
    matches: list[LogMatch] = field(default_factory=list)
    # The most frequent error lines, whether or not they match a pattern.
    frequent_errors: list[LogMatch] = field(default_factory=list)
    # The latest timestamp of each source.
    end_timestamps: dict[str, LogTimestamp] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    binary: list[str] = field(default_factory=list)
    problems: list[FileProblem] = field(default_factory=list)

    JSON_KEYS = {"matches": "sightings", "frequent_errors": "repeated", "end_timestamps": "ends"}
