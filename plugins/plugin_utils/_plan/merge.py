"""Merges the declarations of all sources into one node. The installer's file takes precedence; others add detail."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...module_utils._addresses import get_address_family, remove_duplicates
from . import nodes
from .declarations import ADDRESS, FENCING, MAC, NODE_LIST, NODES_CONFIG, ROLE, Declaration, find_differences
from .matching import DeclarationGroup
from .model import Node


def merge_groups(groups: list[DeclarationGroup], replicas: Mapping[str, int]) -> tuple[list[Node], list[Node]]:
    """Return the planned nodes, and the nodes that nodes-config adds. `replicas` is by role."""
    planned_nodes = []
    new_nodes = []
    for group in groups:
        planned, new = split_group(group)
        if planned and not planned[0].is_superseded:
            planned_nodes.append(merge_declarations(planned))
        if new:
            new_nodes.append(merge_declarations(new))
    return nodes.annotate_shared_labels(nodes.assign_roles(planned_nodes, replicas)), new_nodes


def split_group(group: DeclarationGroup) -> tuple[DeclarationGroup, DeclarationGroup]:
    """Return the declarations of the planned node, and those of the new node of the same name."""
    planned = [member for member in group if member.source not in (NODES_CONFIG, FENCING)]
    new = [member for member in group if member.source == NODES_CONFIG]
    if new and [member.source for member in planned] == [NODE_LIST] and _is_confirmed(new[0], planned[0]):
        return [], [*new, *planned]
    return planned, new


def _is_confirmed(new_host: Declaration, listed: Declaration) -> bool:
    """Return whether `listed` is the same machine as `new_host`. An equal name alone could be a running node's."""
    shares_identifier = any(set(new_host.get_texts(kind)) & set(listed.get_texts(kind)) for kind in (ADDRESS, MAC))
    return shares_identifier and not any(find_differences(new_host, listed))


def merge_declarations(declarations: DeclarationGroup) -> Node:
    node = declarations[0].node
    for index, declaration in enumerate(declarations[1:], 1):
        disputed = [
            attribute for earlier in declarations[:index] for _, attribute in find_differences(earlier, declaration)
        ]
        disputed_kinds = {attribute.kind for attribute in disputed}
        disputed_families = {get_address_family(attribute.text) for attribute in disputed if attribute.kind == ADDRESS}
        other = declaration.node
        disputed_addresses = [
            address for address in other.addresses if get_address_family(address) in disputed_families
        ]
        added_addresses = [address for address in other.addresses if address not in disputed_addresses]
        node = replace(
            node,
            role=node.role if ROLE in disputed_kinds else other.role or node.role,
            addresses=remove_duplicates([*node.addresses, *added_addresses]),
            disputed_addresses=remove_duplicates([*node.disputed_addresses, *disputed_addresses]),
            mac=node.mac or ("" if MAC in disputed_kinds else other.mac),
            inferred=node.inferred and other.inferred,
        )
    best_named_node = max(declarations, key=_get_name_priority).node
    return replace(node, name=best_named_node.name, fqdn=best_named_node.fqdn)


def _get_name_priority(declaration: Declaration) -> tuple[bool, bool, bool]:
    return declaration.has_hostname, declaration.is_named, "." in declaration.node.name
