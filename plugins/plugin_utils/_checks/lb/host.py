"""Checks of the load balancer's host: the daemon, the firewall and SELinux."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._addresses import filter_by_family, get_address_family, remove_duplicates
from ....module_utils._firewall.verdict import (
    PacketVerdict,
    build_incoming_packet,
    evaluate_packet,
    select_strictest_verdict,
)
from ....module_utils._models.balancer import Balancer
from ....module_utils._models.firewall import Firewall, Selinux
from ....module_utils._parsing.source import SourceLocation, SourceMessage
from ....module_utils._ports import IGNITION
from ..._desired.fix import Fix
from ..._desired.host import AllowHaproxyInSelinux, OpenPort
from ..._evidence.model import HostEvidence
from ..._plan.model import FILES
from ..._site.inputs import ADD_VANTAGE
from ..._site.lb import BalancedService
from ..._site.site import Site
from ..access import make_file_copies_skip, make_files_key, make_privilege_skip, make_unused_file_skip
from ..check import BY_FILES, NOT_NEEDED, check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..requirements import require_balancer_connections
from .common import (
    IMPACT_BY_PORT,
    make_no_balancer_skip,
    make_port_key,
    report_missing_configs,
    report_unavailable_hosts,
    require_firewalls,
    require_pools,
    uses_balancer,
)

# The default SELinux policy lets haproxy_t use these ports.
_HTTP_PORTS = (80, 443)


def _get_host_services(site: Site, host: HostEvidence) -> list[BalancedService]:
    """Return the services that `host` serves, according to its listeners, or else its addresses."""
    if services := [listener.service for listener in site.lb.expected_listeners if listener.host is host]:
        return services
    if services := [service for service in site.lb.services if host.has_address(service.address)]:
        return services
    return site.lb.services if len(site.lb.hosts) == 1 and not host.balancer else []


@check(
    "lb.config",
    title="The balancer's configuration is valid and loaded",
    reason="Fails if HAProxy or nginx rejects its configuration or is not running. Warns if a configuration file "
    "changed after the process started, since the other checks evaluate the files.",
    remedy="Correct the reported line, then start or reload the daemon.",
    requirements=(require_pools, require_balancer_connections),
    applies=lambda site: site.lb.applies or FILES in site.plan.hosts.load_balancers,
    coverage_group=BY_FILES,
)
def check_config(site: Site, causes: Causes) -> Iterator[Finding]:
    if not site.lb.applies:
        reason = "this cluster does not use a user-managed load balancer"
        yield make_unused_file_skip(SourceMessage(SourceLocation("preflight_files.haproxy"), reason))
        return
    for host in site.lb.hosts:
        if (
            host.balancer
            and not host.balancer.daemon.denied
            and (finding := _evaluate_daemon(site, host, host.balancer))
        ):
            yield finding
    yield from report_missing_configs(site, causes)


def _evaluate_daemon(site: Site, host: HostEvidence, balancer: Balancer) -> Finding | None:
    daemon = balancer.daemon
    title = balancer.title
    services = _get_host_services(site, host)
    # In a failover pair, the other balancer may serve the address.
    unserved_port_keys = [
        make_port_key(service)
        for service in services
        if daemon.running is False and not site.lb.get_connections(service, accepted=True)
    ]
    load_error = daemon.validation_error
    # If the validator did not run, a parse error is the best explanation for a stopped daemon.
    if not load_error and not daemon.running and daemon.accepted is None:
        load_error = daemon.read_error
    if load_error:
        validator, file_option = ("nginx -t", "-c") if daemon.name == "nginx" else ("haproxy -c", "-f")
        command = " ".join([validator, *(f"{file_option} {path}" for path in daemon.config)])
        impact = "the running process will not survive a restart" if daemon.running else "it cannot start"
        return Finding(
            FAIL,
            f"{host.name}:{load_error.location}",
            f"{title} on {host.name} rejects its configuration, so {impact}.",
            expected=f"files that {validator} accepts",
            observed=str(load_error),
            remedy=f"Correct {load_error.location} on {host.name}, then check with:\n{command}",
            cause_keys=[make_files_key(host, daemon), *unserved_port_keys],
        )
    if daemon.running is False:
        finding = Finding(
            FAIL,
            host.name,
            f"{title} is not running on {host.name}.",
            expected=f"a running {daemon.name}",
            observed="no such process",
            remedy=f"On {host.name}, run:\nsystemctl enable --now {daemon.name}",
            cause_keys=unserved_port_keys,
        )
        if not unserved_port_keys and any(host.has_address(service.address) for service in services):
            uncertainty = "another process on that host accepts connections, perhaps in a container"
            return finding.downgrade_if_uncertain(uncertainty)
        return finding
    if daemon.read_error:
        return None
    if daemon.changed_since_start:
        return Finding(
            WARN,
            host.name,
            f"{title} on {host.name} was started before its files last changed, so it may not run what was checked.",
            expected="a reload after the last edit",
            observed=f"changed since: {format_list(daemon.changed_since_start)}",
            remedy=f"On {host.name}, run:\nsystemctl reload {daemon.name}",
            uncertainty=f"Reload {title} on {host.name}.",
        )
    if host.name == FILES:
        return make_file_copies_skip(f"Checking whether {title} accepts and runs its configuration")
    if daemon.running is None:
        return make_privilege_skip(host, "Listing the processes")
    return make_pass_finding(host.name, f"{title} runs {format_list(daemon.files)}.")


@check(
    "lb.firewall",
    title="The balancer's firewall allows connections from the nodes",
    reason="Evaluates the rules of firewalld, nftables and iptables for a connection from a node. For firewalld, uses "
    "the zone that matches the machine network. Fails if a required port is closed.",
    remedy="Open the port in that zone; open 22623 to the machine network only.",
    requirements=(require_pools, require_balancer_connections, require_firewalls),
    applies=uses_balancer,
    live=True,
    coverage_group=NOT_NEEDED,
)
def check_firewall(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_unavailable_hosts(site, causes, "firewall")
    is_served = any(_get_host_services(site, host) for host in site.lb.hosts)
    for host in site.lb.hosts:
        if host.firewall and host.firewall.denied:
            yield make_privilege_skip(host, "Reading the firewall")
        elif host.firewall and not is_served:
            yield make_skip_finding(host.name, f"The ports that {host.name} must open are unknown.", "See lb.listener.")
        elif host.firewall:
            yield from _evaluate_firewall(site, host, host.firewall)


def _evaluate_firewall(site: Site, host: HostEvidence, firewall: Firewall) -> Iterator[Finding]:
    closed_by_cause: dict[str, list[tuple[BalancedService, PacketVerdict]]] = {}
    open_ports = []
    for service in _get_host_services(site, host):
        family = get_address_family(service.address) if service.address else site.plan.families[0]
        node_addresses = filter_by_family(family, (address for node in site.nodes for address in node.addresses))
        verdicts = _evaluate_sources(host, firewall, service, node_addresses or [site.get_client_address(family)])
        verdict = select_strictest_verdict(verdicts or [PacketVerdict(None, "the nodes' network is not known")])
        accepted_sources = [
            connection.source
            for client, connection in site.lb.get_connections(service, accepted=True)
            if client is not host and site.is_on_machine_network(client) and host.has_address(service.address)
        ]
        # If the rules appear to block a connection that was accepted, their evaluation is wrong.
        probe_verdicts = _evaluate_sources(host, firewall, service, accepted_sources)
        is_contradicted = any(probe_verdict.open is False for probe_verdict in probe_verdicts)
        if verdict.open or (accepted_sources and (verdict.open is None or is_contradicted)):
            open_ports.append(service.port)
        elif verdict.open is None:
            summary = f"Could not evaluate the firewall of {host.name}: {verdict.cause}."
            yield make_skip_finding(f"{host.name}:{service.port}", summary, ADD_VANTAGE)
        else:
            closed_by_cause.setdefault(verdict.cause, []).append((service, verdict))
    for cases in closed_by_cause.values():
        yield _make_closed_port_finding(site, host, [service for service, _ in cases], cases[0][1])
    if open_ports and not closed_by_cause:
        yield make_pass_finding(host.name, f"The firewall lets the nodes reach {format_list(open_ports)}.")


def _evaluate_sources(
    host: HostEvidence, firewall: Firewall, service: BalancedService, sources: list[str]
) -> list[PacketVerdict]:
    """Return the verdict of `firewall` for a packet to `service` from each non-empty address in `sources`."""
    return [
        evaluate_packet(firewall, build_incoming_packet(host.addresses, source, service.address, service.port))
        for source in sources
        if source
    ]


def _format_firewalld_commands(site: Site, zone: str, port: int) -> list[str]:
    command = f"firewall-cmd --permanent --zone={zone}"
    if port != IGNITION:
        return [f"{command} --add-port={port}/tcp"]
    # Ignition configs contain secrets, so this port is opened to the machine network only.
    commands = []
    for network in site.networks or ["<machine network>"]:
        family = get_address_family(network)
        rule = f'rule family="ipv{family}" source address="{network}" port port="{port}" protocol="tcp" accept'
        commands.append(f"{command} --add-rich-rule='{rule}'")
    return commands


def _make_closed_port_finding(
    site: Site, host: HostEvidence, services: list[BalancedService], verdict: PacketVerdict
) -> Finding:
    ports = remove_duplicates(service.port for service in services)
    port_list = format_list(ports)
    clients = format_list(site.networks, "the nodes")
    fix = None
    # Opening the port does not override a rich rule, whose text starts with "rule".
    if verdict.tool == "firewalld" and not verdict.rule.startswith("rule"):
        commands = [command for port in ports for command in _format_firewalld_commands(site, verdict.zone, port)]
        remedy = "\n".join([f"On {host.name}, run:", *commands, "firewall-cmd --reload"])
        networks = site.known_networks
        if networks or IGNITION not in ports:
            edits = [OpenPort(port, "tcp", verdict.zone, networks if port == IGNITION else []) for port in ports]
            fix = Fix([host.name], edits)
    else:
        remedy = f"On {host.name}, accept TCP {port_list} from {clients} ahead of: {verdict.cause}"
    return Finding(
        FAIL,
        f"{host.name}:{','.join(map(str, ports))}",
        f"The firewall of {host.name} closes port {port_list} to the nodes, so {IMPACT_BY_PORT[ports[0]]}.",
        expected=f"TCP {port_list} open to {clients}",
        observed=verdict.cause,
        remedy=remedy,
        fix=fix,
        cause_keys=list(map(make_port_key, services)),
        ports=ports,
    )


@check(
    "lb.selinux",
    title="SELinux lets HAProxy use the cluster's ports",
    reason="With SELinux enforcing, HAProxy may neither listen on 6443 and 22623 nor connect to them, unless "
    "haproxy_connect_any is on or the ports are labelled http_port_t.",
    remedy="Turn on the boolean haproxy_connect_any.",
    requirements=(require_pools, require_firewalls),
    applies=uses_balancer,
    live=True,
    coverage_group=NOT_NEEDED,
)
def check_selinux(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_unavailable_hosts(site, causes, "firewall")
    for host in site.lb.hosts:
        if host.firewall:
            yield _evaluate_selinux(site, host, host.firewall.selinux)


def _evaluate_selinux(site: Site, host: HostEvidence, selinux: Selinux) -> Finding:
    if selinux.mode != "enforcing":
        return make_pass_finding(host.name, f"SELinux is {selinux.mode}.")
    if not host.balancer:
        return make_no_balancer_skip(site, host)
    if host.balancer.daemon.name == "nginx":
        remedy = "Give 6443 and 22623 the type http_port_t, and turn httpd_can_network_connect on."
        return make_skip_finding(host.name, "The SELinux policy for nginx is not evaluated.", remedy)
    if host.balancer.selinux_domain not in ("", "haproxy_t"):
        summary = f"HAProxy runs as {host.balancer.selinux_domain}, to which haproxy_connect_any does not apply."
        return make_pass_finding(host.name, summary)
    port_ranges = [list(map(int, port_range.split("-"))) for port_range in selinux.http_ports]
    denied_services = [
        service
        for service in _get_host_services(site, host) or site.lb.services
        if service.port not in _HTTP_PORTS and not any(first <= service.port <= last for first, last in port_ranges)
    ]
    if selinux.haproxy_connect_any or not denied_services:
        return make_pass_finding(host.name, "SELinux lets HAProxy use the ports.")
    if (
        selinux.haproxy_connect_any is None
        or host.firewall is None
        or (host.firewall.denied and host.balancer.selinux_domain)
    ):
        # The ports of a running, confined HAProxy may have been relabelled, which only root can see.
        return make_privilege_skip(host, "Reading the SELinux policy")
    ports = format_list(service.port for service in denied_services)
    return Finding(
        FAIL,
        host.name,
        f"SELinux on {host.name} keeps HAProxy from using port {ports}.",
        expected="haproxy_connect_any on",
        observed="enforcing, with haproxy_connect_any off",
        remedy=f"On {host.name}, run:\nsetsebool -P haproxy_connect_any 1",
        fix=Fix([host.name], [AllowHaproxyInSelinux()]),
        cause_keys=list(map(make_port_key, denied_services)),
        ports=[service.port for service in denied_services],
    )
