"""Tests that tags, limits and run_once cannot bypass a failure, and that the output is short. All runs are offline."""

import json
import shutil

import pytest

from tests.lab.site import CHECKOUT, OLDEST_CORE

BOTH_CORES = pytest.mark.parametrize("environment", [{}, OLDEST_CORE], ids=["usual core", "oldest core"])
ROLE = {"name": "groundcrew.openshift.preflight"}
FOLLOWING_TASK = {"ansible.builtin.debug": {"msg": "{{ inventory_hostname }} went on"}}


@pytest.fixture
def site(build):
    """A site whose balancer has no listener on port 22623."""
    site = build(dns=None, dhcp=[], balancer=False)
    shutil.copy(CHECKOUT / "examples/offline/haproxy.cfg", site.directory)
    site.variables |= {"preflight_offline": True, "preflight_files": {"haproxy": "haproxy.cfg"}}
    site.variables["preflight_only"] = "lb.listener"
    return site


@pytest.mark.parametrize(
    "arguments",
    [["--tags=dns"], ["--skip-tags=untagged", "--limit=localhost,helper"]],
    ids=["tags", "skip-tags and limit"],
)
def test_preflight_runs_despite_tags_and_limit(site, arguments):
    run = site.run_preflight(*arguments)
    assert (run.status, run.failed) == (2, {"lb.listener"})


@pytest.mark.parametrize(
    ("playbook", "argument", "message"),
    [
        ("preflight.yml", "--limit=helper", "Add localhost to it"),
        ("preflight.yml", "--skip-tags=always,untagged", "Remove --tags and --skip-tags"),
        ("playbooks/diagnose.yml", "--limit=helper", "Add localhost to it"),
        ("playbooks/remediate.yml", "--limit=load_balancers", "Add localhost to it"),
        ("playbooks/remediate.yml", "--tags=dns", "Remove --tags and --skip-tags"),
        ("playbooks/undo.yml", "--limit=helper", "leave --limit out"),
    ],
    ids=["preflight limit", "preflight skip-tags", "diagnose limit", "remediate limit", "remediate tags", "undo limit"],
)
def test_playbook_fails_if_limit_or_tags_exclude_everything(site, playbook, argument, message):
    before = (site.directory / "haproxy.cfg").read_text()
    run = site.run_playbook(CHECKOUT / playbook, argument)
    assert run.status
    assert message in run.output
    assert (site.directory / "haproxy.cfg").read_text() == before


def test_limit_fails_without_inventory_or_matching_cluster(site):
    site.inventory["lab"] = {}
    site.groups["clusters"] = ["lab"]
    run = site.run_preflight("--limit=helper")
    assert run.status == 2
    assert "group clusters" in run.output
    site.groups = {}
    (site.directory / "preflight-report").mkdir(exist_ok=True)
    (site.directory / "preflight-report/junit.xml").write_text("")
    run = site.run_preflight("--limit=lab")
    assert not (site.directory / "preflight-report/junit.xml").exists()
    assert run.status
    assert "excludes all hosts of preflight.yml" in run.output


@BOTH_CORES
def test_skip_tags_always_does_not_skip_imported_check(site, environment):
    site.write_playbook([]).write_text(json.dumps([{"import_playbook": str(CHECKOUT / "preflight.yml")}]))
    assert site.run_playbook("own.yml", "--skip-tags=always", environment=environment).failed == {"lb.listener"}


@BOTH_CORES
@pytest.mark.parametrize("action", ["include_role", "import_role"])
def test_run_once_stops_all_hosts(site, action, environment):
    site.inventory |= {"first": {}, "second": {}}
    tasks = [{f"ansible.builtin.{action}": ROLE, "run_once": True}, FOLLOWING_TASK]
    message = "{{ inventory_hostname }} got {{ preflight_report.verdict }}, {{ ansible_failed_result.msg }}"
    rescued = {"block": tasks, "rescue": [{"ansible.builtin.debug": {"msg": message}}]}
    run = site.run_playbook(site.write_playbook([rescued, *tasks], hosts="first,second"), environment=environment)
    assert (run.status, run.output.count("fatal:")) == (2, 2)
    assert "went on" not in run.output
    assert all(f"{name} got not_ready, NOT READY" in run.output for name in ("first", "second"))


def test_verdict_is_per_host_without_run_once_and_in_fleet(site):
    site.inventory |= {"first": {}, "second": {"preflight_fail_on": "never"}}
    tasks = [{"ansible.builtin.include_role": ROLE}, FOLLOWING_TASK]
    run = site.run_playbook(site.write_playbook(tasks, hosts="first,second"))
    assert "second went on" in run.output
    assert "first went on" not in run.output
    site.groups["clusters"] = ["first", "second"]
    tasks[0]["run_once"] = True
    output = site.run_playbook(site.write_playbook(tasks, hosts="clusters")).output
    assert "second went on" in output
    assert "leaves these clusters unchecked: second" in output


def test_invalid_input_removes_old_report_and_unknown_variable_warns(site):
    directory = site.directory / "preflight-report"
    site.inventory["localhost"] = {"ansible_connection": "local", "preflight_fail_onn": "never"}
    run = site.run_preflight()
    assert "preflight_fail_onn is not a known variable" in run.output
    assert "preflight_fail_on." in run.output
    assert run.output.count("is not a known variable") == 1
    site.write_inputs(require="api,dns")
    process = site.run_tool("ansible-playbook", CHECKOUT / "preflight.yml", "-e@variables.json")
    assert process.returncode == 2
    assert "there is no step 'dns'. Use all, or some of: config, platform," in process.stdout
    assert [path.name for path in directory.iterdir()] == ["evidence.json"]


def test_output_is_short_and_ends_with_fault(site):
    lines = site.run_preflight().output.splitlines()
    assert sum(line.startswith("TASK [") for line in lines) == 4
    assert "Nothing serves port 22623" in "\n".join(lines[-8:])
    assert not any("Origin:" in line for line in lines)
    for callback in ({"ANSIBLE_STDOUT_CALLBACK": "minimal"}, {"ANSIBLE_CALLBACK_RESULT_FORMAT": "yaml"}):
        run = site.run_preflight("-v", environment=callback)
        assert len(run.output.splitlines()) < len(lines) + 35
        assert json.dumps(run.report["made_at"]) not in run.output


def test_remediate_prints_little_ansible_output(site):
    output = site.remediate().output
    before = output[output.index("\nPLAY [") : output.index("Repairing")]
    after = output.partition("beside it\n")[2]
    assert "REPAIRED" in output
    assert len((before + after).rstrip().splitlines()) <= 29
