"""Records the items that texts such as "a, b and 12 more" omit, so that Finding.nodes can be complete."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_COUNT = re.compile(r" \d+ more")


class Abbreviations:
    def __init__(self) -> None:
        # Keyed by the " N more" suffix, and then by the complete abbreviated text.
        self._omitted: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))

    def add(self, text: str, omitted: Iterable[str]) -> None:
        self._omitted[_COUNT.findall(text)[-1]][text].update(dict.fromkeys(omitted))

    def expand(self, text: str) -> list[str]:
        """Return the omitted items of every recorded abbreviation in `text`, including nested abbreviations."""
        items: dict[str, None] = {}
        pending = [text]
        while pending:
            current = pending.pop()
            for key in _COUNT.findall(current):
                for abbreviation, omitted in self._omitted.get(key, {}).items():
                    if abbreviation in current:
                        pending += [item for item in omitted if item not in items]
                        items.update(omitted)
        return list(items)


_ABBREVIATIONS: ContextVar[Abbreviations | None] = ContextVar("abbreviations", default=None)


@contextmanager
def record_abbreviations() -> Iterator[Abbreviations]:
    abbreviations = Abbreviations()
    token = _ABBREVIATIONS.set(abbreviations)
    try:
        yield abbreviations
    finally:
        _ABBREVIATIONS.reset(token)


def record_abbreviation(text: str, omitted: Iterable[str]) -> None:
    """Record that `text`, which must contain " N more", omits `omitted`. No-op outside record_abbreviations."""
    if abbreviations := _ABBREVIATIONS.get():
        abbreviations.add(text, omitted)
