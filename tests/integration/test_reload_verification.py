"""A repair preserves what a daemon serves to others, including runtime state, or is refused."""

import json
import re

import pytest

from tests.integration.repairing import API_INT, MAC_0
from tests.lab import direct
from tests.lab.configs import DHCPD, DNSMASQ, DOMAIN, HAPROXY, KEA, NAMED, REVERSE, TSIG_SECRET, ZONE
from tests.lab.neighbours import (
    Neighbours,
    add_machine,
    add_wide_reverse_zone,
    make_dynamic,
    make_mac,
    query_socket,
    send_haproxy_command,
    start_mock_server,
    wait_until_up,
)
from tests.lab.network import wait_until

READYZ = "option httpchk GET /readyz HTTP/1.0"
MANY_ADDRESSES = "".join(f"web IN A 192.0.2.{number}\n" for number in range(66, 70)) + "_web._tcp IN SRV 0 2000 81 web"
OTHER_SERVERS = """    stick on src table clients
    server limited 192.0.2.67:80 maxconn 100
    server watched 192.0.2.67:80 agent-check agent-port 9999
    server named web.example.test:80
    server-template slot 2 192.0.2.67:80
    server-template found 2 _web._tcp.example.test resolvers site init-addr none"""
OTHER_SECTIONS = """
frontend mapped
    bind *:8082
    use_backend %[src,map(/etc/haproxy/routes,old)]
backend clients
    stick-table type ip size 1k expire 1h
peers unused
    peer helper 127.0.0.1:1024
resolvers site
    nameserver own 192.0.2.2:53"""


def get_change_statuses(run):
    return [status for _, _, status in run.changes]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("set weight wiki/green 0", "wiki/green was given the weight 0"),
        ("set server wiki/green state drain", "wiki/green was set to DRAIN"),
        ("disable server api/bootstrap", "api/bootstrap was set to MAINT"),
        ("enable server old/spare", "old/spare was set to READY"),
        ("disable health wiki/blue", "health check turned off"),
        ("set server wiki/green addr 192.0.2.68", "runs with the address 192.0.2.68"),
        (
            "add server wiki/extra 192.0.2.67:80; enable server wiki/extra",
            "wiki/extra is running but is not in the file",
        ),
        ("disable frontend wiki", "wiki was disabled at run time"),
        ("add acl /etc/haproxy/barred 198.51.100.9", "/etc/haproxy/barred: the running HAProxy has other entries"),
        ("add map /etc/haproxy/routes 198.51.100.9 wiki", "/etc/haproxy/routes: the running HAProxy has other"),
        ("set maxconn server old/limited 5", "old/limited runs with maxconn 5"),
        ("disable server old/watched", "old/watched was set to MAINT"),
        ("set server old/slot1 addr 192.0.2.68", "old/slot1 runs with the address 192.0.2.68"),
        ("set server old/named addr 192.0.2.78", "old/named runs with the address 192.0.2.78"),
        ("set table clients key 198.51.100.1 data.server_id 1", "the stick table clients"),
        ("", ""),
    ],
    ids=[
        "weight",
        "drain",
        "maintenance",
        "enabled",
        "health-check",
        "address",
        "added-server",
        "frontend",
        "acl",
        "map",
        "maxconn",
        "agent-checked-server",
        "template-address",
        "hostname-address",
        "stick-table",
        "no-change",
    ],
)
def test_haproxy_runtime_state_blocks_repair(site, command, cause):
    site.drop_section("ignition")
    site.helper.write("/etc/haproxy/barred", "# by the security team\n198.51.100.0/28\n")
    site.helper.write("/etc/haproxy/routes", "198.51.100.77   wiki\n")
    neighbours = Neighbours(site).add_wiki()
    neighbours.add_pool("old", "*:8081", "spare 192.0.2.68:80 check disabled", "idle 192.0.2.67:80 weight 0")
    site.append(ZONE, MANY_ADDRESSES)
    site.append(HAPROXY, OTHER_SERVERS, restart=False)
    rules = "tcp-request connection reject if { src -f /etc/haproxy/barred } || { src 203.0.113.9 } || !TRUE"
    site.append(HAPROXY, f"    {rules}", restart=False)
    site.append(HAPROXY, OTHER_SECTIONS, restart=False)
    neighbours.backends.remove("old")  # Its names may resolve to another address after each reload.
    neighbours.start()
    send_haproxy_command(site, command or "show info")
    before = neighbours.capture_served_state()
    run = direct.remediate(site, only="lb.listener")
    assert get_change_statuses(run) == ["refused" if cause else "changed"]
    assert neighbours.capture_served_state() == before
    assert cause in run.change_messages


