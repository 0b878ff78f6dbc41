"""Checks of the load balancer, based on a rehearsal with simulated nodes."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._addresses import format_endpoint
from ....module_utils._node_services import CONTROL_PORTS
from ....module_utils._ports import CLUSTER_PORTS, INGRESS_PORTS, ROUTER_HEALTH
from ....module_utils._rehearsal.model import FAILOVER_SECONDS, PathResult, RehearsalResult
from ....module_utils._system.tcp import REFUSED
from ..._plan import steps
from ..._site.rehearsal import FAILOVER, HAIRPIN, PATHS, SIMULATE_NODES
from ..._site.site import Site
from ..access import make_privilege_skip, make_probe_error_finding
from ..areas import NETWORK_TEAM
from ..check import BY_REHEARSAL, NOT_NEEDED, ObservationContext, Requirements, check
from ..finding import FAIL, PASS, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..requirements import require_balancer, require_nodes


def _require_rehearsal(site: ObservationContext) -> Requirements:
    yield from (SIMULATE_NODES, require_nodes, require_balancer)


def _get_result_or_failure(site: Site, causes: Causes, reports_conflicts: bool = False) -> RehearsalResult | Finding:
    """Return the rehearsal's result, or a finding that explains its absence.

    With `reports_conflicts`, an aborted rehearsal is also returned if it found addresses in use.
    """
    view = site.rehearsal
    subject = site.plan.domain
    if view.skip_reason:
        return make_skip_finding(subject, *view.skip_reason)
    if not view.location:
        return make_skip_finding(subject, "")
    host = view.location[0]
    result = view.result
    if not result:
        return make_probe_error_finding(causes, host, "rehearsal") or make_skip_finding(
            subject, "No rehearsal was run."
        )
    if result.denied:
        return make_privilege_skip(host, "Simulating nodes")
    if result.problem and not (reports_conflicts and result.address_owners):
        return make_skip_finding(host.name, f"The rehearsal could not run on {host.name}: {result.problem}.")
    return result


@check(
    "rehearsal.safe",
    title="The nodes' addresses are free for the simulated nodes",
    reason="Runs if preflight_rehearse is true. Probes each address with ARP or NDP first. Fails if an address is in "
    "use; that node is then not simulated.",
    remedy="Shut down the machine that uses the address, or correct preflight_nodes.",
    requirements=(_require_rehearsal,),
    live=True,
    responsible_team=NETWORK_TEAM,
    step=steps.NETWORK,
    coverage_group=NOT_NEEDED,
)
def check_safe(site: Site, causes: Causes) -> Iterator[Finding]:
    result = _get_result_or_failure(site, causes, reports_conflicts=True)
    if isinstance(result, Finding):
        yield result
        return
    name_by_address = {address: node.name for node in site.rehearsal.planned_nodes for address in node.addresses}
    for address, owner in result.address_owners.items():
        summary = f"{address} is in use, so {name_by_address[address]} was not simulated."
        yield Finding(FAIL, address, summary, "a free address", f"in use by {owner}", check_safe.remedy)
    if not result.address_owners:
        yield make_pass_finding(site.plan.domain, "No address of a simulated node is in use.")


@check(
    "rehearsal.lb_path",
    title="Traffic for api, api-int and *.apps reaches each node that should get it",
    reason="Runs if preflight_rehearse is true. Fails if a simulated node receives no traffic on one of its ports, if "
    "traffic arrives on the wrong port, or if another server terminates TLS. Warns if a worker is in a control plane "
    "pool.",
    remedy="Correct the pool, open the firewall between the balancer and the nodes, or use TLS passthrough.",
    requirements=(_require_rehearsal, PATHS),
    live=True,
    coverage_group=BY_REHEARSAL,
)
def check_lb_path(site: Site, causes: Causes) -> Iterator[Finding]:
    result = _get_result_or_failure(site, causes)
    if isinstance(result, Finding):
        yield result
        return
    findings = [
        finding.restrict_to_ports(path.frontend.port)
        for path in result.paths
        for finding in _evaluate_path(site, result, path)
    ]
    has_traffic = result.connected_ports or any(path.foreign for path in result.paths)
    if findings and result.simulated_nodes and not has_traffic:
        findings = [_make_no_traffic_finding(site).downgrade_if_uncertain(result.uncertainties.get(""))]
    findings += _report_untested_paths(site, result)
    if result.unexpected_connections:
        findings.append(_make_unexpected_members_finding(result))
    yield from findings
    if result.paths and all(finding.status not in (FAIL, WARN) for finding in findings):
        reached = format_list(name for path in result.paths for name in path.reached)
        table = _format_result_table(site, result)
        yield Finding(PASS, site.plan.domain, f"The balancer reaches {reached}.", observed=table)
    else:
        yield from _report_working_ports(result, findings)


def _report_working_ports(result: RehearsalResult, findings: list[Finding]) -> Iterator[Finding]:
    """Yield a pass for each port that no failure or uncertainty in `findings` affects."""
    affected_ports: set[int] = set()
    for finding in findings:
        if finding.status == FAIL or finding.uncertainty:
            affected_ports.update(finding.ports or CLUSTER_PORTS)
    for path in result.paths:
        port = path.frontend.port
        if path.reached and port not in affected_ports:
            subject = format_endpoint(path.frontend.address, port)
            summary = f"Traffic for {subject} reaches {format_list(sorted(path.reached))}."
            yield make_pass_finding(subject, summary).restrict_to_ports(port)


def _format_column_label(path: PathResult) -> str:
    name = path.frontend.name
    short_name = "*.apps" if ".apps." in name else name.partition(".")[0]
    return format_endpoint(short_name or path.frontend.address, path.frontend.port)


def _format_result_table(site: Site, result: RehearsalResult) -> str:
    paths_by_label: dict[str, list[PathResult]] = {}
    for path in result.paths:
        paths_by_label.setdefault(_format_column_label(path), []).append(path)
    rows = [["node", *paths_by_label]]
    for node in site.rehearsal.planned_nodes:
        row = [node.name]
        for paths in paths_by_label.values():
            if paths[0].frontend.port not in node.ports:
                row.append("-")
            elif node.name not in result.simulated_nodes:
                row.append("?")
            elif all(node.name in path.reached for path in paths):
                row.append("ok")
            else:
                row.append("NO")
        rows.append(row)
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _evaluate_path(site: Site, result: RehearsalResult, path: PathResult) -> Iterator[Finding]:
    port = path.frontend.port
    subject = format_endpoint(path.frontend.address, port)
    unreached_nodes = [
        node
        for node in site.rehearsal.planned_nodes
        if port in node.ports and node.name in result.simulated_nodes and node.name not in path.reached
    ]
    names = format_list(node.name for node in unreached_nodes)
    if path.foreign:
        summary = f"TLS for {subject} is terminated by the balancer or another server instead of {names}."
        remedy = "Use TCP passthrough on the balancer, and check that its pool contains only this cluster's nodes."
        yield Finding(FAIL, subject, summary, "a simulated node's certificate", "another certificate", remedy)
    elif path.wrong_port_targets:
        targets = format_list(path.wrong_port_targets)
        summary = f"Traffic for {subject} arrives at {targets}."
        yield Finding(FAIL, subject, summary, f"port {port}", targets, "Correct the members' port or pool.")
    elif unreached_nodes:
        members = format_list(format_endpoint(node.addresses[0], port) for node in unreached_nodes)
        if all(f"{node.name}:{port}" in result.connected_ports for node in unreached_nodes):
            remedy = (
                "That port does receive connections. Check the pool's health check, and which pool this listener uses."
            )
        else:
            remedy = (
                f"Check that the pool has {members}, that no firewall blocks the balancer from that port, and that "
                "the balancer tries another member when one is down."
            )
        summary = f"Traffic for {subject} never reaches {names} on port {port}."
        finding = Finding(FAIL, subject, summary, members, _format_result_table(site, result), remedy)
        # Uncertainties are keyed by port. The empty key applies to all ports.
        keys = [str(port)]
        if port < 1024:
            keys.append(str(ROUTER_HEALTH))
        if not path.reached:
            keys.append("")
        yield finding.downgrade_if_uncertain(next(filter(None, map(result.uncertainties.get, keys)), None))


def _make_no_traffic_finding(site: Site) -> Finding:
    connections = [connection for service in site.lb.services for _, connection in site.lb.get_connections(service)]
    if connections and all(connection.state == REFUSED for connection in connections):
        uncertainty = "The balancer refuses every port: start it, or add its listeners."
    else:
        uncertainty = "Run the rehearsal from a vantage that is allowed to use additional IP addresses."
    return Finding(
        WARN,
        site.plan.domain,
        "No traffic reached any simulated node. Either all pools are wrong, or the network blocks additional IP "
        "addresses on the vantage.",
        expected="connections from the balancer",
        observed="no connections, including health checks",
        remedy="Check for ARP inspection or port security on the vantage's switch port. Then check the balancer's "
        "pools and routes.",
        uncertainty=uncertainty,
    )


def _report_untested_paths(site: Site, result: RehearsalResult) -> Iterator[Finding]:
    plan = site.plan
    members = [*site.get_nodes_by_role("bootstrap", "master"), *site.ingress_nodes]
    unsimulated = [node.name for node in members if node.name not in result.simulated_nodes]
    if plan.method == "upi" and not plan.bootstrap_in_place and not site.get_nodes_by_role("bootstrap"):
        unsimulated.append("bootstrap")
    if unsimulated:
        ports: list[int] = []
        if any(node.name in unsimulated for node in site.ingress_nodes):
            ports += INGRESS_PORTS
        if set(unsimulated) - {node.name for node in site.get_nodes_by_role("worker", "infra")}:
            ports += CONTROL_PORTS
        names = format_list(unsimulated)
        summary = f"{names} could not be simulated: the address is in use, unknown, or on another L2 segment."
        yield make_skip_finding(names, summary).restrict_to_ports(*ports)
    node_ports = {port for node in site.rehearsal.planned_nodes for port in node.ports}
    tested_ports = {path.frontend.port for path in result.paths} & node_ports
    untested_ports = [
        service.port for service in site.lb.services if service.port not in tested_ports or not service.address
    ]
    if untested_ports and result.simulated_nodes:
        summary = (
            f"Port {format_list(untested_ports)} was not rehearsed: its address or nodes are unknown, or another "
            "server also answers TLS there."
        )
        yield make_skip_finding(plan.domain, summary).restrict_to_ports(*untested_ports)


def _make_unexpected_members_finding(result: RehearsalResult) -> Finding:
    members = format_list(result.unexpected_connections)
    summary = f"The balancer connects to {members}, where no real node will ever listen."
    return Finding(WARN, members, summary, "only bootstrap and masters", members, "Remove those members from the pool.")


@check(
    "rehearsal.failover",
    title="The balancer stops sending traffic to a master that is not ready",
    reason="Runs with preflight_rehearse. One simulated master starts failing /readyz. Fails if it still receives API "
    f"traffic after {FAILOVER_SECONDS} s. Only warns if the balancer sends no HTTP health checks at all.",
    remedy="Check HTTPS /readyz at least every 10 s, and mark a member as down after at most three failures.",
    requirements=(_require_rehearsal, FAILOVER),
    live=True,
    step=steps.API,
    coverage_group=NOT_NEEDED,
)
def check_failover(site: Site, causes: Causes) -> Iterator[Finding]:
    result = _get_result_or_failure(site, causes)
    if isinstance(result, Finding):
        yield result
        return
    failover = result.failover
    if not failover:
        yield make_skip_finding(site.plan.domain, "This test needs two masters that the balancer reaches on port 6443.")
    elif failover.was_removed:
        summary = f"{failover.node} left the pool {failover.seconds:.0f} s after /readyz failed."
        yield make_pass_finding(f"{failover.node}:6443", summary)
    else:
        observed = "no health check, or only TCP health checks"
        if failover.probes:
            observed = f"the balancer requests {format_list(failover.probes)}"
        yield Finding(
            FAIL if failover.probes else WARN,
            f"{failover.node}:6443",
            f"{failover.node} still gets traffic on port 6443, {failover.seconds:.0f} s after its /readyz failed.",
            expected=f"no traffic after {FAILOVER_SECONDS} s",
            observed=observed,
            remedy=check_failover.remedy,
        )


@check(
    "rehearsal.hairpin",
    title="A master can reach itself through api-int (hairpin)",
    reason="Runs if preflight_rehearse is true. One simulated master is the only pool member. Fails if the vantage "
    "reaches it through api-int, but it cannot reach itself.",
    remedy="Enable source NAT (SNAT) on the balancer, and accept connections from the nodes.",
    requirements=(_require_rehearsal, HAIRPIN),
    live=True,
    step=steps.API,
    coverage_group=NOT_NEEDED,
)
def check_hairpin(site: Site, causes: Causes) -> Iterator[Finding]:
    result = _get_result_or_failure(site, causes)
    if isinstance(result, Finding):
        yield result
        return
    hairpin = result.hairpin
    if not hairpin:
        yield make_skip_finding(
            site.plan.domain, "No master could be tested.", "Use a vantage that is not the balancer."
        )
    elif hairpin.works:
        yield make_pass_finding(f"{hairpin.node}:6443", f"{hairpin.node} reaches itself through api-int.")
    else:
        summary = f"{hairpin.node} cannot reach api-int on port 6443 while it is the only member."
        yield Finding(FAIL, f"{hairpin.node}:6443", summary, "a response from itself", "none", check_hairpin.remedy)
