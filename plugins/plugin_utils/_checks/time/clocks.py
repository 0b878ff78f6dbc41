"""Checks of the nodes' NTP servers, and of clock skew between the hosts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ....module_utils._addresses import remove_duplicates
from ....module_utils._probes.ntp import BUSY, DENIED, SYNCHRONISED, UNSYNCHRONISED, NtpResult, TimeServer
from ..._evidence.queries import ReadQuery
from ..._site.site import Site
from ..access import make_probe_error_finding
from ..check import ObservationContext, Requirements, check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..local_firewall import apply_local_firewall, require_vantage_firewall
from ..outbound import (
    TCP_STATE_DESCRIPTIONS,
    downgrade_if_probed_outside,
    make_gateway_dependency_skip,
    make_resolution_finding,
)
from ..requirements import query_from_vantage, query_hosts, require_dhcp_settings, require_image_pulls, resolve_as_node

_FAIL_SECONDS = 240
_WARN_SECONDS = 30
_NTP_PORT = 123
# chrony's default for maxdistance.
_MAX_DISTANCE_SECONDS = 3
# An HTTP Date header is truncated to seconds, and is read after a delay.
_HTTP_DATE_SECONDS = 2
_STATE_DESCRIPTIONS = {
    **TCP_STATE_DESCRIPTIONS,
    UNSYNCHRONISED: "the server is not synchronised",
    DENIED: "the server denies this client",
}
_LIST_SERVERS = "List the nodes' time servers in preflight_ntp_servers."


def _get_ntp_results(site: Site, name: str) -> list[NtpResult]:
    addresses = site.node_network.resolve_addresses(name)
    return [result for result in site.node_network.vantage.answers.times if result.question.address in addresses]


def _get_max_distance(site: Site) -> float:
    return site.plan.inputs.assets.max_root_distance or _MAX_DISTANCE_SECONDS


def _get_usable_results(site: Site, name: str) -> list[NtpResult]:
    return [
        result
        for result in _get_ntp_results(site, name)
        if result.state == SYNCHRONISED and result.root_distance <= _get_max_distance(site)
    ]


def _list_server_addresses(site: Site) -> list[str]:
    network = site.node_network
    return [address for name in network.time_servers for address in network.resolve_addresses(name)]


def _require_time_servers(site: ObservationContext) -> Requirements:
    yield require_dhcp_settings
    yield from resolve_as_node(site, site.node_network.time_servers)
    yield from query_from_vantage(site, [TimeServer(address) for address in _list_server_addresses(site)])


def _require_vantage_firewall(site: ObservationContext) -> Requirements:
    return require_vantage_firewall(site, _list_server_addresses(site))


@check(
    "time.ntp",
    title="The nodes' time servers answer, and are synchronised",
    reason="Queries the NTP servers from agent-config, install-config, chrony manifests and DHCP. Fails if none of "
    "them is usable; chrony also ignores a server whose root distance is above maxdistance (3 s by default). Warns if "
    "only some are usable, or if none is configured on a site that installs from a mirror without a proxy.",
    remedy="Allow NTP requests from the nodes' network, and give the server an upstream source or 'local stratum 10'.",
    requirements=(_require_time_servers, _require_vantage_firewall),
    live=True,
)
def check_ntp(site: Site, causes: Causes) -> Iterator[Finding]:
    plan = site.plan
    servers = site.node_network.time_servers
    if not servers:
        yield _make_no_server_finding(site)
        return
    findings = [_evaluate_server(site, causes, name, source) for name, source in servers.items()]
    has_alternative = any(finding.status not in (FAIL, WARN) for finding in findings)
    is_single_node = plan.master_count == 1 and len(plan.nodes) <= 1 and not plan.worker_count
    for finding in findings:
        is_tolerable = finding.status == FAIL and (has_alternative or is_single_node)
        yield replace(finding, status=WARN) if is_tolerable else finding


def _make_no_server_finding(site: Site) -> Finding:
    are_options_known = not site.dhcp.applies or any(node_state.lease_options for node_state in site.dhcp.node_states)
    is_mirrored = all(registry.is_mirror for registry in site.registries.all)
    if not is_mirrored or not are_options_known:
        summary = "No time server of the nodes is known; by default they use a public pool."
        return make_skip_finding(site.plan.domain, summary, _LIST_SERVERS)
    return Finding(
        WARN,
        site.plan.domain,
        "The site installs from a mirror and gives nodes no time server, so their clocks may drift apart.",
        expected="a time server that the nodes can reach",
        observed="none in agent-config, install-config, the manifests or DHCP",
        uncertainty=_LIST_SERVERS,
        remedy="Announce one with the DHCP option ntp-servers, or set additionalNTPSources in agent-config. "
        f"{_LIST_SERVERS}",
    )


def _is_cluster_node(site: Site, name: str) -> bool:
    identifiers = {identifier for node in site.nodes for identifier in (node.fqdn, node.short_name, *node.addresses)}
    identifiers.add(site.config.agent.get("rendezvousIP").text)
    return not identifiers.isdisjoint([name, *site.node_network.resolve_addresses(name)])


def _evaluate_server(site: Site, causes: Causes, name: str, source: str) -> Finding:
    if site.plan.phase != "installed" and _is_cluster_node(site, name):
        return make_skip_finding(name, f"{name} is one of the nodes, which serves time only once it is installed.")
    results = _get_ntp_results(site, name)
    if not results:
        return (
            make_probe_error_finding(causes, site.node_network.vantage, "times")
            or make_resolution_finding(site, causes, name, "they cannot use it as a time server")
            or make_skip_finding(name, "No NTP request was sent.")
        )
    if usable_results := _get_usable_results(site, name):
        finding = make_pass_finding(name, f"{name} answers, and is synchronised.")
        addresses = [result.question.address for result in usable_results]
        return apply_local_firewall(site, finding, site.node_network.vantage, addresses, _NTP_PORT, "udp")
    if distances := [result.root_distance for result in results if result.state == SYNCHRONISED]:
        distance = min(distances)
        return Finding(
            FAIL,
            name,
            f"The time server {name} reports a possible error of {distance:.1f} s, so nodes do not use it.",
            expected=f"a root distance of at most {_get_max_distance(site):g} s",
            observed=f"a root distance of {distance:.1f} s; nodes get the server from {source}",
            remedy=f"Give {name} a reachable upstream source. On Windows without one, set LocalClockDispersion to 0. "
            f"Or add to the nodes' chrony.conf, in a manifest:\nmaxdistance {max(16, int(distance) + 2)}",
        )
    if any(result.state == BUSY for result in results):
        return make_skip_finding(name, f"{name} rate-limits NTP requests.", "Run again in a minute.")

    states = format_list(
        f"{result.question.address}: {_STATE_DESCRIPTIONS.get(result.state, result.state)}" for result in results
    )
    finding = Finding(
        FAIL,
        name,
        f"The NTP request to {name} failed, so nodes cannot use this time server.",
        expected="a synchronised answer on UDP port 123",
        observed=f"{states}; nodes get the server from {source}",
        remedy="Start the server, open 123/udp, and in chrony.conf add:\n"
        f"allow {format_list(site.networks, '<network>')}",
    )
    if any(result.state == UNSYNCHRONISED for result in results):
        return replace(
            finding,
            summary=f"The time server {name} is not synchronised, so nodes do not use it.",
            remedy=f"On {name}, give chrony a reachable upstream source, or add:\nlocal stratum 10",
        )
    addresses = [result.question.address for result in results]
    return make_gateway_dependency_skip(site, causes, name, addresses) or downgrade_if_probed_outside(site, finding)


@dataclass
class _Clock:
    label: str
    # The bounds of its offset from the controller's clock, in seconds. Positive means ahead.
    min_offset: float
    max_offset: float

    def compute_offset(self, other: _Clock) -> float:
        """Return the offset from `other` that is closest to zero within the bounds of both measurements."""
        return max(self.min_offset - other.max_offset, 0) + min(self.max_offset - other.min_offset, 0)

    def matches_clock(self, other: _Clock) -> bool:
        return abs(self.compute_offset(other)) <= _WARN_SECONDS

    def count_matches(self, clocks: list[_Clock]) -> int:
        return sum(map(self.matches_clock, clocks))

    def describe_offset(self, other: _Clock) -> str:
        offset = self.compute_offset(other)
        return f"{self.label} is {_format_duration(offset)} {'ahead of' if offset > 0 else 'behind'} {other.label}"


def _require_host_clocks(site: ObservationContext) -> Requirements:
    # Any query measures the host's clock offset, and this is the cheapest.
    return query_hosts([site.plan.hosts.installer, *site.plan.hosts.servers], ReadQuery.ADDRESSES)


@check(
    "time.skew",
    title="The clocks agree",
    reason="The installer dates certificates by its own clock, and a node whose clock is behind rejects them as not "
    "yet valid. Compares the installer host, the service hosts and the nodes' time servers. Fails over 4 minutes, and "
    "warns over 30 s. Without a time server, the registry's clock is also compared, and a difference from it causes "
    "only a warning.",
    remedy="Synchronise the host with the nodes' time server.",
    requirements=(_require_time_servers, _require_host_clocks, require_image_pulls),
    live=True,
)
def check_skew(site: Site, causes: Causes) -> Iterator[Finding]:
    plan = site.plan
    hosts = site.get_hosts(remove_duplicates([plan.hosts.installer, *plan.hosts.servers]))
    yield from filter(None, (make_probe_error_finding(causes, host, "clock") for host in hosts))
    server_clocks, registry_clocks = _get_remote_clocks(site)
    host_clocks = [
        _Clock(f"{host.name} (installer host)" if host is hosts[0] else host.name, *host.clock_offset_range)
        for host in hosts
        if host.clock_offset_range
    ]
    clocks = [*server_clocks, *host_clocks]
    reference_clocks = server_clocks or registry_clocks
    if len({clock.label for clock in (*clocks, *reference_clocks)}) < 2:
        remedy = "" if site.node_network.time_servers else _LIST_SERVERS
        yield make_skip_finding(plan.domain, "There is no second clock to compare.", remedy)
        return
    # chrony ignores a server that disagrees with the majority.
    majority_clocks = [clock for clock in server_clocks if 2 * clock.count_matches(server_clocks) > len(server_clocks)]
    effective_clocks = [*(majority_clocks or server_clocks), *host_clocks]
    effective_skew = _compute_max_skew(effective_clocks, effective_clocks)
    total_skew = _compute_max_skew(clocks, [*clocks, *reference_clocks])
    if total_skew <= _WARN_SECONDS:
        labels = format_list(clock.label for clock in (*host_clocks, *reference_clocks))
        yield make_pass_finding(plan.domain, f"The clocks of {labels} agree.")
        return
    # Trust a time server or registry before a host, and among those the clock with the most matches.
    trusted_clock = max(reference_clocks or host_clocks[::-1], key=lambda clock: clock.count_matches(clocks))
    skewed_clocks = [clock for clock in clocks if not clock.matches_clock(trusted_clock)] or clocks
    yield Finding(
        FAIL if effective_skew > _FAIL_SECONDS else WARN,
        format_list(clock.label for clock in skewed_clocks),
        f"Clocks differ by {_format_duration(total_skew)}, so new certificates may be rejected as not yet valid or "
        "expired.",
        expected=f"within {_WARN_SECONDS} s of each other",
        observed="; ".join(clock.describe_offset(trusted_clock) for clock in skewed_clocks),
        remedy="On the host with the wrong time, start chronyd and run this command. If that is the installer host, "
        "then regenerate the Ignition files.\nchronyc makestep",
    )


def _compute_max_skew(clocks: list[_Clock], other_clocks: list[_Clock]) -> float:
    return max(abs(clock.compute_offset(other)) for clock in clocks for other in other_clocks)


def _get_remote_clocks(site: Site) -> tuple[list[_Clock], list[_Clock]]:
    """Return the clocks of the time servers and those of the registries, which were measured from the vantage."""
    min_offset, max_offset = site.node_network.vantage.clock_offset_range or (0, 0)
    server_clocks = [
        _Clock(f"the time server {name}", min_offset + result.offset, max_offset + result.offset)
        for name in site.node_network.time_servers
        for result in _get_usable_results(site, name)
    ]
    registry_clocks = []
    for registry in site.registries.all:
        pull = site.pulls.get_result(registry)
        if pull and pull.offset is not None:
            bounds = (min_offset + pull.offset - 1, max_offset + pull.offset + _HTTP_DATE_SECONDS)
            registry_clocks.append(_Clock(f"the registry {registry.label}", *bounds))
    return server_clocks, registry_clocks


def _format_duration(seconds: float) -> str:
    seconds = abs(seconds)
    if seconds >= 2 * 3600:
        return f"{seconds / 3600:.0f} h"
    if seconds >= 2 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds:.0f} s"
