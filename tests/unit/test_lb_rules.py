import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._firewall.selinux import parse_http_ports
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.firewall import Selinux
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import evaluate_checks

MASTER = "server master-1 192.0.2.12:22623 check inter 1s"
PORTCON = "portcon tcp {} system_u:object_r:http_port_t:s0\n"
SNI_FRONTEND = """frontend front
    bind *:6443
    mode tcp
    tcp-request inspect-delay 5s
    {}
    use_backend api if {{ req.ssl_sni -m end .lab.example.test }}
backend api"""


@pytest.mark.parametrize(
    ("old", "new", "faults"),
    [
        pytest.param("bind *:22623", "bind 192.0.2.2:22620-22629", {}, id="port range"),
        pytest.param("bind *:22623", "bind :::22623", {}, id="dual-stack bind"),
        pytest.param("bind *:22623", "bind :::22623 v6only", {"lb.listener": "fail"}, id="IPv6-only bind"),
        pytest.param("bind *:22623", "bind *:22623\n disabled", {"lb.listener": "fail"}, id="disabled section"),
        pytest.param(
            "bind *:22623", "bind *:22623\n default_backend missing", {"lb.listener": "fail"}, id="missing backend"
        ),
        pytest.param(
            "bind *:22623",
            "bind *:22623\n tcp-request connection reject if !{ src 192.0.2.0/24 }",
            {},
            id="ACL allows nodes",
        ),
        pytest.param(
            "bind *:22623",
            "bind *:22623\n tcp-request connection reject if !{ src 10.0.0.0/8 }",
            {"lb.listener": "fail"},
            id="ACL rejects nodes",
        ),
        pytest.param("bind *:6443", "bind *:6443 ssl crt /a.pem", {"lb.mode": "fail"}, id="TLS termination"),
        pytest.param("*:443\n    mode tcp", "*:443", {"lb.mode": "fail"}, id="mode http on 443"),
        pytest.param(MASTER, "server any master-1.lab.example.test:22623 check", {}, id="member by hostname"),
        pytest.param(MASTER, "server master-1 192.0.2.12 check port 22623", {}, id="member without port"),
        pytest.param(MASTER, f"{MASTER} weight 0", {"lb.members": "fail"}, id="weight 0"),
        pytest.param(MASTER, f"# {MASTER}", {"lb.members": "fail"}, id="member commented out"),
        pytest.param(
            MASTER, "server-template master 3 api.example.test:22623", {"lb.members": "warn"}, id="server-template"
        ),
        pytest.param(
            MASTER, "server master-1 192.0.2.12:22623", {"lb.health_check": "fail"}, id="member without check"
        ),
        pytest.param("6443 check inter 1s", "6443 check inter 10s fall 2 rise 3", {}, id="detection within 30 s"),
        pytest.param(
            "6443 check inter 1s", "6443 check inter 10s fall 4", {"lb.health_check": "warn"}, id="detection over 30 s"
        ),
        pytest.param("/readyz", "/healthz", {"lb.health_check": "warn"}, id="wrong check path"),
        pytest.param(
            "httpchk GET /readyz HTTP/1.0", "httpchk /readyz", {"lb.health_check": "fail"}, id="default check method"
        ),
        pytest.param("GET /readyz HTTP/1.0", "HEAD /readyz", {"lb.health_check": "fail"}, id="HEAD check"),
        pytest.param(
            "GET /readyz HTTP/1.0", "GET /readyz HTTP/1.1", {"lb.health_check": "fail"}, id="HTTP 1.1 without Host"
        ),
        pytest.param(
            "bind *:443",
            "bind *:443\n option httpchk GET /healthz",
            {"lb.health_check": "fail"},
            id="HTTP check on 443",
        ),
        pytest.param(
            "bind *:80",
            "bind *:80\n option httpchk GET /healthz",
            {"lb.health_check": "fail"},
            id="wrong HTTP check on 80",
        ),
        pytest.param(
            "bind *:80",
            "bind *:80\n option httpchk GET /healthz/ready\n default-server port 1936",
            {},
            id="router health port",
        ),
        pytest.param(
            "listen api\n",
            "listen old\n bind *:22623\n mode tcp\n\nlisten api\n",
            {"lb.listener": "fail"},
            id="duplicate bind",
        ),
        pytest.param(
            "listen api\n",
            "listen old\n bind 127.0.0.1:22623\n mode tcp\n\nlisten api\n",
            {},
            id="loopback bind of same port",
        ),
        pytest.param(
            "listen api\n    bind *:6443", SNI_FRONTEND.format(""), {"lb.listener": "fail"}, id="SNI rule without wait"
        ),
        pytest.param(
            "listen api\n    bind *:6443",
            SNI_FRONTEND.format("tcp-request content accept if { req_ssl_hello_type 1 }"),
            {},
            id="SNI rule with wait",
        ),
        pytest.param("bind *:6443", "bind *:6443\n stick on src", {"lb.balance": "warn"}, id="stick rule on API"),
        pytest.param("bind *:443", "bind *:443\n balance source", {}, id="source balancing on ingress"),
    ],
)
def test_haproxy_config_faults(fake_site, old, new, faults):
    assert old in fake_site.haproxy
    fake_site.haproxy = fake_site.haproxy.replace(old, new)
    assert fake_site.get_worst_statuses() == faults


