import pytest

from tests.lab.certificates import Certificate
from tests.lab.configs import SSH_KEY, Cluster
from tests.lab.hosts import make_agent_config, make_baremetal_host
from tests.lab.outbound import make_mirror_list, make_pull_secret
from tests.unit.case_ids import format_case_id
from tests.unit.offline_checks import build_install_config, get_failing_statuses, run_offline_checks

AUTHORITY = Certificate("lab-ca")
VIPS = {"apiVIPs": ["192.0.2.5"], "ingressVIPs": ["192.0.2.6"]}
BAREMETAL = {"platform": {"baremetal": VIPS}}
VCENTER = {"server": "192.0.2.40", "user": "u", "password": "p", "datacenters": ["dc"]}
TOPOLOGY = {"datacenter": "dc", "computeCluster": "/dc/host/c", "datastore": "/dc/datastore/d", "networks": ["n"]}
ZONE = {"name": "a", "region": "r", "zone": "z", "server": "192.0.2.40", "topology": TOPOLOGY}
VSPHERE = {"platform": {"vsphere": {**VIPS, "vcenters": [VCENTER], "failureDomains": [ZONE]}}}
PROXY = {"httpProxy": "http://192.0.2.8:3128", "httpsProxy": "http://192.0.2.8:3128"}
MIRRORED = {"imageDigestSources": make_mirror_list(), "pullSecret": make_pull_secret()}
PLACEHOLDER = '{"auths":{"fake":{"auth":"aWQ6cGFzcwo="}}}'
PODS, MACHINES, SERVICES = (f"networking.{kind}Network" for kind in ("cluster", "machine", "service"))
MASTER_VM = "controlPlane.platform.vsphere"


@pytest.mark.parametrize(
    "changes",
    [
        {},
        BAREMETAL,
        VSPHERE,
        MIRRORED,
        {"proxy": {**PROXY, "noProxy": ".example.test,192.0.2.0/24,2001:db8::1"}},
        {"additionalTrustBundle": "# The lab's CA\n" + AUTHORITY.pem},
        {"controlPlane.replicas": 1},
        {"baseDomain": "example.test."},
        {"baseDomain": None, "BASEDOMAIN": "example.test"},
        {"networking.networkType": "Cilium"},
        {"platform": {"aws": {"region": "x", "anything": 1}}},
        {"platform": {"baremetal": {"apiVips": ["192.0.2.5"], "ingressVips": ["192.0.2.6"]}}},
        {
            **BAREMETAL,
            "platform.baremetal.ingressVIPs": ["192.0.2.5"],
            "platform.baremetal.loadBalancer.type": "UserManaged",
        },
        {**VSPHERE, MASTER_VM: {"cpus": 4, "coresPerSocket": 2, "memoryMB": 16384, "osDisk": {"diskSizeGB": 120}}},
    ],
    ids=format_case_id,
)
def test_valid_config_has_no_finding(tmp_path, changes):
    assert get_failing_statuses(tmp_path, build_install_config(changes)) == {}


