"""The load balancer of a seeded site, with its neighbours' pools."""

import re

from tests.integration.seeded.sites import FAULTS
from tests.lab import daemons
from tests.lab.configs import DOMAIN, HAPROXY
from tests.lab.neighbours import Neighbours
from tests.lab.network import wait_for

NGINX = "/etc/nginx/nginx.conf"
_NGINX_HEAD = "load_module /usr/lib/nginx/modules/ngx_stream_module.so;\nuser root;\npid /run/own.pid;\nevents {}\n"


class HelperHaproxy(Neighbours):
    """HAProxy on the host that also serves DNS and DHCP."""

    path = HAPROXY

    def __init__(self, site):
        super().__init__(site)
        self.host = site.helper
        site.edit(HAPROXY, "bind *:", "bind 192.0.2.2:")

    def pool(self, name, bind, *servers):
        # The boot server on the same host listens on port 8080.
        super().pool(name, bind.replace(":8080", ":8081"), *servers)

    def inject_fault(self, name):
        FAULTS[name][1](self.site)

    def is_repaired(self, name):
        return FAULTS[name][2](self.site)


class SeparateBalancer(Neighbours):
    """HAProxy or nginx on a second host, at 192.0.2.4. With `by_fqdn`, it cannot start without the nodes' records."""

    def __init__(self, site, daemon, by_fqdn):
        super().__init__(site)
        site.groups["load_balancers"] = []
        self.host = site.add_host("lb", 4, "load_balancers")
        self.daemon = daemon
        self.path = HAPROXY if daemon == "haproxy" else NGINX
        self.host.run(f"rm -f {NGINX if daemon == 'haproxy' else HAPROXY}")
        self.pools = {}
        for port in (6443, 22623, 443, 80):
            nodes = site.cluster.of("worker") if port in (443, 80) else site.cluster.of("bootstrap", "master")
            members = {node.name: f"{node.name}.{DOMAIN}" if by_fqdn else node.ip() for node in nodes}
            self.pools[f"lab-{port}"] = (
                f"192.0.2.4:{port}",
                {name: f"{host}:{port}" for name, host in members.items()},
            )

    def pool(self, name, bind, *servers):
        self.pools[name] = (bind, dict(server.split()[:2] for server in servers))

    def production(self):
        super().production()
        self.site.helper.run("ip address delete 192.0.2.5/24 dev eth0")
        self.host.run("ip address add 192.0.2.5/24 dev eth0")
        return self

    def inject_fault(self, name):
        if name == "no listener":
            del self.pools["lab-22623"]
        elif name == "no member":
            del self.pools["lab-443"][1]["worker-1"]
        else:
            FAULTS[name][1](self.site)

    def is_repaired(self, name):
        if name == "no listener":
            return self.host.listens("tcp", 22623)
        if name == "no member":
            return "192.0.2.22:443" in self.host.read(self.path)
        return FAULTS[name][2](self.site)

    def start(self):
        super().start()
        self.host.write(self.path, self._render_haproxy() if self.daemon == "haproxy" else self._render_nginx())
        daemons.install(self.host, self.daemon)
        self.host.run(f"/etc/init.d/{self.daemon} start")
        wait_for(lambda: self.host.listens("tcp", 8080), f"{self.daemon} to listen")
        return self

    def _render_haproxy(self):
        text = self.site.cluster.haproxy()[HAPROXY].partition("\nlisten api")[0]
        for name, (bind, members) in self.pools.items():
            text += f"\nlisten {name}\n    bind {bind}\n    mode tcp\n    option redispatch 1\n"
            options = "check inter 1s"
            if name == "lab-6443":
                text += "    option httpchk GET /readyz HTTP/1.0\n"
                options += " check-ssl verify none"
            text += "".join(f"    server {member} {target} {options}\n" for member, target in members.items())
        return text

    def _render_nginx(self):
        text = _NGINX_HEAD + "stream {\n    proxy_connect_timeout 300ms;\n"
        for name, (bind, members) in self.pools.items():
            text += f"    upstream {name} {{\n"
            text += "".join(f"        server {target};\n" for target in members.values())
            text += f"    }}\n    server {{\n        listen {bind};\n        proxy_pass {name};\n    }}\n"
        return text + "}\n"

    def is_valid(self):
        return self.host.succeeds(f"haproxy -c -f {HAPROXY}" if self.daemon == "haproxy" else "nginx -e stderr -t")

    def served(self):
        """Return the neighbours' DNS answers, DHCP offers and HTTP statuses, and their lines in the balancer."""
        controller = self.site.controller
        questions = " ".join(word for question in self.questions for word in question)
        answers = controller.run(f"dig +noall +answer +nottlid +tries=2 @192.0.2.2 {questions}")
        curl = "curl -sk --max-time 20 -o /dev/null -w '%{http_code}'"
        urls = ("http://192.0.2.4:8080/", "https://192.0.2.5:6443/readyz")
        return {
            "dns": sorted(answers.splitlines()),
            "dhcp": {mac: self.site.offer(mac) for mac in self.macs},
            "http": [controller.run(f"{curl} {url}; true") for url in urls],
            "members": re.findall(r".*192\.0\.2\.6\d.*", self.host.read(self.path)),
        }
