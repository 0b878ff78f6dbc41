"""Times the checks of 6 and of 500 hosts in agent-config. Each has a bond, a VLAN, a route and a resolver."""

import sys
from functools import partial

import yaml

from tests.benchmark.speed import RUNS, measure_preflight, run_interleaved
from tests.lab import hosts
from tests.lab.site import LabSite


def measure_agent_config(site, host_count):
    numbers = range(300, 300 + host_count)
    agent_hosts = [
        hosts.make_agent_host(number, "master" if number < 303 else "worker", network="198.18", prefix=16)
        for number in numbers
    ]
    agent = {"apiVersion": "v1beta1", "hosts": agent_hosts}
    (site.directory / "agent-config.yaml").write_text(yaml.safe_dump(agent))
    site.install_config["compute"][0]["replicas"] = host_count - 3
    return measure_preflight(site, "-epreflight_only=config,assets")


def main():
    with LabSite() as site:
        site.variables = {}
        site.install_config["networking"]["machineNetwork"] = [{"cidr": "198.18.0.0/16"}]
        seconds = run_interleaved(
            {f"{host_count} hosts": partial(measure_agent_config, site, host_count) for host_count in (6, 500)}, RUNS
        )[0]
    ratio = seconds["500 hosts"] / seconds["6 hosts"]
    print(f"500 hosts / 6 hosts: {ratio:.2f}, at most 2")
    sys.exit(ratio > 2)


if __name__ == "__main__":
    main()
