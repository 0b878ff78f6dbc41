import csv
import io
import json
import random

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._errors import InputError
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._handover import package
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._handover.tables import Table
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan import node_list
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.variables import Variables

from tests.lab.configs import PULL_SECRET, Cluster
from tests.unit.offline_checks import build_install_config

PLAN = {name.removeprefix("preflight_"): value for name, value in Cluster().build_variables().items()}
VSPHERE = {"vsphere": {"apiVIPs": ["192.0.2.5"], "ingressVIPs": ["192.0.2.6"], "vcenters": [{"server": "vc.test"}]}}


def render_handover(directory, changes=None, **variables):
    (directory / "install-config.yaml").write_text(json.dumps(build_install_config() | (changes or {})))
    return package.render_files(package.build_planned_site(Variables({"install_config": str(directory), **variables})))


def read_columns(files, name, *columns):
    return [tuple(row[column] for column in columns) for row in csv.DictReader(io.StringIO(files[name]))]


def test_upi_handover_lists_members_and_flows_without_secrets(tmp_path):
    proxy = {"httpsProxy": "http://user:never-shown@proxy.test:3128", "noProxy": "mirror.test"}
    mirrors = [{"source": "quay.io/openshift-release-dev", "mirrors": ["mirror.test:5000/ocp"]}]
    files = render_handover(tmp_path, {"proxy": proxy, "imageDigestSources": mirrors}, **PLAN, ntp_servers="ntp.test")
    assert len(files) == 11
    assert not any(secret in str(files) for secret in ("never-shown", PULL_SECRET, "quay.io"))
    members = read_columns(files, "load-balancer.csv", "port", "member address", "after bootstrap")
    assert [member for member in members if member[2]] == [
        ("6443", "192.0.2.10", "remove"),
        ("22623", "192.0.2.10", "remove"),
    ]
    ingress_addresses = [address for port, address, _ in members if port == "443"]
    assert ingress_addresses == [f"192.0.2.{number}" for number in (11, 12, 13, 21, 22)]
    flows = read_columns(files, "firewall.csv", "source", "destination", "port")
    for destination, port in (("proxy.test", "3128"), ("mirror.test", "5000"), ("ntp.test", "123")):
        assert ("192.0.2.0/24", destination, port) in flows
    assert not any("users" in source for source, _, port in flows if port == "22623")


def test_handover_with_vips_has_no_balancer_files(tmp_path):
    files = render_handover(tmp_path, {"platform": VSPHERE})
    assert not {"load-balancer.csv", "haproxy.cfg", "nginx.conf", "reverse.zone"} & set(files)
    assert read_columns(files, "dns.csv", "value") == [("192.0.2.5",), ("192.0.2.6",)]
    assert {("vc.test", "TCP"), ("192.0.2.0/24", "VRRP")} < set(
        read_columns(files, "firewall.csv", "destination", "protocol")
    )
    assert ("keep out of every range", "192.0.2.5") in read_columns(files, "dhcp.csv", "kind", "address")


def test_static_single_node_handover_has_only_dns_and_firewall_files(tmp_path):
    changes = {"controlPlane": {"name": "master", "replicas": 1}, "bootstrapInPlace": {"installationDisk": "/dev/sda"}}
    files = render_handover(tmp_path, changes, nodes=PLAN["nodes"][1:2], addressing="static")
    assert set(files) == {"handover.html", "dns.csv", "firewall.csv", "records.zone", "reverse.zone", "windows-dns.ps1"}
    assert set(read_columns(files, "dns.csv", "value")) == {("192.0.2.11",), ("master-0.lab.example.test",)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes": [], "api_address": []}, "preflight_api_address.*the nodes"),
        ({"ingress_address": ""}, r"\*\.apps.lab.example.test"),
        ({"nodes": PLAN["nodes"][2:]}, "1 master node.*1 bootstrap node"),
    ],
    ids=["api address and nodes", "ingress address", "too few nodes"],
)
def test_error_names_missing_inputs(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        render_handover(tmp_path, **PLAN | changes)


def test_ingress_pools_have_only_workers_if_masters_are_not_schedulable(tmp_path):
    files = render_handover(tmp_path, {"compute": [{"name": "worker", "replicas": 2}]}, **PLAN)
    members = read_columns(files, "load-balancer.csv", "port", "member address")
    assert [address for port, address in members if port == "443"] == ["192.0.2.21", "192.0.2.22"]


def test_contradicting_inputs_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"contradict.*preflight_api_address"):
        render_handover(tmp_path, {"platform": VSPHERE}, api_address="192.0.2.9")


def test_csv_escapes_spreadsheet_formulas():
    assert Table("", "", ("a",), [("=1+1",), ("@x",), ("-2",), ("a=b",)]).format_csv().split() == [
        "a",
        "'=1+1",
        "'@x",
        "'-2",
        "a=b",
    ]


def read_nodes(value):
    return [entry.node for entry in node_list.read_node_list(value, "lab.example.test")[0]]


def read_node_csv(directory, content):
    (directory / "nodes.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_nodes(str(directory / "nodes.csv"))


@pytest.mark.parametrize("seed", range(40))
def test_node_csv_accepts_spreadsheet_export_variants(tmp_path, seed):
    rng = random.Random(seed)
    text = io.StringIO()
    columns = {"name": rng.choice(["name", "Host Name"]), "role": "ROLE", "ip": rng.choice(["IP", "IP address (v4)"])}
    columns |= {"mac": rng.choice(["mac", "MAC-Address"]), "notes": "Notes"}
    order = rng.sample(list(columns), len(columns))
    table = [
        [{**node, "ip": node["ip"][0], "notes": 'Café, "rack"; 1\ntop'}[key] for key in order] for node in PLAN["nodes"]
    ]
    writer = csv.writer(text, delimiter=rng.choice(",;\t"), quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
    title_rows = [["Our nodes"], []] if rng.randrange(2) else []
    writer.writerows([*title_rows, [columns[key] for key in order], *table, [""] * 5])
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "cp1252"]))
    assert read_node_csv(tmp_path, content) == read_nodes(PLAN["nodes"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,role,ip\n\na,master,192.0.2.300\n", r"nodes.csv:3: column 3 \(ip\) must contain an IP address"),
        ("name,role,ip\na,master,192.0.2.1,2001:db8::1\n", "nodes.csv:2 has more cells"),
        ("name,role,ip\na,master,192.0.2.1\nb,master,192.0.2.1\n", "nodes.csv:3: a and b both"),
        ('name,role,ip,note\na,master,192.0.2.1,"x\nb,master,192.0.2.2,y\n', "nodes.csv:2: a quote"),
        ("name,role,ip,mac 1,mac 2\n", "nodes.csv:1: several columns"),
        ("name,ip\na,192.0.2.1\n", "no header row"),
        ("name,role,ip\n", "no node follows"),
        ("name,role,ip\n".encode("utf-16"), "Save it as CSV UTF-8"),
        ("x" * (3 << 20), "larger than"),
    ],
    ids=[
        "invalid address",
        "extra cell",
        "duplicate address",
        "unclosed quote",
        "ambiguous columns",
        "missing header",
        "no rows",
        "utf-16",
        "too large",
    ],
)
def test_invalid_node_csv_error_names_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_node_csv(tmp_path, text)
