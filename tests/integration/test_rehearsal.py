"""Tests rehearsal.* through a real HAProxy or nginx on a host outside the inventory."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.configs import HAPROXY, Cluster
from tests.lab.direct import run_checks
from tests.lab.network import wait_until

ALL_CHECKS = {"rehearsal.safe", "rehearsal.lb_path", "rehearsal.failover", "rehearsal.hairpin"}
REHEARSE = {"only": "rehearsal", "rehearse": True, "probe_seconds": 2}
NGINX = "/etc/nginx/nginx.conf"
POOLS = {6443: (10, 11, 12, 13), 22623: (10, 11, 12, 13), 443: (21, 22), 80: (21, 22)}


@pytest.fixture
def site(build):
    site = build(dhcp=[])
    site.groups = {}
    return site


def run_rehearsal_checks(site, **variables):
    return run_checks(site, **REHEARSE | variables)


def run_rehearsal_playbook(site, *arguments, **variables):
    return site.run_preflight(*arguments, **REHEARSE | variables)


def switch_to_nginx(site, *changes, method=""):
    text = (
        "load_module /usr/lib/nginx/modules/ngx_stream_module.so;\nuser root;\npid /run/own.pid;\nevents {}\nstream {\n"
    )
    for port, members in POOLS.items():
        servers = "".join(f"server 192.0.2.{number}:{port} fail_timeout=1s; " for number in members)
        text += f"upstream p{port} {{ {method} {servers}}}\n"
        text += f"server {{ listen {port}; proxy_connect_timeout 1s; proxy_pass p{port}; }}\n"
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    site.stop("haproxy")
    site.serve(site.helper, "nginx", {NGINX: text + "}\n"})


def create_balancer_certificate(site):
    site.helper.run("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lb -keyout - -out - > /etc/lb.pem")


def snapshot_network_state(host):
    script = "ip -o link | cut -d' ' -f2; ip -o address | cut -d' ' -f2-8; ip route; ip -6 route; ss -Hltn; ss -H0"
    return host.run(f"{script}; cat /proc/net/igmp6; nft list ruleset")


def get_unreached_members(run):
    return {
        match
        for finding in run.get_findings("rehearsal.lb_path", "fail")
        for match in re.findall(r"reaches (.*)\.", finding["summary"])
    }


@pytest.mark.rest_in_soak
@pytest.mark.parametrize("balance", ["roundrobin", "source"])
def test_healthy_pools_with_backup_bootstrap_pass(site, balance):
    site.edit(HAPROXY, "    mode tcp\n", f"    mode tcp\n    balance {balance}\n")
    site.rewrite(HAPROXY, re.sub("(server bootstrap .*)", r"\1 backup", site.helper.read(HAPROXY)))
    # Like a vSphere port group, the switch port drops frames from any other MAC.
    mac = site.controller.read("/sys/class/net/eth0/address").strip()
    hook = f"type filter hook ingress device p{site.controller.pid}n0 priority 0"
    site.switch.run(f"nft 'add table netdev t; add chain netdev t i {{ {hook}; ether saddr != {mac} drop; }}'")
    before = snapshot_network_state(site.controller)
    run = run_rehearsal_playbook(site)
    assert run.get_ids("pass") == ALL_CHECKS
    assert run.get_ids("skip") == set()
    assert run.faults == {}
    assert re.search(r"bootstrap +ok +ok +ok +- +-\n", run.output)
    assert "may take about" in run.output
    assert snapshot_network_state(site.controller) == before
    assert "PRIVATE KEY" not in (site.directory / "preflight-report/evidence.json").read_text()
    assert site.run_preflight(evidence="preflight-report").report == run.report


@pytest.mark.rest_in_soak
@pytest.mark.parametrize("families", [(6,), (4, 6)], ids=["IPv6", "dual stack"])
def test_ipv6_and_dual_stack_pass(build, families):
    site = build(Cluster(families=families), dhcp=[])
    run = run_rehearsal_checks(site)
    assert run.get_ids("pass") == ALL_CHECKS
    assert run.get_ids("skip") == set()
    assert run.faults == {}


@pytest.mark.soak
def test_rehearsal_runs_on_the_balancer_host(site):
    site.groups = {"preflight_vantage": ["helper"]}
    site.helper.run("echo 1 > /proc/sys/net/ipv4/ip_forward")
    before = snapshot_network_state(site.helper)
    run = run_rehearsal_playbook(site)
    assert run.get_ids("pass") == ALL_CHECKS
    assert run.faults == {}
    assert snapshot_network_state(site.helper) == before


@pytest.mark.rest_in_soak
@pytest.mark.parametrize("balancer", ["haproxy", "nginx"])
def test_mistyped_missing_and_firewalled_members_fail(site, balancer):
    if balancer == "nginx":
        switch_to_nginx(site, ("192.0.2.12:6443", "192.0.2.112:6443"), ("server 192.0.2.22:443 fail_timeout=1s;", ""))
    else:
        site.edit(HAPROXY, "192.0.2.12:6443", "192.0.2.112:6443")
        site.drop_lines(HAPROXY, "192.0.2.22:443")
    site.controller.run("echo 1 > /proc/sys/net/ipv4/ip_forward; iptables-nft -P FORWARD DROP")  # Docker's default.
    rule = "ip daddr 192.0.2.13 tcp dport 22623 drop"
    site.helper.run(f"nft 'add table inet t; add chain inet t o {{ type filter hook output priority 0; {rule}; }}'")
    run = run_rehearsal_playbook(site, only="rehearsal.lb_path")
    assert get_unreached_members(run) == {"master-1 on port 6443", "worker-1 on port 443", "master-2 on port 22623"}
    assert re.search(r"master-1 +NO +NO +ok", run.output)


@pytest.mark.rest_in_soak
@pytest.mark.parametrize("balancer", ["haproxy", "nginx"])
def test_tls_termination_and_wrong_member_port_fail(site, balancer):
    create_balancer_certificate(site)
    if balancer == "nginx":
        tls_listener = "listen 443 ssl; ssl_certificate /etc/lb.pem; ssl_certificate_key /etc/lb.pem; proxy_ssl on;"
        switch_to_nginx(site, ("listen 443;", tls_listener), (":22623 ", ":6443 "))
    else:
        site.edit(HAPROXY, "bind *:443", "bind *:443 ssl crt /etc/lb.pem")
        site.edit(HAPROXY, ":22623 check", ":6443 check")
    run = run_rehearsal_checks(site, only="rehearsal.lb_path")
    tls_summary, wrong_port_summary = sorted(
        (finding["summary"] for finding in run.get_findings(status="fail")), key=lambda text: "TLS" not in text
    )
    assert "192.0.2.2:443 is terminated by the balancer" in tls_summary
    assert "worker-0, worker-1" in tls_summary
    assert re.search(r"192.0.2.2:22623 arrives at (master-\d|bootstrap):6443", wrong_port_summary)


def test_worker_in_api_pool_warns(site):
    site.edit(HAPROXY, "\nlisten ignition", "    server worker-0 192.0.2.21:6443 check inter 1s\n\nlisten ignition")
    assert "connects to worker-0:6443" in run_rehearsal_checks(site, only="rehearsal.lb_path").get_text(
        "rehearsal.lb_path", "warn"
    )


@pytest.mark.soak
def test_wrong_health_check_path_fails_failover(site):
    site.edit(HAPROXY, "/readyz", "/healthz")
    run = run_rehearsal_checks(site, only="rehearsal.failover")
    assert run.faults == {"rehearsal.failover": "fail"}
    assert re.search(r"(?s)master-\d:6443.*/healthz", run.get_text("rehearsal.failover"))


def test_nginx_without_health_checks_warns_on_failover(site):
    switch_to_nginx(site, ("192.0.2.10:6443 ", "192.0.2.10:6443 backup "))
    run = run_rehearsal_checks(site)
    assert run.faults == {"rehearsal.failover": "warn"}
    assert run.get_ids("pass") == ALL_CHECKS - {"rehearsal.failover"}


@pytest.mark.soak
def test_nginx_source_hash_reaches_all_members(site):
    switch_to_nginx(site, method="hash $remote_addr;")
    assert [finding["status"] for finding in run_rehearsal_checks(site, only="rehearsal.lb_path").get_findings()] == [
        "pass"
    ]


def test_balancer_without_snat_fails_hairpin(site):
    site.stop("haproxy")
    rules = "ip daddr 192.0.2.2 tcp dport 6443 dnat to 192.0.2.11"
    site.helper.run(
        "echo 1 > /proc/sys/net/ipv4/ip_forward; nft 'add table ip n; "
        f"add chain ip n i {{ type nat hook prerouting priority 0; {rules}; }}; "
        "add chain ip n o { type nat hook postrouting priority 0; ip saddr 192.0.2.3 masquerade; }'"
    )
    assert run_rehearsal_checks(site, only="rehearsal.hairpin").faults == {"rehearsal.hairpin": "fail"}


def test_vantage_that_rejects_forwarded_packets_warns(site):
    site.controller.run(
        "echo 1 > /proc/sys/net/ipv4/ip_forward; nft 'add table inet t; "
        "add chain inet t f { type filter hook forward priority 0; meta l4proto tcp reject with tcp reset; }'"
    )
    run = run_rehearsal_checks(site, only="rehearsal.lb_path", probe_seconds=1)
    assert run.faults == {"rehearsal.lb_path": "warn"}
    assert "its firewall may reject" in run.get_text("rehearsal.lb_path", "warn")


def test_address_in_use_is_not_simulated(site):
    owner = site.add_host("owner", 12, ssh=False)
    owner.filter("icmp type echo-request drop")
    run = run_rehearsal_checks(site, only="rehearsal.safe,rehearsal.lb_path")
    assert run.faults == {"rehearsal.safe": "fail"}
    assert "master-1" in run.get_text("rehearsal.lb_path", "skip")
    assert owner.read("/sys/class/net/eth0/address").strip() in site.helper.run("ip neighbour show 192.0.2.12")

    owner.spawn("/usr/bin/python3 -m http.server 6443 --directory /var/home")
    wait_until(lambda: owner.is_listening("tcp", 6443), "the live node")
    run = run_rehearsal_checks(site)
    assert not run.get_ids("pass")
    assert "a cluster may be running" in run.get_text("rehearsal.lb_path", "skip")


def interrupt_rehearsal(site, host, action):
    """Call `action` while a rehearsal on `host` waits for a missing member, and return the rehearsal's run."""
    site.drop_lines(HAPROXY, "192.0.2.22:443")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(run_rehearsal_playbook, site, probe_seconds=20)
        wait_until(
            lambda: site.helper.is_successful("timeout 1 bash -c ': < /dev/tcp/192.0.2.22/443'"), "a simulated node", 90
        )
        assert "rehearsal0" in snapshot_network_state(host)
        action()
        return run.result()


