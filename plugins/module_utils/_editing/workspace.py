"""Edits configuration files in memory. Only the spliced spans change; all other bytes are preserved."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Callable, TypeVar, cast

from .._parsing.source import ConfigError, ConfigFiles, SourceFile, SourceLocation, Token

_MAX_PASSES = 12
T = TypeVar("T")


class UnsafeEditError(ConfigError):
    """The edit was not attempted, because it cannot be made safely."""


@dataclass(frozen=True)
class Splice:
    """Replaces `source.text[start:end]` with `text`."""

    source: SourceFile
    start: int
    end: int
    # Each \n is converted to the file's line ending.
    text: str = ""


class Workspace(ConfigFiles):
    """Configuration files with uncommitted edits. `read_file` returns the edited text."""

    def __init__(self, root: str = "", directory: str = "", search_directories: Sequence[str] = ()) -> None:
        super().__init__(root, directory, search_directories)
        # The content of each edited file before its first edit; None for a new file.
        self.originals: dict[str, SourceFile | None] = {}
        # For each new file, the path of the file whose owner and mode it gets.
        self.attribute_sources: dict[str, str] = {}
        self.deleted: set[str] = set()
        self._parse_cache: dict[Hashable, tuple[dict[str, SourceFile], Any]] = {}

    def parse_cached(self, key: Hashable, parse: Callable[[], T]) -> T:
        """Return the result of `parse`, which is cached under `key` until a file changes."""
        if key in self._parse_cache:
            parsed_sources, cached_result = self._parse_cache[key]
            if parsed_sources.items() <= self.sources.items():
                return cast(T, cached_result)
        result = parse()
        self._parse_cache[key] = (dict(self.sources), result)
        return result

    def apply_splices(self, splices: Iterable[Splice]) -> bool:
        """Apply `splices`, and return whether any text changed.

        Of overlapping splices, only the first is applied. The next pass of `edit_until_stable` recomputes the others.
        """
        splices_by_path: dict[str, list[Splice]] = {}
        for splice in dict.fromkeys(splices):
            splices_by_path.setdefault(splice.source.path, []).append(splice)
        is_changed = False
        for path, file_splices in splices_by_path.items():
            source = self.sources[path]
            text = _build_spliced_text(source.text, file_splices)
            if text != source.text:
                self.originals.setdefault(path, source)
                self.sources[path] = replace(source, text=text)
                is_changed = True
        return is_changed

    def edit_until_stable(self, compute_splices: Callable[[], Iterable[Splice]]) -> None:
        """Apply the result of `compute_splices` until it is empty, which confirms that the edited text is correct."""
        for _ in range(_MAX_PASSES):
            splices = list(compute_splices())
            if not splices:
                return
            if not self.apply_splices(splices):
                break
        source = splices[0].source
        location = SourceLocation(source.path, source.text.count("\n", 0, splices[0].start) + 1)
        raise UnsafeEditError(location, "an edit here does not take effect, because another directive overrides it")

    def create_file(self, path: str, text: str, attributes_from: str) -> None:
        self.originals[path] = None
        self.attribute_sources[path] = attributes_from
        self.sources[path] = SourceFile(path, text)
        self._parse_cache.clear()

    def delete_file(self, path: str) -> None:
        source = self.read_file(path)
        self.apply_splices([Splice(source, 0, len(source.text))])
        self.deleted.add(source.path)

    def list_changed_sources(self) -> list[SourceFile]:
        """Return new files first and deleted files last, so that no written file references a missing one."""
        paths = [
            path
            for path, original in self.originals.items()
            if original is None or original.text != self.sources[path].text
        ]
        return [self.sources[path] for path in sorted(paths, key=self._get_write_order)]

    def _get_write_order(self, path: str) -> tuple[bool, bool]:
        return self.originals[path] is not None, path in self.deleted

    def take_snapshot(self) -> Callable[[], None]:
        """Return a function that discards all later edits."""
        sources = dict(self.sources)
        originals = dict(self.originals)

        def restore_snapshot() -> None:
            self.sources = sources
            self.originals = originals

        return restore_snapshot


def _build_spliced_text(text: str, splices: list[Splice]) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    pieces = []
    position = 0
    for splice in sorted(splices, key=lambda splice: (splice.start, splice.end)):
        if splice.start >= position:
            pieces.append(text[position : splice.start])
            pieces.append(re.sub(r"\r?\n", newline, splice.text))
            position = splice.end
    return "".join(pieces) + text[position:]


def find_line_start(source: SourceFile, position: int) -> int:
    """Return the offset of the line that contains `position`, excluding a byte order mark."""
    start = source.text.rfind("\n", 0, position) + 1
    return start or int(source.text.startswith("\ufeff"))


def find_line_end(source: SourceFile, position: int) -> int:
    """Return the offset after the newline of the line that contains `position`."""
    return source.text.find("\n", position) + 1 or len(source.text)


def is_first_on_line(source: SourceFile, token: Token) -> bool:
    return not source.text[find_line_start(source, token.start) : token.start].strip()


def get_indent(source: SourceFile, token: Token) -> str:
    """Return the leading whitespace of the line that contains `token`."""
    prefix = source.text[find_line_start(source, token.start) : token.start]
    return prefix[: len(prefix) - len(prefix.lstrip())]


def replace_token(source: SourceFile, token: Token, text: str) -> Splice:
    return Splice(source, token.start, token.end, text)


def insert_lines_after(source: SourceFile, position: int, lines: list[str]) -> Splice:
    """Insert `lines` below the line that contains `position`."""
    end = find_line_end(source, position)
    preceding_text = source.text[:end]
    is_at_line_start = not preceding_text.lstrip("\ufeff") or preceding_text.endswith("\n")
    text = "\n".join(lines)
    return Splice(source, end, end, f"{text}\n" if is_at_line_start else f"\n{text}")


def append_lines(source: SourceFile, lines: list[str]) -> Splice:
    return insert_lines_after(source, max(len(source.text) - 1, 0), lines)


def remove_span(source: SourceFile, start: int, end: int) -> Splice:
    """Remove the text from `start` to `end`, and its line if that becomes blank. A trailing comment is preserved."""
    line_start = find_line_start(source, start)
    line_end = find_line_end(source, max(end - 1, start))
    following_text = source.text[end:line_end]
    if not source.text[line_start:start].strip() and not following_text.strip():
        return Splice(source, line_start, line_end)
    space_count = len(following_text) - len(following_text.lstrip(" \t"))
    return Splice(source, start, end + space_count)


def remove_paragraph(source: SourceFile, start: int, end: int) -> Splice:
    """Remove a span like `remove_span`, and also the blank line above it."""
    splice = remove_span(source, start, end)
    line_bounds = (find_line_start(source, start), find_line_end(source, max(end - 1, start)))
    previous_line_start = find_line_start(source, max(splice.start - 1, 0))
    if (splice.start, splice.end) == line_bounds and not source.text[previous_line_start : splice.start].strip():
        return replace(splice, start=previous_line_start)
    return splice
