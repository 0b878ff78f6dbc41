"""The life cycle of a cluster, from an unconfigured helper host to retirement."""

import re
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._report import formatting

from tests.integration.repairing import (
    make_compact_cluster,
    remediate_and_assert_changed,
    remediate_directly_and_assert_changed,
    strip_serials,
)
from tests.lab import configs, daemons, fresh, neighbours, netboot
from tests.lab.configs import DHCPD, HAPROXY, ZONE, LabNode
from tests.lab.direct import remediate, run_checks, undo_on_host
from tests.lab.nodes import MockNodes
from tests.lab.site import CHECKOUT

RETIRE_PLAYBOOK = CHECKOUT / "playbooks/retire.yml"
FIRST_CLUSTER = configs.make_nodes(workers=0)
SECOND_CLUSTER = [replace(node, number=node.number + 40) for node in configs.make_nodes(workers=0)]
FAST_VARIABLES = {"only": "dns,lb,dhcp", "timeout": 1}


def build_unconfigured_site(build, *names, **options):
    site = build(make_compact_cluster(), dns=None, dhcp=[], balancer=False)
    fresh.install_daemons(site, *names, **options)
    return site


def get_running_daemons(site):
    return set(site.helper.run("cat /proc/[0-9]*/comm 2> /dev/null; true").split()) & {*daemons.DAEMONS}


@contextmanager
def assert_first_cluster_stays_reachable(site):
    """Run a master of the first cluster, and poll its machine config server through the balancer during the block."""
    host = neighbours.add_machine(site, 11, FIRST_CLUSTER[1].mac)
    host.run("ip address add 192.0.2.99/24 dev eth0")
    nodes = MockNodes(host, site.directory)
    responses = []
    stop_event = threading.Event()
    nodes.set_running(FIRST_CLUSTER[1])

    def send_request():
        return nodes.send_request("192.0.2.99", "192.0.2.2", 22623, "api-int.lab.example.test")

    def poll_until_stopped():
        while not stop_event.wait(0.2):
            responses.append(send_request())

    neighbours.wait_until_up(site, "lab-machine-config", "master-0")
    thread = threading.Thread(target=poll_until_stopped)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
        nodes.set_running()
    assert responses.count("master-0:22623") > 20
    assert send_request() != "master-0:22623"
    # After a reload, HAProxy treats all members as up until their first health check.
    assert "ConnectionRefusedError" not in responses
    assert set(responses) & {f"{node.name}:22623" for node in SECOND_CLUSTER[2:]} == set()


def retire_and_assert_ready(site, names, **variables):
    run = remediate(site, retire=names, **variables)
    assert run.report["verdict"] == "ready"
    assert {status for _, _, status in run.changes} == {"changed"}
    return run


@pytest.mark.rest_in_soak
@pytest.mark.parametrize("servers", [("named", "dhcpd"), ("dnsmasq",), ("named", "kea-dhcp4")], ids=str)
def test_second_cluster_life_cycle_leaves_first_cluster_unchanged(build, servers):
    site = build_unconfigured_site(build, *servers, "haproxy")
    site.variables |= {f"preflight_{key}": value for key, value in FAST_VARIABLES.items()}
    assert remediate_directly_and_assert_changed(site).report["verdict"] == "ready"
    offer = site.request_offer(FIRST_CLUSTER[1].mac)
    assert get_running_daemons(site) == {*servers, "haproxy"}
    assert "192.0.2.11" in str(offer)
    before = strip_serials(site.read_server_files())

    with assert_first_cluster_stays_reachable(site):
        site.helper.run("ip address add 192.0.2.5/24 dev eth0")
        fresh.set_cluster_plan(site, "two", 5, SECOND_CLUSTER)
        remediate_directly_and_assert_changed(site)
        assert site.helper.read(HAPROXY).count("bind 192.0.2.5:") == 4

        retire_and_assert_ready(site, "bootstrap")
        assert site.run_dig("bootstrap.two.example.test") == []
        assert "192.0.2.50" not in str(site.read_server_files())

        scaled_nodes = [*SECOND_CLUSTER[1:], LabNode("worker-0", "worker", 61), LabNode("worker-1", "worker", 62)]
        fresh.set_cluster_plan(site, "two", 5, scaled_nodes)
        site.variables |= {"preflight_phase": "installed", "preflight_ingress_nodes": "worker-0,worker-1"}
        site.variables["preflight_skip"] = "lb.reachable,lb.backend_health"
        remediate_directly_and_assert_changed(site, fix="lb.members")
        assert re.findall(r"192.0.2.([56]\d):443", site.helper.read(HAPROXY)) == ["61", "62"]

        retire_and_assert_ready(site, "master-1")
        scaled_nodes[1] = LabNode("master-3", "master", 54)
        fresh.set_cluster_plan(site, "two", 5, scaled_nodes)
        remediate_directly_and_assert_changed(site)
        assert site.run_dig("-x", "192.0.2.54") == ["master-3.two.example.test."]
        assert site.run_dig("-x", "192.0.2.52") == []

        retire_and_assert_ready(site, "two.example.test")
        assert site.run_dig("api.lab.example.test") == ["192.0.2.2"]
        assert site.request_offer(FIRST_CLUSTER[1].mac) == offer
    serial = re.compile(rb"\( \d+ ")
    after = strip_serials(site.read_server_files())
    assert {path: serial.sub(b"", text) for path, text in after.items()} == {
        path: serial.sub(b"", text) for path, text in before.items()
    }


