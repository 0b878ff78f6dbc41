"""The complete interface of a daemon: a DaemonReader that can also edit, validate, reload and verify."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from .._editing import history
from .._editing.backups import Change
from .._editing.editor import Editor
from .._editing.journal import JournalEntry
from .._editing.services import ServiceDefinition
from .._editing.verifier import ReloadVerifier
from .._models.dns import DnsServer, Zone
from .._parsing.source import ConfigError, SourceMessage, UnreadableError
from .._system import processes
from .._system.daemon import DaemonInstance
from .._system.processes import Process
from .reader import DaemonReader


class DaemonDriver(DaemonReader):
    # The names of its instances, as recorded in backups.
    names: tuple[str, ...]
    # Patterns for the lines that its editor writes and their context. A diff masks all text that matches no pattern.
    non_secret_patterns: tuple[str, ...] = ()
    # The command-line flag that makes the program only validate its configuration.
    check_flag: str | None = None

    @abstractmethod
    def create_editor(self, kind: str, instance: DaemonInstance, options: dict[str, Any], check_mode: bool) -> Editor:
        """Create an editor for the items of _balancer, _dns or _dhcp. `options` are the module's parameters."""

    @abstractmethod
    def validate_config(self, instance: DaemonInstance) -> SourceMessage | None:
        """Run the daemon's validator on the files on disk, and return its error."""

    @abstractmethod
    def get_unit(self, instance: DaemonInstance) -> ServiceDefinition:
        """Return the service names and the reload method of `instance`."""

    @abstractmethod
    def create_verifiers(self, instance: DaemonInstance) -> list[ReloadVerifier]:
        """Create verifiers that expect a reload to change nothing that `instance` serves."""

    def find_pending_paths(self, instance: DaemonInstance, process: Process, items: Sequence[Any]) -> Iterable[str]:
        """Return the files and include directories that others have changed since `process` last loaded them.

        `instance` has read nothing yet. `items` are the entries that the repair sets.
        """
        for path in instance.config:
            instance.files.read_file(path)
        return history.find_changed_paths(instance.files, process.started)

    def describe_interruptions(self, instance: DaemonInstance) -> Iterable[SourceMessage]:
        """Return the directives by which a reload closes established connections."""
        return ()

    def find_lint_errors(self, instance: DaemonInstance) -> Iterable[SourceMessage]:
        """Return common errors in copied files. The validator cannot be used: it may resolve names or load code."""
        return ()

    def read_copy(self, instance: DaemonInstance, names: list[str]) -> tuple[DnsServer, list[Zone]]:
        """Read a copied DNS configuration. Return the server and its zones that contain `names`, not yet loaded."""
        raise NotImplementedError

    def find_first_lint_error(self, instance: DaemonInstance) -> SourceMessage | None:
        try:
            lint_error = next(iter(self.find_lint_errors(instance)), None)
        except UnreadableError:
            return None
        except ConfigError as error:
            lint_error = error.source_message if error.source_message.location.line else None
        return lint_error and instance.sanitize_message(lint_error)

    def find_installed_instances(self) -> Iterable[DaemonInstance]:
        """Return all installed instances, including those with only the package's default configuration."""
        return self.discover_instances([])

    def find_candidate_instances(self) -> Iterable[DaemonInstance]:
        """Return instances that include at least all running ones."""
        return self.discover_instances([])

    def find_processes(self, name: str) -> list[Process]:
        """Return the daemon's processes in any network namespace, the newest first."""
        return processes.find_processes(name, check_flag=self.check_flag, any_network=True)

    def is_running_anywhere(self, name: str) -> bool:
        """Return whether the daemon runs on this host or in one of its containers."""
        return bool(self.find_processes(name))

    def is_loading(self, instances: list[DaemonInstance], is_same_process: bool) -> bool:
        """Return whether the daemon is still loading after the reload command has returned."""
        return False

    def prepare_restored_content(
        self, change: Change, path: str, backup_content: bytes, current_content: bytes
    ) -> bytes:
        """Return the content to write when `path` is reverted from `current_content` to `backup_content`."""
        return backup_content

    def create_zone_file_editor(self, zones: dict[str, str]) -> Editor | None:
        """Create an editor for copied zone files. `zones` maps each zone name to its path."""
        return None

    def freeze_zone(self, zone: list[str], entry: JournalEntry) -> None:
        """Record `zone` (from `Editor.list_dynamic_zones`) in `entry`, and then suspend its dynamic updates."""

    def thaw_zone(self, zone: list[str]) -> None:
        """Resume dynamic updates of `zone`."""
