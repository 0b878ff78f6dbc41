"""Generates realistic HAProxy configs, both valid and faulty."""

from dataclasses import dataclass, field

from tests.integration.differential import RandomGenerator
from tests.lab.configs import DOMAIN, Cluster, make_nodes

CLUSTER = Cluster(make_nodes(workers=3))
NAMES = {6443: "api", 22623: "ignition", 443: "https", 80: "http"}
TLS = "check-ssl verify none"
HELLO = "tcp-request content accept if { req_ssl_hello_type 1 }"
DELAY = "tcp-request inspect-delay 2s"
PATHS = ["/readyz", "/readyz", "/healthz", "/healthz", "/healthz/ready", "/livez", "/version", "/", "/readyz?verbose"]
EXPECTATIONS = ["status 200", "status 200-399", "status 200,403", "status 503", "status 204", "rstatus ^[23]"]
EXPECTATIONS += ["! status 500", "! rstatus ^5", "rstatus (2|4|5)[0-9][0-9]", "string ok", "rstring ^ok$"]
SOURCES = [
    "192.0.2.0/24",
    "192.0.2.0/24 10.0.0.0/8",
    "10.0.0.0/8",
    "192.0.2.0/28",
    "192.0.2.11 192.0.2.12",
    "0.0.0.0/0",
]
NEUTRAL_LINES = [
    "option tcplog",
    "option tcpka",
    "log global",
    "maxconn 100",
    "option dontlognull",
    "timeout client 10m",
]
UNMODELLED_LINES = ["rate-limit sessions 10000", "tcp-response content accept", "source 0.0.0.0", "timeout server 50"]


@dataclass
class Pool:
    port: int
    members: list
    bind: str
    frontend_lines: list = field(default_factory=list)
    backend_lines: list = field(default_factory=list)
    options: str = "check"
    # By node: the text that replaces ":port" in its server line, and its additional options.
    ports: dict = field(default_factory=dict)
    extras: dict = field(default_factory=dict)
    is_split: bool = False
    routing: list = field(default_factory=list)

    @property
    def name(self):
        return NAMES[self.port]

    def render_servers(self):
        lines = []
        for node in self.members:
            port_suffix = self.ports.get(node, f":{self.port}")
            lines.append(f"server {node.name} {node.get_ip()}{port_suffix} {self.options} {self.extras.get(node, '')}")
        return lines


