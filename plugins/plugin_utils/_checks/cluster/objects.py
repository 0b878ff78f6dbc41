"""Checks of the objects in a running cluster's API."""

from __future__ import annotations

import calendar
import re
import shlex
import time
from collections.abc import Iterator
from typing import Any

from ....module_utils._addresses import get_address_family, remove_duplicates
from ..._plan import certificates, steps
from ..._site.site import Site
from ..check import NOT_NEEDED, check
from ..finding import FAIL, NOT_APPLICABLE, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .common import report_list_failure
from .needs import require_collections

ApiObject = dict[str, Any]
# The time that the installer allows for a machine to become a node.
_MACHINE_TIMEOUT_SECONDS = 1800
# The bootstrap node approves CSRs every 20 s.
_APPROVAL_TIMEOUT_SECONDS = 60
# Controllers report a requeue as an error.
_REQUEUE_PATTERN = re.compile(r"not finished|requeu")
_ROLE_LABEL = "machine.openshift.io/cluster-api-machine-role"


def _list_objects(site: Site, collection: str) -> list[ApiObject]:
    object_list = site.cluster.get_object_list(collection)
    return object_list.items if object_list else []


def _compute_age_seconds(site: Site, api_object: ApiObject) -> float:
    created_at = time.strptime(api_object["metadata.creationTimestamp"], "%Y-%m-%dT%H:%M:%SZ")
    return site.plan.created_at - calendar.timegm(created_at)


@check(
    "cluster.endpoints",
    title="The kubernetes service and its endpoints have the same address family",
    reason="Runs if preflight_phase is bootstrap or installed. Reads the service through which pods reach the API. "
    "Fails if it has no endpoint in its own address family, which makes every operator time out.",
    remedy="Reinstall with IPv4 first in every network list, or with a release that supports primary IPv6.",
    requirements=(require_collections("services", "endpoints"),),
    live=True,
    coverage_group=NOT_NEEDED,
)
def check_endpoints(site: Site, causes: Causes) -> Iterator[Finding]:
    subject = "default/kubernetes"
    if failure := report_list_failure(site, causes, "services", "endpoints"):
        yield failure
        return
    cluster_ip = "".join(service["spec.clusterIP"] or "" for service in _list_objects(site, "services"))
    subsets = [subset for endpoints in _list_objects(site, "endpoints") for subset in endpoints["subsets"] or []]
    addresses = [address["ip"] for subset in subsets for address in subset.get("addresses") or []]
    if not cluster_ip or not addresses:
        summary = "The kubernetes service has no endpoint yet."
        yield make_skip_finding(subject, summary, "Run again when the API is ready.")
        return
    family = get_address_family(cluster_ip)
    if family in map(get_address_family, addresses):
        yield make_pass_finding(subject, f"The service {cluster_ip} has the endpoints {format_list(addresses)}.")
    else:
        yield Finding(
            FAIL,
            subject,
            f"The kubernetes service is IPv{family} and its endpoints are IPv{get_address_family(addresses[0])}, "
            "so no pod can reach the API.",
            expected=f"an IPv{family} endpoint",
            observed=f"service {cluster_ip}, endpoints {format_list(addresses)}",
            remedy="The service network cannot be changed. Put IPv4 first in machineNetwork, clusterNetwork and "
            "serviceNetwork (config.dual_stack), and reinstall.",
        )


def _may_have_machines(site: Site) -> bool:
    """Return whether the platform has a machine API, or the listed objects can show machine sets anyway."""
    is_listed = not report_list_failure(site, Causes(), "machinesets", "machines", "events", "nodes")
    return is_listed or site.plan.platform not in ("none", "external")


@check(
    "cluster.machines",
    title="The requested worker machines are created",
    reason="Runs if preflight_phase is bootstrap or installed. Compares the machine sets' replicas with the machines "
    "that have become nodes. If a machine has not become a node, warns for the first 30 minutes and then fails. Fails "
    "immediately if its status or events contain an error. Only warns if enough workers have joined without a Machine "
    "object.",
    remedy="Fix the reported error. It usually concerns the name, certificate or credentials of the platform's API.",
    requirements=(require_collections("nodes", "machinesets", "machines", "events"),),
    applies=_may_have_machines,
    live=True,
    step=steps.PLATFORM,
)
def check_machines(site: Site, causes: Causes) -> Iterator[Finding]:
    plan = site.plan
    subject = "openshift-machine-api"
    if failure := report_list_failure(site, causes, "machinesets", "machines", "events", "nodes"):
        yield failure
        return
    machine_sets = [machine_set for machine_set in _list_objects(site, "machinesets") if machine_set["spec.replicas"]]
    replica_count = sum(machine_set["spec.replicas"] for machine_set in machine_sets)
    machines = [
        machine
        for machine in _list_objects(site, "machines")
        if (machine["metadata.labels"] or {}).get(_ROLE_LABEL) not in ("master", "arbiter")
    ]
    pending = [machine for machine in machines if not machine["status.nodeRef.name"]]
    joined_count = len(machines) - len(pending)
    worker_count = sum(node.role == "worker" for node in site.cluster.joined_nodes)
    if not replica_count:
        expects_machine_set = plan.method == "ipi" and plan.worker_count > 0
        is_missing = expects_machine_set and not worker_count and not _list_objects(site, "machinesets")
        yield _make_no_machine_set_finding(site, subject) if is_missing else NOT_APPLICABLE
    elif joined_count >= replica_count:
        yield make_pass_finding(subject, f"All {replica_count} requested machines are nodes.")
    else:
        errors = _list_controller_errors(site, [*pending, *machine_sets])
        max_age = max(_compute_age_seconds(site, api_object) for api_object in pending or machine_sets)
        has_failed = bool(errors) or max_age > _MACHINE_TIMEOUT_SECONDS or (plan.phase == "installed" and not machines)
        phases = format_list(
            f"{machine['metadata.name']} ({machine['status.phase'] or 'no phase'})" for machine in pending
        )
        reason = f"The controller reports: {errors[0]}" if errors else "The controller reports no error."
        yield Finding(
            FAIL if has_failed and worker_count < replica_count else WARN,
            subject,
            f"{replica_count} workers are requested, and {joined_count} machines have become nodes. {reason}",
            expected=f"{replica_count} machines, each with a node",
            observed="\n".join([f"{len(machines)} machines; waiting: {phases}", *errors[1:3]]),
            remedy=f"Run the {plan.platform} checks, which test the platform from the nodes' network. To read the "
            "controller's log:\n"
            "oc -n openshift-machine-api logs deployment/machine-api-controllers -c machine-controller",
        )


