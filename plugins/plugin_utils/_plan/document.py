"""Parses YAML like the installer: keys are case-insensitive and the last duplicate wins. Values keep their line."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from typing import Any

import yaml
from yaml import MappingNode, ScalarNode, SequenceNode

from ...module_utils._parsing.source import MAX_DEPTH, ConfigError, SourceLocation, describe_confusable_character

# A config for 500 bare-metal hosts with static addresses has about 50,000.
MAX_VALUES = 300_000
# libyaml is ten times as fast. Before 0.2.3, it rejects an unquoted IPv6 address in a flow sequence.
_PARSER: Any = yaml.CBaseLoader if yaml.__with_libyaml__ and yaml._yaml.get_version() >= (0, 2, 3) else yaml.BaseLoader
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_NULLS = ("", "~", "null", "Null", "NULL")
_ENCODINGS_BY_BOM = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Field:
    """A raw YAML value with its location. It is falsy if the value is absent or null, and may contain a secret."""

    def __init__(self, location: SourceLocation, node: Any, key: Any = None, parent: Field | None = None) -> None:
        is_absent = node is None or (isinstance(node, ScalarNode) and not node.style and node.value in _NULLS)
        self.location = location
        self.key = key
        self.parent = parent
        self.node: Any = None if is_absent else node

    def __bool__(self) -> bool:
        return self.node is not None

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, MappingNode)

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, SequenceNode)

    @property
    def is_plain(self) -> bool:
        """Whether the value is an unquoted scalar, which can be a number or a boolean."""
        return isinstance(self.node, ScalarNode) and not self.node.style

    @property
    def name(self) -> str:
        return str(self.key.value) if isinstance(self.key, ScalarNode) else ""

    @property
    def text(self) -> str:
        return str(self.node.value) if isinstance(self.node, ScalarNode) else ""

    def _make_child(self, node: Any, key: Any = None) -> Field:
        return Field(SourceLocation(self.location.file, (key or node).start_mark.line + 1), node, key, self)

    def get_entries(self) -> list[Field]:
        """Return the entries of a mapping, including duplicates, without resolving merge keys."""
        return [self._make_child(value, key) for key, value in self.node.value] if self.is_mapping else []

    def get_members(self) -> dict[str, Field]:
        """Return the entries by lower-case key, with merge keys (<<) resolved."""
        entries = self.get_entries()
        merged = {}
        for entry in entries:
            if entry.name == "<<":
                sources = entry.get_items() if entry.is_list else [entry]
                for source in reversed(sources):
                    merged.update(source.get_members())
        return {**merged, **{entry.name.lower(): entry for entry in entries if entry.name != "<<"}}

    def get(self, *keys: str) -> Field:
        """Return the value at the path `keys`, or an absent Field."""
        member = self.get_members().get(keys[0].lower(), Field(self.location, None, None, self))
        return member.get(*keys[1:]) if keys[1:] else member

    def get_items(self) -> list[Field]:
        return [self._make_child(node) for node in self.node.value] if self.is_list else []


def decode_text(file: str, content: bytes) -> tuple[str, bytes, str]:
    """Return the text, the byte order mark and the encoding of `content`. Raises ConfigError."""
    bom, encoding = next((pair for pair in _ENCODINGS_BY_BOM.items() if content.startswith(pair[0])), (b"", "utf-8"))
    try:
        text = content[len(bom) :].decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start + len(bom)) + 1
        raise ConfigError(SourceLocation(file, line), f"not {encoding[:6].upper()} text") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ConfigError(
            SourceLocation(file, line), "contains NUL bytes: it is binary, or UTF-16 without a byte order mark"
        )
    return text, bom, encoding


def normalize_whitespace(text: str) -> str:
    """Normalize the line endings and tabs in `text`. Every character keeps its line and column."""
    # The installer's parser accepts a tab as a space outside the indentation, but PyYAML does not.
    lines = (re.match(r"([ \t]*)(.*)", line, re.S) for line in re.split(r"\r\n?|\n", text))
    return "\n".join(line[1] + line[2].replace("\t", " ") if line and line[2] else "" for line in lines)


def parse_document(file: str, text: str) -> Field:
    """Return the first document in `text`. Raises ConfigError, whose message never quotes the file's content."""
    return ensure_mapping(next(parse_documents(file, text), Field(SourceLocation(file, 1), None)))


def ensure_mapping(document: Field) -> Field:
    """Return `document`, or raise ConfigError if it is not a mapping."""
    if document.is_mapping:
        return document
    if document.is_list:
        kind = "a list"
    elif document:
        kind = "plain text"
    else:
        kind = "empty"
    raise ConfigError(document.location, f"the file is {kind}, but must be a mapping of keys to values")


