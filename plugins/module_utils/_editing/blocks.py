"""Builds splices for the brace syntax of dhcpd.conf, named.conf and nginx.conf."""

from __future__ import annotations

import glob
import re

from .._parsing import braces
from .._parsing.braces import Statement
from .._parsing.source import ConfigFiles
from .workspace import (
    Splice,
    find_line_end,
    find_line_start,
    get_indent,
    insert_lines_after,
    is_first_on_line,
    remove_span,
)

_BLANK_OR_COMMENT = re.compile(r"[ \t]*((#|//).*)?\s*")
_DEFAULT_INDENT = "    "


def _is_at_line_end(statement: Statement, position: int) -> bool:
    """Return whether only whitespace or a comment follows `position` on its line."""
    source = statement.source
    return bool(_BLANK_OR_COMMENT.fullmatch(source.text[position : find_line_end(source, position)]))


def get_inner_indent(block: Statement) -> str:
    """Return the indentation of the statements in `block`, relative to `block`."""
    outer_indent = get_indent(block.source, block.first_token)
    for child in block.children:
        if child.source is block.source and is_first_on_line(child.source, child.first_token):
            return get_indent(child.source, child.first_token).removeprefix(outer_indent)
    return _DEFAULT_INDENT


def insert_after(statement: Statement, lines: list[str]) -> Splice:
    source = statement.source
    end = statement.last_token.end
    if not _is_at_line_end(statement, end):
        return Splice(source, end, end, "".join(f" {line.strip()}" for line in lines if line))
    indent = get_indent(source, statement.first_token)
    return insert_lines_after(source, end, [indent + line if line else "" for line in lines])


def insert_into(block: Statement, lines: list[str]) -> Splice:
    """Insert `lines` after the last simple statement of `block`.

    dhcpd requires parameters before declarations, and the last occurrence of a parameter takes effect.
    """
    source = block.source
    if any(child.source.path != source.path for child in block.children):
        return insert_at_end(block, lines)  # An included file may set the same parameter.
    simple_statements = [child for child in block.children if child.source is source and not child.opening_brace]
    if simple_statements:
        return insert_after(simple_statements[-1], lines)
    end = (block.opening_brace or block.first_token).end
    if not _is_at_line_end(block, end):
        return Splice(source, end, end, "".join(f" {line.strip()}" for line in lines))
    indent = get_indent(source, block.first_token) + get_inner_indent(block)
    return insert_lines_after(source, end, [indent + line for line in lines])


def insert_at_end(block: Statement, lines: list[str]) -> Splice:
    source = block.source
    brace_position = source.text.rindex("}", 0, block.last_token.end)
    line_start = find_line_start(source, brace_position)
    if source.text[line_start:brace_position].strip():
        return Splice(source, brace_position, brace_position, "".join(f"{line.strip()} " for line in lines if line))
    indent = get_indent(source, block.first_token) + get_inner_indent(block)
    return Splice(source, line_start, line_start, "".join(f"{indent}{line}\n" if line else "\n" for line in lines))


def replace_statement(statement: Statement, text: str) -> Splice:
    return Splice(statement.source, statement.first_token.start, statement.last_token.end, text)


def replace_values(statement: Statement, first_index: int, text: str) -> Splice:
    """Replace the tokens of `statement` from `first_index` on with `text`, and keep the whitespace before them."""
    return Splice(statement.source, statement.tokens[first_index].start, statement.tokens[-1].end, text)


def remove_statement(statement: Statement) -> Splice:
    return remove_span(statement.source, statement.first_token.start, statement.last_token.end)


def remove_statement_with_comment(statement: Statement) -> Splice:
    """Remove `statement`, and its trailing comment unless another statement shares the line."""
    source = statement.source
    end = statement.last_token.end
    if is_first_on_line(source, statement.first_token) and _is_at_line_end(statement, end):
        end = find_line_end(source, end)
    return remove_span(source, statement.first_token.start, end)


def flatten_includes(files: ConfigFiles, path: str, dialect: re.Pattern[str]) -> str:
    """Return the text of `path` with each include expanded, for a validator. The parser has rejected include cycles."""
    source = files.read_file(path)
    if not re.search("include|directory", source.text, re.I):
        return source.text
    pieces = []
    position = 0
    for top_level in braces.parse_statements(source, dialect):
        for statement in (top_level, *top_level.iter_descendants()):
            if statement.keyword == "directory" and dialect is braces.NAMED:
                files.directory = files.resolve_path(statement.get_argument())
            if statement.keyword == "include":
                pieces.append(source.text[position : statement.first_token.start])
                for host_path in sorted(glob.glob(files.get_host_path(statement.get_argument()))):
                    pieces.append(flatten_includes(files, host_path.removeprefix(files.root), dialect) + "\n")
                position = statement.last_token.end
    return "".join(pieces) + source.text[position:]
