"""The installer's validation rules for the vSphere, OpenStack, Nutanix and oVirt sections of install-config."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ..._plan import versions
from ..._plan.networks import normalize_cidr
from ..._plan.tree import Value
from ..._plan.versions import make_range_from
from ..._site.config import ConfigView
from .rules import (
    ADDRESS,
    HOST,
    UUID,
    ValidationRule,
    Validator,
    apply_at_path,
    apply_if,
    expect_condition,
    expect_keys,
    expect_max_items,
    expect_one_of,
    expect_pattern,
    expect_range,
    expect_text,
    expect_unique,
    reject_value,
)
from .validation_rules import POOLS, is_agent_install, is_non_agent_install, make_feature_gate_rule

_VSPHERE = "platform.vsphere"
_DOMAINS = "platform.vsphere.failureDomains"
_OPENSTACK = "platform.openstack"
_NUTANIX = "platform.nutanix"
_OVIRT = "platform.ovirt"
_DEFAULT_CPUS = 4
_DEFAULT_CORES = 4
# The top-level folder of a vSphere datacenter that contains each kind of object.
_INVENTORY_ROOTS = {"computeCluster": "host", "datastore": "datastore", "folder": "vm", "resourcePool": "host"}


def _make_pool_paths(platform: str, path: str = "") -> str:
    """Return the paths of `path` in every machine pool and in defaultMachinePlatform of `platform`."""
    return f"{POOLS}.platform.{platform}.{path} platform.{platform}.defaultMachinePlatform.{path}"


def _has_deprecated_fields(config: ConfigView) -> bool:
    section = config.platform
    return not section.get("vcenters") and any(map(section.get, ("vCenter", "username", "password", "datacenter")))


def _is_ipi(config: ConfigView) -> bool:
    return config.plan.method == "ipi"


def _validate_cores(pool: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    """Validate cpus and coresPerSocket in `pool`. The installer uses its defaults here, not defaultMachinePlatform."""
    cpus = pool.get("cpus")
    cores = pool.get("coresPerSocket")
    cpu_count = max(cpus.get_int(0), 0) or _DEFAULT_CPUS
    cores_per_socket = max(cores.get_int(0), 0) or _DEFAULT_CORES
    if cpu_count % cores_per_socket == 0 or cpus.has_wrong_type or cores.has_wrong_type:
        return
    if cores:
        yield cores, f"a divisor of cpus ({cpu_count})"
    else:
        yield cpus, f"a multiple of coresPerSocket (default {cores_per_socket})"


def _validate_inventory_paths(topology: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    """Validate the vSphere paths in `topology`. From 4.13, the installer expands bare names, except resourcePool."""
    datacenter = topology.get("datacenter").text or config.platform.get("datacenter").text or "<datacenter>"
    cluster = topology.get("computeCluster").text
    expands_names = config.is_version_in(versions.FULL_VSPHERE_PATHS)
    for key, root_name in _INVENTORY_ROOTS.items():
        value = topology.get(key)
        is_expanded = expands_names and key != "resourcePool" and not value.text.startswith("/")
        if not value.text or is_expanded or (key == "datastore" and not expands_names):
            continue
        pattern = f"/(.*?)/{root_name}/"
        if key == "resourcePool":
            pattern += "(.*?)/"
        match = re.match(pattern, value.text)
        is_in_datacenter = match and (match[1] in datacenter if root_name == "host" else datacenter in value.text)
        if not match or not (is_in_datacenter or datacenter == "<datacenter>"):
            yield value, f"a full path that starts with /{datacenter.strip('/')}/{root_name}/"
        elif key == "resourcePool" and cluster and match[2] not in cluster:
            yield value, f"in the cluster {cluster}"


def _validate_deprecated_paths(section: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    if config.is_version_in(versions.FULL_VSPHERE_PATHS):
        if not section.get("failureDomains"):
            yield from _validate_inventory_paths(section, config)
        return
    datacenter = section.get("datacenter").text
    cluster = section.get("cluster").text
    prefixes = {"folder": f"/{datacenter}/vm/", "resourcePool": f"/{datacenter}/host/{cluster}/Resources/"}
    for key, prefix in prefixes.items():
        value = section.get(key)
        if value.text and not value.text.startswith(prefix):
            yield value, f"a full path that starts with {prefix}"


def _expect_reference(path: str, expected: str) -> Validator:
    """Require that a value equals one of the values at `path` in install-config."""
    return expect_condition(
        expected, lambda value, config: any(value.text == target.text for target in config.root.select(path))
    )


def _validate_zone_types(domain: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    region = domain.get("regionType")
    zone = domain.get("zoneType")
    if region or zone:
        yield from expect_keys("regionType zoneType")(domain, config)
    if zone.text == "HostGroup":
        yield from expect_keys("topology.hostGroup")(domain, config)
    if region.text == "HostGroup" or (region.text == "ComputeCluster" and zone.text != "HostGroup"):
        yield region, "Datacenter, or ComputeCluster if zoneType is HostGroup"


def _validate_host_counts(hosts: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    expected_counts = {"bootstrap": 1, "control-plane": config.plan.master_count, "compute": config.plan.worker_count}
    counts = Counter(host.get("role").text for host in hosts.items)
    has_valid_roles = counts.keys() <= expected_counts.keys()
    if has_valid_roles and any(counts[role] != count for role, count in expected_counts.items()):
        yield hosts, "a list of " + ", ".join(f"{count} {role}" for role, count in expected_counts.items())


def _validate_root_volume(pool: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    volume = pool.get("rootVolume")
    if not volume or volume.has_wrong_type:
        return
    zones = pool.get("zones").items
    if zones:
        yield from expect_keys("zones")(volume, config)
    if not volume.get("type"):
        yield from expect_keys("types")(volume, config)
    types = volume.get("types")
    if len(zones) > 1 and len(types.items) not in (0, 1, len(zones)):
        yield types, "a list of one type, or of one type per zone"


def _validate_optional_vcenter(vcenter: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    """Require all keys of `vcenter` if it has any. An agent-based install accepts an empty entry."""
    if any(map(vcenter.get, ("server", "user", "password", "datacenters"))):
        yield from _VCENTER_KEYS(vcenter, config)


_VCENTER_KEYS = expect_keys("server user password datacenters")
_DEPRECATED_VCENTER_KEYS = expect_keys("vCenter username password datacenter")
_CIDR = expect_text("an address with a prefix length", normalize_cidr)
_PRISM_VALIDATORS = (
    expect_keys("address port"),
    apply_at_path("address", HOST),
    apply_at_path("port", expect_range(1, 65535)),
)
_SUBNET_VALIDATORS = (
    expect_keys("subnetUUIDs"),
    apply_at_path("subnetUUIDs", expect_condition("a list of UUIDs", lambda value, config: all(value.items))),
    apply_at_path("subnetUUIDs", expect_max_items(32)),
    apply_at_path("subnetUUIDs", expect_unique("")),
)

VSPHERE = (
    ValidationRule(f"{_VSPHERE}.vcenters[].server {_VSPHERE}.vCenter", HOST),
    ValidationRule(f"{_VSPHERE}.vcenters[]", _VCENTER_KEYS, when=lambda config: not config.is_agent),
    ValidationRule(
        f"{_VSPHERE}.vcenters[]",
        _validate_optional_vcenter,
        make_range_from(15),
        is_agent_install,
    ),
    ValidationRule(f"{_VSPHERE}.vcenters", expect_max_items(1), range(17)),
    ValidationRule(
        _VSPHERE,
        _DEPRECATED_VCENTER_KEYS,
        when=lambda config: (
            _has_deprecated_fields(config)
            and (not config.is_agent or config.is_version_in(make_range_from(15)))
            and not (config.platform.get("failureDomains") and config.is_version_in(make_range_from(13)))
        ),
    ),
    ValidationRule(
        _VSPHERE,
        expect_keys("vCenter username password"),
        when=lambda config: _has_deprecated_fields(config) and not config.is_agent,
    ),
    ValidationRule(
        _VSPHERE,
        expect_keys("defaultDatastore"),
        when=lambda config: (
            _has_deprecated_fields(config) and not config.is_agent and not config.platform.get("failureDomains")
        ),
    ),
    ValidationRule(
        _VSPHERE,
        apply_if("vcenters", "", expect_keys("failureDomains")),
        when=lambda config: not config.is_agent and not config.platform.get("defaultDatastore"),
    ),
    ValidationRule(_VSPHERE, _validate_deprecated_paths, when=is_non_agent_install),
    ValidationRule(f"{_VSPHERE}.diskType", expect_one_of("thin thick eagerZeroedThick")),
    ValidationRule(f"{_DOMAINS}[]", expect_keys("name region zone")),
    ValidationRule(
        f"{_DOMAINS}[]",
        expect_keys("topology.datastore"),
        when=lambda config: config.is_version_in(make_range_from(13)) or not config.platform.get("defaultDatastore"),
    ),
    ValidationRule(
        f"{_DOMAINS}[]",
        expect_keys("server topology.datacenter"),
        when=lambda config: (
            config.platform.get("vcenters")
            and (config.is_version_in(make_range_from(13)) or not _has_deprecated_fields(config))
        ),
    ),
    ValidationRule(
        f"{_DOMAINS}[]",
        expect_keys("topology.computeCluster topology.networks"),
        when=lambda config: not config.platform.get("vCenter"),
    ),
    ValidationRule(
        f"{_DOMAINS}[]",
        expect_keys("topology.folder"),
        make_range_from(15),
        lambda config: config.is_agent and config.platform_api_hosts,
    ),
    ValidationRule(
        _VSPHERE,
        expect_keys("folder"),
        make_range_from(15),
        lambda config: config.is_agent and config.platform_api_hosts and not config.platform.get("failureDomains"),
    ),
    ValidationRule(
        f"{_DOMAINS}[].server",
        _expect_reference(f"{_VSPHERE}.vcenters[].server", "a server in vcenters"),
        when=lambda config: config.platform.get("vcenters"),
    ),
    ValidationRule(f"{_DOMAINS}[].topology", _validate_inventory_paths),
    ValidationRule(f"{_DOMAINS}[].topology.networks", expect_max_items(1), range(15, 18)),
    ValidationRule(_DOMAINS, expect_unique("name"), make_range_from(15)),
    ValidationRule(_DOMAINS, expect_unique("zone", "region"), make_range_from(20)),
    ValidationRule(f"{_DOMAINS}[]", _validate_zone_types, make_range_from(19)),
    ValidationRule(f"{_DOMAINS}[].topology.networks|tagIDs", expect_max_items(10), make_range_from(16)),
    ValidationRule(
        f"{_DOMAINS}[].topology.tagIDs[]",
        expect_pattern(
            r"urn:vmomi:InventoryServiceTag:[0-9A-Fa-f-]{36}:[^:]+", "urn:vmomi:InventoryServiceTag:<UUID>:GLOBAL"
        ),
        make_range_from(16),
    ),
    ValidationRule(
        f"{_DOMAINS}[].topology.template",
        expect_condition(
            "omitted if clusterOSImage is set", lambda value, config: not config.platform.get("clusterOSImage")
        ),
        make_range_from(21),
    ),
    ValidationRule(
        f"{_VSPHERE}.nodeNetworking.internal|external.network",
        _expect_reference(f"{_DOMAINS}[].topology.networks[]", "a failure domain's network"),
        make_range_from(18),
    ),
    ValidationRule(
        f"{_VSPHERE}.nodeNetworking.internal|external.networkSubnetCidr[]|excludeNetworkSubnetCidr[]",
        _CIDR,
        make_range_from(18),
    ),
    ValidationRule(
        f"{_VSPHERE}.hosts[]", expect_keys("role networkDevice.ipAddrs"), make_range_from(14), is_non_agent_install
    ),
    ValidationRule(
        f"{_VSPHERE}.hosts[].role",
        expect_one_of("bootstrap control-plane compute"),
        make_range_from(14),
        is_non_agent_install,
    ),
    ValidationRule(f"{_VSPHERE}.hosts", _validate_host_counts, make_range_from(14), is_non_agent_install),
    ValidationRule(
        f"{_VSPHERE}.hosts[].failureDomain",
        _expect_reference(f"{_DOMAINS}[].name", "a failure domain's name"),
        make_range_from(14),
        is_non_agent_install,
    ),
    ValidationRule(
        f"{_VSPHERE}.hosts[].networkDevice.nameservers", expect_max_items(3), make_range_from(14), is_non_agent_install
    ),
    ValidationRule(
        f"{POOLS}.platform.vsphere.cpus|memoryMB {POOLS}.platform.vsphere.osDisk.diskSizeGB",
        expect_range(0),
        when=lambda config: not _is_ipi(config),
    ),
    ValidationRule(f"{POOLS}.platform.vsphere.coresPerSocket", expect_range(0)),
    ValidationRule(
        f"{POOLS}.platform.vsphere", _validate_cores, make_range_from(12), lambda config: not _is_ipi(config)
    ),
    ValidationRule(
        f"{POOLS}.platform.vsphere.zones[]",
        _expect_reference(f"{_DOMAINS}[].name", "a failure domain's name"),
        make_range_from(12),
    ),
    ValidationRule(
        f"{POOLS}.platform.vsphere.zones[]",
        expect_pattern("[a-z]([a-z0-9.-]{0,52}[a-z0-9])?", "a lower-case name that starts with a letter"),
        make_range_from(12),
    ),
    ValidationRule(f"{POOLS}.platform.vsphere.zones", expect_unique(""), make_range_from(15)),
    ValidationRule(f"{POOLS}.platform.vsphere.dataDisks", expect_max_items(29), make_range_from(19)),
    ValidationRule(f"{POOLS}.platform.vsphere.dataDisks[]", expect_keys("name sizeGiB"), make_range_from(19)),
    ValidationRule(
        f"{POOLS}.platform.vsphere.dataDisks[].name",
        expect_pattern(r"[^\W_]([\w-]{0,78}[^\W_])?", "up to 80 letters, digits and inner hyphens or underscores"),
        make_range_from(19),
    ),
    ValidationRule(f"{POOLS}.platform.vsphere.dataDisks[].sizeGiB", expect_range(1, 16384), make_range_from(19)),
    ValidationRule(
        f"{POOLS}.platform.vsphere.dataDisks[].provisioningMode",
        expect_one_of("Thin Thick EagerlyZeroed"),
        make_range_from(19),
    ),
)
CORES = ValidationRule(f"{POOLS}.platform.vsphere", _validate_cores, make_range_from(12))

OPENSTACK = (
    ValidationRule(f"{_OPENSTACK}.externalDNS[]", ADDRESS),
    ValidationRule("compute[].platform.openstack.failureDomains", reject_value("under controlPlane"), range(13, 14)),
    ValidationRule(
        _make_pool_paths("openstack", "serverGroupPolicy"),
        expect_one_of("affinity anti-affinity soft-affinity soft-anti-affinity"),
    ),
    ValidationRule(_make_pool_paths("openstack"), _validate_root_volume, make_range_from(14)),
    ValidationRule(f"{_OPENSTACK}.controlPlanePort", expect_keys("fixedIPs"), make_range_from(17)),
    ValidationRule(f"{_OPENSTACK}.controlPlanePort.fixedIPs", expect_max_items(2), make_range_from(17)),
    ValidationRule(
        f"{_OPENSTACK}.controlPlanePort.fixedIPs[]",
        expect_condition("a subnet's id or name", lambda value, config: value.select("subnet.id|name")),
        make_range_from(17),
    ),
    ValidationRule(
        f"{_OPENSTACK}.controlPlanePort.network.id {_OPENSTACK}.controlPlanePort.fixedIPs[].subnet.id",
        UUID,
        make_range_from(14),
    ),
)

NUTANIX = (
    ValidationRule(
        _NUTANIX, expect_keys("prismCentral.endpoint prismCentral.username prismCentral.password prismElements")
    ),
    ValidationRule(f"{_NUTANIX}.prismElements", expect_max_items(1)),
    ValidationRule(f"{_NUTANIX}.prismElements[]", expect_keys("uuid endpoint")),
    *(
        ValidationRule(f"{_NUTANIX}.prismCentral|prismElements[].endpoint", validator)
        for validator in _PRISM_VALIDATORS
    ),
    *(ValidationRule(f"{_NUTANIX} {_NUTANIX}.failureDomains[]", validator) for validator in _SUBNET_VALIDATORS),
    ValidationRule(f"{_NUTANIX}.subnetUUIDs {_NUTANIX}.failureDomains[].subnetUUIDs", expect_max_items(1), range(18)),
    ValidationRule(f"{_NUTANIX}.prismAPICallTimeout", expect_range(1), make_range_from(16), is_non_agent_install),
    ValidationRule(
        f"{_NUTANIX}.failureDomains[]", expect_keys("name prismElement.uuid"), make_range_from(15), is_non_agent_install
    ),
    ValidationRule(
        f"{_NUTANIX}.failureDomains[].storageContainers[]",
        expect_keys("referenceName uuid"),
        make_range_from(17),
        is_non_agent_install,
    ),
    ValidationRule(
        f"{_NUTANIX}.failureDomains[].dataSourceImages[]",
        expect_keys("referenceName"),
        make_range_from(17),
        is_non_agent_install,
    ),
    ValidationRule(
        f"{_NUTANIX}.failureDomains[].dataSourceImages[]",
        expect_condition("an image's uuid or name", lambda value, config: value.select("uuid|name")),
        make_range_from(17),
        is_non_agent_install,
    ),
)

OVIRT = (
    ValidationRule(
        _OVIRT,
        reject_value("replaced, because 4.13 is the last release that supports oVirt"),
        make_range_from(14),
        needs_version=True,
    ),
    ValidationRule(_OVIRT, expect_keys("ovirt_cluster_id ovirt_storage_domain_id")),
    ValidationRule(
        f"{_OVIRT}.ovirt_cluster_id|ovirt_storage_domain_id|vnicProfileID "
        + _make_pool_paths("ovirt", "instanceTypeID"),
        UUID,
    ),
    ValidationRule(f"{_OVIRT}.affinityGroups[]", expect_keys("name")),
    ValidationRule(f"{_OVIRT}.affinityGroups[].priority", expect_range(0, 5)),
    ValidationRule(_make_pool_paths("ovirt", "vmType"), expect_one_of("desktop server high_performance")),
    ValidationRule(_make_pool_paths("ovirt", "autoPinningPolicy"), expect_one_of("none resize_and_pin")),
    ValidationRule(_make_pool_paths("ovirt", "hugepages"), expect_one_of("0 2048 1048576")),
    ValidationRule(_make_pool_paths("ovirt", "format"), expect_one_of("raw cow")),
    ValidationRule(_make_pool_paths("ovirt", "osDisk"), expect_keys("sizeGB")),
    ValidationRule(_make_pool_paths("ovirt", "osDisk.sizeGB"), expect_pattern("[^0].*", "above 0")),
    ValidationRule(_make_pool_paths("ovirt", "cpu"), expect_keys("cores sockets threads")),
    ValidationRule(_make_pool_paths("ovirt", "cpu.cores|sockets|threads"), expect_range(1)),
    ValidationRule(
        _make_pool_paths("ovirt"),
        apply_if("instanceTypeID", "", apply_at_path("cpu|memoryMB", reject_value("omitted if instanceTypeID is set"))),
    ),
)

GATES = (
    make_feature_gate_rule(f"{_DOMAINS}[].topology.networks", "VSphereMultiNetworks", range(18, 20), min_items=2),
    make_feature_gate_rule(f"{_VSPHERE}.nodeNetworking", "VSphereMultiNetworks", range(18, 20)),
    make_feature_gate_rule(f"{_VSPHERE}.vcenters", "VSphereMultiVCenters", range(17, 18), min_items=2),
    make_feature_gate_rule(f"{_VSPHERE}.vcenters|failureDomains {POOLS}.platform.vsphere.zones", "", range(12, 13)),
    make_feature_gate_rule("platform.baremetal|vsphere|nutanix.loadBalancer", "", range(13, 16)),
    make_feature_gate_rule(f"{_OPENSTACK}.loadBalancer", "", range(13, 14)),
    make_feature_gate_rule(f"{_OPENSTACK}.controlPlanePort", "", range(14, 15)),
    make_feature_gate_rule(f"{_DOMAINS}[].topology.hostGroup", "VSphereHostVMGroupZonal", range(19, 22)),
    make_feature_gate_rule("controlPlane|compute[].platform.vsphere.dataDisks", "VSphereMultiDisk", range(19, 20)),
)
ALL = (*VSPHERE, *OPENSTACK, *NUTANIX, *OVIRT, *GATES)
