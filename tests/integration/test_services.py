"""Only the service that owns a daemon is reloaded, and the daemon loads the edited file."""

import pytest

from tests.integration.repairing import API_INT, MAC_0, remediate_and_assert_changed
from tests.lab import direct, systemd
from tests.lab.configs import DHCPD, DNSMASQ, HAPROXY
from tests.lab.neighbours import send_haproxy_command
from tests.lab.network import wait_until

LIBVIRT = "/var/lib/libvirt/dnsmasq/default"


def is_ignition_port_open(site):
    return site.controller.is_successful(": < /dev/tcp/192.0.2.2/22623")


@pytest.mark.rest_in_soak
@pytest.mark.parametrize(
    ("arguments", "variables"),
    [
        (f"-f {HAPROXY}", {}),
        (f"-f {HAPROXY}", {"haproxy_service": "haproxy"}),
        ("-f /etc/haproxy/own.cfg -p /run/haproxy.pid", {}),
    ],
    ids=["service stopped", "stopped service named", "other file under the service's pid file"],
)
def test_manually_started_haproxy_is_not_modified(site, arguments, variables):
    site.drop_section("ignition")
    site.stop("haproxy")
    site.helper.run(f"cp {HAPROXY} /etc/haproxy/own.cfg; haproxy -D {arguments}")
    files = site.read_server_files()
    pids = site.helper.find_pids("haproxy")
    run = site.remediate(only="lb", **variables)
    assert run.status == 2
    assert site.read_server_files() == files
    assert site.helper.find_pids("haproxy") == pids
    assert "specify its service name or a reload command" in run.change_messages


def test_libvirt_dnsmasq_is_not_modified(build):
    site = build(dns=None, dhcp=[], balancer=False)
    hosts = "".join(f"{node.mac},{node.get_ip()},{node.name}\n" for node in site.cluster.nodes[1:])
    config = "##WARNING:  THIS IS AN AUTO-GENERATED FILE. CHANGES TO IT ARE LIKELY TO BE\n##OVERWRITTEN AND LOST.\n"
    config += f"user=root\nno-resolv\ndhcp-range=192.0.2.100,192.0.2.150,4h\ndhcp-hostsfile={LIBVIRT}.hostsfile\n"
    site.serve(
        site.helper, "dnsmasq", {DNSMASQ: "user=root\n", f"{LIBVIRT}.conf": config, f"{LIBVIRT}.hostsfile": hosts}
    )
    site.stop("dnsmasq")
    site.helper.run(f"dnsmasq --conf-file={LIBVIRT}.conf")
    files = site.read_server_files()
    pids = site.helper.find_pids("dnsmasq")
    run = direct.remediate(site, only="dhcp.reservation,dns.api")
    assert {status for _, _, status in run.changes} == {"refused"}
    assert run.change_messages.count("virsh net-update") == 2
    assert site.read_server_files() == files
    assert site.helper.find_pids("dnsmasq") == pids
    assert site.helper.read(f"{LIBVIRT}.hostsfile") == hosts


def test_only_dnsmasq_that_answers_nodes_is_edited(build):
    site = build(dns="dnsmasq", dhcp=["dnsmasq"])
    site.append(DNSMASQ, "bind-interfaces\nlisten-address=192.0.2.2", restart=False)
    site.drop_lines(DNSMASQ, "api-int")
    other_config = "user=root\nno-resolv\nbind-interfaces\nlisten-address=127.0.0.9\n"
    site.helper.write("/etc/other.conf", other_config)
    site.helper.run("dnsmasq -C /etc/other.conf -x /run/other.pid")
    assert direct.remediate(site, only="dns").failed == set()
    assert site.helper.read("/etc/other.conf") == other_config
    record = {"name": "a.test", "type": "A", "values": ["192.0.2.9"]}
    run = site.run_role("fix_dns", records=[record], dnsmasq_config=["/etc/other.conf"], service="dnsmasq")
    assert run.status == 2
    assert "the service dnsmasq does not run it" in run.output


def test_reload_command_does_not_start_stopped_daemon(site):
    site.stop("dhcpd")
    scope = {"network": "192.0.2.0/24", "lease_seconds": 86400}
    assert site.run_role("fix_dhcp", scopes=[scope], reload_command="/etc/init.d/dhcpd restart").status == 0
    assert "86400" in site.helper.read(DHCPD)
    assert not site.helper.is_listening("udp", 67)


