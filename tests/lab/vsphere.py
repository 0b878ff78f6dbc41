"""A vSphere site: VMware's simulator, its ESXi hosts' port 443, and a corporate resolver with their records."""

import json
import sys
from pathlib import Path

from . import configs, daemons
from .certificates import Certificate

NAME = "vcenter.corp.test"
ADDRESS = "192.0.2.40"
CORPORATE = "192.0.2.53"
USER = "installer@vsphere.local"
PASSWORD = "{{ never }} in 'any' output"
ESXI = [f"dc0-c{cluster}-h{host}.corp.test" for cluster in (0, 1) for host in (0, 1)]
RECORDS = {NAME: ADDRESS, **dict.fromkeys(ESXI, "192.0.2.41")}
_SOURCES = Path(__file__).with_name("vcsim")
VIPS = {"apiVIPs": ["192.0.2.5"], "ingressVIPs": ["192.0.2.6"]}


def make_failure_domain(number=0, **topology):
    default_topology = {
        "datacenter": "DC0",
        "computeCluster": f"/DC0/host/DC0_C{number}",
        "datastore": "/DC0/datastore/LocalDS_0",
    }
    domain = {"name": f"domain-{number}", "region": "east", "zone": f"zone-{number}", "server": NAME}
    return {**domain, "topology": {**default_topology, "networks": ["DC0_DVPG0"], **topology}}


def make_platform_section(**overrides):
    vcenter = {"server": NAME, "user": USER, "password": PASSWORD, "datacenters": ["DC0"]}
    return {"vcenters": [vcenter], "failureDomains": [make_failure_domain()], **overrides}


def start_tls_server(host, certificate, authority):
    host.write("/etc/vcenter/tls.pem", certificate.pem + certificate.key_pem)
    host.write("/etc/vcenter/ca.pem", authority.pem)
    host.write("/etc/vcenter/rules.json", json.dumps({"page": 5, "withheld": {}}))
    host.write("/etc/vcenter/front.py", (_SOURCES / "front.py").read_text())
    host.run("/etc/init.d/vcenter-front stop; true")
    daemons.start_daemon(host, "vcenter-front")


def add_corporate_resolver(site):
    """Add the installer host's resolver, which resolves vCenter, the ESXi hosts and the cluster's names."""
    host = site.add_host("corporate", 53, ssh=False)
    lines = ["no-resolv", "user=root", "local=/corp.test/", "server=/example.test/192.0.2.2"]
    lines += [f"host-record={name},{address}" for name, address in RECORDS.items()]
    site.serve(host, "dnsmasq", {configs.DNSMASQ: "\n".join(lines) + "\n"})
    site.controller.write("/etc/resolv.conf", f"nameserver {CORPORATE}\n")
    return host


class LabVcenter:
    """A simulated vCenter that the site's install-config uses. It is trusted through preflight_ca_file."""

    def __init__(self, site, vips=VIPS, **settings):
        self.site = site
        self.authority = Certificate("vmca")
        self.host = site.add_host("vcenter", 40, ssh=False)
        self.esxi = site.add_host("esxi", 41, ssh=False)
        added_privileges = ["Cns.Searchable", "StorageProfile.View", "InventoryService.Tagging.ObjectAttachable"]
        defaults = {"User": USER, "Password": PASSWORD, "Version": "8.0.2", "EsxiVersion": "8.0.2", "Clusters": 1}
        defaults |= {"Machines": 1, "FreeGB": 4000, "Privileges": added_privileges}
        self.host.write("/etc/vcenter/simulator.json", json.dumps(defaults | settings))
        daemons.start_daemon(self.host, "vcsim")
        start_tls_server(self.host, Certificate(NAME, self.authority, [NAME]), self.authority)
        start_tls_server(self.esxi, Certificate("esxi", self.authority, ESXI), self.authority)
        self.section = make_platform_section(**vips)
        site.install_config["platform"] = {"vsphere": self.section}
        site.install_config["controlPlane"]["replicas"] = 3
        site.install_config["compute"][0]["replicas"] = 3 if vips else 0
        (site.directory / "ca.pem").write_text(self.authority.pem)
        site.variables |= {"preflight_ca_file": "ca.pem", "preflight_version": "4.15"}

    @property
    def topology(self):
        return self.section["failureDomains"][0]["topology"]

    def set_proxy_rules(self, **rules):
        """Map API methods to "hang", a fault name or an HTTP status. Also accepts `page`, and `withheld` by type."""
        self.host.write(
            "/etc/vcenter/rules.json", json.dumps(json.loads(self.host.read("/etc/vcenter/rules.json")) | rules)
        )

    def drain_calls(self):
        """Return the API calls since the previous drain."""
        return self.host.run("cat /run/calls; : > /run/calls").splitlines()

    def run_admin_script(self, code):
        """Run Python `code` directly against the simulator, with the names of vcsim/administration.py."""
        prelude = (_SOURCES / "administration.py").read_text()
        return self.host.run(f"{sys.executable} -", stdin=prelude + code).strip()

    def add_vm(self, name, **settings):
        self.run_admin_script(f"add_vm({name!r}, {configs.PULL_SECRET!r}, **{settings!r})")

    def attach_tag(self, *arguments):
        self.run_admin_script(f"tag(*{arguments!r})")
