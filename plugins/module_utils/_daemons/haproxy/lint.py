"""Detects common errors that make HAProxy reject its configuration."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._models.balancer import Proxy
from ..._models.probing import get_probe_steps
from ..._parsing import lint
from ..._parsing.source import SourceLocation, SourceMessage
from ..._system.daemon import DaemonInstance
from . import keywords, proxies, reader, servers
from .syntax import NOT_TCP, PROXY_KINDS, TOKENS, Directive, Section, split_address

_TIME = r"\d+(?:us|ms|s|m|h|d)?"
_CONDITION = r"(?: (?:if|unless)(?: .+)?)?"
_FACILITY = r"(?:local[0-7]|kern|user|mail|daemon|auth2?|syslog|lpr|news|uucp|cron2?|ftp|ntp|audit|alert)"
_LEVEL = r"(?: (?:emerg|alert|crit|err|warning|notice|info|debug))"
_LOG = rf"global|\S+(?: (?:len|format|sample|profile) \S+)* {_FACILITY}(?:{_LEVEL}(?:{_LEVEL}.*)?)?"
# The pattern that the arguments of each keyword must match.
_ARGUMENT_PATTERNS = {
    "mode": r"\w+", "default_backend": r"\S+", "maxconn": r"\S+", "retries": r"\S+", "acl": r"[\w.:-]+ \S.*",
    "timeout": rf"\S+ {_TIME}", "log": _LOG, "use_backend": rf"\S+{_CONDITION}", "bind": r"\S.*",
    "option": rf"(?!forwardfor except(?:$| (?!{lint.IPV4_ADDRESS_PATTERN}\b)[\d./]+$))\S.*",
    "balance": r"|(?:roundrobin|static-rr|leastconn|first|source|uri|url_param|hash|sticky|log-hash)(?: .*)?"
    r"|(?:hdr|random|rdp-cookie).*",
    "hash-type": r"(?:map-based|consistent)(?: (?:sdbm|djb2|wt6|crc32|none))?(?: avalanche)?.*",
    "tcp-request": rf"inspect-delay {_TIME}.*|(?:connection|session|content) (?:(?:accept|reject){_CONDITION}"
    r"|capture .+|\w+[-.].+)",
    "http-check": r"(?:connect|send|comment|(?:un)?set-var|disable-on-404)\S*.*|expect \S+ \S.*",
    "errorfile": r"\d+ \S+", "monitor-uri": r"\S+", "stats": r"(?!(?:uri|auth|realm|refresh)$)\S.*",
}  # fmt: skip
_GLOBAL_ARGUMENT_PATTERNS = {
    "daemon": "", "log": _LOG, "maxconn": r"\S+", "pidfile": r"\S+", "chroot": r"\S+", "user": r"\S+", "group": r"\S+",
    "stats": rf"socket \S.*|timeout {_TIME}.*|(?:maxconn|bind-process|calculate-max-counters) \S+",
}  # fmt: skip
_GLOBAL_KEYWORDS = lint.make_word_set("""
    busy-polling ca-base chroot crt-base daemon description expose-experimental-directives external-check gid grace
    group localpeer log log-tag master-worker maxcomprate maxcompcpuusage maxconn maxconnrate maxpipes maxsessrate
    maxsslconn maxsslrate maxzlibmem nbproc nbthread no node noepoll noevports nogetaddrinfo nokqueue noktls nopoll
    noreuseport nosplice pidfile presetenv quiet resetenv setcap setenv ssl-default-bind-ciphers
    ssl-default-bind-options ssl-default-server-ciphers ssl-default-server-options ssl-server-verify stats trace uid
    unsetenv user debug default
""")
_STATS_KEYWORDS = lint.make_word_set("""
    admin auth enable hide-version http-request realm refresh scope show-desc show-legends show-modules show-node
    show-version uri
""")
_HTTP_CHECK_PREDECESSORS = {"send": ("connect",), "expect": ("send", "expect"), "connect": ("expect",)}
_FREE_TEXT_KEYWORDS = lint.make_word_set("""
    pidfile chroot description log-tag log-format ca-base crt-base ssl-default-bind-ciphers ssl-default-server-ciphers
    ssl-default-bind-ciphersuites monitor-uri
