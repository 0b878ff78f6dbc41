import datetime

import dns.zone
import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.bind.edit_zone import compute_next_serial
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.workspace import UnsafeEditError
from ansible_collections.groundcrew.openshift.plugins.module_utils._module import BadArgumentError

from tests.unit.editors.editing import apply_edits, diff_lines

ZONE_HEADER = "$TTL 60\n@ SOA ns.x. admin.x. 7 1 1 1 1\n@ NS ns.x.\n"
API_RECORD = {"name": "api.lab.example.test", "type": "A", "values": ["192.0.2.2"]}
PTR_RECORD = {"name": "192.0.2.70", "type": "PTR", "values": ["m0.lab.example.test"]}
NOW = datetime.datetime(2030, 5, 6, tzinfo=datetime.timezone.utc)


def edit_zone(directory, body, record=API_RECORD, zone="example.test", options="", **included_files):
    """Apply `record` to a zone with `body`. Return the diff without the SOA line, and the edited files."""
    before = {
        "named.conf": f'{options}zone "{zone}" {{ type master; file "z"; }};\n',
        "z": ZONE_HEADER + body,
        **included_files,
    }
    after = apply_edits(directory, "named", before, records=[record])
    if not included_files:
        dns.zone.from_text(after["z"], zone)
    return [line for line in diff_lines(before, after) if " SOA " not in line], after


@pytest.mark.parametrize(
    ("serial", "expected_serial"),
    [(7, 8), (2024010105, 2030050600), (2030050603, 2030050604), (1700000000, int(NOW.timestamp())), (2**32 - 1, 1)],
    ids=["counter", "old-date", "current-date", "unix-time", "wraparound"],
)
def test_next_serial_keeps_format(serial, expected_serial):
    assert compute_next_serial(serial, NOW) == expected_serial


@pytest.mark.parametrize(
    ("body", "expected_lines"),
    [
        ("api.lab A 192.0.2.2\n", []),
        ("lb A 192.0.2.2\napi.lab CNAME lb\n", []),
        (
            "api.lab 30 IN A 192.0.2.9 ; note\n",
            ["-api.lab 30 IN A 192.0.2.9 ; note", "+api.lab 30 IN A 192.0.2.2 ; note"],
        ),
        ("lb A 192.0.2.9\napi.lab CNAME lb\n", ["-api.lab CNAME lb", "+api.lab A 192.0.2.2"]),
        ("m0.lab.example.test.\tIN\tA\t192.0.2.11\n", ["+api.lab.example.test.\tIN\tA\t192.0.2.2"]),
        (
            "$ORIGIN lab.example.test.\nmaster0    A 192.0.2.11\n$ORIGIN b.example.test.\nx A 192.0.2.9\n",
            ["+api        A 192.0.2.2"],
        ),
        (
            "api.lab A 192.0.2.9\n A 192.0.2.2\n TXT x\n",
            ["-api.lab A 192.0.2.9", "- A 192.0.2.2", "+api.lab A 192.0.2.2"],
        ),
    ],
    ids=["correct", "correct-via-cname", "wrong-address", "wrong-cname", "absolute-names", "origin", "inherited-owner"],
)
def test_zone_edit_changes_only_needed_lines_and_serial(tmp_path, body, expected_lines):
    changed_lines, after = edit_zone(tmp_path, body)
    assert sorted(changed_lines) == sorted(expected_lines)
    assert (" 8 1 1 1 1" in after["z"]) == bool(expected_lines)


def test_new_record_is_inserted_after_records_with_inherited_owner(tmp_path):
    assert edit_zone(tmp_path, "m0.lab A 192.0.2.11\n TXT m0\n")[1]["z"].endswith(" TXT m0\napi.lab A 192.0.2.2\n")


def test_edit_of_included_file_increments_main_serial(tmp_path):
    changed_lines, after = edit_zone(tmp_path, "$INCLUDE part lab\n", part="api A 192.0.2.9\n")
    assert changed_lines == ["-api A 192.0.2.9", "+api A 192.0.2.2"]
    assert " 8 1" in after["z"]


@pytest.mark.parametrize(
    "zone", ["64/26.2.0.192.in-addr.arpa", "64-127.2.0.192.in-addr.arpa"], ids=["prefix-length", "range"]
)
def test_ptr_record_is_added_to_classless_reverse_zone(tmp_path, zone):
    assert edit_zone(tmp_path, "65 PTR a.x.\n", PTR_RECORD, zone)[0] == ["+70 PTR m0.lab.example.test."]


