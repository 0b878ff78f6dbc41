"""Parser for HAProxy's syntax: one directive per line, grouped in sections."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..._addresses import normalize_address, normalize_name
from ..._parsing.source import ConfigFiles, SourceFile, SourceLocation, SourceMessage, Token

TOKENS = re.compile(
    r"(?P<newline>\r?\n)|(?P<space>[ \t\r\f\v\xa0\ufeff]+)|(?P<comment>#[^\r\n]*)"
    r"""|(?P<word>(?:\\[^\r\n]?|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^ \t\r\n\f\v\xa0#"'\\])+)"""
)
PROXY_KINDS = ("defaults", "frontend", "backend", "listen")
_OTHER_KINDS = (
    "global", "userlist", "peers", "mailers", "resolvers", "cache", "program", "http-errors", "ring", "log-forward",
    "fcgi-app", "crt-store", "traces", "acme", "log-profile", "namespace_list",
)  # fmt: skip
NOT_TCP = re.compile(r"/|(unix|abns|abnsz|fd|sockpair|quic[46]|udp[46]?|uxst|uxdg|rhttp)@")
_MILLISECONDS_PER_UNIT = {"us": 0.001, "ms": 1, "": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_QUOTED_PART = re.compile(r"""\\([ #"'\\])|"((?:[^"\\]|\\.)*)"|'([^']*)'""")
_VARIABLE = re.compile(r"""\\([ #"'\\$])|\$(\w+)|\$\{(\w+)(\[\*\])?(?:-([^}]*))?\}""")


@dataclass(eq=False)
class Directive:
    source: SourceFile
    tokens: list[Token]
    words: list[str]
    # Why `words` may differ from what HAProxy reads, such as an unknown variable or an .if block.
    uncertainty: SourceMessage | None = None

    @property
    def location(self) -> SourceLocation:
        return self.source.locate_token(self.tokens[0])


@dataclass(eq=False)
class Section:
    header: Directive
    directives: list[Directive] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.header.words[0]

    @property
    def name(self) -> str:
        words = self.header.words
        return words[1] if len(words) > 1 and words[1] != "from" else ""


def split_lines(source: SourceFile) -> list[list[Token]]:
    tokens_by_line: dict[int, list[Token]] = {}
    for token in source.iter_tokens(TOKENS):
        if token.kind == "word":
            tokens_by_line.setdefault(token.line, []).append(token)
    return list(tokens_by_line.values())


def parse_milliseconds(text: str) -> int | None:
    match = re.fullmatch(r"(\d+)(us|ms|s|m|h|d|)", text)
    return round(int(match[1]) * _MILLISECONDS_PER_UNIT[match[2]]) if match else None


def split_address(text: str) -> tuple[str, str]:
    """Split `text` into host and port at the last colon, as HAProxy does."""
    prefix, _, text = text.rpartition("@")
    host, colon, port = text.rpartition(":")
    if not colon or text.endswith("]"):
        host = text
        port = ""
    if host in ("", "*"):
        host = "::" if prefix.endswith("6") else "0.0.0.0"
    return normalize_address(host) or normalize_name(host), port


def list_config_files(files: ConfigFiles, paths: list[str]) -> list[str]:
    """Return the files that `-f` loads for `paths`: each file, and the *.cfg files of each directory."""
    config_paths = []
    for path in paths:
        if os.path.isdir(files.get_host_path(path)):
            config_paths += [
                name for name in files.list_files(path) if re.fullmatch(r"[^.].*\.cfg", os.path.basename(name))
            ]
        else:
            config_paths.append(path)
    return config_paths


def parse_sections(sources: list[SourceFile], environment: Mapping[str, str]) -> list[Section]:
    """Parse `sources` into sections. Lines before the first header form a section of the kind 'none'."""
    variables = dict(environment)
    sections: list[Section] = []
    for source in sources:
        if_locations: list[SourceLocation] = []
        for tokens in split_lines(source):
            directive = _parse_directive(source, tokens, variables)
            keyword = directive.words[0]
            if keyword == ".if":
                if_locations.append(directive.location)
            elif keyword == ".endif":
                del if_locations[-1:]
            elif if_locations:
                directive.uncertainty = SourceMessage(
                    if_locations[-1], "the condition of this .if block is not evaluated"
                )
            if len(directive.words) == 3 and keyword in ("setenv", "presetenv"):
                _, name, value = directive.words
                variables[name] = value if keyword == "setenv" else variables.get(name, value)
            if keyword in PROXY_KINDS or keyword in _OTHER_KINDS:
                sections.append(Section(directive))
                continue
            if not sections:
                sections.append(Section(Directive(source, tokens, ["none"])))
            sections[-1].directives.append(directive)
    return sections


def _parse_directive(source: SourceFile, tokens: list[Token], variables: Mapping[str, str]) -> Directive:
    directive = Directive(source, tokens, [])

    def substitute_variable(match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        name = match[2] or match[3]
        if name not in variables and match[5] is None:
            directive.uncertainty = SourceMessage(directive.location, f"the value of the variable {name} is not known")
        return variables.get(name, match[5] or "")

    def unquote_part(match: re.Match[str]) -> str:
        return _VARIABLE.sub(substitute_variable, match[2]) if match[2] is not None else match[1] or match[3]

    if not source.text.isascii() and tokens[0].text in ("server", "default-server"):
        text = source.text[source.text.rfind("\n", 0, tokens[0].start) + 1 : tokens[-1].start]
        # After a number, a no-break space is no error: HAProxy ignores the text that follows the digits.
        if "\xa0" in text and "\xa0" not in re.sub(r"(?:\s(?:maxconn|weight|port|rise|fall) +|:)\d+\xa0", "", text):
            directive.uncertainty = SourceMessage(
                directive.location, "a no-break space (U+00A0) hides the word after it from HAProxy"
            )
    for token in tokens:
        word = _QUOTED_PART.sub(unquote_part, token.text)
        if "[*]}" in token.text:  # ${NAME[*]} expands to several words.
            directive.words += word.split() or [""]
        else:
            directive.words.append(word)
    return directive
