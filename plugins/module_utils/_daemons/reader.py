"""The read-only interface of a daemon: discovery and parsing. driver.py extends it for repairs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Union

from .._models.balancer import Balancer
from .._models.dhcp import DhcpServer
from .._models.dns import DnsServer
from .._models.paths import DaemonPaths
from .._system.daemon import DaemonInstance

BALANCER = "balancer"
DNS = "dns"
DHCP = "dhcp"
Model = Union[Balancer, DnsServer, DhcpServer]


class DaemonReader(ABC):
    """A subclass must not import an editor, because every check run copies it to every host."""

    # As in the variable preflight_<key>_config.
    key: str
    # The daemon's name in messages.
    title: str
    kinds: tuple[str, ...]

    @property
    def option(self) -> str:
        """The module option that lists the daemon's configuration files."""
        return self.key

    @abstractmethod
    def discover_instances(self, config: list[str], detached: bool = False) -> Iterable[DaemonInstance]:
        """Return the instances that use `config` or, if that is empty, those that are running or installed.

        If `detached`, the files in `config` are copies that no daemon reads.
        """

    @abstractmethod
    def read_models(self, kind: str, instance: DaemonInstance, paths: DaemonPaths, timeout: float) -> Iterable[Model]:
        """Return the models of `kind`. Read errors and validation errors are stored in each model's `daemon`."""
