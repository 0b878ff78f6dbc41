"""Undo restores no file that its daemon rejects, and overwrites or activates no later change."""

import pytest

from tests.integration.repairing import API_INT, CLOUD_TEST_GROUP, MAC_0
from tests.lab import daemons, direct, neighbours, netboot
from tests.lab.configs import DHCPD, HAPROXY, NAMED, ZONE
from tests.lab.network import wait_until
from tests.lab.undo import undo_site


@pytest.mark.parametrize("is_running", [pytest.param(True, id="running"), pytest.param(False, id="stopped")])
def test_restored_haproxy_config_with_unresolvable_name_changes_nothing(build, is_running):
    site = build(dhcp=[])
    site.append("/etc/hosts", "192.0.2.22 worker-1.lab.example.test", restart=False)
    site.edit(HAPROXY, "192.0.2.22:", "worker-1.lab.example.test:")
    site.drop_lines(ZONE, "worker-1")
    del site.groups["dns_servers"]
    direct.remediate(site, retire="worker-1")
    site.drop_lines("/etc/hosts", "worker-1", restart=False)
    if not is_running:
        site.stop("haproxy")
        # The process from before the reload exits only after its last health check.
        wait_until(lambda: not site.helper.find_pids("haproxy"), "every HAProxy process to exit")
    retired_files = site.read_server_files()

    assert f"{HAPROXY}: haproxy rejects the restored configuration" in undo_site(site)["msg"]
    assert site.read_server_files() == retired_files


def test_restored_zone_is_validated_with_its_current_includes(build):
    site = build(dhcp=[])
    site.helper.write("/var/cache/bind/extra.zone", "")
    site.append(ZONE, "$INCLUDE extra.zone")
    direct.remediate(site, retire="worker-1")
    site.helper.write("/var/cache/bind/extra.zone", "worker-1.lab IN CNAME ns\n")
    site.rewrite(NAMED, site.helper.read(NAMED))
    retired_files = site.read_server_files()

    assert "named rejects the restored configuration" in undo_site(site)["msg"]
    assert site.read_server_files() == retired_files


def test_later_dynamic_update_stops_the_undo_before_its_first_step(build):
    site = build(dhcp=[])
    site.drop_lines(ZONE, "api-int")
    site.drop_section("ignition")
    neighbours.make_dynamic(site)
    direct.remediate(site, only="dns,lb")
    assert neighbours.send_dns_update(site, "phone", 78)

    assert "has changed since the repair" in undo_site(site)["msg"]
    assert "22623" in site.helper.read(HAPROXY)
    assert neighbours.send_dns_update(site, "tablet", 79)


def test_repaired_files_are_reapplied_if_daemon_fails_to_start(site):
    site.edit(DHCPD, "default-lease-time 14400", "default-lease-time 600")
    site.helper.write("/run/original.conf", site.helper.read(DHCPD))
    direct.remediate(site, only="dhcp")
    script = site.helper.read("/etc/init.d/dhcpd")
    failing_start = f"restart) stop; cmp -s /run/original.conf {DHCPD} && exit 1;"
    site.helper.write("/etc/init.d/dhcpd", script.replace("restart) stop;", failing_start))

    assert "dhcpd runs with the repaired files again" in undo_site(site)["msg"]
    assert site.request_offer(MAC_0)["lease"] > 600

    site.helper.write("/etc/init.d/dhcpd", script)
    assert undo_site(site) == {"steps": ["helper"]}
    assert site.request_offer(MAC_0)["lease"] == 600


def test_pending_zone_removal_is_activated_only_with_take_over(build):
    site = build(dhcp=[])
    site.drop_lines(ZONE, "api-int")
    direct.remediate(site, only="dns.api_int")
    site.rewrite(NAMED, site.helper.read(NAMED).partition('zone "2.0.192')[0], restart=False)

    assert NAMED in undo_site(site)["msg"]
    assert site.run_dig("-x", "192.0.2.11") == ["master-0.lab.example.test."]

    assert site.undo(f"-epreflight_take_over={NAMED}").status == 0
    wait_until(lambda: not site.run_dig(API_INT), "the undo")


def test_recovery_does_not_activate_pending_zone_removal(build):
    site = build(dhcp=[])
    site.drop_lines(ZONE, "api-int")
    script = site.helper.read("/etc/init.d/named")
    site.helper.write("/etc/init.d/named", script.replace("reload) ", "reload) kill -KILL $PPID; exit; "))
    assert "was killed" in direct.remediate(site, only="dns.api_int").change_messages
    site.helper.write("/etc/init.d/named", script)
    site.rewrite(NAMED, site.helper.read(NAMED).partition('zone "2.0.192')[0], restart=False)

    assert NAMED in undo_site(site)["msg"]
    assert site.run_dig("-x", "192.0.2.11") == ["master-0.lab.example.test."]


def test_later_firewalld_port_range_is_not_split(build):
    site = build(dhcp=[])
    daemons.start_firewalld(site.helper)
    direct.remediate(site, only="lb.firewall", timeout=1)
    site.helper.run("firewall-cmd --add-port=6000-7000/tcp")

    assert "expected 6443/tcp, found 6000-7000/tcp" in undo_site(site)["msg"]
    assert "6000-7000/tcp" in site.helper.run("firewall-cmd --list-ports")


def test_later_file_mode_is_not_overwritten(build):
    site = netboot.BootServer(build()).site
    path = site.helper.path(f"{netboot.WWW}/master.ign")
    path.chmod(0o600)
    direct.remediate(site, only="boot", fix="boot")
    path.chmod(0o664)
    assert "expected 0604, found 0664" in undo_site(site)["msg"]

    path.chmod(0o604)
    assert undo_site(site) == {"steps": ["helper"]}
    assert path.stat().st_mode & 0o777 == 0o600


@CLOUD_TEST_GROUP
def test_later_ovn_record_is_not_overwritten(cloud):
    row = cloud.add_dns_row(API_INT, "198.51.100.98", True)
    cloud.site.remediate(only="ovn")
    (repaired_address,) = cloud.resolve_name(API_INT)
    cloud.host.run(f"ovn-nbctl --wait=sb set DNS {row} records:{API_INT}=198.51.100.97")
    assert f"expected {repaired_address}, found 198.51.100.97" in cloud.site.undo().output
    assert cloud.resolve_name(API_INT) == ["198.51.100.97"]

    cloud.host.run(f"ovn-nbctl set DNS {row} records:{API_INT}={repaired_address}")
    assert cloud.site.undo().status == 0
    wait_until(lambda: cloud.resolve_name(API_INT) == ["198.51.100.98"], "the undo")
