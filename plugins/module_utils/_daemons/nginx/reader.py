"""Discovers a host's nginx instances that have a stream block, and reads their files."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..._balancer import host
from ..._models.balancer import Balancer
from ..._models.paths import DaemonPaths
from ..._parsing.source import ConfigError, ConfigFiles
from ..._system import processes
from ..._system.daemon import DaemonInstance, ValidationResult, find_first_existing_path
from ..reader import BALANCER, DaemonReader
from .config import NginxConfig

CHECK_FLAG = "-t"
_DEFAULT_CONFIGS = ("/etc/nginx/nginx.conf", "/usr/local/nginx/conf/nginx.conf")
_ERROR_PATTERN = re.compile(r"\[emerg\] (?:\d+#\d+: )?(?P<message>.+?)(?: in (?P<file>/\S+):(?P<line>\d+))?$", re.M)


class NginxReader(DaemonReader):
    key = "nginx"
    title = "nginx"
    kinds = (BALANCER,)

    def discover_instances(self, config: list[str], detached: bool = False) -> list[DaemonInstance]:
        if config and os.path.isdir(config[0]):
            config = [os.path.join(config[0], "nginx.conf")]
        if detached:
            return [DaemonInstance.create_detached("nginx", config[:1])] if config else []
        running_instances = find_running_instances()
        if config:
            matching_instances = [instance for instance in running_instances if instance.config == config[:1]]
            return matching_instances or [_create_instance(config[0], None)]
        if running_instances:
            return list(filter(_has_stream_block, running_instances))
        default_path = find_first_existing_path(_DEFAULT_CONFIGS)
        installed_instances = [_create_instance(default_path, None)] if default_path else []
        return list(filter(_has_stream_block, installed_instances))

    def read_models(self, kind: str, instance: DaemonInstance, paths: DaemonPaths, timeout: float) -> list[Balancer]:
        nginx = Balancer(instance.get_status(), runtime_read_error="nginx does not report upstream status")
        with instance.record_reads(nginx.daemon):
            nginx.proxies = NginxConfig(instance.files, instance.config[0]).proxies
        host.resolve_proxy_names(nginx.proxies, 0 if paths.detached else timeout)
        if not paths.detached:
            nginx.floating_addresses = host.read_keepalived_addresses()
            nginx.selinux_domain = host.read_selinux_domain(instance.process)
        # Do not validate a stopped nginx: `nginx -t` would create its log and PID files.
        if instance.process and not nginx.daemon.denied:
            nginx.daemon.accepted, nginx.daemon.validation_error = check_config(instance, instance.config[0], timeout)
        return [nginx]


def _create_instance(path: str, process: processes.Process | None) -> DaemonInstance:
    root = process.get_file_view(path).root if process else ""
    return DaemonInstance("nginx", [path], ConfigFiles(root, os.path.dirname(path)), process)


def _has_stream_block(instance: DaemonInstance) -> bool:
    """Return whether `instance` is a load balancer, and not only a web server."""
    files = instance.copy_without_edits().files
    with suppress(ConfigError):
        return bool(NginxConfig(files, instance.config[0]).stream)
    return any(re.search(r"(?m)^\s*stream\s*\{", source.text) for source in files.sources.values())


def find_running_instances() -> list[DaemonInstance]:
    """Return one instance per master process. Its `process` is the newest worker, because a reload keeps the master."""
    instances_by_master: dict[int, DaemonInstance] = {}
    for process in processes.find_processes("nginx", check_flag=CHECK_FLAG):
        master_pid = processes.list_process_lineage(process.pid)[-1]
        command_line = processes.read_or_empty(f"/proc/{master_pid}/cmdline")
        if master_pid not in instances_by_master and command_line.startswith("nginx: master"):
            config_paths = re.findall(r" -c ?(/[^\s\0]+)", command_line)
            path = (
                config_paths[-1] if config_paths else find_first_existing_path(_DEFAULT_CONFIGS) or _DEFAULT_CONFIGS[0]
            )
            uid_fields = processes.read_or_empty(f"/proc/{master_pid}/status").partition("Uid:")[2].split()
            instances_by_master[master_pid] = _create_instance(
                path, replace(process, user=int(uid_fields[0]) if uid_fields else process.user)
            )
    return list(instances_by_master.values())


def get_load_time(process: processes.Process) -> float:
    """Return the start time of the oldest current worker. A newer one may only have replaced a crashed worker."""
    master_pid = processes.list_process_lineage(process.pid)[-1]
    start_times = [
        worker.started
        for worker in processes.find_processes("nginx", any_network=True)
        if processes.list_process_lineage(worker.pid)[1:2] == [master_pid]
        and processes.read_or_empty(f"/proc/{worker.pid}/cmdline").rstrip("\0 ") == "nginx: worker process"
    ]
    return min(start_times, default=process.started)


def check_config(
    instance: DaemonInstance, path: str, timeout: float, validate_command: Sequence[str] = ()
) -> ValidationResult:
    return instance.run_validator(
        [*(validate_command or ["nginx", CHECK_FLAG, "-q"]), "-c", path], _ERROR_PATTERN, timeout
    )