@pytest.mark.parametrize(
    ("servers", "rhel", "started"),
    [
        (("named", "kea-dhcp4"), True, ("named", "kea-dhcp4")),
        (("dnsmasq",), True, ()),
        pytest.param(("named", "dhcpd"), True, (), marks=pytest.mark.soak),
        pytest.param(("dnsmasq", "dhcpd"), True, ("dnsmasq", "haproxy"), marks=pytest.mark.soak),
        pytest.param(("named", "dhcpd"), False, ("named", "haproxy"), marks=pytest.mark.soak),
        pytest.param(("dnsmasq",), False, ("dnsmasq",), marks=pytest.mark.soak),
    ],
    ids=str,
)
def test_service_setup_is_applied_and_undone(build, servers, rhel, started):
    site = build_unconfigured_site(build, *servers, "haproxy", rhel=rhel)
    for name in started:
        site.helper.run(f"/etc/init.d/{name} start; sleep 1")
    before = site.read_server_files()
    assert remediate_directly_and_assert_changed(site, **FAST_VARIABLES).report["verdict"] == "ready"
    assert "lab.example.test" in str(site.request_offer(FIRST_CLUSTER[1].mac))
    assert "EST5EDT" not in str(site.request_offer(FIRST_CLUSTER[1].mac))
    if "named" in servers and rhel:
        site.controller.run("ip address add 198.51.100.3/24 dev eth0")
        site.helper.run("ip route add 198.51.100.0/24 dev eth0")
        assert site.run_dig("-b", "198.51.100.3", "api.lab.example.test") == []
    assert not undo_on_host(site.helper).get("failed")
    assert get_running_daemons(site) == set(started)
    assert site.read_server_files() == before


@pytest.mark.soak
def test_service_setup_under_systemd_and_firewalld(build):
    site = build(make_compact_cluster(), systemd=True)
    site.helper.run("systemctl disable --now named dhcpd haproxy; firewall-cmd --remove-service=dns")
    for unit in ("named", "dhcpd"):
        site.helper.run(f"printf '[Install]\\nWantedBy=lab.target\\n' >> /etc/systemd/system/{unit}.service")
    named = fresh.RHEL["/etc/named.conf"].replace("/var/cache/bind", "/var/named").partition("include")[0]
    for path, text in {"/etc/named.conf": named, DHCPD: fresh.RHEL[DHCPD], HAPROXY: fresh.RHEL[HAPROXY]}.items():
        site.helper.write(path, text)
    site.helper.run("systemctl daemon-reload; rm /var/named/*")
    states = "for verb in is-active is-enabled; do systemctl $verb named dhcpd haproxy; done; true"
    variables = {"gateway": "192.0.2.1", "start_services": True, **FAST_VARIABLES}
    assert "would be started and enabled" in site.remediate("--check", **variables).change_messages
    assert remediate_and_assert_changed(site, **variables).report["verdict"] == "ready"
    assert set(site.helper.run(states).split()) == {"active", "enabled"}
    assert site.undo().status == 0
    assert set(site.helper.run(states).split()) <= {"inactive", "failed", "disabled"}


def test_dhcp_server_is_not_started_if_another_responds(build):
    site = build_unconfigured_site(build, "dhcpd")
    other = site.add_host("other", 4, ssh=False)
    site.serve(other, "dhcpd", site.cluster.render_dhcpd())
    before = site.read_server_files()
    run = remediate(site, only="dhcp", timeout=1)
    assert "192.0.2.4 already answers" in run.get_text("dhcp.offer", "warn")
    assert run.changes == []
    # If the vantage receives no offer, the DHCPDISCOVER that the server itself sends decides.
    site.controller.run("ip address flush dev eth0")
    run = remediate(site, only="dhcp", timeout=1, resolvers="192.0.2.2")
    assert "192.0.2.4 already answers" in run.change_messages
    assert get_running_daemons(site) == set()
    assert site.read_server_files() == before
    site.helper.run("ip address add 198.51.100.2/24 dev eth0")
    site.helper.write(DHCPD, "subnet 198.51.100.0 netmask 255.255.255.0 { range 198.51.100.9 198.51.100.19; }\n")
    assert (
        "would also serve 198.51.100.0/24"
        in remediate(site, only="dhcp", timeout=1, resolvers="192.0.2.2").change_messages
    )


