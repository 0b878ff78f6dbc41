"""Discovers a host's HAProxy, and reads its files and its runtime state."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from ..._balancer import host
from ..._editing import disk
from ..._models.balancer import Balancer
from ..._models.paths import DaemonPaths
from ..._parsing.source import ConfigFiles
from ..._system import processes
from ..._system.daemon import DaemonInstance, ValidationResult, find_first_existing_path
from ..reader import BALANCER, DaemonReader
from . import proxies, runtime, syntax

_ERROR_PATTERN = re.compile(
    r"^\[ALERT\](?!.*Continuing\.$)[^:\n]*: (?:config : )?(?:[^[\n]*\[(?P<file>[^]:\n]+):(?P<line>\d+)\] "
    r"?:?)?(?P<message>.+)",
    re.M,
)
CHECK_FLAG = "-c"
_DEFAULT_CONFIGS = ("/etc/haproxy/haproxy.cfg", "/usr/local/etc/haproxy/haproxy.cfg")
# RHEL's service also loads this directory.
_RHEL_CONFIG_DIRECTORY = "/etc/haproxy/conf.d"
_RHEL_SYSCONFIG = "/etc/sysconfig/haproxy"


class HaproxyReader(DaemonReader):
    key = "haproxy"
    title = "HAProxy"
    kinds = (BALANCER,)
    option = "config"

    def discover_instances(self, config: list[str], detached: bool = False) -> list[DaemonInstance]:
        if detached:
            return [DaemonInstance.create_detached("haproxy", config)]
        running_instances = find_running_instances()
        if config:
            file_identity = disk.get_file_identity(config[0])
            matching_instances = [
                instance
                for instance in running_instances
                if file_identity in map(disk.get_file_identity, map(instance.files.get_host_path, instance.config))
            ]
            process = next((instance.process for instance in matching_instances or running_instances), None)
            return [DaemonInstance("haproxy", config, ConfigFiles(), process)]
        if running_instances:
            # Of several instances, the one with the default path is the host's load balancer.
            return [min(running_instances, key=lambda instance: set(instance.config).isdisjoint(_DEFAULT_CONFIGS))]
        default_path = find_first_existing_path(_DEFAULT_CONFIGS)
        if not default_path:
            return []
        paths = [default_path]
        if os.path.exists(_RHEL_SYSCONFIG) and os.path.isdir(_RHEL_CONFIG_DIRECTORY):
            paths.append(_RHEL_CONFIG_DIRECTORY)
        return [DaemonInstance("haproxy", paths, ConfigFiles())]

    def read_models(self, kind: str, instance: DaemonInstance, paths: DaemonPaths, timeout: float) -> list[Balancer]:
        haproxy = Balancer(instance.get_status())
        with instance.record_reads(haproxy.daemon):
            sections = load_sections(instance)
            haproxy.proxies = proxies.build_proxies(sections, instance.files)
            haproxy.sockets = [paths.socket] if paths.socket else proxies.list_runtime_sockets(sections)
        if paths.detached:
            host.resolve_proxy_names(haproxy.proxies, 0)
            return [haproxy]
        haproxy.floating_addresses = host.read_keepalived_addresses()
        haproxy.selinux_domain = host.read_selinux_domain(instance.process)
        # `haproxy -c` also blocks on name resolution, so run it in parallel.
        with ThreadPoolExecutor(1) as pool:
            validation_future = pool.submit(check_config, instance, instance.config, timeout)
            host.resolve_proxy_names(haproxy.proxies, timeout)
            haproxy.runtime_read_error = runtime.add_states(haproxy.proxies, haproxy.sockets, instance.files, timeout)
            haproxy.daemon.accepted, haproxy.daemon.validation_error = validation_future.result()
        return [haproxy]


def find_running_instances() -> list[DaemonInstance]:
    """Return one instance per process, the newest first."""
    instances = []
    for process in processes.find_processes("haproxy", check_flag=CHECK_FLAG):
        paths = get_process_config_paths(process)
        if paths:
            instances.append(DaemonInstance("haproxy", paths, process.get_file_view(paths[0]), process))
    return instances


def get_process_config_paths(process: processes.Process) -> list[str]:
    trailing_paths = process.arguments[process.arguments.index("--") + 1 :] if "--" in process.arguments else []
    return [*process.get_option_values("-f"), *trailing_paths]


def _read_environment(haproxy: DaemonInstance) -> dict[str, str]:
    """Return the environment of `haproxy`, without internal variables that make `haproxy -c` act as a worker."""
    variables = haproxy.process.read_environment() if haproxy.process else {}
    return {
        name: value
        for name, value in variables.items()
        if not re.match("HAPROXY_(MWORKER|PROCESSES|STARTUP)|LD_|PATH$", name)
    }


def load_sections(haproxy: DaemonInstance) -> list[syntax.Section]:
    sources = [haproxy.files.read_file(path) for path in syntax.list_config_files(haproxy.files, haproxy.config)]
    return syntax.parse_sections(sources, _read_environment(haproxy))


def check_config(
    haproxy: DaemonInstance, paths: list[str], timeout: float, validate_command: Sequence[str] = ()
) -> ValidationResult:
    command = [*(validate_command or ["haproxy", CHECK_FLAG]), *(word for path in paths for word in ("-f", path))]
    return haproxy.run_validator(command, _ERROR_PATTERN, timeout, _read_environment(haproxy))
