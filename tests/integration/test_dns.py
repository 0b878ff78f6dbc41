import pytest

from tests.lab.configs import DHCPD, DNSMASQ, NAMED, REVERSE, ZONE, Cluster, make_nodes
from tests.lab.direct import run_checks


def add_second_resolver(site, *lines):
    host = site.add_host("corporate", 53, ssh=False)
    site.serve(host, "dnsmasq", {DNSMASQ: "\n".join(["no-resolv", "user=root", *lines, ""])})
    return host


@pytest.mark.parametrize(
    ("old", "new", "check", "evidence"),
    [
        pytest.param(
            "api.lab IN A 192.0.2.2\n", "", "dns.api", "api.lab.example.test. IN A 192.0.2.2", id="api missing"
        ),
        pytest.param(
            "api.lab IN A 192.0.2.2",
            "api.lab IN A 192.0.2.2\napi.lab IN A 192.0.2.9",
            "dns.api",
            f"{ZONE}:8",
            id="api with extra address",
        ),
        pytest.param("api-int.lab IN A 192.0.2.2\n", "", "dns.api_int", "NXDOMAIN", id="api-int missing"),
        pytest.param(
            "api-int.lab IN A 192.0.2.2",
            "api-int.lab IN CNAME gone",
            "dns.api_int",
            "CNAME gone.example.test",
            id="dangling CNAME",
        ),
        pytest.param("*.apps.lab IN A 192.0.2.2\n", "", "dns.apps", "*.apps.lab.example.test", id="apps missing"),
        pytest.param(
            "*.apps.lab",
            "oauth-openshift.apps.lab A 192.0.2.2\nconsole-openshift-console.apps.lab",
            "dns.apps",
            "not a wildcard",
            id="no wildcard",
        ),
        pytest.param(
            "*.apps.lab",
            "oauth-openshift.apps.lab A 192.0.2.9\n*.apps.lab",
            "dns.apps",
            "oauth-openshift",
            id="route overrides wildcard",
        ),
        pytest.param(
            "*.apps.lab", "*.lab IN A 192.0.2.2\n*.apps.lab", "dns.wildcard", f"{ZONE}:9", id="cluster wildcard"
        ),
        pytest.param(
            "master-1.lab IN A 192.0.2.12",
            "master-1.lab IN A 192.0.2.13",
            "dns.node",
            "master-1.lab.example.test",
            id="node wrong",
        ),
        pytest.param(
            "worker-0.lab IN A 192.0.2.21\n",
            "",
            "dns.node",
            "worker-0.lab.example.test. IN A 192.0.2.21",
            id="node missing",
        ),
    ],
)
def test_one_bad_record_gives_one_failure(site, old, new, check, evidence):
    site.edit(ZONE, old, new)
    run = run_checks(site, only="dns")
    assert [finding["id"] for finding in run.get_findings(status="fail")] == [check]
    assert evidence in run.get_text(check)
    assert run.report["verdict"] == "not_ready"


def test_cnames_are_followed(site):
    site.edit(ZONE, "lab IN A 192.0.2.2\n", "lab IN CNAME ns\n")
    assert run_checks(site, only="dns").get_ids("fail", "error", "warn") == set()


def test_dnsmasq_gets_a_remedy_in_its_own_syntax(build):
    site = build(dns="dnsmasq", dhcp=["dnsmasq"])
    site.drop_lines(DNSMASQ, "address=/apps")
    run = run_checks(site)
    assert run.failed == {"dns.apps"}
    assert "address=/apps.lab.example.test/192.0.2.2" in run.get_text("dns.apps")


def test_dnsmasq_address_for_the_whole_domain_is_a_wildcard(build):
    site = build(dns="dnsmasq", dhcp=["dnsmasq"])
    site.append(DNSMASQ, "address=/lab.example.test/192.0.2.2")
    assert run_checks(site).failed == {"dns.wildcard"}


def test_nxdomain_for_aaaa_with_a_valid_a_record_warns(build):
    site = build(dns="dnsmasq")
    site.drop_lines(DNSMASQ, "local=/apps")
    assert "local=/apps.lab.example.test/" in run_checks(site, only="dns").get_text("dns.family", "warn")


