import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing import services
from ansible_collections.groundcrew.openshift.plugins.module_utils._system.commands import CommandResult


@pytest.mark.parametrize(
    ("output", "is_retried"),
    [("Address already in use", True), ("bad option", False)],
    ids=["port in use", "other error"],
)
def test_restart_is_retried_only_if_port_is_in_use(monkeypatch, output, is_retried):
    results = iter([CommandResult(1, output, output), CommandResult(0, "", "")])
    monkeypatch.setattr(services, "_has_systemd", lambda: False)
    monkeypatch.setattr(services.commands, "launch_command", lambda *_: next(results))
    error = services.reload_service(services.DaemonService("dnsmasq", [services.RESTARTED]))
    assert (error == "") == is_retried
