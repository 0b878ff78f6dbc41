"""A sample file for each parser, and a function that reads any of them."""

from pathlib import Path

from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.bind import config as bind
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.dhcpd import config as isc
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.dnsmasq import dhcp_config as dnsmasq
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.dnsmasq import dns_config as dnsmasq_dns
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.dnsmasq import syntax as dnsmasq_syntax
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.haproxy import proxies
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.haproxy import syntax as haproxy_syntax
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.kea import config as kea
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.kea import syntax as kea_syntax
from ansible_collections.groundcrew.openshift.plugins.module_utils._dns.zones import load_zone
from ansible_collections.groundcrew.openshift.plugins.module_utils._models import routing
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.dhcp import DhcpServer
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.dns import DnsServer, Zone
from ansible_collections.groundcrew.openshift.plugins.module_utils._parsing import braces, zonefile
from ansible_collections.groundcrew.openshift.plugins.module_utils._parsing.source import (
    ConfigError,
    ConfigFiles,
    SourceLocation,
    encode_text,
)
from ansible_collections.groundcrew.openshift.plugins.module_utils._system.daemon import DaemonStatus
from ansible_collections.groundcrew.openshift.plugins.module_utils._system.network import LocalAddress

from tests.lab.configs import PULL_SECRET, SSH_KEY

MAC = "52:54:00:00:00:01"
LOCAL_ADDRESSES = [
    LocalAddress("eth0", "192.0.2.2", "192.0.2.0/24"),
    LocalAddress("eth0", "2001:db8::2", "2001:db8::/64"),
]
SOA = "@ 1h IN SOA ns root ( 7 ; serial\n  1d 2h 4w 1h )\n"
SAMPLES = {
    "haproxy": """global
  setenv PORT 6443
defaults base # café
  mode tcp
  default-server check inter 1s
frontend api from base
  bind ":${PORT}",[::]:443-444 v6only
  acl ours req.ssl_sni -i -m reg ^api\\.lab
  tcp-request content reject if !{ src 192.0.2.0/24 }
  use_backend api if ours { dst_port ge 443 } || FALSE
backend api
  option httpchk GET /readyz
  server m0 192.0.2.10:6443 weight 1 fall 2
""",
    "dhcpd": f"""default-lease-time 600; # café
option domain-search "a.test", "b.test";
shared-network lab {{
  subnet 192.0.2.0 netmask 255.255.255.0 {{
    if exists user-class {{ option routers 192.0.2.1; }}
    pool {{ deny unknown-clients; range 192.0.2.100 192.0.2.110; }}
  }}
}}
group {{ use-host-decl-names on; host m0 {{ hardware ethernet {MAC}; fixed-address 192.0.2.10; }} }}
""",
    "kea": f"""{{ "Dhcp4": {{ // café
  "valid-lifetime": 600, /* short */ "reservations-global": true,
  "reservations": [ {{ "client-id": "01:02:03", "ip-address": "192.0.2.11" }} ],
  "subnet4": [ {{ "subnet": "192.0.2.0/24", "pools": [ {{ "pool": "192.0.2.100 - 192.0.2.110" }} ],
    "option-data": [ {{ "name": "routers", "data": "192.0.2.1" }} ],
    "reservations": [ {{ "hw-address": "{MAC}", "ip-address": "192.0.2.10", "hostname": "m0" }} ] }} ]
}} }}
""",
    "dnsmasq": f"""domain=lab.test,192.0.2.1,192.0.2.50 # café
dhcp-range=set:lab,192.0.2.100,192.0.2.110,255.255.255.0,12h
dhcp-range=::100,::110,constructor:eth0,64,1h
dhcp-option=tag:lab,option:router,192.0.2.1
dhcp-option=15,"lab.test"
dhcp-host={MAC},192.0.2.10,[::10],m0,infinite
address=/apps.lab.test/192.0.2.2
host-record=api.lab.test,192.0.2.2,60
server=/corp.test/192.0.2.53#5353
""",
    "named": """options { directory "/zones"; forwarders { 192.0.2.53; }; }; // café
acl lab { !192.0.2.9; 192.0.2/24; };
view in { match-clients { lab; key k; }; /* ours */
  zone "lab.test" IN { type master; file "lab"; allow-update { none; }; };
};
""",
    "zone": f"""$TTL 1h
{SOA}  NS ns ; café
api 60 IN A 192.0.2.2
  AAAA 2001:db8::2
$GENERATE 0-2 m${{0,2,d}} A 192.0.2.${{10}}
text TXT "a;b"
$ORIGIN apps
* CNAME api.lab.test.
""",
}
PATTERNS = {
    "haproxy": haproxy_syntax.TOKENS,
    "dhcpd": braces.DHCPD,
    "kea": kea_syntax.TOKENS,
    "dnsmasq": dnsmasq_syntax.TOKENS,
    "named": braces.NAMED,
    "zone": zonefile.TOKENS,
}


