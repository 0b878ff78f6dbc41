"""Rejoins the long lines of a pasted log that a terminal has wrapped into several rows."""

from __future__ import annotations

import re

_TERMINAL_WIDTHS = range(60, 300)
_DEFAULT_WIDTH = 80
_DIGITS = b"0123456789"
_PREFIX_BYTES = 8
_SHELL_PROMPT = re.compile(rb"(?:\(\S+\) )?(?:\[[\w.-]+@[^\]]+\]|[\w.-]+@[\w.-]+:\S*|sh-[\d.]+)?[$#] ")
# A log level, a logfmt key, or a klog, syslog or kernel timestamp.
_LOG_RECORD_START = re.compile(
    rb"(?:DEBUG|INFO|WARNING|ERROR|FATAL)[ \[]|time=\"|level=|[EIWF]\d{4} \d|[A-Z][a-z]{2} [ \d]\d \d\d:"
    rb"|\[ *\d+\.\d+\]"
)
# A word that is padded to a column boundary.
_TABLE_ROW = re.compile(rb"\w {3}")


def unwrap_rows(rows: list[bytes]) -> list[bytes]:
    """Join each wrapped line onto its first row. Its other rows become empty, which preserves the line numbers."""
    # Skip decoding if a row has too many bytes to fit in any terminal.
    if max(map(len, rows), default=0) > 2 * _TERMINAL_WIDTHS.stop:
        return rows
    widths = [len(row.decode("utf-8", "replace")) for row in rows]
    terminal_width = max(widths, default=0)
    # Copying may trim a trailing space from a row.
    min_full_width = terminal_width - 1
    full_row_count = sum(width >= min_full_width for width in widths[:-1])
    if terminal_width not in _TERMINAL_WIDTHS or full_row_count < (1 if terminal_width == _DEFAULT_WIDTH else 2):
        return rows
    # Repeated messages also have equal widths. To tell them from wrapped lines, collect the prefixes of the rows that
    # certainly start a line. A row with such a prefix is not a continuation.
    line_prefixes = {
        _get_prefix_without_digits(row)
        for previous_width, row in zip([0, *widths], rows)
        if previous_width < min_full_width
    }
    fragments = [[row] for row in rows]
    line_start_index = 0
    join_count = 0
    for index, (previous_width, row) in enumerate(zip(widths, rows[1:]), 1):
        if (
            previous_width >= min_full_width
            and _get_prefix_without_digits(row) not in line_prefixes
            and _may_continue(rows[line_start_index], row)
        ):
            fragments[line_start_index] += [b" " * (terminal_width - previous_width), fragments[index].pop()]
            join_count += 1
        else:
            line_start_index = index
    # Unless most full-width rows were continued, their equal widths are a coincidence.
    return list(map(b"".join, fragments)) if 2 * join_count > full_row_count else rows


def _may_continue(first_row: bytes, row: bytes) -> bool:
    """Return whether `row` can continue `first_row`. Shell commands and table rows are never joined."""
    if _SHELL_PROMPT.match(first_row) or _SHELL_PROMPT.match(row) or _LOG_RECORD_START.match(row):
        return False
    return bool(_LOG_RECORD_START.search(first_row) or not _TABLE_ROW.search(first_row))


def _get_prefix_without_digits(row: bytes) -> bytes:
    return row[:_PREFIX_BYTES].translate(None, _DIGITS)
