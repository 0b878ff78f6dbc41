"""The net, time and host checks, on a real link and with real chrony."""

import pytest

from tests.lab import configs
from tests.lab.configs import Cluster
from tests.lab.direct import run_checks
from tests.lab.outbound import LabMirror, add_time_server


@pytest.mark.parametrize("privileged", [pytest.param(True, id="privileged"), pytest.param(False, id="unprivileged")])
def test_gateway_is_probed_by_arp(site, privileged):
    variables = {"only": "net.gateway", "privileged": privileged}
    site.switch.run("echo 1 > /proc/sys/net/ipv4/icmp_echo_ignore_all")
    assert "52:54:00:00:ff:01" in run_checks(site, **variables).get_text("net.gateway", "pass")
    site.edit(configs.DHCPD, "routers 192.0.2.1", "routers 192.0.2.254")
    run = run_checks(site, **variables)
    assert run.faults == {"net.gateway": "fail"}
    assert "192.0.2.254" in run.get_text("net.gateway")


def test_gateway_is_probed_by_ndp(build):
    site = build(Cluster(families=(6,)), dhcp=[])
    variables = {"only": "net.gateway,net.mtu", "addressing": "static"}
    assert run_checks(site, gateway="2001:db8::1", **variables).get_ids("pass") == {"net.gateway", "net.mtu"}
    assert run_checks(site, gateway="2001:db8::ffff", **variables).faults == {"net.gateway": "fail"}


def test_switch_port_with_a_small_mtu_fails(site):
    site.switch.run(f"ip link set p{site.helper.pid}n0 mtu 1400 && ip link set br0 mtu 1500")
    site.groups = {}
    run = run_checks(site, only="net")
    assert run.faults == {"net.mtu": "fail"}
    assert [finding["subject"] for finding in run.get_findings("net.mtu", "fail")] == ["192.0.2.2"]
    assert "had 1400 bytes" in run.get_text("net.mtu")


def test_mtu_is_skipped_for_a_host_that_ignores_ping(site):
    site.helper.run("echo 1 > /proc/sys/net/ipv4/icmp_echo_ignore_all")
    run = run_checks(site, only="net.mtu")
    assert run.faults == {}
    assert [finding["subject"] for finding in run.get_findings("net.mtu", "skip")] == ["192.0.2.2"]


def test_time_server_from_dhcp_is_checked(site):
    add_time_server(site)
    del site.variables["preflight_ntp_servers"]
    site.append(configs.DHCPD, "option ntp-servers 192.0.2.9;")
    run = run_checks(site, only="time")
    assert run.faults == {}
    assert run.get_ids("pass") == {"time.ntp", "time.skew"}


@pytest.mark.parametrize(
    ("config", "expected_text"),
    [
        pytest.param("allow", "is not synchronised", id="unsynchronised"),
        pytest.param("allow 203.0.113.0/24\nlocal stratum 10", "timed out", id="client not allowed"),
    ],
)
def test_unusable_time_server_fails_unless_there_is_another(site, config, expected_text):
    add_time_server(site, config=config)
    run = run_checks(site, only="time", timeout=1)
    assert run.faults == {"time.ntp": "fail"}
    assert expected_text in run.get_text("time.ntp")
    add_time_server(site, 8)
    assert run_checks(site, only="time", timeout=1).faults == {"time.ntp": "warn"}


def test_disconnected_site_without_a_time_server_warns(site):
    LabMirror(site)
    assert run_checks(site, only="time").faults == {"time.ntp": "warn"}


@pytest.mark.parametrize(
    ("offset", "status", "expected_text"),
    [pytest.param("+14h", "fail", "14 h behind", id="14 h"), pytest.param("-90", "warn", "s ahead", id="90 s")],
)
def test_skew_from_the_time_server_is_reported(site, offset, status, expected_text):
    add_time_server(site, offset=offset)
    run = run_checks(site, only="time")
    assert run.faults == {"time.skew": status}
    assert expected_text in run.get_text("time.skew", status)


def wrap_python_interpreter(site, command_prefix):
    site.helper.write("/usr/local/sbin/python", f'#!/bin/sh\n{command_prefix} /usr/bin/python3 "$@"\n', 0o755)
    site.inventory["helper"]["ansible_python_interpreter"] = "/usr/local/sbin/python"


def test_installer_host_14_hours_behind_fails(site):
    add_time_server(site)
    site.groups["installer"] = ["helper"]
    wrap_python_interpreter(site, "faketime --exclude-monotonic -f -14h")
    run = site.run_preflight(only="time")
    assert run.faults == {"time.skew": "fail"}
    assert "helper (installer host) is 14 h behind" in run.get_text("time.skew")


@pytest.mark.parametrize(
    ("seconds", "status"), [pytest.param(0, "pass", id="fast"), pytest.param(0.02, "fail", id="slow")]
)
def test_disk_status_by_fdatasync_latency(site, seconds, status):
    """Mock fdatasync, because the latency of the test machine's disk is unpredictable."""
    site.helper.write(
        "/etc/slow/sitecustomize.py", f"import os, time\nos.fdatasync = lambda _: time.sleep({seconds})\n"
    )
    wrap_python_interpreter(site, "PYTHONPATH=/etc/slow")
    original_entries = site.helper.run("ls -A /var/lib")
    run = site.run_preflight(only="host", disk_path="/var/lib", disk_host="helper", timeout=2)
    assert run.get_ids(status) == {"host.disk"}
    assert site.helper.run("ls -A /var/lib") == original_entries


def test_disk_probe_writes_and_rejects_unusable_directories(site):
    run = run_checks(site, only="host", disk_path="/var/lib", timeout=1)
    assert " writes" in str(run.get_findings("host.disk"))
    assert not run.get_ids("error")
    for directory, expected_text in (("/run", "in memory"), ("/nowhere", "No such file")):
        assert expected_text in run_checks(site, only="host", disk_path=directory).get_text("host.disk", "error")
