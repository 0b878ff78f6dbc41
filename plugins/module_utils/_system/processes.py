"""Finds running daemons in /proc."""

from __future__ import annotations

import glob
import ipaddress
import os
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from .._parsing.source import ConfigFiles, decode_text

_LISTEN = "0A"
_ESTABLISHED = "01"


@dataclass
class Process:
    pid: int
    started: float
    user: int
    arguments: list[str] = field(repr=False)

    def get_option_values(self, flag: str) -> list[str]:
        return [value for before, value in zip(self.arguments, self.arguments[1:]) if before == flag]

    def read_environment(self) -> dict[str, str]:
        pairs = (entry.partition("=") for entry in read_or_empty(f"/proc/{self.pid}/environ").split("\0"))
        return {name: value for name, equals, value in pairs if equals}

    def get_file_view(self, config: str) -> ConfigFiles:
        """Return the file system as this process sees it. It has another root if `config` differs in a container."""
        root = f"/proc/{self.pid}/root"
        try:
            directory = os.readlink(f"/proc/{self.pid}/cwd")
        except OSError:
            directory = "/"
        if not os.path.isabs(config) and not os.path.exists(os.path.join(directory, config)):
            # A daemon changes its working directory after it starts, but PWD still has the original one.
            directory = self.read_environment().get("PWD", directory)
        path = os.path.join(directory, config)
        is_in_container = os.path.exists(root + path) and _read_proc_link("self", "ns/mnt") != _read_proc_link(
            str(self.pid), "ns/mnt"
        )
        is_different_file = is_in_container and not (os.path.exists(path) and os.path.samefile(path, root + path))
        return ConfigFiles(root if is_different_file else "", directory)


def read_or_empty(path: str) -> str:
    """Return the text of `path`, or an empty string if it is missing or unreadable."""
    try:
        with open(path, "rb") as stream:
            return decode_text(stream.read())
    except OSError:
        return ""


def are_processes_hidden() -> bool:
    """Return whether /proc is mounted with hidepid, so that this user cannot see other users' processes."""
    return not read_or_empty("/proc/1/stat")


def get_process_name(pid: int) -> str:
    return read_or_empty(f"/proc/{pid}/comm").strip()


def list_process_lineage(pid: int) -> list[int]:
    """Return `pid` and its ancestors with the same process name, such as a worker and its master."""
    parent = int([*read_or_empty(f"/proc/{pid}/stat").rpartition(")")[2].split(), "0", "0"][1])
    if parent and get_process_name(parent) == get_process_name(pid):
        return [pid, *list_process_lineage(parent)]
    return [pid]


def list_listening_endpoints(pid: int) -> list[tuple[str, int]]:
    """Return the TCP addresses and ports on which `pid` listens. Empty if its descriptors are not readable."""
    descriptor_targets = {
        _read_proc_link(str(pid), f"fd/{os.path.basename(path)}") for path in glob.glob(f"/proc/{pid}/fd/*")
    }
    return [
        _parse_endpoint(row[1])
        for row in _read_tcp_sockets(str(pid))
        if row[3] == _LISTEN and f"socket:[{row[9]}]" in descriptor_targets
    ]


def list_connected_endpoints() -> set[tuple[str, int]]:
    """Return the local endpoints of this host's established TCP connections."""
    return {_parse_endpoint(row[1]) for row in _read_tcp_sockets("self") if row[3] == _ESTABLISHED}


def _read_tcp_sockets(pid: str) -> list[list[str]]:
    return [
        line.split() for suffix in ("", "6") for line in read_or_empty(f"/proc/{pid}/net/tcp{suffix}").splitlines()[1:]
    ]


def _parse_endpoint(text: str) -> tuple[str, int]:
    """Parse an endpoint from /proc/net/tcp, whose address consists of 32-bit words in host byte order."""
    digits, _, port = text.partition(":")
    packed = b"".join(struct.pack("=I", int(digits[start : start + 8], 16)) for start in range(0, len(digits), 8))
    address = ipaddress.ip_address(packed)
    return str(getattr(address, "ipv4_mapped", None) or address), int(port, 16)


def find_processes(*names: str, check_flag: str | None = None, any_network: bool = False) -> list[Process]:
    """Return the processes called one of `names`, newest first.

    Processes with the argument `check_flag` are excluded. Other network namespaces are included if `any_network`.
    """
    return sorted(
        _scan_processes(names, check_flag, any_network),
        key=lambda process: (process.started, process.pid),
        reverse=True,
    )


def _scan_processes(names: tuple[str, ...], check_flag: str | None, any_network: bool) -> Iterator[Process]:
    # Preemption between the two clock readings can only make a sample too late.
    boot_time = min(-time.clock_gettime(time.CLOCK_BOOTTIME) + time.time() for _ in range(3))
    host_namespace = _read_proc_link("self", "ns/net")
    for pid in filter(str.isdigit, os.listdir("/proc")):
        head, _, tail = read_or_empty(f"/proc/{pid}/stat").rpartition(")")
        if head.partition("(")[2] not in names or not (
            any_network or _read_proc_link(pid, "ns/net") in (host_namespace, None)
        ):
            continue
        arguments = read_or_empty(f"/proc/{pid}/cmdline").rstrip("\0").split("\0")
        uids = read_or_empty(f"/proc/{pid}/status").partition("Uid:")[2].split()
        # A zombie has no arguments, and a process with `check_flag` is a validator run.
        if arguments[0] and uids and check_flag not in arguments:
            started = boot_time + int(tail.split()[19]) / os.sysconf("SC_CLK_TCK")
            yield Process(int(pid), started, int(uids[0]), arguments[1:])


def _read_proc_link(pid: str, name: str) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/{name}")
    except OSError:
        return None
