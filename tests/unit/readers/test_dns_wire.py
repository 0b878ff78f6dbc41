"""The minimal DNS codec that runs on servers agrees with dnspython."""

import random

import dns.message
import dns.rrset
import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._dns import wire

RECORDS = {
    "A": ("192.0.2.9", "192.0.2.9"),
    "AAAA": ("2001:DB8:0::9", "2001:db8::9"),
    "PTR": ("Host.example.test.", "host.example.test"),
    "MX": ("10 mail.example.test.", "10 mail.example.test"),
    "SRV": ("0 5 2380 etcd.example.test.", "0 5 2380 etcd.example.test"),
    "SOA": ("ns.example.test. admin.example.test. 4000000000 1 2 3 4", "4000000000"),
    "TXT": ('"a" "bc"', "0161026263"),
}


@pytest.mark.parametrize("seed", range(30))
def test_codec_agrees_with_dnspython_and_tolerates_corruption(seed):
    rng = random.Random(seed)
    name = rng.choice(["a.example.test", "*.apps.example.test", r"a\032b\046c.example.test", "0/26.example.test"])
    query = dns.message.from_wire(wire._encode_query(seed, name, wire.TYPES["A"], True))
    assert query.question[0].name == dns.name.from_text(name)
    response = dns.message.make_response(query)
    record_types = rng.sample(sorted(RECORDS), 3)
    response.answer = [
        dns.rrset.from_text(f"{name}.", 60, "IN", record_type, RECORDS[record_type][0]) for record_type in record_types
    ]
    encoded = response.to_wire()
    assert wire._parse_reply(encoded).answers == {
        (name, record_type): {RECORDS[record_type][1]} for record_type in record_types
    }
    assert wire._parse_reply(encoded[: rng.randrange(30)]).status == "malformed"
    corrupted = bytes(rng.randrange(256) if rng.random() < 0.1 else byte for byte in encoded)
    assert wire._parse_reply(corrupted).status