def _make_no_machine_set_finding(site: Site, subject: str) -> Finding:
    if site.plan.phase == "bootstrap":
        return make_skip_finding(subject, "The machine sets have not been created yet.", "Run again later.")
    return Finding(
        FAIL,
        subject,
        f"install-config requests {site.plan.worker_count} workers, but there is no worker and no machine set.",
        expected="a machine set",
        observed="none",
        remedy="Check why the operator has not created one:\noc describe clusteroperator machine-api",
    )


def _list_controller_errors(site: Site, objects: list[ApiObject]) -> list[str]:
    """Return the error messages in the status and the events of `objects`."""
    messages = []
    for api_object in objects:
        messages.append(api_object["status.errorMessage"])
        for key in ("status.providerStatus.conditions", "status.conditions"):
            for condition in api_object.get(key) or []:
                # Conditions are also false during normal provisioning, so only the reason identifies an error.
                if re.search("Error|Fail", str(condition.get("reason"))):
                    messages.append(condition.get("message"))
    # The creation errors of a provisioned machine are obsolete.
    names = {api_object["metadata.name"] for api_object in objects if api_object.get("status.phase") != "Provisioned"}
    events = sorted(_list_objects(site, "events"), key=lambda event: event["lastTimestamp"] or "", reverse=True)
    messages += [event["message"] for event in events if event["involvedObject.name"] in names]
    return remove_duplicates(message for message in messages if message and not _REQUEUE_PATTERN.search(message))


@check(
    "cluster.csr",
    title="No node has a pending certificate signing request",
    reason="Runs if preflight_phase is bootstrap or installed. Lists the kubelets' certificate signing requests "
    "(CSRs). Fails for a pending CSR, unless a later CSR of the same node is approved. During bootstrap, only warns "
    "if the CSRs are less than a minute old.",
    remedy="Check that each request comes from your node, and approve it.",
    requirements=(require_collections("requests"),),
    live=True,
    coverage_group=NOT_NEEDED,
)
def check_csr(site: Site, causes: Causes) -> Iterator[Finding]:
    if failure := report_list_failure(site, causes, "requests"):
        yield failure
        return
    # A kubelet creates a new CSR every 15 minutes and does not delete the old ones.
    oldest_first = sorted(
        _list_objects(site, "requests"),
        key=lambda csr: (-_compute_age_seconds(site, csr), bool(csr["status.conditions"])),
    )
    latest: dict[tuple[str, str], ApiObject] = {}
    for csr in oldest_first:
        if "kubelet" in (csr["spec.signerName"] or "kubelet"):
            node = certificates.get_csr_common_name(csr["spec.request"]).removeprefix("system:node:")
            latest[node or csr["metadata.name"], csr["spec.signerName"]] = csr
    pending = [(node, csr) for (node, _), csr in latest.items() if not csr["status.conditions"]]
    if not pending:
        yield make_pass_finding(site.plan.domain, "No kubelet CSR is pending.")
        return
    are_recent = all(_compute_age_seconds(site, csr) < _APPROVAL_TIMEOUT_SECONDS for _, csr in pending)
    nodes = format_list(node for node, _ in pending)
    command = shlex.join(["oc", "adm", "certificate", "approve", "--", *(csr["metadata.name"] for _, csr in pending)])
    yield Finding(
        WARN if site.plan.phase == "bootstrap" and are_recent else FAIL,
        nodes,
        f"CSRs of {nodes} are pending. Until they are approved, a node cannot join or serve logs.",
        expected="no pending CSR",
        observed=format_list(f"{csr['metadata.name']} ({node})" for node, csr in pending),
        remedy="If these are your nodes, approve the CSRs. Each node then creates a second CSR, which also needs "
        f"approval.\n{command}",
    )
