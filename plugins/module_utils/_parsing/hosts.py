"""Parser for files in the format of /etc/hosts."""

from __future__ import annotations

from collections.abc import Iterator

from .._addresses import normalize_address, normalize_name
from .source import SourceFile, SourceLocation


def iter_rows(source: SourceFile) -> Iterator[tuple[SourceLocation, list[str]]]:
    """Yield the location and words of each line of `source` that is not empty or only a comment."""
    for line_number, line in enumerate(source.text.lstrip("\ufeff").split("\n"), 1):
        words = line.partition("#")[0].split()
        if words:
            yield SourceLocation(source.path, line_number), words


def parse_hosts(source: SourceFile) -> Iterator[tuple[SourceLocation, str, list[str]]]:
    for location, (address_text, *names) in iter_rows(source):
        address = normalize_address(address_text)
        if address and names:
            yield location, address, [normalize_name(name) for name in names]
