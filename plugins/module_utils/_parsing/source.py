"""Configuration files as text that round-trips byte for byte, and locations in them."""

from __future__ import annotations

import errno
import os
import re
import stat
import unicodedata
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

MAX_FILE_BYTES = 64 * 1024 * 1024
MAX_DEPTH = 64
_MAX_PATH_LENGTH = 400
MAX_INCLUDES = 20_000
# Python refuses to convert much longer numbers, and no daemon accepts one.
_OVERLONG_NUMBER = re.compile(rb"(?<![0-9])[0-9]{1000}")
# Word processors and web pages substitute these for a space, a quote or a hyphen.
_CONFUSABLE_CHARACTER = re.compile("[\xa0\xad\u2000-\u201f\u2028-\u202f\u205f\u2060\u2212\u3000\ufeff]")


@dataclass(frozen=True)
class SourceLocation:
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        if "\n" in self.file or len(self.file) > _MAX_PATH_LENGTH:
            return "the value given as a path (not shown, because it may be a file's content)"
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class SourceMessage:
    """A message about a location in a file."""

    location: SourceLocation
    message: str

    JSON_KEYS = {"location": "place"}

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location.file else self.message


class ConfigError(Exception):
    def __init__(self, location: SourceLocation, message: str) -> None:
        self.source_message = SourceMessage(location, message)
        super().__init__(str(self.source_message))


class UnreadableError(ConfigError):
    pass


class AccessDeniedError(UnreadableError):
    pass


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    line: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True)
class SourceFile:
    path: str
    text: str = field(repr=False)
    modified_at: float = 0.0

    def locate_token(self, token: Token) -> SourceLocation:
        return SourceLocation(self.path, token.line)

    def iter_tokens(self, pattern: re.Pattern[str], ignored_kinds: Container[str] = ()) -> Iterator[Token]:
        """Tokenize the text. A token's kind is the name of the group of `pattern` that matched.

        `pattern` may consume blanks after its group, which is faster when `ignored_kinds` contains "space".
        """
        position = 0
        line = 1
        content = self.text
        match_token = pattern.match
        skips_space = "space" in ignored_kinds
        while match := match_token(content, position):
            kind = match.lastgroup or ""
            text = match[kind]
            if kind not in ignored_kinds:
                yield Token(kind, text, position, line)
            position = match.end() if skips_space else position + len(text)
            if "\n" in text:
                line += text.count("\n")
        if position < len(content):
            character = content[position]
            message = "a quote is never closed" if character in "\"'" else f"unexpected {character!r}"
            raise ConfigError(SourceLocation(self.path, line), message)


def describe_confusable_character(text: str) -> str:
    """Describe the first character of `text` that is invisible or resembles an ASCII character, or return ""."""
    match = _CONFUSABLE_CHARACTER.search(text)
    if not match:
        return ""
    name = "byte-order mark" if match[0] == "\ufeff" else unicodedata.name(match[0]).lower()
    return f"contains the character U+{ord(match[0]):04X} ({name}), which is hard to see"


def add_confusable_character_hint(error: SourceMessage, sources: Mapping[str, SourceFile]) -> SourceMessage:
    """Prefix `error` with any confusable character on its line, which looks correct in the daemon's own message."""
    source = sources.get(error.location.file)
    line = "".join(source.text.split("\n")[error.location.line - 1 : error.location.line]) if source else ""
    hint = describe_confusable_character(re.split(r"#|//|;\s", line)[0])
    if not hint or "U+" in error.message:
        return error
    return SourceMessage(error.location, f"this line {hint}; {error.message}")


def decode_text(content: bytes) -> str:
    return content.decode("utf-8", "surrogateescape")


