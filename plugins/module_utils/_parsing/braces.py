"""Parser for the syntax of dhcpd.conf, named.conf and nginx.conf: words followed by a semicolon or a brace block."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .source import (
    ConfigError,
    ConfigFiles,
    IncludeCounter,
    SourceFile,
    SourceLocation,
    SourceMessage,
    Token,
    check_depth,
)

_IGNORED_TOKEN_KINDS = ("space", "comment")
_COMMON_TOKENS = r'(?P<space>[\s\ufeff]+)|(?P<string>"(?:[^"\\]|\\.)*")|(?P<mark>[{};,!])[ \t]*'
DHCPD = re.compile(r"(?P<comment>#[^\n]*)|" + _COMMON_TOKENS + r'|(?P<word>[^\s{};,!"#]+)[ \t]*', re.S)
NAMED = re.compile(
    r"(?P<comment>(?:#|//)[^\n]*|/\*.*?\*/)|" + _COMMON_TOKENS + r'|(?P<word>(?:[^\s{};,!"#/]|/(?![/*]))+)', re.S
)
NGINX = re.compile(
    r"""(?P<comment>#[^\n]*)|(?P<space>[\s\ufeff]+)|(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|(?P<mark>[{};])"""
    r"""|(?P<word>(?!["'])(?:\$\{\w+\}|\\.|[^\s{;\\])+)""",
    re.S,
)


@dataclass(eq=False)
class Statement:
    source: SourceFile
    tokens: list[Token]
    last_token: Token
    opening_brace: Token | None = None
    children: list[Statement] = field(default_factory=list)

    def __post_init__(self) -> None:
        # The tokens before the semicolon or brace, without quotes and commas.
        self.words = [
            token.text[1:-1] if token.kind == "string" else token.text for token in self.tokens if token.text != ","
        ]
        self.keyword = self.words[0].lower() if self.words else ""

    @property
    def first_token(self) -> Token:
        return self.tokens[0] if self.tokens else self.opening_brace or self.last_token

    @property
    def location(self) -> SourceLocation:
        return self.source.locate_token(self.first_token)

    def get_argument(self, index: int = 1) -> str:
        if index >= len(self.words):
            raise ConfigError(self.location, f"'{self.keyword}' requires a value")
        return self.words[index]

    def find_child(self, keyword: str) -> Statement | None:
        return next((child for child in self.children if child.keyword == keyword), None)

    def iter_descendants(self) -> Iterator[Statement]:
        for child in self.children:
            yield child
            yield from child.iter_descendants()


def parse_statements(source: SourceFile, dialect: re.Pattern[str]) -> list[Statement]:
    """Parse `source` into its top-level statements, without following includes."""
    top_statements: list[Statement] = []
    open_blocks: list[Statement] = []
    words: list[Token] = []
    closed_block: Statement | None = None
    for token in source.iter_tokens(dialect, _IGNORED_TOKEN_KINDS):
        siblings = open_blocks[-1].children if open_blocks else top_statements
        preceding_block = closed_block
        closed_block = None
        if token.text == "{":
            check_depth(len(open_blocks), source.locate_token(token))
            open_blocks.append(Statement(source, words, token, opening_brace=token))
            siblings.append(open_blocks[-1])
            words = []
        elif token.text == "}":
            if not open_blocks:
                raise ConfigError(source.locate_token(token), "'}' has no matching '{'")
            if words and not _is_option_record(open_blocks[-1]):
                raise ConfigError(source.locate_token(words[-1]), "a semicolon is missing")
            closed_block = open_blocks.pop()
            closed_block.last_token = token
            words = []
        elif token.text != ";":
            words.append(token)
        elif words:
            siblings.append(Statement(source, words, token))
            words = []
        elif preceding_block:
            preceding_block.last_token = token
    if open_blocks:
        raise ConfigError(open_blocks[-1].location, "'{' is never closed")
    if words:
        raise ConfigError(source.locate_token(words[-1]), "a semicolon is missing")
    return top_statements


def find_stray_semicolons(source: SourceFile, dialect: re.Pattern[str]) -> Iterator[SourceMessage]:
    """Report each empty statement in `source`. `parse_statements` ignores them, but the daemons reject them."""
    previous_text = ";"
    for token in source.iter_tokens(dialect, _IGNORED_TOKEN_KINDS):
        if token.text == ";" and previous_text in (";", "{"):
            yield SourceMessage(source.locate_token(token), "unexpected semicolon without a statement")
        previous_text = token.text


def _is_option_record(block: Statement) -> bool:
    # dhcpd: option name code 170 = { boolean, text };
    return block.keyword == "option" and "code" in block.words


def load_statements(
    files: ConfigFiles, path: str, dialect: re.Pattern[str], missing_includes: list[Statement] | None = None
) -> list[Statement]:
    """Parse the file at `path`, and replace each include by the statements of the included files.

    If `missing_includes` is a list, an include of a nonexistent file is appended to it instead of raising ConfigError.
    """
    include_counter = IncludeCounter()

    def expand_includes(statements: list[Statement], include_stack: tuple[str, ...], depth: int) -> list[Statement]:
        expanded = []
        if statements:
            check_depth(depth, statements[0].location)
        for statement in statements:
            if statement.keyword == "directory" and dialect is NAMED and not files.search_directories:
                files.directory = files.resolve_path(statement.get_argument())
            if statement.keyword != "include":
                statement.children = statement.children and expand_includes(
                    statement.children, include_stack, depth + 1
                )
                expanded.append(statement)
                continue
            if len(statement.words) > 2 or statement.opening_brace:
                raise ConfigError(statement.location, "a semicolon is missing")
            included_paths = _expand_glob(files, statement.get_argument())
            if not included_paths and files.search_directories and missing_includes is not None and dialect is NGINX:
                missing_includes.append(statement)
            for included_path in included_paths:
                if included_path in include_stack:
                    raise ConfigError(statement.location, f"{included_path} includes itself")
                if missing_includes is not None and not os.path.exists(files.get_host_path(included_path)):
                    missing_includes.append(statement)
                    continue
                include_counter.count_include(depth, statement.location)
                included_statements = parse_statements(files.read_file(included_path, statement.location), dialect)
                expanded += expand_includes(included_statements, (*include_stack, included_path), depth + 1)
        return expanded

    return expand_includes(parse_statements(files.read_file(path), dialect), (files.resolve_path(path),), 0)


def _expand_glob(files: ConfigFiles, pattern: str) -> list[str]:
    if not re.search(r"[*?[]", pattern):
        return [files.resolve_path(pattern)]
    directory, name = os.path.split(pattern)
    # In a copy, a directory deeper than /etc/DAEMON must map to a copied subdirectory, not to the main directory.
    if files.search_directories and directory.count("/") > 2:
        pattern = os.path.join(files.resolve_path(directory), name)
    directories = glob.glob(os.path.dirname(files.get_host_path(pattern)))
    files.include_directories.update(path.removeprefix(files.root) for path in directories)
    return [path.removeprefix(files.root) for path in sorted(glob.glob(files.get_host_path(pattern)))]
