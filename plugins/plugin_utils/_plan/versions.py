"""Differences between releases of OpenShift and OKD. Each range contains the 4.x minor versions that it applies to.

The ranges come from the installer's source code for 4.10 to 4.22. If one starts at 10, older source was not compared.
"""

from __future__ import annotations

import re

NEWEST = "4.22"
ASSUMED = "assumed: the newest known"
_MINOR_VERSION_LIMIT = 1000


def get_minor_version(version: str) -> int:
    match = re.match(r"4\.(\d{1,3})", version)
    return int(match[1]) if match else _MINOR_VERSION_LIMIT - 1


def get_minor_release(version: str) -> str:
    return ".".join(re.findall(r"\d+", version)[:2])


def is_okd(version: str) -> bool:
    return "okd" in version.lower()


def make_range_from(minor: int) -> range:
    return range(minor, _MINOR_VERSION_LIMIT)


def find_required_tld_fix(version: str) -> str:
    """Return the first patch release that accepts digits in the TLD, if `version` may be older. Otherwise return ""."""
    minor = get_minor_version(version)
    fixed_patch, fix_date = _ANY_TLD_SINCE.get(minor, (0, ""))
    okd_match = re.search(r"okd-(\d{4}-\d\d-\d\d)", version)
    patch_match = re.match(r"4\.\d+\.(\d{1,4})", version)
    patch = int(patch_match[1]) if patch_match else 0
    is_fixed = okd_match[1] > fix_date if okd_match else patch >= fixed_patch
    return "" if is_fixed else f"4.{minor}.{fixed_patch}"


# By minor version: the first patch release known to have the corrected Ingress schema, and the date of that fix.
_ANY_TLD_SINCE = {8: (44, "2022-06-10"), 9: (33, "2022-05-09"), 10: (13, "2022-04-26")}
ALWAYS = make_range_from(0)
NEVER = range(0)

DUPLICATE_KEYS_FATAL = make_range_from(10)
UNKNOWN_KEYS_FATAL = {10, *make_range_from(22)}
# Keys that older installers do not know.
KEY_SINCE = {
    "capabilities": 11, "additionalTrustBundlePolicy": 12, "featureSet": 12, "apiVIPs": 12, "ingressVIPs": 12,
    "api_vips": 12, "ingress_vips": 12, "vcenters": 12, "failureDomains": 12, "cpuPartitioningMode": 13,
    "loadBalancer": 13, "imageDigestSources": 14, "featureGates": 14, "controlPlanePort": 14, "external": 14,
    "ovnKubernetesConfig": 18, "additionalNTPServers": 18, "arbiter": 19, "fencing": 19,
    "bootArtifactsBaseURL": 14, "networkDevice": 14, "clusterNetworkMTU": 15, "tagIDs": 16, "minimalISO": 18,
    "nodeNetworking": 18, "hostGroup": 19, "diskSetup": 20, "dnsRecordsType": 21, "sourcePolicy": 21, "bmcVerifyCA": 21,
    "management": 22, "osImageStream": 22, "provisioningNetworkGateway": 22,
}  # fmt: skip

OLD_API_VERSIONS = ("v1beta3", "v1beta4")
_POOL = r"(controlPlane|compute\[\d+\])\.platform\.openstack|platform\.openstack\.defaultMachinePlatform"
# The deprecated field's path, its replacement, and the minor version that deprecated it.
DEPRECATED = (
    (r"networking\.clusterNetworks", "clusterNetwork", 0),
    (r"networking\.clusterNetworks?\[\d+\]\.hostSubnetLength", "hostPrefix", 0),
    (r"networking\.machineCIDR", "machineNetwork", 0),
    (r"networking\.serviceCIDR", "serviceNetwork", 0),
    (r"networking\.type", "networkType", 0),
    (r"imageContentSources", "imageDigestSources", 14),
    (r"platform\.\w+\.apiVIP", "apiVIPs", 12),
    (r"platform\.\w+\.ingressVIP", "ingressVIPs", 12),
    (r"platform\.ovirt\.api_vip", "api_vips", 12),
    (r"platform\.ovirt\.ingress_vip", "ingress_vips", 12),
    (r"platform\.vsphere\.vCenter", "vcenters", 13),
    (r"platform\.baremetal\.provisioningHostIP", "clusterProvisioningIP", 10),
    (r"platform\.baremetal\.provisioningDHCPExternal", "provisioningNetwork", 10),
    (r"platform\.openstack\.lbFloatingIP", "apiFloatingIP", 10),
    (r"platform\.openstack\.computeFlavor", "defaultMachinePlatform.type", 10),
    (r"platform\.openstack\.machinesSubnet", "controlPlanePort", 14),
    (r"platform\.openstack\.(region|trunkSupport|octaviaSupport)", "", 10),
    (rf"({_POOL})\.rootVolume\.type", "types", 14),
)

