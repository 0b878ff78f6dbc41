"""Identifies a kernel, initramfs or rootfs and its build from a few byte ranges."""

from __future__ import annotations

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Callable

from .fetching import FetchResponse
from .model import INITRAMFS, KERNEL, ROOTFS, BootImage

# An ISO 9660 signature is at offset 32 KiB.
HEAD_BYTES = 36 << 10
# evidence.json stores these values of `BootImage.content`, and the checks compare them. They must never change.
ARCHIVE = "a cpio archive"
COMPRESSED = "a compressed file"
UNKNOWN = "data of no known kind"
_TAIL_BYTES = 96 << 10
_MAX_DECOMPRESSED_BYTES = 1 << 20
_MAX_MEMBERS = 16
_PE_MACHINES = {0x8664: "x86_64", 0xAA64: "aarch64", 0x14C: "i386"}
_ELF_MACHINES = {62: "x86_64", 183: "aarch64", 21: "ppc64le", 22: "s390x"}
_CPIO = re.compile(rb"07070[12][0-9A-Fa-f]{104}")
_GZIP = b"\x1f\x8b\x08"
_COMPRESSION_MAGICS = (_GZIP, b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh", b"\x02\x21\x4c\x18", b"\x5d\0\0", b"\x89LZO")
_BUILD_ID_FILES = {"etc/coreos-live-initramfs": INITRAMFS, "etc/coreos-live-rootfs": ROOTFS}
# Reads (offset, size) from the file. A negative offset counts from the end.
RangeReader = Callable[[int, int], bytes]


def describe_image(purpose: str, response: FetchResponse, read: RangeReader) -> BootImage:
    image = BootImage(purpose, response.fetch, size=response.size)
    head = response.data
    if not response.is_served:
        return image
    is_compressed_kernel = head.startswith(_GZIP) and _describe_kernel(image, _decompress_gzip(head))
    if is_compressed_kernel or _describe_kernel(image, head):
        return image
    if _CPIO.match(head):
        image.content = ARCHIVE
    elif head.startswith(_COMPRESSION_MAGICS):
        image.content = COMPRESSED
    if not image.content or head[0x8001:0x8006] == b"CD001":
        image.content = classify_other_content(head)
        return image

    def read_range(start: int, size: int) -> bytes:
        if start + size <= len(head) or response.is_complete:
            return head[start : start + size]
        return read(start, size) if response.is_range else b""

    for name, start, size in _iter_cpio_members(read_range):
        image.declared_size = start + size
        if name in ("root.squashfs", "root.erofs"):
            image.content = ROOTFS
        elif name == "early_cpio" or name.startswith("kernel/"):
            image.content = INITRAMFS
            break
        elif name in _BUILD_ID_FILES:
            image.content = _BUILD_ID_FILES[name]
            image.version = _parse_build_id(read_range(start, min(size, 64)))
    if image.content != ROOTFS and not image.version:
        _find_build_id(
            image, head + (read(-_TAIL_BYTES, _TAIL_BYTES) if response.is_range and not response.is_complete else b"")
        )
    return image


def _describe_kernel(image: BootImage, head: bytes) -> bool:
    if head[0x202:0x206] == b"HdrS" and len(head) > 0x240:
        start = 0x200 + int.from_bytes(head[0x20E:0x210], "little")
        release = re.match(rb"\d[\w.+~-]{2,80}", head[start:])
        image.architecture = "x86_64"
        image.version = release[0].decode() if release else ""
    elif head[0x38:0x3C] == b"ARM\x64":
        image.architecture = "aarch64"
    elif head[:2] == b"MZ" and head[4:8] == b"zimg":
        image.architecture = get_pe_architecture(head)
    elif head[:4] == b"\x7fELF" and len(head) > 20:
        image.architecture = _ELF_MACHINES.get(int.from_bytes(head[18:20], "big" if head[5] == 2 else "little"), "")
    else:
        return False
    image.content = KERNEL
    return True


def get_pe_architecture(head: bytes) -> str:
    with suppress(struct.error):
        (start,) = struct.unpack_from("<I", head, 0x3C)
        return _PE_MACHINES.get(struct.unpack_from("<H", head, start + 4)[0], "")
    return ""


def classify_other_content(head: bytes) -> str:
    if not head:
        return "an empty file"
    if head[0x8001:0x8006] == b"CD001":
        return "an ISO image"
    if head.lstrip()[:1] == b"<":
        return "a web page"
    if head.startswith(b"hsqs"):
        return "a bare squashfs"
    if re.fullmatch(rb"[ -~\s]+", head[:512]):
        return "text"
    return UNKNOWN


def _iter_cpio_members(read: RangeReader, position: int = 0) -> Iterator[tuple[str, int, int]]:
    """Yield the name, content offset and content size of each member of a cpio archive."""
    for _ in range(_MAX_MEMBERS):
        header = read(position, 512)
        if not _CPIO.match(header):
            return
        size = int(header[54:62], 16)
        name_size = int(header[94:102], 16)
        name = header[110 : 109 + name_size].decode("ascii", "replace").removeprefix("./")
        if name == "TRAILER!!!":
            return
        start = position + ((110 + name_size + 3) & ~3)
        yield name, start, size
        position = start + ((size + 3) & ~3)


def _find_build_id(image: BootImage, data: bytes) -> None:
    """Search `data` for the build ID, which is appended to an initramfs in a small archive that others may follow."""
    starts = [match.start() for match in re.finditer(re.escape(_GZIP), data)]
    decompressed_parts = [_decompress_gzip(data[start:]) for start in starts[-_MAX_MEMBERS:]]
    for part in (data, *decompressed_parts):
        match = re.search(rb"etc/coreos-live-initramfs\0{1,4}(\d[\w.-]{2,40})\s", part)
        if match:
            image.content = INITRAMFS
            image.version = match[1].decode()


def _decompress_gzip(data: bytes) -> bytes:
    with suppress(zlib.error):
        return zlib.decompressobj(31).decompress(data, _MAX_DECOMPRESSED_BYTES)
    return b""


def _parse_build_id(content: bytes) -> str:
    match = re.match(rb"\d[\w.-]{2,40}", content)
    return match[0].decode() if match else ""
