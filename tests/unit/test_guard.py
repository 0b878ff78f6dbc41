"""Table tests of the guard's rules. The lab tests run them against real servers."""

import json

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._http.client import CONNECT, RequestFailure
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.health import HealthResult
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import CHECKS, evaluate_checks
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._errors import InputError
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.variables import Variables
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._repair.review import RepairReview

from tests.lab.configs import PULL_SECRET, Cluster
from tests.unit.fake_site import get_reverse_name

NODE_MAC = "52:54:00:00:00:11"
FOREIGN_MAC = "02:00:00:00:00:60"
WIKI = {"wiki.example.test": ["192.0.2.60"], get_reverse_name("192.0.2.60"): ["wiki.example.test."]}


def run_guard(fake_site, live_apis=()):
    """Return the owners of all conflicts, and the approved edits as JSON."""
    fake_site.health = lambda request: (
        HealthResult(request, 200)
        if request.address in live_apis
        else HealthResult(request, 0, RequestFailure(CONNECT, request.route.server, "refused"))
    )
    fake_site.haproxy = fake_site.haproxy.replace("*:22623", "*:22624")
    collector = fake_site.collect_evidence()
    review = RepairReview()
    findings = evaluate_checks(collector.build_site())
    review.collect_conflicts(collector.fork_collector(), findings)
    assert evaluate_checks(collector.build_site()) == findings
    approved_edits = [finding.fix.desired for finding in review.apply_to_findings(findings) if finding.fix]
    return [conflict.owner for conflict in review.conflicts], json.dumps(approved_edits)


@pytest.mark.parametrize(
    ("records", "responding_mac", "mac", "variables", "owner"),
    [
        (WIKI, FOREIGN_MAC, NODE_MAC, {}, "wiki.example.test"),
        ({}, FOREIGN_MAC, NODE_MAC, {}, FOREIGN_MAC),
        (WIKI, FOREIGN_MAC, "", {"phase": "installed"}, "wiki.example.test"),
        ({}, FOREIGN_MAC, "", {}, FOREIGN_MAC),
        (WIKI, FOREIGN_MAC, NODE_MAC, {"take_over": "wiki.example.test"}, "wiki.example.test"),
        (WIKI, FOREIGN_MAC, NODE_MAC, {"take_over": "192.0.2.60"}, None),
        (WIKI, None, NODE_MAC, {}, "wiki.example.test"),
        ({**WIKI, "master-0.lab.example.test": ["192.0.2.60"]}, None, NODE_MAC, {}, None),
        (WIKI, NODE_MAC, NODE_MAC, {}, None),
        ({}, "52:54:00:00:00:12", NODE_MAC, {}, None),
        ({}, FOREIGN_MAC, "", {"phase": "installed"}, None),
        ({"master-0.lab.example.test": ["192.0.2.60"]}, FOREIGN_MAC, "", {}, None),
    ],
    ids=[
        "live named machine",
        "live unnamed machine",
        "installed, named machine, no MAC",
        "unnamed machine, no MAC",
        "take over of name only",
        "take over of address",
        "silent named machine",
        "node name resolves there",
        "planned MAC responds",
        "MAC of another node responds",
        "installed, unnamed machine, no MAC",
        "node name resolves there, no MAC",
    ],
)
def test_conflict_over_node_address_blocks_only_that_node(fake_site, records, responding_mac, mac, variables, owner):
    fake_site.records.update(records)
    fake_site.macs["192.0.2.60"] = [responding_mac] if responding_mac else []
    fake_site.variables["nodes"][1].update(ip="192.0.2.60", mac=mac)
    fake_site.variables.update(variables)
    owners, approved_edits = run_guard(fake_site)
    assert owners == ([owner] if owner else [])
    assert ("192.0.2.60" in approved_edits) == (owner is None)
    assert "192.0.2.12" in approved_edits


@pytest.mark.parametrize(
    ("api_address", "live_apis", "variables", "is_blocked"),
    [
        ("192.0.2.5", ["192.0.2.5"], {}, True),
        ("192.0.2.5", ["192.0.2.5"], {"phase": "installed"}, True),
        ("192.0.2.5", ["192.0.2.5"], {"take_over": "lab.example.test"}, False),
        ("192.0.2.5", [], {}, False),
        ("192.0.2.2", ["192.0.2.2"], {}, True),
        ("192.0.2.2", ["192.0.2.2"], {"phase": "bootstrap"}, False),
        ("192.0.2.2", ["192.0.2.2", "192.0.2.10"], {}, False),
    ],
    ids=[
        "unplanned address",
        "unplanned address, installed",
        "take over",
        "no live API",
        "planned address",
        "planned address, bootstrap phase",
        "planned node serves API",
    ],
)
def test_live_api_behind_cluster_name_blocks_all_edits(fake_site, api_address, live_apis, variables, is_blocked):
    fake_site.records["api.lab.example.test"] = [api_address]
    fake_site.macs.update({"192.0.2.5": [FOREIGN_MAC], "192.0.2.10": ["52:54:00:00:00:10"]})
    fake_site.variables.update(variables)
    owners, approved_edits = run_guard(fake_site, live_apis)
    assert owners == ([f"the cluster at {api_address}"] if is_blocked else [])
    assert (approved_edits == "[]") == is_blocked


def test_guard_sends_no_request_to_healthy_site(fake_site):
    collector = fake_site.collect_evidence()
    request_count = len(fake_site.requests)
    RepairReview().collect_conflicts(collector.fork_collector(), evaluate_checks(collector.build_site()))
    assert len(fake_site.requests) == request_count


def test_take_over_identifiers_are_normalized():
    values = ["Wiki.Example.Test.", "*.apps.lab.test", "2001:DB8::0:1", "02-00-00-00-00-AB", 41135040011]
    assert Variables({"take_over": values}).get_take_over_identifiers() == [
        "wiki.example.test", "*.apps.lab.test", "2001:db8::1", "02:00:00:00:00:ab", "52:54:00:00:00:11",
    ]  # fmt: skip
    with pytest.raises(InputError, match="is not a name, an address, a MAC or an absolute path"):
        Variables({"take_over": "192.0.2.0/24"}).get_take_over_identifiers()


@pytest.mark.parametrize(
    "name",
    ["install_config", "ca_file", "evidence", "logs", "phase", "version", "timeout", "only", "resolvers", "take_over"],
)
@pytest.mark.parametrize(
    "text",
    [json.dumps(Cluster().build_install_config()), f"pullSecret: {PULL_SECRET}\nsshKey: a\n", PULL_SECRET * 12],
    ids=["JSON", "YAML", "long line"],
)
def test_input_error_does_not_quote_file_content(name, text):
    with pytest.raises(InputError) as error:
        Variables({name: text}).validate(list(CHECKS))
    assert PULL_SECRET[:12].lower() not in str(error.value).lower()
