"""registry.* and proxy.*, on real docker-registry and squid."""

import base64
import json

import pytest

from tests.lab import configs, outbound
from tests.lab.certificates import Certificate
from tests.lab.direct import run_checks
from tests.lab.outbound import MIRROR, MIRROR_NAME, PROXY, RELEASE, LabMirror, add_proxy

OUTBOUND = {"only": "registry,proxy", "resolvers": "192.0.2.2"}
WRONG_CREDENTIALS = base64.b64encode(b"lab-user:wrong").decode()


@pytest.fixture
def site(build):
    site = build(dhcp=[], balancer=False)
    site.groups = {}
    return site


@pytest.fixture
def mirror(site):
    return LabMirror(site)


def run_outbound_checks(site, **variables):
    return run_checks(site, **OUTBOUND | variables)


def test_release_is_found_by_version_tag_and_digest(site, mirror):
    source = "quay.io/openshift-release-dev/ocp-release"
    for image in ("", f"{source}:{outbound.TAG}", f"{source}@{mirror.digest}"):
        run = run_outbound_checks(site, release_image=image)
        assert run.faults == {}
        assert run.get_ids("skip") == set()
        assert len(run.get_ids("pass")) == 5
    assert run_outbound_checks(site, release_image=f"{source}@sha256:{'1' * 64}").faults == {"registry.release": "fail"}
    run = run_outbound_checks(site, version="4.16.50")
    assert run.faults == {"registry.release": "fail"}
    assert outbound.TAG in run.get_text("registry.release")


def test_wrong_mirror_path_fails(site, mirror):
    site.install_config["imageDigestSources"][0]["mirrors"] = [f"{MIRROR}/ocp4/openshift4"]
    run = run_outbound_checks(site)
    assert run.faults == {"registry.release": "fail"}
    assert RELEASE in run.get_text("registry.release")
    assert "install-config.yaml:" in run.get_text("registry.release")


def test_release_and_payload_repositories_are_both_required(site, mirror):
    release, content = site.install_config["imageDigestSources"]
    correct_mirrors = release["mirrors"]
    release["mirrors"] = content["mirrors"]
    assert run_outbound_checks(site).faults == {"registry.release": "fail"}
    release["mirrors"] = correct_mirrors
    content["mirrors"] = [f"{MIRROR}/nowhere"]
    assert run_outbound_checks(site).faults == {"registry.release": "fail"}
    content["sourcePolicy"] = "AllowContactingSource"
    assert run_outbound_checks(site).faults == {"registry.release": "warn"}


def test_name_only_in_installer_hosts_file_fails(site, mirror):
    site.drop_lines(configs.ZONE, "registry")
    site.controller.write("/etc/hosts", f"192.0.2.6 {MIRROR_NAME}\n")
    assert run_outbound_checks(site).faults == {"registry.dns": "fail"}


@pytest.mark.parametrize(
    ("change", "expected_text"),
    [
        pytest.param({"names": ()}, "no subject alternative name", id="no-san"),
        pytest.param({"names": ["other.example.test"]}, "is for other.example.test", id="wrong-name"),
        pytest.param({"hours_old": 48, "hours": 24}, "expired or not yet valid", id="expired"),
        pytest.param({"issuer": Certificate("another-ca")}, "CN=another-ca", id="unknown-ca"),
        pytest.param({"tls": False}, "does not speak TLS", id="no-tls"),
    ],
)
def test_certificate_that_go_rejects_fails(site, mirror, change, expected_text):
    mirror.serve(**change)
    run = run_outbound_checks(site)
    assert run.faults == {"registry.tls": "fail"}
    assert expected_text in run.get_text("registry.tls")
    assert "lab-user" not in mirror.host.read("/run/daemon.log")


def test_vantage_trust_store_is_ignored(site, mirror):
    site.controller.write("/etc/ssl/certs/ca-certificates.crt", site.install_config.pop("additionalTrustBundle"))
    assert run_outbound_checks(site).faults == {"registry.tls": "fail"}


def test_unreachable_mirror_only_warns_if_another_has_release(site, mirror):
    for entry in site.install_config["imageDigestSources"]:
        entry["mirrors"].insert(0, entry["mirrors"][0].replace(":5000", ":5999"))
    assert run_outbound_checks(site).faults == {"registry.tls": "warn"}
    mirror.stop()
    assert run_outbound_checks(site).faults == {"registry.tls": "fail"}


def test_wrong_or_missing_credentials_fail_unless_registry_is_anonymous(site, mirror):
    site.install_config["pullSecret"] = outbound.make_pull_secret(WRONG_CREDENTIALS)
    assert run_outbound_checks(site).faults == {"registry.auth": "fail"}
    assert mirror.host.read("/run/daemon.log").count("error authenticating user") == 1

    site.install_config["pullSecret"] = outbound.make_pull_secret(registry=MIRROR_NAME)
    run = run_outbound_checks(site)
    assert run.faults == {"registry.auth": "fail"}
    assert "has no entry for it" in run.get_text("registry.auth")
    mirror.auth = None
    mirror.serve()
    assert run_outbound_checks(site).faults == {}