def test_missing_reverse_zone_is_one_failure(site):
    site.edit(NAMED, '"2.0.192.in-addr.arpa"', '"3.0.192.in-addr.arpa"')
    run = run_checks(site)
    assert [finding["id"] for finding in run.get_findings(status="fail")] == ["dns.ptr"]
    assert "localhost" in run.get_text("dns.ptr")


def test_missing_ptr_only_warns_where_dhcp_names_the_node(site):
    site.drop_lines(REVERSE, "master-0")
    site.edit(DHCPD, "authoritative;", "authoritative; use-host-decl-names on;")
    run = run_checks(site, only="dns")
    assert run.failed == set()
    assert run.warned == {"dns.ptr"}


def test_ptr_without_trailing_dot_fails_with_its_line(site):
    site.edit(REVERSE, "master-0.lab.example.test.", "master-0.lab.example.test")
    run = run_checks(site, only="dns")
    assert run.failed == {"dns.zone", "dns.ptr"}
    assert f"{REVERSE}:9" in run.get_text("dns.zone")


@pytest.mark.parametrize("corporate", [["local=/example.test/"], []], ids=["no such host", "refused"])
def test_installer_resolver_without_the_cluster_zone_fails(site, corporate):
    add_second_resolver(site, *corporate)
    site.controller.write("/etc/resolv.conf", "nameserver 192.0.2.53\n")
    run = run_checks(site)
    assert {"dns.api", "dns.agreement"} <= run.failed <= {"dns.api", "dns.apps", "dns.agreement"}
    assert "192.0.2.53 (installer host)" in run.get_text("dns.api")
    assert "192.0.2.2 (nodes) returns 192.0.2.2" in run.get_text("dns.agreement")


def test_fallback_nameserver_without_the_cluster_only_warns(site):
    add_second_resolver(site, "local=/example.test/")
    site.controller.write("/etc/resolv.conf", "nameserver 192.0.2.2\nnameserver 192.0.2.53\n")
    run = run_checks(site, only="dns")
    assert run.failed == set()
    assert run.warned == {"dns.agreement"}


def test_resolvers_from_the_dhcp_offer_are_queried(site):
    add_second_resolver(site, "server=192.0.2.2", "host-record=api-int.lab.example.test,192.0.2.9")
    site.edit(DHCPD, "domain-name-servers 192.0.2.2", "domain-name-servers 192.0.2.2, 192.0.2.53")
    del site.groups["dhcp_servers"]
    run = run_checks(site)
    assert run.failed == {"dns.api_int", "dns.agreement"}
    assert "192.0.2.53 (nodes): 192.0.2.9" in run.get_text("dns.api_int")


def test_installer_hosts_file_overrides_dns(site):
    site.controller.run("echo 192.0.2.9 api.lab.example.test >> /etc/hosts")
    assert "/etc/hosts" in run_checks(site, only="dns").get_text("dns.api")


@pytest.mark.parametrize("option", ["domain-name", "domain-search"])
def test_apps_domain_as_search_domain_fails(site, option):
    site.edit(DHCPD, 'domain-name "lab.', f'{option} "apps.lab.')
    run = run_checks(site)
    assert run.failed == {"dns.search_domain"}
    assert f"{DHCPD}:8" in run.get_text("dns.search_domain")


def test_stopped_resolver_is_one_failure(site):
    site.stop("named")
    run = run_checks(site)
    failed_ids = [finding["id"] for finding in run.get_findings() if finding["status"] in ("fail", "error")]
    assert failed_ids == ["dns.resolver"]
    assert "named on helper is not running" in run.get_text("dns.resolver")
    assert {"dns.api", "dns.ptr"} <= run.get_ids("skip")


def test_stopped_resolver_is_an_error_if_its_check_is_not_selected(site):
    site.stop("named")
    run = run_checks(site, only="dns.api")
    assert run.get_ids("error", "pass") == {"dns.api"}
    assert run.failed == {"dns.api"}


def test_resolver_without_tcp_warns(site):
    site.helper.run(
        "nft 'add table inet t; add chain inet t i { type filter hook input priority 0; tcp dport 53 drop; }'"
    )
    run = run_checks(site, only="dns", timeout=1)
    assert run.failed == set()
    assert run.warned == {"dns.resolver"}


