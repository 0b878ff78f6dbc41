"""Reads the inventory, privileges and tags of one vCenter."""

from __future__ import annotations

from contextlib import suppress
from urllib.parse import unquote

from ....module_utils._addresses import remove_duplicates
from ..._evidence.vsphere import (
    CLUSTER,
    DATACENTER,
    FOLDER,
    HOST,
    POOL,
    READ,
    VM,
    Entity,
    Vcenter,
    VcenterQuery,
    is_named_for,
)
from ..._plan.vsphere import VcenterCredentials
from . import tags
from .inventory import VcenterInventory
from .session import SessionError, VcenterSession, open_session

with suppress(ImportError):  # Callers check _libraries first.
    from pyVmomi import vmodl

_ADMINISTRATOR_ROLE_ID = -1


def run_query(query: VcenterQuery, credentials: VcenterCredentials, timeout: float) -> Vcenter:
    try:
        with open_session(query.endpoint, credentials, timeout) as session:
            return _read_vcenter(query, session, credentials)
    except SessionError as error:
        return Vcenter(query, error.state, error.detail)


def _read_vcenter(query: VcenterQuery, session: VcenterSession, credentials: VcenterCredentials) -> Vcenter:
    def is_selected(vm: Entity) -> bool:
        has_name = any(is_named_for(vm.name, name, query.machine_prefix) for name in query.machine_names)
        return has_name or any(vm.path.startswith(f"{folder}/") for folder in query.machine_folders)

    inventory = VcenterInventory(session, is_selected if query.machine_names or query.machine_folders else None)
    entities = list(inventory.entities.values())
    vcenter = Vcenter(
        query, READ, version=str(session.content.about.version), user=str(session.user), entities=entities
    )
    names = {unquote(name) for path in query.objects for name in path.split("/")}
    referenced = [entity for entity in entities if unquote(entity.name) in names and entity.kind != VM]
    cluster_ids = {entity.id for entity in referenced if entity.kind == CLUSTER}
    referenced += [entity for entity in entities if entity.parent in cluster_ids and entity.kind in (POOL, HOST)]
    relevant = {
        ancestor.id: ancestor for entity in (inventory.root, *referenced) for ancestor in inventory.get_ancestry(entity)
    }
    if query.privileges:
        vcenter.known_privileges = read_known_privileges(session)
        _read_privileges(
            inventory, [entity for entity in relevant.values() if entity.kind != HOST], vcenter.known_privileges
        )
    if query.tags:
        taggable = [entity for entity in relevant.values() if entity.kind in (CLUSTER, HOST, DATACENTER, FOLDER)]
        vcenter.tag_error = tags.read_tags(session.transport, credentials, taggable)
    return vcenter


def read_known_privileges(session: VcenterSession) -> list[str]:
    """Return all privilege IDs from the administrator role, whose response is much smaller than privilegeList."""
    with suppress(vmodl.MethodFault):
        roles = session.content.authorizationManager.roleList
        return [str(name) for role in roles if role.roleId == _ADMINISTRATOR_ROLE_ID for name in role.privilege]
    return []


def _read_privileges(inventory: VcenterInventory, entities: list[Entity], known_privileges: list[str]) -> None:
    """Set `privileges` on `entities`, with the installer's API call or else with one that any account may use."""
    session = inventory.session
    references = [inventory.references[entity.id] for entity in entities]
    manager = session.content.authorizationManager
    with suppress(vmodl.MethodFault):
        for result in manager.FetchUserPrivilegeOnEntities(references, session.user):
            inventory.entities[result.entity._moId].privileges = remove_duplicates(map(str, result.privileges))
        return
    if not known_privileges:
        return
    with suppress(vmodl.MethodFault):
        for result in manager.HasPrivilegeOnEntities(references, session.key, known_privileges):
            granted = [str(privilege.privId) for privilege in result.privAvailability if privilege.isGranted]
            inventory.entities[result.entity._moId].privileges = granted
