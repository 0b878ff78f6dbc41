"""config.sources, and the plan that is merged from several input sources."""

import json
import re

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.sources import find_source_conflicts
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.variables import Variables
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._workflows.observation import load_saved_site

from tests.lab import hosts
from tests.unit.fake_site import STORED_RUNS, make_plan
from tests.unit.offline_checks import (
    apply_overrides,
    build_install_config,
    build_offline_site,
    get_failing_statuses,
    run_offline_checks,
)

NUMBERS = (11, 12, 13, 21)
PLATFORM_NONE = build_install_config({"compute.0.replicas": 1})
BARE_METAL = apply_overrides(PLATFORM_NONE, {"platform": hosts.make_baremetal_platform()})
IP = "networkConfig.interfaces.1.ipv4.address.0.ip"
OTHER_MAC = "52:54:00:ff:ff:ff"
INPUTS = {
    "agent-config": (PLATFORM_NONE, hosts.make_agent_config()),
    "install-config": (BARE_METAL, None),
    "ClusterInstance": (hosts.make_cluster_instance(), None),
    "both-files": (BARE_METAL, hosts.make_agent_config()),
}
parametrize_inputs = pytest.mark.parametrize("inputs", INPUTS.values(), ids=INPUTS)


def make_bmc(address):
    return {"address": address, "username": "root", "password": "secret"}


def make_node_list(changes=None):
    entries = [
        {
            "name": f"node-{number}",
            "role": "worker" if number > 20 else "master",
            "ip": f"192.0.2.{number}",
            "mac": hosts.make_macs(number)[0],
        }
        for number in NUMBERS
    ]
    return apply_overrides(entries, changes or {})


def get_failures(*arguments, **variables):
    return [finding for finding in run_offline_checks(*arguments, **variables) if finding.status in ("fail", "error")]


def write_nodes_config(directory, *new_hosts):
    path = directory / "nodes-config.yaml"
    path.write_text(json.dumps({"hosts": new_hosts}, indent=1))
    return str(path)


@parametrize_inputs
@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({}, id="identical"),
        pytest.param({"1.ip": ["192.0.2.12", "2001:db8::12"]}, id="second-family"),
        pytest.param({"1.mac": hosts.make_macs(12)[1]}, id="second-mac-of-bond"),
        pytest.param({"1.mac": None}, id="no-mac"),
        pytest.param({"1.mac": hosts.make_macs(12)[0].replace(":", "-").upper()}, id="mac-notation"),
        pytest.param({"1.name": "NODE-12.lab.example.test"}, id="fqdn"),
        pytest.param({"1.name": "node-12.corp.test"}, id="other-domain"),
        pytest.param({"3.role": "infra"}, id="infra"),
        pytest.param({"1.bmc": make_bmc("ipmi://192.0.2.112")}, id="other-protocol-of-bmc"),
        pytest.param({"1.bmc": make_bmc("redfish://bmc-12.example.test")}, id="host-name-of-bmc"),
        pytest.param({"3": None, "0": None}, id="subset"),
    ],
)
def test_added_detail_is_no_conflict(tmp_path, inputs, changes):
    assert get_failing_statuses(tmp_path, *inputs, nodes=make_node_list(changes)) == {}
    assert len(build_offline_site(tmp_path, nodes=make_node_list(changes)).plan.nodes) == len(NUMBERS)


