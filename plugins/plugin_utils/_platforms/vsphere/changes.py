"""Creates folders, grants privileges and sets disk.EnableUUID. Verifies each change by reading it back."""

from __future__ import annotations

import hashlib
import posixpath
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Callable

from ....module_utils._editing import backups
from ....module_utils._editing.result import EditOptions, EditResult
from ....module_utils._editing.workspace import UnsafeEditError
from ....module_utils._parsing.source import SourceLocation
from ..._evidence.vsphere import DATACENTER, FOLDER, VM, Entity, VerifiedEndpoint
from ..._plan.vsphere import VcenterCredentials
from ..api_operations import ApiOperation, apply_operations, record_changes
from .inventory import DISK_UUID, VcenterInventory
from .query import read_known_privileges
from .session import TIMEOUT_MULTIPLIER, SessionError, VcenterSession, describe_error, open_session

with suppress(ImportError):  # Callers check _libraries first.
    from pyVmomi import vim, vmodl

_TIMEOUT_SECONDS = 10
_POLL_INTERVAL_SECONDS = 0.1


class ChangePlanner:
    """Each plan_* method yields the operations that an entry still needs, or raises UnsafeEditError."""

    def __init__(self, session: VcenterSession, vm_paths: list[str]) -> None:
        self.session = session
        self.manager = session.content.authorizationManager
        self.inventory = VcenterInventory(session, (lambda vm: vm.path in vm_paths) if vm_paths else None)

    def _find_entity(self, path: str, kind: str = "") -> Entity | None:
        matches = [
            entity for entity in self.inventory.entities.values() if entity.path == path and kind in ("", entity.kind)
        ]
        if len(matches) > 1:
            raise UnsafeEditError(SourceLocation(), f"several objects have the path {path}")
        return matches[0] if matches else None

    def plan_folder(self, path: str) -> Iterator[ApiOperation]:
        missing_names: list[str] = []
        while not (parent := self._find_entity(path, FOLDER)) and path != "/":
            path, name = posixpath.split(path)
            missing_names.insert(0, name)
        full_path = posixpath.join(path, *missing_names)
        ancestry = self.inventory.get_ancestry(parent or self.inventory.root)
        if not any(child.name == "vm" and owner.kind == DATACENTER for child, owner in zip(ancestry, ancestry[1:])):
            raise UnsafeEditError(SourceLocation(), f"{full_path} is not under a datacenter's vm folder")
        if missing_names:
            yield ApiOperation(
                f"create the folder {full_path}", partial(self._create_folders, ancestry[0], missing_names)
            )

    def _create_folders(self, parent: Entity, names: list[str]) -> None:
        for name in names:
            reference = self.inventory.references[parent.id]
            parent = self.inventory.add_entity(reference.CreateFolder(name), {"name": name, "parent": reference})
            parent.path = self.inventory.build_path(parent)

    def plan_disk_uuid(self, path: str) -> Iterator[ApiOperation]:
        vm = self._find_entity(path, VM)
        if not vm or not vm.machine:
            raise UnsafeEditError(SourceLocation(), f"there is no VM {path}")
        if not vm.machine.has_disk_uuid:
            if not vm.machine.powered_off:
                raise UnsafeEditError(SourceLocation(), f"{path} is not powered off")
            yield ApiOperation(f"set {DISK_UUID} on {path}", partial(self._enable_disk_uuid, vm))

    def _enable_disk_uuid(self, vm: Entity) -> None:
        spec = vim.vm.ConfigSpec(extraConfig=[vim.option.OptionValue(key=DISK_UUID, value="TRUE")])
        task = self.inventory.references[vm.id].ReconfigVM_Task(spec)
        deadline = time.monotonic() + TIMEOUT_MULTIPLIER * self.session.transport.timeout
        while (info := task.info).state in ("queued", "running") and time.monotonic() < deadline:
            time.sleep(_POLL_INTERVAL_SECONDS)
        if info.error:
            raise info.error

    def plan_grant(self, grant: dict[str, Any]) -> Iterator[ApiOperation]:
        path = grant["path"]
        user = grant["user"]
        entity = self._find_entity(path)
        if not entity:
            raise UnsafeEditError(SourceLocation(), f"there is no {path}")
        reference = self.inventory.references[entity.id]
        results = self.manager.FetchUserPrivilegeOnEntities([reference], user)
        current = {str(privilege) for result in results for privilege in result.privileges}
        missing = set(grant["privileges"]) - current
        if undefined := missing - set(read_known_privileges(self.session) or missing):
            raise UnsafeEditError(SourceLocation(), f"this vCenter does not define {', '.join(sorted(undefined))}")
        if not missing:
            return
        permissions = self._read_permissions(reference)
        user_permission = permissions.get((user.lower(), False))
        unrelated = sorted(name for name in current - set(grant["privileges"]) if not name.startswith("System."))
        has_local_permission = any(
            not permission.propagate
            for permission in permissions.values()
            if permission.group or permission is user_permission
        )
        if grant["propagate"] and unrelated and has_local_permission:
            message = f"a propagating permission on {path} could extend {', '.join(unrelated[:5])} to its children"
            raise UnsafeEditError(SourceLocation(), message)
        description = f"grant {user} on {path}: {', '.join(sorted(missing))}"
        propagate = grant["propagate"]
        if user_permission and user_permission.propagate and not propagate:
            propagate = True
            description += " (the existing permission propagates, so these will too)"
        # A user's permission overrides group and inherited permissions, so the role must include their privileges.
        yield ApiOperation(
            description, partial(self._set_permission, reference, user, sorted(current | missing), propagate)
        )

    def _read_permissions(self, reference: Any) -> dict[tuple[str, bool], Any]:
        """Return the permissions defined on `reference`, keyed by principal and whether it is a group."""
        permissions = self.manager.RetrieveEntityPermissions(reference, False)
        return {(permission.principal.lower(), permission.group): permission for permission in permissions}

    def _ensure_role(self, privileges: list[str]) -> int:
        """Return the ID of a role with `privileges`. Its name is a hash of them, so that no role is ever modified."""
        name = f"groundcrew-{hashlib.sha256(' '.join(privileges).encode()).hexdigest()[:12]}"
        if all(role.name != name for role in self.manager.roleList):
            self.manager.AddAuthorizationRole(name, privileges)
        return next(int(role.roleId) for role in self.manager.roleList if role.name == name)

    def _set_permission(self, reference: Any, user: str, privileges: list[str], propagate: bool) -> None:
        others = self._read_permissions(reference)
        others.pop((user.lower(), False), None)
        role_id = self._ensure_role(privileges)
        permission = vim.AuthorizationManager.Permission(
            principal=user, group=False, roleId=role_id, propagate=propagate
        )
        self.manager.SetEntityPermissions(reference, [permission])
        # vCenter merges permissions. Restore the others if the server replaced the list instead.
        if others.keys() - self._read_permissions(reference).keys():
            self.manager.SetEntityPermissions(reference, [*others.values(), permission])


