"""config.* and assets.* through the playbooks, and their repairs."""

import base64
import json

import pytest

from tests.lab import install_directory as installer
from tests.lab.configs import PULL_SECRET, Cluster
from tests.lab.direct import run_checks
from tests.lab.network import wait_until
from tests.unit.readers.samples import INSTALL_CONFIG, SECRETS

HELPER_DIRECTORY = "/var/home/admin/lab"
MOVE_VARIABLES = {"only": "assets", "fix": "assets.stale_dir"}


@pytest.fixture
def site(build):
    site = build(dhcp=[], balancer=False)
    site.groups = {}
    site.variables = {}
    return site


@pytest.mark.soak
def test_ipv6_first_is_reordered_where_the_release_needs_it(site):
    vips = {"apiVIP": "192.0.2.5", "ingressVIP": "192.0.2.6"}
    site.install_config = Cluster(families=(6, 4)).build_install_config() | {"platform": {"baremetal": vips}}
    assert "config.dual_stack" in run_checks(site, only="config", version="4.16").get_ids("pass")
    assert run_checks(site, only="config", version="4.7").faults == {"config.dual_stack": "fail"}
    path = site.directory / "install-config.yaml"
    site.install_config = None
    before = path.read_text()

    dry_run = site.remediate("--check", "--diff", only="config", version="4.7")
    assert dry_run.status == 0
    assert path.read_text() == before
    assert "+  - 172.30.0.0/16" in dry_run.output
    run = site.remediate(only="config", version="4.7")
    assert run.faults == {}
    assert run.changes == [("fix_install_config", "controller", "changed")]
    assert sorted(path.read_text().splitlines()) == sorted(before.splitlines())
    assert site.remediate(only="config", version="4.7").changes == []
    assert site.undo().status == 0
    assert path.read_text() == before


def test_config_on_the_installer_host_stays_private(site):
    site.groups = {"installer": ["helper"]}
    site.install_config = None
    site.inventory["helper"]["ansible_user"] = "admin"
    text = INSTALL_CONFIG.replace("[fd02::/112, ", "[").replace("  - cidr: fd01::/48\n    hostPrefix: 64\n", "")
    site.helper.write(f"{HELPER_DIRECTORY}/install-config.yaml", text, 0o600)
    site.helper.run(f"chown -R admin: {HELPER_DIRECTORY}")
    run = site.remediate(
        "-vvvv", "--diff", only="config", install_config=HELPER_DIRECTORY, version="4.16", fix="config"
    )
    assert run.faults == {}
    assert {change[1:] for change in run.changes} == {("helper", "changed")}
    backup = run.report["changes"][0]["backups"][0]
    modes = site.helper.run(f"stat -c '%a %U' {HELPER_DIRECTORY}/install-config.yaml {backup} {backup}/1-*")
    assert modes.splitlines() == ["600 admin", "700 admin", "600 admin"]

    undo_run = site.undo("-vvvv", "--diff")
    assert site.helper.read(f"{HELPER_DIRECTORY}/install-config.yaml") == text
    output = (
        run.output + undo_run.output + "".join(path.read_text() for path in site.directory.glob("preflight-report/*"))
    )
    assert [secret for secret in (*SECRETS, base64.b64encode(text.encode()).decode()[:40]) if secret in output] == []


def test_unparsable_config_is_a_finding(site):
    (site.directory / "broken.yaml").write_text(f"apiVersion: v1\npullSecret: '{PULL_SECRET}\n")
    run = site.run_preflight(install_config="broken.yaml")
    assert run.faults == {"config.syntax": "fail"}
    assert run.status == 2
    assert "broken.yaml:2" in run.get_text("config.syntax")
    assert PULL_SECRET not in run.output


@pytest.fixture
def earlier_files(site):
    files = installer.simulate_create_ignition_configs({**site.install_config, "fips": True})
    installer.write_files(site.directory, files)
    return files


def read_files(directory, names):
    return {name: (directory / name).read_text() for name in names if (directory / name).exists()}


def test_earlier_attempt_is_archived_on_request_and_restored_by_undo(site, earlier_files):
    run = site.remediate(only="assets")
    assert run.faults == {"assets.stale_dir": "fail"}
    assert run.changes == []
    run = site.remediate("-vvv", **MOVE_VARIABLES)
    (archive_directory,) = site.directory.glob("earlier-attempt-*")
    assert run.faults == {}
    assert read_files(site.directory, earlier_files) == {}
    assert read_files(archive_directory, earlier_files) == earlier_files
    assert installer.KUBECONFIG_KEY not in run.output
    assert site.undo().status == 0
    assert read_files(site.directory, earlier_files) == earlier_files
    assert not archive_directory.exists()


def test_archiving_is_refused_while_api_port_is_open(site, earlier_files):
    site.helper.spawn("/usr/bin/python3 -m http.server 6443")
    wait_until(lambda: site.helper.is_listening("tcp", 6443), "the API")
    run = site.remediate(**MOVE_VARIABLES)
    assert run.changes == [("fix_install_config", "controller", "refused")]
    assert read_files(site.directory, earlier_files) == earlier_files
    assert "api.lab.example.test:6443 accepts connections" in run.output


def test_credentials_of_installed_cluster_are_not_archived(site, earlier_files):
    (site.directory / installer.LOG).write_text('level=info msg="Install complete!"\n')
    run = site.remediate(**MOVE_VARIABLES)
    assert run.faults == {"assets.stale_dir": "fail"}
    assert run.changes == []


def test_served_ignition_file_is_compared_with_local_file(site, earlier_files):
    site.helper.write("/var/www/bootstrap.ign", json.dumps(json.loads(earlier_files["bootstrap.ign"]), indent=1))
    site.helper.spawn("/usr/bin/python3 -m http.server -d /var/www 8080")
    wait_until(lambda: site.helper.is_listening("tcp", 8080), "the web server")
    expired_files = installer.simulate_create_ignition_configs(site.install_config, hours_old=72)
    site.install_config = None
    variables = {"only": "assets", "ignition_url": "http://ns.example.test:8080"}
    run = run_checks(site, **variables)
    assert run.faults == {}
    assert len(run.get_findings("assets.ignition", "pass")) == 2
    site.helper.write("/var/www/bootstrap.ign", expired_files["bootstrap.ign"])
    assert run_checks(site, **variables).faults == {"assets.ignition": "fail"}
    installer.write_files(site.directory, expired_files)
    assert run_checks(site, **variables).faults == {"assets.cert_expiry": "fail"}
