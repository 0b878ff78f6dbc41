"""The check of disk write latency for etcd."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._probes.disk import DiskRequest
from ..._site.site import Site
from ..access import make_privilege_skip, make_probe_error_finding
from ..check import ObservationContext, Requirements, check
from ..finding import ERROR, FAIL, Causes, Finding, make_pass_finding, make_skip_finding

_MAX_LATENCY_MS = 10
_MIN_SAMPLE_COUNT = 20


def _require_disk_latency(site: ObservationContext) -> Requirements:
    if site.plan.disk_path:
        yield site.plan.hosts.disk, DiskRequest(site.plan.disk_path)


@check(
    "host.disk",
    title="The disk is fast enough for etcd",
    reason="Runs only if preflight_disk_path is set. Writes 2300-byte blocks to an unnamed temporary file in that "
    "directory, with fdatasync after each, up to 22 MiB or preflight_timeout. Fails if the 99th percentile of the "
    "latency is over 10 ms. Choose a host with the same kind of storage as the masters.",
    remedy="Put the masters on SSD or NVMe storage.",
    requirements=(_require_disk_latency,),
    applies=lambda site: site.plan.disk_path or "host.disk" in site.plan.explicit_check_ids,
    live=True,
)
def check_disk(site: Site, causes: Causes) -> Iterator[Finding]:
    plan = site.plan
    if not plan.disk_path:
        remedy = "Set preflight_disk_path and preflight_disk_host."
        yield make_skip_finding(plan.domain, "No directory to measure is configured.", remedy)
        return
    host = site.evidence[plan.hosts.disk]
    subject = f"{host.name}:{plan.disk_path}"
    if error_finding := make_probe_error_finding(causes, host, "disks"):
        yield error_finding
    for result in host.answers.disks:
        observed = f"{result.milliseconds_99:.1f} ms, over {result.samples} writes"
        if result.denied:
            yield make_privilege_skip(host, f"Writing to {plan.disk_path}")
        elif result.problem:
            summary = "The write latency of the directory could not be measured."
            remedy = "Set preflight_disk_path to another directory."
            yield Finding(ERROR, subject, summary, observed=result.problem, remedy=remedy)
        elif result.milliseconds_99 > _MAX_LATENCY_MS:
            yield Finding(
                FAIL,
                subject,
                "This disk is too slow for etcd, which would keep losing its leader.",
                expected=f"99% of fdatasync calls within {_MAX_LATENCY_MS} ms",
                observed=observed,
                remedy="Use SSD or NVMe storage for the masters.",
            )
        elif result.samples < _MIN_SAMPLE_COUNT:
            summary = f"Only {result.samples} writes completed before the timeout."
            yield make_skip_finding(subject, summary, "Raise preflight_timeout.")
        else:
            yield make_pass_finding(subject, f"The 99th percentile of fdatasync is {observed}.")
