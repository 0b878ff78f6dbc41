"""Decompresses a BIOS build of iPXE, to find the script that may be built into it."""

from __future__ import annotations

import struct
from contextlib import suppress

# The compressed blocks start after the real-mode prefix, which has about 4 KiB.
_MAX_BLOCK_OFFSET = 16 << 10
_MIN_BLOCK_BYTES = 16 << 10
_MAX_OUTPUT_BYTES = 8 << 20


def decompress_image(image: bytes) -> bytes:
    """Return the program's code and data, or nothing if `image` is not compressed as by iPXE's util/zbin.c.

    Each block is a 32-bit length and a raw LZMA stream. Its branch filter does not change ASCII text.
    """
    try:
        import lzma
    except ImportError:  # Python can be built without it.
        return b""
    filters = [{"id": lzma.FILTER_LZMA1, "lc": 2, "lp": 0, "pb": 0, "dict_size": _MAX_OUTPUT_BYTES}]
    for offset in range(min(_MAX_BLOCK_OFFSET, len(image) - _MIN_BLOCK_BYTES)):
        length, first_byte = struct.unpack_from("<IB", image, offset)
        if first_byte != 0 or not _MIN_BLOCK_BYTES <= length <= len(image) - offset:
            continue
        with suppress(lzma.LZMAError):
            decompressor = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=filters)
            program = decompressor.decompress(image[offset + 4 :], _MAX_OUTPUT_BYTES)
            if decompressor.eof and b"#!ipxe" in program:
                return program
    return b""