@pytest.mark.parametrize(
    ("state", "is_in_inventory", "is_address_planned", "phase", "status"),
    [
        pytest.param("closed", False, True, "before", None, id="closed before install"),
        pytest.param("open", False, True, "installed", None, id="open after install"),
        pytest.param("closed", False, True, "installed", "fail", id="closed after install"),
        pytest.param("refused", False, True, "before", "warn", id="refused by unknown balancer"),
        pytest.param("refused", False, True, "installed", "fail", id="refused after install"),
        pytest.param("refused", True, True, "before", "fail", id="refused by known balancer"),
        pytest.param("filtered", False, True, "before", "fail", id="filtered"),
        pytest.param("no_route", False, True, "before", "fail", id="no route"),
        pytest.param("filtered", False, False, "before", "warn", id="filtered at inferred address"),
    ],
)
def test_reachable_status_by_connection_state(fake_site, state, is_in_inventory, is_address_planned, phase, status):
    fake_site.ports = {6443: state, 22623: "open", 443: "open", 80: "open"}
    fake_site.hosts.load_balancers = ["helper"] if is_in_inventory else []
    if not is_address_planned:
        fake_site.variables = {}
    fake_site.variables |= {"phase": phase, "only": "lb.reachable"}
    assert fake_site.get_worst_statuses().get("lb.reachable") == status


@pytest.mark.parametrize(
    ("state", "status"),
    [
        pytest.param(Selinux("permissive", False), "pass", id="permissive"),
        pytest.param(Selinux("enforcing", True), "pass", id="boolean on"),
        pytest.param(Selinux("enforcing", False, ["6443-6443", "22623-22623"]), "pass", id="both ports labelled"),
        pytest.param(Selinux("enforcing", False, ["6443-6443"]), "fail", id="one port labelled"),
        pytest.param(
            Selinux("enforcing", False, parse_http_ports(f"{PORTCON.format(6443)}{PORTCON.format('22623 - 22624')}")),
            "pass",
            id="portcon port and range",
        ),
        pytest.param(
            Selinux("enforcing", False, parse_http_ports(PORTCON.format("6443-22623"))),
            "pass",
            id="portcon range of both",
        ),
        pytest.param(
            Selinux("enforcing", False, parse_http_ports(PORTCON.format("6443 - 22622"))),
            "fail",
            id="portcon range of one",
        ),
        pytest.param(Selinux("enforcing", None), "skip", id="boolean unreadable"),
    ],
)
def test_selinux_status_by_policy(fake_site, state, status):
    fake_site.firewall.selinux = state
    assert fake_site.get_statuses("lb.selinux") == {status}