def test_haproxy_state_file_preserves_runtime_state(site):
    site.drop_section("ignition")
    site.edit(HAPROXY, "maxconn 200", "maxconn 200\n    server-state-file /var/lib/haproxy/state", restart=False)
    site.edit(HAPROXY, "mode http", "mode http\n    load-server-state-from-file global", restart=False)
    neighbours = Neighbours(site).add_wiki().start()
    send_haproxy_command(site, "set weight wiki/green 50; set server wiki/blue state drain")
    before = neighbours.capture_served_state()
    assert get_change_statuses(direct.remediate(site, only="lb")) == ["changed"]
    assert neighbours.capture_served_state() == before
    assert "failed" not in direct.undo_on_host(site.helper)
    assert neighbours.capture_served_state() == before


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (HAPROXY, "192.0.2.60:80", "192.0.2.64:80"),
        (HAPROXY, "weight 5", "weight 5\n    server red 192.0.2.64:80"),
        (ZONE, "wiki IN A 192.0.2.60", "wiki IN A 192.0.2.64"),
        (REVERSE, "60 IN PTR wiki.example.test.\n", ""),
        (DHCPD, "192.0.2.60", "192.0.2.64"),
        (HAPROXY, "bind *:8080", "bind *:8090"),
        (ZONE, "wiki IN A 192.0.2.60\n", ""),
        (DHCPD, "host wiki", "# host wiki"),
    ],
    ids=[
        "changed-server",
        "added-server",
        "changed-record",
        "removed-ptr",
        "changed-reservation",
        "changed-bind",
        "removed-record",
        "removed-reservation",
    ],
)
@pytest.mark.rest_in_soak
def test_pending_foreign_edit_blocks_repair(site, path, old, new):
    """A reload would activate the edit, and a rollback could not deactivate it."""
    site.drop_section("ignition")
    site.drop_lines(ZONE, "api-int")
    site.drop_lines(DHCPD, "master-0")
    if path == ZONE:
        site.edit(NAMED, "notify no;", "notify no; allow-transfer { none; };")
    neighbours = Neighbours(site).add_wiki().start()
    before = neighbours.capture_served_state()
    site.edit(path, old, new, restart=False)
    run = direct.remediate(site)
    assert sorted(get_change_statuses(run)) == ["changed", "changed", "refused"]
    assert neighbours.capture_served_state() == before
    assert f"Not modified: {path}" in run.change_messages


def test_pending_dnsmasq_record_removal_blocks_repair(build):
    site = build(dns="dnsmasq", dhcp=["dnsmasq"])
    site.drop_lines(DNSMASQ, "api-int")
    neighbours = Neighbours(site).add_wiki().start()
    before = neighbours.capture_served_state()
    site.drop_lines(DNSMASQ, "host-record=wiki", restart=False)
    assert get_change_statuses(direct.remediate(site, only="dns")) == ["refused"]
    assert neighbours.capture_served_state() == before


def test_concurrent_dynamic_update_is_not_a_regression(site):
    site.drop_lines(ZONE, "api-int")
    make_dynamic(site)
    update = "update delete laptop.example.test A\\nupdate add laptop.example.test 60 A 192.0.2.78\\nsend\\n"
    send = f"printf 'server 192.0.2.2\\n{update}' | nsupdate -y hmac-sha256:update:{TSIG_SECRET}"
    site.helper.run("mv /etc/init.d/named /etc/init.d/real")
    site.helper.write("/etc/init.d/named", f"#!/bin/bash\n[ $1 = status ] || {send}\n/etc/init.d/real $1\n", 0o755)
    assert get_change_statuses(direct.remediate(site, only="dns")) == ["changed"]
    assert site.run_dig(API_INT, "laptop.example.test") == ["192.0.2.2", "192.0.2.78"]


def test_unsaved_kea_config_blocks_repair(build):
    site = build(dhcp=["kea-dhcp4"])
    settings = '"control-socket": {"socket-type": "unix", "socket-name": "/run/kea/control"}, "valid-lifetime": 600'
    site.edit(KEA, '"valid-lifetime": 14400', settings)
    config = json.loads(query_socket(site, "/run/kea/control", '{"command": "config-get"}'))["arguments"]
    config["Dhcp4"]["subnet4"][0]["reservations"].append({"hw-address": make_mac(66), "ip-address": "192.0.2.66"})
    query_socket(site, "/run/kea/control", json.dumps({"command": "config-set", "arguments": config}))
    run = direct.remediate(site, only="dhcp")
    assert get_change_statuses(run) == ["refused"]
    assert site.request_offer(make_mac(66))["address"] == "192.0.2.66"
    query_socket(site, "/run/kea/control", '{"command": "config-write"}')
    assert get_change_statuses(direct.remediate(site, only="dhcp")) == ["changed"]
    assert (site.request_offer(MAC_0)["lease"], site.request_offer(make_mac(66))["lease"]) == (86400, 600)


