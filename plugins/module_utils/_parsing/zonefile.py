"""Parser that locates the records of a zone file. dnspython and named-checkzone interpret the record data."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .source import ConfigError, ConfigFiles, IncludeCounter, SourceFile, SourceLocation, Token

TOKENS = re.compile(
    r"(?P<newline>\r?\n)|(?P<mark>\ufeff)|(?P<space>[ \t\r\f\v]+)|(?P<comment>;[^\r\n]*)|(?P<bracket>[()])"
    r'|(?P<word>"(?:[^"\\\n]|\\[\s\S])*"|(?:[^ \t\r\n\f\v;()"\\]+|\\.)+)[ \t]*'
)
_TTL = re.compile(r"\d+|(\d+[wdhms])+", re.I)
_TYPE = re.compile(r"[A-Za-z][A-Za-z0-9-]*")
_ESCAPE = re.compile(r"\\(\d{3}|[^.\d])")
_CLASSES = ("IN", "CH", "HS", "CLASS1")
_NUMBERED_TYPES = {"TYPE1": "A", "TYPE5": "CNAME", "TYPE12": "PTR", "TYPE28": "AAAA"}
_MAX_GENERATED = 1 << 17


@dataclass(eq=False)
class ZoneEntry:
    """A record or a directive. Parentheses can extend it over several lines."""

    source: SourceFile
    tokens: list[Token]
    has_owner: bool
    last_token: Token
    origin: str = ""
    owner: str = ""
    type: str = ""
    data: tuple[str, ...] = ()
    generated: bool = False

    @property
    def location(self) -> SourceLocation:
        return self.source.locate_token(self.tokens[0])

    @property
    def is_record(self) -> bool:
        """Whether this is a record. `owner` cannot show that, because it is also empty for the root zone's apex."""
        return not self.type.startswith("$")


def make_absolute_name(name: str, origin: str) -> str:
    if name == "@":
        return origin
    name = _ESCAPE.sub(_unescape_character, name.strip('"'))
    return (name[:-1] if name.endswith(".") else f"{name}.{origin}".rstrip(".")).lower()


def _unescape_character(match: re.Match[str]) -> str:
    character = chr(int(match[1])) if match[1].isdecimal() else match[1]
    return character if re.fullmatch(r"[\w*/-]", character, re.A) else match[0]


def iter_entries(source: SourceFile) -> Iterator[ZoneEntry]:
    entry: ZoneEntry | None = None
    open_bracket: Token | None = None
    line_start = 0
    for token in source.iter_tokens(TOKENS, ("space", "comment")):
        if token.kind == "word":
            entry = entry or ZoneEntry(source, [], token.start == line_start, token)
            entry.tokens.append(token)
            entry.last_token = token
        elif token.kind == "bracket":
            if (token.text == "(") == (open_bracket is not None) or entry is None:
                raise ConfigError(source.locate_token(token), "unbalanced brackets")
            open_bracket = token if token.text == "(" else None
            entry.last_token = token
        elif token.kind == "newline" and entry and not open_bracket:
            yield entry
            entry = None
        if token.kind in ("newline", "mark"):
            line_start = token.end
    if open_bracket:
        raise ConfigError(source.locate_token(open_bracket), "'(' is never closed")
    if entry:
        yield entry


def load_entries(
    files: ConfigFiles,
    source: SourceFile,
    origin: str,
    owner: str | None = None,
    depth: int = 0,
    include_counter: IncludeCounter | None = None,
) -> Iterator[ZoneEntry]:
    """Yield the entries of `source` with absolute owner names. The `type` of a directive is its name, such as $TTL."""
    include_counter = include_counter or IncludeCounter()
    for entry in iter_entries(source):
        words = [token.text for token in entry.tokens]
        entry.origin = origin
        if not (entry.has_owner and words[0].startswith("$")):
            owner = make_absolute_name(words.pop(0), origin) if entry.has_owner else owner
            if owner is None:
                raise ConfigError(entry.location, "the first record has no name: the line starts with white space")
            yield _populate_record(entry, owner, words)
            continue
        entry.type = words[0].upper()
        entry.data = tuple(words[1:])
        if entry.type not in ("$ORIGIN", "$TTL", "$INCLUDE", "$GENERATE", "$DATE") or not entry.data:
            raise ConfigError(entry.location, f"{words[0]} is not a directive, or its value is missing")
        yield entry
        if entry.type == "$ORIGIN":
            origin = make_absolute_name(words[1], origin)
        elif entry.type == "$INCLUDE":
            include_counter.count_include(depth, entry.location)
            included_origin = make_absolute_name(words[2], origin) if len(words) > 2 else origin
            included_source = files.read_file(words[1].strip('"'), entry.location)
            yield from load_entries(files, included_source, included_origin, owner, depth + 1, include_counter)
        elif entry.type == "$GENERATE":
            yield from _expand_generate(entry)


def _populate_record(entry: ZoneEntry, owner: str, words: list[str]) -> ZoneEntry:
    while words and (words[0].upper() in _CLASSES or _TTL.fullmatch(words[0])):
        words = words[1:]
    if len(words) < 2 or not _TYPE.fullmatch(words[0]):
        raise ConfigError(entry.location, "a record needs a type and a value")
    entry.owner = owner
    entry.data = tuple(words[1:])
    entry.type = words[0].upper() if words[1] == "\\#" else _NUMBERED_TYPES.get(words[0].upper(), words[0].upper())
    return entry


def _expand_generate(entry: ZoneEntry) -> Iterator[ZoneEntry]:
    range_match = re.fullmatch(r"(\d+)-(\d+)(?:/([1-9]\d*))?", entry.data[0])
    if not range_match or len(entry.data) < 4 or int(range_match[2]) - int(range_match[1]) > _MAX_GENERATED:
        raise ConfigError(
            entry.location, f"$GENERATE needs a range of at most {_MAX_GENERATED}, a name, type and value"
        )
    for number in range(int(range_match[1]), int(range_match[2]) + 1, int(range_match[3] or 1)):
        owner, *words = " ".join(_substitute_iterator(word.strip('"'), number) for word in entry.data[1:]).split() or [
            ""
        ]
        generated_entry = ZoneEntry(entry.source, entry.tokens, True, entry.last_token, entry.origin, generated=True)
        yield _populate_record(generated_entry, make_absolute_name(owner, entry.origin), words)


def _substitute_iterator(template: str, number: int) -> str:
    def format_iterator(match: re.Match[str]) -> str:
        if match[0] in ("$$", "\\$"):
            return "$"
        value = number + int(match[1] or 0)
        width = int(match[2] or 0)
        base = match[3] or "d"
        if base in "nN":
            return ".".join(reversed(f"{value:0{(width + 1) // 2}x}"))
        return f"{value:0{width}{base}}"

    return re.sub(r"\$\$|\\\$|\$(?:\{([-+]?\d+)(?:,(\d{1,3})(?:,([doxXnN]))?)?\})?", format_iterator, template)
