"""Several input sources for one site, on real daemons."""

import json

import pytest
import yaml

from tests.lab import hosts
from tests.lab.bmcs import PASSWORD, Bmcs
from tests.lab.configs import DHCPD, Cluster, make_nodes
from tests.lab.direct import remediate, run_checks


def write_agent_config(site, changes_by_name):
    """Describe the site's nodes in agent-config.yaml. A change replaces a host's `number` or any of its keys."""
    agent_hosts = []
    for node in site.cluster.nodes:
        changes = dict(changes_by_name.get(node.name, {}))
        host = hosts.make_agent_host(changes.pop("number", node.number), node.role) | {"hostname": node.name}
        host["interfaces"][0]["macAddress"] = node.mac
        agent_hosts.append(host | changes)
    (site.directory / "agent-config.yaml").write_text(
        json.dumps(hosts.make_agent_config() | {"hosts": agent_hosts}, indent=1)
    )


@pytest.fixture
def agent_site(build):
    return build(Cluster(make_nodes(workers=0, bootstrap=False)))


def test_contradicting_addresses_fail_and_are_both_probed(agent_site):
    write_agent_config(agent_site, {})
    assert run_checks(agent_site, only="config,dns").faults == {}
    write_agent_config(agent_site, {"master-1": {"number": 42}})
    agent_site.add_host("printer", 42, ssh=False)
    agent_site.add_host("camera", 12, ssh=False)
    (agent_site.directory / "nodes.yml").write_text(
        yaml.safe_dump({"preflight_nodes": agent_site.variables["preflight_nodes"]})
    )
    run = agent_site.run_preflight("-e@nodes.yml", only="config,net.node_ip_free")
    assert run.status == 2
    assert run.failed == {"config.sources"}
    (failure,) = run.get_findings("config.sources")
    assert failure["nodes"] == ["master-1"]
    assert "agent-config.yaml:" in failure["summary"]
    assert "nodes.yml:7" in failure["summary"]
    assert {finding["subject"] for finding in run.get_findings("net.node_ip_free", "warn")} == {
        "192.0.2.12",
        "192.0.2.42",
    }


def test_root_device_hints_are_checked_through_a_listed_bmc(agent_site):
    bmcs = Bmcs(agent_site, ["iDRAC"])
    bmcs.serve()
    agent_site.install_config = agent_site.cluster.build_install_config()
    agent_site.variables = agent_site.cluster.build_variables()
    agent_site.variables["preflight_nodes"][0]["bmc"] = bmcs.hosts[11]["bmc"] | {"disableCertificateVerification": True}
    write_agent_config(agent_site, {"master-0": {"rootDeviceHints": {"serialNumber": "no-such-disk"}}})
    assert "matches rootDeviceHints" in run_checks(agent_site, only="bmc").get_text("bmc.hardware", "warn")


def test_resolver_variable_does_not_hide_dhcp_resolver(site):
    site.edit(DHCPD, "domain-name-servers 192.0.2.2", "domain-name-servers 192.0.2.2, 192.0.2.53")
    run = run_checks(site, only="dns.resolver", resolvers="192.0.2.2", timeout=1)
    assert [finding["subject"] for finding in run.get_findings(status="fail")] == ["192.0.2.53"]


def test_dhcpd_gets_the_mac_of_the_nic(site):
    worker = site.cluster.nodes[-1]
    site.drop_lines(DHCPD, worker.mac)
    rows = [
        f"{node.name},{node.role},{node.get_ip()},{node.mac},d0:94:66:00:00:{node.number}"
        for node in site.cluster.nodes
    ]
    (site.directory / "nodes.csv").write_text("\n".join(["Name,Role,IP,NIC1 MAC,MAC (iDRAC)", *rows]))
    remediate(site, nodes="nodes.csv", only="dhcp")
    assert worker.mac in site.helper.read(DHCPD)
    assert "d0:94:66" not in site.helper.read(DHCPD)


def test_shifted_password_reaches_no_output(site):
    table = f"Name,Role,IP,iDRAC password,MAC,Rack\nmaster-0,master,192.0.2.11,,{PASSWORD},52:54:00:00:00:11\n"
    (site.directory / "nodes.csv").write_text(table)
    run = site.run_preflight("-vvv", nodes="nodes.csv")
    assert "nodes.csv:2: column 5 (MAC)" in run.output
    assert PASSWORD not in run.output