def test_lost_packets_cause_no_failure(site):
    rule = "udp dport 53 numgen inc mod 3 0 drop"
    site.helper.run(f"nft 'add table inet t; add chain inet t i {{ type filter hook input priority 0; {rule}; }}'")
    assert run_checks(site, only="dns", timeout=10).get_ids("fail", "error", "warn", "skip") == set()


def test_dual_stack_without_aaaa_fails(build):
    site = build(Cluster(families=(4, 6)), dhcp=["dhcpd", "dhcpd6"])
    site.drop_lines(ZONE, "api-int.lab IN AAAA")
    run = run_checks(site)
    assert run.failed == {"dns.family"}
    assert "api-int.lab.example.test. IN AAAA 2001:db8::2" in run.get_text("dns.family")


def test_aaaa_in_an_ipv4_cluster_warns(site):
    site.append(ZONE, "api.lab IN AAAA 2001:db8::2")
    run = run_checks(site, only="dns")
    assert run.failed == set()
    assert run.warned == {"dns.family"}


def test_invalid_zone_is_the_only_failure(site):
    site.append(ZONE, "oops IN A 192.0.2.300")
    run = run_checks(site)
    assert run.failed == {"dns.zone"}
    assert f"{ZONE}:16" in run.get_text("dns.zone")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("2024010100", "2024010101", id="new serial"),
        pytest.param("22\n", "22\nworker-1.lab A 192.0.2.23\n", id="new record"),
    ],
)
def test_zone_edited_but_not_reloaded_fails(site, old, new):
    site.edit(ZONE, old, new, restart=False)
    run = run_checks(site, only="dns")
    assert run.failed == {"dns.zone"}
    assert "rndc reload example.test" in run.get_text("dns.zone")


def test_dnsmasq_edited_but_not_restarted_fails(build):
    site = build(dns="dnsmasq")
    site.edit(DNSMASQ, "api-int.lab.example.test,192.0.2.2", "api-int.lab.example.test,192.0.2.9", restart=False)
    assert "restart dnsmasq" in run_checks(site, only="dns").get_text("dns.zone")


def test_only_the_view_of_the_nodes_is_checked(site):
    head, zones = site.helper.read(NAMED).split("zone ", 1)
    site.helper.write("/etc/bind/inside.conf", "zone " + zones)
    outside = 'view outside { match-clients { !lan; any; }; zone "example.test" { type master; file "missing"; }; };'
    site.rewrite(
        NAMED, f'{head}acl lan {{ 192.0.2/24; }};\n{outside}\nview inside {{ include "/etc/bind/inside.conf"; }};\n'
    )
    run = run_checks(site, only="dns")
    assert run.get_ids("fail", "error", "warn", "skip") == set()
    assert ZONE in run.get_text("dns.zone", "pass")


def test_single_node_api_on_another_address_fails(build):
    site = build(Cluster(make_nodes(1, 0, bootstrap=False), api=12, apps=11), balancer=False)
    site.variables = {"preflight_nodes": site.variables["preflight_nodes"]}
    assert run_checks(site, timeout=1).failed == {"dns.api", "dns.api_int"}


def test_inferred_nodes_only_warn(site):
    site.variables = {}
    site.drop_lines(REVERSE, "master-0")
    site.drop_lines(ZONE, "master-1")
    run = run_checks(site)
    assert run.failed == set()
    assert {"dns.ptr", "dns.node"} <= run.warned


@pytest.mark.parametrize("barrier", ["allow-query", "firewall"])
def test_server_that_answers_only_its_own_host_fails(site, barrier):
    site.groups["installer"] = ["helper"]
    if barrier == "allow-query":
        site.edit(NAMED, "recursion no;", "recursion no; allow-query { localhost; };")
    else:
        rule = "iifname eth0 udp dport 53 drop"
        site.helper.run(f"nft 'add table inet t; add chain inet t i {{ type filter hook input priority 0; {rule}; }}'")
    run = run_checks(site, only="dns")
    assert run.failed == {"dns.resolver"}
    expected_text = f"allow-query at {NAMED}:4" if barrier == "allow-query" else "its firewall blocks the nodes"
    assert expected_text in run.get_text("dns.resolver")
