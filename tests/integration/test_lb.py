import pytest

from tests.lab import daemons
from tests.lab.configs import HAPROXY, STATS_PASSWORD, Cluster, make_nodes
from tests.lab.demo import make_broken_site
from tests.lab.direct import run_checks
from tests.lab.network import wait_until

INGRESS_VARIABLES = {"ingress_nodes": "worker-0,worker-1"}
SHARED_CONFIG = """
defaults
    mode tcp
    timeout connect 5s
    timeout client 1m
    timeout server 1m
    default-server check inter 1s
frontend all
    bind :6443,:22623,:443,:80
    tcp-request inspect-delay 1s
    tcp-request content accept if { req_ssl_hello_type 1 }
    acl ours req.ssl_sni -m end .lab.example.test
    use_backend api if ours { dst_port 6443 }
    use_backend ignition if ours { dst_port 22623 }
    use_backend routers if { dst_port 80 } || ours
    use_backend other if { req.ssl_sni -i -m end .other.example.test }
backend other
    balance source
    server stranger 192.0.2.99:443
"""
POOLS_CONFIG = """
backend api
    option httpchk
    http-check send meth GET uri /readyz
    default-server check-ssl verify none
{masters}
backend ignition
{masters}
backend routers
    server w0 worker-0.lab.example.test check port 443
    server w1 worker-1.lab.example.test check port 443
""".format(
    masters="\n".join(
        f"    server {node.name} {node.name}.lab.example.test check port 6443" for node in make_nodes(workers=0)
    )
)


def run_lb_checks(site, **variables):
    return run_checks(site, only="lb", **INGRESS_VARIABLES, **variables)


def load_nft_rules(host, rules, policy="accept"):
    host.run(
        "nft -f -",
        stdin="table inet site "
        f"{{\nchain input {{\ntype filter hook input priority 0; policy {policy};\n{rules}\n}}\n}}\n",
    )


def test_demo_site_reports_missing_listener_and_short_lease():
    with make_broken_site() as site:
        run = site.run_preflight()
    assert [(finding["id"], finding["subject"], finding["fixable"]) for finding in run.get_findings(status="fail")] == [
        ("lb.listener", "helper:22623", True)
    ]
    assert run.warned == {"dhcp.lease_time"}
    assert run.output.index("FAIL  lb.listener") < run.output.index("WARN  dhcp.lease_time")
    assert run.output.index("WARN  dhcp.lease_time") < run.output.index("NOT READY")


def test_remedy_for_a_missing_listener_can_be_pasted(site):
    site.drop_section("api")
    site.append(HAPROXY, run_lb_checks(site).get_findings("lb.listener", "fail")[0]["remedy"].partition("\n")[2])
    assert run_lb_checks(site).get_ids("fail", "error", "warn", "skip") == set()


