"""Undo reverts all changes or none, with the same safety checks as a repair."""

import shutil

from tests.integration.repairing import API_INT, query_serial, remediate_and_assert_changed, strip_serials
from tests.lab import direct
from tests.lab.configs import DNSMASQ, HAPROXY, NAMED, ZONE
from tests.lab.neighbours import Neighbours, enable_rndc, send_haproxy_command
from tests.lab.network import wait_until


def test_undo_restores_all_or_nothing(site):
    site.drop_section("ignition")
    site.drop_lines(ZONE, "api-int")
    before = site.read_server_files()
    assert site.remediate().status == 0
    after = site.read_server_files()
    serial = query_serial(site)

    site.append(HAPROXY, "# someone's later work", restart=False)
    refused_run = site.undo()
    assert refused_run.status == 2
    assert f"{HAPROXY}: has changed since the repair" in refused_run.output
    assert site.read_server_files()[ZONE] == after[ZONE]

    site.helper.write(HAPROXY, after[HAPROXY].decode())
    assert "-    bind *:22623" in site.undo("--check", "--diff").output
    assert site.read_server_files() == after
    assert site.undo().status == 0
    assert strip_serials(site.read_server_files()) == strip_serials(before)
    assert site.run_dig(API_INT) == []
    assert query_serial(site) == serial + 1
    assert site.controller.is_successful(": < /dev/tcp/192.0.2.2/6443 && ! : < /dev/tcp/192.0.2.2/22623")
    assert "already undone" in site.undo().output


def test_signed_zone_loads_after_undo_of_two_runs(site):
    site.drop_lines(ZONE, "api-int", restart=False)
    site.drop_lines(ZONE, "*.apps", restart=False)
    site.edit(
        NAMED, 'file "example.test.zone";', 'file "example.test.zone"; dnssec-policy default; inline-signing yes;'
    )
    enable_rndc(site)
    wait_until(lambda: site.run_dig("example.test", "DNSKEY"), "the zone to be signed")
    runs = [direct.remediate(site, only=check) for check in ("dns.api_int", "dns.apps")]
    assert [run.failed for run in runs] == [set(), set()]
    for run in reversed(runs):
        assert site.undo(f"-eundo_run={run.report['run']}").status == 0
    wait_until(lambda: not site.run_dig(API_INT), "the undo")
    site.rewrite(NAMED, site.helper.read(NAMED))
    wait_until(lambda: site.run_dig("ns.example.test", API_INT) == ["192.0.2.2"], "the zone to load", 10)


def test_undo_ignores_errors_in_older_runs(site):
    directory = site.directory / "earlier"
    site.install_config["networking"]["networkType"] = "OpenShiftSDN"
    site.write_inputs()
    directory.mkdir()
    shutil.copy(site.directory / "install-config.yaml", directory)
    remediate_and_assert_changed(site, only="config.network_type", fix="config", install_config=str(directory))
    shutil.rmtree(directory)
    site.helper.write("/var/lib/groundcrew/20200101T000000.000000Z/001-haproxy/change.json", "{")
    site.drop_section("ignition")
    before = site.read_server_files()
    direct.remediate(site, only="lb")
    assert site.read_server_files() != before
    assert site.undo().status == 0
    assert site.read_server_files() == before


def test_undo_does_not_restart_daemon_with_invalid_config(build):
    site = build(dns="dnsmasq", dhcp=["dnsmasq"])
    site.drop_lines(DNSMASQ, "api-int")
    direct.remediate(site, only="dns")
    site.helper.write("/etc/dnsmasq.d/wiki.conf", "host-recrod=wiki.example.test,192.0.2.60\n")
    assert "wiki.conf:1: dnsmasq rejects this" in direct.undo_on_host(site.helper)["msg"]
    assert site.run_dig(API_INT) == ["192.0.2.2"]


def test_undo_preserves_runtime_state_and_does_not_start_stopped_daemon(site):
    site.drop_section("ignition")
    neighbours = Neighbours(site).add_wiki().start()
    before = site.read_server_files()
    direct.remediate(site, only="lb")
    send_haproxy_command(site, "set weight wiki/green 0")
    served_state = neighbours.capture_served_state()
    assert "was given the weight 0" in direct.undo_on_host(site.helper)["msg"]
    assert neighbours.capture_served_state() == served_state
    site.stop("haproxy")
    assert "failed" not in direct.undo_on_host(site.helper)
    assert site.read_server_files() == before
    assert site.helper.find_pids("haproxy") == []
