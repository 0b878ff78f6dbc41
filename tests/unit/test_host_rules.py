"""The hosts of agent-config, install-config, nodes-config and a ClusterInstance."""

import json
import random

import pytest
import yaml

from tests.lab import hosts
from tests.lab import install_directory as installer
from tests.lab.configs import Cluster
from tests.unit.case_ids import format_case_id
from tests.unit.offline_checks import (
    apply_overrides,
    build_install_config,
    build_offline_site,
    get_failing_statuses,
    run_offline_checks,
)

PLATFORM_NONE = build_install_config({"compute.0.replicas": 1})
BARE_METAL = apply_overrides(PLATFORM_NONE, {"platform": hosts.make_baremetal_platform()})
BOND = "interfaces.0"
VLAN = "interfaces.1"
ROUTE = "routes.config.0"
ADDRESS = f"{VLAN}.ipv4.address.0"
NIC = {"name": "eno1", "type": "ethernet", "state": "up"}
STORAGE = {
    "name": "eno3",
    "type": "ethernet",
    "ipv4": {"enabled": True, "address": [{"ip": "198.51.100.12", "prefix-length": 24}]},
}
NETWORK_FAILURE = ("config.host_network", "fail")
ROUTE_FAILURE = ("config.host_route", "fail")
RESOLVER_FAILURE = ("config.host_resolver", "fail")
NETWORK_WARNING = ("config.host_network", "warn")


def add_interfaces(*interfaces):
    return {"interfaces": [*hosts.make_nmstate(12)["interfaces"], *interfaces]}


def prepend_path(path, changes):
    return {f"{path}.{key}": value for key, value in changes.items()}


def check_second_host(source, directory, changes, **variables):
    """Apply `changes` to the second host's NMState in `source`, and return the warnings, failures and errors."""
    if source == "agent-config":
        inputs = [
            PLATFORM_NONE,
            apply_overrides(hosts.make_agent_config(), prepend_path("hosts.1.networkConfig", changes)),
        ]
    elif source == "install-config":
        inputs = [apply_overrides(BARE_METAL, prepend_path("platform.baremetal.hosts.1.networkConfig", changes))]
    elif source == "ClusterInstance":
        inputs = [
            apply_overrides(hosts.make_cluster_instance(), prepend_path("spec.nodes.1.nodeNetwork.config", changes))
        ]
    else:
        nodes_config = {"hosts": [hosts.make_agent_host(number, "worker") for number in (14, 12, 15, 16)]}
        nodes_config = apply_overrides(nodes_config, prepend_path("hosts.1.networkConfig", changes))
        (directory / "nodes-config.yaml").write_text(yaml.safe_dump(nodes_config))
        inputs = [PLATFORM_NONE]
        variables["nodes_config"] = str(directory)
    findings = run_offline_checks(directory, *inputs, **variables)
    return [finding for finding in findings if finding.status not in ("pass", "skip")]


parametrize_sources = pytest.mark.parametrize(
    "source", ["agent-config", "install-config", "ClusterInstance", "nodes-config"]
)


