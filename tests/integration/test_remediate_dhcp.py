"""Repairs of DHCP, verified with independent clients."""

import pytest

from tests.integration.repairing import (
    MAC_0,
    MAC_1,
    OTHER_MAC,
    make_compact_cluster,
    remediate_and_assert_changed,
    remediate_directly_and_assert_changed,
)
from tests.lab import configs
from tests.lab.configs import DHCPD, DHCPD6, DNSMASQ, KEA

FILES = {"dhcpd": DHCPD, "kea-dhcp4": KEA, "dnsmasq": DNSMASQ}


def build_site(build, daemon, **options):
    return build(make_compact_cluster(**options), "dnsmasq" if daemon == "dnsmasq" else "named", [daemon])


@pytest.mark.parametrize("daemon", FILES)
def test_lease_time_of_foreign_reservation_is_preserved(build, daemon):
    site = build_site(build, daemon)
    path = FILES[daemon]
    text = site.helper.read(FILES[daemon])
    text = (
        text.replace("default-lease-time 14400", "default-lease-time 600")
        .replace(": 14400", ": 600")
        .replace(",4h", ",10m")
    )
    text += {
        "dhcpd": f"host other {{ hardware ethernet {OTHER_MAC}; fixed-address 192.0.2.60; }}\n",
        "dnsmasq": f"dhcp-host={OTHER_MAC},192.0.2.60\n",
    }.get(daemon, "")
    site.rewrite(
        path,
        text.replace(
            '"reservations": [',
            f'"reservations": [ {{ "hw-address": "{OTHER_MAC}", "ip-address": "192.0.2.60" }}, // foreign',
        ),
    )
    assert remediate_directly_and_assert_changed(site, only="dhcp").warned == set()
    assert site.request_offer(MAC_0)["lease"] == 86400
    assert site.request_offer(OTHER_MAC)["lease"] == 600
    assert ("// foreign" in site.helper.read(path)) == (daemon == "kea-dhcp4")


@pytest.mark.parametrize("daemon", FILES)
def test_reservations_options_and_ranges_are_repaired(build, daemon):
    site = build_site(build, daemon, apps=120)
    text = site.helper.read(FILES[daemon])
    text = (
        text.replace(MAC_0, "swap").replace(MAC_1, MAC_0).replace("swap", MAC_1).replace("192.0.2.1;", "198.51.100.1;")
    )
    text = text.replace('"192.0.2.1"', '"198.51.100.1"').replace("router,192.0.2.1", "router,198.51.100.1")
    site.rewrite(FILES[daemon], text)
    site.variables["preflight_nodes"].append(
        {"name": "worker-0", "role": "worker", "ip": "192.0.2.21", "mac": OTHER_MAC}
    )
    remediate_and_assert_changed(site, only="dhcp", gateway="192.0.2.1")
    offers = [site.request_offer(mac) for mac in (MAC_0, MAC_1, OTHER_MAC)]
    assert [(offer["address"], offer["router"]) for offer in offers] == [
        (f"192.0.2.{last_octet}", "192.0.2.1") for last_octet in (11, 12, 21)
    ]
    assert "192.0.2.119" in site.helper.read(FILES[daemon])
    assert "192.0.2.121" in site.helper.read(FILES[daemon])


@pytest.mark.parametrize(
    ("dhcp", "path"),
    [(["dhcpd", "dhcpd6"], DHCPD6), (["kea-dhcp4", "kea-dhcp6"], configs.KEA6), (["dnsmasq"], DNSMASQ)],
    ids=["dhcpd", "kea", "dnsmasq"],
)
def test_ipv6_lease_time_and_reservation_are_repaired(build, dhcp, path):
    site = build(make_compact_cluster(families=(4, 6)), "dnsmasq", dhcp)
    site.rewrite(
        path, site.helper.read(path).replace("14400", "600").replace("64,4h", "64,10m").replace("::11", "::99")
    )
    assert remediate_directly_and_assert_changed(site, only="dhcp").warned == set()


def test_search_domain_is_repaired_on_request(site):
    site.edit(DHCPD, 'domain-name "lab.', 'domain-name "apps.lab.')
    remediate_directly_and_assert_changed(site, fix="dns.search_domain")
    assert site.request_offer(MAC_0)["domain"] == "lab.example.test"


def test_address_leased_to_another_machine_is_not_reserved(site):
    site.stop("dhcpd")
    lease = "lease 192.0.2.120 {\n  ends never;\n  binding state active;\n  hardware ethernet 02:00:00:00:00:77;\n}\n"
    site.helper.write("/var/lib/dhcp/dhcpd.leases", lease)
    site.edit(DHCPD, "default-lease-time 14400", "default-lease-time 600")
    run = site.run_role("fix_dhcp", reservations=[{"name": "new", "mac": OTHER_MAC, "address": "192.0.2.120"}])
    assert run.status == 2
    assert "is leased to another machine" in run.output
    remediate_directly_and_assert_changed(site, only="dhcp")
    assert site.request_offer(MAC_0)["lease"] == 86400
    assert site.request_offer(OTHER_MAC)["lease"] == 600
