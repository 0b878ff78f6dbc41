"""A change completes on its host if the controller is lost, and the next run recovers a change that was killed."""

import pytest

from tests.integration.repairing import API_INT, MAC_0, remediate_and_assert_changed
from tests.lab import direct
from tests.lab.configs import DHCPD, ZONE
from tests.lab.neighbours import Neighbours, make_dynamic, send_dns_update
from tests.lab.network import wait_until
from tests.lab.site import CHECKOUT, MODULE

REMEDIATE = CHECKOUT / "playbooks/remediate.yml"
UNDO = CHECKOUT / "playbooks/undo.yml"
PAUSE = "[ -e /run/paused ] || { touch /run/paused; until [ -e /run/go ]; do sleep 0.05; done; }"
INTERRUPTION_CASES = pytest.mark.parametrize("is_killed", [False, True], ids=["controller lost", "killed on the host"])


def interrupt_playbook(site, playbook, is_killed, **variables):
    """Stop `playbook` when the host reaches PAUSE. With `is_killed`, also kill the module on the host."""
    with site.run_and_interrupt(playbook, **variables):
        wait_until(site.helper.path("/run/paused").exists, "the run to reach PAUSE", 120)
    if is_killed:
        site.helper.kill(MODULE)
        site.helper.kill("/etc/init.d/")
        site.helper.kill("/usr/local/sbin/")
    site.helper.write("/run/go", "")
    wait_until(lambda: not site.helper.find_pids(MODULE), "the change to end")


@INTERRUPTION_CASES
@pytest.mark.rest_in_soak
def test_interruption_does_not_leave_zone_frozen(site, is_killed):
    site.drop_lines(ZONE, "api-int")
    make_dynamic(site)
    rndc = f'#!/bin/bash\n/usr/sbin/rndc "$@" || exit\n[ $1 != freeze ] || {PAUSE}\n'
    site.helper.write("/usr/local/sbin/rndc", rndc, 0o755)
    interrupt_playbook(site, REMEDIATE, is_killed, only="dns")
    if is_killed:
        assert not send_dns_update(site, "phone", 78)
        assert "is not finished" in direct.run_checks(site, only="dns").get_text("dns.zone")
        assert remediate_and_assert_changed(site, only="dns").changes[0] == ("recover", "helper", "changed")
    assert send_dns_update(site, "phone", 78)
    assert site.run_dig(API_INT, "laptop.example.test") == ["192.0.2.2", "192.0.2.77"]


def test_manually_frozen_zone_is_not_thawed(site):
    site.drop_lines(ZONE, "api-int")
    make_dynamic(site)
    site.helper.run("rndc freeze example.test")
    assert "someone has frozen" in direct.remediate(site, only="dns").change_messages
    assert not send_dns_update(site, "phone", 78)


@INTERRUPTION_CASES
@pytest.mark.rest_in_soak
def test_interruption_during_restart_does_not_leave_dhcpd_stopped(site, is_killed):
    site.edit(DHCPD, "default-lease-time 14400", "default-lease-time 600")
    site.helper.run(f"sed -i 's#restart) stop;#restart) stop; {PAUSE};#' /etc/init.d/dhcpd")
    interrupt_playbook(site, REMEDIATE, is_killed, only="dhcp")
    if is_killed:
        assert not site.helper.is_listening("udp", 67)
        remediate_and_assert_changed(site, only="lb")
        assert site.request_offer(MAC_0)["lease"] == 600
        remediate_and_assert_changed(site, only="dhcp")
    assert site.request_offer(MAC_0)["lease"] == 86400


def pause_before_reload(site):
    site.helper.run(f"sed -i 's#reload) #reload) {PAUSE}; #' /etc/init.d/haproxy")


def test_repair_killed_before_reload_is_recovered(site):
    site.drop_section("ignition")
    site.drop_lines("/etc/haproxy/haproxy.cfg", "stats socket")
    pause_before_reload(site)
    interrupt_playbook(site, REMEDIATE, is_killed=True, only="lb")
    assert site.run_preflight(only="lb.listener").report["verdict"] == "not_ready"
    remediate_and_assert_changed(site, only="lb.listener")
    assert site.controller.is_successful(": < /dev/tcp/192.0.2.2/22623")


@INTERRUPTION_CASES
@pytest.mark.rest_in_soak
def test_undo_interrupted_before_reload_is_completed(site, is_killed):
    site.drop_section("ignition")
    direct.remediate(site, only="lb")
    pause_before_reload(site)
    interrupt_playbook(site, UNDO, is_killed)
    if is_killed:
        assert site.controller.is_successful(": < /dev/tcp/192.0.2.2/22623")
        assert site.undo().status == 0
    wait_until(
        lambda: not site.controller.is_successful(": < /dev/tcp/192.0.2.2/22623"), "the old listener to close", 5
    )
    assert site.controller.is_successful(": < /dev/tcp/192.0.2.2/6443")


def kill_in_init_script(site, service, script_position, change):
    """Call `change`, and kill its module when the init script of `service` reaches the text `script_position`."""
    script = site.helper.read(f"/etc/init.d/{service}")
    site.helper.write(
        f"/etc/init.d/{service}", script.replace(script_position, f"{script_position} kill -KILL $PPID; exit;")
    )
    change()
    site.helper.write(f"/etc/init.d/{service}", script)


@pytest.mark.rest_in_soak
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("host wiki {", "host wiki", "dhcpd rejects this"),
        ("192.0.2.60", "192.0.2.68", "the settings for wiki were edited"),
    ],
    ids=["syntax error", "changed reservation"],
)
def test_recovery_does_not_activate_foreign_edit(site, old, new, cause):
    site.edit(DHCPD, "default-lease-time 14400", "default-lease-time 600")
    site.drop_lines(ZONE, "api-int")
    neighbours = Neighbours(site).add_wiki().start()
    before = neighbours.capture_served_state()
    kill_in_init_script(site, "dhcpd", "restart)", lambda: direct.remediate(site, only="dhcp"))
    site.edit(DHCPD, old, new, restart=False)
    run = direct.remediate(site, only="dns.api_int", resolvers="192.0.2.2")
    assert run.changes == [("recover", "helper", "refused"), ("fix_dns", "helper", "changed")]
    assert cause in run.change_messages
    assert neighbours.capture_served_state() == before


def test_recovery_starts_daemon_even_if_undo_is_refused(site):
    site.edit(DHCPD, "default-lease-time 14400", "default-lease-time 600")
    site.drop_lines(ZONE, "api-int")
    direct.remediate(site, only="dns,dhcp")
    kill_in_init_script(site, "dhcpd", "restart) stop;", lambda: direct.undo_on_host(site.helper))
    site.append(ZONE, "; someone's later work", restart=False)
    run = site.undo()
    assert run.status == 2
    assert "was interrupted, and is now completed" in run.output
    assert site.request_offer(MAC_0)["lease"] == 600


@pytest.mark.soak
def test_recovery_uses_corrected_reload_command(site):
    site.drop_section("ignition")
    site.helper.write("/run/bad", "[ -e /run/tried ] && exit 1; touch /run/tried; kill -KILL $PPID\n")
    assert site.remediate(only="lb", haproxy_reload_command="sh /run/bad").changes[0][2] == "failed"
    remediate_and_assert_changed(site, only="lb", haproxy_reload_command="/etc/init.d/haproxy reload")
