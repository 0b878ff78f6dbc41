"""After a failed repair, the files are intact and the daemon still serves its old configuration."""

import pytest

from tests.lab import direct
from tests.lab.configs import DHCPD, HAPROXY

OCCUPY_PORT = (
    "setsid -f /usr/bin/python3 -m http.server 22623 > /dev/null 2>&1 < /dev/null; until (: < "
    "/dev/tcp/127.0.0.1/22623) 2> /dev/null; do sleep 0.1; done"
)
IGNITION = [{"port": 22623, "members": [{"name": "master-0", "address": "192.0.2.11"}]}]


@pytest.fixture
def broken_site(site):
    """A site without the listener on port 22623."""
    site.drop_section("ignition")
    site.original_files = site.read_server_files()
    return site


def assert_unchanged(site):
    assert site.read_server_files() == site.original_files
    assert site.controller.is_successful(": < /dev/tcp/192.0.2.2/6443")


def assert_rolled_back(site, run, cause):
    assert_unchanged(site)
    assert run.status == 2
    assert [status for _, _, status in run.changes] == ["rolled_back"]
    assert "Rolled back" in run.report["changes"][0]["message"]
    assert cause in run.report["changes"][0]["message"]


def test_rollback_if_validator_rejects_edit(broken_site):
    wrapper = (
        '#!/bin/sh\nfor last; do :; done\ngrep -q 22623 "$last" && echo "[ALERT] (1) : no" && exit 1\nexec '
        '/usr/sbin/haproxy "$@"\n'
    )
    broken_site.helper.write("/usr/local/sbin/haproxy", wrapper, 0o755)
    assert_rolled_back(broken_site, broken_site.remediate(only="lb"), "rejects the edit")


def test_rollback_if_port_is_in_use(broken_site):
    broken_site.helper.run(OCCUPY_PORT)
    assert_rolled_back(broken_site, broken_site.remediate(only="lb"), "cannot bind")


def test_rollback_if_port_is_bound_between_edit_and_reload(broken_site):
    broken_site.helper.write("/run/reload", f"{OCCUPY_PORT}\nexec /etc/init.d/haproxy reload\n")
    assert_rolled_back(
        broken_site, broken_site.remediate(only="lb", haproxy_reload_command="bash /run/reload"), "cannot bind"
    )


def test_rollback_if_reload_has_no_effect(broken_site):
    assert_rolled_back(
        broken_site, broken_site.remediate(only="lb", haproxy_reload_command="true"), "old configuration"
    )


def test_rollback_if_daemon_fails_to_restart(site):
    site.edit(DHCPD, "default-lease-time 14400", "default-lease-time 600")
    site.helper.write(
        "/usr/local/sbin/dhcpd",
        f'#!/bin/sh\n[ $1 != -t ] && grep -q 86400 {DHCPD} && exit 1\nexec /usr/sbin/dhcpd "$@"\n',
        0o755,
    )
    site.original_files = site.read_server_files()
    assert_rolled_back(site, site.remediate(only="dhcp"), "dhcpd")
    assert site.request_offer("52:54:00:00:00:11")["lease"] == 600


@pytest.mark.parametrize("directory", ["/etc/haproxy", "/var/lib/groundcrew"])
def test_rollback_if_disk_is_full(broken_site, directory):
    broken_site.helper.run(
        f"mkdir -p {directory} /run/saved; cp -a {directory}/. /run/saved; "
        f"mount -t tmpfs -o size=128k full {directory}; "
        f"cp -a /run/saved/. {directory}; cat /dev/zero > {directory}/filler; true"
    )
    broken_site.helper.run("/etc/init.d/haproxy reload")  # Otherwise the copied file counts as a pending change.
    broken_site.original_files = broken_site.read_server_files()
    assert_rolled_back(broken_site, broken_site.remediate(only="lb"), "No space left")


