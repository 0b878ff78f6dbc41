"""Edits YAML by splicing its text, so that all other bytes stay. Each edit is verified by parsing the result."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Union

from ...module_utils._editing.workspace import UnsafeEditError
from ...module_utils._parsing.source import ConfigError, SourceLocation
from .._plan import document
from .._plan.document import Field

YamlPath = tuple[Union[str, int], ...]
TextSplice = tuple[int, int, str]
_NEWLINE = re.compile(r"\r\n?|\n")
_SAFE_WITHOUT_QUOTES = re.compile(
    r"(?!(?i:y|n|yes|no|on|off|true|false|null|\.inf|\.nan)$|[\d:_]*\.?[\d_]*$)[\w./][\w./:,-]*(?<!:)"
)


@dataclass
class Verbatim:
    """A value with its original YAML `source`, including quotes."""

    text: str
    source: str


class YamlText:
    """An editable YAML document. Keys are case-insensitive, and all methods can raise ConfigError."""

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.newline = next(iter(_NEWLINE.findall(text)), "\n")
        self._load_text(text)

    def _load_text(self, text: str) -> None:
        self.root = document.parse_document(self.file, text)
        self.text = text
        self._parsed_text = document.normalize_whitespace(text)
        self._line_offsets = [0, *(match.end() for match in _NEWLINE.finditer(text))]

    def get_field(self, *path: str | int) -> Field:
        field = self.root
        for segment in path:
            items = field.get_items()[segment : segment + 1] if isinstance(segment, int) else [field.get(segment)]
            field = items[0] if items else Field(field.location, None)
        return field

    def get_verbatim(self, field: Field) -> Verbatim:
        source = self.text[self.get_start_offset(field) : self.get_end_offset(field)]
        return Verbatim(field.text, json.dumps(field.text) if re.search(r"[\r\n]|^[&!]", source) else source)

    def set_value(self, path: YamlPath, data: Any) -> None:
        """Set `path` to `data`, and create missing parent mappings."""
        old_field = self.get_field(*path)
        parent = self.get_field(*path[:-1])
        if old_field.key is None and not old_field and not parent.is_mapping:
            self.set_value(path[:-1], {path[-1]: data})
            return
        if old_field.key is None and not old_field:
            splices = [self._build_append_splice(parent, {path[-1]: data})]
        elif _is_flow(parent):
            is_scalar = old_field and isinstance(data, str) and not (old_field.is_mapping or old_field.is_list)
            splices = [
                (
                    self.get_start_offset(old_field),
                    self.get_end_offset(old_field),
                    self._format_in_style(old_field, data, True) if is_scalar else _format_flow(data),
                )
            ]
        elif (
            old_field
            and _is_single_line(data)
            and not (old_field.is_mapping or old_field.is_list or old_field.node.style in ("|", ">"))
        ):
            splices = [
                (
                    self.get_start_offset(old_field),
                    self.get_end_offset(old_field),
                    self._format_in_style(old_field, data, False),
                )
            ]
        else:
            splices = self._build_replace_splices(old_field, data)
        expected = _to_plain_value(self.root)
        _get_nested_value(expected, path[:-1])[_normalize_segment(path[-1])] = _to_plain_value(data)
        self._apply_splices(splices, expected, old_field.location)

    def rename_key(self, path: YamlPath, key: str) -> None:
        old_field = self.get_field(*path)
        expected = _to_plain_value(self.root)
        parent = _get_nested_value(expected, path[:-1])
        parent[key.lower()] = parent.pop(_normalize_segment(path[-1]))
        quoted_key = f"{old_field.key.style or ''}{key}{old_field.key.style or ''}"
        self._apply_splices(
            [(self._get_offset(old_field.key.start_mark), self._get_offset(old_field.key.end_mark), quoted_key)],
            expected,
            old_field.location,
        )

    def append_item(self, path: YamlPath, item: Any) -> None:
        expected = _to_plain_value(self.root)
        _get_nested_value(expected, path).append(_to_plain_value(item))
        self._apply_splices(
            [self._build_append_splice(self.get_field(*path), [item])], expected, self.get_field(*path).location
        )

    def remove_field(self, path: YamlPath) -> None:
        """Remove the field at `path`, and keep its comments."""
        field = self.get_field(*path)
        expected = _to_plain_value(self.root)
        del _get_nested_value(expected, path[:-1])[_normalize_segment(path[-1])]
        start = self._find_entry_start(field)
        end = self.get_end_offset(field)
        if _is_flow(self.get_field(*path[:-1])):
            if following_comma := re.match(r"\s*,\s*", self.text[end:]):
                end += following_comma.end()
            elif leading_comma := re.search(r",\s*$", self.text[:start]):
                start = leading_comma.start()
            splice = (start, end, "")
        else:
            line_start = self._find_line_start(start)
            line_end = self._find_line_end(end)
            lines = [
                self.text[line_start:start] + comment for comment in self._extract_comments(field, start, line_end)
            ]
            splice = (max(line_start - len(self.newline), 0), line_end, "".join(self.newline + line for line in lines))
        self._apply_splices([splice], expected, field.location)

    def reorder_items(self, path: YamlPath, order: list[int]) -> None:
        """Sort the list at `path` by the indexes in `order`. The comments above and beside an item move with it."""
        field = self.get_field(*path)
        expected = _to_plain_value(self.root)
        _get_nested_value(expected, path)[:] = [_get_nested_value(expected, path)[index] for index in order]
        spans = [(self.get_start_offset(item), self.get_end_offset(item)) for item in field.get_items()]
        if not _is_flow(field):
            ends = [self._find_line_end(end) for _, end in spans]
            before = [self._find_line_end(self._get_offset(field.key.end_mark)), *ends]
            spans = list(zip(before, ends))
        moved = [(start, end, self.text[slice(*spans[index])]) for (start, end), index in zip(spans, order)]
        self._apply_splices(moved, expected, field.location)

    def insert_comments(self, path: YamlPath, comments: list[str]) -> None:
        """Insert `comments` above the entry at `path`, if that entry starts its line."""
        start = self._find_entry_start(self.get_field(*path))
        indent = self.text[self._find_line_start(start) : start]
        lines = "".join(f"{comment}{self.newline}{indent}" for comment in comments if not indent.strip())
        self._apply_splices([(start, start, lines)], _to_plain_value(self.root), self.get_field(*path).location)

    def _apply_splices(self, splices: list[TextSplice], expected: Any, location: SourceLocation) -> None:
        """Apply `splices`. If the result does not parse to `expected`, restore the text and raise UnsafeEditError."""
        text = before = self.text
        for start, end, new in sorted(splices, reverse=True):
            text = text[:start] + new + text[end:]
        try:
            self._load_text(text)
            is_expected = _to_plain_value(self.root) == expected
        except ConfigError:
            is_expected = False
        if not is_expected:
            self._load_text(before)
            raise UnsafeEditError(location, "an edit here would change something else too, as through an anchor")

    def _get_offset(self, parser_position: Any) -> int:
        """Convert `parser_position` to an offset in `text`. The parsed text has the same lines and columns."""
        index = int(parser_position.index)
        return (
            self._line_offsets[self._parsed_text.count("\n", 0, index)]
            + index
            - self._parsed_text.rfind("\n", 0, index)
            - 1
        )

    def get_start_offset(self, field: Field) -> int:
        return self._get_offset(field.node.start_mark) if field else self._find_colon_end(field)

    def get_end_offset(self, field: Field) -> int:
        if not field:
            null = re.match(r"([ \t]*(null|Null|NULL|~)(?!\w))?", self.text[self._find_colon_end(field) :])
            return self._find_colon_end(field) + (null.end() if null else 0)
        children = field.get_entries() or field.get_items()
        if children and not _is_flow(field):
            return self.get_end_offset(children[-1])
        return len(self.text[: self._get_offset(field.node.end_mark)].rstrip())

    def _find_colon_end(self, field: Field) -> int:
        """Return the offset after the colon that follows the key of `field`."""
        if field.key is None:
            raise UnsafeEditError(field.location, "this list has an empty item")
        return self.text.index(":", self._get_offset(field.key.end_mark)) + 1

    def _find_entry_start(self, field: Field) -> int:
        """Return the offset of the key of `field`, or of its list dash."""
        if field.key is not None:
            return self._get_offset(field.key.start_mark)
        is_flow = field.parent is None or _is_flow(field.parent)
        return self.get_start_offset(field) if is_flow else self.text.rfind("-", 0, self.get_start_offset(field))

    def _find_line_start(self, offset: int) -> int:
        return max(self.text.rfind("\n", 0, offset), self.text.rfind("\r", 0, offset)) + 1

    def _find_line_end(self, offset: int) -> int:
        """Return the offset of the first line break at or after `offset`."""
        match = _NEWLINE.search(self.text, offset)
        return match.start() if match else len(self.text)

    def _get_column(self, field: Field) -> int:
        return self._find_entry_start(field) - self._find_line_start(self._find_entry_start(field))

    def _extract_comments(self, field: Field, start: int, end: int) -> list[str]:
        """Return the comments between the offsets `start` and `end`. A # inside a scalar of `field` starts none."""
        text = self.text[start:end]
        for scalar in iter_scalars(field):
            scalar_start = self.get_start_offset(scalar) - start
            scalar_end = self.get_end_offset(scalar) - start
            if scalar.node.style in ("|", ">"):
                # The header line of a block scalar can have a comment.
                scalar_start = self._find_line_end(scalar_start + start) - start
            if 0 <= scalar_start < scalar_end:
                text = text[:scalar_start] + " " * (scalar_end - scalar_start) + text[scalar_end:]
        return [comment.rstrip() for comment in re.findall(r"#[^\r\n]*", text)]

    def _format_in_style(self, old_field: Field, data: Any, in_flow: bool) -> str:
        if isinstance(data, str) and old_field.node.style == "'":
            return "'" + data.replace("'", "''") + "'"
        return (
            _format_flow(data)
            if old_field.node.style == '"' or (in_flow and re.search("[,:]", data))
            else _format_scalar(data)
        )

    def _build_append_splice(self, parent: Field, data: dict[Any, Any] | list[Any]) -> TextSplice:
        children = parent.get_entries() or parent.get_items()
        if _is_flow(parent):
            offset = self.get_end_offset(children[-1]) if children else self.get_end_offset(parent) - 1
            return offset, offset, (", " if children else "") + _format_flow(data)[1:-1]
        offset = self._find_line_end(self.get_end_offset(parent))
        return offset, offset, self._join_lines(self._format_block(data), self._get_column(children[0]))

    def _build_replace_splices(self, old_field: Field, data: Any) -> list[TextSplice]:
        start = self._find_colon_end(old_field)
        last = self._find_line_end(self.get_end_offset(old_field))
        comments = self._extract_comments(old_field, start, last)
        first, *rest = self._format_block({"": data})
        inline_comment = f" {comments.pop(0)}" if comments else ""
        return [
            (
                start,
                last,
                first[1:] + inline_comment + self._join_lines([*rest, *comments], self._get_column(old_field)),
            )
        ]

    def _join_lines(self, lines: list[str], column: int) -> str:
        return "".join(f"{self.newline}{' ' * column}{line}" for line in lines)

    def _detect_indent(self, for_lists: bool) -> str:
        """Return the indentation that the file uses for nested lists (`for_lists`) or mappings."""
        nested = (
            field
            for field in walk_fields(self.root)
            if field.key is not None and not _is_flow(field) and (field.is_list or field.is_mapping)
        )
        widths = (
            self._get_column((field.get_entries() or field.get_items())[0]) - self._get_column(field)
            for field in nested
            if field.is_list == for_lists
        )
        return " " * next((width for width in widths if 0 <= width <= 8), 2)

    def _format_block(self, data: dict[Any, Any] | list[Any]) -> list[str]:
        lines = []
        if isinstance(data, list):
            for item in data:
                first, *rest = [_format_scalar(item)] if _is_single_line(item) else self._format_block(item)
                lines += [f"- {first}", *(f"  {line}" for line in rest)]
            return lines
        for key, value in data.items():
            if _is_single_line(value):
                lines.append(f"{key}: {_format_scalar(value)}")
            elif isinstance(value, str):
                lines += [f"{key}: |", *((self._detect_indent(False) or "  ") + line for line in value.splitlines())]
            else:
                lines += [
                    f"{key}:",
                    *(self._detect_indent(isinstance(value, list)) + line for line in self._format_block(value)),
                ]
        return lines


