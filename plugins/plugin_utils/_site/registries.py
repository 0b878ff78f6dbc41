"""The registries and mirrors from which nodes will pull the release."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...module_utils._probes.registry import ImageQuery
from .._plan import images, versions
from .._plan.images import ImageName
from .._plan.tree import Value
from .nodes import SiteNodes

RELEASE = "the release"
PAYLOAD = "the release's content"
OTHER = "other images"
# The repository of the release image, and that of the images which it lists.
_OCP = ("quay.io/openshift-release-dev/ocp-release", "quay.io/openshift-release-dev/ocp-v4.0-art-dev")
_OCP_5 = (_OCP[0], "quay.io/openshift-release-dev/ocp-v5.0-art-dev")
_OKD = ("quay.io/openshift/okd", "quay.io/openshift/okd-content")
_OKD_SCOS = ("quay.io/okd/scos-release", "quay.io/okd/scos-content")
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "ppc64le", "s390x": "s390x"}


@dataclass
class ImageSource:
    purpose: str
    name: ImageName
    # The entry of the mirror list for this source. Empty if it is not a mirror.
    mirror: Value
    image: ImageQuery
    # The tag, digest or version that it must contain, if one is known.
    required_reference: str
    has_fallback: bool


@dataclass
class Registry:
    label: str
    host: str
    port: int
    sources: list[ImageSource] = field(default_factory=list)
    # No input confirms that nodes will pull from this registry.
    is_inferred: bool = False

    @property
    def is_mirror(self) -> bool:
        return any(source.mirror for source in self.sources)


class RegistryView:
    def __init__(self, site: SiteNodes) -> None:
        self.site = site
        self.plan = site.plan

    @cached_property
    def _mirrors(self) -> dict[str, list[Value]]:
        mirrors_by_source: dict[str, list[Value]] = {}
        for entry in self.site.config.mirror_lists:
            usable = [
                value
                for value in entry.get("mirrors").items
                if (name := images.parse_image_name(value.text)) and not name.reference
            ]
            mirrors_by_source.setdefault(entry.get("source").text, []).extend(usable)
        return {source: mirrors for source, mirrors in mirrors_by_source.items() if mirrors}

    @cached_property
    def is_okd(self) -> bool:
        is_mirrored = any(source in self._mirrors for source in (*_OKD, *_OKD_SCOS))
        return is_mirrored or versions.is_okd(self.plan.version) or "okd" in self.plan.release_image.partition("@")[0]

    @cached_property
    def default_repositories(self) -> tuple[str, str]:
        """The public repositories of the release image and of its content."""
        if not self.is_okd:
            return _OCP if self.plan.version.startswith("4") else _OCP_5
        is_scos = "scos" in self.plan.version or self.site.config.minor > 15
        candidates = [_OKD_SCOS, _OKD] if is_scos else [_OKD, _OKD_SCOS]
        for repositories in candidates:
            if images.find_most_specific_prefix(repositories[0], list(self._mirrors)):
                return repositories
        return candidates[0]

    @cached_property
    def required_images(self) -> list[tuple[str, ImageName]]:
        release, payload = self.default_repositories
        configured_release = images.parse_image_name(self.plan.release_image)
        required = [(RELEASE, configured_release or images.parse_image_name(release))]
        is_payload_mirrored = images.find_most_specific_prefix(payload, list(self._mirrors))
        # A custom release image, such as a nightly build, may list images from any repository.
        is_default_release = not configured_release or str(configured_release) == release
        # Some OKD releases keep the release image and its content in one repository.
        may_share_repository = self.is_okd and self._mirrors
        if is_payload_mirrored or (is_default_release and not may_share_repository):
            required.append((PAYLOAD, images.parse_image_name(payload)))
        return [(purpose, name) for purpose, name in required if name]

    def _build_source(self, purpose: str, name: ImageName, mirror: Value) -> ImageSource:
        credentials_key = self.get_credentials_key(name)
        needs_tag_search = purpose == RELEASE and mirror and not name.reference and not self.site.config.version_assumed
        image = ImageQuery(
            name.repository or "library",
            credentials_key,
            name.reference,
            self._build_tag_pattern() if needs_tag_search else "",
        )
        required_reference = name.reference or (self.plan.version if needs_tag_search else "")
        return ImageSource(purpose, name, mirror, image, required_reference, self.has_fallback(mirror))

    def _build_tag_pattern(self) -> str:
        """Return a regex for release tags. It excludes content tags, which end in a component name."""
        version = re.escape(self.plan.version)
        architecture = self.site.config.root.get("controlPlane", "architecture").text
        if re.fullmatch(r"\d\.\d+", self.plan.version):
            version += r"\.\d+(-(0\.)?(rc|ec|okd|nightly)[\w.-]*\d)?"
        return f"{version}(-({_ARCHITECTURES.get(architecture) or '|'.join(_ARCHITECTURES.values())}|multi))?"

    def get_pull_locations(self, name: ImageName) -> list[tuple[ImageName, Value]]:
        """Return where nodes try to pull `name`, in order, each with its entry in the mirror list."""
        prefix = images.find_most_specific_prefix(str(name), list(self._mirrors))
        candidates = [
            (images.parse_image_name(value.text + str(name)[len(prefix) :]), value)
            for value in self._mirrors.get(prefix, [])
        ]
        locations = [(replace(location, reference=name.reference), value) for location, value in candidates if location]
        return locations or [(name, Value())]

    def get_credentials_key(self, name: ImageName) -> str:
        secret = self.plan.inputs.pull_secret
        return images.find_most_specific_prefix(
            str(name), secret.registries if secret and not secret.is_placeholder else []
        )

    def has_fallback(self, mirror: Value) -> bool:
        entries = [
            entry
            for entry in self.site.config.mirror_lists
            if any(value is mirror for value in entry.get("mirrors").items)
        ]
        return any(entry.get("sourcePolicy").text == "AllowContactingSource" for entry in entries)

    @cached_property
    def all(self) -> list[Registry]:
        sources = []
        for purpose, name in self.required_images:
            sources += [
                self._build_source(purpose, location, value) for location, value in self.get_pull_locations(name)
            ]
        mirror_values = [value for mirrors in self._mirrors.values() for value in mirrors]
        for value in mirror_values:
            other = images.parse_image_name(value.text)
            if other and all(source.name.registry != other.registry for source in sources):
                sources.append(self._build_source(OTHER, other, value))
        registries: dict[str, Registry] = {}
        for source in sources:
            label = source.name.registry
            registries.setdefault(label, Registry(label, *source.name.endpoint)).sources.append(source)
        for registry in registries.values():
            is_configured = any(source.mirror or source.image.credentials_name for source in registry.sources)
            registry.is_inferred = not (
                is_configured or self.is_okd or images.has_path_prefix(self.plan.release_image, registry.label)
            )
        return list(registries.values())

    @property
    def unmirrored_content(self) -> str:
        """The repository of the release's content, if only the release image has a mirror."""
        sources = [source for registry in self.all for source in registry.sources]
        has_mirror = any(source.mirror for source in sources if source.purpose == RELEASE)
        return next(
            (str(source.name) for source in sources if source.purpose == PAYLOAD and has_mirror and not source.mirror),
            "",
        )
