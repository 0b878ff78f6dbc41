"""Times a full run on a healthy six-node site, and on the same site with unresponsive servers."""

import statistics
import sys
import time

from tests.lab.site import LabSite

MAX_EXTRA_SECONDS = 8
RUNS = 3
CASES = {
    "healthy": "",
    "DNS, DHCP and HAProxy unresponsive": "tcp dport 22 accept; drop;",
    "SSH also unresponsive": "drop;",
}


def measure_run(rules, are_nodes_listed):
    with LabSite() as site:
        site.variables = site.variables if are_nodes_listed else {}
        site.helper.run(f"nft 'add table inet t; add chain inet t i {{ type filter hook input priority 0; {rules} }}'")
        if rules:  # dhcpd uses a raw socket, which bypasses the packet filter.
            site.helper.run("kill -STOP $(cat /run/dhcpd.pid)")
        times = []
        for _ in range(RUNS):
            started = time.monotonic()
            report = site.run_preflight(quiet=True).report
            times.append(time.monotonic() - started)
            assert (report["verdict"] == "ready") == (not rules)
        return statistics.median(times)


def main():
    extra = []
    for are_nodes_listed in (True, False):
        times = {name: measure_run(rules, are_nodes_listed) for name, rules in CASES.items()}
        print(
            f"Nodes {'listed' if are_nodes_listed else 'inferred'}:",
            "; ".join(f"{name} {value:.1f} s" for name, value in times.items()),
        )
        extra.append(max(times.values()) - times["healthy"])
    print(f"Unresponsive servers add at most {max(extra):.1f} s; the target is {MAX_EXTRA_SECONDS} s.")
    sys.exit(max(extra) > MAX_EXTRA_SECONDS)


if __name__ == "__main__":
    main()
