"""Measures the run time and peak memory of a playbook."""

import os
import sys
import time

# Prints the wait status and peak RSS. It needs a new parent, because a child's peak starts at its parent's RSS.
_PEAK_RSS_SCRIPT = (
    "import os, sys; _, s, u = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); print(s, u.ru_maxrss)"
)


def measure_playbook(site, playbook, *arguments, status=0):
    """Run `playbook`, assert that it exits with `status`, and return its seconds and peak megabytes."""
    started = time.monotonic()
    process = site.run_tool(sys.executable, "-c", _PEAK_RSS_SCRIPT, "ansible-playbook", playbook, *arguments)
    seconds = time.monotonic() - started
    wait_status, kilobytes = map(int, process.stdout.split()[-2:])
    assert os.waitstatus_to_exitcode(wait_status) == status, process.stdout
    return seconds, kilobytes / 1000
