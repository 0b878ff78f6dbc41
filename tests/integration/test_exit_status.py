"""Exit status 0 means READY, and a verdict states the selection that it covers. These run the real playbooks."""

import json

import pytest

from tests.integration.repairing import make_compact_cluster
from tests.lab import configs
from tests.lab.site import CHECKOUT

RETIRE = CHECKOUT / "playbooks/retire.yml"


@pytest.fixture
def offline_site(build):
    site = build(dns=None, dhcp=[], balancer=False)
    site.groups = {}
    site.variables["preflight_offline"] = True
    site.skipped = []
    return site


def get_failure_message(run):
    return run.output.rpartition("fatal:")[2]


def test_offline_dhcp_check_without_a_file_exits_with_2(offline_site):
    run = offline_site.run_preflight(only="dhcp")
    assert (run.report["verdict"], run.status) == ("incomplete", 2)
    assert "preflight_files" in run.report["reason"]
    assert "preflight_files" in get_failure_message(run)
    assert "limited by preflight_only=dhcp" in get_failure_message(run)
    assert offline_site.run_preflight(only="dhcp", fail_on="fail").status == 0


def test_verdict_line_and_html_state_the_selection(offline_site):
    run = offline_site.run_preflight(only="config")
    verdict_line = run.output.partition("\nReport: ")[0].splitlines()[-1]
    assert run.status == 0
    assert verdict_line.startswith("READY: lab.example.test")
    assert verdict_line.endswith("limited by preflight_only=config")
    assert "preflight_only=config" in (offline_site.directory / "preflight-report/report.html").read_text()


def test_fleet_summary_states_the_selection_and_an_incomplete_cluster_fails(offline_site):
    offline_site.inventory |= {"one": {"preflight_only": "config"}, "two": {"preflight_skip": "registry"}}
    offline_site.groups["clusters"] = ["one", "two"]
    offline_site.write_inputs()
    variables = {key: value for key, value in offline_site.variables.items() if key != "preflight_skip"}
    run = offline_site.run_tool(
        "ansible-playbook", CHECKOUT / "preflight.yml", "--inventory=inventory.json", "-e", json.dumps(variables)
    )
    summary = run.stdout.partition("Publish the summary")[2].partition("Summary: ")[0]
    assert run.returncode == 2
    assert "limited by preflight_only=config" in summary
    assert "limited by preflight_skip=registry" in summary


@pytest.mark.parametrize("arguments", [["--check"], []], ids=["dry run", "real run"])
def test_retirement_that_removes_nothing_exits_with_2(build, arguments):
    site = build(make_compact_cluster(), "dnsmasq", ["dnsmasq"])
    site.groups = {"vantage_hosts": ["helper"]}
    run = site.run_playbook(RETIRE, *arguments, retire="bootstrap")
    assert (run.report["verdict"], run.changes, run.status) == ("incomplete", [], 2)


def test_dry_run_fails_only_if_its_result_would_be_incomplete(build):
    site = build(make_compact_cluster(), dhcp=[])
    del site.groups["dhcp_servers"]
    site.drop_lines(configs.ZONE, "api-int")
    assert site.remediate("--check", only="dns,lb").status == 0
    run = site.remediate("--check", only="dns,dhcp", timeout=1)
    assert (run.changes, run.status) == ([("fix_dns", "helper", "would_change")], 2)
    assert "would be INCOMPLETE" in get_failure_message(run)
    assert "For dhcp: " in get_failure_message(run)


def test_diagnosis_without_a_cause_exits_with_2(offline_site):
    (offline_site.directory / "install.log").write_text("level=info msg=Consuming Install Config\n")
    run = offline_site.run_playbook(CHECKOUT / "playbooks/diagnose.yml", logs="install.log")
    assert (run.report["verdict"], run.status) == ("incomplete", 2)
    assert "preflight_logs" in get_failure_message(run)
