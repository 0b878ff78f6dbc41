"""Checks of flavors and of the project's quota."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..._evidence import openstack
from ..._evidence.openstack import Cloud, Flavor
from ..._site.site import Site
from ..access import is_before_install
from ..areas import INSTALLER
from ..check import check
from ..config.common import make_config_finding
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .access import iter_cloud_or_failure, report_access_failure

# vCPUs and MB of memory.
_MINIMUM_BY_ROLE = {"master": (4, 16384), "worker": (2, 8192)}
_MIN_DISK_GB = 25
_DOCUMENTED_DISK_GB = 100
_REGISTRY_VOLUME_GB = 100
# The Neutron resources that the installer creates in addition to the machines' ports.
_INSTALLER_RESOURCES = {"ports": 4, "security_groups": 2, "security_group_rules": 56}
_UNITS = {"cores": "vCPUs", "ram": "MB of memory", "gigabytes": "GB of volumes", "floating_ips": "floating IPs"}


@check(
    "openstack.flavors",
    title="The flavors exist and are large enough",
    reason="Fails if a flavor is missing or ambiguous, has less than 4 vCPUs and 16384 MB for masters or 2 vCPUs and "
    "8192 MB for workers, or if the disk or root volume is smaller than 25 GB. Warns below 100 GB. The size of "
    "bare-metal flavors is not checked.",
    remedy="Use a larger flavor; the finding lists suitable ones.",
    requirements=(openstack.FLAVORS,),
    live=True,
    responsible_team=INSTALLER,
)
def check_flavors(site: Site, causes: Causes) -> Iterator[Finding]:
    for cloud in iter_cloud_or_failure(site, causes, openstack.FLAVORS):
        if isinstance(cloud, Finding):
            yield cloud
        else:
            findings = [_evaluate_flavor(site, cloud, role) for role in site.openstack.machine_counts]
            yield from {finding.summary: finding for finding in findings}.values()


def _list_shortfalls(site: Site, role: str, flavor: Flavor) -> list[str]:
    if flavor.is_bare_metal:
        return []
    min_cpus, min_memory_mb = _MINIMUM_BY_ROLE[role]
    min_disk_gb = 0 if site.openstack.get_root_volume_gb(role) else _MIN_DISK_GB
    sizes = (
        (flavor.vcpus, min_cpus, "vCPUs"),
        (flavor.memory_mb, min_memory_mb, "MB of memory"),
        (flavor.disk_gb, min_disk_gb, "GB of disk"),
    )
    return [f"{actual} {unit} (minimum {minimum})" for actual, minimum, unit in sizes if actual < minimum]


def _evaluate_flavor(site: Site, cloud: Cloud, role: str) -> Finding:
    value = site.openstack.get_flavor_value(role)
    matches = site.openstack.find_flavors(role)
    suitable = [flavor for flavor in cloud.flavors if not _list_shortfalls(site, role, flavor)]
    suitable.sort(key=lambda flavor: (flavor.vcpus, flavor.memory_mb))
    if suitable:
        remedy = f"Use one of: {format_list(flavor.name for flavor in suitable)}."
    else:
        remedy = "Ask the cloud's operator for a larger flavor."
    if len(matches) != 1:
        if value:
            summary = f"The cloud has {'several flavors' if matches else 'no flavor'} named {value.text}."
        else:
            summary = f"No flavor is set for a {role}."
        return make_config_finding(FAIL, value, summary, "one of the cloud's flavors", remedy)
    flavor = matches[0]
    if shortfalls := _list_shortfalls(site, role, flavor):
        summary = f"The flavor {flavor.name} is too small for a {role}: {'; '.join(shortfalls)}."
        return make_config_finding(FAIL, value, summary, "a larger flavor", remedy)
    volume_gb = site.openstack.get_root_volume_gb(role)
    disk_gb = volume_gb or flavor.disk_gb
    if disk_gb < _DOCUMENTED_DISK_GB and (volume_gb or not flavor.is_bare_metal):
        setting = site.config.get_machine_setting(role, "rootVolume.size") if volume_gb else value
        source = "The root volume" if volume_gb else f"The flavor {flavor.name}"
        return make_config_finding(
            FAIL if disk_gb < _MIN_DISK_GB else WARN,
            setting,
            f"{source} has only {disk_gb} GB of disk.",
            f"{_DOCUMENTED_DISK_GB} GB",
            "Set a larger rootVolume or flavor.",
        )
    return make_pass_finding(flavor.name, f"The flavor {flavor.name} is large enough for a {role}.")


def _compute_peak_usage(site: Site, cloud: Cloud) -> dict[str, Counter[str]]:
    """Return the install's peak usage by quota part.

    Unlike the installer's quota validation, this includes the bootstrap machine, floating IPs and volumes.
    """
    view = site.openstack
    compute = Counter[str]()
    network = Counter[str]()
    storage = Counter[str]()
    for role, count in view.machine_counts.items():
        if role == "master":
            machine_count = count + 1  # Includes the bootstrap machine.
            server_group_count = 1
        else:
            machine_count = count
            server_group_count = max(len(site.config.get_machine_setting(role, "zones").items), 1)
        compute.update(instances=machine_count, server_groups=server_group_count)
        for flavor in view.find_flavors(role)[:1]:
            compute.update(cores=machine_count * flavor.vcpus, ram=machine_count * flavor.memory_mb)
        layers = site.config.get_machine_layers(role)
        extra_network_count = max(len(layer.get("additionalNetworkIDs").items) for layer in layers)
        network["ports"] += machine_count * (1 + extra_network_count)
        volume_gb = view.get_root_volume_gb(role)
        storage.update(volumes=machine_count if volume_gb else 0, gigabytes=machine_count * volume_gb)
    compute["server_group_members"] = site.plan.master_count
    if "object-store" not in cloud.services:
        storage.update(volumes=1, gigabytes=_REGISTRY_VOLUME_GB)
    has_external_network = bool(view.section.get("externalNetwork"))
    network["floating_ips"] = 1 if has_external_network else 0  # For the bootstrap machine.
    if not view.is_user_provisioned:
        network.update(_INSTALLER_RESOURCES)
        if not view.subnet_values:
            network.update(networks=1, subnets=1, routers=1 if has_external_network else 0)
    # Unary plus drops the zero counts.
    return {openstack.COMPUTE_QUOTA: +compute, openstack.NETWORK_QUOTA: +network, openstack.VOLUME_QUOTA: +storage}


@check(
    "openstack.quota",
    title="The project's free quota covers the install's peak usage",
    reason="Runs before the install. Counts all machines, including bootstrap, with their ports and root volumes, the "
    "bootstrap floating IP, the Neutron resources that the installer creates and, without Swift, 100 GB for the image "
    "registry. Fails if less is free; -1 means unlimited. Warns instead for user-provisioned machines, which may "
    "already exist.",
    remedy="Request a higher quota, or delete unused resources.",
    requirements=(
        openstack.FLAVORS,
        openstack.COMPUTE_QUOTA,
        openstack.VOLUME_QUOTA,
        openstack.NETWORK_QUOTA,
        openstack.GROUPS,
    ),
    applies=is_before_install,
    live=True,
)
def check_quota(site: Site, causes: Causes) -> Iterator[Finding]:
    for cloud in iter_cloud_or_failure(site, causes):
        if isinstance(cloud, Finding):
            yield cloud
            continue
        if any(not site.openstack.find_flavors(role) for role in site.openstack.machine_counts):
            summary = "vCPUs and memory were not counted, because a flavor was not found."
            yield make_skip_finding(cloud.project, summary, "See openstack.flavors.")
        for part, required in _compute_peak_usage(site, cloud).items():
            if not required:
                continue
            is_only_registry = part == openstack.VOLUME_QUOTA and required["gigabytes"] == _REGISTRY_VOLUME_GB
            if is_only_registry and part in cloud.part_failures:
                detail = cloud.part_failures[part].detail
                yield make_skip_finding("Cinder", f"The quota for the image registry's volume is unknown: {detail}.")
            elif failure := report_access_failure(site, causes, part):
                yield failure
            else:
                yield from _compare_quotas(site, cloud, required)


def _compare_quotas(site: Site, cloud: Cloud, required: Counter[str]) -> Iterator[Finding]:
    quotas = {name: cloud.quotas[name] for name in required if name in cloud.quotas}
    exceeded = {
        name: quota
        for name, quota in quotas.items()
        if quota.limit > openstack.UNLIMITED and quota.limit - quota.used < required[name]
    }
    if unreported := [name for name in required if name not in quotas]:
        summary = f"The cloud reports no quota for {format_list(unreported)}."
        yield make_skip_finding(cloud.project, summary, "Check it manually.")
    if not exceeded:
        amounts = format_list(f"{required[name]} {_format_unit(name)}" for name in quotas)
        yield make_pass_finding(cloud.project, f"The free quota covers {amounts}.")
        return
    # Current usage may already include user-provisioned machines, so for those only the limit itself is conclusive.
    exceeds_limit = any(quota.limit < required[name] for name, quota in exceeded.items())
    options = " ".join(f"{_format_option(name)} {quota.used + required[name]}" for name, quota in exceeded.items())
    yield Finding(
        FAIL if exceeds_limit or not site.openstack.is_user_provisioned else WARN,
        cloud.project,
        f"The project {cloud.project} has too little quota for {format_list(map(_format_unit, exceeded))}.",
        expected=", ".join(f"{required[name]} {_format_unit(name)} free" for name in exceeded),
        observed=", ".join(
            f"{quota.used} of {quota.limit} {_format_unit(name)} in use" for name, quota in exceeded.items()
        ),
        remedy=f"Ask an administrator to run:\nopenstack quota set {options} {cloud.project_id}",
    )


def _format_unit(quota_name: str) -> str:
    return _UNITS.get(quota_name, quota_name.replace("_", " "))


def _format_option(quota_name: str) -> str:
    return "--" + quota_name.replace("security_group", "secgroup").replace("_", "-")
