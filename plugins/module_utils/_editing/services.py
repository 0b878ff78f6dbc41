"""Finds the systemd or SysV service that runs a daemon, and reloads, starts or stops it."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from .._parsing.source import SourceLocation
from .._system import commands, processes
from .._system.daemon import DaemonInstance
from .._system.processes import Process, read_or_empty
from .workspace import UnsafeEditError

RELOADED = "reloaded"
RESTARTED = "restarted"
# The states of a service that a repair starts. Undo stops and disables it again.
STARTED = "started"
ENABLED = "enabled"
_ACTION_BY_STATE = {RELOADED: "reload", RESTARTED: "restart"}
_INIT_SETTINGS_DIRECTORIES = ("/etc/init.d", "/etc/default", "/etc/sysconfig")
_TIMEOUT_SECONDS = 120
_PORT_RELEASE_SECONDS = 0.5
_MAX_OUTPUT_LENGTH = 400


@dataclass
class DaemonService:
    """How to reload or start a daemon. It is false if the daemon is not running and will not be started."""

    name: str = ""
    # RELOADED and RESTARTED are tried in order until one succeeds.
    states: list[str] = field(default_factory=list)
    # The user's reload command, which replaces `name` and `states`.
    command: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.name or self.command)

    @property
    def is_start(self) -> bool:
        return STARTED in self.states


@dataclass
class ServiceDefinition:
    """How the distributions' packages run a daemon."""

    # The service names: RHEL's first, then Debian's.
    names: list[str]
    # As in DaemonService.states.
    states: list[str]
    # Matches the default configuration paths, which an init script does not have to mention.
    stock_config: str = ""
    # The service to reload instead, if it runs the daemon as a child process.
    parent: str = ""


def find_service(instance: DaemonInstance, definition: ServiceDefinition, configured_name: str = "") -> DaemonService:
    """Return the service of `instance`, or the user's `configured_name`.

    Raise UnsafeEditError if the daemon is running and no service owns its process.
    """
    process = instance.process
    if (
        configured_name
        and is_active(configured_name)
        and not (process and _has_other_process(configured_name, process))
    ):
        return DaemonService(configured_name, definition.states)
    if process is None:
        return DaemonService()
    if definition.parent:
        name = definition.parent if is_active(definition.parent) else ""
    elif _has_systemd():
        name = _find_systemd_unit(process, definition.names)
    else:
        name = _find_init_script(instance, process, definition)
    if configured_name or not name:
        cause = f"the service {configured_name} does not run it" if configured_name else "no service owns it"
        raise UnsafeEditError(
            SourceLocation(instance.config[0]),
            f"{instance.name} runs as process {process.pid}, but {cause}; specify its service name or a reload command",
        )
    return DaemonService(name, [RELOADED] if definition.parent else definition.states)


def find_service_to_start(
    instance: DaemonInstance, definition: ServiceDefinition, configured_name: str = ""
) -> DaemonService:
    """Return the service that starts the stopped `instance`. Raise UnsafeEditError if there is none."""
    if configured_name:
        candidates = [configured_name]
    elif re.fullmatch(definition.stock_config, instance.config[0]):
        candidates = definition.names
    else:
        candidates = []
    name = next(filter(_is_installed, candidates), "")
    if not name:
        message = f"no known service runs {instance.name} with this file; specify the service name"
        raise UnsafeEditError(SourceLocation(instance.config[0]), message)
    states = [STARTED]
    if _has_systemd():
        result = commands.run_command(_build_service_command(name, "is-enabled"), _TIMEOUT_SECONDS)
        if result and result.status:
            states.append(ENABLED)
    return DaemonService(name, states)


def list_environment_files(definition: ServiceDefinition) -> list[str]:
    """Return the files from which a restart of the service may read the daemon's command-line options."""
    return [f"{directory}/{name}" for name in definition.names for directory in ("/etc/default", "/etc/sysconfig")]


def _is_installed(name: str) -> bool:
    if _has_systemd():
        return _read_unit_properties(name).get("LoadState") == "loaded"
    return os.path.exists(f"/etc/init.d/{name}")


def _has_systemd() -> bool:
    return os.path.isdir("/run/systemd/system")


def _read_unit_properties(unit: str) -> dict[str, str]:
    command = ["systemctl", "show", "-p", "MainPID", "-p", "ControlGroup", "-p", "LoadState", "--", unit]
    result = commands.run_command(command, _TIMEOUT_SECONDS)
    return dict(re.findall(r"(?m)^(\w+)=(.+)", result.stdout if result else ""))


