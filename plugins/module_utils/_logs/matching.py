"""Matches log lines against patterns, at a cost that does not grow with the number of patterns."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import repeat
from typing import Union

from . import connections
from .model import FailedConnection, LogPattern

# A pattern name or a failed connection, and its column in the line.
Hit = tuple[Union[str, FailedConnection], int]
# The shape of a line is the line without these bytes. A log has few distinct shapes, so results are cached by shape.
_HEX_DIGITS = b"0123456789abcdef"
# Translation tables: letters to lower case, and either all other bytes or only tabs to spaces.
_WORD_TABLE = bytes(byte | 32 if bytes([byte]).isalpha() else 32 for byte in range(256))
_LOWER_TABLE = bytes(range(256)).lower().replace(b"\t", b" ")
_ERROR_WORDS = frozenset(b"error err failed failure fatal unable cannot panic timeout denied refused".split())
# The pattern index of the phrases that indicate a failed connection.
_CONNECTION_INDEX = -1
# Limits the addresses that fail with the same message on the same port.
MAX_SIMILAR_TARGETS = 100
_MAX_CACHE_BYTES = 12 << 20
_CACHE_ENTRY_OVERHEAD_BYTES = 200
_MAX_EXACT_ENTRIES = 10_000
_MAX_EXACT_KEY_BYTES = 500


def compute_shapes(lines: list[bytes]) -> list[bytes]:
    return b"\n".join(lines).translate(None, _HEX_DIGITS).split(b"\n") if lines else []


@dataclass(eq=False)
class LineTemplate:
    """The properties that all lines of one shape share."""

    is_error: bool
    # The index and column of each pattern whose phrase occurs.
    patterns: list[tuple[int, int]] = field(default_factory=list)
    # The connection failure phrases that occur.
    failures: list[str] = field(default_factory=list)
    # The first token of the connection error.
    start_token: bytes = b""


_CACHE_MISS = LineTemplate(False)


class LineMatcher:
    """The constructor raises re.error or ValueError for an invalid pattern."""

    def __init__(self, patterns: list[LogPattern]) -> None:
        self._patterns = patterns
        self._conditions = [(re.compile(pattern.also), re.compile(pattern.unless or "(?!)")) for pattern in patterns]
        # Each phrase is indexed by its longest word, and is searched for only in lines that contain that word.
        self._phrases_by_word: dict[bytes, list[tuple[str, int]]] = {}
        phrases = [(phrase.lower(), index) for index, pattern in enumerate(patterns) for phrase in pattern.phrases]
        phrases += [(phrase, _CONNECTION_INDEX) for phrase in connections.FAILURE_BY_PHRASE]
        for phrase, index in phrases:
            words = phrase.encode().translate(_WORD_TABLE).split()
            if not words:
                raise ValueError(f"the phrase {phrase!r} has no word")
            self._phrases_by_word.setdefault(max(words, key=len), []).append((phrase.encode().decode("latin-1"), index))
        self._keywords = _ERROR_WORDS | self._phrases_by_word.keys()
        self._reset_caches()

    def _reset_caches(self) -> None:
        self._template_by_shape: dict[bytes, LineTemplate | None] = {}
        # Keyed by the shape of the connection error and the endpoints in it.
        self._hits_by_endpoints: dict[tuple[bytes, tuple[bytes, ...]], list[Hit]] = {}
        # Keyed by the exact connection error, because retries usually repeat it verbatim.
        self._hits_by_text: dict[bytes, list[Hit]] = {}
        self._similar_counts: Counter[tuple[bytes, ...]] = Counter()
        self._cache_bytes = 0

    def classify_lines(self, shapes: list[bytes], lines: list[bytes]) -> list[LineTemplate | None]:
        """Return the template of each of `lines`, or None for a line with no error word and no phrase."""
        if self._cache_bytes > _MAX_CACHE_BYTES:
            self._reset_caches()
        templates = list(map(self._template_by_shape.get, shapes, repeat(_CACHE_MISS)))
        if _CACHE_MISS not in templates:
            return templates
        missed_indexes = [index for index, template in enumerate(templates) if template is _CACHE_MISS]
        for index in missed_indexes:
            shape = shapes[index]
            if shape not in self._template_by_shape:
                self._template_by_shape[shape] = self._build_template(lines[index])
                self._cache_bytes += len(shape) + _CACHE_ENTRY_OVERHEAD_BYTES
            templates[index] = self._template_by_shape[shape]
        return templates

    def _build_template(self, line: bytes) -> LineTemplate | None:
        # The n of an escaped newline is not part of the next word.
        words = self._keywords.intersection(line.replace(b"\\n", b"  ").translate(_WORD_TABLE).split())
        if not words:
            return None
        text = _decode_lower(line)
        template = LineTemplate(is_error=not words.isdisjoint(_ERROR_WORDS))
        for word in words:
            for phrase, index in self._phrases_by_word.get(word, ()):
                column = text.find(phrase)
                if column < 0:
                    continue
                if index == _CONNECTION_INDEX:
                    template.failures.append(phrase)
                else:
                    template.patterns.append((index, column))
        template.patterns.sort()
        if template.failures:
            tokens = [token for token in (*connections.START_TOKENS, *template.failures) if token in text]
            template.start_token = min(tokens, key=text.find).encode()
        return template if template.is_error or template.patterns or template.failures else None

    def find_hits(self, template: LineTemplate, line: bytes) -> list[Hit]:
        connection_hits = self._find_connection_hits(template, line) if template.failures else []
        if not template.patterns:
            return connection_hits
        text = _decode_lower(line)
        hit_by_group: dict[str, Hit] = {}
        for index, column in template.patterns:
            pattern = self._patterns[index]
            also, unless = self._conditions[index]
            if pattern.group not in hit_by_group and also.search(text) and not unless.search(text):
                hit_by_group[pattern.group] = (pattern.name, column)
        return [*connection_hits, *hit_by_group.values()]

    def _find_connection_hits(self, template: LineTemplate, line: bytes) -> list[Hit]:
        start = max(line.translate(_LOWER_TABLE).find(template.start_token) - 1, 0)
        message = line[start:]
        hits = self._hits_by_text.get(message)
        if hits is None:
            hits = self._parse_message(message, template)
            if len(self._hits_by_text) >= _MAX_EXACT_ENTRIES:
                self._hits_by_text = {}
            if len(message) <= _MAX_EXACT_KEY_BYTES:
                self._hits_by_text[message] = hits
        return hits and [(connection, start + column) for connection, column in hits]

    def _parse_message(self, message: bytes, template: LineTemplate) -> list[Hit]:
        shape = message.translate(None, _HEX_DIGITS)
        endpoints = tuple(connections.ENDPOINT_PATTERN.findall(message))
        key = (shape, endpoints)
        if key not in self._hits_by_endpoints:
            stripped_endpoints = [endpoint.rstrip(b":") for endpoint in endpoints]
            ports = [endpoint.rpartition(b":")[2] for endpoint in stripped_endpoints if b":" in endpoint]
            similarity_key = (shape, *ports)
            if self._similar_counts[similarity_key] >= MAX_SIMILAR_TARGETS:
                return []
            self._similar_counts[similarity_key] += 1
            failures = connections.parse_failed_connections(_decode_lower(message), template.failures)
            hits: list[Hit] = [(connection, column) for column, connection in failures]
            self._hits_by_endpoints[key] = hits
            self._cache_bytes += 2 * len(message) + _CACHE_ENTRY_OVERHEAD_BYTES * (len(hits) + 2)
        return self._hits_by_endpoints[key]


def _decode_lower(line: bytes) -> str:
    """Return `line` in lower case. Latin-1 keeps each byte's column."""
    return line.translate(_LOWER_TABLE).decode("latin-1")
