"""`ssh -G` only prints the configuration, and opens no connection."""

import shutil

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._ansible.ssh_config import has_keepalive


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs OpenSSH's client")
@pytest.mark.parametrize(
    ("host", "expected"),
    [("slow.example.test", True), ("other.example.test", False)],
    ids=["configured host", "other host"],
)
def test_keepalive_in_ssh_config_is_detected_for_its_host_only(tmp_path, host, expected):
    (tmp_path / "config").write_text("Host slow.example.test\n  ServerAliveInterval 120\n")
    options = {"ssh_executable": "ssh", "host": host, "ssh_args": f"-F {tmp_path / 'config'}"}
    assert has_keepalive(options.get) == expected
