"""Walks directories and archives, and passes each regular file to a handler as a stream. Nothing is written to disk."""

from __future__ import annotations

import bz2
import fnmatch
import glob
import gzip
import importlib
import io
import lzma
import os
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Callable

from .model import FileProblem, ScanResult
from .streams import BLOCK_BYTES, ByteStream, CorruptStreamError, LimitError, UnpackLimiter

MAX_DEPTH = 4
MAX_MEMBERS = 500_000
MAX_INNER_ZIP_BYTES = 32 << 20
_MAX_HEADER_BYTES = 1 << 20
_MAX_PROBLEMS = 20
_ZIP_MAGIC = b"PK\3\4"
# Takes the file's name, its source and its content.
FileHandler = Callable[[str, str, ByteStream], None]


class _ZstdReader:
    """A zstd reader that uses Python 3.14's module or its backport. Both detect a truncated stream."""

    def __init__(self, stream: ByteStream) -> None:
        for name in ("compression.zstd", "backports.zstd"):
            with suppress(ImportError):
                self._module = importlib.import_module(name)
                self._file = self._module.open(stream)
                return
        raise CorruptStreamError("it is compressed with zstd, which requires Python 3.14 or the library backports.zstd")

    def read1(self, size: int) -> bytes:
        try:
            return bytes(self._file.read1(size))
        except self._module.ZstdError as error:
            raise CorruptStreamError(f"it is corrupt ({error})") from None


_OPENER_BY_MAGIC: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": _ZstdReader,
    b"P*M\x18": _ZstdReader,  # pzstd starts with a skippable frame.
}


