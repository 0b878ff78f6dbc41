"""Parses GRUB's script language."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._parsing.source import SourceLocation
from .menus import make_unsupported_error

_VARIABLE = r"\$\{[\w?#@*]+\}|\$(?:[A-Za-z_]\w*|\d+|[?#@*])"
_PART = rf"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|{_VARIABLE}|[^\s'"\\$;&|<>{{}}]+"""
_TOKEN = re.compile(rf"(?P<gap>(?:[ \t]|\\\n)+|#[^\n]*)|(?P<mark>[\n;{{}}])|(?P<word>(?:{_PART})+)", re.S | re.A)
_BLOCK_KEYWORDS = ("then", "elif", "else", "fi", "do", "done", "}")
_MAX_DEPTH = 32


@dataclass
class GrubCommand:
    # Unexpanded, including quotes.
    words: list[str]
    location: SourceLocation
    # The body of a menuentry, function or loop.
    body: list[GrubCommand] = field(default_factory=list)
    # The (condition, commands) pairs of an `if`. The condition of `else` is empty.
    branches: list[tuple[list[GrubCommand], list[GrubCommand]]] = field(default_factory=list)


def parse_script(text: str, file: str) -> list[GrubCommand]:
    """Parse `text`, the content of `file`. Raises BootStopError on a syntax error."""
    return _Parser(text.replace("\r", ""), file).parse_commands((), 0)


class _Parser:
    def __init__(self, text: str, file: str) -> None:
        self.tokens: list[tuple[str, SourceLocation]] = []
        position = 0
        line = 1
        while position < len(text):
            match = _TOKEN.match(text, position)
            if not match:
                raise make_unsupported_error(
                    SourceLocation(file, line), f"GRUB syntax error: unexpected character {text[position]!r}"
                )
            if not match["gap"]:
                self.tokens.append((match[0], SourceLocation(file, line)))
            position = match.end()
            line = line + match[0].count("\n")
        self.tokens = [("", SourceLocation(file, line)), *reversed(self.tokens)]

    @property
    def next_token(self) -> str:
        return self.tokens[-1][0]

    def parse_commands(
        self, terminators: tuple[str, ...], depth: int, block_location: SourceLocation | None = None
    ) -> list[GrubCommand]:
        commands = []
        while self.next_token not in terminators:
            location = self.tokens[-1][1]
            if not self.next_token and not block_location:
                break
            if not self.next_token or self.next_token in _BLOCK_KEYWORDS or depth > _MAX_DEPTH:
                problem = f"missing '{terminators[-1]}'" if block_location else f"unexpected '{self.next_token}'"
                raise make_unsupported_error(block_location or location, f"GRUB syntax error: {problem}")
            if self.next_token in "\n;":
                self.tokens.pop()
            else:
                commands.append(self._parse_command(location, depth + 1))
        return commands

    def _parse_command(self, location: SourceLocation, depth: int) -> GrubCommand:
        command = GrubCommand([], location)
        if self.next_token == "if":
            while (word := self.tokens.pop()[0]) != "fi":
                condition = [] if word == "else" else self._parse_until("then", depth, location)
                command.branches.append((condition, self.parse_commands(("elif", "else", "fi"), depth, location)))
            return command
        while self.next_token not in ("", "\n", ";", "{", "}"):
            command.words.append(self.tokens.pop()[0])
        if command.words[:1] in (["for"], ["while"], ["until"]):
            self._parse_until("do", depth, location)
            command.body = self._parse_until("done", depth, location)
        while command.words[:1] == ["function"] and self.next_token == "\n":
            self.tokens.pop()
        if self.next_token == "{":
            self.tokens.pop()
            command.body = self._parse_until("}", depth, location)
        return command

    def _parse_until(self, terminator: str, depth: int, block_location: SourceLocation) -> list[GrubCommand]:
        commands = self.parse_commands((terminator,), depth, block_location)
        self.tokens.pop()
        return commands


def expand_word(word: str, variables: Mapping[str, str]) -> list[str]:
    """Expand quotes and `variables` in `word`. An unquoted variable is split into words at whitespace."""

    def expand_quoted(match: re.Match[str]) -> str:
        return variables.get(match[0].strip("${}"), "") if match[0][0] == "$" else match[0][1].strip("\n")

    words: list[str | None] = [None]
    for part in re.findall(_PART, word, re.S | re.A):
        if part[0] == "$":
            first, *others = re.split(r"\s+", variables.get(part.strip("${}"), ""))
            if first:
                words[-1] = (words[-1] or "") + first
            words += [other or None for other in others]
            continue
        if part[0] == '"':
            part = re.sub(rf'\\[$"\\\n]|{_VARIABLE}', expand_quoted, part[1:-1])
        elif part[0] in "'\\":
            part = part[1:-1] if part[0] == "'" else part[1].strip("\n")
        words[-1] = (words[-1] or "") + part
    return [expanded for expanded in words if expanded is not None]
