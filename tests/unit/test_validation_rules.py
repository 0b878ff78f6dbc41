"""The release-specific validation rules of the installer."""

import pytest
from cryptography.hazmat.primitives import serialization

from tests.lab.certificates import Certificate
from tests.lab.configs import SSH_KEY
from tests.lab.outbound import make_mirror_list, make_pull_secret
from tests.unit.case_ids import format_case_id
from tests.unit.offline_checks import (
    apply_overrides,
    build_install_config,
    build_offline_site,
    get_failing_statuses,
    run_offline_checks,
)
from tests.unit.test_config_rules import BAREMETAL, MASTER_VM, VIPS, VSPHERE, ZONE

ADDED = "capabilities.additionalEnabledCapabilities"
BASE = "capabilities.baselineCapabilitySet"
PREVIEW = {"featureSet": "TechPreviewNoUpgrade"}
FENCING_CREDENTIALS = [
    {"hostName": f"m{number}", "address": f"redfish+https://192.0.2.10{number}/s", "username": "u", "password": "p"}
    for number in (1, 2)
]
FENCED = {**PREVIEW, "controlPlane.replicas": 2, "controlPlane.fencing.credentials": FENCING_CREDENTIALS}
PRISM = {"endpoint": {"address": "prism.example.test", "port": 9440}}
NUTANIX = {
    "platform": {
        "nutanix": {
            **VIPS,
            "prismCentral": {**PRISM, "username": "u", "password": "p"},
            "prismElements": [{**PRISM, "uuid": "e"}],
            "subnetUUIDs": ["s"],
        }
    }
}
OPENSTACK = {"platform": {"openstack": {}}}
UUID = "00000000-0000-4000-8000-000000000000"
OVIRT = {
    "platform": {
        "ovirt": {
            "api_vips": ["192.0.2.5"],
            "ingress_vips": ["192.0.2.6"],
            "ovirt_cluster_id": UUID,
            "ovirt_storage_domain_id": UUID,
        }
    }
}
VM_HOSTS = [
    {
        "role": role,
        "networkDevice": {"ipAddrs": [f"192.0.2.{number}/24"], "gateway": "192.0.2.1", "nameservers": ["192.0.2.2"]},
    }
    for number, role in enumerate(["bootstrap", *["control-plane"] * 3], 10)
]
TOPOLOGY = "platform.vsphere.failureDomains.0.topology"


@pytest.mark.parametrize(
    ("version", "base", "invalid_change", "check"),
    [
        ("4.16", {BASE: "v4.15", ADDED: ["Ingress"]}, {ADDED: ["Ingres"]}, "capabilities"),
        ("4.16", {BASE: "None", ADDED: ["Ingress"]}, {ADDED: ["Console"]}, "capabilities"),
        ("4.15", {BASE: "None", ADDED: ["Console"]}, {ADDED: ["marketplace"]}, "capabilities"),
        ("4.15", {BASE: "None", ADDED: ["Console"]}, {ADDED: ["Ingress"]}, "capabilities"),
        ("4.22", {BASE: "v4.18"}, {BASE: "v4.19"}, "capabilities"),
        ("4.18", {**BAREMETAL, BASE: "None", ADDED: ["Ingress", "baremetal"]}, {ADDED: ["Ingress"]}, "capabilities"),
        ("4.16", {}, {"credentialsMode": "Manual"}, "syntax"),
        ("4.16", {**NUTANIX, "credentialsMode": "Manual"}, {"credentialsMode": "Mint"}, "syntax"),
        ("4.16", {"featureSet": "CustomNoUpgrade", "featureGates": ["A=true"]}, PREVIEW, "syntax"),
        ("4.16", {"featureSet": "CustomNoUpgrade", "featureGates": ["A=true"]}, {"featureGates": ["A"]}, "syntax"),
        ("4.16", {"controlPlane.architecture": "amd64"}, {"compute.0.architecture": "arm64"}, "syntax"),
        (
            "4.21",
            {**BAREMETAL, "controlPlane.architecture": "amd64", "compute.0.architecture": "arm64"},
            {"compute.0.architecture": "s390x"},
            "syntax",
        ),
        ("4.16", {}, {"networking.clusterNetwork.0.hostPrefix": -23}, "cidr"),
        ("4.21", {**BAREMETAL, **PREVIEW}, {"platform.baremetal.dnsRecordsType": "External"}, "syntax"),
        ("4.20", {**BAREMETAL, "controlPlane.replicas": 2, "arbiter.replicas": 1}, {"arbiter.replicas": 0}, "syntax"),
        (
            "4.20",
            {**BAREMETAL, "controlPlane.replicas": 2, "arbiter.replicas": 1},
            {"platform": {"none": {}}},
            "syntax",
        ),
        ("4.20", FENCED, {"controlPlane.fencing.credentials": FENCING_CREDENTIALS[:1]}, "syntax"),
        ("4.20", FENCED, {"featureSet": None}, "syntax"),
        ("4.22", FENCED, {"controlPlane.fencing.credentials.0.address": "ipmi://192.0.2.101"}, "syntax"),
        ("4.16", {**VSPHERE, MASTER_VM: {"cpus": 8}}, {MASTER_VM: {"cpus": 6}}, "resources"),
        ("4.16", VSPHERE, {"platform.vsphere.failureDomains": None}, "syntax"),
        ("4.16", {**VSPHERE, MASTER_VM: {"zones": ["a"]}}, {MASTER_VM: {"zones": ["b"]}}, "syntax"),
        ("4.16", VSPHERE, {"platform.vsphere.failureDomains": [ZONE, ZONE]}, "syntax"),
        ("4.16", VSPHERE, {f"{TOPOLOGY}.datastore": "/other/datastore/d"}, "syntax"),
        ("4.16", VSPHERE, {f"{TOPOLOGY}.resourcePool": "pool"}, "syntax"),
        ("4.16", {**VSPHERE, "platform.vsphere.hosts": VM_HOSTS}, {"platform.vsphere.hosts": VM_HOSTS[1:]}, "syntax"),
        (
            "4.16",
            {**VSPHERE, "platform.vsphere.hosts": VM_HOSTS},
            {"platform.vsphere.hosts.1.networkDevice.gateway": None},
            "host_route",
        ),
        ("4.16", OPENSTACK, {"platform.openstack.loadBalancer.type": "UserManaged"}, "vips"),
        ("4.16", OPENSTACK, {"platform.openstack.externalDNS": ["dns.example.test"]}, "syntax"),
        *(
            ("4.16", NUTANIX, {f"platform.nutanix.{key}": None}, "syntax")
            for key in ("subnetUUIDs", "prismElements", "prismCentral.password")
        ),
        ("4.13", OVIRT, {"platform.ovirt.ovirt_cluster_id": "Default"}, "syntax"),
        (
            "4.16",
            {"imageDigestSources": make_mirror_list(), "pullSecret": make_pull_secret()},
            {"imageDigestSources": None, "imageDigestMirrors": make_mirror_list()},
            "mirrors",
        ),
    ],
    ids=format_case_id,
)
def test_one_invalid_change_fails_exactly_one_check(tmp_path, version, base, invalid_change, check):
    valid_config = build_install_config(base)
    assert get_failing_statuses(tmp_path, valid_config, version=version) == {}
    assert get_failing_statuses(tmp_path, apply_overrides(valid_config, invalid_change), version=version) == {
        f"config.{check}": "fail"
    }


