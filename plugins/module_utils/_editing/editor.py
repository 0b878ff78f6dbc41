"""The interface that each daemon's editor implements for a repair."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._parsing.source import encode_text
from .._system.daemon import DaemonInstance, ValidationResult
from . import disk
from .verifier import ReloadVerifier
from .workspace import Workspace

VALIDATOR_TIMEOUT_SECONDS = 60
_MIN_REGULAR_UID = 1000


class Editor(ABC):
    # preflight_take_over: the names, addresses and MACs that may be reassigned from their current owner.
    take_over: frozenset[str] = frozenset()
    # An administrator applies the edit manually, so new lines must not depend on their position.
    is_preview = False
    # The user's replacement for the daemon's configuration validator.
    validate_command: Sequence[str] = ()

    def __init__(self, instance: DaemonInstance) -> None:
        files = instance.files
        instance.config = [files.resolve_path(path) for path in instance.config]
        self.files = Workspace(files.root, files.directory, files.search_directories)
        instance.files = self.files
        self.instance = instance

    @abstractmethod
    def load_config(self) -> Any:
        """Parse the files, including the edits made so far."""

    @abstractmethod
    def apply_item(self, item: Any) -> None:
        """Edit the files in memory to satisfy `item`. Raise ConfigError if that is unsafe."""

    @abstractmethod
    def validate_current_files(self) -> ValidationResult:
        """Run the daemon's validator on the files on disk."""

    @abstractmethod
    def validate_edited_files(self) -> ValidationResult:
        """Run the daemon's validator on the edited text."""

    @abstractmethod
    def create_verifier(self, items: Sequence[Any]) -> ReloadVerifier:
        """Return a verifier for the applied `items`. Called before the files on disk are replaced."""

    def load_for_validation(self, targets: Collection[str]) -> None:
        """Load the configuration so that `validate_edited_files` covers the files `targets` without any edited item."""
        self.load_config()

    def finish_edits(self) -> None:  # noqa: B027
        """Apply the edits that depend on all items, such as a new zone serial."""

    def require_no_other_dhcp_server(self, items: Sequence[Any]) -> None:  # noqa: B027
        """Raise ConfigError if the edited files would serve DHCP on a network where another server answers."""

    def needs_new_process(self) -> bool:
        """Return whether the daemon reads the edited files only at startup."""
        return False

    def list_dynamic_zones(self) -> list[list[str]]:
        """Return the zones to freeze during the edit, each as rndc arguments."""
        return []

    def list_zone_files(self) -> list[str]:
        """Return the edited files that contain an SOA serial."""
        return []

    @contextmanager
    def stage_for_validation(self, path: str, text: str) -> Iterator[str]:
        """Write `text` to a temporary file beside `path`, and yield its path inside the daemon's root."""
        with disk.create_staged_file(self.files.get_host_path(path), encode_text(text)) as staged_path:
            process = self.instance.process
            if process and os.geteuid() == 0 and process.user >= _MIN_REGULAR_UID:
                os.chown(staged_path, process.user, -1)
            yield staged_path.removeprefix(self.files.root)


EditJobs = Iterable[tuple[Editor, Sequence[Any]]]
