"""The vSphere driver: queries each vCenter whose certificate the installer host has verified."""

from __future__ import annotations

from collections.abc import Set

from ....module_utils._addresses import remove_duplicates
from ..._evidence.model import HostEvidence
from ..._evidence.vsphere import (
    AUTHORITIES,
    INVENTORY,
    MACHINES,
    NO_RETRY_STATES,
    PRIVILEGES,
    TAGS,
    VcenterQuery,
    get_vm_short_name,
)
from ..._plan.credentials import Secrets
from ..._plan.model import Plan
from ..._plan.vsphere import VcenterServer, build_inventory_path
from ..._site.site import Site
from ..platform import InstallerFiles, PlatformDriver
from .scheduling import query_vcenters


class VsphereDriver(PlatformDriver):
    evidence_field = "vcenters"

    def complete_plan(self, plan: Plan, secrets: Secrets, files: InstallerFiles, options: Set[str]) -> None:
        if AUTHORITIES in options:
            plan.authorities = files.read_ca_certificates()

    def build_queries(self, site: Site, options: Set[str]) -> list[VcenterQuery]:
        if INVENTORY not in options:
            return []
        return [query for server in site.vsphere.servers if (query := _build_query(site, server, options))]

    def run_queries(self, queries: list[VcenterQuery], plan: Plan, secrets: Secrets, installer: HostEvidence) -> None:
        installer.vcenters += query_vcenters(queries, secrets.vsphere_credentials, secrets.failed_logins, plan.timeout)

    def get_failed_logins(self, installer: HostEvidence) -> dict[str, str]:
        return {
            vcenter.question.endpoint.label: vcenter.state
            for vcenter in installer.vcenters
            if vcenter.state in NO_RETRY_STATES
        }


def _build_query(site: Site, server: VcenterServer, options: Set[str]) -> VcenterQuery | None:
    endpoint = site.vsphere.get_verified_endpoint(server)
    if not endpoint or server.label not in site.plan.vsphere_accounts or site.vsphere.get_vcenter(server):
        return None
    domains = site.vsphere.get_server_domains(server)
    objects = ["vm"]
    for domain in domains:
        values = (domain.datacenter, domain.cluster, domain.datastore, domain.folder, domain.pool, *domain.networks)
        objects += [value.text for value in values if value.text]
    query = VcenterQuery(
        endpoint,
        objects=remove_duplicates(objects),
        privileges=PRIVILEGES in options,
        tags=TAGS in options and len(site.vsphere.domains) > 1,
        machine_names=[get_vm_short_name(domain.template.text) for domain in domains if domain.template.text],
    )
    if MACHINES in options and site.plan.method != "ipi":
        query.machine_names += [node.short_name for node in site.nodes]
        query.machine_prefix = site.plan.name
        query.machine_folders = [
            build_inventory_path(domain.datacenter.text, "vm", domain.folder.text)
            for domain in domains
            if domain.folder.text
        ]
    return query
