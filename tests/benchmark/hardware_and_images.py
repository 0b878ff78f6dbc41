"""Times 100 BMCs that take 300 ms for each answer, and what a release of 190 images adds to the registry checks."""

import sys
from functools import partial

from tests.benchmark.speed import measure_preflight, run_interleaved
from tests.lab.bmcs import VENDORS, Bmcs
from tests.lab.configs import Cluster
from tests.lab.direct import run_checks
from tests.lab.outbound import LabMirror
from tests.lab.site import LabSite


def main():
    with LabSite(Cluster([], api=5, apps=6), "dnsmasq", [], balancer=False) as site:
        Bmcs(site, list(VENDORS) * 25, delay=0.3).serve()
        assert run_checks(site, only="bmc").steps["machine"] == "proved"
        seconds = run_interleaved({"100 BMCs": partial(measure_preflight, site, "-epreflight_only=bmc")}, 3)[0]
    with LabSite() as site:
        LabMirror(site).push_release(count=190)
        assert "All 190 images" in run_checks(site, only="registry").get_text("registry.payload", "pass")
        run = partial(measure_preflight, site, "-epreflight_only=registry")
        seconds |= run_interleaved(
            {"without": partial(run, "-epreflight_skip=registry.payload"), "190 images": run}, 5
        )[0]
    extra_seconds = seconds["190 images"] - seconds["without"]
    print(f"100 BMCs: {seconds['100 BMCs']:.1f} s, at most 15")
    print(f"190 images: {extra_seconds:.1f} s more, at most 3")
    sys.exit(seconds["100 BMCs"] > 15 or extra_seconds > 3)


if __name__ == "__main__":
    main()
