"""After a repair or undo is killed at any point, the next run restores the service and reports correctly."""

import os
import random
import signal
import sys

import pytest

from tests.integration.repairing import query_serial
from tests.integration.seeded import list_seeds
from tests.integration.seeded.sites import FAULTS, SERVERS
from tests.lab import direct, neighbours
from tests.lab.configs import HAPROXY, ZONE
from tests.lab.neighbours import Neighbours
from tests.lab.network import wait_until

# Audit events. No persistent state changes between two of them.
_STAGE_EVENTS = ("subprocess.Popen", "os.rename", "os.remove", "os.mkdir", "os.truncate", "os.chmod")
_COUNTER_PATH = "/run/stages"
_KILL_WHEN_STOPPED = "restart) stop; [ ! -e /run/kill-flag ] || { rm /run/kill-flag; kill -KILL $PPID; exit; };"


def make_kill_hook(stage):
    """Return a function that makes its process count audit events, and SIGKILL itself at number `stage` (0: never)."""

    def count_event(event, _):
        if event in _STAGE_EVENTS:
            with open(_COUNTER_PATH, "a") as stream:
                stream.write(".")
                if stream.tell() == stage:
                    stream.flush()
                    os.kill(os.getpid(), signal.SIGKILL)

    return lambda: sys.addaudithook(count_event)


def count_stages(site, change):
    site.helper.write(_COUNTER_PATH, "")
    change(make_kill_hook(0))
    stages = len(site.helper.read(_COUNTER_PATH))
    site.helper.write(_COUNTER_PATH, "")
    return stages


@pytest.mark.parametrize("seed", list_seeds(in_ci=3))
def test_next_run_recovers_from_killed_run(build, seed):
    rng = random.Random(seed)
    dns, dhcp = rng.choice(SERVERS)
    fault = sorted(FAULTS)[seed % len(FAULTS)]
    area, inject_fault, is_fixed = FAULTS[fault]
    site = build(dns=dns, dhcp=[dhcp])
    inject_fault(site)
    foreign_entries = Neighbours(site).add_wiki().start()
    is_dynamic = (area, dns) == ("dns", "named") and rng.random() < 0.6
    if is_dynamic:
        neighbours.make_dynamic(site)
        foreign_entries.questions.append(["laptop.example.test"])
    elif rng.random() < 0.3:
        path = ZONE if (area, dns) == ("dns", "named") else HAPROXY
        site.helper.run(f"mount --bind {path} {path}")
    initial_state = foreign_entries.capture_served_state()

    def repair(before_change=None):
        return direct.remediate(site, before_change, only=area)

    def undo(before_change=None):
        return direct.undo_on_host(site.helper, before_change)

    def assert_final_state(fixed):
        wait_until(lambda: is_fixed(site) == fixed, f"the fault to be {'fixed' if fixed else 'present'}", 10)
        assert foreign_entries.capture_served_state() == initial_state
        assert not site.helper.run("ls /var/lib/groundcrew | grep unfinished; true")

    # Count the stages in an uninterrupted repair and undo.
    stages = {repair: count_stages(site, repair), undo: count_stages(site, undo)}
    assert_final_state(fixed=False)
    killed_action, next_action = rng.choice(
        [(repair, repair), (repair, repair), (repair, undo), (undo, undo), (undo, repair)]
    )
    if killed_action is undo:
        repair()
    daemon = {"dns": dns, "dhcp": dhcp}.get(area)
    stage = rng.randint(1, stages[killed_action])
    if daemon in ("dhcpd", "dnsmasq") and rng.random() < 0.25:
        script = site.helper.read(f"/etc/init.d/{daemon}")
        site.helper.write(f"/etc/init.d/{daemon}", script.replace("restart) stop;", _KILL_WHEN_STOPPED))
        site.helper.write("/run/kill-flag", "")
        stage = 0
    print(
        dns, dhcp, fault, f"{killed_action.__name__} at {stage} of {stages[killed_action]}, then {next_action.__name__}"
    )
    outcome = killed_action(make_kill_hook(stage))
    assert "was killed" in str(getattr(outcome, "report", outcome))

    serial = query_serial(site) if dns == "named" else 0
    if not direct.run_checks(site, only=area).get_ids("fail", "error", "warn"):
        assert is_fixed(site)
    if next_action is repair:
        run = repair()
        assert not run.failed
        assert {status for _, _, status in run.changes} <= {"changed"}
    else:
        assert "failed" not in undo()
    assert_final_state(fixed=next_action is repair)
    if dns == "named":
        assert query_serial(site) >= serial
    if is_dynamic:
        assert neighbours.send_dns_update(site, "phone", 78)
