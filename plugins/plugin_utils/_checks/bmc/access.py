"""Checks of BMC connectivity, TLS and credentials."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._bmc.model import (
    ACCEPTED,
    FORBIDDEN,
    LICENCE_REQUIRED,
    NOT_REPEATED,
    PASSWORD_CHANGE_REQUIRED,
    REFUSED,
    BmcResult,
)
from ....module_utils._http.client import CONNECT, TIMED_OUT
from ..._plan.model import HostBmc
from ..._site.site import Site
from ..access import make_probe_error_finding
from ..check import check
from ..finding import ERROR, FAIL, FIX_AND_RERUN, WARN, Causes, Finding, make_pass_finding, make_skip_finding
from ..outbound import (
    describe_request_failure,
    downgrade_if_unreachable_from_outside,
    make_certificate_finding,
    make_gateway_dependency_skip,
    make_resolution_finding,
)
from .common import CHECK_MANUALLY, evaluate_bmcs, get_bmc_key, require_bmcs

# The summary and the remedy for each precondition that a BMC can report.
_PRECONDITIONS = {
    LICENCE_REQUIRED: (
        "the BMC lists no system, and requires a licence.",
        "Activate the licence that Redfish needs on this BMC.",
    ),
    PASSWORD_CHANGE_REQUIRED: (
        "the BMC lists no system, and requires a new password.",
        "Log in to the BMC once, change the password, and set the new one in the configuration.",
    ),
}


def _block_later_checks(bmc: HostBmc, finding: Finding) -> Finding:
    """Return `finding` as the cause for which later checks skip `bmc`."""
    return replace(finding, cause_keys=[*finding.cause_keys, get_bmc_key(bmc)])


@check(
    "bmc.reachable",
    title="Each BMC responds",
    reason="Probes the BMCs from install-config, a ClusterInstance and preflight_nodes from one vantage, using the "
    "nodes' resolvers. Fails if a BMC does not respond to Redfish or IPMI. The BMCs from install-config are not probed "
    "once the cluster is installed.",
    remedy="Correct the address, or allow traffic from the machine network to the BMCs.",
    requirements=(require_bmcs,),
    live=True,
)
def check_reachable(site: Site, causes: Causes) -> Iterator[Finding]:
    def evaluate_bmc(bmc: HostBmc, result: BmcResult | None) -> Iterator[Finding]:
        address = site.bmc.addresses.get(bmc.key)
        if not address:
            skip = make_skip_finding("", "only Redfish and IPMI can be checked.", CHECK_MANUALLY)
            yield _block_later_checks(bmc, skip)
        elif not result:
            finding = (
                make_probe_error_finding(causes, site.node_network.vantage, "bmcs")
                or make_resolution_finding(site, causes, address.host, "the host cannot be powered on")
                or make_skip_finding("", "the BMC was not probed.", "See dns.resolver.")
            )
            yield _block_later_checks(bmc, finding)
        else:
            yield _evaluate_connection(site, causes, bmc, result)

    return evaluate_bmcs(site, causes, site.plan.bmcs, evaluate_bmc)


def _evaluate_connection(site: Site, causes: Causes, bmc: HostBmc, result: BmcResult) -> Finding:
    failure = result.failure
    if not failure or failure.certificate:
        return make_pass_finding("", "the BMC responds.")
    label = failure.hop.label
    observed = describe_request_failure(failure)
    if result.reached or failure.detail == TIMED_OUT:
        remedy = "Run again. For a slow BMC, raise preflight_timeout."
        if result.reached:
            finding = Finding(ERROR, label, "the BMC stopped responding.", "", observed, remedy)
        else:
            finding = Finding(FAIL, label, "the request to the BMC timed out.", "", observed, remedy)
        return replace(finding, status=WARN, uncertainty=remedy) if result.system else _block_later_checks(bmc, finding)
    if failure.detail == "503":
        remedy = "A BMC returns HTTP 503 while it starts. Wait a few minutes, and run again."
        return _block_later_checks(bmc, Finding(ERROR, label, "the BMC is not ready.", "", observed, remedy))
    is_unreachable = failure.stage == CONNECT
    protocol = "IPMI" if result.question.is_ipmi else "Redfish"
    hint = "Enable IPMI over LAN." if result.question.is_ipmi else "Use a +http scheme only if the BMC has no TLS."
    finding = Finding(
        FAIL,
        label,
        "the BMC cannot be reached." if is_unreachable else f"the service at this address does not speak {protocol}.",
        expected=f"{protocol} at {label}",
        observed=observed,
        remedy=f"Check the address at {bmc.location}, and the routes and firewalls. {hint}",
    )
    blocked = make_gateway_dependency_skip(site, causes, label, failure.hop.addresses) if is_unreachable else None
    return _block_later_checks(bmc, blocked or downgrade_if_unreachable_from_outside(site, finding, failure.detail))


def _list_tls_bmcs(site: Site) -> list[HostBmc]:
    keys = {key for key, address in site.bmc.addresses.items() if address.is_redfish and address.scheme != "http"}
    return [bmc for bmc in site.plan.bmcs if bmc.key in keys]


@check(
    "bmc.tls",
    title="Each BMC's certificate verifies, unless verification is disabled",
    reason="Verifies against the public root CAs, bmcVerifyCA and additionalTrustBundle, unless "
    "disableCertificateVerification is set. An untrusted certificate fails, or warns for a BMC from preflight_nodes, "
    "which the installer does not use. No credentials are sent to a BMC with an untrusted certificate.",
    remedy="Add the BMCs' CA, or set disableCertificateVerification: true.",
    requirements=(require_bmcs,),
    applies=_list_tls_bmcs,
    live=True,
)
def check_tls(site: Site, causes: Causes) -> Iterator[Finding]:
    def evaluate_bmc(bmc: HostBmc, result: BmcResult | None) -> Iterator[Finding]:
        if result and result.failure and result.failure.certificate:
            setting = "additionalTrustBundle" if bmc.is_from_node_list else "platform.baremetal.bmcVerifyCA"
            impact = "no credentials were sent to it"
            finding = make_certificate_finding(
                result.failure, "the configuration trusts", impact, f"Add its CA to {setting}."
            )
            remedy = f"{finding.remedy.rstrip('.')}. Or set disableCertificateVerification: true beside {bmc.location}."
            finding = replace(finding, remedy=remedy)
            if bmc.is_from_node_list:
                finding = replace(finding, status=WARN, uncertainty=remedy)
            yield _block_later_checks(bmc, finding)
        elif result and result.reached:
            summary = (
                "the certificate verifies." if bmc.verifies_certificate else "certificate verification is disabled."
            )
            yield make_pass_finding("", summary)
        else:
            yield make_skip_finding("", "the BMC was not reached.", "See bmc.reachable.")

    return evaluate_bmcs(site, causes, _list_tls_bmcs(site), evaluate_bmc)


@check(
    "bmc.login",
    title="Each BMC accepts its credentials",
    reason="Fails if the credentials are rejected, or are not authorized to read the system. Each account is tried "
    "once per run, even if a repair runs the checks again. No session is opened.",
    remedy="Correct the username or the password, and check that the account is not locked.",
    requirements=(require_bmcs,),
    live=True,
)
def check_login(site: Site, causes: Causes) -> Iterator[Finding]:
    def evaluate_bmc(bmc: HostBmc, result: BmcResult | None) -> Iterator[Finding]:
        if result and result.login == ACCEPTED:
            yield make_pass_finding("", "the credentials are accepted.")
        elif failure := _find_login_failure(site, bmc, result):
            yield _block_later_checks(bmc, failure)
        else:
            yield make_skip_finding("", "the BMC was not reached.", "See bmc.reachable and bmc.tls.")

    return evaluate_bmcs(site, causes, site.plan.bmcs, evaluate_bmc)


def _find_login_failure(site: Site, bmc: HostBmc, result: BmcResult | None) -> Finding | None:
    label = result.question.server.label if result else ""
    if result and result.detail in _PRECONDITIONS:
        summary, remedy = _PRECONDITIONS[result.detail]
        return Finding(FAIL, label, summary, remedy=remedy)
    if result and result.login in (REFUSED, FORBIDDEN):
        summary = (
            "the BMC rejects the credentials." if result.login == REFUSED else "the account has too few privileges."
        )
        remedy = f"Correct the credentials at {bmc.location}. Further failed logins may lock the account."
        return Finding(FAIL, label, summary, "administrator credentials", result.detail, remedy)
    if result and result.login == NOT_REPEATED:
        return make_skip_finding("", "the same account already failed for another host of this BMC.", FIX_AND_RERUN)
    if not bmc.has_credentials:
        remedy = "See config.bmc."
        if site.config.is_for_hub:
            remedy = "Add the BMC's Secret to the ClusterInstance file, or set the node's bmc in preflight_nodes."
        return make_skip_finding("", "no credentials are set.", remedy)
    if result and result.reached:
        remedy = "Check the BMC's log, and run again."
        return Finding(ERROR, label, "the login returned an unexpected response.", "", result.detail, remedy)
    return None
