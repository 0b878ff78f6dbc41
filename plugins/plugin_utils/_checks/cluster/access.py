"""Checks of a running cluster's VIP owners, API and machine config server."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._addresses import format_endpoint
from ....module_utils._ports import API, IGNITION
from ....module_utils._system.tcp import CLOSED, FILTERED, NO_ROUTE, REFUSED
from ..._plan import certificates, steps
from ..._site.cluster import NOT_READY, SERVING, UNEXPECTED_RESPONSE, UNRESPONSIVE, HealthAttempt
from ..._site.inputs import ADD_VANTAGE, get_nodes_remedy
from ..._site.lb import BalancedService
from ..._site.site import Site
from ..access import ADDRESS_IS_INFERRED, NODES_ARE_INFERRED, make_privilege_skip, make_probe_error_finding
from ..areas import BALANCER_TEAM, NETWORK_TEAM
from ..check import BY_CLUSTER, NOT_NEEDED, check
from ..finding import (
    FAIL,
    NOT_APPLICABLE,
    WARN,
    Causes,
    Finding,
    format_list,
    format_timestamp,
    make_pass_finding,
    make_skip_finding,
)
from ..lb.common import IMPACT_BY_PORT, make_port_key
from .common import NO_API, make_no_kubeconfig_finding
from .needs import require_collections, require_mcs_health, require_vip_owners

_FOREIGN = "foreign"
# The symptom and its likely explanation, by connection state.
_TEXTS_BY_STATE = {
    REFUSED: ("refuses connections", "Nothing listens there, or a firewall rejects the connection."),
    FILTERED: ("does not respond (filtered)", "A firewall on that host or on the path drops the connection."),
    NO_ROUTE: (
        "cannot be reached (no route to host)",
        "No machine has the address, there is no route to it, or a firewall rejects the connection.",
    ),
    CLOSED: ("accepts connections and closes them (EOF)", "The listener exists, but none of its backends is up."),
    UNRESPONSIVE: (
        "accepts connections and then does not respond",
        "Its backend is down, or large packets are dropped (net.mtu).",
    ),
    NOT_READY: ("reports that it is not ready", "Check the logs of the server and of etcd."),
    UNEXPECTED_RESPONSE: (
        "is served by another service (wrong owner)",
        "Find out which machine has the address, and where it forwards connections.",
    ),
    _FOREIGN: (
        "presents a certificate from a different CA than the masters (wrong owner)",
        "Another machine has the address, or the load balancer terminates TLS or forwards to another cluster.",
    ),
}


@check(
    "cluster.vip_owner",
    title="Exactly one node owns each VIP",
    reason="Runs if preflight_phase is bootstrap or installed. Resolves each cluster-managed VIP and each node "
    "address with ARP or NDP, and compares the MACs. Fails if a VIP has no owner, several owners, or an owner that is "
    "not a node. The ingress VIP needs an owner only after the install. Does not run on OpenStack, where the virtual "
    "network answers ARP itself.",
    remedy="Change the other machine's address, or allow VRRP between the nodes.",
    requirements=(require_collections("nodes"), require_vip_owners),
    applies=lambda site: site.node_network.vips and not site.openstack.applies,
    live=True,
    responsible_team=NETWORK_TEAM,
    step=steps.NETWORK,
)
def check_vip_owner(site: Site, causes: Causes) -> Iterator[Finding]:
    for vip in site.node_network.vips:
        probes = [
            (host, result)
            for host in site.cluster.hosts
            for result in host.answers.neighbours
            if result.question.address == vip
        ]
        owners = _find_vip_owners(site, vip)
        is_uncertain = all(result.is_uncertain for _, result in probes)
        if not probes:
            errors = (make_probe_error_finding(causes, host, "neighbours") for host in site.cluster.hosts)
            skip = make_skip_finding(vip, "No vantage is on the VIP's L2 segment.", ADD_VANTAGE)
            yield next(filter(None, errors), skip)
        elif finding := _find_ownership_failure(site, vip, owners, is_uncertain):
            yield finding
        elif all(result.first_only or result.is_uncertain for _, result in probes):
            yield make_privilege_skip(probes[0][0], "Detecting every owner of an address")
        elif owners:
            yield make_pass_finding(vip, f"Only {format_list(owners)} owns the VIP {vip}.")
        else:
            yield NOT_APPLICABLE  # No router pod owns the ingress VIP yet.


def _find_vip_owners(site: Site, vip: str) -> dict[str, bool]:
    """Return the name or MAC of each machine that owns `vip`, mapped to whether it is a known node."""
    hosts = site.cluster.hosts
    node_by_address = site.cluster.node_addresses
    results = [result for host in hosts for result in host.answers.neighbours]
    name_by_mac = {node.mac: node.short_name for node in site.nodes if node.mac}
    for result in results:
        if node := node_by_address.get(result.question.address):
            name_by_mac.update(dict.fromkeys(result.macs, node.short_name))
    vip_macs = [mac for result in results if result.question.address == vip for mac in result.macs]
    owners = {name_by_mac.get(mac, mac): mac in name_by_mac for mac in vip_macs}
    for host in hosts:
        # A host gets no ARP reply from itself. If another host probed the VIP, this host is already counted.
        other_results = [result for other in hosts if other is not host for result in other.answers.neighbours]
        if host.has_address(vip) and not any(result.question.address == vip for result in other_results):
            node = next((node for address, node in node_by_address.items() if host.has_address(address)), None)
            owners[node.short_name if node else host.name] = bool(node)
    return owners


def _find_ownership_failure(site: Site, vip: str, owners: dict[str, bool], is_uncertain: bool) -> Finding | None:
    plan = site.plan
    is_api = any(service.address == vip for service in site.cluster.get_services(API))
    foreign_owners = [name for name, is_node in owners.items() if not is_node]
    finding = Finding(
        FAIL, vip, "", expected="one node", observed=format_list(owners, "no response"), cause_keys=[f"holder:{vip}"]
    )
    if not owners:
        finding.summary = f"No machine owns the VIP {vip}."
        finding.remedy = "Check the log of the keepalived pod on a node. It needs an interface in the VIP's network."
        return finding if not is_uncertain and (is_api or plan.phase == "installed") else None
    if len(owners) > 1:
        finding.summary = f"{len(owners)} machines own the VIP {vip}, so clients alternate between them."
        if foreign_owners:
            finding.remedy = f"Unless it is a node, change the address of {format_list(foreign_owners)}. "
        finding.remedy += "Allow VRRP (IP protocol 112) between the nodes."
        return finding
    if not foreign_owners or (is_api and site.cluster.is_cluster_api(vip)):
        return None
    finding.summary = f"The VIP {vip} is owned by {foreign_owners[0]}, which is not a node."
    finding.remedy = f"Change the address of {foreign_owners[0]}, and exclude the VIP from every DHCP range."
    # An installer-provisioned bootstrap machine owns the API VIP temporarily, and is in no node list.
    may_be_bootstrap = is_api and plan.phase == "bootstrap" and not site.get_nodes_by_role("bootstrap")
    candidate_count = plan.master_count if is_api else plan.master_count + plan.worker_count
    are_nodes_known = bool(site.cluster.joined_nodes) or len(plan.nodes) >= max(candidate_count, 1)
    advice = f"It may be a node that is not in the node list. {get_nodes_remedy(plan)}"
    return finding.downgrade_if_inferred(may_be_bootstrap or not are_nodes_known, advice)


@check(
    "cluster.api_reachable",
    title="The API responds at its address",
    reason="Runs if preflight_phase is bootstrap or installed. Requests /readyz at the API addresses and at each "
    "master, from the installer host and each vantage. Fails if a connection is refused, filtered or reaches the "
    "wrong server, and reports where the API does work. During bootstrap, it only warns if the listener exists and no "
    "API server is up yet.",
    remedy="Open the firewall, start the listener, or remove the address from the other machine.",
    requirements=(require_collections("nodes"),),
    live=True,
    responsible_team=BALANCER_TEAM,
    coverage_group=BY_CLUSTER,
)
def check_api_reachable(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from _evaluate_services(site, causes, API, "the API")


@check(
    "cluster.mcs",
    title="The machine config server responds at api-int",
    reason="Runs if preflight_phase is bootstrap or installed. Requests /healthz on port 22623 from the machine "
    "network. A refused connection means that there is no listener. EOF or a timeout means that the listener has no "
    "backend, which causes only a warning during bootstrap.",
    remedy="Add the listener, or find out why the bootstrap node does not serve port 22623 yet.",
    requirements=(require_collections("nodes"), require_mcs_health),
    applies=lambda site: site.cluster.get_services(IGNITION),
    live=True,
    responsible_team=BALANCER_TEAM,
    step=steps.IGNITION,
    coverage_group=BY_CLUSTER,
)
def check_mcs(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from _evaluate_services(site, causes, IGNITION, "the machine config server")


def _evaluate_services(site: Site, causes: Causes, port: int, server_name: str) -> Iterator[Finding]:
    for host in site.cluster.hosts:
        if probe_error := make_probe_error_finding(causes, host, "knocks"):
            yield probe_error
    for service in site.cluster.get_services(port):
        label = service.label
        attempts = site.cluster.get_service_attempts(service)
        failed_attempts = [attempt for attempt in attempts if _classify_attempt(site, attempt) != SERVING]
        if not service.address:
            skip = make_skip_finding(label, "The API's address is not known.", "Set preflight_api_address.")
            yield causes.make_dependency_skip(label, "name:api") or skip
        elif not attempts:
            summary = f"{label} is used by new nodes, and no vantage is on their network."
            yield make_skip_finding(label, summary, ADD_VANTAGE)
        elif not failed_attempts:
            hosts = format_list(attempt.host.name for attempt in attempts)
            yield make_pass_finding(label, f"At {label}, {server_name} responds to {hosts}.")
        else:
            # An unreachable address is reported once, not for each port.
            keys = [make_port_key(service), f"down:{port}", f"unreached:{service.address}"]
            if port == IGNITION:
                keys.append(f"holder:{service.address}")
            blocked = causes.make_dependency_skip(label, *keys)
            yield blocked or _make_service_finding(site, causes, service, failed_attempts, server_name)


def _classify_attempt(site: Site, attempt: HealthAttempt) -> str:
    cluster = site.cluster
    is_foreign = attempt.result.verification_failure and not cluster.is_cluster_api(attempt.address)
    return _FOREIGN if is_foreign and any(map(cluster.is_cluster_api, cluster.masters)) else attempt.state


def _make_service_finding(
    site: Site, causes: Causes, service: BalancedService, failed_attempts: list[HealthAttempt], server_name: str
) -> Finding:
    label = service.label
    state = _classify_attempt(site, failed_attempts[0])
    symptom, explanation = _TEXTS_BY_STATE[state]
    attempts = site.cluster.get_service_attempts(service)
    working_paths = [f"from {attempt.host.name}" for attempt in attempts if attempt not in failed_attempts]
    for node, attempt in site.cluster.get_master_attempts(service.port):
        if attempt.state == SERVING:
            working_paths.append(f"on {node.name}")
    status = FAIL
    if working_paths:
        summary = f"{label} {symptom}, although {server_name} works {format_list(working_paths)}."
    elif site.plan.phase == "bootstrap" and state in (CLOSED, UNRESPONSIVE, NOT_READY):
        # Until its health checks mark the members as down, a balancer delays the client while it tries them.
        status = WARN
        summary = f"{label} {symptom}. This is normal until the bootstrap machine has started {server_name}."
    else:
        summary = f"{label} {symptom}, so {IMPACT_BY_PORT[service.port]}."
    if owner_finding := causes.find_cause(f"holder:{service.address}"):
        explanation = f"Wrong owner: {owner_finding.summary}"
    cause_keys = [NO_API] if service.port == API else []
    if state in (NO_ROUTE, _FOREIGN):
        cause_keys.append(f"unreached:{service.address}")
    finding = Finding(
        status,
        label,
        summary,
        expected=f"a response from {server_name}",
        observed=format_list(
            f"from {attempt.host.name}: {_classify_attempt(site, attempt).replace('_', ' ')}"
            for attempt in failed_attempts
        ),
        remedy=f"{explanation} To test:\ncurl -kv --max-time 5 https://{label}{failed_attempts[0].result.question.path}",
        cause_keys=cause_keys,
    )
    may_be_wrong_address = service.inferred and not working_paths and state == NO_ROUTE
    return finding.downgrade_if_inferred(may_be_wrong_address, ADDRESS_IS_INFERRED)


@check(
    "cluster.api_cert",
    title="The API's certificate is from this install directory",
    reason="Runs if preflight_phase is bootstrap or installed. Verifies the certificate at the API addresses and at "
    "each master against the CAs in auth/kubeconfig. Fails for a different CA, for example after booting with "
    "Ignition files from an earlier attempt, and for a certificate outside its validity period. Only warns for a "
    "custom certificate that an administrator added for the name api.",
    remedy="Use the directory from which the cluster was installed, or reinstall from an empty directory.",
    requirements=(require_collections("nodes"),),
    live=True,
    coverage_group=NOT_NEEDED,
)
def check_api_cert(site: Site, causes: Causes) -> Iterator[Finding]:
    cluster = site.cluster
    kubeconfig = site.plan.kubeconfig
    if not kubeconfig or not kubeconfig.authorities:
        yield make_no_kubeconfig_finding(site, causes)
        return
    path = kubeconfig.path
    frontend_attempts = [
        attempt for service in cluster.get_services(API) for attempt in cluster.get_service_attempts(service)
    ]
    responses = [
        attempt
        for attempt in frontend_attempts
        if attempt.result.status and _classify_attempt(site, attempt) != _FOREIGN
    ]
    responses += [attempt for _, attempt in cluster.get_master_attempts(API) if attempt.result.status]
    untrusted = [attempt for attempt in responses if attempt.result.verification_failure]
    if not responses:
        skip = make_skip_finding(path, "No API server presented a certificate.")
        yield causes.make_dependency_skip(path, NO_API) or skip
    elif not untrusted:
        endpoints = format_list(format_endpoint(attempt.address, API) for attempt in responses)
        yield make_pass_finding(path, f"The CAs of {path} verify the API at {endpoints}.")
    else:
        is_inferred = all(
            attempt not in frontend_attempts and cluster.masters[attempt.address].inferred for attempt in untrusted
        )
        yield _make_untrusted_finding(site, path, untrusted).downgrade_if_inferred(is_inferred, NODES_ARE_INFERRED)


def _make_untrusted_finding(site: Site, kubeconfig_path: str, attempts: list[HealthAttempt]) -> Finding:
    foreign_attempts = [attempt for attempt in attempts if not site.cluster.is_cluster_api(attempt.address)]
    attempts = foreign_attempts or attempts
    endpoints = format_list(format_endpoint(attempt.address, API) for attempt in attempts)
    failure = next(filter(None, (attempt.result.verification_failure for attempt in attempts)))
    certificate = certificates.parse_certificate(failure.certificate) or certificates.Certificate()
    finding = Finding(
        FAIL,
        endpoints,
        f"The certificate of the API at {endpoints} does not verify against {kubeconfig_path}, so the installer "
        "cannot connect.",
        expected="a certificate from this install directory's CA",
        observed=f"{failure.detail}; issued by {certificate.issuer}, valid {format_timestamp(certificate.not_before)} "
        f"to {format_timestamp(certificate.not_after)}",
        remedy="The machines booted with Ignition files from another install directory. Use that directory, or wipe "
        "the machines and reinstall from an empty directory.",
        cause_keys=[NO_API],
    )
    if not foreign_attempts:
        finding.status = WARN
        finding.cause_keys = []
        finding.summary = (
            f"The API at {endpoints} belongs to this install, but has a custom certificate for the name api."
        )
        finding.remedy = f"Add that certificate's CA to {kubeconfig_path}."
    elif failure.is_outside_validity_period:
        finding.remedy = "Compare the clocks (time.skew). If they are correct, reinstall from an empty directory."
    return finding
