"""Times rehearsal.lb_path for six nodes behind HAProxy with 1 s probes and a backup bootstrap."""

import re
import statistics
import sys
import time

from tests.lab.configs import HAPROXY
from tests.lab.site import LabSite

MAX_SECONDS = 20
RUNS = 3
# The time for HAProxy to mark all members as down again, as they are before an install.
REST_SECONDS = 4


def measure_rehearsal(balance):
    with LabSite(dhcp=[]) as site:
        site.groups = {}
        site.edit(HAPROXY, "    mode tcp\n", f"    mode tcp\n    balance {balance}\n")
        site.rewrite(HAPROXY, re.sub("(server bootstrap .*)", r"\1 backup", site.helper.read(HAPROXY)))
        times = []
        for _ in range(RUNS):
            time.sleep(REST_SECONDS)
            started = time.monotonic()
            run = site.run_preflight(quiet=True, only="rehearsal.lb_path", rehearse=True)
            times.append(time.monotonic() - started)
            assert [finding["status"] for finding in run.get_findings()] == ["pass"]
        return statistics.median(times)


if __name__ == "__main__":
    medians = {balance: measure_rehearsal(balance) for balance in ("roundrobin", "source")}
    print("Rehearsal:", "; ".join(f"{balance} {value:.1f} s" for balance, value in medians.items()))
    if max(medians.values()) >= MAX_SECONDS:
        sys.exit(f"The rehearsal did not finish in under {MAX_SECONDS} s.")
