"""Validates agent-config, and the hosts in agent-config, nodes-config and install-config."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ....module_utils._addresses import (
    filter_by_family,
    get_address_family,
    is_in_network,
    normalize_address,
    normalize_mac,
)
from ..._plan import nodes, versions
from ..._plan.host_network import HostNetwork
from ..._plan.schema import SUBDOMAIN
from ..._plan.tree import Value
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list
from . import validation_rules
from .common import complete_findings, make_config_finding, prepend_host_names
from .rules import ValidationRule, evaluate_rules


def validate_host_identifiers(hosts: list[Value]) -> Iterator[Finding]:
    """Yield findings for the addresses, MACs and names of `hosts` that are malformed or duplicated."""
    first_values: dict[str, Value] = {}
    for network in map(HostNetwork, hosts):
        yield from prepend_host_names([network.host], _validate_identifiers(network, first_values))


def _list_identifiers(network: HostNetwork) -> list[tuple[Value, str | None, str]]:
    """Return each identifier's config value, its normalized text (empty if malformed) and its expected format."""
    host = network.host
    macs = host.select("interfaces[].macAddress")
    boot_mac = host.get("bootMACAddress")
    if normalize_mac(boot_mac.text) not in [normalize_mac(mac.text) for mac in macs]:
        macs.append(boot_mac)
    identifiers = [(value, normalize_mac(value.text), "a MAC address") for value in macs]
    identifiers += [(value, value.text, "a name") for value in host.select("hostname|name")]
    for address in network.addresses:
        if not address.prefix:
            continue
        if address.text and not address.network and address.prefix is not address.value:
            identifiers.append((address.prefix, "", "a prefix length, such as 24"))
        else:
            text = address.text if address.network else ""
            identifiers.append((address.value, text, "an IP address with a prefix length"))
    return identifiers


def _validate_identifiers(network: HostNetwork, first_values: dict[str, Value]) -> Iterator[Finding]:
    """Validate the identifiers of `network`, and record the first occurrence of each in `first_values`."""
    for value, identifier, expected in _list_identifiers(network):
        if not value.text:
            continue
        if not identifier:
            yield make_config_finding(FAIL, value, f"The value is not {expected}.", expected)
            continue
        first_value = first_values.setdefault(identifier, value)
        if first_value is not value and not identifier.startswith(("fe80:", "169.254.", "127.")):
            summary = f"{identifier} is also used on line {first_value.location.line}."
            yield make_config_finding(FAIL, value, summary, "a unique value")
    next_hops = [route.next_hop for route in network.routes]
    for value in (*next_hops, *network.resolvers.items):
        if value.text and not normalize_address(value.text):
            yield make_config_finding(FAIL, value, "The value is not an IP address.", "an IP address")


@check(
    "config.agent",
    title="agent-config describes this cluster's hosts",
    reason="Fails if rendezvousIP is not a master's address, if a MAC, name or address is malformed or duplicated, if "
    "there are more hosts than replicas, or if the installer rejects a value. Warns if metadata.name differs from "
    "install-config, which the installer does not detect. Also checks the hosts of a ClusterInstance and of "
    "nodes-config.",
    remedy="Correct the line.",
    applies=lambda site: site.config.is_agent or site.plan.inputs.nodes_config,
)
def check_agent(site: Site, causes: Causes) -> Iterator[Finding]:
    config = site.config
    agent_rules = validation_rules.AGENT_HOSTS if config.is_for_hub else validation_rules.AGENT_CONFIG
    findings = _validate_file(site, config.agent, agent_rules)
    findings += _validate_file(site, config.nodes_config, validation_rules.NODES_CONFIG)
    if config.is_agent and not config.is_for_hub and not config.agent.has_wrong_type:
        findings += _validate_rendezvous_ip(site)
        findings += _find_surplus_hosts(site)
    name = config.agent.get("metadata", "name")
    if name.text and site.plan.name and name.text.lower() != site.plan.name:
        summary = f"metadata.name in agent-config differs from {site.plan.name} in install-config."
        remedy = "Check that both files describe the same cluster."
        findings.append(make_config_finding(WARN, name, summary, site.plan.name, remedy))
    mistyped_values = [
        value
        for root in (config.agent, config.nodes_config)
        for value in (root, *root.members.values())
        if value.has_wrong_type
    ]
    yield from complete_findings(site, findings, mistyped_values, "The hosts are described consistently.")


