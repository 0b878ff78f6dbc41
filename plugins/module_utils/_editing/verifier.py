"""Compares what a daemon serves before and after a reload, by querying it from its own host."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator

from .._parsing.source import SourceMessage


class ReloadVerifier(ABC):
    """The methods are declared in the order in which a transaction calls them.

    A rollback also reloads, so it cannot revert a reload's side effects. The first two methods detect those in advance.
    """

    def find_runtime_only_state(self) -> Iterator[SourceMessage]:
        """Yield the state that was set at runtime and that a reload would lose."""
        return iter(())

    @abstractmethod
    def find_pending_config_changes(self) -> Iterator[SourceMessage]:
        """Yield the differences between the files and the running daemon that affect other services."""

    @abstractmethod
    def capture_baseline(self) -> None:
        """Record what the daemon currently serves."""

    def prepare_reload(self) -> None:  # noqa: B027
        """Save runtime state for the next process, if the daemon supports that."""

    @abstractmethod
    def find_unmet_expectations(self) -> Iterator[str]:
        """Yield a message for each desired entry that the daemon does not serve."""

    @abstractmethod
    def find_regressions(self) -> Iterator[str]:
        """Yield a message for each unintended difference from the baseline."""

    def find_edited_entry_regressions(self) -> Iterator[str]:
        """Yield the subset of `find_regressions` that concerns the edited entries."""
        return iter(())


class TakeOverVerifier(ReloadVerifier):
    """Verifies only the edited entries, because the accepted pending changes may affect any other entry."""

    def __init__(self, verifier: ReloadVerifier) -> None:
        self.verifier = verifier

    def find_pending_config_changes(self) -> Iterator[SourceMessage]:
        return iter(())

    def capture_baseline(self) -> None:
        self.verifier.capture_baseline()

    def prepare_reload(self) -> None:
        self.verifier.prepare_reload()

    def find_unmet_expectations(self) -> Iterator[str]:
        return self.verifier.find_unmet_expectations()

    def find_regressions(self) -> Iterator[str]:
        return self.verifier.find_edited_entry_regressions()


class StartVerifier(ReloadVerifier):
    """Verifies only the desired entries, because a stopped daemon has no baseline."""

    def __init__(self, verifier: ReloadVerifier) -> None:
        self.verifier = verifier

    def find_pending_config_changes(self) -> Iterator[SourceMessage]:
        return iter(())

    def capture_baseline(self) -> None:
        pass

    def find_unmet_expectations(self) -> Iterator[str]:
        return self.verifier.find_unmet_expectations()

    def find_regressions(self) -> Iterator[str]:
        return iter(())
