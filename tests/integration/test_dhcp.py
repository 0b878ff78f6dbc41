import pytest

from tests.lab.configs import DHCPD, DHCPD6, DNSMASQ, KEA, Cluster
from tests.lab.direct import run_checks
from tests.lab.network import wait_until

FILES = {"dhcpd": DHCPD, "kea-dhcp4": KEA, "dnsmasq": DNSMASQ}
MAC_0 = "52:54:00:00:00:11"
MAC_1 = "52:54:00:00:00:12"


def build_site_with_daemon(build, daemon, **options):
    return build(dns="dnsmasq" if daemon == "dnsmasq" else "named", dhcp=[daemon], **options)


def run_with_and_without_offers(site):
    """Return one run that receives live offers, and one that can only read the configuration."""
    return run_checks(site, only="dhcp"), run_checks(site, only="dhcp", privileged=False)


def configure_ipi(site):
    site.variables = {}
    site.install_config |= {
        "platform": {"vsphere": {"apiVIPs": ["192.0.2.5"], "ingressVIPs": ["192.0.2.6"]}},
        "compute": [{"replicas": 3}],
    }


@pytest.mark.parametrize(
    ("daemon", "old", "new"),
    [
        pytest.param("dhcpd", "max-lease-time 14400", "max-lease-time 600", id="dhcpd maximum"),
        pytest.param("dhcpd", "host master-0 {", "host master-0 { default-lease-time 600;", id="dhcpd host"),
        pytest.param("kea-dhcp4", '"id": 1,', '"id": 1, "valid-lifetime": 600,', id="Kea subnet"),
        pytest.param("dnsmasq", ",4h", ",10m", id="dnsmasq range"),
        pytest.param("dnsmasq", ",192.0.2.11\ndhcp", ",192.0.2.11,600\ndhcp", id="dnsmasq host"),
    ],
)
def test_short_lease_warns_with_its_location(build, daemon, old, new):
    site = build_site_with_daemon(build, daemon)
    site.edit(FILES[daemon], old, new)
    for run in run_with_and_without_offers(site):
        assert run.failed == set()
        assert run.warned == {"dhcp.lease_time"}
        assert "600 s" in run.get_text("dhcp.lease_time", "warn")
        assert f"{FILES[daemon]}:" in run.get_findings("dhcp.lease_time", "warn")[0]["observed"]


@pytest.mark.parametrize("daemon", FILES)
def test_swapped_reservations_fail(build, daemon):
    site = build_site_with_daemon(build, daemon)
    text = site.helper.read(FILES[daemon])
    site.rewrite(FILES[daemon], text.replace(MAC_0, "swap").replace(MAC_1, MAC_0).replace("swap", MAC_1))
    for run in run_with_and_without_offers(site):
        assert run.failed == {"dhcp.reservation"}
        assert f"master-0 ({MAC_0}) gets 192.0.2.12, which is master-1's" in run.get_text("dhcp.reservation")


def test_missing_reservation_fails(site):
    site.drop_lines(DHCPD, "host master-0")
    for run in run_with_and_without_offers(site):
        assert run.failed == {"dhcp.reservation"}
        assert f"hardware ethernet {MAC_0}; fixed-address 192.0.2.11;" in run.get_text("dhcp.reservation")


def test_wrong_ipv6_reservation_fails(build):
    site = build(Cluster(families=(4, 6)), dhcp=["dhcpd", "dhcpd6"])
    site.edit(DHCPD6, "2001:db8::11;", "2001:db8::99;")
    for run in run_with_and_without_offers(site):
        assert "2001:db8::99" in run.get_text("dhcp.reservation")


@pytest.mark.parametrize(
    ("address", "status"),
    [pytest.param("192.0.2.11", "fail", id="node address"), pytest.param("192.0.2.60", "warn", id="other address")],
)
def test_duplicate_reservation_fails_only_for_a_node(site, address, status):
    for number in (1, 2):
        site.append(
            DHCPD, f"host other{number} {{ hardware ethernet 52:54:00:00:01:0{number}; fixed-address {address}; }}"
        )
    run = run_checks(site, only="dhcp")
    assert [(finding["id"], finding["status"]) for finding in run.get_findings() if finding["status"] != "pass"] == [
        ("dhcp.reservation", status)
    ]


@pytest.mark.parametrize(
    ("daemon", "old", "new", "evidence"),
    [
        pytest.param("dhcpd", "option routers 192.0.2.1;", "", "no router", id="dhcpd no router"),
        pytest.param(
            "dhcpd", "routers 192.0.2.1", "routers 198.51.100.1", "outside the subnet", id="dhcpd router outside subnet"
        ),
        pytest.param("dhcpd", "option domain-name-servers 192.0.2.2;", "", "no resolver", id="dhcpd no resolver"),
        pytest.param("kea-dhcp4", '"data": "192.0.2.2"', '"data": "127.0.0.1"', "loopback", id="Kea loopback resolver"),
        pytest.param("dnsmasq", "option:router,192.0.2.1", "option:router", "no router", id="dnsmasq no router"),
    ],
)
def test_unusable_option_fails(build, daemon, old, new, evidence):
    site = build_site_with_daemon(build, daemon)
    site.edit(FILES[daemon], old, new)
    for run in run_checks(site), run_checks(site, privileged=False):
        assert run.failed == {"dhcp.options"}
        assert evidence in run.get_text("dhcp.options")


