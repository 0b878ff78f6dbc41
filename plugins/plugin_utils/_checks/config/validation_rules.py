"""The platform-independent validation rules for install-config, agent-config, nodes-config and a ClusterInstance."""

from __future__ import annotations

from collections.abc import Iterator

from ..._plan import versions
from ..._plan.tree import Value
from ..._plan.versions import make_range_from
from ..._site.config import OVN, ConfigView
from .rules import (
    HOST,
    MAC,
    URL,
    ValidationRule,
    apply_at_path,
    apply_if,
    expect_condition,
    expect_keys,
    expect_max_items,
    expect_one_of,
    expect_pattern,
    expect_range,
    expect_unique,
    reject_value,
)

POOLS = "controlPlane|arbiter|compute[]"
_TWO_NODE_PLATFORMS = ("baremetal", "none", "external")
_PREVIEW_FEATURE_SETS = ("TechPreviewNoUpgrade", "DevPreviewNoUpgrade")


def is_on_premises(config: ConfigView) -> bool:
    return config.plan.has_site_checks


def is_agent_install(config: ConfigView) -> bool:
    return config.is_agent


def is_non_agent_install(config: ConfigView) -> bool:
    return not config.is_agent


def make_feature_gate_rule(
    paths: str, gate: str, releases: range, text: str = "", min_items: int = 0
) -> ValidationRule:
    """Return a rule that allows `paths` in `releases` only with a preview featureSet or the feature gate `gate`.

    With `text`, only that value is restricted. With `min_items`, only a list of at least that length is restricted.
    """

    def is_allowed(value: Value, config: ConfigView) -> bool:
        is_restricted = text in ("", value.text) and len(value.items) >= min_items
        return not is_restricted or _is_gate_enabled(config, gate)

    expected = "used with featureSet TechPreviewNoUpgrade"
    if gate:
        expected += f", or the feature gate {gate}"
    return ValidationRule(paths, expect_condition(expected, is_allowed), releases, needs_version=True)


def _is_gate_enabled(config: ConfigView, gate: str) -> bool:
    feature_set = config.root.get("featureSet").text
    if feature_set != "CustomNoUpgrade":
        return feature_set in _PREVIEW_FEATURE_SETS
    enabling_entries = [f"{gate.lower()}={true_text}" for true_text in ("true", "1", "t")]
    return any(entry.text.lower() in enabling_entries for entry in config.root.get("featureGates").items)


def _matches_control_plane_architecture(value: Value, config: ConfigView) -> bool:
    """Return whether `value` is compatible. An omitted architecture defaults to the installer's, which is unknown."""
    architecture = config.root.get("controlPlane", "architecture").text
    allows_mixed = config.plan.platform == "baremetal" and config.is_version_in(make_range_from(21))
    return architecture in ("", value.text) or (allows_mixed and (architecture, value.text) == ("amd64", "arm64"))


