"""Shared helpers of the linters, which detect common errors that make a daemon reject its configuration."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterable, Iterator

from .source import SourceFile, SourceLocation, SourceMessage, describe_confusable_character

IPV4_ADDRESS_PATTERN = r"(?:(?:25[0-5]|2[0-4]\d|[01]?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"


def make_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def find_non_ascii_whitespace(source: SourceFile, pattern: re.Pattern[str]) -> Iterator[SourceMessage]:
    """Report byte-order marks and no-break spaces, which `pattern` accepts as whitespace but the daemons do not."""
    if source.text.isascii():
        return
    for token in source.iter_tokens(pattern):
        match = re.search(r"[^\0-\x7f]", token.text) if token.kind in ("space", "mark") else None
        if match:
            line = token.line + token.text.count("\n", 0, match.start())
            message = describe_confusable_character(match[0]) or "contains a non-ASCII character"
            yield SourceMessage(SourceLocation(source.path, line), message)


def _generate_deletions(word: str) -> set[str]:
    """Return `word` and every string that results from deleting one of its characters."""
    return {word, *(word[:index] + word[index + 1 :] for index in range(len(word)))}


def find_misspelling(word: str, keywords: Collection[str], location: SourceLocation) -> Iterator[SourceMessage]:
    """Report `word` if it is one typo away from one of `keywords`. Any other word may be a valid, unlisted keyword."""
    if word in keywords or len(word) > 40:
        return
    normalized_word = word.lower().replace("_", "-")
    suggestions = [keyword for keyword in keywords if keyword.lower().replace("_", "-") == normalized_word]
    if not suggestions:
        deletions = _generate_deletions(normalized_word)
        suggestions = sorted(
            keyword for keyword in keywords if len(keyword) > 2 and deletions & _generate_deletions(keyword.lower())
        )
    if suggestions:
        yield SourceMessage(location, f"unknown keyword {word}; did you mean {suggestions[0]}?")


def find_duplicates(entries: Iterable[tuple[Hashable, str, SourceLocation]]) -> Iterator[SourceMessage]:
    """Report each repeated key in `entries`, which are tuples of key, description and location."""
    first_locations: dict[Hashable, SourceLocation] = {}
    for key, description, location in entries:
        if key in first_locations:
            yield SourceMessage(location, f"{description} is already defined at {first_locations[key]}")
        first_locations.setdefault(key, location)