def test_conflicting_second_server_fails(site):
    rogue = "subnet 192.0.2.0 netmask 255.255.255.0 { range 192.0.2.200 192.0.2.220; option routers 192.0.2.66; }\n"
    site.serve(site.add_host("rogue", 66, ssh=False), "dhcpd", {DHCPD: rogue})
    run = run_checks(site)
    assert run.failed == {"dhcp.servers"}
    assert "Stop the DHCP server on 192.0.2.66" in run.get_text("dhcp.servers")


def test_server_pair_and_pxe_proxy_pass(site):
    site.serve(site.add_host("peer", 7, "dhcp_servers"), "dhcpd", {DHCPD: site.helper.read(DHCPD)})
    proxy = 'user=root\ndhcp-range=192.0.2.0,proxy\npxe-service=x86PC,"Boot",pxelinux\n'
    site.serve(site.add_host("pxe", 8, ssh=False), "dnsmasq", {DNSMASQ: proxy})
    run = run_checks(site, only="dhcp")
    assert run.get_ids("fail", "error", "warn", "skip") == set()
    assert "192.0.2.2, 192.0.2.7" in run.get_text("dhcp.servers", "pass")


def test_offer_outside_the_machine_network_fails(site):
    text = "shared-network lan { subnet 192.0.2.0 netmask 255.255.255.0 {} subnet 198.51.100.0 netmask 255.255.255.0 {"
    site.rewrite(DHCPD, text + "range 198.51.100.10 198.51.100.99; ping-check off; } }\n")
    run = run_checks(site, only="dhcp")
    assert run.failed == {"dhcp.offer"}
    assert "198.51.100." in run.get_text("dhcp.offer")


def test_missing_offer_fails_only_if_the_server_is_known_to_be_stopped(site):
    site.stop("dhcpd")
    assert [finding["id"] for finding in run_checks(site, timeout=1).get_findings(status="fail")] == ["dhcp.offer"]
    del site.groups["dhcp_servers"]
    run = run_checks(site, timeout=1)
    assert run.failed == set()
    assert "dhcp.offer" in run.get_ids("skip")


def test_missing_offer_fails_without_range_and_reservation(site):
    site.drop_lines(DHCPD, "range")
    site.drop_lines(DHCPD, "host master-0")
    run = run_checks(site, only="dhcp", timeout=1)
    assert [(finding["id"], finding["subject"]) for finding in run.get_findings(status="fail")] == [
        ("dhcp.offer", "master-0")
    ]


@pytest.mark.parametrize(
    ("daemon", "old"),
    [
        pytest.param("dhcpd", "authoritative;", id="dhcpd"),
        pytest.param("kea-dhcp4", '"id": 1,', id="Kea"),
        pytest.param("dnsmasq", "no-resolv", id="dnsmasq"),
    ],
)
def test_invalid_config_fails_with_its_location(build, daemon, old):
    site = build_site_with_daemon(build, daemon)
    site.stop(daemon)
    site.edit(FILES[daemon], old, "nonsense }", restart=False)
    run = run_checks(site, only="dhcp", timeout=1)
    assert run.failed == {"dhcp.offer"}
    assert f"{FILES[daemon]}:" in run.get_findings("dhcp.offer", "fail")[0]["subject"]


@pytest.mark.parametrize("daemon", FILES)
def test_vip_in_a_dynamic_range_fails(build, daemon):
    site = build_site_with_daemon(build, daemon, cluster=Cluster(api=5, apps=6))
    configure_ipi(site)
    site.edit(FILES[daemon], "192.0.2.100", "192.0.2.6")
    run = run_checks(site, only="dhcp", privileged=False)
    assert [(finding["id"], finding["subject"]) for finding in run.get_findings(status="fail")] == [
        ("dhcp.pool", "192.0.2.6")
    ]
    assert "192.0.2.7 to 192.0.2.150" in run.get_text("dhcp.pool")


def test_reservation_inside_a_range_of_dhcpd_warns(site):
    site.edit(DHCPD, "192.0.2.100", "192.0.2.20")
    run = run_checks(site, only="dhcp")
    assert run.failed == set()
    assert run.warned == {"dhcp.pool"}


def test_probe_coexists_with_dhclient_and_its_lease_reduces_capacity(build):
    site = build(Cluster(nodes=[], api=5, apps=6))
    configure_ipi(site)
    site.install_config["controlPlane"]["replicas"] = 3
    site.edit(DHCPD, "192.0.2.150", "192.0.2.106")
    assert run_checks(site, only="dhcp").failed == set()

    site.controller.spawn("dhclient -d -sf /bin/true eth0")
    wait_until(lambda: "binding state active" in site.helper.read("/var/lib/dhcp/dhcpd.leases"), "the client's lease")
    run = run_checks(site, only="dhcp")
    assert "dhcp.offer" in run.get_ids("pass")
    assert "needs 7 dynamic addresses, but only 6 are free" in run.get_text("dhcp.pool")


@pytest.mark.parametrize(
    ("daemon", "old", "new"),
    [
        pytest.param("dnsmasq", "no-resolv", "no-dhcp-interface=eth0", id="dnsmasq"),
        pytest.param("kea-dhcp4", '"eth0"', '"eth1"', id="Kea"),
    ],
)
def test_server_that_excludes_the_node_interface_fails(build, daemon, old, new):
    site = build_site_with_daemon(build, daemon)
    site.helper.run("ip link add eth1 up type bridge; ip address add 198.51.100.2/24 dev eth1")
    site.stop(daemon)
    site.edit(FILES[daemon], old, new, restart=False)
    site.helper.run(f"/etc/init.d/{daemon} start")
    assert "does not listen on eth0" in run_checks(site, only="dhcp", timeout=1).get_text("dhcp.offer")
