"""The check of the vCenter privileges of the installer's account."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..._evidence.vsphere import CLUSTER, DATACENTER, DATASTORE, FOLDER, NETWORK, POOL, PRIVILEGES, Entity
from ..._site.site import Site
from ..._site.vsphere import Placement
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, make_pass_finding, make_skip_finding
from .common import make_vcenter_fix, report_missing_placements
from .needs import has_vcenter, require_inventory


def _expand_privileges(group: str, names: str) -> list[str]:
    return [f"{group}.{name}" for name in names.split()]


_ATTACHABLE = "InventoryService.Tagging.ObjectAttachable"
_ROOT_PRIVILEGES = [
    "Cns.Searchable",
    "Sessions.ValidateSession",
    *_expand_privileges("StorageProfile", "Update View"),
    *_expand_privileges("InventoryService.Tagging", "AttachTag CreateCategory CreateTag DeleteCategory DeleteTag"),
    *_expand_privileges("InventoryService.Tagging", "EditCategory EditTag"),
]
_POOL_PRIVILEGES = [
    "Resource.AssignVMToPool",
    "VirtualMachine.Config.AddNewDisk",
    *_expand_privileges("VApp", "AssignResourcePool Import"),
]
_DATASTORE_PRIVILEGES = [*_expand_privileges("Datastore", "AllocateSpace Browse FileManagement"), _ATTACHABLE]
_FOLDER_PRIVILEGES = [
    "Resource.AssignVMToPool",
    "VApp.Import",
    _ATTACHABLE,
    *_expand_privileges("VirtualMachine.Config", "AddExistingDisk AddNewDisk AddRemoveDevice AdvancedConfig"),
    *_expand_privileges("VirtualMachine.Config", "Annotation CPUCount DiskExtend DiskLease EditDevice Memory"),
    *_expand_privileges("VirtualMachine.Config", "RemoveDisk Rename ResetGuestInfo"),
    *_expand_privileges("VirtualMachine.Config", "Resource Settings UpgradeVirtualHardware"),
    *_expand_privileges("VirtualMachine.Interact", "GuestControl PowerOff PowerOn Reset"),
    *_expand_privileges("VirtualMachine.Inventory", "Create CreateFromExisting Delete"),
    *_expand_privileges("VirtualMachine.Provisioning", "Clone DeployTemplate MarkAsTemplate"),
]
_FOLDER_CREATION_PRIVILEGES = [*_FOLDER_PRIVILEGES, *_expand_privileges("Folder", "Create Delete")]
# The storage driver needs these with every install method.
_STORAGE_PRIVILEGES = {
    "Cns.Searchable",
    "StorageProfile.View",
    *_expand_privileges("Datastore", "AllocateSpace Browse FileManagement"),
    *_expand_privileges("VirtualMachine.Config", "AddExistingDisk AddRemoveDevice"),
}


@dataclass
class _PrivilegeRequirement:
    placement: Placement
    entity: Entity
    privileges: list[str] = field(default_factory=list)


def _iter_required_privileges(placement: Placement) -> Iterator[tuple[Entity | None, list[str]]]:
    yield placement.vcenter.entities[0], _ROOT_PRIVILEGES
    yield placement.get_entity(DATASTORE), _DATASTORE_PRIVILEGES
    for network in placement.get_references(NETWORK):
        yield network.entity, ["Network.Assign"]
    if placement.get_references(POOL):
        yield placement.get_entity(POOL), _POOL_PRIVILEGES
    else:
        cluster = placement.get_entity(CLUSTER)
        yield cluster, _POOL_PRIVILEGES
        for child in placement.get_children(cluster):
            if child.kind == POOL:
                yield child, _POOL_PRIVILEGES
    for folder in placement.get_references(FOLDER):
        ancestors = [
            other for other in placement.list_in_datacenter(FOLDER) if folder.path.startswith(f"{other.path}/")
        ]
        if ancestors and not folder.matches:
            yield max(ancestors, key=lambda ancestor: len(ancestor.path)), _FOLDER_CREATION_PRIVILEGES
        else:
            yield folder.entity, _FOLDER_PRIVILEGES
    if not placement.get_references(FOLDER):
        yield placement.get_entity(DATACENTER), _FOLDER_CREATION_PRIVILEGES


@check(
    "vsphere.privileges",
    title="The account has the privileges that the install needs",
    reason="Compares the installer's privilege lists with the account's privileges on the vCenter root, the cluster "
    "or resource pool, the datastore, each network, and the folder or else the datacenter. Fails if one is missing. "
    "If the installer creates no machines, it fails only for the storage driver's privileges, and warns for the "
    "others.",
    remedy="Ask an administrator to add them to the account's role on that object.",
    requirements=(require_inventory, PRIVILEGES),
    applies=has_vcenter,
    live=True,
)
def check_privileges(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_placements(site, causes)
    # Keyed by vCenter label and entity ID.
    requirements: dict[tuple[str, str], _PrivilegeRequirement] = {}
    for placement in site.vsphere.placements:
        for entity, privileges in _iter_required_privileges(placement):
            if entity:
                key = (placement.domain.server.label, entity.id)
                requirements.setdefault(key, _PrivilegeRequirement(placement, entity)).privileges += privileges
        if not all(reference.entity for reference in placement.references):
            summary = "Privileges cannot be checked on an object that was not found."
            yield make_skip_finding(placement.label, summary, "See vsphere.objects.")
    missing = {key: _list_missing_privileges(requirement) for key, requirement in requirements.items()}
    for (server, entity_id), requirement in requirements.items():
        # A cluster's root resource pool inherits from the cluster, which is reported itself.
        inherited = missing.get((server, requirement.entity.parent), []) if requirement.entity.kind == POOL else []
        if requirement.entity.privileges is None:
            summary = "vCenter does not allow this account to read its privileges."
            yield make_skip_finding(server, summary, "Assign it the Read-only role on the vCenter root.")
        elif set(missing[server, entity_id]) - set(inherited):
            yield _make_privilege_finding(site, requirement, missing[server, entity_id])
    servers = dict.fromkeys(server for server, _ in requirements)
    for server in servers:
        keys = [key for key in requirements if key[0] == server]
        if not any(missing[key] or requirements[key].entity.privileges is None for key in keys):
            yield make_pass_finding(server, f"The account has all required privileges on {len(keys)} objects.")


def _list_missing_privileges(requirement: _PrivilegeRequirement) -> list[str]:
    """Return the missing privileges of `requirement`, except those that this vCenter does not define."""
    if requirement.entity.privileges is None:
        return []
    missing = set(requirement.privileges) - set(requirement.entity.privileges)
    if known_privileges := requirement.placement.vcenter.known_privileges:
        missing.intersection_update(known_privileges)
    return sorted(missing)


def _make_privilege_finding(site: Site, requirement: _PrivilegeRequirement, missing: list[str]) -> Finding:
    entity = requirement.entity
    user = requirement.placement.vcenter.user
    is_root = entity.path == "/"
    target = "the vCenter root" if is_root else entity.path
    must_propagate = entity.kind not in (DATASTORE, NETWORK) and not is_root
    remedy = f"Add them to a role that {user} has on {target}"
    remedy += ", with propagation to children." if must_propagate else "."
    fix = None
    if site.plan.has_vsphere_admin:
        granted = set(requirement.privileges).intersection(entity.privileges or [])
        privileges = sorted({*missing, *granted})
        grant = {"path": entity.path, "user": user, "privileges": privileges, "propagate": must_propagate}
        fix = make_vcenter_fix(site, requirement.placement, on_request=True, grants=[grant])
    else:
        remedy += " Or run remediate.yml with preflight_vsphere_admin_user and preflight_vsphere_admin_password."
    return Finding(
        FAIL if site.plan.method == "ipi" or _STORAGE_PRIVILEGES.intersection(missing) else WARN,
        f"{requirement.placement.domain.server.label}:{entity.path}",
        f"{user} is missing {len(missing)} privilege{'s' if len(missing) > 1 else ''} on {target}.",
        expected="all privileges that the installer requires",
        observed=f"missing: {', '.join(missing)}",
        remedy=remedy,
        fix=fix,
    )
