"""Finds the boot menus and Ignition configs that are still served to retired nodes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ...module_utils._addresses import is_in_domain
from ...module_utils._boot.model import SERVED, FetchedConfig, FetchResult
from .._checks.boot.common import build_boot_fix
from .._checks.boot.menu_repairs import is_named_for
from .._checks.finding import ERROR, FAIL, WARN, Finding, format_list, make_skip_finding
from .._desired.boot import RemoveBootFile
from .._ownership.usage import UsageLookup
from .._plan.model import Node
from .._site.boot import may_boot_from_network
from .._site.site import Site
from .targets import RetirementTargets

_ADD_SERVER = "Add its server to the inventory group boot_servers, or remove it by hand."


def find_removable_files(lookup: UsageLookup, retired: RetirementTargets, label: str) -> Iterator[Finding]:
    """Yield a finding for each file of `retired` on a boot server of the inventory."""
    site = lookup.site
    traced_macs = {mac for mac, (_, trace) in site.boot.boot_traces.items() if not trace.not_sent}
    untraced_reservations = lookup.reservations.keys() - traced_macs
    untraced_macs = [node.mac for node in retired.nodes if node.mac in untraced_reservations]
    if untraced_macs:
        remedy = "Use --become on a vantage in the machine network, or add boot to preflight_skip."
        yield Finding(
            ERROR,
            format_list(untraced_macs),
            "The network boot of these nodes was not traced, so their boot menus are unknown.",
            remedy=remedy,
        )
    paths = set()
    for url, node in _get_served_urls(site, retired).items():
        if url in site.boot.files:
            host, file = site.boot.files[url]
            if (host, file.path) not in paths:
                paths.add((host, file.path))
                fix = build_boot_fix(site, url, partial(RemoveBootFile, node=node))
                yield Finding(
                    FAIL, host, f"{host} still has entries for {label}.", "no entry", file.path, "Remove them.", fix
                )


def find_unremovable_files(site: Site, retired: RetirementTargets, label: str) -> Iterator[Finding]:
    """Yield findings for files outside the inventory. They can be traced only while DHCP and the menus exist."""
    plan = site.plan
    urls = [url for url in _get_served_urls(site, retired) if url not in site.boot.files]
    if urls:
        summary = f"{format_list(urls)} is still served, by a server that is not in the inventory."
        yield Finding(WARN, label, summary, remedy=_ADD_SERVER)
    elif not plan.hosts.boot_servers and may_boot_from_network(plan):
        is_traced = any(not trace.not_sent for _, trace in site.boot.boot_traces.values())
        is_untraced = plan.method == "upi" and plan.platform in ("none", "external") and not is_traced
        if site.boot.is_network_boot or is_untraced:
            remedy = "Add it to the inventory group boot_servers, or set preflight_boot=iso."
            yield make_skip_finding(label, "No boot server was read.", remedy)


def find_published_ignition(lookup: UsageLookup, retired: RetirementTargets, label: str) -> Iterator[Finding]:
    """Yield a finding if preflight_ignition_url still serves a config, to which no menu needs to lead."""
    network = lookup.site.node_network
    if not lookup.plan.ignition_url or lookup.plan.offline:
        return
    if not retired.is_entire_cluster and all(node.role != "bootstrap" for node in retired.nodes):
        return
    for publication in network.published_ignitions:
        if publication.file.name != "bootstrap.ign":
            continue
        lookup.resolve_addresses(publication.server.host)
        if download := network.build_download_request(publication):
            lookup.query_plan.add_queries(network.vantage.name, download)
        served = network.get_download_result(publication)
        if served is None or served.digest:
            summary = (
                f"{publication.url}, which contains the cluster's keys, {'is' if served else 'may be'} still served."
            )
            yield Finding(WARN, label, summary, remedy="Remove the file from its web server.")


def list_foreign_boot_clusters(site: Site, node: Node) -> list[str]:
    """Return the API hosts of the other clusters whose Ignition config the boot menu of `node` leads to."""
    entries = [
        node_path.boot_path.entry
        for node_path in site.boot.node_boot_paths
        if node_path.node and node_path.node.mac == node.mac
    ]
    entries = [entry for entry in entries if entry and is_named_for(entry.location.file, node)]
    ignitions = [config.ignition for entry in entries if entry for config in entry.configs]
    hosts = [ignition.cluster for ignition in ignitions if ignition and ignition.cluster.startswith("api")]
    return [host for host in hosts if not is_in_domain(host, site.plan.domain)]


def _get_served_urls(site: Site, retired: RetirementTargets) -> dict[str, Node]:
    """Return the URLs that are served for `retired` alone, each with the node whose boot leads to it."""
    macs = {node.mac for node in retired.nodes if node.mac}
    urls = {}
    for node_path in site.boot.node_boot_paths:
        node = node_path.node
        if node is None or node.mac not in macs:
            continue
        configs = node_path.boot_path.entry.configs if node_path.boot_path.entry else []
        cluster_configs = [config for config in configs if _is_cluster_config(site, config)]
        # The MAC in a menu's name is one identifier. The second is the node's address, or this cluster's config.
        if cluster_configs or node_path.boot_path.address in node.addresses:
            menus = [fetch for fetch in node_path.boot_path.fetches if is_named_for(fetch.url, node)]
            urls.update({fetch.url: node for fetch in menus if _is_file_present(site, fetch)})
        for config in cluster_configs:
            is_bootstrap_config = config.ignition and config.ignition.role == node.role == "bootstrap"
            if retired.is_entire_cluster or is_bootstrap_config:
                urls[config.fetch.url] = node
    return urls


def _is_cluster_config(site: Site, config: FetchedConfig) -> bool:
    if config.ignition is None:
        return False
    digests = {ignition.digest for ignition in site.plan.inputs.assets.ignitions if ignition.digest}
    return config.ignition.digest in digests or is_in_domain(config.ignition.cluster or ".", site.plan.domain)


def _is_file_present(site: Site, fetch: FetchResult) -> bool:
    """Return whether the file of `fetch` exists, even if its server is not permitted to read it."""
    if fetch.url in site.boot.files:
        return site.boot.files[fetch.url][1].exists
    return fetch.outcome == SERVED