@pytest.mark.parametrize(
    ("check", "status", "changes"),
    [
        ("syntax", "fail", {"apiVersion": None}),
        ("syntax", "fail", {"baseDomain": None}),
        ("syntax", "fail", {"pullSecret": None}),
        ("syntax", "fail", {"pullSecret": {"auths": {}}}),
        ("syntax", "fail", {"platform": {}}),
        ("syntax", "fail", {"platform.baremetal": VIPS}),
        ("syntax", "fail", {"controlPlane.replicas": "3"}),
        ("syntax", "fail", {"compute": {"name": "worker"}}),
        ("syntax", "fail", {SERVICES: "172.30.0.0/16"}),
        ("syntax", "fail", {MACHINES: ["192.0.2.0/24"]}),
        ("syntax", "fail", {"controlPlane.hyperthreading": "enabled"}),
        ("syntax", "fail", {**VSPHERE, "platform.vsphere.vcenters.0.password": None}),
        ("syntax", "fail", {**VSPHERE, "platform.vsphere.vcenters.0.server": "https://vc.example.test/sdk"}),
        ("syntax", "fail", {f"{MASTER_VM}.cpus": 8}),
        ("syntax", "fail", {"featureSet": "TechPreview"}),
        ("capabilities", "fail", {"capabilities.baselineCapabilitySet": "none"}),
        ("syntax", "warn", {"platform": {"vsphere": {}}}),
        ("cidr_overlap", "fail", {**BAREMETAL, "platform.baremetal.provisioningNetworkCIDR": "192.0.2.0/24"}),
        ("unknown_key", "warn", {"networking.machineNetworks": []}),
        ("unknown_key", "warn", {"arbiter": {"replicas": 0}}),
        (
            "deprecated",
            "warn",
            {PODS: None, "networking.clusterNetworks": [{"cidr": "10.128.0.0/14", "hostPrefix": 23}]},
        ),
        ("deprecated", "warn", {"imageContentSources": make_mirror_list(), "pullSecret": make_pull_secret()}),
        ("deprecated", "fail", {**BAREMETAL, "platform.baremetal.apiVIP": "192.0.2.7"}),
        ("name", "fail", {"metadata.name": "Lab"}),
        ("name", "fail", {"metadata.name": "my_lab"}),
        ("name", "fail", {"metadata.name": "x" * 55}),
        ("name", "fail", {"baseDomain": "example..test"}),
        ("name", "fail", {**VSPHERE, "metadata.name": "lab.one"}),
        ("replicas", "fail", {"controlPlane.replicas": 0}),
        ("replicas", "fail", {"controlPlane.replicas": 2}),
        ("replicas", "fail", {"compute.0.name": "workers"}),
        ("replicas", "fail", {"bootstrapInPlace.installationDisk": "/dev/sda"}),
        ("replicas", "fail", {**BAREMETAL, "platform.baremetal.hosts": [make_baremetal_host(11)]}),
        ("replicas", "warn", {"controlPlane.replicas": 5}),
        ("network_type", "fail", {"networking.networkType": "OpenShiftSDN"}),
        ("network_type", "fail", {"networking.networkType": "OVNkubernetes"}),
        ("cidr", "fail", {f"{PODS}.0.cidr": "10.128.0.0/24"}),
        ("cidr", "fail", {f"{PODS}.0.cidr": "10.128.0.0/22"}),
        ("cidr", "fail", {f"{PODS}.0.cidr": "10.128.0.0"}),
        ("cidr", "fail", {f"{PODS}.0.hostPrefix": None}),
        ("cidr", "fail", {f"{MACHINES}.0.cidr": "192.0.2.1/24"}),
        ("cidr", "fail", {f"{MACHINES}.0.cidr": "192.0.2.0/30"}),
        ("cidr", "fail", {SERVICES: ["11.0.0.0/8"]}),
        ("cidr_overlap", "fail", {f"{MACHINES}.0.cidr": "10.0.0.0/8"}),
        ("cidr_overlap", "warn", {SERVICES: ["100.64.0.0/16"]}),
        (
            "cidr_overlap",
            "fail",
            {**VSPHERE, **{f"platform.vsphere.{key}.0.server": "10.129.0.5" for key in ("vcenters", "failureDomains")}},
        ),
        ("cidr_overlap", "fail", {"proxy": {**PROXY, "httpsProxy": "http://172.30.0.9:3128"}}),
        ("cidr_overlap", "warn", {SERVICES: ["172.17.0.0/16"]}),
        ("machine_network", "fail", {**BAREMETAL, MACHINES: None}),
        ("dual_stack", "fail", {SERVICES: ["172.30.0.0/16", "fd02::/112"]}),
        ("dual_stack", "fail", {SERVICES: ["172.30.0.0/16", "172.31.0.0/16"]}),
        ("dual_stack", "warn", {MACHINES: [{"cidr": "192.0.2.0/24"}, {"cidr": "2001:db8::/64"}]}),
        *(
            ("vips", "fail", {**BAREMETAL, "platform.baremetal.apiVIPs": vips})
            for vips in (
                ["192.0.2.6"],
                ["192.0.2.255"],
                ["192.0.3.5"],
                ["192.0.2.5/24"],
                ["192.0.2.5", "192.0.2.7"],
            )
        ),
        ("vips", "warn", {**VSPHERE, "platform.vsphere.apiVIPs": ["192.0.3.5"]}),
        *(("pull_secret", "fail", {"pullSecret": text}) for text in ("", "{", "[]", '{"auths":{}}', PLACEHOLDER)),
        *(
            ("pull_secret", "fail", {"pullSecret": make_pull_secret(auth)})
            for auth in ("user:pw", "dXNlcg==", "dTpwCg==", 7)
        ),
        ("ssh_key", "warn", {"sshKey": None}),
        ("ssh_key", "fail", {"sshKey": SSH_KEY[:60]}),
        ("ssh_key", "fail", {"sshKey": AUTHORITY.key_pem}),
        ("ssh_key", "fail", {"fips": True}),
        ("trust_bundle", "fail", {"additionalTrustBundle": AUTHORITY.pem.replace("\n", " ")}),
        ("trust_bundle", "fail", {"additionalTrustBundle": AUTHORITY.pem.replace("\n", "\n# ours\n", 1)}),
        ("trust_bundle", "fail", {"additionalTrustBundle": AUTHORITY.pem[:100] + AUTHORITY.pem[-40:]}),
        ("trust_bundle", "warn", {"additionalTrustBundle": Certificate("old", hours_old=48, hours=24).pem}),
        ("trust_bundle", "warn", {"additionalTrustBundle": Certificate("leaf", AUTHORITY).pem}),
        ("proxy", "fail", {"proxy.noProxy": ".example.test"}),
        ("proxy", "fail", {"proxy": {**PROXY, "httpProxy": "https://192.0.2.8"}}),
        ("proxy", "fail", {"proxy": {**PROXY, "httpsProxy": "192.0.2.8:3128"}}),
        ("proxy", "fail", {"proxy": {**PROXY, "noProxy": "a.test, b.test"}}),
        ("proxy", "fail", {"proxy": {**PROXY, "noProxy": "*.a.test"}}),
        ("proxy", "warn", {"proxy.httpProxy": PROXY["httpProxy"]}),
        ("mirrors", "fail", {**MIRRORED, "imageDigestSources.0.mirrors": ["https://registry.example.test/a"]}),
        ("mirrors", "fail", {**MIRRORED, "imageDigestSources.0.source": "quay.io/a/b:4.16"}),
        ("mirrors", "warn", {"imageDigestSources": make_mirror_list()}),
        ("mirrors", "warn", {**MIRRORED, "imageDigestSources": make_mirror_list()[:1]}),
        ("resources", "fail", {**VSPHERE, f"{MASTER_VM}.memoryMB": 8192}),
        ("resources", "fail", {**VSPHERE, MASTER_VM: {"cpus": 6, "coresPerSocket": 4}}),
        ("resources", "fail", {**VSPHERE, "platform.vsphere.defaultMachinePlatform.cpus": 2}),
    ],
    ids=format_case_id,
)
def test_one_fault_gives_one_finding_with_its_line(tmp_path, check, status, changes):
    findings = [
        finding
        for finding in run_offline_checks(tmp_path, build_install_config(changes))
        if finding.status not in ("pass", "skip")
    ]
    assert {(finding.id, finding.status) for finding in findings} == {(f"config.{check}", status)}
    for finding in findings:
        assert finding.subject.rpartition("install-config.yaml:")[2].isdigit()
        assert finding.remedy


