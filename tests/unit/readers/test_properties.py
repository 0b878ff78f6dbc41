"""Properties that every parser has for arbitrary input."""

import random
import re

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.dhcpd import leases
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.dnsmasq import reader as dnsmasq
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.kea import reader as kea
from ansible_collections.groundcrew.openshift.plugins.module_utils._dhcp import packets
from ansible_collections.groundcrew.openshift.plugins.module_utils._parsing import source
from ansible_collections.groundcrew.openshift.plugins.module_utils._parsing.source import ConfigError, SourceFile

from .samples import MAC, PATTERNS, SAMPLES, read_config

PIECES = [
    *"{}[]();,:\"'\\#/!=$@*-. \t\r\n\0\ufeff\udcff²", "", '""', "/*", "0", "-1", "9" * 30, "9" * 5000, "::",
    "::1", "null", "192.0.2.1", "include", "\\u0000", "\\ud800",
]  # fmt: skip
VARIANTS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: re.sub(" +", "\t", text),
    "no final newline": lambda text: text.rstrip("\n"),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "latin-1": lambda text: text.replace("é", "\udce9"),
    "notepad": lambda text: "\ufeff" + text.rstrip("\n").replace("\n", "\r\n"),
}


def mutations(text, seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        parts = re.findall(r"[\w.]+|\W", text)
        for _ in range(rng.randint(1, 3)):
            index = rng.randrange(len(parts))
            parts[index : index + rng.choice((0, 1, 1, 3))] = [rng.choice(rng.choice((PIECES, parts)))]
        yield "".join(parts[: rng.randrange(len(parts))] if rng.random() < 0.1 else parts)


@pytest.mark.parametrize("kind", SAMPLES)
def test_tokens_round_trip_to_original_text(kind):
    valid_texts = [transform(SAMPLES[kind]) for transform in VARIANTS.values()]
    for text in [*valid_texts, *mutations(SAMPLES[kind], 1, 100)]:
        try:
            tokens = list(SourceFile("f", text).iter_tokens(PATTERNS[kind]))
        except ConfigError:
            assert text not in valid_texts
            continue
        assert source.encode_text("".join(token.text for token in tokens)) == source.encode_text(text)
        for token in tokens:
            assert text[token.start : token.end] == token.text
            assert token.line == text.count("\n", 0, token.start) + 1


@pytest.mark.parametrize("kind", SAMPLES)
def test_mutated_file_is_parsed_or_raises_error_with_location(kind, tmp_path):
    for text in mutations(SAMPLES[kind], 2, 500):
        try:
            read_config(kind, tmp_path, text)
        except ConfigError as error:
            location = error.source_message.location
            assert location.file == "/main", text
            assert 0 < location.line <= text.count("\n") + 1, text


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("kind", SAMPLES)
def test_encoding_and_whitespace_variants_give_same_model(kind, variant, tmp_path):
    variant_text = VARIANTS[variant](SAMPLES[kind])
    assert read_config(kind, tmp_path, variant_text) == read_config(kind, tmp_path, SAMPLES[kind])


INCLUDES = {"dhcpd": 'include "{}";\n', "named": 'include "{}";\n', "kea": '<?include "{}"?>', "zone": "$INCLUDE {}\n"}


@pytest.mark.parametrize("kind", INCLUDES)
def test_recursive_and_exponential_includes_are_rejected(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_INCLUDES", 200)
    include = INCLUDES[kind].format
    with pytest.raises(ConfigError, match="itself"):
        read_config(kind, tmp_path, include("main"))
    doubling_files = {f"f{number}": include(f"f{number + 1}") * 2 for number in range(40)}
    with pytest.raises(ConfigError, match="more than 200 files"):
        read_config(kind, tmp_path, include("f0"), **doubling_files, f40="")


def test_nesting_limit_applies_across_includes(tmp_path):
    nested_files = {f"f{number}": "group {" * 60 + f'include "f{number + 1}";' + "}" * 60 for number in range(40)}
    with pytest.raises(ConfigError, match="deep"):
        read_config("dhcpd", tmp_path, 'include "f0";', **nested_files, f40="")


def test_dhcp_parsers_tolerate_malformed_options():
    rng = random.Random(3)
    header = b"\2" + packets.build_discover(MAC, b"abcd", 0)[1:16] + b"\xc0\0\2\x0a" + bytes(216) + b"\x63\x82\x53\x63"
    for _ in range(2000):
        offer = header + b"\x35\1\2"
        advertise = b"\2abc"
        for _ in range(rng.randrange(6)):
            value = bytes(rng.choice((0, 1, 3, 0xC0, rng.randrange(256))) for _ in range(rng.randrange(50)))
            offer += bytes([rng.choice((0, 1, 3, 6, 12, 15, 51, 52, 54, 119, 121)), len(value)]) + value
            advertise += bytes([0, rng.choice((3, 5, 23, 24, 39)), 0, len(value)]) + value
        assert packets.parse_offer(offer, "192.0.2.2")[1].address == "192.0.2.10"
        assert packets.parse_advertise(advertise, "fe80::2")[0] == b"abc"
        packets.parse_offer(offer[: rng.randrange(len(offer))], "192.0.2.2")
        packets.parse_advertise(advertise[: rng.randrange(len(advertise))], "fe80::2")


LEASES = {
    leases.parse_active_leases: f"""lease 192.0.2.9 {{\n  binding state active;\n}}
lease 192.0.2.9 {{\n  binding state free;\n}}
lease 192.0.2.10 {{\n  ends 4 2099/01/01 00:00:00;\n  uid "}}\\"";\n  binding state active;
  hardware ethernet {MAC};\n}}\n""",
    kea.parse_active_leases: f"""address,hwaddr,valid_lifetime,expire\n192.0.2.9,{MAC},60,200
192.0.2.10,{MAC},60,200
address,hwaddr,client_id,valid_lifetime,expire\n192.0.2.9,{MAC},,0,200\n""",
    dnsmasq.parse_active_leases: f"50 {MAC} 192.0.2.9 old *\n0 {MAC} 192.0.2.10 m0 *\nduid 00:01\n",
}


@pytest.mark.parametrize("parse", LEASES, ids=["dhcpd", "kea", "dnsmasq"])
def test_lease_parser_returns_active_leases_and_tolerates_corruption(parse):
    assert [(lease.address, lease.mac) for lease in parse(LEASES[parse], 100)] == [("192.0.2.10", MAC)]
    for text in mutations(LEASES[parse], 4, 300):
        parse(text.replace("9" * 5000, "9"), 100)  # ConfigFiles rejects such numbers before parsing.