def encode_text(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


class ConfigFiles:
    """Reads and caches a daemon's files. `root` is the root of its file system: a chroot or a container.

    `search_directories` contain copies of a server's files. Absolute paths in those copies are looked up there.
    """

    def __init__(self, root: str = "", directory: str = "", search_directories: Sequence[str] = ()) -> None:
        self.root = root
        self.search_directories = search_directories
        self.directory = directory or os.getcwd()
        self.sources: dict[str, SourceFile] = {}
        # The directories from which files are included by a glob pattern.
        self.include_directories: set[str] = set()
        self._relative_paths = {os.devnull}

    def resolve_path(self, path: str) -> str:
        """Return `path` as an absolute path or, with `search_directories`, the path of its copy."""
        absolute_path = os.path.normpath(os.path.join(self.directory, path))
        if not self.search_directories or absolute_path in self._relative_paths:
            return absolute_path
        if any(f"{absolute_path}/".startswith(f"{directory.rstrip('/')}/") for directory in self.search_directories):
            return absolute_path
        if not os.path.isabs(path):
            self._relative_paths.add(absolute_path)
            return absolute_path
        parts = absolute_path.split("/")
        candidates = [
            os.path.join(directory, *parts[index:])
            for index in range(1, len(parts))
            for directory in self.search_directories
        ]
        return next(filter(os.path.exists, candidates), os.path.join(self.search_directories[0], parts[-1]))

    def get_host_path(self, path: str) -> str:
        return self.root + self.resolve_path(path)

    def read_file(self, path: str, referenced_at: SourceLocation | None = None) -> SourceFile:
        path = self.resolve_path(path)
        if path not in self.sources:
            try:
                self.sources[path] = self._load(path)
            except OSError as error:
                raise _make_read_error(path, error, referenced_at) from error
        return self.sources[path]

    def list_files(self, path: str, referenced_at: SourceLocation | None = None) -> list[str]:
        """Return the regular files in the directory `path`, sorted by name."""
        if self.search_directories and not os.path.exists(self.get_host_path(path)):
            return []  # Version control does not store empty directories.
        try:
            paths = [
                os.path.join(self.resolve_path(path), name) for name in sorted(os.listdir(self.get_host_path(path)))
            ]
        except OSError as error:
            raise _make_read_error(path, error, referenced_at) from error
        self.include_directories.add(self.resolve_path(path))
        return [path for path in paths if os.path.isfile(self.get_host_path(path))]

    def _load(self, path: str) -> SourceFile:
        if "\0" in path or re.search("[\ud800-\udc7f\udd00-\udfff]", path):
            raise FileNotFoundError(errno.ENOENT, "not a file name")
        status = os.stat(self.get_host_path(path))
        if path == os.devnull:
            return SourceFile(path, "")
        if not stat.S_ISREG(status.st_mode):
            raise ConfigError(SourceLocation(path), "is not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise ConfigError(SourceLocation(path), f"is larger than {MAX_FILE_BYTES >> 20} MiB")
        with open(self.get_host_path(path), "rb", opener=_open_without_atime) as stream:
            content = stream.read()
        if b"\0" in content:
            line = content.count(b"\n", 0, content.index(b"\0")) + 1
            raise ConfigError(
                SourceLocation(path, line), "contains NUL bytes: it is binary or UTF-16, and must be UTF-8 text"
            )
        if b"\r" in content.strip() and b"\n" not in content.strip():
            # A daemon with brace syntax accepts such a file, and reads it up to the first comment.
            error = UnreadableError if content.rstrip().endswith((b"}", b";")) else ConfigError
            raise error(SourceLocation(path, 1), "its lines end in CR alone, so the daemon sees one long line")
        number = _OVERLONG_NUMBER.search(content)
        if number:
            raise ConfigError(
                SourceLocation(path, content.count(b"\n", 0, number.start()) + 1), "a number has 1000 or more digits"
            )
        return SourceFile(path, decode_text(content), status.st_mtime)


def _open_without_atime(path: str, flags: int) -> int:
    """Open `path` without updating its atime, which can show that a daemon has not read a changed file.

    Only root and the file's owner may use O_NOATIME.
    """
    try:
        return os.open(path, flags | getattr(os, "O_NOATIME", 0))
    except PermissionError:
        return os.open(path, flags)


def _make_read_error(path: str, error: OSError, referenced_at: SourceLocation | None) -> ConfigError:
    error_type = AccessDeniedError if isinstance(error, PermissionError) else UnreadableError
    if referenced_at:
        return error_type(referenced_at, f"cannot read {SourceLocation(path)}: {error.strerror}")
    return error_type(SourceLocation(path), f"cannot be read: {error.strerror}")


class IncludeCounter:
    """Limits the includes of one configuration, which grow exponentially if each file includes the next twice."""

    def __init__(self) -> None:
        self.count = 0

    def count_include(self, depth: int, location: SourceLocation) -> None:
        check_depth(depth, location)
        self.count += 1
        if self.count > MAX_INCLUDES:
            raise ConfigError(location, f"more than {MAX_INCLUDES} files are included")


def check_depth(depth: int, location: SourceLocation) -> None:
    if depth > MAX_DEPTH:
        raise ConfigError(location, f"nested more than {MAX_DEPTH} deep; does a file include itself?")