def parse_documents(file: str, text: str) -> Iterator[Field]:
    """Yield each YAML document in `text`. Raises ConfigError."""
    text = normalize_whitespace(text)
    _reject_confusable_characters(file, text)
    if text.count("\n") > MAX_VALUES:
        raise ConfigError(SourceLocation(file, MAX_VALUES), f"has more than {MAX_VALUES:,} lines")
    try:
        for index, root in enumerate(_compose_documents(file, text)):
            yield Field(SourceLocation(file, root.start_mark.line + 1 if index else 1), root)
    except yaml.YAMLError as error:
        raise _convert_yaml_error(file, text, error) from None
    except ValueError:
        raise ConfigError(SourceLocation(file, 1), "not valid YAML: a directive or an escape cannot be read") from None


def _reject_confusable_characters(file: str, text: str) -> None:
    """Raise ConfigError for a confusable character in the indentation or near a colon: YAML adds it to the key."""
    if text.isascii():
        return
    for line_number, line in enumerate(text.split("\n"), 1):
        key_prefix = re.match(r"[^\0-\x1f!-,.-~]*(?:[\w.-]+[^\0-~]*:[^!-~]*|(?=#)|$)", line)
        if key_prefix and (cause := describe_confusable_character(re.sub("[\u2018-\u201f]", "", key_prefix[0]))):
            raise ConfigError(
                SourceLocation(file, line_number), f"this line {cause}; YAML accepts only plain spaces and hyphens"
            )


def _compose_documents(file: str, text: str) -> Iterator[Any]:
    """Yield the root node of each document. PyYAML's composer has no size limit, and rejects a redefined anchor."""
    # Each anchor's node, and the number of values that it expands to.
    anchors: dict[str, tuple[Any, int]] = {}
    # Each open collection's node, its anchor, and `value_count` at its start.
    open_collections: list[tuple[Any, Any, int]] = []
    value_count = 0
    event: Any
    for event in yaml.parse(text, _PARSER):
        node: Any
        start = event.start_mark
        end = event.end_mark
        if isinstance(event, yaml.ScalarEvent):
            node = ScalarNode("", event.value, start, end, event.style or None)
            anchor = event.anchor
            size = 1
            value_count += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            node_class = MappingNode if isinstance(event, yaml.MappingStartEvent) else SequenceNode
            open_collections.append((node_class("", [], start, None, event.flow_style), event.anchor, value_count))
            value_count += 1
            if len(open_collections) > MAX_DEPTH:
                raise ConfigError(SourceLocation(file, start.line + 1), _TOO_DEEP)
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            node, anchor, count_at_start = open_collections.pop()
            node.end_mark = end
            size = value_count - count_at_start
            if isinstance(node, MappingNode):
                node.value = list(zip(node.value[::2], node.value[1::2]))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                is_recursive = any(event.anchor == open_anchor for _, open_anchor, _ in open_collections)
                cause = _TOO_DEEP if is_recursive else "not valid YAML: found undefined alias"
                raise ConfigError(SourceLocation(file, start.line + 1), cause)
            anchor = None
            node, size = anchors[event.anchor]
            value_count += size
        else:
            continue
        if value_count > MAX_VALUES:
            cause = f"contains more than {MAX_VALUES:,} values after its aliases are expanded"
            raise ConfigError(SourceLocation(file, start.line + 1), cause)
        if anchor:
            anchors[anchor] = node, size
        if open_collections:
            open_collections[-1][0].value.append(node)
        else:
            yield node


def _convert_yaml_error(file: str, text: str, error: yaml.YAMLError) -> ConfigError:
    problem = str(getattr(error, "problem", None) or getattr(error, "reason", "unreadable"))
    context = str(getattr(error, "context", None) or "")
    # For an unclosed quote or a key without a colon, the error is at the start of the token.
    token_start = getattr(error, "context_mark", None) if re.search("simple key|quoted scalar", context) else None
    position = token_start or getattr(error, "problem_mark", None)
    invalid_character_index = text.find(chr(max(getattr(error, "character", 0), 0)))
    line = (
        min(position.line, text.count("\n")) + 1
        if position
        else text.count("\n", 0, max(invalid_character_index, 0)) + 1
    )
    if re.search("tab char|start any token", problem) and re.match(r" *\t", f"{text}\n".split("\n")[line - 1]):
        problem = "a tab is used for indentation"
    elif "nesting depth" in problem:
        problem = _TOO_DEEP
    elif token_start and "quoted" in context and "escape" not in problem:
        problem = "a quote is never closed"
    elif re.search("mapping values are not|block end|expected (key|'-')|sequence entries are not", problem):
        problem += "; check the indentation of this line and the one above"
    problem = re.sub(r"(alias|anchor|tag handle|tag) .*", r"\1", problem)  # What follows can be a password.
    return ConfigError(SourceLocation(file, line), f"not valid YAML: {problem}")
