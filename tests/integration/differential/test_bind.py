"""BIND works if every node gets the correct answers for the cluster's names from the resolver's address."""

import socket
import subprocess
from contextlib import ExitStack, contextmanager

import dns.exception
import dns.message
import dns.query
import pytest

from tests.integration.differential import RandomGenerator, VerdictSummary, find_mismatches, make_seed_batches
from tests.lab import configs
from tests.lab.network import Host, Switch
from tests.unit.offline_checks import build_install_config, run_offline_checks

CLUSTER = configs.Cluster()
VARIABLES = {name.removeprefix("preflight_"): value for name, value in CLUSTER.build_variables().items()}
VARIABLES |= {"resolvers": "192.0.2.2", "only": "dns.resolver,dns.zone,dns.api,dns.api_int,dns.apps,dns.node,dns.ptr"}
FILES = CLUSTER.render_named()
ZONES = {"good.zone": FILES[configs.ZONE], "reverse.zone": FILES[configs.REVERSE]}
ZONES["outside.zone"] = ZONES["good.zone"].replace("192.0.2.", "198.51.100.")
ZONES["bare.zone"] = "".join(line for line in ZONES["good.zone"].splitlines(True) if ".lab" not in line)
ALLOWING_LISTS = [
    "any",
    "192.0.2.0/24",
    "localhost; 192.0.2.0/24",
    "nodes",
    "192.0/16",
    "!192.0.2.99; any",
    "10/8; { nodes; }",
]
ALLOWING_LISTS += ["!outside; any", "192.0.2.0/27; key update", "192.0.2.0/24; localnets"]
BLOCKING_LISTS = [
    "localhost",
    "none",
    "10.0.0.0/8",
    "outside",
    "192.0.2.0/28",
    "!192.0.2.12; nodes",
    "key update",
    "!nodes; any",
]
RESOLVER_ADDRESS_LISTS = [
    "any",
    "127.0.0.1; 192.0.2.2",
    "192.0.2.0/24",
    "localhost",
    "localnets",
    "!127.0.0.1; any",
    "nodes",
]
OTHER_ADDRESS_LISTS = ["127.0.0.1", "none", "192.0.2.7", "127.0.0.1; 10.0.0.1", "!192.0.2.2; any"]


class NamedConfigGenerator(RandomGenerator):
    def _render_list(self, keyword, probability, working_lists=ALLOWING_LISTS, faulty_lists=BLOCKING_LISTS):
        choices = working_lists if self.is_drawn(0.8) else faulty_lists
        if self.is_drawn(0.01):
            choices = ["localnets", "!{ !nodes; any; }; any"]
        return self.include_randomly(f"{keyword} {{ {self.pick(choices)}; }};\n", probability)

    def _render_zones(self, forward_file):
        text = ""
        for name, file in (("example.test", forward_file), ("2.0.192.in-addr.arpa", "reverse.zone")):
            zone_type = self.pick(["master", "primary"])
            allow_query = self._render_list("allow-query", 0.15)
            text += f'zone "{name}" IN {{\ntype {zone_type};\nfile "{file}";\n{allow_query}}};\n'
        return text + self.include_randomly('zone "apps.lab.example.test" { type master; file "bare.zone"; };\n', 0.04)

    def render_config(self, directory):
        text = 'acl nodes { 192.0.2.0/24; };\nacl "outside" { 198.51.100.0/24; };\ncontrols { };\n'
        text += f'key "update" {{ algorithm hmac-sha256; secret "{configs.TSIG_SECRET}"; }};\n'
        text += f'options {{\ndirectory "{directory}";\npid-file none;\nsession-keyfile none;\ndnssec-validation no;\n'
        text += f"notify no;\nrecursion {self.pick(['no', 'no', 'no', 'yes'])};\n"
        text += self.include_randomly("port 5353;\n", 0.02)
        for _ in range(self.pick([0, 1, 1, 2])):
            port_clause = self.pick(["", " port 53", " port 53", " port 53", " port 5353"])
            text += self._render_list(f"listen-on{port_clause}", 1, RESOLVER_ADDRESS_LISTS, OTHER_ADDRESS_LISTS)
        text += self._render_list("listen-on-v6", 0.5, ["any", "::1"], ["none"])
        text += self._render_list("allow-query", 0.7)
        text += self._render_list("allow-query-on", 0.1, RESOLVER_ADDRESS_LISTS, OTHER_ADDRESS_LISTS)
        text += self._render_list("allow-recursion", 0.2)
        text += self._render_list("blackhole", 0.1, ["outside", "192.0.2.99", "none"], ["192.0.2.12", "nodes"])
        text += "};\n"
        if self.is_drawn(0.55):
            return text + self._render_zones("good.zone" if self.is_drawn(0.95) else "bare.zone")
        inside = self._render_list("match-clients", 0.9, ALLOWING_LISTS, BLOCKING_LISTS[:4])
        inside += self._render_list("allow-query", 0.3)
        outside = self._render_list("match-clients", 0.9, ["outside", "!nodes; any", "any"], ["any"])
        outside += self.pick([self._render_zones("outside.zone"), self._render_zones("bare.zone"), "recursion no;\n"])
        inside += self._render_zones("good.zone")
        views = [f'view "inside" {{\n{inside}}};\n', f"view outside {{\n{outside}}};\n"]
        return text + "".join(self.pick([views, views, views[::-1], views[:1]]))


