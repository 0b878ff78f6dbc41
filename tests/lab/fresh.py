"""A helper whose daemons are installed but not started, with their packages' default configuration."""

from . import daemons
from .configs import DHCPD, DNSMASQ, HAPROXY, KEA, NAMED, LabNode

# RHEL's defaults, where they differ from Debian's.
RHEL = {
    "/etc/named.conf": """options {
\tlisten-on port 53 { 127.0.0.1; };
\tlisten-on-v6 port 53 { ::1; };
\tdirectory \t"/var/cache/bind";
\tallow-query     { localhost; };
\trecursion yes;
};
include "/etc/bind/named.conf.default-zones";
""",
    DHCPD: "#\n# See dhcpd.conf(5).\n#\n",
    DNSMASQ: "user=root\ninterface=lo\nbind-interfaces\nconf-dir=/etc/dnsmasq.d,.rpmnew\n",
    HAPROXY: """global
    maxconn     400
    stats socket /var/lib/haproxy/stats
defaults
    mode http
    option httplog
    option forwardfor except 127.0.0.0/8
    timeout connect 10s
    timeout client 1m
    timeout server 1m
frontend main
    bind *:5000
    default_backend app
backend app
    server app1 127.0.0.1:5001 check
""",
}
_CONFIG_PATHS = {"named": NAMED, "dnsmasq": DNSMASQ, "dhcpd": DHCPD, "kea-dhcp4": KEA, "haproxy": HAPROXY}


def install_daemons(site, *names, rhel=False):
    helper = site.helper
    helper.write(DNSMASQ, "# Only comments.\n")
    helper.write("/etc/default/isc-dhcp-server", 'INTERFACESv4=""\nINTERFACESv6=""\n')
    helper.run("rndc-confgen -a -u bind; rm /etc/kea/kea-dhcp6.conf /etc/dhcp/dhcpd6.conf /etc/init.d/{isc,kea}*")
    if rhel:
        helper.run("rm /etc/default/isc-dhcp-server")
        for path, text in RHEL.items():
            helper.write(path.replace("/etc/named.conf", NAMED), text)
    for name, path in _CONFIG_PATHS.items():
        if name in names:
            daemons.install_daemon(helper, name)
        else:
            helper.path(path).unlink()
    site.variables |= {"preflight_gateway": "192.0.2.1", "preflight_start_services": True}


def set_cluster_plan(site, name, address, nodes):
    """Set the inputs of `site` to the cluster `name` with `nodes`. `address` is the host number of api and *.apps."""
    site.install_config["metadata"]["name"] = name
    site.variables |= {
        "preflight_nodes": [
            {"name": node.name, "role": node.role, "ip": node.get_ip(), "mac": node.mac} for node in nodes
        ],
        "preflight_api_address": LabNode("", "", address).get_ip(),
        "preflight_ingress_address": LabNode("", "", address).get_ip(),
    }
