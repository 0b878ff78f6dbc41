"""The config files of a healthy site, in the style of hand-written ones."""

import ipaddress
import json
from dataclasses import dataclass, field

DOMAIN = "lab.example.test"
HELPER = {4: "192.0.2.2", 6: "2001:db8::2"}
NETWORK = {4: "192.0.2.0/24", 6: "2001:db8::/64"}
PODS = {4: {"cidr": "10.128.0.0/14", "hostPrefix": 23}, 6: {"cidr": "fd01::/48", "hostPrefix": 64}}
_SERVICE_NETWORK = {4: "172.30.0.0/16", 6: "fd02::/112"}
PULL_SECRET = "bGFiLXVzZXI6bmV2ZXItaW4tYW55LW91dHB1dA=="
SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILE8zAT00L8xJgwOxG4KV90GhqnHsN5Se8froqKDkHDY core@lab"
STATS_PASSWORD = "stats-never-in-any-output"
TSIG_SECRET = "dHNpZy1uZXZlci1pbi1hbnktb3V0cHV0LTAxMjM0NTY3OA=="

ZONE = "/var/cache/bind/example.test.zone"
REVERSE = "/var/cache/bind/192.0.2.zone"
REVERSE6 = "/var/cache/bind/2001-db8.zone"
NAMED = "/etc/bind/named.conf"
HAPROXY = "/etc/haproxy/haproxy.cfg"
DHCPD = "/etc/dhcp/dhcpd.conf"
DHCPD6 = "/etc/dhcp/dhcpd6.conf"
KEA = "/etc/kea/kea-dhcp4.conf"
KEA6 = "/etc/kea/kea-dhcp6.conf"
DNSMASQ = "/etc/dnsmasq.conf"


@dataclass(frozen=True)
class LabNode:
    name: str
    role: str
    number: int

    @property
    def mac(self):
        if self.number < 100:
            # Decimal digits, so that the MAC ends like the IP address.
            return f"52:54:00:00:00:{self.number:02}"
        return f"52:54:00:01:{self.number >> 8:02x}:{self.number & 255:02x}"

    def get_ip(self, family=4):
        return f"192.0.2.{self.number}" if family == 4 else f"2001:db8::{self.number}"


def make_nodes(masters=3, workers=2, infra=0, bootstrap=True):
    nodes = [LabNode("bootstrap", "bootstrap", 10)] if bootstrap else []
    nodes += [LabNode(f"master-{index}", "master", 11 + index) for index in range(masters)]
    nodes += [LabNode(f"worker-{index}", "worker", 21 + index) for index in range(workers)]
    nodes += [LabNode(f"infra-{index}", "infra", 31 + index) for index in range(infra)]
    return nodes


def _format_address(host_number, family):
    return LabNode("", "", host_number).get_ip(family)


