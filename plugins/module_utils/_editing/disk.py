"""Replaces files atomically: a concurrent reader or a crash sees either the old content or the new."""

from __future__ import annotations

import errno
import fcntl
import glob
import hashlib
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

_LOCK_TIMEOUT_SECONDS = 120
_LOCK_POLL_INTERVAL_SECONDS = 0.05
_MAX_SYMLINK_DEPTH = 40
_XATTR_UNSUPPORTED_ERRORS = (errno.ENOTSUP, errno.ENODATA)
# These sign the old content, so they must not be copied.
_INTEGRITY_XATTRS = ("security.ima", "security.evm")
_locked_directories: set[str] = set()


def compute_digest(content: bytes | None) -> str:
    """Return the SHA-256 of `content`, or an empty string for None."""
    return "" if content is None else hashlib.sha256(content).hexdigest()


def read_file(path: str) -> bytes | None:
    """Return None if `path` does not exist."""
    try:
        with open(path, "rb") as stream:
            return stream.read()
    except FileNotFoundError:
        return None


def get_change_time(path: str) -> float:
    """Return when the content at `path` last changed, or 0 if it does not exist.

    Unlike mtime, ctime also reflects `mv`, `cp -p` and `rsync -t`. A new hard link changes only ctime.
    """
    try:
        status = os.stat(path)
        link_status = os.lstat(path)
    except OSError:
        return 0.0
    changed_at = status.st_mtime if status.st_nlink > 1 else status.st_ctime
    return max(changed_at, link_status.st_mtime) if stat.S_ISLNK(link_status.st_mode) else changed_at


@contextmanager
def _keep_directory_mtime(path: str) -> Iterator[None]:
    """Keep the mtime of the parent of `path`, because history.py interprets a later one as a removed include file."""
    directory = os.path.dirname(path) or "."
    status = os.stat(directory)
    yield
    with suppress(OSError):
        os.utime(directory, ns=(status.st_atime_ns, status.st_mtime_ns))


def build_ownership_commands(path: str) -> list[list[str]]:
    """Return the commands that set the current mode and owner of `path` again after it is recreated."""
    status = os.stat(path)
    return [["chmod", f"{stat.S_IMODE(status.st_mode):o}", path], ["chown", f"{status.st_uid}:{status.st_gid}", path]]


def resolve_symlink(path: str, root: str = "") -> str:
    """Return the host path of the target of `path`, with symbolic links resolved inside the chroot `root`."""
    for _ in range(_MAX_SYMLINK_DEPTH):
        if not os.path.islink(root + path):
            break
        path = os.path.join(os.path.dirname(path), os.readlink(root + path))
    return root + path if root else os.path.realpath(path)


