"""Resolves the vCenters and inventory objects of install-config in the vSphere evidence."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import unquote

from ...module_utils._addresses import normalize_address, normalize_host_name, normalize_name
from ...module_utils._probes.tls import Handshake, TlsRequest
from .._evidence.model import HostEvidence
from .._evidence.vsphere import (
    CLUSTER,
    DATACENTER,
    DATASTORE,
    FOLDER,
    NETWORK,
    POOL,
    READ,
    VM,
    Entity,
    Vcenter,
    VerifiedEndpoint,
)
from .._plan import vsphere
from .._plan.tree import Value
from .._plan.vsphere import FailureDomain, VcenterServer, build_inventory_path
from .dns import DnsView
from .nodes import SiteNodes

_CA_ARCHIVE_PATH = "/certs/download.zip"
_ROOT_FOLDER_BY_KIND = {
    CLUSTER: "host",
    POOL: "host",
    DATASTORE: "datastore",
    NETWORK: "network",
    FOLDER: "vm",
    VM: "vm",
}
_POD_NDOTS = 5


@dataclass
class ObjectReference:
    """A name or path in install-config, and the inventory objects that match it."""

    kind: str
    value: Value
    path: str
    matches: list[Entity]

    @property
    def entity(self) -> Entity | None:
        return self.matches[0] if len(self.matches) == 1 else None


@dataclass
class Placement:
    """A failure domain, resolved in its vCenter's inventory."""

    domain: FailureDomain
    vcenter: Vcenter
    references: list[ObjectReference] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.domain.name or self.domain.server.label

    def get_references(self, kind: str) -> list[ObjectReference]:
        return [reference for reference in self.references if reference.kind == kind]

    def get_entity(self, kind: str) -> Entity | None:
        return next((reference.entity for reference in self.get_references(kind)), None)

    def get_children(self, parent: Entity | None) -> list[Entity]:
        return [entity for entity in self.vcenter.entities if parent and entity.parent == parent.id]

    def get_ancestry(self, entity: Entity | None) -> list[Entity]:
        """Return `entity` followed by its ancestors."""
        if not entity:
            return []
        parent = next((other for other in self.vcenter.entities if other.id == entity.parent), None)
        return [entity, *self.get_ancestry(parent)]

    @cached_property
    def hosts(self) -> list[Entity]:
        """The cluster's ESXi hosts that can run a VM now."""
        return [child for child in self.get_children(self.get_entity(CLUSTER)) if child.esxi and child.esxi.usable]

    def list_in_datacenter(self, kind: str) -> list[Entity]:
        """Return the entities of `kind` that are in the datacenter, or whose ancestors are not visible."""
        datacenter = self.get_entity(DATACENTER)
        if not datacenter:
            return []
        prefixes = (f"{datacenter.path}/{_ROOT_FOLDER_BY_KIND[kind]}/", "?/")
        return [
            entity for entity in self.vcenter.entities if entity.kind == kind and f"{entity.path}/".startswith(prefixes)
        ]

    def list_candidates(self, kind: str) -> list[Entity]:
        if kind == DATACENTER:
            return [entity for entity in self.vcenter.entities if entity.kind == DATACENTER]
        return self.list_in_datacenter(kind)

    def resolve_references(self) -> Placement:
        """Fill in `references`. If the datacenter is not found, no other object is resolved."""
        domain = self.domain
        if domain.datacenter.text:
            path = build_inventory_path("", "", domain.datacenter.text)
            self.references.append(self._resolve_reference(DATACENTER, domain.datacenter, path))
        datacenter = self.get_entity(DATACENTER)
        values = [
            (CLUSTER, domain.cluster),
            (DATASTORE, domain.datastore),
            (FOLDER, domain.folder),
            (POOL, domain.pool),
            (VM, domain.template),
        ]
        values += [(NETWORK, network) for network in domain.networks]
        for kind, value in values:
            if datacenter and value.text:
                path = build_inventory_path(datacenter.path, _ROOT_FOLDER_BY_KIND[kind], value.text)
                self.references.append(self._resolve_reference(kind, value, path))
        return self

    def _resolve_reference(self, kind: str, value: Value, path: str) -> ObjectReference:
        candidates = self.list_candidates(kind)
        if kind != NETWORK:
            return ObjectReference(kind, value, path, _find_matches(candidates, path, value.text))
        # The installer selects a network by name among those attached to the cluster.
        cluster = self.get_entity(CLUSTER)
        name_matches = [network for network in candidates if unquote(value.text) == unquote(network.name)]
        attached = [network for network in name_matches if cluster and network.id in cluster.attached]
        return ObjectReference(kind, value, path, attached or name_matches[:1])