@pytest.mark.parametrize(
    ("phase", "statuses"),
    [pytest.param("before", set(), id="before"), pytest.param("installed", {"warn"}, id="installed")],
)
def test_bootstrap_member_warns_only_after_the_install(fake_site, phase, statuses):
    fake_site.variables["phase"] = phase
    assert fake_site.get_statuses("lb.bootstrap_removed") == statuses


def test_members_are_skipped_if_nodes_are_inferred_from_pools(fake_site):
    fake_site.variables = {}
    assert fake_site.get_statuses("lb.members") == {"skip"}


@pytest.mark.parametrize(
    ("old", "new", "faults"),
    [
        pytest.param("bind *:22623", "bind *:22623 accept-proxy", {"lb.mode": "fail"}, id="accept-proxy"),
        pytest.param(":6443 check", ":6443 check port 6444", {"lb.health_check": "warn"}, id="unknown check port"),
    ],
)
def test_accept_proxy_and_unknown_check_port_are_reported(fake_site, old, new, faults):
    fake_site.haproxy = fake_site.haproxy.replace(old, new)
    assert fake_site.get_worst_statuses() == faults


def test_partial_node_list_skips_members(fake_site):
    del fake_site.variables["nodes"][2:]
    assert fake_site.get_statuses("lb.members") == {"skip"}


def test_upi_without_any_bootstrap_warns(fake_site):
    del fake_site.variables["nodes"][0]
    fake_site.haproxy = "".join(line for line in fake_site.haproxy.splitlines(True) if "bootstrap" not in line)
    assert fake_site.get_worst_statuses() == {"lb.members": "warn"}


def test_internal_address_is_skipped_from_an_external_vantage(fake_site):
    fake_site.addresses["controller"] = "203.0.113.3"
    fake_site.variables |= {"api_address": "203.0.113.2", "api_int_address": "192.0.2.2", "only": "lb.reachable"}
    statuses = {finding.subject: finding.status for finding in evaluate_checks(fake_site.build_site())}
    assert statuses["203.0.113.2:6443"] == "pass"
    assert statuses["192.0.2.2:6443"] == "skip"


def test_pool_with_fewer_masters_than_replicas_fails(fake_site):
    removed_names = ("master-1", "master-2")
    fake_site.variables["nodes"] = [node for node in fake_site.variables["nodes"] if node["name"] not in removed_names]
    fake_site.haproxy = "".join(
        line for line in fake_site.haproxy.splitlines(True) if not any(name in line for name in removed_names)
    )
    assert fake_site.get_worst_statuses()["lb.members"] == "fail"


def test_unknown_directive_in_the_path_is_named(fake_site):
    fake_site.haproxy = fake_site.haproxy.replace("bind *:22623", "bind *:22623\n tcp-request content lua.route")
    findings = [
        finding
        for finding in evaluate_checks(fake_site.build_site())
        if finding.id == "lb.listener" and 22623 in finding.ports
    ]
    assert findings
    assert all(
        finding.status != "pass" and "lua.route" in f"{finding.summary}{finding.observed}{finding.uncertainty}"
        for finding in findings
    )


def test_sni_rule_for_only_the_console_fails_for_oauth(fake_site):
    frontend = SNI_FRONTEND.format("tcp-request content accept if { req_ssl_hello_type 1 }").replace("6443", "443")
    frontend = frontend.replace(" api", " https").replace("-m end .", "-i console-openshift-console.apps.")
    fake_site.haproxy = fake_site.haproxy.replace("listen https\n    bind *:443", frontend)
    assert "oauth-openshift" in next(
        finding.summary for finding in evaluate_checks(fake_site.build_site()) if finding.status == "fail"
    )
