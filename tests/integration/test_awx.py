"""Tests playbooks/awx.yml with the real awx.awx against a mock AWX API, and its jobs with the real ansible-runner."""

import json
import shutil
import sys

from tests.lab import configs
from tests.lab.network import wait_until
from tests.lab.site import CHECKOUT, copy_checkout


def create_awx_objects(site):
    site.controller.spawn(f"{sys.executable} {CHECKOUT / 'tests/lab/awx.py'} {site.directory / 'awx.json'}")
    wait_until(lambda: site.controller.is_listening("tcp", 8013), "the mock AWX API")
    extra_vars = (
        "groundcrew_awx_inventory=lab groundcrew_awx_credentials=ssh groundcrew_awx_project_url=file:///srv/git"
    )
    environment = {"CONTROLLER_HOST": "http://127.0.0.1:8013", "CONTROLLER_OAUTH_TOKEN": "a-token"}
    environment["ANSIBLE_COLLECTIONS_PATH"] = str(CHECKOUT / ".cache/awx")
    assert site.run_playbook(CHECKOUT / "playbooks/awx.yml", "-e", extra_vars, environment=environment).status == 0
    return json.loads((site.directory / "awx.json").read_text())


def launch_job(site, playbook, variables, arguments=""):
    """Run `playbook` on a copy of the project, as AWX does, and return the job's status and artifacts."""
    job = site.directory / "job"
    if not job.exists():
        copy_checkout(job / "project")
        (job / "env").mkdir()
    site.write_inputs(install_config=str(site.directory))
    shutil.rmtree(job / "artifacts", ignore_errors=True)
    (job / "env/extravars").write_text(
        json.dumps(json.loads((site.directory / "variables.json").read_text()) | variables)
    )
    (job / "env/cmdline").write_text(arguments)
    process = site.run_tool(
        "ansible-runner", "run", job, "-i1", "-p", playbook, "--inventory", site.directory / "inventory.json"
    )
    print(process.stdout)
    events = [json.loads(path.read_text()) for path in (job / "artifacts/1/job_events").glob("*.json")]
    (stats,) = [event["event_data"] for event in events if event["event"] == "playbook_on_stats"]
    assert configs.PULL_SECRET not in json.dumps(events)
    return (job / "artifacts/1/status").read_text(), stats["artifact_data"]


def test_workflow_checks_diffs_and_repairs_after_approval(site):
    objects = create_awx_objects(site)
    defaults = "".join(path.read_text() for path in CHECKOUT.glob("roles/*/defaults/main.yml"))
    templates = [awx_object for awx_object in objects if "survey_spec" in awx_object]
    for template in templates:
        assert all(f"\n{question['variable']}:" in defaults for question in template["survey_spec"]["spec"])
        assert template["kind"] == "workflow_job_templates" or (CHECKOUT / template["playbook"]).exists()

    site.drop_section("ignition")
    before = site.read_server_files()
    visited_nodes = []
    artifacts = {}
    node = next(awx_object for awx_object in objects if awx_object.get("identifier") == "check")
    while node:
        template = objects[node["unified_job_template"]]
        status = "successful"
        if "playbook" in template:
            assert site.read_server_files() == before
            survey_variables = {question["variable"] for question in template["survey_spec"]["spec"]}
            assert set(node.get("extra_data", {})) <= survey_variables
            variables = json.loads(template.get("extra_vars", "{}")) | node.get("extra_data", {}) | artifacts
            arguments = "--diff --check" if template["job_type"] == "check" else "--diff"
            status, artifacts = launch_job(site, template["playbook"], variables | {"preflight_only": "lb"}, arguments)
        failed = [finding["id"] for finding in artifacts["preflight_findings"] if finding["status"] == "fail"]
        changes = [change["status"] for change in artifacts["preflight_changes"]]
        visited_nodes.append((node["identifier"], status, artifacts["preflight_verdict"], failed, changes))
        successors = node.get("success_nodes" if status == "successful" else "failure_nodes")
        node = successors and objects[successors[0]]
    assert visited_nodes == [
        ("check", "failed", "not_ready", ["lb.listener"], []),
        ("diff", "successful", "not_ready", ["lb.listener"], ["would_change"]),
        ("approval", "successful", "not_ready", ["lb.listener"], ["would_change"]),
        ("repair", "successful", "ready", [], ["changed"]),
    ]


def test_artifacts_are_set_for_invalid_input_and_not_templated(site):
    status, artifacts = launch_job(site, "playbooks/preflight.yml", {"preflight_only": "dns.apii"})
    assert (status, artifacts["preflight_verdict"]) == ("failed", "incomplete")
    assert "Did you mean dns.api" in artifacts["preflight_clusters"][0]["problem"]

    site.install_config |= {"{{ 6 * 7 }}<b>": 1, "metadata": {"name": "{{ 7 * 7 }}</pre>"}}
    status, artifacts = launch_job(site, "playbooks/preflight.yml", {"preflight_only": "config"})
    findings_json = json.dumps(artifacts["preflight_findings"])
    assert status == "failed"
    assert "{{ 6 * 7 }}<b>" in findings_json
    assert "{{ 7 * 7 }}</pre>" in findings_json
