"""Validates the network plugin, the address families and the VIPs."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import get_address_family, is_in_network, normalize_address, parse_network
from ..._plan import versions
from ..._plan.networks import CLUSTER, MACHINE, SERVICE
from ..._plan.platforms import extract_addresses
from ..._plan.tree import Value
from ..._site.config import OVN, SDN
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_skip_finding
from ..requirements import require_vips_from_dns
from .common import complete_findings, make_config_finding, make_config_fix
from .networks import get_network_values

_BALANCER_TYPES = ("", "OpenShiftManagedDefault", "UserManaged")
# The cause key of a config.dual_stack failure.
_FAMILIES_KEY = "families"


@check(
    "config.network_type",
    title="The release can install this network plugin",
    reason="Fails for OpenShiftSDN and Kuryr from 4.15, for OpenShiftSDN with IPv6 or on a single node, and for a "
    "misspelled OVNKubernetes. Warns for OpenShiftSDN in 4.14.",
    remedy="Set networkType to OVNKubernetes.",
)
def check_network_type(site: Site, causes: Causes) -> Iterator[Finding]:
    network_type = site.config.network_type
    summary = f"The installer accepts {network_type}."
    if network_type not in (OVN, SDN, "Kuryr"):
        summary += " Its vendor's manifests are not checked."
    yield from complete_findings(site, _validate_network_type(site), [site.config.network_type_value], summary)


def _validate_network_type(site: Site) -> Iterator[Finding]:
    """Yield a finding for the first rule that networkType violates."""
    config = site.config
    network_type = config.network_type
    is_sdn = network_type == SDN
    is_single_node = site.plan.master_count == 1 and not site.plan.worker_count
    status = FAIL
    # The fix needs an explicit request if the user may really want OpenShiftSDN.
    on_request = False
    if is_sdn and 6 in config.get_address_families(SERVICE):
        problem = "does not support IPv6"
    elif _is_misspelled_plugin(network_type):
        problem = "is not the name of a network plugin, so pods get no network"
        on_request = "sdn" in network_type.lower()
    elif network_type in (SDN, "Kuryr") and config.is_version_in(versions.SDN_REMOVED):
        problem = f"cannot be installed from 4.15 on, and this is {config.release}"
        on_request = config.version_assumed
    elif is_sdn and is_single_node and config.is_version_in(versions.SDN_NOT_ON_SINGLE_NODE):
        problem = "is not supported on a single node"
    elif is_sdn and config.is_version_in(versions.SDN_DEPRECATED):
        status = WARN
        problem = "is deprecated, and is not supported after 4.16"
    else:
        return
    fix = make_config_fix(site, on_request, network_type=OVN)
    summary = f"{network_type} {problem}."
    yield make_config_finding(status, config.network_type_value, summary, OVN, f"Set networkType: {OVN}", fix)


def _is_misspelled_plugin(name: str) -> bool:
    if name in (OVN, SDN):
        return False
    return not name.isascii() or bool(difflib.get_close_matches(name.lower(), [OVN.lower(), SDN.lower()], 1, 0.8))


@check(
    "config.dual_stack",
    title="The machine, cluster and service networks use the same address families",
    reason="serviceNetwork determines whether the cluster is single or dual stack. Fails if machineNetwork or "
    "clusterNetwork lacks one of its families, if the lists start with different families, or if IPv6 is used or is "
    "the primary family where the release and platform do not support that.",
    remedy="Give each list both families, in the same order.",
)
def check_dual_stack(site: Site, causes: Causes) -> Iterator[Finding]:
    config = site.config
    if not all(entry.network for entries in config.networks.values() for entry in entries):
        yield make_skip_finding(site.plan.source, "A network is malformed.", "See config.cidr and config.syntax.")
        return
    findings = list(_validate_families(site)) or list(_validate_family_order(site))
    for finding in findings:
        if finding.status == FAIL:
            finding.cause_keys.append(_FAMILIES_KEY)
    families = " and ".join(f"IPv{family}" for family in config.get_address_families(SERVICE))
    yield from complete_findings(site, findings, get_network_values(site), f"The cluster uses {families}.")


def _validate_families(site: Site) -> Iterator[Finding]:
    config = site.config
    service_families = config.get_address_families(SERVICE)
    services = config.networks[SERVICE]
    if len(services) > len(service_families):
        summary = "There can be only one service network of each family."
        yield make_config_finding(FAIL, services[-1].value, summary, "one network per address family")
    if 6 in service_families and not config.is_version_in(versions.IPV6.get(site.plan.platform, versions.ALWAYS)):
        summary = f"{config.release} does not support IPv6 on {site.plan.platform}."
        yield make_config_finding(FAIL, services[0].value, summary, "IPv4 only")
    extra_families = []
    for kind in (MACHINE, CLUSTER):
        yield from _find_missing_families(site, kind)
        families = config.get_address_families(kind)
        if set(service_families) <= set(families):
            extra_families += [(kind, family) for family in families if family not in service_families]
    if extra_families:
        kind, family = extra_families[-1]
        is_used = kind == CLUSTER or site.plan.method == "agent" or family in map(get_address_family, site.plan.vips)
        summary = f"{kind} has an IPv{family} network, but serviceNetwork does not: dual stack is incomplete."
        remedy = f"Give all three lists an IPv{family} entry, or none."
        value = config.networks[kind][-1].value
        yield make_config_finding(FAIL if is_used else WARN, value, summary, "the same families", remedy)


def _find_missing_families(site: Site, kind: str) -> Iterator[Finding]:
    """Yield a finding for each family of the service network that the network list `kind` lacks."""
    config = site.config
    service_families = config.get_address_families(SERVICE)
    first_entry = config.networks[kind][0]
    # In a single-stack cluster, config.machine_network reports a default machineNetwork. A hub detects it itself.
    if kind == MACHINE and first_entry.is_default and (len(service_families) == 1 or config.is_for_hub):
        return
    for family in service_families:
        if family in config.get_address_families(kind):
            continue
        if len(service_families) > 1:
            summary = "The cluster is dual stack"
        else:
            summary = f"{config.networks[SERVICE][0].label} makes this an IPv{family} cluster"
        summary += f", but {kind} has no IPv{family} network."
        expected = f"an IPv{family} entry in {kind}"
        yield make_config_finding(FAIL, first_entry.value, summary, expected, f"Add one to {kind}.")


def _validate_family_order(site: Site) -> Iterator[Finding]:
    config = site.config
    platform = site.plan.platform
    first_families = {kind: config.get_address_families(kind)[0] for kind in config.networks}
    if len(config.get_address_families(SERVICE)) < 2 or 6 not in first_families.values():
        return
    allows_ipv6_first = config.is_version_in(versions.IPV6_FIRST.get(platform, versions.NEVER))
    is_mixed = 4 in first_families.values()
    # On a public cloud, ipFamily determines the order.
    if (allows_ipv6_first and not is_mixed) or not site.plan.has_site_checks:
        return
    api_vips = extract_addresses(config.vips["api"])
    if not allows_ipv6_first:
        family = 4
    elif len(api_vips) == 1:
        family = get_address_family(api_vips[0])
    else:
        family = max((4, 6), key=list(first_families.values()).count)
    status = FAIL
    if is_mixed:
        summary = "The network lists start with different families, so nodes and services have different primary IPs."
    elif config.is_version_in(versions.IPV6_FIRST_UNCERTAIN.get(platform, versions.NEVER)):
        status = WARN
        summary = f"IPv6 comes first, which {config.release} on platform {platform} may support only in later updates."
    else:
        summary = (
            f"IPv6 comes first, which {config.release} on platform {platform} does not support: "
            "pods would never reach the API."
        )
    misordered_kind = next(kind for kind, first_family in first_families.items() if first_family != family)
    yield Finding(
        status,
        str(config.networks[misordered_kind][0].value.location),
        summary,
        expected=f"IPv{family} first in every list",
        observed=", ".join(f"{kind} starts with {entries[0].network}" for kind, entries in config.networks.items()),
        remedy=f"Put the IPv{family} entry first in machineNetwork, clusterNetwork, serviceNetwork and "
        "the lists of VIPs.",
        fix=make_config_fix(site, primary_family=family),
    )


def _uses_vips(site: Site) -> bool:
    platform = site.plan.platform
    is_agent = site.plan.method == "agent"
    is_required = platform in ("baremetal", "ovirt") or (platform in ("vsphere", "nutanix") and is_agent)
    return is_required or (platform == "openstack" and not site.plan.managed_vips) or any(site.config.vips.values())


@check(
    "config.vips",
    title="The API and ingress VIPs are valid",
    reason="Fails if a required VIP is missing, malformed or outside the machine network, if the API and ingress VIPs "
    "are equal, if the first VIP's family differs from that of the first machine network, or if a VIP is a node, "
    "gateway or broadcast address. On vSphere and Nutanix, a VIP outside the machine network causes only a warning, "
    "because the installer does not validate that. On bare metal, a missing VIP is resolved from DNS.",
    remedy="Use two unused addresses in the machine network.",
    requirements=(require_vips_from_dns,),
    applies=lambda site: (
        _uses_vips(site) or site.config.platform.get("loadBalancer", "type").text not in _BALANCER_TYPES
    ),
)
def check_vips(site: Site, causes: Causes) -> Iterator[Finding]:
    config = site.config
    findings = []
    balancer_type = config.platform.get("loadBalancer", "type")
    if balancer_type.text not in _BALANCER_TYPES:
        expected = "OpenShiftManagedDefault or UserManaged"
        findings.append(make_config_finding(FAIL, balancer_type, "loadBalancer.type is invalid.", expected))
    if _uses_vips(site):
        for purpose, values in config.vips.items():
            if not values:
                findings += _validate_omitted_vip(site, causes, purpose)
            findings += _validate_vip_list(site, causes, values)
            for value in values:
                if normalize_address(value.text):
                    findings += _validate_vip_address(site, causes, value)
    checked_values = [value for key, value in config.platform.members.items() if "vip" in key.lower()]
    summary = f"The VIPs {format_list(site.plan.vips or site.node_network.vips)} are usable."
    yield from complete_findings(site, findings, checked_values, summary)


def _validate_omitted_vip(site: Site, causes: Causes, purpose: str) -> Iterator[Finding]:
    """Validate the installer's fallback for the missing VIP for `purpose` (api or ingress)."""
    plan = site.plan
    value = site.config.platform.get(f"{purpose}_vips" if plan.platform == "ovirt" else f"{purpose}VIPs")
    if value.has_wrong_type:
        return
    if not site.node_network.takes_vips_from_dns:
        has_default = plan.platform == "openstack" and plan.managed_vips
        if not has_default:
            yield make_config_finding(FAIL, value, f"This install needs a VIP for {purpose}.", "an unused address")
        return
    address = site.node_network.resolve_vip(purpose)
    name = f"api.{plan.domain}" if purpose == "api" else f"*.apps.{plan.domain}"
    if address:
        for finding in _validate_vip_address(site, causes, replace(value, text=address)):
            yield replace(finding, summary=f"{finding.summary} The installer resolves it from {name}.")
    elif any(view.for_installer and view.is_responsive for view in site.dns.views) and not plan.offline:
        summary = f"No VIP is set for {purpose}, and {name} does not resolve either."
        yield make_config_finding(FAIL, value, summary, "an unused address")
    else:
        summary = f"The installer resolves the VIP for {purpose} from {name}, which was not looked up."
        yield make_skip_finding(str(value.location), summary, f"Set {value.path}.")


