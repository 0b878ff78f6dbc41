"""The check that the ports of a load balancer of any vendor accept TCP connections."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import format_endpoint, remove_duplicates
from ....module_utils._ports import API
from ....module_utils._system.tcp import CLOSED, FILTERED, NO_ROUTE, OPEN, REFUSED, Connection
from ..._evidence.model import HostEvidence
from ..._site.inputs import ADD_VANTAGE
from ..._site.lb import BalancedService
from ..._site.site import Site
from ..access import ADDRESS_IS_INFERRED, make_host_error_finding
from ..check import BY_FILES, ObservationContext, Requirements, check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..local_firewall import apply_local_firewall, require_vantage_firewall
from ..requirements import require_balancer_connections
from .common import (
    IMPACT_BY_PORT,
    build_service_fix,
    describe_verification_options,
    format_listener_requests,
    make_port_key,
    require_pools,
    uses_balancer,
)

# The description and the remedy for each state of a failed connection.
_TEXTS_BY_STATE = {
    REFUSED: ("refuses connections", "Start a listener there, or remove the firewall's reject rule."),
    FILTERED: (
        "does not answer (filtered)",
        "Open the port in the firewall that drops the packets, on the balancer or on the path to it.",
    ),
    NO_ROUTE: (
        "cannot be reached (no route to host)",
        "Check that a machine has the address, that there is a route to it, and that no firewall rejects the packets.",
    ),
    CLOSED: (
        "accepts connections and closes them at once",
        "The listener has no member that is up: check the health of the pool.",
    ),
}


def _require_vantage_firewall(site: ObservationContext) -> Requirements:
    return require_vantage_firewall(site, [service.address for service in site.lb.services if site.lb.applies])


@check(
    "lb.reachable",
    title="The balancer's ports accept connections",
    reason="Connects from each vantage, and to 6443 from the installer host. Fails if the connection is refused, "
    "times out or has no route. A connection that is accepted and then closed is normal until nodes exist. Some "
    "balancers refuse connections while their pool is empty, so before the install a refusal is only a warning if the "
    "balancer's configuration was not read. Port 22623 is checked only from inside the machine network.",
    remedy="Start the listener, or open the firewall on the path to it.",
    requirements=(require_pools, require_balancer_connections, _require_vantage_firewall),
    applies=uses_balancer,
    live=True,
    coverage_group=BY_FILES,
)
def check_reachable(site: Site, causes: Causes) -> Iterator[Finding]:
    hosts = site.plan.hosts
    for host in site.get_hosts(remove_duplicates([*hosts.vantages, hosts.installer])):
        if error_finding := make_host_error_finding(causes, "lb", host, "tcp"):
            yield error_finding
    faults: dict[tuple[str, str, bool], list[tuple[BalancedService, HostEvidence]]] = {}
    for service in [*site.lb.services, *_get_installer_services(site)]:
        attempts = [
            (host, connection)
            for host, connection in site.lb.get_connections(service)
            if not service.is_internal or site.is_on_machine_network(host)
        ]
        failures = [
            (host, connection) for host, connection in attempts if not _is_expected_state(site, service, connection)
        ]
        if not attempts:
            for finding in _report_unprobed_service(site, causes, service):
                yield finding.restrict_to_ports(service.port)
        elif not failures:
            yield _make_accepted_finding(site, service, [host for host, _ in attempts]).restrict_to_ports(service.port)
        elif skip := causes.make_dependency_skip(service.label, make_port_key(service), f"down:{service.port}"):
            yield skip.restrict_to_ports(service.port)
        else:
            has_config = any(
                listener.service is service and listener.owns_address for listener in site.lb.expected_listeners
            )
            for host, connection in failures:
                faults.setdefault((service.address, connection.state, has_config), []).append((service, host))
    for (_, state, has_config), cases in faults.items():
        finding = _make_unreachable_finding(site, state, has_config, cases)
        yield finding.restrict_to_ports(*(service.port for service, _ in cases))


def _make_accepted_finding(site: Site, service: BalancedService, hosts: list[HostEvidence]) -> Finding:
    finding = make_pass_finding(
        service.label, f"{service.label} accepts connections from {format_list(host.name for host in hosts)}."
    )
    host = min(hosts, key=lambda host: (not site.is_on_machine_network(host), host.has_address(service.address)))
    finding.source = host.name
    firewall_finding = apply_local_firewall(site, finding, host, [service.address], service.port)
    # lb.firewall reports a closed port as a failure, so here it is only an uncertainty.
    return replace(finding, uncertainty=firewall_finding.uncertainty or firewall_finding.remedy)


def _get_installer_services(site: Site) -> list[BalancedService]:
    known_addresses = {service.address for service in site.lb.services if service.port == API}
    return [
        BalancedService(API, target.host, True, [])
        for target in site.lb.list_installer_targets()
        if target.host not in known_addresses
    ]


def _is_expected_state(site: Site, service: BalancedService, connection: Connection) -> bool:
    needs_members = site.plan.phase == "installed" or (site.plan.phase == "bootstrap" and not service.is_ingress)
    return connection.state == OPEN or (connection.state == CLOSED and not needs_members)


def _report_unprobed_service(site: Site, causes: Causes, service: BalancedService) -> Iterator[Finding]:
    if not service.address:
        cause_keys = ["name:apps" if service.is_ingress else "name:api"]
        cause_keys += [f"resolver:{view.resolver}" for view in site.dns.views]
        dependency_skip = causes.make_dependency_skip(service.label, *cause_keys)
        remedy = "Set preflight_api_address and preflight_ingress_address."
        yield dependency_skip or make_skip_finding(service.label, "The balancer's address is not known.", remedy)
    elif site.lb.get_connections(service):
        summary = f"{service.label} is only for nodes, so it is checked only from inside the machine network."
        yield make_skip_finding(service.label, summary, ADD_VANTAGE)


def _make_unreachable_finding(
    site: Site, state: str, has_config: bool, cases: list[tuple[BalancedService, HostEvidence]]
) -> Finding:
    """Return the finding for `cases` that failed with `state`. `has_config`: the balancer's files were read."""
    services = [service for service, _ in cases]
    labels = format_list(service.label for service in services)
    description, remedy = _TEXTS_BY_STATE[state]
    finding = Finding(
        FAIL,
        labels,
        f"{labels} {description}, so {IMPACT_BY_PORT[services[0].port]}.",
        expected="an accepted connection",
        observed=format_list(f"{service.label} from {host.name}: {state.replace('_', ' ')}" for service, host in cases),
        source=cases[0][1].name,
    )
    if has_config:
        endpoint = format_endpoint(services[0].address, services[0].port)
        finding.remedy = f"{remedy} To test:\ncurl -kv --max-time 5 https://{endpoint}/"
    else:
        finding.remedy = f"{remedy} The balancer's owner must provide:\n{format_listener_requests(site, services)}"
    stale_listeners = [
        listener
        for listener in site.lb.expected_listeners
        if listener.service in services and listener.owns_address and listener.balancer.daemon.changed_since_start
    ]
    if state == REFUSED and stale_listeners:
        listener = stale_listeners[0]
        finding.remedy = (
            f"The files on {listener.host.name} have the listener, and {listener.balancer.title} has not read them: "
            "reload it."
        )
        finding.fix = build_service_fix(site, listener, {})
    phase = site.plan.phase
    may_be_empty = phase == "before" or (phase == "bootstrap" and all(service.is_ingress for service in services))
    if state == REFUSED and not has_config and may_be_empty:
        options = describe_verification_options(site)
        requests = format_listener_requests(site, services)
        return replace(
            finding,
            status=WARN,
            summary=f"{labels} {description}. Either nothing listens, or this balancer refuses while its pool "
            "is empty.",
            remedy=f"{options} Have the balancer's owner confirm this:\n{requests}".strip(),
            uncertainty=options or f"Have the balancer's owner confirm a TCP listener on {labels}.",
        )
    if state == CLOSED and phase == "bootstrap":
        finding.status = WARN
    is_inferred = all(service.inferred for service in services) and not has_config
    return finding.downgrade_if_inferred(is_inferred, ADDRESS_IS_INFERRED)
