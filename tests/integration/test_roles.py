"""The roles inside a user's own plays. These runs are offline, so they need no servers."""

import json
import shutil

import pytest

from tests.lab.site import CHECKOUT, OLDEST_CORE

ROLE = {"ansible.builtin.include_role": {"name": "groundcrew.openshift.preflight"}}
BOTH_CORES = pytest.mark.parametrize("environment", [{}, OLDEST_CORE], ids=["usual core", "oldest core"])


@pytest.fixture
def site(build):
    site = build(dns=None, dhcp=[], balancer=False)
    site.variables = {"preflight_offline": True}
    return site


def run_with_artifacts(site, playbook, *arguments, environment=None, **variables):
    """Run `playbook`, and return the run and its set_stats artifacts."""
    environment = {**(environment or {}), "ANSIBLE_SHOW_CUSTOM_STATS": "true"}
    run = site.run_playbook(playbook, *arguments, environment=environment, **variables)
    return run, json.JSONDecoder().raw_decode(run.output.partition("RUN: ")[2])[0]


@BOTH_CORES
def test_role_accepts_omitted_and_vaulted_values_after_skipped_roles(site, environment):
    shutil.copy(CHECKOUT / "examples/offline/haproxy.cfg", site.directory)
    (site.directory / "password").write_text("secret")
    encrypt_command = [
        "ansible-vault",
        "encrypt_string",
        "--vault-password-file=password",
        "--output=path",
        "haproxy.cfg",
    ]
    site.run_tool(*encrypt_command)
    (site.directory / "vault.yml").write_text("preflight_files:\n  haproxy: " + (site.directory / "path").read_text())
    omitted = "{{ nothing | default(omit) }}"
    site.variables["preflight_nodes"] = [{"name": "master-0", "role": "master", "ip": "192.0.2.11", "mac": omitted}]
    role_variables = {"preflight_phase": omitted, "preflight_report_dir": omitted, "preflight_fail_on": "never"}
    skipped_roles = [
        {"role": f"groundcrew.openshift.{name}", "when": False}
        for name in ("preflight", "diagnose", "remediate", "undo")
    ]
    playbook = site.write_playbook([ROLE | {"vars": role_variables}], roles=skipped_roles)
    run = site.run_playbook(
        playbook, "-e@vault.yml", "--vault-password-file=password", environment=environment, only="lb.listener"
    )
    assert run.status == 0
    assert run.failed == {"lb.listener"}
    assert run.report["plan"]["nodes"][0]["mac"] == ""


@BOTH_CORES
def test_undefined_variable_is_reported_in_artifacts(site, environment):
    update = {"server": "{{ nope }}", "key_secret": "never-in-any-output"}
    run, artifacts = run_with_artifacts(
        site, CHECKOUT / "playbooks/remediate.yml", environment=environment, dns_update=update
    )
    assert (
        artifacts["preflight_clusters"][0]["problem"]
        == "preflight_dns_update cannot be evaluated: 'nope' is undefined."
    )
    assert run.status == 2
    assert run.output.count("fatal:") == 1
    assert "never-in-any-output" not in run.output


def test_artifacts_cover_every_host_that_ran_role(site):
    (site.directory / "bad.yaml").write_text(json.dumps(site.install_config | {"baseDomain": "Not_valid"}))
    site.inventory |= {"good": {}, "bad": {"preflight_install_config": "bad.yaml"}, "left-out": {}}
    tasks = [ROLE | {"when": "inventory_hostname != 'left-out'"}]
    _, artifacts = run_with_artifacts(site, site.write_playbook(tasks, hosts="left-out,good,bad"), only="config.name")
    verdicts = {cluster["name"]: cluster["verdict"] for cluster in artifacts["preflight_clusters"]}
    assert artifacts["preflight_verdict"] == "not_ready"
    assert verdicts == {"good": "ready", "bad": "not_ready"}


def test_invalid_input_replaces_earlier_verdict(site):
    def make_verdict_assertion(verdict):
        return {"ansible.builtin.assert": {"that": f"preflight_report.verdict == '{verdict}'"}}

    failing_block = {
        "block": [ROLE | {"vars": {"preflight_install_config": "nowhere"}}],
        "rescue": [make_verdict_assertion("incomplete")],
    }
    run = site.run_playbook(
        site.write_playbook([ROLE, make_verdict_assertion("ready"), failing_block]), only="config.name"
    )
    assert run.status == 0
    assert "rescued=1" in run.output


def test_undo_of_offline_fleet_tolerates_invalid_cluster(site):
    shutil.copytree(CHECKOUT / "examples/offline", site.directory, dirs_exist_ok=True)
    before = (site.directory / "haproxy.cfg").read_text()
    lab_variables = site.cluster.build_variables() | {
        "preflight_offline": True,
        "preflight_files": {"haproxy": "haproxy.cfg"},
    }
    site.inventory |= {"lab": lab_variables, "broken": {"preflight_load_balancers": "retired"}}
    site.inventory["helper"]["ansible_host"] = "192.0.2.77"
    site.groups["clusters"] = ["broken", "lab"]
    site.variables = {}
    site.remediate(only="lb.listener")
    limited_run = site.undo("--limit=lab")
    assert limited_run.status == 2
    assert "leave --limit out" in limited_run.output
    assert (site.directory / "haproxy.cfg").read_text() != before
    run = site.undo()
    assert run.status == 0
    assert "broken" in run.output
    assert (site.directory / "haproxy.cfg").read_text() == before
