"""openstack.*, on real Keystone, Neutron and nova-api, as a plain member."""

import json

import pytest

from tests.integration.repairing import API_INT, CLOUD_TEST_GROUP, remediate_and_assert_changed
from tests.lab.cloud import ADDRESS, API_VIP, AUTH, PASSWORD, TENANT, UPSTREAM
from tests.lab.direct import run_checks

pytestmark = CLOUD_TEST_GROUP
# The prefix of every Fernet token.
TOKEN_PREFIX = "gAAAAA"


def run_openstack_checks(cloud):
    return run_checks(cloud.site, only="openstack")


def run_openstack_playbook(cloud, **options):
    return cloud.site.run_preflight("-vvv", only="openstack", **options)


def assert_no_secret(cloud, run):
    stored = "".join(path.read_text() for path in (cloud.site.directory / "preflight-report").iterdir())
    assert not [secret for secret in ("in 'any' output", TOKEN_PREFIX) if secret in run.output + stored]


def test_healthy_project_passes(cloud):
    cloud.serve_upstream(f"{API_INT},{API_VIP}")
    run = cloud.site.run_preflight("-vvv")
    assert run.failed == set()
    assert run.status == 0
    assert not [check for check in run.warned if check.startswith(("openstack", "ovn", "dns"))]
    assert len([check for check in run.get_ids("pass") if check.startswith(("openstack", "ovn"))]) == 10
    assert cloud.project in run.get_text("openstack.auth", "pass")
    assert UPSTREAM in run.get_text("dns.resolver", "pass")
    assert_no_secret(cloud, run)
    assert cloud.site.run_preflight(evidence="preflight-report").report == run.report


def test_insufficient_quota_and_small_flavor_fail(cloud):
    cloud.update_resource(f"nova/os-quota-sets/{cloud.project}", "quota_set", instances=6)
    # Neutron temporarily also counts the reservation of a new address.
    cloud.update_resource(f"neutron/quotas/{cloud.project}", "quota", floatingip=2, force=True)
    cloud.site.install_config["controlPlane"]["platform"] = {"openstack": {"type": "small"}}
    run = run_openstack_checks(cloud)
    assert run.faults == {"openstack.quota": "fail", "openstack.flavors": "fail"}
    assert "7 instances" in run.get_text("openstack.quota")
    assert "floating IPs" in run.get_text("openstack.quota")
    assert "Use one of: large." in run.get_text("openstack.flavors")


def test_used_floating_ip_and_unavailable_vips_fail(cloud):
    port = cloud.create_port("198.51.100.7", name="squatter")
    cloud.update_resource(f"neutron/floatingips/{cloud.floating_ips[0]}", "floatingip", port_id=port["id"])
    cloud.section["apiVIPs"] = ["198.51.100.150"]
    run = run_openstack_checks(cloud)
    assert run.faults == {"openstack.floating_ips": "fail", "openstack.vip_ports": "fail"}
    assert port["id"] in run.get_text("openstack.floating_ips")
    assert "198.51.100.100-198.51.100.200" in run.get_text("openstack.vip_ports")
    assert "squatter" in run.get_text("openstack.vip_ports")


def test_overlap_with_external_network_fails(cloud):
    cloud.site.install_config["networking"]["serviceNetwork"] = ["192.0.0.0/16"]
    run = run_openstack_checks(cloud)
    assert run.faults == {"openstack.networks": "fail"}
    assert "overlaps 192.0.2." in run.get_text("openstack.networks")


def test_unreachable_service_skips_only_its_checks(cloud):
    cloud.update_resource(
        f"keystone/endpoints/{cloud.endpoints['compute']}", "endpoint", "PATCH", url=f"https://{ADDRESS}:1"
    )
    run = run_openstack_checks(cloud)
    assert run.faults == {"openstack.services": "fail"}
    assert "Nova" in run.get_text("openstack.services")
    assert "openstack.flavors" in run.get_ids("skip") - run.get_ids("pass")
    assert {"openstack.networks", "openstack.floating_ips", "openstack.vip_ports"} <= run.get_ids("pass")


