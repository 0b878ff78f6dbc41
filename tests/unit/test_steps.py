"""Tests which findings prove each install step."""

import re

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import (
    CHECKS,
    evaluate_checks,
    get_check_steps,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.steps import STEPS
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._report import formatting, gate
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._report.build import build_report

from tests.unit.offline_checks import build_install_config, build_offline_site
from tests.unit.test_cluster_rules import simulate_cluster

PORTS = ("ignition", "api", "ingress")


def build_site_report(fake_site):
    site = fake_site.build_site()
    return build_report(site, evaluate_checks(site))


def get_step_states(report):
    return {step["name"]: (step["state"], step["to_prove"]) for step in report["steps"]}


def test_every_check_belongs_to_known_steps():
    assert all(get_check_steps(check) and set(get_check_steps(check)) <= set(STEPS) for check in CHECKS.values())


def remove_server_hosts(fake_site):
    fake_site.hosts.load_balancers = fake_site.hosts.dhcp_servers = []


def list_workers_only_in_pools(fake_site):
    fake_site.haproxy = re.sub(r"master-(\d) 192.0.2.1(\d):(443|80) ", r"worker-\1 192.0.2.7\2:\3 ", fake_site.haproxy)
    del fake_site.variables["nodes"]


def move_controller_off_network(fake_site):
    fake_site.addresses["controller"] = "203.0.113.3"


def add_unsupported_rule(fake_site):
    fake_site.haproxy = fake_site.haproxy.replace("bind *:6443", "bind *:6443\n    use_backend x if { lua.pick }")


def remove_master_from_api_pool(fake_site):
    fake_site.haproxy = "\n".join(line for line in fake_site.haproxy.splitlines() if "192.0.2.13:6443" not in line)


@pytest.mark.parametrize(
    ("change", "variables", "step", "state", "expected_action"),
    [
        (None, {}, "names", "proved", ""),
        (None, {}, "ingress", "proved", ""),
        (remove_server_hosts, {}, "address", "proved", ""),
        (remove_server_hosts, {}, "api", "partial", "preflight_rehearse=true"),
        (remove_server_hosts, {"phase": "bootstrap"}, "ingress", "partial", "load_balancers"),
        (None, {"skip": "lb.members"}, "api", "partial", "preflight_skip"),
        (None, {"skip": "lb.selinux,lb.balance"}, "api", "proved", ""),
        (None, {"skip": "dns"}, "names", "unseen", "preflight_skip"),
        (None, {"addressing": "static"}, "names", "partial", "preflight_resolvers"),
        (None, {"addressing": "static"}, "address", "unseen", "by hand"),
        (list_workers_only_in_pools, {}, "ingress", "partial", "preflight_nodes"),
        (move_controller_off_network, {}, "ignition", "partial", "preflight_vantage"),
        (add_unsupported_rule, {}, "api", "partial", "by hand"),
        (remove_master_from_api_pool, {}, "api", "broken", ""),
        (remove_master_from_api_pool, {}, "ignition", "proved", ""),
        (None, {"only": "host", "disk_path": "/var"}, "machine", "unseen", "preflight_timeout"),
    ],
    ids=[
        "healthy names",
        "healthy ingress",
        "address without files",
        "api without files",
        "ingress without files during bootstrap",
        "required check skipped",
        "optional checks skipped",
        "area skipped",
        "static names",
        "static address",
        "inferred workers",
        "vantage off network",
        "unsupported rule",
        "missing member breaks api",
        "missing member does not break ignition",
        "disk probe timeout",
    ],
)
def test_step_state_and_next_action(fake_site, change, variables, step, state, expected_action):
    fake_site.variables |= variables
    if change:
        change(fake_site)
    actual_state, next_action = get_step_states(build_site_report(fake_site))[step]
    assert actual_state == state
    assert expected_action in next_action
    assert bool(expected_action) == bool(next_action)


def test_failure_on_inferred_address_leaves_step_partial(fake_site):
    fake_site.hosts.load_balancers = []
    fake_site.ports = {6443: "filtered"}
    del fake_site.variables["api_address"]
    assert get_step_states(build_site_report(fake_site))["api"][0] == "partial"


def test_running_cluster_proves_api_and_ignition_steps(fake_site):
    simulate_cluster(fake_site)
    remove_server_hosts(fake_site)
    assert [get_step_states(build_site_report(fake_site))[name][0] for name in PORTS] == ["proved", "proved", "unseen"]


def test_offline_run_proves_only_config_step(tmp_path):
    nodes = [{"name": "master-0", "role": "master", "ip": "192.0.2.11"}]
    for changes in ({}, {"platform": {"aws": {"region": "x"}}}):
        site = build_offline_site(tmp_path, build_install_config(changes), only="", nodes=nodes)
        states = {
            name: state for name, (state, _) in get_step_states(build_report(site, evaluate_checks(site))).items()
        }
        assert states.pop("config") == "proved"
        assert set(states.values()) == {"unseen"}
        assert "api" in states


def test_skips_request_only_missing_inputs_once(fake_site):
    fake_site.areas = ""
    fake_site.privileged = False
    fake_site.dhcpd = ""
    fake_site.variables = {"skip": "registry"}
    entries = formatting.group_skips(build_site_report(fake_site)["findings"])
    assert not any(group in entry for entry in entries for group in ("dhcp_servers", "load_balancers"))
    assert [sum(expected in entry for entry in entries) for expected in ("preflight_nodes", "--become")] == [1, 1]


@pytest.mark.parametrize(
    ("fail_on", "required", "fails"),
    [("fail", [], False), ("incomplete", [], True), ("never", ["names"], False), ("never", ["api"], True)],
    ids=["fail on fail", "fail on incomplete", "proved step required", "partial step required"],
)
def test_incomplete_site_fails_play_only_if_configured(fake_site, fail_on, required, fails):
    remove_server_hosts(fake_site)
    fake_site.ports = dict.fromkeys((6443, 22623, 443, 80), "refused")
    report = build_site_report(fake_site)
    assert report["verdict"] == "incomplete"
    assert bool(gate.get_failure_message(report, fail_on, required)) == fails
