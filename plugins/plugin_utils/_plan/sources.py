"""Compares the input sources with each other."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...module_utils._addresses import normalize_address, remove_duplicates
from . import endpoints
from .declarations import ADDRESS, BMC, MAC, NODES_CONFIG, Attribute, Declaration, find_differences
from .matching import DeclarationGroup, group_declarations
from .merge import merge_declarations, split_group
from .model import Plan

_ENDPOINT_LABELS = {endpoints.API: "api", endpoints.API_INT: "api-int", endpoints.INGRESS: "*.apps"}


@dataclass
class SourceConflict:
    # The nodes' names in the plan. Empty if the conflict concerns the entire cluster.
    node_names: list[str]
    # The FQDNs, addresses and MACs of all sides. Where a new node is involved, only those of the new node.
    identifiers: list[str]
    # One sentence, with the location of each side.
    description: str
    # The contradicting values in pairs, of which the first is in the source that the installer reads.
    attribute_pairs: list[tuple[Attribute, Attribute]] = field(default_factory=list)
    is_within_one_source: bool = False


@dataclass
class _Side:
    declaration: Declaration
    group: DeclarationGroup
    attribute: Attribute


def find_source_conflicts(plan: Plan) -> list[SourceConflict]:
    """Return where the input sources of `plan` give one node different values, or two nodes the same."""
    groups = group_plan_declarations(plan)
    return [*_find_node_conflicts(groups), *_find_endpoint_conflicts(plan)]


def group_plan_declarations(plan: Plan) -> list[DeclarationGroup]:
    domain = f"{plan.name}.{plan.base_domain}"
    return group_declarations(
        plan.inputs, plan.variable_inputs.nodes, domain, plan.machine_networks, plan.method == "agent"
    )


def _find_node_conflicts(groups: list[DeclarationGroup]) -> Iterator[SourceConflict]:
    conflicts_by_attribute: dict[Attribute, SourceConflict] = {}
    for group in groups:
        conflict = _compare_declarations(group)
        if conflict:
            conflicts_by_attribute.update(dict.fromkeys(itertools.chain(*conflict.attribute_pairs), conflict))
            yield conflict
    collisions: dict[tuple[Declaration, Declaration], list[tuple[_Side, _Side]]] = defaultdict(list)
    for first, second in _find_collisions(groups):
        cause = conflicts_by_attribute.get(second.attribute) or conflicts_by_attribute.get(first.attribute)
        if cause:
            _add_collision(cause, first, second)
        else:
            collisions[first.group[0], second.group[0]].append((first, second))
    yield from map(_describe_collision, collisions.values())


def _compare_declarations(group: DeclarationGroup) -> SourceConflict | None:
    """Return one conflict for all the attributes in which the declarations of a node differ."""
    pairs: dict[tuple[str, frozenset[str]], tuple[Attribute, Attribute]] = {}
    clauses = []
    for first, second in itertools.combinations(group, 2):
        for pair in find_differences(first, second):
            if pairs.setdefault((pair[0].kind, frozenset((pair[0].text, pair[1].text))), pair) is pair:
                clauses.append(
                    f"the {pair[0].kind} {pair[0].text} in {_format_source(first, pair[0])} "
                    f"but {pair[1].text} in {_format_source(second, pair[1])}"
                )
    if not pairs:
        return None
    node_names, identifiers = _get_scope([group])
    return SourceConflict(node_names, identifiers, f"{node_names[0]} has {', and '.join(clauses)}.", [*pairs.values()])


def _find_collisions(groups: list[DeclarationGroup]) -> Iterator[tuple[_Side, _Side]]:
    """Yield the first node that has an address, MAC or BMC, with each other node that has it too."""
    owners: dict[object, _Side] = {}
    for group in groups:
        sides: dict[object, _Side] = {}
        for declaration in group:
            for attribute in declaration.attributes:
                sides.setdefault(_get_identity(declaration, attribute), _Side(declaration, group, attribute))
        sides.pop(None, None)
        for identity, side in sides.items():
            if owners.setdefault(identity, side) is not side:
                yield owners[identity], side


def _get_identity(declaration: Declaration, attribute: Attribute) -> object:
    """Return a key that must be unique among nodes, or None. One BMC can serve several systems, by port or path."""
    bmc = declaration.bmc if attribute.kind == BMC else None
    if bmc:
        return bmc.host, bmc.effective_port, bmc.system
    # config.host_network compares the MACs that NMState assigns.
    is_unique = attribute.kind in (ADDRESS, MAC) and not attribute.path.endswith(".mac-address")
    return attribute.text if is_unique else None


def _add_collision(conflict: SourceConflict, first: _Side, second: _Side) -> None:
    """Add the other node that has a disputed value to `conflict`, since both have the same cause."""
    node_names, identifiers = _get_scope([first.group, second.group])
    conflict.node_names = remove_duplicates([*conflict.node_names, *node_names])
    conflict.identifiers = remove_duplicates([*conflict.identifiers, *identifiers])
    is_first_disputed = any(first.attribute in pair for pair in conflict.attribute_pairs)
    other = second if is_first_disputed else first
    conflict.description = (
        f"{conflict.description.removesuffix('.')}; {other.attribute.text} is also used by "
        f"{other.declaration.node.name} in {_format_source(other.declaration, other.attribute)}."
    )


def _describe_collision(collisions: list[tuple[_Side, _Side]]) -> SourceConflict:
    first, second = collisions[0]
    node_names, identifiers = _get_scope([first.group, second.group])
    values = " and ".join(f"the {side.attribute.kind} {side.attribute.text}" for side, _ in collisions)
    owners = " and ".join(
        f"{side.declaration.node.name} in {_format_source(side.declaration, side.attribute)}"
        for side in (first, second)
    )
    return SourceConflict(
        node_names,
        identifiers,
        f"{owners} both have {values}.",
        [(earlier.attribute, later.attribute) for earlier, later in collisions],
        is_within_one_source=all(
            earlier.declaration.source == later.declaration.source for earlier, later in collisions
        ),
    )


def _get_scope(groups: list[DeclarationGroup]) -> tuple[list[str], list[str]]:
    """Return the node names and identifiers that a conflict between `groups` concerns."""
    new_groups = [split_group(group)[1] for group in groups if group[-1].source == NODES_CONFIG]
    groups = new_groups or groups
    identifiers = [
        identifier
        for declaration in itertools.chain(*groups)
        for identifier in (declaration.node.fqdn, *declaration.get_texts(ADDRESS), *declaration.get_texts(MAC))
    ]
    return remove_duplicates(merge_declarations(group).name for group in groups), remove_duplicates(identifiers)


def _format_source(declaration: Declaration, attribute: Attribute) -> str:
    if attribute.location.startswith(f"{declaration.source} "):
        return attribute.location
    return f"{declaration.source} ({attribute.location})"


def _find_endpoint_conflicts(plan: Plan) -> Iterator[SourceConflict]:
    variables_by_values: dict[tuple[Attribute, str], list[str]] = defaultdict(list)
    for variable, value, address in endpoints.find_contradicted_values(
        plan.inputs.config.root, plan.platform, plan.variable_inputs.addresses
    ):
        config_attribute = Attribute(ADDRESS, normalize_address(value.text) or "", str(value.location), value.path)
        variables_by_values[config_attribute, address].append(variable)
    for (config_attribute, address), variables in variables_by_values.items():
        names = [f"{_ENDPOINT_LABELS[variable]}.{plan.domain}" for variable in variables]
        variable_attribute = Attribute(
            ADDRESS, address, " and ".join(f"preflight_{variable}" for variable in variables)
        )
        description = (
            f"{names[0]} has the address {config_attribute.text} in {config_attribute.path} "
            f"({config_attribute.location}) but {address} in {variable_attribute.location}."
        )
        yield SourceConflict(
            [], [*names, config_attribute.text, address], description, [(config_attribute, variable_attribute)]
        )
