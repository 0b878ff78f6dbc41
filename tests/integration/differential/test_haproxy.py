"""In each round only one node per pool is up. A port works if every node's request reaches that node."""

import csv
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest

from tests.integration.differential import VerdictSummary, find_mismatches, make_seed_batches
from tests.integration.differential.haproxy_configs import CLUSTER, NAMES, HaproxyConfigGenerator
from tests.lab.certificates import Certificate
from tests.lab.configs import DOMAIN
from tests.lab.network import Host, Switch
from tests.lab.nodes import MockNodes
from tests.unit.offline_checks import build_install_config, run_offline_checks

ROUTE = f"console-openshift-console.apps.{DOMAIN}"
ENDPOINTS = [(6443, f"api.{DOMAIN}"), (6443, f"api-int.{DOMAIN}"), (22623, f"api-int.{DOMAIN}"), (80, ROUTE)]
ENDPOINTS += [(443, ROUTE), (443, f"oauth-openshift.apps.{DOMAIN}")]
VARIABLES = {name.removeprefix("preflight_"): value for name, value in CLUSTER.build_variables().items()}
VARIABLES |= {"only": "lb.config,lb.listener,lb.mode,lb.members,lb.health_check"}


class HaproxyHarness:
    def __init__(self, stack, directory):
        switch = Switch()
        self.balancer = Host("balancer")
        nodes_host = Host("nodes")
        for device in (switch, self.balancer, nodes_host):
            stack.callback(device.stop)
        self.balancer.join(switch, "192.0.2.2/24")
        nodes_host.join(switch, "192.0.2.99/24", *(f"{node.get_ip()}/24" for node in CLUSTER.nodes))
        self.directory = directory
        self.nodes = MockNodes(nodes_host, directory)
        self.executor = stack.enter_context(ThreadPoolExecutor(36))
        stack.callback(self.nodes.set_running)
        certificate = Certificate("balancer")
        (directory / "balancer.pem").write_text(certificate.pem + certificate.key_pem)

    @contextmanager
    def run_haproxy(self):
        """Run HAProxy until every server has had its first health check. Yield its error if it has exited."""
        with self.balancer.enter_network():
            command = ["haproxy", "-db", "-f", self.directory / "haproxy.cfg"]
            daemon = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        with daemon:
            try:
                deadline = time.monotonic() + 30
                while daemon.poll() is None and not self._has_checked_all_servers():
                    assert time.monotonic() < deadline
                    time.sleep(0.01)
                yield daemon.poll() and daemon.stderr.read()
            finally:
                daemon.kill()

    def _has_checked_all_servers(self):
        with socket.socket(socket.AF_UNIX) as stream, suppress(OSError):
            stream.connect(str(self.directory / "stats"))
            stream.sendall(b"show stat\n")
            rows = list(csv.DictReader(stream.makefile()))
            return rows and not any("INI" in row["check_status"] for row in rows)
        return False

    def find_failures(self, delay, stride):
        """Return the first failed request by port. Each round sends every `stride`-th request, half after `delay`."""
        failures = {}
        workers = CLUSTER.get_nodes_by_role("worker")
        for round_index, control_node in enumerate(CLUSTER.get_nodes_by_role("bootstrap", "master")):
            router_node = workers[round_index % len(workers)]
            self.nodes.set_running(control_node, router_node)
            all_requests = [
                (node, port, name)
                for port, name in ENDPOINTS
                for node in CLUSTER.nodes
                if port not in failures and (port == 6443 or node.role != "bootstrap")
            ]
            requests = all_requests[round_index % stride :: stride]
            with self.run_haproxy() as start_error:
                if start_error:
                    return dict.fromkeys(NAMES, start_error)
                futures = []
                for index, (node, port, name) in enumerate(requests):
                    request_delay = delay if (round_index + index) % 2 else 0
                    arguments = (node.get_ip(), "192.0.2.2", port, name, request_delay)
                    futures.append(self.executor.submit(self.nodes.send_request, *arguments))
                for (node, port, name), future in zip(requests, futures):
                    target_node = router_node if port < 1024 else control_node
                    expected = f"{target_node.name}:{port}"
                    if future.result() != expected:
                        failures.setdefault(port, f"{node.name} to {name}: expected {expected}, got {future.result()}")
        return failures


@pytest.mark.parametrize("seeds", make_seed_batches(in_ci=25, in_soak=2000), ids=str)
def test_offline_verdict_matches_haproxy(tmp_path, record_property, seeds):
    summary = VerdictSummary(record_property)
    install_config = build_install_config({"compute.0.replicas": 3})
    path = tmp_path / "haproxy.cfg"
    with ExitStack() as stack:
        harness = HaproxyHarness(stack, tmp_path)
        for seed in seeds:
            config_text = HaproxyConfigGenerator(seed, tmp_path).render_config()
            path.write_text(config_text)
            findings = run_offline_checks(tmp_path, install_config, **VARIABLES, files={"haproxy": str(path)})
            findings = [finding for finding in findings if finding.id != "lb.config" or finding.status != "skip"]
            findings_by_port = {
                port: [finding for finding in findings if port in (finding.ports or NAMES)] for port in NAMES
            }
            # On a busy machine, HAProxy needs a longer delay to select a backend before the client's first bytes.
            for delay, stride in ((0.02, 4), (0.1, 1), (0.5, 1)):
                failures = harness.find_failures(delay, stride)
                results = {port: (findings_by_port[port], failures.get(port)) for port in NAMES}
                if not find_mismatches(results):
                    break
            summary.add_result(seed, config_text, results)
    summary.assert_no_mismatches()
