"""Reads the state of the running HAProxy, including state that is not in its files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ..._addresses import normalize_address
from ..._editing import disk
from ..._parsing.source import ConfigFiles
from ..._system import processes
from ..._system.daemon import DaemonInstance
from . import proxies, reader, runtime
from .syntax import Section

_TIMEOUT_SECONDS = 5
# Bits and values of 'show servers state', from HAProxy's management guide.
_FORCED_MAINT = 0x01
_CONFIGURED_MAINT = 0x04
_FORCED_DRAIN = 0x08
_CHECK_CONFIGURED = 0x02
_CHECK_ENABLED = 0x04
_RUNNING = 2
_CHECK_FAILED = 2
_CHECK_NOT_RUN = 1
# Backend name and server name.
ServerKey = tuple[str, str]


@dataclass(frozen=True)
class LiveServer:
    backend: str
    name: str
    address: str
    port: int
    weight: int
    initial_weight: int
    admin_state: int
    is_up: bool
    check_state: int
    has_agent: bool
    # Its port and weight come from an SRV record.
    is_from_srv: bool
    is_checked_once: bool
    check_result: int

    @property
    def label(self) -> str:
        return f"{self.backend}/{self.name}"

    @property
    def state(self) -> str:
        if self.admin_state & _FORCED_MAINT:
            return "MAINT"
        return "DRAIN" if self.admin_state & _FORCED_DRAIN else "READY"

    @property
    def is_disabled_in_file(self) -> bool:
        return bool(self.admin_state & _CONFIGURED_MAINT)

    @property
    def is_probed(self) -> bool:
        return bool(self.check_state & _CHECK_CONFIGURED)

    @property
    def passes_probe(self) -> bool:
        return self.is_up and self.is_checked_once and self.check_result != _CHECK_FAILED

    @property
    def fails_probe(self) -> bool:
        return self.is_probed and self.is_checked_once and not self.passes_probe

    @property
    def has_external_weight(self) -> bool:
        return self.has_agent or self.is_from_srv

    def describe_runtime_change(self) -> str:
        if self.state != ("MAINT" if self.is_disabled_in_file else "READY"):
            return f"was set to {self.state}"
        if self.weight != self.initial_weight and not self.has_external_weight:
            return f"was given the weight {self.weight}"
        return "had its health check turned off" if self.is_probed and not self.check_state & _CHECK_ENABLED else ""


class RuntimeClient:
    def __init__(self, instance: DaemonInstance, sections: list[Section]) -> None:
        self.instance = instance
        self.sockets = proxies.list_runtime_sockets(sections)

    def _iter_sockets(self) -> Iterator[tuple[str, ConfigFiles, str]]:
        """Yield each candidate socket as its name, its file system and a command prefix.

        The socket of a containerized HAProxy is under the root directory of its process.
        """
        config_identity = disk.get_file_identity(self.instance.files.get_host_path(self.instance.config[0]))
        for name in self.sockets:
            yield name, self.instance.files, ""
        for process in processes.find_processes("haproxy", check_flag=reader.CHECK_FLAG, any_network=True):
            files = ConfigFiles(f"/proc/{process.pid}/root", "/")
            is_same_process = self.instance.process and process.pid == self.instance.process.pid
            config_paths = map(files.get_host_path, reader.get_process_config_paths(process))
            if is_same_process or config_identity in map(disk.get_file_identity, config_paths):
                for name in self.sockets:
                    yield name, files, ""
                for master_socket in process.get_option_values("-S"):
                    yield master_socket.partition(",")[0], files, "@1 "

    def run_show_command(self, arguments: str) -> str | None:
        for name, files, prefix in self._iter_sockets():
            with suppress(*runtime.ERRORS):
                return runtime.send_command(name, files, f"{prefix}show {arguments}", _TIMEOUT_SECONDS)
        return None

    def read_servers(self) -> dict[ServerKey, LiveServer] | None:
        """Return the servers of the running process, or None if no socket responds."""
        _, header, *lines = [*(self.run_show_command("servers state") or "").splitlines(), "", ""]
        if not header.startswith("# be_id"):
            return None
        rows = (dict(zip(header.split()[1:], line.split())) for line in lines if line)
        # Skip internal backends, such as <HTTPCLIENT>.
        return {(row["be_name"], row["srv_name"]): _parse_server_row(row) for row in rows if row["be_name"][0] != "<"}

    def read_statistics(self) -> dict[ServerKey, dict[str, str]]:
        return {
            (row["pxname"], row["svname"]): row for row in runtime.parse_stat_rows(self.run_show_command("stat") or "")
        }

    def list_nonempty_tables(self) -> list[str]:
        return re.findall(r"(?m)^# table: ([^,]+),.*used:[1-9]", self.run_show_command("table") or "")

    def read_certificate_fingerprints(self) -> dict[str, str]:
        """Return the SHA-1 fingerprint of each loaded certificate, by its file's path."""
        fingerprints = {}
        for path in re.findall(r"(?m)^/\S+$", self.run_show_command("ssl cert") or ""):
            match = re.search(r"(?m)^SHA1 FingerPrint: (\w+)", self.run_show_command(f"ssl cert {path}") or "")
            if match:
                fingerprints[path] = match[1].lower()
        return fingerprints

    def iter_pattern_lists(self) -> Iterator[tuple[str, set[str]]]:
        """Yield the file path ("" if there is none) and the entries of each map and ACL."""
        seen_lists = set()
        for kind in ("map", "acl"):
            for list_id, path in re.findall(r"(?m)^(-?\d+) \((.*?)\) ", self.run_show_command(kind) or ""):
                if (list_id, path) in seen_lists:  # Some versions list a map among the ACLs too.
                    continue
                seen_lists.add((list_id, path))
                reference = path if int(list_id) < 0 else f"#{list_id}"
                output = self.run_show_command(f"{kind} {reference}") or ""
                entries = {" ".join(entry.split()) for entry in re.findall(r"(?m)^0x\w+ (.*)", output)}
                yield path if os.path.isfile(self.instance.files.get_host_path(path)) else "", entries


def _parse_server_row(row: dict[str, str]) -> LiveServer:
    def get_integer(key: str) -> int:
        return int(row.get(f"srv_{key}") or 0)

    return LiveServer(
        backend=row["be_name"],
        name=row["srv_name"],
        address=normalize_address(row["srv_addr"]) or "",
        port=get_integer("port"),
        weight=get_integer("uweight"),
        initial_weight=get_integer("iweight"),
        admin_state=get_integer("admin_state"),
        is_up=get_integer("op_state") == _RUNNING,
        check_state=get_integer("check_state"),
        has_agent=bool(get_integer("agent_state") & _CHECK_CONFIGURED),
        is_from_srv=row.get("srvrecord", "-") != "-",
        is_checked_once=get_integer("check_status") > _CHECK_NOT_RUN,
        check_result=get_integer("check_result"),
    )
