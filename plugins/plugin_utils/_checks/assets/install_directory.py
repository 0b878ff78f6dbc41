"""Checks the installer's state, certificates and Ignition files in the install directory."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Iterator

from ....module_utils._install.ignition import Ignition
from ..._plan import certificates, versions
from ..._site.node_network import PublishedIgnition
from ..._site.site import Site
from ..access import is_before_install, make_probe_error_finding
from ..check import ObservationContext, Requirements, check
from ..config.common import make_config_fix
from ..finding import FAIL, WARN, Causes, Finding, format_list, format_timestamp, make_pass_finding, make_skip_finding
from ..outbound import describe_request_failure, downgrade_if_probed_outside
from ..requirements import query_from_vantage, resolve_as_node

_SECONDS_PER_HOUR = 3600
_MAX_AGE_HOURS = 12
_GENERATED_FILE_NAMES = ("bootstrap.ign", "master.ign", "worker.ign", "arbiter.ign")
_REGENERATE_REMEDY = (
    "Copy install-config.yaml into an empty directory, generate the files there, and publish all of them again."
)


def _get_asset_path(site: Site, name: str = "") -> str:
    return f"{site.plan.inputs.assets.directory}/{name}".rstrip("/")


@check(
    "assets.stale_dir",
    title="The install directory has no state from an earlier attempt",
    reason="The installer reuses the cluster ID and certificates in its hidden state file, which 'rm *' does not "
    "delete. Fails if the directory contains both install-config.yaml and the state or output of an earlier attempt. "
    "The state file from 'create install-config' alone is accepted, and so are unexpired Ignition files generated "
    "from this exact config. Runs only before the install (phase before).",
    remedy="Use an empty directory, and keep the old one for as long as its cluster exists.",
    applies=lambda site: is_before_install(site) and not site.config.is_for_hub,
)
def check_stale_dir(site: Site, causes: Causes) -> Iterator[Finding]:
    plan = site.plan
    attempt = plan.inputs.assets.earlier_attempt
    directory = _get_asset_path(site)
    if attempt is None:
        yield make_pass_finding(directory, "The install directory has no state from an earlier attempt.")
        return
    if plan.inputs.is_consumed and not attempt.is_bootstrapped and not _has_expired_certificates(site, causes):
        yield make_pass_finding(directory, "The Ignition files were generated from this install-config.")
        return
    observed = format_list(attempt.file_names)
    if attempt.is_bootstrapped:
        observed += "; its log shows that the cluster came up"
    remedy = "Use a new directory, and keep the old one."
    if attempt.has_credentials:
        remedy += " It contains that cluster's credentials, so do not delete it."
    new_directory = shlex.quote(f"{directory}-new")
    may_be_in_use = attempt.has_credentials and (attempt.is_bootstrapped or plan.offline)
    yield Finding(
        FAIL,
        directory,
        "The install directory contains state from an earlier attempt, which the installer would reuse.",
        expected="install-config.yaml in an otherwise empty directory",
        observed=observed,
        remedy=f"{remedy}\nmkdir {new_directory} && cp {shlex.quote(plan.inputs.path)} {new_directory}",
        fix=None if may_be_in_use else make_config_fix(site, on_request=True, move_state_aside=True),
    )


def _has_expired_certificates(site: Site, causes: Causes) -> bool:
    return any(finding.status == FAIL for finding in check_cert_expiry.rule(site, causes))


def _has_certificates(site: Site) -> bool:
    assets = site.plan.inputs.assets
    has_bootstrap = any(file.name.startswith("bootstrap") for file in assets.ignitions)
    return site.plan.phase != "installed" and (has_bootstrap or bool(assets.certificates))


@check(
    "assets.cert_expiry",
    title="The bootstrap certificates are recent enough",
    reason="The bootstrap certificates are valid for 24 hours, and are rotated after 16 hours. Reads them from "
    "bootstrap.ign, or else from the state file. Fails if one has expired. Warns if they are over 12 hours old. Does "
    "not run after the install (phase installed).",
    remedy=_REGENERATE_REMEDY,
    applies=_has_certificates,
)
def check_cert_expiry(site: Site, causes: Causes) -> Iterator[Finding]:
    assets = site.plan.inputs.assets
    bootstrap_files = {file.name: file.certificates for file in assets.ignitions if file.name.startswith("bootstrap")}
    stores = {name: store for name, store in bootstrap_files.items() if store}
    if not stores:
        stores = {".openshift_install_state.json": assets.certificates}
    for file_name, store in stores.items():
        certificates_by_label = {}
        for label, encoded in store.items():
            certificate = certificates.parse_certificate(encoded)
            if certificate and certificate.not_after:
                certificates_by_label[label] = certificate
        if certificates_by_label:
            label, certificate = min(certificates_by_label.items(), key=lambda entry: entry[1].not_after)
            yield _evaluate_certificate_age(site, file_name, label, certificate)
        else:
            for name in bootstrap_files:
                yield make_skip_finding(_get_asset_path(site, name), f"{name} contains no parsable certificate.")


def _evaluate_certificate_age(site: Site, file_name: str, label: str, certificate: certificates.Certificate) -> Finding:
    now = site.plan.created_at
    age_hours = (now - certificate.not_before) / _SECONDS_PER_HOUR
    is_short_lived = certificate.not_after - certificate.not_before <= 48 * _SECONDS_PER_HOUR
    observed = f"{label} is valid until {format_timestamp(certificate.not_after)}"
    if certificate.not_after < now:
        status = FAIL
        summary = f"Certificates in {file_name} have expired, so no node can join."
    elif age_hours > _MAX_AGE_HOURS and is_short_lived:
        status = WARN
        summary = f"Certificates in {file_name} are {age_hours:.0f} hours old, and may be rotated during the install."
    else:
        return make_pass_finding(_get_asset_path(site, file_name), f"{observed}.")
    return Finding(
        status, _get_asset_path(site, file_name), summary, "files under 12 hours old", observed, _REGENERATE_REMEDY
    )


def _require_published_files(site: ObservationContext) -> Requirements:
    network = site.node_network
    if network.published_ignitions:
        yield from resolve_as_node(site, [ignition.server.host for ignition in network.published_ignitions])
        yield from query_from_vantage(site, map(network.build_download_request, network.published_ignitions))


@check(
    "assets.ignition",
    title="The Ignition files are from one installer run, and match the served copies",
    reason="Fails if an Ignition file cannot be parsed, has a spec version that the release does not support, or is "
    "from a different installer run than the others. Also fails if it differs from the copy that is served under "
    "preflight_ignition_url, or at a URL in another Ignition file.",
    remedy=_REGENERATE_REMEDY,
    requirements=(_require_published_files,),
    applies=lambda site: (
        site.plan.phase != "installed" and (site.plan.inputs.assets.ignitions or site.plan.ignition_url)
    ),
)
def check_ignition(site: Site, causes: Causes) -> Iterator[Finding]:
    files = site.plan.inputs.assets.ignitions
    findings = [finding for file in files for finding in _validate_ignition_file(site, file)]
    findings += _compare_root_cas(site, files)
    yield from findings
    if files and not findings:
        names = format_list(file.name for file in files)
        yield make_pass_finding(_get_asset_path(site), f"{names} are valid, and from the same installer run.")
    if site.plan.ignition_url and not site.node_network.published_ignitions:
        summary = f"{_get_asset_path(site)} contains no Ignition file to compare with the served one."
        yield make_skip_finding(site.plan.ignition_url, summary)
    for published in site.node_network.published_ignitions:
        yield _compare_served_file(site, causes, published)


def _compare_root_cas(site: Site, files: list[Ignition]) -> Iterator[Finding]:
    """Yield a finding for the first pair of installer-generated `files` that share no root CA."""
    generated_files = [file for file in files if file.name in _GENERATED_FILE_NAMES and file.root_cas]
    for first, second in itertools.combinations(generated_files, 2):
        if set(first.root_cas).isdisjoint(second.root_cas):
            summary = (
                f"{first.name} and {second.name} are from different installer runs, "
                "so nodes will not trust the bootstrap node's certificate."
            )
            yield Finding(
                FAIL,
                _get_asset_path(site, second.name),
                summary,
                "one root CA",
                "different root CAs",
                _REGENERATE_REMEDY,
            )
            return


def find_required_ignition_spec(site: Site, spec: str) -> str:
    """Return a description of the spec versions that the release supports, or "" if it supports `spec`."""
    # OKD has always used spec 3.
    minor = max(site.config.minor, 6) if site.registries.is_okd else site.config.minor
    max_spec = next((version for releases, version in versions.IGNITION_SPEC if minor in releases), "3.99")
    version = _parse_spec_version(spec)
    max_version = _parse_spec_version(max_spec)
    if version[0] == max_version[0] and version <= max_version:
        return ""
    if max_version[1] < 99:
        return f"spec {max_version[0]}, up to {max_spec}"
    return f"spec {max_version[0]}"


def _parse_spec_version(spec: str) -> tuple[int, ...]:
    return tuple(map(int, spec.split(".")[:2]))


def _validate_ignition_file(site: Site, file: Ignition) -> Iterator[Finding]:
    path = _get_asset_path(site, file.name)
    if file.problem:
        summary = f"{file.name} is not a valid Ignition file."
        yield Finding(FAIL, path, summary, "Ignition JSON", file.problem, _REGENERATE_REMEDY)
    elif expected := find_required_ignition_spec(site, file.spec):
        summary = f"{site.config.release} does not support the Ignition spec version of {file.name}."
        remedy = "Set ignition.version to the value in bootstrap.ign."
        yield Finding(FAIL, path, summary, expected, f"spec {file.spec}", remedy)


def _compare_served_file(site: Site, causes: Causes, published: PublishedIgnition) -> Finding:
    url = published.url
    name = published.file.name
    if site.plan.offline or not site.plan.has_site_checks:
        return make_skip_finding(url, "The served file is not downloaded offline, or for an unsupported platform.")
    error_finding = make_probe_error_finding(causes, site.node_network.vantage, "downloads")
    if error_finding:
        return error_finding
    download = site.node_network.get_download_result(published)
    if not download:
        return make_skip_finding(url, "The nodes' resolvers returned no address for this server.", "See dns.resolver.")
    if download.status == 200 and download.digest == published.file.digest:
        return make_pass_finding(url, f"The served {name} matches the one in the install directory.")
    if 300 <= download.status < 400:
        remedy = "Set preflight_ignition_url to the final URL."
        return make_skip_finding(url, "The URL returns an HTTP redirect, which is not followed.", remedy)
    if download.status == 200:
        summary = f"The served file differs from {name} in the install directory."
        observed = "other content"
    else:
        summary = f"Nodes cannot fetch {name}."
        observed = describe_request_failure(download.failure) if download.failure else f"HTTP {download.status}"
    finding = Finding(
        FAIL,
        url,
        summary,
        expected=f"the content of {_get_asset_path(site, name)}",
        observed=observed,
        remedy=f"Copy {name} to the web server again, and make it readable by the server.",
        cause_keys=[f"served:{url}"],
    )
    return downgrade_if_probed_outside(site, finding) if download.failure else finding