@dataclass
class Cluster:
    nodes: list = field(default_factory=make_nodes)
    families: tuple = (4,)
    # The host numbers of the addresses of api and *.apps.
    api: int = 2
    apps: int = 2

    def get_nodes_by_role(self, *roles):
        return [node for node in self.nodes if node.role in roles]

    def get_addresses(self, number):
        return [_format_address(number, family) for family in self.families]

    def get_host_numbers(self):
        endpoints = {"api": self.api, "api-int": self.api, "*.apps": self.apps}
        return endpoints | {node.name: node.number for node in self.nodes}

    def build_install_config(self):
        return {
            "apiVersion": "v1",
            "baseDomain": "example.test",
            "metadata": {"name": "lab"},
            "compute": [{"name": "worker", "replicas": 0}],
            "controlPlane": {"name": "master", "replicas": len(self.get_nodes_by_role("master"))},
            "networking": {
                "networkType": "OVNKubernetes",
                "machineNetwork": [{"cidr": NETWORK[family]} for family in self.families],
                "clusterNetwork": [dict(PODS[family]) for family in self.families],
                "serviceNetwork": [_SERVICE_NETWORK[family] for family in self.families],
            },
            "platform": {"none": {}},
            "pullSecret": json.dumps({"auths": {"registry.example.test": {"auth": PULL_SECRET}}}),
            "sshKey": SSH_KEY,
        }

    def build_variables(self):
        return {
            "preflight_nodes": [
                {"name": node.name, "role": node.role, "ip": self.get_addresses(node.number), "mac": node.mac}
                for node in self.nodes
            ],
            "preflight_api_address": self.get_addresses(self.api),
            "preflight_ingress_address": self.get_addresses(self.apps),
        }

    def render_haproxy(self):
        routers = (
            self.get_nodes_by_role("infra") or self.get_nodes_by_role("worker") or self.get_nodes_by_role("master")
        )
        text = (
            "global\n    maxconn 200\n    stats socket /run/haproxy/admin.sock mode 600 level admin\n\n"
            "defaults\n    mode http\n    timeout connect 5s\n    timeout client 1m\n    timeout server 1m\n\n"
            f"listen stats\n    bind 127.0.0.1:9000\n    stats enable\n    stats auth admin:{STATS_PASSWORD}\n"
        )
        for name, port, members in (
            ("api", 6443, self.get_nodes_by_role("bootstrap", "master")),
            ("ignition", 22623, self.get_nodes_by_role("bootstrap", "master")),
            ("https", 443, routers),
            ("http", 80, routers),
        ):
            text += f"\nlisten {name}\n    bind {':::' if 6 in self.families else '*:'}{port}\n    mode tcp\n"
            options = "check inter 1s"
            if port == 6443:
                text += "    option httpchk GET /readyz HTTP/1.0\n"
                options += " check-ssl verify none"
            for node in members:
                text += f"    server {node.name} {node.get_ip(self.families[0])}:{port} {options}\n"
        return {HAPROXY: text}

    def render_named(self):
        header = (
            "$TTL 300\n@ IN SOA ns.example.test. admin.example.test. (\n    2024010100 ; serial\n"
            "    3600 600 86400 60 )\n  IN NS ns.example.test.\n"
        )
        files = {ZONE: header + "ns IN A 192.0.2.2\n"}
        zones = {"example.test": ZONE}
        for family in self.families:
            origin = ipaddress.ip_network(NETWORK[family])[0].reverse_pointer.split(".", 1 if family == 4 else 16)[-1]
            path = REVERSE if family == 4 else REVERSE6
            zones[origin] = path
            files[path] = header
            for name, number in self.get_host_numbers().items():
                address = _format_address(number, family)
                files[ZONE] += f"{name}.lab IN {'A' if family == 4 else 'AAAA'} {address}\n"
                owner = ipaddress.ip_address(address).reverse_pointer.removesuffix("." + origin)
                if name != "*.apps":
                    files[path] += f"{owner} IN PTR {name}.{DOMAIN}.\n"
        files[NAMED] = (
            'options {\n    directory "/var/cache/bind";\n    listen-on-v6 { any; };\n    recursion no;\n'
            "    notify no;\n    dnssec-validation no;\n};\ncontrols { };\n"
            f'key "update" {{ algorithm hmac-sha256; secret "{TSIG_SECRET}"; }};\n'
        ) + "".join(
            f'zone "{name}" {{\n    type master;\n    file "{path.rpartition("/")[2]}";\n}};\n'
            for name, path in zones.items()
        )
        return files

    def render_dhcpd(self):
        text = (
            "authoritative;\ndefault-lease-time 14400;\nmax-lease-time 14400;\n\n"
            "subnet 192.0.2.0 netmask 255.255.255.0 {\n"
            "    option routers 192.0.2.1;\n    option domain-name-servers 192.0.2.2;\n"
            f'    option domain-name "{DOMAIN}";\n    range 192.0.2.100 192.0.2.150;\n}}\n'
        )
        for node in self.nodes:
            text += f"host {node.name} {{ hardware ethernet {node.mac}; fixed-address {node.get_ip()}; }}\n"
        return {DHCPD: text}

    def render_dhcpd6(self):
        text = (
            "default-lease-time 14400;\nsubnet6 2001:db8::/64 {\n    option dhcp6.name-servers 2001:db8::2;\n"
            "    range6 2001:db8::100 2001:db8::150;\n}\n"
        )
        for node in self.nodes:
            identifier = f"host-identifier option dhcp6.client-id 00:03:00:01:{node.mac}"
            text += f"host {node.name} {{ {identifier}; fixed-address6 {node.get_ip(6)}; }}\n"
        return {DHCPD6: text}

    def render_kea(self, family=4):
        if family == 4:
            path = KEA
            options = {"routers": "192.0.2.1", "domain-name-servers": HELPER[4]}
            reservations = [{"hw-address": node.mac, "ip-address": node.get_ip()} for node in self.nodes]
        else:
            path = KEA6
            options = {"dns-servers": HELPER[6]}
            reservations = [{"hw-address": node.mac, "ip-addresses": [node.get_ip(6)]} for node in self.nodes]
        subnet = {
            "id": 1,
            "subnet": NETWORK[family],
            "interface": "eth0",
            "pools": [{"pool": f"{_format_address(100, family)} - {_format_address(150, family)}"}],
            "option-data": [{"name": name, "data": data} for name, data in options.items()],
            "reservations": reservations,
        }
        server = {
            "interfaces-config": {"interfaces": ["eth0"]},
            "lease-database": {"type": "memfile"},
            "valid-lifetime": 14400,
            f"subnet{family}": [subnet],
        }
        return {path: "// The lab's network.\n" + json.dumps({f"Dhcp{family}": server}, indent=2) + "\n"}

    def render_dnsmasq(self, dns=True, dhcp=True):
        lines = ["no-resolv", "user=root", "dhcp-leasefile=/var/lib/misc/dnsmasq.leases"]
        if dns:
            lines += ["local=/example.test/", f"local=/apps.{DOMAIN}/"]
            lines += [f"address=/apps.{DOMAIN}/{address}" for address in self.get_addresses(self.apps)]
            for name, number in self.get_host_numbers().items():
                if name != "*.apps":
                    lines.append(f"host-record={name}.{DOMAIN},{','.join(self.get_addresses(number))}")
        else:
            lines += ["port=0", "dhcp-option=option:dns-server,192.0.2.2"]
        if dhcp:
            lines += ["dhcp-range=192.0.2.100,192.0.2.150,4h", "dhcp-option=option:router,192.0.2.1"]
            if 6 in self.families:
                lines.append("dhcp-range=2001:db8::100,2001:db8::150,64,4h")
            for node in self.nodes:
                ipv6_field = f",[{node.get_ip(6)}]" if 6 in self.families else ""
                lines.append(f"dhcp-host={node.mac},{node.get_ip()}{ipv6_field}")
        return {DNSMASQ: "\n".join(lines) + "\n"}
