"""Validates the cluster's capabilities (optional components)."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from ..._plan import versions
from ..._plan.tree import Value
from ..._site.config import ConfigView
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding
from .common import complete_findings, make_config_finding


def validate_baseline_set(config: ConfigView) -> Iterator[Finding]:
    value = config.root.get("capabilities", "baselineCapabilitySet")
    valid_sets = ["None", *(f"v4.{minor}" for minor in versions.CAPABILITY_SETS if minor <= config.minor), "vCurrent"]
    if value.text and value.text not in valid_sets:
        yield make_config_finding(
            FAIL, value, f"{config.release} does not support this baselineCapabilitySet.", " or ".join(valid_sets)
        )


@check(
    "config.capabilities",
    title="The capabilities exist, and the required ones are enabled",
    reason="Fails if the release does not have a named capability or baseline set, or if a disabled capability is "
    "required by the platform, by another capability or by every cluster.",
    remedy="Correct the name, or add the capability to additionalEnabledCapabilities.",
    applies=lambda site: site.config.root.get("capabilities"),
)
def check_capabilities(site: Site, causes: Causes) -> Iterator[Finding]:
    config = site.config
    section = config.root.get("capabilities")
    baseline = section.get("baselineCapabilitySet")
    additional = section.get("additionalEnabledCapabilities")
    findings = list(validate_baseline_set(config))
    for value in additional.items:
        findings += _validate_capability(config, value)
    if not baseline and not baseline.has_wrong_type and not config.is_for_hub:
        summary = "The installer requires baselineCapabilitySet when capabilities is set."
        findings.append(make_config_finding(FAIL, baseline, summary, "vCurrent or None"))
    if not any(finding.status == FAIL for finding in findings) and not baseline.has_wrong_type:
        for name, dependent in _get_required_capabilities(config).items():
            if name not in config.capabilities:
                summary = f"The capability {name} is disabled, but {dependent} requires it."
                findings.append(
                    make_config_finding(FAIL, additional, summary, name, f"Add {name} to {additional.path}.")
                )
    yield from complete_findings(
        site, findings, [section], "All capabilities exist, and the required ones are enabled."
    )


def _validate_capability(config: ConfigView, value: Value) -> Iterator[Finding]:
    first_minor = versions.CAPABILITIES.get(value.text)
    if first_minor and first_minor > config.minor:
        summary = f"The capability {value.text} requires 4.{first_minor} or later."
        yield make_config_finding(FAIL, value, summary, f"a capability of {config.release}", "Remove it.")
    elif not first_minor and not value.has_wrong_type:
        names = {name.lower(): name for name in versions.CAPABILITIES}
        suggestions = [names[match] for match in difflib.get_close_matches(value.text.lower()[:60], names, 1, 0.7)]
        status = WARN if config.is_unknown_release and not suggestions else FAIL
        expected = " or ".join(suggestions or names.values())
        yield make_config_finding(status, value, f"{config.release} has no such capability.", expected)


def _get_required_capabilities(config: ConfigView) -> dict[str, str]:
    """Return the capabilities that `config` requires, each with what requires it."""
    platform = config.plan.platform
    is_cloud = platform not in ("none", "baremetal")
    has_cloud_controller = is_cloud and (
        platform != "external" or config.platform.get("cloudControllerManager").text == "External"
    )
    required = {}
    if config.minor >= 16:
        required["Ingress"] = "every cluster"
    if config.minor >= 15 and "marketplace" in config.capabilities:
        required["OperatorLifecycleManager"] = "marketplace"
    if 14 <= config.minor <= 16 and "baremetal" in config.capabilities:
        required["MachineAPI"] = "the baremetal capability"
    if config.minor >= 16 and platform == "baremetal":
        required["baremetal"] = "platform baremetal"
    if config.minor >= 15 and is_cloud:
        required["CloudCredential"] = f"platform {platform}"
    if config.minor >= 16 and has_cloud_controller:
        required["CloudControllerManager"] = f"platform {platform}"
    return required
