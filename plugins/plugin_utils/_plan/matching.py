"""Finds the declarations of different input sources that describe the same node."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from . import nodes
from .declarations import (
    FENCING,
    MAC,
    NODES_CONFIG,
    Declaration,
    find_differences,
    get_machine_pool,
    read_declarations,
)
from .inputs import Inputs
from .model import ListedNode

# The declarations of one node, at most one of each source, starting with the one that the installer reads.
DeclarationGroup = list[Declaration]


def group_declarations(
    inputs: Inputs, listed_nodes: list[ListedNode], domain: str, networks: list[str], is_agent: bool
) -> list[DeclarationGroup]:
    """Return one group for each node that any source declares."""
    groups: list[DeclarationGroup] = []
    for declarations in filter(None, read_declarations(inputs, listed_nodes, domain, networks, is_agent)):
        source = declarations[0].source
        unmatched = _match_by_key(groups, declarations, _get_fqdn, lambda group, declaration: True)
        unmatched = _match_by_key(groups, unmatched, _get_first_label, _has_short_name)
        # A new host with the address or MAC of a planned node is a different machine, unless the names match.
        if source not in (NODES_CONFIG, FENCING):
            uses_same_names = len(unmatched) < len(declarations)
            unmatched = _match_by_key(
                groups, unmatched, lambda declaration: declaration.get_texts(MAC), _allows_other_name
            )
            unmatched = _match_by_key(
                groups, unmatched, lambda declaration: declaration.node.addresses, _allows_other_name
            )
            candidates = [group for group in groups if not (uses_same_names and group[0].is_named)]
            unmatched = _match_surplus(groups, candidates, unmatched, nodes.get_replica_counts(inputs.config.root))
        groups += ([declaration] for declaration in unmatched)
    return groups


def _get_fqdn(declaration: Declaration) -> list[str]:
    return [declaration.node.fqdn] if declaration.is_named else []


def _get_first_label(declaration: Declaration) -> list[str]:
    return [declaration.node.name.partition(".")[0]] if declaration.is_named else []


def _has_short_name(group: DeclarationGroup, declaration: Declaration) -> bool:
    return "." not in declaration.node.name or all("." not in member.node.name for member in group)


def _allows_other_name(group: DeclarationGroup, declaration: Declaration) -> bool:
    return not declaration.has_hostname or not any(member.has_hostname for member in group)


def _match_by_key(
    groups: list[DeclarationGroup],
    declarations: list[Declaration],
    get_keys: Callable[[Declaration], Iterable[str]],
    accepts: Callable[[DeclarationGroup, Declaration], bool],
) -> list[Declaration]:
    """Append each of `declarations` to a group that has one of its keys and `accepts` it. Return the others."""
    groups_by_key: dict[str, list[DeclarationGroup]] = defaultdict(list)
    for group in groups:
        for key in {key for member in group for key in get_keys(member)}:
            groups_by_key[key].append(group)
    unmatched = []
    for declaration in declarations:
        candidates = [
            group
            for key in get_keys(declaration)
            for group in groups_by_key[key]
            if group[-1].source != declaration.source and accepts(group, declaration)
        ]
        if candidates:
            min(candidates, key=lambda group: _count_differences(group, declaration)).append(declaration)
        else:
            unmatched.append(declaration)
    return unmatched


def _count_differences(group: DeclarationGroup, declaration: Declaration) -> int:
    return sum(len(list(find_differences(member, declaration))) for member in group)


def _match_surplus(
    groups: list[DeclarationGroup],
    candidates: list[DeclarationGroup],
    declarations: list[Declaration],
    replicas: Mapping[str, int],
) -> list[Declaration]:
    """Pair `declarations` with `candidates` that have no hostname, while a pool has more nodes than `replicas`.

    Return the unmatched declarations. If a pair has no comparable attribute (only a MAC and an address, for example),
    the pairing is ambiguous. The candidate is then marked as superseded, so that no node gets another node's MAC.
    """
    if not groups or not declarations:
        return declarations
    source = declarations[0].source
    group_nodes = [next((member for member in group if member.node.role), group[0]).node for group in groups]
    group_nodes = nodes.assign_roles(group_nodes, replicas)
    pools = {group[0]: get_machine_pool(node.role) for group, node in zip(groups, group_nodes)}
    unmatched_counts = Counter(get_machine_pool(declaration.node.role) for declaration in declarations)
    vacancies = Counter(replicas) - Counter(pools.values())
    surplus = unmatched_counts - vacancies
    open_groups: dict[str, list[DeclarationGroup]] = defaultdict(list)
    for group in reversed(candidates):
        if group[-1].source != source and not any(member.has_hostname for member in group):
            open_groups[pools[group[0]]].append(group)
    unmatched = []
    for declaration in declarations:
        pool = get_machine_pool(declaration.node.role)
        if surplus[pool] > 0 and open_groups[pool]:
            surplus[pool] -= 1
            group = open_groups[pool].pop()
            if not _count_differences(group, declaration):
                group[0].is_superseded = not any(member.node.addresses for member in group)
            elif pool != "worker" or not group[0].is_named:  # A list may have more workers than replicas.
                group.append(declaration)
                continue
        unmatched.append(declaration)
    return unmatched
