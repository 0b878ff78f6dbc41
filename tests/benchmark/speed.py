"""Times preflight.yml on small and large sites and fleets, against a playbook that only runs dig for three names."""

import statistics
import sys
from functools import partial

from tests.benchmark.measuring import measure_playbook
from tests.lab.configs import DOMAIN
from tests.lab.large import make_large_site
from tests.lab.site import CHECKOUT, LabSite

RUNS = 5
BASELINE = [{"ansible.builtin.command": f"dig +short {{{{ item }}}}.{DOMAIN}", "loop": ["api", "api-int", "x.apps"]}]


def measure_preflight(site, *arguments):
    site.write_inputs()
    return measure_playbook(site, CHECKOUT / "preflight.yml", "-e@variables.json", *arguments)


def measure_without_ssh(site, *arguments):
    return measure_preflight(site, "-epreflight_only=config,dns,lb", *arguments)


def measure_with_ssh(site):
    site.controller.run("for socket in /run/ansible/*; do ssh -O exit -S $socket helper; done 2> /dev/null; true")
    return measure_preflight(site, "--inventory=inventory.json")


def measure_fleet(site, size):
    (site.directory / "fleet.ini").write_text(f"[clusters]\ncluster-[1:{size}]\n")
    return measure_without_ssh(site, "--inventory=fleet.ini")


def run_interleaved(cases, run_count):
    """Run all `cases` in each of `run_count` rounds, and return their median seconds and peak megabytes."""
    rounds = [{name: run() for name, run in cases.items()} for _ in range(run_count)]
    seconds = {name: statistics.median(results[name][0] for results in rounds) for name in cases}
    peaks = {name: max(results[name][1] for results in rounds) for name in cases}
    print(*(f"{name}: {seconds[name]:.1f} s, {peaks[name]:.0f} MB" for name in cases), sep="\n", flush=True)
    return seconds, peaks


def check_ratios(seconds, targets):
    """Print the time ratio of each pair of cases in `targets`, and return whether all are within their limit."""
    ratios = {pair: seconds[pair[0]] / seconds[pair[1]] for pair in targets}
    print(
        *(
            f"{case} / {reference}: {ratios[case, reference]:.2f}, at most {max_ratio}"
            for (case, reference), max_ratio in targets.items()
        ),
        sep="\n",
    )
    return all(ratios[pair] <= max_ratio for pair, max_ratio in targets.items())


def main():
    with LabSite() as small, make_large_site(500) as large:
        cases = {"baseline": partial(measure_playbook, small, small.write_playbook(BASELINE))}
        for size, site in ((6, small), (500, large)):
            cases |= {
                f"{size} without SSH": partial(measure_without_ssh, site),
                f"{size} in full": partial(measure_with_ssh, site),
            }
        seconds, peaks = run_interleaved(cases, RUNS)
        seconds |= run_interleaved({f"{size} clusters": partial(measure_fleet, small, size) for size in (10, 50)}, 3)[0]
        large.switch.drop_udp_packets(percent=5)
        run_interleaved({"500 in full, 5% of UDP lost": partial(measure_with_ssh, large)}, 3)
    targets = {
        ("6 without SSH", "baseline"): 0.95,
        ("6 in full", "baseline"): 2.5,
        ("500 without SSH", "6 without SSH"): 2,
        ("500 in full", "6 in full"): 2,
        ("50 clusters", "10 clusters"): 5,
    }
    sys.exit(not check_ratios(seconds, targets) or max(peaks.values()) > 200)


if __name__ == "__main__":
    main()
