"""The installer host resolves vCenter, and the nodes' resolver does not."""

import pytest

from tests.lab import vsphere
from tests.lab.configs import DHCPD, DNSMASQ, NAMED, ZONE, Cluster
from tests.lab.direct import run_checks
from tests.lab.vsphere import ADDRESS, CORPORATE, NAME, add_corporate_resolver

ONLY = {"only": "vsphere.dns"}
ROOT = "$TTL 300\n@ SOA a. b. 1 1 1 1 300\n NS a.\na. A 192.0.2.54\n"


def build_vsphere_site(build, dns):
    site = build(Cluster([], api=5, apps=6), dns, ["dhcpd"], balancer=False)
    site.variables = {}
    site.install_config["platform"] = {"vsphere": vsphere.make_platform_section(**vsphere.VIPS)}
    site.corporate = add_corporate_resolver(site)
    return site


def detect_and_repair(site):
    run = run_checks(site, **ONLY)
    assert run.faults == {"vsphere.dns": "fail"}
    assert all(
        text in run.get_text("vsphere.dns")
        for text in ("192.0.2.2 (nodes)", f"{CORPORATE} (installer host): {ADDRESS}")
    )
    run = site.remediate(**ONLY)
    assert run.status == 0
    assert run.changes == [("fix_dns", "helper", "changed")]
    return run


@pytest.mark.parametrize("dns", ["named", "dnsmasq"])
@pytest.mark.rest_in_soak
def test_one_run_adds_forwarder_without_open_recursion(build, dns):
    site = build_vsphere_site(build, dns)
    if dns == "dnsmasq":
        site.append(DNSMASQ, "stop-dns-rebind")
    assert detect_and_repair(site).faults == {}
    assert site.run_dig(NAME) == [ADDRESS]
    assert site.remediate(**ONLY).changes == []
    if dns == "named":
        site.controller.run("ip address add 203.0.113.3/24 dev eth0")
        site.helper.run("ip route add 203.0.113.0/24 dev eth0")
        assert "REFUSED" in site.controller.run(f"dig -b 203.0.113.3 @192.0.2.2 {NAME}")


@pytest.mark.rest_in_soak
@pytest.mark.parametrize("has_rndc", [True, False])
@pytest.mark.rest_in_soak
def test_forwarder_works_with_dnssec_validation_and_negative_cache(build, has_rndc):
    site = build_vsphere_site(build, "named")
    public = 'options { directory "/var/cache/bind"; recursion no; dnssec-validation no; }; controls { };\n'
    public += 'zone "." { type master; file "root"; };\n'
    site.serve(site.add_host("public", 54, ssh=False), "named", {NAMED: public, "/var/cache/bind/root": ROOT})
    site.helper.run("rndc-confgen -a -u bind" if has_rndc else "true")
    site.edit(NAMED, "controls { };", "" if has_rndc else "controls { };", restart=False)
    # The mock of the public DNS is not signed.
    site.edit(
        NAMED,
        "dnssec-validation no;",
        "dnssec-validation auto;" if has_rndc else "dnssec-validation no;",
        restart=False,
    )
    site.edit(NAMED, "recursion no;", "forward only; forwarders { 192.0.2.54; };")
    run = detect_and_repair(site)
    if has_rndc:
        assert run.faults == {}
        assert site.run_dig(NAME) == [ADDRESS]
    else:
        assert run.faults == {"vsphere.dns": "warn"}
        assert "old answer" in run.get_text("vsphere.dns", "warn")


def test_resolver_behind_a_stub_is_found(build):
    site = build_vsphere_site(build, "dnsmasq")
    site.serve(site.controller, "dnsmasq", {DNSMASQ: f"no-resolv\nuser=root\ninterface=lo\nserver={CORPORATE}\n"})
    site.controller.write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
    site.controller.write("/run/systemd/resolve/resolv.conf", f"nameserver {CORPORATE}\n")
    assert site.remediate(**ONLY).faults == {}
    assert site.run_dig(NAME) == [ADDRESS]


