"""The interface of a platform driver, which extends the plan and queries the platform's API from the controller."""

from __future__ import annotations

from collections.abc import Set
from typing import Any, Protocol

from .._evidence.model import HostEvidence
from .._plan.credentials import Secrets
from .._plan.model import Plan
from .._site.site import Site


class InstallerFiles(Protocol):
    # The installer host is the controller.
    is_controller: bool

    def read_file(self, path: str, on_controller: bool = False) -> bytes | None:
        """Return the content of `path`, or None if it does not exist. Raises ConfigError."""

    def read_ca_certificates(self) -> list[str]:
        """Return the certificates of preflight_ca_file. Raises InputError."""


class PlatformDriver:
    """The base class serves platforms without an API. `options` are those that the selected checks require."""

    # The field of the installer host's evidence that stores the results.
    evidence_field = ""
    # The platform is queried before the hosts, because its results determine their queries.
    is_queried_first = False

    def complete_plan(self, plan: Plan, secrets: Secrets, files: InstallerFiles, options: Set[str]) -> None:
        pass

    def build_queries(self, site: Site, options: Set[str]) -> list[Any]:
        """Return the queries that can run now and have no result yet."""
        return []

    def run_queries(self, queries: list[Any], plan: Plan, secrets: Secrets, installer: HostEvidence) -> None:
        """Run `queries`, and store the results in `installer`."""

    def get_failed_logins(self, installer: HostEvidence) -> dict[str, str]:
        """Return the failure state of each login that must not be retried in this run."""
        return {}
