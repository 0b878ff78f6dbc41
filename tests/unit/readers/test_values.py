"""Effective values in daemon configurations. tests/integration/readers compares the harder cases with real daemons."""

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._firewall import firewalld, iptables
from ansible_collections.groundcrew.openshift.plugins.module_utils._firewall.verdict import Packet, evaluate_packet
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.dns import select_view
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.firewall import Firewall
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.routing import IncomingConnection, find_route
from ansible_collections.groundcrew.openshift.plugins.module_utils._parsing.source import ConfigError, SourceFile
from ansible_collections.groundcrew.openshift.plugins.module_utils._system.daemon import redact_config_secrets

from .samples import MAC, SOA, read_config

UNCERTAIN = object()
PACKET = Packet("192.0.2.10", "192.0.2.2", 6443, "eth0")


def get_effective_value(settings, field):
    return UNCERTAIN if field in settings.uncertainties else getattr(settings, field)


@pytest.mark.parametrize(
    ("global_statements", "group_statements", "field", "expected"),
    [
        ("", "", "lease_seconds", 43200),
        ("default-lease-time 600;", "default-lease-time 900;", "lease_seconds", 900),
        ("max-lease-time 700;", "default-lease-time 900;", "lease_seconds", 700),
        ("default-lease-time 60;", "", "lease_seconds", 300),
        ("option routers gateway.test;", "", "routers", UNCERTAIN),
        ("", "append routers 192.0.2.1;", "routers", UNCERTAIN),
        ("", 'switch (option user-class) { case "a": option routers 192.0.2.1; }', "routers", UNCERTAIN),
        ('class "a" { default-lease-time 60; }', "", "lease_seconds", UNCERTAIN),
    ],
    ids=[
        "default lease time",
        "group overrides global",
        "maximum caps default",
        "minimum lease time",
        "router by name",
        "append",
        "switch",
        "class",
    ],
)
def test_dhcpd_reservation_settings(tmp_path, global_statements, group_statements, field, expected):
    host = f"host m0 {{ HARDWARE ETHERNET {MAC}; fixed-address 192.0.2.10; }}"
    text = f"{global_statements} subnet 192.0.2.0 netmask 255.255.255.0 {{ }} group {{ {group_statements} {host} }}"
    (reservation,) = read_config("dhcpd", tmp_path, text).reservations
    assert reservation.macs == [MAC]
    assert get_effective_value(reservation.settings, field) == expected


def test_kea_subnet_reservation_overrides_global_and_inherits_pool_options(tmp_path):
    text = f"""{{"Dhcp4": {{"reservations-global": true, "ddns-qualifying-suffix": "lab.test",
      "reservations": [{{"hw-address": "{MAC}", "ip-address": "192.0.2.99"}}],
      "subnet4": [{{"subnet": "192.0.2.0/24",
        "pools": [{{"pool": "192.0.2.0/28", "option-data": [{{"code": 3, "data": "192.0.2.1"}}]}}],
        "reservations": [{{"client-id": "01525400000001", "ip-address": "192.0.2.10", "hostname": "m0"}}]}}]}}}}"""
    (reservation,) = read_config("kea", tmp_path, text).reservations
    assert reservation.macs == [MAC]
    assert reservation.settings.routers == ["192.0.2.1"]
    assert reservation.settings.hostname == "m0.lab.test"


