"""Helpers shared by the boot checks: grouping of findings across nodes, and findings for failed fetches."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Callable

from ....module_utils._addresses import remove_duplicates
from ....module_utils._boot import urls
from ....module_utils._boot.entries import get_config_pool, infer_role_from_url
from ....module_utils._boot.model import DENIED, MISSING, NOT_FETCHED, SERVED, UNREACHABLE, FetchResult
from ....module_utils._parsing.source import SourceLocation
from ..._desired import kinds
from ..._desired.boot import BootFile, MakeReadable
from ..._desired.fix import Edit, Fix
from ..._desired.host import OpenPort
from ..._evidence.queries import ReadQuery
from ..._site.boot import NodeBootPath
from ..._site.inputs import get_nodes_remedy
from ..._site.site import Site
from ..check import ObservationContext, Requirements
from ..config.common import limit_findings
from ..finding import FAIL, FIX_AND_RERUN, PASS, SKIP, WARN, Causes, Finding, format_list, make_skip_finding
from ..requirements import query_hosts, require_boot_paths

ISO_HINT = "If the nodes boot from an ISO, set preflight_boot=iso."
ROLE_IS_INFERRED = "Its role is inferred: see preflight_nodes."
_MAY_BE_FOR_OTHER_MACHINES = (
    "No entry for CoreOS was seen, so this may be for other machines. Set preflight_boot to pxe or iso."
)
_OTHERS_READ_BIT = 0o004
BootPathRule = Callable[[NodeBootPath], Iterable[Finding]]


def require_boot_servers(site: ObservationContext) -> Requirements:
    yield require_boot_paths
    yield from query_hosts(site.plan.hosts.boot_servers, ReadQuery.ADDRESSES)
    for host, request in site.boot.fetches_by_host.items():
        yield host, ReadQuery.FIREWALL
        if host in site.plan.hosts.boot_servers:
            yield host, request


def is_network_boot_enabled(site: Site) -> bool:
    return site.boot.is_network_boot


def get_usable_paths(site: Site) -> list[NodeBootPath]:
    """Return the boot paths, without those whose boot file is for another firmware that is also offered it."""
    paths = site.boot.node_boot_paths
    compatible_files = {(path.name, path.boot_path.boot_file) for path in paths if not _has_foreign_loader(path)}
    return [
        path
        for path in paths
        if not _has_foreign_loader(path) or (path.name, path.boot_path.boot_file) not in compatible_files
    ]


def _has_foreign_loader(node_path: NodeBootPath) -> bool:
    return bool(node_path.boot_path.stop and node_path.boot_path.stop.intended_for)


def evaluate_boot_paths(site: Site, rule: BootPathRule) -> Iterator[Finding]:
    """Apply `rule` to each usable boot path, and merge findings that differ only in node and firmware.

    The summaries from `rule` start in lower case, because they get the prefix "For NODES, ".
    Passes are omitted if any path has a fault.
    """
    node_paths = get_usable_paths(site)
    groups: dict[tuple[str, ...], tuple[Finding, list[NodeBootPath]]] = {}
    for node_path in node_paths:
        for finding in rule(node_path):
            key = (finding.status, finding.subject, finding.summary, finding.observed, repr(finding.fix))
            _, affected_paths = groups.setdefault(key, (finding, []))
            affected_paths.append(node_path)
    findings = [_add_node_prefix(site, finding, paths, node_paths) for finding, paths in groups.values()]
    faults = [finding for finding in findings if finding.status not in (PASS, SKIP)]
    yield from limit_findings(faults)
    yield from limit_findings(finding for finding in findings if finding.status == SKIP)
    if not faults:
        yield from (finding for finding in findings if finding.status == PASS)
    if not findings:
        yield make_skip_finding(site.plan.domain, "Depends on boot.offer.", FIX_AND_RERUN)


def _add_node_prefix(
    site: Site, finding: Finding, affected_paths: list[NodeBootPath], all_paths: list[NodeBootPath]
) -> Finding:
    prefix = f"For {format_list(path.name for path in affected_paths)}"
    firmwares = remove_duplicates(path.firmware for path in affected_paths)
    if set(firmwares) != {path.firmware for path in all_paths}:
        prefix += f" with {' or '.join(firmwares)}"
    finding = replace(finding, summary=f"{prefix}, {finding.summary}")
    return finding.downgrade_if_inferred(not site.boot.is_certain, _MAY_BE_FOR_OTHER_MACHINES)


def make_unreached_stage_skip(site: Site, node_path: NodeBootPath) -> Finding:
    """Return the skip for a check of a boot stage that `node_path` does not reach."""
    stop = node_path.boot_path.stop
    stage = stop.stage if stop else "menu"
    if not node_path.node and stage == "menu":
        return make_skip_finding(site.plan.domain, "no entry is known.", describe_mac_remedy(site))
    remedy = FIX_AND_RERUN if not stop or stop.is_certain else f"See boot.{stage}."
    return make_skip_finding(site.plan.domain, f"this depends on boot.{stage}.", remedy)


def get_planned_config_pool(site: Site, node_path: NodeBootPath) -> str:
    """Return the machine config pool that the node of `node_path` must get, or "" if it is not known."""
    return get_config_pool(site.boot.get_ignition_role(node_path.node)) if node_path.node else ""


def describe_mac_remedy(site: Site) -> str:
    return "Give each node its mac in preflight_nodes." if site.plan.nodes else get_nodes_remedy(site.plan)


def build_boot_fix(
    site: Site, url: str, build_edit: Callable[[BootFile], Edit], on_request: bool = False
) -> Fix | None:
    """Return a fix for the file behind `url`, if that file is on a boot server in the inventory."""
    if url not in site.boot.files:
        return None
    host, file = site.boot.files[url]
    address = next(fetch.address for path in site.boot.node_boot_paths for fetch in path.fetches if fetch.url == url)
    return Fix([host], [build_edit(BootFile(file.path, url, address))], on_request)


def report_closed_ports(
    site: Site, causes: Causes, node_path: NodeBootPath, fetches: Iterable[FetchResult]
) -> Iterator[Finding]:
    """Yield a finding for each server in `fetches` whose firewall blocks the node of `node_path`."""
    fetches_by_server = {_make_server_key(fetch): fetch for fetch in fetches if fetch.address}
    for server_key, fetch in fetches_by_server.items():
        host, verdict = site.boot.evaluate_firewall(node_path, fetch) or (None, None)
        url = urls.parse_url(fetch.url)
        # A response to another host shows that the port is open, whatever the rules seem to say.
        was_reached = fetch.outcome != UNREACHABLE and host is not node_path.vantage
        if not host or not verdict or not url or verdict.open is not False or was_reached:
            continue
        protocol = "udp" if url.scheme == "tftp" else "tcp"
        networks = site.known_networks
        edit = OpenPort(url.port, protocol, verdict.zone, networks, kinds.BOOT)
        can_open = verdict.tool == "firewalld" and not verdict.rule and networks
        yield _make_dependency_skip(causes, server_key) or Finding(
            FAIL,
            f"{host.name}:{url.port}",
            f"the firewall of {host.name} closes {protocol.upper()} port {url.port}.",
            expected=f"open to {format_list(site.networks, 'the nodes')}",
            observed=verdict.cause,
            remedy=f"On {host.name}, accept {protocol.upper()} {url.port} from the machine network.",
            fix=Fix([host.name], [edit]) if can_open and host.name in site.plan.hosts.boot_servers else None,
            cause_keys=[server_key],
        )


def _make_server_key(fetch: FetchResult) -> str:
    url = urls.parse_url(fetch.url)
    return f"boot:{fetch.address or (url and url.host)}:{url and url.port}"


def _make_dependency_skip(causes: Causes, *keys: str) -> Finding | None:
    cause = causes.find_cause(*keys)
    return cause and make_skip_finding(cause.subject, f"this depends on {cause.id} ({cause.subject}).", FIX_AND_RERUN)


def report_fetch_failure(
    site: Site, causes: Causes, node_path: NodeBootPath, fetch: FetchResult, description: str
) -> Iterator[Finding]:
    """Yield a finding, with `description` as its summary, unless `fetch` succeeded or a firewall blocked it."""
    if fetch.outcome == SERVED:
        return
    if fetch.outcome == NOT_FETCHED:
        yield make_skip_finding(fetch.url, f"{fetch.url} was not read: {fetch.detail}.", "Check it by hand.")
    elif fetch.outcome != UNREACHABLE:
        finding = _make_fetch_error_finding(site, fetch, description)
        yield _make_dependency_skip(causes, f"served:{fetch.url}", *finding.cause_keys) or finding
    elif not any(report_closed_ports(site, causes, node_path, [fetch])):
        server = "/".join(fetch.url.split("/")[:3])
        if fetch.address:
            remedy = f"Start that server and open its port, or correct the address. {ISO_HINT}"
        else:
            remedy = "Correct the hostname, its DNS record, or the node's resolver."
        yield _make_dependency_skip(causes, _make_server_key(fetch), f"served:{fetch.url}") or Finding(
            FAIL,
            server,
            f"{server} cannot be reached.",
            expected="a server that answers",
            observed=f"{fetch.address}: {fetch.detail}".removeprefix(": "),
            remedy=remedy,
            cause_keys=[_make_server_key(fetch)],
        )


def _make_fetch_error_finding(site: Site, fetch: FetchResult, description: str) -> Finding:
    host, file = site.boot.files.get(fetch.url, ("", None))
    finding = Finding(
        FAIL,
        site.boot.format_location(SourceLocation(fetch.url)),
        f"{description}.",
        expected="a file that is served",
        observed=f"{fetch.url}: {fetch.detail}",
        remedy={
            DENIED: "Let the server read the file: check its mode, the modes of its directories and its SELinux label.",
            MISSING: "Put the file there, or correct the name, which is case-sensitive.",
        }.get(fetch.outcome, "Correct the URL, or look at the server's log."),
    )
    if not file or not file.exists or fetch.outcome not in (DENIED, MISSING):
        return finding
    if directory := file.inaccessible_directory:
        return Finding(
            FAIL,
            f"{host}:{directory}",
            f"the server may not enter {directory}.",
            expected="a directory with execute permission for others",
            observed=fetch.detail,
            remedy=f"If all of its content may be served, run on {host}:\nchmod o+x {shlex.quote(directory)}",
            cause_keys=[f"{host}:{directory}"],
        )
    observations = [finding.observed]
    commands = []
    if not file.mode & _OTHERS_READ_BIT:
        observations.append(f"its mode is {file.mode:04o}")
        commands.append(f"chmod o+r {shlex.quote(file.path)}")
    if file.wrong_label:
        observations.append(f"its SELinux label is {file.wrong_label}")
        commands.append(f"restorecon {shlex.quote(file.path)}")
    if not commands:
        return finding
    # The images of these install methods embed an Ignition config with the pull secret.
    embeds_config = (site.plan.method == "agent" or site.plan.bootstrap_in_place) and file.path.endswith(".img")
    is_secret = file.may_contain_keys or infer_role_from_url(fetch.url) == "bootstrap" or embeds_config
    caution = "It may contain the cluster's keys: let only the nodes reach this server. " if is_secret else ""
    return replace(
        finding,
        observed="; ".join(observations),
        remedy="\n".join([f"{caution}On {host}, run:", *commands]),
        fix=build_boot_fix(site, fetch.url, lambda boot_file: MakeReadable(boot_file, is_secret)),
    )


def report_boot_warning(node_path: NodeBootPath, stage: str, remedy: str) -> Iterator[Finding]:
    if text := node_path.boot_path.warnings.get(stage):
        yield Finding(WARN, node_path.boot_path.boot_file, f"{text}.", remedy=remedy, uncertainty=remedy)
