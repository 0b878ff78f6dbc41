"""A repair refuses to activate another administrator's unloaded change, and does not mistake a loaded one for it."""

import json
import re
import shutil
import subprocess

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._transaction import running
from ansible_collections.groundcrew.openshift.plugins.module_utils._transaction.pending import (
    require_no_pending_changes,
)

from tests.integration.repairing import API_INT
from tests.lab import direct
from tests.lab.configs import DHCPD, DNSMASQ, HAPROXY, KEA, NAMED, REVERSE, ZONE
from tests.lab.neighbours import enable_rndc, make_dynamic, query_socket, send_haproxy_command
from tests.lab.network import wait_until

HAPROXY_RULE = "    tcp-request connection reject if { src 198.51.100.9 }"
NGINX = "/etc/nginx/nginx.conf"
NGINX_CONFIG = """load_module /usr/lib/nginx/modules/ngx_stream_module.so;
user root;
pid /run/own.pid;
worker_shutdown_timeout 7s;
events {}
stream {
    upstream routers { server 192.0.2.21:80; server 192.0.2.22:80; }
    server { listen 80; proxy_pass routers; }
    include stream.d/*.conf;
}
"""


def get_statuses(run):
    return [status for _, _, status in run.changes]


def assert_refused(site, path, **variables):
    files = site.read_server_files()
    run = direct.remediate(site, **variables)
    assert set(get_statuses(run)) == {"refused"}
    assert f"add {path} to preflight_take_over" in run.change_messages
    assert site.read_server_files() == files


def assert_repaired(site, **variables):
    run = direct.remediate(site, **variables)
    assert set(get_statuses(run)) == {"changed"}
    return run


def reload_and_wait(site, service, log_path, message):
    count = site.helper.read(log_path).count(message)
    site.helper.run(f"/etc/init.d/{service} reload")
    wait_until(lambda: site.helper.read(log_path).count(message) > count, f"{service} to reload")


def test_haproxy_rule_is_refused_in_dry_run_remedy_and_repair(site):
    site.edit(HAPROXY, "maxconn 200", "maxconn 200\n    hard-stop-after 5s", restart=False)
    site.drop_section("ignition")
    site.append(HAPROXY, HAPROXY_RULE, restart=False)
    finding_text = direct.run_checks(site, only="lb.listener").get_text("lb.listener")
    assert f"add {HAPROXY} to preflight_take_over" in finding_text
    assert f"add {HAPROXY} to preflight_take_over" in site.remediate("--check", only="lb.listener").change_messages
    assert_refused(site, HAPROXY, only="lb.listener")

    site.helper.run("/etc/init.d/haproxy reload")
    warning = "hard-stop-after closes the connections of every service that are still open 5s after the reload"
    assert warning in site.remediate("--check", only="lb.listener").change_messages
    assert warning in assert_repaired(site, only="lb.listener").change_messages


def test_take_over_activates_a_pending_change_to_another_pool(site):
    site.append(HAPROXY, "\nbackend wiki\n    server blue 192.0.2.60:80", restart=False)
    site.drop_section("ignition")
    site.edit(HAPROXY, "192.0.2.60:80", "192.0.2.64:80", restart=False)
    run = assert_repaired(site, only="lb.listener", take_over=HAPROXY)
    assert f"also activates the pending changes in {HAPROXY}" in run.change_messages
    assert "192.0.2.64" in send_haproxy_command(site, "show servers state wiki")


def test_added_or_renamed_haproxy_include_file_is_pending(site):
    directory = "/etc/haproxy/conf.d"
    site.helper.write("/etc/haproxy/arguments", f"-f {directory}")
    site.helper.write(f"{directory}/wiki.cfg", "backend wiki\n")
    site.helper.write(f"{directory}/zz.cfg", "backend shop\n")
    site.helper.write("/run/new.cfg", "backend new\n")
    site.drop_section("ignition")
    site.helper.run(f"cp -p /run/new.cfg {directory}/new.cfg")
    assert_refused(site, f"{directory}/new.cfg", only="lb.listener")
    site.helper.run(f"/etc/init.d/haproxy reload; sleep 0.1; mv {directory}/new.cfg {directory}/new.disabled")
    assert_refused(site, directory, only="lb.listener")
    site.helper.run(f"/etc/init.d/haproxy reload; sleep 0.1; cp {directory}/wiki.cfg {directory}/wiki.cfg.bak")
    assert_repaired(site, only="lb.listener")


def test_haproxy_runtime_certificate_blocks_reload(site):
    create_certificate = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lb -keyout - -out -"
    )
    site.helper.run(f"{create_certificate} > /etc/lb.pem; {create_certificate} > /run/renewed.pem")
    site.append(HAPROXY, "\nfrontend shop\n    bind *:8443 ssl crt /etc/lb.pem", restart=False)
    site.drop_section("ignition")
    send_haproxy_command(site, f"set ssl cert /etc/lb.pem <<\n{site.helper.read('/run/renewed.pem')}")
    send_haproxy_command(site, "commit ssl cert /etc/lb.pem")
    assert (
        "/etc/lb.pem: the running HAProxy has a different certificate"
        in direct.remediate(site, only="lb").change_messages
    )
    site.helper.run("cp /run/renewed.pem /etc/lb.pem")
    assert_repaired(site, only="lb.listener")