def walk_fields(field: Field) -> Iterator[Field]:
    for child in field.get_entries() or field.get_items():
        yield child
        yield from walk_fields(child)


def iter_scalars(field: Field) -> Iterator[Field]:
    return (
        candidate
        for candidate in (field, *walk_fields(field))
        if candidate and not (candidate.is_mapping or candidate.is_list)
    )


def _is_flow(field: Field) -> bool:
    return bool(getattr(field.node, "flow_style", False))


def _is_single_line(data: Any) -> bool:
    return isinstance(data, (int, Verbatim)) or (isinstance(data, str) and "\n" not in data)


def _format_scalar(data: str | int | Verbatim) -> str:
    if isinstance(data, Verbatim):
        return data.source
    return data if isinstance(data, str) and _SAFE_WITHOUT_QUOTES.fullmatch(data) else json.dumps(data)


def _format_flow(data: Any) -> str:
    """Return `data` as JSON, so that a JSON file stays valid JSON."""
    return json.dumps(data, default=lambda verbatim: verbatim.text)


def _normalize_segment(segment: str | int) -> str | int:
    return segment.lower() if isinstance(segment, str) else segment


def _get_nested_value(data: Any, path: YamlPath) -> Any:
    for segment in path:
        data = data[_normalize_segment(segment)]
    return data


def _to_plain_value(data: Any) -> Any:
    """Convert a parsed field or a new value to dicts, lists and strings, for comparison."""
    if isinstance(data, Field):
        if data.is_mapping:
            data = data.get_members()
        elif data.is_list:
            data = data.get_items()
        else:
            data = data.text
    if isinstance(data, dict):
        return {key.lower(): _to_plain_value(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(_to_plain_value, data))
    return str(data.text if isinstance(data, Verbatim) else data).rstrip("\n")
