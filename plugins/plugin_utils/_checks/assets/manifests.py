"""Validates the manifests in openshift/ and manifests/ of the install directory."""

from __future__ import annotations

from collections.abc import Iterator

from ..._plan import images
from ..._plan.manifests import MirrorRule
from ..._site.site import Site
from ..check import check
from ..config.common import limit_findings
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding


@check(
    "assets.manifests",
    title="The manifests can be applied",
    reason="Bootstrap retries indefinitely if it cannot apply a manifest. Fails if a YAML or JSON file in openshift/ "
    "or manifests/ cannot be parsed, or contains an object without a kind. Warns if a mirror set manifest in those "
    "directories maps a source to different mirrors than install-config does, or mirrors the release while "
    "install-config does not.",
    remedy="Correct the file, or move it out of the directory.",
    applies=lambda site: site.plan.inputs.manifests and site.plan.phase != "installed",
)
def check_manifests(site: Site, causes: Causes) -> Iterator[Finding]:
    inputs = site.plan.inputs
    findings = []
    for manifest in inputs.manifests:
        problem = manifest.problem
        if problem and manifest.has_read_error:
            findings.append(make_skip_finding(manifest.path, f"The file was not read: {problem.message}."))
        elif problem:
            summary = f"Bootstrap cannot apply this manifest: {problem.message}."
            remedy = f"Correct {problem.location}."
            findings.append(Finding(FAIL, str(problem.location), summary, "YAML with a kind", str(problem), remedy))
    if not inputs.config.parse_error and not causes.find_cause("imageDigestMirrors"):
        for manifest in inputs.manifests:
            for rule in manifest.mirror_rules:
                findings += _compare_mirror_rule(site, rule)
    yield from limit_findings(findings)
    if not findings:
        summary = f"{len(inputs.manifests)} manifests were parsed, and every object has a kind."
        yield make_pass_finding(inputs.assets.directory, summary)


def _compare_mirror_rule(site: Site, rule: MirrorRule) -> Iterator[Finding]:
    """Yield a warning if the manifest's `rule` is inconsistent with the mirror list in install-config."""
    if not rule.mirrors:
        return
    sources = [entry.get("source").text for entry in site.config.mirror_lists]
    matching_source = images.find_most_specific_prefix(rule.source, sources)
    config_mirrors = [
        mirror.text + rule.source[len(matching_source) :]
        for entry in site.config.mirror_lists
        if entry.get("source").text == matching_source
        for mirror in entry.get("mirrors").items
    ]
    is_release = any(images.has_path_prefix(str(name), rule.source) for _, name in site.registries.required_images)
    has_nested_source = any(images.has_path_prefix(source, rule.source) for source in sources)
    if config_mirrors and set(config_mirrors).isdisjoint(rule.mirrors):
        summary = f"This mirror set maps {rule.source} to different mirrors than install-config does."
    elif is_release and not config_mirrors and not has_nested_source:
        summary = f"Only this mirror set has a mirror for {rule.source}, but the first boot uses install-config's list."
    else:
        return
    yield Finding(
        WARN,
        str(rule.location),
        summary,
        expected=format_list(config_mirrors, "the same mirrors in install-config"),
        observed=format_list(rule.mirrors),
        remedy="Copy the entries that oc-mirror generated to imageDigestSources, so that both lists match.",
    )
