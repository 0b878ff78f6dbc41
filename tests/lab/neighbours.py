"""Machines and services that share a site with the cluster. The clients here share no code with the product."""

import base64
import re
from functools import partial
from pathlib import Path

from .certificates import Certificate
from .configs import DHCPD, DNSMASQ, HAPROXY, KEA, NAMED, REVERSE, TSIG_SECRET, ZONE
from .network import Host, wait_until

_LAB_DIRECTORY = Path(__file__).parent
_SOCKET_CLIENT = """import socket, sys
stream = socket.socket(socket.AF_UNIX)
stream.connect(sys.argv[1])
stream.sendall(sys.stdin.buffer.read())
if "haproxy" in sys.argv[1]:
    stream.shutdown(socket.SHUT_WR)
sys.stdout.buffer.write(stream.makefile("rb").read())
"""
_OMAPI = 'server 127.0.0.1\nport 7911\nconnect\nnew host\nset name = "{}"\nset hardware-address = {}\n'
_OMAPI += "set hardware-type = 1\nset ip-address = {}\ncreate\n"


def make_mac(number):
    return f"02:00:00:00:01:{number:02x}"


def add_machine(site, number, mac=None):
    return site.add_host(f"machine-{number}", number, ssh=False, kind=partial(Host, mac=mac or make_mac(number)))


def start_mock_server(host, number, port, names=(), ready=True):
    """Start mock_server.py on `port` of 192.0.2.`number`: as a TLS node if there are `names`, else as a web server."""
    words = ["/usr/bin/python3 -B", _LAB_DIRECTORY / "mock_server.py", f"192.0.2.{number}", port]
    if names:
        certificate = Certificate(names[0], Certificate("CA"), names)
        host.write("/run/api.pem", certificate.pem + certificate.key_pem)
        words.append("/run/api.pem")
        if not ready:
            words.append("unready")
    host.spawn(f"env PYTHONPATH={_LAB_DIRECTORY.parents[1]}/collections {' '.join(map(str, words))}")
    wait_until(lambda: host.is_successful(f": < /dev/tcp/192.0.2.{number}/{port}"), f"the mock server on port {port}")


def query_socket(site, path, text):
    script = base64.b64encode(_SOCKET_CLIENT.encode()).decode()
    return site.helper.run(f'/usr/bin/python3 -c "$(base64 -d <<< {script})" {path}', stdin=text)


def send_haproxy_command(site, command, path="/run/haproxy/admin.sock"):
    return query_socket(site, path, f"{command}\n")


def wait_until_up(site, backend, server):
    pattern = rf"(?m)^{backend},{server},.*,UP,.*,(\* )?L[467]OK,"
    wait_until(lambda: re.search(pattern, send_haproxy_command(site, "show stat")), f"{backend}/{server} to be up")


def enable_rndc(site):
    site.helper.run("rndc-confgen -a -u bind -c /etc/bind/rndc.key")
    site.edit(NAMED, "controls { };\n", "")


def make_dynamic(site):
    """Allow dynamic updates of the zones, and add a record that exists only in the journal."""
    enable_rndc(site)
    site.edit(NAMED, "type master;", "type master; allow-update { key update; };")
    assert send_dns_update(site, "laptop", 77)


def send_dns_update(site, name, number):
    script = f"server 192.0.2.2\nzone example.test\nupdate add {name}.example.test 60 A 192.0.2.{number}\nsend\n"
    return site.controller.run(f"nsupdate -y hmac-sha256:update:{TSIG_SECRET}", False, script).returncode == 0


def add_wide_reverse_zone(site, *numbers):
    """Replace the reverse zone with a /16 zone from `rndc addzone` that has the PTR records of the hosts `numbers`."""
    site.edit(NAMED, "notify no;", "notify no; allow-new-zones yes;", restart=False)
    site.rewrite(NAMED, site.helper.read(NAMED).partition('zone "2.0.192')[0], restart=False)
    enable_rndc(site)
    header = site.helper.read(REVERSE).partition("ns.example.test.\n")[0] + "ns.example.test.\n"
    pointers = re.findall(r"(?m)^(\d+) IN PTR (.*)", site.helper.read(REVERSE))
    lines = "".join(f"{number}.2 IN PTR {name}\n" for number, name in pointers if int(number) in numbers)
    site.helper.write("/var/cache/bind/wide.zone", header + lines)
    site.helper.run("""rndc addzone 0.192.in-addr.arpa '{ type master; file "wide.zone"; };'""")


