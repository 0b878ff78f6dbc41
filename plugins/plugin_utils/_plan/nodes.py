"""Converts the hosts of agent-config, install-config and nodes-config to nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from ...module_utils._addresses import normalize_host_name, normalize_mac, normalize_name, remove_duplicates
from ...module_utils._redaction import format_value_safely
from .._errors import InputError
from .host_network import HostNetwork
from .model import ROLES, Node
from .platforms import extract_addresses
from .tree import Value
from .variables import format_suggestion

_DEFAULT_REPLICAS = 3
ROLE_ALIASES = {"control-plane": "master", "controlplane": "master", "control plane": "master", "compute": "worker"}


def make_fqdn(name: str, domain: str) -> str:
    return name if "." in name else f"{name}.{domain}"


def get_replica_counts(config: Value) -> dict[str, int]:
    """Return the replica count of each role in `config`, with the installer's defaults."""

    def count_replicas(pool: Value, default: int) -> int:
        return max(pool.get("replicas").get_int(default), 0)

    return {
        "master": count_replicas(config.get("controlPlane"), _DEFAULT_REPLICAS),
        "arbiter": count_replicas(config.get("arbiter"), 1) if config.get("arbiter") else 0,
        "worker": sum(count_replicas(pool, _DEFAULT_REPLICAS) for pool in config.get("compute").items or [Value()]),
    }


def read_hosts(hosts: list[Value], domain: str, networks: list[str], replicas: Mapping[str, int]) -> list[Node]:
    """Return the nodes for `hosts` of agent-config, platform.baremetal or platform.vsphere. `replicas` is by role."""
    return assign_roles([read_host(host, index, domain, networks) for index, host in enumerate(hosts)], replicas)


def assign_roles(nodes: list[Node], replicas: Mapping[str, int]) -> list[Node]:
    """Return `nodes` with a role for those that have none. `replicas` is by role."""
    nodes = list(nodes)
    vacancies = Counter(replicas) - Counter(node.role for node in nodes)
    for index, node in enumerate(nodes):
        if not node.role:
            # The installer fills the control plane first, but may assign the hosts in a different order.
            role = next((role for role in ("master", "arbiter") if vacancies[role] > 0), "worker")
            is_role_uncertain = role != "worker" and replicas["worker"] + replicas["arbiter"] > 0
            nodes[index] = replace(node, role=role, inferred=node.inferred or is_role_uncertain)
            vacancies[role] -= 1
    return nodes


def get_name_value(host: Value) -> Value:
    return host.get("hostname") or host.get("name") or host.get("hostName")


def read_host(host: Value, index: int, domain: str, networks: list[str]) -> Node:
    """Return the node for `host`. Malformed values are omitted; the config checks report them."""
    configured_name = normalize_host_name(get_name_value(host).text)
    name = configured_name or f"host-{index}"
    role = host.get("role").text.lower()
    role = ROLE_ALIASES.get(role, role)
    network = HostNetwork(host)
    addresses = network.get_node_addresses(networks)
    macs = [normalize_mac(mac.text) for mac in network.macs_by_name.values()]
    return Node(
        name=name,
        role=role if role in ROLES else "",
        fqdn=make_fqdn(name, domain),
        addresses=remove_duplicates(address.text for address in addresses),
        # With several interfaces, it is unknown which one is on the machine network.
        mac=(macs[0] if len(macs) == 1 else normalize_mac(host.get("bootMACAddress").text)) or "",
        inferred=not configured_name and not network.device,
        has_static_hostname=bool(host.get("hostname") or network.device),
        static=bool(addresses),
        resolvers=extract_addresses(network.resolvers.items),
        search=[normalize_name(value.text) for value in network.state.get("dns-resolver", "config", "search").items],
        networks=[address.network for address in addresses if address.network],
        gateways=[route.gateway for route in network.routes if route.is_default and route.gateway],
        mtu=max((address.interface.mtu for address in addresses), default=0),
    )


def annotate_shared_labels(nodes: list[Node]) -> list[Node]:
    labels = Counter(node.name.partition(".")[0] for node in nodes)
    return [replace(node, shares_label=labels[node.name.partition(".")[0]] > 1) for node in nodes]


def resolve_ingress_nodes(names: list[str], nodes: list[Node]) -> list[str]:
    """Return the node name for each of `names` (short name, FQDN or address). Raises InputError."""
    names_by_identifier = {key: node.name for node in nodes for key in (node.short_name, node.fqdn, *node.addresses)}
    if names and not nodes:
        raise InputError("preflight_ingress_nodes requires preflight_nodes to list those nodes.")
    for name in map(normalize_name, names):
        if name not in names_by_identifier:
            suggestion = format_suggestion(name, [node.name for node in nodes])
            raise InputError(f"preflight_ingress_nodes: there is no node {format_value_safely(name)}. {suggestion}")
    return remove_duplicates(names_by_identifier[normalize_name(name)] for name in names)
