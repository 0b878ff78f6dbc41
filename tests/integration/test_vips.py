"""Conflicts that break a VIP: another host with the address, the DHCP range, and another router's VRRP ID."""

import pytest

from tests.lab import daemons
from tests.lab.configs import DHCPD, Cluster, make_nodes
from tests.lab.direct import run_checks

# The router IDs of the cluster "lab", as computed by baremetal-runtimecfg itself.
API_ID = 51
INGRESS_ID = 146


def build_ipi_site(build, family=4):
    site = build(Cluster([], (family,), api=5, apps=6), dhcp=["dhcpd"] if family == 4 else [], balancer=False)
    vips = {"apiVIPs": site.cluster.get_addresses(5), "ingressVIPs": site.cluster.get_addresses(6)}
    site.variables = {}
    site.install_config["platform"] = {"baremetal": vips}
    return site


@pytest.mark.parametrize(
    ("family", "privileged"),
    [
        pytest.param(4, True, id="IPv4"),
        pytest.param(4, False, id="IPv4 unprivileged"),
        pytest.param(6, True, id="IPv6"),
    ],
)
def test_vip_in_use_by_a_host_that_drops_ping_fails(build, family, privileged):
    site = build_ipi_site(build, family)
    variables = {"only": "net.vip_free", "privileged": privileged}
    assert {finding["status"] for finding in run_checks(site, **variables).get_findings()} == {"pass"}
    other_host = site.add_host("foreign", 5, ssh=False)
    other_host.filter("icmp type echo-request drop; icmpv6 type echo-request drop")
    # The kernel may still be waiting for a reply to the first request.
    site.controller.run("ip neighbour flush nud all dev eth0")
    (finding,) = run_checks(site, **variables).get_findings(status="fail")
    assert finding["subject"] == site.cluster.get_addresses(5)[0]
    assert other_host.run("cat /sys/class/net/eth0/address").strip() in finding["observed"]
    assert run_checks(site, phase="bootstrap", **variables).get_findings() == []


def test_unanswered_probe_from_another_link_is_skipped(build):
    site = build_ipi_site(build)
    site.controller.run(
        "ip address flush dev eth0 && ip address add 203.0.113.3/24 dev eth0 && ip route add default dev eth0"
    )
    site.add_host("foreign", 5, ssh=False).run("ip route add default dev eth0")
    run = run_checks(site, only="net.vip_free,net.vrrp")
    assert [(finding["id"], finding["status"]) for finding in run.get_findings()] == [
        ("net.vip_free", "fail"),
        ("net.vip_free", "skip"),
        ("net.vrrp", "skip"),
    ]


def test_vip_in_the_dhcp_range_fails(build):
    site = build_ipi_site(build)
    site.edit(DHCPD, "range 192.0.2.100", "range 192.0.2.6")
    run = run_checks(site, only="dhcp.pool")
    assert run.faults == {"dhcp.pool": "fail"}
    assert "192.0.2.6" in run.get_text("dhcp.pool")


def add_vrrp_router(site, host_id, router_id):
    host = site.add_host(f"router{host_id}", host_id, ssh=False)
    daemons.start_keepalived(host, router_id, *site.cluster.get_addresses(host_id + 1))
    return host


@pytest.mark.parametrize("family", [4, 6])
def test_vrrp_collision_is_found_despite_the_vantage_firewall(build, family):
    site = build_ipi_site(build, family)
    site.controller.filter("meta l4proto 112 drop")
    add_vrrp_router(site, 60, 52)
    assert run_checks(site, only="net.vrrp").get_ids("pass") == {"net.vrrp"}
    conflicting_router = add_vrrp_router(site, 70, API_ID if family == 4 else INGRESS_ID)
    (finding,) = run_checks(site, only="net.vrrp").get_findings(status="fail")
    assert finding["subject"] in conflicting_router.run("ip address")
    assert site.cluster.get_addresses(71)[0] in finding["observed"]
    site.install_config["metadata"]["name"] = finding["remedy"].split(": ")[1].split()[0]
    assert run_checks(site, only="net.vrrp").get_ids("pass") == {"net.vrrp"}
    assert "needs root" in run_checks(site, only="net.vrrp", privileged=False).get_text("net.vrrp", "skip")


def test_node_address_in_use_warns_unless_the_mac_matches(build):
    site = build(Cluster(make_nodes(workers=0)), dhcp=[], balancer=False)
    other_host = site.add_host("foreign", 11, ssh=False)
    run = run_checks(site, only="net.node_ip_free")
    assert run.faults == {"net.node_ip_free": "warn"}
    assert "master-0" in run.get_text("net.node_ip_free", "warn")
    other_host.run(f"ip link set eth0 address {site.cluster.nodes[1].mac}")
    assert run_checks(site, only="net.node_ip_free").get_ids("pass") == {"net.node_ip_free"}
