"""Complete runs, and repairs of the load balancer and its host, verified with independent clients."""

import difflib
import json

from tests.integration.repairing import (
    API_INT,
    MAC_0,
    make_compact_cluster,
    remediate_and_assert_changed,
    remediate_directly_and_assert_changed,
)
from tests.lab import configs, daemons, direct
from tests.lab.configs import DHCPD, HAPROXY, NAMED, REVERSE, ZONE, Cluster, make_nodes
from tests.lab.neighbours import add_machine
from tests.lab.network import wait_until


def list_removed_lines(before, after):
    return [
        line[2:]
        for path, content in before.items()
        for line in difflib.ndiff(content.decode().splitlines(), after[path].decode().splitlines())
        if line.startswith("- ")
    ]


def test_one_run_repairs_listener_lease_time_and_dns_records(build):
    site = build(Cluster(make_nodes(masters=1, workers=0)))
    site.drop_section("ignition")
    site.edit(DHCPD, "default-lease-time 14400", "default-lease-time 600")
    site.drop_lines(ZONE, "api-int")
    site.drop_lines(REVERSE, "master-0")
    node = add_machine(site, 11, MAC_0)
    node.spawn("/usr/bin/python3 -m http.server 22623 --directory /var/home")
    before = site.read_server_files()

    dry_run = site.remediate("--check", "--diff", "-vvv")
    for line in (
        "+    bind *:22623",
        "+    default-lease-time 86400;",
        "+api-int.lab IN A 192.0.2.2",
        "+11 IN PTR master-0",
    ):
        assert line in dry_run.output
    assert dry_run.status == 0
    assert site.read_server_files() == before
    assert not site.helper.path("/var/lib/groundcrew").exists()

    run = remediate_and_assert_changed(site, "--diff", "-vvv")
    assert run.report["verdict"] == "ready"
    assert run.warned == set()
    assert site.run_dig(API_INT) == ["192.0.2.2"]
    assert site.run_dig("-x", "192.0.2.11") == ["master-0.lab.example.test."]
    assert site.request_offer(MAC_0)["lease"] == 86400
    request = (
        "exec 3<> /dev/tcp/192.0.2.2/22623; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; timeout 2 head -1 <&3 | grep 200"
    )
    wait_until(lambda: site.controller.is_successful(request), "the node's answer through HAProxy")
    after = site.read_server_files()
    assert list_removed_lines(before, after) == ["    2024010100 ; serial"] * 2
    for secret in (configs.PULL_SECRET, configs.STATS_PASSWORD, configs.TSIG_SECRET):
        assert secret not in dry_run.output + run.output + json.dumps(run.report)

    second_run = site.remediate()
    assert second_run.changes == []
    assert site.read_server_files() == after
    assert "changed=0" in second_run.output


def test_repair_preserves_symlink_owner_and_mode(site):
    site.drop_section("ignition")
    site.helper.run(
        "cd /etc/haproxy; mkdir real; mv haproxy.cfg real/; ln -s real/haproxy.cfg .; chown haproxy:bind real/*; "
        "chmod 640 real/*"
    )
    remediate_directly_and_assert_changed(site, only="lb")
    assert site.helper.run(f"readlink {HAPROXY}; stat -Lc '%U %G %a' {HAPROXY}; ls -A /etc/haproxy/real").split() == [
        "real/haproxy.cfg", "haproxy", "bind", "640", "haproxy.cfg",
    ]  # fmt: skip


def test_only_selected_checks_are_repaired(site):
    site.edit(HAPROXY, "*:6443\n", "*:6443\n    balance source\n")
    site.drop_lines(ZONE, "api-int")
    before = site.read_server_files()
    run = site.remediate(skip="dns")
    assert run.changes == []
    assert site.read_server_files() == before
    assert "with lb.balance in preflight_fix" in run.output
    assert remediate_and_assert_changed(site, only="lb", fix="lb.balance").warned == {"lb.members"}
    assert site.run_dig(API_INT) == []


def test_repair_requires_explicit_plan_and_inventory_host(site):
    site.drop_section("ignition")
    site.drop_lines(ZONE, "api-int")
    before = site.read_server_files()
    variables = site.variables
    site.variables = {}
    assert site.remediate().failed == {"lb.listener", "dns.api_int"}
    site.variables = variables
    site.groups = {"preflight_vantage": ["helper"]}
    run = site.remediate()
    assert run.changes == []
    assert site.read_server_files() == before
    assert f"{API_INT}. IN A 192.0.2.2" in run.output


def test_pool_members_modes_and_health_checks_are_repaired(site):
    site.edit(HAPROXY, "192.0.2.12:22623", "192.0.2.112:22623")
    site.edit(HAPROXY, "192.0.2.21:80", "192.0.2.21:443")
    site.edit(HAPROXY, "*:443\n    mode tcp", "*:443")
    site.drop_lines(HAPROXY, "192.0.2.13:6443")
    site.drop_lines(HAPROXY, "httpchk")
    site.edit(HAPROXY, ":6443 check inter 1s check-ssl verify none", ":6443")
    assert remediate_directly_and_assert_changed(site, only="lb", ingress_nodes="worker-0,worker-1").warned == set()
    direct.remediate(site, only="lb.bootstrap_removed", phase="installed", fix="lb.bootstrap_removed")
    assert "bootstrap" not in site.helper.read(HAPROXY)


