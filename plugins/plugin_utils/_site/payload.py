"""The images that the release lists, the locations from which nodes pull them, and the registries' responses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._addresses import remove_duplicates
from ...module_utils._http.client import CONNECT, Hop, HttpRoute
from ...module_utils._http.registry_session import LOGIN_REFUSED, UNROUTED
from ...module_utils._probes.payload import PresenceRequest, PresenceResult, Release, ReleaseRequest
from ...module_utils._probes.registry import FOUND, MISSING, ImageQuery
from .._plan import images
from .._plan.images import ImageName
from .._plan.tree import Value
from .node_network import NodeNetworkView
from .pulls import PullView
from .registries import RELEASE, ImageSource, Registry, RegistryView

PUBLIC_SAMPLE_SIZE = 3
_PUBLIC_REGISTRIES = ("quay.io", "docker.io", "registry-1.docker.io", "ghcr.io", "gcr.io", "registry.redhat.io")
_ARCHITECTURE_BY_TAG_SUFFIX = {"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64le", "s390x": "s390x"}


@dataclass
class ReleaseComponent:
    name: str
    source: ImageName
    # Each pull location, with its entry in the mirror list if it is a mirror.
    locations: list[tuple[ImageName, Value]]

    @property
    def is_public(self) -> bool:
        return all(not mirror or location.registry in _PUBLIC_REGISTRIES for location, mirror in self.locations)


def _get_version_sort_key(tag: str) -> tuple[list[int], bool, list[int]]:
    """Return a key that sorts `tag` by version, with release candidates before their release."""
    numbers = list(map(int, re.findall(r"\d{1,9}", tag)))
    is_candidate = bool(re.search(r"-[re]c\.", tag))
    candidate_number = numbers[3:4] if is_candidate else []
    return numbers[:3], not is_candidate, candidate_number


class PayloadView:
    def __init__(self, registries: RegistryView, pulls: PullView, node_network: NodeNetworkView) -> None:
        self.plan = registries.plan
        self.config = registries.site.config
        self.registries = registries
        self.pulls = pulls
        self.node_network = node_network

    @cached_property
    def architectures(self) -> list[str]:
        """All CPU architectures, the control plane's first. It defaults to that of the release tag, or amd64."""
        tagged = [
            name
            for suffix, name in _ARCHITECTURE_BY_TAG_SUFFIX.items()
            if self.plan.release_image.endswith(f"-{suffix}")
        ]
        primary = self.config.root.get("controlPlane", "architecture").text or "".join(tagged) or "amd64"
        pools = [pool for pool in self.config.root.get("compute").items if pool.get("replicas").get_int(1)]
        return remove_duplicates([primary, *(pool.get("architecture").text or primary for pool in pools)])

    @cached_property
    def origin(self) -> tuple[Registry, ImageSource, list[str]] | None:
        """The registry and source that have the release image, and its candidate references, the most likely last."""
        sources = [
            (registry, source)
            for registry in self.registries.all
            for source in registry.sources
            if source.purpose == RELEASE
        ]
        for registry, source in sources:
            lookup = self.pulls.get_lookup(registry, source)
            if lookup and lookup.outcome == FOUND:
                references = self._list_release_references(source, lookup.matches)
                return (registry, source, references) if references else None
        return None

    def _list_release_references(self, source: ImageSource, tags: list[str]) -> list[str]:
        if source.name.reference:
            return [source.name.reference]
        suffix_by_architecture = {name: suffix for suffix, name in _ARCHITECTURE_BY_TAG_SUFFIX.items()}
        suffix = suffix_by_architecture.get(self.architectures[0], "")
        candidates = [tag for tag in tags if tag.endswith((f"-{suffix}", "-multi"))] or tags
        if candidates:
            return sorted(candidates, key=lambda tag: (_get_version_sort_key(tag), suffix in tag))
        is_exact_version = re.fullmatch(r"\d\.\d+\.\d+(-[re]c\.\d+)?", self.plan.version)
        return [f"{self.plan.version}-{suffix}"] if is_exact_version and not source.mirror else []

    def _is_accessible(self, registry: Registry) -> bool:
        """Return whether `registry` has responded and accepted the credentials."""
        result = self.pulls.get_result(registry)
        outcomes = {lookup.outcome for lookup in result.lookups} if result and not result.failure else set()
        return bool(outcomes & {FOUND, MISSING}) and LOGIN_REFUSED not in outcomes

    @property
    def storage_hops(self) -> list[Hop]:
        """The storage servers to which the registry has redirected a layer download."""
        failures = [release.failure for release in self.node_network.vantage.answers.releases if release.failure]
        return [failure.hop for failure in failures if failure.stage == UNROUTED][:2]

    def _build_routes(self, hops: list[Hop]) -> list[HttpRoute]:
        routes = [self.node_network.build_route(hop.host, hop.port) for hop in hops]
        return list(filter(None, routes)) if all(routes) else []

    def build_release_request(self) -> ReleaseRequest | None:
        if not self.origin:
            return None
        registry, source, references = self.origin
        routes = self._build_routes([*self.pulls.get_hops(registry), *self.storage_hops])
        image = ImageQuery(source.image.repository, source.image.credentials_name, references[-1])
        return ReleaseRequest(routes, [image], self.architectures) if routes else None

    @property
    def release(self) -> Release | None:
        return next(reversed(self.node_network.vantage.answers.releases), None)

    @cached_property
    def components(self) -> list[ReleaseComponent]:
        if not self.release:
            return []
        components = []
        for name, reference in self.release.images.items():
            if image := images.parse_image_name(reference):
                components.append(ReleaseComponent(name, image, self.registries.get_pull_locations(image)))
        return components

    @cached_property
    def selected_components(self) -> list[ReleaseComponent]:
        """The components to look up: all that are mirrored, and a sample of those on public registries."""
        public = sorted(
            (component for component in self.components if component.is_public),
            key=lambda component: component.name != "etcd",
        )
        return [*(component for component in self.components if not component.is_public), *public[:PUBLIC_SAMPLE_SIZE]]

    def build_presence_requests(self) -> Iterator[PresenceRequest]:
        for registry in filter(self._is_accessible, self.registries.all):
            locations = remove_duplicates(
                location
                for component in self.selected_components
                for location, _ in component.locations
                if location.registry == registry.label
            )
            queries = [
                ImageQuery(location.repository, self.registries.get_credentials_key(location), location.reference)
                for location in locations
            ]
            routes = self._build_routes(self.pulls.get_hops(registry))
            if queries and routes:
                yield PresenceRequest(routes, queries, self.architectures)

    def get_presence(self, location: ImageName) -> PresenceResult | None:
        results = self.node_network.vantage.answers.presences
        label = Hop(*location.endpoint).label
        return next((result for result in results if result.question.routes[0].server.label == label), None)

    def is_unusable(self, location: ImageName) -> bool:
        """Return whether the probes show that nodes cannot pull anything from `location`."""
        presence = self.get_presence(location)
        if presence:
            return location.repository in presence.denied_repositories
        results = (
            self.pulls.get_result(registry) for registry in self.registries.all if registry.label == location.registry
        )
        return any(result and result.failure and result.failure.stage == CONNECT for result in results)

    @property
    def unmirrored_hosts(self) -> list[str]:
        """The names that nodes must resolve to pull the images that have no mirror."""
        locations = (
            location for component in self.selected_components for location, mirror in component.locations if not mirror
        )
        return remove_duplicates(self.node_network.get_first_hop(*location.endpoint) for location in locations)

    def get_missing_part(self, location: ImageName) -> str | None:
        """Return the missing part of the image at `location`: "" if it is complete, or None if that is unknown."""
        presence = self.get_presence(location)
        return presence.missing_parts.get(f"{location.repository}@{location.reference}") if presence else None
