"""Lab hosts in separate namespaces, connected by bridges without an uplink."""

import contextlib
import ctypes
import os
import shlex
import socket
import subprocess
import time
from pathlib import Path

_LIBC = ctypes.CDLL(None, use_errno=True)
BOOT = Path(__file__).with_name("boot.sh")
_FIRST_POLL_SECONDS = 0.01
_MAX_POLL_SECONDS = 0.05
# TCP_LISTEN, and TCP_CLOSE for an unconnected UDP socket, as /proc/net prints them.
_LISTENING_STATES = ("0A", "07")


def wait_until(condition, description, seconds=30):
    """Poll `condition` until it is true. After `seconds`, raise a TimeoutError that includes `description`."""
    deadline = time.monotonic() + seconds
    interval = _FIRST_POLL_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {seconds} s waiting for {description}")
        time.sleep(interval)
        interval = min(interval * 1.5, _MAX_POLL_SECONDS)


def require_isolation():
    has_uplink = any(name.startswith(("e", "w")) for _, name in socket.if_nameindex())
    if "GROUNDCREW_LAB_PACKAGES" not in os.environ or has_uplink:
        raise RuntimeError("The lab runs only inside tests/lab/enter.sh: use 'make integration' or 'make demo'.")


def enter_namespace(descriptor):
    if _LIBC.setns(descriptor, 0):
        raise OSError(ctypes.get_errno(), "setns")


class Host:
    """A host with private network, PID and mount namespaces, and private /etc, /var, /run and home directories."""

    def __init__(self, name, mac=None):
        """Boot the host `name`.

        eth0 is created with `mac`, because other hosts' ARP caches would keep the old MAC after a later change.
        """
        require_isolation()
        self.name = name
        self._mac = mac
        self.interface_count = 0
        self._unshare = subprocess.Popen(
            ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child", BOOT, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if self._unshare.stdout.readline() != b"ready\n":
            raise RuntimeError(f"boot.sh failed for host {name}")
        self.pid = _find_child_pid(self._unshare.pid)

    def build_command(self, *words):
        return ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts", "--pid", *map(str, words)]

    def run(self, script, check=True, stdin="", seconds=120):
        """Run the bash `script`, and return its stdout, or the CompletedProcess if `check` is false."""
        process = subprocess.run(
            self.build_command("bash", "-c", script), input=stdin, capture_output=True, text=True, timeout=seconds
        )
        if check and process.returncode:
            raise RuntimeError(f"on {self.name}, {script!r} failed:\n{process.stdout}{process.stderr}")
        return process.stdout if check else process

    @contextlib.contextmanager
    def enter_network(self):
        """Move this thread into the host's network namespace for the duration of the block."""
        with open("/proc/thread-self/ns/net") as original_namespace, open(f"/proc/{self.pid}/ns/net") as host_namespace:
            enter_namespace(host_namespace.fileno())
            try:
                yield
            finally:
                enter_namespace(original_namespace.fileno())

    def is_successful(self, script):
        return self.run(script, check=False).returncode == 0

    def spawn(self, script):
        self.run(f"setsid -f bash -c {shlex.quote('exec ' + script)} < /dev/null >> /run/spawned.log 2>&1")

    def path(self, path):
        return Path(f"/proc/{self.pid}/root{path}")

    def read(self, path):
        return self.path(path).read_bytes().decode()

    def write(self, path, text, mode=None):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).write_bytes(text.encode())
        if mode:
            self.path(path).chmod(mode)

    def find_pids(self, text):
        """Return the PIDs of the host's processes whose command line contains the non-empty `text`."""
        pattern = shlex.quote(f"[{text[0]}]{text[1:]}")
        return sorted(self.run(f"grep -las {pattern} /proc/[0-9]*/cmdline | cut -d/ -f3").split())

    def kill(self, text):
        self.run(f"kill -KILL {' '.join(self.find_pids(text))}", check=False)
        wait_until(lambda: not self.find_pids(text), f"processes matching {text!r} to exit")

    def filter(self, rules):
        """Add the nftables `rules` to the input chain."""
        self.run(f"nft 'add table inet t; add chain inet t i {{ type filter hook input priority 0; {rules}; }}'")

    def is_listening(self, protocol, port):
        tables = "".join(Path(f"/proc/{self.pid}/net/{protocol}{suffix}").read_text() for suffix in ("", "6"))
        rows = [line.split() for line in tables.splitlines()]
        return any(row[1].endswith(f":{port:04X}") and row[3] in _LISTENING_STATES for row in rows)

    def join(self, switch, *addresses):
        """Connect a new interface with `addresses` to `switch`."""
        interface = f"eth{self.interface_count}"
        port = f"p{self.pid}n{self.interface_count}"
        mac_option = f"address {self._mac}" if self._mac and interface == "eth0" else ""
        self.interface_count += 1
        switch.run(
            f"ip link add {port} type veth peer name {interface} {mac_option} netns {self.pid} && "
            f"ip link set {port} master br0 up"
        )
        commands = [f"ip address add {address} dev {interface}" for address in addresses]
        self.run(" && ".join([*commands, f"ip link set {interface} up"]))

    def stop(self):
        # PID 1 exits when its stdin closes, and the kernel then kills the rest of the PID namespace.
        self._unshare.communicate()


class Switch:
    """A bridge that has the gateway's addresses and no uplink."""

    def __init__(self):
        require_isolation()
        script = (
            "ip link add br0 address 52:54:00:00:ff:01 up type bridge mcast_snooping 0 && "
            "ip address add 192.0.2.1/24 dev br0 && ip address add 2001:db8::1/64 dev br0 nodad && "
            "echo ready && exec cat"
        )
        self._process = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        if self._process.stdout.readline() != b"ready\n":
            raise RuntimeError("the switch did not start")
        self.pid = self._process.pid

    def run(self, script):
        subprocess.run(["nsenter", f"--target={self.pid}", "--net", "sh", "-c", script], check=True)

    def drop_udp_packets(self, percent):
        rule = f"meta l4proto udp numgen random mod 100 < {percent} drop"
        self.run(f"nft 'add table bridge t; add chain bridge t f {{ type filter hook forward priority 0; {rule}; }}'")

    def stop(self):
        self._process.kill()
        self._process.communicate()


def _find_child_pid(parent_pid):
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{parent_pid}\n" in status.read_text():
                return int(status.parent.name)
    raise RuntimeError(f"process {parent_pid} has no child: PID 1 of the host has exited")