def _find_matches(candidates: list[Entity], path: str, text: str) -> list[Entity]:
    """Return the `candidates` at `path`. If the configured `text` is relative, fall back to its name in any folder."""
    exact_matches = [entity for entity in candidates if unquote(entity.path) == unquote(path)]
    suffix_matches = [entity for entity in candidates if entity.path[0] == "?" and path.endswith(entity.path[1:])]
    name_matches = [
        entity for entity in candidates if not text.startswith("/") and entity.name == path.rpartition("/")[2]
    ]
    return exact_matches or suffix_matches or name_matches


class VsphereView:
    def __init__(self, site: SiteNodes, dns: DnsView) -> None:
        self.site = site
        self.plan = site.plan
        self.dns = dns

    @property
    def installer(self) -> HostEvidence:
        return self.site.evidence[self.plan.hosts.installer]

    @cached_property
    def servers(self) -> list[VcenterServer]:
        servers = vsphere.parse_servers(self.site.config.platform) if self.plan.platform == "vsphere" else []
        return list({server.label: server for server in servers if server.host}.values())

    @cached_property
    def domains(self) -> list[FailureDomain]:
        return vsphere.parse_failure_domains(self.site.config.platform) if self.servers else []

    def get_server_domains(self, server: VcenterServer) -> list[FailureDomain]:
        return [domain for domain in self.domains if domain.server.label == server.label]

    def build_tls_request(self, host: str, port: int = 443) -> TlsRequest:
        is_vcenter = any(server.host == host for server in self.servers)
        return TlsRequest(host, port, self.plan.authorities, ca_archive_path=_CA_ARCHIVE_PATH if is_vcenter else "")

    def get_handshake(self, host: str, port: int = 443) -> Handshake | None:
        request = self.build_tls_request(host, port)
        return next(
            (handshake for handshake in self.installer.answers.handshakes if handshake.question == request), None
        )

    def get_verified_endpoint(self, server: VcenterServer) -> VerifiedEndpoint | None:
        """Return the endpoint of `server` if the installer host has verified its certificate."""
        handshake = self.get_handshake(server.host, server.port)
        if not handshake or not handshake.certificate:
            return None
        return VerifiedEndpoint(server.host, server.port, handshake.addresses, handshake.certificate)

    def get_vcenter(self, server: VcenterServer) -> Vcenter | None:
        vcenters = self.installer.vcenters
        return next((vcenter for vcenter in vcenters if vcenter.question.endpoint.label == server.label), None)

    @cached_property
    def placements(self) -> list[Placement]:
        placements = []
        for domain in self.domains:
            vcenter = self.get_vcenter(domain.server)
            if vcenter and vcenter.state == READ:
                placements.append(Placement(domain, vcenter).resolve_references())
        return placements

    def needs_image_upload(self, placement: Placement) -> bool:
        """Return whether the installer uploads the machine image directly to an ESXi host of `placement`."""
        return self.plan.method == "ipi" and not placement.domain.template

    @cached_property
    def esxi_names(self) -> dict[str, bool]:
        """The name of each ESXi host, mapped to whether the installer may upload the image to it."""
        # Placements with an upload come last, so that they win for a shared host.
        placements = sorted(self.placements, key=self.needs_image_upload)
        return {
            normalize_name(host.name): self.needs_image_upload(placement)
            for placement in placements
            for host in placement.hosts
        }

    def expand_search_names(self, name: str) -> list[str]:
        """Return the names that pods query before `name`, because of their search domains and ndots."""
        if not 0 < name.count(".") < _POD_NDOTS or normalize_address(name):
            return []
        domains = list(self.dns.search_domains)
        if self.plan.has_vips:
            domains.append(self.plan.domain)  # Nodes with VIPs also search the cluster domain.
        search_names = [f"{name}.{domain}" for domain in dict.fromkeys(domains)]
        return [search_name for search_name in search_names if normalize_host_name(search_name)]
