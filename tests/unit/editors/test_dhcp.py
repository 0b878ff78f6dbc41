import json

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.workspace import UnsafeEditError

from tests.unit.editors.editing import apply_edits, diff_lines

MAC = "52:54:00:00:00:11"
FOREIGN_MAC = "52:54:00:00:00:60"
NODE = {"name": "m0.lab.example.test", "mac": MAC, "address": "192.0.2.11"}
SCOPE = {"network": "192.0.2.0/24", "nodes": [MAC, "192.0.2.11"]}
LEASE = {"scopes": [{**SCOPE, "lease_seconds": 86400}]}
SUBNET = "default-lease-time 600;\nsubnet 192.0.2.0 netmask 255.255.255.0 {\n  range 192.0.2.100 192.0.2.150;\n}\n"
RANGE = "dhcp-range=192.0.2.100,192.0.2.150,255.255.255.0,10m\n"


def render_host(name, mac, last_octet, extra_statements=""):
    return f"host {name} {{ hardware ethernet {mac}; fixed-address 192.0.2.{last_octet};{extra_statements} }}"


NODE_HOST = render_host("m0", MAC, 11)
FOREIGN_HOST = render_host("foreign", FOREIGN_MAC, 60)


@pytest.mark.parametrize(
    ("kind", "text", "arguments", "expected_lines"),
    [
        ("dhcpd", SUBNET + NODE_HOST, LEASE, ["  default-lease-time 86400;"]),
        (
            "dhcpd",
            f"{SUBNET}{FOREIGN_HOST}\n{NODE_HOST}",
            LEASE,
            [render_host("m0", MAC, 11, " default-lease-time 86400;")],
        ),
        (
            "dhcpd",
            f"{SUBNET}group {{ default-lease-time 300;\n{NODE_HOST}\n}}",
            LEASE,
            [render_host("m0", MAC, 11, " default-lease-time 86400;")],
        ),
        ("dhcpd", SUBNET + render_host("m0", FOREIGN_MAC, 11), {"reservations": [NODE]}, [NODE_HOST]),
        ("dhcpd", SUBNET + FOREIGN_HOST, {"reservations": [NODE]}, [NODE_HOST]),
        (
            "dhcpd",
            SUBNET,
            {"excluded": ["192.0.2.100", "192.0.2.120"]},
            ["  range 192.0.2.101 192.0.2.119;", "  range 192.0.2.121 192.0.2.150;"],
        ),
        (
            "dhcpd",
            SUBNET + NODE_HOST.replace("192.0.2.11", "m0.lab.example.test"),
            LEASE,
            ["  default-lease-time 86400;"],
        ),
        (
            "dhcpd",
            f"{SUBNET}group {{\n  {FOREIGN_HOST}\n}}",
            {"reservations": [NODE, {"name": "foreign", "mac": FOREIGN_MAC, "address": "192.0.2.60"}]},
            [f"  {NODE_HOST}"],
        ),
        ("dnsmasq", RANGE, LEASE, ["dhcp-range=192.0.2.100,192.0.2.150,255.255.255.0,24h"]),
        (
            "dnsmasq",
            f"{RANGE}dhcp-host={MAC},[2001:db8::11]",
            {"reservations": [NODE]},
            [f"dhcp-host={MAC},192.0.2.11,[2001:db8::11]"],
        ),
        (
            "dnsmasq",
            f"{RANGE}dhcp-range=198.51.100.5,198.51.100.9,255.255.255.0\ndhcp-option=3,198.51.100.1",
            {"scopes": [{**SCOPE, "routers": ["192.0.2.1"]}]},
            [
                RANGE.replace("=", "=set:openshift-192-0-2-0-24,").strip(),
                "dhcp-option=tag:openshift-192-0-2-0-24,option:router,192.0.2.1",
            ],
        ),
    ],
    ids=[
        "dhcpd lease time in subnet",
        "dhcpd lease time in host if subnet is shared",
        "dhcpd lease time in host if group overrides subnet",
        "dhcpd wrong MAC",
        "dhcpd new reservation",
        "dhcpd range exclusion",
        "dhcpd fixed-address by hostname",
        "dhcpd new reservation in group of peer",
        "dnsmasq lease time",
        "dnsmasq IPv4 address added to IPv6 host",
        "dnsmasq tagged router option",
    ],
)
def test_edit_adds_only_required_lines(tmp_path, kind, text, arguments, expected_lines):
    before = {"conf": text + "\n"}
    after = apply_edits(tmp_path, kind, before, **arguments)
    added_lines = [line[1:] for line in diff_lines(before, after) if line.startswith("+")]
    assert added_lines == expected_lines


@pytest.mark.parametrize(
    ("text", "arguments", "reason"),
    [
        (
            SUBNET + render_host("foreign", FOREIGN_MAC, 11),
            {"reservations": [NODE]},
            "conf:5: 192.0.2.11 is reserved for another machine",
        ),
        (
            SUBNET + render_host("m0", FOREIGN_MAC, 11, ' option host-name "m0.prod.test";'),
            {"reservations": [NODE]},
            "another machine",
        ),
        (SUBNET + FOREIGN_HOST, LEASE, "share this subnet with other machines"),
        (SUBNET, {"excluded": ["198.51.100.1"]}, "matches 0 subnets"),
    ],
    ids=["address reserved", "same short name in other domain", "shared subnet", "no subnet"],
)
def test_unsafe_dhcpd_edit_is_refused(tmp_path, text, arguments, reason):
    with pytest.raises(UnsafeEditError, match=reason):
        apply_edits(tmp_path, "dhcpd", {"conf": text}, **arguments)


def test_new_parameter_is_inserted_after_include_that_sets_it(tmp_path):
    files = {"conf": SUBNET.replace("}", '  include "part";\n}') + NODE_HOST, "part": "default-lease-time 300;\n"}
    assert diff_lines(files, apply_edits(tmp_path, "dhcpd", files, **LEASE)) == ["+  default-lease-time 86400;"]


@pytest.mark.parametrize("indent", [None, 2], ids=["one line", "indented"])
def test_edited_kea_config_is_still_standard_json(tmp_path, indent):
    duplicates = [{"hw-address": MAC, "ip-address": "192.0.2.11"}, {"hw-address": MAC, "ip-address": "192.0.2.12"}]
    subnet = {
        "subnet": "192.0.2.0/24",
        "pools": [{"pool": "192.0.2.96/30"}],
        "reservations": duplicates,
        "option-data": [],
    }
    text = json.dumps({"Dhcp4": {"max-valid-lifetime": 7200, "subnet4": [subnet]}}, indent=indent)
    scopes = [{**SCOPE, "lease_seconds": 86400, "routers": ["192.0.2.1"]}]
    after = apply_edits(tmp_path, "kea", {"conf": text}, reservations=[NODE], scopes=scopes, excluded=["192.0.2.97"])
    assert json.loads(after["conf"])["Dhcp4"]["subnet4"] == [
        {
            "subnet": "192.0.2.0/24",
            "valid-lifetime": 86400,
            "max-valid-lifetime": 86400,
            "pools": [{"pool": "192.0.2.96-192.0.2.96"}, {"pool": "192.0.2.98-192.0.2.99"}],
            "reservations": duplicates[:1],
            "option-data": [{"name": "routers", "data": "192.0.2.1"}],
        }
    ]
