"""Validates each host's interfaces and addresses, and compares them with the machine network and the other hosts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ....module_utils._addresses import normalize_mac
from ..._plan import versions
from ..._plan.host_network import BOND_MODES, FALSE_VALUES, TRUE_VALUES, HostNetwork, get_mac_values, is_false, is_true
from ..._plan.steps import ADDRESS
from ..._plan.tree import QUOTED, UNKNOWN, SchemaViolation, Value
from ..._site.config import ConfigView
from ..._site.site import Site
from ..check import ObservationContext, Requirements, check
from ..cluster.needs import require_collections
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_skip_finding
from .common import MOVE_OR_REMOVE, complete_findings, make_config_finding, prepend_host_names
from .host_interfaces import find_undefined_interfaces, validate_addressing, validate_interface_stack
from .host_siblings import compare_sibling_hosts
from .rules import (
    ValidationRule,
    apply_at_path,
    apply_if,
    evaluate_rules,
    expect_keys,
    expect_one_of,
    expect_range,
    expect_text,
)
from .sources import get_conflict_key

_INTERFACE_TYPES = (
    "ethernet bond vlan linux-bridge dummy loopback veth vrf vxlan mac-vlan mac-vtap ipvlan infiniband macsec hsr tun "
    "ovs-bridge ovs-interface ipsec xfrm team unknown"
)


def _validate_type_specific_keys(interface: Value, config: ConfigView) -> Iterable[tuple[Value, str]]:
    keys = {"vlan": "vlan", "bond": "link-aggregation.mode"}.get(interface.get("type").text, "")
    return expect_keys("" if interface.get("state").text in ("absent", "down", "ignore") else keys)(interface, config)


def _validate_autoconf(section: Value, config: ConfigView) -> Iterable[tuple[Value, str]]:
    if is_true(section.get("autoconf")) and is_false(section.get("dhcp")) and not is_false(section.get("enabled")):
        yield section.get("dhcp"), "true when autoconf is true"


_NMSTATE_RULES = (
    ValidationRule("interfaces[].ipv6", _validate_autoconf),
    ValidationRule("interfaces[]", expect_keys("name")),
    ValidationRule("interfaces[].type", expect_one_of(_INTERFACE_TYPES)),
    ValidationRule("interfaces[].state", expect_one_of("up down absent ignore unknown")),
    ValidationRule(
        "interfaces[].mac-address",
        expect_text("a MAC address", lambda text: normalize_mac(text) or text.count(":") == 19),
    ),
    ValidationRule(
        "interfaces[].ipv4|ipv6.enabled|dhcp|autoconf",
        expect_text("true or false", lambda text: text.lower() in (*TRUE_VALUES, *FALSE_VALUES)),
    ),
    ValidationRule("interfaces[].ipv4|ipv6.address[]", expect_keys("ip prefix-length")),
    ValidationRule("interfaces[].ipv4.address[].ip", expect_text("an IPv4 address", lambda text: ":" not in text)),
    ValidationRule("interfaces[].ipv6.address[].ip", expect_text("an IPv6 address", lambda text: ":" in text)),
    ValidationRule(
        "interfaces[].link-aggregation.mode",
        expect_text(" or ".join(BOND_MODES), lambda text: text in (*BOND_MODES, *"0123456")),
    ),
    ValidationRule("interfaces[].vlan.id", expect_range(0, 4094)),
    ValidationRule("interfaces[].vlan", expect_keys("id base-iface")),
    ValidationRule("interfaces[]", _validate_type_specific_keys),
    ValidationRule("interfaces[]", apply_if("vlan", "", apply_at_path("type", expect_one_of("vlan")))),
    ValidationRule("interfaces[]", apply_if("link-aggregation", "", apply_at_path("type", expect_one_of("bond")))),
)


def get_nmstate_violations(config: ConfigView, network: HostNetwork) -> list[SchemaViolation]:
    return config.nmstate_violations.get((network.state.location.file, network.state.path), [])


def _require_joined_nodes(site: ObservationContext) -> Requirements:
    if site.plan.new_nodes:
        yield require_collections("nodes")


@check(
    "config.host_network",
    title="Each host's interfaces are consistent, and its address is not in use",
    reason="Fails if a host's NMState has an unknown key or value, an undefined port or base interface, an MTU above "
    "that of the lower interface, or its address on an interface that is down. Also fails if the host uses the address "
    "of a gateway or the API or, for a new node, any address of the cluster. Warns if its VLAN, prefix length, bond "
    "mode, MTU, gateway or resolvers differ from the other hosts on its subnet. Open vSwitch, InfiniBand and SR-IOV "
    "are reported as not checked.",
    remedy="Correct the line.",
    requirements=(_require_joined_nodes,),
    step=ADDRESS,
    applies=lambda site: site.config.host_networks or site.config.new_hosts,
)
def check_host_network(site: Site, causes: Causes) -> Iterator[Finding]:
    config = site.config
    reserved_addresses = _get_reserved_addresses(site)
    valid_networks = []
    findings: list[Finding] = []
    for network in config.host_networks:
        # Later stages are skipped after a failure, because one misspelled key causes many consequent errors.
        host_findings = list(_report_violations(config, network))
        host_findings = host_findings or evaluate_rules(config, network.state, _NMSTATE_RULES, "nmstate")
        if not _has_failure(host_findings):
            host_findings += _validate_interfaces(site, network)
            # An address conflict does not exclude the host from the comparison with the other hosts.
            if not _has_failure(host_findings):
                valid_networks.append(network)
            host_findings += _find_address_conflicts(site, network, reserved_addresses)
            host_findings += _find_mac_conflicts(site, network)
        host_keys = [get_host_key(network)] if _has_failure(host_findings) else []
        for finding in prepend_host_names([network.host], host_findings):
            findings.append(replace(finding, cause_keys=[*finding.cause_keys, *host_keys]))
    findings += compare_sibling_hosts(site, valid_networks)
    findings += _find_new_host_conflicts(site, causes)
    summary = "Each host's interfaces are consistent, and its address is not in use."
    yield from complete_findings(site, findings, [], summary)
    yield from _report_unsupported_interfaces(config)


def _has_failure(findings: list[Finding]) -> bool:
    return any(finding.status == FAIL for finding in findings)


def _validate_interfaces(site: Site, network: HostNetwork) -> list[Finding]:
    undefined_findings = list(find_undefined_interfaces(site.config, network))
    return undefined_findings or [*validate_interface_stack(network), *validate_addressing(site, network)]


def _report_unsupported_interfaces(config: ConfigView) -> Iterator[Finding]:
    interfaces = []
    host_names = []
    for network in config.host_networks:
        for interface in network.all_interfaces:
            if interface.unsupported_type:
                interfaces.append(interface)
                host_names.append(network.name)
    if interfaces:
        types = format_list(interface.unsupported_type for interface in interfaces)
        summary = f"Interfaces of type {types} on {format_list(host_names)} were not checked."
        yield make_skip_finding(str(interfaces[0].value.location), summary, "Validate them with nmstatectl gc.")


def get_host_key(network: HostNetwork) -> str:
    return f"network:{network.host.location}"


def _report_violations(config: ConfigView, network: HostNetwork) -> Iterator[Finding]:
    for violation in get_nmstate_violations(config, network):
        value = Value(violation.path, violation.location, present=True)
        if violation.kind == UNKNOWN:
            suggestion = re.sub(r".*\.(networkConfig|nodeNetwork\.config)\.", "", violation.detail)
            remedy = f"Did you mean {suggestion}? Check its spelling and indentation." if suggestion else MOVE_OR_REMOVE
            if violation.path.endswith((".gateway", ".gateway4", ".gateway6")):
                suggestion = "routes.config"
                remedy = "Write it as a route to 0.0.0.0/0 or ::/0 under routes.config."
            summary = f"nmstate rejects the key {violation.path}."
            yield make_config_finding(FAIL, value, summary, suggestion or "a known key", remedy)
        elif violation.kind != QUOTED:
            yield make_config_finding(FAIL, value, f"{violation.path} must be {violation.detail}.", violation.detail)
        elif config.is_version_in(versions.QUOTED_MTU_REJECTED) and not config.is_agent and not config.nodes_config:
            summary = f"The installer of {config.release} rejects a quoted MTU."
            yield make_config_finding(FAIL, value, summary, "an unquoted number")


def _get_reserved_addresses(site: Site) -> dict[str, str]:
    """Return the addresses that no host may use, each with a description."""
    plan = site.plan
    gateways = [address for address in site.config.host_count_by_gateway if not site.config.is_outlier_gateway(address)]
    descriptions = dict.fromkeys([*gateways, *plan.gateways], "the gateway's address")
    if plan.master_count > 1 and not plan.has_vips and not plan.new_nodes:
        descriptions.update(dict.fromkeys([*plan.api_addresses, *plan.api_int_addresses], "the API address"))
    return descriptions


def _find_address_conflicts(site: Site, network: HostNetwork, reserved_addresses: dict[str, str]) -> Iterator[Finding]:
    for address in network.addresses:
        if not address.network:
            continue
        description = reserved_addresses.get(address.text) or address.reserved_addresses.get(address.text)
        if description:
            summary = f"The host's address {address.text} is {description}."
            yield make_config_finding(FAIL, address.value, summary, "an unused address")
        elif address.text in site.config.configured_resolvers and len(site.config.host_networks) > 1:
            summary = f"The host's address {address.text} is also the nodes' resolver."
            yield make_config_finding(WARN, address.value, summary, "an unused address", "Correct one of the two.")


def _find_mac_conflicts(site: Site, network: HostNetwork) -> Iterator[Finding]:
    for interface in network.all_interfaces:
        value = interface.value.get("mac-address")
        mac = normalize_mac(value.text)
        mapped_mac = network.macs_by_name.get(interface.name, Value()).text
        owner = site.config.mac_owners.get(mac or "", network.host)
        if owner is not network.host and mac != normalize_mac(mapped_mac):
            summary = f"The MAC {mac} belongs to the host on line {owner.location.line}."
            yield make_config_finding(FAIL, value, summary, mapped_mac or "a unique MAC")
        elif mac and normalize_mac(mapped_mac) not in (None, mac):
            summary = f"{interface.name} is identified by the MAC {mapped_mac}, but mac-address sets a different one."
            yield make_config_finding(WARN, value, summary, mapped_mac)


def _get_identifiers(host: Value) -> list[tuple[str, Value]]:
    """Return the addresses, MACs and name of `host`, each with its config value."""
    identifiers = [(address.text, address.value) for address in HostNetwork(host).addresses]
    identifiers += [(normalize_mac(value.text) or "", value) for value in get_mac_values(host)]
    identifiers += [(value.text, value) for value in host.select("hostname|name")]
    return [(identifier, value) for identifier, value in identifiers if identifier]


def _find_new_host_conflicts(site: Site, causes: Causes) -> Iterator[Finding]:
    """Yield a finding for each identifier of a nodes-config host that the cluster already uses."""
    plan = site.plan
    if not plan.new_nodes:
        return
    owners = {}
    for host in site.config.hosts:
        for identifier, _ in _get_identifiers(host):
            owners[identifier] = f"the host at {host.location}"
    for node in (*plan.nodes, *site.cluster.joined_nodes):
        owners.update(dict.fromkeys((*node.addresses, node.mac, node.name, node.fqdn), f"the node {node.name}"))
    endpoints = dict.fromkeys([*plan.api_addresses, *plan.api_int_addresses], "the API")
    endpoints.update(dict.fromkeys(plan.ingress_addresses, "ingress"))
    owners.update(endpoints)
    for host in site.config.new_hosts:
        conflict_keys = [get_conflict_key(value.location) for value in (host, *host.walk())]
        dependency_skip = causes.make_dependency_skip(str(host.location), *conflict_keys)
        if dependency_skip:
            yield dependency_skip
        # If config.sources has reported this host, only conflicts with the endpoints are new.
        used_identifiers = endpoints if dependency_skip else owners
        findings = []
        for identifier, value in _get_identifiers(host):
            if identifier in used_identifiers:
                summary = f"{identifier} already belongs to {owners[identifier]}."
                findings.append(make_config_finding(FAIL, value, summary, "a value that the cluster does not use"))
        yield from prepend_host_names([host], findings)