def test_zone_added_with_rndc_blocks_repair(site):
    neighbours = Neighbours(site).add_wiki().start()
    add_wide_reverse_zone(site, 60)
    before = neighbours.capture_served_state()
    files = site.read_server_files()
    run = direct.remediate(site, only="dns")
    assert get_change_statuses(run) == ["refused"]
    assert neighbours.capture_served_state() == before
    assert site.read_server_files() == files
    assert "the zone 0.192.in-addr.arpa, which is not in its files" in run.change_messages


def test_new_reverse_zone_does_not_shadow_upstream_records(site):
    upstream = "user=root\nno-resolv\nlocal=/2.0.192.in-addr.arpa/\nhost-record=wiki.example.test,192.0.2.200\n"
    site.serve(site.add_host("upstream", 53, ssh=False), "dnsmasq", {DNSMASQ: upstream})
    forwarding = "forwarders { 192.0.2.53; }; forward only; empty-zones-enable no;"
    site.rewrite(NAMED, site.helper.read(NAMED).partition('zone "2.0')[0].replace("recursion no;", forwarding))
    record = {"name": "192.0.2.11", "type": "PTR", "values": [f"master-0.{DOMAIN}"], "zone": "2.0.192.in-addr.arpa"}
    assert site.run_role("fix_dns", records=[record]).status == 0
    assert site.run_dig("-x", "192.0.2.200", "-x", "192.0.2.11") == [f"master-0.{DOMAIN}.", "wiki.example.test."]


def test_dnsmasq_keeps_the_ptr_of_a_host_that_shares_the_address(build):
    site = build(dns="dnsmasq", dhcp=["dnsmasq"])
    site.helper.write("/etc/hosts", "127.0.0.1 localhost\n192.0.2.2 helper.example.test\n")
    site.drop_lines(DNSMASQ, "host-record=api")
    assert direct.remediate(site, only="dns").failed == set()
    assert site.run_dig("-x", "192.0.2.2", API_INT) == ["192.0.2.2", "helper.example.test."]


@pytest.mark.parametrize(
    ("service", "path", "sed_expression", "regression"),
    [
        ("named", ZONE, "s/2.60$/2.64/", "A of wiki.example.test was 192.0.2.60, and is 192.0.2.64"),
        ("dhcpd", DHCPD, "s/2.60;/2.64;/", "wiki was offered address 192.0.2.60, and is offered 192.0.2.64"),
        ("haproxy", HAPROXY, "s/weight 5/weight 9/", "the weight of wiki/green changed from 5 to 9"),
    ],
    ids=["named", "dhcpd", "haproxy"],
)
def test_reload_that_changes_a_neighbour_is_rolled_back(site, service, path, sed_expression, regression):
    """The first reload loads different content than the file has, which simulates a parser error."""
    site.drop_section("ignition")
    site.drop_lines(ZONE, "api-int")
    site.drop_lines(DHCPD, "master-0")
    neighbours = Neighbours(site).add_wiki().start()
    before = neighbours.capture_served_state()
    script = f"""#!/bin/bash
        [[ $1 = status || -e /run/original ]] && exec /etc/init.d/real "$@"
        cp {path} /run/original; sed -i '{sed_expression}' {path}
        /etc/init.d/real "$@"; sleep 1; cat /run/original > {path}"""
    site.helper.run(f"mv /etc/init.d/{service} /etc/init.d/real")
    site.helper.write(f"/etc/init.d/{service}", script, 0o755)
    run = direct.remediate(site, only={"named": "dns", "dhcpd": "dhcp", "haproxy": "lb"}[service])
    assert get_change_statuses(run) == ["rolled_back"]
    assert neighbours.capture_served_state() == before
    assert regression in run.change_messages


@pytest.fixture
def version_checked_site(site):
    """A working API server whose pool has a health check for /version instead of /readyz."""
    start_mock_server(add_machine(site, 11, MAC_0), 11, 6443, [f"api.{DOMAIN}"])
    site.edit(HAPROXY, READYZ, "option httpchk GET /version\n    http-check expect string gitVersion")
    wait_until_up(site, "api", "master-0")
    return site


