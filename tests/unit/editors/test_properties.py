"""Every editor is idempotent, changes only the cluster's lines, and preserves line endings."""

import random
import re

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.drivers import mask_line

from tests.lab import configs
from tests.unit.editors.editing import apply_edits, diff_lines

CLUSTER = configs.Cluster()
FOREIGN = {
    "haproxy": "\nlisten foreign # foreign\n  bind :8443 # foreign\n  server foreign 198.51.100.9:6443\n",
    "dhcpd": "subnet 198.51.100.0 netmask 255.255.255.0 { range 198.51.100.5 198.51.100.9; } # foreign\n"
    "host foreign { hardware ethernet 02:00:00:00:00:01; fixed-address 192.0.2.60; }\n",
    "dnsmasq": (
        "dhcp-range=198.51.100.5,198.51.100.9,255.255.255.0 # foreign\ndhcp-host=02:00:00:00:00:01,192.0.2.60,foreign\n"
    ),
    "dnsmasq-dns": "host-record=api.foreign.example.test,192.0.2.60\n",
    "named": "api.foreign IN A 192.0.2.60\n\tIN TXT foreign\n",
    "kea": "// foreign\n",
}


def render_sample_files(kind):
    if kind == "named":
        named_files = CLUSTER.render_named()
        return {
            "named.conf": named_files[configs.NAMED].replace('directory "/var/cache/bind";', ""),
            "example.test.zone": named_files[configs.ZONE] + FOREIGN[kind],
            "192.0.2.zone": named_files[configs.REVERSE],
        }
    renderers = {"haproxy": CLUSTER.render_haproxy, "dhcpd": CLUSTER.render_dhcpd, "kea": CLUSTER.render_kea}
    files = renderers.get(kind, CLUSTER.render_dnsmasq)()
    return {"main": next(iter(files.values())) + FOREIGN[kind]}


def randomize_formatting(text, rng):
    comment = "; foreign" if "SOA" in text else "# foreign é"
    lines = []
    for line in text.splitlines():
        extra_line = rng.choice(["", comment])
        if rng.random() < 0.2:
            lines.append(extra_line)
        lines.append(line.replace("    ", "\t") if rng.random() < 0.3 else line)
    ending = rng.choice(["\n", "\r\n"])
    return rng.choice(["", "\ufeff"]) + ending.join(lines) + rng.choice(["", ending])


def generate_desired_state(kind, rng):
    nodes = rng.sample(
        [*CLUSTER.nodes, configs.LabNode("worker-7", "worker", 27), configs.LabNode("worker-8", "worker", 28)], 3
    )
    if kind == "haproxy":
        members = [{"name": node.name, "address": node.get_ip()} for node in nodes]
        flags = {flag: rng.random() < 0.5 for flag in ("passthrough", "health_check", "roundrobin")}
        node_addresses = [node.get_ip() for node in CLUSTER.nodes]
        return {
            "services": [
                {"port": rng.choice([6443, 22623, 443, 1936]), "nodes": node_addresses, "members": members, **flags}
            ]
        }
    if kind in ("named", "dnsmasq-dns"):
        names = [f"{name}.{configs.DOMAIN}" for name in ("*.apps", "api", *(node.name for node in nodes))]
        records = [
            {
                "name": name,
                "type": "A",
                "values": rng.sample(["192.0.2.2", "192.0.2.7", "192.0.2.8"], rng.randrange(3)),
            }
            for name in names
        ]
        return {"records": [*records, {"name": "192.0.2.77", "type": "PTR", "values": names[2:3]}]}
    reservations = [
        {"name": node.name, "mac": node.mac, "address": f"192.0.2.{40 + index}"} for index, node in enumerate(nodes)
    ]
    scope = {
        "network": "192.0.2.0/24",
        "nodes": [node.mac for node in (*CLUSTER.nodes, *nodes)],
        "lease_seconds": 86400,
    }
    scope |= rng.choice(
        [{"routers": ["192.0.2.254"]}, {"resolvers": ["192.0.2.53", "192.0.2.54"]}, {"search": ["a.test", "b.test"]}]
    )
    return {"reservations": reservations, "scopes": [scope], "excluded": [f"192.0.2.{rng.randrange(100, 151)}"]}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", FOREIGN)
def test_edit_is_idempotent_and_preserves_foreign_lines_and_formatting(tmp_path, kind, seed):
    rng = random.Random(seed)
    before = {name: randomize_formatting(text, rng) for name, text in render_sample_files(kind).items()}
    desired_state = generate_desired_state(kind, rng)
    after = apply_edits(tmp_path, kind, before, **desired_state)
    assert apply_edits(tmp_path, kind, after, **desired_state) == after
    assert after != before or kind == "haproxy"
    assert [line for line in diff_lines(before, after) if line[0] == "-" and "foreign" in line] == []
    original_lines = {line for text in before.values() for line in text.splitlines()}
    new_lines = [line[1:] for line in diff_lines(before, after) if line[0] == "+" and line[1:] not in original_lines]
    assert [
        line for line in new_lines if mask_line(line) != line and "foreign" not in line and "user=" not in line
    ] == []
    for name, text in before.items():
        assert not re.search(r"(?<!\r)\n" if "\r" in text else r"\r", after[name])
        assert after[name].count("\ufeff") == text.count("\ufeff")