@contextmanager
def run_named(server, path):
    """Run named with the config `path`, and yield whether it has started."""
    with server.enter_network():
        daemon = subprocess.Popen(["named", "-g", "-n", "1", "-c", path], stderr=subprocess.PIPE, text=True)
    with daemon:
        try:
            yield any(line.endswith(" running\n") for line in daemon.stderr)
        finally:
            daemon.kill()


def find_query_failure(nodes_host, timeout):
    for node in CLUSTER.nodes:
        records = [(f"{label}.{configs.DOMAIN}", "A", "192.0.2.2") for label in ("api", "api-int", "any.apps")]
        fqdn = f"{node.name}.{configs.DOMAIN}"
        records += [(fqdn, "A", node.get_ip()), (f"{node.number}.2.0.192.in-addr.arpa", "PTR", f"{fqdn}.")]
        with nodes_host.enter_network(), socket.socket(type=socket.SOCK_DGRAM) as client:
            client.bind((node.get_ip(), 0))
            client.setblocking(False)
            for name, record_type, expected_value in records:
                try:
                    reply = dns.query.udp(dns.message.make_query(name, record_type), "192.0.2.2", timeout, sock=client)
                except (dns.exception.Timeout, OSError):
                    return f"{node.name} gets no response"
                if [str(record) for rrset in reply.answer for record in rrset] != [expected_value]:
                    return f"the query of {node.name} for {name} returns {reply.rcode()!r} {reply.answer}"
    return None


@pytest.mark.parametrize("seeds", make_seed_batches(in_ci=25, in_soak=500), ids=str)
def test_offline_verdict_matches_bind(tmp_path, record_property, seeds):
    summary = VerdictSummary(record_property)
    path = tmp_path / "named.conf"
    for name, text in ZONES.items():
        (tmp_path / name).write_text(text)
    with ExitStack() as stack:
        switch = Switch()
        server = Host("server")
        nodes_host = Host("nodes")
        for device in (switch, server, nodes_host):
            stack.callback(device.stop)
        server.join(switch, "192.0.2.2/24", "192.0.2.7/24")
        nodes_host.join(switch, *(f"{node.get_ip()}/24" for node in CLUSTER.nodes))
        for seed in seeds:
            config_text = NamedConfigGenerator(seed).render_config(tmp_path)
            path.write_text(config_text)
            findings = run_offline_checks(tmp_path, build_install_config(), **VARIABLES, files={"named": str(path)})
            findings = [finding for finding in findings if "offline mode does not send" not in finding.summary]
            with run_named(server, path) as has_started:
                for timeout in (0.3, 3):
                    failure = find_query_failure(nodes_host, timeout) if has_started else "named does not start"
                    results = {"names": (findings, failure)}
                    if not find_mismatches(results):
                        break
            summary.add_result(seed, config_text, results)
    summary.assert_no_mismatches()
