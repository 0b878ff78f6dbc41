"""An unnamed network namespace that has the nodes' addresses, so that their ports do not conflict with the host's."""

from __future__ import annotations

import ctypes
import fcntl
import os
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from .._addresses import get_address_family
from .._system import commands
from .._system.tcp import open_socket
from .model import RehearsalAbortedError

_CLONE_NEWNET = 0x40000000
_TUNSETIFF = 0x400454CA
_IFF_TUN_NO_PI = 0x1001
_MIN_MTU = "1280"


def run_ip(*arguments: str) -> str:
    result = commands.run_command(["ip", *arguments], 10)
    if not result or result.status:
        cause = result.stderr.strip() if result else "the ip command is not installed"
        raise RehearsalAbortedError(f"'ip {' '.join(arguments)}' failed: {cause}")
    return result.stdout


def _create_tun_device(stack: ExitStack) -> tuple[int, str]:
    """Return the descriptor and name of a new TUN device. Closing the descriptor removes the device and its routes."""
    descriptor = os.open("/dev/net/tun", os.O_RDWR)
    stack.callback(os.close, descriptor)
    ifreq = fcntl.ioctl(descriptor, _TUNSETIFF, struct.pack("16sH22x", b"rehearsal%d", _IFF_TUN_NO_PI))
    name = ifreq[:16].rstrip(b"\0").decode()
    run_ip("link", "set", name, "mtu", _MIN_MTU, "up")
    return descriptor, name


class Namespace:
    def __init__(self, stack: ExitStack, sources: dict[str, str]) -> None:
        """Create the namespace. `sources` maps each simulated address to this host's address in the same network."""
        # Namespace membership is per thread, so one dedicated thread stays inside.
        self._thread = stack.enter_context(ThreadPoolExecutor(1))
        self.inner_descriptor = self._thread.submit(self._enter_namespace, stack, list(sources)).result()
        # The outer device carries traffic from a load balancer on this host.
        self.outer_descriptor, name = _create_tun_device(stack)
        for address, source in sources.items():
            run_ip("route", "add", address, "dev", name, "src", source)

    def _enter_namespace(self, stack: ExitStack, addresses: list[str]) -> int:
        if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), f"cannot create a network namespace: {os.strerror(ctypes.get_errno())}")
        descriptor, name = _create_tun_device(stack)
        for address in addresses:
            run_ip("address", "add", address, "dev", name, *(["nodad"] if get_address_family(address) == 6 else []))
        for family in set(map(get_address_family, addresses)):
            run_ip(f"-{family}", "route", "add", "default", "dev", name)
        return descriptor

    def create_socket(self, address: str, port: int = 0) -> socket.socket:
        sock = self._thread.submit(open_socket, address, socket.SOCK_STREAM).result()
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind((address, port))
        return sock
