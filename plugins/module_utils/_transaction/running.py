"""Finds the running daemon of a change. Nothing is cached: a reload replaces the process, and undo runs much later."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from .._daemons.driver import DaemonDriver
from .._daemons.drivers import find_driver
from .._editing import disk, services
from .._editing.journal import JournalEntry
from .._editing.verifier import ReloadVerifier
from .._parsing.source import SourceMessage
from .._system import processes
from .._system.daemon import DaemonInstance


def get_lock_directory(instance: DaemonInstance) -> str:
    """Return the directory to lock while the files of `instance` change. With its name, it identifies the instance."""
    return os.path.dirname(disk.resolve_symlink(instance.files.resolve_path(instance.config[0]), instance.files.root))


def require_driver(daemon: str) -> DaemonDriver:
    driver = find_driver(daemon)
    if driver is None:
        raise LookupError(f"{daemon} is not registered")
    return driver


def find_running_instances(daemon: str, lock_directory: str) -> list[DaemonInstance]:
    """Return the running instances of `daemon` whose main file is in `lock_directory`.

    IPv4 and IPv6 instances can share a directory. The list is empty if the process is not visible, or if `daemon`
    names another kind of change, such as install-config.
    """
    driver = find_driver(daemon)
    if driver is None:
        return []
    return [
        instance
        for instance in driver.find_candidate_instances()
        if instance.process and instance.name == daemon and get_lock_directory(instance) == lock_directory
    ]


def get_pids(daemon: str, lock_directory: str) -> dict[str, int]:
    """Return the newest process ID for each main configuration file."""
    instances = find_running_instances(daemon, lock_directory)
    return {instance.config[0]: instance.process.pid for instance in reversed(instances) if instance.process}


def may_run(daemon: str) -> bool:
    """Return whether `daemon` may be running, also in a container, where only a reload command can reach it."""
    driver = find_driver(daemon)
    return bool(driver and driver.is_running_anywhere(daemon)) or processes.are_processes_hidden()


def find_instance_service(instance: DaemonInstance, configured_name: str = "") -> services.DaemonService:
    return services.find_service(instance, require_driver(instance.name).get_unit(instance), configured_name)


def find_validation_error(instance: DaemonInstance) -> SourceMessage | None:
    """Return the validator's error for the files on disk. A restart with such files leaves the daemon stopped."""
    error = require_driver(instance.name).validate_config(instance.copy_without_edits())
    if error is None:
        return None
    return SourceMessage(error.location, f"{instance.name} rejects this: {error.message}")


def create_baseline_verifiers(instance: DaemonInstance) -> list[ReloadVerifier]:
    """Return verifiers that expect everything that `instance` serves to stay unchanged."""
    return require_driver(instance.name).create_verifiers(instance)


@contextmanager
def freeze_zones(zones: list[list[str]], entry: JournalEntry) -> Iterator[None]:
    """Suspend dynamic updates of `zones` while their files change, and record them in `entry`."""
    try:
        for zone in zones:
            require_driver(entry.daemon).freeze_zone(zone, entry)
        yield
    finally:
        thaw_zones(entry)
        entry.frozen_zones = []


def thaw_zones(entry: JournalEntry) -> None:
    for zone in entry.frozen_zones:
        require_driver(entry.daemon).thaw_zone(zone)