def test_invalid_field_does_not_hide_other_findings(tmp_path):
    changes = {"controlPlane.replicas": [], "metadata.name": "-", "sshKey": "x", f"{PODS}.0.cidr": "10.128.0.0/24"}
    assert set(get_failing_statuses(tmp_path, build_install_config(changes))) == {
        "config.syntax",
        "config.name",
        "config.ssh_key",
        "config.cidr",
    }


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"networking.networkType": "OpenShiftSDN"}, {"4.13": None, "4.14": "warn", "4.15": "fail"}),
        ({"sshkeys": "x"}, {"4.9": "warn", "4.10": "fail", "4.11": "warn", "4.16": "warn", "4.22": "fail", "": "warn"}),
        ({"pullSecret": PLACEHOLDER}, {"4.15.0-0.okd-2024-03-10-010116": None, "4.15.3": "fail", "": "warn"}),
        (
            {"platform.none": None, "platform.baremetal": {"apiVIP": "192.0.2.5", "ingressVIP": "192.0.2.6"}},
            {"4.11": None, "4.12": "warn"},
        ),
        ({"pullSecret": PLACEHOLDER.replace("aWQ6cGFzcwo=", "bar")}, {"4.15.0-0.okd-2024-03-10-010116": "fail"}),
        (
            {"baseDomain": "example.room12"},
            {"4.7": None, "4.9.32": "fail", "4.9.33": None, "4.10.3": "fail", "4.10.20": None, "4.11": None, "": None},
        ),
        ({"controlPlane.replicas": 5}, {"4.17": "warn", "4.18": None}),
        ({**BAREMETAL, "controlPlane.replicas": 2, "arbiter.replicas": 1}, {"4.19": "fail", "4.20": None}),
        ({SERVICES: ["100.64.0.0/16"]}, {"4.18": "warn", "4.19": "fail"}),
    ],
    ids=format_case_id,
)
def test_status_depends_on_version(tmp_path, changes, expected):
    statuses_by_version = {
        version: set(get_failing_statuses(tmp_path, build_install_config(changes), version=version).values())
        for version in expected
    }
    assert statuses_by_version == {version: {status} - {None} for version, status in expected.items()}


