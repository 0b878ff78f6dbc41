import io
import json
import random
import re

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.workspace import UnsafeEditError
from ansible_collections.groundcrew.openshift.plugins.module_utils._module import BadArgumentError
from ansible_collections.groundcrew.openshift.plugins.module_utils._parsing.source import ConfigError
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._repair import config_edits
from ruamel.yaml import YAML

from tests.lab.certificates import Certificate
from tests.unit.readers.samples import INSTALL_CONFIG, SECRETS
from tests.unit.readers.test_properties import mutations

DEFAULT_ARGUMENTS = {"network_type": "", "machine_networks": [], "primary_family": None, "no_proxy": [], "rewrite": [],
           "external_dns": [], "normalise_trust_bundle": False}  # fmt: skip
DEPRECATED_FIELDS = [
    *(f"networking.{key}" for key in ("machineCIDR", "clusterNetworks", "clusterNetworks[1].hostSubnetLength")),
    *(f"platform.vsphere.{key}" for key in ("vCenter", "apiVIP", "ingressVIP")),
]
ALL_EDITS = {"network_type": "OVNKubernetes", "machine_networks": ["2001:db8::/64", "192.0.2.0/24"],
              "primary_family": 4, "no_proxy": [".lab.example.test"], "rewrite": DEPRECATED_FIELDS}  # fmt: skip
load_yaml = YAML(typ="safe", pure=True).load


def edit_config(content, **arguments):
    content = content if isinstance(content, bytes) else content.encode()
    after, diff, _ = config_edits.apply_edits(
        "f", content, config_edits.build_edits(DEFAULT_ARGUMENTS | arguments), False
    )
    return after, diff


@pytest.mark.parametrize(
    ("arguments", "replacements"),
    [
        ({"network_type": "OVNKubernetes"}, {'"OpenShiftSDN"': '"OVNKubernetes"'}),
        ({"no_proxy": ["corp.test", ".lab.test"]}, {"'corp.test'": "'corp.test,.lab.test'"}),
        ({"machine_networks": ["192.0.2.0/24"]}, {}),
        (
            {"machine_networks": ["192.0.3.0/24"]},
            {"machineCIDR: 192.0.2.0/24": "machineNetwork:\n  - cidr: 192.0.3.0/24"},
        ),
        (
            {"rewrite": DEPRECATED_FIELDS[1:3]},
            {"clusterNetworks": "clusterNetwork", "hostSubnetLength: 9": "hostPrefix: 23"},
        ),
        ({"rewrite": DEPRECATED_FIELDS[4:5]}, {"apiVIP: ": "apiVIPs:\n    - "}),
        (
            {"primary_family": 4},
            {
                "  # IPv6 pods\n  - cidr: fd01::/48\n    hostPrefix: 64\n": "",
                "Length: 9\n": "Length: 9\n  # IPv6 pods\n  - cidr: fd01::/48\n    hostPrefix: 64\n",
                "fd02::/112, '172.30.0.0/16'": "'172.30.0.0/16', fd02::/112",
            },
        ),
    ],
    ids=[
        "networkType",
        "noProxy",
        "machine network unchanged",
        "machine network replaced",
        "deprecated clusterNetworks",
        "deprecated apiVIP",
        "primary address family",
    ],
)
def test_edit_preserves_all_other_text(arguments, replacements):
    expected = INSTALL_CONFIG
    for old, new in replacements.items():
        expected = expected.replace(old, new)
    assert edit_config(INSTALL_CONFIG, **arguments)[0].decode() == expected


def test_flat_vsphere_fields_are_converted_to_failure_domains():
    after, diff = edit_config(INSTALL_CONFIG, rewrite=DEPRECATED_FIELDS[3:4])
    section = load_yaml(after)["platform"]["vsphere"]
    assert section["vcenters"] == [
        {"server": "vcenter.corp.test", "user": "installer", "password": SECRETS[1], "datacenters": ["dc"]}
    ]
    assert section["failureDomains"][0]["topology"] == {
        "datacenter": "dc",
        "computeCluster": "/dc/host/main",
        "datastore": "/dc/datastore/ssd",
        "networks": ["VM Network"],
    }
    assert "+      password: ***" in diff
    assert SECRETS[1] not in diff
    assert "June" not in diff


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: ("\ufeff" + text.rstrip("\n").replace("\n", "\r\n")).encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("May", "août 🌞").encode(),
    ],
    ids=["BOM and CRLF", "UTF-16", "non-ASCII comment"],
)
def test_edit_preserves_encoding_and_line_endings(encode):
    assert edit_config(encode(INSTALL_CONFIG), **ALL_EDITS)[0] == encode(
        edit_config(INSTALL_CONFIG, **ALL_EDITS)[0].decode()
    )


