"""Measures the time and bytes that the boot checks add for six nodes with BIOS and UEFI, and a rootfs of 1 GiB."""

import sys
from functools import partial

from tests.benchmark.speed import RUNS, measure_with_ssh, run_interleaved
from tests.lab.direct import run_checks
from tests.lab.netboot import BootServer
from tests.lab.site import LabSite


def read_received_bytes(site):
    return int(site.controller.run("grep eth0 /proc/net/dev").split()[1])


def measure_megabytes(site, boot):
    before = read_received_bytes(site)
    assert (run_checks(site, boot=boot).steps.get("boot") == "proved") == (boot == "pxe")
    return (read_received_bytes(site) - before) / 1e6


def measure_boot_mode(site, boot):
    site.variables["preflight_boot"] = boot
    return measure_with_ssh(site)


def main():
    with LabSite() as site:
        BootServer(site)
        fetched = measure_megabytes(site, "pxe") - measure_megabytes(site, "iso")
        seconds = run_interleaved({boot: partial(measure_boot_mode, site, boot) for boot in ("iso", "pxe")}, RUNS)[0]
    extra_seconds = seconds["pxe"] - seconds["iso"]
    print(f"{extra_seconds:.2f} s more, at most 1.5; {fetched:.2f} MB on the wire, at most 5")
    sys.exit(extra_seconds > 1.5 or fetched > 5)


if __name__ == "__main__":
    main()
