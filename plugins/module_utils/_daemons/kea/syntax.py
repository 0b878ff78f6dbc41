"""Parses Kea's JSON dialect, which allows comments, trailing commas and includes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..._parsing.source import ConfigError, ConfigFiles, IncludeCounter, SourceFile, SourceLocation, Token, check_depth

TOKENS = re.compile(
    r"(?P<space>[\s\ufeff]+)|(?P<comment>(?:#|//)[^\n]*|/\*.*?\*/)"
    r'|(?P<include><\?\s*include\s*"[^"\n]*"\s*\?>)'
    r'|(?P<scalar>"(?:[^"\\\n]|\\.)*"|[-+.\w]+)|(?P<mark>[][{}:,])',
    re.S,
)


@dataclass(eq=False)
class JsonNode:
    source: SourceFile
    first: Token
    last: Token
    scalar: Any = None
    members: dict[str, JsonNode] = field(default_factory=dict)
    items: list[JsonNode] = field(default_factory=list)
    key: Token | None = None
    # The location of an previous member with the same key.
    duplicate_location: SourceLocation | None = None

    @property
    def location(self) -> SourceLocation:
        return self.source.locate_token(self.first)

    def get(self, key: str, default: Any = None) -> Any:
        return self.members[key].scalar if key in self.members else default

    def get_items(self, key: str) -> list[JsonNode]:
        return self.members[key].items if key in self.members else []


def load_document(files: ConfigFiles, path: str) -> JsonNode:
    source = files.read_file(path)
    parser = _Parser(source, list(_iter_tokens(files, source, 0, IncludeCounter())))
    document = parser.parse_value(0)
    if parser.position < len(parser.tokens):
        raise parser.make_error("text follows the closing brace")
    return document


def _iter_tokens(
    files: ConfigFiles, source: SourceFile, depth: int, includes: IncludeCounter
) -> Iterator[tuple[SourceFile, Token]]:
    for token in source.iter_tokens(TOKENS):
        if token.kind == "include":
            includes.count_include(depth, source.locate_token(token))
            yield from _iter_tokens(
                files, files.read_file(token.text.split('"')[1], source.locate_token(token)), depth + 1, includes
            )
        elif token.kind not in ("space", "comment"):
            yield source, token


class _Parser:
    def __init__(self, source: SourceFile, tokens: list[tuple[SourceFile, Token]]) -> None:
        if not tokens:
            raise ConfigError(SourceLocation(source.path, 1), "contains no configuration")
        self.tokens = tokens
        self.position = 0

    def make_error(self, message: str) -> ConfigError:
        source, token = self.tokens[min(self.position, len(self.tokens) - 1)]
        return ConfigError(source.locate_token(token), message)

    def peek_token(self) -> Token:
        if self.position >= len(self.tokens):
            raise self.make_error("ends before its braces are closed")
        return self.tokens[self.position][1]

    def parse_value(self, depth: int) -> JsonNode:
        token = self.peek_token()
        value = JsonNode(self.tokens[self.position][0], token, token)
        check_depth(depth, value.location)
        if token.text in ("{", "["):
            self.position += 1
            self._parse_contents(value, "}" if token.text == "{" else "]", depth + 1)
            return value
        try:
            value.scalar = json.loads(token.text, strict=False)
        except ValueError:
            raise self.make_error("expected a value here; strings need double quotes") from None
        self.position += 1
        return value

    def _parse_contents(self, container: JsonNode, closing_bracket: str, depth: int) -> None:
        while self.peek_token().text != closing_bracket:
            if self.peek_token().text == "," and (container.items or container.members):
                self.position += 1
                continue
            if closing_bracket == "]":
                container.items.append(self.parse_value(depth))
            else:
                self._parse_member(container, depth)
            if self.peek_token().text not in (",", closing_bracket):
                raise self.make_error(f"expected ',' or '{closing_bracket}'")
        container.last = self.peek_token()
        self.position += 1

    def _parse_member(self, container: JsonNode, depth: int) -> None:
        key = self.parse_value(depth)
        if not isinstance(key.scalar, str) or self.peek_token().text != ":":
            raise self.make_error("expected a quoted name and ':'")
        self.position += 1
        previous = container.members.get(key.scalar)
        member = self.parse_value(depth)
        container.members[key.scalar] = member
        member.key = key.first
        member.duplicate_location = previous.location if previous else None
