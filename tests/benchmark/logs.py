"""Measures the time and peak memory of diagnose.yml on 100 MB and 1 GB of logs."""

import gzip
import json
import random
import string
import sys

from tests.benchmark.measuring import measure_playbook
from tests.lab.logs import VCENTER_LOOKUP_FAILURE
from tests.lab.site import CHECKOUT, LabSite

MAX_SECONDS = 18
MAX_MEGABYTES = 200
# A fifth of the lines are errors. Times, IDs, pods and addresses differ from line to line.
LINE_TEMPLATES = [
    *['I0513 {time} 1 event.go:298] Event(Name:"{pod}", UID:"{id}"): type: Normal reason: OperatorStatusChanged'] * 4,
    *['I0513 {time} 1 httplog.go:132] "HTTP" verb="GET" URI="/api/v1/pods/{pod}" audit-ID="{id}" srcIP="{ip}:4{n}"']
    * 4,
    'E0513 {time} 1 prober.go:107] "Probe failed" pod="{pod}" Get "https://{ip}:8443/healthz": dial tcp {ip}:8443: '
    "connect: connection refused",
    'E0513 {time} 1 controller.go:114] error syncing "{pod}": the object {id} has been modified',
]


def write_logs(path, megabytes):
    rng = random.Random(1)
    pods = ["".join(rng.choices(string.ascii_lowercase, k=20)) for _ in range(2000)]

    def generate_line():
        values = {"pod": rng.choice(pods), "id": rng.randbytes(16).hex(), "n": rng.randrange(9999)}
        values |= {"ip": f"10.128.{rng.randrange(8)}.{rng.randrange(250)}", "time": f"10:00:00.{values['n']:06}"}
        return rng.choice(LINE_TEMPLATES).format(**values) + "\n"

    # Far larger than the log scanner's caches.
    block = "".join(generate_line() for _ in range(400_000)).encode()[: 50 * 10**6].rpartition(b"\n")[0] + b"\n"
    packed = gzip.compress(block, 1)
    path.write_bytes(packed * (megabytes // 50) + gzip.compress(VCENTER_LOOKUP_FAILURE.encode()))


def measure_diagnosis(site, megabytes):
    write_logs(site.directory / "logs.gz", megabytes)
    seconds, peak = measure_playbook(site, CHECKOUT / "playbooks/diagnose.yml", "-epreflight_logs=logs.gz", status=2)
    report = json.loads((site.directory / "preflight-report/report.json").read_text())
    assert report["findings"][0]["id"] == "vsphere.dns"
    print(f"{megabytes} MB of logs: {seconds:.1f} s, {peak:.0f} MB")
    return seconds, peak


def main():
    with LabSite(dns=None, dhcp=[], balancer=False) as site:
        small_seconds, small_peak = measure_diagnosis(site, 100)
        large_seconds, large_peak = measure_diagnosis(site, 1000)
    sys.exit(large_seconds > min(MAX_SECONDS, 11 * small_seconds) or large_peak > min(MAX_MEGABYTES, 1.1 * small_peak))


if __name__ == "__main__":
    main()
