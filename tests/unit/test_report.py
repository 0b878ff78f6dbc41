import dataclasses
import json
import re
from xml.etree import ElementTree

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import (
    CHECKS,
    evaluate_checks,
    get_responsible_team,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.finding import Finding
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._report import (
    build,
    diagram,
    files,
    html,
    junit,
    terminal,
)

from scripts import check_reference
from tests.unit.fake_site import CHECKOUT


@pytest.mark.parametrize(
    ("statuses", "verdict"),
    [
        ({"dns.api": "pass", "dns.zone": "skip", "lb.mode": "warn"}, "ready"),
        ({"dns.api": "pass", "lb.mode": "skip"}, "incomplete"),
        ({"dns.api": "pass", "dns.zone": "error"}, "incomplete"),
        ({"dns.api": "fail", "dns.zone": "error"}, "not_ready"),
    ],
    ids=["warning", "skipped area", "error", "failure"],
)
def test_verdict_follows_from_statuses(statuses, verdict):
    report = build.assemble_report(
        "", [(Finding(status, "", "", id=check), {}) for check, status in statuses.items()], 0, []
    )
    assert (report["verdict"], bool(report["reason"])) == (verdict, verdict == "incomplete")


def test_exception_in_one_check_does_not_stop_other_checks(fake_site, monkeypatch):
    monkeypatch.setitem(CHECKS, "dns.api", dataclasses.replace(CHECKS["dns.api"], rule=lambda *_: [1 / 0]))
    del fake_site.records["api-int.lab.example.test"]
    assert fake_site.get_worst_statuses() == {"dns.api": "error", "dns.api_int": "fail"}


def test_public_cloud_platform_is_incomplete_and_sends_no_request(fake_site):
    fake_site.install_config["platform"] = {"aws": {"region": "x"}}
    fake_site.areas = ""
    findings = evaluate_checks(fake_site.build_site())
    assert build_site_report(fake_site)["verdict"] == "incomplete"
    assert {finding.id.partition(".")[0] for finding in findings if finding.status == "pass"} == {"config", "assets"}
    assert all("Platform aws is not covered" in finding.summary for finding in findings if finding.status == "skip")
    assert fake_site.requests == []


def test_report_round_trips_as_json_and_renders_for_terminal(fake_site, tmp_path):
    fake_site.haproxy = fake_site.haproxy.replace("listen api\n", "listen \x1b[2Japi\n").replace("/readyz", "/healthz")
    fake_site.haproxy = fake_site.haproxy.replace("*:22623", "*:22624")
    site = fake_site.build_site()
    report = build.build_report(site, evaluate_checks(site))
    with open(files.write_file(str(tmp_path / "new"), "report.json", files.format_json(report))) as stream:
        assert json.load(stream) == report
    assert (report["schema"], report["cluster"], report["verdict"]) == (1, "lab.example.test", "not_ready")
    faults = [finding for finding in report["findings"] if finding["status"] in ("fail", "warn")]
    assert all(finding[key] for finding in faults for key in ("subject", "summary", "expected", "observed", "remedy"))

    text = terminal.render_terminal(report)
    starts = [line.split()[0] for line in text.splitlines() if line[:4].isupper() and line[0] != " "]
    assert starts == ["FAIL", "WARN", "SKIP", "SKIP", "PASS", "PASS", "PASS", "NOT"]
    assert "\x1b" not in text


def build_site_report(fake_site):
    site = fake_site.build_site()
    return build.build_report(site, evaluate_checks(site))


def get_unhealthy_links(fake_site):
    return {
        link.label: link.status
        for link in diagram.draw_diagram(build_site_report(fake_site)).links
        if link.status not in ("pass", "")
    }


@pytest.mark.parametrize(
    ("old", "new", "links"),
    [
        ("", "", {}),
        ("*:22623", "*:22624", {"api-int to 22623": "fail", "22623 to its nodes": "skip"}),
        ("192.0.2.12:443", "192.0.2.12:8443", {"443 to its nodes": "fail"}),
        ("/readyz", "/healthz", {"6443 to its nodes": "warn"}),
    ],
    ids=["healthy", "missing listener", "wrong member port", "wrong health check"],
)
def test_diagram_highlights_only_faulty_link(fake_site, old, new, links):
    fake_site.haproxy = fake_site.haproxy.replace(old, new)
    assert get_unhealthy_links(fake_site) == links


def test_diagram_distinguishes_resolver_faults_from_name_faults(fake_site):
    fake_site.settings.resolvers = ["192.0.2.2", "192.0.2.53"]
    del fake_site.records["api-int.lab.example.test"]
    assert get_unhealthy_links(fake_site) == {"DHCP to 192.0.2.53": "fail", "resolvers to api-int": "fail"}


def test_diagram_shows_installer_resolver_and_missing_dhcp_option(fake_site):
    fake_site.nameservers = ["192.0.2.53"]
    boxes = diagram.draw_diagram(build_site_report(fake_site)).columns["Resolvers"]
    assert [(box.title, box.status) for box in boxes] == [("192.0.2.2", "pass"), ("192.0.2.53", "fail")]
    fake_site.nameservers = ["192.0.2.2"]
    fake_site.settings.resolvers = []
    assert get_unhealthy_links(fake_site) == {"DHCP to 192.0.2.2": "fail"}


def test_diagram_shows_wildcard_record(fake_site):
    fake_site.records["*.lab.example.test"] = ["192.0.2.2"]
    assert "resolvers to their zones" in get_unhealthy_links(fake_site)


def test_diagram_does_not_pass_unchecked_links(fake_site):
    fake_site.areas = "config,lb.balance,lb.config,dhcp.lease_time,dns.wildcard"
    assert {link.status for link in diagram.draw_diagram(build_site_report(fake_site)).links} == {"skip", ""}


def test_diagram_lists_faulty_nodes_first_when_truncated(fake_site):
    fake_site.variables["nodes"] += [
        {"name": f"w{number}", "role": "worker", "ip": f"192.0.2.{number}"} for number in range(30, 90)
    ]
    report = build_site_report(fake_site)
    report["findings"] = [{"id": "dns.ptr", "status": "fail", "subject": "192.0.2.88", "summary": ""}]
    rows = diagram.draw_diagram(report).columns["Nodes"][1].rows
    assert (rows[0], rows[-1], len(rows)) == (("w88", "fail"), ("and 54 more", ""), 7)


def test_every_check_has_responsible_team():
    assert len({get_responsible_team(check) for check in (*CHECKS, "diagnose.cause")}) == 11


@pytest.mark.parametrize(("warnings_fail", "failures"), [(False, 2), (True, 3)], ids=["fail on fail", "fail on warn"])
def test_junit_has_unique_case_names_and_correct_counts(fake_site, warnings_fail, failures):
    fake_site.haproxy = fake_site.haproxy.replace("/readyz", "/healthz").replace("*:22623", "*:22624")
    report = build_site_report(fake_site)
    report["changes"] = [{"role": "fix_dns", "host": "helper", "status": "rolled_back", "message": "It did not load."}]
    root = ElementTree.fromstring(junit.render_junit(report, "warn" if warnings_fail else "fail", []))
    names = [case.get("name") for case in root.iter("testcase")]
    assert len(set(names)) == len(report["findings"]) + 1 == int(root.get("tests"))
    assert (int(root.get("failures")), int(root.get("skipped"))) == (failures, report["counts"]["skip"])
    assert root.find("*/testcase[failure]").get("name") == "lb.listener helper:22623"


def test_html_and_junit_escape_all_text(fake_site):
    fake_site.haproxy = fake_site.haproxy.replace("*:22623", "*:22624")
    report = build_site_report(fake_site)
    text = "\"'><i>{{ 6*7 }}&lt;]]>\x00\x1b\ufffe"
    report["cluster"] = text
    report["plan"]["resolvers"] = [text]
    report["plan"]["nodes"][0]["name"] = text
    for finding in report["findings"]:
        finding |= dict.fromkeys(("subject", "summary", "expected", "observed", "remedy"), f"{text}\n{text}")
    page = html.render_html(report)
    assert not re.search("<i>|[\x00\x1b]", page)
    assert "&lt;i&gt;{{ 6*7 }}&amp;lt;" in page
    assert ElementTree.fromstring(junit.render_junit(report, "fail", []))[0].get("name") == text[:-3] + "???"


def test_check_reference_is_up_to_date():
    assert (CHECKOUT / "docs/checks.md").read_text() == check_reference.render(), "run: make docs"
