"""Validates the machine, cluster and service networks in install-config."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import (
    filter_by_family,
    get_address_family,
    is_in_network,
    overlaps_any_network,
    parse_network,
    remove_duplicates,
)
from ..._plan import versions
from ..._plan.host_network import get_address
from ..._plan.networks import CLUSTER, MACHINE, SERVICE, NetworkEntry, normalize_cidr
from ..._plan.tree import Value
from ..._site.config import OVN, SDN
from ..._site.inputs import get_nodes_remedy
from ..._site.site import Site
from ..access import NODES_ARE_INFERRED
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_skip_finding
from ..requirements import require_external_names, require_node_resolvers, require_nodes
from .baremetal import DEFAULT_PROVISIONING_CIDR, uses_provisioning
from .common import complete_findings, make_config_finding, make_config_fix

_MIN_SERVICE_PREFIX = {4: 12, 6: 108}
_MAX_HOST_PREFIX = 25
_DOCKER_BRIDGE = "172.17.0.0/16"


def get_network_values(site: Site) -> list[Value]:
    return [entry.value for entries in site.config.networks.values() for entry in entries]


def _get_join_subnets(site: Site) -> list[NetworkEntry]:
    """Return the configured internalJoinSubnet, as a list of zero or one entries."""
    value = site.config.root.get("networking", "ovnKubernetesConfig", "ipv4", "internalJoinSubnet")
    return [NetworkEntry(value.key, value, normalize_cidr(value.text))] if value else []


@check(
    "config.cidr",
    title="Each network is well formed, and large enough",
    reason="Fails if a CIDR is malformed or has host bits set, if a service network is too large, if hostPrefix is "
    "invalid for its network, or if the cluster or machine network is too small for the number of nodes.",
    remedy="Correct the CIDR or hostPrefix.",
)
def check_cidr(site: Site, causes: Causes) -> Iterator[Finding]:
    entries = [*itertools.chain(*site.config.networks.values()), *_get_join_subnets(site)]
    findings = [finding for entry in entries if not entry.value.has_wrong_type for finding in _validate_cidr(entry)]
    cluster_entries = [entry for entry in site.config.get_valid_networks(CLUSTER) if not entry.has_prefix_type_error]
    prefix_findings = [
        finding for entry in cluster_entries for finding in _validate_host_prefix(site, entry, cluster_entries)
    ]
    findings += prefix_findings
    if all(finding.status != FAIL for finding in prefix_findings):
        findings += _validate_capacity(site, cluster_entries)
    checked_values = [*get_network_values(site), site.config.root.get("networking", CLUSTER)]
    summary = "The networks are well formed, and large enough for the nodes."
    yield from complete_findings(site, findings, checked_values, summary)


def _validate_cidr(entry: NetworkEntry) -> Iterator[Finding]:
    value = entry.value
    if not entry.network:
        expected = "an address and a prefix length, such as 192.0.2.0/24"
        yield make_config_finding(FAIL, value, f"{value.path} is not a valid CIDR.", expected)
        return
    network = parse_network(entry.network)
    min_prefix = _MIN_SERVICE_PREFIX[network.version]
    if not entry.is_default and get_address(value) != str(network.network_address):
        yield make_config_finding(
            FAIL, value, f"{value.text} has host bits set.", entry.network, f"Use {entry.network}."
        )
    elif network.network_address.is_unspecified:
        summary = "A network cannot start at the all-zero address."
        yield make_config_finding(FAIL, value, summary, "a non-zero network address")
    elif entry.kind == SERVICE and network.prefixlen < min_prefix:
        summary = "The service network is too large for the API server."
        yield make_config_finding(FAIL, value, summary, f"/{min_prefix} or longer")


def _validate_host_prefix(site: Site, entry: NetworkEntry, cluster_entries: list[NetworkEntry]) -> Iterator[Finding]:
    """Yield a finding for the first hostPrefix rule that `entry` violates."""
    network = parse_network(entry.network)
    prefix = entry.host_prefix
    if not prefix and site.config.network_type not in (OVN, SDN):
        return
    first_entry = next(other for other in cluster_entries if get_address_family(other.network) == network.version)
    status = FAIL
    if 0 <= prefix < network.prefixlen:
        problem = f"assigns each node a subnet larger than {entry.network}"
        expected = f"at least {network.prefixlen}"
    elif not 0 <= prefix <= network.max_prefixlen:
        problem = "is not a valid prefix length"
        expected = f"at least {network.prefixlen}"
    elif network.version == 6 and prefix != 64:
        problem = "is not supported for IPv6"
        expected = "64"
    elif prefix != first_entry.host_prefix and site.config.is_version_in(versions.ONE_HOST_PREFIX):
        problem = f"differs from that of {first_entry.network}, which {site.config.release} rejects"
        expected = str(first_entry.host_prefix)
    elif network.version == 4 and prefix > _MAX_HOST_PREFIX:
        status = FAIL if site.plan.method == "agent" else WARN
        problem = "gives each node too few pod addresses"
        expected = f"at most {_MAX_HOST_PREFIX}"
    else:
        return
    summary = f"hostPrefix {prefix} {problem}." if prefix else f"{entry.network} has no hostPrefix."
    remedy = "Use a larger network, or correct hostPrefix."
    yield make_config_finding(status, entry.value, summary, f"hostPrefix {expected}", remedy)


def _validate_capacity(site: Site, cluster_entries: list[NetworkEntry]) -> Iterator[Finding]:
    plan = site.plan
    node_count = max(plan.master_count + plan.worker_count, sum(node.role != "bootstrap" for node in plan.nodes))
    for family in (4, 6):
        yield from _validate_cluster_capacity(site, cluster_entries, family, node_count)
        yield from _validate_machine_capacity(site, family, node_count)


def _validate_cluster_capacity(
    site: Site, cluster_entries: list[NetworkEntry], family: int, node_count: int
) -> Iterator[Finding]:
    entries = [entry for entry in cluster_entries if get_address_family(entry.network) == family and entry.host_prefix]
    subnet_count = sum(2 ** (entry.host_prefix - parse_network(entry.network).prefixlen) for entry in entries)
    if entries and subnet_count < node_count:
        summary = f"The cluster network has subnets for {subnet_count} nodes, but the cluster has {node_count}."
        remedy = "Use a larger network, or increase hostPrefix."
        yield make_config_finding(FAIL, entries[0].value, summary, f"subnets for {node_count} nodes", remedy)
    for join in _get_join_subnets(site):
        if family == 4 and join.network and parse_network(join.network).num_addresses - 3 <= subnet_count:
            expected = f"more than {subnet_count + 3} addresses"
            yield make_config_finding(FAIL, join.value, "The join subnet is too small.", expected)


def _validate_machine_capacity(site: Site, family: int, node_count: int) -> Iterator[Finding]:
    entries = [
        entry for entry in site.config.get_valid_networks(MACHINE) if get_address_family(entry.network) == family
    ]
    address_count = sum(max(parse_network(entry.network).num_addresses - 2, 1) for entry in entries)
    required_count = node_count
    if site.plan.managed_vips:
        required_count += len(filter_by_family(family, site.plan.vips))
    if entries and address_count < required_count:
        summary = f"The machine network has {address_count} addresses, but nodes and VIPs need {required_count}."
        remedy = "Set machineNetwork to the nodes' entire subnet."
        yield make_config_finding(FAIL, entries[0].value, summary, f"at least {required_count} addresses", remedy)


@check(
    "config.cidr_overlap",
    title="The cluster's networks do not overlap each other or required addresses",
    reason="Fails if the machine, cluster and service networks overlap each other or a range that OVN-Kubernetes "
    "reserves, or if a cluster-internal network contains the address of a node, a resolver, vCenter, the proxy or a "
    "mirror. Warns for an overlap with Docker's default bridge and, before 4.19, with OVN's join and transit subnets, "
    "which a manifest can change.",
    remedy="Move the cluster or service network to a range that the site does not use.",
    requirements=(require_nodes, require_node_resolvers, require_external_names),
)
def check_cidr_overlap(site: Site, causes: Causes) -> Iterator[Finding]:
    entries = [*site.config.get_valid_networks(), *(join for join in _get_join_subnets(site) if join.network)]
    reserved = _get_reserved_networks(site)
    findings = []
    for first, second in itertools.combinations(entries, 2):
        if overlaps_any_network(first.network, second.network):
            value = first.value if second.is_default else second.value
            summary = f"{second.label} overlaps {first.label}."
            findings.append(make_config_finding(FAIL, value, summary, "networks that do not overlap"))
    findings += _find_provisioning_overlaps(site)
    for entry in entries:
        findings += _find_reserved_overlaps(site, entry, reserved)
    if all(finding.status != FAIL for finding in findings):
        findings += _find_shadowed_addresses(site, entries, reserved)
    yield from complete_findings(site, findings, get_network_values(site), "No networks overlap.")
    unresolved = [label for label, addresses in site.node_network.external_hosts.items() if not addresses]
    if unresolved and site.plan.has_site_checks:
        labels = format_list(unresolved)
        remedy = "Run without preflight_offline, and use hostnames that the nodes can resolve."
        yield make_skip_finding(labels, f"The address of {labels} is not known.", remedy)


def _find_provisioning_overlaps(site: Site) -> Iterator[Finding]:
    config = site.config
    if site.plan.platform != "baremetal" or config.platform.get("provisioningNetwork").text == "Disabled":
        return
    value = config.platform.get("provisioningNetworkCIDR")
    default_cidr = DEFAULT_PROVISIONING_CIDR if uses_provisioning(config) else ""
    cidr = normalize_cidr(value.text or default_cidr)
    label = "The provisioning network" if value else "The default provisioning network"
    status = FAIL if uses_provisioning(config) else WARN
    for entry in config.get_valid_networks(MACHINE):
        if cidr and overlaps_any_network(entry.network, cidr):
            yield make_config_finding(status, value, f"{label} {cidr} overlaps {entry.label}.", "a separate network")


def _find_reserved_overlaps(site: Site, entry: NetworkEntry, reserved: dict[str, str]) -> Iterator[Finding]:
    for cidr, label in reserved.items():
        if overlaps_any_network(entry.network, cidr):
            status = FAIL if _is_overlap_fatal(site, cidr) else WARN
            summary = f"{entry.label} overlaps {label}."
            yield make_config_finding(status, entry.value, summary, f"a network outside {cidr}")
    if overlaps_any_network(entry.network, _DOCKER_BRIDGE):
        summary = f"{entry.label} overlaps Docker's default bridge, so hosts that run Docker cannot reach it."
        yield make_config_finding(WARN, entry.value, summary, f"a network outside {_DOCKER_BRIDGE}")


def _is_overlap_fatal(site: Site, reserved: str) -> bool:
    """Return whether overlapping `reserved` fails. Before 4.19, a manifest can move the join and transit subnets."""
    return site.config.is_version_in(versions.OVN_RESERVED_REJECTED) or not reserved.startswith(("100.", "fd9"))


def _get_reserved_networks(site: Site) -> dict[str, str]:
    """Return the CIDRs that OVN-Kubernetes reserves in this release, each with a description."""
    config = site.config
    return {
        cidr: f"{cidr}, the {name} subnet of OVN-Kubernetes in {config.release}"
        for name, networks, releases in versions.OVN_RESERVED
        for cidr in networks
        if config.network_type == OVN and config.is_version_in(releases)
        if not (name == "join" and get_address_family(cidr) == 4 and _get_join_subnets(site))
    }


def _get_required_addresses(site: Site) -> dict[str, list[str]]:
    """Return the site addresses that pods must reach, by a description of their owner."""
    addresses_by_owner = dict(site.node_network.external_hosts)
    for node in site.plan.all_nodes:
        addresses_by_owner[f"the node {node.name}"] = node.addresses
    addresses_by_owner["a resolver of the nodes"] = site.dns.resolver_addresses
    known_addresses = set(itertools.chain(*addresses_by_owner.values()))
    for network in site.config.host_networks:
        for address in network.addresses:
            is_new = address.text and address.text not in known_addresses
            addresses_by_owner[f"the interface at {address.value.location}"] = [address.text] if is_new else []
    provisioning_address = get_address(site.config.platform.get("provisioningNetworkCIDR"))
    if provisioning_address:
        addresses_by_owner["the provisioning network"] = [provisioning_address]
    return addresses_by_owner


def _find_shadowed_addresses(site: Site, entries: list[NetworkEntry], reserved: dict[str, str]) -> Iterator[Finding]:
    """Yield a finding for each cluster-internal network in `entries` or `reserved` that contains a site address."""
    addresses_by_owner = _get_required_addresses(site)
    internal_networks = [(entry.network, entry.label, entry.value) for entry in entries if entry.kind != MACHINE]
    internal_networks += [(cidr, label, site.config.network_type_value) for cidr, label in reserved.items()]
    for cidr, label, value in internal_networks:
        shadowed = [
            f"{owner} ({address})"
            for owner, addresses in addresses_by_owner.items()
            for address in addresses
            if is_in_network(address, cidr)
        ]
        if shadowed:
            yield Finding(
                FAIL if cidr not in reserved or _is_overlap_fatal(site, cidr) else WARN,
                str(value.location),
                f"Pods cannot reach {format_list(shadowed)}, which is in {label}.",
                expected=f"no site address in {cidr}",
                observed=format_list(shadowed),
                remedy="Give it an address outside that range." if cidr in reserved else f"Change {value.path}.",
            )


@check(
    "config.machine_network",
    title="machineNetwork contains the nodes",
    reason="machineNetwork selects each node's IP address, and is exempt from the proxy. Fails if a node is outside "
    "it. If it is omitted, the installer uses 10.0.0.0/16; a mismatch then causes only a warning, unless a proxy or "
    "VIPs depend on it.",
    remedy="Set machineNetwork to the nodes' network.",
    requirements=(require_nodes,),
    applies=lambda site: (
        site.plan.has_site_checks
        and (site.plan.platform != "openstack" or site.plan.nodes)
        and not site.config.is_network_detected_by_hub
    ),
)
def check_machine_network(site: Site, causes: Causes) -> Iterator[Finding]:
    plan = site.plan
    entries = site.config.networks[MACHINE]
    cidrs = [entry.network for entry in entries]
    if not all(cidrs):
        subject = str(entries[0].value.location)
        yield make_skip_finding(subject, "machineNetwork is malformed.", "See config.cidr and config.syntax.")
        return
    is_default = entries[0].is_default
    node_addresses = {}
    for node in site.nodes:
        for family in plan.families:
            addresses = filter_by_family(family, node.addresses)
            if addresses:
                node_addresses[f"{node.name} ({format_list(addresses)})"] = addresses
    vips = {f"the VIP {vip}": [vip] for vip in plan.vips} if plan.managed_vips and is_default else {}
    outside = {
        label: addresses
        for label, addresses in {**node_addresses, **vips}.items()
        if not any(is_in_network(address, *cidrs) for address in addresses)
    }
    if outside:
        includes_vips = any(label in vips for label in outside)
        finding = _make_outside_finding(site, entries, outside, includes_vips)
        if len(outside) < len(node_addresses):
            finding = _move_finding_to_host(site, finding, outside)
        are_nodes_inferred = not any(node.addresses for node in plan.nodes)
        yield finding.downgrade_if_inferred(are_nodes_inferred and not includes_vips, NODES_ARE_INFERRED)
    elif node_addresses or vips:
        labels = format_list(entry.label for entry in entries)
        yield from complete_findings(site, [], [], f"{labels} contains the nodes.")
    elif is_default and site.networks and not any(overlaps_any_network(network, *cidrs) for network in site.networks):
        outside = {f"the network {format_list(site.networks)}": []}
        finding = _make_outside_finding(site, entries, outside, includes_vips=False)
        yield finding.downgrade_if_inferred(True, NODES_ARE_INFERRED)
    else:
        yield make_skip_finding(plan.domain, "No node address is known.", get_nodes_remedy(site.plan))


def _move_finding_to_host(site: Site, finding: Finding, outside: dict[str, list[str]]) -> Finding:
    """Move `finding` to the host's address: if the other hosts are in machineNetwork, it is probably a typo."""
    outside_addresses = set(itertools.chain(*outside.values()))
    values = [
        address.value
        for network in site.config.host_networks
        for address in network.addresses
        if address.text in outside_addresses
    ]
    if not values:
        return finding
    paths = format_list(value.path for value in values)
    remedy = f"Correct {paths}. If the address is correct, add its network to machineNetwork."
    return replace(finding, subject=str(values[0].location), remedy=remedy, fix=None)


