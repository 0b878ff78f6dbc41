"""Times the vSphere checks on a UPI site with 1 and with 5,000 other VMs, and counts the API calls."""

import statistics
import sys
import time

from tests.lab import configs
from tests.lab.site import LabSite
from tests.lab.vsphere import RECORDS, LabVcenter

MAX_EXTRA_SECONDS = 3
RUNS = 3
PAGING = "ContinueRetrievePropertiesEx"


def measure_vsphere_checks(vm_count):
    with LabSite(configs.Cluster(), "dnsmasq", [], balancer=False) as site:
        site.append(configs.DNSMASQ, "\n".join(f"host-record={name},{address}" for name, address in RECORDS.items()))
        site.groups = {}
        vcenter = LabVcenter(site, vips={}, Machines=vm_count)
        times = []
        vcenter.set_proxy_rules(page=10**6)  # Do not reduce the requested page size.
        for node in site.cluster.nodes:
            vcenter.add_vm(node.name, mac=node.mac)
        for _ in range(RUNS):
            vcenter.drain_calls()
            started = time.monotonic()
            run = site.run_preflight(quiet=True, only="vsphere", skip="dhcp", resolvers="192.0.2.2")
            times.append(time.monotonic() - started)
            assert not run.faults
            assert "vsphere.vms" in run.get_ids("pass")
        calls = vcenter.drain_calls()
    seconds = statistics.median(times)
    pages = calls.count(PAGING)
    print(f"{vm_count} other VMs: {seconds:.1f} s, {len(calls) - pages} calls and {pages} more pages")
    return seconds, len(calls) - pages


def main():
    few_seconds, few_calls = measure_vsphere_checks(1)
    seconds, calls = measure_vsphere_checks(5000)
    print(f"5,000 VMs add {seconds - few_seconds:.1f} s; the target is {MAX_EXTRA_SECONDS} s.")
    sys.exit(seconds - few_seconds > MAX_EXTRA_SECONDS or calls != few_calls)


if __name__ == "__main__":
    main()