@parametrize_inputs
@pytest.mark.parametrize(
    ("changes", "values"),
    [
        pytest.param({"1.ip": "192.0.2.42"}, ["192.0.2.12", "192.0.2.42"], id="address"),
        pytest.param({"1.role": "worker"}, ["master", "worker"], id="role"),
        pytest.param({"1.ip": "192.0.2.42", "1.role": "infra"}, ["192.0.2.42", "infra"], id="address-and-role"),
    ],
)
def test_contradiction_gives_one_failure_with_both_locations(tmp_path, inputs, changes, values):
    rows = [",".join(entry.values()) for entry in make_node_list(changes)]
    (tmp_path / "nodes.csv").write_text("\n".join(["name,role,ip,mac", *rows]))
    (failure,) = get_failures(tmp_path, *inputs, nodes=str(tmp_path / "nodes.csv"))
    assert failure.id == "config.sources"
    assert failure.nodes == ["node-12"]
    assert "nodes.csv:3" in failure.summary
    assert [value for value in values if value in failure.summary] == values
    path, line_number = re.search(r"\((\S+\.yaml):(\d+)\)", failure.summary).groups()
    line = (tmp_path / path).read_text().splitlines()[int(line_number) - 1]
    assert re.search(r"192\.0\.2\.12|master", line)


@pytest.mark.parametrize("source", ["agent-config", "ClusterInstance"])
def test_different_mac_fails(tmp_path, source):
    (failure,) = get_failures(tmp_path, *INPUTS[source], nodes=make_node_list({"1.mac": OTHER_MAC}))
    assert failure.id == "config.sources"
    assert failure.nodes == ["node-12"]


@pytest.mark.parametrize(("provisioning_network", "conflict_count"), [("Disabled", 1), ("Managed", 0)])
def test_boot_mac_is_compared_only_on_the_machine_network(provisioning_network, conflict_count):
    changes = {"provisioningNetwork": provisioning_network, "hosts.1.networkConfig": None}
    install_config = apply_overrides(BARE_METAL, {f"platform.baremetal.{key}": value for key, value in changes.items()})
    plan = make_plan(install_config, nodes=make_node_list({"1.mac": OTHER_MAC}))
    assert len(find_source_conflicts(plan)) == conflict_count


@pytest.mark.parametrize(
    "address", [hosts.make_bmc_address(42), hosts.make_bmc_address(12).replace("Systems/1", "Systems/2")]
)
def test_different_bmcs_fail_and_are_both_checked(tmp_path, address):
    nodes = make_node_list({"1.bmc": make_bmc(address)})
    (failure,) = get_failures(tmp_path, BARE_METAL, nodes=nodes)
    assert failure.id == "config.sources"
    assert failure.nodes == ["node-12"]
    bmcs = build_offline_site(tmp_path, nodes=nodes).plan.bmcs
    assert [bmc.address for bmc in bmcs if bmc.node == "node-12"] == [hosts.make_bmc_address(12), address]


def test_two_listed_nodes_with_one_bmc_fail(tmp_path):
    nodes = make_node_list({"0.bmc": make_bmc("ipmi://192.0.2.111"), "1.bmc": make_bmc("192.0.2.111:623")})
    (failure,) = get_failures(tmp_path, PLATFORM_NONE, nodes=nodes)
    assert failure.id == "config.sources"
    assert failure.nodes == ["node-11", "node-12"]


def test_listed_bmc_gets_root_device_hints_of_agent_config():
    nodes = make_node_list({"1.bmc": make_bmc(hosts.make_bmc_address(12))})
    (bmc,) = make_plan(*INPUTS["agent-config"], nodes=nodes).bmcs
    assert bmc.hints.get("deviceName").text == "/dev/sda"


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({IP: "192.0.2.42"}, id="address"),
        pytest.param({"bootMACAddress": OTHER_MAC}, id="mac"),
        pytest.param({"role": "worker"}, id="role"),
    ],
)
def test_install_config_hosts_are_compared_with_agent_config(tmp_path, changes):
    install_config = apply_overrides(
        BARE_METAL, {f"platform.baremetal.hosts.1.{key}": value for key, value in changes.items()}
    )
    (failure,) = get_failures(tmp_path, install_config, hosts.make_agent_config())
    assert re.search(r"agent-config\.yaml:\d+.*install-config\.yaml:\d+", failure.summary)


