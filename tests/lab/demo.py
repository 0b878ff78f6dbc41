"""Checks a site with known faults, shows the edits, repairs it, and checks again."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import configs
from .netboot import BootServer
from .site import CHECKOUT, LabSite, PlaybookRun

PREFLIGHT = "preflight.yml"
REMEDIATE = "playbooks/remediate.yml"
FAULTS = {"lb.listener": "fail", "dhcp.lease_time": "warn"}


def make_broken_site():
    site = LabSite(configs.Cluster(configs.make_nodes(masters=1, workers=0)))
    site.drop_section("ignition")
    site.edit(configs.DHCPD, "default-lease-time 14400", "default-lease-time 600")
    return site


def run_lab_demo():
    print("In this lab site, HAProxy has no section for port 22623, and the DHCP lease time is 600 s.")
    with make_broken_site() as site:
        BootServer(site)
        _run_demo_steps(
            lambda playbook, *arguments: site.run_playbook(CHECKOUT / playbook, *arguments, echo=True), FAULTS
        )


def run_offline_demo():
    print("The lab cannot run here, so the demo uses a copy of examples/offline and sends no packets.")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = shutil.copytree(CHECKOUT / "examples", Path(temporary_directory) / "examples") / "offline"
        (directory / "inventory.ini").write_text("[all]\n")
        environment = os.environ | {"ANSIBLE_LOCALHOST_WARNING": "false", "ANSIBLE_INVENTORY": "inventory.ini"}

        def run_playbook(playbook, *arguments):
            command = [Path(sys.executable).with_name("ansible-playbook"), CHECKOUT / playbook, "-e@variables.yml"]
            process = subprocess.run([*command, *arguments], cwd=directory, env=environment, stdin=subprocess.DEVNULL)
            report = json.loads((directory / "preflight-report/report.json").read_text())
            # Remove the backups, or a later undo.yml would treat the demo as the last repair.
            backups = [backup for change in report.get("changes", []) for backup in change["backups"]]
            for run_directory in {Path(backup).parent for backup in backups}:
                shutil.rmtree(run_directory)
            return PlaybookRun(report, process.returncode, "")

        _run_demo_steps(run_playbook, FAULTS | {"dns.api_int": "fail"})


def _run_demo_steps(run_playbook, expected_faults):
    def run_step(title, *arguments):
        print(f"\n{'=' * 100}\n{title}: ansible-playbook {' '.join(arguments)}\n{'=' * 100}", flush=True)
        return run_playbook(*arguments)

    first_check = run_step("Check", PREFLIGHT, "-e", "preflight_fail_on=never")
    dry_run = run_step("See the edits", REMEDIATE, "--check", "--diff")
    repair = run_step("Repair", REMEDIATE)
    last_check = run_step("Check again", PREFLIGHT)
    if not first_check.report or first_check.faults != expected_faults:
        sys.exit(f"The demo's first check did not report exactly these faults: {expected_faults}.")
    if not last_check.report or last_check.faults:
        sys.exit("The demo's last check wrote no report, or still reports faults.")
    statuses = [dry_run.status, repair.status, last_check.status]
    if any(statuses):
        sys.exit(f"The demo's dry run, repair and last check exited with {statuses}; expected 0 for all.")


if __name__ == "__main__":
    if "--offline" in sys.argv:
        run_offline_demo()
    else:
        run_lab_demo()