class ArchiveWalker:
    def __init__(self, exclude: list[str], handle_file: FileHandler, result: ScanResult) -> None:
        self._excluded = re.compile("|".join(fnmatch.translate(f"*/{exclusion}") for exclusion in exclude) or "(?!)")
        self._handle_file = handle_file
        self._result = result
        self._visited_inodes: set[tuple[int, int]] = set()
        self._source = ""
        self._limiter = UnpackLimiter(0)
        self._member_count = 0

    def walk_path(self, pattern: str) -> None:
        """Walk `pattern`, which is expanded as a glob unless a file has exactly that name."""
        root_paths = [pattern] if os.path.lexists(pattern) else sorted(glob.glob(pattern))
        if not root_paths:
            self._result.missing.append(pattern)
        for root_path in root_paths:
            paths = self._iter_files(root_path) if os.path.isdir(root_path) else [root_path]
            for path in paths:
                self._walk_file(path, root_path)

    def record_problem(self, name: str, message: object) -> None:
        if len(self._result.problems) < _MAX_PROBLEMS:
            self._result.problems.append(FileProblem(name, str(message)))

    def _is_excluded(self, inner_path: str) -> bool:
        return bool(self._excluded.match(f"/{inner_path}"))

    def _iter_files(self, root_path: str) -> Iterator[str]:
        for directory, subdirectories, names in os.walk(
            root_path, onerror=lambda error: self.record_problem(error.filename, error.strerror)
        ):
            subdirectories.sort()
            paths = (os.path.join(directory, name) for name in sorted(names))
            yield from (
                file_path
                for file_path in paths
                if os.path.isfile(file_path) and not self._is_excluded(os.path.relpath(file_path, root_path))
            )

    def _walk_file(self, path: str, root_path: str) -> None:
        try:
            if os.path.exists(path) and not os.path.isfile(path):
                raise CorruptStreamError("it is not a regular file")
            with open(path, "rb", buffering=0) as file:
                status = os.fstat(file.fileno())
                if (status.st_dev, status.st_ino) not in self._visited_inodes:
                    self._visited_inodes.add((status.st_dev, status.st_ino))
                    self._source = root_path
                    self._limiter = UnpackLimiter(status.st_size)
                    self._member_count = 0
                    self._walk_stream(path, ByteStream(file.read), 0, file)
        except (OSError, CorruptStreamError, LimitError) as error:
            self.record_problem(path, getattr(error, "strerror", None) or error)

    def _walk_stream(self, name: str, stream: ByteStream, depth: int, file: Any = None, layers: int = 0) -> None:
        start = stream.peek(tarfile.BLOCKSIZE)
        start = b"BZh9" + start[4:] if re.match(rb"BZh\d", start) else start
        unpack = next((opener for magic, opener in _OPENER_BY_MAGIC.items() if start.startswith(magic)), None)
        is_archive = start.startswith(_ZIP_MAGIC) or start[257:262] == b"ustar"
        if (unpack or is_archive) and max(depth, layers) >= MAX_DEPTH:
            raise LimitError(f"it is nested more than {MAX_DEPTH} deep")
        if unpack:
            self._walk_stream(name, self._limiter.wrap_stream(unpack(stream).read1), depth, layers=layers + 1)
        elif is_archive:
            self._source = self._source if depth else name
            is_zip = start.startswith(_ZIP_MAGIC)
            members = self._iter_zip_members(stream, file) if is_zip else self._iter_tar_members(stream)
            for member, content in members:
                self._walk_member(name, member.removeprefix("./"), content, depth + 1)
        else:
            self._handle_file(name, self._source, stream)

    def _walk_member(self, archive: str, member: str, content: ByteStream, depth: int) -> None:
        name = f"{archive}!{member[-500:]}"
        problems = self._result.problems
        try:
            if not self._is_excluded(member):
                self._walk_stream(name, content, depth)
        except CorruptStreamError as error:
            self.record_problem(name, error)
            # If the enclosing archive is also truncated here, report the problem only once.
            try:
                while content.read():
                    pass
            except CorruptStreamError:
                del problems[-1:]
                raise CorruptStreamError(f"{error}, in {member[-500:]}") from None

    def _count_member(self, size: int) -> None:
        self._member_count += 1
        self._limiter.check_size(size)
        if self._member_count > MAX_MEMBERS:
            raise LimitError(f"it has more than {MAX_MEMBERS} members")

    def _iter_tar_members(self, stream: ByteStream) -> Iterator[tuple[str, ByteStream]]:
        """Yield each member. tarfile parses only the headers, because it drops the end of a truncated member."""
        try:
            with tarfile.open(fileobj=_TarFileAdapter(stream), mode="r:") as archive:  # type: ignore[call-overload]
                while member := archive.next():
                    archive.members.clear()
                    self._count_member(member.size)
                    if member.isreg() and not member.issparse():
                        yield member.name, stream.open_substream(member.size)
        except (tarfile.TarError, ValueError, RecursionError) as error:
            raise CorruptStreamError(f"it is corrupt ({error})") from None
        # tarfile treats a corrupt header as the end of the archive, and the compression checksum comes last.
        while rest := stream.read():
            if rest.strip(b"\0"):
                raise CorruptStreamError("it is corrupt (a header cannot be read)")

    def _iter_zip_members(self, stream: ByteStream, file: Any) -> Iterator[tuple[str, ByteStream]]:
        if file is None:
            file = io.BytesIO(stream.read(MAX_INNER_ZIP_BYTES))
            if stream.peek(1):
                raise CorruptStreamError(
                    f"it is a zip file of over {MAX_INNER_ZIP_BYTES >> 20} MiB inside another archive"
                )
        try:
            with zipfile.ZipFile(file) as archive:
                for member in archive.infolist():
                    self._count_member(member.file_size)
                    # zipfile decompresses the other methods without a size limit.
                    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                        raise CorruptStreamError("it is a zip file with a compression method other than deflate")
                    yield member.filename, self._limiter.wrap_stream(archive.open(member).read1)  # type: ignore[attr-defined]
        except (zipfile.BadZipFile, RuntimeError, ValueError) as error:
            raise CorruptStreamError(f"it is truncated, corrupt or encrypted ({type(error).__name__})") from None


class _TarFileAdapter:
    """Adapts a ByteStream to the file interface that tarfile expects."""

    def __init__(self, stream: ByteStream) -> None:
        self._stream = stream

    def tell(self) -> int:
        return self._stream.position

    def seek(self, position: int) -> None:
        if position < self.tell():
            raise CorruptStreamError("it is corrupt (a member has a negative size)")
        while self.tell() < position:
            self.read(min(BLOCK_BYTES, position - self.tell()))

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MAX_HEADER_BYTES:
            raise LimitError(f"it has a header of more than {_MAX_HEADER_BYTES >> 20} MiB")
        data = self._stream.read(size)
        if len(data) < size:
            raise CorruptStreamError("it is truncated")
        return data
