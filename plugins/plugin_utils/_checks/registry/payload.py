"""The check that every image of the release payload exists where nodes will pull it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from ..._site.payload import ReleaseComponent
from ..._site.site import Site
from ..access import make_probe_error_finding
from ..check import ObservationContext, Requirements, check
from ..finding import FAIL, FIX_AND_RERUN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..outbound import allow_fallback, describe_request_failure
from ..requirements import PULL_SECRET, query_from_vantage, require_image_pulls, resolve_as_node

_SET_RELEASE = "Set preflight_release_image, or preflight_version as x.y.z."
# Stored in evidence: the missing part if an image is missing entirely, not only one architecture's manifest.
_ENTIRE_IMAGE = "the image"


def _require_payload_images(site: ObservationContext) -> Requirements:
    yield require_image_pulls
    storage_hosts = [site.node_network.get_first_hop(hop.host, hop.port) for hop in site.payload.storage_hops]
    yield from resolve_as_node(site, storage_hosts)
    yield from resolve_as_node(site, site.payload.unmirrored_hosts)
    yield from query_from_vantage(site, [site.payload.build_release_request(), *site.payload.build_presence_requests()])


@check(
    "registry.payload",
    title="Every image of the release is in the mirror",
    reason="Reads the image list from the last layer of the release image, and requests each manifest by digest at "
    "the location in the mirror list. Fails if an image, or its manifest for the nodes' architecture, is in none of "
    "its mirrors, or if a layer is missing. On a public registry, only three images are sampled, so the images step "
    "is reported as partial.",
    remedy="Mirror the release again, with the same command.",
    requirements=(_require_payload_images, PULL_SECRET),
    live=True,
)
def check_payload(site: Site, causes: Causes) -> Iterator[Finding]:
    view = site.payload
    for field_name in ("releases", "presences"):
        if probe_error := make_probe_error_finding(causes, site.node_network.vantage, field_name):
            yield probe_error
            return
    if not view.origin or not view.release:
        keys = [
            f"{kind}:{registry.label}" for registry in site.registries.all for kind in ("registry", "path", "unclear")
        ]
        skip = make_skip_finding(site.plan.domain, "The release image is not known, or was not found.", _SET_RELEASE)
        yield causes.make_dependency_skip(site.plan.domain, *keys) or skip
        return
    _, source, references = view.origin
    release = view.release
    name = f"{source.name}{'@' if ':' in references[-1] else ':'}{references[-1]}"
    missing_architectures = [
        architecture for architecture in view.architectures if architecture not in release.architectures
    ]
    if release.architectures and missing_architectures:
        summary = (
            f"The release image has no {format_list(missing_architectures)} manifest, so such nodes cannot run it."
        )
        remedy = "Mirror the release for the nodes' architecture, or set architecture in install-config."
        findings = [
            Finding(FAIL, name, summary, format_list(view.architectures), format_list(release.architectures), remedy)
        ]
    elif release.is_layer_missing:
        summary = "The release image's manifest exists but a layer is missing, so no node can pull it."
        findings = [Finding(FAIL, name, summary, "every layer", release.problem, "Mirror the release again.")]
    elif not view.components:
        cause = describe_request_failure(release.failure) if release.failure else release.problem
        findings = [
            make_skip_finding(name, f"The release's image list was not read: {cause}.", "See the registry's log.")
        ]
    else:
        findings = list(_evaluate_components(site, causes, name))
    has_several_versions = len({reference.rpartition("-")[0] for reference in references}) > 1
    for finding in findings:
        yield finding.downgrade_if_inferred(
            has_several_versions, f"This is the newest of several releases. {_SET_RELEASE}"
        )


def _evaluate_components(site: Site, causes: Causes, release: str) -> Iterator[Finding]:
    view = site.payload
    missing = []
    unknown = []
    for component in view.selected_components:
        locations = [location for location, _ in component.locations]
        # An empty part means that the image is complete there. None means that there is no result.
        parts = [view.get_missing_part(location) for location in locations]
        if "" in parts:
            continue
        unchecked = [location for location, part in zip(locations, parts) if part is None]
        missing_part = next(filter(None, parts), None)
        if missing_part and all(map(view.is_unusable, unchecked)):
            missing.append((component, missing_part))
        else:
            unknown.append(component)
    if missing:
        yield _make_missing_images_finding(site, causes, release, missing)
    if unknown:
        finding = _find_unresolvable_source(site, causes, unknown) or _make_unchecked_finding(site, causes, unknown)
        if finding:
            yield finding
    if missing or unknown:
        return
    total = len(view.components)
    sample_size = len(view.selected_components)
    if sample_size == total:
        yield make_pass_finding(release, f"All {total} images of the release are available to the nodes.")
    else:
        summary = f"A sample of {sample_size} of the release's {total} images is available to the nodes."
        uncertainty = (
            f"On a public registry, only a sample of {sample_size} of the release's {total} images is requested. "
            "Check the others manually."
        )
        yield replace(make_pass_finding(release, summary), uncertainty=uncertainty)


def _make_unchecked_finding(site: Site, causes: Causes, unknown: list[ReleaseComponent]) -> Finding | None:
    """Return a skip for the first location of the `unknown` components that has no result."""
    view = site.payload
    locations = (location for component in unknown for location, _ in component.locations)
    location = next((location for location in locations if view.get_missing_part(location) is None), None)
    if location is None:
        return None
    registry = location.registry
    presence = view.get_presence(location)
    summary = f"{len(unknown)} images of the release were not checked"
    if not presence:
        skip = make_skip_finding(registry, f"{summary} at {registry}.", "Add a mirror for their source repository.")
        return causes.make_dependency_skip(registry, f"registry:{registry}") or skip
    if view.is_unusable(location):
        return make_skip_finding(registry, f"{summary}: the credentials may not read {location}.", "See registry.auth.")
    cause = describe_request_failure(presence.failure) if presence.failure else presence.problem
    return make_skip_finding(
        registry, f"{summary}: {cause}.", "Run again. For a slow registry, raise preflight_timeout."
    )


def _find_unresolvable_source(site: Site, causes: Causes, unknown: list[ReleaseComponent]) -> Finding | None:
    """Return a finding if an `unknown` component has no mirror and the nodes cannot resolve its source registry."""
    network = site.node_network
    source = next((component.source for component in unknown if not component.locations[0][1]), None)
    if not source or not network.views or site.dns.are_resolvers_inferred or network.is_proxied(*source.endpoint):
        return None
    cause = causes.find_cause(f"registry:{source.registry}")
    host = source.endpoint[0]
    if network.resolve_addresses(host) or (cause and cause.status == FAIL):
        return None
    return Finding(
        FAIL,
        str(source),
        f"The release's images are at {source}, which has no mirror, and the nodes cannot resolve {host}.",
        expected=f"a mirror for {source}",
        observed=f"no entry for it in imageDigestSources, and no address for {host}",
        remedy=f"Add the entry for {source} that the mirroring tool printed to imageDigestSources.",
    )


def _make_missing_images_finding(
    site: Site, causes: Causes, release: str, missing: list[tuple[ReleaseComponent, str]]
) -> Finding:
    """Return the finding for `missing`, which pairs each component with its missing part."""
    locations = [pair for component, _ in missing for pair in component.locations]
    cause = causes.find_cause(*(f"path:{location.registry}" for location, _ in locations))
    may_fall_back = all(site.registries.has_fallback(mirror) for _, mirror in locations)
    if cause and (cause.status == FAIL or may_fall_back):
        return make_skip_finding(release, f"Depends on {cause.id} ({cause.subject}).", FIX_AND_RERUN)
    names = [component.name if part == _ENTIRE_IMAGE else f"{component.name} ({part})" for component, part in missing]
    total = len(site.payload.components)
    first_component = missing[0][0]
    first_location, first_mirror = first_component.locations[0]
    observed = f"no manifest for {first_location}@{first_component.source.reference}"
    if len(missing) > 1:
        observed += " and others"
    command = _format_mirror_command(site, release, missing)
    remedy = f"Run oc-mirror again or, on a host that reaches both registries:\n{command}"
    if len(missing) == total and first_mirror:
        remedy = f"If they were mirrored to another path, correct {first_mirror.location}. {remedy}"
    finding = Finding(
        FAIL,
        format_list(location for location, _ in locations),
        f"{len(missing)} of the release's {total} images {'are' if len(missing) > 1 else 'is'} missing: "
        f"{format_list(names)}.",
        expected=f"every image that {release} lists",
        observed=observed,
        remedy=remedy,
    )
    return allow_fallback(finding) if may_fall_back else finding


def _format_mirror_command(site: Site, release: str, missing: list[tuple[ReleaseComponent, str]]) -> str:
    locations = missing[0][0].locations
    release_name = site.registries.required_images[0][1]
    is_in_mirror = any(release_name.registry == location.registry for location, mirror in locations if mirror)
    repository = site.registries.default_repositories[0] if is_in_mirror else str(release_name)
    tag_or_digest = re.sub(r".*/[^/:@]*", "", release)
    command = ["oc", "adm", "release", "mirror", f"--from={repository}{tag_or_digest}", f"--to={locations[0][0]}"]
    is_multi_architecture = site.payload.release and len(site.payload.release.architectures) > 1
    if is_multi_architecture or any(part != _ENTIRE_IMAGE for _, part in missing):
        command.append("--keep-manifest-list")
    return shlex.join(command)
