"""Builds splices for Kea's JSON. New members and items are prepended, so that no existing line needs a comma."""

from __future__ import annotations

import json
import re
from typing import Any

from ..._editing.workspace import (
    Splice,
    find_line_end,
    get_indent,
    insert_lines_after,
    is_first_on_line,
    remove_span,
    replace_token,
)
from ..._parsing.source import ConfigFiles, SourceFile
from .syntax import TOKENS, JsonNode

_INDENT = "    "
_COMMA = re.compile(r"\s*,")
_BLANK_OR_COMMENT = re.compile(r"\s*((#|//).*)?\s*")


def format_json(value: Any) -> str:
    """Return `value` as JSON on one line, with spaces inside the brackets."""
    if isinstance(value, dict):
        return "{ " + ", ".join(_format_member(key, member) for key, member in value.items()) + " }"
    if isinstance(value, list):
        return "[ " + ", ".join(map(format_json, value)) + " ]"
    return json.dumps(value)


def _format_member(key: str, value: Any) -> str:
    return f"{json.dumps(key)}: {format_json(value)}"


def _prepend_texts(container: JsonNode, texts: list[str]) -> Splice:
    source = container.source
    position = container.first.end
    first_child = next(iter([*container.members.values(), *container.items]), None)
    if first_child and _BLANK_OR_COMMENT.fullmatch(source.text[position : find_line_end(source, position)]):
        token = first_child.key or first_child.first
        if first_child.source is source and is_first_on_line(source, token):
            indent = get_indent(source, token)
        else:
            indent = get_indent(source, container.first) + _INDENT
        return insert_lines_after(source, position, [f"{indent}{text}," for text in texts])
    separator = "," if first_child else " "
    return Splice(source, position, position, f" {', '.join(texts)}{separator}")


def set_members(container: JsonNode, members: dict[str, Any]) -> list[Splice]:
    """Replace or prepend `members` in the object `container`."""
    splices = []
    new_texts = []
    for key, value in members.items():
        node = container.members.get(key)
        if node:
            splices.append(Splice(node.source, node.first.start, node.last.end, format_json(value)))
        else:
            new_texts.append(_format_member(key, value))
    if new_texts:
        splices.append(_prepend_texts(container, new_texts))
    return splices


def prepend_items(container: JsonNode, key: str, items: list[Any]) -> list[Splice]:
    """Prepend `items` to the array `key` of `container`, and create the array if it is missing."""
    if key in container.members:
        return [_prepend_texts(container.members[key], list(map(format_json, items)))]
    if len(items) < 2 or container.first.line == container.last.line:
        return set_members(container, {key: items})
    line_break = "\n" + get_indent(container.source, container.first) + _INDENT
    body = ",".join(f"{line_break}{_INDENT}{format_json(item)}" for item in items)
    return [_prepend_texts(container, [f"{json.dumps(key)}: [{body}{line_break}]"])]


def append_object(container: JsonNode, key: str, members: dict[str, Any]) -> list[Splice]:
    """Append an object with one line for each of `members` to the array `key`, or first create that array."""
    if key not in container.members:
        return set_members(container, {key: []})
    array = container.members[key]
    line_break = "\n" + get_indent(array.source, array.first)
    body = ",".join(f"{line_break}{_INDENT * 2}{_format_member(name, value)}" for name, value in members.items())
    text = f"{line_break}{_INDENT}{{{body}{line_break}{_INDENT}}}"
    if array.items:
        last_item = array.items[-1]
        return [Splice(last_item.source, last_item.last.end, last_item.last.end, f",{text}")]
    return [Splice(array.source, array.first.end, array.first.end, text + line_break)]


def remove_member(container: JsonNode, key: str) -> list[Splice]:
    """Remove the member `key` with its trailing comma. Return no splice if no comma follows it."""
    node = container.members[key]
    comma = _COMMA.match(node.source.text, node.last.end)
    return [remove_span(node.source, node.key.start, comma.end())] if comma and node.key else []


def remove_item(array: JsonNode, item: JsonNode) -> list[Splice]:
    """Remove `item` from `array`, with the comma after it or else the comma before it."""
    source = item.source
    index = array.items.index(item)
    comma = _COMMA.match(source.text, item.last.end)
    if comma:
        return [remove_span(source, item.first.start, comma.end())]
    removal = remove_span(source, item.first.start, item.last.end)
    if index == 0:
        return [removal]
    previous = array.items[index - 1]
    commas = [
        token for token in previous.source.iter_tokens(TOKENS) if token.text == "," and token.start >= previous.last.end
    ]
    return [replace_token(previous.source, commas[0], ""), removal] if commas else [removal]


def flatten_includes(files: ConfigFiles, source: SourceFile) -> str:
    """Return the text of `source` with each include expanded, for the validator."""
    pieces = []
    for token in source.iter_tokens(TOKENS):
        if token.kind == "include":
            included_path = token.text.split('"')[1]
            pieces.append(flatten_includes(files, files.read_file(included_path)) + "\n")
        else:
            pieces.append(token.text)
    return "".join(pieces)
