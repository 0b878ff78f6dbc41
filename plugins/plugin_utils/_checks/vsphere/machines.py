"""Checks of the capacity for installer-provisioned VMs, and of the settings of user-provisioned VMs."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ....module_utils._addresses import remove_duplicates
from ..._evidence.vsphere import CLUSTER, DATASTORE, FOLDER, MACHINES, VM, Entity, VmDetails, is_named_for
from ..._plan import versions
from ..._plan.model import Node
from ..._site.inputs import get_nodes_remedy
from ..._site.site import Site
from ..._site.vsphere import Placement
from ..access import NODES_ARE_INFERRED, is_before_install
from ..check import check
from ..config.cluster import get_minimum_resources
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..requirements import require_nodes
from .common import make_vcenter_fix, report_missing_placements
from .needs import has_vcenter, require_inventory

_DEFAULT_SIZES = {"cpus": 4, "memoryMB": 16384, "osDisk.diskSizeGB": 120}
_MAX_POOL_SIZE = 5000
_TEMPLATE_DISK_GB = 16
# The space that the machine image occupies on a thin disk.
_IMAGE_GB = 3


@dataclass
class _PlannedVm:
    placement: Placement
    cpus: int
    memory_mb: int
    disk_gb: int


def _iter_planned_vms(site: Site) -> Iterator[_PlannedVm]:
    """Yield the VMs that the installer will create. It assigns a pool's VMs to its zones round-robin."""
    placement_by_domain = {id(placement.domain): placement for placement in site.vsphere.placements}
    for role, count in (("master", site.plan.master_count), ("worker", site.plan.worker_count)):
        zones = [zone.text for zone in site.config.get_machine_setting(role, "zones").items]
        domains = [domain for zone in zones for domain in site.vsphere.domains if domain.name == zone]
        domains = domains or site.vsphere.domains
        if not domains:
            continue
        sizes = [site.config.get_machine_setting(role, key).get_int(default) for key, default in _DEFAULT_SIZES.items()]
        indexes = list(range(min(count, _MAX_POOL_SIZE)))
        if role == "master":
            indexes.append(0)  # The bootstrap VM has the size and zone of the first master.
        for index in indexes:
            if placement := placement_by_domain.get(id(domains[index % len(domains)])):
                yield _PlannedVm(placement, *sizes)


