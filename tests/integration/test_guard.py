"""An error in the plan changes nothing for other machines, and the report names their owner."""

import pytest

from tests.integration.repairing import API_INT, MAC_0
from tests.lab import direct
from tests.lab.configs import DHCPD, DOMAIN, HAPROXY, REVERSE, ZONE
from tests.lab.neighbours import (
    Neighbours,
    add_machine,
    add_over_omapi,
    make_mac,
    start_mock_server,
    update_planned_node,
    wait_until_up,
)

API_NAMES = [f"api.{DOMAIN}", API_INT]


def get_owners(run):
    return {owner for change in run.report["changes"] for owner in change["holders"]}


def test_address_of_live_machine_is_blocked_until_taken_over(site):
    neighbours = Neighbours(site).add_wiki(reserved=False, pooled=False).start()
    site.drop_lines(ZONE, "api-int")
    update_planned_node(site, "worker-0", ip="192.0.2.60")
    before = neighbours.capture_served_state()
    files = site.read_server_files()

    dry_run = site.remediate("--check")
    assert dry_run.status == 2
    assert get_owners(dry_run) == {"wiki.example.test"}
    run = site.remediate()
    assert run.status == 2
    assert get_owners(run) == {"wiki.example.test"}
    assert neighbours.capture_served_state() == before
    assert "add 192.0.2.60 to preflight_take_over" in " ".join(run.output.split())
    assert make_mac(60) in run.change_messages
    assert {path for path, text in site.read_server_files().items() if text != files[path]} == {ZONE}
    assert site.run_dig(API_INT) == ["192.0.2.2"]
    assert site.run_dig(f"worker-0.{DOMAIN}") == ["192.0.2.21"]

    take_over_run = site.remediate(take_over="192.0.2.60")
    assert take_over_run.status == 0
    assert site.run_dig("-x", "192.0.2.60") == [f"worker-0.{DOMAIN}."]


@pytest.mark.parametrize("only", ["dns.ptr", "dhcp.reservation", "lb.members"])
def test_conflict_is_detected_for_any_selected_check(site, only):
    Neighbours(site).add_wiki(reserved=False, pooled=False).start()
    update_planned_node(site, "worker-0", ip="192.0.2.60")
    files = site.read_server_files()
    assert get_owners(direct.remediate(site, only=only)) == {"wiki.example.test"}
    assert site.read_server_files() == files


@pytest.mark.parametrize(
    ("node_overrides", "owner"),
    [
        ({"ip": "192.0.2.60", "mac": ""}, "wiki.example.test"),
        ({"ip": "192.0.2.60", "mac": make_mac(60)}, "wiki.example.test"),
        ({"ip": "192.0.2.65"}, "printer.example.test"),
        ({"ip": "192.0.2.1"}, "52:54:00:00:ff:01"),
        ({"ip": "192.0.2.69"}, "wiki/green"),
        ({"mac": make_mac(60)}, "wiki.example.test"),
        ({"mac": make_mac(65)}, "printer.example.test"),
        ({"name": "wiki.example.test"}, "192.0.2.60"),
    ],
    ids=str,
)
def test_plan_error_names_owner_and_changes_no_file(site, node_overrides, owner):
    Neighbours(site).add_wiki().add_printer().start()
    next(node for node in site.variables["preflight_nodes"] if node["name"] == "worker-0").update(node_overrides)
    files = site.read_server_files()
    assert owner in get_owners(direct.remediate(site))
    assert site.read_server_files() == files


@pytest.mark.parametrize("node_overrides", [{"ip": "192.0.2.60", "mac": make_mac(60)}, {"ip": "192.0.2.69"}], ids=str)
def test_owner_is_detected_directly_after_reload(site, node_overrides):
    site.drop_section("ignition")
    neighbours = Neighbours(site).add_wiki().start()
    before = neighbours.capture_served_state()
    update_planned_node(site, "worker-0", **node_overrides)
    run = direct.remediate(site)
    assert get_owners(run)
    assert "changed" in {status for _, _, status in run.changes}
    assert neighbours.capture_served_state() == before
    assert site.helper.read(HAPROXY).count(node_overrides["ip"]) == 1


def test_mac_completed_from_foreign_reservation_is_blocked(site):
    site.edit(DHCPD, "14400", "600")
    neighbours = Neighbours(site).add_wiki().start()
    update_planned_node(site, "worker-0", ip="192.0.2.60", mac="")
    before = neighbours.capture_served_state()
    assert get_owners(direct.remediate(site)) == {"wiki.example.test"}
    assert neighbours.capture_served_state() == before
    assert site.request_offer(MAC_0)["lease"] == 86400