def test_both_addresses_of_a_conflict_stay_in_the_plan():
    plan = make_plan(*INPUTS["agent-config"], nodes=make_node_list({"1.ip": "192.0.2.42"}))
    assert plan.nodes[1].addresses == ["192.0.2.12"]
    assert plan.nodes[1].disputed_addresses == ["192.0.2.42"]
    (conflict,) = find_source_conflicts(plan)
    assert set(conflict.identifiers) == {"node-12.lab.example.test", "192.0.2.12", "192.0.2.42", *hosts.make_macs(12)}


def test_host_of_only_one_source_stays_in_the_plan():
    nodes = make_node_list({"0": {"name": "worker-9", "role": "worker", "ip": "192.0.2.29"}})
    plan = make_plan(BARE_METAL, apply_overrides(hosts.make_agent_config(), {"hosts.3": None}), nodes=nodes[:1])
    assert [node.name for node in plan.nodes] == ["node-11", "node-12", "node-13", "node-21", "worker-9"]


def test_other_node_with_the_same_address_and_mac_gives_one_failure(tmp_path):
    (failure,) = get_failures(tmp_path, *INPUTS["agent-config"], nodes=make_node_list({"3.name": "worker-9"}))
    assert failure.id == "config.sources"
    assert failure.nodes == ["node-21", "worker-9"]


def test_duplicate_in_agent_config_is_reported_beside_a_correct_list(tmp_path):
    agent_config = apply_overrides(hosts.make_agent_config(), {f"hosts.1.{IP}": "192.0.2.13"})
    duplicate, conflict = get_failures(tmp_path, PLATFORM_NONE, agent_config, nodes=make_node_list())
    assert duplicate.id == "config.agent"
    assert conflict.id == "config.sources"
    assert conflict.nodes == ["node-12", "node-13"]


def test_duplicate_within_one_file_is_a_conflict_with_one_failure(tmp_path):
    agent_config = apply_overrides(hosts.make_agent_config(), {f"hosts.1.{IP}": "192.0.2.13"})
    assert get_failing_statuses(tmp_path, PLATFORM_NONE, agent_config) == {"config.agent": "fail"}
    assert get_failing_statuses(tmp_path, only="config.sources") == {"config.sources": "fail"}


def test_name_of_bare_metal_host_need_not_be_the_host_name():
    nodes = make_node_list({f"{index}.name": f"server-{index}" for index in range(4)})
    plan = make_plan(BARE_METAL, nodes=nodes)
    assert find_source_conflicts(plan) == []
    assert [bmc.node for bmc in plan.bmcs] == [node.name for node in plan.nodes] == [entry["name"] for entry in nodes]


def test_unnamed_host_is_compared_with_the_remaining_listed_node():
    agent_config = apply_overrides(hosts.make_agent_config(), {f"hosts.{index}.hostname": None for index in range(4)})
    plan = make_plan(PLATFORM_NONE, agent_config, nodes=make_node_list({"1.ip": "192.0.2.42", "1.mac": None}))
    assert [conflict.node_names for conflict in find_source_conflicts(plan)] == [["node-12"]]


def test_hosts_with_only_a_mac_are_not_counted_beside_a_list_without_macs():
    unnamed_hosts = [{"interfaces": [{"name": "eno1", "macAddress": hosts.make_macs(number)[0]}]} for number in NUMBERS]
    nodes = make_node_list({f"{index}.mac": None for index in range(4)})
    plan = make_plan(PLATFORM_NONE, {"hosts": unnamed_hosts}, nodes=nodes)
    assert [(node.name, node.mac) for node in plan.nodes] == [(entry["name"], "") for entry in nodes]


@pytest.mark.parametrize(("variable", "vip"), [("api", 5), ("api_int", 5), ("ingress", 6)])
def test_address_variable_that_contradicts_a_vip_fails(tmp_path, variable, vip):
    variables = {f"{variable}_address": "192.0.2.9"}
    (failure,) = get_failures(tmp_path, BARE_METAL, **variables)
    assert failure.id == "config.sources"
    assert failure.nodes == []
    assert re.search(rf"install-config\.yaml:\d+.*preflight_{variable}_address", failure.summary)
    assert getattr(make_plan(BARE_METAL, **variables), f"{variable}_addresses") == [f"192.0.2.{vip}"]