def _validate_vip_list(site: Site, causes: Causes, values: list[Value]) -> Iterator[Finding]:
    config = site.config
    for value in values:
        if not normalize_address(value.text) and not value.has_wrong_type:
            yield make_config_finding(
                FAIL, value, "This VIP is not an IP address.", "an address without a prefix length"
            )
    families = [get_address_family(address) for address in extract_addresses(values)]
    if len(set(families)) < len(families):
        summary = "A VIP list can contain at most one address of each family."
        yield make_config_finding(FAIL, values[-1], summary, "one of each family")
        return
    machine_families = config.get_address_families(MACHINE)
    is_dual_stack = len(config.get_address_families(SERVICE)) == 2
    is_reordered_by_installer = site.plan.platform in ("nutanix", "ovirt") and len(families) == 2
    if not is_dual_stack or not families or not machine_families or is_reordered_by_installer:
        return
    primary_family = machine_families[0]
    if families[0] != primary_family:
        yield causes.make_dependency_skip(str(values[0].location), _FAMILIES_KEY) or make_config_finding(
            FAIL if config.is_version_in(versions.VIP_FAMILY_ENFORCED) else WARN,
            values[0],
            "The first VIP and the first machine network have different address families.",
            f"an IPv{primary_family} address first",
            fix=make_config_fix(site, primary_family=primary_family) if len(families) == 2 else None,
        )


