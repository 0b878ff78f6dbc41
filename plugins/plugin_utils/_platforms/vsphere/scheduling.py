"""Queries several vCenters. Rejected credentials are never sent again, to avoid an account lockout."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from ..._evidence.vsphere import LOGIN_REFUSED, NO_LIBRARY, NOT_TRIED, Vcenter, VcenterQuery
from ..._libraries import is_installed
from ..._plan.vsphere import VcenterCredentials


def query_vcenters(
    queries: list[VcenterQuery],
    credentials_by_label: dict[str, VcenterCredentials],
    failed_logins: dict[str, str],
    timeout: float,
) -> list[Vcenter]:
    """Run `queries`. `failed_logins` has the state, by label, of each vCenter that must not be retried in this run."""
    if not is_installed("pyVmomi"):
        return [Vcenter(query, NO_LIBRARY) for query in queries]
    from .query import run_query  # Imported lazily, because pyvmomi is slow to load.

    # Linked vCenters share accounts, so those with the same credentials are queried sequentially.
    def query_sequentially(credentials: VcenterCredentials) -> list[Vcenter]:
        rejected_by = [
            label
            for label, state in failed_logins.items()
            if state == LOGIN_REFUSED and credentials_by_label.get(label) == credentials
        ]
        vcenters = []
        for query in queries:
            label = query.endpoint.label
            if credentials_by_label[label] != credentials:
                continue
            if label in failed_logins:
                vcenter = Vcenter(query, failed_logins[label], "as earlier in this run")
            elif rejected_by:
                vcenter = Vcenter(query, NOT_TRIED, rejected_by[0])
            else:
                vcenter = run_query(query, credentials, timeout)
            if vcenter.state == LOGIN_REFUSED:
                rejected_by.append(label)
            vcenters.append(vcenter)
        return vcenters

    distinct_credentials = dict.fromkeys(credentials_by_label[query.endpoint.label] for query in queries)
    with ThreadPoolExecutor(len(distinct_credentials)) as pool:
        return [vcenter for vcenters in pool.map(query_sequentially, distinct_credentials) for vcenter in vcenters]
