"""Every image of the release, in a real registry."""

import hashlib
import re

import pytest

from tests.lab import configs, outbound
from tests.lab.direct import run_checks
from tests.lab.network import wait_until
from tests.lab.outbound import CONTENT, MIRROR, SPARE, LabMirror

ARCHITECTURES = ("amd64", "arm64")


@pytest.fixture(params=["password", "token"])
def mirror(request, build):
    lab_mirror = LabMirror(build(configs.Cluster([]), dhcp=[], balancer=False))
    lab_mirror.site.variables |= {"preflight_resolvers": "192.0.2.2", "preflight_only": "registry"}
    if request.param == "token":
        lab_mirror.use_tokens()
    return lab_mirror


def test_missing_image_fails_unless_second_mirror_has_it(mirror):
    site = mirror.site
    content = mirror.site.install_config["imageDigestSources"][1]
    run = run_checks(site)
    assert run.faults == {}
    assert run.steps["images"] == "proved"
    assert "All 5 images" in run.get_text("registry.payload", "pass")
    base_layer = hashlib.sha256(outbound.BASE_LAYER).hexdigest()
    assert not re.search(f"GET \\S+{base_layer}", mirror.host.read("/run/daemon.log"))

    mirror.remove_manifest(mirror.images["etcd"])
    run = run_checks(site)
    assert run.failed == {"registry.payload"}
    assert len(run.get_findings(status="fail")) == 1
    command = f"--from=quay.io/openshift-release-dev/ocp-release:{outbound.TAG} --to={MIRROR}/{CONTENT}"
    assert "is missing: etcd." in run.get_text("registry.payload")
    assert command in run.get_text("registry.payload")

    mirror.push_content(SPARE, count=1)
    content["mirrors"].append(f"{MIRROR}/{SPARE}")
    assert run_checks(site).faults == {}

    content["mirrors"] = [f"{MIRROR}/{outbound.RELEASE}"]
    run = run_checks(site)
    assert run.failed == {"registry.payload"}
    assert "5 of the release's 5" in run.get_text("registry.payload")


@pytest.mark.parametrize("mirror", ["token"], indirect=True)
def test_unusable_mirrors_do_not_mask_missing_image(mirror):
    site = mirror.site
    sources = mirror.site.install_config["imageDigestSources"]
    sources[1]["mirrors"] = [f"{MIRROR}/closed/release", f"{outbound.MIRROR_NAME}:5999/x/y", f"{MIRROR}/{CONTENT}"]
    assert run_checks(site).get_findings("registry.payload", "pass")
    mirror.remove_manifest(mirror.images["etcd"])
    text = run_checks(site, release_image=f"{MIRROR}/{outbound.RELEASE}:{outbound.TAG}").get_text("registry.payload")
    assert "is missing: etcd." in text
    assert "--from=quay.io/openshift-release-dev/ocp-release:4" in text
    del sources[1]
    assert "which has no mirror" in run_checks(site).get_text("registry.payload")
    mirror.host.run(f"rm -r /var/lib/registry/docker/registry/v2/repositories/{outbound.RELEASE}/_layers")
    assert "a layer is missing" in run_checks(site).get_text("registry.payload")


@pytest.mark.rest_in_soak
def test_missing_architecture_fails_only_if_nodes_use_it(mirror):
    site = mirror.site
    site.variables["preflight_release_image"] = "quay.io/openshift-release-dev/ocp-release:4.16.5-multi"
    mirror.push_release("4.16.5-multi", architectures=ARCHITECTURES)
    mirror.remove_manifest(mirror.platform_digests["etcd", "arm64"])
    assert run_checks(site).faults == {}
    site.install_config["controlPlane"]["architecture"] = "arm64"
    assert "is missing: etcd (arm64)" in run_checks(site).get_text("registry.payload")
    mirror.remove_manifest(mirror.platform_digests["release", "arm64"], outbound.RELEASE)
    assert "has no arm64 manifest" in run_checks(site).get_text("registry.payload")
    assert "has no arm64 manifest" in run_checks(
        site, release_image=f"{MIRROR}/{outbound.RELEASE}@{mirror.digest}"
    ).get_text("registry.payload")


@pytest.fixture
def behind_nginx(build):
    """Return a function that starts nginx on the registry's port with `directives`."""
    mirror = LabMirror(build(configs.Cluster([]), dhcp=[], balancer=False))
    mirror.site.variables |= {"preflight_resolvers": "192.0.2.2", "preflight_only": "registry"}
    mirror.digest = mirror.push_release(count=30)
    mirror.host.run("sed -i s/:5000/:5002/ /etc/registry/config.yml; /etc/init.d/docker-registry restart")

    def configure(directives):
        tls = "ssl_certificate /etc/registry/tls.pem; ssl_certificate_key /etc/registry/tls.pem;"
        temp_paths = "".join(
            f"{kind}_temp_path /run/n; " for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        config = f"""user root; pid /run/n.pid; events {{}}
        http {{ {temp_paths} {tls} access_log /run/access.log; limit_req_zone $server_port zone=all:1m rate=20r/s;
            server {{ listen 80; }}
            server {{ listen 5443 ssl; location / {{ alias /var/lib/registry/docker/registry/v2/blobs/sha256/; }} }}
            server {{ listen 5000 ssl; {directives} location / {{ proxy_pass https://127.0.0.1:5002; }} }} }}"""
        mirror.site.serve(mirror.host, "nginx", {"/etc/nginx/nginx.conf": config})
        wait_until(lambda: mirror.host.is_listening("tcp", 5002), "the registry")
        return mirror

    return configure


def test_blob_redirect_and_rate_limit_are_handled(behind_nginx):
    storage = f'location ~ "/blobs/sha256:((..).*)" {{ return 307 https://{outbound.MIRROR_NAME}:5443/$2/$1/data; }}'
    limit = "limit_req zone=all burst=20 nodelay; limit_req_status 429; add_header Retry-After 1 always;"
    mirror = behind_nginx(f"{storage} {limit}")
    run = run_checks(mirror.site)
    assert run.faults == {}
    assert run.steps["images"] == "proved"
    log = mirror.host.read("/run/access.log").splitlines()
    assert not any("lab-user" in line for line in log if "/data " in line)
    assert sum('" 429 ' in line for line in log) <= 16


def test_failing_head_requests_give_one_skip(behind_nginx):
    mirror = behind_nginx("if ($request_method = HEAD) { return 503; }")
    run = run_checks(mirror.site)
    assert run.faults == {}
    assert len(run.get_findings("registry.payload")) == 1
    assert run.steps["images"] == "partial"
    assert mirror.host.read("/run/access.log").count("HEAD") == 1
