"""Real Keystone, Neutron, nova-api and OVN, with a project that is ready for an install and two guests on OVN ports.

The site's network is the external network. Glance, Cinder and Swift exist only in the service catalog.
"""

import json
import shlex
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import configs, daemons
from .certificates import Certificate
from .network import wait_until

ADDRESS = "192.0.2.20"
PASSWORD = "{{ never }} in 'any' output"
TENANT = "198.51.100.0/24"
API_VIP = "198.51.100.5"
UPSTREAM = "198.51.100.53"
AUTH = {"auth_url": f"https://{ADDRESS}:15000/v3", "username": "member", "password": PASSWORD, "project_name": "ocp",
        "user_domain_name": "Default", "project_domain_name": "Default"}  # fmt: skip
_SOURCES = Path(__file__).with_name("openstack")
_ROOTS = {"keystone": "5000/v3", "neutron": "9696/v2.0", "nova": "8774/v2.1"}
_FLAVORS = {"tiny": (1, 512, 1), "small": (2, 8192, 100), "large": (4, 16384, 100)}


class LabCloud:
    def __init__(self, site):
        self.site = site
        self.host = site.add_host("cloud", 20)
        self.cleanup = ExitStack()
        self._start()
        self._make_project()
        self._make_networks()
        self.guest = self._connect_guest(site.add_host("guest", 7), "198.51.100.10")
        self.upstream = self._connect_guest(site.add_host("upstream", 8, ssh=False), UPSTREAM)
        self.serve_upstream()
        wait_until(lambda: self.guest.is_successful(f"dig +time=1 @{UPSTREAM} api.{configs.DOMAIN}"), "OVN's flows")
        self.switch = f"neutron-{self.network}"

    def _start(self):
        authority = Certificate("cloud")
        certificate = Certificate(ADDRESS, authority, [ADDRESS])
        self.host.run("mkdir /var/cloud && mount -t tmpfs cloud /var/cloud")
        self.host.write("/var/cloud/tls.pem", certificate.pem + certificate.key_pem)
        (self.site.directory / "ca.pem").write_text(authority.pem)
        self.host.run(f"{_SOURCES}/ovn.sh")
        for name in _ROOTS:
            self.host.spawn(f"{_SOURCES}/start.sh {name}")
        for name, root in _ROOTS.items():
            port = 10000 + int(root.partition("/")[0])
            try:
                wait_until(lambda port=port: self.host.is_listening("tcp", port), name, 600)
            except TimeoutError as error:
                raise RuntimeError(self.host.read("/run/spawned.log")[-5000:]) from error

    def _log_in(self, user, password, project):
        domain = {"domain": {"id": "default"}}
        identity = {"methods": ["password"], "password": {"user": {"name": user, "password": password, **domain}}}
        body = {"auth": {"identity": identity, "scope": {"project": {"name": project, **domain}}}}
        return self.call_api("POST", "keystone/auth/tokens", body, token="none")["secret"]

    def _make_project(self):
        self.admin = self._log_in("admin", "admin", "admin")
        self.project = self.create_resource("keystone/projects", name="ocp")["id"]
        self.user = self.create_resource("keystone/users", name="member", password=PASSWORD)["id"]
        role = self.call_api("GET", "keystone/roles?name=member")["roles"][0]["id"]
        self.call_api("PUT", f"keystone/projects/{self.project}/users/{self.user}/roles/{role}")
        self.endpoints = {}
        absent = dict.fromkeys(["image", "object-store", "block-storage"], "1")
        for kind, root in {"network": "19696", "compute": "18774/v2.1", **absent}.items():
            service = self.create_resource("keystone/services", type=kind)["id"]
            endpoint = {"interface": "public", "url": f"https://{ADDRESS}:{root}", "region_id": "RegionOne"}
            self.endpoints[kind] = self.create_resource("keystone/endpoints", service_id=service, **endpoint)["id"]
        self.member = self._log_in("member", PASSWORD, "ocp")
        for name, (vcpus, ram, disk) in _FLAVORS.items():
            self.create_resource("nova/flavors", name=name, vcpus=vcpus, ram=ram, disk=disk)
        self.call_api("PUT", f"nova/os-quota-sets/{self.project}", {"quota_set": {"cores": -1, "ram": 200000}})

    def _make_networks(self):
        flat = {"router:external": True, "provider:network_type": "flat", "provider:physical_network": "site"}
        external = self.create_resource("neutron/networks", name="public", **flat)["id"]
        self.create_resource(
            "neutron/subnets", network_id=external, cidr=configs.NETWORK[4], ip_version=4, enable_dhcp=False
        )
        ownership = {"floating_network_id": external, "project_id": self.project}
        self.floating_ips = [
            self.create_resource("neutron/floatingips", floating_ip_address=f"192.0.2.{number}", **ownership)["id"]
            for number in (5, 6)
        ]
        self.network = self.create_as_member("networks", name="nodes", port_security_enabled=False)["id"]
        pools = [{"start": "198.51.100.100", "end": "198.51.100.200"}]
        self.subnet = self.create_as_member(
            "subnets", name="nodes", network_id=self.network, cidr=TENANT, ip_version=4, allocation_pools=pools,
            dns_nameservers=[UPSTREAM],
        )["id"]  # fmt: skip
        gateway = {"network_id": external, "external_fixed_ips": [{"ip_address": "192.0.2.250"}]}
        router = self.create_resource("neutron/routers", project_id=self.project, external_gateway_info=gateway)["id"]
        self.call_api("PUT", f"neutron/routers/{router}/add_router_interface", {"subnet_id": self.subnet})
        self.cleanup.pop_all()

    def _connect_guest(self, guest, address):
        port = self.create_port(address, device_owner="compute:nova", **{"binding:host_id": "chassis"})
        self.cleanup.pop_all()
        # Each host has its own PID namespace, so the veth pair is created on the switch, which sees both.
        self.site.switch.run(f"ip link add {guest.name} netns {self.host.pid} type veth peer eth1 netns {guest.pid}")
        guest.run(f"ip link set eth1 address {port['mac_address']} up && ip address add {address}/24 dev eth1")
        # The userspace datapath does not complete offloaded checksums.
        guest.run("ethtool -K eth1 tx off")
        self.host.run(f"ip link set {guest.name} up")
        self.host.run(
            f"ovs-vsctl add-port br-int {guest.name} -- set Interface {guest.name} external_ids:iface-id={port['id']}"
        )
        return guest

    def call_api(self, method, path, body=None, token=None):
        """Call `path`, which starts with the service name. Without `token`, act as the administrator."""
        service, _, rest = path.partition("/")
        command = [_SOURCES / "call.py", method, f"http://127.0.0.1:{_ROOTS[service]}/{rest}", token or self.admin]
        return json.loads(
            self.host.run(shlex.join(["/usr/bin/python3", *map(str, command)]), stdin=json.dumps(body) if body else "")
        )

    def create_resource(self, path, token=None, **fields):
        """Create a resource at `path`, and delete it after the test."""
        kind = path.rpartition("/")[2][:-1].replace("-", "_")
        resource = self.call_api("POST", path, {kind: fields}, token)[kind]
        self.cleanup.callback(self.call_api, "DELETE", f"{path}/{resource['id']}")
        return resource

    def create_as_member(self, kind, **fields):
        return self.create_resource(f"neutron/{kind}", self.member, **fields)

    def create_port(self, address, **fields):
        defaults = {"network_id": self.network, "project_id": self.project, "fixed_ips": [{"ip_address": address}]}
        return self.create_resource("neutron/ports", **defaults, **fields)

    def update_resource(self, path, kind, method="PUT", **fields):
        """Set `fields` on the resource at `path`, and restore them after the test."""
        old = self.call_api("GET", path)[kind]
        self.cleanup.callback(self.call_api, method, path, {kind: {key: old[key] for key in fields if key != "force"}})
        self.call_api(method, path, {kind: fields})

    def serve_upstream(self, *records):
        """Start the nodes' resolver with api, *.apps and `records`, but without api-int."""
        lines = ["no-resolv", "user=root", "local=/example.test/", f"address=/apps.{configs.DOMAIN}/192.0.2.6"]
        lines += [f"local=/apps.{configs.DOMAIN}/"]
        lines += [f"host-record={record}" for record in (f"api.{configs.DOMAIN},192.0.2.5", *records)]
        self.upstream.write(configs.DNSMASQ, "\n".join(lines) + "\n")
        self.upstream.run("/etc/init.d/dnsmasq stop; true")
        daemons.start_daemon(self.upstream, "dnsmasq")

    def add_dns_row(self, key, address, attached=True):
        attach = f"-- add Logical_Switch {self.switch} dns_records @row" if attached else ""
        return self.host.run(
            f'ovn-nbctl --wait=hv -- --id=@row create DNS \'records:"{key}"="{address}"\' {attach}'
        ).strip()

    def list_dns_rows(self):
        return self.host.run("ovn-nbctl list DNS")

    def resolve_name(self, name):
        """Resolve `name` without EDNS, as a guest's C library does."""
        self.host.run("ovn-nbctl --wait=hv sync")
        return self.guest.run(f"dig +short +noedns @{UPSTREAM} {name}").split()

    def sync_ovn_database(self):
        tool = '"$GROUNDCREW_LAB_PACKAGES/../openstack/bin/neutron-ovn-db-sync-util"'
        self.host.run(f"{tool} --config-file /var/cloud/neutron.conf --ovn-neutron_sync_mode repair", seconds=600)

    def write_clouds(self, name="mine", **settings):
        entry = {"auth": AUTH, "cacert": str(self.site.directory / "ca.pem"), "region_name": "RegionOne", **settings}
        (self.site.directory / "clouds.yaml").write_text(json.dumps({"clouds": {name: entry}}, indent=1))

    @contextmanager
    def isolate_test(self):
        site = self.site
        self.section = {"cloud": "mine", "externalNetwork": "public", "machinesSubnet": self.subnet}
        self.section |= {"apiFloatingIP": "192.0.2.5", "ingressFloatingIP": "192.0.2.6"}
        self.section["defaultMachinePlatform"] = {"type": "large"}
        site.install_config = site.cluster.build_install_config() | {"platform": {"openstack": self.section}}
        site.install_config["controlPlane"]["replicas"] = site.install_config["compute"][0]["replicas"] = 3
        site.install_config["networking"]["machineNetwork"] = [{"cidr": TENANT}]
        site.variables = {"preflight_version": "4.16"}
        site.groups = {"ovn_central": ["cloud"]}
        site.groups["preflight_vantage"] = ["guest"]
        self.write_clouds()
        with self.cleanup:
            self.cleanup.callback(self.serve_upstream)
            self.cleanup.callback(self.host.run, "ovn-nbctl --wait=hv --all destroy DNS")
            yield
