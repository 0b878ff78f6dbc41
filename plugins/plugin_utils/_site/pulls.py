"""Builds the request for each registry over the route that a node would use, and looks up the results."""

from __future__ import annotations

from ...module_utils._http.client import Hop
from ...module_utils._http.registry_session import UNROUTED
from ...module_utils._probes.registry import FOUND, ImageLookup, ImageQuery, RegistryRequest, RegistryResult
from .node_network import NodeNetworkView
from .registries import OTHER, ImageSource, Registry, RegistryView


class PullView:
    def __init__(self, registries: RegistryView, node_network: NodeNetworkView) -> None:
        self.plan = registries.plan
        self.registries = registries
        self.node_network = node_network

    def _list_results(self, registry: Registry) -> list[RegistryResult]:
        label = Hop(registry.host, registry.port).label
        results = self.node_network.vantage.answers.registry_results
        return [
            result for result in results if result.question.images and result.question.routes[0].server.label == label
        ]

    def get_hops(self, registry: Registry) -> list[Hop]:
        """Return `registry` itself, followed by its token service once a response has named one."""
        failures = [result.failure for result in self._list_results(registry) if result.failure]
        token_services = [failure.hop for failure in failures if failure.stage == UNROUTED]
        return [Hop(registry.host, registry.port), *token_services[:1]]

    def build_request(self, registry: Registry, with_login: bool) -> RegistryRequest | None:
        routes = [self.node_network.build_route(hop.host, hop.port) for hop in self.get_hops(registry)]
        queries = [source.image for source in registry.sources]
        if not with_login:
            queries = [ImageQuery(queries[0].repository)]
        return RegistryRequest(list(filter(None, routes)), queries) if all(routes) else None

    def get_result(self, registry: Registry) -> RegistryResult | None:
        return next(reversed(self._list_results(registry)), None)

    def get_lookup(self, registry: Registry, source: ImageSource) -> ImageLookup | None:
        result = self.get_result(registry)
        return next((lookup for lookup in result.lookups if lookup.image == source.image), None) if result else None

    def is_redundant(self, sources: list[ImageSource]) -> bool:
        """Return whether the install works without `sources`, because other mirrors have the same content."""
        available_purposes = {OTHER}
        for registry in self.registries.all:
            for source in registry.sources:
                if any(source is excluded for excluded in sources):
                    continue
                lookup = self.get_lookup(registry, source)
                if lookup and lookup.outcome == FOUND:
                    available_purposes.add(source.purpose)
        return {source.purpose for source in sources} <= available_purposes

    def build_tunnel_request(self) -> RegistryRequest | None:
        """Return a request that tests a proxy which no registry route uses. Any response shows that it is up."""
        proxied = [
            registry for registry in self.registries.all if self.node_network.is_proxied(registry.host, registry.port)
        ]
        target = (proxied or self.registries.all)[0]
        keys = sorted(self.plan.inputs.proxies, reverse=True)
        route = self.node_network.build_proxy_route(keys[0], Hop(target.host, target.port)) if keys else None
        return RegistryRequest([route]) if route else None
