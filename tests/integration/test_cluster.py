"""The cluster checks against a running control plane: kube-apiserver and etcd, behind HAProxy or keepalived."""

import json
import socket
import ssl

from tests.lab.certificates import Certificate
from tests.lab.configs import HAPROXY, Cluster
from tests.lab.daemons import start_keepalived
from tests.lab.direct import run_checks
from tests.lab.kubernetes import MACHINES, ControlPlane
from tests.lab.neighbours import add_machine, start_mock_server
from tests.lab.network import wait_until

CONTROLLER_ERROR = (
    "failed to create vSphere session: Post https://admin:hunter2@vcenter.corp.test/sdk: dial tcp: "
    "lookup vcenter.corp.test on 172.30.0.10:53: no such host"
)
INSTALLED = {"only": "cluster", "phase": "installed", "timeout": 2}


def run_cluster_checks(site, only="cluster", **variables):
    return run_checks(site, **INSTALLED | {"only": only} | variables)


def start_behind_haproxy(site, **options):
    plane = ControlPlane(site, **options)
    plane.set_endpoint("192.0.2.11")
    for port, page in ((6443, "readyz"), (22623, "healthz")):
        wait_until(
            lambda url=f"https://192.0.2.2:{port}/{page}": site.controller.is_successful(f"curl -fsk {url}"), "HAProxy"
        )
    return plane


def test_cluster_behind_haproxy_passes_until_api_is_filtered(site):
    plane = start_behind_haproxy(site)
    versions = plane.call_api("GET", "/api/v1/namespaces/default/endpoints/kubernetes")
    site.groups["preflight_vantage"] = ["helper"]
    run = site.run_preflight("-vvv", **INSTALLED)
    assert {finding["id"] for finding in run.get_findings()} == run.get_ids("pass") == {
        f"cluster.{name}" for name in ("api_reachable", "api_cert", "mcs", "endpoints", "csr")
    }  # fmt: skip
    assert plane.call_api("GET", "/api/v1/namespaces/default/endpoints/kubernetes") == versions
    key = json.loads((site.directory / "auth/kubeconfig").read_text())["users"][0]["user"]["client-key-data"]
    all_output = run.output + (site.directory / "preflight-report/evidence.json").read_text()
    assert key[40:80] not in all_output
    assert plane.admin.key_pem.splitlines()[1] not in all_output

    site.helper.filter("ip saddr 192.0.2.3 tcp dport 6443 drop")
    run = run_cluster_checks(site)
    assert run.faults == {"cluster.api_reachable": "fail"}
    assert "cluster.csr" in run.get_ids("pass")
    assert "(filtered), although the API works from helper, on master-0" in run.get_text("cluster.api_reachable")


def test_mock_server_returns_same_statuses_as_api_server(site):
    ControlPlane(site)
    start_mock_server(add_machine(site, 12), 12, 6443, ["api.lab.example.test"])
    paths = "/ /readyz /readyz?verbose /readyz/ /readyz/etcd /healthz /healthz/ready /livez /version /version/ /api"
    methods = ["GET", "HEAD", "OPTIONS", "POST"]
    request_heads = [f"{method} {path} HTTP/1.0" for method in methods for path in paths.split()]
    request_heads += [
        "GET /readyz HTTP/1.1",
        "GET /readyz HTTP/1.1\r\nHost: a",
        "OPTIONS * HTTP/1.0",
        "GET readyz HTTP/1.0",
    ]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE

    def fetch_status(number, head, tls):
        with site.controller.enter_network():
            plain = socket.create_connection((f"192.0.2.{number}", 6443), 10)
        with context.wrap_socket(plain) if tls else plain as connection:
            connection.sendall(f"{head}\r\n\r\n".encode())
            return connection.recv(4096)[9:12]

    requests = [(head, True) for head in request_heads] + [(f"{method} /readyz HTTP/1.0", False) for method in methods]
    assert {request: fetch_status(12, *request) for request in requests} == {
        request: fetch_status(11, *request) for request in requests
    }


def test_mcs_distinguishes_missing_backend_from_missing_listener(site):
    plane = start_behind_haproxy(site)
    plane.master.run("/etc/init.d/nginx stop")
    assert run_cluster_checks(site, "cluster.mcs", phase="bootstrap").faults == {"cluster.mcs": "warn"}
    closed = "curl -sk --max-time 1 https://192.0.2.2:22623/; test $? = 35"
    wait_until(lambda: site.controller.is_successful(closed), "HAProxy to notice")
    run = run_cluster_checks(site, "cluster.mcs", phase="bootstrap")
    assert run.faults == {"cluster.mcs": "warn"}
    assert "(EOF)" in run.get_text("cluster.mcs", "warn")
    site.edit(HAPROXY, "bind *:22623", "bind *:22624")
    assert "refuses connections" in run_cluster_checks(site, "cluster.mcs", phase="bootstrap").get_text("cluster.mcs")


