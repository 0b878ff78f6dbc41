"""Checks that the installer, its log, preflight_version and the release image have the same minor version."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._plan import versions
from ..._site.site import Site
from ..check import NOT_NEEDED, check
from ..finding import FAIL, Causes, Finding, format_list, make_pass_finding


def _collect_versions(site: Site) -> dict[str, str]:
    """Return the version that each source reports, keyed by a description of the source."""
    plan = site.plan
    assets = site.plan.inputs.assets
    tag = re.search(r":v?(\d\.\d+\.\d+)[\w.-]*$", plan.release_image.partition("@")[0])
    versions_by_source = {
        "preflight_version": plan.version if plan.version_source.startswith("preflight_version") else "",
        "openshift-install on the PATH": assets.installer_version,
        # assets.stale_dir reports the log of an earlier attempt.
        "the installer's log": assets.logged_version if plan.inputs.is_consumed or not assets.earlier_attempt else "",
        "the release image": tag[1] if tag else "",
    }
    return {source: version for source, version in versions_by_source.items() if version}


@check(
    "assets.release",
    title="The installer and its inputs have the same minor version",
    reason="An installer generates manifests only for its own release. Fails if openshift-install on the PATH, the "
    "log in the install directory, preflight_version and the release image's tag have different minor versions. Does "
    "not run after the install (phase installed). boot.files checks the version of the boot images.",
    remedy="Use the installer of the intended release, and generate the files again with it.",
    applies=lambda site: site.plan.phase != "installed" and len(_collect_versions(site)) > 1,
    coverage_group=NOT_NEEDED,
)
def check_release(site: Site, causes: Causes) -> Iterator[Finding]:
    versions_by_source = _collect_versions(site)
    directory = site.plan.inputs.assets.directory
    releases = {versions.get_minor_release(version) for version in versions_by_source.values()}
    if len(releases) == 1:
        yield make_pass_finding(directory, f"{format_list(versions_by_source)} all have version {releases.pop()}.")
        return
    yield Finding(
        FAIL,
        directory,
        f"The releases {format_list(sorted(releases))} are mixed.",
        expected="one minor release",
        observed="; ".join(f"{source}: {version}" for source, version in versions_by_source.items()),
        remedy="Put the installer of the intended release first on the PATH, generate the files again with it, "
        "and use the same release for preflight_version and the release image.",
    )
