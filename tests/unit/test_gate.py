"""Tests which reports fail the play, and the failure message."""

from xml.etree import ElementTree

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.access import OFFLINE
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.finding import FIX_AND_RERUN, Finding
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._report import (
    build,
    gaps,
    gate,
    html,
    junit,
    summary,
    terminal,
)

PASSED = (Finding("pass", "", "", id="config.name"), {})
REPAIRABLE = (Finding("fail", "api", "No record.", id="dns.api"), {"fixable": True})
ON_REQUEST = (Finding("fail", "api", "Another record.", id="dns.api"), {"fixable": True, "on_request": True})
AWAITS_REPAIR = (Finding("skip", "", "Depends on dns.api.", remedy=FIX_AND_RERUN, id="lb.reachable"), {})
MISSING_INPUT = (Finding("skip", "", "No server.", remedy="Set preflight_ntp_servers.", id="time.ntp"), {})


def make_report(*rows, change_statuses=()):
    changes = [
        {"role": "fix_dns", "host": "ns", "checks": ["dns.api"], "status": status, "refused": [], "holders": []}
        for status in change_statuses
    ]
    return build.assemble_report(
        "lab", list(rows), 0, [], steps=[], changes=changes, logs={"paths": [], "lines": 0, "files": 0}
    )


@pytest.mark.parametrize(
    ("fail_on", "is_failure"),
    [("incomplete", True), ("warn", True), ("fail", False), ("never", False)],
    ids=["incomplete", "warn", "fail", "never"],
)
def test_play_and_junit_agree_on_an_incomplete_verdict(fail_on, is_failure):
    report = make_report(PASSED, MISSING_INPUT)
    assert bool(gate.get_failure_message(report, fail_on, [])) == is_failure
    assert ElementTree.fromstring(junit.render_junit(report, fail_on, [])).get("failures") == str(int(is_failure))


@pytest.mark.parametrize(
    ("rows", "change_statuses", "expected_message"),
    [
        pytest.param([REPAIRABLE, MISSING_INPUT], ["would_change"], "would be INCOMPLETE", id="missing input"),
        pytest.param([REPAIRABLE, ON_REQUEST], ["would_change"], "Another record.", id="repair not requested"),
        pytest.param([REPAIRABLE], ["would_change", "refused"], "No record.", id="refused on a second host"),
    ],
)
def test_dry_run_fails_for_what_would_remain(rows, change_statuses, expected_message):
    assert expected_message in gate.get_failure_message(
        make_report(*rows, change_statuses=change_statuses), "incomplete", []
    )


def test_dry_run_passes_if_an_area_only_awaits_the_repair():
    report = make_report(REPAIRABLE, AWAITS_REPAIR, change_statuses=["would_change"])
    assert gate.get_failure_message(report, "incomplete", []) == ""


@pytest.mark.parametrize(
    ("finding", "expected_input"),
    [
        pytest.param(MISSING_INPUT[0], "For time: Set preflight_ntp_servers.", id="variable"),
        pytest.param(MISSING_INPUT[0], "add time to preflight_skip", id="accepting the gap"),
        pytest.param(Finding("skip", "", OFFLINE, id="net.mtu"), "without preflight_offline", id="offline"),
        pytest.param(Finding("error", "", "", remedy="Start sshd.", id="lb.config"), "Start sshd.", id="error"),
        pytest.param(Finding("skip", "", "", id="diagnose.cause"), "preflight_logs", id="diagnosis"),
    ],
)
def test_gap_message_names_required_input(finding, expected_input):
    assert expected_input in " ".join(gaps.list_gaps(make_report(PASSED, (finding, {}))["findings"]))


def test_fleet_summary_counts_clusters_with_a_selection():
    reports = {"a": make_report(PASSED), "b": make_report(PASSED) | {"selection": {"only": [], "skip": ["dns"]}}}
    lines = summary.render_summary(summary.build_summary(reports, {}), lambda text, status: text).splitlines()
    assert lines[2].endswith("limited by preflight_skip=dns")
    assert lines[-1] == "READY: 2 of 2 clusters are ready, 1 limited by preflight_only or preflight_skip"


@pytest.mark.parametrize("render", [terminal.render_terminal, html.render_html], ids=["terminal", "html"])
def test_report_includes_source_host_of_failure(render):
    assert "bastion-2" in render(make_report((REPAIRABLE[0], {"source": "bastion-2"})))


def test_dry_run_of_a_retirement_fails_for_an_entry_that_would_be_left():
    removable = (Finding("fail", "ns", "", id="retire.dns"), {"fixable": True})
    remaining = (Finding("warn", "dhcp", "A reservation is left.", remedy="Remove it by hand.", id="retire.dhcp"), {})
    report = make_report(removable, remaining, change_statuses=["would_change"])
    report["changes"][0]["checks"] = ["retire.dns"]
    assert "retire.dhcp: A reservation is left. Remove it by hand." in gate.get_failure_message(
        report, "incomplete", []
    )
