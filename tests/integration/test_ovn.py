"""ovn.* and fix_ovn, on real OVN under real Neutron. A guest on an OVN port shows the actual DNS answers."""

import pytest

from tests.integration.repairing import API_INT, CLOUD_TEST_GROUP, remediate_and_assert_changed
from tests.lab.cloud import ADDRESS, API_VIP
from tests.lab.direct import run_checks

pytestmark = CLOUD_TEST_GROUP
STALE = "198.51.100.99"


def run_fix_ovn_role(cloud, *arguments, addresses=(API_VIP,)):
    variables = {"fix_ovn_switch": "nodes", "fix_ovn_records": [{"name": API_INT, "addresses": list(addresses)}]}
    tasks = [{"ansible.builtin.include_role": {"name": "groundcrew.openshift.fix_ovn"}, "vars": variables}]
    return cloud.site.run_playbook(cloud.site.write_playbook(tasks, hosts="cloud"), *arguments)


def test_missing_api_int_is_added_and_survives_neutron(cloud):
    dry_run = cloud.site.remediate("--check", "--diff", only="ovn")
    assert dry_run.faults == {"ovn.dns_records": "warn"}
    assert "is not in OVN, and does not resolve at" in dry_run.get_text("ovn.dns_records", "warn")
    assert f"+{API_INT} {API_VIP}" in dry_run.output
    assert cloud.resolve_name(API_INT) == []

    assert remediate_and_assert_changed(cloud.site, only="ovn").faults == {}
    assert cloud.resolve_name(API_INT) == [API_VIP]
    # The network's first port with a name makes Neutron replace the switch's rows.
    cloud.create_port("198.51.100.11", dns_name="master-0", device_id="a-server")
    assert cloud.resolve_name("master-0.example.test") == ["198.51.100.11"]
    cloud.sync_ovn_database()
    assert cloud.resolve_name(API_INT) == [API_VIP]

    before = cloud.list_dns_rows()
    assert cloud.site.remediate(only="ovn").changes == []
    assert cloud.list_dns_rows() == before
    assert cloud.site.undo().status == 0
    assert cloud.resolve_name(API_INT) == []
    assert cloud.resolve_name("master-0.example.test") == ["198.51.100.11"]


@pytest.mark.parametrize(
    ("key", "address", "attached", "check", "expected_text"),
    [
        pytest.param(API_INT, STALE, True, "ovn.dns_records", STALE, id="stale"),
        pytest.param(API_INT.upper(), API_VIP, True, "ovn.dns_records", "can never match", id="upper-case"),
        pytest.param(f"{API_INT}.", API_VIP, True, "ovn.dns_records", "can never match", id="trailing-dot"),
        pytest.param(API_INT, API_VIP, False, "ovn.dns_sync", "not attached to a switch", id="detached"),
    ],
)
@pytest.mark.rest_in_soak
def test_bad_row_is_detected_and_repaired(cloud, key, address, attached, check, expected_text):
    row = cloud.add_dns_row(key, address, attached)
    cloud.host.run(f"ovn-nbctl set DNS {row} records:neighbour=198.51.100.77")
    assert cloud.resolve_name(API_INT) != [API_VIP]
    run = run_checks(cloud.site, only="ovn")
    assert run.faults == {check: "fail"}
    assert expected_text in run.get_text(check)
    remediate_and_assert_changed(cloud.site, only="ovn")
    assert cloud.resolve_name(API_INT) == [API_VIP]
    assert cloud.resolve_name("neighbour") == (["198.51.100.77"] if attached else [])


def test_correct_detached_row_is_attached(cloud):
    row = cloud.add_dns_row(API_INT, API_VIP, attached=False)
    remediate_and_assert_changed(cloud.site, only="ovn")
    assert cloud.resolve_name(API_INT) == [API_VIP]
    assert row in cloud.host.run("ovn-nbctl list Logical_Switch")


@pytest.mark.parametrize(("address", "status"), [(API_VIP, "warn"), (STALE, "fail")])
@pytest.mark.rest_in_soak
def test_manual_record_is_moved_out_of_neutron_row(cloud, address, status):
    port = cloud.create_port(STALE, dns_name="innocent", device_id="a-server")
    row = cloud.host.run("ovn-nbctl --bare --columns=_uuid list DNS").strip()
    cloud.host.run(
        f"ovn-nbctl --wait=sb set DNS {row} records:{API_INT}={address} records:six.lab.example.test='\"2001:DB8::5\"'"
    )
    assert run_checks(cloud.site, only="ovn").faults == {"ovn.dns_records": status}
    remediate_and_assert_changed(cloud.site, only="ovn")
    assert cloud.resolve_name(API_INT) == [API_VIP]
    assert API_INT not in cloud.host.run(f"ovn-nbctl list DNS {row}")
    assert cloud.call_api("GET", f"neutron/ports/{port['id']}")["port"]["dns_name"] == "innocent"


