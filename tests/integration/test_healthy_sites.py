"""Healthy sites produce no false positives."""

import pytest

from tests.lab.configs import DHCPD, HAPROXY, ZONE, Cluster, make_nodes
from tests.lab.outbound import LabMirror, add_proxy, add_time_server

# Without this, lb.members correctly warns that the schedulable masters are not in the ingress pools.
INGRESS_VARIABLES = {"ingress_nodes": "worker-0,worker-1"}


def assert_ready(run, warned=()):
    assert run.failed == set()
    assert run.warned == set(warned)
    assert run.report["verdict"] == "ready"
    assert run.status == 0


@pytest.mark.parametrize(
    ("families", "dns", "dhcp"),
    [
        pytest.param((4,), "named", ["dhcpd"], id="BIND and dhcpd"),
        pytest.param((4,), "dnsmasq", ["dnsmasq"], id="dnsmasq"),
        pytest.param((4,), "named", ["kea-dhcp4"], id="BIND and Kea"),
        pytest.param((4, 6), "named", ["dhcpd", "dhcpd6"], id="dual-stack dhcpd"),
        pytest.param((4, 6), "named", ["kea-dhcp4", "kea-dhcp6"], id="dual-stack Kea"),
        pytest.param((4, 6), "dnsmasq", ["dnsmasq"], id="dual-stack dnsmasq"),
        pytest.param((6,), "named", ["dhcpd6"], id="IPv6 dhcpd"),
    ],
)
def test_every_check_passes(build, families, dns, dhcp):
    site = build(Cluster(families=families), dns, dhcp)
    run = site.run_preflight(only="dns,lb,dhcp", **INGRESS_VARIABLES)
    assert_ready(run)
    assert run.get_ids("skip") == set()
    assert len(run.get_ids("pass")) == 26


def test_disconnected_site_passes_all_areas(site):
    LabMirror(site)
    add_proxy(site)
    add_time_server(site)
    run = site.run_preflight(**INGRESS_VARIABLES)
    assert_ready(run)
    assert run.get_ids("skip") == set()
    assert len(run.get_ids("pass")) == 54


def test_compact_cluster_is_ready(build):
    assert_ready(build(Cluster(make_nodes(workers=0))).run_preflight())


def test_cluster_with_infra_nodes_is_ready(build):
    assert_ready(build(Cluster(make_nodes(infra=2))).run_preflight())


@pytest.mark.parametrize("listed", [pytest.param(True, id="listed nodes"), pytest.param(False, id="inferred nodes")])
def test_single_node_needs_no_balancer(build, listed):
    site = build(Cluster(make_nodes(1, 0, bootstrap=False), api=11, apps=11), balancer=False)
    site.variables = {"preflight_nodes": site.variables["preflight_nodes"]} if listed else {}
    run = site.run_preflight()
    assert_ready(run)
    assert not [finding for finding in run.get_findings() if finding["id"].startswith("lb.")]


def test_static_addressing_has_no_dhcp_findings(build):
    site = build(dhcp=[])
    del site.groups["dhcp_servers"]
    run = site.run_preflight(addressing="static", **INGRESS_VARIABLES)
    assert_ready(run)
    assert not [finding for finding in run.get_findings() if finding["id"].startswith("dhcp.")]


def test_undeclared_static_addressing_is_incomplete(build):
    run = build(dhcp=[]).run_preflight(timeout=1)
    assert run.failed == set()
    assert run.report["verdict"] == "incomplete"
    assert run.status == 2
    assert "preflight_addressing=static" in run.get_text("dhcp.offer", "skip")


@pytest.mark.parametrize("listed", [pytest.param(True, id="listed nodes"), pytest.param(False, id="inferred nodes")])
def test_missing_machine_network_is_inferred(site, listed):
    del site.install_config["networking"]["machineNetwork"]
    site.variables = site.variables if listed else {}
    run = site.run_preflight()
    assert_ready(run, {"lb.members", "config.machine_network"})
    assert run.report["plan"]["networks"] == ["192.0.2.0/24"]
    assert "dhcp.offer" in run.get_ids("pass")


def test_balancer_outside_the_inventory_is_ready(site):
    del site.groups["load_balancers"]
    run = site.run_preflight()
    assert_ready(run)
    assert len(run.get_findings("lb.reachable", "pass")) == 4
    assert "load_balancers" in run.get_text("lb.members", "skip")


