import json

import pytest

from tests.lab import install_directory as installer
from tests.lab.certificates import Certificate
from tests.lab.outbound import make_mirror_list, make_pull_secret
from tests.unit.case_ids import format_case_id
from tests.unit.offline_checks import build_install_config, build_offline_site, get_failing_statuses, run_offline_checks

USER_FILES = ("manifests/my-own.yaml", "terraform.tfvars", "terraform.tfstate", "auth/htpasswd", "metadata.json")
STALE = {"assets.stale_dir": "fail"}


@pytest.mark.parametrize(
    ("remaining_files", "expected"),
    [
        ([], {}),
        ([installer.LOG], {}),
        ([installer.STATE], STALE),
        (["metadata.json"], STALE),
        (["auth/kubeconfig"], STALE),
    ],
    ids=["user-files", "log", "state", "metadata", "kubeconfig"],
)
def test_stale_dir_fails_only_for_installer_state(tmp_path, remaining_files, expected):
    files = installer.simulate_create_ignition_configs(build_install_config())
    installer.write_files(
        tmp_path, {**dict.fromkeys(USER_FILES, '{"kind": "List"}'), **{name: files[name] for name in remaining_files}}
    )
    assert get_failing_statuses(tmp_path, build_install_config()) == expected


def test_state_of_create_install_config_is_accepted(tmp_path):
    installer.write_files(tmp_path, installer.simulate_create_install_config(build_install_config()))
    assert get_failing_statuses(tmp_path, build_install_config()) == {}


def test_consumed_config_is_checked_from_state_file(tmp_path):
    installer.write_files(
        tmp_path, installer.simulate_create_ignition_configs(build_install_config({"controlPlane.replicas": 2}))
    )
    assert get_failing_statuses(tmp_path, version="") == {"config.replicas": "fail"}
    assert build_offline_site(tmp_path, version="").plan.version == "4.16.5"


@pytest.mark.parametrize("removed", [[], ["bootstrap.ign", "master.ign"]])
@pytest.mark.parametrize(("hours", "status"), [(11, "pass"), (13, "warn"), (72, "fail")])
def test_certificate_age_determines_status(tmp_path, hours, status, removed):
    files = installer.simulate_create_ignition_configs(build_install_config(), hours)
    installer.write_files(tmp_path, {name: text for name, text in files.items() if name not in removed})
    assert [finding.status for finding in run_offline_checks(tmp_path) if finding.id == "assets.cert_expiry"] == [
        status
    ]
    assert get_failing_statuses(tmp_path, phase="installed") == {}


@pytest.mark.parametrize(
    ("spec", "version", "is_supported"),
    [
        ("3.2.0", "4.16", True),
        ("2.2.0", "4.5", True),
        ("2.2.0", "4.6", False),
        ("3.2.0", "4.5", False),
        ("3.4.0", "4.12", False),
    ],
)
def test_ignition_spec_must_be_supported_by_release(tmp_path, spec, version, is_supported):
    installer.write_files(tmp_path, installer.simulate_create_ignition_configs(build_install_config(), spec=spec))
    assert get_failing_statuses(tmp_path, version=version, skip="assets.release") == (
        {} if is_supported else {"assets.ignition": "fail"}
    )


@pytest.mark.parametrize(
    ("installer_version", "variables", "status"),
    [
        ("4.16.9", {}, "pass"),
        ("4.17.0", {}, "fail"),
        ("4.16.9", {"version": "4.15"}, "fail"),
        ("4.16.9", {"release_image": "mirror.example.test/release:4.18.2-x86_64"}, "fail"),
        ("4.16.9", {"release_image": f"mirror.example.test:5000/release@sha256:{'4' * 64}"}, "pass"),
        ("4.17.0", {"phase": "installed"}, None),
    ],
    ids=["same-minor", "other-installer", "other-version", "other-image-tag", "image-digest", "phase-installed"],
)
def test_release_sources_must_have_same_minor_version(tmp_path, monkeypatch, installer_version, variables, status):
    installer.write_files(tmp_path, installer.simulate_create_ignition_configs(build_install_config()))
    installer.write_files(
        tmp_path, {"bin/openshift-install": f"#!/bin/sh\necho openshift-install {installer_version}\n"}
    )
    (tmp_path / "bin/openshift-install").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    statuses = [
        finding.status for finding in run_offline_checks(tmp_path, **variables) if finding.id == "assets.release"
    ]
    assert statuses == ([status] if status else [])


