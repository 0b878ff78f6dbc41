"""Tests the states of the install steps, and preflight_require."""

from xml.etree import ElementTree

import pytest

from tests.integration.test_rehearsal import switch_to_nginx
from tests.integration.test_vsphere import add_vsphere_records
from tests.lab import configs
from tests.lab.configs import Cluster
from tests.lab.direct import run_checks
from tests.lab.outbound import LabMirror, add_time_server
from tests.lab.vsphere import LabVcenter

PORTS = ("ignition", "api", "ingress")
COMMON_STEPS = ("config", "address", "network", "names", "time", "images", *PORTS)
UNCOVERED_STEPS = {"machine": "unseen", "boot": "unseen"}


def run_with_required_steps(site, steps, **variables):
    """Run the check so that only `steps` decide the exit status."""
    return site.run_preflight(require=",".join(steps), fail_on="never", **variables)


def test_every_step_is_proved_when_healthy_and_broken_on_fault(site):
    mirror = LabMirror(site)
    add_time_server(site)
    run = run_with_required_steps(site, COMMON_STEPS)
    assert (run.steps, run.status) == (dict.fromkeys(COMMON_STEPS, "proved") | UNCOVERED_STEPS, 0)
    assert [step["name"] for step in run.report["steps"]][:4] == ["config", "machine", "address", "boot"]
    assert run_with_required_steps(site, ["all"], evidence="preflight-report").status == 2

    mirror.stop()
    site.install_config["networking"]["networkType"] = "OVNKuberntes"
    site.edit(configs.DHCPD, "fixed-address 192.0.2.11", "fixed-address 192.0.2.19")
    site.drop_lines(configs.ZONE, "*.apps")
    site.stop("haproxy")
    site.edit(configs.DHCPD, "routers 192.0.2.1", "routers 192.0.2.254")
    run = run_with_required_steps(site, COMMON_STEPS, ntp_servers="192.0.2.3")
    assert (run.steps, run.status) == (dict.fromkeys(COMMON_STEPS, "broken") | UNCOVERED_STEPS, 2)
    assert "The required step ingress is broken." in run.output.rpartition("fatal:")[2]


def test_steps_name_missing_inputs_with_only_install_config(site):
    site.groups = {}
    site.variables = {}
    run = run_with_required_steps(site, ["api"])
    unseen = UNCOVERED_STEPS | {"images": "unseen", "time": "unseen"}
    assert {name: run.steps[name] for name in unseen} == unseen
    assert {run.steps[name] for name in ("config", "address", "network", "names", *PORTS)} == {"partial"}
    assert (run.report["verdict"], run.status) == ("incomplete", 2)
    assert "All checks in time" in run.report["reason"]
    next_actions = {step["name"]: step["to_prove"] for step in run.report["steps"]}
    inputs = {"names": "preflight_nodes", "time": "preflight_ntp_servers", "api": "preflight_rehearse=true"}
    assert all(expected in next_actions[name] for name, expected in (inputs | {"images": "preflight_skip"}).items())
    assert "HAProxy" not in run.output
    assert " ".join(run.output.split()).count(next_actions["names"]) == 2
    cases = ElementTree.parse(site.directory / "preflight-report/junit.xml")
    assert [case.get("name") for case in cases.findall(".//failure/..")] == ["step.api Clients reach the API"]

    run = run_with_required_steps(site, ["network"], privileged=False)
    assert run.steps["network"] in ("partial", "unseen")
    assert run.status == 2


def test_missing_22623_listener_breaks_only_ignition_step(site):
    site.drop_section("ignition")
    run = run_with_required_steps(site, ["api", "ingress"], only="lb")
    assert ([run.steps[name] for name in PORTS], run.status) == (["broken", "proved", "proved"], 0)
    assert run_with_required_steps(site, ["ignition"], evidence="preflight-report").status == 2


@pytest.mark.soak
def test_unreadable_balancer_is_partial_until_rehearsal(build):
    site = build(dhcp=[])
    site.groups = {}
    variables = {"only": "lb,rehearsal.lb_path", "probe_seconds": 2}
    switch_to_nginx(site)
    assert [run_checks(site, **variables).steps[name] for name in PORTS] == ["partial"] * 3
    run = run_with_required_steps(site, PORTS, rehearse=True, **variables)
    assert ([run.steps[name] for name in PORTS], run.status) == (["proved"] * 3, 0)
    assert "Set preflight_rehearse" not in run.output
    site.helper.run("nft add table ip t; nft 'add chain ip t c { type filter hook input priority 0; }'")
    site.helper.run("nft add rule ip t c tcp dport 22623 drop")
    assert [run_checks(site, rehearse=True, **variables).steps[name] for name in PORTS] == [
        "broken",
        "proved",
        "proved",
    ]


def test_balancer_refusing_every_port_is_incomplete(site):
    site.groups = {}
    site.stop("haproxy")
    run = site.run_preflight(only="dns,lb")
    assert (run.report["verdict"], run.status, run.steps["api"]) == ("incomplete", 2, "partial")
    assert "refuses connections on every port" in run.report["reason"]
    assert run.report["reason"] in run.output
    assert site.run_preflight(evidence="preflight-report", fail_on="fail").status == 0


def test_platform_step_depends_on_vcenter_credentials(build):
    site = add_vsphere_records(build(Cluster([], api=5, apps=6), "dnsmasq", ["dnsmasq"], balancer=False))
    site.variables = {"preflight_resolvers": "192.0.2.2"}
    site.groups = {}
    credentials = LabVcenter(site).section["vcenters"][0]
    variables = {"only": "vsphere", "skip": "dhcp"}
    run = run_with_required_steps(site, ["platform", "api"], **variables)
    assert (run.steps["platform"], run.status) == ("proved", 0)
    assert not run.steps.keys() & set(PORTS)
    for password, state in (("", "partial"), ("wrong", "broken")):
        credentials["password"] = password
        run = run_with_required_steps(site, ["platform"], **variables)
        assert (run.steps["platform"], run.status) == (state, 2)