_PLANNERS: dict[str, Callable[[ChangePlanner, Any], Iterator[ApiOperation]]] = {
    "folders": ChangePlanner.plan_folder,
    "disk_uuid": ChangePlanner.plan_disk_uuid,
    "grants": ChangePlanner.plan_grant,
}


def apply_changes(
    endpoint: VerifiedEndpoint,
    credentials: VcenterCredentials,
    entries_by_option: dict[str, list[Any]],
    options: EditOptions,
) -> EditResult:
    """Apply `entries_by_option`, which is keyed by module option. A failed entry does not affect the others."""
    result = EditResult(backups.VSPHERE)
    try:
        with open_session(endpoint, credentials, _TIMEOUT_SECONDS) as session:
            for option, entries in entries_by_option.items():
                if entries:
                    _apply_entries(session, option, entries, result, options)
    except SessionError as error:
        outcome = "aborted the session" if result.diffs else "could not be used"
        result.refused.append(f"{endpoint.label} {outcome}: {error.detail}")
    record_changes(result, options)
    return result


def _apply_entries(
    session: VcenterSession, option: str, entries: list[Any], result: EditResult, options: EditOptions
) -> None:
    plan_operations = _PLANNERS[option]
    vm_paths = entries if option == "disk_uuid" else []
    planner = ChangePlanner(session, vm_paths)
    applied = []
    for entry in entries:
        try:
            if apply_operations(plan_operations(planner, entry), result, options):
                applied.append(entry)
        except UnsafeEditError as error:
            result.refused.append(str(error))
        except vmodl.MethodFault as error:
            path = entry["path"] if option == "grants" else entry
            result.refused.append(f"for {path}, vCenter returned {describe_error(error)}")
    if applied:
        planner = ChangePlanner(session, vm_paths)  # Reads the inventory again.
        remaining = [operation for entry in applied for operation in plan_operations(planner, entry)]
        result.refused += [f"this did not take effect: {operation.description}" for operation in remaining]
