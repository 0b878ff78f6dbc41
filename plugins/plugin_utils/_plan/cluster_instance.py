"""Converts a ClusterInstance to the equivalent install-config and agent-config. Values keep their original paths."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

from ...module_utils._addresses import overlaps_any_network
from ...module_utils._install.files import get_nested, get_nested_list
from .host_network import HostNetwork
from .schema import (
    ANY,
    BMC_URL,
    FLAG,
    HIDDEN,
    INTERFACE_MACS,
    METADATA,
    NMSTATE,
    NUMBER,
    ROOT_DEVICE,
    TEXT,
    declare_keys,
)
from .tree import WRONG_TYPE, ConfigFile, SchemaViolation, Value

KIND = "ClusterInstance"
_HUB_ONLY_KEYS = "extraAnnotations extraLabels suppressedManifests pruneManifests ignitionConfigOverride"
_NODE = {
    **declare_keys(TEXT, "hostName role bootMACAddress bootMode cpuArchitecture automatedCleaningMode ironicInspect"),
    **declare_keys(ANY, f"{_HUB_ONLY_KEYS} templateRefs nodeLabels hostRef installerArgs bmcCredentialsName"),
    "bmcAddress": BMC_URL,
    "rootDeviceHints": ROOT_DEVICE,
    "nodeNetwork": {"interfaces": INTERFACE_MACS, "config": NMSTATE},
}
SCHEMA = {
    **declare_keys(TEXT, "apiVersion kind"),
    "metadata": {**METADATA, **declare_keys(ANY, "finalizers managedFields ownerReferences")},
    "status": ANY,
    "spec": {
        **declare_keys(TEXT, "clusterName baseDomain clusterImageSetNameRef networkType platformType clusterType"),
        **declare_keys(TEXT, "cpuPartitioningMode cpuArchitecture"),
        **declare_keys([TEXT], "apiVIPs ingressVIPs additionalNTPSources"),
        **declare_keys([{"cidr": TEXT}], "machineNetwork serviceNetwork"),
        **declare_keys(HIDDEN, "sshPublicKey installConfigOverrides"),
        **declare_keys(
            ANY, f"{_HUB_ONLY_KEYS} templateRefs pullSecretRef diskEncryption extraManifestsRefs caBundleRef reinstall"
        ),
        "clusterNetwork": [{"cidr": TEXT, "hostPrefix": NUMBER}],
        "holdInstallation": FLAG,
        "proxy": {**declare_keys(HIDDEN, "httpProxy httpsProxy"), "noProxy": TEXT},
        "nodes": [_NODE],
    },
}
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def get_image_set_version(spec: Value) -> str:
    """Return the version in clusterImageSetNameRef, or "". The name contains it only by convention."""
    match = re.search(r"(?<![\d.])[45]\.\d{1,2}(\.\d{1,3})?(?![\d.])", spec.get("clusterImageSetNameRef").text)
    return match[0] if match else ""


def _make_mapping(origin: Value, **members: Value) -> Value:
    """Return a mapping of `members` with the path and location of `origin`."""
    return Value(origin.path, origin.location, True, members=members)


def _make_scalar(origin: Value, text: object) -> Value:
    """Return a scalar of `text` with the path and location of `origin`."""
    return Value(origin.path, origin.location, bool(str(text)), text=str(text))


def convert_to_config_files(file: ConfigFile, overrides: str) -> tuple[ConfigFile, ConfigFile]:
    """Return the install-config and agent-config for the ClusterInstance in `file`.

    `overrides` is the text of installConfigOverrides, which may contain secrets.
    """
    spec = file.root.get("spec")
    violations = list(file.violations)
    nodes = spec.get("nodes")
    overrides_value = spec.get("installConfigOverrides")
    try:
        parsed_overrides = json.loads(overrides or "{}")
    except (ValueError, RecursionError):
        parsed_overrides = {}
        violations.append(SchemaViolation(WRONG_TYPE, overrides_value.location, overrides_value.path, "JSON"))
    hosts = [_convert_node(node) for node in nodes.items]
    roles = [host.get("role").text for host in hosts]
    architecture = _make_scalar(spec.get("cpuArchitecture"), _ARCHITECTURES.get(spec.get("cpuArchitecture").text, ""))

    def make_pool(role: str) -> Value:
        count = replace(_make_scalar(nodes, roles.count(role)), has_wrong_type=nodes.has_wrong_type)
        return _make_mapping(nodes, name=_make_scalar(nodes, role), replicas=count, architecture=architecture)

    services = spec.get("serviceNetwork")
    platform_type = spec.get("platformType")
    platform = platform_type.text.lower() or ("baremetal" if spec.get("apiVIPs") else "none")
    vips = {key: spec.get(key) for key in ("apiVIPs", "ingressVIPs") if spec.get(key)}
    root = _make_mapping(
        spec,
        baseDomain=spec.get("baseDomain"),
        metadata=_make_mapping(spec, name=spec.get("clusterName")),
        controlPlane=make_pool("master"),
        compute=replace(nodes, items=[make_pool("worker")]),
        networking=_make_mapping(
            spec,
            networkType=_get_override(overrides_value, parsed_overrides, "networking", "networkType")
            or spec.get("networkType"),
            machineNetwork=spec.get("machineNetwork") or _infer_machine_networks(spec.get("machineNetwork"), hosts),
            clusterNetwork=spec.get("clusterNetwork"),
            serviceNetwork=replace(services, items=[entry.get("cidr") for entry in services.items]),
        ),
        platform=_make_mapping(platform_type, **{platform: _make_mapping(spec, **vips)}),
        proxy=spec.get("proxy"),
        sshKey=spec.get("sshPublicKey"),
        fips=_get_override(overrides_value, parsed_overrides, "fips"),
    )
    if "arbiter" in roles:
        root.members["arbiter"] = make_pool("arbiter")
    if get_nested(parsed_overrides, "capabilities"):
        names = [
            _make_scalar(overrides_value, name)
            for name in get_nested_list(parsed_overrides, "capabilities", "additionalEnabledCapabilities")
        ]
        root.members["capabilities"] = _make_mapping(
            overrides_value,
            baselineCapabilitySet=_get_override(
                overrides_value, parsed_overrides, "capabilities", "baselineCapabilitySet"
            ),
            additionalEnabledCapabilities=replace(overrides_value, items=names),
        )
    agent = _make_mapping(
        spec, hosts=replace(nodes, items=hosts), additionalNTPSources=spec.get("additionalNTPSources")
    )
    return ConfigFile(root, violations), ConfigFile(agent)


def _infer_machine_networks(absent_value: Value, hosts: list[Value]) -> Value:
    """Return the subnets of the interfaces of `hosts` that have a default route, as the hub does."""
    entries: dict[str, Value] = {}
    for network in map(HostNetwork, hosts):
        default_route_interfaces = {route.interface.text for route in network.routes if route.is_default}
        for address in network.addresses:
            if not address.network or address.interface.name not in default_route_interfaces:
                continue
            if not overlaps_any_network(address.network, *entries):
                entries[address.network] = _make_mapping(
                    address.value, cidr=_make_scalar(address.value, address.network)
                )
    return replace(absent_value, present=bool(entries), items=list(entries.values()))


def _get_override(origin: Value, parsed_overrides: Any, *keys: str) -> Value:
    """Return the string or boolean at `keys` in `parsed_overrides`. The result is absent for other types and false."""
    override = get_nested(parsed_overrides, *keys)
    if isinstance(override, str):
        return _make_scalar(origin, override[:100])
    return _make_scalar(origin, "true" if override is True else "")


def _convert_node(node: Value) -> Value:
    host = _make_mapping(
        node,
        hostname=node.get("hostName"),
        role=node.get("role") or _make_scalar(node.get("role"), "master"),
        interfaces=node.get("nodeNetwork", "interfaces"),
        networkConfig=node.get("nodeNetwork", "config"),
        bmc=_make_mapping(node, address=node.get("bmcAddress")),
        **{key: node.get(key) for key in ("bootMACAddress", "bootMode", "rootDeviceHints")},
    )
    return replace(host, has_wrong_type=node.has_wrong_type)


def remove_node_networks(spec: Value) -> Value:
    """Return `spec` without each node's nodeNetwork, which is stored in the converted agent-config."""
    nodes = spec.get("nodes")
    stripped_nodes = [
        replace(node, members={key: value for key, value in node.members.items() if key != "nodeNetwork"})
        for node in nodes.items
    ]
    return replace(spec, members={**spec.members, "nodes": replace(nodes, items=stripped_nodes)})
