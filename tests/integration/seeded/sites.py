"""The daemon combinations and faults that the seeded tests choose from."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tests.integration.repairing import API_INT, MAC_0
from tests.lab.configs import DHCPD, DNSMASQ, DOMAIN, HAPROXY, KEA, REVERSE, ZONE
from tests.lab.neighbours import send_haproxy_command

SERVERS = [
    ("named", "dhcpd"),
    ("named", "kea-dhcp4"),
    ("dnsmasq", "dnsmasq"),
    ("named", "dnsmasq"),
    ("dnsmasq", "dhcpd"),
]


class Fault(NamedTuple):
    area: str
    inject: Callable
    # Tests the service as a client, without the product.
    is_fixed: Callable


def _replace_pattern(site, path, pattern, replacement=""):
    text, count = re.subn(pattern, replacement, site.helper.read(path))
    assert count, f"{path} does not match {pattern!r}"
    site.rewrite(path, text)


def _get_dns_path(site):
    return ZONE if ZONE in site.owners else DNSMASQ


def _get_dhcp_path(site):
    return next(path for path in (DHCPD, KEA, DNSMASQ) if path in site.owners)


def _remove_ptr_record(site):
    _replace_pattern(site, REVERSE if ZONE in site.owners else DNSMASQ, r".*master-0\.lab.*\n")


def _is_port_open(site, port):
    return site.controller.is_successful(f": < /dev/tcp/192.0.2.2/{port}")


FAULTS = {
    "no api-int": Fault(
        "dns",
        lambda site: _replace_pattern(site, _get_dns_path(site), r".*api-int\.lab.*\n"),
        lambda site: site.run_dig(API_INT) == site.cluster.get_addresses(site.cluster.api),
    ),
    "no ptr": Fault(
        "dns", _remove_ptr_record, lambda site: site.run_dig("-x", "192.0.2.11") == [f"master-0.{DOMAIN}."]
    ),
    "wrong address": Fault(
        "dns",
        lambda site: _replace_pattern(site, _get_dns_path(site), r"(master-1\.lab.*192\.0\.2\.)12", r"\g<1>92"),
        lambda site: site.run_dig(f"master-1.{DOMAIN}") == ["192.0.2.12"],
    ),
    "short lease": Fault(
        "dhcp",
        lambda site: _replace_pattern(site, _get_dhcp_path(site), r"14400|(?<=,)4h", "600"),
        lambda site: site.request_offer("52:54:00:00:00:12")["lease"] == 86400,
    ),
    "wrong reservation": Fault(
        "dhcp",
        lambda site: _replace_pattern(site, _get_dhcp_path(site), rf"({MAC_0}[^}}]*?192\.0\.2\.)11", r"\g<1>91"),
        lambda site: site.request_offer(MAC_0)["address"] == "192.0.2.11",
    ),
    "no listener": Fault("lb", lambda site: site.drop_section("ignition"), lambda site: _is_port_open(site, 22623)),
    "no member": Fault(
        "lb",
        lambda site: _replace_pattern(site, HAPROXY, r".*192\.0\.2\.22:443.*\n"),
        lambda site: "https worker-1" in re.sub(r" \d+ ", " ", send_haproxy_command(site, "show servers state https")),
    ),
}
