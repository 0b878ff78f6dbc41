import os
import shutil

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing import backups, disk, services
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.workspace import UnsafeEditError
from ansible_collections.groundcrew.openshift.plugins.module_utils._transaction import running, undo

from tests.unit.fake_site import CHECKOUT


def test_write_preserves_mode_and_extended_attributes(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    path.chmod(0o640)
    os.setxattr(path, "user.label", b"label")
    disk.write_file(str(path), b"new")
    assert path.read_text() == "new"
    assert path.stat().st_mode & 0o777 == 0o640
    assert os.getxattr(path, "user.label") == b"label"
    assert os.listdir(tmp_path) == ["file"]


@pytest.fixture
def reloads(monkeypatch):
    """Record the reloaded services instead of reloading a real one."""
    reloaded_services = []
    monkeypatch.setattr(running, "find_running_instances", lambda *_: [])
    monkeypatch.setattr(services, "is_active", lambda name: True)
    monkeypatch.setattr(services, "reload_service", lambda service, is_revert: reloaded_services.append(service) or "")
    return reloaded_services


@pytest.fixture
def backup_directory(tmp_path, monkeypatch, reloads):
    """A schema 1 backup. The file that it restores is haproxy.cfg in `tmp_path`."""
    directory = tmp_path / "backups/20260101T000000.000000Z/001-haproxy"
    shutil.copytree(CHECKOUT / "tests/unit/stored/backup-1", directory)
    manifest = directory / "change.json"
    manifest.write_text(manifest.read_text().replace("/etc/haproxy", str(tmp_path)))
    (tmp_path / "haproxy.cfg").write_text("repaired\n")
    monkeypatch.setattr(backups, "get_state_directory", lambda: str(tmp_path / "backups"))
    return directory


def test_schema_1_backup_is_restored(backup_directory, reloads, tmp_path):
    run = undo.describe_run("")
    assert run.backup_directories == [str(backup_directory)]
    assert run.refusal == ""
    undo.undo_changes(run.backup_directories, check_mode=False)
    assert reloads == [services.DaemonService("haproxy", ["reloaded"])]
    assert (tmp_path / "haproxy.cfg").read_text() == "original\n"
    assert undo.describe_run("").backup_directories == []


def test_damaged_backup_is_not_restored(backup_directory, tmp_path):
    (backup_directory / "1-haproxy.cfg").write_text("orig")
    with pytest.raises(UnsafeEditError, match="missing or damaged"):
        undo.undo_changes([str(backup_directory)], check_mode=False)
    assert (tmp_path / "haproxy.cfg").read_text() == "repaired\n"


def test_undo_accepts_padding_from_interrupted_in_place_write(backup_directory, tmp_path):
    (tmp_path / "haproxy.cfg").write_text("repaired\n\n\n\n")
    undo.undo_changes([str(backup_directory)], check_mode=False)
    assert (tmp_path / "haproxy.cfg").read_text() == "original\n"


@pytest.mark.parametrize(
    "content", [b"", b"short", b"much longer than the old text"], ids=["empty", "shorter", "longer"]
)
def test_hard_link_gets_new_content(tmp_path, content):
    (tmp_path / "file").write_text("the old text")
    os.link(tmp_path / "file", tmp_path / "link")
    disk.write_file(str(tmp_path / "file"), content)
    assert (tmp_path / "link").read_bytes() == content
    assert sorted(os.listdir(tmp_path)) == ["file", "link"]