def _has_other_process(name: str, process: Process, aliases: Sequence[str] = ()) -> bool:
    """Return whether the main process of the service `name` is the same program as `process`, but another instance."""
    if _has_systemd():
        pid_texts = [_read_unit_properties(name).get("MainPID", "")]
    else:
        pid_texts = []
        for alias in (name, *aliases):
            for pid_file in (f"/run/{alias}.pid", f"/run/{alias}/{alias}.pid"):
                pid_texts += read_or_empty(pid_file).split()
    program = processes.get_process_name(process.pid)
    pids = {int(text) for text in pid_texts if text.isdecimal() and processes.get_process_name(int(text)) == program}
    return bool(pids) and not pids.intersection(processes.list_process_lineage(process.pid))


def _find_systemd_unit(process: Process, service_names: list[str]) -> str:
    """Return the unit that runs `process`, or an empty string.

    The cgroup alone is not enough: a manually started daemon is in sshd's cgroup, and libvirt's dnsmasq in libvirt's.
    """
    cgroups = read_or_empty(f"/proc/{process.pid}/cgroup")
    for cgroup, unit in re.findall(r"(?m):(/.*/([^/\n]+)\.service)$", cgroups):
        properties = _read_unit_properties(unit)
        is_main_process = int(properties.get("MainPID", 0)) in processes.list_process_lineage(process.pid)
        has_known_name = any(name in unit for name in service_names)
        if properties.get("ControlGroup") == cgroup and (is_main_process or has_known_name):
            return str(unit)
    return ""


def _find_init_script(instance: DaemonInstance, process: Process, definition: ServiceDefinition) -> str:
    config_path = instance.config[0]
    for name in definition.names:
        if not os.path.exists(f"/etc/init.d/{name}"):
            continue
        settings = "".join(read_or_empty(f"{directory}/{name}") for directory in _INIT_SETTINGS_DIRECTORIES)
        uses_config = re.fullmatch(definition.stock_config, config_path) or config_path in settings
        if uses_config and not _has_other_process(name, process, definition.names) and is_active(name):
            return name
    return ""


def _build_service_command(name: str, action: str) -> list[str]:
    return ["systemctl", action, "--", name] if _has_systemd() else [f"/etc/init.d/{name}", action]


def is_active(name: str) -> bool:
    action = "is-active" if _has_systemd() else "status"
    result = commands.run_command(_build_service_command(name, action), _TIMEOUT_SECONDS)
    return bool(result and result.status == 0)


def reload_service(service: DaemonService, is_revert: bool = False) -> str:
    """Reload or start `service`. Return an error message, or an empty string.

    With `is_revert`, start a service that the failed reload stopped, and stop a service that the repair started.
    """
    if service.command:
        return _run_and_get_error(service.command, f"{service.command[0]} failed")
    if service.is_start:
        return _stop_service(service) if is_revert else _start_service(service)
    states = [RESTARTED] if is_revert and not is_active(service.name) else service.states
    error = ""
    for state in states:
        if state == RESTARTED and _has_systemd():
            # systemd's rate limit rejects a sixth start within ten seconds, and leaves the daemon stopped.
            commands.run_command(_build_service_command(service.name, "reset-failed"), _TIMEOUT_SECONDS)
        command = _build_service_command(service.name, _ACTION_BY_STATE[state])
        error_prefix = f"{service.name} could not be {state}"
        error = _run_and_get_error(command, error_prefix)
        if state == RESTARTED and "already in use" in error:
            # An init script that waits only for the PID file can start the daemon before the old ports are closed.
            time.sleep(_PORT_RELEASE_SECONDS)
            error = _run_and_get_error(command, error_prefix)
        if not error:
            break
    return error


def _start_service(service: DaemonService) -> str:
    name = service.name
    if _has_systemd():
        commands.run_command(_build_service_command(name, "reset-failed"), _TIMEOUT_SECONDS)
    # Use restart, because a unit that wraps an init script can be active while its daemon is not running.
    error = _run_and_get_error(_build_service_command(name, "restart"), f"{name} could not be started")
    if error or ENABLED not in service.states:
        return error
    return _run_and_get_error(_build_service_command(name, "enable"), f"{name} could not be enabled")


def _stop_service(service: DaemonService) -> str:
    actions = ["stop", "disable"] if ENABLED in service.states else ["stop"]
    errors = [
        _run_and_get_error(_build_service_command(service.name, action), f"{action} failed") for action in actions
    ]
    return "; ".join(filter(None, errors))


def _run_and_get_error(command: list[str], error_prefix: str) -> str:
    result = commands.launch_command(command, _TIMEOUT_SECONDS)
    if result is None:
        return f"{error_prefix}: the command was not found, or timed out after {_TIMEOUT_SECONDS} s"
    if not result.status:
        return ""
    output = " ".join(result.output.split())[-_MAX_OUTPUT_LENGTH:]
    return f"{error_prefix}: {output or f'exit status {result.status}'}"
