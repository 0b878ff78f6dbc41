import re
import shutil

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._errors import InputError
from ruamel.yaml import YAML

from tests.unit.fake_site import CHECKOUT
from tests.unit.offline_checks import build_install_config, get_worst_statuses, run_offline_checks

ZONE = "example.test.zone"
REVERSE = "192.0.2.zone"
EXAMPLE_FAULTS = {"dns.api_int": "fail", "lb.listener": "fail", "dhcp.lease_time": "warn"}


@pytest.fixture
def check_example(tmp_path, monkeypatch):
    """A function that edits and checks a copy of examples/offline, which becomes the working directory."""
    directory = shutil.copytree(CHECKOUT / "examples/offline", tmp_path / "offline")
    monkeypatch.chdir(directory)
    example_variables = {
        name.removeprefix("preflight_"): value
        for name, value in YAML(typ="safe").load(directory / "variables.yml").items()
    }
    del example_variables["install_config"]

    def run_checks(edits=(), variables=(), **files):
        for name, old, new in edits:
            text = (directory / name).read_text() if old else ""
            assert old in text
            (directory / name).write_text(text.replace(old, new))
        all_variables = {**example_variables, **dict(variables), "only": ""}
        all_variables["files"] = example_variables["files"] | files
        return run_offline_checks(directory, build_install_config(), **all_variables)

    return run_checks


@pytest.mark.parametrize(
    ("edits", "extra_faults"),
    [
        pytest.param([], {}, id="unchanged"),
        pytest.param([(ZONE, "api.lab IN A 192.0.2.2", "api.lab IN CNAME ns")], {}, id="CNAME within zone"),
        pytest.param(
            [(ZONE, "api.lab IN A 192.0.2.2", "api.lab IN CNAME lb.elsewhere.test.")], {}, id="CNAME to other zone"
        ),
        pytest.param(
            [(ZONE, "api.lab IN A 192.0.2.2", "api.lab IN CNAME api.lab")], {"dns.api": "fail"}, id="CNAME loop"
        ),
        pytest.param([(ZONE, "*.apps.lab", "apps.lab")], {"dns.apps": "fail"}, id="no wildcard"),
        pytest.param(
            [(ZONE, "master-0.lab IN A 192.0.2.11", "master-0.lab IN A 192.0.2.99")],
            {"dns.node": "fail"},
            id="wrong node address",
        ),
        pytest.param(
            [(REVERSE, "master-0.lab.example.test.", "master-0.lab.example.test")],
            {"dns.zone": "fail", "dns.ptr": "fail"},
            id="missing trailing dot",
        ),
        pytest.param(
            [("haproxy.cfg", "192.0.2.11:6443", "master-0.lab.example.test:6443")], {}, id="member by hostname"
        ),
        pytest.param(
            [("haproxy.cfg", "192.0.2.11:6443", "m.elsewhere.test:6443")],
            {"lb.members": "warn"},
            id="unresolvable member",
        ),
        pytest.param(
            [("haproxy.cfg", "192.0.2.11:6443", "192.0.2.99:6443")], {"lb.members": "fail"}, id="wrong member address"
        ),
        pytest.param(
            [("haproxy.cfg", "listen http\n", "listen https\n")], {"lb.config": "fail"}, id="duplicate section"
        ),
        pytest.param(
            [("haproxy.cfg", "listen http\n", "listen http\n    default_backend none\n")],
            {"lb.config": "fail"},
            id="undefined backend",
        ),
        pytest.param(
            [("dhcpd.conf", "fixed-address 192.0.2.11", "fixed-address 192.0.2.12")],
            {"dhcp.reservation": "fail"},
            id="address reserved twice",
        ),
        pytest.param(
            [("dhcpd.conf", "authoritative;", 'include "/etc/dhcp/more.conf";'), ("more.conf", "", "authoritative;")],
            {},
            id="dhcpd include",
        ),
    ],
)
def test_faults_are_found_in_edited_files(check_example, edits, extra_faults):
    assert get_worst_statuses(check_example(edits)) == EXAMPLE_FAULTS | extra_faults


def test_live_checks_do_not_pass_offline(check_example):
    passed_ids = {finding.id for finding in check_example() if finding.status == "pass"}
    assert {"dns.api", "dns.ptr", "lb.members", "dhcp.reservation"} <= passed_ids
    assert not passed_ids & {"dns.resolver", "lb.reachable", "lb.config", "lb.firewall", "dhcp.servers", "net.gateway"}


