"""A step is proved only if all of its values were checked, from the nodes' network."""

import pytest

from tests.integration.test_vips import build_ipi_site
from tests.integration.test_vsphere import add_vsphere_records
from tests.lab import configs, netboot
from tests.lab.bmcs import VENDORS, Bmcs
from tests.lab.configs import NAMED, REVERSE, ZONE, Cluster, make_nodes
from tests.lab.direct import remediate, run_checks
from tests.lab.outbound import LabMirror, add_time_server
from tests.lab.vsphere import LabVcenter

PATH_STEPS = ("names", "time", "images", "ignition", "api", "ingress")
DROP_PING = "icmp type echo-request drop"


def get_next_action(run, step_name):
    return next(step["to_prove"] for step in run.report["steps"] if step["name"] == step_name)


def move_controller_behind_router(site):
    site.switch.run("ip address add 203.0.113.1/24 dev br0 && echo 1 > /proc/sys/net/ipv4/ip_forward")
    site.controller.run("ip address flush dev eth0 && ip address add 203.0.113.3/24 dev eth0")
    site.controller.run("ip route replace default via 203.0.113.1")
    for host in site.hosts:
        if host is not site.controller:
            host.run("ip route replace 203.0.113.0/24 via 192.0.2.1")


def test_probes_from_another_subnet_leave_steps_partial(site):
    LabMirror(site)
    add_time_server(site)
    inside = run_checks(site)
    assert inside.report["verdict"] == "ready"
    assert {inside.steps[name] for name in PATH_STEPS} == {"proved"}

    move_controller_behind_router(site)
    outside = run_checks(site)
    assert outside.faults == inside.faults
    assert {name: outside.steps[name] for name in PATH_STEPS} == dict.fromkeys(PATH_STEPS, "partial")
    for name in PATH_STEPS:
        assert "Probed from controller, which is not on the machine network" in get_next_action(outside, name)
    assert run_checks(site, only="registry,time").report["verdict"] == "incomplete"

    site.groups["preflight_vantage"] = ["helper"]
    with_vantage = run_checks(site)
    assert {with_vantage.steps[name] for name in PATH_STEPS} == {"proved"}
    assert [finding["source"] for finding in with_vantage.get_findings("time.ntp")] == ["helper"]


def test_firewall_of_a_vantage_that_serves_time_is_evaluated(site):
    site.controller = add_time_server(site)
    assert run_checks(site, only="time").steps["time"] == "proved"
    site.controller.filter("iifname eth0 udp dport 123 drop")
    assert "closes UDP port 123" in run_checks(site, only="time").get_text("time.ntp")


def test_secondary_that_cannot_transfer_the_zone_is_not_ready(site):
    site.drop_lines(ZONE, "api-int")
    secondary_config = (
        'options { directory "/var/cache/bind"; recursion no; dnssec-validation no; };\ncontrols { };\n'
        'zone "example.test" { type slave; masters { 192.0.2.2; }; file "copy"; masterfile-format text; };\n'
    )
    files = {NAMED: secondary_config, "/var/cache/bind/copy": site.helper.read(ZONE)}
    secondary = site.add_host("secondary", 53, ssh=False)
    site.edit(NAMED, "notify no;", "notify no; allow-transfer { localhost; };")
    site.serve(secondary, "named", files)
    run = remediate(site, only="dns.api_int", resolvers="192.0.2.2,192.0.2.53")
    assert site.run_dig("api-int.lab.example.test") == ["192.0.2.2"]
    assert run.report["verdict"] == "not_ready"
    assert run.steps["names"] == "broken"
    assert "192.0.2.53 gives the old answer" in run.get_text("dns.api_int")


def test_cache_with_the_old_answer_is_incomplete(site):
    site.edit(ZONE, "api-int.lab IN A 192.0.2.2", "api-int.lab IN A 192.0.2.9")
    cache = site.add_host("cache", 53, ssh=False)
    site.serve(cache, "dnsmasq", {configs.DNSMASQ: "user=root\nno-resolv\nserver=192.0.2.2\n"})
    run = remediate(site, only="dns", resolvers="192.0.2.2,192.0.2.53")
    assert run.report["verdict"] == "incomplete"
    assert run.steps["names"] == "partial"
    assert "192.0.2.53" in get_next_action(run, "names")