def test_address_of_first_cluster_gets_no_second_listener(site):
    site.helper.run("ip address add 192.0.2.5/24 dev eth0")
    site.append(ZONE, "*.apps.old IN A 192.0.2.5")
    before = site.helper.read(HAPROXY)
    fresh.set_cluster_plan(site, "two", 5, SECOND_CLUSTER)
    assert "is also *.apps.old.example.test" in remediate(site, only="lb").change_messages
    site.install_config["baseDomain"] = "other.test"
    assert "is also *.apps.old.example.test" in remediate(site, only="lb").change_messages
    site.edit(ZONE, "api.lab IN A 192.0.2.2", "api.lab IN A 192.0.2.5")
    del site.groups["dns_servers"]
    assert "is also api.lab.example.test" in remediate(site, only="lb").change_messages
    fresh.set_cluster_plan(site, "two", 2, SECOND_CLUSTER)
    assert "may belong to another service" in remediate(site, only="lb").change_messages
    assert site.helper.read(HAPROXY) == before


def test_retire_removes_only_verified_entries_and_is_undone(build):
    server = netboot.BootServer(build(make_compact_cluster(), "named", ["dhcpd"]))
    site = server.site
    menu = netboot.get_pxelinux_path(FIRST_CLUSTER[0])
    bootstrap_host = neighbours.add_machine(site, 10, FIRST_CLUSTER[0].mac)
    site.edit(DHCPD, FIRST_CLUSTER[2].mac, "52:54:00:00:09:99")
    before = strip_serials(site.read_server_files())
    mode = site.helper.path(menu).stat().st_mode
    run = remediate(site, retire="bootstrap")
    assert run.failed == {"retire.in_use"}
    assert run.changes == []
    assert "answers ARP" in run.get_text("retire.in_use")
    bootstrap_host.run("ip link set eth0 down")

    dry_run = site.run_playbook(RETIRE_PLAYBOOK, "--check", "--diff", retire="bootstrap,master-1")
    assert [role for role, _, _ in dry_run.changes] == ["fix_haproxy", "fix_boot", "fix_dhcp", "fix_dns"]
    assert dry_run.status == 2
    assert strip_serials(site.read_server_files()) == before
    assert "-host bootstrap" in dry_run.output
    run = site.run_playbook(RETIRE_PLAYBOOK, retire="bootstrap,master-1")
    assert run.status == 2
    assert run.faults == {"retire.dhcp": "warn"}
    assert "INCOMPLETE: bootstrap, master-1" in run.output
    assert "bootstrap" not in str(site.read_server_files())
    assert "52:54:00:00:09:99" in site.helper.read(DHCPD)
    assert not site.helper.is_successful(f"test -e {menu} || test -e {netboot.WWW}/bootstrap.ign")
    assert site.helper.is_successful(
        f"test -e {netboot.get_pxelinux_path(FIRST_CLUSTER[1])} -a -e {netboot.WWW}/master.ign"
    )

    assert not undo_on_host(site.helper).get("failed")
    assert strip_serials(site.read_server_files()) == before
    assert site.helper.path(menu).stat().st_mode == mode
    assert site.run_dig("bootstrap.lab.example.test") == ["192.0.2.10"]


def test_mistyped_or_copied_plan_retires_nothing(build):
    site = build(dns="dnsmasq", dhcp=["dnsmasq"])
    before = site.read_server_files()
    *others, first, second = site.cluster.nodes
    for name, nodes, retire, expected_message in (
        ("lab", [*others, replace(first, number=second.number)], "worker-0", "worker-0.lab.example.test is 192.0.2.21"),
        ("two", site.cluster.nodes, "two.example.test", "192.0.2.10 is bootstrap.lab.example.test"),
    ):
        fresh.set_cluster_plan(site, name, 2, nodes)
        assert expected_message in remediate(site, retire=retire).get_text("retire.in_use")
        assert site.read_server_files() == before
    fresh.set_cluster_plan(site, "lab", 2, site.cluster.nodes)
    assert "RETIRED: bootstrap" in formatting.format_closing_line(retire_and_assert_ready(site, "bootstrap").report)


def test_retire_keeps_dns_record_referenced_by_foreign_pool(site):
    site.append(HAPROXY, "listen metrics\n    bind *:9100\n    server w worker-1.lab.example.test:9100")
    run = remediate(site, retire="worker-1")
    assert run.failed == {"retire.balancer", "retire.dhcp", "retire.dns"}
    assert "may not belong to this cluster" in run.get_text("retire.balancer")
    assert site.run_dig("worker-1.lab.example.test") == ["192.0.2.22"]


def test_report_explains_unmet_fix_requests(site):
    run = remediate(site, only="lb", fix="lb.bootstrap_removed,lb.balance,dns.wildcard")
    reasons = {entry["id"]: entry["reason"] for entry in run.report["not_repaired"]}
    assert "preflight_phase=installed" in reasons["lb.bootstrap_removed"]
    assert "leaves" in reasons["dns.wildcard"]
    assert "nothing to repair" in reasons["lb.balance"]
    assert run_checks(site, only="lb").failed == set()