@parametrize_sources
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"routes": None}, ROUTE_FAILURE),
        ({f"{ROUTE}.table-id": 100}, ROUTE_FAILURE),
        ({f"{ROUTE}.destination": "0.0.0.0"}, ROUTE_FAILURE),
        ({f"{ROUTE}.next-hop-address": "192.0.3.1"}, ROUTE_FAILURE),
        ({f"{ROUTE}.next-hop-address": "192.0.2.255"}, ROUTE_FAILURE),
        ({f"{ROUTE}.next-hop-address": "192.0.2.12"}, ROUTE_FAILURE),
        ({f"{ROUTE}.next-hop-interface": "bond0"}, ROUTE_FAILURE),
        ({f"{ROUTE}.next-hop-interface": None}, ROUTE_FAILURE),
        ({"dns-resolver": None}, RESOLVER_FAILURE),
        ({"dns-resolver.config.server": []}, RESOLVER_FAILURE),
        ({"dns-resolver.config.server": ["2001:db8::2"]}, RESOLVER_FAILURE),
        ({f"{ROUTE}.next-hop-interface": "bond1.30"}, NETWORK_FAILURE),
        ({f"{VLAN}.vlan.base-iface": "bond1"}, NETWORK_FAILURE),
        ({f"{VLAN}.vlan.base-iface": "bond0.30"}, NETWORK_FAILURE),
        ({f"{VLAN}.vlan.id": 5000}, NETWORK_FAILURE),
        ({f"{VLAN}.vlan": None}, NETWORK_FAILURE),
        ({f"{VLAN}.type": "VLAN"}, NETWORK_FAILURE),
        ({f"{VLAN}.mtu": 9000}, NETWORK_FAILURE),
        ({f"{VLAN}.mtu": 9000, f"{BOND}.mtu": None}, NETWORK_FAILURE),
        ({f"{VLAN}.mtu": "jumbo"}, NETWORK_FAILURE),
        ({f"{VLAN}.state": "down"}, NETWORK_FAILURE),
        ({f"{BOND}.state": "down"}, NETWORK_FAILURE),
        ({f"{VLAN}.ipv4.enabled": False}, NETWORK_FAILURE),
        ({f"{ADDRESS}.ip": "192.0.2.1"}, NETWORK_FAILURE),
        ({f"{ADDRESS}.ip": "192.0.2.255"}, NETWORK_FAILURE),
        ({f"{ADDRESS}.prefix-length": None}, NETWORK_FAILURE),
        ({f"{ADDRESS}.prefix-length": None, f"{ADDRESS}.prefix": 24}, NETWORK_FAILURE),
        ({"dns-resolver": None, "dns-resolvers": {"config": {"server": ["192.0.2.2"]}}}, NETWORK_FAILURE),
        ({"routes": None, "Routes": hosts.make_nmstate(12)["routes"]}, NETWORK_FAILURE),
        ({"routes": hosts.make_nmstate(12)["routes"]["config"]}, NETWORK_FAILURE),
        ({f"{BOND}.link-aggregation.mode": "lacp"}, NETWORK_FAILURE),
        ({f"{BOND}.link-aggregation.options.mimon": 100}, NETWORK_FAILURE),
        ({f"{BOND}.link-aggregation.port": ["eno1", "eno1"]}, NETWORK_FAILURE),
        ({f"{BOND}.link-aggregation.port": ["eno1", "second"]}, NETWORK_FAILURE),
        (add_interfaces({**NIC, "ipv4": {"enabled": True, "dhcp": True}}), NETWORK_FAILURE),
        (add_interfaces({**NIC, "mtu": 1400}), NETWORK_FAILURE),
        ({f"{VLAN}.ipv4": {"enabled": True, "dhcp": True, "auto-gateway": False}, "routes": None}, ROUTE_FAILURE),
        ({f"{VLAN}.ipv4": {"enabled": True, "dhcp": True, "auto-dns": False}, "dns-resolver": None}, RESOLVER_FAILURE),
        ({f"{VLAN}.ipv6": {"enabled": True, "autoconf": True, "dhcp": False}}, NETWORK_FAILURE),
        ({f"{VLAN}.name": "bond0.of-machines", f"{ROUTE}.next-hop-interface": "bond0.of-machines"}, NETWORK_FAILURE),
        ({f"{VLAN}.ipv4.gateway": "192.0.2.1"}, NETWORK_FAILURE),
        (
            {
                **add_interfaces(STORAGE),
                f"{ROUTE}.next-hop-address": "198.51.100.1",
                f"{ROUTE}.next-hop-interface": "eno3",
            },
            ("config.host_route", "warn"),
        ),
        ({f"{VLAN}.vlan.id": 31}, NETWORK_WARNING),
        ({f"{ADDRESS}.prefix-length": 25}, NETWORK_WARNING),
        ({f"{ADDRESS}.prefix-length": 16}, NETWORK_WARNING),
        ({f"{BOND}.link-aggregation.mode": "active-backup"}, NETWORK_WARNING),
        ({f"{BOND}.mtu": 9000}, NETWORK_WARNING),
        ({f"{ROUTE}.next-hop-address": "192.0.2.254"}, NETWORK_WARNING),
        ({"dns-resolver.config.server": ["192.0.2.3"]}, NETWORK_WARNING),
    ],
    ids=format_case_id,
)
def test_one_error_gives_one_finding_with_host_and_line(tmp_path, source, changes, expected):
    (finding,) = check_second_host(source, tmp_path, changes)
    assert (finding.id, finding.status) == expected
    assert finding.summary.startswith("node-12: ")
    assert finding.subject.rpartition(".yaml:")[2].isdigit()


