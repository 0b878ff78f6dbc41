from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.ovn import (
    NEUTRON_OWNER_KEY,
    DnsRow,
    LogicalSwitch,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._evidence import openstack
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._evidence.openstack import (
    Cloud,
    CloudFailure,
    Flavor,
    FloatingIp,
    NeutronNetwork,
    NeutronPort,
    NeutronSubnet,
    OpenstackQuery,
    Quota,
    SecurityGroup,
    SecurityGroupRule,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._platforms.openstack import query

from tests.unit.offline_checks import apply_overrides

PLATFORM = "platform.openstack"
NAME = "api-int.lab.example.test"
VIP = "198.51.100.5"
NODES = "198.51.100.0/24"
SUBNET = NeutronSubnet("s", "nodes", "n", NODES, ["192.0.2.2"], [["198.51.100.100", "198.51.100.200"]])
FREE_IP = FloatingIp("203.0.113.5", "e", "DOWN")
SERVICES = ["compute", "network", "image"]
CLOUD = Cloud(
    OpenstackQuery([]), project="ocp", project_id="p", services=[*SERVICES, "object-store", "block-storage"],
    extensions={"standard-attr-tag": "Tag support for resources with standard attribute: subnet"},
    flavors=[Flavor("1", "large", 4, 16384, 100), Flavor("2", "thin", 4, 16384, 30),
             Flavor("3", "iron", 0, 0, 0, True)],
    quotas={"instances": Quota(10, 3), "cores": Quota(-1, 900)},
    networks=[NeutronNetwork("e", "public", True), NeutronNetwork("n", "nodes")],
    subnets=[SUBNET, NeutronSubnet("x", "", "e", "203.0.113.0/24")], floating_ips=[FREE_IP],
)  # fmt: skip
SECTION = {"cloud": "mine", "externalNetwork": "public", "machinesSubnet": "s", "apiFloatingIP": FREE_IP.address,
           "defaultMachinePlatform": {"type": "large"}}  # fmt: skip
FLAVOR = f"{PLATFORM}.defaultMachinePlatform.type"
VOLUME = f"{PLATFORM}.defaultMachinePlatform.rootVolume.size"
CINDER = {"services": [*SERVICES, "block-storage"]}
UPI = {"compute.0.replicas": 0}


def prepare_openstack(fake_site, config=None, areas="openstack", **cloud):
    base = {"platform": {"openstack": SECTION}, "compute.0.replicas": 3, "networking.machineNetwork.0.cidr": NODES}
    fake_site.install_config = apply_overrides(apply_overrides(fake_site.install_config, base), config or {})
    fake_site.areas = areas
    fake_site.variables = {"version": "4.16"}
    fake_site.cloud = replace(CLOUD, **cloud)
    fake_site.hosts.dhcp_servers = fake_site.hosts.load_balancers = []
    return fake_site


def make_groups(*sources, ingress=True):
    """Return groups in which masters accept traffic from `sources` (without `ingress`, only ports from 1000)."""
    ranges = [(1, 65535)] if ingress else [(1000, 65535)]
    rules = [SecurityGroupRule(4, "", *ports, source_group=source) for source in sources for ports in ranges]
    rules.append(SecurityGroupRule(4, "112", 1, 65535, NODES))
    return [
        SecurityGroup("m", "lab-master", rules),
        SecurityGroup("w", "lab-worker", [SecurityGroupRule(4, "", 1, 65535)]),
    ]


@pytest.mark.parametrize(
    ("config", "cloud", "expected_statuses"),
    [
        pytest.param({}, {}, {}, id="healthy"),
        pytest.param({}, {"failure": CloudFailure(openstack.REFUSED)}, {"auth": "fail"}, id="login-rejected"),
        pytest.param({}, {"services": SERVICES}, {"services": "fail"}, id="no-storage"),
        pytest.param({}, {"services": [*SERVICES, "object-store"]}, {"services": "fail"}, id="swift-only"),
        pytest.param({}, {"extensions": {}}, {"services": "fail"}, id="no-tag-extension"),
        pytest.param(
            {},
            {"part_failures": {openstack.NETWORK_QUOTA: CloudFailure(openstack.FORBIDDEN)}},
            {},
            id="quota-forbidden",
        ),
        pytest.param(
            {},
            {"part_failures": {openstack.NETWORK_QUOTA: CloudFailure(openstack.BROKEN)}},
            {"quota": "error"},
            id="quota-error",
        ),
        pytest.param({}, {"quotas": {"instances": Quota(10, 4)}}, {"quota": "fail"}, id="instance-quota"),
        pytest.param(
            {}, {**CINDER, "quotas": {"gigabytes": Quota(100, 1)}}, {"quota": "fail"}, id="registry-volume-quota"
        ),
        pytest.param({VOLUME: 100}, {**CINDER, "quotas": {"gigabytes": Quota(800, 0)}}, {}, id="exact-volume-quota"),
        pytest.param(
            {VOLUME: 100}, {**CINDER, "quotas": {"gigabytes": Quota(799, 0)}}, {"quota": "fail"}, id="volume-quota"
        ),
        pytest.param({VOLUME: 10}, CINDER, {"flavors": "fail"}, id="small-root-volume"),
        pytest.param({FLAVOR: "thin"}, {}, {"flavors": "warn"}, id="small-disk"),
        pytest.param({FLAVOR: "thin", VOLUME: 100}, CINDER, {}, id="small-disk-with-volume"),
        pytest.param({FLAVOR: "iron"}, {}, {}, id="bare-metal-flavor"),
        pytest.param({FLAVOR: "1"}, {}, {"flavors": "fail"}, id="flavor-by-id"),
        pytest.param({f"{PLATFORM}.externalNetwork": "e"}, {}, {"networks": "fail"}, id="external-network-by-id"),
        pytest.param(
            {},
            {"networks": [*CLOUD.networks, NeutronNetwork("f", "public", True)]},
            {"networks": "fail"},
            id="ambiguous-external-network",
        ),
        pytest.param({f"{PLATFORM}.machinesSubnet": "other"}, {}, {"networks": "fail"}, id="missing-subnet"),
        pytest.param(
            {"networking.serviceNetwork": ["203.0.112.0/22"]}, {}, {"networks": "fail"}, id="external-overlap"
        ),
        pytest.param({}, {"floating_ips": []}, {"floating_ips": "fail"}, id="missing-floating-ip"),
        pytest.param(
            {},
            {"floating_ips": [replace(FREE_IP, port_id="p", fixed_address=VIP)]},
            {"floating_ips": "fail"},
            id="used-floating-ip",
        ),
        pytest.param(
            {f"{PLATFORM}.ingressFloatingIP": FREE_IP.address}, {}, {"floating_ips": "fail"}, id="shared-floating-ip"
        ),
        pytest.param({}, {"ports": [NeutronPort("p", "old", "n", [VIP])]}, {"vip_ports": "fail"}, id="vip-in-use"),
        pytest.param({}, {"ports": [NeutronPort("p", "elsewhere", "e", [VIP])]}, {}, id="vip-on-other-network"),
        pytest.param({f"{PLATFORM}.ingressVIPs": ["198.51.100.200"]}, {}, {"vip_ports": "fail"}, id="vip-in-pool"),
        pytest.param({}, {"subnets": [replace(SUBNET, resolvers=[])]}, {"subnet_dns": "warn"}, id="no-resolver"),
        pytest.param(
            {}, {"subnets": [replace(SUBNET, resolvers=["0.0.0.0"])]}, {"subnet_dns": "fail"}, id="unusable-resolver"
        ),
        pytest.param(
            {f"{PLATFORM}.externalDNS": ["192.0.2.2"]}, {}, {"subnet_dns": "fail"}, id="external-dns-with-subnet"
        ),
        pytest.param({f"{PLATFORM}.machinesSubnet": None}, {}, {"subnet_dns": "warn"}, id="no-external-dns"),
        pytest.param(
            {f"{PLATFORM}.machinesSubnet": None, f"{PLATFORM}.externalDNS": ["192.0.2.2"]}, {}, {}, id="external-dns"
        ),
        pytest.param(
            UPI,
            {"groups": make_groups("m", "w", ingress=False), "ports": [NeutronPort("p", "api", "n", [VIP])]},
            {},
            id="upi-healthy",
        ),
        pytest.param(UPI, {"groups": make_groups("m")}, {"security_groups": "fail"}, id="upi-workers-blocked"),
        pytest.param(
            UPI, {"groups": make_groups("m", ingress=False)[:1]}, {"security_groups": "fail"}, id="upi-ingress-blocked"
        ),
    ],
)
def test_project_statuses(fake_site, config, cloud, expected_statuses):
    assert prepare_openstack(fake_site, config, **cloud).get_worst_statuses() == {
        f"openstack.{check}": expected_statuses[check] for check in expected_statuses
    }


def test_forbidden_quota_is_skipped(fake_site):
    prepare_openstack(fake_site, part_failures={openstack.COMPUTE_QUOTA: CloudFailure(openstack.FORBIDDEN)})
    assert "skip" in fake_site.get_statuses("openstack.quota")


def test_cinder_limits_are_parsed():
    limits = {"maxTotalVolumes": 10, "totalVolumesUsed": 2, "maxTotalVolumeGigabytes": -1, "totalGigabytesUsed": 40}
    response = SimpleNamespace(json=lambda: {"limits": {"absolute": limits}})
    cloud = Cloud(OpenstackQuery([]))
    query._read_volume_quota(cloud, SimpleNamespace(block_storage=SimpleNamespace(get=lambda *_, **__: response)))
    assert cloud.quotas == {"volumes": Quota(10, 2), "gigabytes": Quota(-1, 40)}


def make_row(key=NAME, value=VIP, attached=True, owner=""):
    return DnsRow("r", {key: value}, attached, owner)


@pytest.mark.parametrize(
    ("rows", "upstream", "overrides", "expected_statuses"),
    [
        pytest.param([], VIP, {}, {}, id="upstream-only"),
        pytest.param([], None, {}, {"ovn.dns_records": "warn"}, id="unresolved"),
        pytest.param([], "203.0.113.9", {}, {"ovn.dns_records": "warn"}, id="wrong-upstream"),
        pytest.param([make_row()], None, {}, {}, id="in-ovn"),
        pytest.param(
            [make_row(), make_row(value="198.51.100.99")], None, {}, {"ovn.dns_records": "fail"}, id="stale-second-row"
        ),
        pytest.param([make_row(), make_row("api.lab.example.test")], None, {}, {}, id="api-vip"),
        pytest.param(
            [make_row(), make_row("api.lab.example.test", "198.51.100.99")],
            None,
            {},
            {"ovn.dns_records": "fail"},
            id="stale-api",
        ),
        pytest.param([make_row(value="nonsense")], VIP, {}, {"ovn.dns_records": "fail"}, id="invalid-address"),
        pytest.param([make_row(NAME.title())], VIP, {}, {"ovn.dns_records": "fail"}, id="upper-case-key"),
        pytest.param([make_row(), make_row(f"{NAME}.")], None, {}, {}, id="redundant-dotted-key"),
        pytest.param(
            [make_row(owner=NEUTRON_OWNER_KEY)], None, {}, {"ovn.dns_records": "warn"}, id="manual-neutron-record"
        ),
        pytest.param([make_row(owner=NEUTRON_OWNER_KEY)], None, {"ports": {NAME: "p"}}, {}, id="neutron-port-record"),
        pytest.param([make_row(attached=False)], None, {}, {"ovn.dns_sync": "fail"}, id="detached-row"),
        pytest.param([make_row(), make_row(attached=False)], None, {}, {}, id="redundant-detached-row"),
        pytest.param([make_row()], None, {"southbound": []}, {"ovn.dns_sync": "fail"}, id="not-southbound"),
        pytest.param([make_row()], None, {"southbound": None}, {"ovn.dns_sync": "error"}, id="southbound-unreadable"),
        pytest.param([], VIP, {"id": "", "matches": []}, {"ovn.dns_sync": "error"}, id="no-switch"),
    ],
)
def test_logical_switch_statuses(fake_site, rows, upstream, overrides, expected_statuses):
    prepare_openstack(fake_site, areas="ovn").hosts.ovn = ["helper"]
    del fake_site.records[NAME]
    fake_site.records |= {NAME: [upstream]} if upstream else {}
    southbound = [row.records for row in rows if row.attached]
    fake_site.switch = replace(
        LogicalSwitch(None, matches=["neutron-n"], id="s", rows=rows, southbound=southbound), **overrides
    )
    assert fake_site.get_worst_statuses() == expected_statuses


@pytest.mark.parametrize(("version", "status"), [("4.20", "fail"), ("4.21", "pass")])
def test_user_managed_vip_in_allocation_pool_depends_on_release(fake_site, version, status):
    vips = {f"{PLATFORM}.apiVIPs": ["198.51.100.150"], f"{PLATFORM}.ingressVIPs": ["198.51.100.151"]}
    prepare_openstack(fake_site, {**vips, f"{PLATFORM}.loadBalancer.type": "UserManaged"})
    fake_site.variables["version"] = version
    assert fake_site.get_statuses("openstack.vip_ports") == {status}
