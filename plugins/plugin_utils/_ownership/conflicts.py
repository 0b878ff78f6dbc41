"""Collects the conflicts that the guard applies to repairs.

A plan can contain a typo, or be a copy of another cluster's. Detection therefore covers every planned node and the
cluster, whichever checks are selected:

1. `nodes`: another machine uses a node's address, name or MAC. This blocks the edits for that node.
2. `cluster_names` and `endpoints`: another cluster or service uses the domain, or the API or ingress address. This
   blocks all edits.
3. `find_input_conflicts`: the input files and variables contradict each other.
4. `missing_evidence`: a source that could show another owner is unavailable. This blocks only new assignments.
5. `installs`: an edit could reinstall a machine, or restore the bootstrap node.

If a rule needs a result that is not yet in the evidence, `UsageLookup` queues the query, and all rules run again in the
next round.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...module_utils._addresses import is_in_domain
from .._desired.fix import Fix
from .._plan.model import Node
from .._plan.sources import find_source_conflicts
from . import missing_evidence
from .cluster_names import find_cluster_name_claims
from .conflict import Claim, Conflict
from .endpoints import EndpointClaimFinder
from .identity import PlanIdentity
from .installs import find_install_conflicts
from .nodes import NodeClaimFinder
from .usage import UsageLookup


def find_conflicts(lookup: UsageLookup, fixes: Sequence[Fix]) -> list[Conflict]:
    """Return the conflicts of the plan with the site, and those of `fixes` with missing evidence."""
    identity = PlanIdentity(lookup)
    node_finder = NodeClaimFinder(identity)
    claims_by_node = {node.fqdn: node_finder.find_claims(node) for node in identity.nodes}
    node_conflicts: list[Conflict] = []
    cluster_claims: list[Claim] = []
    serving_nodes = []
    for node in identity.nodes:
        claims = claims_by_node[node.fqdn]
        node_conflicts += [_make_node_conflict(identity, node, claim) for claim in claims]
        if not claims:
            node_conflicts += missing_evidence.find_unverified_node(identity, node)
        if not claims and identity.is_serving_api(node):
            serving_nodes.append(node)
        if is_in_domain(node.fqdn, lookup.plan.domain) and not identity.owns_domain:
            # If a node's name belongs to another machine, the domain belongs to that machine's cluster.
            name_claims = [claim for claim in claims if claim.identifier == node.fqdn]
            cluster_claims += [claim._replace(identifier=lookup.plan.domain) for claim in name_claims]
    masters = [node for node in identity.nodes if node.role == "master"]
    if masters and all(any(claim.is_certain for claim in claims_by_node[node.fqdn]) for node in masters):
        # The node list was probably copied from another cluster.
        owner = claims_by_node[masters[0].fqdn][0].owner
        cluster_claims.append(Claim(lookup.plan.domain, owner, "Every planned master belongs to another machine"))
    cluster_claims = [
        *find_cluster_name_claims(identity, bool(serving_nodes)),
        *EndpointClaimFinder(identity).find_claims(bool(serving_nodes)),
        *cluster_claims,
    ]
    return [
        *(_make_cluster_conflict(identity, claim) for claim in identity.drop_overridden_claims(cluster_claims)[:1]),
        *find_input_conflicts(identity),
        *node_conflicts,
        *missing_evidence.find_unverified_endpoints(identity),
        *missing_evidence.find_unplanned_identifiers(identity, fixes),
        *find_install_conflicts(identity, serving_nodes, fixes),
    ]


def find_input_conflicts(identity: PlanIdentity) -> Iterator[Conflict]:
    """Yield a conflict wherever the input sources disagree. preflight_take_over cannot say which one is right."""
    plan = identity.plan
    for source_conflict in find_source_conflicts(plan):
        names = source_conflict.node_names
        nodes = [node for node in plan.all_nodes if node.name in names]
        identifiers = [
            *source_conflict.identifiers,
            *(identifier for node in nodes for identifier in identity.get_identifiers(node)),
        ]
        label = ", ".join(names) or plan.domain
        yield Conflict(
            owner=label,
            fact=source_conflict.description,
            advice=f"No server is edited for {label} until the inputs agree.",
            identifiers=identifiers if names else [],
            subject="" if "config.sources" in plan.checks else label,
            nodes=names,
        )


def _format_advice(label: str, claim: Claim) -> str:
    return (
        f"No server is edited for {label}. Correct the plan or, to take it over, "
        f"add {claim.identifier} to preflight_take_over."
    )


def _make_node_conflict(identity: PlanIdentity, node: Node, claim: Claim) -> Conflict:
    advice = _format_advice(node.name, claim)
    identifiers = identity.get_identifiers(node)
    conflict = Conflict(claim.owner, f"{claim.description}.", advice, identifiers, subject=claim.identifier)
    return replace(conflict, nodes=[node.name], is_certain=claim.is_certain)


def _make_cluster_conflict(identity: PlanIdentity, claim: Claim) -> Conflict:
    advice = _format_advice("this cluster", claim)
    if identity.plan.phase == "before" and claim.identifier == identity.plan.domain:
        advice += " If it is this cluster's own install, set preflight_phase."
    return Conflict(claim.owner, f"{claim.description}.", advice, subject=claim.identifier)
