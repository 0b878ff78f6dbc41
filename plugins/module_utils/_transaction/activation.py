"""Reloads a daemon, and polls it until the verifiers succeed or time out."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Callable

from .._daemons.drivers import find_driver
from .._editing import services
from .._editing.services import DaemonService
from .._editing.verifier import ReloadVerifier
from . import running

# A reload command can return before the daemon has loaded its files.
_ACTIVATION_TIMEOUT_SECONDS = 10
# After the edited entries are served, the other entries may still be loading briefly.
_REGRESSION_TIMEOUT_SECONDS = 1.5
_LOAD_TIMEOUT_SECONDS = 3
_POLL_INTERVAL_SECONDS = 0.2


@dataclass
class Activation:
    """Create it before the reload, because it records the daemon's current process IDs."""

    daemon: str
    lock_directory: str
    service: DaemonService
    verifiers: Sequence[ReloadVerifier] = ()

    def __post_init__(self) -> None:
        self._original_pids = self._get_pids()

    def reload_and_verify(self, needs_new_process: bool) -> str:
        """Reload the daemon with the edited files. Return the first error, or an empty string."""
        for verifier in self.verifiers:
            verifier.prepare_reload()
        return (
            services.reload_service(self.service)
            or _poll_until_no_error(lambda: self._find_activation_error(needs_new_process), _ACTIVATION_TIMEOUT_SECONDS)
            or _poll_until_no_error(self._find_regression, _REGRESSION_TIMEOUT_SECONDS)
        )

    def reload_after_restore(self) -> tuple[str, str]:
        """Reload the daemon with the restored files. Return the reload error and the verification error, or ""."""
        previous_pids = self._get_pids()
        reload_error = services.reload_service(self.service, is_revert=True)
        if self.service.is_start:
            return reload_error, ""
        if not reload_error:
            _poll_until_no_error(lambda: "loading" if self._is_loading(previous_pids) else "", _LOAD_TIMEOUT_SECONDS)
        return reload_error, _poll_until_no_error(self._find_regression, _ACTIVATION_TIMEOUT_SECONDS)

    def is_down(self) -> bool:
        if self._original_pids:
            return bool(self._original_pids.keys() - self._get_pids().keys())
        return bool(self.service.name) and not services.is_active(self.service.name)

    def _get_pids(self) -> dict[str, int]:
        return running.get_pids(self.daemon, self.lock_directory)

    def _is_loading(self, previous_pids: dict[str, int]) -> bool:
        driver = find_driver(self.daemon)
        if driver is None:
            return False
        is_same_process = bool(previous_pids) and self._get_pids() == previous_pids
        return driver.is_loading(running.find_running_instances(self.daemon, self.lock_directory), is_same_process)

    def _find_activation_error(self, needs_new_process: bool) -> str:
        if self.is_down():
            return f"{self.daemon} is not running"
        if needs_new_process and self._original_pids and self._get_pids() == self._original_pids:
            return f"{self.daemon} still runs its old configuration"
        return next((error for verifier in self.verifiers for error in verifier.find_unmet_expectations()), "")

    def _find_regression(self) -> str:
        if self.is_down():
            return f"{self.daemon} is not running"
        return next((error for verifier in self.verifiers for error in verifier.find_regressions()), "")


def _poll_until_no_error(find_error: Callable[[], str], timeout: float) -> str:
    """Call `find_error` until it returns an empty string or `timeout` seconds pass, and return its last result."""
    deadline = time.monotonic() + timeout
    while (error := find_error()) and time.monotonic() < deadline:
        time.sleep(_POLL_INTERVAL_SECONDS)
    return error
