"""Removing observations never proves a step, and never makes the verdict READY."""

import json
import random
from dataclasses import replace

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._json import from_json, to_json
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import evaluate_checks
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._evidence.model import HostEvidence
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._evidence.saved import SavedRun
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._report.build import build_report
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._site.site import Site

from tests.integration.seeded import list_seeds
from tests.unit.evidence_edits import list_faults, list_removals
from tests.unit.fake_site import STORED_RUNS

REMOVALS_PER_SEED = 10


def evaluate_and_report(plan, hosts):
    site = Site(plan, {name: from_json(HostEvidence, host) for name, host in hosts.items()})
    return build_report(site, evaluate_checks(site))


def list_claims(report):
    claims = {step["name"] for step in report["steps"] if step["state"] == "proved"}
    return claims | {"READY"} if report["verdict"] == "ready" else claims


def apply_edits(hosts, edits):
    edited = json.loads(json.dumps(hosts))
    for edit in edits:
        edit.apply(edited)
    return edited


def choose_edit(rng, edits):
    """Choose the kind first, so that the many DNS answers do not dominate the other kinds."""
    kind = rng.choice(sorted({edit.kind for edit in edits}))
    return rng.choice([edit for edit in edits if edit.kind == kind])


def select_checks(rng, plan, report):
    """Select one failing check and the passing ones, since a second failure would hide a false READY."""
    failing = sorted({row["id"] for row in report["findings"] if row["status"] in ("fail", "error")})
    checked_areas = {row["id"].partition(".")[0] for row in report["findings"] if row["status"] != "skip"}
    selected_failures = rng.sample(failing, min(len(failing), 1))
    checks = [check for check in plan.checks if check.partition(".")[0] in checked_areas and check not in failing]
    return [check for check in plan.checks if check in (*checks, *selected_failures)]


@pytest.mark.parametrize("seed", list_seeds(4))
@pytest.mark.parametrize("path", STORED_RUNS, ids=lambda path: path.stem)
def test_removing_observations_adds_no_claim(path, seed):
    rng = random.Random(f"{path.stem}:{seed}")
    run = from_json(SavedRun, json.loads(path.read_text()))
    plan = run.plan
    hosts = to_json(run.hosts)
    faults = list_faults(hosts)
    injected = [choose_edit(rng, faults)] if faults and seed % 2 else []
    hosts = apply_edits(hosts, injected)
    if seed % 4 > 1 or injected:
        plan = replace(plan, checks=select_checks(rng, plan, evaluate_and_report(plan, hosts)))
    claims = list_claims(evaluate_and_report(plan, hosts))

    removals = list_removals(hosts)
    fault_removals = [edit for edit in removals if any(edit.covers(fault) for fault in injected)]
    for removal in [*fault_removals, *(choose_edit(rng, removals) for _ in range(REMOVALS_PER_SEED))]:
        reduced = apply_edits(hosts, [removal])
        reduced_claims = list_claims(evaluate_and_report(plan, reduced))
        assert reduced_claims <= claims, f"after {injected}, removing {removal}"
        if further_removals := list_removals(reduced):
            second = choose_edit(rng, further_removals)
            second_claims = list_claims(evaluate_and_report(plan, apply_edits(reduced, [second])))
            assert second_claims <= claims, f"after {injected}, removing {removal} and {second}"
