"""The query plan, and the query types that do not belong to a probe."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ...module_utils._observer import ReadQuery, ZoneQuery
from .model import DnsQuestion

__all__ = ["ALL_OFFERS", "KUBECONFIG", "DnsQuery", "QueryPlan", "ReadQuery", "ZoneQuery"]

# Query option: wait for the offers of slower DHCP servers.
ALL_OFFERS = "all DHCP offers"
# Query option: read the install directory's kubeconfig.
KUBECONFIG = "kubeconfig"


class DnsQuery(NamedTuple):
    resolver: str
    question: DnsQuestion


@dataclass
class QueryPlan:
    # By the name of the host that runs them.
    queries: dict[str, list[object]] = field(default_factory=lambda: defaultdict(list))
    # Options that apply to the entire run, such as the parts of a platform's API to read.
    options: set[str] = field(default_factory=set)

    def add_queries(self, host: str, *queries: object) -> None:
        self.queries[host] += queries
