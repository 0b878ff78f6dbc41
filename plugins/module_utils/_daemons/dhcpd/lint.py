"""Detects, without running ISC dhcpd, common errors for which it rejects its configuration."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._addresses import is_in_network, normalize_address, parse_address
from ..._parsing import braces, lint
from ..._parsing.braces import Statement
from ..._parsing.source import SourceMessage
from ..._system.daemon import DaemonInstance
from . import reader
from .config import DhcpdConfig, ScopeChain, parse_range_bounds, walk_scopes

_ADDRESS = lint.IPV4_ADDRESS_PATTERN
_HOST = rf"(?:{_ADDRESS}|(?![\d.]+(?: |$))[\w.-]+)"
_HOST_LIST = rf"{_HOST}(?: , {_HOST})*"
_STRING = r'"[^"]*"'
_BOOLEAN = "on|off|true|false"
# The pattern of each keyword's arguments, unless they are an expression.
_ARGUMENT_PATTERNS = {
    "authoritative": "", "default-lease-time": r"-?\d+", "max-lease-time": r"-?\d+", "min-lease-time": r"-?\d+",
    "ddns-update-style": "none|interim|standard|ad-hoc", "log-facility": r"local[0-7]|[a-z]+",
    "filename": rf"\S+|{_STRING}",
    "next-server": _HOST, "fixed-address": _HOST_LIST, **dict.fromkeys(("allow", "deny", "ignore"), ".+"),
    "hardware": r"(?:ethernet|token-ring|fddi|infiniband)(?: [0-9a-f:]+)?",
    "range": rf"(?:dynamic-bootp )?{_ADDRESS}(?: {_ADDRESS})?", "use-host-decl-names": _BOOLEAN,
    "subnet": rf"{_ADDRESS} netmask {_ADDRESS}", "host": r"[\w.-]+", "pool": "", "class": _STRING,
    "ddns-updates": _BOOLEAN, "ping-check": _BOOLEAN, "get-lease-hostnames": _BOOLEAN,
}  # fmt: skip
_OPTION_PATTERNS = {
    "routers": _HOST_LIST, "domain-name-servers": _HOST_LIST, "ntp-servers": _HOST_LIST, "subnet-mask": _HOST,
    "broadcast-address": _HOST, "domain-name": rf"{_STRING}|[\w.-]+", "host-name": rf"{_STRING}|[\w.-]+",
    "domain-search": rf"{_STRING}(?: , {_STRING})*", "interface-mtu": r"\d+",
}  # fmt: skip
_BLOCK_KEYWORDS = lint.make_word_set("subnet subnet6 host group pool pool6 shared-network class")
_KEYWORDS = _BLOCK_KEYWORDS | set(_ARGUMENT_PATTERNS)
_KEYWORDS |= lint.make_word_set("""
    allow deny ignore option include range6 fixed-address6 host-identifier match if elsif else not set log subclass
    server-name server-identifier one-lease-per-client update-static-leases failover zone key port case on
""")
# At the start of a line, these keywords always begin a new statement.
_STATEMENT_START_KEYWORDS = _KEYWORDS - {"if", "not", "option", "hardware", "port", "key", "case", "set", "on"}
_OPTION_NAMES = set(_OPTION_PATTERNS) | lint.make_word_set("""
    space time-servers name-servers time-offset tftp-server-name bootfile-name nis-servers nds-servers nntp-server
    smtp-server uap-servers pop-server lpr-servers
""")
_PERMIT_ARGUMENTS = lint.make_word_set("""
    booting bootp unknown-clients known-clients client-updates duplicates declines leasequery members all after
    dynamic authenticated unauthenticated known unknown