@pytest.mark.parametrize(
    ("old", "new", "failed", "warned", "evidence"),
    [
        pytest.param(
            "bind *:22623",
            "bind 127.0.0.1:22623",
            "lb.listener",
            None,
            "binds only 127.0.0.1:22623",
            id="loopback bind",
        ),
        pytest.param("*:22623\n    mode tcp", "*:22623", "lb.mode", None, f"{HAPROXY}:6", id="mode http on 22623"),
        pytest.param("*:80\n    mode tcp", "*:80", None, "lb.mode", "plain TCP", id="mode http on 80"),
        pytest.param("12:6443 check", "12:6443 send-proxy check", "lb.mode", None, "send-proxy", id="send-proxy"),
        pytest.param(
            "    server master-1 192.0.2.12:22623 check inter 1s\n",
            "",
            "lb.members",
            None,
            "master-1 is missing",
            id="member missing",
        ),
        pytest.param(
            "192.0.2.12:22623", "192.0.2.112:22623", "lb.members", None, "its line has 192.0.2.112", id="wrong address"
        ),
        pytest.param(
            "192.0.2.12:22623",
            "192.0.2.12:22623 disabled",
            "lb.members",
            None,
            "master-1 is disabled",
            id="member disabled",
        ),
        pytest.param("192.0.2.21:80", "192.0.2.21:443", "lb.members", None, "worker-0 is on port 443", id="wrong port"),
        pytest.param(
            "*:443\n",
            "*:443\n    server old 192.0.2.99:443 check\n",
            None,
            "lb.members",
            "old 192.0.2.99:443",
            id="extra member",
        ),
        pytest.param(
            ":22623 check inter 1s", ":22623", "lb.health_check", None, "contains the bootstrap node", id="no check"
        ),
        pytest.param(" check-ssl verify none", "", "lb.health_check", None, "plain HTTP", id="check without TLS"),
        pytest.param(
            "    option httpchk GET /readyz HTTP/1.0\n", "", None, "lb.health_check", "/readyz", id="no readyz"
        ),
        pytest.param(
            ":6443 check inter 1s", ":6443 check inter 20s", None, "lb.health_check", "60 s", id="slow detection"
        ),
        pytest.param(
            "*:6443\n", "*:6443\n    balance source\n", None, "lb.balance", "balance source", id="source balancing"
        ),
    ],
)
def test_one_bad_line_gives_one_finding(site, old, new, failed, warned, evidence):
    site.edit(HAPROXY, old, new)
    run = run_lb_checks(site)
    assert run.failed == {failed} - {None}
    assert run.warned == {warned} - {None}
    assert evidence in run.get_text(failed or warned, "fail" if failed else "warn")


def test_tls_termination_fails(site):
    site.helper.run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=lab -keyout - -out - > /etc/haproxy/lab.pem")
    site.edit(HAPROXY, "bind *:443", "bind *:443 ssl crt /etc/haproxy/lab.pem")
    assert run_lb_checks(site).failed == {"lb.mode"}


def test_schedulable_masters_missing_from_ingress_warn(site):
    run = run_checks(site, only="lb")
    assert run.failed == set()
    assert run.warned == {"lb.members"}
    (site.directory / "manifests").mkdir()
    (site.directory / "manifests/cluster-scheduler-02-config.yml").write_text("spec:\n  mastersSchedulable: false\n")
    assert run_checks(site, only="lb").warned == set()


@pytest.mark.parametrize("listed", [pytest.param(True, id="listed nodes"), pytest.param(False, id="inferred nodes")])
def test_empty_ingress_pools_fail_without_workers(build, listed):
    site = build(Cluster(make_nodes(workers=0)))
    site.drop_lines(HAPROXY, ":443 check")
    site.drop_lines(HAPROXY, ":80 check")
    site.variables = site.variables if listed else {}
    assert [(finding["id"], finding["subject"]) for finding in run_checks(site).get_findings(status="fail")] == [
        ("lb.members", "helper:443"),
        ("lb.members", "helper:80"),
    ]


def test_shared_frontend_with_a_config_directory_is_routed_by_sni(site):
    site.helper.write("/etc/haproxy/arguments", "-f /etc/haproxy/conf.d")
    site.helper.write("/etc/haproxy/conf.d/lab.cfg", POOLS_CONFIG)
    site.helper.write("/etc/haproxy/conf.d/lab.cfg.old", "not loaded\n")
    site.rewrite(HAPROXY, SHARED_CONFIG)
    assert run_lb_checks(site).get_ids("fail", "error", "warn", "skip") == set()

    site.edit(HAPROXY, "-m end .lab.example.test", "api.lab.example.test")
    run = run_lb_checks(site)
    assert {finding["subject"] for finding in run.get_findings(status="fail")} == {
        "helper:6443",
        "helper:22623",
        "helper:443",
    }
    assert run.failed == {"lb.listener"}


def test_unsupported_condition_is_skipped(site):
    site.edit(HAPROXY, "*:22623\n", "*:22623\n    use_backend http if { rand(2) eq 0 }\n")
    run = run_lb_checks(site)
    assert run.failed == set()
    assert f"{HAPROXY}:27: this condition is not evaluated" in run.get_text("lb.members", "skip")


def test_invalid_config_fails_with_its_line(site):
    site.edit(HAPROXY, "timeout client", "clitimeout", restart=False)
    run = run_lb_checks(site)
    assert run.failed == {"lb.config"}
    assert f"{HAPROXY}:8" in run.get_text("lb.config")