@pytest.mark.parametrize(
    ("edits", "zones", "check_id"),
    [
        pytest.param([], [ZONE], "dns.ptr", id="no reverse zone"),
        pytest.param([], [], "dns.api", id="no zones"),
        pytest.param(
            [(ZONE, "ns IN A", "lab IN NS other.test.\nns IN A")], [ZONE], "dns.api", id="delegated subdomain"
        ),
    ],
)
def test_name_in_a_missing_zone_is_skipped(check_example, edits, zones, check_id):
    assert {finding.status for finding in check_example(edits, zones=zones) if finding.id == check_id} == {"skip"}


def test_zone_origin_is_inferred_without_the_file_name(check_example):
    zones = [shutil.move(ZONE, "zonefile.db"), shutil.move(REVERSE, "reverse.db")]
    findings = check_example(zones=zones)
    assert get_worst_statuses(findings) == EXAMPLE_FAULTS
    assert "dns.ptr" in {finding.id for finding in findings if finding.status == "pass"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        pytest.param({"zone": ZONE}, "Did you mean zones", id="misspelled key"),
        pytest.param({"kea": "nowhere.json"}, "nowhere.json: no such file", id="missing file"),
    ],
)
def test_invalid_preflight_files_raises(check_example, files, message):
    with pytest.raises(InputError, match=message):
        check_example(**files)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("ns IN A", "api.lab CNAME ns\nns IN A", id="CNAME and other data"),
        pytest.param("  IN NS ns.example.test.\n", "", id="no NS record"),
        pytest.param("ns IN A", "other IN A", id="NS without address"),
        pytest.param("ns IN A", "# a comment here\nns IN A", id="hash comment"),
        pytest.param("2024010100", "20240101001", id="serial overflow"),
        pytest.param("ns IN A", "my_host IN A 192.0.2.9\nns IN A", id="underscore in hostname"),
    ],
)
def test_zone_that_bind_rejects_is_the_only_dns_failure(check_example, old, new):
    statuses = get_worst_statuses(check_example([(ZONE, old, new)]))
    dns_statuses = {check_id: status for check_id, status in statuses.items() if check_id.startswith("dns")}
    assert dns_statuses == {"dns.zone": "fail"}


def test_range_outside_its_subnet_is_reported(check_example):
    findings = check_example([("dhcpd.conf", "192.0.2.150", "192.0.3.150")])
    assert any("outside its subnet" in finding.observed for finding in findings if finding.status in ("fail", "error"))


def test_foreign_zone_is_not_used_for_the_cluster(check_example):
    foreign_zone = "@ SOA ns a 1 1 1 1 1\n NS ns\nns A 198.51.100.1\napi A 198.51.100.1\napi-int A 198.51.100.1\n"
    edits = [(name, "", foreign_zone) for name in ("prod.example.test.zone", "db.other.test", "a.db", "b.db")]
    assert (
        get_worst_statuses(check_example(edits, zones=[ZONE, REVERSE, "prod.example.test.zone", "db.other.test"]))
        == EXAMPLE_FAULTS
    )
    findings = check_example(zones=["a.db", "b.db"])
    assert {
        (finding.id, finding.status)
        for finding in findings
        if finding.id.startswith("dns") and finding.status != "skip"
    } == {("dns.zone", "error")}


API = "host-record=api.lab.example.test,192.0.2.2"
APPS = "address=/apps.lab.example.test/192.0.2.2"