@parametrize_sources
@pytest.mark.parametrize(
    "changes",
    [
        {},
        add_interfaces(STORAGE),
        {f"{BOND}.link-aggregation.port": ["eno1", "eno2", "sriov:eno4:0"]},
        add_interfaces({**NIC, "state": "down"}, {**NIC, "name": "eno2", "state": "down"}),
        {f"{VLAN}.ipv4": {"enabled": True, "dhcp": True}, "routes": None, "dns-resolver": None},
        {f"{BOND}.link-aggregation.mode": 4, f"{VLAN}.vlan.id": "30", f"{ADDRESS}.prefix-length": "24"},
        {f"{VLAN}.ipv6": {"enabled": True, "autoconf": True, "dhcp": True}},
    ],
    ids=format_case_id,
)
def test_valid_host_has_no_finding(tmp_path, source, changes):
    assert check_second_host(source, tmp_path, changes) == []


@pytest.mark.parametrize(
    "interface",
    [
        {"name": "br0", "type": "ovs-bridge", "bridge": {"port": [{"name": "pair", "link-aggregation": {}}]}},
        {"name": "ib0", "type": "infiniband", "infiniband": {"mode": "datagram"}},
        {"name": "eno4", "type": "ethernet", "ethernet": {"sr-iov": {"total-vfs": 2}}},
    ],
    ids=["ovs-bridge", "infiniband", "sr-iov"],
)
def test_unsupported_interface_type_is_skipped(tmp_path, interface):
    agent_config = apply_overrides(
        hosts.make_agent_config(), prepend_path("hosts.1.networkConfig", add_interfaces(interface))
    )
    findings = [
        finding
        for finding in run_offline_checks(tmp_path, PLATFORM_NONE, agent_config)
        if finding.id == "config.host_network" and finding.status != "pass"
    ]
    assert [finding.status for finding in findings] == ["skip"]
    assert "node-12" in findings[0].summary


@pytest.mark.parametrize(
    ("changes", "expected_text"),
    [
        ({f"{ROUTE}.destination": "0.0.0.0/24"}, "0.0.0.0/24"),
        ({f"{ROUTE}.table-id": 245}, "table-id: 245"),
        ({f"{ADDRESS}.prefix-length": 33}, "prefix-length: 33"),
        ({"dns-resolver.config.server": ["127.0.0.53"]}, "127.0.0.53"),
    ],
    ids=format_case_id,
)
def test_finding_shows_invalid_value(tmp_path, changes, expected_text):
    findings = check_second_host("agent-config", tmp_path, changes)
    assert findings
    assert all(expected_text in finding.observed for finding in findings)


def test_host_with_resolver_address_warns(tmp_path):
    (finding,) = check_second_host("agent-config", tmp_path, {}, resolvers=["192.0.2.12"])
    assert (finding.id, finding.status) == NETWORK_WARNING
    assert "resolver" in finding.summary


def test_mistyped_port_with_unused_nic_warns(tmp_path):
    changes = {**add_interfaces({**NIC, "name": "eno2"}), f"{BOND}.link-aggregation.port": ["eno1", "eno22"]}
    (finding,) = check_second_host("agent-config", tmp_path, changes, version="4.18")
    assert (finding.id, finding.status) == NETWORK_WARNING
    assert "eno22" in finding.summary


def test_single_host_outside_machine_network_is_reported_at_its_line(tmp_path):
    (finding,) = check_second_host(
        "agent-config", tmp_path, {f"{ADDRESS}.ip": "192.0.3.12", f"{ROUTE}.next-hop-address": "192.0.3.1"}
    )
    assert finding.id == "config.machine_network"
    assert finding.fix is None
    assert "agent-config.yaml:" in finding.subject


def test_secondary_family_outside_machine_network_fails(tmp_path):
    ipv6 = {"enabled": True, "address": [{"ip": "2001:db8:2::12", "prefix-length": 64}]}
    agent_config = apply_overrides(hosts.make_agent_config(), {f"hosts.1.networkConfig.{VLAN}.ipv6": ipv6})
    findings = run_offline_checks(
        tmp_path,
        apply_overrides(PLATFORM_NONE, {"networking": Cluster(families=(4, 6)).build_install_config()["networking"]}),
        agent_config,
    )
    assert "node-12: 2001:db8:2::12 is outside machineNetwork." in [
        finding.summary for finding in findings if finding.status == "fail"
    ]