def test_kubeconfig_of_another_install_fails(site):
    public = Certificate("a public CA")
    plane = start_behind_haproxy(site, api_name_from=public)
    run = run_cluster_checks(site)
    assert run.faults == {"cluster.api_cert": "warn"}
    assert "cluster.csr" in run.get_ids("pass")

    other = Certificate("kube-apiserver-lb-signer")
    plane.write_kubeconfig(other, Certificate("system:admin", other))
    run = run_cluster_checks(site)
    assert run.faults == {"cluster.api_cert": "fail"}
    assert {"cluster.csr", "cluster.endpoints"} <= run.get_ids("skip")

    plane.write_kubeconfig(plane.authority, Certificate("nobody", plane.authority))
    assert "HTTP 403" in run_cluster_checks(site, "cluster.csr").get_text("cluster.csr", "error")


def test_service_and_endpoints_in_different_families_fail(site):
    start_behind_haproxy(site, services="fd02::/112")
    run = run_cluster_checks(site)
    assert run.faults == {"cluster.endpoints": "fail"}
    assert "service fd02::1, endpoints 192.0.2.11" in run.get_text("cluster.endpoints")


def build_vip_site(build):
    site = build(Cluster([], api=5, apps=6), dhcp=[], balancer=False)
    site.variables = {}
    site.install_config["platform"] = {"baremetal": {"apiVIPs": ["192.0.2.5"], "ingressVIPs": ["192.0.2.6"]}}
    plane = ControlPlane(site)
    plane.set_endpoint("192.0.2.11")
    plane.add_node("master-0", "master", "192.0.2.11")
    start_keepalived(plane.master, 51, "192.0.2.5", "192.0.2.6")
    return site, plane


def test_api_answers_on_a_master_and_is_refused_at_the_vip(build):
    site, plane = build_vip_site(build)
    run = run_cluster_checks(site)
    assert run.faults == {}
    assert "Only master-0 owns the VIP 192.0.2.5" in run.get_text("cluster.vip_owner", "pass")

    plane.master.filter("ip daddr 192.0.2.5 tcp dport 6443 reject with tcp reset")
    site.groups["preflight_vantage"] = ["master-0"]
    run = run_cluster_checks(site)
    assert run.faults == {"cluster.api_reachable": "fail"}
    assert "refuses connections, although the API works on master-0" in run.get_text("cluster.api_reachable")
    plane.master.run("nft flush ruleset")

    printer = site.add_host("printer", 77, ssh=False)
    printer.run("ip address add 192.0.2.5/32 dev eth0")
    mac = printer.run("cat /sys/class/net/eth0/address").strip()
    run = run_cluster_checks(site, "cluster.vip_owner")
    assert "2 machines own" in run.get_text("cluster.vip_owner")
    assert f"change the address of {mac}" in run.get_text("cluster.vip_owner")

    plane.master.run("/etc/init.d/keepalived stop")
    site.controller.run("ip neighbour flush all")
    run = run_cluster_checks(site, phase="installed")
    assert run.failed == {"cluster.vip_owner", "cluster.api_reachable"}
    assert f"Wrong owner: The VIP 192.0.2.5 is owned by {mac}" in run.get_text("cluster.api_reachable")
    assert "No machine owns the VIP 192.0.2.6" in run.get_text("cluster.vip_owner")


def test_machine_error_and_pending_csr_fail_until_resolved(build):
    site, plane = build_vip_site(build)
    plane.add_machine_api()
    plane.add_to_machine_api("MachineSet", "lab-worker", spec={"replicas": 1})
    condition = {
        "type": "InstanceExists",
        "status": "Unknown",
        "reason": "ErrorCheckingProvider",
        "message": CONTROLLER_ERROR,
    }
    plane.add_to_machine_api("Machine", "lab-worker-a", status={"conditions": [condition]})
    plane.request_certificate("csr-1", "worker-0")
    run = site.run_preflight(**INSTALLED)
    assert run.faults == {"cluster.machines": "fail", "cluster.csr": "fail"}
    assert "lookup vcenter.corp.test on 172.30.0.10:53: no such host" in run.get_text("cluster.machines")
    assert "csr-1 (worker-0)" in run.get_text("cluster.csr")
    assert "hunter2" not in run.output + (site.directory / "preflight-report/evidence.json").read_text()

    plane.send_change("PATCH", f"{MACHINES}/machines/lab-worker-a", {"status": {"nodeRef": {"name": "worker-0"}}})
    plane.request_certificate("csr-2", "worker-0")
    plane.approve_csr("csr-2")
    assert run_cluster_checks(site, "cluster.machines,cluster.csr").get_ids("pass") == {
        "cluster.machines",
        "cluster.csr",
    }