def test_registry_with_basic_and_bearer_challenges_passes(site, mirror):
    mirror.headers = {"WWW-Authenticate": ['Basic realm="Gitea Container Registry"']}
    mirror.use_tokens()
    head = site.controller.run(f"curl -ski --resolve {MIRROR}:192.0.2.6 https://{MIRROR}/v2/")
    assert "Basic realm" in head
    assert "Bearer realm" in head
    run = run_outbound_checks(site)
    assert run.faults == {}
    assert run.get_ids("skip") == set()


def test_token_service_credentials_and_dns_are_checked(site, mirror):
    tokens = mirror.use_tokens()
    run = run_outbound_checks(site)
    assert run.faults == {}
    assert run.get_ids("skip") == set()
    site.install_config["pullSecret"] = outbound.make_pull_secret(WRONG_CREDENTIALS)
    assert run_outbound_checks(site).faults == {"registry.auth": "fail"}
    assert tokens.read("/run/logins").count(WRONG_CREDENTIALS) == 1
    site.drop_lines(configs.ZONE, "tokens")
    assert run_outbound_checks(site).faults == {"registry.dns": "fail"}


@pytest.mark.parametrize(
    ("change", "expected_statuses"),
    [
        pytest.param({"scheme": "http"}, {"registry.auth": "warn"}, id="http"),
        pytest.param({"issuer": Certificate("stranger")}, {"registry.tls": "fail"}, id="unknown-ca"),
    ],
)
def test_credentials_are_not_sent_to_unverified_token_service(site, mirror, change, expected_statuses):
    tokens = mirror.use_tokens(**change)
    assert run_outbound_checks(site).faults == expected_statuses
    assert tokens.read("/run/logins") == ""


def restrict_mirror_to_proxy(site, mirror):
    mirror.host.filter("ip saddr != 192.0.2.8 tcp dport 5000 reject with tcp reset")
    site.install_config["proxy"]["noProxy"] = f".{configs.DOMAIN}"


def test_pull_through_proxy_does_not_leak_secrets(site, mirror):
    add_proxy(site)
    restrict_mirror_to_proxy(site, mirror)
    site.add_host("probe", 5, "preflight_vantage")
    run = site.run_preflight("-vvvv", **OUTBOUND)
    assert run.faults == {}
    assert run.get_ids("skip") == set()
    assert len(run.get_ids("pass")) == 6
    all_output = run.output + json.dumps(run.report) + (site.directory / "preflight-report/evidence.json").read_text()
    secrets = [configs.PULL_SECRET, outbound.PROXY_PASSWORD, "p@ss", base64.b64encode(b"lab:proxy p@ss").decode()]
    assert [secret for secret in secrets if secret in all_output] == []


@pytest.mark.parametrize(
    ("url", "ports", "expected_text"),
    [
        pytest.param(PROXY.replace("3128", "3129"), "5000", "connection refused", id="closed-port"),
        pytest.param(PROXY.replace("lab:", "nobody:"), "5000", "rejects the credentials", id="wrong-user"),
        pytest.param("http://proxy.example.test:3128", "5000", "requires credentials", id="no-credentials"),
        pytest.param(PROXY.replace("@proxy", "@nowhere"), "5000", "does not resolve", id="unresolvable"),
        pytest.param(PROXY, "443", f"will not connect to {MIRROR}", id="port-denied"),
    ],
)
def test_unusable_proxy_fails(site, mirror, url, ports, expected_text):
    add_proxy(site, ports)
    restrict_mirror_to_proxy(site, mirror)
    site.install_config["proxy"]["httpsProxy"] = url
    run = run_outbound_checks(site)
    assert run.faults == {"proxy.reachable": "fail"}
    assert expected_text in run.get_text("proxy.reachable")


def test_no_proxy_is_repaired(site, mirror):
    add_proxy(site, ports="443")
    del site.install_config["proxy"]["noProxy"]
    assert run_outbound_checks(site).faults["proxy.no_proxy"] == "fail"
    run = site.remediate(**OUTBOUND)
    assert run.faults == {}
    assert run.changes == [("fix_install_config", "controller", "changed")]
    assert f"noProxy: .{configs.DOMAIN},{MIRROR_NAME}\n" in (site.directory / "install-config.yaml").read_text()


def test_installer_host_no_proxy_is_checked(site):
    run = site.run_preflight(only="proxy", environment={"https_proxy": PROXY, "no_proxy": "localhost"})
    assert run.faults == {"proxy.no_proxy": "fail"}
    assert outbound.PROXY_PASSWORD not in run.output
    assert f"no_proxy=localhost,.{configs.DOMAIN}" in run.get_text("proxy.no_proxy")

    bastion = site.add_host("bastion", 4, "installer")
    bastion.write("/etc/profile.d/proxy.sh", f"export http_proxy=x HTTPS_PROXY={PROXY}\n")
    assert run_outbound_checks(site, only="proxy").faults == {"proxy.no_proxy": "fail"}
    bastion.write("/etc/environment", 'NO_PROXY=".example.test"\n')
    assert run_outbound_checks(site, only="proxy").get_ids("pass") == {"proxy.no_proxy"}
