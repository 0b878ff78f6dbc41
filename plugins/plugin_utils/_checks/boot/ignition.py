"""The check of the Ignition config that each node's boot entry refers to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import normalize_address
from ....module_utils._boot import urls
from ....module_utils._boot.entries import get_config_pool, infer_role_from_url
from ....module_utils._boot.model import MISSING, UNTRUSTED, BootEntry, FetchedConfig
from ....module_utils._install.ignition import Ignition
from ....module_utils._parsing.source import SourceLocation
from ..._desired.boot import PublishIgnition
from ..._desired.fix import Fix
from ..._site.boot import NodeBootPath
from ..._site.site import Site
from ..assets.install_directory import find_required_ignition_spec
from ..check import check
from ..finding import FAIL, FIX_AND_RERUN, Causes, Finding, make_pass_finding, make_skip_finding
from .common import (
    ROLE_IS_INFERRED,
    build_boot_fix,
    evaluate_boot_paths,
    get_planned_config_pool,
    is_network_boot_enabled,
    make_unreached_stage_skip,
    report_closed_ports,
    report_fetch_failure,
    require_boot_servers,
)
from .menu import get_installed_role, is_wrong_entry


@check(
    "boot.ignition",
    title="Each node gets its role's Ignition config, from this install directory",
    reason="Fetches the config and all configs that it merges, as Ignition would, up to the Machine Config Server. "
    "Fails if one is not served, cannot be parsed by the release, or does not match the hash in its reference. Also "
    "fails if it is for another role or cluster, or from another run of the installer. A copy of the installer's file "
    "to which you have added settings passes.",
    remedy="Serve the file from the current install directory, and let the web server read it.",
    requirements=(require_boot_servers,),
    applies=is_network_boot_enabled,
    live=True,
)
def check_ignition(site: Site, causes: Causes) -> Iterator[Finding]:
    def evaluate_path(node_path: NodeBootPath) -> Iterator[Finding]:
        entry = node_path.boot_path.entry
        if not entry or not entry.is_coreos or is_wrong_entry(site, node_path):
            yield make_unreached_stage_skip(site, node_path)
        elif not entry.configs:
            location = site.boot.format_location(entry.location)
            if causes.find_cause("boot.arguments"):
                yield make_skip_finding(location, "this depends on boot.arguments.", FIX_AND_RERUN)
            else:
                yield make_skip_finding(location, "a config inside the initramfs is not read.", "Check it by hand.")
        else:
            faults = list(report_closed_ports(site, causes, node_path, (config.fetch for config in entry.configs)))
            for config in entry.configs:
                faults += _check_config(site, causes, node_path, config)
            yield from faults or [_compare_with_install_directory(site, causes, node_path, entry)]

    return evaluate_boot_paths(site, evaluate_path)


def _find_local_ignition(site: Site, role: str) -> Ignition | None:
    files = [file for file in site.plan.inputs.assets.ignitions if file.digest]
    name = "bootstrap-in-place-for-live-iso.ign" if site.plan.bootstrap_in_place else f"{role}.ign"
    return next((file for file in files if file.name == name), None)


def _build_publish_fix(site: Site, url: str, served_ignition: Ignition | None) -> Fix | None:
    """Return a fix that publishes the install directory's file, if it has exactly the file name in `url`."""
    name = urls.get_file_name(url)
    role = infer_role_from_url(name)
    local_ignition = _find_local_ignition(site, role)
    if not local_ignition or local_ignition.name != name or url not in site.boot.files:
        return None
    has_credentials = local_ignition.has_content or local_ignition.has_secret_references or role == "bootstrap"
    source_path = f"{site.plan.inputs.assets.directory}/{name}"
    # The fix would overwrite the user's additions, which an unparsable file may also have.
    on_request = bool(served_ignition and (served_ignition.problem or served_ignition.has_additions_to(local_ignition)))
    return build_boot_fix(site, url, lambda file: PublishIgnition(file, source_path, has_credentials), on_request)