def test_kernel_nic_name_without_mac_requires_4_17(tmp_path):
    agent_config = apply_overrides(hosts.make_agent_config(), {"hosts.1.interfaces.1": None})
    assert get_failing_statuses(tmp_path, PLATFORM_NONE, agent_config, version="4.16") == {
        "config.host_network": "fail"
    }
    assert get_failing_statuses(tmp_path, PLATFORM_NONE, agent_config, version="4.17") == {}
    assert get_failing_statuses(tmp_path, PLATFORM_NONE, agent_config, only="config.agent") == {}


def test_quoted_mtu_fails_only_in_install_config_from_4_20(tmp_path):
    assert not check_second_host("agent-config", tmp_path, {f"{BOND}.mtu": "1500"}, version="4.20")
    (tmp_path / "agent-config.yaml").unlink()
    assert not check_second_host("install-config", tmp_path, {f"{BOND}.mtu": "1500"}, version="4.19")
    assert [
        finding.status
        for finding in check_second_host("install-config", tmp_path, {f"{BOND}.mtu": "1500"}, version="4.20")
    ] == ["fail"]


def test_dual_stack_fails_without_address_and_warns_without_route(tmp_path):
    install_config = build_install_config({"compute.0.replicas": 1}, (4, 6))
    agent_config = hosts.make_agent_config()
    assert get_failing_statuses(tmp_path, install_config, agent_config) == {"config.host_network": "fail"}
    for number, host in enumerate(agent_config["hosts"], 11):
        ipv6 = {"enabled": True, "address": [{"ip": f"2001:db8::{number}", "prefix-length": 64}]}
        host["networkConfig"]["interfaces"][1]["ipv6"] = ipv6
    assert get_failing_statuses(tmp_path, install_config, agent_config) == {"config.host_route": "warn"}
    for host in agent_config["hosts"]:
        route = {"destination": "::/0", "next-hop-address": "fe80::1", "next-hop-interface": "bond0.30"}
        host["networkConfig"]["routes"]["config"].append(route)
    assert get_failing_statuses(tmp_path, install_config, agent_config) == {}


def test_hosts_on_different_subnets_are_not_compared(tmp_path):
    racks = [hosts.make_agent_host(number, network=f"198.18.{number}") for number in (11, 12, 13)]
    agent_config = {**hosts.make_agent_config(), "rendezvousIP": "198.18.11.11", "hosts": racks}
    assert (
        get_failing_statuses(
            tmp_path,
            apply_overrides(PLATFORM_NONE, {"networking.machineNetwork.0.cidr": "198.18.0.0/16"}),
            agent_config,
        )
        == {}
    )


def test_host_prefix_different_from_machine_network_warns(tmp_path):
    agent_config = {
        **hosts.make_agent_config(),
        "hosts": [hosts.make_agent_host(number, prefix=25) for number in (11, 12, 13)],
    }
    assert get_failing_statuses(tmp_path, PLATFORM_NONE, agent_config) == {"config.host_network": "warn"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"hosts": None}, {}),
        ({"rendezvousIP": None}, {}),
        ({"apiVersion": None}, {"config.agent": "fail"}),
        ({"rendezvousIP": "192.0.2.21"}, {"config.agent": "fail"}),
        ({"rendezvousIP": "192.0.2.99"}, {"config.agent": "fail"}),
        ({"hosts.1.interfaces.0.macAddress": hosts.make_macs(11)[0]}, {"config.agent": "fail"}),
        ({"hosts.1.interfaces.0.macAddress": "53:54:00:00:00:01"}, {"config.agent": "fail"}),
        ({"hosts.1.interfaces": None}, {"config.agent": "fail"}),
        ({"hosts.2.role": "worker"}, {"config.agent": "fail", "config.replicas": "warn"}),
        ({"hosts.3.role": "master"}, {"config.agent": "fail"}),
        ({"additionalNTPSources": ["a.example.test,b.example.test"]}, {"config.agent": "fail"}),
        ({"bootArtifactsBaseURL": "www.example.test/boot"}, {"config.agent": "fail"}),
        ({"minimalISO": True}, {"config.unknown_key": "fail"}),
        ({"metadata.name": "other"}, {"config.agent": "warn"}),
        ({"rendezvousAddress": "x"}, {"config.unknown_key": "fail"}),
        ({"hosts.0.rootDeviceHints.deviceName": "/dev/disk/by-path/pci-0000:01:00.0-scsi-0:2:0:0"}, {}),
        ({"hosts.0.rootDeviceHints.deviceName": "/dev/disk/by-id/wwn-0x5000"}, {"config.root_device": "fail"}),
        ({"hosts.0.rootDeviceHints.deviceName": "sda"}, {"config.root_device": "fail"}),
        ({"hosts.0.rootDeviceHints.wwnWithExtension": "0x5000"}, {"config.root_device": "fail"}),
    ],
    ids=format_case_id,
)
def test_agent_config_fields_are_validated(tmp_path, changes, expected):
    assert (
        get_failing_statuses(tmp_path, PLATFORM_NONE, apply_overrides(hosts.make_agent_config(), changes)) == expected
    )