@pytest.mark.parametrize(
    "worker",
    [installer.make_pointer_ignition(Certificate("root-ca")), "", '{"ignition": ', "[]", "[" * 10**6],
    ids=["other-root-ca", "empty", "truncated", "list", "deep-nesting"],
)
def test_foreign_or_malformed_ignition_file_fails(tmp_path, worker):
    installer.write_files(
        tmp_path, {**installer.simulate_create_ignition_configs(build_install_config()), "worker.ign": worker}
    )
    assert get_failing_statuses(tmp_path) == {"assets.ignition": "fail"}


@pytest.mark.parametrize(
    ("hours", "changes", "expected"),
    [
        (1, {}, {}),
        (1, {"networking.serviceNetwork": None, "fips": False}, {}),
        (1, {"compute.0.replicas": 5}, STALE),
        (1, {"sshKey": None}, {**STALE, "config.ssh_key": "warn"}),
        (1, {"pullSecret": make_pull_secret()}, STALE),
        (72, {}, {**STALE, "assets.cert_expiry": "fail"}),
    ],
    ids=format_case_id,
)
def test_config_next_to_ignition_files_must_match_state(tmp_path, hours, changes, expected):
    installer.write_files(
        tmp_path, installer.simulate_create_ignition_configs(build_install_config({"publish": "External"}), hours)
    )
    assert get_failing_statuses(tmp_path, build_install_config(changes)) == expected


def make_mirror_set(mirrors):
    return json.dumps({"kind": "ImageDigestMirrorSet", "spec": {"imageDigestMirrors": mirrors}})


@pytest.mark.parametrize(
    ("name", "text", "status"),
    [
        ("openshift/a.yaml", "\ufeff---\r\nkind: A\r\n---\r\n---\r\nkind: B\r\n", "pass"),
        ("openshift/a.yaml", "kind: Secret\ndata:\n  password: never-shown\n x: 1\n", "fail"),
        ("openshift/a.yml", "kind: A\n---\nKind: B\n", "fail"),
        ("openshift/a.yaml", "variant: openshift\nversion: 4.16.0\n", "fail"),
        ("manifests/a.json", '{"kind": "A"', "fail"),
        ("openshift/a.yaml", "apiVersion: v1\nkind: A\napiVersion: v1\nkind: B\n", "fail"),
        ("openshift/a.yaml", "apiVersion: v1\nkind: A\nmetadata:\n  name: {{ name }}\n", "fail"),
        ("openshift/a.yaml", "apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n", "fail"),
        ("openshift/a.bu", "variant: openshift\n", None),
        ("openshift/a.yaml", make_mirror_set(make_mirror_list()), "pass"),
        (
            "openshift/a.yaml",
            make_mirror_set([{"source": "registry.example.test/apps", "mirrors": ["m.example.test/a"]}]),
            "pass",
        ),
        (
            "openshift/a.yaml",
            make_mirror_set([{**make_mirror_list()[0], "mirrors": ["other.example.test/release"]}]),
            "warn",
        ),
    ],
    ids=[
        "bom-and-empty-document",
        "indentation",
        "capitalized-kind",
        "butane",
        "truncated-json",
        "missing-separator",
        "unrendered-template",
        "list-item-without-kind",
        "other-extension",
        "same-mirrors",
        "unrelated-source",
        "different-mirror",
    ],
)
def test_manifest_content_determines_status(tmp_path, name, text, status):
    installer.write_files(tmp_path, {name: text})
    findings = run_offline_checks(
        tmp_path, build_install_config({"imageDigestSources": make_mirror_list(), "pullSecret": make_pull_secret()})
    )
    assert [finding.status for finding in findings if finding.id == "assets.manifests"] == ([status] if status else [])
    assert "never-shown" not in repr(findings)


def test_release_mirror_only_in_manifest_warns(tmp_path):
    installer.write_files(tmp_path, {"openshift/idms.yaml": make_mirror_set(make_mirror_list())})
    assert get_failing_statuses(tmp_path, build_install_config()) == {"assets.manifests": "warn"}
