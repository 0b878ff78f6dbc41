"""Times remediate.yml on the demo's faults, and on one fault in a small file and in a very large one."""

import ipaddress
import sys
from functools import partial

from tests.benchmark.measuring import measure_playbook
from tests.benchmark.speed import BASELINE, check_ratios, run_interleaved
from tests.lab import configs
from tests.lab.demo import make_broken_site
from tests.lab.site import CHECKOUT, LabSite

RECORDS = 100_000
RESERVATIONS = 20_000
OTHER_NETWORK = ipaddress.ip_network("198.18.0.0/15")


def measure_remediation(site, *arguments):
    site.write_inputs()
    playbook = CHECKOUT / "playbooks/remediate.yml"
    return measure_playbook(site, playbook, "-e@variables.json", "--inventory=inventory.json", *arguments)


def measure_baseline():
    with LabSite() as site:
        return measure_playbook(site, site.write_playbook(BASELINE))


def measure_demo():
    with make_broken_site() as site:
        return measure_remediation(site)


def measure_zone_repair(record_count):
    with LabSite() as site:
        site.append(
            configs.ZONE, "".join(f"other-{index} IN A {OTHER_NETWORK[index]}\n" for index in range(record_count))
        )
        site.drop_lines(configs.ZONE, "api-int")
        return measure_remediation(site, "-epreflight_only=dns")


def measure_reservation_repair(count):
    macs = [(2 << 40 | index).to_bytes(6, "big").hex(":") for index in range(count)]
    hosts = (
        f"host other-{index} {{ hardware ethernet {mac}; fixed-address {OTHER_NETWORK[index]}; }}\n"
        for index, mac in enumerate(macs)
    )
    with LabSite() as site:
        site.append(configs.DHCPD, f"subnet {OTHER_NETWORK[0]} netmask {OTHER_NETWORK.netmask} {{ }}\n{''.join(hosts)}")
        site.edit(configs.DHCPD, "fixed-address 192.0.2.11;", "fixed-address 192.0.2.99;")
        return measure_remediation(site, "-epreflight_only=dhcp")


def main():
    cases = {
        "baseline": measure_baseline,
        "the demo's faults": measure_demo,
        "a small zone": partial(measure_zone_repair, 10),
        "a large zone": partial(measure_zone_repair, RECORDS),
        "few reservations": partial(measure_reservation_repair, 10),
        "many reservations": partial(measure_reservation_repair, RESERVATIONS),
    }
    targets = {
        ("the demo's faults", "baseline"): 6.5,
        ("a large zone", "a small zone"): 3,
        ("many reservations", "few reservations"): 3,
    }
    sys.exit(not check_ratios(run_interleaved(cases, 3)[0], targets))


if __name__ == "__main__":
    main()
