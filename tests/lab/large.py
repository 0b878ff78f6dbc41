"""A site with hundreds of workers, in a second network on the same L2 segment."""

import ipaddress

from . import configs
from .site import LabSite

NETWORK = ipaddress.ip_network("198.18.0.0/22")
_REVERSE = "/var/cache/bind/198.18.zone"


class Worker(configs.LabNode):
    def get_ip(self, family=4):
        return str(NETWORK[self.number])


class LargeCluster(configs.Cluster):
    def __init__(self, size):
        super().__init__(configs.make_nodes(workers=0))
        self.workers = [Worker(f"worker-{index}", "worker", 100 + index) for index in range(size - len(self.nodes))]
        self.nodes += self.workers

    def build_install_config(self):
        config = super().build_install_config()
        config["networking"]["machineNetwork"].append({"cidr": str(NETWORK)})
        return config

    def build_variables(self):
        nodes = [{"name": node.name, "role": node.role, "ip": node.get_ip(), "mac": node.mac} for node in self.nodes]
        return super().build_variables() | {"preflight_nodes": nodes}

    def render_named(self):
        files = configs.Cluster(self.get_nodes_by_role("bootstrap", "master")).render_named()
        files[_REVERSE] = files[configs.ZONE].partition("ns IN A")[0]
        files[configs.NAMED] += f'zone "18.198.in-addr.arpa" {{ type master; file "{_REVERSE}"; }};\n'
        for worker in self.workers:
            files[configs.ZONE] += f"{worker.name}.lab IN A {worker.get_ip()}\n"
            files[_REVERSE] += f"{NETWORK[worker.number].reverse_pointer}. IN PTR {worker.name}.{configs.DOMAIN}.\n"
        return files

    def render_dhcpd(self):
        global_options, _, rest = super().render_dhcpd()[configs.DHCPD].partition("subnet ")
        subnet, _, hosts = rest.partition("}\n")
        worker_subnet = (
            f"subnet {NETWORK[0]} netmask {NETWORK.netmask} {{ option routers {NETWORK[1]}; "
            f'option domain-name-servers 192.0.2.2; option domain-name "{configs.DOMAIN}"; }}\n'
        )
        return {configs.DHCPD: f"{global_options}shared-network lab {{\nsubnet {subnet}}}\n{worker_subnet}}}\n{hosts}"}


def make_large_site(size):
    site = LabSite(LargeCluster(size))
    site.switch.run(f"ip address add {NETWORK[1]}/{NETWORK.prefixlen} dev br0")
    for number, host in ((2, site.helper), (3, site.controller)):
        host.run(f"ip address add {NETWORK[number]}/{NETWORK.prefixlen} dev eth0")
    return site