class HaproxyConfigGenerator(RandomGenerator):
    def __init__(self, seed, directory):
        super().__init__(seed)
        self.directory = directory
        self.defaults = ["retries 1", "timeout connect 1s", "timeout client 1m", "timeout server 1m"]
        self.sections = []
        self.pools = [self._build_healthy_pool(port) for port in NAMES]
        mode = self.pick(["mode tcp", "mode http", ""])
        self.defaults += [mode, self.pick(["", "", "option dontlognull", "default-server inter 3s fall 2"])]
        for pool in self.pools:
            if mode == "mode http" or self.is_drawn(0.5):
                pool.frontend_lines.append("mode tcp")
            if mode == "mode http" and pool.is_split:
                pool.backend_lines.append("mode tcp")
        mutators = [self._change_health_check] * 5 + [
            self._add_check_script,
            self._change_member,
            self._change_bind,
            self._change_mode,
            self._add_reject_rule,
            self._add_duplicate_listener,
        ]
        mutators += [
            self._add_name_routing,
            self._add_name_routing,
            self._change_defaults,
            self._change_check_options,
            self._add_neutral_line,
        ]
        for _ in range(self.pick([0, 1, 1, 2, 2, 3])):
            self.pick(mutators)(self.pick(self.pools))
        if self.is_drawn(0.01):
            self.pick(self.pools).backend_lines.append(self.pick(UNMODELLED_LINES))
        self.is_shared = self.is_drawn(0.1) and all(not pool.routing for pool in self.pools) and mode != "mode http"

    def _build_healthy_pool(self, port):
        members = (
            CLUSTER.get_nodes_by_role("worker") if port < 1024 else CLUSTER.get_nodes_by_role("bootstrap", "master")
        )
        host = self.pick(["*", "", "0.0.0.0", "192.0.2.2", "::"])
        pool = Pool(port, members, f"{host}:{port}", is_split=self.is_drawn(0.5))
        pool.backend_lines.append(f"balance {self.pick(['roundrobin', 'roundrobin', 'source', 'leastconn'])}")
        pool.extras = {members[0]: "backup"} if port > 1024 and self.is_drawn(0.4) else {}
        if port == 6443 and self.is_drawn(0.7):
            pool.backend_lines.append("option httpchk GET /readyz HTTP/1.0")
            pool.options += f" {TLS}"
        return pool

    def _pick_request(self):
        method = self.pick(["GET", "GET", "GET", "HEAD", "OPTIONS", ""])
        path = self.pick(PATHS)
        version = self.pick(["", "", "HTTP/1.0", "HTTP/1.1"]) if method else ""
        if self.is_drawn(0.6):
            if version:
                version += self.include_randomly(r"\r\nHost:\ api", 0.4)
            if not method:
                path = self.include_randomly(path, 0.8)
            return [f"option httpchk {method} {path} {version}"]
        host_header = self.pick(["", f"hdr Host api.{DOMAIN}"])
        method_option = f"meth {method}" if method else ""
        version_option = f"ver {version}" if version else ""
        send = f"http-check send {method_option} uri {path} {version_option} {host_header}"
        return self.pick([["option httpchk", send], ["option httpchk", send], [send, "option httpchk"], [send]])

    def _change_health_check(self, pool):
        pool.backend_lines = [line for line in pool.backend_lines if "httpchk" not in line and "-check" not in line]
        pool.backend_lines += self.pick(
            [self._pick_request(), self._pick_request(), self._pick_request(), ["option ssl-hello-chk"], []]
        )
        if any("httpchk" in line for line in pool.backend_lines) and self.is_drawn(0.4):
            has_fixed_body = not any(path in line for line in pool.backend_lines for path in ("version", "verbose"))
            expectations = EXPECTATIONS if has_fixed_body and self.is_drawn(0.3) else EXPECTATIONS[:-2]
            pool.backend_lines.append(f"http-check expect {self.pick(expectations)}")
        self._change_check_options(pool)

    def _change_check_options(self, pool):
        port_option = self.pick(["", "", "port 1936" if pool.port < 1024 else "port 6443", f"port {pool.port}"])
        if self.is_drawn(0.1):
            port_option = self.pick(["port 6443", "port 1936", "port 22623", "port 80"])
        tls_options = self.include_randomly(TLS, 0.3 if "1936" in port_option or pool.port == 80 else 0.8)
        pool.options = f"{self.include_randomly('check', 0.97)} {port_option} {tls_options}"
        if self.is_drawn(0.15):
            pool.backend_lines.append(f"default-server {pool.options}")
            pool.options = self.pick(["", "", "no-check-ssl", "inter 5s"])

    def _add_check_script(self, pool):
        pool.backend_lines = [line for line in pool.backend_lines if "httpchk" not in line and "-check" not in line]
        port_option = self.pick(["", "", f"port {pool.port}", "port 1936" if pool.port < 1024 else "port 6443"])
        connect = f"connect {port_option} {self.pick(['ssl', 'ssl', '', 'default'])}"
        path = self.pick(PATHS[:5])
        pool.backend_lines += self.pick(
            [
                ["option httpchk", f"http-check {connect}", f"http-check send meth GET uri {path}"],
                [f"option httpchk GET {path}", f"http-check {connect}", "http-check expect status 200"],
                ["option tcp-check", f"tcp-check {connect}"],
                [
                    "option tcp-check",
                    f"tcp-check {connect}",
                    rf"tcp-check send GET\ {path}\ HTTP/1.0\r\n",
                    r"tcp-check send \r\n",
                    r"tcp-check expect string 200\ OK",
                ],
            ]
        )
        pool.options = self.pick(["check verify none", "check verify none", f"check {TLS}"])

    def _change_defaults(self, _):
        self.defaults += self.pick(
            [
                ["option httpchk GET /healthz"],
                ["option httpchk GET /readyz HTTP/1.0", "http-check expect status 200"],
                ["option ssl-hello-chk"],
                ["option tcp-check"],
                [f"default-server {TLS}"],
                ["default-server check port 6443"],
                ["balance source"],
            ]
        )

    def _change_member(self, pool):
        node = self.pick(pool.members)
        other_port = self.pick([port for port in NAMES if port != pool.port])
        change = self.pick(["drop", "port", "no port", "disabled", "weight 0", "weight 5", "backup", "no-check"])
        if change == "drop":
            pool.members = [member for member in pool.members if member != node]
        elif change == "port":
            pool.ports[node] = f":{other_port}"
        elif change == "no port":
            pool.ports[node] = ""
            pool.extras[node] = self.include_randomly(f"port {pool.port}", 0.8)
        elif change != "no-check" or pool.port > 1024:
            pool.extras[node] = change

    def _change_bind(self, pool):
        port = pool.port
        hosts = ["127.0.0.1", "::1", "ipv4@", "ipv6@", "192.0.2.2"]
        pool.bind = self.pick(
            [
                f"{self.pick(hosts)}:{port}",
                f":::{port} {self.pick(['v6only', 'v4v6'])}",
                f"127.0.0.1:{port},192.0.2.2:{port}",
                f"*:{port + 1}",
                f"*:{port - 1}-{port + 1}",
                f"*:{port} name front maxconn 100",
                f"192.0.2.2:{port} accept-proxy",
            ]
        )

    def _change_mode(self, pool):
        change = self.pick(["end", "bridge", "add", "mode", "mode", "prefix"])
        if change in ("end", "bridge"):
            pool.bind += f" ssl crt {self.directory}/balancer.pem"
        if change in ("add", "bridge"):
            pool.options += " ssl verify none"
        if change == "mode":
            pool.frontend_lines.append("mode http")
            pool.backend_lines += self.include_randomly(["mode http"], 0.8)
        if change == "prefix" and (pool.port > 1024 or self.is_drawn(0.3)):
            pool.options += self.pick([" send-proxy", " send-proxy-v2"])

    def _add_reject_rule(self, pool):
        source = self.pick(SOURCES)
        stage = self.pick(["connection", "session", "content"])
        pool.frontend_lines += self.pick(
            [
                [f"tcp-request {stage} reject if !{{ src {source} }}"],
                [f"acl inside src {source}", f"tcp-request {stage} reject unless inside"],
                [f"tcp-request {stage} accept if {{ src {source} }}", f"tcp-request {stage} reject"],
                [f"tcp-request {stage} reject if {{ src {source} }} {{ dst_port {self.pick(list(NAMES))} }}"],
                [self.include_randomly(DELAY, 0.7), HELLO, "tcp-request content reject"],
                [],
            ]
        )
        pool.backend_lines += self.include_randomly([f"tcp-request content reject unless {{ src {source} }}"], 0.25)

    def _add_duplicate_listener(self, pool):
        bind = f"bind {self.pick(['*', '192.0.2.2', '127.0.0.1', '::'])}:{pool.port}"
        servers = self.pick([pool.render_servers(), [f"server stranger 192.0.2.99:{pool.port} check"], []])
        probes = [line for line in pool.backend_lines if "httpchk" in line or "default-server" in line]
        self.sections.append([f"listen old-{len(self.sections)}", bind, "mode tcp", *probes, *servers])

    def _add_name_routing(self, pool):
        if pool.routing:
            return
        sample = "hdr(host)" if pool.port == 80 else self.pick(["req.ssl_sni", "req_ssl_sni", "req.ssl_sni,lower"])
        name_pattern = self.pick(
            [
                *[f"-m end .{DOMAIN}"] * 3,
                f"-i -m sub {DOMAIN.upper()}",
                f"-i api.{DOMAIN}",
                f"-i api.{DOMAIN} api-int.{DOMAIN}",
                f"-m end .apps.{DOMAIN}",
                r"-m reg ^api(-int)?\.lab\.",
                f"*.apps.{DOMAIN}",
                f"-i console-openshift-console.apps.{DOMAIN}",
            ]
        )
        accept_rule = "tcp-request content accept if HTTP" if pool.port == 80 else HELLO
        wait_rules = [[DELAY, accept_rule]] * 5 + [
            [DELAY],
            [accept_rule],
            [],
            [DELAY, "tcp-request content accept", accept_rule],
        ]
        wait_rules += [[DELAY, f"tcp-request content capture {sample} len 60"]]
        wait_rules += [[DELAY, "tcp-request content accept if { src 10.0.0.0/8 }", accept_rule]]
        other_backend = f"other-{pool.port}"
        pool.is_split = True
        pool.backend_lines.append("mode tcp")
        pool.routing = self.pick(wait_rules) + self.pick(
            [
                [f"use_backend {pool.name} if {{ {sample} {name_pattern} }}"],
                [
                    f"acl ours {sample} {name_pattern}",
                    f"use_backend {pool.name} if ours",
                    f"default_backend {other_backend}",
                ],
                [f"use_backend {other_backend} if {{ {sample} -m end .other.test }}", f"default_backend {pool.name}"],
                [f"use_backend {other_backend} unless {{ {sample} {name_pattern} }}", f"default_backend {pool.name}"],
            ]
        )
        self.sections.append([f"backend {other_backend}", "mode tcp", f"server stranger 192.0.2.99:{pool.port} check"])

    def _add_neutral_line(self, pool):
        pool.frontend_lines.append(self.pick(NEUTRAL_LINES))

    def render_config(self):
        sections = [
            ["global", "nbthread 1", "maxconn 200", "max-spread-checks 1", f"stats socket {self.directory}/stats"]
        ]
        sections[0].append("httpclient.ssl.verify none")  # Avoids loading the system's CAs at each start.
        sections.append(["defaults", *self.defaults])
        if self.is_shared:
            rules = [f"use_backend {pool.name} if {{ dst_port {pool.port} }}" for pool in self.pools]
            sections.append(["frontend all", *(f"bind {pool.bind}" for pool in self.pools), *rules])
        for pool in self.pools:
            frontend_lines = [f"bind {pool.bind}", *pool.frontend_lines]
            backend_lines = [*pool.backend_lines, *pool.render_servers()]
            if not self.is_shared and not pool.is_split:
                sections.append([f"listen {pool.name}", *frontend_lines, *backend_lines])
                continue
            if not self.is_shared:
                sections.append(
                    [f"frontend {pool.name}", *frontend_lines, *(pool.routing or [f"default_backend {pool.name}"])]
                )
            sections.append([f"backend {pool.name}", *backend_lines])
        lines = ([" ".join(line.split()) for line in section if line] for section in sections + self.sections)
        return "".join("\n    ".join(section) + "\n" for section in lines)