@pytest.mark.parametrize(
    ("settings", "expected_text"),
    [
        pytest.param({"name": "other"}, "other", id="unknown-cloud"),
        pytest.param({"auth": AUTH | {"password": f"not {PASSWORD}"}}, "rejects the credentials", id="wrong-password"),
        pytest.param({"auth": AUTH | {"auth_url": f"https://{ADDRESS}:1/v3"}}, "no valid response", id="closed-port"),
        pytest.param({"auth": AUTH | {"password": None}}, "missing: password", id="no-password"),
        pytest.param({"cacert": None}, "not trusted", id="untrusted-ca"),
    ],
)
def test_failed_login_is_one_finding(cloud, settings, expected_text):
    cloud.write_clouds(**settings)
    run = run_openstack_playbook(cloud)
    assert len(run.get_findings(status="fail")) == 1
    assert run.faults == {"openstack.auth": "fail"}
    assert expected_text in run.get_text("openstack.auth")
    assert not run.get_ids("pass")
    assert_no_secret(cloud, run)


@pytest.mark.soak
def test_login_from_the_environment_and_by_an_application_credential(cloud):
    path = f"keystone/users/{cloud.user}/application_credentials"
    credential = cloud.create_resource(path, cloud.member, name="installer")
    auth = {"application_credential_id": credential["id"], "application_credential_secret": credential["secret"]}
    cloud.write_clouds(
        auth={"auth_url": AUTH["auth_url"], "project_name": "ocp", "project_domain_name": "Default", **auth}
    )
    run = run_openstack_playbook(cloud)
    assert run.faults == {}
    assert "openstack.quota" in run.get_ids("pass")
    assert credential["secret"] not in run.output
    (cloud.site.directory / "clouds.yaml").unlink()
    environment = {f"OS_{key.upper()}": value for key, value in AUTH.items()}
    run = run_openstack_playbook(cloud, environment=environment | {"OS_CACERT": "ca.pem", "OS_CLOUD": "mine"})
    assert run.faults == {}
    assert "OS_*" in run.get_text("openstack.auth", "pass")
    assert_no_secret(cloud, run)


def test_missing_credentials_fail(cloud):
    (cloud.site.directory / "clouds.yaml").unlink()
    run = run_openstack_playbook(cloud)
    assert run.status == 2
    assert run.faults == {"openstack.auth": "fail"}


def test_clouds_yaml_is_read_from_installer_host(cloud):
    cloud.site.groups["installer"] = ["helper"]
    local = cloud.site.directory / "clouds.yaml"
    cloud.site.helper.write("/etc/openstack/clouds.yaml", local.read_text())
    local.unlink()
    run = run_openstack_playbook(cloud)
    assert run.faults == {}
    assert "/etc/openstack/clouds.yaml" in run.get_text("openstack.auth", "pass")
    assert_no_secret(cloud, run)


def test_missing_openstacksdk_reports_install_command(cloud, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['openstack'] = None\n")
    run = run_openstack_playbook(cloud, environment={"PYTHONPATH": str(tmp_path)})
    assert run.faults == {"openstack.auth": "error"}
    assert "pip install 'openstacksdk" in run.get_text("openstack.auth", "error")


def test_subnet_resolvers_and_security_groups_are_repaired(cloud):
    subnet = f"neutron/subnets/{cloud.subnet}"
    cloud.update_resource(subnet, "subnet", dns_nameservers=["127.0.0.53"])
    cloud.site.install_config["compute"][0]["replicas"] = 0
    group = cloud.create_as_member("security-groups", name="lab-x7k2p-master")["id"]
    cloud.create_as_member("security-group-rules", security_group_id=group, direction="ingress", protocol="udp")
    cloud.write_clouds(cacert=None)
    variables = {"only": "openstack", "resolvers": UPSTREAM, "ca_file": "ca.pem"}

    dry_run = cloud.site.remediate("--check", "--diff", **variables)
    assert dry_run.failed == {"openstack.subnet_dns", "openstack.security_groups"}
    assert f"from 127.0.0.53 to {UPSTREAM}" in dry_run.output
    assert f"allow 22623/tcp from {TENANT}" in dry_run.output
    assert cloud.call_api("GET", subnet)["subnet"]["dns_nameservers"] == ["127.0.0.53"]

    assert_no_secret(cloud, remediate_and_assert_changed(cloud.site, "-vvv", "--diff", **variables))
    assert cloud.call_api("GET", subnet)["subnet"]["dns_nameservers"] == [UPSTREAM]
    rules = cloud.call_api("GET", f"neutron/security-groups/{group}")["security_group"]["security_group_rules"]
    assert {rule["remote_ip_prefix"] for rule in rules if rule["protocol"] == "tcp"} == {TENANT}
    assert json.dumps(rules).count('"udp"') == 1
    assert cloud.site.remediate(**variables).changes == []