def test_edit_reaches_file_bind_mounted_in_container(site):
    site.drop_section("ignition")
    site.stop("haproxy")
    before = site.read_server_files()
    mount_point = "/run/inner.cfg"
    start_script = f"touch {mount_point}; mount --bind {HAPROXY} {mount_point}; "
    start_script += f"exec haproxy -W -D -p /run/inner.pid -f {mount_point}"
    site.helper.run(f"unshare --mount sh -c '{start_script}' < /dev/null &> /run/inner.log")
    site.helper.write("/run/reload", "kill -USR2 $(cat /run/inner.pid)\n")
    remediate_and_assert_changed(
        site, only="lb.listener", haproxy_config=HAPROXY, haproxy_reload_command="sh /run/reload"
    )
    assert is_ignition_port_open(site)
    assert site.undo().status == 0
    assert site.read_server_files() == before
    wait_until(lambda: not is_ignition_port_open(site), "the undo")


def test_edit_preserves_hard_link(site):
    site.drop_section("ignition")
    site.helper.run(f"ln {HAPROXY} /etc/haproxy/link")
    assert direct.remediate(site, only="lb").failed == set()
    assert site.helper.read("/etc/haproxy/link") == site.helper.read(HAPROXY)
    assert is_ignition_port_open(site)


@pytest.mark.soak
def test_repair_and_undo_under_systemd_with_named_chroot(build):
    site = build(systemd=True)
    helper = site.helper
    helper.run("systemctl stop firewalld; nft flush ruleset")
    helper.write(systemd.NAMED, helper.read(systemd.NAMED).partition('zone "2.0')[0])
    helper.run("sed -i 's/^api-int.*/wiki IN A 192.0.2.60/' /var/named/example.test.zone")
    helper.move_named_into_chroot()
    helper.run(f"sed -i '/^listen ignition/,/^$/d' {HAPROXY}; sed -i s/14400/600/ {DHCPD}")
    helper.run("systemctl reload haproxy; systemctl restart dhcpd")
    before = helper.read(systemd.NAMED)

    remediate_and_assert_changed(site)
    assert site.run_dig(API_INT, "wiki.example.test") == ["192.0.2.2", "192.0.2.60"]
    assert site.run_dig("-x", "192.0.2.11")
    assert is_ignition_port_open(site)
    assert site.request_offer(MAC_0)["lease"] == 86400
    assert helper.read(systemd.NAMED) == helper.read(systemd.CHROOT + systemd.NAMED) != before
    assert helper.run("systemctl is-active named named-chroot; true").split() == ["inactive", "active"]

    assert site.undo().status == 0
    assert helper.read(systemd.NAMED) == before
    wait_until(lambda: site.run_dig(API_INT, "wiki.example.test") == ["192.0.2.60"], "the undo")
    assert not is_ignition_port_open(site)
    assert site.request_offer(MAC_0)["lease"] == 600


def test_under_systemd_only_the_owning_unit_is_reloaded(build):
    site = build(systemd=True)
    helper = site.helper
    helper.run(f"sed -i '/^listen ignition/,/^$/d; /stats socket/d' {HAPROXY}; systemctl stop firewalld haproxy")
    helper.run("nft flush ruleset")  # firewalld leaves its rules if it is stopped during startup.
    helper.run(f"systemd-run --unit=shell sh -c 'haproxy -W -f {HAPROXY}; true'")
    wait_until(lambda: helper.is_listening("tcp", 6443), "HAProxy")
    assert "no service owns it" in site.remediate(only="lb.listener").change_messages
    assert not helper.is_successful("systemctl is-active haproxy")

    # The runtime state is only available through the master socket.
    helper.run("systemctl stop shell; cp /lib/systemd/system/haproxy.service /etc/systemd/system/lb.service")
    helper.run("systemctl daemon-reload; systemctl start lb")
    send_haproxy_command(site, "@1 set weight http/worker-0 7", "/run/haproxy-master.sock")
    assert "was given the weight 7" in site.remediate(only="lb.listener").change_messages
    send_haproxy_command(site, "@1 set weight http/worker-0 1", "/run/haproxy-master.sock")
    remediate_and_assert_changed(site, only="lb.listener")
    assert is_ignition_port_open(site)
    assert not helper.is_successful("systemctl is-active haproxy")
