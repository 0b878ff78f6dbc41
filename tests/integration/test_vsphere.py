"""vsphere.*, on VMware's simulator."""

import json

import pytest

from tests.lab import vsphere
from tests.lab.certificates import Certificate
from tests.lab.configs import DNSMASQ, PULL_SECRET, Cluster, make_nodes
from tests.lab.direct import run_checks
from tests.lab.outbound import add_time_server
from tests.lab.vsphere import ESXI, NAME, PASSWORD, USER, LabVcenter, make_failure_domain, start_tls_server

GRANT = {"only": "vsphere.privileges", "fix": "vsphere.privileges", "vsphere_admin_user": USER}


def add_vsphere_records(site):
    site.append(DNSMASQ, "\n".join(f"host-record={name},{address}" for name, address in vsphere.RECORDS.items()))
    return site


@pytest.fixture
def site(build):
    site = add_vsphere_records(build(Cluster([], api=5, apps=6), "dnsmasq", ["dnsmasq"], balancer=False))
    site.variables = {"preflight_resolvers": "192.0.2.2"}
    site.groups = {}
    return site


@pytest.fixture
def vcenter(site):
    return LabVcenter(site)


def run_vsphere_checks(site, **variables):
    return run_checks(site, **{"only": "vsphere", "skip": "dhcp"} | variables)


def test_healthy_site_needs_no_api_int_and_no_balancer(site, vcenter):
    site.drop_lines(DNSMASQ, "api-int")
    add_time_server(site)
    site.groups = {"installer": ["helper"], "dns_servers": ["helper"], "dhcp_servers": ["helper"]}
    site.add_host("probe", 7, "preflight_vantage")
    site.controller.write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
    run = site.run_preflight("-vvv")
    assert run.faults == {}
    assert run.report["verdict"] == "ready"
    assert len({check for check in run.get_ids("pass") if check.startswith(("vsphere", "net"))}) == 13
    assert not [check for check in run.get_ids("skip") if check.startswith(("vsphere", "net"))]
    calls = vcenter.drain_calls()
    assert calls.count("Login") == 1
    assert calls[-1] == "Logout"
    assert "ContinueRetrievePropertiesEx" in calls
    assert "in 'any' output" not in run.output + (site.directory / "preflight-report/evidence.json").read_text()
    assert site.run_preflight(evidence="preflight-report").report == run.report


def test_deprecated_flat_fields_pass(site, vcenter):
    flat = {"vCenter": NAME, "username": USER, "password": PASSWORD, "datacenter": "DC0", "cluster": "DC0_C0"}
    site.install_config["platform"]["vsphere"] = {
        **flat,
        **vsphere.VIPS,
        "defaultDatastore": "LocalDS_0",
        "network": "DC0_DVPG0",
    }
    run = run_vsphere_checks(site)
    assert run.faults == {}
    assert "/DC0/host/DC0_C0" in run.get_text("vsphere.objects", "pass")


def test_login_from_variables_and_from_the_environment(site, vcenter):
    vcenter.section["vcenters"][0]["password"] = ""
    environment = {"VMWARE_USER": USER, "VMWARE_PASSWORD": PASSWORD, "VMWARE_HOST": NAME}
    assert "VMWARE_USER" in run_vsphere_checks(site, only="vsphere.login", environment=environment).get_text(
        "vsphere.login", "pass"
    )
    run = run_vsphere_checks(site, only="vsphere.login", environment=environment | {"VMWARE_HOST": "other.corp.test"})
    assert run.get_ids("skip") == {"vsphere.login"}
    run = site.run_preflight("-vvv", only="vsphere.login", vsphere_password="{% raw %}" + PASSWORD + "{% endraw %}")
    assert run.get_ids("pass") == {"vsphere.login"}
    assert "in 'any' output" not in run.output


def test_wrong_password_is_tried_once_even_while_repairing(site, vcenter):
    vcenter.section["vcenters"][0]["password"] = "wrong-and-never-shown"
    site.install_config["networking"]["networkType"] = "OpenShiftSDN"
    run = site.remediate("-vvv", only="vsphere,config.network_type", skip="dhcp")
    assert run.faults == {"vsphere.login": "fail"}
    assert len(run.get_findings(status="fail")) == 1
    assert len(run.changes) == 1
    assert vcenter.drain_calls().count("Login") == 1
    assert "never-shown" not in run.output


