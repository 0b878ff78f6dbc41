"""The oVirt driver: reads ovirt-config.yaml, and makes no API calls."""

from __future__ import annotations

from collections.abc import Set

from ..._plan import ovirt
from ..._plan.credentials import Secrets
from ..._plan.model import Plan
from ..platform import InstallerFiles, PlatformDriver


class OvirtDriver(PlatformDriver):
    def complete_plan(self, plan: Plan, secrets: Secrets, files: InstallerFiles, options: Set[str]) -> None:
        if ovirt.ENGINE in options:
            plan.engine = ovirt.read_engine_config(files.read_file, files.is_controller)
