"""Checks of connectivity, TLS, login and versions of vCenter and its ESXi hosts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._probes.tls import Handshake
from ..._evidence.vsphere import CLUSTER, HOST, READ, parse_version_numbers
from ..._plan import versions
from ..._site.inputs import ADD_VANTAGE
from ..._site.site import Site
from ..access import make_probe_error_finding
from ..areas import INSTALLER, NETWORK_TEAM
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..outbound import TCP_STATE_DESCRIPTIONS, make_gateway_dependency_skip
from .common import (
    LOGIN,
    NO_MACHINES,
    TLS,
    find_certificate_failure,
    find_connection_failure,
    get_vcenter_key,
    report_access_failure,
    report_access_failures,
    report_missing_placements,
)
from .needs import (
    has_vcenter,
    require_esxi_connections,
    require_esxi_handshakes,
    require_inventory,
    require_vcenter_connections,
)

_NO_UPLOAD = "the installer cannot upload the machine image"


def _get_upload_handshakes(site: Site) -> list[Handshake]:
    """Return the TLS handshakes with the ESXi hosts to which the installer may upload the machine image."""
    names = [name for name, is_upload_target in site.vsphere.esxi_names.items() if is_upload_target]
    return list(filter(None, map(site.vsphere.get_handshake, names)))


@check(
    TLS,
    title="The installer host trusts vCenter and its ESXi hosts",
    reason="The installer verifies these certificates against its host's trust store. This check also trusts the CAs "
    "in preflight_ca_file; additionalTrustBundle does not apply. Fails if a chain does not verify or has no SAN for "
    "the name. ESXi hosts are checked if the installer uploads the machine image. Only warns if the installer creates "
    "no machines.",
    remedy="Add the CA from vCenter's /certs/download.zip to the installer host's trust store.",
    requirements=(require_inventory, require_esxi_handshakes),
    applies=has_vcenter,
    live=True,
    responsible_team=INSTALLER,
)
def check_tls(site: Site, causes: Causes) -> Iterator[Finding]:
    for server in site.vsphere.servers:
        endpoint = site.vsphere.get_verified_endpoint(server)
        if endpoint:
            yield make_pass_finding(server.label, f"The installer host trusts {server.label}.")
        failure = report_access_failure(site, causes, server, TLS)
        if failure and not endpoint:
            yield failure
        elif failure and site.plan.method == "ipi":
            summary = "The ESXi hosts cannot be listed without a vCenter login."
            yield make_skip_finding(server.label, summary, "See vsphere.login.")
    handshakes = _get_upload_handshakes(site)
    failures = [find_certificate_failure(site, handshake, _NO_UPLOAD) for handshake in handshakes]
    yield from _merge_similar_findings(list(filter(None, failures)))
    trusted = [handshake.question.host for handshake in handshakes if handshake.certificate]
    unreachable = [
        handshake.question.host for handshake in handshakes if find_connection_failure(site, handshake, _NO_UPLOAD)
    ]
    if trusted:
        yield make_pass_finding(format_list(trusted), "The installer host trusts these ESXi hosts.")
    if unreachable:
        yield make_skip_finding(format_list(unreachable), "These ESXi hosts were not reached.", "See vsphere.esxi.")


def _merge_similar_findings(findings: list[Finding]) -> Iterator[Finding]:
    """Merge `findings` that differ only in their subject, because one cause usually affects all ESXi hosts."""
    groups: dict[tuple[str, str, str], list[Finding]] = {}
    for finding in findings:
        key = (finding.status, finding.summary.replace(finding.subject, ""), repr(finding.fix))
        groups.setdefault(key, []).append(finding)
    for first, *others in groups.values():
        suffix = f" This also applies to {format_list(other.subject for other in others)}." if others else ""
        yield replace(first, summary=first.summary + suffix)


@check(
    LOGIN,
    title="vCenter accepts the credentials",
    reason="Fails if the server does not respond, is not a vCenter, or rejects the credentials. The password is sent "
    "only to a server with the certificate that the installer host verified. To avoid an account lockout, rejected "
    "credentials are not retried.",
    remedy="Correct the server, the user or the password.",
    requirements=(require_inventory,),
    applies=has_vcenter,
    live=True,
    responsible_team=INSTALLER,
)
def check_login(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_access_failures(site, causes, LOGIN)
    for server in site.vsphere.servers:
        vcenter = site.vsphere.get_vcenter(server)
        if vcenter and vcenter.state == READ:
            source = site.plan.vsphere_accounts[server.label].source
            yield make_pass_finding(server.label, f"{server.label} accepts {vcenter.user} (from {source}).")


@check(
    "vsphere.reachable",
    title="vCenter is reachable from the machine network",
    reason="Firewalls often allow the installer host to reach vCenter, but not the nodes. Fails if a vantage on the "
    "machine network cannot open a TCP connection to the address that the nodes' resolver returns.",
    remedy="Open vCenter's port for the machine network.",
    requirements=(require_vcenter_connections,),
    applies=has_vcenter,
    live=True,
    responsible_team=NETWORK_TEAM,
)
def check_reachable(site: Site, causes: Causes) -> Iterator[Finding]:
    vantage = site.node_network.vantage
    for server in site.vsphere.servers:
        label = server.label
        addresses = site.node_network.resolve_addresses(server.host)
        attempts = [attempt for attempt in vantage.tcp if attempt.host in addresses and attempt.port == server.port]
        handshake = site.vsphere.get_handshake(server.host, server.port)
        cause_keys = [f"name:{server.host}"]
        if handshake and handshake.failure and not handshake.failure.certificate and handshake.addresses == addresses:
            # The installer host cannot connect to these addresses either.
            cause_keys.append(get_vcenter_key(server))
        blocked = causes.make_dependency_skip(label, *cause_keys) or make_probe_error_finding(causes, vantage, "tcp")
        if site.is_on_machine_network(vantage) and any(attempt.accepted for attempt in attempts):
            yield make_pass_finding(label, f"{vantage.name}, on the machine network, connects to {label}.")
        elif blocked:
            yield blocked
        elif not attempts:
            yield make_skip_finding(label, "The nodes cannot resolve vCenter, or connect to it through the proxy.")
        elif not site.is_on_machine_network(vantage):
            yield make_skip_finding(label, "No vantage is known to be on the machine network.", ADD_VANTAGE)
        else:
            states = [
                f"{attempt.host}: {TCP_STATE_DESCRIPTIONS.get(attempt.state, attempt.state)}" for attempt in attempts
            ]
            yield make_gateway_dependency_skip(site, causes, label, addresses) or Finding(
                FAIL,
                label,
                f"{label} is unreachable from the machine network, so {NO_MACHINES}.",
                expected=f"a TCP connection to port {server.port}",
                observed=f"from {vantage.name}: {format_list(states)}",
                remedy=f"If vCenter is at {format_list(addresses)}, allow TCP port {server.port} from "
                f"{format_list(site.networks)}.",
            )


@check(
    "vsphere.version",
    title="The vCenter and ESXi versions are supported",
    reason="Fails below 7.0 Update 2 for OpenShift 4.11 and later, and below 6.5 for earlier releases. Warns below the "
    "documented 8.0 Update 1 for 4.16 and later. Hosts that are disconnected or in maintenance mode are ignored.",
    remedy="Upgrade vSphere, or choose a cluster with newer hosts.",
    requirements=(require_inventory,),
    applies=has_vcenter,
    live=True,
)
def check_version(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_access_failures(site, causes)
    names_by_version: dict[tuple[str, str, str], list[str]] = {}
    for server in site.vsphere.servers:
        vcenter = site.vsphere.get_vcenter(server)
        if vcenter and vcenter.state == READ:
            names_by_version[server.label, "vCenter", vcenter.version] = [server.label]
    for placement in site.vsphere.placements:
        for host in placement.hosts:
            version = host.esxi.version if host.esxi else ""
            names_by_version.setdefault((placement.domain.server.label, "ESXi", version), []).append(host.name)
    for (_, product, version), names in names_by_version.items():
        yield _evaluate_version(site, format_list(names), product, version)


def _evaluate_version(site: Site, subject: str, product: str, version: str) -> Finding:
    if not version:
        return make_skip_finding(subject, "vCenter does not report this version.")
    for release_range, minimum, is_enforced in versions.VSPHERE:
        if site.config.is_version_in(release_range) and parse_version_numbers(version) < parse_version_numbers(minimum):
            problem = "too old" if is_enforced else "below the documented minimum"
            return Finding(
                FAIL if is_enforced else WARN,
                subject,
                f"{product} {version} is {problem} for {site.config.release}.",
                expected=f"{minimum} or newer",
                observed=version,
                remedy=f"Upgrade {product}.",
            )
    return make_pass_finding(subject, f"{product} {version} is supported.")


@check(
    "vsphere.esxi",
    title="The cluster's ESXi hosts are reachable",
    reason="The installer uploads the machine image directly to an ESXi host, using the host's name in vCenter. Fails "
    "if the installer host cannot resolve an ESXi host or connect to its port 443. Warns if a vantage on the machine "
    "network cannot, because the OpenShift documentation requires that access too.",
    remedy="Add DNS records for the ESXi hosts and open port 443, or set a template in the failure domain.",
    requirements=(require_inventory, require_esxi_handshakes, require_esxi_connections),
    applies=has_vcenter,
    live=True,
    responsible_team=NETWORK_TEAM,
)
def check_esxi(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_placements(site, causes)
    handshakes = _get_upload_handshakes(site)
    failures = [find_connection_failure(site, handshake, _NO_UPLOAD) for handshake in handshakes]
    if any(failures):
        yield from _merge_similar_findings(list(filter(None, failures)))
    else:
        yield from _evaluate_esxi_from_nodes(site, has_handshakes=bool(handshakes))
    unusable = [
        host.name
        for placement in site.vsphere.placements
        for host in placement.get_children(placement.get_entity(CLUSTER))
        if host.kind == HOST and placement.hosts and host not in placement.hosts
    ]
    if unusable:
        summary = "These ESXi hosts are disconnected, in maintenance mode or not readable, so no check covers them."
        remedy = "Run again once they are connected and out of maintenance mode."
        yield make_skip_finding(format_list(unusable), summary, remedy)


def _evaluate_esxi_from_nodes(site: Site, has_handshakes: bool) -> Iterator[Finding]:
    """Evaluate TCP port 443 from the machine network. `has_handshakes` says that the installer host reached ESXi."""
    network = site.node_network
    is_upload_target = site.vsphere.esxi_names
    open_addresses = {attempt.host for attempt in network.vantage.tcp if attempt.port == 443 and attempt.accepted}
    probed = [
        name
        for name in is_upload_target
        if network.views and site.is_on_machine_network(network.vantage) and not network.is_proxied(name)
    ]
    unreachable = [name for name in probed if not open_addresses.intersection(network.resolve_addresses(name))]
    if unreachable:
        yield Finding(
            WARN,
            format_list(unreachable),
            "These ESXi hosts are unreachable from the machine network. The documentation requires this access.",
            expected="a TCP connection to port 443",
            observed=format_list(
                f"{name}: {'no connection' if network.resolve_addresses(name) else 'no address'}"
                for name in unreachable
            ),
            remedy="Add them to the nodes' DNS, and allow TCP port 443 from the machine network.",
        )
    elif has_handshakes or probed:
        reachable = [name for name in is_upload_target if name in probed or is_upload_target[name]]
        yield make_pass_finding(format_list(reachable), "The ESXi hosts accept connections on port 443.")
        if unprobed := [name for name in is_upload_target if name not in probed]:
            if not network.views:
                remedy = "See dns.resolver."
            elif all(map(network.is_proxied, unprobed)):
                remedy = "Add the ESXi hosts to noProxy, or check them manually."
            else:
                remedy = ADD_VANTAGE
            summary = "These ESXi hosts were not probed from the machine network."
            yield make_skip_finding(format_list(unprobed), summary, remedy)
    elif site.vsphere.placements:
        summary = "No ESXi host is known, or no vantage is on the machine network."
        yield make_skip_finding(site.plan.domain, summary, "See vsphere.objects.")