def test_removed_nginx_include_file_is_pending(build):
    site = build(dhcp=[], balancer=False)
    include = "/etc/nginx/stream.d/wiki.conf"
    site.serve(site.helper, "nginx", {NGINX: NGINX_CONFIG, include: "upstream wiki { server 192.0.2.60:80; }\n"})
    workers = site.helper.find_pids("nginx: worker")
    site.helper.run(f"sleep 0.1; rm {include}")
    assert_refused(site, "/etc/nginx/stream.d", only="lb.listener")
    site.helper.run("/etc/init.d/nginx reload")
    wait_until(lambda: not set(workers) & set(site.helper.find_pids("nginx: worker")), "the old worker to exit")
    assert "worker_shutdown_timeout closes" in assert_repaired(site, only="lb.listener").change_messages


@pytest.mark.parametrize("has_rndc", [False, True], ids=["without rndc", "with rndc"])
@pytest.mark.parametrize("transfer", ["any", "none"], ids=["with transfer", "without transfer"])
def test_bind_config_and_zone_edits_are_pending_until_loaded(site, has_rndc, transfer):
    site.edit(NAMED, "notify no;", f"notify no; allow-transfer {{ {transfer}; }};", restart=False)
    site.append(NAMED, 'zone "shop.test" { type master; file "shop.zone"; };', restart=False)
    site.helper.write("/var/cache/bind/shop.zone", site.helper.read(REVERSE))
    if has_rndc:
        enable_rndc(site)
    site.drop_lines(ZONE, "api-int")
    site.drop_lines(NAMED, "shop.test", restart=False)
    assert_refused(site, NAMED, only="dns.api_int")

    reload_and_wait(site, "named", "/run/named/log", " running\n")
    site.helper.run("sleep 1")  # rndc reports whole seconds.
    site.append(REVERSE, "60 IN PTR wiki.example.test.", restart=False)
    assert_refused(site, REVERSE, only="dns.api_int")

    site.helper.run("rndc reload 2.0.192.in-addr.arpa" if has_rndc else "/etc/init.d/named reload")
    wait_until(lambda: site.run_dig("-x", "192.0.2.60"), "the zone to load")
    assert_repaired(site, only="dns.api_int")


def test_zone_with_only_the_missing_record_pending_is_reloaded(site):
    site.drop_lines(ZONE, "api-int")
    site.append(ZONE, "api-int.lab IN A 192.0.2.2", restart=False)
    assert "only reloaded" in assert_repaired(site, only="dns.api_int").change_messages
    assert site.run_dig(API_INT) == ["192.0.2.2"]


def test_edit_by_standalone_module_is_not_pending(site):
    site.edit(DHCPD, "default-lease-time 14400", "default-lease-time 600")
    reservation = {"name": "wiki", "mac": "52:54:00:00:00:60", "address": "192.0.2.60"}
    task = {"groundcrew.openshift.dhcp_config": {"reservations": [reservation]}}
    assert site.run_playbook(site.write_playbook([task], hosts="helper")).status == 0
    assert "dhcpd is restarted" in assert_repaired(site, only="dhcp.lease_time").change_messages
    site.edit(DHCPD, "86400", "600")
    site.append(DHCPD, "host shop { hardware ethernet 52:54:00:00:00:61; fixed-address 192.0.2.61; }", restart=False)
    assert_refused(site, DHCPD, only="dhcp.lease_time")


@pytest.mark.parametrize("has_log", [True, False], ids=["by its log", "by its control socket"])
def test_kea_edit_is_pending_until_reload(build, has_log):
    site = build(dhcp=["kea-dhcp4"])
    settings = '"valid-lifetime": 600'
    if not has_log:
        logger = {"name": "kea-dhcp4", "severity": "ERROR", "output_options": [{"output": "stdout"}]}
        settings += ', "control-socket": {"socket-type": "unix", "socket-name": "/run/kea/control"}'
        settings += f', "loggers": [{json.dumps(logger)}]'
    site.edit(KEA, '"valid-lifetime": 14400', settings)
    site.helper.run("sleep 0.1" if has_log else "sleep 3")  # The control socket reports whole seconds.
    site.edit(KEA, '"interfaces-config"', '"decline-probation-period": 60, "interfaces-config"', restart=False)
    assert_refused(site, KEA, only="dhcp.lease_time")
    if has_log:
        reload_and_wait(site, "kea-dhcp4", "/run/daemon.log", "RECONFIGURATION_SUCCESS")
    else:
        query_socket(site, "/run/kea/control", '{"command": "config-reload"}')
    assert_repaired(site, only="dhcp.lease_time")


