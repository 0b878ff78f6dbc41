"""Findings shared by the checks of a running cluster."""

from __future__ import annotations

from ..._site.site import Site
from ..access import make_probe_error_finding
from ..finding import Causes, Finding, make_skip_finding

NO_API = "no API"


def make_no_kubeconfig_finding(site: Site, causes: Causes) -> Finding:
    kubeconfig = site.plan.kubeconfig
    if kubeconfig and kubeconfig.problem:
        summary = "Could not read the kubeconfig."
        remedy = "Restore the file that the installer wrote."
        return causes.make_error_or_skip("kubeconfig", kubeconfig.path, summary, str(kubeconfig.problem), remedy)
    path = kubeconfig.path if kubeconfig else "auth/kubeconfig"
    return make_skip_finding(path, f"{path} does not exist.", "Set preflight_install_config to the install directory.")


def report_list_failure(site: Site, causes: Causes, *collections: str) -> Finding | None:
    """Return the reason why `collections` were not listed. HTTP 404 counts as an empty collection."""
    cluster = site.cluster
    domain = site.plan.domain
    if not cluster.authorities or (site.plan.kubeconfig and site.plan.kubeconfig.problem):
        return make_no_kubeconfig_finding(site, causes)
    for collection in collections:
        object_list = cluster.get_object_list(collection)
        if not object_list:
            summary = "No API server of this install responded."
            observed = "no server whose certificate the kubeconfig verifies"
            remedy = "See cluster.api_reachable and cluster.api_cert."
            probe_errors = (make_probe_error_finding(causes, host, "listings") for host in cluster.hosts)
            return (
                causes.make_dependency_skip(domain, NO_API)
                or next(filter(None, probe_errors), None)
                or causes.make_error_or_skip(NO_API, domain, summary, observed, remedy)
            )
        if object_list.status not in (200, 404):
            path = object_list.question.request.path.partition("?")[0]
            error = object_list.problem or f"HTTP {object_list.status}"
            remedy = "Check that 'oc get nodes' works with the install directory's auth/kubeconfig."
            key = f"listing:{object_list.status}"
            return causes.make_error_or_skip(key, domain, "The API could not be read.", f"{path}: {error}", remedy)
    return None
