"""A forward-only byte stream, and the limits on an archive's unpacked size."""

from __future__ import annotations

import lzma
import zipfile
import zlib
from typing import Callable

BLOCK_BYTES = 1 << 18
MAX_UNPACKED_BYTES = 16 << 30
MAX_COMPRESSION_RATIO = 500
RATIO_FROM_BYTES = 64 << 20
_CORRUPTION_ERRORS = (OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class CorruptStreamError(Exception):
    """Ends one stream. The bytes before the error have been returned."""


class LimitError(Exception):
    """Ends the outermost archive."""


class ByteStream:
    def __init__(self, receive: Callable[[int], bytes]) -> None:
        self._receive = receive
        self._buffer = b""
        self.position = 0
        self._deferred_error: CorruptStreamError | None = None

    def _receive_chunk(self, size: int) -> bytes:
        """Read up to `size` bytes. An error is deferred until the buffered bytes have been consumed."""
        try:
            return b"" if self._deferred_error else self._receive(size)
        except CorruptStreamError as error:
            self._deferred_error = error
        except EOFError:
            self._deferred_error = CorruptStreamError("it is truncated")
        except _CORRUPTION_ERRORS as error:
            self._deferred_error = CorruptStreamError(getattr(error, "strerror", None) or f"it is corrupt ({error})")
        return b""

    def peek(self, size: int) -> bytes:
        parts = [self._buffer]
        buffered_size = len(self._buffer)
        while buffered_size < size and (chunk := self._receive_chunk(max(size - buffered_size, 1 << 14))):
            parts.append(chunk)
            buffered_size += len(chunk)
        self._buffer = b"".join(parts)
        return self._buffer[:size]

    def read(self, size: int = BLOCK_BYTES) -> bytes:
        """Return `size` bytes, or fewer at the end of the stream."""
        data = self.peek(size)
        self._buffer = self._buffer[size:]
        self.position += len(data)
        if size and not data and self._deferred_error:
            raise self._deferred_error
        return data

    def open_substream(self, size: int) -> ByteStream:
        end = self.position + size

        def receive(max_size: int) -> bytes:
            data = self.read(min(max_size, end - self.position))
            if not data and self.position < end:
                raise EOFError
            return data

        return ByteStream(receive)


class UnpackLimiter:
    """Limits the total unpacked size of all layers of one file on disk."""

    def __init__(self, compressed_size: int) -> None:
        self.max_bytes = min(MAX_UNPACKED_BYTES, max(RATIO_FROM_BYTES, MAX_COMPRESSION_RATIO * compressed_size))
        self._unpacked_size = 0

    def check_size(self, size: int) -> None:
        if size > self.max_bytes:
            limit = (
                f"{MAX_UNPACKED_BYTES >> 30} GiB"
                if self.max_bytes == MAX_UNPACKED_BYTES
                else f"{MAX_COMPRESSION_RATIO} times its compressed size"
            )
            raise LimitError(f"it unpacks to more than {limit}")

    def wrap_stream(self, receive: Callable[[int], bytes]) -> ByteStream:
        def receive_counted(size: int) -> bytes:
            data = receive(size)
            self._unpacked_size += len(data)
            self.check_size(self._unpacked_size)
            return data

        return ByteStream(receive_counted)
