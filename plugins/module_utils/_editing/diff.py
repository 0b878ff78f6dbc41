"""Formats diffs that are safe to display. Any line can contain a secret, so only allow-listed text is left unmasked."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from functools import cache
from typing import Callable

HIDDEN = "***"
# Building blocks for each driver's non_secret_patterns.
NAME = r"[\w.*:@/\[\]-]+"
NUMBERS = r"(?:[\d.]+|[0-9a-fA-F.]*:[0-9a-fA-F:.]*)(?:/\d+)?"
DHCP_OPTION = (
    r"(?:dhcp6\.)?(?:routers?|domain-name-servers|name-servers|dns-servers?|domain-search|domain-name|host-name)"
)
_PUNCTUATION_AND_INTEGERS = r"[{}\[\](),;]|\d+\b(?:\s+\d+\b)*"
_COMMENT = re.compile(r"[ \t]*(?:#|//)|[ \t]+;")
_SOA_COMMENT = re.compile(r"(?i)[ \t]*;\s*(?:serial|refresh|retry|expire|minimum)\s*")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@cache
def _compile_patterns(patterns: tuple[str, ...]) -> list[re.Pattern[str]]:
    # A match must end at a word boundary, so that no prefix of an unknown word is displayed.
    word_end = r"(?:(?![^\s;,(){}\[\]])|(?<=[{}\[\](),;]))"
    return [re.compile(rf"[ \t]*(?:{pattern}){word_end}", re.A) for pattern in (_PUNCTUATION_AND_INTEGERS, *patterns)]


def mask_line(line: str, non_secret_patterns: tuple[str, ...]) -> str:
    """Return `line` with HIDDEN from its first comment, or its first word that `non_secret_patterns` do not match."""
    patterns = _compile_patterns(non_secret_patterns)
    position = 1 if line.startswith("\ufeff") else 0
    while line[position:].strip() and not _SOA_COMMENT.fullmatch(line, position):
        comment = _COMMENT.match(line, position) or (position == 0 and re.match(";", line))
        if comment:
            return f"{line[: comment.end()]} {HIDDEN}"
        matches = [pattern.match(line, position) for pattern in patterns]
        end = max((match.end() for match in matches if match), default=position)
        if end == position:
            word_start = len(line) - len(line[position:].lstrip(" \t"))
            return line[:word_start] + HIDDEN
        position = end
    return line


def split_lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def format_unified_diff(path: str, before: str, after: str, mask: Callable[[str], str], context: int = 2) -> str:
    lines = difflib.unified_diff(
        split_lines(before), split_lines(after), f"before: {path}", f"after: {path}", n=context, lineterm=""
    )
    return "".join(_UNPRINTABLE.sub("?", line) + "\n" for line in _mask_diff_lines(list(lines), mask))


def _mask_diff_lines(lines: list[str], mask: Callable[[str], str]) -> Iterator[str]:
    yield from lines[:2]
    for line in lines[2:]:
        yield line if line.startswith("@@") else line[0] + mask(line[1:])