def test_stopped_haproxy_is_one_failure(site):
    site.stop("haproxy")
    assert [finding["id"] for finding in run_lb_checks(site).get_findings(status="fail")] == ["lb.config"]


def test_config_edited_after_start_warns(site):
    site.helper.run("sleep 0.2")
    site.append(HAPROXY, "# edited", restart=False)
    assert run_lb_checks(site).warned == {"lb.config"}


def test_standby_balancer_is_checked(site):
    standby = site.add_host("standby", 7, "load_balancers")
    site.serve(standby, "haproxy", {HAPROXY: site.helper.read(HAPROXY).replace("*:22623", "*:22624")})
    assert [(finding["id"], finding["subject"]) for finding in run_lb_checks(site).get_findings(status="fail")] == [
        ("lb.listener", "standby:22623")
    ]


def test_separate_balancers_for_api_and_ingress_pass(build):
    site = build(Cluster(apps=7))
    head, ingress = site.helper.read(HAPROXY).split("listen https")
    site.serve(
        site.add_host("edge", 7, "load_balancers"),
        "haproxy",
        {HAPROXY: head.split("listen api")[0] + "listen https" + ingress},
    )
    site.rewrite(HAPROXY, head)
    assert run_lb_checks(site).get_ids("fail", "error", "warn", "skip") == set()


@pytest.mark.parametrize(
    ("rule", "status", "evidence"),
    [
        pytest.param("drop", "fail", "filtered", id="drop"),
        pytest.param("reject with icmpx admin-prohibited", "fail", "no route", id="ICMP reject"),
        pytest.param("reject with tcp reset", "warn", "refused", id="TCP reset"),
    ],
)
def test_blocked_port_is_found_without_access_to_the_balancer(site, rule, status, evidence):
    del site.groups["load_balancers"]
    load_nft_rules(site.helper, f"tcp dport 22623 {rule}")
    run = run_lb_checks(site, timeout=1)
    assert [
        (finding["id"], finding["status"]) for finding in run.get_findings() if finding["status"] in ("fail", "warn")
    ] == [("lb.reachable", status)]
    assert evidence in run.get_text("lb.reachable", status)


def test_22623_is_skipped_from_outside_the_machine_network(site):
    site.groups = {}
    site.variables = {"preflight_api_address": "192.0.2.2"}
    site.install_config["networking"]["machineNetwork"] = [{"cidr": "198.51.100.0/24"}]
    load_nft_rules(site.helper, "tcp dport 22623 drop")
    run = run_checks(site, timeout=1)
    assert run.failed == set()
    assert "preflight_vantage" in run.get_text("lb.reachable", "skip")
    assert "not on the machine network" in run.get_text("dhcp.offer", "skip")


def test_ports_open_only_in_another_firewalld_zone_fail(site):
    daemons.start_firewalld(site.helper)
    ports = " ".join(f"--add-port={port}/tcp" for port in (6443, 22623))
    site.helper.run(f"firewall-cmd --zone=public {ports}; firewall-cmd --zone=internal --add-interface=eth0")
    site.helper.run("firewall-cmd --zone=internal --add-service=https --add-service=http")
    run = run_lb_checks(site)
    assert run.failed == {"lb.firewall"}
    (finding,) = run.get_findings("lb.firewall", "fail")
    assert finding["subject"] == "helper:6443,22623"
    assert "zone internal" in finding["observed"]

    runtime_commands = [line.replace("--permanent ", "") for line in finding["remedy"].splitlines()[1:-1]]
    site.helper.run("\n".join(runtime_commands))
    assert run_lb_checks(site).get_ids("fail", "error", "warn", "skip") == set()