def test_network_state_is_restored_after_sigkill(site):
    vantage = site.add_host("vantage", 7, "preflight_vantage")
    before = snapshot_network_state(vantage)
    tun_process_ids = "$(find /proc/[0-9]*/fd -lname /dev/net/tun 2> /dev/null | cut -d/ -f3 | sort -u)"
    run = interrupt_rehearsal(site, vantage, lambda: vantage.run(f"kill -KILL {tun_process_ids}"))
    wait_until(lambda: snapshot_network_state(vantage) == before, "the host to be as before")
    assert not run.get_ids("pass")
    assert not site.helper.is_successful("timeout 1 bash -c ': < /dev/tcp/192.0.2.22/443'")


def test_network_state_is_restored_after_ssh_disconnect(site):
    vantage = site.add_host("vantage", 7, "preflight_vantage")
    before = snapshot_network_state(vantage)
    sessions = "$(grep -l '^sshd: root' /proc/[0-9]*/cmdline | cut -d/ -f3)"
    interrupt_rehearsal(site, vantage, lambda: vantage.run(f"kill -KILL {sessions}"))
    wait_until(lambda: snapshot_network_state(vantage) == before, "the host to be as before")


def test_addresses_are_released_when_a_real_node_boots(site):
    def boot_node():
        site.add_host("worker-0", 21, ssh=False).is_successful("timeout 1 bash -c ': < /dev/tcp/192.0.2.2/22'")

    run = interrupt_rehearsal(site, site.controller, boot_node)
    assert "claimed 192.0.2.21" in run.get_text("rehearsal.lb_path", "skip")
    assert "rehearsal" not in snapshot_network_state(site.controller)


def test_skipped_rehearsal_reports_its_reason(site):
    def get_skip_reason(run):
        assert run.get_ids("skip") == ALL_CHECKS
        assert not run.get_ids("pass", "fail", "warn", "error")
        return run.get_text("rehearsal.lb_path", "skip")

    assert "preflight_rehearse=true" in get_skip_reason(run_rehearsal_checks(site, rehearse=False))
    assert "in check mode" in get_skip_reason(run_rehearsal_playbook(site, "--check"))
    assert "during repairs" in get_skip_reason(site.remediate(only="rehearsal", rehearse=True))
    assert "preflight_nodes" in get_skip_reason(run_rehearsal_checks(site, nodes=[]))
    assert "preflight_vantage" in get_skip_reason(
        run_rehearsal_checks(site, nodes=[{"name": "m", "role": "master", "ip": "198.51.100.9"}])
    )
    assert not site.helper.run("ip neighbour show 192.0.2.11 | grep lladdr; true")
    assert "needs root" in get_skip_reason(run_rehearsal_checks(site, privileged=False))