@pytest.mark.parametrize(
    ("kill_point", "is_edited"), [("write", False), ("rename", False), ("exit", True)], ids=["write", "rename", "exit"]
)
@pytest.mark.rest_in_soak
def test_kill_during_write_leaves_valid_config(broken_site, kill_point, is_edited):
    kill_hook = f'''
import os, signal, sys
def hook(event, arguments):
    path = str(arguments[0]) if arguments else ""
    is_reached = dict(
        write=event == "os.chmod" and sys.is_staged,
        rename=event == "os.rename" and "/etc/" in path,
        exit=event == "os.remove" and "/etc/" in path and "22623" in open("{HAPROXY}").read(),
    )
    if is_reached["{kill_point}"]:
        os.kill(os.getpid(), signal.SIGKILL)
    sys.is_staged = sys.is_staged or ".groundcrew" in path
sys.is_staged = False
sys.addaudithook(hook)
'''
    broken_site.helper.write("/run/killer/sitecustomize.py", kill_hook)
    broken_site.helper.write(
        "/usr/local/sbin/python-with-kill-hook", '#!/bin/sh\nPYTHONPATH=/run/killer exec /usr/bin/python3 "$@"\n', 0o755
    )
    broken_site.inventory["helper"]["ansible_python_interpreter"] = "/usr/local/sbin/python-with-kill-hook"
    run = broken_site.remediate(only="lb")
    assert run.changes == [("fix_haproxy", "helper", "failed")]
    assert (broken_site.read_server_files()[HAPROXY] != broken_site.original_files[HAPROXY]) == is_edited
    assert broken_site.helper.is_successful(f"haproxy -c -f {HAPROXY}")
    assert broken_site.controller.is_successful(": < /dev/tcp/192.0.2.2/6443")

    del broken_site.inventory["helper"]["ansible_python_interpreter"]
    assert broken_site.remediate(only="lb").failed == set()
    assert broken_site.read_server_files().keys() == broken_site.original_files.keys()
    assert broken_site.controller.is_successful(": < /dev/tcp/192.0.2.2/22623")


def test_invalid_config_is_not_modified(broken_site):
    broken_site.edit(HAPROXY, "timeout client", "clitimeout", restart=False)
    broken_site.original_files = broken_site.read_server_files()
    run = direct.remediate(broken_site, only="lb")
    assert_unchanged(broken_site)
    assert f"{HAPROXY}:8: haproxy already rejects this" in run.report["changes"][0]["refused"][0]


def test_unprivileged_repair_writes_nothing(broken_site):
    broken_site.inventory["helper"]["ansible_user"] = "admin"
    assert "use become" in broken_site.remediate(only="lb").report["changes"][0]["refused"][0]
    assert_unchanged(broken_site)
    broken_site.inventory["helper"]["ansible_become"] = True
    assert broken_site.remediate(only="lb").failed == set()


@pytest.mark.parametrize(
    ("role", "variables"),
    [
        (
            "fix_haproxy",
            {"services": [{"port": 22623, "members": [{"name": "a\n  bind :1", "address": "192.0.2.11"}]}]},
        ),
        ("fix_dns", {"records": [{"name": 'a".example.test', "type": "A", "values": ["192.0.2.9"]}]}),
        ("fix_dhcp", {"reservations": [{"name": "a}", "mac": "52:54:00:00:09:99", "address": "192.0.2.9"}]}),
    ],
    ids=["haproxy", "dns", "dhcp"],
)
def test_names_that_could_become_directives_are_refused(broken_site, role, variables):
    run = broken_site.run_role(role, **variables)
    assert run.status == 2
    assert "is not a valid name" in run.output
    assert_unchanged(broken_site)


def test_standalone_role_fails_after_rollback(broken_site):
    run = broken_site.run_role("fix_haproxy", services=IGNITION, reload_command="false")
    assert run.status == 2
    assert "Rolled back" in run.output
    assert_unchanged(broken_site)