def test_vsphere_section_is_validated_in_agent_install(tmp_path):
    agent = {"apiVersion": "v1beta1", "rendezvousIP": "192.0.2.11"}
    assert get_failing_statuses(tmp_path, build_install_config({"platform": {"vsphere": VIPS}}), agent) == {}
    assert (
        get_failing_statuses(tmp_path, build_install_config({**VSPHERE, f"{TOPOLOGY}.folder": "/dc/vm/lab"}), agent)
        == {}
    )
    assert get_failing_statuses(tmp_path, build_install_config(VSPHERE), agent) == {"config.syntax": "fail"}


@pytest.mark.parametrize(("version", "status"), [("4.14", "fail"), ("", "warn")], ids=["known", "unknown"])
def test_release_specific_rule_only_warns_for_unknown_version(tmp_path, version, status):
    assert get_failing_statuses(tmp_path, build_install_config(OVIRT), version=version).get("config.syntax") == status


def test_unknown_newer_release_uses_newest_rules(tmp_path):
    mirrors = [{**entry, "source": entry["source"].replace("v4.0", "v5.0")} for entry in make_mirror_list()]
    install_config = build_install_config({"imageDigestSources": mirrors, "pullSecret": make_pull_secret()})
    assert get_failing_statuses(tmp_path, install_config, version="5.0") == {}
    assert "rules of 4.22" in build_offline_site(tmp_path, version="5.0.1").plan.version_source
    assert get_failing_statuses(
        tmp_path, apply_overrides(install_config, {"networking.networkType": "OpenShiftSDN"}), version="5.0"
    ) == {"config.network_type": "fail"}
    assert get_failing_statuses(tmp_path, apply_overrides(install_config, {"newInFive": 1}), version="5.0") == {
        "config.unknown_key": "warn"
    }


def test_fips_validates_only_first_ssh_key(tmp_path):
    key = serialization.load_pem_private_key(Certificate("user").key_pem.encode(), None).public_key()
    ecdsa_key = key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()
    assert (
        get_failing_statuses(
            tmp_path, build_install_config({"fips": True, "sshKey": f"{ecdsa_key}\n{SSH_KEY}"}), version="4.22"
        )
        == {}
    )
    assert get_failing_statuses(
        tmp_path, build_install_config({"fips": True, "sshKey": f"{SSH_KEY}\n{ecdsa_key}"}), version="4.22"
    ) == {"config.ssh_key": "fail"}


def test_vips_from_dns_are_skipped_offline(tmp_path):
    findings = run_offline_checks(tmp_path, build_install_config({"platform": {"baremetal": {}}}))
    assert {finding.status for finding in findings if finding.id == "config.vips"} == {"skip"}