def test_resolver_that_forwards_back_is_not_used(build):
    site = build_vsphere_site(build, "dnsmasq")
    other = site.add_host("other", 55, "dns_servers")
    site.serve(other, "dnsmasq", {DNSMASQ: f"no-resolv\nuser=root\nserver=192.0.2.2\nhost-record={NAME},{ADDRESS}\n"})
    site.controller.write("/etc/resolv.conf", "nameserver 192.0.2.55\n")
    run = site.remediate(**ONLY)
    assert run.faults == {"vsphere.dns": "fail"}
    assert run.changes == []
    assert site.remediate(fix="vsphere.dns", **ONLY).faults == {}
    assert site.run_dig(NAME) == [ADDRESS]
    assert "server=" not in site.helper.read(DNSMASQ)


def test_wildcard_in_search_domain_fails(build):
    site = build_vsphere_site(build, "named")
    detect_and_repair(site)
    site.append(ZONE, "*.lab IN A 192.0.2.6")
    run = run_checks(site, only="vsphere.dns,dns.wildcard")
    assert run.faults == {"dns.wildcard": "fail", "vsphere.dns": "fail"}
    assert "192.0.2.6" in run.get_text("vsphere.dns")


@pytest.mark.parametrize("dns", ["named", "dnsmasq"])
@pytest.mark.rest_in_soak
def test_forwarding_loop_through_unmanaged_resolver_is_rolled_back(build, dns):
    site = build_vsphere_site(build, dns)
    config = f"no-resolv\nuser=root\nserver=192.0.2.2\nhost-record={NAME},{ADDRESS}\n"
    site.serve(site.add_host("other", 55, ssh=False), "dnsmasq", {DNSMASQ: config})
    site.controller.write("/etc/resolv.conf", "nameserver 192.0.2.55\n")
    before = site.read_server_files()
    run = site.remediate(**ONLY)
    assert run.changes == [("fix_dns", "helper", "rolled_back")]
    assert site.read_server_files() == before
    assert "loop" in run.report["changes"][0]["message"]


@pytest.mark.rest_in_soak
@pytest.mark.parametrize(
    ("line", "zone"),
    [
        pytest.param("", "corp.test", id="unknown-zone"),
        pytest.param("local=/corp.test/", NAME, id="local-zone"),
        pytest.param("server=/corp.test/192.0.2.55", NAME, id="forwarded-zone"),
    ],
)
@pytest.mark.rest_in_soak
def test_entire_zone_is_forwarded_only_if_it_shadows_nothing(build, line, zone):
    site = build_vsphere_site(build, "dnsmasq")
    site.corporate.run("/etc/init.d/dnsmasq stop")
    config = 'options { directory "/var/cache/bind"; recursion no; }; controls { };\n'
    config += 'zone "corp.test" { type master; file "/var/cache/bind/z"; };\n'
    records = f"$TTL 300\n@ SOA a. b. 1 1 1 1 1\n NS a.\nvcenter A {ADDRESS}\n"
    site.serve(site.corporate, "named", {NAMED: config, "/var/cache/bind/z": records})
    site.serve(site.add_host("team", 55, ssh=False), "dnsmasq", {DNSMASQ: "no-resolv\nuser=root\n"})
    site.append(DNSMASQ, line)
    assert detect_and_repair(site).faults == {}
    assert {line or "no-resolv", f"server=/{zone}/{CORPORATE}"} <= set(site.helper.read(DNSMASQ).splitlines())


def test_short_name_is_repaired_only_with_search_domain(build):
    site = build_vsphere_site(build, "dnsmasq")
    site.install_config["platform"]["vsphere"]["vcenters"][0]["server"] = "vcenter"
    site.controller.write("/etc/resolv.conf", f"nameserver {CORPORATE}\nsearch corp.test\n")
    assert f"Use the full name {NAME} in install-config" in run_checks(site, **ONLY).get_text("vsphere.dns")
    site.edit(DHCPD, "lab.example.test", "corp.test")
    assert detect_and_repair(site).faults == {}
    assert site.run_dig(NAME) == [ADDRESS]


def test_stale_address_at_node_resolver_warns(build):
    site = build_vsphere_site(build, "dnsmasq")
    site.append(DNSMASQ, f"host-record={NAME},192.0.2.99")
    run = run_checks(site, **ONLY)
    assert run.faults == {"vsphere.dns": "warn"}
    assert {ADDRESS, "192.0.2.99"} <= set(run.get_text("vsphere.dns", "warn").replace(",", "").split())