def _make_outside_finding(
    site: Site, entries: list[NetworkEntry], outside: dict[str, list[str]], includes_vips: bool
) -> Finding:
    """Return the finding for the labelled addresses in `outside`, which the machine network `entries` lack."""
    labels = format_list(entry.label for entry in entries)
    summary = f"{labels} does not contain {format_list(outside)}"
    status = FAIL
    if includes_vips and site.config.vips_must_be_inside:
        summary += ", so the installer rejects the VIPs."
    elif site.plan.inputs.proxies:
        summary += ", so traffic between nodes goes through the proxy."
    elif not entries[0].is_default:
        summary += ", so nodes and etcd may select the wrong address, or none."
    else:
        status = WARN
        summary += ". The install can succeed, but a proxy that is added later will not work."
    desired_cidrs = _derive_machine_networks(site, outside)
    lines = [f"    - cidr: {cidr}" for cidr in desired_cidrs or ["<network>"]]
    return Finding(
        status,
        str(entries[0].value.location),
        summary,
        expected=format_list(site.known_networks if desired_cidrs else [], "the nodes' network"),
        observed=labels,
        remedy="\n".join(["Set:", "networking:", "  machineNetwork:", *lines]),
        fix=make_config_fix(site, machine_networks=desired_cidrs) if desired_cidrs else None,
        cause_keys=[MACHINE],
    )


def _derive_machine_networks(site: Site, outside: dict[str, list[str]]) -> list[str]:
    """Return a machineNetwork list that includes the addresses in `outside`, or [] if it cannot be derived safely."""
    observed_cidrs = site.known_networks
    for addresses in outside.values():
        if not any(is_in_network(address, *observed_cidrs) for address in addresses):
            return []
    internal_cidrs = [entry.network for entry in site.config.get_valid_networks(CLUSTER, SERVICE)]
    if any(overlaps_any_network(cidr, *internal_cidrs) for cidr in observed_cidrs):
        return []
    if not set(site.plan.families) <= set(map(get_address_family, observed_cidrs)):
        return []
    # Only a family's sole entry is certainly wrong. One of several may be intended for nodes that are added later.
    retained_cidrs = []
    for cidr in site.plan.machine_networks:
        family = get_address_family(cidr)
        if family not in site.plan.families or len(filter_by_family(family, site.plan.machine_networks)) > 1:
            retained_cidrs.append(cidr)
    if any(overlaps_any_network(cidr, *retained_cidrs) for cidr in observed_cidrs if cidr not in retained_cidrs):
        return []
    return remove_duplicates([*observed_cidrs, *retained_cidrs])