def test_agent_install_ignores_bootstrap_in_place(tmp_path):
    assert (
        get_failing_statuses(
            tmp_path,
            apply_overrides(PLATFORM_NONE, {"bootstrapInPlace.installationDisk": "/dev/sda"}),
            hosts.make_agent_config(),
        )
        == {}
    )


def test_storage_address_in_ovn_reserved_range_is_reported(tmp_path):
    storage = apply_overrides(STORAGE, {"ipv4.address.0.ip": "169.254.10.11"})
    assert not check_second_host("agent-config", tmp_path, add_interfaces(storage), version="4.16")
    assert [
        finding.id for finding in check_second_host("agent-config", tmp_path, add_interfaces(storage), version="4.17")
    ] == ["config.cidr_overlap"]


@pytest.mark.parametrize(
    ("changes", "check"),
    [
        ({"hosts.1.bmc": None}, "bmc"),
        ({"hosts.1.bmc.password": None}, "bmc"),
        ({"hosts.1.bmc.address": hosts.make_bmc_address(11)}, "bmc"),
        ({"hosts.1.bmc.address": "https://192.0.2.112/redfish/v1/Systems/1"}, "bmc"),
        ({"hosts.1.bootMode": "uefi"}, "bmc"),
        ({"hosts.1.bmc.address": "192.0.2.112", "hosts.1.bootMode": "UEFISecureBoot"}, "bmc"),
        (
            {
                "hosts.1.bmc.address": "ipmi://root:bmc-password,never-shown@192.0.2.112",
                "provisioningNetwork": "Disabled",
            },
            "bmc",
        ),
        ({"provisioningNetworkCIDR": "192.0.2.128/25"}, "cidr_overlap"),
        ({"provisioningNetworkCIDR": "198.51.100.1/24"}, "syntax"),
        ({"provisioningDHCPRange": "172.22.0.2,172.22.0.100"}, "syntax"),
        ({"clusterProvisioningIP": "198.51.100.3"}, "syntax"),
        ({"bootstrapExternalStaticIP": "192.0.2.9", "bootstrapExternalStaticDNS": "192.0.2.2"}, "syntax"),
        ({"hosts.1.bootMACAddress": None}, "syntax"),
    ],
    ids=format_case_id,
)
def test_invalid_bare_metal_field_fails_one_check(tmp_path, changes, check):
    install_config = apply_overrides(BARE_METAL, prepend_path("platform.baremetal", changes))
    assert get_failing_statuses(tmp_path, install_config) == {f"config.{check}": "fail"}
    assert "never-shown" not in repr(build_offline_site(tmp_path, install_config).plan)


def test_machine_network_overlapping_default_provisioning_network_fails(tmp_path):
    install_config = json.loads(json.dumps(BARE_METAL).replace("192.0.2.", "172.22.0."))
    assert get_failing_statuses(tmp_path, install_config) == {"config.cidr_overlap": "fail"}
    assert (
        get_failing_statuses(
            tmp_path, apply_overrides(install_config, {"platform.baremetal.provisioningNetwork": "Disabled"})
        )
        == {}
    )


def test_agent_install_is_detected_without_agent_config(tmp_path):
    install_config = apply_overrides(BARE_METAL, {f"platform.baremetal.hosts.{index}.bmc": None for index in range(4)})
    state = json.loads(installer.simulate_create_install_config(install_config)[installer.STATE])
    sample = {"File": {"Filename": "agent-config.yaml", "Data": "cmVuZGV6dm91c0lQOiB5b3VyLWlw"}, "Config": None}
    state = {"*agent.OptionalInstallConfig": state["*installconfig.InstallConfig"], "*agentconfig.AgentConfig": sample}
    installer.write_files(tmp_path, {installer.STATE: json.dumps(state)})
    assert get_failing_statuses(tmp_path) == {}
    assert build_offline_site(tmp_path).plan.method == "agent"
    (tmp_path / installer.STATE).unlink()
    assert get_failing_statuses(tmp_path, install_config) == {"config.bmc": "warn"}
    assert build_offline_site(tmp_path).plan.method == "agent"


