"""Detects common errors that make named reject its configuration."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from ..._addresses import normalize_name
from ..._parsing import braces, lint
from ..._parsing.braces import Statement
from ..._parsing.source import SourceMessage
from .config import BUILT_IN_LISTS, parse_acl_network

_TOP_LEVEL_KEYWORDS = lint.make_word_set("""
    acl controls dlz dnssec-policy dyndb http include key key-store logging lwres managed-keys masters options
    parental-agents plugin primaries remote-servers server statistics-channels template tls trust-anchors trusted-keys
    view zone
""")
_ADDRESS_LISTS = lint.make_word_set("""
    acl allow-query allow-query-cache allow-query-on allow-recursion allow-transfer allow-update blackhole listen-on
    listen-on-v6 match-clients match-destinations
""")
_STRING = r'"[^"]*"'
_BOOL = "yes|no|true|false|1|0"
# The pattern that the arguments of each keyword must match.
_ARGUMENT_PATTERNS = {
    **dict.fromkeys(("directory", "dump-file", "statistics-file", "memstatistics-file", "recursing-file"), _STRING),
    **dict.fromkeys(("secroots-file", "bindkeys-file", "managed-keys-directory"), _STRING),
    **dict.fromkeys(("pid-file", "session-keyfile"), f"{_STRING}|none"),
    "recursion": _BOOL, "auth-nxdomain": _BOOL, "dnssec-enable": _BOOL, "dnssec-validation": f"{_BOOL}|auto",
    "forward": "first|only", "file": rf"{_STRING}(?: (?:versions|size|suffix) \S+)*", "zone": r"\S+(?: \w+)?",
    "type": "master|primary|slave|secondary|hint|forward|stub|static-stub|mirror|redirect|delegation-only",
    "severity": r"critical|error|warning|notice|info|dynamic|debug(?: \d+)?", "options": "", "logging": "",
    "listen-on": r"(?:(?:port|dscp|tls|http|proxy) \S+ ?)*",
}  # fmt: skip
_KEYWORDS = _TOP_LEVEL_KEYWORDS | _ADDRESS_LISTS | set(_ARGUMENT_PATTERNS)
_KEYWORDS |= lint.make_word_set(
    "forwarders notify also-notify channel category algorithm secret port keys inet update-policy"
)
_REPEATABLE_KEYWORDS = lint.make_word_set(
    "listen-on listen-on-v6 zone key server check-names channel category inet plugin dlz dyndb"
)
_REPEATABLE_KEYWORDS |= lint.make_word_set(
    "disable-empty-zone disable-algorithms disable-ds-digests dns64 dnssec-must-be-secure"
)
_SCOPES = ("options", "view", "zone", "logging", "channel", "key")


def find_lint_errors(statements: list[Statement], is_complete: bool) -> Iterator[SourceMessage]:
    """Report errors in `statements`. Unless `is_complete`, a missing include file may define more acls."""
    all_statements = [statement for parent in statements for statement in (parent, *parent.iter_descendants())]
    for source in dict.fromkeys(statement.source for statement in all_statements):
        yield from lint.find_non_ascii_whitespace(source, braces.NAMED)
        yield from braces.find_stray_semicolons(source, braces.NAMED)
    # In other statements, such as response-policy, options may follow the closing brace.
    terminated_keywords = _KEYWORDS - {"inet", "keys"}
    for statement in all_statements:
        if statement.opening_brace and statement.last_token.text != ";" and statement.keyword in terminated_keywords:
            location = statement.source.locate_token(statement.last_token)
            yield SourceMessage(location, "a semicolon is missing after the closing brace")
    acl_names = {statement.get_argument().lower() for statement in statements if statement.keyword == "acl"}
    for statement in statements:
        yield from lint.find_misspelling(statement.keyword, _TOP_LEVEL_KEYWORDS, statement.location)
        if statement.keyword not in _TOP_LEVEL_KEYWORDS:
            yield SourceMessage(statement.location, "this is not a top-level statement; a comment starts with // or #")
        yield from _check_statement(statement, acl_names if is_complete else None)
    yield from _find_duplicate_statements(statements, {"options", "logging", "zone", "view", "acl"})
    if any(statement.keyword == "view" for statement in statements):
        for statement in statements:
            if statement.keyword == "zone":
                yield SourceMessage(statement.location, "when views are used, every zone must be inside a view")


def _check_statement(statement: Statement, acl_names: set[str] | None) -> Iterator[SourceMessage]:
    keyword = statement.keyword
    location = statement.location
    yield from _check_arguments(statement)
    if keyword in _ADDRESS_LISTS or keyword == "forwarders":
        yield from _check_list_elements(statement, acl_names)
    elif keyword in _SCOPES:
        for child in statement.children:
            yield from lint.find_misspelling(child.keyword, _KEYWORDS, child.location)
            if child.keyword in ("zone", "view", "logging", "options", "acl") and keyword != "view":
                message = f"{child.keyword} is not allowed in {keyword}; is a closing brace missing?"
                yield SourceMessage(child.location, message)
            yield from _check_statement(child, acl_names)
        yield from _find_duplicate_statements(statement.children, _KEYWORDS - (_REPEATABLE_KEYWORDS - {"zone"}))
    if keyword == "channel" and not any(map(statement.find_child, ("file", "syslog", "null", "stderr"))):
        yield SourceMessage(location, "this channel has no file or other destination")
    if keyword == "zone" and not statement.find_child("in-view") and not statement.find_child("template"):
        zone_type = statement.find_child("type")
        has_data_source = any(map(statement.find_child, ("file", "database", "dlz")))
        if not zone_type:
            yield SourceMessage(location, "this zone has no type")
        elif zone_type.get_argument().lower() in ("master", "primary", "hint") and not has_data_source:
            yield SourceMessage(location, "this zone has no file")


def _check_arguments(statement: Statement) -> Iterator[SourceMessage]:
    keyword = statement.keyword
    tokens = statement.tokens
    for previous, token in zip(tokens, tokens[1:]):
        if token.line > previous.line and token.text.lower() in _KEYWORDS - {"port", "keys", "tls", "http", "key"}:
            yield SourceMessage(statement.source.locate_token(previous), "a semicolon is missing")
    arguments = " ".join(token.text.lower() for token in tokens[1:])
    if keyword in _ARGUMENT_PATTERNS and not re.fullmatch(_ARGUMENT_PATTERNS[keyword], arguments):
        yield SourceMessage(statement.location, f"{keyword} has a missing or invalid value, or no semicolon")
    if keyword in (*_ADDRESS_LISTS, "forwarders", "zone", "view", "options") and not statement.opening_brace:
        yield SourceMessage(statement.location, f"{keyword} requires a block in braces")


def _find_duplicate_statements(statements: list[Statement], keywords: Container[str]) -> Iterator[SourceMessage]:
    def describe_statement(statement: Statement) -> str:
        if statement.keyword in ("zone", "view", "acl"):
            return f"{statement.keyword} {normalize_name(statement.get_argument())}"
        return statement.keyword

    unique_statements = [
        statement
        for statement in statements
        if statement.keyword in keywords and "".join(statement.words[2:3]).lower() not in ("ch", "chaos")
    ]
    return lint.find_duplicates(
        (describe_statement(statement), describe_statement(statement), statement.location)
        for statement in unique_statements
    )


def _check_list_elements(block: Statement, acl_names: set[str] | None) -> Iterator[SourceMessage]:
    for element in block.children:
        words = [word.lower() for word in element.words if word != "!"]
        if element.opening_brace:
            yield from _check_list_elements(element, acl_names)
        elif len(words) > 1 and words[0] not in ("key", "geoip") and words[1] not in ("port", "tls", "dscp"):
            yield SourceMessage(element.location, "a semicolon is missing; each entry of a list ends with one")
        elif len(words) == 1 and not parse_acl_network(words[0]) and words[0] not in BUILT_IN_LISTS:
            is_numeric = re.fullmatch(r"[\d./]+", words[0])
            if is_numeric or block.keyword == "forwarders" or (acl_names is not None and words[0] not in acl_names):
                yield SourceMessage(element.location, "this is neither an address nor an acl that is defined")