IPV6_VIPS = {"platform": {"baremetal": {"apiVIP": "2001:db8::5", "ingressVIP": "2001:db8::6"}}}


@pytest.mark.parametrize(
    ("changes", "families", "version", "expected"),
    [
        pytest.param(IPV6_VIPS, (6, 4), "4.7", {"config.dual_stack": "fail"}, id="ipv6-first-unsupported"),
        pytest.param(IPV6_VIPS, (6, 4), "4.16", {"config.deprecated": "warn"}, id="ipv6-first-supported"),
        pytest.param(
            {SERVICES: ["fd02::/112", "172.30.0.0/16"]}, (4, 6), "4.16", {"config.dual_stack": "fail"}, id="mixed-order"
        ),
        pytest.param({}, (4, 6), "4.16", {}, id="ipv4-first"),
        pytest.param({}, (6,), "4.16", {}, id="ipv6-only"),
    ],
)
def test_address_family_order_is_validated(tmp_path, changes, families, version, expected):
    assert get_failing_statuses(tmp_path, build_install_config(changes, families), version=version) == expected


@pytest.mark.parametrize(
    ("changes", "variables", "expected"),
    [
        ({MACHINES: None}, {}, {"config.machine_network": "warn"}),
        ({MACHINES: None, "proxy": PROXY}, {}, {"config.machine_network": "fail"}),
        ({f"{MACHINES}.0.cidr": "192.0.3.0/24"}, {}, {"config.machine_network": "fail"}),
        ({}, {"resolvers": "172.30.0.53"}, {"config.cidr_overlap": "fail"}),
        ({"controlPlane.replicas": 1}, {}, {"config.replicas": "warn"}),
        ({**VSPHERE, "platform.vsphere.apiVIPs": ["192.0.2.11"]}, {}, {"config.vips": "fail"}),
        (VSPHERE, {"gateway": "192.0.2.5"}, {"config.vips": "fail"}),
    ],
    ids=format_case_id,
)
def test_config_is_compared_with_nodes(tmp_path, changes, variables, expected):
    nodes = Cluster().build_variables()["preflight_nodes"]
    assert get_failing_statuses(tmp_path, build_install_config(changes), nodes=nodes, **variables) == expected


def test_fix_retains_multiple_machine_networks(tmp_path):
    install_config = build_install_config(
        {MACHINES: [{"cidr": "10.1.0.0/24"}, {"cidr": "198.51.100.0/24"}], "compute.0.replicas": 1}
    )
    (fix,) = (
        finding.fix
        for finding in run_offline_checks(tmp_path, install_config, make_agent_config())
        if finding.id == "config.machine_network"
    )
    assert fix.desired["machine_networks"] == ["192.0.2.0/24", "10.1.0.0/24", "198.51.100.0/24"]