def read_config(kind: str, root: Path, text: str, **other_files: str):
    """Parse `text` as the file /main of the daemon `kind`, with `root` as the root of the file system."""
    for name, content in {"main": text, **other_files}.items():
        (root / name).write_bytes(encode_text(content))
    files = ConfigFiles(str(root), "/")
    dhcp_server = DhcpServer(DaemonStatus(kind), 4)
    dns_server = DnsServer(DaemonStatus(kind, config=["/main"]))
    if kind == "haproxy":
        parsed_proxies = proxies.build_proxies(haproxy_syntax.parse_sections([files.read_file("main")], {}), files)
        routing.find_route(parsed_proxies, routing.IncomingConnection("192.0.2.2", 6443, "api.lab.test", "192.0.2.10"))
        return parsed_proxies
    if kind == "zone":
        zone = Zone("lab.test", "primary", SourceLocation("/main", 1), file="/main")
        load_zone(zone, files)
        if zone.read_error:
            raise ConfigError(zone.read_error.location, zone.read_error.message)
        return zone
    if kind == "named":
        bind.populate_server(dns_server, braces.load_statements(files, "main", braces.NAMED), files)
        return dns_server
    if kind == "dnsmasq":
        options = dnsmasq_syntax.load_options(files, ["-C", "/main"])
        dnsmasq.DnsmasqDhcpConfig(options, LOCAL_ADDRESSES, {}).populate_server(dhcp_server)
        dnsmasq_dns.populate_server(dns_server, options, files)
        return dhcp_server, dns_server
    if kind == "kea":
        kea.KeaConfig(kea_syntax.load_document(files, "main"), 4).populate_server(dhcp_server)
    else:
        isc.DhcpdConfig(
            files.read_file("main"), braces.load_statements(files, "main", braces.DHCPD), 4
        ).populate_server(dhcp_server)
    return dhcp_server


SECRETS = (PULL_SECRET, "vcenter7secret7", "proxy7secret7")
INSTALL_CONFIG = f"""# The lab, as of May.
apiVersion: v1
baseDomain: example.test
metadata:
  name: lab
compute:
- name: worker
  replicas: 2
controlPlane: {{name: master, replicas: 3}}
networking:
  networkType: "OpenShiftSDN"  # from the old guide
  machineCIDR: 192.0.2.0/24
  clusterNetworks:
  # IPv6 pods
  - cidr: fd01::/48
    hostPrefix: 64
  - cidr: 10.128.0.0/14  # IPv4 pods
    hostSubnetLength: 9
  serviceNetwork: [fd02::/112, '172.30.0.0/16']
proxy:
  httpsProxy: http://lab:proxy7secret7@proxy.example.test:3128
  noProxy: 'corp.test'
platform:
  vsphere:
    vCenter: vcenter.corp.test
    username: installer
    password: 'vcenter7secret7'  # rotates in June
    datacenter: dc
    cluster: main
    defaultDatastore: ssd
    network: VM Network
    apiVIP: 192.0.2.5
    ingressVIP: 192.0.2.6
pullSecret: '{{"auths": {{"quay.io": {{"auth": "{PULL_SECRET}"}}}}}}'
sshKey: |
  {SSH_KEY}
"""