@pytest.mark.parametrize("tool", ["nft", "iptables"])
def test_closed_port_is_found_without_firewalld(site, tool):
    def allow_ports(ports):
        if tool == "nft":
            site.helper.run("nft flush ruleset")
            return load_nft_rules(
                site.helper,
                f"ct state established accept\nip saddr 192.0.2.0/24 tcp dport {{ {ports} }} accept",
                "drop",
            )
        rules = (
            "-A INPUT -m conntrack --ctstate ESTABLISHED -j ACCEPT\n-A INPUT -p tcp -m multiport --dports "
            f"{ports} -j ACCEPT"
        )
        site.helper.run("ln -sf /usr/sbin/iptables-nft-save /usr/local/sbin/iptables-save")
        return site.helper.run("iptables-nft-restore", stdin=f"*filter\n:INPUT DROP [0:0]\n{rules}\nCOMMIT\n")

    allow_ports("22,80,443,6443")
    assert [
        (finding["id"], finding["subject"]) for finding in run_lb_checks(site, timeout=1).get_findings(status="fail")
    ] == [("lb.firewall", "helper:22623")]
    allow_ports("22,80,443,6443,22623")
    assert run_lb_checks(site, timeout=1).get_ids("fail", "error", "warn", "skip") == set()


@pytest.mark.parametrize(
    ("boolean", "failed"), [pytest.param("off", {"lb.selinux"}, id="off"), pytest.param("on", set(), id="on")]
)
def test_selinux_boolean_is_read_from_mock_commands(site, boolean, failed):
    site.helper.write("/usr/local/sbin/getenforce", "#!/bin/sh\necho Enforcing\n", 0o755)
    site.helper.write("/usr/local/sbin/getsebool", f"#!/bin/sh\necho $1 --\\> {boolean}\n", 0o755)
    assert run_lb_checks(site).failed == failed


def test_backend_health_and_bootstrap_removal_by_phase(build):
    site = build(Cluster(make_nodes(masters=2)))
    site.drop_lines(HAPROXY, "httpchk")
    site.edit(HAPROXY, " check-ssl verify none", "")
    site.edit(HAPROXY, "inter 1s", "inter 200ms rise 1")
    for host_id, ports in ((11, (6443, 22623)), (12, (22623,)), (21, (80, 443))):
        node = site.add_host(f"node{host_id}", host_id, ssh=False)
        for port in ports:
            node.spawn(f"/usr/bin/python3 -m http.server {port} --directory /var/home")
    show_stat_script = (
        "import socket; s = socket.socket(1); s.connect('/run/haproxy/admin.sock'); s.send(b'show stat\\n"
        "'); print(s.makefile().read())"
    )
    expected = ("api,master-0", "ignition,master-0", "ignition,master-1", "http,worker-0", "https,worker-0")

    def has_expected_states():
        rows = site.helper.run("/usr/bin/python3", stdin=show_stat_script).splitlines()
        return {",".join(row.split(",")[:2]) for row in rows if ",UP," in row and "BACKEND" not in row} == set(expected)

    wait_until(has_expected_states, "HAProxy to report the expected members as up")
    run = run_lb_checks(site, phase="installed")
    assert [(finding["id"], finding["subject"]) for finding in run.get_findings(status="fail")] == [
        ("lb.backend_health", "helper:6443")
    ]
    assert "master-1" in run.get_text("lb.backend_health")
    assert "Connection refused" in run.get_text("lb.backend_health")
    assert "lb.bootstrap_removed" in run.warned

    assert run_lb_checks(site, phase="bootstrap").failed == set()
    site.drop_lines(HAPROXY, "server bootstrap")
    assert "lb.bootstrap_removed" in run_lb_checks(site, phase="installed").get_ids("pass")


def test_member_name_that_the_balancer_resolves_wrongly_fails(site):
    site.helper.run("echo 192.0.2.61 master-0.lab.example.test >> /etc/hosts")
    site.edit(HAPROXY, "192.0.2.11:", "master-0.lab.example.test:")
    assert "master-0.lab.example.test is 192.0.2.61" in run_checks(site).get_text("lb.members")


def test_syntax_error_does_not_print_the_password_on_its_line(site):
    site.edit(HAPROXY, "stats auth", "stats", restart=False)
    run = site.run_preflight(only="lb", **INGRESS_VARIABLES)
    assert run.failed == {"lb.config"}
    assert STATS_PASSWORD not in run.output