def test_address_variable_adds_a_family_to_a_vip():
    plan = make_plan(BARE_METAL, api_address="2001:db8::5")
    assert find_source_conflicts(plan) == []
    assert plan.api_addresses == ["192.0.2.5", "2001:db8::5"]


def test_floating_ip_may_differ_from_the_vip():
    platform = {"openstack": {"externalNetwork": "public", "apiVIPs": ["192.0.2.5"]}}
    plan = make_plan(apply_overrides(PLATFORM_NONE, {"platform": platform}), api_address="203.0.113.5")
    assert find_source_conflicts(plan) == []
    assert plan.api_addresses == ["203.0.113.5"]


def test_conflict_of_a_new_node_concerns_only_the_new_node(tmp_path):
    path = write_nodes_config(tmp_path, apply_overrides(hosts.make_agent_host(22, "worker"), {IP: "192.0.2.21"}))
    plan = build_offline_site(tmp_path, PLATFORM_NONE, nodes=make_node_list(), nodes_config=path).plan
    (conflict,) = find_source_conflicts(plan)
    assert conflict.node_names == ["node-22"]
    assert set(conflict.identifiers) == {"node-22.lab.example.test", "192.0.2.21", *hosts.make_macs(22)}


def test_list_may_repeat_a_new_node(tmp_path):
    variables = {
        "nodes": make_node_list(),
        "nodes_config": write_nodes_config(tmp_path, hosts.make_agent_host(21, "worker")),
    }
    assert get_failing_statuses(tmp_path, PLATFORM_NONE, **variables) == {}
    assert [node.name for node in build_offline_site(tmp_path, **variables).plan.all_nodes].count("node-21") == 1


def test_static_addressing_does_not_hide_a_host_on_dhcp(tmp_path):
    agent_config = apply_overrides(hosts.make_agent_config(), {"hosts.3.networkConfig": None})
    assert get_failing_statuses(tmp_path, PLATFORM_NONE, agent_config, addressing="static") == {
        "config.sources": "warn"
    }
    assert build_offline_site(tmp_path, addressing="static").dhcp.applies


@pytest.mark.parametrize("path", STORED_RUNS, ids=lambda path: path.stem)
def test_stored_evidence_has_no_conflict(path):
    assert find_source_conflicts(load_saved_site(Variables({"evidence": str(path)}))[0].plan) == []


def test_bmc_address_with_credentials_warns_and_is_checked(tmp_path):
    address = hosts.make_bmc_address(12).replace("//", "//root:never-shown@")
    assert get_failing_statuses(
        tmp_path, apply_overrides(BARE_METAL, {"platform.baremetal.hosts.1.bmc.address": address})
    ) == {"config.bmc": "warn"}
    site = build_offline_site(tmp_path)
    assert site.bmc.addresses["platform.baremetal.hosts[1]"].host == "192.0.2.112"
    assert "never-shown" not in repr(site.plan)


@pytest.mark.parametrize(
    "address",
    ["redfish://root:never-shown@", "redfish://root:never/shown@192.0.2.112", "redfish://192.0.2.112/Systems/a@never"],
    ids=["no-host", "slash-in-password", "at-sign-in-path"],
)
def test_bmc_address_with_unclear_credentials_fails_and_is_not_contacted(tmp_path, address):
    (failure,) = get_failures(
        tmp_path, apply_overrides(BARE_METAL, {"platform.baremetal.hosts.1.bmc.address": address})
    )
    assert failure.id == "config.bmc"
    plan = build_offline_site(tmp_path).plan
    assert "node-12" not in [bmc.node for bmc in plan.bmcs]
    assert "never" not in repr(plan)
