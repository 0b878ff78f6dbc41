"""The lb checks and repairs on nginx's stream module, which also serves a foreign port."""

import re
from dataclasses import replace

import pytest

from tests.integration.repairing import remediate_directly_and_assert_changed
from tests.lab import configs, daemons, fresh, neighbours
from tests.lab.direct import remediate, run_checks, undo_on_host
from tests.lab.network import wait_until
from tests.lab.nodes import MockNodes
from tests.lab.site import LabSite

pytestmark = pytest.mark.xdist_group("nginx")
MAIN = "/etc/nginx/nginx.conf"
STREAMS = "/etc/nginx/stream.d/lab.conf"
POOLS = {6443: (10, 11, 12, 13), 22623: (10, 11, 12, 13), 443: (21, 22), 80: (21, 22)}
MAIN_CONFIG = """load_module /usr/lib/nginx/modules/ngx_stream_module.so;
user root;
pid /run/own.pid;
events {}
stream {
    proxy_connect_timeout 300ms;
    ssl_certificate /etc/lb.pem;
    ssl_certificate_key /etc/lb.pem;
    server { listen 8000; proxy_pass 192.0.2.60:80; }
    include stream.d/*.conf;
}
"""
STREAM_CONFIG = "".join(
    f"upstream p{port} {{\n" + "".join(f"  server 192.0.2.{number}:{port} max_fails=0;\n" for number in members) + "}\n"
    f"server {{\n  listen {port};\n  proxy_pass p{port};\n}}\n"
    for port, members in POOLS.items()
)
SNI_LISTENER = """map $ssl_preread_server_name $pool {
  hostnames;
  .apps.lab.example.test p443;
  default 192.0.2.60:443;
}
server {
  listen 443;
  ssl_preread on;
  proxy_pass $pool;"""


@pytest.fixture(scope="module")
def shared_site():
    with LabSite(dhcp=[], balancer=False) as site:
        site.helper.run("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lb -keyout - -out - > /etc/lb.pem")
        site.owners[STREAMS] = "nginx"
        neighbours.start_mock_server(neighbours.add_machine(site, 60), 60, 80)
        yield site


@pytest.fixture
def site(shared_site):
    shared_site.install_config = shared_site.cluster.build_install_config()
    shared_site.variables = shared_site.cluster.build_variables()
    shared_site.variables |= {"preflight_only": "lb", "preflight_timeout": 1, "preflight_resolvers": "192.0.2.2"}
    shared_site.install_config["compute"][0]["replicas"] = 2
    return shared_site


def start_nginx(site, old="", new=""):
    assert old in STREAM_CONFIG
    daemons.install_daemon(site.helper, "nginx")
    site.helper.write(MAIN, MAIN_CONFIG)
    site.helper.write(STREAMS, STREAM_CONFIG.replace(old, new))
    restart_nginx(site)


def restart_nginx(site):
    site.helper.run("/etc/init.d/nginx restart")
    wait_until(lambda: site.helper.is_listening("tcp", 8000) and site.helper.find_pids("nginx: worker"), "nginx")


def is_neighbour_reachable(site):
    return site.controller.is_successful("curl -s --max-time 3 http://192.0.2.2:8000/")


@pytest.mark.parametrize("by_name", [False, True], ids=["by-port", "by-sni"])
def test_healthy_config_has_no_faults(site, by_name):
    if by_name:
        start_nginx(site, "server {\n  listen 443;\n  proxy_pass p443;", SNI_LISTENER)
    else:
        start_nginx(site)
    run = run_checks(site)
    assert run.faults == {}
    assert {"lb.config", "lb.listener", "lb.mode", "lb.health_check"} <= run.get_ids("pass")
    assert "HAProxy" not in str(run.report["findings"])


