"""The state that a workflow passes to each observation of the site, apart from the user's variables."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field

from ...module_utils._bmc.model import BmcResult
from .._plan.variables import Variables
from .._plan.vsphere import VcenterCredentials


@dataclass(frozen=True)
class PlanOverrides:
    """The settings that a workflow uses in place of the user's. None keeps the value of preflight_<field>."""

    only: list[str] | None = None
    skip: list[str] | None = None
    phase: str | None = None
    boot: str | None = None
    rehearse: bool | None = None
    nodes_config: str | None = None

    def apply_to_variables(self, variables: Variables) -> Variables:
        return variables.override_values(**{name: value for name, value in asdict(self).items() if value is not None})


@dataclass(frozen=True)
class RunState:
    # From preflight_vsphere_user and preflight_vsphere_password.
    vsphere_credentials: VcenterCredentials | None = field(default=None, repr=False)
    has_vsphere_admin: bool = False
    # Completes the sentence "The rehearsal does not run ...". Empty if it may run.
    rehearsal_skip_reason: str = ""
    overrides: PlanOverrides = PlanOverrides()
    # The platform logins that failed in the previous round. Repeating them could lock the accounts.
    failed_logins: dict[str, str] = field(default_factory=dict)
    # The BMC logins of earlier rounds, by the host that sent them. No repair changes a BMC, so they stay valid.
    bmc_results: dict[str, list[BmcResult]] = field(default_factory=dict)
