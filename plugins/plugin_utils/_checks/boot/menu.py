"""The check of the menu entry that each node's boot loader selects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._boot.entries import get_config_pool, infer_role_from_url
from ....module_utils._boot.model import MENU, MISSING, BootEntry, BootStop
from ..._site.boot import NodeBootPath
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .common import (
    ISO_HINT,
    ROLE_IS_INFERRED,
    describe_mac_remedy,
    evaluate_boot_paths,
    get_planned_config_pool,
    get_usable_paths,
    is_network_boot_enabled,
    make_unreached_stage_skip,
    report_fetch_failure,
    require_boot_servers,
)
from .menu_repairs import build_entry_fix, build_readable_menu_fix
from .uuid_menus import get_uuid_menu_uncertainty


def get_installed_role(site: Site, entry: BootEntry) -> str:
    """Return the role that `entry` installs, from the served config's content, or else from its URL."""
    if entry.role:
        return entry.role
    digests = {config.ignition.digest for config in entry.configs if config.ignition}
    for file in site.plan.inputs.assets.ignitions:
        if file.digest and file.digest in digests and (role := infer_role_from_url(file.name)):
            return role
    return infer_role_from_url(entry.configs[0].fetch.url) if entry.configs else ""


def is_wrong_entry(site: Site, node_path: NodeBootPath) -> bool:
    """Return whether the selected entry names another role's config. boot.ignition reports a misnamed file."""
    entry = node_path.boot_path.entry
    expected_role = get_planned_config_pool(site, node_path)
    if not entry or not entry.configs or not expected_role:
        return False
    url_role = infer_role_from_url(entry.configs[0].fetch.url)
    return url_role not in ("", expected_role) and get_config_pool(get_installed_role(site, entry)) != expected_role


@check(
    "boot.menu",
    title="Each node boots a menu entry that installs its role",
    reason="Searches for the menu file in the same order as the boot loader, and evaluates it with the node's MAC and "
    "address. Fails if there is no menu, or if the selected entry installs another role or is not CoreOS. Warns if "
    "the correct entry must be selected manually. If the menu has an unsupported command, the result is skip, and "
    "names that line. Cobbler, Foreman and MAAS get no request that they could mistake for a real boot.",
    remedy="Add or correct the node's entry.",
    requirements=(require_boot_servers,),
    applies=is_network_boot_enabled,
    live=True,
)
def check_menu(site: Site, causes: Causes) -> Iterator[Finding]:
    # If a path reaches CoreOS despite an uncertainty, the server does not depend on the unknown value.
    irrelevant_uncertainties = {
        path.boot_path.uncertainty
        for path in get_usable_paths(site)
        if path.boot_path.entry and path.boot_path.entry.is_coreos
    }

    def evaluate_path(node_path: NodeBootPath) -> Iterator[Finding]:
        node = node_path.node
        stop = node_path.boot_path.stop
        if stop and stop.stage != MENU:
            yield make_unreached_stage_skip(site, node_path)
            return
        has_fetch_error = stop and stop.fetch and stop.fetch.outcome != MISSING
        if not node and not has_fetch_error:
            summary = "the menu entry of a node cannot be found without its MAC."
            yield make_skip_finding(site.plan.domain, summary, describe_mac_remedy(site))
            return
        uncertainty = node_path.boot_path.uncertainty
        is_uncertain = bool(uncertainty) and uncertainty not in irrelevant_uncertainties
        findings = _report_menu_stop(site, causes, node_path, stop) if stop else _evaluate_entry(site, node_path)
        for finding in findings:
            finding = finding.downgrade_if_uncertain(get_uuid_menu_uncertainty(site, node_path))
            finding = finding.downgrade_if_inferred(bool(node and node.inferred), ROLE_IS_INFERRED)
            yield finding.downgrade_if_inferred(is_uncertain, f"This is not certain: {uncertainty}.")

    return evaluate_boot_paths(site, evaluate_path)


def _report_menu_stop(site: Site, causes: Causes, node_path: NodeBootPath, stop: BootStop) -> Iterator[Finding]:
    location = site.boot.format_location(stop.location) or node_path.boot_path.boot_file
    if not stop.is_certain:
        location_suffix = f" at {location}" if stop.location.file else ""
        summary = f"the menu cannot be evaluated{location_suffix}: {stop.reason}."
        yield make_skip_finding(location, summary, "Check it by hand.")
    elif not stop.fetch:
        yield Finding(FAIL, location, f"{stop.reason}.", "an entry that boots", stop.reason, f"Correct {location}.")
    else:
        missing_urls = [fetch.url for fetch in node_path.boot_path.fetches if fetch.outcome == MISSING]
        for finding in report_fetch_failure(site, causes, node_path, stop.fetch, stop.reason):
            if finding.fix:
                finding = replace(finding, fix=build_readable_menu_fix(site, node_path, stop.fetch.url))
            elif finding.status == FAIL and stop.fetch.outcome == MISSING:
                finding = replace(
                    finding,
                    observed=f"not found: {format_list([*missing_urls[:2], *missing_urls[-1:]])}",
                    remedy=f"Add a menu at {finding.subject}. {ISO_HINT}",
                    fix=build_entry_fix(site, node_path),
                )
            yield finding


def _evaluate_entry(site: Site, node_path: NodeBootPath) -> Iterator[Finding]:
    entry = node_path.boot_path.entry
    if not entry or not node_path.node:
        return
    location = site.boot.format_location(entry.location)
    expected_role = get_planned_config_pool(site, node_path) or "CoreOS"
    label = f"the entry {entry.label}" if entry.label else "the entry"
    if not entry.is_coreos and not entry.arguments and site.plan.phase != "before":
        summary = "the local disk boots, as it should once the node is installed."
        yield make_skip_finding(location, summary, "Check it by hand.")
    elif not entry.is_coreos or is_wrong_entry(site, node_path):
        remedy = f"Give the node an entry that installs {expected_role}."
        if entry.is_coreos:
            action = f"installs a {get_installed_role(site, entry)}"
        else:
            action = "boots something else" if entry.arguments else "boots the local disk"
            remedy += f" {ISO_HINT}"
        yield Finding(
            FAIL,
            location,
            f"{label} {action}.",
            expected=f"an entry that installs {expected_role}",
            observed=entry.configs[0].fetch.url if entry.configs else action,
            remedy=remedy,
            fix=build_entry_fix(site, node_path),
        )
    elif reason := node_path.boot_path.manual_selection_reason:
        summary = f"{label} must be selected manually: {reason}."
        remedy = "Select it at the console, or give the node its own menu file."
        yield Finding(WARN, location, summary, "an entry that boots automatically", reason, remedy)
    else:
        yield make_pass_finding(site.plan.domain, f"the entry that boots installs {expected_role}.")
