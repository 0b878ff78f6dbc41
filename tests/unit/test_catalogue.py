"""Each check declares all of its requirements, and returns a finding wherever it applies."""

import re
from dataclasses import dataclass, replace

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes import catalogue as probes
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import CHECKS, evaluate_checks
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.finding import FIX_AND_RERUN, NOT_APPLICABLE
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.variables import Variables
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._workflows.observation import load_saved_site

from tests.lab import hosts, install_directory
from tests.unit.fake_site import CHECKOUT, STORED_RUNS
from tests.unit.offline_checks import build_install_config, build_offline_site
from tests.unit.replay import evaluate_single_check


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    sites = [load_saved_site(Variables({"evidence": str(path)}))[0] for path in STORED_RUNS]
    directory = tmp_path_factory.mktemp("files")
    install_directory.write_files(directory, {"openshift/own.yaml": "kind: List"})
    overrides = {
        "platform": hosts.make_baremetal_platform(),
        "platform.baremetal.hosts.0.rootDeviceHints.hctl": "0:0:0:0",
    }
    sites.append(
        build_offline_site(
            directory, build_install_config({**overrides, "capabilities.baselineCapabilitySet": "vCurrent"})
        )
    )
    return [(site, evaluate_checks(site)) for site in sites]


def filter_by_check(findings, check):
    return [finding for finding in findings if finding.id == check]


@pytest.mark.parametrize("check", CHECKS)
def test_single_check_has_the_same_findings_as_in_a_full_run(runs, check):
    statuses = set()
    for site, findings in runs:
        check_findings = filter_by_check(findings, check)
        if check in site.plan.checks and all(finding.remedy != FIX_AND_RERUN for finding in check_findings):
            assert evaluate_single_check(site, check) == check_findings
            statuses.update(finding.status for finding in check_findings)
    assert statuses & {"pass", "warn", "fail"}, "this check is skipped or does not apply on every stored site"


@pytest.mark.parametrize("check", [check.id for check in CHECKS.values() if check.live])
def test_live_check_does_not_pass_without_its_requirements(runs, check, monkeypatch):
    monkeypatch.setitem(CHECKS, check, replace(CHECKS[check], requirements=()))
    for site, findings in runs:
        if filter_by_check(findings, check):
            assert {finding.status for finding in evaluate_single_check(site, check)} != {"pass"}


@pytest.mark.parametrize(
    ("changes", "statuses"),
    [
        pytest.param({"rule": lambda site, causes: iter([])}, {"error"}, id="no finding"),
        pytest.param({"rule": lambda site, causes: iter([NOT_APPLICABLE])}, set(), id="NOT_APPLICABLE"),
        pytest.param({"applies": lambda site: False}, set(), id="does not apply"),
        pytest.param({"applies": lambda site: 1 / 0}, {"error"}, id="predicate raises"),
    ],
)
def test_applicable_check_without_a_finding_is_an_error(fake_site, monkeypatch, changes, statuses):
    monkeypatch.setitem(CHECKS, "dns.api", replace(CHECKS["dns.api"], **changes))
    assert fake_site.get_statuses("dns.api") == statuses


def test_catalogue_contains_every_declared_check():
    texts = [path.read_text() for path in CHECKOUT.glob("plugins/plugin_utils/_checks/*/*.py")]
    assert sum(len(re.findall(r"^@check\(", text, re.MULTILINE)) for text in texts) == len(CHECKS)


def test_probes_have_distinct_query_types():
    assert len({probe.question_type for probe in probes.PROBES.values()}) == len(vars(probes.Answers()))


def test_query_without_a_probe_raises(fake_site, monkeypatch):
    @dataclass
    class Unregistered:
        pass

    def require_unregistered(site):
        yield "helper", Unregistered()

    monkeypatch.setitem(CHECKS, "dns.api", replace(CHECKS["dns.api"], requirements=(require_unregistered,)))
    with pytest.raises(TypeError, match="Unregistered"):
        fake_site.build_site()
