"""Fills Finding.nodes from the node names, addresses and MACs that a finding mentions."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...module_utils._addresses import get_reverse_name, remove_duplicates
from .._plan.model import Node
from .abbreviations import Abbreviations
from .finding import Finding

_TOKEN = re.compile(r"\w[\w.:-]*")
_PORT_SUFFIX = re.compile(r":\d+$")
# In "the bootstrap config", bootstrap is a role, even if a node has that name.
_COMMON_NOUN = re.compile(r"\b(?:an?|the|each|no|per|phase) [a-z]+(?=[ ,;']|\.(?!\w)|$)(?! node\b| machine\b)")


class NodeIndex:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._positions = {node.name: position for position, node in enumerate(nodes)}
        self._names_by_identifier: dict[str, list[str]] = defaultdict(list)
        for node in nodes:
            reverse_names = map(get_reverse_name, node.addresses)
            for identifier in {node.name, node.short_name, node.fqdn, node.mac, *node.addresses, *reverse_names}:
                self._names_by_identifier[identifier.lower()].append(node.name)

    def assign_nodes(self, findings: Iterable[Finding], abbreviations: Abbreviations) -> list[Finding]:
        """Return `findings` with `nodes` filled in, unless the rule has already set it."""
        return [
            replace(finding, nodes=finding.nodes or self._find_nodes(finding, abbreviations)) for finding in findings
        ]

    def _find_nodes(self, finding: Finding, abbreviations: Abbreviations) -> list[str]:
        # `observed` often lists healthy nodes for comparison, so it counts only if nothing before it names a node.
        for text in (f"{finding.subject}\n{finding.summary}", finding.expected, finding.observed):
            if names := self._find_names("\n".join([text, *abbreviations.expand(text)])):
                return sorted(names, key=self._positions.__getitem__)
        return []

    def _find_names(self, text: str) -> list[str]:
        names = []
        for token in _TOKEN.findall(_COMMON_NOUN.sub("", text.lower())):
            identifier = token.rstrip(".:")
            if identifier.count(":") == 1:
                identifier = _PORT_SUFFIX.sub("", identifier)
            names += self._names_by_identifier.get(identifier, [])
        return remove_duplicates(names)
