import json
import time

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._http.client import (
    CONNECT,
    TIMED_OUT,
    TLS,
    RequestFailure,
)
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.health import HealthResult
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.kubernetes import CERTIFICATE, TOKEN
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan import kubeconfig

from tests.lab import kubernetes
from tests.lab.certificates import Certificate

FRONTEND = "192.0.2.2"
MASTER = "192.0.2.11"
VIP = "192.0.2.5"
MASTER_MAC = "52:54:00:00:00:11"
OTHER_MASTER_MAC = "52:54:00:00:00:12"
FOREIGN_MAC = "02:00:00:00:00:77"
NOW = 1_800_000_000


@pytest.fixture(autouse=True)
def frozen_clock(monkeypatch):
    """The API objects get their timestamps at collection time, and must not age until their test runs."""
    monkeypatch.setattr(time, "time", lambda: NOW)


def simulate_cluster(fake_site, states=None, phase="installed"):
    """Simulate health responses. `states` is keyed by (address, port), by address, or by port."""

    def make_health_result(request):
        keys = [(request.address, request.port), request.address, request.port]
        state = next((states[key] for key in keys if key in (states or {})), 200)
        hop = request.route.server
        if state == "foreign":
            return HealthResult(
                request,
                200,
                verification_failure=RequestFailure(TLS, hop, "unknown CA") if request.authorities else None,
            )
        stage = TLS if state in ("it closed the connection", TIMED_OUT) else CONNECT
        return (
            HealthResult(request, state)
            if isinstance(state, int)
            else HealthResult(request, failure=RequestFailure(stage, hop, state))
        )

    fake_site.health = make_health_result
    fake_site.kubeconfig = kubeconfig.Kubeconfig("auth/kubeconfig", authorities=["CA"])
    fake_site.areas = "cluster"
    fake_site.variables["phase"] = phase


@pytest.mark.parametrize(
    ("states", "phase", "expected_statuses"),
    [
        pytest.param({}, "installed", {}, id="healthy"),
        pytest.param({6443: 403, MASTER: "no_route"}, "installed", {}, id="forbidden-is-serving"),
        pytest.param(
            {(FRONTEND, 6443): "filtered"}, "bootstrap", {"cluster.api_reachable": "fail"}, id="frontend-filtered"
        ),
        pytest.param(
            {(FRONTEND, 6443): "it closed the connection"},
            "bootstrap",
            {"cluster.api_reachable": "fail"},
            id="frontend-closed",
        ),
        pytest.param(
            {6443: "it closed the connection"}, "bootstrap", {"cluster.api_reachable": "warn"}, id="api-not-started"
        ),
        pytest.param({6443: 500}, "installed", {"cluster.api_reachable": "fail"}, id="api-not-ready"),
        pytest.param({FRONTEND: "no_route"}, "installed", {"cluster.api_reachable": "fail"}, id="frontend-no-route"),
        pytest.param(
            {(FRONTEND, 6443): "foreign"}, "installed", {"cluster.api_reachable": "fail"}, id="frontend-foreign-ca"
        ),
        pytest.param({6443: "foreign"}, "installed", {"cluster.api_cert": "fail"}, id="all-foreign-ca"),
        pytest.param({(MASTER, 6443): "foreign"}, "installed", {"cluster.api_cert": "fail"}, id="master-foreign-ca"),
        pytest.param({22623: "refused"}, "bootstrap", {"cluster.mcs": "fail"}, id="mcs-refused"),
        pytest.param(
            {22623: "it closed the connection"}, "bootstrap", {"cluster.mcs": "warn"}, id="mcs-closed-in-bootstrap"
        ),
        pytest.param(
            {22623: "it closed the connection"}, "installed", {"cluster.mcs": "fail"}, id="mcs-closed-when-installed"
        ),
        pytest.param({22623: TIMED_OUT}, "bootstrap", {"cluster.mcs": "warn"}, id="mcs-timeout-in-bootstrap"),
        pytest.param({(FRONTEND, 22623): TIMED_OUT}, "bootstrap", {"cluster.mcs": "fail"}, id="mcs-frontend-timeout"),
        pytest.param({6443: TIMED_OUT}, "installed", {"cluster.api_reachable": "fail"}, id="api-timeout"),
    ],
)
def test_health_response_statuses(fake_site, states, phase, expected_statuses):
    simulate_cluster(fake_site, states, phase)
    assert fake_site.get_worst_statuses() == expected_statuses


def test_cluster_is_not_probed_before_install(fake_site):
    simulate_cluster(fake_site, phase="before")
    assert fake_site.get_statuses("cluster.mcs") == {"skip"}
    assert not any(request.questions["knocks"] for request in fake_site.requests)
    fake_site.areas = ""
    fake_site.variables["skip"] = "registry,proxy,time"
    assert fake_site.get_statuses("cluster.mcs") == set()


@pytest.mark.parametrize(
    ("api", "ingress", "phase", "statuses"),
    [
        pytest.param([MASTER_MAC], [OTHER_MASTER_MAC], "installed", {"pass"}, id="healthy"),
        pytest.param([MASTER_MAC], [], "bootstrap", {"pass"}, id="no-ingress-in-bootstrap"),
        pytest.param([MASTER_MAC], [], "installed", {"pass", "fail"}, id="no-ingress-when-installed"),
        pytest.param([], [], "bootstrap", {"fail"}, id="no-api-owner"),
        pytest.param([MASTER_MAC, OTHER_MASTER_MAC], [], "bootstrap", {"fail"}, id="two-api-owners"),
        pytest.param([MASTER_MAC], [FOREIGN_MAC], "bootstrap", {"pass", "fail"}, id="foreign-ingress-owner"),
        # It serves this install's API, so it is the installer-provisioned bootstrap machine.
        pytest.param([FOREIGN_MAC], [], "bootstrap", {"pass"}, id="bootstrap-owner"),
    ],
)
def test_vip_owner_statuses(fake_site, api, ingress, phase, statuses):
    simulate_cluster(fake_site, phase=phase)
    fake_site.install_config["platform"] = {"baremetal": {"apiVIPs": [VIP], "ingressVIPs": ["192.0.2.6"]}}
    del fake_site.variables["api_address"], fake_site.variables["ingress_address"]
    fake_site.macs |= {VIP: api, "192.0.2.6": ingress}
    assert fake_site.get_statuses("cluster.vip_owner") == statuses