@pytest.mark.parametrize(
    ("lines", "field", "expected"),
    [
        ("", "routers", ["192.0.2.2"]),
        ("port=0", "resolvers", []),
        ("dhcp-option=tag:red,3,192.0.2.1\ndhcp-option=3,192.0.2.9", "routers", ["192.0.2.1"]),
        ("dhcp-optsfile=/options\ndhcp-option=3,192.0.2.9", "routers", ["192.0.2.7"]),
        ("dhcp-option=121,0.0.0.0/0,192.0.2.1", "routers", UNCERTAIN),
        ("dhcp-match=set:efi,93,7\ndhcp-option=tag:efi,6,192.0.2.1", "resolvers", UNCERTAIN),
        ("domain=lab.test,192.0.2.0/28\ndomain=top.test", "domain", "lab.test"),
        ("dhcp-range=tag:blue,192.0.2.0,static,5h", "lease_seconds", 3600),
        ("dhcp-range=tag:red,192.0.2.0,static,5h", "lease_seconds", 18000),
    ],
)
def test_dnsmasq_reservation_settings(tmp_path, lines, field, expected):
    text = f"dhcp-range=192.0.2.100,192.0.2.110\ndhcp-host={MAC},set:red,192.0.2.10\n{lines}"
    dhcp, _ = read_config("dnsmasq", tmp_path, text, options="3,192.0.2.7\n")
    assert get_effective_value(dhcp.reservations[0].settings, field) == expected


@pytest.mark.parametrize(
    ("line", "uncertainty_count"), [("interface=eth*", 0), ("interface=eth1", 1), ("no-dhcp-interface=eth0", 1)]
)
def test_dnsmasq_interface_restriction_adds_uncertainty(tmp_path, line, uncertainty_count):
    dhcp, _ = read_config("dnsmasq", tmp_path, f"dhcp-range=192.0.2.100,192.0.2.110\n{line}")
    assert len(dhcp.uncertainties) == uncertainty_count


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("use_backend a if { req.ssl_sni -m end .lab.test }", "a"),
        ("use_backend a if { ssl_fc_sni -m end .lab.test }", "default"),
        ("use_backend a unless { dst_port 1:1024 }", "a"),
        ("use_backend %[req.ssl_sni,map_beg(/map)]", "b"),
        ("use_backend %[req.ssl_sni,map_end(/map)]\nuse_backend a", "default"),
        ("use_backend %[req.ssl_sni,map(/map)]\nuse_backend a", "default"),
        ("use_backend a if { var(txn.x) -m found }", UNCERTAIN),
        ("use_backend a if { req.ssl_sni -m reg (.*)*x }", UNCERTAIN),
        (".if defined(X)\nuse_backend a\n.endif", UNCERTAIN),
    ],
)
def test_haproxy_backend_selection(tmp_path, lines, expected):
    text = f"frontend f\nbind :6443\ndefault_backend default\n{lines}\nbackend a\nbackend b\nbackend default\n"
    proxies = read_config("haproxy", tmp_path, text, map="api a\napi.lab b\n.test gone\n")
    route = find_route(proxies, IncomingConnection("192.0.2.2", 6443, "api.lab.test"))
    assert (UNCERTAIN if route.uncertainties else route.backend.name) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("option httpchk GET /readyz?token=x", "/readyz"),
        ("option httpchk\nhttp-check send uri /readyz", "/readyz"),
        ("http-check send uri /readyz", ""),
        ("http-check send uri /readyz\noption httpchk GET /", "/"),
    ],
)
def test_haproxy_health_check_path(tmp_path, lines, expected):
    assert read_config("haproxy", tmp_path, f"backend b\n{lines}\n")[0].check_path == expected


def test_bind_view_selection_with_exponentially_nested_acls(tmp_path):
    lists = "".join(f"acl L{n} {{ l{n + 1}; l{n + 1}; }};" for n in range(40)) + "acl l40 { 192.0.2/28; };"
    views = read_config("named", tmp_path, lists + "view a { match-clients { !192.0.2.9; l0; }; }; view b { };").views
    assert [select_view(views, f"192.0.2.{number}") for number in (1, 9, 99)] == ["a", "b", "b"]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("API IN 60 A 192.0.2.2", [("api.lab.test", "192.0.2.2")]),
        ("a CNAME b.lab.test", [("a.lab.test", "b.lab.test.lab.test")]),
        ("elsewhere.test. A 192.0.2.2", []),
        ("\\097 CLASS1 TYPE1 192.0.2.2", [("a.lab.test", "192.0.2.2")]),
        ("$GENERATE 1-2/2 m${-1,2,d} A 192.0.2.$", [("m00.lab.test", "192.0.2.1")]),
        ("$INCLUDE more sub\n A 192.0.2.2", [("m.sub.lab.test", "192.0.2.1"), ("lab.test", "192.0.2.2")]),
    ],
)
def test_zone_file_record_syntax(tmp_path, lines, expected):
    zone = read_config("zone", tmp_path, SOA + lines, more="m A 192.0.2.1\n")
    assert [(record.name, record.value) for record in zone.records[1:]] == expected


