import base64
import json

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._install.directory import read_install_directory
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._errors import InputError
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan import inventory
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.variables import Variables

from tests.unit.case_ids import format_case_id
from tests.unit.fake_site import CHECKOUT, make_plan

CONFIG = (CHECKOUT / "examples/install-config.yaml").read_text().removeprefix("---\n")
NODE = {"name": "master-0", "role": "master", "ip": "192.0.2.11"}
VIPS = {"apiVIPs": ["192.0.2.5"], "ingressVIPs": ["192.0.2.6"]}


def make_config(platform=None, **extra_fields):
    return {
        "baseDomain": "example.test",
        "metadata": {"name": "lab"},
        "platform": platform or {"none": {}},
        **extra_fields,
    }


@pytest.mark.parametrize(
    ("platform", "method", "managed", "api_int", "api"),
    [
        ({"none": {}}, "upi", False, True, []),
        ({"none": None}, "upi", False, True, []),
        ({"vsphere": {}}, "ipi", False, True, []),
        ({"vsphere": VIPS}, "ipi", True, False, ["192.0.2.5"]),
        ({"baremetal": {"apiVIP": "192.0.2.5"}}, "ipi", True, False, ["192.0.2.5"]),
        ({"baremetal": {"apiVips": ["2001:DB8:0::5"]}}, "ipi", True, False, ["2001:db8::5"]),
        ({"ovirt": {"api_vip": "192.0.2.5"}}, "ipi", True, False, ["192.0.2.5"]),
        ({"vsphere": {**VIPS, "loadBalancer": {"type": "UserManaged"}}}, "ipi", False, False, ["192.0.2.5"]),
        ({"openstack": {"externalNetwork": "x", "lbFloatingIP": "203.0.113.5"}}, "ipi", True, False, ["203.0.113.5"]),
        ({"openstack": {"externalNetwork": "x", **VIPS}}, "ipi", True, False, []),
    ],
    ids=format_case_id,
)
def test_platform_determines_method_and_api_addresses(platform, method, managed, api_int, api):
    plan = make_plan(make_config(platform))
    assert plan.method == method
    assert plan.managed_vips == managed
    assert plan.needs_api_int == api_int
    assert plan.api_addresses == api


@pytest.mark.parametrize(
    ("networking", "networks", "families"),
    [
        ({}, [], [4]),
        ({"machineCIDR": "192.0.2.0/24"}, ["192.0.2.0/24"], [4]),
        ({"serviceNetwork": ["fd02::/112", "172.30.0.0/16"]}, [], [6, 4]),
        ({"machineNetwork": [{"cidr": "2001:db8::0/64"}]}, ["2001:db8::/64"], [6]),
    ],
    ids=format_case_id,
)
def test_networking_determines_machine_networks_and_families(networking, networks, families):
    plan = make_plan(make_config(networking=networking))
    assert plan.machine_networks == networks
    assert plan.families == families


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"nodes": NODE}, "must be a list"),
        ({"nodes": ["master-0"]}, "entry 1 must be a mapping"),
        ({"nodes": [{**NODE, "ip": "192.0.2.300"}]}, r"entry 1 \(master-0\): '192.0.2.300' is not an IP address"),
        ({"nodes": [{**NODE, "ip": None}]}, r"entry 1 \(master-0\) has no ip"),
        ({"nodes": [{**NODE, "mac": "52:54"}]}, "not a MAC address"),
        ({"nodes": [{**NODE, "macaddress": "52:54:00:00:00:11"}]}, "Did you mean mac"),
        ({"nodes": [NODE, {**NODE, "name": "b"}]}, "master-0 and b both have 192.0.2.11"),
        *(
            ({"nodes": [{**NODE, "name": name}]}, "not a valid host name")
            for name in ("a\nb", "a\n", 'a"', "a{", "a b")
        ),
        ({"nodes": [NODE], "ingress_nodes": "master-9"}, "Did you mean master-0"),
        ({"skip": ["dhpc"]}, "Did you mean dhcp"),
        ({"only": "dns", "skip": "dns"}, "no check to run"),
        ({"timeout": "0"}, "above 0"),
        ({"phase": "after"}, "one of: before"),
        ({"version": "latest"}, "must look like"),
        ({"resolvers": "ns1.example.test"}, "not an IP address"),
    ],
    ids=format_case_id,
)
def test_invalid_variable_raises_input_error(variables, message):
    with pytest.raises(InputError, match=message):
        make_plan(CONFIG, **variables)


@pytest.mark.parametrize("mac", ["52-54-00-12-34-56", "5254.0012.3456", "52:54:0:12:34:56", 41135085296])
def test_mac_notations_are_normalized(mac):
    assert make_plan(CONFIG, nodes=[{**NODE, "mac": mac}]).nodes[0].mac == "52:54:00:12:34:56"


@pytest.mark.parametrize("version", ["4.16", 4.16, "v4.16.3", "4.15.0-0.okd-2024-03-10-010116", "4.20"])
def test_version_formats_are_accepted(version):
    assert make_plan(CONFIG, version=version).version == str(version).lstrip("v")


def test_agent_config_gives_static_nodes_and_their_resolvers():
    state = {
        "interfaces": [{"ipv4": {"enabled": True, "address": [{"ip": "192.0.2.11"}]}}],
        "dns-resolver": {"config": {"server": ["192.0.2.53"]}},
    }
    plan = make_plan(
        CONFIG.replace("replicas: 3", "replicas: 1"),
        {"hosts": [{"hostname": "m0", "interfaces": [{"macAddress": "52:54:00:00:00:11"}], "networkConfig": state}]},
    )
    assert plan.method == "agent"
    assert plan.addressing == "static"
    assert plan.resolvers == ["192.0.2.53"]
    assert [(node.fqdn, node.role, node.addresses) for node in plan.nodes] == [
        ("m0.lab.example.test", "master", ["192.0.2.11"])
    ]


def test_consumed_install_config_is_recovered_from_state_file(tmp_path):
    data = base64.b64encode(CONFIG.encode()).decode()
    (tmp_path / ".openshift_install_state.json").write_text(
        json.dumps({"*installconfig.InstallConfig": {"file": {"Data": data}}})
    )
    (tmp_path / ".openshift_install.log").write_text('level=debug msg="OpenShift Installer 4.16.3"\n')
    files = read_install_directory(str(tmp_path))
    assert files.install_config.content == data
    assert files.version == "4.16.3"


def test_host_variables_override_inventory_groups():
    groups = {"all": ["a", "b"], "edge": ["b"], "load_balancers": ["a"], "installer": ["a"]}
    hosts = inventory.resolve_hosts(Variables({"load_balancers": "edge", "dns_servers": "localhost"}), groups)
    assert hosts.installer == "a"
    assert hosts.vantages == ["a"]
    assert hosts.load_balancers == ["b"]
    assert hosts.dns_servers == ["controller"]