def _validate_file(site: Site, root: Value, rules: Iterable[ValidationRule]) -> list[Finding]:
    """Validate the hosts under `root`, then apply `rules`. Return only the first finding for each path."""
    hosts = root.select("hosts[]")
    findings = list(validate_host_identifiers(hosts))
    findings += prepend_host_names(hosts, (finding for host in hosts for finding in _validate_host(host)))
    if root and not root.has_wrong_type:
        findings += prepend_host_names(hosts, evaluate_rules(site.config, root, rules))
    findings_by_path = {finding.cause_keys[0]: finding for finding in reversed(findings)}
    return list(reversed(findings_by_path.values()))


def _find_surplus_hosts(site: Site) -> Iterator[Finding]:
    config = site.config
    compute = config.root.get("compute")
    replica_values = [pool.get("replicas") for pool in (config.root.get("controlPlane"), *compute.items)]
    has_type_error = any(value.has_wrong_type for value in (compute, *replica_values))
    if has_type_error or not config.is_version_in(versions.AGENT_COUNTS_HOSTS):
        return
    host_counts = Counter(node.role for node in nodes.read_hosts(config.hosts, site.plan.domain, [], config.replicas))
    hosts = config.agent.get("hosts") or config.platform.get("hosts")
    for role, replica_count in config.replicas.items():
        if host_counts[role] > replica_count:
            summary = f"{host_counts[role]} hosts are {role}s, but install-config has {replica_count} {role} replicas."
            remedy = "Increase replicas, or remove hosts."
            yield make_config_finding(FAIL, hosts, summary, f"at most {replica_count}", remedy)


def _validate_host(host: Value) -> Iterator[Finding]:
    role = host.get("role")
    if role.text not in ("", "master", "worker", "arbiter"):
        yield make_config_finding(FAIL, role, "The installer does not support this role.", "master, worker or arbiter")
    name = host.get("hostname")
    is_valid_name = SUBDOMAIN.fullmatch(name.text) and len(name.text) <= 63
    if name.text and (not is_valid_name or re.fullmatch(r"localhost[46]?(\.localdomain[46]?)?", name.text)):
        expected = "a lower-case DNS name of up to 63 characters, other than localhost"
        yield make_config_finding(FAIL, name, "The hostname is not a valid node name.", expected)
    interfaces = host.get("interfaces")
    macs = [interface.get("macAddress") for interface in interfaces.items]
    if not macs:
        macs = [host.members.get("bootMACAddress", interfaces)]
    for value in macs:
        if not value.text and not value.has_wrong_type and value.key != "bootMACAddress":
            summary = "The MAC address by which the installer identifies the host is missing."
            yield make_config_finding(FAIL, value, summary, "a MAC address")


def _validate_rendezvous_ip(site: Site) -> Iterator[Finding]:
    plan = site.plan
    config = site.config
    # Without agent-config, the finding is reported at the root of install-config.
    root = config.agent or replace(config.root, members={})
    value = root.get("rendezvousIP")
    address = normalize_address(value.text)
    if not address:
        # The installer defaults to a host's static address.
        has_default = any(HostNetwork(host).addresses for host in config.hosts)
        if value.text or not (value.has_wrong_type or has_default):
            yield make_config_finding(FAIL, value, "rendezvousIP is missing or invalid.", "a master's IP address")
        return
    family = get_address_family(address)
    masters = [node for node in plan.nodes if node.role == "master" or node.inferred]
    candidates = [candidate for node in masters for candidate in filter_by_family(family, node.addresses)]
    for network in config.host_networks:
        if network.host.get("role").text != "worker":
            candidates += (candidate.text for candidate in network.addresses)
    if address in candidates:
        return
    owners = [node.name for node in plan.nodes if address in node.addresses]
    are_all_masters_known = len(masters) >= plan.master_count and all(
        filter_by_family(family, node.addresses) for node in masters
    )
    if owners or are_all_masters_known:
        problem = f"belongs to {owners[0]}, which is not a master" if owners else "is not the address of any master"
        summary = f"rendezvousIP {problem}, so the install never starts."
        yield make_config_finding(FAIL, value, summary, format_list(candidates, "a master's IP address"))
    elif plan.machine_networks and not is_in_network(address, *plan.machine_networks):
        summary = "rendezvousIP is outside machineNetwork."
        yield make_config_finding(FAIL, value, summary, format_list(plan.machine_networks))