@pytest.mark.parametrize(
    ("kind", "text", "line"),
    [
        ("haproxy", "listen a\n bind 6443\n", 2),
        ("haproxy", "listen a\n mode TPC\n", 2),
        ("dhcpd", "# Old Mac\rauthoritative;\r", 1),
        ("dhcpd", "\ngroup {\n", 2),
        ("dhcpd", '\n\ninclude "gone";', 3),
        ("kea", '{"Dhcp4": {\n"a": 1\n"b": 2}}', 3),
        ("kea", '{"Dhcp4":\n<?include "\\u0000"?>}', 2),
        ("dnsmasq", "\ndhcp-host=XX:XX:XX:XX:XX:XX", 2),
        ("zone", SOA + "a A 192.0.2.256", 3),
        ("zone", SOA + '$GENERATE 1-2 "" "" ""', 3),
    ],
)
def test_syntax_error_reports_line_number(tmp_path, kind, text, line):
    with pytest.raises(ConfigError, match=f"^/main:{line}: "):
        read_config(kind, tmp_path, text)


@pytest.mark.parametrize(
    "text",
    ["stats auth a:hunter2", 'key k { secret\n "hunter2"; };', '"password": "hunter2"', "setenv DB_PASS hunter2"],
)
def test_validator_message_masks_secrets(text):
    sources = [SourceFile("f", f"// the key file\nauth-nxdomain file;\n{text}")]
    assert redact_config_secrets("bad file near 'hunter2'", sources) == "bad file near '***'"


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("-p tcp -m multiport --dports 80,6000:7000 -j DROP", False),
        ("-p tcp -m tcp ! --tcp-flags FIN,SYN,RST,ACK SYN -j DROP", True),
        ("-p tcp -m tcp --tcp-flags FIN,SYN,RST,ACK SYN -j DROP", False),
        ("-m rt --rt-type 0 -j DROP", True),
        ('! -s 192.0.2.0/24 -m comment --comment "it\\\'s -j ACCEPT" -j DROP', True),
        ("-m set --match-set bad src -j DROP", None),
        ("-j NFQUEUE --queue-num 1", None),
    ],
)
def test_iptables_rule_verdict(rule, expected):
    table = iptables.parse_filter_table(f"*filter\n:INPUT ACCEPT [0:0]\n-A INPUT {rule}\nCOMMIT\n", "iptables", 4)
    assert evaluate_packet(Firewall(tables=[table]), PACKET).open is expected


@pytest.mark.parametrize(
    ("internal", "policy", "drifting", "expected"),
    [
        ("", "", False, False),
        ("", "", True, True),
        ("target: DROP", "", True, False),
        ("ingress-priority: 5", "", False, True),
        ('\trule family="ipv4" source NOT address="192.0.2.9" accept', "", False, True),
        ("", "target: CONTINUE\n  ports: 6443/tcp", False, True),
        ("ports: 6443/tcp", "target: REJECT", False, False),
    ],
    ids=[
        "source zone wins",
        "drifting",
        "drifting to DROP",
        "priority",
        "rich rule",
        "policy accepts",
        "policy rejects",
    ],
)
def test_firewalld_verdict_with_source_zone_and_interface_zone(internal, policy, drifting, expected):
    zones = f"internal\n  sources: 192.0.2.0/24\n  {internal}\n\npublic\n  interfaces: eth0\n  ports: 6443/tcp\n"
    policies = policy and f"p (active)\n  priority: -1\n  ingress-zones: ANY\n  egress-zones: HOST\n  {policy}\n"
    config = firewalld.parse_zones(zones, "public", policies=policies)
    config.drifting = drifting
    assert evaluate_packet(Firewall(config), PACKET).open is expected
