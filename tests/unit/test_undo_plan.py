"""The order of an undo's steps across hosts."""

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._transaction.undo_model import (
    AppliedChange,
    RunOnHost,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._undo.plan import plan_undo

RUN = "20270101T000000.000000Z"
UNRESOLVED = "could not resolve address 'worker-1.lab.example.test'"


def make_hosts(**changes_by_label):
    return {label: RunOnHost(RUN, changes=changes) for label, changes in changes_by_label.items()}


def list_steps(hosts, **options):
    return [(step.label, step.directories) for step in plan_undo(hosts, **options).steps]


INTERLEAVED = make_hosts(
    ns1=[AppliedChange("001", 10.0, is_dns=True), AppliedChange("002", 30.0), AppliedChange("003", 40.0)],
    lb1=[AppliedChange("001", 20.0)],
)


def test_interleaved_hosts_are_undone_in_reverse_order():
    assert list_steps(INTERLEAVED) == [("ns1", ["003", "002"]), ("lb1", ["001"]), ("ns1", ["001"])]


def test_check_mode_has_one_step_for_each_host():
    assert list_steps(INTERLEAVED, check_mode=True) == [("ns1", ["003", "002", "001"]), ("lb1", ["001"])]


def test_order_within_host_is_independent_of_timestamps():
    hosts = make_hosts(lb1=[AppliedChange("001", 20.0), AppliedChange("002", 10.0)])
    assert list_steps(hosts) == [("lb1", ["002", "001"])]


@pytest.mark.parametrize(
    "labels", [pytest.param(("ns1", "lb1"), id="dns-first"), pytest.param(("lb1", "ns1"), id="dns-last")]
)
@pytest.mark.parametrize(
    "balancer_time", [pytest.param(0.0, id="no-timestamps"), pytest.param(5.0, id="one-timestamp")]
)
@pytest.mark.parametrize(
    ("is_removal", "expected"),
    [pytest.param(True, ["ns1", "lb1"], id="names-removed"), pytest.param(False, ["lb1", "ns1"], id="names-added")],
)
def test_member_hostnames_stay_resolvable_without_timestamps(labels, balancer_time, is_removal, expected):
    changes = {
        "ns1": [AppliedChange("001", is_dns=True, is_removal=is_removal)],
        "lb1": [AppliedChange("001", balancer_time)],
    }
    hosts = make_hosts(**{label: changes[label] for label in labels})
    assert [label for label, _ in list_steps(hosts)] == expected


@pytest.mark.parametrize(
    ("dns_time", "expected"),
    [
        pytest.param(30.0, [], id="dns-is-restored-before"),
        pytest.param(10.0, [f"lb1: {UNRESOLVED}"], id="dns-is-restored-after"),
    ],
)
def test_unresolved_name_needs_an_earlier_dns_step(dns_time, expected):
    hosts = make_hosts(
        lb1=[AppliedChange("001", 20.0, resolution_error=UNRESOLVED)], ns1=[AppliedChange("001", dns_time, is_dns=True)]
    )
    assert plan_undo(hosts).errors == expected


def test_refusal_about_an_older_run_is_ignored():
    hosts = {**make_hosts(lb1=[AppliedChange("001")]), "ns1": RunOnHost("20260101T000000.000000Z", refusal="damaged")}
    assert plan_undo(hosts).errors == []


def test_dns_records_are_not_reverted_before_later_balancer_change():
    name_server = RunOnHost("1", changes=[AppliedChange("/backups/1/001-named", 1.0, is_dns=True)])
    plan = plan_undo({"ns1": name_server, "lb1": RunOnHost(later_balancer_run="2")})
    assert len(plan.errors) == 1
    assert "the later run 2" in plan.errors[0]
