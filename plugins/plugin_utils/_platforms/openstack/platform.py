"""The OpenStack driver: finds the credentials in clouds.yaml, and queries the cloud once."""

from __future__ import annotations

from collections.abc import Set

from ....module_utils._addresses import remove_duplicates
from ....module_utils._http.trust import format_pem
from ..._evidence.model import HostEvidence
from ..._evidence.openstack import KEYSTONE, NO_LIBRARY, PARTS, REFUSED, Cloud, CloudFailure, OpenstackQuery
from ..._libraries import is_installed
from ..._plan import openstack
from ..._plan.credentials import Secrets
from ..._plan.model import Plan
from ..._site.site import Site
from ..platform import InstallerFiles, PlatformDriver

# The key in Secrets.failed_logins.
_LOGIN_KEY = "the cloud"


def _needs_login(options: Set[str]) -> bool:
    return not options.isdisjoint([KEYSTONE, *PARTS])


class OpenstackDriver(PlatformDriver):
    evidence_field = "cloud"
    # The cloud determines which resolvers and which OVN switch are queried.
    is_queried_first = True

    def complete_plan(self, plan: Plan, secrets: Secrets, files: InstallerFiles, options: Set[str]) -> None:
        if _needs_login(options):
            plan.authorities = files.read_ca_certificates()
            name = plan.inputs.config.root.get("platform", "openstack", "cloud").text
            plan.cloud_credentials_info, secrets.cloud = openstack.find_credentials(
                name, plan.inputs.assets.directory, files.read_file, not files.is_controller
            )

    def build_queries(self, site: Site, options: Set[str]) -> list[OpenstackQuery]:
        view = site.openstack
        if view.cloud or not _needs_login(options):
            return []
        layers = [layer for role in view.machine_counts for layer in site.config.get_machine_layers(role)]
        floating_ips = [value.text for value in site.config.floating_ips.values()]
        query = OpenstackQuery(
            parts=[part for part in PARTS if part in options],
            addresses=remove_duplicates([*site.plan.vips, *floating_ips]),
            dns_prefix="api",
            group_ids=[value.text for layer in layers for value in layer.get("additionalSecurityGroupIDs").items],
            group_prefix=f"{view.infra_id_prefix}-",
        )
        return [query]

    def run_queries(self, queries: list[OpenstackQuery], plan: Plan, secrets: Secrets, installer: HostEvidence) -> None:
        if not secrets.cloud:
            return
        if _LOGIN_KEY in secrets.failed_logins or not is_installed("openstack"):
            failure = CloudFailure(
                secrets.failed_logins.get(_LOGIN_KEY, NO_LIBRARY), "no login was attempted this time"
            )
            installer.cloud = Cloud(queries[0], failure)
            return
        from .query import run_query  # Imported lazily, because openstacksdk takes a second to load.

        secrets.cloud.authorities += format_pem(plan.authorities)
        installer.cloud = run_query(queries[0], secrets.cloud, plan.timeout)

    def get_failed_logins(self, installer: HostEvidence) -> dict[str, str]:
        failure = installer.cloud.failure if installer.cloud else None
        return {_LOGIN_KEY: REFUSED} if failure and failure.state == REFUSED else {}
