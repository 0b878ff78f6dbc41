"""Queries all hosts concurrently, and repeats until the results lead to no new query."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, Callable

from ...module_utils._dns.exchange import EncodedQuery
from ...module_utils._editing.preview import EditPreview
from ...module_utils._models.paths import DaemonPaths
from ...module_utils._observer import OBSERVATION_KINDS, MergeMode, ObservationResponse
from .._evidence.model import HostEvidence
from .._evidence.queries import DnsQuery, QueryPlan, ZoneQuery
from .._plan.credentials import Secrets
from .._plan.model import FILES, Plan
from .._platforms.catalogue import get_platform_driver
from .._site.site import Site
from .channel import Channel, HostError
from .dns_codec import DnsCodec
from .from_files import FileResolver
from .request import build_request

# Queries depend on earlier results: files give MACs, DHCP offers give resolvers, and DNS answers give addresses.
_MAX_ROUNDS = 16
# The second argument is True in the first round.
QueryPlanner = Callable[[Site, bool], QueryPlan]


@dataclass
class EvidenceCollector:
    """Collects evidence in rounds. `evidence` must have an entry for each key of `channels`."""

    plan: Plan
    secrets: Secrets
    channels: Mapping[str, Channel]
    paths: Mapping[str, DaemonPaths]
    evidence: dict[str, HostEvidence]
    previews: list[EditPreview] = field(default_factory=list)
    _sent_query_keys: dict[str, set[object]] = field(default_factory=lambda: defaultdict(set))

    def build_site(self) -> Site:
        return Site(self.plan, self.evidence)

    def fork_collector(self) -> EvidenceCollector:
        """Return a collector whose results do not change this collector's evidence."""
        return replace(self, evidence={name: _copy_evidence(host) for name, host in self.evidence.items()})

    def collect_evidence(self, planner: QueryPlanner) -> None:
        """Run the queries that `planner` returns, until it returns no new ones."""
        platform = get_platform_driver(self.plan)
        installer = self.evidence[self.plan.hosts.installer]
        if platform.is_queried_first:
            self._query_platform(platform.build_queries(self.build_site(), planner(self.build_site(), True).options))
        for round_index in range(_MAX_ROUNDS):
            site = self.build_site()
            query_plan = planner(site, round_index == 0)
            is_platform_done = platform.is_queried_first or platform.evidence_field in installer.errors
            platform_queries = [] if is_platform_done else platform.build_queries(site, query_plan.options)
            pending = {}
            for name, queries in query_plan.queries.items():
                if new_queries := self._filter_new_queries(name, queries):
                    pending[name] = new_queries
            if round_index > 0 and not pending and not platform_queries:
                return
            if self.plan.offline and FILES in pending:
                pending = {FILES: pending[FILES]}  # DNS queries are answered from the files, so read those first.
            with ThreadPoolExecutor(len(pending) + 1) as pool:
                pool.submit(self._query_platform, platform_queries)
                list(pool.map(self._query_host, pending, pending.values(), repeat(query_plan.options)))
            for name, queries in pending.items():
                sent_keys = self._sent_query_keys[name]
                sent_keys.update(map(_get_query_key, queries))
                sent_keys.update(DnsQuery(answer.resolver, answer.question) for answer in self.evidence[name].dns)

    def _filter_new_queries(self, name: str, queries: Iterable[object]) -> list[object]:
        """Return the distinct `queries` that were not yet sent to the host `name`."""
        if self.evidence[name].failure:
            return []
        sent_keys = self._sent_query_keys[name]
        query_by_key = {_get_query_key(query): query for query in queries}
        new_queries = [query for key, query in query_by_key.items() if key not in sent_keys]
        if not any(isinstance(query, ZoneQuery) for query in new_queries):
            return new_queries
        # A zone read replaces the previous result, so it must repeat the earlier zone queries.
        return [query for key, query in query_by_key.items() if isinstance(query, ZoneQuery) or key not in sent_keys]

    def _query_platform(self, queries: list[Any]) -> None:
        platform = get_platform_driver(self.plan)
        installer = self.evidence[self.plan.hosts.installer]
        try:
            if queries:
                platform.run_queries(queries, self.plan, self.secrets, installer)
        except Exception as error:  # Only the platform's checks fail. The message may contain credentials.
            installer.errors[platform.evidence_field] = type(error).__name__

    def _build_file_resolver(self) -> FileResolver:
        return FileResolver(
            self.plan, self.evidence[FILES], self.build_site().get_client_address(self.plan.families[0])
        )

    def _query_host(self, name: str, queries: list[object], options: Set[str]) -> None:
        plan = self.plan
        host = self.evidence[name]
        codec = DnsCodec()
        if plan.offline and name != FILES:
            resolver = self._build_file_resolver()
            host.dns += [resolver.resolve_question(query.question) for query in queries if isinstance(query, DnsQuery)]
            return
        request = build_request(plan, self.secrets, name, self.paths[name], queries, options, codec)
        sent_at = time.time()
        try:
            response = self.channels[name].call(request)
        except HostError as error:
            host.failure = str(error)
            return
        host.become_failure = self.channels[name].become_failure
        _merge_response(host, response, codec)
        self.previews += response.previews
        if name == FILES:
            self._build_file_resolver().resolve_backend_servers(host)
        else:
            _update_clock_offset_range(host, response.ended - time.time(), response.started - sent_at)


def _get_query_key(query: object) -> object:
    """Return a hashable key for `query`, which may contain lists. The numerous DNS queries avoid the slow repr."""
    return query if isinstance(query, (DnsQuery, ZoneQuery)) else repr(query)


def _update_clock_offset_range(host: HostEvidence, min_offset: float, max_offset: float) -> None:
    """Intersect `host.clock_offset_range` with [`min_offset`, `max_offset`], in seconds ahead of the controller.

    The bounds are valid because the host starts after the request is sent, and ends before its response arrives.
    """
    min_offset = max([min_offset, *host.clock_offset_range[:1]])
    max_offset = min([max_offset, *host.clock_offset_range[1:]])
    host.clock_offset_range = [min_offset, max_offset]


def _copy_evidence(host: HostEvidence) -> HostEvidence:
    """Return a copy of `host` into which a response can be merged without changing `host`."""
    host_copy = replace(host, answers=replace(host.answers), errors=dict(host.errors))
    for kind in OBSERVATION_KINDS:
        if kind.merge_mode is MergeMode.APPEND:
            kind.set_result(host_copy, list(kind.get_result(host)))
    return host_copy


def _merge_response(host: HostEvidence, response: ObservationResponse, codec: DnsCodec) -> None:
    host.contacted = True
    host.addresses = response.addresses
    host.resolver_config = response.resolver_config
    for kind in OBSERVATION_KINDS:
        result = kind.get_result(response)
        if kind.query_type is EncodedQuery:
            result = [codec.decode(exchange) for exchange in result]
        kind.merge_result(host, result)
    host.interrupted_runs = response.interrupted_runs
    host.errors.update(response.errors)
