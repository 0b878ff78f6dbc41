"""Reads what each input source declares about a node, and compares two such declarations."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ...module_utils._addresses import (
    filter_by_family,
    get_address_family,
    normalize_host_name,
    normalize_mac,
    remove_duplicates,
)
from . import bmc_address, platforms
from .host_network import HostNetwork, get_mac_values
from .inputs import Inputs
from .model import ListedNode, Node
from .nodes import get_name_value, read_host
from .tree import Value

AGENT_CONFIG = "agent-config"
CLUSTER_INSTANCE = "the ClusterInstance"
INSTALL_CONFIG = "install-config"
FENCING = "controlPlane.fencing"
NODE_LIST = "preflight_nodes"
NODES_CONFIG = "nodes-config"
ADDRESS = "address"
MAC = "MAC"
ROLE = "role"
BMC = "BMC"
# Several hosts may have the same link-local or loopback address.
_NON_UNIQUE_PREFIXES = ("fe80:", "169.254.", "127.")


@dataclass(frozen=True)
class Attribute:
    """One address, MAC, role or BMC address of a node."""

    kind: str
    text: str
    location: str
    # Its path in a YAML file of the installer.
    path: str = ""


@dataclass(eq=False)
class Declaration:
    """One source's statement about one node."""

    source: str
    # As this source alone describes it. The role is empty unless it is stated.
    node: Node
    attributes: list[Attribute]
    host: Value = field(default_factory=Value)
    is_named: bool = True
    # False for the name of a BareMetalHost, which need not be the node's host name.
    has_hostname: bool = True
    # The host has no other port on the machine network, so another MAC contradicts this source.
    has_all_macs: bool = False
    # The MAC is on the provisioning network, so it is not compared with MACs on the machine network.
    has_provisioning_mac: bool = False
    # The host is one of the listed nodes, but no shared identifier determines which one.
    is_superseded: bool = False

    def select_attributes(self, kind: str) -> list[Attribute]:
        return [attribute for attribute in self.attributes if attribute.kind == kind]

    def get_texts(self, kind: str) -> list[str]:
        return remove_duplicates(attribute.text for attribute in self.select_attributes(kind))

    @property
    def bmc(self) -> bmc_address.BmcAddress | None:
        return next(map(bmc_address.parse_bmc_address, self.get_texts(BMC)), None)


def read_declarations(
    inputs: Inputs, listed_nodes: list[ListedNode], domain: str, networks: list[str], is_agent: bool
) -> list[list[Declaration]]:
    """Return the declarations of each source, starting with the source that the installer reads."""
    platform = platforms.read_platform(inputs.config.root, networks)
    agent_source = CLUSTER_INSTANCE if inputs.cluster_instance else AGENT_CONFIG
    hosts_by_source = {
        agent_source: inputs.agent.root.get("hosts").items if inputs.agent else [],
        INSTALL_CONFIG: platform.hosts,
        FENCING: inputs.config.root.select("controlPlane.fencing.credentials[]"),
        NODES_CONFIG: inputs.nodes_config.root.get("hosts").items if inputs.nodes_config else [],
    }
    by_source = {
        source: [_declare_host(source, host, index, domain, networks) for index, host in enumerate(hosts)]
        for source, hosts in hosts_by_source.items()
    }
    if platform.uses_provisioning_network and not is_agent:
        for declaration in by_source[INSTALL_CONFIG]:
            declaration.node = replace(declaration.node, mac="")
            declaration.has_provisioning_mac = True
    fencing = by_source.pop(FENCING)
    new_hosts = by_source.pop(NODES_CONFIG)
    return [*by_source.values(), list(map(_declare_listed_node, listed_nodes)), fencing, new_hosts]


def _declare_host(source: str, host: Value, index: int, domain: str, networks: list[str]) -> Declaration:
    name = get_name_value(host)
    node = read_host(host, index, domain, networks)
    node = replace(node, role={NODES_CONFIG: "worker", FENCING: "master"}.get(source, node.role))
    network = HostNetwork(host)
    bmc = host.get("address") if source == FENCING else host.get("bmc", "address")
    mac_values = [*get_mac_values(host), *network.state.select("interfaces[].mac-address")]
    values = [
        *((ADDRESS, address.text, address.value) for address in network.addresses),
        *((MAC, normalize_mac(value.text), value) for value in mac_values),
        (ROLE, node.role, host.get("role")),
        (BMC, bmc.text if bmc_address.parse_bmc_address(bmc.text) else "", bmc),
    ]
    attributes = [
        Attribute(kind, text, str(value.location), value.path)
        for kind, text, value in values
        if text and not (kind == ADDRESS and text.startswith(_NON_UNIQUE_PREFIXES))
    ]
    is_named = bool(normalize_host_name(name.text))
    declaration = Declaration(source, node, attributes, host, is_named, has_hostname=is_named and name.key != "name")
    bond_sizes = [len(interface.ports) for interface in network.all_interfaces if interface.kind == "bond"]
    declaration.has_all_macs = len(declaration.get_texts(MAC)) >= max([1, *bond_sizes])
    return declaration


def _declare_listed_node(entry: ListedNode) -> Declaration:
    node = entry.node
    values = [*((ADDRESS, address) for address in node.addresses), (MAC, node.mac), (ROLE, node.role)]
    values.append((BMC, entry.bmc_address))
    return Declaration(NODE_LIST, node, [Attribute(kind, text, entry.location) for kind, text in values if text])


def find_differences(first: Declaration, second: Declaration) -> Iterator[tuple[Attribute, Attribute]]:
    """Yield the attributes in which two declarations of one node conflict. Additional detail is not a conflict."""
    for family in (4, 6):
        first_addresses = _select_node_addresses(first, family)
        second_addresses = _select_node_addresses(second, family)
        shared_addresses = set(first.get_texts(ADDRESS)) & set(second.get_texts(ADDRESS))
        if first_addresses and second_addresses and not filter_by_family(family, shared_addresses):
            yield first_addresses[0], second_addresses[0]
    if _has_mac_conflict(first, second):
        yield first.select_attributes(MAC)[0], second.select_attributes(MAC)[0]
    first_role = get_machine_pool(first.node.role)
    second_role = get_machine_pool(second.node.role)
    if first_role and second_role and first_role != second_role:
        yield first.select_attributes(ROLE)[0], second.select_attributes(ROLE)[0]
    if first.bmc and second.bmc and first.bmc.conflicts_with(second.bmc):
        yield first.select_attributes(BMC)[0], second.select_attributes(BMC)[0]


def get_machine_pool(role: str) -> str:
    """Return `role` as the installer knows it: an infra node is installed as a worker."""
    return "worker" if role == "infra" else role


def _select_node_addresses(declaration: Declaration, family: int) -> list[Attribute]:
    """Return the addresses of `family`, without those of storage or management networks."""
    return [
        attribute
        for attribute in declaration.select_attributes(ADDRESS)
        if get_address_family(attribute.text) == family and attribute.text in declaration.node.addresses
    ]


def _has_mac_conflict(first: Declaration, second: Declaration) -> bool:
    first_macs = set(first.get_texts(MAC))
    second_macs = set(second.get_texts(MAC))
    if not first_macs or not second_macs or first.has_provisioning_mac or second.has_provisioning_mac:
        return False
    return first_macs.isdisjoint(second_macs) and (first.has_all_macs or second.has_all_macs)