@check(
    "vsphere.capacity",
    title="The datastore and the ESXi hosts have enough capacity",
    reason="Counts the VMs that the installer creates, including bootstrap and the template. Fails if thick disks do "
    "not fit, if there is no space for the machine image on thin disks, or if a VM has more vCPUs than any host has "
    "threads. Warns if thin disks cannot grow to their full size, or if the VMs need more memory than is free.",
    remedy="Free space or memory, choose another datastore or cluster, or make the machine pools smaller.",
    requirements=(require_inventory,),
    applies=lambda site: has_vcenter(site) and site.plan.method == "ipi" and is_before_install(site),
    live=True,
)
def check_capacity(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_placements(site, causes)
    vms_by_entity: dict[tuple[str, str, str], list[_PlannedVm]] = {}
    for vm in _iter_planned_vms(site):
        for kind in (DATASTORE, CLUSTER):
            entity = vm.placement.get_entity(kind)
            key = (kind, vm.placement.domain.server.label, entity.id if entity else "")
            vms_by_entity.setdefault(key, []).append(vm)
    for (kind, server, _), vms in vms_by_entity.items():
        placement = vms[0].placement
        entity = placement.get_entity(kind)
        if not entity or entity.is_partial or not entity.accessible or (kind == CLUSTER and not placement.hosts):
            summary = "A datastore or cluster is missing, unusable or not readable."
            yield make_skip_finding(server, summary, "See vsphere.objects.")
        elif kind == DATASTORE:
            yield _evaluate_storage(site, entity, vms)
        else:
            yield _evaluate_compute(entity, vms)


def _evaluate_storage(site: Site, datastore: Entity, vms: list[_PlannedVm]) -> Finding:
    template_count = len({id(vm.placement) for vm in vms if site.vsphere.needs_image_upload(vm.placement)})
    free_gb = datastore.free_bytes >> 30
    required_gb = sum(vm.disk_gb for vm in vms) + template_count * _TEMPLATE_DISK_GB
    if free_gb >= required_gb:
        summary = f"{datastore.name} has {free_gb} GB free, and the install needs up to {required_gb} GB."
        return make_pass_finding(datastore.path, summary)
    is_thick = site.config.platform.get("diskType").text in ("thick", "eagerZeroedThick")
    is_fatal = is_thick or free_gb < _IMAGE_GB * (len(vms) + template_count)
    impact = "the machines cannot be created" if is_fatal else "thin disks may fill it and stop all its VMs"
    return Finding(
        FAIL if is_fatal else WARN,
        datastore.path,
        f"{datastore.name} has too little free space for {len(vms)} machines, so {impact}.",
        expected=f"{required_gb} GB free",
        observed=f"{free_gb} GB free",
        remedy=f"Free {required_gb - free_gb} GB, or choose another datastore.",
    )


def _evaluate_compute(cluster: Entity, vms: list[_PlannedVm]) -> Finding:
    hosts = [host.esxi for host in vms[0].placement.hosts if host.esxi]
    max_cpus = max(vm.cpus for vm in vms)
    max_threads = max(host.threads for host in hosts)
    required_mb = sum(vm.memory_mb for vm in vms)
    free_mb = sum(host.memory_mb - host.used_memory_mb for host in hosts)
    remedy = "Choose another cluster, or make the machine pools smaller."
    if not max_threads:
        return make_skip_finding(cluster.path, "vCenter does not report the hosts' hardware.")
    if max_cpus > max_threads:
        summary = f"No host of {cluster.name} can start a machine with {max_cpus} vCPUs."
        return Finding(FAIL, cluster.path, summary, f"{max_cpus} threads on one host", f"at most {max_threads}", remedy)
    if required_mb > free_mb:
        summary = f"{cluster.name} has less free memory than {len(vms)} machines need, so its hosts may swap."
        return Finding(WARN, cluster.path, summary, f"{required_mb >> 10} GB free", f"{free_mb >> 10} GB free", remedy)
    summary = f"{cluster.name} has {free_mb >> 10} GB of memory free, and the install needs {required_mb >> 10} GB."
    return make_pass_finding(cluster.path, summary)


@dataclass
class _ExistingVm:
    placement: Placement
    entity: Entity
    details: VmDetails
    node: Node | None
    # Its MAC address or its folder identifies it as a node of this cluster.
    is_certain: bool


def _iter_existing_vms(site: Site) -> Iterator[_ExistingVm]:
    for placement in site.vsphere.placements:
        folder = placement.get_entity(FOLDER)
        for entity in placement.list_in_datacenter(VM):
            if not entity.machine or entity.machine.is_template:
                continue
            is_in_folder = bool(folder and entity.path.startswith(f"{folder.path}/"))
            mac_matches = [node for node in site.nodes if node.mac in entity.machine.macs]
            # Outside the folder, a VM with the same name and a different MAC belongs to another cluster.
            name_matches = [
                node
                for node in site.nodes
                if is_named_for(entity.name, node.short_name, site.plan.name) and (is_in_folder or not node.mac)
            ]
            node = next(iter(mac_matches or name_matches), None)
            is_certain = bool(node and not node.inferred and (mac_matches or (is_in_folder and not node.mac)))
            if node or (is_in_folder and not site.nodes):
                yield _ExistingVm(placement, entity, entity.machine, node, is_certain)


@check(
    "vsphere.vms",
    title="The user-provisioned VMs meet the node requirements",
    reason="Applies if the installer creates no machines. A VM is matched by the node's name, optionally prefixed "
    "with the cluster name, or by its folder. Fails if disk.EnableUUID is not set, if the VM is below the minimum "
    "size or hardware version, or if another VM in the datacenter has the same name. The first two problems cause "
    "only a warning unless the VM's MAC address, or else its folder, identifies it as a node of this cluster.",
    remedy="Power the VM off, and correct or rename it.",
    requirements=(require_inventory, MACHINES, require_nodes),
    applies=lambda site: has_vcenter(site) and site.plan.method != "ipi",
    live=True,
)
def check_vms(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_placements(site, causes)
    vms = list({(vm.placement.domain.server.label, vm.entity.id): vm for vm in _iter_existing_vms(site)}.values())
    identified_nodes = [vm.node for vm in vms if vm.is_certain]
    vms = [vm for vm in vms if vm.is_certain or vm.node not in identified_nodes]
    findings = list(_find_duplicate_names(vms))
    for vm in vms:
        findings += _evaluate_vm(site, vm)
    yield from findings
    missing_names = [node.name for node in site.nodes if all(vm.node != node for vm in vms)]
    if site.vsphere.placements and (missing_names or not vms):
        if missing_names:
            remedy = "Run again once they are created."
        else:
            remedy = f"{get_nodes_remedy(site.plan)} Or set their folder in install-config."
        summary = f"No VM was found for {format_list(missing_names, 'the nodes')}."
        yield make_skip_finding(format_list(missing_names, site.plan.domain), summary, remedy)
    if vms and not findings:
        summary = f"{format_list(vm.entity.name for vm in vms)} meet the node requirements."
        node_names = remove_duplicates(vm.node.name for vm in vms if vm.node)
        yield replace(make_pass_finding(site.plan.domain, summary), nodes=node_names)


def _find_duplicate_names(vms: list[_ExistingVm]) -> Iterator[Finding]:
    vm_by_name = {(id(vm.placement), vm.entity.name): vm for vm in vms}
    for vm in vm_by_name.values():
        name = vm.entity.name
        paths = [entity.path for entity in vm.placement.list_in_datacenter(VM) if entity.name == name]
        if len(paths) > 1:
            summary = f"Several VMs in the datacenter are named {name}, so the cluster cannot identify the node's VM."
            finding = Finding(FAIL, name, summary, "one VM of that name", format_list(paths), "Rename one of them.")
            yield finding.downgrade_if_inferred(not vm.node or vm.node.inferred, NODES_ARE_INFERRED)


def _evaluate_vm(site: Site, vm: _ExistingVm) -> Iterator[Finding]:
    advice = "To confirm that the VM belongs to this cluster, set the node's mac, or the folder in install-config."
    node_names = [vm.node.name] if vm.node else []
    for finding in (_find_missing_disk_uuid(site, vm), _find_undersized_hardware(site, vm)):
        if finding:
            yield replace(finding, nodes=node_names).downgrade_if_inferred(not vm.is_certain, advice)


def _find_missing_disk_uuid(site: Site, vm: _ExistingVm) -> Finding | None:
    if vm.details.has_disk_uuid:
        return None
    path = vm.entity.path
    return Finding(
        FAIL,
        path,
        f"disk.EnableUUID is not set on {vm.entity.name}, so no volume can be mounted on it.",
        expected="disk.EnableUUID=TRUE",
        observed="not TRUE",
        remedy=f"Power it off, then:\ngovc vm.change -vm {shlex.quote(path)} -e disk.EnableUUID=TRUE",
        fix=make_vcenter_fix(site, vm.placement, node=vm.node, disk_uuid=[path]) if vm.details.powered_off else None,
    )


def _find_undersized_hardware(site: Site, vm: _ExistingVm) -> Finding | None:
    role = vm.node.role if vm.node else "worker"
    pool = "master" if role in ("master", "bootstrap") else "worker"
    min_cpus, min_memory_mb, min_disk_gb = get_minimum_resources(site, pool)
    min_hardware = next(version for releases, version in versions.VM_HARDWARE if site.config.is_version_in(releases))
    sizes = (
        ("{} vCPUs", vm.details.cpus, min_cpus),
        ("{} MB of memory", vm.details.memory_mb, min_memory_mb),
        ("{} GB of disk", vm.details.disk_gb, min_disk_gb),
        ("hardware version {}", vm.details.hardware, min_hardware),
    )
    shortfalls = [(template, actual, minimum) for template, actual, minimum in sizes if actual < minimum]
    if not shortfalls:
        return None
    return Finding(
        FAIL,
        vm.entity.path,
        f"{vm.entity.name} is below the minimum size or hardware version for a {role}.",
        expected="at least " + ", ".join(template.format(minimum) for template, _, minimum in shortfalls),
        observed=", ".join(template.format(actual) for template, actual, _ in shortfalls),
        remedy="Power the VM off, and increase these values.",
    )