def test_stale_port_dns_name_is_cleared(cloud):
    port = cloud.create_port(STALE, dns_name="api-int.lab", device_id="an-old-server")
    assert cloud.resolve_name(API_INT) == [STALE]
    assert port["id"] in run_checks(cloud.site, only="ovn").get_text("ovn.dns_records")
    remediate_and_assert_changed(cloud.site, only="ovn")
    assert cloud.call_api("GET", f"neutron/ports/{port['id']}")["port"]["dns_name"] == ""
    assert cloud.resolve_name(API_INT) == [API_VIP]


def test_rows_of_another_switch_do_not_count(cloud):
    cloud.serve_upstream(f"{API_INT},{API_VIP}")
    row = cloud.add_dns_row(API_INT, STALE, attached=False)
    cloud.host.run(f"ovn-nbctl --wait=sb ls-add other -- add Logical_Switch other dns_records {row}")
    cloud.cleanup.callback(cloud.host.run, "ovn-nbctl ls-del other")
    run = run_checks(cloud.site, only="ovn")
    assert run.faults == {}
    assert run.get_ids("pass") == {"ovn.dns_records", "ovn.dns_sync"}


def test_difference_between_ovn_and_upstream_is_reported(cloud):
    cloud.add_dns_row(API_INT, API_VIP)
    cloud.serve_upstream(f"{API_INT},{STALE}")
    text = run_checks(cloud.site, only="dns.agreement").get_text("dns.agreement")
    assert f"{API_VIP} without EDNS, and {STALE} with it" in text


def test_repair_is_rolled_back_while_northd_is_paused(cloud):
    cloud.host.run("ovn-appctl -t ovn-northd pause")
    cloud.cleanup.callback(cloud.host.run, "ovn-appctl -t ovn-northd resume")
    run = run_fix_ovn_role(cloud)
    assert run.status
    assert "is ovn-northd running?" in run.output
    assert API_INT not in cloud.list_dns_rows()
    row = f"--id=@row create DNS records:{API_INT}={API_VIP}"
    cloud.host.run(f"ovn-nbctl -- {row} -- add Logical_Switch {cloud.switch} dns_records @row")
    assert "northbound only" in run_checks(cloud.site, only="ovn").get_text("ovn.dns_sync")


def test_role_removes_only_records_that_it_added(cloud):
    assert run_fix_ovn_role(cloud).status == 0
    assert cloud.resolve_name(API_INT) == [API_VIP]
    assert run_fix_ovn_role(cloud, addresses=[]).status == 0
    assert cloud.resolve_name(API_INT) == []
    cloud.add_dns_row(API_INT, STALE)
    assert "changed=0" in run_fix_ovn_role(cloud, addresses=[]).output
    assert cloud.resolve_name(API_INT) == [STALE]


def test_database_address_and_command_prefix_need_no_credentials(cloud):
    cloud.add_dns_row(API_INT, STALE)
    (cloud.site.directory / "clouds.yaml").unlink()
    cloud.host.write("/usr/local/sbin/enter", '#!/bin/sh\necho "$1" > /run/entered; shift; exec "$@"\n', 0o755)
    run = run_checks(cloud.site, only="ovn", ovn_switch=cloud.switch, ovn_command_prefix="enter 'a container'")
    assert run.faults == {"ovn.dns_records": "fail"}
    assert cloud.host.read("/run/entered") == "a container\n"

    del cloud.site.groups["ovn_central"]
    variables = {"only": "ovn", "ovn_switch": cloud.network, "ovn_southbound": f"tcp:{ADDRESS}:6642"}
    failed_run = run_checks(cloud.site, **variables, ovn_northbound=f"tcp:{ADDRESS}:1")
    assert len(failed_run.get_findings(status="error")) == 1
    assert not failed_run.get_ids("pass", "fail")
    remediate_and_assert_changed(cloud.site, **variables, ovn_northbound=f"tcp:{ADDRESS}:6641")
    assert cloud.resolve_name(API_INT) == [API_VIP]