def add_over_omapi(site, name, number):
    site.append(DHCPD, "omapi-port 7911;")
    site.helper.run("omshell", stdin=_OMAPI.format(name, make_mac(number), f"192.0.2.{number}"))
    assert site.request_offer(make_mac(number))["address"] == f"192.0.2.{number}"


class Neighbours:
    """Adds foreign entries to the site's config files. `start` restarts the daemons to load them."""

    def __init__(self, site):
        self.site = site
        self.questions = []
        self.macs = []
        self.backends = []
        self._touched = set()

    def _append(self, path, text):
        self.site.append(path, text, restart=False)
        self._touched.add(path)

    def add_name(self, name, number, pointer=True):
        fqdn = f"{name}.example.test"
        address = f"192.0.2.{number}"
        if ZONE in self.site.owners:
            self._append(ZONE, f"{name} IN A {address}")
            self._append(REVERSE, f"{number} IN PTR {fqdn}." if pointer else "")
        else:
            wildcard = f"address=/{fqdn[2:]}/{address}"
            self._append(DNSMASQ, wildcard if name.startswith("*") else f"host-record={fqdn},{address}")
        self.questions.append([fqdn.replace("*", "any")])
        if pointer:
            self.questions.append(["-x", address])

    def add_reservation(self, name, number):
        mac = make_mac(number)
        address = f"192.0.2.{number}"
        if DHCPD in self.site.owners:
            self._append(DHCPD, f"host {name} {{ hardware ethernet {mac}; fixed-address {address}; }}")
        elif KEA in self.site.owners:
            entry = f'"reservations": [ {{ "hw-address": "{mac}", "ip-address": "{address}" }},'
            self.site.edit(KEA, '"reservations": [', entry, restart=False)
            self._touched.add(KEA)
        else:
            self._append(DNSMASQ, f"dhcp-host={mac},{address},{name}")
        self.macs.append(mac)

    def add_pool(self, name, bind, *servers):
        lines = "".join(f"\n    server {server}" for server in servers)
        self._append(HAPROXY, f"\nlisten {name}\n    bind {bind}\n    mode tcp{lines}")
        self.backends.append(name)

    def add_wiki(self, reserved=True, pooled=True):
        start_mock_server(add_machine(self.site, 60), 60, 80)
        self.add_name("wiki", 60)
        if reserved:
            self.add_reservation("wiki", 60)
        if pooled:
            self.add_pool("wiki", "*:8080", "blue 192.0.2.60:80 check inter 1s", "green 192.0.2.69:80 weight 5")
        return self

    def add_printer(self):
        """Add the DNS records and the DHCP reservation of a machine that is powered off."""
        self.add_name("printer", 65)
        self.add_reservation("printer", 65)
        return self

    def add_production_cluster(self, bind="192.0.2.5"):
        """Add a running cluster with one master, whose API frontend listens on `bind`."""
        start_mock_server(add_machine(self.site, 61), 61, 6443, ["api.prod.example.test", "api-int.prod.example.test"])
        self.site.helper.run("ip address add 192.0.2.5/24 dev eth0")
        for name in ("api", "api-int", "*.apps"):
            self.add_name(f"{name}.prod", 5, pointer=False)
        self.add_name("master-0.prod", 61)
        self.add_reservation("prod-master-0", 61)
        self.add_pool("prod-api", f"{bind}:6443", "master-0 192.0.2.61:6443 check inter 1s")
        return self

    def start(self):
        path_by_daemon = {self.site.owners[path]: path for path in self._touched}
        for path in path_by_daemon.values():
            self.site.rewrite(path, self.site.helper.read(path))
        self._touched = set()
        for backend, server in (("wiki", "blue"), ("prod-api", "master-0")):
            if backend in self.backends:
                wait_until_up(self.site, backend, server)
        return self

    def capture_served_state(self):
        """Return the DNS answers, DHCP offers and HAProxy server states of the foreign entries."""
        words = [word for question in self.questions for word in question]
        answers = self.site.controller.run(f"dig +noall +answer +nottlid +tries=2 @192.0.2.2 {' '.join(words)}")
        rows = [line.split() for line in send_haproxy_command(self.site, "show servers state").splitlines()[2:] if line]
        # Backend, server, address, admin state, weight and port.
        servers = [[row[column] for column in (1, 3, 4, 6, 7, 18)] for row in rows if row[1] in self.backends]
        offers = {mac: self.site.request_offer(mac) for mac in self.macs}
        return {"dns": sorted(answers.splitlines()), "dhcp": offers, "balancer": servers}


def update_planned_node(site, name, **changes):
    node = next(node for node in site.variables["preflight_nodes"] if node["name"] == name)
    node.update(changes)