def test_reservation_is_taken_over_on_request(site):
    Neighbours(site).add_printer().start()
    update_planned_node(site, "worker-0", ip="192.0.2.65")
    assert get_owners(direct.remediate(site, take_over="192.0.2.66"))
    assert direct.remediate(site, take_over="192.0.2.65").failed == set()
    assert site.request_offer("52:54:00:00:00:21")["address"] == "192.0.2.65"
    assert "printer" not in site.helper.read(DHCPD)


def test_reservation_added_over_omapi_blocks_its_address(site):
    add_over_omapi(site, "satellite-host", 66)
    update_planned_node(site, "worker-0", ip="192.0.2.66")
    files = site.read_server_files()
    assert get_owners(direct.remediate(site)) == {"satellite-host"}
    assert site.read_server_files() == files
    run = site.run_role("fix_dhcp", reservations=[{"name": "new", "mac": make_mac(99), "address": "192.0.2.66"}])
    assert run.status == 2
    assert "was added over OMAPI" in run.output
    assert site.read_server_files() == files


@pytest.mark.parametrize("api_address", ["192.0.2.2", "192.0.2.5"], ids=["new address", "same address"])
def test_copied_config_of_live_cluster_blocks_all_edits(site, api_address):
    site.edit(HAPROXY, "bind *:", "bind 192.0.2.2:")
    neighbours = Neighbours(site).add_production_cluster().start()
    site.install_config["metadata"]["name"] = "prod"
    before = neighbours.capture_served_state()
    files = site.read_server_files()
    run = site.remediate(api_address=api_address)
    assert run.status == 2
    assert get_owners(run) == {"the cluster at 192.0.2.5"}
    assert neighbours.capture_served_state() == before
    assert site.read_server_files() == files
    assert "IN A" not in "".join(finding["remedy"] for finding in run.get_findings(status="fail"))

    direct.remediate(site, only="dns.api,dns.node", take_over="prod.example.test")
    assert site.run_dig("api.prod.example.test") + site.run_dig("master-0.prod.example.test") == [
        "192.0.2.2",
        "192.0.2.11",
    ]


def test_ingress_address_of_live_machine_is_blocked(site):
    Neighbours(site).add_wiki().start()
    files = site.read_server_files()
    run = direct.remediate(site, ingress_address="192.0.2.60")
    assert get_owners(run) == {"wiki.example.test"}
    assert site.read_server_files() == files


def test_api_address_of_powered_off_machine_is_blocked(site):
    Neighbours(site).add_printer().start()
    assert get_owners(direct.remediate(site, only="dns", api_address="192.0.2.65")) == {"printer.example.test"}


def test_mac_of_powered_off_machine_with_worker_name_is_blocked(site):
    site.drop_lines(DHCPD, "worker-0")
    neighbours = Neighbours(site)
    neighbours.add_name("jenkins-worker", 63)
    neighbours.add_reservation("jenkins-worker", 63)
    before = neighbours.start().capture_served_state()
    update_planned_node(site, "worker-0", mac=make_mac(63))
    assert get_owners(direct.remediate(site, only="dhcp")) == {"jenkins-worker.example.test"}
    assert neighbours.capture_served_state() == before


@pytest.mark.parametrize(
    ("name", "has_ptr", "phase"),
    [("worker-0.ci", True, "before"), ("wiki", False, "installed")],
    ids=["with PTR", "installed, without PTR"],
)
def test_live_machine_blocks_node_without_planned_mac(site, name, has_ptr, phase):
    add_machine(site, 60)
    neighbours = Neighbours(site)
    neighbours.add_name(name, 60, has_ptr)
    neighbours.start()
    update_planned_node(site, "worker-0", ip="192.0.2.60", mac="")
    files = site.read_server_files()
    assert get_owners(direct.remediate(site, only="dns,lb", phase=phase)) == {f"{name}.example.test"}
    assert site.read_server_files() == files


def test_api_name_of_live_web_server_is_blocked(site):
    start_mock_server(add_machine(site, 60), 60, 443, ["api.shop.example.test"])
    neighbours = Neighbours(site)
    neighbours.add_name("api.shop", 60)
    before = neighbours.start().capture_served_state()
    site.install_config["metadata"]["name"] = "shop"
    assert get_owners(direct.remediate(site, only="dns")) == {"192.0.2.60"}
    assert neighbours.capture_served_state() == before