@pytest.mark.parametrize(
    ("lines", "check", "status"),
    [
        pytest.param([API, APPS], "dns.api_int", "fail", id="missing record"),
        pytest.param([API, APPS, "conf-dir=/etc/dnsmasq.d"], "dns.api_int", "fail", id="conf-dir"),
        pytest.param([API, APPS, "addn-hosts=/etc/ocp.hosts"], "dns.api_int", "skip", id="addn-hosts"),
        pytest.param(
            [API, APPS, "synth-domain=lab.example.test,192.0.2.11,192.0.2.13,master-*"],
            "dns.node",
            "skip",
            id="synth-domain",
        ),
        pytest.param([APPS, "server=192.0.2.53"], "dns.api", "skip", id="upstream server"),
        pytest.param([APPS, "local=/example.test/"], "dns.api", "skip", id="hosts file may answer"),
        pytest.param([APPS, "local=/example.test/", "no-hosts"], "dns.api", "fail", id="no-hosts"),
        pytest.param(
            [API, "cname=*.apps.lab.example.test,api.lab.example.test"], "dns.apps", "fail", id="wildcard CNAME"
        ),
        pytest.param(
            [API, APPS, "address=/oauth-openshift.apps.lab.example.test/"],
            "dns.apps",
            "fail",
            id="name without address",
        ),
    ],
)
def test_dnsmasq_answers_are_derived_from_its_config(check_example, lines, check, status):
    findings = check_example([("dnsmasq.conf", "", "\n".join(lines))], zones=[], dnsmasq="dnsmasq.conf")
    assert {finding.status for finding in findings if finding.id == check} == {status}


SERVER = "    server master-2 192.0.2.13:443 check inter 1s\n"
NAMED = f'zone "example.test" {{ type master; file "/var/named/{ZONE}"; }};\n'


def join_texts(findings, check, *statuses):
    return " ".join(
        f"{finding.summary} {finding.observed}"
        for finding in findings
        if finding.id == check and finding.status in statuses
    )


@pytest.mark.parametrize(
    ("edit", "check", "pattern"),
    [
        pytest.param(
            ("haproxy.cfg", "global", "\ufeffglobal"), "lb.config", r"haproxy.cfg:1: .*U\+FEFF", id="BOM in haproxy.cfg"
        ),
        pytest.param(
            ("dhcpd.conf", "authoritative", "\ufeffauthoritative"),
            "dhcp.offer",
            r"dhcpd.conf:1: .*U\+FEFF",
            id="BOM in dhcpd.conf",
        ),
        pytest.param((ZONE, "$TTL", "\ufeff$TTL"), "dns.zone", r"zone:1: .*U\+FEFF", id="BOM in zone"),
        pytest.param(
            ("haproxy.cfg", SERVER, SERVER * 2), "lb.config", "haproxy.cfg:25: .*master-2", id="duplicate server"
        ),
        pytest.param(
            ("haproxy.cfg", "13:80 check inter 1s\n", "13:80 check inter 1s"),
            "lb.config",
            "haproxy.cfg:31: ",
            id="no final newline",
        ),
        pytest.param(
            ("haproxy.cfg", "    bind *:443", "\u00a0\u00a0bind *:443"),
            "lb.config",
            r"haproxy.cfg:20: .*U\+00A0",
            id="NBSP indent",
        ),
        pytest.param(
            ("haproxy.cfg", "maxconn 20000", "nbproc 1"), "lb.config", "haproxy.cfg:2: .*nbproc", id="removed keyword"
        ),
        pytest.param(
            ("haproxy.cfg", "bind *:80", "bind *:80\n stats auth\u00a0a:b"),
            "lb.config",
            r"cfg:28: .*U\+00A0",
            id="NBSP in stats auth",
        ),
        pytest.param(
            ("dhcpd.conf", "192.0.2.1;", "192.0.2.1;;"), "dhcp.offer", "dhcpd.conf:6: ", id="double semicolon"
        ),
        pytest.param(
            ("dhcpd.conf", "192.0.2.1;", "192.0.2.1"), "dhcp.offer", "dhcpd.conf:[67]: ", id="missing semicolon"
        ),
    ],
)
def test_syntax_errors_fail_with_their_line(check_example, edit, check, pattern):
    assert re.search(pattern, join_texts(check_example([edit]), check, "fail"))


def test_non_breaking_space_in_install_config_fails(tmp_path):
    text = (CHECKOUT / "examples/install-config.yaml").read_text().replace("\n  name: lab", "\n\u00a0\u00a0name: lab")
    assert re.search(r"U\+00A0", join_texts(run_offline_checks(tmp_path, text), "config.syntax", "fail"))


def test_unused_file_is_reported(check_example):
    other = shutil.copy(ZONE, "other.test.zone")
    assert other in join_texts(check_example(zones=[other, REVERSE]), "dns.zone", "warn", "skip", "error")
    findings = check_example(
        [("named.conf", "", NAMED.replace(ZONE, other))], zones=[other, REVERSE], named="named.conf"
    )
    assert get_worst_statuses(findings)["dns.api_int"] == "fail"
    assert join_texts(findings, "dns.api", "pass")
    assert REVERSE in join_texts(findings, "dns.zone", "warn", "skip")


