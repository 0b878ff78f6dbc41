"""Runs the scenarios of extensions/molecule, each on a site that needs its role."""

import pytest

from tests.integration.repairing import CLOUD_TEST_GROUP
from tests.lab.netboot import WWW, BootServer
from tests.lab.site import CHECKOUT
from tests.lab.vsphere import ADDRESS, NAME, PASSWORD, USER, LabVcenter


def run_molecule(site, scenario, **environment):
    site.write_inputs(install_config=str(site.directory), report_dir=str(site.directory / "preflight-report"))
    environment |= {"LAB_SITE": str(site.directory), "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections")}
    environment["MOLECULE_EPHEMERAL_DIRECTORY"] = str(site.directory / "molecule")
    process = site.run_tool(
        "molecule", "test", "--scenario-name", scenario, directory=CHECKOUT, environment=environment
    )
    print(process.stdout)
    assert process.returncode == 0
    assert process.stdout.count("PLAY RECAP") == 3


@pytest.mark.rest_in_soak
@pytest.mark.parametrize("scenario", ["preflight", "fix_dns", "fix_dhcp"])
def test_scenario_passes_on_healthy_site(site, scenario):
    run_molecule(site, scenario)


def test_fix_haproxy_adds_missing_listener(site):
    site.drop_section("ignition")
    run_molecule(site, "fix_haproxy")


def test_fix_install_config_updates_deprecated_fields(site):
    config = "networking:\n  networkType: OpenShiftSDN\n  machineCIDR: 192.0.2.0/24\n"
    site.helper.write("/var/home/root/lab/install-config.yaml", config)
    run_molecule(site, "fix_install_config")


def test_fix_boot_repairs_stale_and_unreadable_files(site):
    BootServer(site).host.run(f"echo stale > {WWW}/master.ign; chmod 600 {WWW}/rootfs.img")
    run_molecule(site, "fix_boot")


def test_fix_vsphere_sets_disk_uuid(site):
    LabVcenter(site).add_vm("master-0", uuid="")
    site.controller.write("/etc/hosts", f"{ADDRESS} {NAME}\n")
    run_molecule(
        site, "fix_vsphere", SSL_CERT_FILE=str(site.directory / "ca.pem"), VMWARE_USER=USER, VMWARE_PASSWORD=PASSWORD
    )


@pytest.mark.soak
def test_undo_reverts_balancer_repair(site):
    site.drop_section("ignition")
    assert site.remediate(only="lb").status == 0
    run_molecule(site, "undo")


@pytest.mark.soak
def test_fix_firewall_under_systemd(build):
    run_molecule(build(systemd=True), "fix_firewall")


@pytest.mark.soak
def test_remediate_under_systemd_with_rhels_paths(build):
    site = build(systemd=True)
    site.helper.run(
        "sed -i /api-int/d /var/named/example.test.zone && sed -i '/^listen ignition/,/^$/d' "
        "/etc/haproxy/haproxy.cfg && "
        "sed -i s/14400/600/ /etc/dhcp/dhcpd.conf && systemctl reload named haproxy && systemctl restart dhcpd"
    )
    run_molecule(site, "remediate")


@CLOUD_TEST_GROUP
def test_fix_ovn_sets_dns_record(cloud):
    run_molecule(cloud.site, "fix_ovn")


@CLOUD_TEST_GROUP
def test_fix_openstack_sets_subnet_resolvers(cloud):
    cloud.update_resource(f"neutron/subnets/{cloud.subnet}", "subnet", dns_nameservers=[])
    run_molecule(cloud.site, "fix_openstack", OS_CLIENT_CONFIG_FILE=str(cloud.site.directory / "clouds.yaml"))