@pytest.mark.parametrize(
    ("forwarder", "zone"),
    [("8.8.8.8", "2.0.192.in-addr.arpa"), ("10.0.0.1", "70.2.0.192.in-addr.arpa")],
    ids=["public-forwarder", "private-forwarder"],
)
def test_new_reverse_zone_does_not_shadow_private_forwarder(tmp_path, forwarder, zone):
    _, after = edit_zone(tmp_path, "", PTR_RECORD, options=f"options {{ forwarders {{ {forwarder}; }}; }};\n")
    assert f'zone "{zone}"' in after["named.conf"]
    assert dns.zone.from_text(after[f"{zone}.zone"], zone).find_rdataset("70.2.0.192.in-addr.arpa.", "PTR")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("lab NS elsewhere.x.\n", "z:4: lab.example.test is delegated"),
        ("@ RRSIG A 1\n", "signed"),
        ("$GENERATE 1-1 api.lab A 192.0.2.$\n", "GENERATE"),
    ],
    ids=["delegated", "signed", "generated"],
)
def test_uneditable_zone_is_refused(tmp_path, body, reason):
    with pytest.raises(UnsafeEditError, match=reason):
        edit_zone(tmp_path, body)


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("address=/api.lab.example.test/192.0.2.9 # x\n", "address=/api.lab.example.test/192.0.2.2 # x\n"),
        (
            "host-record=api,api.lab.example.test,192.0.2.9,2001:db8::2\n",
            "host-record=api,api.lab.example.test,192.0.2.2,2001:db8::2\n",
        ),
        (
            "host-record=a.test,api.lab.example.test,192.0.2.9\n",
            "host-record=a.test,192.0.2.9\nhost-record=api.lab.example.test,192.0.2.2\n",
        ),
        (
            "address=/a.test/api.lab.example.test/192.0.2.9\n",
            "address=/a.test/192.0.2.9\nhost-record=api.lab.example.test,192.0.2.2\n",
        ),
        (
            "no-resolv\ncname=api.lab.example.test,gone.test\n",
            "no-resolv\nhost-record=api.lab.example.test,192.0.2.2\n",
        ),
    ],
    ids=["address", "host-record", "shared-host-record", "shared-address", "cname"],
)
def test_dnsmasq_edit_changes_only_the_desired_name(tmp_path, text, expected_text):
    assert apply_edits(tmp_path, "dnsmasq-dns", {"conf": text}, records=[API_RECORD])["conf"] == expected_text


def test_dnsmasq_hosts_file_keeps_the_other_names(tmp_path):
    files = {"conf": "addn-hosts=hosts\n", "hosts": "192.0.2.9 lb.test api.lab.example.test # x\n"}
    after = apply_edits(tmp_path, "dnsmasq-dns", files, records=[API_RECORD])
    assert after == {
        "conf": "addn-hosts=hosts\nhost-record=api.lab.example.test,192.0.2.2\n",
        "hosts": "192.0.2.9 lb.test # x\n",
    }


@pytest.mark.parametrize(
    ("kind", "text", "server", "reason"),
    [
        ("dnsmasq-dns", "no-resolv\n", "127.0.0.1", "would loop"),
        ("named", "options { recursion no; };\n", "192.0.2.53", "needs recursion"),
    ],
    ids=["loop", "recursion-off"],
)
def test_unusable_forwarder_is_refused(tmp_path, kind, text, server, reason):
    with pytest.raises(UnsafeEditError, match=reason):
        apply_edits(tmp_path, kind, {"conf": text}, forwarders=[{"zone": "corp.test", "servers": [server]}])


PRIVATE_FORWARDER = {"zone": "corp.test", "servers": ["192.0.2.53"], "private": True, "recursion_for": ["192.0.2.0/24"]}
ALLOW_RECURSION = "allow-recursion { 192.0.2.0/24; localhost; };"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("options { dnssec-validation no; };", "options { dnssec-validation no; };"),
        (
            "options { recursion no; dnssec-validation no; };",
            f"options {{ recursion yes; {ALLOW_RECURSION} dnssec-validation no; }};",
        ),
        ("options { notify no; };", 'options { notify no; validate-except { "corp.test"; }; };'),
        ('options { validate-except { "a"; }; };', 'options { validate-except { "a"; "corp.test"; }; };'),
        (
            "options { recursion no; dnssec-validation no; }; view v { notify no; };",
            "options { recursion no; dnssec-validation no; }; view v { notify no; recursion yes;",
        ),
    ],
    ids=["no-change", "enable-recursion", "add-validate-except", "extend-validate-except", "view"],
)
def test_forwarder_enables_recursion_and_dnssec_exception(tmp_path, before, after):
    text = apply_edits(tmp_path, "named", {"conf": f"{before}\n"}, forwarders=[PRIVATE_FORWARDER])["conf"]
    assert text.startswith(after)
    assert 'zone "corp.test"' in text
    assert (ALLOW_RECURSION in text) == ("recursion" in before)
    assert apply_edits(tmp_path, "named", {"conf": text}, forwarders=[PRIVATE_FORWARDER])["conf"] == text


def test_forwarder_that_creates_open_resolver_is_refused(tmp_path):
    with pytest.raises(UnsafeEditError, match="would open it"):
        apply_edits(
            tmp_path,
            "named",
            {"conf": "options { recursion no; allow-recursion { any; }; };"},
            forwarders=[PRIVATE_FORWARDER],
        )
    with pytest.raises(BadArgumentError, match="open resolver"):
        apply_edits(tmp_path, "named", {"conf": ""}, forwarders=[{**PRIVATE_FORWARDER, "recursion_for": ["0.0.0.0/0"]}])


def test_forwarder_is_refused_if_clients_cannot_recurse(tmp_path):
    files = {"conf": "acl ours { 192.0.2.0/24; }; options { allow-recursion { ours; }; };\n"}
    assert (
        "corp.test"
        in apply_edits(tmp_path, "named", files, forwarders=[PRIVATE_FORWARDER], clients=["192.0.2.11"])["conf"]
    )
    with pytest.raises(UnsafeEditError, match="excludes the clients"):
        apply_edits(tmp_path, "named", files, forwarders=[PRIVATE_FORWARDER], clients=["203.0.113.11"])