# The minor version from which each capability can be disabled.
CAPABILITIES = {
    "baremetal": 11, "marketplace": 11, "openshift-samples": 11, "Console": 12, "Insights": 12, "Storage": 12,
    "CSISnapshot": 12, "NodeTuning": 13, "MachineAPI": 14, "Build": 14, "DeploymentConfig": 14, "ImageRegistry": 14,
    "OperatorLifecycleManager": 15, "CloudCredential": 15, "Ingress": 16, "CloudControllerManager": 16,
    "OperatorLifecycleManagerV1": 18,
}  # fmt: skip
# The minor versions that have a baselineCapabilitySet named v4.N.
CAPABILITY_SETS = range(11, 19)

NO_DOT_IN_NAME = make_range_from(11)
CINDER_NEEDED = make_range_from(10)
OVN_BY_DEFAULT = make_range_from(12)
SDN_DEPRECATED = make_range_from(14)
SDN_REMOVED = make_range_from(15)
SDN_NOT_ON_SINGLE_NODE = make_range_from(11)
ONE_HOST_PREFIX = make_range_from(19)
# The subnets that OVN-Kubernetes reserves.
OVN_RESERVED = (
    ("join", ("100.64.0.0/16", "fd98::/64"), ALWAYS),
    ("transit", ("100.88.0.0/16", "fd97::/64"), make_range_from(14)),
    ("masquerade", ("169.254.0.0/17", "fd69::/112"), make_range_from(17)),
    ("masquerade", ("169.254.169.0/29", "fd69::/125"), range(17)),
)

# Platforms that are not listed support IPv6 in every release.
IPV6 = {
    "vsphere": make_range_from(12),
    "openstack": make_range_from(12),
    "ovirt": make_range_from(12),
    "nutanix": make_range_from(12),
}
IPV6_FIRST = {
    "baremetal": make_range_from(13),
    "vsphere": make_range_from(14),
    "openstack": make_range_from(15),
    "none": make_range_from(22),
    "external": make_range_from(22),
}
# Later patch releases of these versions may allow IPv6 as the primary family.
IPV6_FIRST_UNCERTAIN = {"none": range(19, 22), "external": range(19, 22)}
VIP_FAMILY_ENFORCED = make_range_from(10)
USER_MANAGED_VIPS_EXEMPT = make_range_from(15)

FOUR_OR_FIVE_MASTERS = make_range_from(18)
TWO_MASTERS = make_range_from(19)
DATACENTER_LISTED = make_range_from(22)
FULL_VSPHERE_PATHS = make_range_from(13)
SMALL_SINGLE_NODE = make_range_from(22)
ALL_SSH_KEYS_PARSED = make_range_from(20)
OVN_RESERVED_REJECTED = make_range_from(19)
USER_MANAGED_VIPS_MAY_BE_POOLED = make_range_from(21)
AGENT_READS_HOSTS = make_range_from(15)
AGENT_COUNTS_HOSTS = make_range_from(13)
REAL_INTERFACE_NAMES = make_range_from(17)
QUOTED_MTU_REJECTED = make_range_from(20)
HOSTS_OPTIONAL_WITHOUT_MACHINE_API = make_range_from(17)

MISSING_FOLDER_CREATED = make_range_from(16)
STRICT_TAG_PLACEMENT = make_range_from(19)
# The minimum vCenter and ESXi version, and whether an older one breaks the install or is only unsupported.
VSPHERE = ((make_range_from(11), "7.0.2", True), (ALWAYS, "6.5", True), (make_range_from(16), "8.0.1", False))
VM_HARDWARE = ((make_range_from(11), 15), (ALWAYS, 13))

# The newest Ignition spec that each release's machines support.
IGNITION_SPEC = ((range(6), "2.2"), (range(6, 7), "3.1"), (range(7, 10), "3.2"), (range(10, 13), "3.3"),
                 (range(13, 18), "3.4"))  # fmt: skip
# The releases whose RHCOS uses each RHEL kernel. OKD uses a Fedora or CentOS Stream kernel.
RHEL_KERNELS = {"el8_2": range(4, 7), "el8_3": range(7, 8), "el8_4": range(7, 11), "el8_6": range(11, 13),
                "el9_2": range(13, 16), "el9_4": range(16, 19), "el9_6": range(19, _MINOR_VERSION_LIMIT)}  # fmt: skip


def find_replacement_field(path: str) -> tuple[str, int] | None:
    """Return the replacement of the deprecated field at `path`, and the minor version that deprecated it."""
    return next(((new, minor) for old, new, minor in DEPRECATED if re.fullmatch(old, path)), None)