@contextmanager
def lock_directory(directory: str) -> Iterator[None]:
    """Take a reentrant flock on `directory` itself, which needs no lock file and survives file replacement."""
    if directory in _locked_directories:
        yield
        return
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                message = f"timed out after {_LOCK_TIMEOUT_SECONDS} s waiting for another repair to release the lock"
                raise OSError(errno.EBUSY, message, directory)
            time.sleep(_LOCK_POLL_INTERVAL_SECONDS)
        _locked_directories.add(directory)
        yield
    finally:
        _locked_directories.discard(directory)
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def create_staged_file(target_path: str, content: bytes, attributes_from: str | None = None) -> Iterator[str]:
    """Write `content` to a temporary file in the directory of `target_path`, and yield its path.

    SELinux and AppArmor let the daemon's validator read that directory, and include patterns skip dot files.
    The name is fixed, so the next run removes a file that a killed run left behind.
    """
    staged_path = os.path.join(os.path.dirname(target_path), f".{os.path.basename(target_path)}.groundcrew~")
    try:
        with _keep_directory_mtime(staged_path):
            with suppress(FileNotFoundError):
                os.unlink(staged_path)
            descriptor = os.open(staged_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with open(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            if attributes_from:
                _copy_attributes(attributes_from, stream.fileno())
            os.fsync(stream.fileno())
    except OSError as error:
        with suppress(OSError), _keep_directory_mtime(staged_path):
            os.unlink(staged_path)
        raise OSError(error.errno, error.strerror, target_path) from error
    try:
        yield staged_path
    finally:
        with suppress(FileNotFoundError), _keep_directory_mtime(staged_path):
            os.unlink(staged_path)


def _copy_attributes(source_path: str, descriptor: int) -> None:
    """Copy the owner, the mode and the extended attributes (SELinux label, ACLs) of `source_path` to `descriptor`."""
    source_status = os.stat(source_path)
    target_status = os.fstat(descriptor)
    if (source_status.st_uid, source_status.st_gid) != (target_status.st_uid, target_status.st_gid):
        os.fchown(descriptor, source_status.st_uid, source_status.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(source_status.st_mode))
    try:
        for name in os.listxattr(source_path):
            if name not in _INTEGRITY_XATTRS:
                os.setxattr(descriptor, name, os.getxattr(source_path, name))
    except OSError as error:
        if error.errno not in _XATTR_UNSUPPORTED_ERRORS:
            raise


def get_file_identity(path: str) -> tuple[int, int] | str:
    """Return the device and inode of `path`, or `path` itself if stat fails."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return status.st_dev, status.st_ino


def install_staged_file(staged_path: str, path: str) -> None:
    """Rename `staged_path` to `path`, or overwrite `path` in place if it is hard-linked or bind-mounted."""
    if os.path.exists(path) and (os.stat(path).st_nlink > 1 or _is_bind_mounted(path)):
        _overwrite_in_place(path, read_file(staged_path) or b"")
        return
    with _keep_directory_mtime(path) if os.path.exists(path) else nullcontext():
        os.replace(staged_path, path)
    descriptor = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _is_bind_mounted(path: str) -> bool:
    """Return whether the file `path` is bind-mounted on this host, in a container or in a chroot.

    Such a mount would keep the old inode after a rename, or make the rename fail.
    """
    escaped_name = os.fsencode(os.path.basename(path)).replace(b" ", rb"\040")
    seen_namespaces = set()
    for process_directory in ("/proc/self", *glob.glob("/proc/[0-9]*")):
        with suppress(OSError):
            namespace = (os.readlink(f"{process_directory}/ns/mnt"), os.readlink(f"{process_directory}/root"))
            if namespace in seen_namespaces:
                continue
            seen_namespaces.add(namespace)
            for line in (read_file(f"{process_directory}/mountinfo") or b"").splitlines():
                fields = line.split()
                # Compare names first, because stat blocks forever on the mount of an unreachable file server.
                if escaped_name not in map(os.path.basename, fields[3:5]):
                    continue
                mount_point = f"{process_directory}/root" + os.fsdecode(fields[4]).replace(r"\040", " ")
                if get_file_identity(mount_point) == get_file_identity(path):
                    return True
    return False


def _overwrite_in_place(path: str, content: bytes) -> None:
    """Pad `content` to the old size and write it in one call, so that a kill leaves at worst trailing newlines."""
    with open(path, "r+b") as stream:
        padded_content = content.ljust(os.fstat(stream.fileno()).st_size, b"\n")
        if padded_content:
            os.posix_fallocate(stream.fileno(), 0, len(padded_content))
        stream.write(padded_content)
        stream.truncate(len(content))
        os.fsync(stream.fileno())


def list_unpadded_contents(content: bytes | None) -> list[bytes | None]:
    """Return `content` and its variants without the padding that an interrupted in-place write leaves."""
    if content is None or not content.endswith(b"\n\n"):
        return [content]
    return [content, *(content.rstrip(b"\n") + b"\n" * newline_count for newline_count in range(4))]


def write_file(path: str, content: bytes) -> None:
    attributes_from = path if os.path.exists(path) else None
    with create_staged_file(path, content, attributes_from) as staged_path:
        install_staged_file(staged_path, path)


def revert_moves(moves: list[list[str]]) -> None:
    """Revert each [source, target] pair of `moves` that was executed, and remove the emptied target directories."""
    for source, target in moves:
        if os.path.lexists(target):
            os.rename(target, source)
    for directory in {os.path.dirname(target) for _, target in moves}:
        with suppress(OSError):
            os.rmdir(directory)