@pytest.mark.parametrize(
    ("option", "is_closed"),
    [
        pytest.param("allow-query { localhost; };", True, id="allow-query"),
        pytest.param("listen-on port 53 { 127.0.0.1; };", True, id="listen-on"),
        pytest.param("listen-on { 127.0.0.1; };\nallow-query { localhost; };", True, id="listen-on and allow-query"),
        pytest.param("blackhole { 192.0.2.12; };", True, id="blackhole"),
        pytest.param("allow-query { localhost; 192.0.2.0/24; };", False, id="nodes allowed"),
    ],
)
def test_named_acl_that_blocks_nodes_fails(check_example, option, is_closed):
    findings = check_example([("named.conf", "", f"options {{\n{option}\n}};\n{NAMED}")], named="named.conf")
    assert (f"named.conf:{2 + option.count(chr(10))}" in join_texts(findings, "dns.resolver", "fail")) == is_closed


def test_empty_dhcpd_conf_fails(check_example):
    assert "dhcpd.conf" in join_texts(check_example([("dhcpd.conf", "", "")]), "dhcp.offer", "fail")


def test_lease_time_is_checked_for_a_reservation_only_subnet(check_example):
    findings = check_example([("dhcpd.conf", "    range 192.0.2.100 192.0.2.150;\n", "")], variables={"nodes": []})
    assert get_worst_statuses(findings)["dhcp.lease_time"] == "warn"


def test_duplicate_mac_names_the_inferred_nodes(check_example):
    findings = check_example([("dhcpd.conf", "00:00:13", "00:00:12")], variables={"nodes": []})
    assert "affects master-1, master-2" in join_texts(findings, "dhcp.reservation", "warn", "fail")


def test_duplicate_members_count_as_one_master(check_example):
    edits = [("haproxy.cfg", f"192.0.2.{number}:6443", "192.0.2.11:6443") for number in (12, 13)]
    findings = check_example(edits, variables={"nodes": []})
    assert "has 3 replicas" in join_texts(findings, "lb.members", "fail")


@pytest.mark.parametrize("tag", [pytest.param("", id="untagged"), pytest.param("set:nodes,", id="tagged")])
def test_dnsmasq_dhcp_ignore_fails_for_an_untagged_node(check_example, tag):
    hosts = [
        f"dhcp-host=52:54:00:00:00:{host_id},{tag if host_id == 12 else 'set:nodes,'}192.0.2.{host_id}"
        for host_id in range(10, 14)
    ]
    text = "\n".join(["port=0", "dhcp-range=192.0.2.0,static,255.255.255.0", "dhcp-ignore=tag:!nodes", *hosts])
    findings = check_example(
        [("dnsmasq.conf", "", text)], dhcpd=[], dnsmasq="dnsmasq.conf", variables={"addressing": "dhcp"}
    )
    assert ("master-1" in join_texts(findings, "dhcp.offer", "fail")) == (not tag)


def test_localnets_acl_neither_passes_nor_fails(check_example):
    findings = check_example(
        [("named.conf", "", f"options {{ allow-query {{ localnets; }}; }};\n{NAMED}")], named="named.conf"
    )
    assert "dns.resolver" not in {finding.id for finding in findings if finding.status in ("fail", "pass")}


def test_missing_semicolon_is_the_only_dhcp_finding(check_example):
    findings = get_worst_statuses(check_example([("dhcpd.conf", "192.0.2.1;", "192.0.2.1")]))
    assert [check for check in findings if check.startswith("dhcp")] == ["dhcp.offer"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("HTTP/1.0", r"HTTP/1.1\r\nHost:\ api", id="escaped header"),
        pytest.param("13:80 check", "13:80\u00a0check", id="NBSP before check"),
    ],
)
def test_unusual_lines_that_haproxy_accepts_do_not_fail(check_example, old, new):
    assert "lb.config" not in get_worst_statuses(check_example([("haproxy.cfg", old, new)]))


def test_cr_line_endings_are_reported(check_example):
    findings = check_example([(name, "\n", "\r") for name in ("haproxy.cfg", "dhcpd.conf")])
    assert "CR alone" in join_texts(findings, "lb.config", "fail")
    assert "CR alone" in join_texts(findings, "dhcp.offer", "error")