def _validate_vip_address(site: Site, causes: Causes, value: Value) -> Iterator[Finding]:
    config = site.config
    if not site.plan.managed_vips and config.is_version_in(versions.USER_MANAGED_VIPS_EXEMPT):
        return
    address = normalize_address(value.text) or ""
    description = _get_used_addresses(site, value).get(address)
    if description:
        yield make_config_finding(FAIL, value, f"The VIP {address} is {description}.", "an unused address")
        return
    entries = config.get_valid_networks(MACHINE)
    cidrs = [entry.network for entry in entries]
    are_all_valid = len(entries) == len(config.networks[MACHINE])
    if are_all_valid and not is_in_network(address, *cidrs) and not config.is_network_detected_by_hub:
        yield causes.make_dependency_skip(str(value.location), MACHINE) or make_config_finding(
            FAIL if config.vips_must_be_inside else WARN,
            value,
            f"The VIP {address} is outside {format_list(entry.label for entry in entries)}.",
            f"an address in {format_list(cidrs)}",
            f"Correct {value.path}, or machineNetwork.",
        )


def _get_used_addresses(site: Site, vip: Value) -> dict[str, str]:
    """Return the addresses that `vip` must not have, each with a description."""
    descriptions = {address: f"the address of {node.name}" for node in site.plan.nodes for address in node.addresses}
    descriptions.update(dict.fromkeys(site.node_network.gateways, "the gateway"))
    for network in map(parse_network, site.plan.machine_networks):
        if network.num_addresses > 2:
            descriptions[str(network.network_address)] = f"the network address of {network}"
            if network.version == 4:
                descriptions[str(network.broadcast_address)] = f"the broadcast address of {network}"
    if any(vip is ingress_vip for ingress_vip in site.config.vips["ingress"]):
        descriptions.update(dict.fromkeys(extract_addresses(site.config.vips["api"]), "also the API VIP"))
    return descriptions