def test_foreign_pool_is_not_modified(site):
    site.edit(HAPROXY, " 192.0.2.1", " 192.0.2.21")
    before = site.read_server_files()
    run = site.remediate(only="lb")
    assert run.changes == [("fix_haproxy", "helper", "refused")]
    assert site.read_server_files() == before
    assert "may belong to another" in run.output


def test_reload_keeps_open_connections(site):
    site.drop_section("ignition")
    site.add_host("node", 21, ssh=False).spawn("/usr/bin/python3 -m http.server 80 --directory /var/home")
    request = "printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; timeout 2 head -1 <&3 | grep 200"
    wait_until(
        lambda: site.controller.is_successful(
            f"for i in 1 2 3; do exec 3<> /dev/tcp/192.0.2.2/80; {request} || exit; done"
        ),
        "HAProxy",
    )
    site.controller.write(
        "/run/client",
        f"exec 3<> /dev/tcp/192.0.2.2/80\nuntil [ -e /run/go ]; do sleep 0.1; done\n{request} > /run/answer\n",
    )
    site.controller.spawn("bash /run/client")
    remediate_directly_and_assert_changed(site, only="lb")
    site.controller.write("/run/go", "")
    wait_until(lambda: site.controller.is_successful("grep 200 /run/answer"), "the answer on the old connection", 5)


def test_balancer_pair_is_repaired_sequentially(site):
    site.drop_section("ignition")
    standby = site.add_host("standby", 7, "load_balancers")
    site.serve(standby, "haproxy", {HAPROXY: site.helper.read(HAPROXY)})
    run = site.remediate(only="lb", haproxy_reload_command="false")
    assert run.changes == [("fix_haproxy", "helper", "rolled_back"), ("fix_haproxy", "standby", "held_back")]
    assert [host for _, host, _ in remediate_and_assert_changed(site, only="lb").changes] == ["helper", "standby"]


def test_firewalld_ports_are_opened_in_interface_zone_and_undone(site):
    daemons.start_firewalld(site.helper)
    site.helper.run("firewall-cmd --zone=internal --add-interface=eth0")
    remediate_and_assert_changed(site, only="lb")
    for permanent_flag in ("", "--permanent"):
        zone_settings = site.helper.run(f"firewall-cmd {permanent_flag} --zone=internal --list-all")
        assert "6443/tcp" in zone_settings
        assert "22623/tcp" not in zone_settings
        assert 'source address="192.0.2.0/24" port port="22623"' in zone_settings
    assert site.undo().status == 0
    assert "6443" not in site.helper.run(
        "firewall-cmd --zone=internal --list-all; firewall-cmd --permanent --zone=internal --list-all"
    )


def test_selinux_boolean_is_set_with_mocked_commands(site):
    site.helper.write("/usr/local/sbin/getenforce", "#!/bin/sh\necho Enforcing\n", 0o755)
    site.helper.write(
        "/usr/local/sbin/getsebool", "#!/bin/sh\ngrep -qs 'any 1' /run/set && echo on || echo off\n", 0o755
    )
    site.helper.write("/usr/local/sbin/setsebool", '#!/bin/sh\necho "$@" > /run/set\n', 0o755)
    remediate_and_assert_changed(site, only="lb")
    assert site.helper.read("/run/set") == "-P haproxy_connect_any 1\n"


def test_repair_with_debian_layout_and_init_scripts(build):
    site = build(make_compact_cluster(), dns=None, dhcp=[], balancer=False)
    files = {**site.cluster.render_haproxy(), **site.cluster.render_dhcpd(), **site.cluster.render_named()}
    files["/etc/bind/named.conf.local"] = "zone " + files.pop(NAMED).split("zone ")[1]
    files["/etc/bind/named.conf.options"] = 'options { directory "/var/cache/bind"; dnssec-validation no; };\n'
    files |= {"/etc/default/isc-dhcp-server": 'INTERFACESv4="eth0"\n', "/etc/default/named": 'OPTIONS="-u bind"\n'}
    files[DHCPD] = files[DHCPD].replace("default-lease-time 14400", "default-lease-time 600")
    files[HAPROXY] = files[HAPROXY].replace("*:22623", "*:22624")
    for path, text in files.items():
        site.helper.write(path, text)
    site.helper.run("rndc-confgen -a -u bind; touch /var/lib/dhcp/dhcpd.leases")
    site.helper.run(
        "for name in named haproxy isc-dhcp-server; do /etc/init.d/$name start; done &> /run/started < /dev/null"
    )
    wait_until(lambda: site.helper.is_successful("rndc zonestatus example.test"), "named")
    assert len(remediate_and_assert_changed(site).changes) == 3
    assert "2.0.192.in-addr.arpa" in site.helper.read("/etc/bind/named.conf.local")
    assert site.run_dig("-x", "192.0.2.11")
    assert site.request_offer(MAC_0)["lease"] == 86400
