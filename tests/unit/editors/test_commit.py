"""The file commit that all repairs share."""

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing import backups, journal
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.commit import FileWrite, commit_files
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.result import EditAbortedError, EditOptions
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.workspace import UnsafeEditError

ORIGINAL_FILES = {"edited": "old", "deleted": "old"}


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.setattr(backups, "get_state_directory", lambda: str(tmp_path / "backups"))
    (tmp_path / "etc").mkdir()
    for name, text in ORIGINAL_FILES.items():
        (tmp_path / "etc" / name).write_text(text)
    return tmp_path / "etc"


def start_commit(directory):
    writes = [
        FileWrite(str(directory / "created"), None, b"new"),
        FileWrite(str(directory / "edited"), b"old", b"new"),
        FileWrite(str(directory / "deleted"), b"old", None),
    ]
    return commit_files(backups.Change("run", backups.BOOT), writes, EditOptions("run", requested_at=12.5))


def read_files(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def test_commit_is_journalled_until_verified(directory):
    with start_commit(directory) as backup_directory:
        assert [entry.backup_directories for entry in journal.load_journal_entries()] == [[backup_directory]]
    assert journal.load_journal_entries() == []
    assert read_files(directory) == {"created": "new", "edited": "new"}
    assert backups.load_change(backup_directory).requested_at == 12.5


def test_concurrent_change_prevents_every_write(directory):
    (directory / "deleted").write_text("foreign")
    with pytest.raises(OSError, match="changed by someone else"), start_commit(directory):
        pass
    assert read_files(directory) == {"edited": "old", "deleted": "foreign"}
    assert backups.list_backup_directories() == []


def test_failed_verification_restores_every_file(directory):
    with pytest.raises(EditAbortedError), start_commit(directory):
        raise EditAbortedError
    assert read_files(directory) == ORIGINAL_FILES
    assert journal.load_journal_entries() == []


def test_rollback_keeps_concurrent_change_and_backup(directory):
    def fail_after_concurrent_change():
        with start_commit(directory):
            (directory / "edited").write_text("foreign")
            raise EditAbortedError

    with pytest.raises(UnsafeEditError, match="its backup is in"):
        fail_after_concurrent_change()
    assert (directory / "edited").read_text() == "foreign"
    assert len(backups.list_backup_directories()) == 1
