"""Detects pending changes: edits that another administrator has saved but not loaded, which a reload would activate."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from .._daemons.driver import DaemonDriver
from .._editing import disk, history, services
from .._editing.generated import is_in_take_over
from .._editing.verifier import ReloadVerifier
from .._editing.workspace import UnsafeEditError
from .._parsing.source import SourceLocation, SourceMessage
from .._system import processes
from .._system.daemon import DaemonInstance
from . import running


def require_no_pending_changes(
    instance: DaemonInstance, take_over: Collection[str], ignored_paths: Collection[str] = (), items: Sequence[Any] = ()
) -> list[str]:
    """Raise UnsafeEditError unless `take_over` lists every path with pending changes. Return those paths.

    `ignored_paths` are paths as in SavedFile.path. `items` are the entries that the repair sets.
    """
    instance = instance.copy_without_edits()
    pending_paths = [
        path
        for path in dict.fromkeys(_find_pending_paths(instance, items))
        if disk.resolve_symlink(path, instance.files.root) not in ignored_paths
    ]
    refused_paths = [path for path in pending_paths if not _is_accepted(instance, path, take_over)]
    if not refused_paths:
        return pending_paths
    causes = [_describe_pending_path(instance, refused_paths[0])]
    causes += [f"{path} {_describe_pending_path(instance, path)}" for path in refused_paths[1:]]
    raise UnsafeEditError(
        SourceLocation(refused_paths[0]),
        f"{', and '.join(causes)}. A reload would activate those changes. Ask their author to load or revert them, "
        f"or add {' and '.join(refused_paths)} to preflight_take_over",
    )


def describe_take_over(instance: DaemonInstance, accepted_paths: Sequence[str]) -> str:
    return (
        f"The reload of {instance.name} also activates the pending changes in {', '.join(accepted_paths)}, "
        "as preflight_take_over allows, so other services are not compared before and after it."
    )


def find_reload_blocker(
    verifiers: Iterable[ReloadVerifier], accepted_paths: Collection[str], ignored_paths: Collection[str] = ()
) -> SourceMessage | None:
    """Return the first difference between the running daemon and its files that `accepted_paths` do not explain.

    Pending changes in `ignored_paths` do not block the reload, because the caller replaces those files.
    """
    for verifier in verifiers:
        for difference in verifier.find_runtime_only_state():
            # A message without a line number compares an entire file with the running daemon.
            if difference.location.line or difference.location.file not in accepted_paths:
                return difference
        for difference in verifier.find_pending_config_changes():
            if not _is_explained(difference.location, accepted_paths) and difference.location.file not in ignored_paths:
                return difference
    return None


def _is_explained(location: SourceLocation, accepted_paths: Collection[str]) -> bool:
    # An entry that was removed from the files has no line number, and may have been in any of them.
    return location.file in accepted_paths or (bool(accepted_paths) and not location.line)


def _find_pending_paths(instance: DaemonInstance, items: Sequence[Any]) -> Iterator[str]:
    driver = running.require_driver(instance.name)
    process = instance.process or _find_container_process(driver, instance)
    if process is None:
        # With hidepid, the daemon may be running, and its load time is unknown.
        if processes.are_processes_hidden():
            yield from instance.config[:1]
        return
    yield from driver.find_pending_paths(instance, process, items)
    definition = driver.get_unit(instance)
    if definition.states[0] == services.RESTARTED and re.fullmatch(definition.stock_config, instance.config[0]):
        for path in services.list_environment_files(definition):
            if history.is_changed_by_others(instance.files, path, process.started):
                yield path


def _find_container_process(driver: DaemonDriver, instance: DaemonInstance) -> processes.Process | None:
    """Return the newest process in another network namespace, preferably one that has the main file mounted."""
    main_path = instance.files.get_host_path(instance.config[0])
    identities = {disk.get_file_identity(main_path), disk.get_file_identity(os.path.dirname(main_path))}
    candidates = driver.find_processes(instance.name)
    for process in candidates:
        paths = [path for path in (*process.arguments, instance.config[0]) if path.startswith("/")]
        if any(disk.get_file_identity(f"/proc/{process.pid}/root{path}") in identities for path in paths):
            return process
    return next(iter(candidates), None)


def _is_accepted(instance: DaemonInstance, path: str, take_over: Collection[str]) -> bool:
    # The path of a deleted file also accepts the pending change of its directory.
    parents = [os.path.dirname(entry) for entry in take_over if not os.path.lexists(instance.files.root + entry)]
    host_path = instance.files.get_host_path(path)
    return is_in_take_over(path, [*take_over, *parents]) or is_in_take_over(host_path, take_over)


def _describe_pending_path(instance: DaemonInstance, path: str) -> str:
    if os.path.isdir(instance.files.get_host_path(path)):
        return f"had a file removed or renamed since {instance.name} last loaded it"
    return f"has changes that {instance.name} is not known to have loaded"