@pytest.mark.parametrize(
    ("rules", "status", "expected_text"),
    [
        pytest.param({"RetrieveServiceContent": "hang"}, "fail", "does not respond", id="timeout"),
        pytest.param({"RetrieveServiceContent": 404}, "fail", "is not a vCenter", id="http-404"),
        pytest.param({"RetrieveServiceContent": 200}, "fail", "is not a vCenter", id="not-soap"),
        pytest.param({"Login": "NoPermission"}, "fail", "has no permissions", id="no-permission"),
        pytest.param({"ContinueRetrievePropertiesEx": "SystemError"}, "error", "was aborted", id="aborted"),
    ],
)
def test_api_failure_is_reported_once_and_skips_dependent_checks(site, vcenter, rules, status, expected_text):
    vcenter.set_proxy_rules(**rules)
    run = run_vsphere_checks(site, timeout=1)
    assert run.faults == {"vsphere.login": status}
    assert expected_text in run.get_text("vsphere.login", status)
    assert {"vsphere.objects", "vsphere.privileges", "vsphere.version"} <= run.get_ids("skip")
    assert ("Logout" in vcenter.drain_calls()) == (status == "error")


def test_blocked_port_is_attributed_to_nodes_or_installer(site, vcenter):
    site.add_host("probe", 7, "preflight_vantage")
    vcenter.host.filter("ip saddr 192.0.2.7 drop")
    assert run_vsphere_checks(site, timeout=1).faults == {"vsphere.reachable": "fail"}
    vcenter.host.filter("tcp dport 443 drop")
    assert run_vsphere_checks(site, timeout=1).faults == {"vsphere.login": "fail"}


def test_missing_pyvmomi_reports_install_command(site, vcenter):
    (site.directory / "sitecustomize.py").write_text("import sys\nsys.modules['pyVmomi'] = None\n")
    run = site.run_preflight(only="vsphere", skip="dhcp", environment={"PYTHONPATH": str(site.directory)})
    assert run.faults == {"vsphere.login": "error"}
    assert "pip install 'pyvmomi" in run.get_text("vsphere.login", "error")
    assert "vsphere.dns" in run.get_ids("pass")


def test_ca_is_installed_only_against_its_fingerprint(site, vcenter):
    site.install_config["additionalTrustBundle"] = vcenter.authority.pem
    site.groups = {"installer": ["helper"]}
    site.helper.run("mount -t tmpfs none /usr/local/share && mkdir /usr/local/share/ca-certificates")
    variables = {"only": "vsphere.tls,vsphere.login", "ca_file": ""}
    run = site.remediate(vsphere_fingerprints="ab" * 32, **variables)
    assert run.faults == {"vsphere.tls": "fail"}
    assert run.changes == []
    assert "Login" not in vcenter.drain_calls()
    fingerprint = (
        site.controller.run("openssl x509 -noout -fingerprint -sha256", stdin=vcenter.authority.pem)
        .split("=")[1]
        .strip()
    )
    assert fingerprint in run.get_text("vsphere.tls")

    run = site.remediate(vsphere_fingerprints=fingerprint, **variables)
    assert run.faults == {}
    assert run.changes == [("fix_vsphere", "helper", "changed")]
    verify_command = f"openssl s_client -verify_return_error -connect {NAME}:443"
    assert site.helper.is_successful(verify_command)
    assert site.undo().status == 0
    assert not site.helper.is_successful(verify_command)


def test_untrusted_esxi_ca_is_one_finding(site, vcenter):
    esxi_authority = Certificate("VMware Installer")
    start_tls_server(vcenter.esxi, Certificate("esxi", esxi_authority, ESXI), esxi_authority)
    run = run_vsphere_checks(site)
    assert run.faults == {"vsphere.tls": "fail"}
    assert len(run.get_findings(status="fail")) == 1
    assert all(word in run.get_text("vsphere.tls") for word in ("VMware Installer", *ESXI[:2]))


