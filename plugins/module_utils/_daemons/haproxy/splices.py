"""Builds the splices that edit a single directive."""

from __future__ import annotations

from ..._editing.workspace import Splice, remove_span
from .syntax import Directive


def find_option_indexes(directive: Directive, start_index: int, value_counts: dict[str, int]) -> list[int]:
    """Return the word indexes of the options in `value_counts` and of their values, from `start_index` on."""
    words = directive.words
    indexes: list[int] = []
    for index in range(start_index, len(words)):
        if words[index] in value_counts:
            indexes += range(index, min(index + value_counts[words[index]] + 1, len(words)))
    return indexes


def remove_options(directive: Directive, start_index: int, value_counts: dict[str, int]) -> list[Splice]:
    tokens = directive.tokens
    return [
        Splice(directive.source, tokens[index - 1].end, tokens[index].end)
        for index in find_option_indexes(directive, start_index, value_counts)
    ]


def append_text(directive: Directive, text: str) -> Splice:
    return Splice(directive.source, directive.tokens[-1].end, directive.tokens[-1].end, f" {text}")


def remove_directive(directive: Directive) -> Splice:
    return remove_span(directive.source, directive.tokens[0].start, directive.tokens[-1].end)


def replace_words(directive: Directive, start_index: int, text: str) -> Splice:
    return Splice(directive.source, directive.tokens[start_index].start, directive.tokens[-1].end, text)
