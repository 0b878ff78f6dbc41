"""Validates the cluster's name, its replica counts and the size of its machines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from math import prod

from ..._plan import versions
from ..._plan.schema import SUBDOMAIN
from ..._plan.tree import Value
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, make_skip_finding
from .common import complete_findings, make_config_finding, skip_if_reported
from .platform_validation_rules import CORES
from .rules import evaluate_rules

_MAX_NAME_LENGTH = 54
_VALID_CHARACTERS = "lower-case letters, digits and inner hyphens"
# vCPUs, MB of memory and GB of disk.
_MIN_RESOURCES = {"master": (4, 16000, 100), "worker": (2, 8000, 100)}
_SINGLE_NODE_CPUS = 8
_MIN_OPENSTACK_DISK_GB = 25


@check(
    "config.name",
    title="The cluster's name and domain are valid",
    reason="metadata.name and baseDomain must be lower-case DNS names, and the name at most 54 characters long. On "
    "vSphere, bare metal, OpenStack and Nutanix the name must not contain a dot; on GCP and Azure it must start with a "
    "letter. In early patch releases of 4.8 to 4.10, the top-level domain must contain only letters.",
    remedy="Correct the name, and the DNS records that contain it.",
)
def check_name(site: Site, causes: Causes) -> Iterator[Finding]:
    plan = site.plan
    name = site.config.root.get("metadata", "name")
    base_domain = site.config.root.get("baseDomain")
    errors = ((name, _validate_name(site, name.text)), (base_domain, _validate_base_domain(site, base_domain.text)))
    findings = []
    for value, error in errors:
        if value.has_wrong_type:
            continue
        if not value:
            finding = make_config_finding(FAIL, value, f"{value.path} is missing.", "a name")
            findings.append(skip_if_reported(causes, value, finding))
        elif error:
            summary = f"{value.path} {error}."
            findings.append(make_config_finding(FAIL, value, summary, "a name that the installer accepts"))
    fixed_in = versions.find_required_tld_fix(plan.version)
    if not findings and fixed_in and plan.base_domain and not re.search(r"(^|\.)[a-z]{2,}$", plan.base_domain):
        summary = (
            f"Before {fixed_in}, the console and OAuth routes under this domain are rejected as invalid hostnames."
        )
        expected = "a top-level domain of two or more letters, without digits or hyphens"
        remedy = f"Choose another domain, or install {fixed_in} or later and set preflight_version to the full version."
        findings.append(make_config_finding(FAIL, base_domain, summary, expected, remedy))
    yield from complete_findings(site, findings, [name, base_domain], f"{plan.domain} is a valid name.")


def _validate_name(site: Site, name: str) -> str:
    """Return why `name` is not a valid metadata.name, or an empty string."""
    platform = site.plan.platform
    if not SUBDOMAIN.fullmatch(name) or not site.plan.name:
        return f"must contain only {_VALID_CHARACTERS}"
    if len(name) > _MAX_NAME_LENGTH:
        return f"must have at most {_MAX_NAME_LENGTH} characters"
    is_dot_forbidden = platform in ("vsphere", "baremetal", "openstack", "nutanix")
    if "." in name and is_dot_forbidden and site.config.is_version_in(versions.NO_DOT_IN_NAME):
        return f"must not contain a dot on {platform}"
    if platform in ("gcp", "azure") and not name[0].isalpha():
        return "must start with a letter"
    return ""


def _validate_base_domain(site: Site, base_domain: str) -> str:
    """Return why `base_domain` is not a valid baseDomain, or an empty string."""
    if not SUBDOMAIN.fullmatch(base_domain.removesuffix(".")) or not site.plan.base_domain:
        return f"must contain only {_VALID_CHARACTERS}"
    if len(site.plan.name + site.plan.base_domain) >= 180:
        return "is too long for the cluster's DNS names"
    return ""


@check(
    "config.replicas",
    title="The machine pools and replica counts are valid",
    reason="Fails for zero masters, for two masters without an arbiter or fencing, for a compute pool that is not "
    "named worker, for replica counts that the install method rejects, and for too few bare-metal hosts. Warns if the "
    "number of listed masters differs from controlPlane.replicas.",
    remedy="Correct replicas, or the list of hosts.",
)
def check_replicas(site: Site, causes: Causes) -> Iterator[Finding]:
    compute = site.config.root.get("compute")
    pools = [site.config.root.get("controlPlane"), *compute.items]
    checked_values = [pool.get("replicas") for pool in pools]
    if compute.has_wrong_type:
        checked_values.append(compute)
    findings = list(_validate_pools(site))
    if not any(value.has_wrong_type for value in checked_values):
        findings += _validate_control_plane(site)
        findings += _compare_host_counts(site)
    summary = f"{site.plan.master_count} masters and {site.plan.worker_count} workers are a valid topology."
    yield from complete_findings(site, findings, checked_values, summary)


def _validate_pools(site: Site) -> Iterator[Finding]:
    control_plane_name = site.config.root.get("controlPlane", "name")
    if control_plane_name.text not in ("", "master"):
        yield make_config_finding(WARN, control_plane_name, "The control plane pool is always named master.", "master")
    valid_names = ("worker", "edge") if site.plan.platform == "aws" else ("worker",)
    seen_names = set()
    for pool in site.config.root.get("compute").items:
        if pool.has_wrong_type:
            continue
        name = pool.get("name")
        if name.text in seen_names or name.text not in valid_names:
            yield make_config_finding(
                FAIL, name, "compute accepts only one pool, named worker.", "one pool named worker"
            )
        if pool.get("replicas").get_int(0) < 0:
            yield make_config_finding(FAIL, pool.get("replicas"), "replicas cannot be negative.", "0 or more")
        seen_names.add(name.text)


def _validate_control_plane(site: Site) -> Iterator[Finding]:
    """Yield a finding for the first topology rule that the master count violates."""
    plan = site.plan
    config = site.config
    master_count = plan.master_count
    has_arbiter = bool(config.root.get("arbiter"))
    is_agent_single_node = config.is_agent and master_count == 1
    max_count = 5 if config.is_version_in(versions.FOUR_OR_FIVE_MASTERS) and plan.platform != "openstack" else 3
    status = FAIL
    if master_count < 1:
        summary = "A cluster requires at least one master."
    elif master_count == 2 and not has_arbiter and not config.root.get("controlPlane", "fencing"):
        summary = "Two masters require an arbiter or fencing for etcd quorum."
    elif master_count == 2 and not config.is_version_in(versions.TWO_MASTERS):
        summary = f"{config.release} does not support two masters."
    elif master_count > max_count:
        is_enforced = config.is_agent or (plan.platform == "openstack" and plan.method == "ipi")
        status = FAIL if is_enforced else WARN
        summary = f"On this platform, {config.release} supports up to {max_count} masters."
    elif master_count == 1 and has_arbiter:
        summary = "An arbiter requires at least two masters."
    elif plan.bootstrap_in_place and master_count != 1:
        summary = "bootstrapInPlace requires exactly one master."
    elif plan.bootstrap_in_place and plan.platform == "baremetal":
        summary = "bootstrapInPlace requires platform none."
    elif is_agent_single_node and plan.worker_count > 0 and not config.is_for_hub:
        summary = "With one master, the agent-based installer requires compute replicas 0; the default is 3."
    elif is_agent_single_node and plan.platform not in ("none", "external"):
        summary = "The agent-based installer supports a single node only on platform none or external."
    else:
        return
    expected = "3 masters, or another topology that this release and install method support"
    yield make_config_finding(status, config.root.get("controlPlane", "replicas"), summary, expected)


def _compare_host_counts(site: Site) -> Iterator[Finding]:
    plan = site.plan
    config = site.config
    hosts = config.platform.get("hosts")
    listed_master_count = sum(node.role == "master" for node in plan.nodes)
    roles = [host.get("role").text for host in hosts.items]
    missing_count = sum(max(count - roles.count(role), 0) for role, count in config.replicas.items())
    is_baremetal_ipi = plan.platform == "baremetal" and plan.method == "ipi"
    agent_counts_hosts = config.is_agent and config.is_version_in(versions.AGENT_COUNTS_HOSTS) and config.hosts
    if is_baremetal_ipi and roles and missing_count > roles.count(""):
        summary = f"The {len(roles)} hosts are not enough for the replica counts."
        expected = f"{plan.master_count} masters and {plan.worker_count} workers"
        yield make_config_finding(FAIL, hosts, summary, expected, "Add hosts, or reduce replicas.")
    elif is_baremetal_ipi and not roles and _requires_hosts(site):
        remedy = "List the hosts. For an agent-based install, put agent-config.yaml in the same directory instead."
        yield make_skip_finding(str(hosts.location), "platform.baremetal lists no hosts to count.", remedy)
    elif agent_counts_hosts and listed_master_count > plan.master_count:
        return  # config.agent reports it.
    elif listed_master_count and plan.master_count and listed_master_count != plan.master_count:
        summary = f"controlPlane.replicas is {plan.master_count}, but {listed_master_count} listed nodes are masters."
        remedy = "Correct replicas or the list of nodes. Bootstrap waits until that many masters have joined."
        replicas = config.root.get("controlPlane", "replicas")
        yield make_config_finding(WARN, replicas, summary, str(listed_master_count), remedy)


def _requires_hosts(site: Site) -> bool:
    if "MachineAPI" in site.config.capabilities:
        return True
    return not site.config.is_version_in(versions.HOSTS_OPTIONAL_WITHOUT_MACHINE_API)


@check(
    "config.resources",
    title="Machine pools meet the minimum resource requirements",
    reason="Applies to the pools that the installer creates. Fails if masters have less than 4 vCPUs, 16 GB of memory "
    "or 100 GB of disk, if workers have less than 2 vCPUs, 8 GB or 100 GB, or if cpus is not a multiple of "
    "coresPerSocket (default 4). On OpenStack, a root volume of at least 25 GB but under 100 GB causes only a "
    "warning.",
    remedy="Increase the value.",
    applies=lambda site: (
        site.plan.method == "ipi" and site.plan.platform in ("vsphere", "nutanix", "ovirt", "openstack")
    ),
)
def check_resources(site: Site, causes: Causes) -> Iterator[Finding]:
    roles = ["master", "worker"] if site.plan.worker_count else ["master"]
    findings = [finding for role in roles for finding in _find_insufficient_resources(site, role)]
    findings = findings or evaluate_rules(site.config, site.config.root, [CORES])
    layers = [layer for role in roles for layer in site.config.get_machine_layers(role)]
    yield from complete_findings(site, findings, layers, "No pool is configured below the minimum.")


def get_minimum_resources(site: Site, role: str) -> tuple[int, int, int]:
    """Return the minimum vCPUs, MB of memory and GB of disk for `role`."""
    cpus, memory, disk = _MIN_RESOURCES[role]
    is_single_node = role == "master" and site.plan.single_node and not site.plan.worker_count
    if is_single_node and not site.config.is_version_in(versions.SMALL_SINGLE_NODE):
        cpus = _SINGLE_NODE_CPUS
    return cpus, memory, disk


def _find_insufficient_resources(site: Site, role: str) -> Iterator[Finding]:
    get_setting = partial(site.config.get_machine_setting, role)
    min_cpus, min_memory, min_disk = get_minimum_resources(site, role)
    cores = get_setting("cpus", "cpu.cores")
    cpu_multiplier = prod(get_setting(f"cpu.{key}").get_int(1) for key in ("sockets", "threads"))
    memory = get_setting("memoryMB", "memoryMiB")
    disk = get_setting("osDisk.diskSizeGB", "osDisk.diskSizeGiB", "osDisk.sizeGB", "rootVolume.size")
    resources: list[tuple[Value, int, int, str]] = [
        (cores, cores.get_int(0) * cpu_multiplier, min_cpus, "vCPUs"),
        (memory, memory.get_int(0), min_memory, "MB of memory"),
        (disk, disk.get_int(0), min_disk, "GB of disk"),
    ]
    for value, amount, minimum, unit in resources:
        if value and amount < minimum:
            status = WARN if value.key == "size" and amount >= _MIN_OPENSTACK_DISK_GB else FAIL
            summary = f"A {role} gets {amount} {unit}, which is below the minimum."
            yield make_config_finding(status, value, summary, f"at least {minimum}")
