import posixpath
from dataclasses import replace

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import evaluate_checks
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._evidence.vsphere import (
    Entity,
    EsxiDetails,
    Vcenter,
    VcenterQuery,
    VerifiedEndpoint,
    VmDetails,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan import ovirt, vsphere
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.vsphere import VcenterCredentials
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._platforms.vsphere import query, scheduling

from tests.lab.certificates import Certificate
from tests.lab.configs import Cluster, make_nodes
from tests.lab.vsphere import NAME, VIPS, make_failure_domain, make_platform_section
from tests.unit.offline_checks import apply_overrides
from tests.unit.readers.test_properties import VARIANTS, mutations

CLUSTER = "/DC0/host/DC0_C0"
DATASTORE = "/DC0/datastore/LocalDS_0"
NETWORK = "/DC0/network/DC0_DVPG0"
HOSTS = [f"{CLUSTER}/h{number}.corp.test" for number in (0, 1)]
ESXI = EsxiDetails(True, "8.0.2", 32, 256 << 10, 0)
KNOWN_PRIVILEGES = ["StorageProfile.View", "Sessions.ValidateSession", "VApp.Import", "Network.Assign", "Folder.Create"]
TOPOLOGY = "platform.vsphere.failureDomains.0.topology"
INVENTORY = {
    **{path: {"kind": "Folder"} for path in ("/", "/DC0/vm", "/DC0/host", "/DC0/vm/lab", "/DC0/vm/other")},
    "/DC0": {"kind": "Datacenter"},
    CLUSTER: {"kind": "ClusterComputeResource", "attached": [DATASTORE, NETWORK]},
    f"{CLUSTER}/Resources": {"kind": "ResourcePool"},
    **{path: {"kind": "HostSystem", "attached": [DATASTORE, NETWORK], "esxi": ESXI} for path in HOSTS},
    DATASTORE: {"kind": "Datastore", "free_bytes": 900 << 30},
    NETWORK: {"kind": "Network"},
}


@pytest.fixture
def prepare_vsphere(fake_site):
    """Return a function that applies overrides of install-config, and of the inventory by path."""

    def prepare(config=None, inventory=None, version="8.0.2", **variables):
        base = {"platform": {"vsphere": make_platform_section(**VIPS)}, "compute.0.replicas": 3}
        fake_site.install_config = apply_overrides(apply_overrides(fake_site.install_config, base), config or {})
        fake_site.areas = "vsphere"
        fake_site.hosts.dhcp_servers = []
        fake_site.records |= {name: ["192.0.2.40"] for name in (NAME, "h0.corp.test", "h1.corp.test")}
        fake_site.variables = {"version": "4.16", "resolvers": "192.0.2.2", **variables}
        paths = {
            path: {"privileges": KNOWN_PRIVILEGES, **INVENTORY.get(path, {}), **(inventory or {}).get(path, {})}
            for path in {**INVENTORY, **(inventory or {})}
        }
        entities = [
            Entity(
                path,
                name=posixpath.basename(path),
                path=path,
                parent="" if path == "/" else posixpath.dirname(path),
                **fields,
            )
            for path, fields in paths.items()
        ]
        fake_site.vcenter = Vcenter(
            None, "read", version=version, user="u", entities=entities, known_privileges=KNOWN_PRIVILEGES
        )
        return fake_site

    return prepare


def remove_privilege(privilege):
    return {"privileges": [name for name in KNOWN_PRIVILEGES if name != privilege]}


@pytest.mark.parametrize(
    ("config", "inventory", "expected_statuses"),
    [
        pytest.param({}, {}, {}, id="healthy"),
        pytest.param(
            {f"{TOPOLOGY}.computeCluster": "DC0_C0", f"{TOPOLOGY}.datastore": f"{DATASTORE}/"},
            {},
            {},
            id="bare-name-and-trailing-slash",
        ),
        pytest.param({f"{TOPOLOGY}.resourcePool": f"{CLUSTER}//Resources"}, {}, {}, id="double-slash"),
        pytest.param({f"{TOPOLOGY}.networks": [NETWORK]}, {}, {"vsphere.objects": "fail"}, id="network-as-path"),
        pytest.param({}, {path: {"kind": "Unseen", "esxi": None} for path in HOSTS}, {}, id="hosts-invisible"),
        pytest.param(
            {},
            {DATASTORE: {"free_bytes": 0, "is_partial": True}, HOSTS[0]: {"attached": [], "is_partial": True}},
            {},
            id="partial-properties",
        ),
        pytest.param(
            {f"{TOPOLOGY}.folder": "/DC0/vm/lab/new"},
            {"/DC0/vm/lab": remove_privilege("Folder.Create")},
            {"vsphere.objects": "warn", "vsphere.privileges": "fail"},
            id="cannot-create-folder",
        ),
        pytest.param({f"{TOPOLOGY}.folder": "deep"}, {"/DC0/vm/lab/deep": {"kind": "Folder"}}, {}, id="nested-folder"),
        pytest.param(
            {}, {"/DC0/network/elsewhere/DC0_DVPG0": {"kind": "Network"}}, {}, id="same-network-name-elsewhere"
        ),
        pytest.param(
            {},
            {HOSTS[1]: {"esxi": replace(ESXI, usable=False, version="6.7.0"), "attached": []}},
            {},
            id="unusable-host-ignored",
        ),
        pytest.param({f"{TOPOLOGY}.datacenter": "dc0"}, {}, {"vsphere.objects": "fail"}, id="datacenter-wrong-case"),
        pytest.param(
            {f"{TOPOLOGY}.computeCluster": "/DC0/host/DC0_C9"}, {}, {"vsphere.objects": "fail"}, id="missing-cluster"
        ),
        pytest.param(
            {f"{TOPOLOGY}.networks": ["DC0_DVPG0", "other"]},
            {},
            {"vsphere.objects": "fail"},
            id="missing-second-network",
        ),
        pytest.param(
            {f"{TOPOLOGY}.networks": ["other"]},
            {"/DC0/network/other": {"kind": "Network"}},
            {"vsphere.objects": "fail"},
            id="detached-network",
        ),
        pytest.param({f"{TOPOLOGY}.template": "/DC0/vm/rhcos"}, {}, {"vsphere.objects": "fail"}, id="missing-template"),
        pytest.param(
            {f"{TOPOLOGY}.resourcePool": "/DC0/host/B/Resources"},
            {"/DC0/host/B/Resources": {"kind": "ResourcePool"}},
            {"vsphere.objects": "fail"},
            id="foreign-pool",
        ),
        pytest.param(
            {f"{TOPOLOGY}.folder": "x"},
            {f"/DC0/vm/{name}/x": {"kind": "Folder"} for name in ("lab", "other")},
            {"vsphere.objects": "fail"},
            id="ambiguous-folder",
        ),
        pytest.param({f"{TOPOLOGY}.folder": "/DC0/vm/new"}, {}, {"vsphere.objects": "warn"}, id="missing-folder"),
        pytest.param(
            {}, {HOSTS[1]: {"attached": [NETWORK]}}, {"vsphere.objects": "warn"}, id="datastore-partly-attached"
        ),
        pytest.param({}, {DATASTORE: {"accessible": False}}, {"vsphere.objects": "fail"}, id="datastore-inaccessible"),
        pytest.param(
            {},
            {path: {"esxi": replace(ESXI, usable=False)} for path in HOSTS},
            {"vsphere.objects": "fail"},
            id="no-usable-host",
        ),
        pytest.param(
            {}, {HOSTS[1]: {"esxi": replace(ESXI, version="7.0.1")}}, {"vsphere.version": "fail"}, id="esxi-too-old"
        ),
        pytest.param(
            {},
            {HOSTS[1]: {"esxi": replace(ESXI, version="7.0.3")}},
            {"vsphere.version": "warn"},
            id="esxi-below-documented",
        ),
        pytest.param(
            {}, {"/": remove_privilege("StorageProfile.View")}, {"vsphere.privileges": "fail"}, id="root-privilege"
        ),
        pytest.param(
            {}, {NETWORK: remove_privilege("Network.Assign")}, {"vsphere.privileges": "fail"}, id="network-privilege"
        ),
        pytest.param(
            {},
            {f"{CLUSTER}/Resources": remove_privilege("VApp.Import")},
            {"vsphere.privileges": "fail"},
            id="pool-privilege",
        ),
        pytest.param(
            {}, {"/DC0": remove_privilege("Folder.Create")}, {"vsphere.privileges": "fail"}, id="datacenter-privilege"
        ),
        pytest.param(
            {f"{TOPOLOGY}.folder": "/DC0/vm/lab"},
            {"/DC0": {"privileges": []}},
            {},
            id="folder-replaces-datacenter-privileges",
        ),
        pytest.param(
            {}, {DATASTORE: {"free_bytes": 855 << 30}}, {"vsphere.capacity": "warn"}, id="thin-disks-cannot-grow"
        ),
        pytest.param({}, {DATASTORE: {"free_bytes": 856 << 30}}, {}, id="exact-space"),
        pytest.param({}, {DATASTORE: {"free_bytes": 10 << 30}}, {"vsphere.capacity": "fail"}, id="no-space-for-image"),
        pytest.param({"compute.0.platform.vsphere.cpus": 48}, {}, {"vsphere.capacity": "fail"}, id="too-many-vcpus"),
        pytest.param(
            {"platform.vsphere.defaultMachinePlatform.memoryMB": 128 << 10},
            {},
            {"vsphere.capacity": "warn"},
            id="memory-overcommitted",
        ),
    ],
)
def test_ipi_inventory_statuses(prepare_vsphere, config, inventory, expected_statuses):
    assert prepare_vsphere(config, inventory).get_worst_statuses() == expected_statuses


def test_dns_is_skipped_with_inferred_resolvers(prepare_vsphere):
    assert prepare_vsphere(resolvers="", addressing="static").get_statuses("vsphere.dns") == {"skip"}


def test_flat_field_fix_is_not_offered_for_cluster_in_folder(prepare_vsphere):
    flat = {"vCenter": NAME, "username": "u", "password": "p", "datacenter": "DC0", "defaultDatastore": "LocalDS_0"}
    for cluster, is_offered in (("DC0_C0", True), ("racked", False)):
        section = {**flat, **VIPS, "cluster": cluster, "network": "DC0_DVPG0"}
        fake_site = prepare_vsphere({"platform.vsphere": section}, {"/DC0/host/racks/racked": INVENTORY[CLUSTER]})
        fake_site.areas = "config.deprecated,vsphere.objects"
        assert bool(evaluate_checks(fake_site.build_site())[0].fix) == is_offered


@pytest.mark.parametrize(
    ("region", "zone", "status"),
    [
        pytest.param(["east"], ["zone-0"], "pass", id="tagged"),
        pytest.param(["west"], ["zone-0"], "warn", id="wrong-region"),
        pytest.param(["east"], [], "fail", id="no-zone"),
    ],
)
def test_region_and_zone_tag_status(prepare_vsphere, region, zone, status):
    tags = {"/DC0": {"tags": {"openshift-region": region}}, CLUSTER: {"tags": {"openshift-zone": zone}}}
    assert prepare_vsphere({"platform.vsphere.failureDomains": [make_failure_domain()] * 2}, tags).get_statuses(
        "vsphere.tags"
    ) == {status}


@pytest.mark.parametrize(("release", "status"), [("4.16", "pass"), ("4.21", "fail")])
def test_tags_on_ancestor_folder_depend_on_release(prepare_vsphere, release, status):
    tags = {"/DC0/host": {"tags": {"openshift-region": ["east"], "openshift-zone": ["zone-0"]}}}
    fake_site = prepare_vsphere({"platform.vsphere.failureDomains": [make_failure_domain()] * 2}, tags)
    fake_site.variables["version"] = release
    assert fake_site.get_statuses("vsphere.tags") == {status}


MASTER = Cluster(make_nodes()).build_variables()["preflight_nodes"][1]
VALID_VM = VmDetails(False, True, 4, 16384, 120, 15, True, [MASTER["mac"]])
FOREIGN_VM = replace(VALID_VM, macs=["52:54:00:00:ee:ee"], has_disk_uuid=False)


@pytest.mark.parametrize(
    ("machines", "node", "statuses"),
    [
        pytest.param({"lab/master-0": VALID_VM}, MASTER, {"pass"}, id="valid"),
        pytest.param({}, MASTER, {"skip"}, id="no-vm"),
        pytest.param({"other/master-0": FOREIGN_VM}, MASTER, {"skip"}, id="foreign-mac-outside-folder"),
        pytest.param({"other/master-0": FOREIGN_VM}, {**MASTER, "mac": ""}, {"warn"}, id="name-only-outside-folder"),
        pytest.param({"lab/master-0": FOREIGN_VM}, {**MASTER, "mac": ""}, {"fail"}, id="name-only-in-folder"),
        pytest.param(
            {"lab/lab-master-0": VALID_VM, "lab/prod-master-0": FOREIGN_VM}, MASTER, {"pass"}, id="prefixed-name"
        ),
        pytest.param({"lab/master-0": FOREIGN_VM}, MASTER, {"warn"}, id="foreign-mac-in-folder"),
        pytest.param({"lab/master-0": VALID_VM, "other/master-0": FOREIGN_VM}, MASTER, {"fail"}, id="duplicate-name"),
        pytest.param(
            {"lab/master-0": VALID_VM, "lab/rhcos": replace(FOREIGN_VM, is_template=True)},
            MASTER,
            {"pass"},
            id="template-ignored",
        ),
        pytest.param({"lab/master-0": replace(VALID_VM, cpus=2)}, MASTER, {"fail"}, id="few-cpus"),
        pytest.param({"lab/master-0": replace(VALID_VM, disk_gb=16)}, MASTER, {"fail"}, id="small-disk"),
        pytest.param({"lab/master-0": replace(VALID_VM, hardware=13)}, MASTER, {"fail"}, id="old-hardware"),
    ],
)
def test_upi_vm_statuses(prepare_vsphere, machines, node, statuses):
    config = {"platform.vsphere": make_platform_section(), "compute.0.replicas": 0, f"{TOPOLOGY}.folder": "/DC0/vm/lab"}
    inventory = {f"/DC0/vm/{path}": {"kind": "VirtualMachine", "machine": vm} for path, vm in machines.items()}
    assert prepare_vsphere(config, inventory, nodes=[node]).get_statuses("vsphere.vms") == statuses


@pytest.mark.parametrize(
    ("privilege", "status"), [("StorageProfile.View", "fail"), ("Sessions.ValidateSession", "warn")]
)
def test_upi_fails_only_for_storage_privileges(prepare_vsphere, privilege, status):
    fake_site = prepare_vsphere(
        {"platform.vsphere": make_platform_section(), "compute.0.replicas": 0}, {"/": remove_privilege(privilege)}
    )
    assert fake_site.get_worst_statuses() == {"vsphere.privileges": status}


@pytest.mark.parametrize(
    ("from_config", "from_variables", "host", "expected"),
    [
        pytest.param(("a", "1"), ("b", "2"), "", ("b", "2"), id="variables"),
        pytest.param(("a", "1"), ("", "2"), "", ("a", "2"), id="password-variable-only"),
        pytest.param(("a", "1"), ("b", ""), "", ("a", "1"), id="user-variable-only"),
        pytest.param(("a", ""), ("", ""), "", ("c", "3"), id="environment"),
        pytest.param(("a", ""), ("", ""), f"{NAME.upper()}:443", ("c", "3"), id="environment-same-host"),
        pytest.param(("a", ""), ("", ""), "other.corp.test", None, id="environment-other-host"),
    ],
)
def test_credentials_precedence(from_config, from_variables, host, expected):
    environment = {"VMWARE_USER": "c", "VMWARE_PASSWORD": "3", "VMWARE_HOST": host}
    selection = vsphere.select_credentials(
        NAME, VcenterCredentials(*from_config), VcenterCredentials(*from_variables), environment
    )
    assert (selection and selection[0]) == (expected and VcenterCredentials(*expected))


def test_rejected_credentials_are_not_sent_to_other_vcenter(monkeypatch):
    queried_hosts = []
    credentials = {
        "a": VcenterCredentials("u", "wrong"),
        "b": VcenterCredentials("u", "wrong"),
        "c": VcenterCredentials("u", "other"),
    }
    monkeypatch.setattr(
        query,
        "run_query",
        lambda vcenter_query, *_: (
            queried_hosts.append(vcenter_query.endpoint.host) or Vcenter(vcenter_query, "login_refused")
        ),
    )
    vcenters = scheduling.query_vcenters(
        [VcenterQuery(VerifiedEndpoint(name, 443)) for name in credentials], credentials, {}, 1
    )
    assert sorted(queried_hosts) == ["a", "c"]
    assert [vcenter.state for vcenter in vcenters] == ["login_refused", "not_tried", "login_refused"]


AUTHORITY = Certificate("engine-ca")
OVIRT = "ovirt_url: https://engine.corp.test/ovirt-engine/api\novirt_password: hunter2\novirt_ca_bundle: |-\n  "
OVIRT += AUTHORITY.pem.strip().replace("\n", "\n  ") + "\n"


def read_engine(text, **files):
    return ovirt.read_engine_config(
        lambda path: files.get(path) if path in ("ca", "gone") else text.encode(errors="replace"), False
    )


@pytest.mark.parametrize("variant", ["crlf", "bom", "no final newline", "trailing spaces", "notepad"])
def test_ovirt_config_parses_in_any_file_format(variant):
    engine = read_engine(VARIANTS[variant](OVIRT))
    assert engine.host == "engine.corp.test"
    assert engine.port == 443
    assert engine.authorities == [AUTHORITY.der]


def test_ovirt_ca_is_read_from_cafile():
    prefix = "ovirt_url: https://engine.corp.test\novirt_cafile: "
    assert read_engine(prefix + "ca", ca=AUTHORITY.pem.encode()).authorities == [AUTHORITY.der]
    assert read_engine(prefix + "ca", ca=b"<html>").has_invalid_ca
    assert read_engine(prefix + "gone").problem.location.line == 2


def test_corrupt_ovirt_config_does_not_leak_password():
    assert not [
        text for text in mutations(OVIRT, 9, 300) if "hunter2" in str(read_engine(text)) and text.count("hunter2") == 1
    ]
