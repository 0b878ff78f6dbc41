"""Checks that the installer can parse install-config and agent-config, and accepts their keys and values."""

from __future__ import annotations

from collections.abc import Iterator

from ..._plan import versions
from ..._plan.tree import DUPLICATE, UNKNOWN, ConfigFile, SchemaViolation
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list
from . import platform_validation_rules, validation_rules
from .baremetal import BAREMETAL_RULES
from .common import MOVE_OR_REMOVE, complete_findings, make_config_finding
from .hosts import validate_host_identifiers
from .outbound import MIRROR_SET_KEYS
from .rules import ValidationRule, evaluate_rules, expect_keys


@check(
    "config.syntax",
    title="The installer can read the files",
    reason="Fails if install-config, agent-config or nodes-config is not valid YAML, has a duplicate key or a value of "
    "the wrong type, lacks a required field, or has a value that this release's installer rejects on this platform.",
    remedy="Correct the line.",
)
def check_syntax(site: Site, causes: Causes) -> Iterator[Finding]:
    findings = []
    for file in site.plan.inputs.files:
        if file.parse_error:
            location = file.parse_error.location
            summary = f"The file cannot be parsed: {file.parse_error.message}."
            remedy = f"Correct {location}."
            findings.append(Finding(FAIL, str(location), summary, "valid YAML", str(file.parse_error), remedy))
        for violation in file.violations:
            if violation.kind != UNKNOWN and not violation.nmstate_path:
                findings.append(_make_violation_finding(site, violation))
    if not site.plan.inputs.config.parse_error:
        findings += _evaluate_installer_rules(site)
        findings += _validate_platform(site)
        findings += _validate_vcenters(site)
        findings += validate_host_identifiers(site.config.platform.get("hosts").items)
    yield from complete_findings(site, findings, [], "The syntax, types and required fields are valid.")


def _make_violation_finding(site: Site, violation: SchemaViolation) -> Finding:
    if violation.kind == DUPLICATE:
        is_fatal = site.config.is_version_in(versions.DUPLICATE_KEYS_FATAL)
        effect = "which the installer rejects" if is_fatal else "and only the last is used"
        return Finding(
            FAIL if is_fatal else WARN,
            str(violation.location),
            f"The key {violation.path} appears twice, {effect}.",
            expected="each key once",
            observed=f"lines {violation.detail} and {violation.location.line}",
            remedy="Merge the two, or remove one. If they belong to different levels, check the indentation.",
        )
    return Finding(
        FAIL,
        str(violation.location),
        f"{violation.path} must be {violation.detail}.",
        expected=violation.detail,
        observed="another type",
        remedy=f"Correct {violation.path}: check its quotes, its dashes and its indentation.",
    )


def _evaluate_installer_rules(site: Site) -> list[Finding]:
    config = site.config
    instance = site.plan.inputs.cluster_instance
    if instance is not None:
        return evaluate_rules(config, instance, validation_rules.CLUSTER_INSTANCE)
    rules = list(validation_rules.INSTALL_CONFIG)
    # config.pull_secret reports a pullSecret that is present but empty.
    if "pullSecret" not in config.root.members:
        rules.append(ValidationRule("", expect_keys("pullSecret")))
    return evaluate_rules(config, config.root, [*rules, *platform_validation_rules.ALL, *BAREMETAL_RULES])


def _validate_platform(site: Site) -> Iterator[Finding]:
    platform = site.config.root.get("platform")
    if not platform.has_wrong_type and not site.config.platform:
        names = format_list(name if value else f"{name} without a value" for name, value in platform.members.items())
        summary = "platform must name exactly one platform."
        remedy = (
            "Name one platform, indented below platform. For no platform integration, write:\nplatform:\n  none: {}"
        )
        yield Finding(FAIL, str(platform.location), summary, expected="one platform", observed=names, remedy=remedy)