def test_dnsmasq_config_and_hosts_file_are_pending_but_not_watched_directory(build):
    site = build(dns="dnsmasq", dhcp=["dnsmasq"])
    hosts_file = "/etc/dnsmasq.hosts"
    site.helper.write(hosts_file, "192.0.2.60 wiki.example.test\n192.0.2.61 shop.example.test\n")
    site.helper.write("/etc/hosts.d/first", "")
    site.append(DNSMASQ, f"addn-hosts={hosts_file}\nhostsdir=/etc/hosts.d", restart=False)
    site.drop_lines(DNSMASQ, "api-int")
    site.helper.run("sleep 0.1")
    site.helper.write("/etc/dnsmasq.d/new.conf", "txt-record=example.test,new\n")
    assert_refused(site, "/etc/dnsmasq.d/new.conf", only="dns.api_int")

    site.helper.run("/etc/init.d/dnsmasq restart; sleep 0.1")
    site.helper.write("/etc/hosts.d/second", "192.0.2.62 blog.example.test\n")
    site.helper.run(f"sed -i /shop/d {hosts_file}; cat {hosts_file}")
    assert_refused(site, hosts_file, only="dns.api_int")

    site.helper.run("/etc/init.d/dnsmasq reload")
    wait_until(lambda: not site.run_dig("shop.example.test"), "dnsmasq to read its hosts file")
    assert_repaired(site, only="dns.api_int")


def test_reservation_removed_from_dnsmasq_hostsfile_is_pending(build):
    site = build(dns="dnsmasq", dhcp=["dnsmasq"])
    hosts_file = "/etc/dnsmasq.reservations"
    site.helper.write(hosts_file, "52:54:00:00:00:60,192.0.2.60\n52:54:00:00:00:61,192.0.2.61\n")
    site.helper.write("/var/lib/misc/dnsmasq.leases", "0 52:54:00:00:00:61 192.0.2.61 * *\n")
    site.append(DNSMASQ, f"dhcp-hostsfile={hosts_file}", restart=False)
    site.drop_lines(DNSMASQ, "api-int")
    site.helper.run(f"sleep 0.1; sed -i /2.61/d {hosts_file}")
    assert_refused(site, hosts_file, only="dns.api_int")
    site.helper.run("/etc/init.d/dnsmasq reload")
    assert_repaired(site, only="dns.api_int")


def test_dynamic_zone_is_pending_only_after_manual_edit(site):
    site.drop_lines(ZONE, "api-int")
    make_dynamic(site)
    site.helper.run("rndc sync -clean example.test")
    wait_until(lambda: "laptop" in site.helper.read(ZONE), "named to write the zone file")
    dump = site.helper.read(ZONE)
    site.append(ZONE, "wiki.example.test. IN A 192.0.2.60", restart=False)
    assert_refused(site, ZONE, only="dns.api_int")
    site.rewrite(ZONE, dump, restart=False)
    assert_repaired(site, only="dns.api_int")


def copy_program(host, name, directory):
    """Copy a program that the systemd host's image lacks, with its shared libraries."""
    program = shutil.which(name, path="/usr/sbin")
    libraries = re.findall(r"=> (/\S+)", subprocess.check_output(["ldd", program], text=True))
    host.path(directory).mkdir(exist_ok=True)
    for path in (program, *libraries):
        shutil.copy(path, host.path(directory))


def test_journal_shows_when_dnsmasq_read_its_hosts_file(build):
    helper = build(systemd=True).helper
    hosts_file = "/etc/dnsmasq.hosts"
    helper.write(hosts_file, "198.51.100.60 wiki.example.test\n")
    options = f"--user=root --port=5353 --no-resolv --no-hosts --conf-file=/dev/null --addn-hosts={hosts_file}"
    copy_program(helper, "dnsmasq", "/opt")
    helper.run("mkdir -p /var/home/root")  # The working directory of direct.run_on_host.
    helper.run("systemctl start systemd-journald-dev-log.socket systemd-journald")
    helper.run(f"systemd-run --unit=dnsmasq -E LD_LIBRARY_PATH=/opt /opt/dnsmasq --keep-in-foreground {options}")

    def count_reads():
        return helper.run("journalctl --unit=dnsmasq").count(f"read {hosts_file}")

    def find_pending_paths():
        candidates = running.require_driver("dnsmasq").find_candidate_instances()
        (instance,) = [candidate for candidate in candidates if candidate.process]
        return require_no_pending_changes(instance, take_over=[hosts_file])

    wait_until(lambda: count_reads() == 1, "dnsmasq to start")
    helper.run(f"sleep 0.1; : > {hosts_file}; cat {hosts_file}")
    assert direct.run_on_host(helper, find_pending_paths) == [hosts_file]
    helper.run("systemctl kill --signal=HUP dnsmasq")
    wait_until(lambda: count_reads() == 2, "dnsmasq to read its hosts file")
    assert direct.run_on_host(helper, find_pending_paths) == []