def test_installed_cluster_needs_no_bootstrap_entries(site):
    for path in (ZONE, REVERSE, DHCPD, HAPROXY):
        site.drop_lines(path, "bootstrap")
    run = direct.remediate(site, only="dns,dhcp,lb.members", phase="installed")
    assert run.changes == []
    assert run.failed == set()


def test_stale_entries_of_removed_machines_are_repaired(site):
    """An earlier cluster of this name is gone, and so is a host that had a worker's address."""
    site.helper.run("ip address add 192.0.2.5/24 dev eth0")
    site.edit(ZONE, "A 192.0.2.2\n", "A 192.0.2.5\n", restart=False)
    site.edit(ZONE, "192.0.2.11", "192.0.2.71", restart=False)
    site.append(REVERSE, f"71 IN PTR master-0.{DOMAIN}.", restart=False)
    site.edit(REVERSE, f"worker-0.{DOMAIN}", "gone.example.test", restart=False)
    site.append(ZONE, "gone IN A 192.0.2.21")
    site.edit(DHCPD, "host worker-1 ", "host ocp-w1 ", restart=False)
    site.edit(DHCPD, "192.0.2.22", "192.0.2.72")
    assert direct.remediate(site).failed == set()
    assert site.run_dig("-x", "192.0.2.21") == [f"worker-0.{DOMAIN}."]
    assert site.run_dig(API_INT) == ["192.0.2.2"]


def test_entries_of_reinstalled_nodes_are_repaired(site):
    """One still runs under its old name, one has booted on a wrong address, and one's record is mistyped."""
    add_machine(site, 11, MAC_0)
    add_machine(site, 72, "52:54:00:00:00:22")
    Neighbours(site).add_wiki().start()
    site.edit(REVERSE, f"master-0.{DOMAIN}", "old.example.test", restart=False)
    site.edit(ZONE, "192.0.2.21", "192.0.2.60", restart=False)
    site.append(ZONE, "old IN A 192.0.2.11")
    site.edit(DHCPD, "192.0.2.22", "192.0.2.72")
    assert direct.remediate(site).failed == set()
    assert site.run_dig("-x", "192.0.2.11") == [f"master-0.{DOMAIN}."]
    assert site.run_dig("wiki.example.test") == ["192.0.2.60"]


def test_parent_wildcard_to_live_api_is_no_conflict(site):
    site.edit(HAPROXY, "bind *:", "bind 192.0.2.2:")
    site.drop_lines(ZONE, ".lab ")
    neighbours = Neighbours(site).add_production_cluster()
    neighbours.add_name("*", 5, pointer=False)
    before = neighbours.start().capture_served_state()
    assert direct.remediate(site).failed == set()
    assert neighbours.capture_served_state() == before


@pytest.mark.parametrize("evidence_source", ["log", "api"])
def test_bootstrap_is_not_restored_after_it_completed(site, evidence_source):
    site.drop_lines(HAPROXY, "server bootstrap")
    site.drop_lines(ZONE, "api-int")
    if evidence_source == "log":
        (site.directory / ".openshift_install.log").write_text('level=info msg="Install complete!"\n')
    else:
        start_mock_server(add_machine(site, 11, MAC_0), 11, 6443, API_NAMES)
        wait_until_up(site, "api", "master-0")
    run = direct.remediate(site, only="dns,lb", take_over="bootstrap.lab.example.test,192.0.2.10")
    assert "bootstrap" not in site.helper.read(HAPROXY)
    assert "preflight_phase=installed" in run.change_messages
    assert site.run_dig(API_INT) == ["192.0.2.2"]


def test_running_install_is_repaired(site):
    """The API answers on the bootstrap node, and the log's success is that of an earlier attempt."""
    start_mock_server(add_machine(site, 10, "52:54:00:00:00:10"), 10, 6443, API_NAMES)
    log = 'msg="Install complete!"\nmsg="Consuming Install Config from target directory"\n'
    (site.directory / ".openshift_install.log").write_text(log)
    site.drop_section("ignition")
    wait_until_up(site, "api", "bootstrap")
    assert direct.remediate(site, only="lb").failed == set()
    assert "server bootstrap 192.0.2.10:22623" in site.helper.read(HAPROXY)