def _check_config(site: Site, causes: Causes, node_path: NodeBootPath, config: FetchedConfig) -> Iterator[Finding]:
    """Yield findings if `config` cannot be fetched, or if the release cannot parse it."""
    fetch = config.fetch
    label = "a merged config" if config.is_merged else "the Ignition config"
    for finding in report_fetch_failure(site, causes, node_path, fetch, f"{label} cannot be fetched"):
        if finding.status == FAIL and fetch.outcome == UNTRUSTED:
            finding = replace(finding, remedy="Serve it by HTTP, or add the server's CA to the config that names it.")
        elif finding.status == FAIL and fetch.outcome == MISSING and not finding.fix:
            is_not_created = site.plan.phase == "before" and not site.plan.inputs.assets.ignitions
            finding = replace(finding, fix=_build_publish_fix(site, fetch.url, None))
            finding = finding.downgrade_if_inferred(
                is_not_created, "Create the Ignition files and publish them before a node boots."
            )
        yield finding
    ignition = config.ignition
    if not ignition:
        return
    if ignition.problem:
        expected = "Ignition JSON"
        observed = ignition.problem
    elif required_spec := find_required_ignition_spec(site, ignition.spec):
        expected = required_spec
        observed = f"spec {ignition.spec}"
    else:
        return
    yield Finding(
        FAIL,
        site.boot.format_location(SourceLocation(fetch.url)),
        f"{label} cannot be read by {site.config.release}.",
        expected=expected,
        observed=f"{fetch.url}: {observed}",
        remedy="Serve the file as the installer wrote it, or correct it.",
        fix=_build_publish_fix(site, fetch.url, ignition),
    )


def _is_cluster_endpoint(site: Site, host: str) -> bool:
    plan = site.plan
    addresses = [*plan.api_int_addresses, *plan.api_addresses, *plan.vips]
    return host.endswith(f".{plan.domain}") or bool(normalize_address(host) and (host in addresses or not addresses))


def _compare_with_install_directory(site: Site, causes: Causes, node_path: NodeBootPath, entry: BootEntry) -> Finding:
    """Check that the configs of `entry` belong to this cluster, the node's role and the current installer run."""
    served_configs = [(config.fetch.url, config.ignition) for config in entry.configs if config.ignition]
    url, ignition = next(((url, config) for url, config in served_configs if config.role), served_configs[0])
    location = site.boot.format_location(SourceLocation(url))
    if cause := causes.find_cause(f"served:{url}"):
        return make_skip_finding(location, f"this depends on {cause.id} ({cause.subject}).", FIX_AND_RERUN)
    role = get_config_pool(get_installed_role(site, entry))
    expected_role = get_planned_config_pool(site, node_path) or role
    local_ignition = _find_local_ignition(site, expected_role)

    def make_failure(summary: str, observed: str, fix: Fix | None) -> Finding:
        file_name = local_ignition.name if local_ignition else f"{expected_role}.ign"
        path = f"{site.plan.inputs.assets.directory}/{file_name}"
        return Finding(FAIL, location, summary, f"the content of {path}", observed, f"Serve {path} there.", fix)

    if ignition.cluster and not _is_cluster_endpoint(site, ignition.cluster):
        summary = "the Ignition config is that of another cluster."
        finding = make_failure(summary, f"{url} is for {ignition.cluster}", None)
        return replace(finding, remedy="Serve this cluster's file under a different name, and use that in the entry.")
    fix = _build_publish_fix(site, url, ignition)
    if role and role != expected_role:
        has_correct_name = infer_role_from_url(url) == expected_role
        finding = make_failure(f"the Ignition config is that of a {role}.", url, fix if has_correct_name else None)
        return finding.downgrade_if_inferred(bool(node_path.node and node_path.node.inferred), ROLE_IS_INFERRED)
    if not local_ignition:
        file_name = f"{expected_role}.ign" if expected_role else "matching file"
        summary = f"the Ignition config is served, but the install directory has no {file_name} to compare."
        remedy = "Set preflight_install_config to the directory with the Ignition files."
        return make_skip_finding(location, summary, remedy)
    root_cas = {root_ca for _, config in served_configs for root_ca in config.root_cas}
    is_identical = any(config.digest == local_ignition.digest for _, config in served_configs)
    if is_identical or root_cas & set(local_ignition.root_cas):
        return make_pass_finding(site.plan.domain, f"the Ignition config is this directory's {local_ignition.name}.")
    if root_cas or ignition.role or not ignition.has_content:
        summary = "the Ignition config is from another run of the installer, so the node will not join."
        return make_failure(summary, f"{url} has {'another' if root_cas else 'no'} root CA", fix)
    summary = "the Ignition config was not generated by the installer, and may run its own installation."
    return make_skip_finding(location, summary, "Check it by hand.")