@pytest.mark.parametrize(
    ("changes", "check"),
    [
        ({f"networkConfig.{ADDRESS}.ip": "192.0.2.12"}, "config.sources"),
        ({f"networkConfig.{ADDRESS}.ip": "192.0.2.5"}, "config.host_network"),
        ({"hostname": "node-21"}, "config.sources"),
        ({"interfaces.0.macAddress": hosts.make_macs(13)[0]}, "config.sources"),
    ],
    ids=format_case_id,
)
def test_new_node_with_cluster_identifier_fails(tmp_path, changes, check):
    path = tmp_path / "more.yaml"
    path.write_text(json.dumps({"hosts": [hosts.make_agent_host(22, "worker")]}))
    site = build_offline_site(tmp_path, BARE_METAL, nodes_config=str(path))
    assert site.plan.phase == "installed"
    assert site.nodes[-1].addresses == ["192.0.2.22"]
    assert len(site.ingress_nodes) == 1
    assert get_failing_statuses(tmp_path, nodes_config=str(path)) == {}
    path.write_text(json.dumps({"hosts": [apply_overrides(hosts.make_agent_host(22, "worker"), changes)]}))
    assert get_failing_statuses(tmp_path, nodes_config=str(path)) == {check: "fail"}


def test_cluster_instance_is_planned_as_agent_install(tmp_path):
    text = yaml.safe_dump_all(
        [{"kind": "Namespace"}, {"kind": "Secret", "data": {"password": "never-shown"}}, hosts.make_cluster_instance()]
    )
    plan = build_offline_site(tmp_path, text, "not: read", version="").plan
    assert plan.domain == "lab.example.test"
    assert plan.platform == "baremetal"
    assert plan.method == "agent"
    assert plan.version == "4.18.3"
    assert plan.master_count == 3
    assert plan.worker_count == 1
    assert plan.resolvers == ["192.0.2.2"]
    assert "never-shown" not in repr(plan)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"machineNetwork": None}, None),
        ({"apiVIPs": None, "ingressVIPs": None}, None),
        ({"apiVIPs": ["192.0.2.12"]}, "vips"),
        ({"nodes.1.bmcAddress": hosts.make_bmc_address(11)}, "bmc"),
        ({"nodes.1.bootMACAddress": hosts.make_macs(11)[0]}, "agent"),
        ({"nodes.1.bmcAddress": None}, "syntax"),
        ({"installConfigOverrides": "{capabilities"}, "syntax"),
        ({"installConfigOverrides": '{"capabilities": {"additionalEnabledCapabilities": ["Consol"]}}'}, "capabilities"),
        ({"clusterNetwork.0.cidr": "172.28.0.0/14"}, "cidr_overlap"),
    ],
    ids=format_case_id,
)
def test_cluster_instance_fields_are_validated(tmp_path, changes, expected):
    statuses = get_failing_statuses(
        tmp_path, apply_overrides(hosts.make_cluster_instance(), prepend_path("spec", changes))
    )
    assert statuses == ({f"config.{expected}": "fail"} if expected else {})


def iter_paths(data, prefix=""):
    """Yield the dotted path of every value in `data`."""
    if isinstance(data, list):
        data = dict(enumerate(data))
    if isinstance(data, dict):
        for key, value in data.items():
            yield f"{prefix}{key}"
            yield from iter_paths(value, f"{prefix}{key}.")


INVALID_VALUES = [
    None, "", "x", -1, 0, 33, True, [], {}, ["x"], [{}], [[]], {"x": 1}, "::", "::/0", "0.0.0.0", "bond0", "1/2",
]  # fmt: skip


@pytest.mark.parametrize("seed", range(6))
def test_invalid_value_crashes_no_rule(tmp_path, seed):
    rng = random.Random(seed)
    *other_inputs, document = [
        (PLATFORM_NONE, hosts.make_agent_config()),
        (BARE_METAL,),
        (hosts.make_cluster_instance(),),
    ][seed % 3]
    for _ in range(40):
        change = {rng.choice(list(iter_paths(document))): rng.choice(INVALID_VALUES)}
        statuses = get_failing_statuses(tmp_path, *other_inputs, apply_overrides(document, change))
        assert "error" not in statuses.values(), change