def test_unprivileged_run_evaluates_the_config_files(site):
    site.inventory["helper"]["ansible_user"] = "admin"
    site.edit(DHCPD, "default-lease-time 14400", "default-lease-time 600")
    run = site.run_preflight(privileged=False, **INGRESS_VARIABLES)
    assert_ready(run, {"dhcp.lease_time"})
    assert "needs root" in run.get_text("dhcp.offer", "skip")
    assert "needs root" in run.get_text("lb.firewall", "skip")
    assert "as configured" in run.get_text("dhcp.lease_time", "warn")


def test_unreadable_files_are_skipped(site):
    site.inventory["helper"]["ansible_user"] = "admin"
    site.helper.run(f"chmod 600 {HAPROXY} {DHCPD} {ZONE}")
    run = site.run_preflight()
    assert run.report["verdict"] == "incomplete"
    assert run.status == 2
    assert "--become" in run.report["reason"]
    for check in ("lb.listener", "dhcp.pool", "dns.zone"):
        assert "--become" in run.get_text(check, "skip")


def test_become_on_vantage_and_installer_skips_nothing(site):
    site.add_host("bastion", 4, "installer")
    site.add_host("probe", 5, "preflight_vantage")
    for host_variables in site.inventory.values():
        host_variables.update(ansible_user="admin", ansible_become=True)
    site.controller.write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
    add_time_server(site)
    run = site.run_preflight(privileged=False, **INGRESS_VARIABLES)
    assert_ready(run)
    assert run.get_ids("skip") == set()


def test_failed_become_skips_only_checks_that_need_root(site):
    site.inventory["helper"].update(ansible_user="admin", ansible_become=True)
    site.helper.write("/etc/sudoers", "root ALL=(ALL) ALL\n")
    run = site.run_preflight(**INGRESS_VARIABLES)
    assert_ready(run)
    assert "lb.listener" in run.get_ids("pass")
    assert "Fix become on" in run.get_text("lb.firewall", "skip")


@pytest.mark.parametrize(
    "daemons",
    [
        pytest.param(["dhcpd", "dhcpd6"], id="dhcpd"),
        pytest.param(["kea-dhcp4", "kea-dhcp6"], id="Kea"),
        pytest.param(["dnsmasq"], id="dnsmasq"),
    ],
)
@pytest.mark.rest_in_soak
def test_vantage_on_the_dhcp_server_receives_offers(build, daemons):
    site = build(Cluster(families=(4, 6)), "dnsmasq", daemons)
    site.groups["preflight_vantage"] = ["helper"]
    run = site.run_preflight(**INGRESS_VARIABLES)
    assert_ready(run)
    assert run.get_findings("dhcp.offer", "pass")


def test_ipi_needs_no_api_int_and_no_balancer(build):
    site = build(Cluster([], api=5, apps=6), balancer=False)
    site.drop_lines(ZONE, "api-int")
    site.variables = {}
    site.install_config |= {
        "platform": {"vsphere": {"apiVIPs": ["192.0.2.5"], "ingressVIPs": ["192.0.2.6"]}},
        "controlPlane": {"replicas": 3},
        "compute": [{"name": "worker", "replicas": 3}],
    }
    run = site.run_preflight(only="dns,lb,dhcp")
    assert_ready(run)
    assert not {"dns.api_int", "dns.node", "dns.ptr", "lb.reachable"} & run.get_ids("pass", "skip")


def test_ipi_checks_a_user_managed_balancer(site):
    site.drop_lines(ZONE, "api-int")
    site.variables = {"preflight_nodes": site.variables["preflight_nodes"]}
    vips = {"apiVIPs": ["192.0.2.2"], "ingressVIPs": ["192.0.2.2"], "loadBalancer": {"type": "UserManaged"}}
    site.install_config |= {"platform": {"baremetal": vips}, "compute": [{"name": "worker", "replicas": 2}]}
    run = site.run_preflight()
    assert_ready(run)
    assert {"lb.reachable", "lb.members"} <= run.get_ids("pass")


def test_install_config_alone_is_enough_to_find_faults(site):
    site.groups = {}
    site.variables = {}
    site.skipped = ["registry", "time"]
    healthy = site.run_preflight()
    assert_ready(healthy)
    expected_ids = {"dns.api", "dns.api_int", "dns.apps", "lb.reachable", "dhcp.offer", "dhcp.options"}
    assert expected_ids <= healthy.get_ids("pass")

    site.drop_lines(ZONE, "api-int")
    site.drop_section("ignition")
    site.edit(DHCPD, "default-lease-time 14400", "default-lease-time 600")
    broken = site.run_preflight()
    assert broken.failed == {"dns.api_int"}
    assert broken.warned == {"lb.reachable", "dhcp.lease_time"}
