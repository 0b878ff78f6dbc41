"""Parses the timestamps of the installer, journald, klog, Go's log package and the kernel."""

from __future__ import annotations

import itertools
import re

from .model import LogTimestamp

UPTIME = "uptime"
_YEAR_SECONDS = 365 * 86400
_MONTHS = [b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec"]
_DAYS_BEFORE_MONTH = [0, *itertools.accumulate([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])]
_TIME_OF_DAY = rb"(\d\d):(\d\d):(\d\d)"
# Only a timestamp at the start of a line counts. A later date is part of the message.
_PATTERN_BY_STYLE = {
    "iso": re.compile(
        rb'\W{0,8}(?:time="|level":"\w+","ts":"|\w{3} )?(\d{4})[-/](\d\d)[-/](\d\d)[T ]%b[.,\d]*([+-]\d\d:?\d\d)?'
        % _TIME_OF_DAY
    ),
    "journal": re.compile(rb"\s*()(%b) +(\d\d?) %b()" % (b"|".join(_MONTHS), _TIME_OF_DAY)),
    "klog": re.compile(rb"\s*()[IWEF](\d\d)(\d\d) %b()" % _TIME_OF_DAY),
}
_UPTIME_PATTERN = re.compile(rb"\[ *(\d{1,9})\.\d{6}\]")


def parse_timestamp(line: bytes) -> LogTimestamp | None:
    for style, pattern in _PATTERN_BY_STYLE.items():
        if match := pattern.match(line):
            year, month, day, hour, minute, second, zone = match.groups()
            month_index = int(month) - 1 if month.isdigit() else _MONTHS.index(month)
            offset_minutes = int(zone[:3]) * 60 + int(zone[:1] + zone[-2:]) if zone else 0
            minutes = (
                ((_DAYS_BEFORE_MONTH[month_index % 12] + int(day) - 1) * 24 + int(hour)) * 60
                + int(minute)
                - offset_minutes
            )
            return LogTimestamp(style, minutes * 60 + int(second), int(year or 0))
    match = _UPTIME_PATTERN.search(line, 0, 120)
    return LogTimestamp(UPTIME, int(match[1])) if match else None


def compute_elapsed_seconds(earlier: LogTimestamp | None, later: LogTimestamp | None) -> int | None:
    """Return `later` minus `earlier`, or None if they cannot be compared."""
    if not earlier or not later or (earlier.style == UPTIME) != (later.style == UPTIME):
        return None
    if earlier.year and later.year:
        return (later.year - earlier.year) * _YEAR_SECONDS + later.seconds - earlier.seconds
    return (later.seconds - earlier.seconds + _YEAR_SECONDS // 2) % _YEAR_SECONDS - _YEAR_SECONDS // 2
