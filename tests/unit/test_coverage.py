"""The source and nodes of findings, and the gaps that keep a step from being proved."""

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.abbreviations import (
    Abbreviations,
    record_abbreviations,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.areas import AREAS
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.attribution import NodeIndex
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import CHECKS, evaluate_checks
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.config.common import limit_findings
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.finding import FAIL, Finding
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.sources import SOURCES
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.model import Node
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._report.build import build_report

from tests.lab import configs, hosts
from tests.unit.fake_site import FakeSite
from tests.unit.offline_checks import build_install_config, build_offline_site

NODES = [
    Node("bootstrap", "bootstrap", "bootstrap.lab.test", ["192.0.2.10"]),
    Node("worker-1", "worker", "worker-1.lab.test", ["192.0.2.1", "2001:db8::1"], "52:54:00:00:00:01"),
    Node("worker-10", "worker", "worker-10.lab.test", ["192.0.2.110"]),
]


def evaluate_and_report(site):
    return build_report(site, evaluate_checks(site))


def get_step(report, name):
    return next(step for step in report["steps"] if step["name"] == name)


def list_rows(report, check_id):
    return [row for row in report["findings"] if row["id"] == check_id]


@pytest.mark.parametrize(
    ("summary", "expected_nodes"),
    [
        pytest.param("No record for worker-10.lab.test.", ["worker-10"], id="FQDN before a full stop"),
        pytest.param("192.0.2.1:6443 is down.", ["worker-1"], id="address with a port"),
        pytest.param("[2001:db8::1]:443 is down.", ["worker-1"], id="IPv6 address with a port"),
        pytest.param("52:54:00:00:00:01 has no lease.", ["worker-1"], id="MAC"),
        pytest.param("192.0.2.11 and worker-100 are down.", [], id="prefix of another identifier"),
        pytest.param("worker-1 gets the bootstrap config, bootstrap.ign.", ["worker-1"], id="role that is also a name"),
        pytest.param("The pool lacks bootstrap.", ["bootstrap"], id="name that is also a role"),
    ],
)
def test_nodes_are_found_by_any_identifier(summary, expected_nodes):
    (finding,) = NodeIndex(NODES).assign_nodes([Finding(FAIL, "", summary)], Abbreviations())
    assert finding.nodes == expected_nodes


def test_nodes_are_complete_where_the_summary_is_abbreviated():
    cluster = configs.Cluster(configs.make_nodes(workers=20))
    fake_site = FakeSite(cluster)
    worker_names = [node.name for node in cluster.get_nodes_by_role("worker")]
    for name in worker_names:
        del fake_site.records[f"{name}.{configs.DOMAIN}"]
    (row,) = list_rows(evaluate_and_report(fake_site.build_site()), "dns.node")
    assert "and 12 more" in row["summary"]
    assert row["nodes"] == worker_names


def test_nodes_are_complete_where_findings_are_capped():
    nodes = [Node(f"worker-{index}", "worker", f"worker-{index}.lab.test") for index in range(500)]
    with record_abbreviations() as abbreviations:
        findings = limit_findings(Finding(FAIL, "file:1", f"{node.name}: no MAC.") for node in nodes)
    attributed = NodeIndex(nodes).assign_nodes(findings, abbreviations)
    assert [name for finding in attributed for name in finding.nodes] == [node.name for node in nodes]


@pytest.mark.parametrize(
    ("check_id", "expected_source"),
    [
        pytest.param("dns.api_int", "helper", id="probed from the vantage"),
        pytest.param("dhcp.offer", "helper", id="DHCP client"),
        pytest.param("lb.members", "", id="read from files"),
    ],
)
def test_source_is_the_probing_host(fake_site, check_id, expected_source):
    fake_site.hosts.vantages = ["helper"]
    assert {row["source"] for row in list_rows(evaluate_and_report(fake_site.build_site()), check_id)} == {
        expected_source
    }


def test_source_keys_are_check_ids_or_areas():
    assert SOURCES.keys() <= {*CHECKS, *AREAS}


@pytest.mark.parametrize(
    ("variables", "expected_selection"),
    [
        pytest.param({"only": ""}, {"only": [], "skip": []}, id="full run"),
        pytest.param({"only": "dns,lb.mode"}, {"only": ["dns", "lb.mode"], "skip": []}, id="only"),
        pytest.param({"only": "", "skip": "registry"}, {"only": [], "skip": ["registry"]}, id="skip"),
    ],
)
def test_report_states_the_selection(tmp_path, variables, expected_selection):
    site = build_offline_site(tmp_path, build_install_config(), **variables)
    assert evaluate_and_report(site)["selection"] == expected_selection


@pytest.mark.parametrize("step_name", ["platform", "boot"])
def test_cluster_instance_says_that_the_hub_was_not_queried(tmp_path, step_name):
    site = build_offline_site(tmp_path, hosts.make_cluster_instance(), only="")
    step = get_step(evaluate_and_report(site), step_name)
    assert step["state"] == "unseen"
    assert "hub" in step["to_prove"]


def test_replicas_that_are_not_listed_leave_names_partial(fake_site):
    fake_site.install_config["compute"][0]["replicas"] = 2
    step = get_step(evaluate_and_report(fake_site.build_site()), "names")
    assert step["state"] == "partial"
    assert "3 of install-config's 5 replicas" in step["to_prove"]


def test_node_on_a_subnet_without_a_vantage_leaves_names_partial(fake_site):
    fake_site.install_config["networking"]["machineNetwork"].append({"cidr": "198.51.100.0/24"})
    fake_site.variables["nodes"].append({"name": "worker-9", "role": "worker", "ip": "198.51.100.9"})
    fake_site.records[f"worker-9.{configs.DOMAIN}"] = ["198.51.100.9"]
    fake_site.records["9.100.51.198.in-addr.arpa"] = [f"worker-9.{configs.DOMAIN}."]
    step = get_step(evaluate_and_report(fake_site.build_site()), "names")
    assert step["state"] == "partial"
    assert "not on the subnet of worker-9" in step["to_prove"]
