"""Decodes a stream and splits it into blocks of complete lines."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator

from .streams import ByteStream, CorruptStreamError
from .wrapping import unwrap_rows

MAX_LINE_BYTES = 1 << 15
# Chunks of a long line overlap, so that no phrase is lost at a boundary.
_CHUNK_OVERLAP_BYTES = 1 << 10
_SNIFF_BYTES = 1 << 13
_JOURNAL_MAGIC = b"LPKSHHRH"
_ANSI_ESCAPE = re.compile(rb"\x1b\[[0-9;?]{0,20}[A-Za-z]")
_MESSAGE_KEY_INDENT = re.compile(rb"^[ -]+(?=\w*[Mm]essage: )")
_MAX_FOLDED_LINES = 60
_CONTROL_BYTES = bytes([*range(1, 8), *range(14, 27), *range(28, 32)])


def _detect_bom_encoding(stream: ByteStream) -> str | None:
    """Return the codec that the byte order mark of `stream` selects, if it has one."""
    encoding = json.detect_encoding(stream.peek(4))
    # The other results are inferred from NUL bytes, with which serial console logs often start.
    return encoding if encoding in ("utf-8-sig", "utf-16", "utf-32") else None


def is_binary(stream: ByteStream) -> bool:
    """Return whether `stream` is binary. Runs of NUL and up to 4% control bytes are allowed, for serial consoles."""
    if _detect_bom_encoding(stream):
        return False
    start = stream.peek(_SNIFF_BYTES)
    text = start.replace(b"\0", b"")
    control_count = len(text) - len(text.translate(None, _CONTROL_BYTES))
    return start.startswith(_JOURNAL_MAGIC) or control_count * 25 > len(text)


def iter_line_blocks(stream: ByteStream) -> Iterator[tuple[int, list[bytes]]]:
    """Yield the first line number and the lines of each block. Chunks of one long line share a line number."""
    line_number = 1
    remainder = b""
    try:
        for data in _iter_utf8_blocks(stream):
            text = _normalize_text(remainder + data)
            *lines, remainder = text.split(b"\n")
            if line_number == 1 and not stream.peek(1):  # Only a file of a single block is treated as pasted text.
                lines = unwrap_rows([*lines, remainder.rstrip(b"\r")] if remainder else lines)
                remainder = b""
            if b"essage: " in text:
                _unfold_yaml_messages(lines)
            yield from _split_long_lines(line_number, lines)
            line_number += len(lines)
            while len(remainder) > MAX_LINE_BYTES:
                yield line_number, [remainder[:MAX_LINE_BYTES]]
                remainder = remainder[MAX_LINE_BYTES - _CHUNK_OVERLAP_BYTES :]
    except CorruptStreamError:
        yield line_number, [remainder]
        raise
    if remainder:
        yield line_number, [remainder.rstrip(b"\r")]


def _iter_utf8_blocks(stream: ByteStream) -> Iterator[bytes]:
    encoding = _detect_bom_encoding(stream)
    decoder = codecs.getincrementaldecoder(encoding)("replace") if encoding else None
    while data := stream.read():
        yield decoder.decode(data).encode() if decoder else data


def _normalize_text(text: bytes) -> bytes:
    if b"\r" in text:
        # In text with LF line endings, a lone CR only redraws a line.
        text = text.replace(b"\r\n", b"\n") if b"\n" in text else re.sub(rb"\r(?!\Z)", b"\n", text)
    if b"\0" in text:
        text = text.replace(b"\0", b"")
    if b"\xc2" in text:  # Text copied from a web page or a chat contains no-break spaces.
        text = text.replace(b"\xc2\xa0", b" ")
    return _ANSI_ESCAPE.sub(b"", text) if b"\x1b" in text else text


def _unfold_yaml_messages(lines: list[bytes]) -> None:
    """Join each folded YAML message in `lines` onto its first line, and empty its continuation lines."""
    for index, line in enumerate(lines):
        key_indent = b"essage: " in line and _MESSAGE_KEY_INDENT.match(line)
        if not key_indent:
            continue
        for next_index in range(index + 1, min(index + _MAX_FOLDED_LINES, len(lines))):
            if not lines[next_index].startswith(b" " * (key_indent.end() + 1)):
                break
            lines[index] = lines[index].rstrip(b"\\") + b" " + lines[next_index].lstrip(b" \\")
            lines[next_index] = b""


def _split_long_lines(first_number: int, lines: list[bytes]) -> Iterator[tuple[int, list[bytes]]]:
    start = 0
    if max(map(len, lines), default=0) > MAX_LINE_BYTES:
        for index, line in enumerate(lines):
            if len(line) <= MAX_LINE_BYTES:
                continue
            yield first_number + start, lines[start:index]
            for offset in range(0, len(line) - _CHUNK_OVERLAP_BYTES, MAX_LINE_BYTES - _CHUNK_OVERLAP_BYTES):
                yield first_number + index, [line[offset : offset + MAX_LINE_BYTES]]
            start = index + 1
    yield first_number + start, lines[start:]
