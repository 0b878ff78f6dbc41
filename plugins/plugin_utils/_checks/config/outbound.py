"""Validates the proxy settings and the mirror list in install-config."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._plan import images, no_proxy
from ..._plan.tree import UNKNOWN, SchemaViolation, Value
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list
from .common import complete_findings, make_config_finding

# The keys of the mirror list in oc-mirror's manifests. They are not valid in install-config.
MIRROR_SET_KEYS = ("imageDigestMirrors", "repositoryDigestMirrors", "imageTagMirrors", "imageDigestMirrorSet")


@check(
    "config.proxy",
    title="The proxy settings are well formed",
    reason="Fails if neither httpProxy nor httpsProxy is set, if a URL is invalid, if httpProxy is not an http:// URL, "
    "or if noProxy contains a space, a wildcard or a port. Warns if httpsProxy is not set, because images are pulled "
    "over HTTPS.",
    remedy="Correct the line.",
    applies=lambda site: site.config.root.get("proxy"),
)
def check_proxy(site: Site, causes: Causes) -> Iterator[Finding]:
    section = site.config.root.get("proxy")
    findings = [*_validate_proxy_urls(site, section), *_validate_no_proxy(section.get("noProxy"))]
    yield from complete_findings(site, findings, [section], "The proxy settings are well formed.")


def _validate_proxy_urls(site: Site, section: Value) -> Iterator[Finding]:
    proxies = site.plan.inputs.proxies
    if not proxies and not any(value.has_wrong_type for value in (section, *section.walk())):
        summary = "proxy requires httpProxy or httpsProxy."
        yield make_config_finding(FAIL, section, summary, "a URL", "Set one, or remove proxy.")
    for key, proxy in proxies.items():
        schemes = ("http", "https") if key == "httpsProxy" else ("http",)
        problem = proxy.problem
        if not problem and proxy.scheme not in schemes:
            problem = "must start with " + " or ".join(f"{scheme}://" for scheme in schemes)
        if problem:
            yield make_config_finding(FAIL, section.get(key), f"{key} {problem}.", "http://[user:password@]host:port")
    if list(proxies) == ["httpProxy"] and not section.get("httpsProxy").has_wrong_type:
        summary = "There is no httpsProxy, so images are not pulled through the proxy."
        yield make_config_finding(WARN, section.get("httpsProxy"), summary, "a URL", "Set httpsProxy too.")


def _validate_no_proxy(value: Value) -> Iterator[Finding]:
    if value.text in ("", "*"):
        return
    invalid_entries = [entry for entry in value.text.split(",") if not no_proxy.is_valid_entry(entry)]
    if invalid_entries:
        summary = f"The installer rejects {format_list(repr(entry[:60]) for entry in invalid_entries)} in noProxy."
        remedy = "Separate domains, addresses and CIDRs with commas and no spaces. For *.example, write .example."
        yield make_config_finding(FAIL, value, summary, "no spaces, wildcards, ports or empty entries", remedy)


def _has_mirror_list(site: Site) -> bool:
    root = site.config.root
    return bool(root.get("imageContentSources") or root.get("imageDigestSources") or _find_mirror_set_keys(site))


@check(
    "config.mirrors",
    title="The mirror list is well formed",
    reason="Fails if a source or mirror has a scheme, tag or digest, if sourcePolicy is invalid, if the list uses a "
    "key from oc-mirror's manifests, or if both imageContentSources and imageDigestSources are set. Warns if the pull "
    "secret has no credentials for a mirror, or if the release image has a mirror but its payload images do not.",
    remedy="Copy the list that oc-mirror or oc adm release mirror printed.",
    applies=_has_mirror_list,
)
def check_mirrors(site: Site, causes: Causes) -> Iterator[Finding]:
    content_sources = site.config.root.get("imageContentSources")
    digest_sources = site.config.root.get("imageDigestSources")
    findings = [finding for entry in site.config.mirror_lists for finding in _validate_mirror_entry(entry)]
    for violation in _find_mirror_set_keys(site):
        value = Value(violation.path, violation.location, present=True)
        summary = f"The installer reads no mirrors from {violation.path}, which is a key of oc-mirror's manifests."
        remedy = "Rename the key to imageDigestSources."
        finding = make_config_finding(FAIL, value, summary, "imageDigestSources", remedy)
        findings.append(replace(finding, cause_keys=[MIRROR_SET_KEYS[0]]))
    if content_sources.items and digest_sources.items:
        summary = "imageContentSources and imageDigestSources cannot both be set."
        findings.append(make_config_finding(FAIL, content_sources, summary, "only imageDigestSources", "Merge them."))
    source = site.registries.unmirrored_content
    if source and not findings:
        value = digest_sources or content_sources
        summary = "The release image has a mirror, but its payload images have none."
        remedy = f"Add the entry for {source}."
        findings.append(make_config_finding(WARN, value, summary, f"an entry for {source}", remedy))
    if not causes.find_cause("pullSecret"):
        findings += _find_mirrors_without_credentials(site)
    yield from complete_findings(site, findings, [content_sources, digest_sources], "The mirror list is well formed.")


def _find_mirror_set_keys(site: Site) -> list[SchemaViolation]:
    violations = site.plan.inputs.config.violations
    return [violation for violation in violations if violation.kind == UNKNOWN and violation.path in MIRROR_SET_KEYS]


def _validate_mirror_entry(entry: Value) -> Iterator[Finding]:
    for value in (entry.get("source"), *entry.get("mirrors").items):
        if not value.has_wrong_type and not _is_repository_name(value.text):
            summary = f"{value.path} is not the name of a registry or repository."
            expected = "host[:port][/path] in lower case, without a scheme, tag or digest"
            yield make_config_finding(FAIL, value, summary, expected)
    policy = entry.get("sourcePolicy")
    if policy.text not in ("", "NeverContactSource", "AllowContactingSource"):
        yield make_config_finding(
            FAIL, policy, "sourcePolicy is invalid.", "NeverContactSource or AllowContactingSource"
        )
    elif policy.text and not entry.get("mirrors").items:
        yield make_config_finding(FAIL, policy, "sourcePolicy requires a mirror.", "a mirrors list in the same entry")


def _is_repository_name(text: str) -> bool:
    name = images.parse_image_name(text)
    if not name or name.reference:
        return False
    return not name.repository or "." in name.registry or ":" in name.registry or name.registry == "localhost"


def _find_mirrors_without_credentials(site: Site) -> Iterator[Finding]:
    secret = site.plan.inputs.pull_secret
    if not secret or secret.problem:
        return
    mirrors = [mirror for entry in site.config.mirror_lists for mirror in entry.get("mirrors").items]
    mirrors_by_registry: dict[str, Value] = {}
    for mirror in mirrors:
        name = images.parse_image_name(mirror.text)
        # A pull secret key may also name a repository under the mirror.
        has_credentials = any(
            images.has_path_prefix(mirror.text, key) or images.has_path_prefix(key, mirror.text)
            for key in secret.registries
        )
        if name and not has_credentials:
            mirrors_by_registry.setdefault(name.registry, mirror)
    for registry, mirror in mirrors_by_registry.items():
        yield Finding(
            WARN,
            str(mirror.location),
            f"The pull secret has no entry for {registry}. That works only if the registry allows anonymous pulls.",
            expected=f"an entry for {registry}",
            observed=format_list(secret.registries),
            remedy=f"Add an entry for {registry} to pullSecret, with exactly this hostname and port.",
        )