CASES = {
    "missing listener": ("server {\n  listen 22623;\n  proxy_pass p22623;\n}\n", "", "lb.listener", "fail"),
    "missing member": ("  server 192.0.2.12:6443 max_fails=0;\n", "", "lb.members", "fail"),
    "wrong member port": ("192.0.2.12:6443", "192.0.2.12:6444", "lb.members", "fail"),
    "down": ("192.0.2.12:6443 ", "192.0.2.12:6443 down ", "lb.members", "fail"),
    "tls": ("listen 6443;", "listen 6443 ssl;\n  proxy_ssl on;", "lb.mode", "fail"),
    "proxy protocol": ("listen 6443;", "listen 6443;\n  proxy_protocol on;", "lb.mode", "fail"),
    "no retry": ("listen 6443;", "listen 6443;\n  proxy_next_upstream off;", "lb.health_check", "fail"),
    "hash": ("upstream p6443 {\n", "upstream p6443 {\n  hash $remote_addr;\n", "lb.balance", "warn"),
    "address": ("listen 6443;", "listen 127.0.0.1:6443;", "lb.listener", "fail"),
}


@pytest.mark.parametrize("case", CASES)
def test_fault_is_detected_repaired_and_undone(site, case):
    old, new, check, status = CASES[case]
    start_nginx(site, old, new)
    before = site.helper.read(STREAMS)
    run = run_checks(site)
    assert run.faults == {check: status}
    assert "HAProxy" not in run.get_text(check, status)
    assert remediate_directly_and_assert_changed(site, fix=check).faults == {}
    assert is_neighbour_reachable(site)
    assert not undo_on_host(site.helper).get("failed")
    assert site.helper.read(STREAMS) == before


def test_deny_rule_syntax_error_and_stopped_daemon_are_reported(site):
    start_nginx(site, "listen 22623;", "listen 22623;\n  deny 192.0.2.12;")
    assert run_checks(site).faults == {"lb.listener": "fail"}
    site.helper.write(STREAMS, STREAM_CONFIG.replace("proxy_pass p80;", "proxy_pas p80;"))
    assert f"{STREAMS}:" in run_checks(site).get_text("lb.config")
    assert "already rejects" in remediate(site, phase="installed", fix="lb").change_messages
    site.helper.write(STREAMS, STREAM_CONFIG)
    site.stop("nginx")
    assert "nginx is not running" in run_checks(site).get_text("lb.config")
    assert remediate_directly_and_assert_changed(site, start_services=True).faults == {}


def test_bootstrap_removal_then_second_cluster_is_added_and_retired(site):
    start_nginx(site)
    variables = {"phase": "installed", "skip": "lb.reachable"}
    assert run_checks(site, **variables).faults == {"lb.bootstrap_removed": "warn"}
    remediate_directly_and_assert_changed(site, fix="lb.bootstrap_removed", **variables)
    before = {path: site.helper.read(path) for path in (MAIN, STREAMS)}
    assert "192.0.2.10" not in before[STREAMS]

    second_nodes = [replace(node, number=node.number + 30) for node in configs.make_nodes()]
    site.helper.run("ip address add 192.0.2.5/24 dev eth0")
    fresh.set_cluster_plan(site, "two", 5, second_nodes)
    remediate_directly_and_assert_changed(site)
    host = site.add_host("nodes", 11, ssh=False)
    host.run("ip address add 192.0.2.41/24 dev eth0")
    # A pending ARP request from an earlier probe is repeated after 1 s, which exceeds proxy_connect_timeout.
    site.helper.run("ip neighbour flush all")
    nodes = MockNodes(host, site.directory)
    nodes.set_running(configs.LabNode("first", "master", 11), replace(second_nodes[1], name="second"))
    restart_nginx(site)  # nginx marks failed members as down for 10 s.
    responses = [nodes.send_request("192.0.2.11", f"192.0.2.{number}", 6443, "api") for number in (2, 5)]
    nodes.set_running()
    host.run("ip link set eth0 down")
    assert responses == ["first:6443", "second:6443"]

    assert remediate(site, retire="two.example.test").changes == [("fix_haproxy", "helper", "changed")]
    assert {path: site.helper.read(path) for path in before} == before
    assert is_neighbour_reachable(site)
    assert not re.search("two", site.helper.run("nginx -T"))