def test_failing_health_checks_are_repaired_without_affecting_neighbour(site):
    start_mock_server(add_machine(site, 11, MAC_0), 11, 6443, [f"api.{DOMAIN}"])
    worker = add_machine(site, 21, "52:54:00:00:00:21")
    for port in (443, 80):
        start_mock_server(worker, 21, port, [f"*.apps.{DOMAIN}"])
        site.edit(HAPROXY, f"bind *:{port}\n", f"bind *:{port}\n    option httpchk GET /healthz\n", restart=False)
    site.edit(HAPROXY, READYZ, "option httpchk /readyz", restart=False)
    neighbours = Neighbours(site).add_wiki().start()
    for pool, status in (("api,master-0", 403), ("http,worker-0", 503)):
        down_pattern = rf"(?m)^{pool},.*,DOWN,.*,L7STS,{status},"
        wait_until(
            lambda down_pattern=down_pattern: re.search(down_pattern, send_haproxy_command(site, "show stat")),
            f"{pool} to be down",
        )
    before = neighbours.capture_served_state()
    run = direct.remediate(site, only="lb.health_check")
    assert set(get_change_statuses(run)) == {"changed"}
    assert not run.failed
    for backend, server in (("api", "master-0"), ("https", "worker-0"), ("http", "worker-0")):
        wait_until_up(site, backend, server)
    assert neighbours.capture_served_state() == before


@pytest.mark.parametrize("inherited", [False, True], ids=["in-backend", "inherited"])
def test_new_health_check_overrides_old_expect_rule(version_checked_site, inherited):
    site = version_checked_site
    if inherited:
        site.drop_lines(HAPROXY, "http-check expect", restart=False)
        site.edit(HAPROXY, "mode http", "mode http\n    option httpchk\n    http-check expect string gitVersion")
    run = direct.remediate(site, only="lb.health_check", fix="lb.health_check", phase="installed")
    assert get_change_statuses(run) == ["changed"]
    assert READYZ in site.helper.read(HAPROXY)
    wait_until_up(site, "api", "master-0")


@pytest.mark.parametrize("has_socket", [True, False], ids=["stats-socket", "no-stats-socket"])
def test_health_check_that_marks_api_down_is_rolled_back(version_checked_site, has_socket):
    site = version_checked_site
    master = site.hosts[-1]
    master.kill("mock_server.py")
    start_mock_server(master, 11, 6443, [f"api.{DOMAIN}"], ready=False)
    wait_until(
        lambda: master.is_successful("curl -fsk --max-time 2 https://192.0.2.11:6443/version"), "the mock server"
    )
    if not has_socket:
        site.drop_lines(HAPROXY, "stats socket", restart=False)
    site.rewrite(HAPROXY, site.helper.read(HAPROXY))
    wait_until(
        lambda: site.controller.is_successful("curl -fsk --max-time 1 https://192.0.2.2:6443/version"), "the API"
    )
    run = direct.remediate(site, only="lb.health_check", fix="lb.health_check", phase="installed")
    assert get_change_statuses(run) == ["rolled_back"]
    assert "GET /version" in site.helper.read(HAPROXY)
    wait_until(
        lambda: site.controller.is_successful("curl -fsk --max-time 1 https://192.0.2.2:6443/version"), "the API"
    )


def test_nodes_with_same_short_name_get_unique_entries(site):
    """Uses offline mode, in which no validator would reject duplicate names."""
    for number, node in enumerate(site.variables["preflight_nodes"][1:4], 1):
        node["name"] = f"cp.rack{number}"
    copies = {"haproxy": HAPROXY, "dhcpd": DHCPD}
    site.drop_section("ignition")
    for name, path in copies.items():
        lines = site.helper.read(path).splitlines(keepends=True)
        remaining_lines = [line for line in lines if "host master" not in line and "master-2" not in line]
        (site.directory / name).write_text("".join(remaining_lines))
    run = site.remediate(offline=True, files={name: name for name in copies}, only="lb,dhcp")
    assert run.failed == set()
    for name, path in copies.items():
        site.rewrite(path, (site.directory / name).read_text())
    assert site.helper.is_successful(f"haproxy -c -f {HAPROXY} && dhcpd -t -cf {DHCPD}")
    assert site.request_offer(MAC_0)["address"] == "192.0.2.11"
    assert "server cp.rack3 " in site.helper.read(HAPROXY)
