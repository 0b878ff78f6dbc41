"""Finds deprecated fields in install-config."""

from __future__ import annotations

from collections.abc import Iterator

from ..._evidence.vsphere import NETWORK
from ..._plan import versions
from ..._plan.tree import Value
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding
from .common import complete_findings, make_config_finding, make_config_fix

_OLDEST_COMPARED_MINOR = 10
_VSPHERE_PATHS = {"computeCluster": "host", "datastore": "datastore", "folder": "vm"}


@check(
    "config.deprecated",
    title="No deprecated field is used",
    reason="Warns for a deprecated field that the installer converts. Fails if it conflicts with its replacement.",
    remedy="Replace the deprecated field.",
    applies=lambda site: not site.plan.inputs.config.is_from_state_file,
)
def check_deprecated(site: Site, causes: Causes) -> Iterator[Finding]:
    findings = [*_find_deprecated_fields(site), *_find_bare_vsphere_names(site)]
    yield from complete_findings(
        site, findings, [], f"No field is deprecated in {versions.get_minor_release(site.plan.version)}."
    )


def _find_deprecated_fields(site: Site) -> Iterator[Finding]:
    root = site.config.root
    if root.get("apiVersion").text in versions.OLD_API_VERSIONS:
        fix = make_config_fix(site, rewrite=["apiVersion"])
        yield make_config_finding(
            WARN, root.get("apiVersion"), "This apiVersion is deprecated.", "v1", "Set it to v1.", fix
        )
    for parent in (root, *root.walk()):
        for value in filter(None, parent.members.values()):
            deprecation = versions.find_replacement_field(value.path)
            if not deprecation or value.has_wrong_type:
                continue
            new_path, since_minor = deprecation
            if since_minor <= site.config.minor:
                replacement = parent.get(*new_path.split(".")) if new_path else None
                yield _make_deprecation_finding(site, value, replacement, since_minor)


def _make_deprecation_finding(site: Site, old: Value, new: Value | None, since_minor: int) -> Finding:
    """Return the finding for the deprecated field `old`. `new` is its replacement, or None if it has none."""
    summary = f"{old.path} is deprecated"
    if since_minor > _OLDEST_COMPARED_MINOR:
        summary += f" from 4.{since_minor}"
    fix = make_config_fix(site, rewrite=[old.path])
    if new is None:
        return make_config_finding(WARN, old, f"{summary}, and has no effect.", "no such field", "Remove it.", fix)
    if old.key == "vCenter" and not new:
        summary += ", as are the related vSphere fields."
        remedy = (
            "Move vCenter, username and password to vcenters, and the other fields to failureDomains. There, the "
            "cluster and the datastore need their full inventory paths, including any folders."
        )
        fix = fix if _can_convert_vsphere_fields(site) else None
        return make_config_finding(WARN, old, summary, "vcenters and failureDomains", remedy, fix)
    if not new:
        remedy = f"Use {new.key} instead."
        if "Length" in old.key:
            remedy += f" Its value is the address length in bits minus {old.key}."
        return make_config_finding(WARN, old, f"{summary}. The installer still converts it.", new.path, remedy, fix)
    expected = f"only {new.key}"
    is_compared = old.path.startswith("platform.") and old.key.endswith(("VIP", "_vip", "FloatingIP", "Flavor"))
    if is_compared and old.text not in (new.text, *(value.text for value in new.items)):
        summary += f", and conflicts with {new.path}."
        return make_config_finding(FAIL, old, summary, expected, "Remove one of the two.")
    return make_config_finding(WARN, old, f"{summary}, and {new.path} is also set.", expected, f"Remove {old.key}.")


def _can_convert_vsphere_fields(site: Site) -> bool:
    """Return whether the deprecated vSphere fields are complete, and their objects are at the default paths."""
    section = site.config.platform
    has_all_fields = all(section.get(key).text for key in ("datacenter", "cluster", "defaultDatastore", "network"))
    has_default_paths = all(
        reference.entity.path == reference.path
        for placement in site.vsphere.placements
        for reference in placement.references
        if reference.kind != NETWORK and reference.entity
    )
    return has_all_fields and has_default_paths and not section.get("failureDomains")


def _find_bare_vsphere_names(site: Site) -> Iterator[Finding]:
    if site.plan.platform != "vsphere" or not site.config.is_version_in(versions.FULL_VSPHERE_PATHS):
        return
    for domain in site.config.platform.get("failureDomains").items:
        datacenter = domain.get("topology", "datacenter").text
        for key, kind in _VSPHERE_PATHS.items():
            value = domain.get("topology", key)
            if value.text and not value.text.startswith("/"):
                summary = f"A name without a path in {key} is deprecated. The installer still converts it."
                expected = f"a full path, such as /{datacenter}/{kind}/{value.text}"
                yield make_config_finding(WARN, value, summary, expected)