""")
_OPERATORS = (",", "=", "or", "and", "not", "if", "with", "match", "(", "~=", "~~")
_HOST_ONLY_KEYWORDS = ("fixed-address", "hardware")


def find_lint_errors(instance: DaemonInstance) -> Iterator[SourceMessage]:
    main_file = instance.files.read_file(instance.config[0])
    yield from lint.find_non_ascii_whitespace(main_file, braces.DHCPD)
    statements = []
    for top_level in braces.load_statements(instance.files, main_file.path, braces.DHCPD):
        statements += [top_level, *top_level.iter_descendants()]
    for source in dict.fromkeys(statement.source for statement in statements):
        yield from lint.find_non_ascii_whitespace(source, braces.DHCPD)
        yield from braces.find_stray_semicolons(source, braces.DHCPD)
    declared_options = {
        statement.words[1].lower()
        for statement in statements
        if statement.keyword == "option" and "code" in statement.words[2:3]
    }
    for statement in statements:
        yield from _check_tokens(statement)
        yield from _check_arguments(statement, declared_options)
        yield from _check_braces(statement)
    yield from _check_scopes(reader.load_config(instance))


def _check_tokens(statement: Statement) -> Iterator[SourceMessage]:
    tokens = statement.tokens
    is_expression = statement.keyword in ("if", "elsif", "match")
    for previous, token in zip(tokens, tokens[1:]):
        word = token.text.lower()
        is_start = word in _STATEMENT_START_KEYWORDS or (word in ("option", "hardware", "if") and not is_expression)
        if token.line > previous.line and is_start and not previous.text.lower().endswith(_OPERATORS):
            yield SourceMessage(statement.source.locate_token(previous), "a semicolon is missing")
    if any(not token.text.isascii() for token in tokens if token.kind == "word"):
        yield SourceMessage(statement.location, "this line has a character that is not ASCII")
    # dhcpd parses any single word as a variable.
    if len(tokens) > 1 or statement.opening_brace:
        yield from lint.find_misspelling(statement.keyword, _KEYWORDS, statement.location)
    if tokens and tokens[-1].text in ("=", ",") and not statement.opening_brace:
        yield SourceMessage(statement.location, f"a value is missing after '{tokens[-1].text}'")


def _check_arguments(statement: Statement, declared_options: set[str]) -> Iterator[SourceMessage]:
    keyword = statement.keyword
    arguments = " ".join(token.text.lower() for token in statement.tokens[1:])
    if keyword == "option":
        name, _, value = arguments.partition(" ")
        pattern = _OPTION_PATTERNS.get(name)
    else:
        name = keyword
        value = arguments
        pattern = _ARGUMENT_PATTERNS.get(name)
    if pattern is not None and not re.fullmatch(pattern, value) and not value.startswith(("=", "code ")):
        yield SourceMessage(statement.location, f"{name} has a missing or invalid value")
    if keyword == "option" and name not in declared_options:
        yield from lint.find_misspelling(name, _OPTION_NAMES | declared_options, statement.location)
    if keyword in ("allow", "deny", "ignore"):
        yield from lint.find_misspelling(arguments.partition(" ")[0], _PERMIT_ARGUMENTS, statement.location)


def _check_braces(statement: Statement) -> Iterator[SourceMessage]:
    keyword = statement.keyword
    if not statement.opening_brace:
        if keyword in _BLOCK_KEYWORDS:
            yield SourceMessage(statement.location, f"{keyword} requires a block in braces")
    elif keyword in _ARGUMENT_PATTERNS and keyword not in _BLOCK_KEYWORDS:
        yield SourceMessage(statement.location, f"{keyword} does not take a block")
    elif keyword in (*_BLOCK_KEYWORDS, "if", "elsif", "else", "zone") and statement.last_token.text == ";":
        location = statement.source.locate_token(statement.last_token)
        yield SourceMessage(location, "a semicolon is not allowed after a closing brace")


def _check_scopes(config: DhcpdConfig) -> Iterator[SourceMessage]:
    hosts = [chain[-1] for chain in config.hosts]
    yield from lint.find_duplicates(
        (host.get_argument(), f"the host {host.get_argument()}", host.location) for host in hosts
    )
    root_chain = (config.root,)
    for chain in (root_chain, *walk_scopes(root_chain)):
        yield from _check_nesting(chain)
    for network, chain in config.subnets:
        yield from _check_subnet(chain[-1], network)


def _check_nesting(chain: ScopeChain) -> Iterator[SourceMessage]:
    scope = chain[-1]
    enclosing_keywords = {statement.keyword for statement in chain}
    host_parameters = [child for child in scope.children if child.keyword in _HOST_ONLY_KEYWORDS]
    yield from lint.find_duplicates(
        (parameter.keyword, f"this host's {parameter.keyword}", parameter.location) for parameter in host_parameters
    )
    for child in scope.children:
        keyword = child.keyword
        if keyword in _HOST_ONLY_KEYWORDS and scope.keyword != "host":
            yield SourceMessage(child.location, f"{keyword} is only allowed in a host block")
        elif keyword in ("range", "pool") and enclosing_keywords.isdisjoint(["subnet", "shared-network"]):
            yield SourceMessage(child.location, f"{keyword} is only allowed in a subnet or shared-network block")
        elif keyword in _BLOCK_KEYWORDS and ("host" in enclosing_keywords or keyword in enclosing_keywords - {"group"}):
            yield SourceMessage(child.location, f"{keyword} is not allowed in this block; is a closing brace missing?")


def _check_subnet(subnet: Statement, network: str) -> Iterator[SourceMessage]:
    if subnet.keyword == "subnet" and normalize_address(subnet.get_argument()) != network.partition("/")[0]:
        yield SourceMessage(subnet.location, f"this address is not the network address of {network}")
    ranges = [statement for statement in subnet.iter_descendants() if statement.keyword == "range"]
    spans = []
    for statement in ranges:
        first, last = parse_range_bounds(statement)
        spans.append((int(parse_address(first)), int(parse_address(last)), statement.first_token.start))
    spans.sort()
    overlapping_offsets = {
        offset for (_, previous_end, _), (start, _, offset) in zip(spans, spans[1:]) if start <= previous_end
    }
    for statement in ranges:
        if not all(is_in_network(address, network) for address in parse_range_bounds(statement)):
            yield SourceMessage(statement.location, "this range is outside its subnet")
        elif statement.first_token.start in overlapping_offsets:
            yield SourceMessage(statement.location, "this range overlaps another")
