"""Helpers shared by the load balancer checks: skips for missing evidence, and remedies and fixes for pools."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ....module_utils._addresses import filter_by_family, format_endpoint, get_address_family
from ....module_utils._balancer.desired import Member
from ....module_utils._models.balancer import API_CHECK_OPTIONS, READYZ_DIRECTIVE, BackendServer
from ....module_utils._ports import API
from ..._desired.balancer import PoolChanges, SetService
from ..._desired.fix import Fix
from ..._evidence.model import HostEvidence
from ..._evidence.queries import ReadQuery
from ..._plan.inventory import get_inventory_name
from ..._plan.model import FILES, Node
from ..._site.inputs import ADD_FILES
from ..._site.lb import BackendPool, BalancedService, ExpectedListener
from ..._site.site import Site
from ..._site.work_order import SERVICE_NAMES
from ..access import make_file_copies_skip, make_host_error_finding, make_read_error_finding
from ..check import ObservationContext, Requirements
from ..finding import Causes, Finding, make_skip_finding
from ..requirements import query_hosts, require_balancer, require_balancer_files, require_nodes

_ADD_BALANCER_HOST = "If the balancer is a Linux host, add it to the inventory group load_balancers."
IMPACT_BY_PORT = {
    6443: "the API is unreachable",
    22623: "no node can fetch its Ignition config",
    443: "the console and authentication never come up",
    80: "routes without TLS do not work",
}


def uses_balancer(site: Site) -> bool:
    return site.lb.applies


def require_pools(site: ObservationContext) -> Requirements:
    yield from (require_balancer, require_balancer_files, require_nodes)


def require_firewalls(site: ObservationContext) -> Requirements:
    return query_hosts([] if site.plan.managed_vips else site.plan.hosts.load_balancers, ReadQuery.FIREWALL)


def describe_verification_options(site: Site) -> str:
    """Return how the user can get the pools checked if the load balancer's configuration was not read.

    It may be an appliance, so a host is named only if it is already in the inventory.
    """
    plan = site.plan
    if plan.offline:
        return ADD_FILES
    addresses = [service.address for service in site.lb.services]
    for host in site.evidence.values():
        if any(map(host.has_address, addresses)) and host not in site.lb.hosts:
            return f"Add {get_inventory_name(host.name)}, which has its address, to the inventory group load_balancers."
    options = []
    if plan.phase == "before" and not plan.rehearse:
        variables = "preflight_rehearse=true" if plan.nodes else "preflight_nodes and preflight_rehearse=true"
        options.append(f"Set {variables}.")
    if not site.lb.hosts:
        options.append(_ADD_BALANCER_HOST)
    return " Or: ".join(options)


def report_unavailable_hosts(site: Site, causes: Causes, part: str = "haproxy") -> Iterator[Finding]:
    if not site.lb.hosts:
        summary = "No load balancer's configuration was read."
        yield make_skip_finding(site.plan.domain, summary, describe_verification_options(site))
    for host in site.lb.hosts:
        if host.name == FILES and part == "firewall":
            yield make_file_copies_skip("Reading the firewall and SELinux")
        if error_finding := make_host_error_finding(causes, "lb", host, part):
            yield error_finding


def report_missing_configs(site: Site, causes: Causes) -> Iterator[Finding]:
    """Yield a finding for each load balancer whose configuration was not read."""
    yield from report_unavailable_hosts(site, causes)
    for host in site.lb.hosts:
        if host.balancer:
            if error_finding := make_read_error_finding(causes, host, host.balancer.daemon):
                yield error_finding
        elif not host.get_error("haproxy"):
            yield make_no_balancer_skip(site, host)


def make_no_balancer_skip(site: Site, host: HostEvidence) -> Finding:
    summary = f"No HAProxy or nginx stream was found on {host.name}; set preflight_haproxy_config to name its files."
    return make_skip_finding(host.name, summary, describe_verification_options(site))


def report_missing_pools(site: Site, causes: Causes, *ports: int) -> Iterator[Finding]:
    """Yield a finding for each of `ports` (by default, all) whose pool cannot be checked."""
    yield from report_missing_configs(site, causes)
    served_ports = {(pool.listener.host.name, pool.port) for pool in site.lb.pools}
    for listener in site.lb.expected_listeners:
        port = listener.service.port
        if (not ports or port in ports) and (listener.host.name, port) not in served_ports:
            finding = causes.make_dependency_skip(listener.subject, make_port_key(listener.service))
            finding = finding or make_skip_finding(listener.subject, "No pool serves this port.", "See lb.listener.")
            yield finding.restrict_to_ports(port)


def format_listener_requests(site: Site, services: Iterable[BalancedService]) -> str:
    """Describe the listeners for `services` in vendor-neutral terms, one per line."""
    requests = {service.label: site.work_order.build_listener(service).format_request() for service in services}
    return "\n".join(requests.values())


def adapt_remedy_to_daemon(site: Site, listener: ExpectedListener, finding: Finding) -> Finding:
    """Restrict `finding` to the port of `listener`, and replace an HAProxy remedy if the daemon is another one.

    The replacement is vendor-neutral. An edit preview may later supply the daemon's exact lines.
    """
    if finding.has_haproxy_remedy and listener.balancer.daemon.name != "haproxy":
        instruction = f"On {listener.host.name}, have {listener.balancer.title} serve this, and reload it:"
        request = format_listener_requests(site, [listener.service])
        finding = replace(finding, remedy=f"{instruction}\n{request}", has_haproxy_remedy=False)
    return finding.restrict_to_ports(listener.service.port)


def make_port_key(service: BalancedService) -> str:
    return f"port:{service.label}"


def format_pool(pool: BackendPool) -> str:
    return f"{pool.backend.kind} {pool.backend.name} ({pool.backend.location})"


def format_server(pool: BackendPool, server: BackendServer) -> str:
    return f"{server.name} {format_endpoint(server.host, pool.get_server_port(server))} ({server.location})"


def build_member(site: Site, node: Node) -> Member:
    addresses = filter_by_family(site.plan.families[0], node.addresses) or node.addresses
    address = addresses[0] if addresses else node.fqdn
    return Member(node.short_name, address, node.fqdn, node.addresses, backup=node.role == "bootstrap")


def format_server_line(site: Site, node: Node, port: int, probes_readyz: bool) -> str:
    member = build_member(site, node)
    options = API_CHECK_OPTIONS if probes_readyz else "check inter 1s"
    if member.backup:
        options += " backup"
    return f"server {member.name} {format_endpoint(member.address, port)} {options}"


def format_listen_section(site: Site, service: BalancedService, bind: str = "") -> str:
    port = service.port
    if not bind:
        needs_ipv6 = 6 in site.plan.families or get_address_family(service.address) == 6
        bind = f":::{port} v4v6" if needs_ipv6 else f"*:{port}"
    servers = [format_server_line(site, node, port, port == API) for node in site.lb.get_required_members(service)]
    body = [f"bind {bind}", "mode tcp", f"balance {'source' if service.is_ingress else 'roundrobin'}"]
    if port == API:
        body.append(READYZ_DIRECTIVE)
    body += servers or [f"server <node> <address>:{port} check"]
    return "\n".join([f"listen {site.plan.name}-{SERVICE_NAMES[port]}", *(f"    {line}" for line in body)])


def build_service_edit(site: Site, service: BalancedService, changes: PoolChanges) -> SetService:
    return SetService(
        port=service.port,
        name=f"{site.plan.name}-{SERVICE_NAMES[service.port]}".replace(".", "-"),
        address=service.address,
        server_names=[name for name in service.routed_names if name],
        node_identifiers=[value for node in site.plan.all_nodes for value in (node.fqdn, *node.addresses)],
        changes=changes,
    )


def build_service_fix(site: Site, listener: ExpectedListener, changes: PoolChanges, on_request: bool = False) -> Fix:
    return Fix([listener.host.name], [build_service_edit(site, listener.service, changes)], on_request)