def test_edit_result_is_independent_of_yaml_formatting():
    rng = random.Random(6)
    data = load_yaml(INSTALL_CONFIG)
    expected = load_yaml(edit_config(INSTALL_CONFIG, **ALL_EDITS)[0])
    assert json.loads(edit_config(json.dumps(data), **ALL_EDITS)[0]) == expected
    for _ in range(8):
        writer = YAML(typ="safe", pure=True)
        offset = rng.choice((0, 2, 4))
        writer.indent(mapping=rng.choice((2, 4)), sequence=offset + 2, offset=offset)
        writer.default_flow_style = rng.choice((False, False, None, True))
        stream = io.StringIO()
        writer.dump(data, stream)
        lines = stream.getvalue().split("\n")
        for index in range(len(lines)):
            if rng.random() < 0.3:
                lines[index] += f" # note {index}"
        text = "\n".join(lines) if writer.default_flow_style is False else stream.getvalue()
        after, diff = edit_config(text, **ALL_EDITS)
        assert {**load_yaml(after), "sshKey": "", "pullSecret": ""} == {**expected, "sshKey": "", "pullSecret": ""}, (
            text
        )
        assert sorted(re.findall(r"# note \d+", after.decode())) == sorted(re.findall(r"# note \d+", text))
        assert not any(secret in diff for secret in SECRETS)
        assert edit_config(after, **ALL_EDITS) == (after, "")


def test_mutated_config_is_edited_or_refused_without_leaking_secrets():
    rng = random.Random(7)
    for text in mutations(INSTALL_CONFIG, 7, 200):
        option = rng.choice(list(ALL_EDITS))
        try:
            output = edit_config(text.encode(errors="surrogateescape"), **{option: ALL_EDITS[option]})[1]
        except ConfigError as error:
            output = str(error)
        assert not any(secret in output for secret in SECRETS), text


def test_comments_are_moved_out_of_trust_bundle():
    pem = Certificate("lab-ca").pem
    damaged_config = (
        "additionalTrustBundle: |\n  " + pem.replace("\n", "\n# comment\n", 1).replace("\n", "\n  ") + "\nfips: false\n"
    )
    after = edit_config(damaged_config, normalise_trust_bundle=True)[0]
    assert load_yaml(after) == {"additionalTrustBundle": pem, "fips": False}
    assert after.startswith(b"# comment\n")
    with pytest.raises(UnsafeEditError, match="pasted again"):
        edit_config(damaged_config.replace(pem[40:60], ""), normalise_trust_bundle=True)
    with pytest.raises(UnsafeEditError, match="pasted again"):
        edit_config(damaged_config.replace("\nfips", "\n  fips"), normalise_trust_bundle=True)


def test_edit_through_yaml_anchor_is_refused():
    with pytest.raises(UnsafeEditError, match="anchor"):
        edit_config("a: &n {networkType: x}\nnetworking: *n\n", network_type="OVNKubernetes")


@pytest.mark.parametrize(
    "arguments",
    [{"network_type": "a\nfips: true"}, {"no_proxy": ["a' b"]}, {"machine_networks": ["x"]}, {"rewrite": ["fips"]}],
    ids=["newline", "quote", "invalid network", "unknown field"],
)
def test_invalid_or_injecting_values_are_rejected(arguments):
    with pytest.raises(BadArgumentError):
        edit_config(INSTALL_CONFIG, **arguments)


def test_external_dns_is_set_once_and_only_on_openstack():
    before = "platform:\n  openstack:\n    cloud: mine  # comment\n"
    after, _ = edit_config(before, external_dns=["192.0.2.53"])
    assert after.decode().startswith(before)
    assert load_yaml(after)["platform"]["openstack"]["externalDNS"] == ["192.0.2.53"]
    assert edit_config(after, external_dns=["192.0.2.53"]) == (after, "")
    with pytest.raises(UnsafeEditError):
        edit_config(INSTALL_CONFIG, external_dns=["192.0.2.53"])