def _validate_vcenters(site: Site) -> Iterator[Finding]:
    if site.plan.platform != "vsphere":
        return
    section = site.config.platform
    vcenters = section.get("vcenters")
    if not any(map(section.get, ("vcenters", "vCenter", "username", "datacenter"))) and not site.config.is_agent:
        summary = "No vCenter is configured, which is valid only for an agent-based install."
        yield make_config_finding(WARN, vcenters, summary, "a vCenter, or agent-config.yaml in the same directory")
    datacenters_by_server = {
        vcenter.get("server").text: [datacenter.text for datacenter in vcenter.get("datacenters").items]
        for vcenter in vcenters.items
    }
    for domain in section.get("failureDomains").items:
        datacenters = datacenters_by_server.get(domain.get("server").text)
        datacenter = domain.get("topology", "datacenter")
        if datacenter.text and datacenters and datacenter.text not in datacenters:
            status = FAIL if site.config.is_version_in(versions.DATACENTER_LISTED) else WARN
            summary = (
                "The failure domain's datacenter is not in its vCenter's datacenters, where the cluster finds VMs."
            )
            yield make_config_finding(status, datacenter, summary, format_list(datacenters))


@check(
    "config.unknown_key",
    title="The installer recognizes every key",
    reason="The installer ignores a misspelled or wrongly indented key, and uses the default. Keys are "
    "case-insensitive, as they are for the installer. Warns for an unknown key, or one that is newer than the "
    "release. Fails for such a key in agent-config, and in releases that reject unknown keys (4.10, and from 4.22).",
    remedy="Correct the key's spelling or indentation, or remove it.",
    applies=lambda site: any(not file.is_from_state_file for file in site.plan.inputs.files),
)
def check_unknown_key(site: Site, causes: Causes) -> Iterator[Finding]:
    findings: list[Finding] = []
    for file in site.plan.inputs.files:
        if not file.is_from_state_file:
            findings += _find_unknown_keys(site, file)
            findings += _find_newer_keys(site, file)
    yield from complete_findings(site, findings, [], "Every key is known.")


def _find_unknown_keys(site: Site, file: ConfigFile) -> Iterator[Finding]:
    status, effect = _get_unknown_key_effect(site, file)
    for violation in file.violations:
        if violation.kind != UNKNOWN or violation.nmstate_path:
            continue
        if violation.path in MIRROR_SET_KEYS and "config.mirrors" in site.plan.checks:
            continue
        suggestion = violation.detail
        yield Finding(
            status,
            str(violation.location),
            f"{violation.path} is not a known key. {effect}",
            expected=suggestion or "a known key",
            observed=violation.path,
            remedy=f"Did you mean {suggestion}? Check its spelling and indentation." if suggestion else MOVE_OR_REMOVE,
        )


def _find_newer_keys(site: Site, file: ConfigFile) -> Iterator[Finding]:
    if site.config.is_for_hub:
        return
    status, effect = _get_unknown_key_effect(site, file)
    minor = site.config.minor
    for value in file.root.walk():
        first_minor = versions.KEY_SINCE.get(value.key, 0)
        if minor < first_minor:
            summary = f"{value.path} requires 4.{first_minor} or later. {effect}"
            remedy = f"Use the equivalent key of 4.{minor}, or remove it."
            yield make_config_finding(status, value, summary, f"a key of 4.{minor}", remedy)


def _get_unknown_key_effect(site: Site, file: ConfigFile) -> tuple[str, str]:
    """Return the status for an unknown key in `file`, and a sentence that says what happens to the key."""
    config = site.config
    if file is site.plan.inputs.nodes_config:
        return WARN, "oc ignores it."
    if config.is_for_hub:
        return WARN, "The hub drops or rejects it, unless the key is newer than this collection's schema."
    if file is site.plan.inputs.agent:
        return FAIL, "The installer rejects it."
    if not config.is_version_in(versions.UNKNOWN_KEYS_FATAL):
        return WARN, f"The installer of {config.release} ignores it."
    status = WARN if config.is_unknown_release else FAIL
    return status, f"The installer of {config.release} rejects it."
