"""Synthetic boot images: sparse files with the headers and archive structure of real ones."""

import gzip
import struct

BUILD = "416.94.202406251923-0"
KERNEL_RELEASE = "5.14.0-427.22.1.el9_4.x86_64"


def build_kernel(release=KERNEL_RELEASE):
    """Build a bzImage that is also an EFI program, so that every loader accepts it. It halts immediately."""
    image = bytearray(b"\xf4" * 0x3000)
    image[:0x400] = bytes(0x400)
    image[:2] = b"MZ"
    struct.pack_into("<I4sHH12xHH", image, 0x3C, 0x40, b"PE\0\0", 0x8664, 1, 0xA0, 0x206)
    struct.pack_into("<H14xI12xII16xII4xH", image, 0x58, 0x20B, 0x1000, 0x1000, 0x200, 0x3000, 0x200, 10)
    struct.pack_into("<I", image, 0x58 + 108, 6)
    struct.pack_into("<8sIIII12xI", image, 0xF8, b".text", 0x2000, 0x1000, 0x2000, 0x1000, 0x60000020)
    struct.pack_into("<B", image, 0x1F1, 7)
    struct.pack_into("<H2s4sH6xHBB", image, 0x1FE, 0xAA55, b"\xeb\x66", b"HdrS", 0x20F, 0x200, 0, 1)
    struct.pack_into("<IIBBHI", image, 0x22C, 0x7FFFFFFF, 0x200000, 1, 21, 0x0B, 2047)
    struct.pack_into("<QII", image, 0x258, 0x1000000, 0x100000, 0x190)
    image[0x400 : 0x401 + len(release)] = release.encode() + b"\0"
    return bytes(image)


def build_arm_kernel():
    return gzip.compress(b"MZ".ljust(0x38, b"\0") + b"ARM\x64".ljust(0x1000, b"\0"))


def _build_cpio_header(name, size):
    fields = (0, 0o100644, 0, 0, 1, 0, size, 0, 0, 0, 0, len(name) + 1, 0)
    return _pad_to_word(b"070701" + b"".join(b"%08X" % value for value in fields) + name.encode() + b"\0")


def _pad_to_word(data):
    return data + bytes(-len(data) % 4)


def build_cpio(files):
    return b"".join(
        _build_cpio_header(name, len(data)) + _pad_to_word(data) for name, data in files.items()
    ) + _build_cpio_header("TRAILER!!!", 0)


def write_initramfs(path, build=BUILD, size=1 << 20):
    with open(path, "wb") as stream:
        stream.write(build_cpio({"early_cpio": b"1\n"}))
        stream.seek(size)
        stream.write(gzip.compress(build_cpio({"etc/coreos-live-initramfs": f"{build}\n".encode()})))


def write_rootfs(path, build=BUILD, size=1 << 30):
    with open(path, "wb") as stream:
        stream.write(_build_cpio_header("root.squashfs", size) + b"hsqs")
        stream.seek(size - 4, 1)
        stream.write(build_cpio({"etc": b"", "etc/coreos-live-rootfs": f"{build}\n".encode()}))