@pytest.fixture
def platform_site(build):
    return build(Cluster([], api=5, apps=6), "dnsmasq", ["dnsmasq"], balancer=False)


def test_device_name_hint_is_a_skip(platform_site):
    bmcs = Bmcs(platform_site, VENDORS)
    bmcs.reset()
    bmcs.hosts[11]["rootDeviceHints"] = {"deviceName": "/dev/sdz"}
    bmcs.serve()
    run = run_checks(platform_site, only="bmc")
    (skip,) = run.get_findings(status="skip")
    assert "deviceName" in skip["summary"]
    assert skip["nodes"] == ["node-11"]
    assert run.steps["machine"] == "partial"


def test_esxi_host_in_maintenance_is_a_skip(platform_site):
    site = add_vsphere_records(platform_site)
    site.variables = {"preflight_resolvers": "192.0.2.2"}
    site.groups = {}
    vcenter = LabVcenter(site)
    assert run_checks(site, only="vsphere", skip="dhcp").steps["platform"] == "proved"
    vcenter.run_admin_script('find("/DC0/host/DC0_C0").host[0].EnterMaintenanceMode_Task(0)')
    run = run_checks(site, only="vsphere", skip="dhcp")
    assert run.get_ids("skip") == {"vsphere.esxi"}
    assert run.steps["platform"] == "partial"


def test_iso_boot_is_unseen(site):
    run = run_checks(site, boot="iso")
    assert run.steps["boot"] == "unseen"
    assert "preflight_boot=iso" in get_next_action(run, "boot")


def test_vip_in_use_by_a_host_that_drops_ping_is_found_from_another_subnet(build):
    site = build_ipi_site(build)
    other_host = site.add_host("foreign", 5)
    site.inventory.pop("foreign")
    move_controller_behind_router(site)
    other_host.filter(DROP_PING)
    assert "accepts connections on TCP port 22" in run_checks(site, only="net.vip_free").get_text("net.vip_free")

    other_host.filter("tcp dport 22 drop")
    assert "refuses connections" in run_checks(site, only="net.vip_free").get_text("net.vip_free")

    other_host.filter("ip protocol tcp drop")
    assert [finding["status"] for finding in run_checks(site, only="net.vip_free").get_findings()] == ["skip", "skip"]

    site.append(ZONE, "printer IN A 192.0.2.5")
    site.append(REVERSE, "5 IN PTR printer.example.test.")
    assert "printer.example.test" in run_checks(site, only="net.vip_free").get_text("net.vip_free")


def test_tcp_reset_from_a_router_does_not_mark_addresses_as_used(site):
    move_controller_behind_router(site)
    rule = "ip daddr 192.0.2.10-192.0.2.99 ip protocol tcp reject with tcp reset"
    site.switch.run(f"nft 'add table ip t; add chain ip t f {{ type filter hook forward priority 0; {rule}; }}'")
    (finding,) = run_checks(site, only="net.node_ip_free").get_findings()
    assert finding["status"] == "skip"
    assert finding["nodes"] == [node.name for node in site.cluster.nodes]


def test_missing_boot_file_outside_the_initial_sample_is_found(build):
    site = build(Cluster(make_nodes(masters=1, workers=12)))
    last_worker = site.cluster.nodes[-1]
    hardware = f"hardware ethernet {last_worker.mac};"
    site.edit(configs.DHCPD, hardware, f'{hardware} filename "missing.efi"; next-server 192.0.2.2;')
    sampled = run_checks(site, only="boot,dhcp")
    assert sampled.steps["boot"] == "partial"
    assert "a sample of 12 of 14 nodes" in get_next_action(sampled, "boot")

    netboot.BootServer(site, in_inventory=False)
    run = run_checks(site, only="boot")
    node_names = {name for finding in run.get_findings("boot.loader", "fail") for name in finding["nodes"]}
    assert node_names == {last_worker.name}