def _validate_credentials_mode(value: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    supported_mode = {"openstack": "Passthrough", "nutanix": "Manual"}.get(config.plan.platform)
    if value.text != supported_mode:
        yield value, supported_mode or "omitted on this platform"


def _validate_pool_platform(section: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    for name, value in section.members.items():
        if value and config.plan.platform not in (name, ""):
            yield value, f"omitted, because the cluster's platform is {config.plan.platform}"


def _validate_fencing_count(fencing: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    credentials = fencing.get("credentials")
    expected_count = 2 if config.plan.master_count == 2 else 0
    if len(credentials.items) != expected_count and not credentials.has_wrong_type and not config.root.get("arbiter"):
        yield credentials, "a list of two entries, in a cluster with two masters"


def _validate_disk_setup(pool: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    seen_types = []
    for disk in pool.get("diskSetup").items:
        disk_type = disk.get("type")
        required_key = {"user-defined": "userDefined", "etcd": "etcd", "swap": "swap"}.get(disk_type.text, "")
        yield from expect_keys(required_key)(disk, config)
        if disk_type.text in seen_types and disk_type.text != "user-defined":
            yield disk_type, "unique within its pool"
        elif disk_type.text == "etcd" and pool.path != "controlPlane":
            yield disk_type, "a type other than etcd outside the control plane"
        seen_types.append(disk_type.text)


def _supports_arbiter(value: Value, config: ConfigView) -> bool:
    platforms = _TWO_NODE_PLATFORMS if config.is_version_in(make_range_from(22)) else ("baremetal",)
    return config.plan.platform in platforms


_ARBITER_PLATFORM = expect_condition("used on platform baremetal, or from 4.22 on none or external", _supports_arbiter)
_EXTERNAL_RECORDS = expect_condition(
    "Internal unless loadBalancer.type is UserManaged",
    lambda value, config: value.text != "External" or config.platform.get("loadBalancer", "type").text == "UserManaged",
)
_VIP_PLATFORMS = "platform.baremetal|vsphere|openstack|nutanix"

INSTALL_CONFIG = (
    ValidationRule("", expect_keys("apiVersion baseDomain metadata.name")),
    ValidationRule("apiVersion", expect_one_of(" ".join(("v1", *versions.OLD_API_VERSIONS)))),
    ValidationRule(f"{POOLS}.hyperthreading", expect_one_of("Enabled Disabled")),
    ValidationRule(f"{POOLS}.architecture", expect_one_of("amd64 arm64 ppc64le s390x")),
    ValidationRule(f"{POOLS}.platform", _validate_pool_platform),
    ValidationRule(
        "compute[].architecture",
        expect_condition("the same as the control plane's", _matches_control_plane_architecture),
        when=is_on_premises,
    ),
    ValidationRule("publish", expect_one_of("External"), when=is_on_premises),
    ValidationRule(
        "operatorPublishingStrategy", reject_value("omitted on this platform"), make_range_from(15), is_on_premises
    ),
    ValidationRule("credentialsMode", _validate_credentials_mode, when=is_on_premises),
    ValidationRule("networking.clusterNetworkMTU", expect_one_of("0"), when=is_on_premises),
    ValidationRule(
        "networking.ovnKubernetesConfig",
        expect_condition(f"omitted unless networkType is {OVN}", lambda value, config: config.network_type == OVN),
        make_range_from(18),
    ),
    ValidationRule(f"{_VIP_PLATFORMS}.dnsRecordsType", _EXTERNAL_RECORDS, make_range_from(21)),
    ValidationRule("featureSet", expect_one_of("TechPreviewNoUpgrade CustomNoUpgrade LatencySensitive"), range(16)),
    ValidationRule(
        "featureSet", expect_one_of("TechPreviewNoUpgrade CustomNoUpgrade DevPreviewNoUpgrade OKD"), make_range_from(16)
    ),
    ValidationRule("platform.external", reject_value("replaced by platform none"), range(14)),
    ValidationRule(
        "featureSet",
        expect_condition(
            "a value other than OKD on OpenShift",
            lambda value, config: value.text != "OKD" or versions.is_okd(config.plan.version),
        ),
        needs_version=True,
    ),
    ValidationRule(
        "featureGates",
        expect_condition(
            "used with featureSet CustomNoUpgrade",
            lambda value, config: config.root.get("featureSet").text == "CustomNoUpgrade",
        ),
        make_range_from(14),
    ),
    ValidationRule(
        "featureGates[]",
        expect_pattern("[^=]*=(true|True|TRUE|false|False|FALSE|[tTfF01])", "Name=true or Name=false"),
        make_range_from(14),
    ),
    ValidationRule("osImageStream", expect_one_of("rhel-9 rhel-10"), make_range_from(22)),
    ValidationRule(
        "osImageStream",
        expect_condition("omitted for OKD", lambda value, config: not versions.is_okd(config.plan.version)),
        make_range_from(22),
    ),
    ValidationRule(POOLS, _validate_disk_setup, make_range_from(20)),
    ValidationRule(
        f"{POOLS}.diskSetup[].userDefined.platformDiskID",
        expect_pattern(".{1,12}", "at most 12 characters long"),
        make_range_from(20),
    ),
    ValidationRule("arbiter", _ARBITER_PLATFORM, make_range_from(19)),
    ValidationRule("arbiter.replicas", expect_range(1), make_range_from(19)),
    ValidationRule(
        "arbiter.replicas",
        expect_one_of("1"),
        make_range_from(22),
        lambda config: config.is_agent and config.plan.master_count == 2,
    ),
    ValidationRule("compute[].fencing", reject_value("under controlPlane"), make_range_from(19)),
    ValidationRule(
        "controlPlane.fencing",
        expect_condition(
            "used on platform baremetal, none or external",
            lambda value, config: config.plan.platform in _TWO_NODE_PLATFORMS,
        ),
        make_range_from(19),
    ),
    ValidationRule("controlPlane.fencing", _validate_fencing_count, make_range_from(19)),
    ValidationRule("controlPlane.fencing.credentials[]", expect_keys("address username password"), make_range_from(19)),
    ValidationRule(
        "controlPlane.fencing.credentials[]",
        expect_keys("hostName"),
        range(19, 23),
        lambda config: not config.root.select("controlPlane.fencing.credentials[].macAddress"),
    ),
    ValidationRule("controlPlane.fencing.credentials", expect_unique("address"), make_range_from(19)),
    ValidationRule("controlPlane.fencing.credentials", expect_unique("hostName"), make_range_from(19)),
    ValidationRule(
        "controlPlane.fencing.credentials[].certificateVerification",
        expect_one_of("Enabled Disabled"),
        make_range_from(20),
    ),
    ValidationRule(
        "controlPlane.fencing.credentials[].address",
        expect_pattern(r"[\w+-]*(redfish|http)[\w+-]*://.+|\w+://[^/]+:\d+/.*", "a URL"),
        make_range_from(22),
    ),
    ValidationRule(
        "controlPlane.fencing.credentials[].address",
        expect_pattern(".*redfish.*", "a Redfish address"),
        make_range_from(22),
    ),
    ValidationRule(
        "platform.openstack|ovirt|aws|azure|gcp|ibmcloud|powervs",
        reject_value("replaced by a platform that agent-based installs support"),
        when=is_agent_install,
    ),
    ValidationRule(
        "platform.nutanix",
        reject_value("replaced by a platform that agent-based installs support"),
        range(19),
        is_agent_install,
    ),
    ValidationRule(
        "controlPlane.architecture",
        expect_condition(
            "amd64 or arm64 unless the platform is none",
            lambda value, config: config.plan.platform == "none" or value.text not in ("ppc64le", "s390x"),
        ),
        make_range_from(15),
        is_agent_install,
    ),
    ValidationRule("controlPlane|compute[].architecture", expect_one_of("amd64"), range(13), is_agent_install),
    ValidationRule("controlPlane|compute[].architecture", expect_one_of("amd64 arm64"), range(15), is_agent_install),
    ValidationRule(
        "platform.none",
        expect_condition("used only for a single node", lambda value, config: config.plan.master_count == 1),
        range(14),
        is_agent_install,
    ),
    ValidationRule("platform.external.platformName", expect_one_of("oci"), range(14, 15), is_agent_install),
    ValidationRule(
        "platform.external",
        apply_if("platformName", "oci", expect_keys("cloudControllerManager")),
        make_range_from(14),
        is_agent_install,
    ),
    ValidationRule(
        "platform.external",
        apply_if("platformName", "oci", apply_at_path("cloudControllerManager", expect_one_of("External"))),
        make_range_from(14),
        is_agent_install,
    ),
    make_feature_gate_rule(f"{_VIP_PLATFORMS}.dnsRecordsType", "OnPremDNSRecords", make_range_from(21), "External"),
    make_feature_gate_rule("arbiter", "HighlyAvailableArbiter", range(19, 20)),
    make_feature_gate_rule("controlPlane.fencing", "DualReplica", range(19, 22)),
    make_feature_gate_rule("controlPlane|compute[].diskSetup", "MultiDiskSetup", make_range_from(20)),
    make_feature_gate_rule("osImageStream", "OSStreams", make_range_from(22)),
    make_feature_gate_rule(
        "controlPlane.management", "ClusterAPIControlPlaneInstall", make_range_from(22), "ClusterAPI"
    ),
    make_feature_gate_rule("compute[].management", "ClusterAPIComputeInstall", make_range_from(22), "ClusterAPI"),
)

AGENT_HOSTS = (
    ValidationRule("hosts[].interfaces[].macAddress", MAC),
    ValidationRule("hosts[].interfaces", expect_unique("name")),
    ValidationRule("additionalNTPSources[]", HOST),
    ValidationRule("bootArtifactsBaseURL", URL, make_range_from(14)),
)
AGENT_CONFIG = (
    ValidationRule("", expect_keys("apiVersion")),
    ValidationRule("apiVersion", expect_one_of("v1alpha1 v1beta1")),
    *AGENT_HOSTS,
)
NODES_CONFIG = (ValidationRule("", expect_keys("hosts")), *AGENT_HOSTS)
CLUSTER_INSTANCE = (
    ValidationRule("", expect_keys("clusterName baseDomain clusterImageSetNameRef pullSecretRef templateRefs nodes")),
    ValidationRule("nodes[]", expect_keys("hostName bmcAddress bmcCredentialsName bootMACAddress templateRefs")),
    ValidationRule("apiVIPs|ingressVIPs", expect_max_items(2)),
    ValidationRule("platformType", expect_one_of("BareMetal None VSphere Nutanix External")),
    ValidationRule("networkType", expect_one_of("OVNKubernetes OpenShiftSDN")),
    ValidationRule("clusterType", expect_one_of("SNO HighlyAvailable HighlyAvailableArbiter HostedControlPlane")),
    ValidationRule("cpuPartitioningMode", expect_one_of("None AllNodes")),
    ValidationRule("cpuArchitecture", expect_one_of("x86_64 aarch64 multi")),
)
