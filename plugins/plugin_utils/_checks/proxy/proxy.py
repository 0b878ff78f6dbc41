"""Checks of the HTTP proxy and of noProxy."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ....module_utils._addresses import format_endpoint, normalize_address, remove_duplicates
from ....module_utils._http.client import PROXY, TIMED_OUT, RequestFailure
from ....module_utils._system.tcp import TcpTarget
from ..._plan import no_proxy
from ..._plan.networks import MACHINE
from ..._site.registries import Registry
from ..._site.site import Site
from ..access import make_probe_error_finding
from ..areas import INSTALLER
from ..check import NOT_NEEDED, ObservationContext, Requirements, check
from ..config.common import make_config_fix
from ..finding import FAIL, NOT_APPLICABLE, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..local_firewall import apply_local_firewall, require_vantage_firewall
from ..outbound import (
    describe_request_failure,
    downgrade_if_probed_outside,
    downgrade_if_unreachable_from_outside,
    make_gateway_dependency_skip,
    make_resolution_finding,
)
from ..requirements import (
    query_hosts,
    require_external_names,
    require_image_pulls,
    require_installer_environment,
    require_proxy_tunnel,
)

PROXY_KEY = "proxy:down"
_API_PORT = 6443
_KUBELET_PORT = 10250
_ASSISTED_SERVICE_PORT = 8090


def _require_vantage_firewall(site: ObservationContext) -> Requirements:
    for proxy in site.plan.inputs.proxies.values():
        yield from require_vantage_firewall(site, site.node_network.resolve_addresses(proxy.host))


@check(
    "proxy.reachable",
    title="The proxy connects the nodes to the registry",
    reason="Fails if the proxy does not resolve or answer, rejects the credentials, or denies CONNECT to the registry. "
    "If the registry bypasses the proxy, only the connection to the proxy and the credentials are checked. If both "
    "httpProxy and httpsProxy are set, httpsProxy is probed.",
    remedy="Correct the proxy's URL or credentials, or have the proxy allow the registry and its port.",
    requirements=(require_proxy_tunnel, _require_vantage_firewall),
    applies=lambda site: site.plan.inputs.proxies,
    live=True,
)
def check_reachable(site: Site, causes: Causes) -> Iterator[Finding]:
    proxies = site.plan.inputs.proxies
    vantage = site.node_network.vantage
    key = "httpsProxy" if "httpsProxy" in proxies else "httpProxy"
    proxy = proxies[key]
    if proxy.problem:
        yield make_skip_finding(key, f"{key} is malformed.", "See config.proxy.")
        return
    request = site.pulls.build_tunnel_request()
    result = next((result for result in vantage.answers.registry_results if result.question == request), None)
    if result is None:
        finding = (
            make_probe_error_finding(causes, vantage, "visits")
            or make_resolution_finding(site, causes, proxy.host, "they cannot use the proxy")
            or make_skip_finding(proxy.label, "No request was sent to the proxy.")
        )
        if finding.status in (FAIL, WARN):
            finding.cause_keys.append(PROXY_KEY)
        yield finding
        return

    server = result.question.routes[0].server
    is_proxied = site.node_network.is_proxied(server.host, server.port)
    failure = result.failure
    if failure and (is_proxied or not failure.detail.isdigit() or failure.detail == "407"):
        if failure.stage == PROXY and (
            dependency_skip := make_gateway_dependency_skip(site, causes, proxy.label, failure.hop.addresses)
        ):
            yield replace(dependency_skip, cause_keys=[PROXY_KEY])
            return
        registry = next(
            registry for registry in site.registries.all if (registry.host, registry.port) == (server.host, server.port)
        )
        finding = make_proxy_finding(site, registry, server.label, failure)
        # The proxy may time out on a registry that it does not need to reach.
        is_unused = "*" in site.node_network.no_proxy or (not is_proxied and failure.detail == TIMED_OUT)
        yield finding.downgrade_if_inferred(is_unused, "The release is not pulled through it.")
        return

    summary = "The proxy answers." if failure else f"The proxy answers, and connects to {server.label}."
    addresses = site.node_network.resolve_addresses(proxy.host)
    yield apply_local_firewall(site, make_pass_finding(proxy.label, summary), vantage, addresses, proxy.port)
    for other_key, other_proxy in proxies.items():
        if other_proxy.label != proxy.label:
            summary = f"{other_key} differs from {key}, and was not probed."
            yield make_skip_finding(other_key, summary, f"Check {other_key} by hand.")


def make_proxy_finding(site: Site, registry: Registry, target: str, failure: RequestFailure) -> Finding:
    """Return the finding for a `failure` to open a proxy tunnel to `target`, an endpoint of `registry`."""
    proxy_label = failure.hop.label
    has_credentials = (site.node_network.proxy or site.plan.inputs.proxies["httpProxy"]).has_credentials
    affects_all_targets = failure.stage == PROXY or failure.detail == "407"
    if failure.stage == PROXY:
        summary = f"Nodes cannot connect to the proxy {proxy_label}."
        remedy = "Check the proxy's scheme, address and port. For https://, put its CA into additionalTrustBundle."
    elif failure.detail == "407":
        summary = f"The proxy {proxy_label} {'rejects the credentials' if has_credentials else 'requires credentials'}."
        remedy = "Write the URL as http://user:password@host:port, with special characters percent-encoded."
    else:
        summary = f"The proxy {proxy_label} will not connect to {target}, so no image is pulled from there."
        remedy = f"Have the proxy allow CONNECT to {target}, and check that it can resolve and reach it."
        if registry.is_mirror:
            remedy += f" Or add {registry.host} to noProxy."
    finding = Finding(
        FAIL,
        proxy_label,
        summary,
        expected=f"a tunnel to {target}",
        observed=describe_request_failure(failure),
        remedy=remedy,
        cause_keys=[PROXY_KEY if affects_all_targets else f"tunnel:{target}"],
    )
    # A 403 may come from an ACL on the client's address.
    if failure.detail == "403":
        finding = downgrade_if_probed_outside(site, finding)
    else:
        finding = downgrade_if_unreachable_from_outside(site, finding, failure.detail)
    is_inferred = registry.is_inferred and not affects_all_targets
    return finding.downgrade_if_inferred(is_inferred, "The registry is assumed; set preflight_release_image.")


@dataclass
class _Destination:
    host: str
    port: int
    no_proxy_entry: str
    # The status of the finding if the destination is proxied.
    status: str = FAIL


def _list_destinations(site: Site, route_status: str) -> list[_Destination]:
    """Return the API, the console's routes (with `route_status`) and the platform's API hosts."""
    domain = site.plan.domain
    destinations = [_Destination(f"api.{domain}", _API_PORT, f".{domain}")]
    for route in ("oauth-openshift", "console-openshift-console"):
        destinations.append(_Destination(f"{route}.apps.{domain}", 443, f".{domain}", route_status))
    return destinations + [_Destination(host, 443, host, WARN) for host in site.config.platform_api_hosts]


def _require_direct_connections(site: ObservationContext) -> Requirements:
    """Connect directly to each proxied mirror: one that is not directly reachable must stay proxied."""
    network = site.node_network
    for registry in site.registries.all:
        if registry.is_mirror and network.is_proxied(registry.host, registry.port):
            yield from (require_external_names, require_image_pulls)
            targets = [TcpTarget(address, registry.port) for address in network.resolve_addresses(registry.host)]
            yield from query_hosts([network.vantage.name], *targets)


@check(
    "proxy.no_proxy",
    title="Cluster traffic bypasses the proxy",
    reason="The installer adds api-int and the machine, cluster and service networks to noProxy, but not api, *.apps, "
    "the mirror or vCenter. Fails if traffic to the cluster's names, its nodes or the mirror would use the proxy of "
    "install-config, or if API traffic would use the proxy in the installer host's environment. Warns for vCenter. A "
    "mirror that nodes can reach only through the proxy is accepted, but an offline run cannot detect that.",
    remedy="Add the entries to noProxy, or to no_proxy on the installer host.",
    requirements=(require_installer_environment, _require_direct_connections),
    applies=lambda site: site.node_network.proxy or not site.plan.offline,
    responsible_team=INSTALLER,
    coverage_group=NOT_NEEDED,
)
def check_no_proxy(site: Site, causes: Causes) -> Iterator[Finding]:
    if site.node_network.proxy:
        yield from _evaluate_cluster_no_proxy(site, causes)
    installer = site.evidence[site.plan.hosts.installer]
    if not site.plan.offline:
        yield make_probe_error_finding(causes, installer, "environment") or _evaluate_installer_no_proxy(site)


def _evaluate_cluster_no_proxy(site: Site, causes: Causes) -> Iterator[Finding]:
    network = site.node_network
    value = site.config.root.get("proxy", "noProxy")
    destinations = _list_destinations(site, route_status=FAIL)
    for registry in site.registries.all:
        if registry.is_mirror and not _needs_proxy(site, causes, registry):
            destinations.append(_Destination(registry.host, registry.port, registry.host))
    node_addresses = [
        address
        for node in site.plan.all_nodes
        for address in node.addresses
        if network.is_proxied(address, _KUBELET_PORT) and not node.inferred
    ]
    # Node addresses are proxied as a consequence if machineNetwork is wrong.
    dependency_skip = causes.make_dependency_skip(format_list(node_addresses), MACHINE) if node_addresses else None
    if not dependency_skip:
        destinations += [_Destination(address, _KUBELET_PORT, address) for address in node_addresses]
    proxied_destinations = [
        destination for destination in destinations if network.is_proxied(destination.host, destination.port)
    ]
    for status in (FAIL, WARN):
        group = [destination for destination in proxied_destinations if destination.status == status]
        if not group:
            continue
        entries = remove_duplicates(destination.no_proxy_entry for destination in group)
        hosts = format_list(destination.host for destination in group)
        yield Finding(
            status,
            str(value.location),
            f"Nodes and pods would send traffic for {hosts} through the proxy.",
            expected=f"{format_list(entries)} in noProxy",
            observed=f"noProxy: {value.text[:300]}" if value else "noProxy is not set",
            remedy=f"Add to proxy.noProxy:\n{','.join(entries)}",
            fix=make_config_fix(site, no_proxy=entries),
            cause_keys=[f"tunnel:{format_endpoint(destination.host, destination.port)}" for destination in group],
        )
    if not proxied_destinations:
        yield dependency_skip or make_pass_finding(str(value.location), "noProxy covers the cluster's names and nodes.")


def _needs_proxy(site: Site, causes: Causes, registry: Registry) -> bool:
    """Return whether `registry` is not directly reachable, while the proxy reaches it or might once it is repaired."""
    vantage = site.node_network.vantage
    label = format_endpoint(registry.host, registry.port)
    addresses = site.node_network.resolve_addresses(registry.host)
    results = [result for result in vantage.answers.registry_results if result.question.routes[0].server.label == label]
    connections = [
        connection for connection in vantage.tcp if connection.host in addresses and connection.port == registry.port
    ]
    if any(connection.accepted for connection in connections):
        return False
    if any(result.reached or not result.failure for result in results if result.question.routes[0].proxy):
        return True
    is_proxy_down = any(result.failure and result.failure.stage == PROXY for result in results)
    return bool(connections and (is_proxy_down or causes.find_cause(PROXY_KEY, f"tunnel:{label}")))


def _evaluate_installer_no_proxy(site: Site) -> Finding:
    host_name = site.plan.hosts.installer
    environment = site.evidence[host_name].environment
    if not environment:
        return make_skip_finding(host_name, f"The environment of {host_name} was not read.")
    if not environment.proxy:
        finding = make_pass_finding(host_name, f"No proxy is set on {host_name}.")
        return finding if site.node_network.proxy else NOT_APPLICABLE
    # The installer itself connects only to the API.
    destinations = _list_destinations(site, route_status=WARN)
    # The agent-based installer polls the rendezvous host for progress.
    if rendezvous_address := normalize_address(site.config.agent.get("rendezvousIP").text):
        destinations.append(_Destination(rendezvous_address, _ASSISTED_SERVICE_PORT, rendezvous_address, WARN))
    proxied_destinations = [
        destination
        for destination in destinations
        if not no_proxy.should_bypass_proxy(destination.host, destination.port, environment.no_proxy.split(","))
    ]
    if not proxied_destinations:
        return make_pass_finding(host_name, f"no_proxy on {host_name} covers the cluster.")
    entries = remove_duplicates(destination.no_proxy_entry for destination in proxied_destinations)
    new_value = shlex.quote(",".join(filter(None, [environment.no_proxy, *entries])))
    hosts = format_list(destination.host for destination in proxied_destinations)
    return Finding(
        FAIL if any(destination.status == FAIL for destination in proxied_destinations) else WARN,
        host_name,
        f"On {host_name}, traffic for {hosts} would go through {environment.proxy}.",
        expected=f"{format_list(entries)} in no_proxy",
        observed=f"no_proxy={environment.no_proxy[:300]} in {environment.source}",
        remedy=f"Before you run the installer on {host_name}:\nexport no_proxy={new_value} NO_PROXY={new_value}",
    )