def test_unreachable_esxi_fails_unless_template_is_set(site, vcenter):
    site.drop_lines(DNSMASQ, ESXI[0])
    run = run_vsphere_checks(site)
    assert run.faults == {"vsphere.esxi": "fail"}
    assert [finding["subject"] for finding in run.get_findings(status="fail")] == ESXI[:1]
    vcenter.esxi.filter("tcp dport 443 drop")
    assert "timed out" in run_vsphere_checks(site, timeout=1).get_text("vsphere.esxi")
    vcenter.topology["template"] = "/DC0/vm/DC0_C0_RP0_VM0"
    assert run_vsphere_checks(site, timeout=1).faults == {"vsphere.esxi": "warn"}


def test_old_version_and_full_datastore_fail(site):
    LabVcenter(site, Version="7.0.1", FreeGB=500).section["diskType"] = "thick"
    assert run_vsphere_checks(site).faults == {"vsphere.version": "fail", "vsphere.capacity": "fail"}


def test_misspelled_object_gets_suggestion_and_missing_folder_is_created(site, vcenter):
    vcenter.topology.update(datastore="/DC0/datastore/localds_0", folder="/DC0/vm/ocp/lab")
    dry_run = site.remediate("--check", "--diff", only="vsphere.objects")
    assert "Nearest: /DC0/datastore/LocalDS_0" in dry_run.get_text("vsphere.objects")
    assert "create the folder /DC0/vm/ocp/lab" in dry_run.output
    assert "CreateFolder" not in vcenter.drain_calls()
    vcenter.topology["datastore"] = "LocalDS_0"
    run = site.remediate("-vvv", only="vsphere.objects")
    assert run.faults == {}
    assert run.changes == [("fix_vsphere", "controller", "changed")]
    assert vcenter.run_admin_script('print(find("/DC0/vm/ocp/lab").name)') == "lab"
    assert "in 'any' output" not in run.output
    assert "cannot be undone: create the folder" in site.undo().output


def test_missing_privilege_is_granted_on_request(site, vcenter):
    vcenter.set_proxy_rules(withheld={"Folder": ["StorageProfile.View"]})
    run = site.remediate(**GRANT)
    assert run.faults == {"vsphere.privileges": "fail"}
    assert run.changes == []
    assert [finding["observed"] for finding in run.get_findings(status="fail")] == ["missing: StorageProfile.View"]

    permissions = "content.authorizationManager.RetrieveEntityPermissions(content.rootFolder, False)"
    list_script = f"print(json.dumps([permission.principal for permission in {permissions}]))"
    before = json.loads(vcenter.run_admin_script(list_script))
    run = site.remediate("-vvv", vsphere_admin_password="{% raw %}" + PASSWORD + "{% endraw %}", **GRANT)
    assert run.faults == {}
    assert run.changes == [("fix_vsphere", "controller", "changed")]
    assert json.loads(vcenter.run_admin_script(list_script)) == [*before, USER]
    assert "in 'any' output" not in run.output
    role = vcenter.run_admin_script("print(*content.authorizationManager.roleList[-1].privilege)").split()
    assert {"StorageProfile.View", "Datastore.Browse"} <= set(role)


def test_grant_that_would_spread_other_privileges_is_refused(site, vcenter):
    vcenter.run_admin_script(
        f"grant = vim.AuthorizationManager.Permission(principal={USER!r}, group=False, roleId=-1, propagate=False)\n"
        'content.authorizationManager.SetEntityPermissions(find("/DC0/host/DC0_C0"), [grant])'
    )
    vcenter.set_proxy_rules(withheld={"ClusterComputeResource": ["VApp.Import"]})
    run = site.remediate(vsphere_admin_password="{% raw %}" + PASSWORD + "{% endraw %}", **GRANT)
    assert run.changes == [("fix_vsphere", "controller", "refused")]
    assert "SetEntityPermissions" not in vcenter.drain_calls()


