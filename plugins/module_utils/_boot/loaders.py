"""Identifies a boot loader by its content, or else by its file name."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass

from . import images
from .model import BIOS, GRUB, IPXE, PXELINUX, SHIM, UEFI

HEAD_BYTES = 160 << 10
SCRIPT = "an iPXE script"
_KIND_BY_NAME_PATTERN = {
    r"pxelinux|syslinux": PXELINUX,
    r"ipxe|undionly|^snp": IPXE,
    r"grub|^core\.": GRUB,
    r"^shim": SHIM,
}
_MEMDISK = 1
_CONFIG = 2
_PREFIX = 3


@dataclass
class Loader:
    # Empty for an unknown program.
    kind: str = ""
    firmware: str = ""
    architecture: str = ""
    # A description of the file if it is not a program.
    content: str = ""


def identify_loader(name: str, head: bytes) -> Loader:
    if head.startswith((b"#!ipxe", b"#!gpxe")):
        return Loader(SCRIPT)
    if b"#!ipxe" in head[:200].lower() or name.endswith(".ipxe"):
        return Loader(content="a script whose first bytes are not #!ipxe")
    if not head or head.lstrip()[:1] == b"<":
        return Loader(content=images.classify_other_content(head))
    kind_from_name = next(
        (kind for pattern, kind in _KIND_BY_NAME_PATTERN.items() if re.search(pattern, name.lower())), ""
    )
    if head.startswith(b"MZ"):
        return Loader(_identify_efi_loader(head) or kind_from_name, UEFI, images.get_pe_architecture(head))
    if b"PXELINUX " in head[:8192]:
        return Loader(PXELINUX, BIOS)
    return Loader(IPXE if head.startswith(b"\xea\x05\x00\xc0\x07") else kind_from_name, BIOS)


def _identify_efi_loader(head: bytes) -> str:
    sections = _parse_pe_sections(head)
    if b"mods" in sections:
        return GRUB
    if {b".vendor_", b"/4"} & set(sections) and b".sdmagic" not in sections:
        return SHIM
    if b"ldlinux.e" in head:
        return PXELINUX
    if {b".rodata", b".bss", b".debug"} <= set(sections):
        return IPXE
    return ""


def _parse_pe_sections(image: bytes) -> dict[bytes, int]:
    """Return the file offset of each section of the PE `image`, by section name."""
    try:
        (start,) = struct.unpack_from("<I", image, 0x3C)
        count, optional_header_size = struct.unpack_from("<H12xH", image, start + 6)
        rows = [
            struct.unpack_from("<8s12xI", image, start + 24 + optional_header_size + 40 * index)
            for index in range(min(count, 96))
        ]
    except struct.error:
        return {}
    return {name.rstrip(b"\0"): offset for name, offset in rows}


@dataclass
class GrubImage:
    """The settings that grub-mkimage embedded in a GRUB binary."""

    prefix: str = ""
    early_config: str = ""
    # Runs instead of the search for grub.cfg.
    embedded_config: str = ""
    has_normal: bool = True
    searches_by_machine: bool = True
    # Red Hat's builds search their own directory first, and honour proxy DHCP.
    is_red_hat_build: bool = True
    has_http: bool = True


def parse_grub_image(image: bytes) -> GrubImage | None:
    start = _parse_pe_sections(image).get(b"mods", 0)
    if image[start : start + 4] != b"mimg" or len(image) < start + 24:
        return None
    offset, size = struct.unpack_from("<QQ", image, start + 8)
    parts = {}
    position = start + offset
    while position + 8 <= min(start + size, len(image)):
        kind, length = struct.unpack_from("<II", image, position)
        parts[kind] = image[position + 8 : position + length]
        position += max(8, (length + 7) & ~7)
    prefix, config = (parts.get(kind, b"").rstrip(b"\0").decode("ascii", "replace") for kind in (_PREFIX, _CONFIG))
    has_normal = b"grub_normal_execute" in image
    grub_image = GrubImage(prefix, config, "", has_normal, b"grub_net_search_config" in image, b"fw_path" in image)
    grub_image.has_http = b"HTTP/1.1" in image
    if "(memdisk)" in config + prefix:
        # A small file is stored contiguously in a tar or FAT image.
        texts = [text for text in re.findall(rb"[ -~\t\n]{20,}", parts.get(_MEMDISK, b"")) if b"\n" in text]
        embedded_config = max(
            (text for text in texts if re.search(rb"\b(source|configfile|menuentry) ", text)), key=len, default=b""
        )
        if not embedded_config:
            return None
        grub_image.early_config = ""
        grub_image.embedded_config = embedded_config.decode()
    return grub_image


def find_embedded_script(image: bytes) -> bytes:
    """Return the script embedded in `image`, which is an EFI build of iPXE or a decompressed BIOS build."""
    match = re.search(rb"#!ipxe\r?\n[ -~\t\r\n]+", image)
    return match[0] if match else b""
