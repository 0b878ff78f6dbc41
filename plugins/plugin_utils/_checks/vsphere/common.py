"""Findings for the steps that lead to a vCenter's inventory: DNS, TCP, TLS and login."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from ....module_utils._http import trust
from ....module_utils._probes.tls import Handshake
from ..._desired.fix import Fix
from ..._desired.platform import EditVcenter, TrustAuthority
from ..._evidence.vsphere import (
    ABORTED,
    LOGIN_REFUSED,
    NO_ACCESS,
    NO_LIBRARY,
    NOT_TRIED,
    READ,
    TIMED_OUT,
    UNREACHABLE,
    Vcenter,
)
from ..._libraries import format_install_command
from ..._plan import certificates, no_proxy
from ..._plan.model import Node
from ..._plan.vsphere import VcenterServer
from ..._site.site import Site
from ..._site.vsphere import Placement
from ..access import make_probe_error_finding
from ..finding import (
    ERROR,
    FAIL,
    FIX_AND_RERUN,
    NOT_APPLICABLE,
    SKIP,
    WARN,
    Causes,
    Finding,
    format_list,
    make_skip_finding,
)
from ..outbound import describe_request_failure, make_certificate_finding

DNS = "vsphere.dns"
TLS = "vsphere.tls"
LOGIN = "vsphere.login"
NO_MACHINES = "the cluster cannot create workers or volumes"
_SET_CREDENTIALS = "Set them in install-config, in preflight_vsphere_password, or in VMWARE_USER and VMWARE_PASSWORD."


def get_vcenter_key(server: VcenterServer) -> str:
    return f"vcenter:{server.label}"


def _adjust_installer_finding(site: Site, handshake: Handshake, finding: Finding) -> Finding:
    """Downgrade `finding` if the installer would use a proxy, or does not need vCenter because it creates no VMs."""
    environment = site.vsphere.installer.environment
    request = handshake.question
    is_proxied = (
        environment
        and environment.proxy
        and not no_proxy.should_bypass_proxy(request.host, request.port, environment.no_proxy.split(","))
    )
    if is_proxied and not (handshake.failure and handshake.failure.certificate):
        return finding.downgrade_if_inferred(True, "The installer would use its host's proxy, which was not tested.")
    if site.plan.method != "ipi":
        return replace(finding, status=WARN, summary=f"{finding.summary} This install method does not require it.")
    return finding


def find_certificate_failure(site: Site, handshake: Handshake, impact: str) -> Finding | None:
    """Return a finding if `handshake` failed certificate verification. `impact` completes its summary."""
    if not handshake.failure or not handshake.failure.certificate:
        return None
    installer = site.plan.hosts.installer
    ca_by_fingerprint = {trust.compute_fingerprint(ca): ca for ca in handshake.trust_anchors}
    remedy = f"Add its CA to the trust store of {installer}; additionalTrustBundle does not apply."
    if ca_by_fingerprint:
        remedy += (
            " For remediate.yml, confirm this SHA-256 fingerprint with the vCenter administrator, and set "
            "preflight_vsphere_fingerprints:"
        )
    for fingerprint, ca in ca_by_fingerprint.items():
        certificate = certificates.parse_certificate(ca) or certificates.Certificate()
        remedy += f"\n{fingerprint} ({certificate.subject})"
    finding = make_certificate_finding(handshake.failure, f"the installer host ({installer}) trusts", impact, remedy)
    confirmed_cas = [ca for fingerprint, ca in ca_by_fingerprint.items() if fingerprint in site.plan.fingerprints]
    finding.fix = Fix([installer], [TrustAuthority(trust.format_pem(confirmed_cas[:1]))]) if confirmed_cas else None
    if site.plan.fingerprints and not confirmed_cas:
        finding.observed += "; no offered CA matches preflight_vsphere_fingerprints"
    return _adjust_installer_finding(site, handshake, finding)


def find_connection_failure(site: Site, handshake: Handshake, impact: str) -> Finding | None:
    """Return a finding if `handshake` failed before certificate verification. `impact` completes its summary."""
    installer = site.plan.hosts.installer
    name = handshake.question.host
    if not handshake.addresses:
        finding = Finding(
            FAIL,
            name,
            f"{name} does not resolve on the installer host ({installer}), so {impact}.",
            expected="an address",
            observed=f"no address from {format_list(site.vsphere.installer.resolver_config.nameservers)} or /etc/hosts",
            remedy=f"Check the name, and the resolver of {installer}.",
        )
    elif handshake.failure and not handshake.failure.certificate:
        label = handshake.failure.hop.label
        finding = Finding(
            FAIL,
            label,
            f"The installer host ({installer}) cannot open a TLS connection to {label}, so {impact}.",
            expected="a TLS handshake",
            observed=describe_request_failure(handshake.failure),
            remedy=f"Check the name, and open port {handshake.question.port} for {installer}.",
        )
    else:
        return None
    return _adjust_installer_finding(site, handshake, finding)


def find_first_access_failure(site: Site, causes: Causes, server: VcenterServer) -> tuple[str, Finding] | None:
    """Return the ID of the responsible check and the finding for the first failed step toward `server`."""
    handshake = site.vsphere.get_handshake(server.host, server.port)
    vcenter = site.vsphere.get_vcenter(server)
    impact = "the installer cannot log in"
    if not handshake:
        probe_error = make_probe_error_finding(causes, site.vsphere.installer, "handshakes")
        return LOGIN, probe_error or make_skip_finding(server.label, "vCenter was not queried.")
    if finding := find_connection_failure(site, handshake, impact):
        check_id = LOGIN if handshake.addresses else DNS
    elif finding := find_certificate_failure(site, handshake, impact):
        check_id = TLS
    elif not vcenter:
        probe_error = make_probe_error_finding(causes, site.vsphere.installer, "vcenters")
        return LOGIN, probe_error or make_skip_finding(
            server.label, "No vCenter credentials are set.", _SET_CREDENTIALS
        )
    elif vcenter.state == NOT_TRIED:
        summary = f"{vcenter.detail} rejected these credentials, so they were not sent to this vCenter."
        return LOGIN, make_skip_finding(server.label, summary)
    elif vcenter.state == READ:
        return None
    else:
        check_id = LOGIN
        finding = _make_session_finding(site, server, vcenter)
    return check_id, replace(finding, cause_keys=[get_vcenter_key(server)])


def _make_session_finding(site: Site, server: VcenterServer, vcenter: Vcenter) -> Finding:
    label = server.label
    account = site.plan.vsphere_accounts[label]
    user = f"{account.user} (from {account.source})"
    texts_by_state = {
        NO_LIBRARY: (
            ERROR,
            "pyvmomi is missing on the controller, or its version is too old.",
            f"Install it:\n{format_install_command('pyVmomi')}",
        ),
        UNREACHABLE: (
            ERROR,
            f"The installer host reaches {label}, but the controller, which calls the API, does not.",
            f"Open port {server.port} for the controller, or run the playbook on the installer host.",
        ),
        ABORTED: (
            ERROR,
            f"The session with {label} was aborted.",
            "Run again. For a slow vCenter, raise preflight_timeout.",
        ),
        TIMED_OUT: (
            FAIL,
            f"{label} accepts connections, but its API does not respond.",
            "Check vCenter's services. For a slow vCenter, raise preflight_timeout.",
        ),
        LOGIN_REFUSED: (
            FAIL,
            f"{label} rejects the credentials of {user}.",
            "Correct them, including the domain (user@vsphere.local). Check that the account is not locked.",
        ),
        NO_ACCESS: (
            FAIL,
            f"{user} has no permissions on {label}.",
            "Ask an administrator to assign the documented roles.",
        ),
    }
    default_texts = (FAIL, f"{label} is not a vCenter.", f"Correct {server.value.location}.")
    status, summary, remedy = texts_by_state.get(vcenter.state, default_texts)
    return Finding(status, label, summary, "a successful vCenter login", vcenter.detail or vcenter.state, remedy)


def report_access_failure(site: Site, causes: Causes, server: VcenterServer, check_id: str) -> Finding | None:
    """Return the access failure of `server` if `check_id` is responsible for it, otherwise a skip or an error."""
    responsible_id, finding = find_first_access_failure(site, causes, server) or ("", None)
    blocked = causes.make_dependency_skip(server.label, get_vcenter_key(server))
    if finding is None or finding.status == SKIP or (responsible_id == check_id and not blocked):
        return finding
    if blocked:
        return blocked
    if responsible_id in site.plan.checks:
        return make_skip_finding(server.label, f"Depends on {responsible_id} ({finding.subject}).", FIX_AND_RERUN)
    return replace(finding, status=ERROR, fix=None)


def report_access_failures(site: Site, causes: Causes, check_id: str = "") -> Iterator[Finding]:
    for server in site.vsphere.servers:
        if finding := report_access_failure(site, causes, server, check_id):
            yield finding


def report_missing_placements(site: Site, causes: Causes) -> Iterator[Finding]:
    """Yield the reasons why some or all failure domains cannot be evaluated."""
    failures = list(report_access_failures(site, causes))
    yield from failures
    if not site.vsphere.domains:
        yield NOT_APPLICABLE
    elif not failures and not site.vsphere.placements:
        summary = "No failure domain references a vCenter whose inventory was read."
        yield make_skip_finding(site.plan.source, summary, "See config.syntax.")


def make_vcenter_fix(
    site: Site, placement: Placement, on_request: bool = False, node: Node | None = None, **desired: Any
) -> Fix:
    inputs = site.plan.inputs
    path = inputs.assets.directory if inputs.config.is_from_state_file else inputs.path
    return Fix(
        [inputs.host], [EditVcenter(asdict(placement.vcenter.question.endpoint), path, desired, node)], on_request
    )
