"""diagnose.yml, on the logs of a controller and of an installer host."""

import pytest

from tests.lab import configs, logs
from tests.lab.site import CHECKOUT

PLAYBOOK = CHECKOUT / "playbooks/diagnose.yml"
CONTROLLER_LOG = (
    "must-gather.local.1/quay-io/namespaces/openshift-machine-api/pods/a/machine-controller/logs/current.log"
)


@pytest.fixture
def bare_site(build):
    site = build(dns="", dhcp=[], balancer=False)
    site.install_config = None
    site.variables = {}
    site.groups = {}
    return site


def test_diagnosis_needs_no_config_and_no_network(bare_site):
    bare_site.controller.run("ip link set eth0 down")
    run = bare_site.run_playbook(PLAYBOOK)
    assert run.report is None
    assert run.output.count("fatal:") == 1
    assert "Set preflight_logs" in run.output

    (bare_site.directory / ".openshift_install.log").write_text("\n".join(logs.SYMPTOMS))
    line = logs.VCENTER_LOOKUP_FAILURE.replace("https://", "https://admin:hunter2@") + " {{ 6 * 7 }}"
    archive = logs.make_tar_archive({CONTROLLER_LOG: f"starting\n{line}\n".encode(), "more.log": b"more\n" * 9000}, "w")
    (bare_site.directory / "must-gather.tar").write_bytes(archive[:-20000])
    run = bare_site.run_playbook(PLAYBOOK, "-vvv")
    assert run.status == 2
    assert run.faults == {"vsphere.dns": "fail", "diagnose.logs": "error"}
    assert f"must-gather.tar!{CONTROLLER_LOG}:2" in run.output
    assert "{{ 6 * 7 }}" in run.output
    assert "hunter2" not in run.output + run.get_text("vsphere.dns")


def test_role_reads_logs_on_installer_host(bare_site):
    bare_site.groups["installer"] = ["helper"]
    for name, lines in logs.make_healthy_install_logs().items():
        bare_site.helper.write(f"/var/home/root/logs/{name}.log", "\n".join(lines))
    tasks = [
        {"ansible.builtin.include_role": {"name": "groundcrew.openshift.diagnose"}},
        {"ansible.builtin.debug": {"msg": "got {{ preflight_report.verdict }}"}},
    ]
    run = bare_site.run_playbook(bare_site.write_playbook(tasks), logs="/var/home/root/logs")
    assert run.status == 0
    assert "got ready" in run.output
    run = bare_site.run_playbook(PLAYBOOK, logs="/var/home/root/logs,nowhere.log")
    assert run.report is None
    assert "no such file or directory" in run.output


def test_confirmation_replaces_wrong_suspect_with_site_failure(site):
    site.drop_section("ignition")
    lookup = "dial tcp: lookup api.lab.example.test on 192.0.2.2:53: no such host"
    lines = [f"level=error msg=Get https://api.lab.example.test:6443/version: {lookup}", "level=fatal msg=timed out"]
    (site.directory / ".openshift_install.log").write_text("\n".join(lines))
    run = site.run_playbook(PLAYBOOK, confirm=True)
    first = run.report["findings"][0]
    assert run.faults == {"lb.listener": "fail"}
    assert first["confirmed"] is True
    assert first["fixable"] is True
    assert "bind *:22623" in first["remedy"]


def test_confirmation_after_bootstrap_and_without_install_config(site):
    site.drop_lines(configs.HAPROXY, "server bootstrap")
    log = site.directory / ".openshift_install.log"
    log.write_text("INFO It is now safe to remove the bootstrap resources\nFATAL timed out\n")
    run = site.run_playbook(PLAYBOOK, confirm=True, only="dns,lb.members")
    assert run.report["cluster"] == configs.DOMAIN
    assert not run.get_ids("fail")
    assert "checks that ran on the site, none fails" in run.get_text("diagnose.cause", "skip")
    log.write_text("dial tcp: lookup api.lab.example.test on 192.0.2.2:53: no such host\n")
    run = site.run_playbook(PLAYBOOK, confirm=True, logs=str(log), install_config="gone")
    assert run.faults == {"dns.api": "fail", "diagnose.cause": "error"}
    assert "Nothing was confirmed" in run.get_text("diagnose.cause", "error")


@pytest.mark.soak
def test_host_that_stops_responding_is_named(site):
    assert not site.run_preflight(only="lb.config").failed
    site.helper.run("ip link set eth0 down")
    assert "helper" in site.run_preflight(only="lb.config").get_text("lb.config", "error")