""")
_NOT_IN_DEFAULTS = ("bind", "server", "use_backend", "stick-table", "stick")
_REMOVED_DIRECTIVE = re.compile(
    r"(?:con|cli|srv)timeout|re[qs]p?i?(?:add|allow|del|deny|pass|rep|tarpit)|rspi?\w+|block|nbproc|monitor-net"
    r"|option (?:forceclose|http-use-htx|http-tunnel|http_proxy)"
)
_PREDEFINED_ACL = re.compile(r"TRUE|FALSE|LOCALHOST|WAIT_END|RE[QS]P?_CONTENT|RDP_COOKIE|HTTP(?:_\S+)?|METH_[A-Z]+")
_SERVER_OPTIONS = keywords.SERVER_FLAGS | keywords.SERVER_VALUES
_SERVER_OPTIONS |= keywords.OTHER_SERVER_FLAGS | keywords.OTHER_SERVER_VALUES
_SERVER_VALUE_PATTERNS = {
    "inter": _TIME,
    "rise": r"[1-9]\d*",
    "fall": r"[1-9]\d*",
    "verify": "none|required",
    "port": r"\d+",
}


def find_lint_errors(instance: DaemonInstance) -> Iterator[SourceMessage]:
    sections = reader.load_sections(instance)
    yield from _check_characters(sections)
    for section in sections:
        yield from _check_section(section)
    certain_proxies = [proxy for proxy in proxies.build_proxies(sections, instance.files) if not proxy.uncertainties]
    if not any(section.kind in PROXY_KINDS[1:] for section in sections) and instance.files.sources:
        first_path = next(iter(instance.files.sources))
        yield SourceMessage(SourceLocation(first_path, 1), "there is no frontend, backend or listen section")
    # A frontend and a backend may have the same name.
    for excluded_kind in ("frontend", "backend"):
        yield from lint.find_duplicates(
            (proxy.name, f"the section {proxy.name}", proxy.location)
            for proxy in certain_proxies
            if proxy.kind != excluded_kind
        )
    word_lists = [directive.words for section in sections for directive in section.directives]
    backend_names = {section.name for section in sections if section.kind in ("backend", "listen")}
    is_verification_disabled = ["ssl-server-verify", "none"] in word_lists
    for proxy in certain_proxies:
        if not proxy.disabled:
            yield from _check_backend_references(proxy, certain_proxies, backend_names)
            yield from _check_servers(proxy, is_verification_disabled)


def _check_characters(sections: list[Section]) -> Iterator[SourceMessage]:
    directives = [directive for section in sections for directive in section.directives]
    exempt_locations = {
        directive.location for directive in directives if directive.uncertainty or _has_free_text(directive)
    }
    for source in dict.fromkeys(section.header.source for section in sections):
        for error in lint.find_non_ascii_whitespace(source, TOKENS):
            if error.location not in exempt_locations:
                yield error
        if not source.text.endswith("\n"):
            location = SourceLocation(source.path, source.text.count("\n") + 1)
            yield SourceMessage(location, "the last line does not end with a newline")


def _has_free_text(directive: Directive) -> bool:
    """Return whether the value of `directive` may be any text, and the line is ASCII up to that value."""
    text = directive.source.text
    keyword = directive.tokens[0]
    if directive.words[:2] in (["stats", "realm"], ["stats", "auth"], ["option", "httpchk"]):
        keyword = directive.tokens[1]
    elif keyword.text not in _FREE_TEXT_KEYWORDS:
        return False
    line_start = text.rfind("\n", 0, keyword.start) + 1
    return text[line_start : keyword.end + 1].isascii()


def _check_section(section: Section) -> Iterator[SourceMessage]:
    kind = section.kind
    directives = [
        directive
        for directive in section.directives
        if not directive.uncertainty and not directive.words[0].startswith(".")
    ]
    if kind == "none" and directives:
        yield from lint.find_misspelling(directives[0].words[0], ("global", *PROXY_KINDS), directives[0].location)
        yield SourceMessage(directives[0].location, "this line is before any section; a comment starts with #")
    if kind in PROXY_KINDS[1:] and not re.fullmatch(r"[\w.:-]+( from \S+)?", " ".join(section.header.words[1:]), re.A):
        yield SourceMessage(section.header.location, f"{kind} takes one name, of letters, digits and - _ . :")
    acl_names: set[str] = set()
    for directive in directives:
        if kind == "global":
            yield from _check_keyword(directive, _GLOBAL_KEYWORDS, _GLOBAL_ARGUMENT_PATTERNS, kind)
        elif kind in PROXY_KINDS:
            yield from _check_keyword(directive, keywords.PROXY, _ARGUMENT_PATTERNS, kind)
            yield from _check_proxy_directive(directive, section, acl_names)
    yield from _check_http_check_order(directives)
    yield from lint.find_duplicates(
        (directive.words[0], directive.words[0], directive.location)
        for directive in directives
        if directive.words[0] in ("ca-base", "crt-base")
    )


def _check_http_check_order(directives: list[Directive]) -> Iterator[SourceMessage]:
    steps = [
        directive
        for directive in directives
        if directive.words[0] == "http-check" and "".join(directive.words[1:2]) in _HTTP_CHECK_PREDECESSORS
    ]
    for previous_step, step in zip(steps, steps[1:]):
        action = step.words[1]
        predecessors = _HTTP_CHECK_PREDECESSORS[action]
        if previous_step.words[1] not in predecessors:
            yield SourceMessage(step.location, f"http-check {action} needs an http-check {predecessors[0]} before it")


def _check_known_word(
    word: str, known_words: frozenset[str], location: SourceLocation, description: str
) -> Iterator[SourceMessage]:
    """Report `word` if it is not in `known_words`. An unknown compound word may come from a newer release."""
    yield from lint.find_misspelling(word, known_words, location)
    if word not in known_words and not re.fullmatch(r"[a-z0-9]+([-.][a-z0-9_]+)+", word):
        yield SourceMessage(location, f"this line has an unknown {description}")


def _check_keyword(
    directive: Directive, known_keywords: frozenset[str], argument_patterns: dict[str, str], section_kind: str
) -> Iterator[SourceMessage]:
    words = directive.words
    keyword = words[0]
    location = directive.location
    for name in filter(_REMOVED_DIRECTIVE.fullmatch, (keyword, " ".join(words[:2]))):
        yield SourceMessage(location, f"HAProxy 2.6 and later reject {name}")
    if keyword not in known_keywords and keyword in keywords.PROXY | _GLOBAL_KEYWORDS:
        yield SourceMessage(
            location, f"{keyword} does not belong in a {section_kind} section; is a section header missing?"
        )
    known_words = known_keywords | {"global", *PROXY_KINDS}
    yield from _check_known_word(keyword, known_words, location, "keyword; a comment starts with #")
    if keyword == "log" and len(words) > 2 and words[1][:1].isdigit():
        yield from _check_address(words[1], location)
    if keyword in ("acl", "balance") and any(word.count("(") != word.count(")") for word in words[1:3]):
        yield SourceMessage(location, "a parenthesis is missing")
    if keyword in argument_patterns and not re.fullmatch(argument_patterns[keyword], " ".join(words[1:])):
        yield SourceMessage(location, f"{keyword} has a missing or invalid value")


def _check_proxy_directive(directive: Directive, section: Section, acl_names: set[str]) -> Iterator[SourceMessage]:
    keyword = directive.words[0]
    argument = "".join(directive.words[1:2])
    location = directive.location
    if section.kind == "defaults" and keyword in _NOT_IN_DEFAULTS:
        yield SourceMessage(location, f"{keyword} does not belong in defaults; is a section header missing?")
    if (section.kind, keyword) == ("frontend", "server"):
        yield SourceMessage(location, "server does not belong in a frontend; is a section header missing?")
    known_arguments = {"option": keywords.OPTIONS, "timeout": keywords.TIMEOUTS, "stats": _STATS_KEYWORDS}
    if keyword in known_arguments:
        yield from _check_known_word(argument, known_arguments[keyword], location, f"{keyword} keyword")
    # A request rule may use the ACLs of a named defaults section.
    is_checkable_request_rule = keyword in ("tcp-request", "http-request") and "from" not in section.header.words
    if keyword in ("server", "default-server"):
        yield from _check_server_directive(directive)
    elif keyword == "bind" and not NOT_TCP.match(argument):
        yield from _check_bind_directive(directive)
    elif keyword == "acl":
        acl_names.add(argument)
    elif keyword == "use_backend" or is_checkable_request_rule:
        yield from _check_condition(directive, acl_names)


def _check_address(text: str, location: SourceLocation) -> Iterator[SourceMessage]:
    host, port = split_address(text)
    is_numeric = re.fullmatch(r"\d+(\.\d+){3,}", host)
    if (is_numeric and not re.fullmatch(lint.IPV4_ADDRESS_PATTERN, host)) or not text.isascii():
        yield SourceMessage(location, "this is not an address")
    if any(int(number) > 65535 for number in re.findall(r"\d+", port)):
        yield SourceMessage(location, "the port is greater than 65535")


def _check_server_directive(directive: Directive) -> Iterator[SourceMessage]:
    words = directive.words
    location = directive.location
    if words[0] == "server" and len(words) > 2:
        if "init-addr" not in directive.source.text:
            yield from _check_address(words[2], location)
        if not re.fullmatch(r"[\w.:-]+", words[1], re.A):
            yield SourceMessage(location, "a server name may contain only letters, digits and - _ . :")
    for option, value in servers.iter_server_options(directive):
        yield from _check_known_word(option, _SERVER_OPTIONS, location, "server option")
        if option in keywords.SERVER_VALUES and not re.fullmatch(_SERVER_VALUE_PATTERNS.get(option, ".+"), value):
            yield SourceMessage(location, f"{option} has a missing or invalid value")


def _check_bind_directive(directive: Directive) -> Iterator[SourceMessage]:
    words = directive.words
    for text in "".join(words[1:2]).split(","):
        yield from _check_address(text, directive.location)
    if "ssl" in words and not {"crt", "crt-list", "generate-certificates"} & set(words):
        yield SourceMessage(directive.location, "ssl needs a crt")
    if len(words) > 2:
        options = keywords.BIND_FLAGS | keywords.BIND_VALUES | {"crt", "alpn", "proto", "verify", "ciphers", "label"}
        yield from _check_known_word(words[2], options, directive.location, "bind option")


def _check_condition(directive: Directive, acl_names: set[str]) -> Iterator[SourceMessage]:
    words = directive.words
    start_index = next((index for index, word in enumerate(words) if word in ("if", "unless")), len(words))
    # Remove the anonymous ACLs, which are in braces.
    references = re.sub(r"(?<![^ !])\{ .*? \}(?!\S)", "", " ".join(words[start_index + 1 :]))
    for word in references.replace("!", " ").split():
        if re.search("[{}]", word):
            yield SourceMessage(directive.location, "a brace is not closed, or is not surrounded by spaces")
        elif word not in acl_names and word.lower() not in ("or", "||") and not _PREDEFINED_ACL.fullmatch(word):
            message = "this condition names an acl that is not defined above it in this section"
            yield SourceMessage(directive.location, message)


def _check_backend_references(
    proxy: Proxy, all_proxies: list[Proxy], backend_names: set[str]
) -> Iterator[SourceMessage]:
    if proxy.kind == "backend":
        return
    references = [(proxy.default_backend, proxy.locations.get("default_backend", proxy.location))]
    references += [(rule.backend, rule.location) for rule in proxy.rules if not rule.uncertainty]
    for name, location in references:
        backend = next((other for other in all_proxies if other.name == name and other.kind != "frontend"), None)
        if name and name not in backend_names and not re.search(r"[%$]", name):
            yield SourceMessage(location, f"there is no backend {name}")
        elif backend and proxy.mode == "http" and backend.mode == "tcp":
            yield SourceMessage(location, f"{proxy.name} has mode http, but its backend {name} has mode tcp")
        elif backend is proxy:
            yield SourceMessage(location, f"{name} uses itself as its backend")


def _check_servers(proxy: Proxy, is_verification_disabled: bool) -> Iterator[SourceMessage]:
    yield from lint.find_duplicates(
        (server.name, f"the server {server.name}", server.location) for server in proxy.servers
    )
    steps = get_probe_steps(proxy)
    for server in proxy.servers:
        is_probed = server.check and not server.tracks
        uses_tls = server.tls or server.check_tls or (is_probed and any(step.tls for step in steps))
        if uses_tls and server.is_ca_missing and not is_verification_disabled:
            yield SourceMessage(server.location, "TLS to a server needs 'verify none' or a ca-file")
        if is_probed and not (server.port or server.check_port or steps[0].port):
            yield SourceMessage(server.location, "check needs a port, and this server has none")