def test_privilege_query_falls_back_and_then_skips(site, vcenter):
    vcenter.set_proxy_rules(FetchUserPrivilegeOnEntities="NoPermission", withheld={"Datastore": ["Datastore.Browse"]})
    assert "missing: Datastore.Browse" in run_vsphere_checks(site).get_text("vsphere.privileges")
    vcenter.set_proxy_rules(HasPrivilegeOnEntities="NoPermission")
    run = run_vsphere_checks(site)
    assert run.faults == {}
    assert {finding["status"] for finding in run.get_findings("vsphere.privileges")} == {"skip"}


def test_missing_zone_tag_is_reported_per_failure_domain(site):
    vcenter = LabVcenter(site, Clusters=2)
    vcenter.section["failureDomains"].append(make_failure_domain(1))
    vcenter.attach_tag("/DC0", "openshift-region", "east")
    vcenter.attach_tag("/DC0/host/DC0_C0", "openshift-zone", "zone-0")
    run = run_vsphere_checks(site, only="vsphere.tags")
    assert [finding["summary"] for finding in run.get_findings(status="fail")] == [
        "/DC0/host/DC0_C1 has no tag of the category openshift-zone."
    ]
    assert "DELETE /rest/com/vmware/cis/session" in vcenter.drain_calls()
    vcenter.attach_tag("/DC0/host/DC0_C1", "openshift-zone", "zone-1")
    assert {finding["status"] for finding in run_vsphere_checks(site, only="vsphere.tags").get_findings()} == {"pass"}
    vcenter.set_proxy_rules(**{"POST /rest/com/vmware/cis/session": 404})
    assert {finding["status"] for finding in run_vsphere_checks(site, only="vsphere.tags").get_findings()} == {"skip"}


def test_disk_uuid_is_set_only_on_powered_off_upi_vms(build):
    site = add_vsphere_records(build(Cluster(make_nodes(workers=0, bootstrap=False)), "dnsmasq", [], balancer=False))
    site.groups = {}
    vcenter = LabVcenter(site, vips={})
    vcenter.run_admin_script('find("/DC0/vm").CreateFolder("other")')
    for node, name, settings in zip(
        site.cluster.nodes,
        ("master-0", "lab-master-1", "master-2.lab"),
        ({}, {"uuid": ""}, {"uuid": "FALSE", "on": True}),
    ):
        vcenter.add_vm(name, mac=node.mac, **settings)
    run = site.remediate("-vvv", only="vsphere.vms")
    assert run.changes == [("fix_vsphere", "controller", "changed")]
    assert [(finding["subject"], finding["fixable"]) for finding in run.get_findings(status="fail")] == [
        ("/DC0/vm/master-2.lab", False)
    ]
    assert PULL_SECRET not in run.output + (site.directory / "preflight-report/evidence.json").read_text()

    vcenter.run_admin_script('find("/DC0/vm/master-2.lab").PowerOffVM_Task()')
    assert site.remediate(only="vsphere.vms").get_ids("pass") == {"vsphere.vms"}
    vcenter.add_vm("master-0", folder="/DC0/vm/other", uuid="", cpus=1)
    (finding,) = run_checks(site, only="vsphere.vms").get_findings(status="fail")
    assert "/DC0/vm/other/master-0" in finding["observed"]


def test_ovirt_ca_is_verified_against_engine(site):
    authority = Certificate("engine-ca")
    host = site.add_host("engine", 40, ssh=False)
    start_tls_server(host, Certificate(NAME, authority, [NAME]), authority)
    site.install_config["platform"] = {"ovirt": {"api_vip": "192.0.2.5"}}
    site.groups = {"installer": ["helper"]}
    assert run_checks(site, only="ovirt").get_ids("skip") == {"ovirt.ca"}
    for pem, status in (
        (authority.pem, "pass"),
        (Certificate("other-ca").pem, "fail"),
        (authority.pem.replace("\n", " "), "fail"),
    ):
        config = {
            "ovirt_url": f"https://{NAME}/ovirt-engine/api",
            "ovirt_password": "never-shown",
            "ovirt_ca_bundle": pem,
        }
        site.helper.write("/var/home/root/.ovirt/ovirt-config.yaml", json.dumps(config))
        run = site.run_preflight("-vvv", only="ovirt")
        assert [finding["status"] for finding in run.get_findings()] == [status]
        assert "never-shown" not in run.output + (site.directory / "preflight-report/evidence.json").read_text()
