"""Tests a site that is configured only from the handover's files."""

import pytest

from tests.lab import configs
from tests.lab.configs import DHCPD, HAPROXY, REVERSE, ZONE
from tests.lab.direct import run_checks
from tests.lab.site import CHECKOUT

HANDOVER = CHECKOUT / "playbooks/handover.yml"
# Mocks of the DnsServer module, which is available only on Windows.
CMDLETS = """
function Get-DnsServerZone {
    'test', 'example.test', '2.0.192.in-addr.arpa' | % { @{ ZoneName = $_; ZoneType = 'Primary' } }
}
function Get-DnsServerResourceRecord($Name) {
    $address = @{ 'master-0.lab' = '192.0.2.11'; 'master-1.lab' = '192.0.2.99' }[$Name]
    if ($address) { @{ RecordType = 'A'; RecordData = @{ IPv4Address = $address } } }
}
function Add-DnsServerResourceRecordA($ZoneName, $Name, $IPv4Address) { "added $Name $ZoneName $IPv4Address" }
function Add-DnsServerResourceRecordPtr($ZoneName, $Name, $PtrDomainName) { "added $Name $ZoneName $PtrDomainName" }
"""


def run_handover(site):
    table = "".join(f"{node.name};{node.role};{node.get_ip()};{node.mac}\r\n" for node in site.cluster.nodes)
    (site.directory / "nodes.csv").write_text(f"\ufeffName;Role;IP address;MAC\r\n{table}")
    site.variables |= {"preflight_nodes": "nodes.csv"}
    site.controller.run("nft 'add table inet t; add chain inet t o { type filter hook output priority 0; }'")
    site.controller.run("nft 'add rule inet t o meta l4proto { tcp, udp, icmp } counter'")
    assert site.run_playbook(HANDOVER, gateway="192.0.2.1", resolvers="192.0.2.2").status == 0
    assert "packets 0 " in site.controller.run("nft list table inet t")
    return {path.name: path.read_text() for path in (site.directory / "preflight-report/handover").iterdir()}


@pytest.mark.parametrize("balancer", ["nginx", pytest.param("haproxy", marks=pytest.mark.soak)])
def test_site_built_from_handover_is_ready_and_passes_rehearsal(build, balancer):
    site = build(dns=None, dhcp=[], balancer=False)
    files = run_handover(site)
    zones = configs.Cluster([]).render_named()
    for path, name in ((ZONE, "records.zone"), (REVERSE, "reverse.zone")):
        zones[path] = "".join(line for line in zones[path].splitlines(True) if "lab" not in line) + files[name]
    site.serve(site.helper, "named", zones)
    site.serve(site.helper, "dhcpd", {DHCPD: files["dhcpd.conf"]})
    balancer_files = {
        "haproxy": {HAPROXY: files["haproxy.cfg"]},
        "nginx": {"/etc/nginx/nginx.conf": files["nginx.conf"]},
    }
    site.helper.run("mkdir -p /var/log/nginx")
    site.serve(site.helper, balancer, balancer_files[balancer])
    run = run_checks(site, rehearse=True, probe_seconds=10 if balancer == "haproxy" else 2)
    assert run.faults == ({"rehearsal.failover": "warn"} if balancer == "nginx" else {})
    assert run.report["verdict"] == "ready"
    assert "rehearsal.lb_path" in run.get_ids("pass")


def test_powershell_script_adds_only_missing_records(build):
    site = build(dns=None, dhcp=[], balancer=False)
    run_handover(site)
    (site.directory / "run.ps1").write_text(f"{CMDLETS}\n& ./preflight-report/handover/windows-dns.ps1")
    settings = {
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "HOME": str(site.directory),
    }
    process = site.run_tool(CHECKOUT / ".cache/powershell/pwsh", "-NoProfile", "run.ps1", environment=settings)
    assert process.returncode == 0, process.stdout
    assert "master-1.lab.example.test was not modified" in process.stdout, process.stdout
    assert "added *.apps.lab example.test 192.0.2.2" in process.stdout
    assert "added master-0.lab " not in process.stdout
    assert "added 11 2.0.192.in-addr.arpa master-0.lab.example.test." in process.stdout
