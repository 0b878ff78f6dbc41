"""Reads a vCenter's inventory in bulk."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Callable

from ..._evidence.vsphere import (
    CLUSTER,
    DATACENTER,
    DATASTORE,
    FOLDER,
    HOST,
    NETWORK,
    POOL,
    VM,
    Entity,
    EsxiDetails,
    VmDetails,
)
from .session import VcenterSession

with suppress(ImportError):  # Callers check _libraries first.
    from pyVmomi import vim, vmodl

    _Collector = vmodl.query.PropertyCollector

PAGE_SIZE = 2000
DISK_UUID = "disk.EnableUUID"
_HOST_PROPERTIES = (
    "network", "datastore", "runtime.connectionState", "runtime.inMaintenanceMode", "config.product.version",
    "summary.hardware.numCpuThreads", "summary.hardware.memorySize", "summary.quickStats.overallMemoryUsage",
)  # fmt: skip
_VM_PROPERTIES = (
    "config.template", "config.version", "config.extraConfig", "config.hardware.numCPU", "config.hardware.memoryMB",
    "config.hardware.device", "runtime.powerState",
)  # fmt: skip
_PROPERTIES_BY_KIND: dict[str, tuple[str, ...]] = {
    FOLDER: (),
    DATACENTER: (),
    POOL: (),
    NETWORK: (),
    "ComputeResource": ("network", "datastore"),
    HOST: _HOST_PROPERTIES,
    DATASTORE: ("summary.freeSpace", "summary.accessible"),
}
# A pseudo-property: whether vCenter withheld any requested property.
_IS_PARTIAL = "missingSet"


class VcenterInventory:
    """The entities of a vCenter. `select_vm` selects the VMs to read; without it, no VM is listed."""

    def __init__(self, session: VcenterSession, select_vm: Callable[[Entity], bool] | None = None) -> None:
        self.session = session
        self.references: dict[str, Any] = {}
        self.entities: dict[str, Entity] = {}
        properties_by_kind = dict(_PROPERTIES_BY_KIND)
        if select_vm:
            properties_by_kind[VM] = ()
        self.root = self.add_entity(session.content.rootFolder, {})
        self.root.path = "/"
        for reference, values in self._read_all_objects(properties_by_kind):
            if reference != session.content.rootFolder:
                self.add_entity(reference, values)
        for entity in self.entities.values():
            entity.path = self.build_path(entity)
        if select_vm:
            self._read_vms(select_vm)

    def _iter_properties(
        self, object_specs: list[Any], properties_by_kind: Mapping[str, tuple[str, ...]]
    ) -> Iterator[tuple[Any, dict[str, Any]]]:
        collector = self.session.content.propertyCollector
        property_specs = [
            _Collector.PropertySpec(type=getattr(vim, kind), pathSet=list(names))
            for kind, names in properties_by_kind.items()
        ]
        spec = _Collector.FilterSpec(objectSet=object_specs, propSet=property_specs)
        page = collector.RetrievePropertiesEx([spec], _Collector.RetrieveOptions(maxObjects=PAGE_SIZE))
        while page:
            for content in page.objects:
                values = {prop.name: prop.val for prop in content.propSet}
                yield content.obj, {_IS_PARTIAL: bool(content.missingSet), **values}
            page = page.token and collector.ContinueRetrievePropertiesEx(page.token)

    def _read_all_objects(self, properties_by_kind: Mapping[str, tuple[str, ...]]) -> list[tuple[Any, dict[str, Any]]]:
        content = self.session.content
        types = [getattr(vim, kind) for kind in properties_by_kind]
        # vCenter destroys the view when the session ends.
        view = content.viewManager.CreateContainerView(content.rootFolder, types, True)
        traversal = _Collector.TraversalSpec(type=vim.view.ContainerView, path="view")
        object_spec = _Collector.ObjectSpec(obj=view, skip=True, selectSet=[traversal])
        all_properties = {kind: ("name", "parent", *names) for kind, names in properties_by_kind.items()}
        return list(self._iter_properties([object_spec], all_properties))

    def add_entity(self, reference: Any, values: dict[str, Any]) -> Entity:
        kinds = (CLUSTER, *_PROPERTIES_BY_KIND, VM)
        kind = next((kind for kind in kinds if isinstance(reference, getattr(vim, kind))), reference._wsdlName)
        entity = Entity(reference._moId, kind, str(values.get("name", "")))
        entity.parent = values["parent"]._moId if values.get("parent") else ""
        entity.attached = [attached._moId for key in ("network", "datastore") for attached in values.get(key, [])]
        entity.free_bytes = int(values.get("summary.freeSpace", 0))
        entity.accessible = bool(values.get("summary.accessible", True))
        entity.is_partial = bool(values.get(_IS_PARTIAL))
        entity.esxi = _parse_esxi_details(values) if kind == HOST else None
        self.references[entity.id] = reference
        self.entities[entity.id] = entity
        return entity

    def build_path(self, entity: Entity) -> str:
        if entity.path:
            return entity.path
        parent = self.entities.get(entity.parent)
        parent_path = self.build_path(parent).rstrip("/") if parent else "?"
        return f"{parent_path}/{entity.name}"

    def _read_vms(self, select_vm: Callable[[Entity], bool]) -> None:
        """Read the details of the selected VMs and of VMs with the same names. Drop all other VMs."""
        vms = [entity for entity in self.entities.values() if entity.kind == VM]
        names = {vm.name.lower() for vm in vms if select_vm(vm)}
        object_specs = [_Collector.ObjectSpec(obj=self.references[vm.id]) for vm in vms if vm.name.lower() in names]
        if object_specs:
            for reference, values in self._iter_properties(object_specs, {VM: _VM_PROPERTIES}):
                self.entities[reference._moId].machine = _parse_vm_details(values)
        self.entities = {key: entity for key, entity in self.entities.items() if entity.kind != VM or entity.machine}

    def get_ancestry(self, entity: Entity) -> list[Entity]:
        """Return `entity` followed by its ancestors."""
        parent = self.entities.get(entity.parent)
        return [entity, *self.get_ancestry(parent)] if parent else [entity]


def _parse_esxi_details(values: dict[str, Any]) -> EsxiDetails:
    return EsxiDetails(
        usable=values.get("runtime.connectionState") == "connected" and not values.get("runtime.inMaintenanceMode"),
        version=str(values.get("config.product.version", "")),
        threads=int(values.get("summary.hardware.numCpuThreads", 0)),
        memory_mb=int(values.get("summary.hardware.memorySize", 0)) >> 20,
        used_memory_mb=int(values.get("summary.quickStats.overallMemoryUsage", 0)),
    )


def _parse_vm_details(values: dict[str, Any]) -> VmDetails | None:
    """Return None for an orphaned or partly readable VM. extraConfig is not stored, because it contains secrets."""
    if "config.version" not in values or values[_IS_PARTIAL]:
        return None
    devices = values.get("config.hardware.device", [])
    settings = values.get("config.extraConfig", [])
    uuid_flags = [str(setting.value).lower() for setting in settings if setting.key.lower() == DISK_UUID.lower()]
    disk_sizes = [int(device.capacityInKB) >> 20 for device in devices if isinstance(device, vim.vm.device.VirtualDisk)]
    return VmDetails(
        is_template=bool(values.get("config.template")),
        powered_off=values.get("runtime.powerState") == "poweredOff",
        cpus=int(values.get("config.hardware.numCPU", 0)),
        memory_mb=int(values.get("config.hardware.memoryMB", 0)),
        disk_gb=max(disk_sizes, default=0),
        hardware=int(re.sub(r"\D", "", values["config.version"]) or 0),
        has_disk_uuid=uuid_flags[-1:] in (["true"], ["1"]),
        macs=[str(device.macAddress).lower() for device in devices if getattr(device, "macAddress", None)],
    )