def make_api_object(minutes_ago, **fields):
    timestamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(NOW - 60 * minutes_ago))
    dotted_fields = {name.replace("_", "."): value for name, value in fields.items()}
    return {"metadata.name": "a", "metadata.creationTimestamp": timestamp, **dotted_fields}


WORKER = {"metadata.name": "worker-0", "metadata.labels": {}}


@pytest.mark.parametrize(
    ("object_lists", "phase", "status"),
    [
        pytest.param({"machines": [make_api_object(5, status_nodeRef_name="w")]}, "installed", "pass", id="joined"),
        pytest.param({"machines": [make_api_object(5)]}, "installed", "warn", id="recent"),
        pytest.param({"machines": [make_api_object(45)]}, "installed", "fail", id="timed-out"),
        pytest.param(
            {"machines": [make_api_object(45)], "nodes": [WORKER]}, "installed", "warn", id="other-worker-joined"
        ),
        pytest.param(
            {"machines": [make_api_object(5, status_errorMessage="no such network")]},
            "bootstrap",
            "fail",
            id="status-error",
        ),
        pytest.param(
            {"machines": [make_api_object(5)], "events": [{"involvedObject.name": "a", "message": "no login"}]},
            "installed",
            "fail",
            id="error-event",
        ),
        pytest.param(
            {"machines": [make_api_object(5)], "events": [{"involvedObject.name": "a", "message": "not finished"}]},
            "installed",
            "warn",
            id="requeue-event",
        ),
        pytest.param({}, "bootstrap", "warn", id="none-in-bootstrap"),
        pytest.param({}, "installed", "fail", id="none-when-installed"),
    ],
)
def test_machine_status(fake_site, object_lists, phase, status):
    simulate_cluster(fake_site, phase=phase)
    fake_site.object_lists = {"machinesets": [make_api_object(10, spec_replicas=1)], **object_lists}
    assert fake_site.get_statuses("cluster.machines") == {status}


@pytest.mark.parametrize(
    ("csr", "phase", "status"),
    [
        pytest.param(make_api_object(0), "bootstrap", "warn", id="recent"),
        pytest.param(make_api_object(5), "bootstrap", "fail", id="old"),
        pytest.param(make_api_object(5, status_conditions=[{"type": "Approved"}]), "installed", "pass", id="approved"),
        pytest.param(make_api_object(5, spec_signerName="example.test/own"), "installed", "pass", id="other-signer"),
    ],
)
def test_csr_status(fake_site, csr, phase, status):
    simulate_cluster(fake_site, phase=phase)
    fake_site.object_lists = {"certificatesigningrequests": [csr]}
    assert fake_site.get_statuses("cluster.csr") == {status}


def parse_kubeconfig(text):
    return kubeconfig.read_kubeconfig("/d", "api.lab.example.test", {"/d/auth/kubeconfig": text.encode()}.get)


def test_kubeconfig_selects_context_of_this_cluster():
    authority = Certificate("ca")
    document = json.loads(kubernetes.build_kubeconfig(authority, Certificate("admin", authority)))
    document["clusters"].insert(0, {"name": "other", "cluster": {"server": "https://api.other.test:6443"}})
    document["contexts"].insert(0, {"name": "other", "context": {"cluster": "other", "user": "other"}})
    document["users"].insert(0, {"name": "other", "user": {"token": "of another cluster"}})
    parsed, credentials = parse_kubeconfig("\ufeff" + json.dumps(document, indent=1).replace("\n", "\r\n"))
    assert parsed.authorities == [authority.der]
    assert list(credentials) == [CERTIFICATE]
    document["users"][1]["user"] = {"token": "own"}
    assert parse_kubeconfig(json.dumps(document))[1] == {TOKEN: "own"}


def test_kubeconfig_without_user_affects_only_authenticated_checks(fake_site):
    authority = Certificate("ca")
    document = json.loads(kubernetes.build_kubeconfig(authority, Certificate("admin", authority)))
    document["contexts"][0]["context"]["cluster"] = "renamed"
    simulate_cluster(fake_site)
    fake_site.kubeconfig, credentials = parse_kubeconfig(json.dumps(document))
    assert credentials == {}
    assert "no context for this cluster has a user" in str(fake_site.kubeconfig.problem)
    assert fake_site.get_statuses("cluster.api_cert") == {"pass"}
    assert fake_site.get_statuses("cluster.endpoints") == {"error"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("a: 1\nb: 'x", "kubeconfig:2", id="invalid-yaml"),
        pytest.param("", "kubeconfig", id="empty"),
        pytest.param("clusters: [{cluster: {certificate-authority-data: a}}]", "base64", id="invalid-base64"),
    ],
)
def test_corrupt_kubeconfig_reports_problem(text, message):
    parsed, credentials = parse_kubeconfig(text)
    assert message in str(parsed.problem)
    assert credentials == {}
